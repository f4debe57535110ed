//! Judges an event before it happens, for a guard that may keep it back.

use colloquy_model::meaning::Record;

use super::following::Thread;
use super::{Fate, UNSUITED, Watch};
use crate::{Findings, Observer, Subject, Violation};

impl Watch<'_> {
    /// Reports and counts what the event would violate, and says whether there is any. It is taken not to have happened.
    pub fn object(&mut self, record: &Record) -> bool {
        let (meaning, name, mut found) = (self.meaning, &record.conversation, Findings::default());
        record.time.into_iter().for_each(|now| self.advance(now));
        let (act, own) = (meaning.acts.iter().position(|own| *own == record.act), self.open.get(name));
        let first = || {
            let fate = self.past.fate(name);
            (fate != Some(Fate::Ignored)).then(|| Thread::new(fate.is_some()))
        };
        if let Some(follower) = &mut self.follower
            && let Some(mut thread) = own.map_or_else(first, |own| own.thread.clone())
            && let Err(reason) = follower.step(&mut thread, act, record, &mut found)
        {
            // Otherwise a sender could switch the rules off, by making its conversation inconclusive.
            let message = format!("`{}` would leave the conversation beyond judging: {reason}", record.act);
            let expected = "a message that the flow can follow".into();
            found.violations.push(Violation::by_sender(Subject::Flow, record, message, expected));
        }
        if let Some(act) = act {
            let respelt = self.respelt(record);
            let observer = match own {
                Some(own) => &own.observer,
                None => &Observer::new(meaning, record, &mut Findings::default()),
            };
            observer.foresee(&self.spanning, meaning, act, respelt.as_deref().unwrap_or(record), &mut found);
        }
        if found.violations.is_empty() && found.mismatches.is_empty() {
            return false;
        }
        // Otherwise a sender could slip past `amount > 100` by writing the number as text.
        found.mismatches.dedup();
        for subject in found.mismatches.drain(..).filter(|own| matches!(own, Subject::Rule(_))) {
            let message = format!("the rule cannot be applied to `{}`: {UNSUITED}", record.act);
            found.violations.push(Violation::by_sender(
                subject,
                record,
                message,
                "a value that it can compare".into(),
            ));
        }
        found.violations.retain(|own| !own.subject.is_advice(meaning));
        let has_any = !found.violations.is_empty();
        self.findings.triggered.extend(found.violations.iter().map(|own| own.subject));
        self.findings.violations = found.violations;
        self.collect(name, Some(name), record.line);
        has_any
    }
}
