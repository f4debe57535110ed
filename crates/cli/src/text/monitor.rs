//! What a monitor finds, and plans.

use std::path::Path;

use colloquy::{Event, Notice, Plan, Summary};

use super::{counted, say};

fn within(conversation: &str) -> String {
    if conversation.is_empty() { String::new() } else { format!(" in {conversation}") }
}

/// What a log says cannot start a line of its own.
pub fn notice(notice: &Notice, log: &Path) -> String {
    let log = log.display();
    let lines = match notice {
        Notice::Violation { rule, conversation, line, blame, message, expected, .. } => {
            let by = blame.as_ref().map_or(String::new(), |blame| format!(" by {blame}"));
            vec![
                format!("{log}:{line}: {rule} is violated{}{by}: {message}", within(conversation)),
                format!("  expected {expected}"),
            ]
        }
        Notice::Oddity { rule, conversation, line, message, .. } => {
            vec![format!("{log}:{line}: warning: {rule}{}: {message}", within(conversation))]
        }
        Notice::Inconclusive { conversation, line, message, .. } => {
            vec![format!("{log}:{line}: inconclusive{}: {message}", within(conversation))]
        }
        Notice::Broken { line, message, .. } => vec![format!("{log}:{line}: not an event: {message}")],
        Notice::State { conversation, facts, commitments, .. } => {
            let facts = if facts.is_empty() { "no facts".into() } else { facts.join(", ") };
            [format!("holds{}: {facts}", within(conversation))]
                .into_iter()
                .chain(commitments.iter().map(|own| format!("  {own}")))
                .collect()
        }
        Notice::Warning { message, .. } => vec![format!("warning: {message}")],
        Notice::Status { message, .. } => vec![message.clone()],
        _ => Vec::new(),
    };
    lines.iter().map(|line| line.replace('\n', " ") + "\n").collect()
}

pub fn summary(summary: &Summary) -> String {
    let (mut text, width) =
        (String::new(), summary.rules.iter().map(|own| own.rule.chars().count()).max().unwrap_or(0).max(4));
    say!(text, "{:width$}  triggered  violations  conversations  pending", "rule");
    for own in &summary.rules {
        say!(
            text,
            "{:width$}  {:>9}  {:>10}  {:>13}  {:>7}",
            own.rule,
            own.triggered,
            own.violations,
            own.conversations,
            own.pending
        );
    }
    text + &totals(summary)
}

pub fn totals(summary: &Summary) -> String {
    let rare = [
        (summary.warnings, "warning"),
        (summary.inconclusive, "inconclusive conversation"),
        (summary.broken_lines, "broken line"),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0);
    let counts = [(summary.events, "event"), (summary.violations, "violation")].into_iter().chain(rare);
    counts.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(", ") + ".\n"
}

pub fn plan(plan: &Plan) -> String {
    let mut text = String::new();
    for (run, number) in plan.runs.iter().zip(1..) {
        let steps = run.iter().map(Event::label).collect::<Vec<_>>().join(", ");
        say!(text, "{number:>3}. {}", if steps.is_empty() { "nothing more is needed" } else { &steps });
    }
    match plan.reason {
        Some(reason) => say!(text, "There may be others: {reason}."),
        None if plan.runs.is_empty() => say!(text, "No run breaks nothing and leaves nothing owed."),
        None => {}
    }
    text
}
