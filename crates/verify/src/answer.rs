//! What a search reports.

use colloquy_model::event::Trace;

use crate::Limit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Finite(i64),
    Infinite,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<Step> {
    /// With a witness, if one run shows it.
    Holds(Option<Trace<Step>>),
    /// With a counterexample, if one run shows it.
    Violated(Option<Trace<Step>>),
    /// With a run that reaches the bound.
    Bound(Bound, Option<Trace<Step>>),
    /// `at_least` is the greatest value seen, if the question was a bound.
    Unknown { limit: Limit, at_least: Option<i64> },
}

/// How far a search got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Explored {
    pub states: u64,
    /// Every state that is fewer than this many steps from the start was examined.
    pub depth: usize,
    pub complete: bool,
}

/// The sizes and the global properties of a state space. `None` is a figure that was not established.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub explored: Explored,
    pub limit: Option<Limit>,
    pub arcs: Option<u64>,
    pub dead_states: Option<u64>,
    /// For each transition, whether it is enabled in some state.
    pub fires: Option<Vec<bool>>,
    pub live: Option<bool>,
    pub live_ignoring_dead: Option<bool>,
    pub reversible: Option<bool>,
}

impl<Step> Answer<Step> {
    pub fn verdict(holds: bool, trace: Option<Trace<Step>>) -> Self {
        if holds { Self::Holds(trace) } else { Self::Violated(trace) }
    }

    pub fn unknown(limit: Limit) -> Self {
        Self::Unknown { limit, at_least: None }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Holds(_) => Some(true),
            Self::Violated(_) => Some(false),
            Self::Bound(..) | Self::Unknown { .. } => None,
        }
    }

    pub fn trace(&self) -> Option<&Trace<Step>> {
        match self {
            Self::Holds(trace) | Self::Violated(trace) | Self::Bound(_, trace) => trace.as_ref(),
            Self::Unknown { .. } => None,
        }
    }

    pub fn map_trace<Other>(self, convert: impl FnOnce(Trace<Step>) -> Trace<Other>) -> Answer<Other> {
        match self {
            Self::Holds(trace) => Answer::Holds(trace.map(convert)),
            Self::Violated(trace) => Answer::Violated(trace.map(convert)),
            Self::Bound(bound, trace) => Answer::Bound(bound, trace.map(convert)),
            Self::Unknown { limit, at_least } => Answer::Unknown { limit, at_least },
        }
    }
}
