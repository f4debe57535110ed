//! Finds a party that waits for ever while others go on.
//!
//! Such a party has work pending throughout some final component of the graph, and no step in it.

use rustc_hash::FxHashSet;

use super::backwards::shortest_paths;
use super::components::all_final_components;
use super::graph::Graph;
use super::search::Search;
use super::space::Bench;
use super::store::StateId;
use crate::Limit;
use crate::system::{PartyId, System};

pub struct Stuck<Step> {
    pub run: Vec<Step>,
    pub parties: Vec<PartyId>,
}

pub fn find<S: System>(search: &Search<S>) -> Result<Option<Stuck<S::Step>>, Limit> {
    let (space, mut bench) = (&search.space, Bench::default());
    let (graph, _) = Graph::build(space, search.totals().arcs as usize, &[])?;
    let pending = |state: &StateId| space.system.pending(&space.plan, &space.store.state(*state));
    let mut nearest: Option<(StateId, Vec<PartyId>)> = None;
    all_final_components(
        graph.states,
        |state| graph.successors(state),
        &space.budget,
        |component| {
            let (mut parties, mut seen) = (pending(&component[0]), FxHashSet::default());
            for states in component.chunks(space.batch_size()) {
                if parties.is_empty() {
                    break;
                }
                space.revisit(&space.plan, states.iter().copied(), &mut bench);
                for label in bench.batch.labels.iter().filter(|label| seen.insert(**label)) {
                    parties.retain(|party| *party != space.system.party_of(*label));
                }
            }
            for state in component {
                if parties.is_empty() {
                    return true;
                }
                let still = pending(state);
                parties.retain(|party| still.contains(party));
            }
            let first = component.iter().copied().min().unwrap_or(0);
            if !parties.is_empty() && nearest.as_ref().is_none_or(|(other, _)| first < *other) {
                nearest = Some((first, parties));
            }
            true
        },
    )?;
    Ok(nearest.map(|(state, parties)| Stuck {
        run: shortest_paths(space, &search.levels, &[state]).remove(0),
        parties,
    }))
}
