//! What is left unmet when a conversation ends, or the log does.

use colloquy_model::meaning::{Pattern, Rule};
use compact_str::CompactString;

use super::{Conversation, Report, Tally, Watch};
use crate::{Subject, Violation};

impl Watch<'_> {
    fn unmet(&mut self, own: &Conversation) -> Vec<Violation> {
        let flow = self
            .follower
            .as_mut()
            .zip(own.thread.as_ref())
            .and_then(|(follower, thread)| follower.unmet(thread, own.last_line));
        flow.into_iter().chain(own.observer.unmet(self.meaning, own.last_line)).collect()
    }

    fn doubt(&mut self, own: &Conversation) -> Option<&'static str> {
        self.follower.as_mut()?.doubt(own.thread.as_ref()?)
    }

    /// Nothing more will happen in this conversation.
    pub fn end(&mut self, name: &CompactString) {
        if let Some(own) = self.open.remove(name) {
            self.findings.violations = self.unmet(&own);
            self.collect(name, Some(name), own.last_line);
            if let Some(reason) = self.doubt(&own) {
                self.give_up(name, own.last_line, reason);
            }
        }
    }

    /// Names a user's wire that these patterns ask for and no message has fitted.
    fn idle_wire(&self, patterns: &[&Pattern]) -> Option<String> {
        let is_unmet = |act| {
            !self.has_resumed && patterns.iter().any(|own| own.act == act) && !self.spellings.has_met(act)
        };
        let wire = self.meaning.wiring.layers.iter().flatten().find(|own| own.is_users && is_unmet(own.act));
        wire.map(|own| {
            let act = &self.meaning.acts[own.act];
            format!(
                ": no message has passed as `{act}`; if one should have, check that wire and those before it"
            )
        })
    }

    /// A slip in a wire looks like a ban that is kept, or like an expectation that nobody meets.
    fn suspicion(&self, rule: &Rule, tally: &Tally) -> Option<String> {
        if tally.triggered == 0 {
            let cause = self.idle_wire(&Vec::from_iter(&rule.body));
            let cause = cause.or((!rule.head.is_empty()).then(String::new))?;
            return Some(format!("the rule `{}` was never triggered{cause}", rule.name));
        }
        let wanted = rule.head.iter().filter(|own| !own.is_negative).flat_map(|own| &own.patterns);
        let cause =
            self.idle_wire(&Vec::from_iter(wanted)).filter(|_| tally.violations >= tally.triggered)?;
        Some(format!("the rule `{}` was never met{cause}", rule.name))
    }

    /// If the log `may_go_on`, what is or may be still expected is counted as pending, and otherwise it is violated.
    pub fn finish(&mut self, may_go_on: bool) {
        let mut unmet = self.spanning.unmet(self.meaning, 0);
        unmet.retain(|own| matches!(own.subject, Subject::Rule(_)));
        for name in self.open_names() {
            if may_go_on {
                let own = self.open[&name].clone();
                unmet.extend(self.unmet(&own));
                self.totals.tallies[Subject::Flow.position()].pending +=
                    u64::from(self.doubt(&own).is_some());
            } else {
                self.end(&name);
            }
        }
        if may_go_on {
            unmet.iter().for_each(|own| self.totals.tallies[own.subject.position()].pending += 1);
        } else {
            self.findings.violations = unmet;
            self.collect(&CompactString::default(), None, 0);
        }
        let idle = self.meaning.rules.iter().enumerate().filter_map(|(index, rule)| {
            let tally = &self.totals.tallies[Subject::Rule(index).position()];
            (!rule.is_standard).then(|| self.suspicion(rule, tally))?
        });
        let warnings: Vec<String> = self.spellings.warnings(self.meaning).into_iter().chain(idle).collect();
        self.reports.extend(warnings.into_iter().map(|own| Report::Warning(None, own)));
    }
}
