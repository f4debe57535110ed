//! What `check`, `analyze` and `replay` find, in the shape of their JSON.

use std::fmt;

use colloquy_model::event::{Event, Trace};
use colloquy_verify::{Answer, Bound, Census, Explored, Limit};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

pub const JSON_VERSION: u32 = 1;

/// A number of states or tokens. In JSON it is a string, since counts can pass 2^64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Violated,
    Unknown,
}

/// Why a search ended before it had an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    TimeLimit,
    StateLimit,
    MemoryLimit,
    Interrupted,
    TokenLimit,
    SizeLimit,
    StrongFairness,
    Unconfirmed,
    Unbounded,
    ChannelBound,
    Violation,
    Timed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Assumption {
    pub kind: &'static str,
    pub text: String,
}

/// How far the search got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Search {
    pub states: Count,
    /// Every state fewer than this many steps from the start was examined.
    pub depth: usize,
    pub complete: bool,
}

/// After `prefix`, `cycle` can fire for ever, and each round adds tokens to `places`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pump {
    pub prefix: Vec<String>,
    pub cycle: Vec<String>,
    pub places: Vec<String>,
}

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

/// A file's contents, and what the user should know about them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    pub text: String,
    pub warnings: Vec<String>,
}

/// Whether a new role conforms to its old version: it says no more, accepts no less, and can still end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Conformance {
    pub protocol: String,
    pub role: String,
    pub verdict: Verdict,
    /// Where the versions part, in words.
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

/// `None`, or `null`, is a figure that was not established or not asked for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AnalysisReport {
    pub version: u32,
    pub places: usize,
    pub transitions: usize,
    pub net_arcs: Option<usize>,
    pub initial_tokens: Option<Count>,
    pub states: Option<Count>,
    pub arcs: Option<Count>,
    pub dead_states: Option<Count>,
    pub dead_transitions: Option<Vec<String>>,
    pub bounded: Option<bool>,
    pub safe: Option<bool>,
    pub live: Option<bool>,
    pub live_ignoring_dead: Option<bool>,
    pub reversible: Option<bool>,
    pub max_tokens_in_place: Option<Count>,
    pub max_tokens_in_marking: Option<Count>,
    pub bounds: Option<IndexMap<String, Option<Count>>>,
    /// The places whose tokens never change.
    pub stable_places: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pump: Option<Pump>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<Structure>,
    pub assumes: Vec<Assumption>,
    pub search: Search,
    /// Sentences about what kept growing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Set if a limit left the report incomplete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<StopReason>,
}

/// A list that can be exponentially long, and so may have been cut short.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub complete: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Invariant {
    pub weights: IndexMap<String, i64>,
    /// The weighted sum of tokens that a place invariant keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Count>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Structure {
    pub structurally_bounded: Option<bool>,
    pub place_invariants: Listing<Invariant>,
    pub transition_invariants: Listing<Invariant>,
    pub siphons: Listing<Vec<String>>,
    pub traps: Listing<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    pub version: u32,
    /// What each marked place holds at the start.
    pub initial: IndexMap<String, String>,
    pub steps: Vec<ReplayedStep>,
    /// What each marked place holds after the last step that could be taken.
    pub last: IndexMap<String, String>,
    /// Whether no step is possible there.
    pub dead: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_from: Option<usize>,
    /// The error in the model that the last step met.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why the trace is not a run of the model, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReplayedStep {
    pub event: Event,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    pub place: String,
    pub before: String,
    pub after: String,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing can move, and nobody has work pending.
    Finished,
    Deadlock,
    /// A step went wrong.
    Error,
    /// A limit was reached, or the run was interrupted.
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AgentStatistics {
    pub sent: u64,
    pub received: u64,
    /// The plan instances that it has started.
    pub plans: u64,
    pub failed_plans: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    pub version: u32,
    pub messages: u64,
    pub firings: u64,
    pub violations: u64,
    pub outcome: Outcome,
    /// The time of the last step, in seconds since the start.
    pub time: f64,
    /// What each marked place and each variable holds at the end.
    pub last: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub agents: IndexMap<String, AgentStatistics>,
    /// If the run was stopped, who was waiting for what.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<String>,
    /// Messages from outside that were refused.
    pub refused: u64,
    /// Sentences about the violations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Count {
    pub(crate) fn of(number: impl Into<i128>) -> Self {
        Self(number.into().to_string())
    }

    pub(crate) fn bound(bound: Bound) -> Self {
        match bound {
            Bound::Finite(number) => Self::of(number),
            Bound::Infinite => Self("inf".into()),
        }
    }
}

/// Decimal digits, or `inf`.
impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl StopReason {
    pub(crate) fn of(limit: Limit) -> Self {
        match limit {
            Limit::Time => Self::TimeLimit,
            Limit::States => Self::StateLimit,
            Limit::Memory => Self::MemoryLimit,
            Limit::Interrupted => Self::Interrupted,
            Limit::Tokens => Self::TokenLimit,
            Limit::Size => Self::SizeLimit,
            Limit::StrongFairness => Self::StrongFairness,
            Limit::Unconfirmed => Self::Unconfirmed,
            Limit::Unbounded => Self::Unbounded,
            Limit::ChannelBound => Self::ChannelBound,
            Limit::Violation => Self::Violation,
            Limit::Timed => Self::Timed,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::TimeLimit => "the time limit was reached",
            Self::StateLimit => "the state limit was reached",
            Self::MemoryLimit => "the memory limit was reached",
            Self::Interrupted => "the search was interrupted",
            Self::Timed => "it depends on how long things take, which only `monitor` sees",
            Self::ChannelBound => {
                "it depends on more messages in flight, or deeper calls, than --channel-bound allows"
            }
            Self::Violation => "the search ended soon after another violation (use --property to go on)",
            Self::TokenLimit => "a place would hold more than 4294967295 tokens",
            Self::SizeLimit => "a step, a value or a formula is too large",
            Self::StrongFairness => "the only counterexample found is not strongly fair",
            Self::Unconfirmed => "the search found a violation, but replaying it does not show one",
            Self::Unbounded => "the model keeps growing (set --max-states or --time-limit to search further)",
        })
    }
}

impl CheckReport {
    pub(crate) fn empty() -> Self {
        let search = Search { states: Count::of(0), depth: usize::MAX, complete: true };
        Self { version: JSON_VERSION, results: Vec::new(), search, pump: None, warnings: Vec::new() }
    }
}

impl Search {
    /// Takes in one more search of the same file.
    pub(crate) fn add(&mut self, explored: Explored) {
        let states = self.states.0.parse::<u64>().unwrap_or(0) + explored.states;
        *self = Self::of(Explored {
            states,
            depth: self.depth.min(explored.depth),
            complete: self.complete && explored.complete,
        });
    }
    pub(crate) fn of(explored: Explored) -> Self {
        Self { states: Count::of(explored.states), depth: explored.depth, complete: explored.complete }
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
            [] => colloquy_formats::trace::NO_STEPS.into(),
            events => events.iter().enumerate().map(line).collect(),
        })
    }
}

impl AnalysisReport {
    /// The figures that every kind of model has.
    pub(crate) fn new(places: usize, transitions: &[&str], census: &Census) -> Self {
        let dead = |fires: &Vec<bool>| {
            transitions
                .iter()
                .zip(fires)
                .filter(|(_, fires)| !**fires)
                .map(|(name, _)| name.to_string())
                .collect()
        };
        Self {
            version: JSON_VERSION,
            places,
            transitions: transitions.len(),
            net_arcs: None,
            initial_tokens: None,
            states: census.explored.complete.then(|| Count::of(census.explored.states)),
            arcs: census.arcs.map(Count::of),
            dead_states: census.dead_states.map(Count::of),
            dead_transitions: census.fires.as_ref().map(dead),
            bounded: census.explored.complete.then_some(true),
            safe: None,
            live: census.live,
            live_ignoring_dead: census.live_ignoring_dead,
            reversible: census.reversible,
            max_tokens_in_place: None,
            max_tokens_in_marking: None,
            bounds: None,
            stable_places: None,
            pump: None,
            structure: None,
            assumes: Vec::new(),
            search: Search::of(census.explored),
            notes: Vec::new(),
            reason: census.limit.map(StopReason::of),
        }
    }

    /// The states, the arcs and the dead states, as decision diagrams have counted them.
    pub(crate) fn set_sizes(&mut self, sizes: [impl fmt::Display; 3]) {
        let sizes = sizes.map(|size| Count(size.to_string()));
        (self.search.states, self.search.complete, self.bounded) = (sizes[0].clone(), true, Some(true));
        [self.states, self.arcs, self.dead_states] = sizes.map(Some);
    }

    /// Records the greatest number of tokens in each place, and in all together.
    pub(crate) fn set_bounds<'a>(
        &mut self,
        places: impl Iterator<Item = &'a str>,
        each: &[Option<Bound>],
        all: Option<Bound>,
    ) {
        let greatest = each.iter().flatten().max().copied().unwrap_or(Bound::Finite(0));
        self.max_tokens_in_place =
            (greatest == Bound::Infinite || !each.contains(&None)).then(|| Count::bound(greatest));
        self.max_tokens_in_marking = all.map(Count::bound);
        self.bounds =
            Some(places.zip(each).map(|(name, bound)| (name.to_owned(), bound.map(Count::bound))).collect());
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
