//! The reachable markings of a net under one order, and its subsets in which conditions hold.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use colloquy_model::pt::{Condition, Sum, Tokens};
use rustc_hash::FxHashMap;

use super::events::{ANYWHERE, Events, Wreck};
use super::forest::{EMPTY, Forest, Set, UNIT};
use crate::guided::Markings;
use crate::pt::lean::{Goal, Lean, Touch};
use crate::{Budget, Limit};

pub struct Space<'a> {
    pub(super) net: &'a Lean,
    pub(super) forest: Forest,
    /// The place at each level, and the level of each place.
    pub(crate) order: Vec<usize>,
    pub(super) levels: Vec<usize>,
    pub(super) forwards: Events,
    pub(super) backwards: Events,
    pub(super) codes: u32,
    pub(crate) reachable: Set,
    pub(super) known: FxHashMap<Goal, Set>,
}

/// A sum's weight at each level, and its least and greatest value below each node.
struct Weighing {
    weights: Vec<i64>,
    depth: usize,
    ranges: FxHashMap<Set, (i64, i64)>,
    filtered: FxHashMap<(Set, i64), Set>,
}

impl Weighing {
    fn range(&mut self, forest: &Forest, level: usize, set: Set) -> (i64, i64) {
        if level >= self.depth {
            return (0, 0);
        }
        self.ranges.get(&set).copied().unwrap_or_else(|| {
            let range =
                forest.edges(set).iter().fold((i64::MAX, i64::MIN), |(least, most), (value, child)| {
                    let (own, below) =
                        (self.weights[level] * i64::from(*value), self.range(forest, level + 1, *child));
                    (least.min(own + below.0), most.max(own + below.1))
                });
            *self.ranges.entry(set).or_insert(range)
        })
    }

    fn at_least(&mut self, forest: &mut Forest, level: usize, set: Set, needed: i64) -> Result<Set, Limit> {
        let (least, most) = self.range(forest, level, set);
        if least >= needed || most < needed {
            return Ok(if least >= needed { set } else { EMPTY });
        }
        if let Some(known) = self.filtered.get(&(set, needed)) {
            return Ok(*known);
        }
        let first = forest.drafts.len();
        for at in forest.span(set) {
            let (value, child) = forest.edge(at);
            let child =
                self.at_least(forest, level + 1, child, needed - self.weights[level] * i64::from(value))?;
            forest.draft(value, child);
        }
        let result = forest.node(first)?;
        if self.filtered.len() % 65_536 == 65_535 {
            forest.budget.afford(self.filtered.len() * 50)?;
        }
        Ok(*self.filtered.entry((set, needed)).or_insert(result))
    }
}

impl<'a> Space<'a> {
    pub fn new(net: &'a Lean, order: &[usize]) -> Self {
        let (mut levels, mut codes) = (vec![0; order.len()], 0);
        order.iter().enumerate().for_each(|(level, place)| levels[*place] = level);
        let reversed = |own: &Touch| {
            let shifted =
                |tokens: Tokens| (i64::from(tokens) + own.gain).clamp(0, Tokens::MAX.into()) as Tokens;
            let (least, most) =
                (shifted(own.least), if own.is_capped() { shifted(own.most) } else { own.most });
            if own.least > own.most { *own } else { Touch { least, most, gain: -own.gain, ..*own } }
        };
        let [forwards, backwards] =
            [&(|own: &Touch| *own) as &dyn Fn(&Touch) -> Touch, &reversed].map(|way| {
                let step = |own: &Vec<Touch>| {
                    own.iter().map(|touch| Touch { place: levels[touch.place], ..way(touch) }).collect()
                };
                Events::new(net.steps.iter().map(step), order.len(), &mut codes)
            });
        Self {
            net,
            forest: Forest::new(),
            order: order.into(),
            levels,
            forwards,
            backwards,
            codes,
            reachable: EMPTY,
            known: FxHashMap::default(),
        }
    }

    /// Each use begins with this. What an earlier one has worked out is kept, even if that ran out of time.
    pub fn allow(&mut self, budget: &Budget) {
        self.forest.drafts.clear();
        self.forest.budget = budget.clone();
    }

    pub(super) fn initial(&mut self) -> Result<Set, Limit> {
        self.forest.only(self.order.iter().map(|place| self.net.initial[*place]))
    }

    /// An error comes with the number of markings that have been found.
    pub fn generate(&mut self, budget: &Budget) -> Result<(), (Limit, f64)> {
        let mut wreck = Wreck::default();
        self.allow(budget);
        let reachable = self
            .initial()
            .and_then(|start| self.forwards.saturate(&mut self.forest, 0, [start, ANYWHERE], &mut wreck));
        self.reachable = reachable.map_err(|limit| (limit, wreck.found(&self.forest)))?;
        Ok(())
    }

    pub(crate) fn has(&self, set: Set, marking: &[Tokens]) -> bool {
        self.forest.contains(set, self.order.iter().map(|place| marking[*place]))
    }

    fn weighing(&self, sum: &Sum) -> Weighing {
        let mut weights = vec![0; self.order.len()];
        sum.terms.iter().for_each(|(place, weight)| weights[self.levels[place.index()]] += weight);
        let depth = weights.iter().rposition(|weight| *weight != 0).map_or(0, |level| level + 1);
        Weighing { weights, depth, ranges: FxHashMap::default(), filtered: FxHashMap::default() }
    }

    pub fn maximum(&self, sum: &Sum) -> i64 {
        sum.constant + self.weighing(sum).range(&self.forest, 0, self.reachable).1
    }

    pub(super) fn of_condition(&mut self, condition: &Condition) -> Result<Set, Limit> {
        match condition {
            Condition::NotNegative(sum) => {
                self.weighing(sum).at_least(&mut self.forest, 0, self.reachable, -sum.constant)
            }
            Condition::Fireable(steps) => self.enabling(steps.iter().map(|step| step.index())),
            Condition::Deadlock => {
                self.enabling(0..self.net.steps.len()).and_then(|alive| self.outside(alive))
            }
        }
    }

    pub fn run_to(&mut self, goal: &Goal) -> Result<Option<Vec<usize>>, Limit> {
        self.satisfying(goal).and_then(|set| self.run_into(set))
    }

    /// A run to a marking of the set. It is sought backwards, among the reachable markings.
    pub(crate) fn run_into(&self, mut node: Set) -> Result<Option<Vec<usize>>, Limit> {
        let (net, mut marking) = (self.net, self.net.initial.clone());
        for place in self.order.iter().take_while(|_| node != EMPTY).copied().collect::<Vec<_>>() {
            let nearest =
                self.forest.edges(node).iter().min_by_key(|(value, _)| value.abs_diff(net.initial[place]));
            (marking[place], node) = *nearest.expect("a node has an edge");
        }
        let distance = |marking: &[Tokens]| {
            Reverse(
                marking
                    .iter()
                    .zip(&net.initial)
                    .map(|(own, first)| u64::from(own.abs_diff(*first)))
                    .sum::<u64>(),
            )
        };
        let (mut seen, budget) = (Markings::default(), &self.forest.budget);
        let (mut later, mut queue) = (
            vec![(seen.add(&marking, budget)?.0, 0)],
            BinaryHeap::from_iter((node == UNIT).then_some((distance(&marking), 0))),
        );
        while let Some((Reverse(left), state)) = queue.pop() {
            if left == 0 {
                let states = std::iter::successors(Some(state), |own| Some(later[*own as usize].0))
                    .take_while(|own| *own > 0);
                return Ok(Some(states.map(|own| later[own as usize].1).collect()));
            }
            budget.poll()?;
            seen.read(state, &mut marking);
            for step in 0..net.steps.len() {
                if net.steps[step].iter().all(|own| {
                    Tokens::try_from(i64::from(marking[own.place]) - own.gain)
                        .is_ok_and(|before| own.allows(before))
                }) {
                    net.fire(step, -1, &mut marking);
                    if self.has(self.reachable, &marking)
                        && let (before, true) = seen.add(&marking, budget)?
                    {
                        later.push((state, step));
                        queue.push((distance(&marking), before));
                    }
                    net.fire(step, 1, &mut marking);
                }
            }
        }
        Ok(None)
    }
}
