//! What `monitor` finds, in the shape of its JSON.

use colloquy_model::meaning::Meaning;
use colloquy_monitor::{Subject, Totals, Violation};
use serde::Serialize;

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
    /// The conversation is judged no further.
    #[non_exhaustive]
    Inconclusive { conversation: String, line: u64, message: String },
    /// A line that is not an event.
    #[non_exhaustive]
    Broken { line: u64, message: String },
    /// What holds in a conversation at the line that was asked for.
    #[non_exhaustive]
    State { conversation: String, facts: Vec<String>, commitments: Vec<String> },
    #[non_exhaustive]
    Warning { message: String },
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename = "summary")]
#[non_exhaustive]
pub struct Summary {
    pub events: u64,
    pub violations: u64,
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
    pub(super) fn of(
        meaning: &Meaning,
        conversation: &str,
        Violation { subject, line, blame, message, expected, .. }: Violation,
    ) -> Self {
        let (rule, blame) = (subject.name(meaning).into(), (!blame.is_empty()).then(|| blame.into()));
        Self::Violation { rule, conversation: conversation.into(), line, blame, message, expected }
    }
}

impl Summary {
    pub(super) fn of(
        meaning: &Meaning,
        totals: &Totals,
        subjects: impl Iterator<Item = Subject>,
        broken_lines: u64,
    ) -> Self {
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
        let rules: Vec<RuleSummary> = subjects.map(rule).collect();
        let (violations, pending) =
            (rules.iter().map(|own| own.violations).sum(), rules.iter().map(|own| own.pending).sum());
        Self {
            events: totals.events,
            violations,
            pending,
            inconclusive: totals.inconclusive,
            broken_lines,
            rules,
        }
    }
}
