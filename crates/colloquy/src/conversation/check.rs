//! `check` and `analyze` on a protocol.

use colloquy_compiler::{Conversation, PROTOCOL_CHECKS};
use colloquy_model::event::Trace;
use colloquy_model::protocol::Trigger;
use colloquy_verify::conversation::{self, Check, Setup, Sightings, Verdict};
use colloquy_verify::{Answer, Budget};

use super::narrator::Narrator;
use crate::source::SourceFile;
use crate::{AnalysisReport, Assumption, CheckOptions, CheckReport, CheckResult, Error};

/// The built-in checks that mean something for this protocol.
pub fn checks_of(conversation: &Conversation) -> Vec<Check> {
    let applies = |check: &Check| match check {
        _ if conversation.protocol.flows().next().is_none() => false,
        Check::Faithful => conversation.protocol.flow.is_some(),
        Check::CanFinish => conversation.protocol.has_end(),
        Check::NoErrors => conversation.can_go_wrong,
        Check::NoDeadlock | Check::NoOrphans => true,
    };
    Check::ALL.into_iter().filter(applies).collect()
}

pub fn channel_bound(bound: usize) -> Assumption {
    Assumption {
        kind: "channel_bound",
        text: format!("at most {bound} messages are on their way from one agent to another"),
    }
}

pub fn errors() -> Assumption {
    Assumption { kind: "errors", text: "a run ends where it goes wrong".into() }
}

fn assumptions(
    conversation: &Conversation,
    setup: &Setup,
    sightings: &Sightings,
    check: Check,
) -> Vec<Assumption> {
    let has_timers = setup.protocol.guarded.iter().any(|block| matches!(block.trigger, Trigger::Timer(_)));
    let (bound, is_faithful) = (setup.bound, check == Check::Faithful);
    let conditional = [
        (has_timers, "untimed", "a timeout may fire at any moment".into()),
        (sightings.reached_bound, "channel_bound", channel_bound(bound).text),
        (
            sightings.reached_depth,
            "depth_bound",
            format!("calls and armed handlers pile up only about {bound} deep"),
        ),
        (
            sightings.lost_track && is_faithful,
            "drift_bound",
            format!("no agent gets more than about {bound} rounds ahead of another"),
        ),
        (sightings.went_wrong && check != Check::NoErrors, "errors", errors().text),
    ];
    let found = conditional.into_iter().filter(|(holds, ..)| *holds).map(|(_, kind, text)| (kind, text));
    conversation.assumes.iter().cloned().chain(found).map(|(kind, text)| Assumption { kind, text }).collect()
}

impl SourceFile {
    /// Adds the results, and returns what the search has seen.
    pub(super) fn judge(
        &self,
        conversation: &Conversation,
        setup: Setup,
        checks: &[Check],
        budget: &Budget,
        report: &mut CheckReport,
    ) -> Sightings {
        let mut checked = conversation::check(setup, checks, budget);
        let mut checks = checks.to_vec();
        // A step can go wrong without any expression, where a role has not been told a value.
        if checked.sightings.went_wrong && !conversation.can_go_wrong {
            checks.push(Check::NoErrors);
            checked.verdicts.extend(conversation::check(setup, &[Check::NoErrors], budget).verdicts);
        }
        let mut narrator = Narrator::new(self, setup);
        for (&check, verdict) in checks.iter().zip(&checked.verdicts) {
            if narrator.stage.terms.is_overwhelmed {
                narrator = Narrator::new(self, setup);
            }
            let name = PROTOCOL_CHECKS[check as usize];
            let (answer, diagram, notes) = match verdict {
                Verdict::Holds => (Answer::Holds(None), None, Vec::new()),
                Verdict::Unknown(limit) => (Answer::unknown(*limit), None, Vec::new()),
                Verdict::Violated(found) => {
                    let (events, diagram, notes) = narrator.counterexample(check, found);
                    (Answer::Violated(Some(Trace::finite(events))), diagram, notes)
                }
            };
            report.results.push(CheckResult {
                protocol: Some(setup.protocol.name.clone()),
                channels: Some(setup.channels.to_string()),
                expected_to_fail: conversation.expected_to_fail.iter().any(|own| own == name),
                assumes: assumptions(conversation, &setup, &checked.sightings, check),
                diagram,
                notes,
                ..CheckResult::new(name.into(), answer)
            });
        }
        report.search.add(checked.explored);
        checked.sightings
    }

    /// Whether agents play it in the system that is being checked.
    pub(super) fn is_played(&self, name: &str) -> bool {
        let society = self.program.as_ref().and_then(|program| program.society.as_ref());
        self.options.protocol.is_none()
            && society.is_some_and(|own| own.protocols.iter().any(|script| script.name == name))
    }

    /// One that agents play is checked through them, unless it is asked for or has checks of its own.
    pub fn protocols_to_check(&self) -> Result<Vec<&Conversation>, Error> {
        let is_covered = |own: &Conversation| {
            self.is_played(&own.protocol.name)
                && own.expected_to_fail.is_empty()
                && super::society::names(own).next().is_none()
        };
        Ok(self.protocols()?.into_iter().filter(|own| !is_covered(own)).collect())
    }

    pub fn check_protocols(
        &self,
        options: &CheckOptions,
        budget: &Budget,
        report: &mut CheckReport,
    ) -> Result<(), Error> {
        for conversation in self.protocols_to_check()? {
            let mut checks = checks_of(conversation);
            let (all, setups) = (checks.len(), self.setups(&conversation.protocol, !options.no_reduce)?);
            checks.retain(|check| {
                options.property.as_ref().is_none_or(|wanted| wanted == PROTOCOL_CHECKS[*check as usize])
            });
            if all == 0 && super::society::names(conversation).next().is_none() {
                report.warnings.push(format!(
                    "warning: `{}` has no flow and no actions to check; use it with `monitor`",
                    conversation.protocol.name
                ));
            }
            for &setup in &setups {
                let sightings =
                    (!checks.is_empty()).then(|| self.judge(conversation, setup, &checks, budget, report));
                let mut own = report.results.iter().rev().take(checks.len());
                // Beside a violation, they would mostly be its echoes.
                if setups.len() == 1
                    && checks.len() == all
                    && own.all(|result| result.verdict == crate::Verdict::Holds)
                {
                    report.warnings.extend(
                        sightings.iter().flat_map(|own| self.warnings_of(&conversation.protocol, own)),
                    );
                }
                self.check_meaning(conversation, setup, options.property.as_deref(), budget, report);
            }
        }
        Ok(())
    }

    pub fn protocol_checks(&self) -> Result<Vec<&str>, Error> {
        let protocols = self.protocols_to_check()?;
        let built_in =
            protocols.iter().copied().flat_map(checks_of).map(|check| PROTOCOL_CHECKS[check as usize]);
        Ok(built_in.chain(protocols.iter().copied().flat_map(super::society::names)).collect())
    }

    /// A protocol's places are its agents, and its transitions are its statements.
    pub fn analyze_protocol(
        &self,
        conversation: &Conversation,
        budget: &Budget,
    ) -> Result<AnalysisReport, Error> {
        let (protocol, setup) = (&conversation.protocol, self.setup(&conversation.protocol, false)?);
        if protocol.flows().next().is_none() {
            return Err(Error::in_file(&self.path, "only a protocol with a flow can be analysed"));
        }
        let (mut census, sightings) = conversation::count(setup, budget);
        let steps = super::warnings::steps(protocol, &sightings);
        let names: Vec<String> =
            steps.iter().map(|(span, (text, _))| format!("{text} ({})", self.location(*span))).collect();
        census.fires = census.explored.complete.then(|| steps.values().map(|(_, fires)| *fires).collect());
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let report = AnalysisReport::new(protocol.participants(u32::MAX).len(), &names, &census);
        let bounded = report.bounded.filter(|_| !sightings.reached_bound && !sightings.reached_depth);
        Ok(AnalysisReport {
            bounded,
            assumes: assumptions(conversation, &setup, &sightings, Check::NoDeadlock),
            ..report
        })
    }
}
