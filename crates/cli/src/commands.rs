//! Each command: arguments to library calls, and reports to output and an exit status.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use colloquy::{
    AnalyzeOptions, CheckOptions, CheckReport, CheckResult, DateOrder, DrawOptions, Limits, MessageFormat,
    MonitorOptions, Notice, PlanOptions, Verdict,
};

use crate::arguments::{
    Analyze, Check, Command, Compat, Convert, Dates, Draw, Export, Fmt, LogReading, Messages, Monitor, Plan,
    Replay,
};
use crate::choices::{Choose, Input};
use crate::watchdog::Watchdog;
use crate::{Failure, Status, output, progress, text};

pub fn run(command: Command, started: Instant) -> Result<Status, Failure> {
    match command {
        Command::New(arguments) => crate::setup::new(arguments),
        Command::Completions(arguments) => crate::setup::completions(arguments),
        Command::Man(arguments) => crate::setup::man(arguments),
        Command::Studio(arguments) => crate::studio::studio(arguments),
        // The protocol asks for 1 if the editor leaves without a word.
        Command::Lsp { .. } => Ok(if colloquy_lsp::serve()? { Status::Success } else { Status::Violated }),
        Command::Check(arguments) => check(arguments, started),
        Command::Analyze(arguments) => analyze(arguments, started),
        Command::Run(arguments) => crate::running::run(arguments),
        Command::Compat(arguments) => compat(arguments, started),
        Command::Convert(arguments) => convert(arguments),
        Command::Draw(arguments) => draw(arguments),
        Command::Monitor(arguments) => monitor(arguments),
        Command::Guard(arguments) => crate::guard::guard(arguments),
        Command::Bridge(arguments) => {
            Ok(arguments.input.load()?.rehearse(&arguments.role).map(|()| Status::Success)?)
        }
        Command::Plan(arguments) => plan(arguments, started),
        Command::Fmt(arguments) => format(arguments),
        Command::Replay(arguments) => replay(arguments),
        Command::Export(arguments) => export(arguments, started),
    }
}

fn limits(search: &crate::arguments::Limits, started: Instant) -> (Limits, Watchdog) {
    let mut limits = Limits::default();
    limits.threads = search.threads.map(usize::from);
    // Giving a search's memory back takes time too.
    let for_searching = |limit: Duration| limit - (limit / 20).min(Duration::from_secs(1));
    limits.deadline = search.time_limit.and_then(|limit| started.checked_add(for_searching(limit)));
    limits.max_states = search.max_states;
    limits.memory = search.memory_limit;
    progress::stop_on_interrupt(&limits.progress);
    let watchdog = Watchdog::start(search, started, &limits.progress);
    (limits, watchdog)
}

fn check(arguments: Check, started: Instant) -> Result<Status, Failure> {
    let mut options = CheckOptions::default();
    let watchdog;
    (options.limits, watchdog) = limits(&arguments.search.limits, started);
    (options.formulas, options.engine) = (arguments.formula, arguments.search.engine()?);
    options.formula_files = arguments.formulas;
    (options.property, options.no_reduce) = (arguments.property, arguments.search.no_reduce);
    let mut loading = arguments.input.choices.options();
    (loading.fair, loading.limits) = (arguments.fair, options.limits.clone());
    let model = arguments.input.load_with(&loading)?;
    crate::allocator::give_back_freed_memory();
    let trace_file =
        arguments.trace.map(|path| output::Destination::open(path, &arguments.input.file)).transpose()?;
    let mut findings = arguments.reports.open(&[&arguments.input.file])?;
    let report = progress::shown_during(&options.limits.progress, || model.check(&options))?;
    drop(watchdog);
    if let Some(page) = findings.page.take() {
        page.save(colloquy_studio::check_report(
            (&arguments.input.file, &arguments.input.choices.options()),
            &model,
            &options.formulas,
            &report,
        )?)?;
    }
    findings.save_check(&report)?;
    output::print(&report, arguments.json, || text::check(&report, &model))?;
    // Last, so that a long report does not push them off the screen.
    report.warnings.iter().for_each(|warning| output::diagnose(warning));
    if let Some(file) = trace_file {
        save_trace(&report, file)?;
    }
    Ok(status(report.results.iter()))
}

fn status<'a>(mut results: impl Iterator<Item = &'a CheckResult> + Clone) -> Status {
    match (
        results.clone().any(CheckResult::is_failure),
        results.any(|result| result.verdict == Verdict::Unknown),
    ) {
        (true, _) => Status::Violated,
        (_, true) => Status::Undecided,
        _ => Status::Success,
    }
}

fn compat(arguments: Compat, started: Instant) -> Result<Status, Failure> {
    let (mut options, loading) = (CheckOptions::default(), arguments.choices.options());
    let watchdog;
    ((options.limits, watchdog), options.no_reduce) =
        (limits(&arguments.limits, started), arguments.no_reduce);
    let compare = || colloquy::compat(&arguments.old, &arguments.new, &loading, &options);
    let report = progress::shown_during(&options.limits.progress, compare)?;
    drop(watchdog);
    output::print(&report, arguments.json, || text::compat(&report))?;
    report.warnings.iter().for_each(|warning| output::diagnose(warning));
    Ok(status(report.mixes.iter().flat_map(|mix| &mix.results)))
}

pub fn log_reading(reading: LogReading) -> (String, Option<DateOrder>) {
    let order = |dates| if matches!(dates, Dates::Dmy) { DateOrder::DayFirst } else { DateOrder::MonthFirst };
    (reading.map.join(","), reading.dates.map(order))
}

fn monitor(arguments: Monitor) -> Result<Status, Failure> {
    let (model, mut options) = (arguments.input.load()?, MonitorOptions::default());
    (options.map, options.dates) = log_reading(arguments.reading);
    (options.open, options.follow, options.at) = (arguments.open, arguments.follow, arguments.at);
    (options.checkpoint, options.skew) = (arguments.checkpoint, arguments.skew);
    (options.nats, options.share) = (arguments.server.nats(), arguments.share);
    let log = arguments.log.unwrap_or("nats".into());
    progress::stop_on_interrupt(&options.progress);
    let (mut stream, mut findings) =
        (output::Stream::new(), arguments.reports.open(&[&arguments.input.file, &log])?);
    let (page, kept) = (findings.page.take(), std::sync::Mutex::default());
    let mut listener = |notice: Option<Notice>| match notice.inspect(|own| findings.note(own)) {
        None => stream.flush(),
        Some(notice @ Notice::Warning { .. }) => {
            stream.flush().map(|()| output::diagnose(text::notice(&notice, &log).trim_end()))
        }
        Some(notice) => stream.print(&notice, arguments.json, || text::notice(&notice, &log)),
    };
    let summary = match page {
        Some(_) => colloquy_studio::Log::fill(&kept, &model, (&log, &options), &mut listener),
        None => model.monitor(&log, &options, &mut listener),
    };
    stream.flush().ok();
    let summary = match summary {
        Err(_) if stream.is_closed => return Ok(Status::Violated),
        other => other?,
    };
    if let Some(page) = page {
        page.save(colloquy_studio::monitor_report(
            (&arguments.input.file, &arguments.input.choices.options()),
            &model,
            &kept.into_inner()?,
        )?)?;
    }
    findings.save_monitor(&summary)?;
    output::print(&summary, arguments.json, || text::summary(&summary))?;
    let reasons = [
        (summary.violations, Status::Violated),
        (summary.broken_lines, Status::BadInput),
        (summary.inconclusive, Status::Undecided),
    ];
    Ok(reasons.into_iter().find(|(count, _)| *count > 0).map_or(Status::Success, |(_, status)| status))
}

fn plan(arguments: Plan, started: Instant) -> Result<Status, Failure> {
    let mut options = PlanOptions::default();
    (options.map, options.dates) = log_reading(arguments.reading);
    let watchdog;
    ((options.limits, watchdog), options.runs, options.after) =
        (limits(&arguments.limits, started), arguments.runs as usize, arguments.after);
    let plan = arguments.input.load()?.plan(&options)?;
    drop(watchdog);
    output::print(&plan, arguments.json, || text::plan(&plan))?;
    Ok(match plan.runs.len() {
        count if count < options.runs && plan.reason.is_some() => Status::Undecided,
        0 => Status::Violated,
        _ => Status::Success,
    })
}

fn draw(Draw { file, output, view, part, role, choices }: Draw) -> Result<Status, Failure> {
    let mut options = DrawOptions::default();
    (options.role, options.part) = (role, part);
    let name = view.and_then(|view| view.to_possible_value()).map(|view| view.get_name().into());
    options.view = name.map(serde_json::from_value).transpose()?;
    let input = Input { file, choices };
    let text = match input.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
        true => colloquy::draw_trace(&input.file, &output)?,
        false => input.load()?.draw(&output, &options)?,
    };
    output::Destination::open(output, &input.file)?.save(&text)?;
    Ok(Status::Success)
}

fn convert(Convert { file, from, to, output }: Convert) -> Result<Status, Failure> {
    let [from, to] = [from, to].map(|format| match format {
        Messages::Acl => MessageFormat::Acl,
        Messages::AclXml => MessageFormat::AclXml,
        Messages::Kqml => MessageFormat::Kqml,
        Messages::Json => MessageFormat::Json,
    });
    let converted = colloquy::convert(&file, from, to)?;
    converted.warnings.iter().for_each(|warning| output::diagnose(warning));
    match output {
        Some(path) => output::Destination::open(path, &file)?.save(&converted.text)?,
        None => output::print_data(&converted.text)?,
    }
    Ok(Status::Success)
}

fn save_trace(report: &CheckReport, file: output::Destination) -> Result<(), Failure> {
    let counterexamples = report.results.iter().filter(|result| result.verdict == Verdict::Violated);
    let failures = report.results.iter().filter(|result| result.is_failure());
    match failures.chain(counterexamples).chain(&report.results).find_map(|result| result.trace_file()) {
        Some(text) => file.save(&text)?,
        None => output::diagnose("note: no result has a trace, so none was saved"),
    }
    Ok(())
}

fn analyze(arguments: Analyze, started: Instant) -> Result<Status, Failure> {
    let mut options = AnalyzeOptions::default();
    let watchdog;
    (options.limits, watchdog) = limits(&arguments.search.limits, started);
    (options.count_only, options.engine) = (arguments.count, arguments.search.engine()?);
    options.structure = arguments.structure;
    let mut loading = arguments.input.choices.options();
    loading.limits = options.limits.clone();
    let model = arguments.input.load_with(&loading)?;
    crate::allocator::give_back_freed_memory();
    let report = progress::shown_during(&options.limits.progress, || model.analyze(&options))?;
    drop(watchdog);
    output::print(&report, arguments.json, || text::analysis(&report, arguments.count))?;
    Ok(if report.reason.is_some() { Status::Undecided } else { Status::Success })
}

/// No file is changed unless all can be read.
fn format(arguments: Fmt) -> Result<Status, Failure> {
    let tidied = arguments.files.iter().map(|path| Ok(colloquy::format(path)?.map(|text| (path, text))));
    let untidy: Vec<_> = tidied.filter_map(Result::transpose).collect::<Result<_, Failure>>()?;
    if arguments.check {
        output::print(&(), false, || {
            untidy.iter().map(|(path, _)| format!("{}\n", path.display())).collect()
        })?;
        return Ok(if untidy.is_empty() { Status::Success } else { Status::Violated });
    }
    untidy
        .into_iter()
        .try_for_each(|(path, text)| output::Destination::replacing(path.clone())?.save(&text))?;
    Ok(Status::Success)
}

fn replay(arguments: Replay) -> Result<Status, Failure> {
    let model = arguments.input.load()?;
    let replay = model.replay(&arguments.trace)?;
    output::print(&replay, arguments.json, || text::replay(&replay, &model))?;
    Ok(if replay.refusal.is_some() { Status::Violated } else { Status::Success })
}

fn export(arguments: Export, started: Instant) -> Result<Status, Failure> {
    let mut options = colloquy::ExportOptions::default();
    (options.skeleton, options.agent) = (arguments.skeleton, arguments.agent);
    let watchdog;
    (options.limits, watchdog) = limits(&arguments.limits, started);
    let exported = arguments.input.load()?.export(&arguments.output, &options)?;
    drop(watchdog);
    exported.warnings.iter().for_each(|warning| output::diagnose(warning));
    output::Destination::open(arguments.output, &arguments.input.file)?.save(&exported.text)?;
    Ok(Status::Success)
}
