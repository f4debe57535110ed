//! The verdicts on a protocol, under one channel model or all, and on two versions of it.

use colloquy::{CheckResult, CompatReport, Verdict};

use super::check::headline;
use super::say;

fn counterexample(text: &mut String, result: &CheckResult) {
    result.diagram.iter().flat_map(|diagram| diagram.lines()).for_each(|line| say!(text, "  {line}"));
    match result.loop_from.zip(result.trace.as_ref()) {
        Some((first, trace)) if first == trace.len() => say!(text, "  then nothing happens, for ever"),
        Some((first, _)) => say!(text, "  then again from step {}, for ever", first + 1),
        None => {}
    }
    result.notes.iter().for_each(|note| say!(text, "  {note}"));
}

fn assumptions(text: &mut String, results: &[CheckResult]) {
    let mut said = Vec::new();
    for assumption in
        results.iter().filter(|result| result.verdict == Verdict::Holds).flat_map(|result| &result.assumes)
    {
        if !said.contains(&assumption) {
            say!(text, "assumes: {}", assumption.text);
            said.push(assumption);
        }
    }
}

fn table(text: &mut String, rows: &[&[CheckResult]]) {
    let line = |first: &str, cells: Vec<String>| {
        let padded = cells
            .iter()
            .zip(rows[0])
            .map(|(cell, result)| format!("{cell:<0$}  ", result.name.chars().count().max(11)));
        format!("{first:<18}{}", padded.collect::<String>())
    };
    say!(text, "{}", line("channels", rows[0].iter().map(|result| result.name.clone()).collect()).trim_end());
    for row in rows {
        let cells = row.iter().map(|result| format!("{:?}", result.verdict).to_lowercase()).collect();
        say!(text, "{}", line(row[0].channels.as_deref().unwrap_or_default(), cells).trim_end());
    }
    if rows.iter().copied().flatten().any(|result| result.verdict == Verdict::Violated) {
        say!(text, "For a counterexample, name one model with --channels.");
    }
}

pub fn verdicts(text: &mut String, results: &[CheckResult]) {
    let name = results[0].protocol.as_deref().unwrap_or_default();
    let rows: Vec<&[CheckResult]> = results.chunk_by(|left, right| left.channels == right.channels).collect();
    if !text.is_empty() {
        text.push('\n');
    }
    if rows.len() > 1 {
        say!(text, "protocol {name}");
        table(text, &rows);
        return assumptions(text, results);
    }
    say!(text, "protocol {name}, on {} channels", results[0].channels.as_deref().unwrap_or_default());
    conversations(text, results);
}

/// Each verdict with its counterexample as a diagram, and then what they assume.
pub fn conversations(text: &mut String, results: &[CheckResult]) {
    for (position, result) in results.iter().enumerate() {
        let is_shown = |own: &CheckResult| own.verdict == Verdict::Violated && !own.expected_to_fail;
        let same = results[..position].iter().find(|other| {
            is_shown(other)
                && other.trace.is_some()
                && (&other.trace, &other.notes) == (&result.trace, &result.notes)
        });
        match same.filter(|_| is_shown(result)) {
            Some(other) => {
                say!(text, "{}: violated, by the same conversation as {}", result.name, other.name)
            }
            None => say!(text, "{}: {}", result.name, headline(result)),
        }
        if is_shown(result) && same.is_none() {
            counterexample(text, result);
        }
        if result.verdict == Verdict::Unknown {
            result.notes.iter().for_each(|note| say!(text, "  {note}"));
        }
    }
    assumptions(text, results);
}

pub fn compat(report: &CompatReport) -> String {
    let mut text = String::new();
    for mixes in report.mixes.chunk_by(|left, right| left.protocol == right.protocol) {
        say!(text, "protocol {}", mixes[0].protocol);
        for role in report.roles.iter().filter(|role| role.protocol == mixes[0].protocol) {
            match (role.verdict, &role.message) {
                (Verdict::Unknown, Some(so_far)) => {
                    say!(text, "the new {} has too many states to compare with the old; {so_far}", role.role)
                }
                (_, Some(reason)) => {
                    say!(text, "the new {} does not conform to the old: {reason}", role.role)
                }
                (Verdict::Holds, _) => say!(text, "the new {} conforms to the old", role.role),
                _ => say!(text, "the new {} has too many states to compare with the old", role.role),
            }
        }
        for mix in mixes {
            let sides =
                [("old", &mix.old), ("new", &mix.new)].into_iter().filter(|(_, roles)| !roles.is_empty());
            let name = sides
                .map(|(version, roles)| format!("{version} {}", roles.join(", ")))
                .collect::<Vec<_>>()
                .join(" with ");
            match mix
                .results
                .iter()
                .find(|result| result.verdict == mix.verdict)
                .filter(|_| mix.verdict != Verdict::Holds)
            {
                None => say!(text, "{name}: works"),
                Some(result) => {
                    say!(text, "{name}: {} is {}", result.name, headline(result));
                    counterexample(&mut text, result);
                }
            }
        }
        assumptions(&mut text, &mixes.iter().flat_map(|mix| mix.results.clone()).collect::<Vec<_>>());
    }
    text
}
