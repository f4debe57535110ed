//! The verdicts of `check` and `compat`, and the runs of `plan`.

use colloquy_model::event::{Event, Trace};
use colloquy_verify::Answer;
use serde::Serialize;

use super::{Assumption, Count, JSON_VERSION, Pump, Search, StopReason, Verdict};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    pub version: u32,
    pub results: Vec<CheckResult>,
    pub search: Search,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pump: Option<Pump>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckResult {
    pub name: String,
    /// The protocol that the check is about, and its channel model. Neither is set for a system or a net.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<String>,
    pub verdict: Verdict,
    /// Set if the model says that this check should fail.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expected_to_fail: bool,
    /// The answer to an upper-bound question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Count>,
    /// For an undecided bound, the greatest value seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_least: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<StopReason>,
    /// For a net or a system, what has decided it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub technique: Option<&'static str>,
    pub assumes: Vec<Assumption>,
    /// A counterexample or a witness, if one run can show the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Event>>,
    /// The step from which the trace repeats for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_from: Option<usize>,
    /// A conversation's trace as a sequence diagram in fixed-width text.
    #[serde(skip)]
    pub diagram: Option<String>,
    /// Sentences about the state in which the trace ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompatReport {
    pub version: u32,
    pub roles: Vec<Conformance>,
    pub mixes: Vec<Mix>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    pub version: u32,
    /// Shortest first.
    pub runs: Vec<Vec<Event>>,
    /// Set if a limit may have hidden some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<StopReason>,
}

/// Whether a new role conforms to its old version: it says no more, accepts no less, and can still end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Conformance {
    pub protocol: String,
    pub role: String,
    pub verdict: Verdict,
    /// Where the versions part, in words; or, without a verdict, how far they agree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The role's messages up to where the versions part.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trace: Vec<Event>,
}

/// Some roles of the old version with the others of the new one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mix {
    pub protocol: String,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub verdict: Verdict,
    pub results: Vec<CheckResult>,
}

impl CheckReport {
    pub(crate) fn empty() -> Self {
        let search = Search { states: Count::of(0), depth: usize::MAX, complete: true };
        Self { version: JSON_VERSION, results: Vec::new(), search, pump: None, warnings: Vec::new() }
    }
}

impl CheckResult {
    pub(crate) fn new(name: String, answer: Answer<Event>) -> Self {
        let (reason, at_least) = match answer {
            Answer::Unknown { limit, at_least } => (Some(StopReason::of(limit)), at_least.map(Count::of)),
            _ => (None, None),
        };
        let (verdict, value, trace) = match answer {
            Answer::Holds(trace) => (Verdict::Holds, None, trace),
            Answer::Violated(trace) => (Verdict::Violated, None, trace),
            Answer::Bound(bound, trace) => (Verdict::Holds, Some(Count::bound(bound)), trace),
            Answer::Unknown { .. } => (Verdict::Unknown, None, None),
        };
        let loop_from = trace.as_ref().and_then(|trace| trace.loop_from);
        let trace = trace.map(|Trace { steps, .. }| steps);
        Self {
            name,
            protocol: None,
            channels: None,
            diagram: None,
            technique: None,
            verdict,
            expected_to_fail: false,
            value,
            at_least,
            reason,
            assumes: Vec::new(),
            trace,
            loop_from,
            notes: Vec::new(),
        }
    }

    /// Whether the verdict is the opposite of what the model expects.
    pub fn is_failure(&self) -> bool {
        self.verdict == if self.expected_to_fail { Verdict::Holds } else { Verdict::Violated }
    }

    /// The trace as the text of a trace file.
    pub fn trace_file(&self) -> Option<String> {
        let line = |(index, event)| colloquy_formats::trace::line(event, index, self.loop_from) + "\n";
        Some(match self.trace.as_deref()? {
            [] => colloquy_formats::trace::no_steps(),
            events => events.iter().enumerate().map(line).collect(),
        })
    }
}

/// Keeps the verdict but not a trace whose events would pass the memory limit, and says so.
pub fn drop_trace_beyond<Step>(
    answer: &mut Answer<Step>,
    budget: &colloquy_verify::Budget,
) -> Option<String> {
    const BYTES_PER_EVENT: usize = 600;
    let (Answer::Holds(trace) | Answer::Violated(trace) | Answer::Bound(_, trace)) = answer else {
        return None;
    };
    let dropped = trace.take_if(|trace| {
        trace.steps.len() > 1000 && budget.afford(trace.steps.len() * BYTES_PER_EVENT).is_err()
    })?;
    Some(format!("the trace has {} steps, too many to show within the memory limit", dropped.steps.len()))
}
