//! Verdicts and their traces.

use colloquy::{CheckReport, CheckResult, Model, Verdict};

use super::{counted, coverage, say, step, unboundedness};

/// A longer trace is shown by its two ends.
const STEPS_AT_EACH_END: usize = 50;

pub fn check(report: &CheckReport, model: &Model) -> String {
    let mut text = String::new();
    let own: Vec<CheckResult> =
        report.results.iter().filter(|result| result.protocol.is_none()).cloned().collect();
    let has_agents =
        own.iter().flat_map(|result| &result.assumes).any(|assumption| assumption.kind == "channels");
    if has_agents {
        super::protocol::conversations(&mut text, &own);
        let symbolic = Vec::from_iter(
            own.iter().filter(|own| own.technique == Some("symbolic")).map(|own| own.name.as_str()),
        );
        if !symbolic.is_empty() {
            say!(text, "Decided by decision diagrams: {}.", symbolic.join(", "));
        }
    }
    for result in own.iter().filter(|_| !has_agents) {
        say!(text, "{}: {}", result.name, headline(result));
        if let Some(technique) = result.technique.filter(|own| *own != "explicit") {
            say!(text, "  decided by: {}", technique.replace('_', " "));
        }
        if result.verdict != Verdict::Unknown {
            result.assumes.iter().for_each(|assumption| say!(text, "  assumes: {}", assumption.text));
        }
        if result.value.is_none() && (!result.expected_to_fail || result.verdict != Verdict::Violated) {
            trace(&mut text, result, model);
            result.notes.iter().for_each(|note| say!(text, "  {note}"));
        }
    }
    let by_protocol = report.results.chunk_by(|left, right| left.protocol == right.protocol);
    for results in by_protocol.filter(|results| results[0].protocol.is_some()) {
        super::protocol::verdicts(&mut text, results);
    }
    report.pump.iter().for_each(|pump| say!(text, "{}", unboundedness(pump)));
    if report.pump.is_some()
        && report.results.iter().any(|own| own.reason == Some(colloquy::StopReason::Unbounded))
    {
        say!(
            text,
            "Enumerating further can find only a finite trace, or a run that comes back to a marking."
        );
    }
    let is_enumerated = |own: &CheckResult| match own.technique {
        Some(technique) => technique == "explicit",
        None => own.reason != Some(colloquy::StopReason::Fairness),
    };
    if report.results.iter().any(is_enumerated) {
        let subjects = report
            .results
            .chunk_by(|left, right| (&left.protocol, &left.channels) == (&right.protocol, &right.channels));
        say!(text, "{}", coverage(&report.search, subjects.count() > 1));
    }
    text
}

pub fn headline(result: &CheckResult) -> String {
    match (result.verdict, &result.value, result.reason) {
        (_, Some(value), _) => value.to_string(),
        (_, _, Some(reason)) => match &result.at_least {
            Some(least) => format!("unknown, at least {least}: {reason}"),
            None => format!("unknown: {reason}"),
        },
        (Verdict::Holds, ..) if result.expected_to_fail => "holds, but is expected to fail".into(),
        (Verdict::Holds, ..) => "holds".into(),
        _ if result.expected_to_fail => "violated, as expected".into(),
        _ => "violated".into(),
    }
}

fn trace(text: &mut String, result: &CheckResult, model: &Model) {
    let Some(events) = &result.trace else { return };
    let kind = if result.verdict == Verdict::Holds { "witness" } else { "counterexample" };
    match events.len() {
        0 => say!(text, "  {kind}: the initial state"),
        steps => say!(text, "  {kind}, {}:", counted(steps, "step")),
    }
    let hidden = STEPS_AT_EACH_END..events.len().saturating_sub(STEPS_AT_EACH_END);
    for (index, event) in events.iter().enumerate() {
        if result.loop_from == Some(index) {
            say!(text, "  then, for ever:");
        }
        if !hidden.contains(&index) {
            say!(text, "  {:>4}. {}", index + 1, step(event, model));
        } else if index == hidden.start {
            say!(text, "        ... {} more; --trace saves them all", hidden.len());
        }
    }
    if result.loop_from == Some(events.len()) {
        say!(text, "  then nothing happens, for ever");
    }
}
