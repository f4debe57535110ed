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
    /// A run has stopped the `agent`.
    Crash,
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
    /// The conversation that a message belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// Names a message, in its send and in its receive or loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<String>,
    /// A message's fields. Those without a name are numbered from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Map<String, Value>>,
    /// Set on a send that the channel delivers twice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duplicated: bool,
    /// Set in a counterexample on a send whose message can never be taken.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphaned: bool,
    /// The object, method call or agent that takes a step of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The agent that the object is, or works for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// In a system of agents, what the step does to beliefs, intentions and variables, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// The transition that fired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transition: Option<String>,
    /// The values of the transition's variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binding: Option<Map<String, Value>>,
    /// The members of sets in whose threads an agent takes the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub about: Vec<String>,
    /// `file:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Event {
    pub fn fire(transition: impl Into<String>) -> Self {
        Self {
            kind: EventKind::Fire,
            transition: Some(transition.into()),
            binding: Some(Map::new()),
            ..Self::default()
        }
    }

    /// `act(name = value, ...)`, or the same for a transition and its binding.
    pub fn label(&self) -> String {
        let field = |(name, value): (&String, &Value)| {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            if name.parse::<u32>().is_ok() { value } else { format!("{name} = {value}") }
        };
        let fields: Vec<String> = self.content.iter().chain(&self.binding).flatten().map(field).collect();
        let name = self.act.as_ref().or(self.transition.as_ref()).map_or("", String::as_str);
        if fields.is_empty() { name.into() } else { format!("{name}({})", fields.join(", ")) }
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
