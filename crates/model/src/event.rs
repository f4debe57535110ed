//! The one trace format, shared by counterexamples, run logs and replay.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What happened in a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EventKind {
    #[default]
    Send,
    Receive,
    Timeout,
    Loss,
    Fire,
}

/// One step of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    #[serde(default)]
    pub kind: EventKind,
    /// Seconds since the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    /// The object or method call that the transition belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The transition that fired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transition: Option<String>,
    /// The values of the transition's variables.
    #[serde(default)]
    pub binding: Map<String, Value>,
    /// `file:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Event {
    pub fn fire(transition: impl Into<String>) -> Self {
        Self { kind: EventKind::Fire, transition: Some(transition.into()), ..Self::default() }
    }
}

/// A run. From step `loop_from` on it repeats for ever; if that is its length, it stays in its last state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace<Step> {
    pub steps: Vec<Step>,
    pub loop_from: Option<usize>,
}

impl<Step> Trace<Step> {
    pub fn finite(steps: Vec<Step>) -> Self {
        Self { steps, loop_from: None }
    }

    pub fn map<Other>(self, convert: impl FnMut(Step) -> Other) -> Trace<Other> {
        Trace { steps: self.steps.into_iter().map(convert).collect(), loop_from: self.loop_from }
    }
}
