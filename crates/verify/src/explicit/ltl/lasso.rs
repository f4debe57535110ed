//! Turns a component without debts into a run: a short way in, then a cycle that pays every debt.

use colloquy_model::event::Trace;
use rustc_hash::FxHashMap;

use super::product::{Debts, Edge, Pair, Product};
use crate::Limit;
use crate::system::System;

/// `positions` holds the pairs visited, and `in_component` picks those of the component.
pub fn through<S: System>(
    product: &mut Product<S>,
    positions: &FxHashMap<Pair, u32>,
    in_component: impl Fn(u32) -> bool,
) -> Result<Trace<S::Step>, Limit> {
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
    let prefix = product.steps(&prefix);
    Ok(Trace { loop_from: Some(prefix.len()), steps: [prefix, product.steps(&cycle)].concat() })
}

/// A shortest path within `allowed` whose last edge is a goal.
fn path<S: System>(
    product: &mut Product<S>,
    from: Pair,
    allowed: impl Fn(&Pair) -> bool,
    is_goal: impl Fn(&Product<S>, &Edge) -> bool,
) -> Result<Vec<Edge>, Limit> {
    let mut arrivals: indexmap::IndexMap<Pair, Option<(usize, Edge)>, rustc_hash::FxBuildHasher> =
        [(from, None)].into_iter().collect();
    for index in 0usize.. {
        if index % 4096 == 4095 {
            product.afford(arrivals.len() * 16)?;
        }
        let mut moves =
            product.moves(*arrivals.get_index(index).expect("the goal lies within the component").0)?;
        while let Some(edge) = product.next(&mut moves) {
            if allowed(&edge.target) && is_goal(product, &edge) {
                let mut edges: Vec<Edge> =
                    std::iter::successors(Some((index, edge)), |(source, _)| arrivals[*source])
                        .map(|(_, edge)| edge)
                        .collect();
                edges.reverse();
                return Ok(edges);
            }
            if allowed(&edge.target) {
                arrivals.entry(edge.target).or_insert(Some((index, edge)));
            }
        }
    }
    unreachable!("the search ends at a goal")
}
