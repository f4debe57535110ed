//! One thread's memory of firings.
//!
//! A node is a firing that has stopped at a need. For each value of the slot that it needs, its table says
//! which nodes follow and what the slot then holds. A node depends on the firing's live variables alone,
//! not on the slots that led to it, so a few nodes serve very many states.

use std::slice::ChunksExact;

use colloquy_model::kernel::{Firing, Need, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::explicit::processor::{Intent, prefetch};
use crate::layout::Field;

pub type NodeId = u32;

/// One edge: the next node, and the slot's new value. The highest node numbers mark other outcomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edges {
    pub next: NodeId,
    pub value: u32,
}

impl Edges {
    /// `value` is a position in `Cache::lists`, where the edges stand, followed by `NONE`.
    pub const SEVERAL: NodeId = u32::MAX - 3;
    /// The slot alone does not decide the node's test.
    pub const UNDECIDED: Self = Self { next: u32::MAX - 2, value: 0 };
    pub const NONE: Self = Self { next: u32::MAX - 1, value: 0 };
    pub const UNKNOWN: Self = Self { next: u32::MAX, value: 0 };

    #[inline(always)]
    pub fn is_single(self) -> bool {
        self.next < Self::SEVERAL
    }
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Depends on the slot as it was before the step.
    Look,
    /// Depends on the slot as the step has left it so far, and changes it.
    Change,
    /// Depends on whether these nodes can finish. Most tests look at one slot, which is then the node's.
    Test(Edges),
    /// With the result, as a number.
    Done(i64),
    /// The step would overfill a channel, so the search leaves it out.
    Frontier,
    Fault(u32),
}

pub struct Node {
    /// By value. Values far beyond those that the node has met go to `Cache::scattered`.
    pub table: Vec<Edges>,
    /// Where the slot sits in the current layout.
    pub field: Field,
    pub slot: u32,
    pub action: Action,
    met: u32,
    /// A bit for each small value at which the firing is known to end without a step.
    barred: u64,
}

/// This bit of `barred` stands for all greater values too, and is never set.
const LARGE: u32 = u64::BITS - 1;

/// A shorter one is likely to stay in the processor's cache.
const LONG_TABLE: usize = 512;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Firing(Box<Firing>),
    Put { slot: u32, token: Value, times: u32, next: NodeId },
    Done(i64),
    Frontier,
    Fault(u32),
}

#[derive(Default)]
pub struct Cache {
    pub nodes: Vec<Node>,
    pub lists: Vec<Edges>,
    pub keys: IndexSet<Key, FxBuildHasher>,
    pub needs: Vec<Option<Need>>,
    /// What follows a node's answer, whichever contents the answer came from.
    pub answered: FxHashMap<(NodeId, Value), Edges>,
    pub fields: Vec<Field>,
    scattered: FxHashMap<(NodeId, u32), Edges>,
    entries: usize,
}

impl Cache {
    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        600 * self.nodes.len() + 16 * (self.lists.len() + self.entries) + 32 * self.scattered.len()
    }

    /// A slot that has no field yet has never been anything but 0.
    pub fn field(&self, slot: u32) -> Field {
        self.fields.get(slot as usize).copied().unwrap_or_default()
    }

    pub fn adopt(&mut self, fields: &[Field]) {
        self.fields = fields.to_vec();
        for index in 0..self.nodes.len() {
            self.nodes[index].field = self.field(self.nodes[index].slot);
        }
    }

    /// An entry that is not in the node's table. If it is asked for often, it moves there.
    pub fn recall(&mut self, node: NodeId, value: u32) -> Option<Edges> {
        let edges = self.scattered.remove(&(node, value))?;
        self.remember(node, value, edges);
        Some(edges)
    }

    pub fn remember(&mut self, id: NodeId, value: u32, edges: Edges) {
        let node = &mut self.nodes[id as usize];
        node.met = node.met.saturating_add(1);
        if value as usize >= node.table.len().max(32 + 16 * node.met as usize) {
            self.scattered.insert((id, value), edges);
        } else {
            let length = node.table.len().max(value as usize + 1);
            self.entries += length - node.table.len();
            node.table.resize(length, Edges::UNKNOWN);
            node.table[value as usize] = edges;
            node.barred |= u64::from(edges == Edges::NONE && value < LARGE) << value.min(LARGE);
        }
    }

    /// Whether a firing that starts with these edges is known to be disabled. It does not branch on the state.
    /// A step finds the signal's slot emptied, so that one tells nothing.
    #[inline(always)]
    pub fn is_barred(&self, edges: Edges, state: &[u64], signal: Option<u32>) -> bool {
        let first = self.nodes.get(edges.next as usize).filter(|node| Some(node.slot) != signal);
        first.is_some_and(|node| node.barred >> node.field.get(state).min(LARGE) & 1 != 0)
    }

    /// Where tables are large, a firing mostly waits for memory. Asking for its first entries in all states overlaps the waits.
    pub fn prefetch(&self, start: Edges, states: ChunksExact<u64>) {
        let Some(first) = self.nodes.get(start.next as usize).filter(|node| node.table.len() >= LONG_TABLE)
        else {
            return;
        };
        let fetch = |table: &[Edges], at: u32| prefetch(table, at as usize, Intent::Read);
        let found = |state| first.table.get(first.field.get(state) as usize).copied().unwrap_or(Edges::NONE);
        states.clone().for_each(|state| fetch(&first.table, first.field.get(state)));
        for edges in states.clone().map(found) {
            fetch(&self.lists, if edges.next == Edges::SEVERAL { edges.value } else { 0 });
        }
        for state in states {
            for second in self.each(found(state)).map(|edge| &self.nodes[edge.next as usize]) {
                fetch(&second.table, second.field.get(state));
            }
        }
    }

    pub fn store(&mut self, edges: &[Edges]) -> Edges {
        match edges {
            [] => Edges::NONE,
            [only] => *only,
            _ => {
                self.lists.extend(edges.iter().chain([&Edges::NONE]));
                Edges { next: Edges::SEVERAL, value: (self.lists.len() - edges.len() - 1) as u32 }
            }
        }
    }

    pub fn nth(&self, edges: Edges, index: usize) -> Option<Edges> {
        let edge =
            if edges.next == Edges::SEVERAL { self.lists[edges.value as usize + index] } else { edges };
        (edge.is_single() && (index == 0 || edges.next == Edges::SEVERAL)).then_some(edge)
    }

    pub fn each(&self, edges: Edges) -> impl Iterator<Item = Edges> {
        (0..).map_while(move |index| self.nth(edges, index))
    }

    pub fn node(&mut self, key: Key, action: Action, slot: u32, need: Option<Need>) -> NodeId {
        let (id, is_new) = self.keys.insert_full(key);
        if is_new {
            self.nodes.push(Node {
                table: Vec::new(),
                field: self.field(slot),
                slot,
                action,
                met: 0,
                barred: 0,
            });
            self.needs.push(need);
        }
        id as NodeId
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_firing_is_barred_only_at_a_value_where_it_is_known_to_end() {
        let mut cache = Cache::default();
        cache.adopt(&[Field { word: 0, shift: 0, mask: 0xff }]);
        let next = cache.node(Key::Frontier, Action::Look, 0, None);
        let start = Edges { next, value: 0 };
        for value in (0..LARGE + 8).step_by(3) {
            cache.remember(next, value, Edges::NONE);
            cache.remember(next, value + 1, [start, Edges::UNDECIDED][value as usize % 2]);
        }
        for value in 0..=0xff {
            let state = [value.into()];
            assert_eq!(cache.is_barred(start, &state, None), value % 3 == 0 && value < LARGE, "{value}");
            assert!(!cache.is_barred(start, &state, Some(0)));
            assert!(!cache.is_barred(Edges::UNKNOWN, &state, None));
        }
    }
}
