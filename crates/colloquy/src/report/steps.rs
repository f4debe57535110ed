//! What a replay or a run has done.

use colloquy_model::event::Event;
use indexmap::IndexMap;
use serde::Serialize;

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
    /// What has first gone wrong in the model.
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
    /// Whether it was stopped because the model had filled the memory.
    pub out_of_memory: bool,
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
