//! Looks near the start for a shorter counterexample, since a depth-first search finds its first one far down.

use std::time::Instant;

use indexmap::IndexMap;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lasso::{Arrivals, Lasso, way_to};
use super::product::{Debts, Edge, Pair, Product};
use crate::Limit;
use crate::system::System;

const MOST_EDGES: usize = 20_000;
const MOST_TRIES: usize = 100_000;

struct Surroundings {
    /// In the order of the graph's nodes, which is by distance.
    pairs: Arrivals<Pair>,
    graph: DiGraph<(), (Edge, Debts)>,
    tries: usize,
}

impl Surroundings {
    /// The depth leaves room for the automaton's own rounds. A state may cost much, so it finds only some times
    /// as many as the search did, and in a tenth of the time that is left.
    fn of<S: System>(product: &mut Product<S>, steps: usize) -> Result<Self, Limit> {
        let (most_states, now) = (100 + 4 * product.states(), Instant::now());
        let end = product.deadline().map(|own| now + own.saturating_duration_since(now) / 10);
        let (mut pairs, mut graph) = (Arrivals::from_iter([((0, 0), None)]), DiGraph::new());
        graph.add_node(());
        let (mut next, mut depth, mut level_end) = (0, 0, 1);
        while let Some((&pair, _)) = pairs.get_index(next)
            && depth < 2 * steps
            && graph.edge_count() < MOST_EDGES
            && product.states() < most_states
            && end.is_none_or(|end| Instant::now() < end)
        {
            let mut moves = product.moves(pair)?;
            while let Some(edge) = product.next(&mut moves).filter(|_| graph.edge_count() < MOST_EDGES) {
                let target = pairs.get_index_of(&edge.target).map_or_else(
                    || {
                        pairs.insert(edge.target, Some((next, edge)));
                        graph.add_node(())
                    },
                    NodeIndex::new,
                );
                graph.add_edge(NodeIndex::new(next), target, (edge, product.debts(&edge)));
            }
            next += 1;
            if next == level_end {
                (depth, level_end) = (depth + 1, pairs.len());
            }
        }
        Ok(Self { pairs, graph, tries: 0 })
    }

    /// The nodes of the components without debts, the nearest first, each with its component.
    fn accepting(&self) -> IndexMap<NodeIndex, usize, FxBuildHasher> {
        let mut components = IndexMap::default();
        for (number, members) in petgraph::algo::kosaraju_scc(&self.graph).into_iter().enumerate() {
            components.extend(members.into_iter().map(|node| (node, number)));
        }
        let mut owed: FxHashMap<usize, Debts> = FxHashMap::default();
        for edge in self.graph.edge_references() {
            let (component, debts) = (components[&edge.source()], &edge.weight().1);
            if component == components[&edge.target()] {
                owed.entry(component).or_insert_with(|| debts.clone()).keep_shared(debts);
            }
        }
        components.retain(|_, component| owed.get(component).is_some_and(Debts::is_empty));
        components.sort_keys();
        components
    }

    /// A shortest one that pays every debt.
    fn cycle(&mut self, start: NodeIndex, is_inside: impl Fn(NodeIndex) -> bool) -> Option<Vec<Edge>> {
        let mut arrivals = Arrivals::from_iter([((start, None::<Debts>), None)]);
        for index in 0.. {
            let (node, owed) = arrivals.get_index(index).filter(|_| self.tries < MOST_TRIES)?.0.clone();
            for out in self.graph.edges(node).filter(|out| is_inside(out.target())) {
                let (edge, mut debts) = out.weight().clone();
                owed.iter().for_each(|owed| debts.keep_shared(owed));
                if out.target() == start && debts.is_empty() {
                    return Some([way_to(&arrivals, index), vec![edge]].concat());
                }
                arrivals.entry((out.target(), Some(debts))).or_insert(Some((index, edge)));
                self.tries += 1;
            }
        }
        None
    }
}

pub fn than<S: System>(found: &Lasso, product: &mut Product<S>) -> Option<Lasso> {
    let mut near = (found.steps() > 1).then(|| Surroundings::of(product, found.steps()).ok())??;
    let accepting = near.accepting();
    let lassos = accepting.iter().map_while(|(&start, component)| {
        let cycle = near.cycle(start, |node| accepting.get(&node) == Some(component))?;
        Some(Lasso::new(way_to(&near.pairs, start.index()), cycle))
    });
    lassos.min_by_key(Lasso::steps).filter(|best| best.steps() < found.steps())
}
