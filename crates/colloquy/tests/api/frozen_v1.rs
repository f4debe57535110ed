//! A program written against the first release. It is never edited: every release must compile it and pass.

use std::time::{Duration, Instant};

use colloquy::{
    AnalyzeOptions, CheckOptions, DateOrder, DrawOptions, Engine, Error, EventKind, ExportOptions,
    LoadOptions, MessageFormat, Model, MonitorOptions, Notice, Outcome, PlanOptions, RunOptions, System,
    Timing, Verdict, View,
};

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[test]
fn nets() -> Result<(), Error> {
    let mut loading = LoadOptions::default();
    (loading.capacity, loading.fair) = (Some(2), true);
    let model = Model::from_bytes("a.net", b"pl p (2) tr t p -> q", &loading)?;
    let mut options = CheckOptions::default();
    (options.formulas, options.engine) = (vec!["AG p".into(), "bound(q)".into()], Engine::Explicit);
    (options.limits.threads, options.limits.max_states) = (Some(1), Some(100));
    options.limits.deadline = Some(Instant::now() + Duration::from_secs(3600));
    let results = model.check(&options)?.results;
    assert!(results[0].is_failure() && results[1].verdict == Verdict::Holds && model.warnings().is_empty());
    assert_eq!(results[0].trace.as_ref().unwrap()[0].kind, EventKind::Fire);

    let folder = folder_with(&[("t.jsonl", &results[0].trace_file().unwrap())]);
    assert!(model.replay(folder.path().join("t.jsonl"))?.refusal.is_none());
    assert!(!colloquy::draw_trace(folder.path().join("t.jsonl"), "t.svg")?.is_empty());
    assert_eq!(model.analyze(&AnalyzeOptions::default())?.states.unwrap().to_string(), "3");
    assert!(model.export("a.pnml", &ExportOptions::default())?.text.contains("<pnml"));
    let mut drawing = DrawOptions::default();
    drawing.view = Some(View::States);
    assert!(!model.draw("a.dot", &drawing)?.is_empty());
    assert!(Model::load("absent.net", &loading).is_err_and(|error| error.limit().is_none()));
    Ok(())
}

#[test]
fn protocols() -> Result<(), Error> {
    let source =
        "protocol P {\n  role A, B\n  fact done\n  goal done\n  action A -> B: tell { initiates done }\n}\n";
    let flow = "protocol P { role A, B; A -> B: tell; expect quiet: never tell }";
    let folder =
        folder_with(&[("free.cq", source), ("flow.cq", flow), ("log", "(tell :sender a :receiver b)")]);
    let [free, flow, log] = ["free.cq", "flow.cq", "log"].map(|name| folder.path().join(name));
    let (loading, mut planning, mut monitoring) =
        (LoadOptions::default(), PlanOptions::default(), MonitorOptions::default());
    (planning.runs, monitoring.dates) = (1, Some(DateOrder::DayFirst));
    assert_eq!(Model::load(&free, &loading)?.plan(&planning)?.runs.len(), 1);
    assert_eq!(colloquy::format(&free)?, None);
    assert_eq!(
        colloquy::compat(&flow, &flow, &loading, &CheckOptions::default())?.roles[0].verdict,
        Verdict::Holds
    );
    assert!(colloquy::convert(&log, MessageFormat::Kqml, MessageFormat::Json)?.text.contains("tell"));

    let mut broken = Vec::new();
    let summary = Model::load(&flow, &loading)?.monitor(&log, &monitoring, &mut |notice| {
        if let Some(Notice::Violation { rule, line, .. }) = notice {
            broken.push((rule, line));
        }
        Ok(())
    })?;
    assert_eq!((summary.violations, broken), (1, vec![("quiet".into(), 1)]));
    Ok(())
}

#[test]
fn runs() -> Result<(), Error> {
    let source = "extern fn twice(n: Int) -> Int in check {0}
        system S { place asked: Int; place told: Int; transition { take asked(n); put told(twice(n)) }; rest when true }";
    let mut system = System::from_bytes("s.cq", source.as_bytes(), &LoadOptions::default())?;
    system.bind("twice", |(n,): (i64,)| Ok(2 * n))?;
    system.on_notice(|text| panic!("{text}"));
    let mut options = RunOptions::default();
    (options.timing, options.seed) = (Timing::Virtual, 7);
    assert_eq!(system.run(&options)?.outcome, Outcome::Finished);
    let mut running = system.start(&options)?;
    running.put("asked", 21)?;
    running.advance(Duration::from_secs(1))?;
    assert_eq!(
        (running.take::<i64>("told")?, running.now(), running.next_time()),
        (vec![42], Duration::from_secs(1), None)
    );
    assert_eq!(running.finish()?.violations, 0);
    Ok(())
}
