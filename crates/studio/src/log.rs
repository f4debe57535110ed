//! A log as the page shows it: its conversations, and its violations by rule and over time.

use std::path::Path;
use std::sync::Mutex;

use colloquy::workbench::{self, Row};
use colloquy::{Error, Event, Model, MonitorOptions, Notice, Summary};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::locked;

/// Later events are judged and counted, but not kept.
const MOST_EVENTS: usize = 1_000_000;
const MOST_LISTED: usize = 5000;
const BINS: usize = 60;

#[derive(Serialize)]
struct Finding {
    rule: String,
    conversation: String,
    line: u64,
    message: String,
    is_violation: bool,
}

#[derive(Default)]
pub struct Log {
    /// A row's step is its line.
    talks: IndexMap<String, Vec<Row>>,
    /// For each event that is kept, its line and its time.
    moments: Vec<(u64, Option<f64>)>,
    events: u64,
    findings: Vec<Finding>,
    by_rule: IndexMap<String, u64>,
    ending: Option<Result<Summary, String>>,
    /// It grows with each change.
    pub(crate) version: u64,
}

impl Log {
    fn see(&mut self, line: u64, event: Event) {
        (self.events, self.version) = (self.events + 1, self.version + 1);
        if self.moments.len() < MOST_EVENTS {
            let (text, lane) = (event.label(), event.from.unwrap_or("log".into()));
            let row =
                Row { step: line as usize, lane, to: event.to, text, source: String::new(), is_fault: false };
            self.moments.push((line, event.time));
            self.talks.entry(event.conversation.unwrap_or_default()).or_default().push(row);
        }
    }

    fn note(&mut self, notice: &Notice) {
        let (rule, conversation, line, message) = match notice {
            Notice::Violation { rule, conversation, line, message, expected, .. } => {
                (&**rule, &**conversation, line, format!("{message}; expected {expected}"))
            }
            Notice::Oddity { rule, conversation, line, message, .. } => {
                (&**rule, &**conversation, line, message.clone())
            }
            Notice::Inconclusive { conversation, line, message, .. } => {
                ("inconclusive", &**conversation, line, message.clone())
            }
            Notice::Broken { line, message, .. } => ("not an event", "", line, message.clone()),
            _ => return,
        };
        let (is_violation, count) =
            (matches!(notice, Notice::Violation { .. }), self.by_rule.entry(rule.into()).or_default());
        (*count, self.version) = (*count + 1, self.version + 1);
        let finding = Finding {
            rule: rule.into(),
            conversation: conversation.into(),
            line: *line,
            message,
            is_violation,
        };
        self.findings.extend((self.findings.len() < MOST_EVENTS).then_some(finding));
    }

    /// Monitors the file, and keeps what it sees. The listener gets all that a monitor's would.
    pub fn fill(
        log: &Mutex<Self>,
        model: &Model,
        input: (&Path, &MonitorOptions),
        listener: &mut (dyn FnMut(Option<Notice>) -> std::io::Result<()> + Send),
    ) -> Result<Summary, Error> {
        let mut both = |notice: Option<Notice>| listener(notice.inspect(|own| locked(log).note(own)));
        let (summary, mut log) = (
            workbench::monitor(model, input, &mut both, &mut |line, event| locked(log).see(line, event)),
            locked(log),
        );
        (log.ending, log.version) =
            (Some(summary.clone().map_err(|error| error.to_string())), log.version + 1);
        summary
    }

    /// Those with findings come first.
    pub(crate) fn listed(&self) -> Vec<(usize, usize)> {
        let mut counts = vec![0; self.talks.len()];
        self.findings
            .iter()
            .filter_map(|own| self.talks.get_index_of(&own.conversation))
            .for_each(|at| counts[at] += 1);
        let mut all = Vec::from_iter(counts.into_iter().enumerate());
        all.sort_by_key(|(_, findings)| *findings == 0);
        all.truncate(MOST_LISTED);
        all
    }

    /// Over time if each event has one, and otherwise over the lines.
    pub(crate) fn overview(&self) -> Json {
        let is_timed = self.moments.iter().all(|(_, time)| time.is_some());
        let position = |(line, time): &(u64, Option<f64>)| time.filter(|_| is_timed).unwrap_or(*line as f64);
        let (first, last) = self
            .moments
            .iter()
            .map(position)
            .fold((f64::MAX, f64::MIN), |(first, last), own| (first.min(own), last.max(own)));
        let bin = |moment| {
            (((position(moment) - first) / (last - first).max(1e-9) * BINS as f64) as usize).min(BINS - 1)
        };
        let bin_of = |own: &Finding| {
            self.moments[..self.moments.partition_point(|(line, _)| *line <= own.line)].last().map_or(0, bin)
        };
        let mut bins = vec![[0u64; 2]; BINS];
        self.moments.iter().for_each(|moment| bins[bin(moment)][0] += 1);
        self.findings.iter().filter(|own| own.is_violation).for_each(|own| bins[bin_of(own)][1] += 1);
        let finding = |own: &Finding| json!({"finding": own, "bin": bin_of(own), "talk": self.talks.get_index_of(&own.conversation)});
        let talk = |(at, findings): (usize, usize)| {
            self.talks.get_index(at).map(
                |(name, rows)| json!({"talk": at, "name": name, "events": rows.len(), "findings": findings}),
            )
        };
        let mut rules = IndexMap::<&str, u64>::from_iter(
            self.ending.iter().flatten().flat_map(|own| &own.rules).map(|own| (own.rule.as_str(), 0)),
        );
        rules.extend(self.by_rule.iter().map(|(rule, count)| (rule.as_str(), *count)));
        json!({
            "events": self.events, "kept": self.moments.len(), "conversations": self.talks.len(), "is_growing": self.ending.is_none(),
            "violations": self.findings.iter().filter(|own| own.is_violation).count(), "error": self.ending.as_ref().and_then(|own| own.as_ref().err()),
            "rules": Vec::from_iter(rules), "bins": bins, "is_timed": is_timed, "span": (first <= last).then_some([first, last]),
            "findings": Vec::from_iter(self.findings.iter().take(MOST_LISTED).map(finding)), "talks": Vec::from_iter(self.listed().into_iter().map(talk)),
        })
    }

    /// Its events, with each finding after the one at its line.
    pub(crate) fn conversation(&self, at: usize) -> Option<Vec<Row>> {
        let (name, events) = self.talks.get_index(at)?;
        let finding = |own: &Finding| {
            let lane =
                events.iter().rfind(|row| row.step as u64 <= own.line).unwrap_or(&events[0]).lane.clone();
            Row {
                step: own.line as usize,
                lane,
                to: None,
                text: format!("{}: {}", own.rule, own.message),
                source: String::new(),
                is_fault: true,
            }
        };
        let mut rows = Vec::from_iter(events.iter().cloned().chain(
            self.findings.iter().filter(|own| own.conversation == *name).take(MOST_LISTED).map(finding),
        ));
        rows.sort_by_key(|row| row.step);
        Some(rows)
    }
}
