//! The generalised Büchi automaton that accepts an LTL formula's counterexamples.
//!
//! It is a tableau with acceptance on its edges (Couvreur, 1999). A state is a set of obligations. Edges
//! are built only for the valuations that a model really has, so conditions cause no blow-up. A run is
//! accepting if no until is put off for ever.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::Ltl;
use crate::ltl::Node;

pub type AutomatonState = u32;

/// Combinations tried for one state and valuation.
const MAX_WORK: usize = 50_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: AutomatonState,
    /// The untils that this edge puts off.
    pub postponed: u128,
}

/// One way to meet obligations now: those left for the next state, and the untils put off.
type Way = (u128, u128);

pub struct Automaton<'a> {
    nodes: &'a IndexSet<Node>,
    /// The nodes that have been obligations, by their bit.
    obligations: IndexSet<usize>,
    states: IndexSet<u128>,
    built: FxHashMap<(AutomatonState, u64), Range<u32>>,
    pub edges: Vec<Edge>,
}

struct Expansion<'a, 'b> {
    automaton: &'b mut Automaton<'a>,
    valuation: u64,
    known: FxHashMap<usize, Vec<Way>>,
    work: usize,
}

impl<'a> Automaton<'a> {
    /// State 0 is the initial one.
    pub fn new<Atom>(formula: &'a Ltl<Atom>) -> Self {
        let (obligations, states) = (IndexSet::from([formula.negation]), IndexSet::from([1]));
        Self { nodes: &formula.nodes, obligations, states, built: FxHashMap::default(), edges: Vec::new() }
    }

    /// Roughly, the bytes that it would take anew if all its tables doubled.
    pub fn growth(&self) -> usize {
        size_of_val(&*self.edges) + 40 * self.states.len() + 64 * self.built.len()
    }

    /// The positions in `edges` of the state's edges, the most promising first. `None` if there are too many.
    pub fn step(&mut self, state: AutomatonState, valuation: u64) -> Option<Range<u32>> {
        if let Some(edges) = self.built.get(&(state, valuation)) {
            return Some(edges.clone());
        }
        let set = self.states[state as usize];
        let due: Vec<usize> = self
            .obligations
            .iter()
            .zip(0..)
            .filter(|(_, bit)| set >> bit & 1 == 1)
            .map(|(node, _)| *node)
            .collect();
        let mut ways =
            Expansion { automaton: self, valuation, known: FxHashMap::default(), work: 0 }.all(&due)?;
        ways.sort_by_key(|(next, postponed)| (postponed.count_ones(), next.count_ones()));
        let first = self.edges.len() as u32;
        for (next, postponed) in ways {
            self.edges.push(Edge { target: self.states.insert_full(next).0 as AutomatonState, postponed });
        }
        self.built.insert((state, valuation), first..self.edges.len() as u32);
        Some(first..self.edges.len() as u32)
    }
}

impl Expansion<'_, '_> {
    fn bit(&mut self, node: usize) -> u128 {
        1 << self.automaton.obligations.insert_full(node).0
    }

    fn ways(&mut self, node: usize) -> Option<Vec<Way>> {
        if let Some(ways) = self.known.get(&node) {
            return Some(ways.clone());
        }
        let only_if = |holds: bool| Vec::from_iter(holds.then_some((0, 0)));
        let ways = match self.automaton.nodes[node] {
            Node::Bool(value) => only_if(value),
            Node::Literal(condition, value) => only_if((self.valuation >> condition & 1 == 1) == value),
            Node::And(ref parts) => self.all(parts)?,
            Node::Or(ref parts) => {
                let ways = parts.iter().map(|part| self.ways(*part)).collect::<Option<Vec<_>>>()?;
                self.least(ways.into_iter().flatten())?
            }
            Node::Next(next) => vec![(self.bit(next), 0)],
            Node::Until(hold, goal) => {
                let (again, now, waiting) = (self.bit(node), self.ways(goal)?, self.ways(hold)?);
                self.least(now.into_iter().chain(both(&waiting, &[(again, again)])))?
            }
            Node::Release(release, hold) => {
                let (held, mut after) = (self.ways(hold)?, self.ways(release)?);
                after.push((self.bit(node), 0));
                self.least(both(&held, &after))?
            }
        };
        self.known.insert(node, ways.clone());
        Some(ways)
    }

    fn all(&mut self, nodes: &[usize]) -> Option<Vec<Way>> {
        nodes.iter().try_fold(vec![(0, 0)], |ways, node| {
            let more = self.ways(*node)?;
            self.least(both(&ways, &more))
        })
    }

    /// A way that owes all that another owes, and more, accepts nothing new.
    fn least(&mut self, ways: impl Iterator<Item = Way>) -> Option<Vec<Way>> {
        let is_within = |small: Way, large: Way| small.0 & !large.0 == 0 && small.1 & !large.1 == 0;
        let mut kept: Vec<Way> = Vec::new();
        for way in ways {
            self.work = Some(self.work + 1 + kept.len()).filter(|work| *work < MAX_WORK)?;
            if !kept.iter().any(|other| is_within(*other, way)) {
                kept.retain(|other| !is_within(way, *other));
                kept.push(way);
            }
        }
        Some(kept)
    }
}

fn both<'a>(left: &'a [Way], right: &'a [Way]) -> impl Iterator<Item = Way> + 'a {
    left.iter()
        .flat_map(move |first| right.iter().map(move |second| (first.0 | second.0, first.1 | second.1)))
}
