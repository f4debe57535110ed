//! Exact sizes, bounds and liveness.

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, Tokens};
use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::Space;
use super::forest::{EMPTY, Set, UNIT};
use crate::pt::lean::Touch;
use crate::{Census, Limit};

pub struct Figures {
    pub states: BigUint,
    pub arcs: BigUint,
    pub dead_states: BigUint,
    /// For each step, whether it is ever enabled.
    pub fires: Vec<bool>,
    pub place_bounds: Vec<Tokens>,
}

impl Figures {
    pub fn sizes(self) -> [BigUint; 3] {
        [self.states, self.arcs, self.dead_states]
    }
}

type Counts = FxHashMap<Set, BigUint>;

impl Space<'_> {
    fn count(&self, set: Set, known: &mut Counts) -> BigUint {
        if !known.contains_key(&set) {
            let count = self.forest.edges(set).iter().map(|(_, child)| self.count(*child, known)).sum();
            known.insert(set, count);
        }
        known[&set].clone()
    }

    /// The markings below the node that the guards, whose places are levels, allow.
    fn count_allowed(
        &self,
        (set, level): (Set, usize),
        guards: &[Touch],
        all: &Counts,
        known: &mut Counts,
    ) -> BigUint {
        let Some((guard, rest)) = guards.split_first() else { return all[&set].clone() };
        if !known.contains_key(&set) {
            let (is_here, edges) = (guard.place == level, self.forest.edges(set).iter());
            let below = |child: Set| {
                self.count_allowed((child, level + 1), if is_here { rest } else { guards }, all, known)
            };
            let count = edges
                .filter(|(value, _)| !is_here || guard.allows(*value))
                .map(|edge| edge.1)
                .map(below)
                .sum();
            known.insert(set, count);
        }
        known[&set].clone()
    }

    pub fn figures(&mut self) -> Result<Figures, Limit> {
        let (dead, mut counts) = (
            self.satisfying(&Ctl::Atom(Condition::Deadlock))?,
            Counts::from_iter([(EMPTY, BigUint::ZERO), (UNIT, 1u8.into())]),
        );
        let (states, dead_states) = (self.count(self.reachable, &mut counts), self.count(dead, &mut counts));
        // For each level, the ways to get to each of its nodes.
        let (mut ways, mut place_bounds) =
            (vec![Counts::from_iter([(self.reachable, 1u8.into())])], vec![0; self.order.len()]);
        for (level, place) in self.order.iter().enumerate() {
            let mut next = Counts::default();
            for (node, count) in &ways[level] {
                for (value, child) in self.forest.edges(*node) {
                    *next.entry(*child).or_default() += count;
                    place_bounds[*place] = place_bounds[*place].max(*value);
                }
            }
            self.forest.budget.poll()?;
            ways.push(next);
        }
        let firings = |step: &Vec<Touch>| {
            let mut guards = Vec::from_iter(
                step.iter()
                    .filter(|own| own.is_guard())
                    .map(|own| Touch { place: self.levels[own.place], ..*own }),
            );
            guards.sort();
            let (top, known) = (guards.first().map_or(0, |own| own.place), &mut Counts::default());
            let each = ways[top]
                .iter()
                .map(|(node, count)| count * self.count_allowed((*node, top), &guards, &counts, known));
            self.forest.budget.poll().map(|()| each.sum())
        };
        let firings: Vec<BigUint> = self.net.steps.iter().map(firings).collect::<Result<_, _>>()?;
        Ok(Figures {
            states,
            dead_states,
            fires: firings.iter().map(|count| count.bits() > 0).collect(),
            arcs: firings.into_iter().sum(),
            place_bounds,
        })
    }

    /// Liveness and reversibility. A family is the steps that make up one transition in the modeller's sense.
    pub fn census(&mut self, figures: &Figures, families: &[Vec<usize>]) -> Census {
        let firing = Vec::from_iter(families.iter().map(|own| own.iter().any(|step| figures.fires[*step])));
        let is_stuck = figures.dead_states.bits() > 0;
        let reversible = if is_stuck { Ok(figures.arcs.bits() == 0) } else { self.is_reversible() };
        let live = reversible.and_then(|is_reversible| {
            let each = families.iter().zip(&firing).filter(|(_, fires)| **fires && !is_reversible);
            each.map(|(own, _)| if is_stuck { Ok(false) } else { self.is_live(own.iter().copied()) })
                .find(|own| *own != Ok(true))
                .unwrap_or(Ok(true))
        });
        Census {
            reversible: reversible.ok(),
            live_ignoring_dead: live.ok(),
            limit: live.err(),
            live: if firing.contains(&false) { Some(false) } else { live.ok() },
            fires: Some(firing),
            ..Census::default()
        }
    }

    fn is_reversible(&mut self) -> Result<bool, Limit> {
        let start = self.initial()?;
        Ok(self.until(self.reachable, start)? == self.reachable)
    }

    /// Whether one of the steps can always still fire.
    fn is_live(&mut self, steps: impl Iterator<Item = usize>) -> Result<bool, Limit> {
        let enabling = self.enabling(steps)?;
        Ok(self.until(self.reachable, enabling)? == self.reachable)
    }
}
