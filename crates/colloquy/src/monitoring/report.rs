//! What `monitor` finds, in the shape of its JSON.

use std::path::Path;

use colloquy_compiler::Conversation;
use colloquy_formats::Problem;
use colloquy_model::meaning::Meaning;
use colloquy_monitor::{Report, Subject, Totals, Violation};
use serde::Serialize;

use crate::error::located;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Notice {
    #[non_exhaustive]
    Violation {
        rule: String,
        conversation: String,
        line: u64,
        /// `None` if the log does not tell.
        blame: Option<String>,
        message: String,
        expected: String,
    },
    /// A preference is not met.
    #[non_exhaustive]
    #[serde(rename = "warning")]
    Oddity { rule: String, conversation: String, line: u64, blame: Option<String>, message: String },
    /// The conversation is judged no further.
    #[non_exhaustive]
    Inconclusive { conversation: String, line: u64, message: String },
    /// A line that is not an event.
    #[non_exhaustive]
    Broken { line: u64, message: String },
    /// What holds in a conversation at the line that was asked for.
    #[non_exhaustive]
    State { conversation: String, facts: Vec<String>, commitments: Vec<String> },
    /// What a guard has to say of itself and of its connections.
    #[non_exhaustive]
    Status { message: String },
    #[non_exhaustive]
    #[serde(rename = "note")]
    Warning { message: String },
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename = "summary")]
#[non_exhaustive]
pub struct Summary {
    pub events: u64,
    pub violations: u64,
    /// How often a preference was not met.
    pub warnings: u64,
    /// What is still expected, in a log that may go on.
    pub pending: u64,
    pub inconclusive: u64,
    pub broken_lines: u64,
    pub rules: Vec<RuleSummary>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleSummary {
    pub rule: String,
    pub triggered: u64,
    pub violations: u64,
    /// Those with at least one violation.
    pub conversations: u64,
    pub pending: u64,
}

impl Notice {
    pub(crate) fn of(meaning: &Meaning, log: &Path, report: Report) -> Self {
        match report {
            Report::Violation { conversation, violation } => {
                let (Violation { subject, line, blame, message, expected, .. }, conversation) =
                    (violation, conversation.into());
                let (rule, blame) = (subject.name(meaning).into(), (!blame.is_empty()).then(|| blame.into()));
                match subject.is_advice(meaning) {
                    true => Self::Oddity { rule, conversation, line, blame, message },
                    false => Self::Violation { rule, conversation, line, blame, message, expected },
                }
            }
            Report::Inconclusive { conversation, line, reason } => {
                Self::Inconclusive { conversation: conversation.into(), line, message: reason.into() }
            }
            Report::Warning(None, message) => Self::Warning { message },
            Report::Warning(Some(line), message) => {
                Self::Warning { message: located(log, &Problem { line: line as usize, message }) }
            }
        }
    }
}

impl Summary {
    pub(crate) fn of(
        Conversation { protocol, meaning, .. }: &Conversation,
        totals: &Totals,
        broken_lines: u64,
    ) -> Self {
        let subjects =
            protocol.flows().next().map(|_| Subject::Flow).into_iter().chain(Subject::all(meaning));
        let (advice, subjects): (Vec<_>, Vec<_>) = subjects.partition(|subject| subject.is_advice(meaning));
        let rule = |subject: Subject| {
            let tally = &totals.tallies[subject.position()];
            let (rule, conversations) = (subject.name(meaning).into(), tally.conversations.len() as u64);
            RuleSummary {
                rule,
                triggered: tally.triggered,
                violations: tally.violations,
                conversations,
                pending: tally.pending,
            }
        };
        let rules: Vec<RuleSummary> = subjects.into_iter().map(rule).collect();
        let (violations, pending) =
            (rules.iter().map(|own| own.violations).sum(), rules.iter().map(|own| own.pending).sum());
        Self {
            events: totals.events,
            violations,
            warnings: advice.iter().map(|subject| totals.tallies[subject.position()].violations).sum(),
            pending,
            inconclusive: totals.inconclusive,
            broken_lines,
            rules,
        }
    }
}
