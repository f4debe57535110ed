//! Turns a component without debts into a run: a short way in, then a cycle that pays every debt.

use colloquy_model::event::Trace;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::product::{Debts, Edge, Pair, Product};
use crate::Limit;
use crate::system::System;

/// What a breadth-first search has reached, each with the position that it came from and the edge.
pub type Arrivals<Node> = IndexMap<Node, Option<(usize, Edge)>, FxBuildHasher>;

pub fn way_to<Node>(arrivals: &Arrivals<Node>, position: usize) -> Vec<Edge> {
    let backwards = std::iter::successors(arrivals[position], |(source, _)| arrivals[*source]);
    let mut edges = Vec::from_iter(backwards.map(|(_, edge)| edge));
    edges.reverse();
    edges
}

pub struct Lasso {
    prefix: Vec<Edge>,
    cycle: Vec<Edge>,
}

impl Lasso {
    /// It leaves out the rounds of the system's cycle that only the automaton needs.
    pub fn new(mut prefix: Vec<Edge>, mut cycle: Vec<Edge>) -> Self {
        let length = cycle.len();
        let repeats = |period: &usize| {
            length.is_multiple_of(*period) && cycle.iter().zip(&cycle[*period..]).all(|(a, b)| a.is_like(b))
        };
        cycle.truncate((1..length).find(repeats).unwrap_or(length));
        let backwards = prefix.iter().rev().zip(cycle.iter().rev().cycle());
        let shared = backwards.take_while(|(before, within)| before.is_like(within)).count();
        prefix.truncate(prefix.len() - shared);
        let turn = shared % cycle.len();
        cycle.rotate_right(turn);
        Self { prefix, cycle }
    }

    pub fn steps(&self) -> usize {
        self.prefix.iter().chain(&self.cycle).filter(|edge| edge.is_step()).count()
    }

    pub fn trace<S: System>(&self, product: &Product<S>) -> Trace<S::Step> {
        let prefix = product.steps(&self.prefix);
        Trace { loop_from: Some(prefix.len()), steps: [prefix, product.steps(&self.cycle)].concat() }
    }
}

/// `positions` holds the pairs visited, and `in_component` picks those of the component.
pub fn through<S: System>(
    product: &mut Product<S>,
    positions: &FxHashMap<Pair, u32>,
    in_component: impl Fn(u32) -> bool,
) -> Result<Lasso, Limit> {
    let inside = |pair: &Pair| positions.get(pair).is_some_and(|position| in_component(*position));
    let mut prefix = Vec::new();
    if !inside(&(0, 0)) {
        prefix = path(product, (0, 0), |pair| positions.contains_key(pair), |_, edge| inside(&edge.target))?;
    }
    let start = prefix.last().map_or((0, 0), |edge| edge.target);
    let (mut cycle, mut owed): (Vec<Edge>, Option<Debts>) = (Vec::new(), None);
    let after = |owed: &Option<Debts>, mut debts: Debts| {
        owed.iter().for_each(|owed| debts.keep_shared(owed));
        Some(debts)
    };
    loop {
        let here = cycle.last().map_or(start, |edge| edge.target);
        let paid = owed.as_ref().is_some_and(Debts::is_empty);
        if paid && here == start {
            break;
        }
        let helps = |product: &Product<S>, edge: &Edge| {
            if paid { edge.target == start } else { after(&owed, product.debts(edge)) != owed }
        };
        for edge in path(product, here, inside, helps)? {
            owed = after(&owed, product.debts(&edge));
            cycle.push(edge);
        }
    }
    Ok(Lasso::new(prefix, cycle))
}

/// A shortest path within `allowed` whose last edge is a goal.
fn path<S: System>(
    product: &mut Product<S>,
    from: Pair,
    allowed: impl Fn(&Pair) -> bool,
    is_goal: impl Fn(&Product<S>, &Edge) -> bool,
) -> Result<Vec<Edge>, Limit> {
    let mut arrivals = Arrivals::from_iter([(from, None)]);
    for index in 0usize.. {
        if index % 4096 == 4095 {
            product.afford(arrivals.len() * 16)?;
        }
        let mut moves =
            product.moves(*arrivals.get_index(index).expect("the goal lies within the component").0)?;
        while let Some(edge) = product.next(&mut moves) {
            if allowed(&edge.target) && is_goal(product, &edge) {
                return Ok([way_to(&arrivals, index), vec![edge]].concat());
            }
            if allowed(&edge.target) {
                arrivals.entry(edge.target).or_insert(Some((index, edge)));
            }
        }
    }
    unreachable!("the search ends at a goal")
}
