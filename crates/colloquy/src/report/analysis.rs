//! The report of `analyze`.

use std::fmt;

use colloquy_verify::{Bound, Census};
use indexmap::IndexMap;
use serde::Serialize;

use super::{Assumption, Count, JSON_VERSION, Pump, Search, StopReason};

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
