//! Words a broken expectation, and finds who is to blame.

use colloquy_model::meaning::{Datum, Direction, Expectation, Party, Pattern, Record, is_called};
use compact_str::CompactString;

use super::{Judge, Obligation};
use crate::moment::moment;
use crate::observer::{Subject, Violation};
use crate::social::bindings;

impl Judge<'_, '_> {
    /// When the obligation arose, and when each event that has failed to come was due.
    fn missed_deadlines(&self, obligation: &Obligation) -> Option<String> {
        let missed = self.rule.head.iter().enumerate().filter(|(index, own)| {
            obligation.failed >> index & 1 == 1 && !own.is_negative && own.direction != Direction::Earlier
        });
        let due = Vec::from_iter(missed.filter_map(|(_, own)| {
            let acts = Vec::from_iter(own.patterns.iter().map(|own| &*self.scene.meaning.acts[own.act]));
            Some(format!("`{}` was due by {}", acts.join("` or `"), moment(obligation.deadline(own)?)))
        }));
        let raised = obligation.time.filter(|_| !due.is_empty())?;
        Some(format!("; this was at {}, and {}", moment(raised), due.join(", ")))
    }

    /// `culprit` is the event that has broken it, if one has.
    pub(super) fn report(&mut self, obligation: &Obligation, culprit: Option<&Record>) {
        let (rule, meaning) = (self.rule, self.scene.meaning);
        let with = bindings(rule.variables.iter().zip(&obligation.binding));
        let wanted = |alternative: &[Expectation]| {
            alternative
                .iter()
                .map(|own| format!("`{}`", own.text.replace('`', "")))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let wanted: Vec<String> =
            rule.head.chunk_by(|left, right| left.alternative == right.alternative).map(wanted).collect();
        let missing = rule
            .head
            .iter()
            .enumerate()
            .find(|(index, own)| obligation.failed >> index & 1 == 1 && !own.is_negative);
        let owed = missing.map(|(_, own)| own).filter(|own| {
            own.direction == Direction::Later || own.direction == Direction::Either && culprit.is_none()
        });
        let declared = |act| {
            meaning
                .routes
                .iter()
                .find(|(own, _)| *own == act)
                .map(|(_, ends)| self.scene.cast.player(meaning, ends[0]))
                .map(|role| {
                    if !meaning.wiring.is_empty() && is_called(&obligation.to, &role) {
                        obligation.to.clone()
                    } else {
                        role
                    }
                })
        };
        let blame =
            match (culprit, owed.map(|own| &own.patterns[0])) {
                (Some(record), _) => Some(record.from.clone()).filter(|name| !name.is_empty()).or(meaning
                    .acts
                    .iter()
                    .position(|act| *act == record.act)
                    .and_then(declared)),
                (None, Some(Pattern { from: Party::Variable(variable), .. }))
                    if obligation.binding[*variable] != Datum::Absent =>
                {
                    Some(obligation.binding[*variable].clone().into_text())
                }
                (None, Some(pattern)) => declared(pattern.act)
                    .or(if let Party::Named(name) = &pattern.from { Some(name.into()) } else { None }),
                (None, None) => Some(obligation.from.clone()),
            };
        let (trigger, wanted) = (rule.text.replace('`', ""), wanted.join(" or "));
        let (message, expected) = match culprit {
            _ if rule.head.is_empty() => {
                (format!("`{trigger}`{with} must never happen"), format!("no `{trigger}`"))
            }
            Some(record) if record.line != obligation.line => (
                format!("`{}` comes after `{trigger}`{with} at line {}", record.act, obligation.line),
                wanted + &with,
            ),
            _ => (format!("`{trigger}`{with} expects {wanted}"), wanted + &with),
        };
        let message = rule
            .reason
            .as_ref()
            .map_or(message, |reason| format!("{reason}: `{}`{with}", meaning.acts[rule.body[0].act]));
        let message =
            message + &self.missed_deadlines(obligation).filter(|_| culprit.is_none()).unwrap_or_default();
        let (line, blame) =
            (culprit.map_or(obligation.line, |record| record.line), blame.unwrap_or(obligation.to.clone()));
        self.scene.findings.violations.push(Violation {
            subject: Subject::Rule(self.index),
            line,
            blame,
            message,
            expected,
            origin: if culprit.is_none() { obligation.origin.clone() } else { CompactString::default() },
        });
    }
}
