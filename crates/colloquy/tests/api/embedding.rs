//! The API for running a system from Rust.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use colloquy::devs::Coordinator;
use colloquy::{LoadOptions, Outcome, RunOptions, System, Timing};

fn load(source: &str) -> System {
    System::from_bytes("m.cq", source.as_bytes(), &LoadOptions::default()).unwrap()
}

fn timed(timing: Timing) -> RunOptions {
    let mut options = RunOptions::default();
    options.timing = timing;
    options
}

const ASKERS: &str = "record Answer(text: Str, score: 0..9)
    extern fn ask(question: Str, n: Int) -> Answer in check {Answer(\"\", 0)}
    agent Asker(n: Int) { var text = \"\"; goal know; plan go for know { text = ask(\"why\", n).text } }
    system Main { askers = [Asker(n) for n in 0..2] }";

#[test]
fn agents_wait_for_their_functions_side_by_side_and_a_failure_is_contained() {
    let (mut system, all) = (load(ASKERS), Barrier::new(3));
    let ask = move |(question, n): (String, i64)| {
        all.wait();
        if n == 1 {
            Err("no network".into())
        } else {
            Ok(serde_json::json!({"text": question + "!", "score": 10 * n}))
        }
    };
    let mut report = system.bind("ask", ask).unwrap().run(&RunOptions::default()).unwrap();
    report.notes.sort();
    assert_eq!((report.outcome, &*report.last["askers[0].text"]), (Outcome::Error, "\"why!\""));
    assert!(
        report.notes[0].ends_with("`ask` has failed: no network")
            && report.notes[1].contains("`score`: 20 is not of the type"),
        "{:?}",
        report.notes
    );
    assert!(system.bind("aks", |(): ()| Ok(0)).err().unwrap().to_string().contains("`ask`"));
}

#[test]
fn a_result_that_the_journal_has_is_not_computed_again() {
    let mut system = load(
        "extern fn next -> Int in check {0}
         system Main { var sum = 0; process { for _ in 1..10 { sum = sum + next + next } } }",
    );
    let (calls, folder, mut options) =
        (Arc::new(AtomicU32::new(0)), tempfile::tempdir().unwrap(), RunOptions::default());
    let (count, gate) = (calls.clone(), Arc::new(Barrier::new(2)));
    let held = gate.clone();
    // The sixth call never returns, and the fifth is of the same step.
    let next = move |(): ()| match count.fetch_add(1, Ordering::Relaxed) {
        5 => loop {
            held.wait();
        },
        earlier => Ok(earlier + u32::from(earlier < 5)),
    };
    system.bind("next", next).unwrap();
    options.state = Some(folder.path().into());
    let mut running = system.start(&options).unwrap();
    while calls.load(Ordering::Relaxed) < 6 {
        running.advance(running.now() + Duration::from_millis(5)).unwrap();
    }
    drop(running);
    assert_eq!((&*system.run(&options).unwrap().last["sum"], calls.load(Ordering::Relaxed)), ("210", 21));
}

const DELAY: &str = "record Job(name: Str, size: 1..9)
    system Main { queue input: Job; queue output: Job
      process { loop { take input(job); after 2s; put output(job.with(size: job.size + 1)) } }
      rest when true }";

#[test]
fn a_host_puts_and_takes_typed_tokens() {
    let system = load(DELAY);
    let mut running = system.start(&timed(Timing::Virtual)).unwrap();
    running.put("input", ("a", 1)).unwrap();
    assert!(
        running.put("input", ("a", 10)).unwrap_err().to_string().contains("`size`: 10 is not of the type")
    );
    running.advance(Duration::from_secs(1)).unwrap();
    assert_eq!(
        (running.next_time(), running.take::<serde_json::Value>("output").unwrap()),
        (Some(Duration::from_secs(2)), vec![])
    );
    running.advance(Duration::from_secs(2)).unwrap();
    assert!(running.take::<bool>("output").is_err());
    assert_eq!(
        running.take::<serde_json::Value>("output").unwrap(),
        [serde_json::json!({"name": "a", "size": 2})]
    );
}

#[test]
fn two_systems_are_coupled_as_devs_components() {
    let system = load(DELAY);
    let [mut first, mut second] =
        [Timing::Virtual, Timing::Simulated].map(|timing| system.start(&timed(timing)).unwrap());
    first.put("input", ("a", 1)).unwrap();
    let mut coordinator = Coordinator::default();
    let (one, other) = (coordinator.add(&mut first), coordinator.add(&mut second));
    coordinator.couple((one, "output"), (other, "input")).couple((other, "output"), (one, "input"));
    coordinator.run(Duration::from_secs(60)).unwrap();
    let reports = [first, second].map(|running| running.stop().unwrap());
    assert_eq!(
        reports.each_ref().map(|report| (report.outcome, report.time)),
        [(Outcome::Error, 18.0), (Outcome::Finished, 16.0)]
    );
}
