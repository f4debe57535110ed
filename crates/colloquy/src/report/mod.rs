//! What the commands find, in the shape of their JSON.

mod analysis;
mod check;
mod steps;

use std::fmt;

pub use analysis::{AnalysisReport, Invariant, Listing, Structure};
pub use check::{CheckReport, CheckResult, CompatReport, Conformance, Mix, Plan, drop_trace_beyond};
use colloquy_verify::{Bound, Explored, Limit};
use serde::{Serialize, Serializer};
pub use steps::{AgentStatistics, Change, Outcome, Replay, ReplayedStep, RunReport};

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
    Fairness,
    Unconfirmed,
    Unbounded,
    ChannelBound,
    Violation,
    Timed,
    Mismatch,
    Ambiguous,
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

/// A file's contents, and what the user should know about them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    pub text: String,
    pub warnings: Vec<String>,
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
            Limit::Fairness => Self::Fairness,
            Limit::Unconfirmed => Self::Unconfirmed,
            Limit::Unbounded => Self::Unbounded,
            Limit::ChannelBound => Self::ChannelBound,
            Limit::Violation => Self::Violation,
            Limit::Timed => Self::Timed,
            Limit::Mismatch => Self::Mismatch,
            Limit::Ambiguous => Self::Ambiguous,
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
            Self::Mismatch => {
                "a value does not suit what a condition does with it, as a text does not suit `> 2`"
            }
            Self::Ambiguous => {
                "two messages that can come at one point differ only in the names of their fields; give them different acts"
            }
            Self::ChannelBound => {
                "it depends on more messages in flight, or deeper calls, than --channel-bound allows"
            }
            Self::Violation => "the search ended soon after another violation (use --property to go on)",
            Self::TokenLimit => "a place would hold more than 4294967295 tokens",
            Self::SizeLimit => "a step, a value or a formula is too large",
            Self::Fairness => "a run breaks it, but this search cannot tell whether a fair one does",
            Self::Unconfirmed => "the search found a violation, but replaying it does not show one",
            Self::Unbounded => "the model keeps growing (set --max-states or --time-limit to search further)",
        })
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
