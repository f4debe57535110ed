//! One thread's memory of firings.
//!
//! A node is a firing that has stopped at a need. For each value of the slot that it needs, its edges say
//! which nodes follow and what the slot then holds. A node depends on the firing's live variables alone,
//! not on the slots that led to it, so a few nodes serve very many states.

use std::sync::MutexGuard;

use colloquy_model::kernel::{Cell, Contents, Firing, Need, PlaceKind, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::registry::{Growth, Registry};
use super::system::ObjectSystem;
use crate::Limit;

pub type NodeId = u32;

/// A range of `Cache::edges`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edges {
    pub start: u32,
    pub end: u32,
}

const UNKNOWN: Edges = Edges { start: u32::MAX, end: 0 };

#[derive(Clone, Copy)]
pub struct Edge {
    pub next: NodeId,
    pub value: u32,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Depends on the slot as it was before the step.
    Look(u32),
    /// Depends on the slot as the step has left it so far, and changes it.
    Change(u32),
    /// Depends on whether these nodes can finish: 0 for no, 1 for yes.
    Test(Edges),
    /// With the result, as a number.
    Done(i64),
    Fault(u32),
}

pub struct Node {
    pub action: Action,
    /// By value. Values far beyond those that the node has met go to `Cache::scattered`.
    table: Vec<Edges>,
    met: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Firing(Box<Firing>),
    Put { slot: u32, token: Value, times: u32, next: NodeId },
    Done(i64),
    Fault(u32),
}

#[derive(Default)]
pub struct Cache {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    keys: IndexSet<Key, FxBuildHasher>,
    needs: Vec<Option<Need>>,
    scattered: FxHashMap<(NodeId, u32), Edges>,
    /// What follows a node's answer, whichever contents the answer came from.
    answered: FxHashMap<(NodeId, Value), Edges>,
}

/// Holds the registry's lock while the cache learns something new.
pub struct Learner<'a> {
    pub cache: &'a mut Cache,
    pub system: &'a ObjectSystem<'a>,
    pub registry: MutexGuard<'a, Registry>,
}

impl Cache {
    #[inline(always)]
    pub fn known(&self, node: NodeId, value: u32) -> Option<Edges> {
        match self.nodes[node as usize].table.get(value as usize) {
            Some(edges) if *edges != UNKNOWN => Some(*edges),
            _ => self.scattered.get(&(node, value)).copied(),
        }
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        600 * self.nodes.len() + 24 * self.edges.len() + 32 * self.scattered.len()
    }

    fn remember(&mut self, id: NodeId, value: u32, edges: Edges) {
        let node = &mut self.nodes[id as usize];
        node.met += 1;
        if value as usize >= node.table.len().max(32 + 16 * node.met as usize) {
            self.scattered.insert((id, value), edges);
        } else {
            node.table.resize(node.table.len().max(value as usize + 1), UNKNOWN);
            node.table[value as usize] = edges;
        }
    }

    fn store(&mut self, edges: impl IntoIterator<Item = Edge>) -> Edges {
        let start = self.edges.len() as u32;
        self.edges.extend(edges);
        Edges { start, end: self.edges.len() as u32 }
    }

    fn node(&mut self, key: Key, action: Action, need: Option<Need>) -> NodeId {
        let (id, is_new) = self.keys.insert_full(key);
        if is_new {
            self.nodes.push(Node { action, table: Vec::new(), met: 0 });
            self.needs.push(need);
        }
        id as NodeId
    }
}

impl Learner<'_> {
    /// The nodes at which a firing first needs the marking, one for each way through its own choices.
    pub fn resolve(&mut self, firing: Firing) -> Edges {
        let (model, mut open, mut found) = (self.system.model, vec![firing], Vec::new());
        while let Some(mut firing) = open.pop() {
            let need = firing.run(model);
            let mut slot = |cell: &Cell| self.registry.slot(cell);
            let action = match &need {
                Need::Read { cell, .. } | Need::Count(cell) => Action::Look(slot(cell)),
                Need::Take { cell, .. } | Need::Clear(cell) => Action::Change(slot(cell)),
                Need::Fresh(offered) => {
                    Action::Change(slot(&offered.cell(colloquy_model::kernel::PlaceId::EXISTS)))
                }
                Need::Test(inner) => Action::Test(self.resolve(Firing::clone(inner))),
                Need::Choose(_) | Need::Wait(_) => {
                    let answers = if let Need::Choose(items) = &need { items } else { &[Value::Unit][..] };
                    for (answer, mut firing) in
                        answers.iter().rev().zip(std::iter::repeat_n(firing, answers.len()))
                    {
                        firing.give(model, answer);
                        open.push(firing);
                    }
                    continue;
                }
                Need::Disabled => continue,
                Need::Done(result) => {
                    found.push(self.finish(result, firing));
                    continue;
                }
                Need::Fault(fault) => {
                    let fault = self.registry.faults.insert_full(fault.clone()).0 as u32;
                    found.push(self.cache.node(Key::Fault(fault), Action::Fault(fault), None));
                    continue;
                }
            };
            firing.forget_dead(model);
            found.push(self.cache.node(Key::Firing(firing.into()), action, Some(need)));
        }
        self.cache.store(found.into_iter().map(|next| Edge { next, value: 0 }))
    }

    /// A chain of nodes that put the firing's tokens.
    fn finish(&mut self, result: &Value, firing: Firing) -> NodeId {
        let number = match result {
            Value::Int(number) => *number,
            other => i64::from(*other == Value::Bool(true)),
        };
        let done = self.cache.node(Key::Done(number), Action::Done(number), None);
        firing.puts.into_iter().rev().fold(done, |next, (cell, token, times)| {
            let slot = self.registry.slot(&cell);
            self.cache.node(Key::Put { slot, token, times, next }, Action::Change(slot), None)
        })
    }

    fn answer(&mut self, node: NodeId, answer: Value) -> Edges {
        let key = (node, answer);
        self.cache.answered.get(&key).copied().unwrap_or_else(|| {
            let Key::Firing(firing) = &self.cache.keys[node as usize] else {
                unreachable!("only a firing has needs")
            };
            let mut firing = Firing::clone(firing);
            firing.give(self.system.model, &key.1);
            let edges = self.resolve(firing);
            self.cache.answered.insert(key, edges);
            edges
        })
    }

    /// Works out a node's edges for a value of its slot. A step that is only tested has no limits to meet.
    pub fn learn(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        let edges = match self.cache.nodes[node as usize].action {
            Action::Look(slot) | Action::Change(slot) => self.follow(node, slot, value, limited)?,
            _ => self.answer(node, Value::Bool(value == 1)),
        };
        self.cache.remember(node, value, edges);
        Ok(edges)
    }

    fn follow(&mut self, node: NodeId, slot: u32, value: u32, limited: bool) -> Result<Edges, Limit> {
        let (model, contents) = (self.system.model, self.registry.contents(slot, value).clone());
        let kind = model[self.registry.cell(slot).place].kind;
        let budget = if limited { &self.system.budget } else { &self.system.no_limits };
        if let Key::Put { token, times, next, .. } = &self.cache.keys[node as usize] {
            let mut more = Contents::clone(&contents);
            more.put(kind, token, *times);
            let edge = Edge { next: *next, value: self.registry.intern(model, slot, more, budget)? };
            return Ok(self.cache.store([edge]));
        }
        let offered = |key: &Option<Value>, least: u32| {
            let tokens = contents.0.iter().take(if kind == PlaceKind::Queue { 1 } else { usize::MAX });
            let fitting = tokens.filter(|(token, copies)| {
                *copies >= least.into() && key.as_ref().is_none_or(|key| key == token.key())
            });
            fitting.map(|(token, _)| token.clone()).collect::<Vec<_>>()
        };
        let (answers, taken) =
            match self.cache.needs[node as usize].as_ref().expect("a firing's node has its need") {
                Need::Take { key, times, .. } => (offered(key, *times), Some(*times)),
                Need::Read { key, .. } => (offered(key, 1), None),
                Need::Count(_) => (vec![Value::Int(contents.count() as i64)], None),
                Need::Fresh(offered) if contents.0.is_empty() => (vec![Value::Ref(offered.clone())], None),
                Need::Clear(_) => (vec![Value::Unit], Some(0)),
                _ => (vec![Value::Unit], None),
            };
        let mut edges = Vec::new();
        for answer in answers {
            let next = self.answer(node, answer.clone());
            let mut left = value;
            if let Some(times) = taken.filter(|_| next.start < next.end) {
                let mut rest = Contents::default();
                if times > 0 {
                    rest.clone_from(&contents);
                    rest.take(&answer, times);
                }
                left = self.registry.intern(model, slot, rest, budget)?;
            }
            edges.extend(
                (next.start..next.end).map(|edge| Edge { value: left, ..self.cache.edges[edge as usize] }),
            );
        }
        Ok(self.cache.store(edges))
    }

    /// A fault that only marks a limit of the kernel ends the search.
    pub fn admit_fault(&mut self, fault: u32) -> Result<(), Limit> {
        let fault = self.registry.faults[fault as usize].clone();
        if fault.exhausted {
            self.registry.culprit = Some(Growth::Step(fault));
            return Err(Limit::Size);
        }
        self.registry.least_error = self.registry.least_error.take().into_iter().chain([fault]).min();
        Ok(())
    }
}
