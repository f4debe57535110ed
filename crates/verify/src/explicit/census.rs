//! Counts a whole state space and decides its global properties.

use super::backwards;
use super::components::all_final_components;
use super::graph::Graph;
use super::observer::Goal;
use super::search::Search;
use super::space::Bench;
use crate::system::System;
use crate::{Budget, Census, Limit};

pub struct Survey<'a, S: System> {
    search: Search<'a, S>,
    count_only: bool,
}

impl<'a, S: System> Survey<'a, S> {
    /// Also finds the greatest value of each quantity.
    pub fn new(
        system: &'a S,
        quantities: Vec<S::Quantity>,
        count_only: bool,
        budget: &Budget,
    ) -> Result<Self, Limit> {
        let goals = quantities.into_iter().map(Goal::Maximum).collect();
        Ok(Self { search: Search::new(system, budget, goals, !count_only)?, count_only })
    }

    /// Searches until there are `states` states, and says whether there is more to search.
    pub fn run_until(&mut self, states: u64) -> bool {
        while !self.search.is_over() && self.search.explored().states < states {
            self.search.advance();
        }
        !self.search.is_over()
    }

    pub fn is_complete(&self) -> bool {
        self.search.is_complete()
    }

    pub fn stop(&mut self, limit: Limit) {
        self.search.limit.get_or_insert(limit);
    }

    /// The greatest value seen, and whether it is the greatest of all.
    pub fn maximum(&self, quantity: usize) -> Option<(i64, bool)> {
        self.search.finding(quantity).map(|best| (best.value, !self.search.is_open(quantity)))
    }

    pub fn census(&self) -> Census {
        let (search, totals) = (&self.search, self.search.totals());
        let mut census = Census { explored: search.explored(), limit: search.limit, ..Census::default() };
        let complete = search.is_complete();
        census.arcs = complete.then_some(totals.arcs);
        census.dead_states = complete.then_some(totals.dead_states);
        if self.count_only {
            return census;
        }
        let fired = search.fired();
        if totals.dead_states > 0 {
            let at_start = totals.arcs == 0;
            (census.live_ignoring_dead, census.reversible) = (Some(at_start), Some(at_start));
            census.live = Some(fired.is_empty());
        } else if complete {
            census.limit = self.decide_liveness(&fired, &mut census).err();
            let all_fire = !fired.contains(&false);
            census.live = if all_fire { census.live_ignoring_dead } else { Some(false) };
        }
        census.fires = (complete || !fired.contains(&false)).then_some(fired);
        census
    }

    /// A transition is live if it fires in every final component.
    fn decide_liveness(&self, fired: &[bool], census: &mut Census) -> Result<(), Limit> {
        let space = &self.search.space;
        census.reversible = backwards::is_reversible(space)?;
        if census.reversible == Some(true) {
            census.live_ignoring_dead = Some(true);
            return Ok(());
        }
        let (graph, _) = Graph::build(space, self.search.totals().arcs as usize, &[])?;
        let (firing, mut bench) = (fired.iter().filter(|fires| **fires).count(), Bench::default());
        let live = all_final_components(
            graph.states,
            |state| graph.successors(state),
            &space.budget,
            |component| {
                census.reversible = Some(component.len() == graph.states);
                let mut inside = rustc_hash::FxHashSet::default();
                component.len() == graph.states
                    || component.chunks(space.batch_size()).any(|states| {
                        space.revisit(&space.plan, states.iter().copied(), &mut bench);
                        inside.extend(
                            bench.batch.labels.iter().map(|label| space.system.transition_of(*label)),
                        );
                        inside.len() == firing
                    })
            },
        )?;
        census.live_ignoring_dead = Some(live);
        Ok(())
    }
}
