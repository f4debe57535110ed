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
use crate::system::{Label, System};

pub type PartyId = u32;

/// One sense in which parties can wait.
pub trait Concern<S: System> {
    fn pending(&self, system: &S, plan: &S::Plan, state: &[u64]) -> Vec<PartyId>;
    fn served(&self, system: &S, label: Label) -> Vec<PartyId>;
    /// Whether the search leaves out a step from any of the states that `expand` goes through.
    fn is_cut_off(&self, system: &S, expand: impl FnOnce()) -> bool;
}

pub struct Stuck<Step> {
    pub run: Vec<Step>,
    pub parties: Vec<PartyId>,
    /// The component may have a way out that the search has not followed.
    pub is_cut_off: bool,
}

pub struct Endings<Step> {
    /// For each concern. Dead states are not looked at.
    pub stuck: Vec<Option<Stuck<Step>>>,
    /// Whether some final component is not a dead state.
    pub go_on: bool,
}

fn starved<S: System>(
    search: &Search<S>,
    concern: &impl Concern<S>,
    component: &[StateId],
    bench: &mut Bench<S>,
) -> Vec<PartyId> {
    let space = &search.space;
    let pending = |state: &StateId| concern.pending(space.system, &space.plan, &space.store.state(*state));
    let (mut parties, mut seen) = (pending(&component[0]), FxHashSet::default());
    for states in component.chunks(space.batch_size()) {
        if parties.is_empty() {
            break;
        }
        space.revisit(&space.plan, states.iter().copied(), bench);
        for label in bench.batch.labels.iter().filter(|label| seen.insert(**label)) {
            let served = concern.served(space.system, *label);
            parties.retain(|party| !served.contains(party));
        }
    }
    for state in component {
        if parties.is_empty() {
            break;
        }
        let still = pending(state);
        parties.retain(|party| still.contains(party));
    }
    parties
}

pub fn find<S: System>(search: &Search<S>, concerns: &[impl Concern<S>]) -> Result<Endings<S::Step>, Limit> {
    let (space, mut bench, mut go_on) = (&search.space, Bench::default(), false);
    let (graph, _) = Graph::build(space, search.totals().arcs as usize, &[])?;
    let mut nearest: Vec<Option<(bool, StateId, Vec<PartyId>)>> = vec![None; concerns.len()];
    all_final_components(
        graph.states,
        |state| graph.successors(state),
        &space.budget,
        |component| {
            let first = component.iter().copied().min().unwrap_or(0);
            let is_dead = graph.successors(first as usize).is_empty();
            go_on |= !is_dead;
            for (concern, nearest) in concerns.iter().zip(&mut nearest) {
                let may_be_nearer =
                    nearest.as_ref().is_none_or(|(is_cut_off, other, _)| *is_cut_off || first < *other);
                let parties = if !is_dead && may_be_nearer {
                    starved(search, concern, component, &mut bench)
                } else {
                    Vec::new()
                };
                if !parties.is_empty() {
                    let revisit =
                        |states: &[StateId]| space.revisit(&space.plan, states.iter().copied(), &mut bench);
                    let is_cut_off = concern
                        .is_cut_off(space.system, || component.chunks(space.batch_size()).for_each(revisit));
                    *nearest = nearest.take().into_iter().chain([(is_cut_off, first, parties)]).min();
                }
            }
            true
        },
    )?;
    let stuck = |(is_cut_off, state, parties)| Stuck {
        run: shortest_paths(space, &search.levels, &[state]).remove(0),
        parties,
        is_cut_off,
    };
    Ok(Endings { stuck: nearest.into_iter().map(|nearest| nearest.map(stuck)).collect(), go_on })
}
