//! DLTL on a protocol's graph, and on its own.
//!
//! Only sends are actions, and atoms are read in the public view. A run that sends no more idles for ever, with no action.

use std::collections::VecDeque;
use std::hash::Hash;

use colloquy_logic::{Dltl, Formula, Obligations};
use colloquy_model::event::Trace;
use colloquy_model::meaning::{ActionKind, Condition};
use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Graph, Said};
use crate::{Answer, Budget, Limit};

const MOST_PRODUCT_STATES: usize = 5_000_000;

/// What a formula's atoms and its programs' letters stand for.
#[derive(Clone, Copy)]
pub struct Letters<'a> {
    pub atoms: &'a [Condition],
    pub kinds: &'a [ActionKind],
}

/// An edge's step, if it has one, and whether the automaton moves on it.
type Label = (Option<u32>, bool);

fn bits(all: impl Iterator<Item = bool>) -> u128 {
    all.enumerate().fold(0, |bits, (position, is_set)| bits | u128::from(is_set) << position)
}

impl Letters<'_> {
    fn kinds_of(&self, said: &Said) -> u128 {
        bits(self.kinds.iter().map(|kind| kind.covers(said.act, said.roles(), &said.fields)))
    }
}

/// A shortest way from one node to another, within `allowed`.
fn route(
    graph: &DiGraph<(), Label>,
    from: NodeIndex,
    to: NodeIndex,
    allowed: impl Fn(NodeIndex) -> bool,
) -> Vec<u32> {
    let (mut came_by, mut waiting) = (vec![None; graph.node_count()], VecDeque::from([from]));
    while let Some(node) = waiting.pop_front() {
        for edge in graph.edges(node).filter(|edge| edge.target() != from && allowed(edge.target())) {
            came_by[edge.target().index()].get_or_insert_with(|| {
                waiting.push_back(edge.target());
                edge
            });
        }
    }
    let edges = std::iter::successors(came_by[to.index()], |edge| came_by[edge.source().index()]);
    let mut steps: Vec<u32> = edges.filter_map(|edge| edge.weight().0).collect();
    steps.reverse();
    steps
}

/// An accepted run of a product, if there is one: a cycle on which the automaton leaves an accepting state.
fn lasso<Place: Clone + Eq + Hash>(
    start: (Place, Obligations),
    budget: &Budget,
    mut successors: impl FnMut(&Place, &Obligations) -> Option<Vec<(Label, (Place, Obligations))>>,
) -> Result<Option<Trace<u32>>, Limit> {
    let (mut states, mut graph) = (IndexSet::from([start]), DiGraph::new());
    graph.add_node(());
    for next in 0.. {
        let Some((place, obligations)) = states.get_index(next).cloned() else { break };
        if next % 1024 == 0 {
            budget
                .poll()
                .and(budget.afford(states.len() * 128))
                .and((next < MOST_PRODUCT_STATES).then_some(()).ok_or(Limit::Size))?;
        }
        for (label, state) in successors(&place, &obligations).ok_or(Limit::Size)? {
            let (target, is_new) = states.insert_full(state);
            if is_new {
                graph.add_node(());
            }
            graph.add_edge(NodeIndex::new(next), NodeIndex::new(target), label);
        }
    }
    let mut component = vec![0; states.len()];
    for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component[node.index()] = number);
    }
    let is_beside = |one: NodeIndex, other: NodeIndex| component[one.index()] == component[other.index()];
    let is_accepting = |node: NodeIndex| Dltl::is_accepting(&states[node.index()].1);
    let found = graph.edge_references().find(|edge| {
        edge.weight().1 && is_accepting(edge.source()) && is_beside(edge.source(), edge.target())
    });
    Ok(found.map(|edge| {
        let prefix = route(&graph, NodeIndex::new(0), edge.source(), |_| true);
        let back = route(&graph, edge.target(), edge.source(), |node| is_beside(node, edge.source()));
        Trace {
            loop_from: Some(prefix.len()),
            steps: [prefix, Vec::from_iter(edge.weight().0), back].concat(),
        }
    }))
}

/// An endless sequence of these messages, as their positions, on which the formula holds for some choice of facts.
pub fn satisfy(
    formula: &Formula<u32>,
    letters: Letters,
    alphabet: &[Said],
    budget: &Budget,
) -> Result<Option<Trace<u32>>, Limit> {
    let mut automaton = Dltl::new(formula).expect("the compiler allows only DLTL here");
    let mut actions: Vec<(Option<u32>, u128)> =
        alphabet.iter().zip(0..).map(|(said, position)| (Some(position), letters.kinds_of(said))).collect();
    actions.extend(alphabet.is_empty().then_some((None, 0)));
    lasso(((), automaton.start.clone()), budget, |(), obligations| {
        let mut found = Vec::new();
        for (step, kinds) in &actions {
            found.extend(
                automaton
                    .step(obligations, None, *kinds)?
                    .iter()
                    .map(|way| ((*step, true), ((), way.next.clone()))),
            );
        }
        Some(found)
    })
}

impl Graph<'_> {
    pub(super) fn is_true(&self, node: u32, atom: &Condition) -> bool {
        matches!(self.observer_at(node).social.holds(atom, &[]), Ok(true))
    }

    /// For each node, whether a run can end there or go round without a send.
    fn quiet_nodes(&self) -> Vec<bool> {
        let mut is_quiet =
            Vec::from_iter((0..).zip(&self.arcs).map(|(node, own)| own.is_empty() && !self.is_blocked(node)));
        let silent = (0..).zip(&self.arcs).flat_map(|(node, arcs)| {
            arcs.iter().filter(|arc| self.saying(arc.step).is_none()).map(move |arc| (node, arc.target))
        });
        let silent = DiGraph::<(), ()>::from_edges(silent);
        for part in petgraph::algo::kosaraju_scc(&silent) {
            if part.len() > 1 || silent.contains_edge(part[0], part[0]) {
                part.iter().for_each(|node| is_quiet[node.index()] = true);
            }
        }
        is_quiet
    }

    /// Whether every run on which the premises hold satisfies the formula.
    pub fn check_linear(
        &self,
        formula: &Formula<u32>,
        premises: &[Formula<u32>],
        letters: Letters,
        budget: &Budget,
    ) -> Answer<u32> {
        let refutation = Formula::And([premises, &[!formula.clone()]].concat());
        let mut automaton = Dltl::new(&refutation).expect("the compiler allows only DLTL here");
        let is_quiet = self.quiet_nodes();
        let found =
            lasso(((0u32, false), automaton.start.clone()), budget, |&(node, has_ended), obligations| {
                let (Some(arcs), mut found) = (self.arcs.get(node as usize), Vec::new()) else {
                    return Some(Vec::new());
                };
                let valuation = Some(bits(letters.atoms.iter().map(|atom| self.is_true(node, atom))));
                for arc in arcs.iter().filter(|_| !has_ended) {
                    match self.saying(arc.step) {
                        None => {
                            found.push(((Some(arc.step), false), ((arc.target, false), obligations.clone())))
                        }
                        Some(said) => {
                            let ways = automaton.step(obligations, valuation, letters.kinds_of(said))?;
                            found.extend(ways.iter().map(|way| {
                                ((Some(arc.step), true), ((arc.target, false), way.next.clone()))
                            }));
                        }
                    }
                }
                if is_quiet[node as usize] {
                    found.extend(
                        automaton
                            .step(obligations, valuation, 0)?
                            .iter()
                            .map(|way| ((None, true), ((node, true), way.next.clone()))),
                    );
                }
                Some(found)
            });
        match (found, self.limit) {
            (Ok(Some(trace)), _) => Answer::Violated(Some(trace)),
            (Ok(None), None) => self.unless_blocked(Answer::Holds(None)),
            (Err(limit), _) | (_, Some(limit)) => Answer::unknown(limit),
        }
    }
}
