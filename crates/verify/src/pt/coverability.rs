//! Proves a net unbounded, with Karp and Miller's coverability tree.
//!
//! A run that ends above a marking it has passed can be repeated for ever, provided that no place which
//! grew has a capacity, is tested by an inhibitor arc on the way, or is reset on the way. The tree is
//! grown in instalments, since on a bounded net it is only a slow way to list the markings.

use std::collections::VecDeque;

use colloquy_model::pt::{Link, Net, PlaceId, Sum, Tokens, TransitionId};
use rustc_hash::FxHashSet;

use crate::{Bound, Budget};

/// As many tokens as one likes.
const OMEGA: Tokens = Tokens::MAX;
/// The first nodes are taken breadth first, for short runs; then depth first finds growth sooner.
const BREADTH_FIRST_NODES: usize = 512;
/// Keeps the tree small beside the state store.
const MOST_CELLS: usize = 1 << 24;
/// The work spent on the remaining places once the net is known to be unbounded.
const FINISHING_WORK: u64 = 300_000_000;

/// After `prefix`, `cycle` can be fired any number of times, and each time adds tokens to `places`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pump {
    pub prefix: Vec<TransitionId>,
    pub cycle: Vec<TransitionId>,
    pub places: Vec<PlaceId>,
}

struct Node {
    marking: Vec<Tokens>,
    /// The parent, and the transition fired there.
    origin: Option<(usize, TransitionId)>,
    /// The transitions before this one have been tried.
    next: usize,
}

pub struct Coverability<'a> {
    net: &'a Net,
    /// Places in which more tokens can disable a transition.
    rigid: Vec<bool>,
    nodes: Vec<Node>,
    open: VecDeque<usize>,
    seen: FxHashSet<Vec<Tokens>>,
    /// The nodes with an `OMEGA` that no other node covers.
    maximal: Vec<usize>,
    fired: Vec<bool>,
    work: u64,
    /// Whether every branch has been followed so far.
    exhaustive: bool,
    pub pump: Option<Pump>,
}

impl<'a> Coverability<'a> {
    pub fn new(net: &'a Net) -> Self {
        let mut rigid: Vec<bool> = net.places.iter().map(|place| place.capacity.is_some()).collect();
        net.links().filter(|link| link.inhibit.is_some()).for_each(|link| rigid[link.place.index()] = true);
        let usable = !net.initial_marking().contains(&OMEGA);
        let root = Node { marking: net.initial_marking(), origin: None, next: 0 };
        Self {
            net,
            rigid,
            seen: FxHashSet::from_iter([root.marking.clone()]),
            nodes: Vec::from_iter(usable.then_some(root)),
            open: VecDeque::from_iter(usable.then_some(0)),
            maximal: Vec::new(),
            fired: vec![false; net.transitions.len()],
            work: 0,
            exhaustive: usable,
            pump: None,
        }
    }

    /// Looks for a pump, for a time that is small beside a search of `states` states.
    pub fn keep_pace(&mut self, states: u64, budget: &Budget) -> bool {
        self.grow(|tree| tree.pump.is_none() && tree.work < 500_000 + 4 * states, budget);
        self.pump.is_some()
    }

    /// Tries to finish the tree of an unbounded net, for the bounds of its other places.
    pub fn finish(&mut self, budget: &Budget) {
        self.grow(|tree| tree.work < FINISHING_WORK, budget);
    }

    fn grow(&mut self, go_on: impl Fn(&Self) -> bool, budget: &Budget) {
        let most_cells = MOST_CELLS.min(budget.free_bytes() as usize / 32);
        while go_on(self) && self.nodes.len() * (self.rigid.len() + 16) < most_cells && budget.poll().is_ok()
        {
            let wide = self.nodes.len() < BREADTH_FIRST_NODES && self.pump.is_none();
            let Some(&parent) = (if wide { self.open.front() } else { self.open.back() }) else { return };
            let node = &self.nodes[parent];
            // Each node starts at another transition, so that no branch repeats the first one for ever.
            let count = self.fired.len();
            let mut untried =
                (node.next..count).map(|turn| (turn, TransitionId::new((turn + parent) % count)));
            let enabled = untried.find(|(_, transition)| self.net.is_enabled(*transition, &node.marking));
            self.work += 4 * (enabled.map_or(count, |(turn, _)| turn) - node.next) as u64 + 16;
            match enabled {
                Some((turn, transition)) => {
                    self.nodes[parent].next = turn + 1;
                    self.add_child(parent, transition);
                }
                None if wide => drop(self.open.pop_front()),
                None => drop(self.open.pop_back()),
            }
        }
    }

    fn add_child(&mut self, parent: usize, transition: TransitionId) {
        self.fired[transition.index()] = true;
        self.work += 2 * self.rigid.len() as u64;
        let mut marking = self.nodes[parent].marking.clone();
        for link in self.net[transition].links() {
            let tokens = &mut marking[link.place.index()];
            if *tokens != OMEGA || link.reset {
                let Some(after) = Tokens::try_from(link.after(*tokens)).ok().filter(|after| *after < OMEGA)
                else {
                    self.exhaustive = false;
                    return;
                };
                *tokens = after;
            }
        }
        if self.seen.contains(&marking) || self.is_covered(&marking) {
            return;
        }
        self.accelerate(&mut marking, (parent, transition));
        if !self.seen.insert(marking.clone()) {
            return;
        }
        let id = self.nodes.len();
        // An inhibitor arc cannot be tested against `OMEGA`, so the branch ends there.
        if marking.iter().zip(&self.rigid).any(|(tokens, rigid)| *tokens == OMEGA && *rigid) {
            self.exhaustive = false;
        } else {
            self.open.push_back(id);
            if marking.contains(&OMEGA) {
                let maximal = std::mem::take(&mut self.maximal).into_iter();
                self.maximal =
                    maximal.filter(|old| !self.covers(&marking, &self.nodes[*old].marking)).collect();
                self.maximal.push(id);
            }
        }
        self.nodes.push(Node { marking, origin: Some((parent, transition)), next: 0 });
    }

    fn covers(&self, large: &[Tokens], small: &[Tokens]) -> bool {
        large
            .iter()
            .zip(small)
            .zip(&self.rigid)
            .all(|((large, small), rigid)| large == small || large > small && !rigid)
    }

    fn is_covered(&mut self, marking: &[Tokens]) -> bool {
        self.work += self.maximal.len() as u64 * 16;
        self.maximal.iter().any(|node| self.covers(&self.nodes[*node].marking, marking))
    }

    /// The steps from a new node back to the root, each with the node at which it was taken.
    fn ancestry(&self, last: (usize, TransitionId)) -> impl Iterator<Item = (usize, TransitionId)> {
        std::iter::successors(Some(last), |(node, _)| self.nodes[*node].origin)
    }

    fn accelerate(&mut self, marking: &mut [Tokens], last: (usize, TransitionId)) {
        let before = marking.to_vec();
        let (mut tested, mut reset) = (vec![false; marking.len()], vec![false; marking.len()]);
        let ancestry: Vec<_> = self.ancestry(last).collect();
        self.work += ancestry.len() as u64 * (12 + marking.len() as u64 / 4);
        for (steps, (node, transition)) in ancestry.iter().enumerate() {
            for Link { place, inhibit, reset: resets, .. } in self.net[*transition].links() {
                tested[place.index()] |= inhibit.is_some();
                reset[place.index()] |= resets;
            }
            let earlier = &self.nodes[*node].marking;
            // Refilling a place that was reset from `OMEGA` takes a pump whose steps may lie outside this run.
            if self.net[*transition]
                .links()
                .iter()
                .any(|link| link.reset && earlier[link.place.index()] == OMEGA)
            {
                break;
            }
            if before.iter().zip(earlier).any(|(now, then)| now < then) {
                continue;
            }
            let grown: Vec<PlaceId> =
                self.net.place_ids().filter(|p| before[p.index()] > earlier[p.index()]).collect();
            if grown.iter().any(|place| tested[place.index()] || self.net[*place].capacity.is_some()) {
                continue;
            }
            let places: Vec<PlaceId> = grown.into_iter().filter(|place| !reset[place.index()]).collect();
            places.iter().for_each(|place| marking[place.index()] = OMEGA);
            if self.pump.is_none() && !places.is_empty() {
                let run = |part: &[(usize, TransitionId)]| part.iter().rev().map(|(_, step)| *step).collect();
                let (cycle, prefix) = ancestry.split_at(steps + 1);
                self.pump = Some(Pump { prefix: run(prefix), cycle: run(cycle), places });
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.exhaustive && self.open.is_empty()
    }

    /// The greatest value of a sum without negative weights, if the tree shows it.
    pub fn bound(&self, sum: &Sum) -> Option<Bound> {
        if sum.terms.iter().any(|(_, weight)| *weight <= 0) {
            return None;
        }
        let value =
            |node: &Node| match sum.terms.iter().any(|(place, _)| node.marking[place.index()] == OMEGA) {
                true => Bound::Infinite,
                false => Bound::Finite(sum.value(&node.marking)),
            };
        self.nodes.iter().map(value).max().filter(|bound| *bound == Bound::Infinite || self.is_complete())
    }

    /// For each transition whether it can fire, if the tree shows it.
    pub fn fires(&self) -> Option<Vec<bool>> {
        (self.is_complete() || !self.fired.contains(&false)).then(|| self.fired.clone())
    }
}
