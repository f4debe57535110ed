//! Subsets of the reachable markings, for a model whose conditions are not sums of tokens.

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, Sum, Tokens};
use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Space;
use super::events::{ANYWHERE, Events};
use super::forest::{MEET, MINUS, Set, UNION, UNIT};
use crate::Limit;
use crate::pt::lean::Touch;

impl Space<'_> {
    pub(crate) fn meet(&mut self, left: Set, right: Set) -> Result<Set, Limit> {
        self.forest.apply::<MEET>(left, right)
    }

    pub(crate) fn union(&mut self, left: Set, right: Set) -> Result<Set, Limit> {
        self.forest.apply::<UNION>(left, right)
    }

    pub(crate) fn minus(&mut self, left: Set, right: Set) -> Result<Set, Limit> {
        self.forest.apply::<MINUS>(left, right)
    }

    pub(crate) fn outside(&mut self, set: Set) -> Result<Set, Limit> {
        self.minus(self.reachable, set)
    }

    /// The markings of the set that pass all the guards of one of the lists.
    pub(crate) fn passing(
        &mut self,
        set: Set,
        lists: impl Iterator<Item = impl AsRef<[Touch]>>,
    ) -> Result<Set, Limit> {
        let by_level = |own: &Touch| Touch { place: self.levels[own.place], gain: 0, ..*own };
        let lists = lists.map(|guards| guards.as_ref().iter().map(by_level).collect());
        let tests = Events::new(lists, self.order.len(), &mut self.codes);
        if tests.has_idle { Ok(set) } else { tests.image(&mut self.forest, [set, ANYWHERE]) }
    }

    /// Where one of the steps is enabled.
    pub(crate) fn enabling(&mut self, steps: impl Iterator<Item = usize>) -> Result<Set, Limit> {
        let net = self.net;
        self.passing(self.reachable, steps.map(|step| &net.steps[step]))
    }

    /// The values that the place has in the set, in ascending order.
    pub(crate) fn values(&mut self, set: Set, place: usize) -> Result<Vec<Tokens>, Limit> {
        let mut nodes = FxHashSet::from_iter([set]);
        for _ in 0..self.levels[place] {
            self.forest.tick(nodes.len())?;
            nodes = nodes.iter().flat_map(|node| self.forest.edges(*node)).map(|edge| edge.1).collect();
        }
        let values = nodes.iter().flat_map(|node| self.forest.edges(*node)).map(|edge| edge.0);
        Ok(std::collections::BTreeSet::from_iter(values).into_iter().collect())
    }

    /// One marking of a set that is not empty.
    pub(crate) fn sample(&self, mut set: Set, random: &mut Rng) -> Vec<Tokens> {
        let mut marking = vec![0; self.order.len()];
        for place in &self.order {
            (marking[*place], set) = *random.choice(self.forest.edges(set)).expect("a node has an edge");
        }
        marking
    }

    /// The greatest total, in a reachable marking, of what each place's value weighs.
    pub(crate) fn heaviest(&self, weight: impl Fn(usize, Tokens) -> i64) -> i64 {
        let mut totals = FxHashMap::from_iter([(self.reachable, 0)]);
        for place in &self.order {
            for (node, above) in std::mem::take(&mut totals) {
                for (value, child) in self.forest.edges(node) {
                    let best = totals.entry(*child).or_insert(i64::MIN);
                    *best = (above + weight(*place, *value)).max(*best);
                }
            }
        }
        totals[&UNIT]
    }

    /// A condition that stands for the set in this space's formulas. No formula of a net has a sum without terms this low.
    pub(crate) fn name(&mut self, set: Set) -> Condition {
        let condition = Condition::NotNegative(Sum::constant(i64::MIN + i64::from(set)));
        self.known.insert(Ctl::Atom(condition.clone()), set);
        condition
    }
}
