//! Fills the cache by running the kernel's firings.

use std::sync::MutexGuard;

use colloquy_model::kernel::{Cell, Contents, Firing, Need, PlaceId, PlaceKind, Value};
use smallvec::{SmallVec, smallvec};

use super::cache::{Action, Cache, Edges, Key, NodeId};
use super::registry::{FAULT_SLOT, Growth, Registry};
use super::system::ObjectSystem;
use crate::Limit;

/// Holds the registry's lock while the cache learns something new.
pub struct Learner<'a> {
    pub cache: &'a mut Cache,
    pub system: &'a ObjectSystem<'a>,
    pub registry: MutexGuard<'a, Registry>,
}

impl<'a> Learner<'a> {
    pub fn new(cache: &'a mut Cache, system: &'a ObjectSystem<'a>) -> Self {
        Self { cache, system, registry: system.registry() }
    }

    /// The nodes at which a firing first needs the marking, one for each way through its own choices.
    pub fn resolve(&mut self, firing: Firing) -> Edges {
        let (model, mut open, mut found) = (self.system.model, vec![firing], Vec::new());
        while let Some(mut firing) = open.pop() {
            let need = firing.run(model);
            if let Need::Read { cell, .. } = &need
                && let Some(value) = self.registry.constant(model, cell)
            {
                firing.give(model, value);
                open.push(firing);
                continue;
            }
            let mut slot = |cell: &Cell| self.registry.slot(cell);
            let (action, slot) = match &need {
                Need::Read { cell, .. } | Need::Count(cell) => (Action::Look, slot(cell)),
                Need::Take { cell, .. } | Need::Remaining { cell, .. } | Need::Clear(cell) => {
                    (Action::Change, slot(cell))
                }
                Need::Fresh(offered) => (Action::Change, slot(&offered.cell(PlaceId::EXISTS))),
                Need::Test(inner) => {
                    let inner = self.resolve(Firing::clone(inner));
                    (
                        Action::Test(inner),
                        if inner.is_single() {
                            self.cache.nodes[inner.next as usize].slot
                        } else {
                            FAULT_SLOT
                        },
                    )
                }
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
                    found.push(self.cache.node(Key::Fault(fault), Action::Fault(fault), FAULT_SLOT, None));
                    continue;
                }
            };
            firing.forget_dead(model);
            found.push(self.cache.node(Key::Firing(firing.into()), action, slot, Some(need)));
        }
        self.cache.store(&found.into_iter().map(|next| Edges { next, value: 0 }).collect::<Vec<_>>())
    }

    /// A chain of nodes that put the firing's tokens.
    fn finish(&mut self, result: &Value, firing: Firing) -> NodeId {
        if firing.backlog as usize > self.system.channel_bound {
            return self.cache.node(Key::Frontier, Action::Frontier, FAULT_SLOT, None);
        }
        let number = match result {
            Value::Int(number) => *number,
            other => i64::from(*other == Value::Bool(true)),
        };
        let done = self.cache.node(Key::Done(number), Action::Done(number), FAULT_SLOT, None);
        firing.puts.into_iter().rev().fold(done, |next, (cell, token, times)| {
            let slot = self.registry.slot(&cell);
            self.cache.node(Key::Put { slot, token, times, next }, Action::Change, slot, None)
        })
    }

    pub fn answer(&mut self, node: NodeId, answer: Value) -> Edges {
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

    /// A node's edges for a value of its slot. A step that is only tested has no limits to meet.
    pub fn learn(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        let edges = match self.cache.nodes[node as usize].action {
            Action::Test(inner) => self
                .decide(inner, value)
                .map_or(Edges::UNDECIDED, |holds| self.answer(node, Value::Bool(holds))),
            _ => self.follow(node, value, limited)?,
        };
        self.cache.remember(node, value, edges);
        Ok(edges)
    }

    /// The outcome of a test, if the value of the first slot that it needs is enough to tell.
    fn decide(&mut self, inner: Edges, value: u32) -> Option<bool> {
        let first = self
            .cache
            .nodes
            .get(inner.next as usize)
            .filter(|first| matches!(first.action, Action::Look | Action::Change));
        let next = first.map(|_| inner.next).and_then(|first| self.follow(first, value, false).ok())?;
        let finishes = self
            .cache
            .each(next)
            .any(|edge| matches!(self.cache.nodes[edge.next as usize].action, Action::Done(_)));
        (finishes || next == Edges::NONE).then_some(finishes)
    }

    fn follow(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        let (model, slot) = (self.system.model, self.cache.nodes[node as usize].slot);
        let budget = if limited { &self.system.budget } else { &self.system.no_limits };
        if let Key::Put { token, times, next, .. } = &self.cache.keys[node as usize] {
            return Ok(Edges {
                next: *next,
                value: self.registry.edit(model, (slot, value), token, (*times).into(), budget)?,
            });
        }
        let (contents, kind) =
            (self.registry.contents(slot, value).clone(), model[self.registry.cell(slot).place].kind);
        let offered = |key: &Option<Value>, least: u32| {
            let tokens = contents.0.iter().take(if kind == PlaceKind::Queue { 1 } else { usize::MAX });
            let fitting = tokens.filter(|(token, copies)| {
                *copies >= least.into() && key.as_ref().is_none_or(|key| key == token.key())
            });
            fitting.map(|(token, _)| token.clone()).collect::<SmallVec<[Value; 16]>>()
        };
        let (answers, taken) = match self.cache.needs[node as usize]
            .as_ref()
            .expect("a firing's node has its need")
        {
            Need::Take { key, times, .. } => (offered(key, *times), Some(*times)),
            Need::Read { key, .. } => (offered(key, 1), None),
            Need::Remaining { key, .. } => (smallvec![contents.listed(key.as_ref())], None),
            Need::Count(_) => (smallvec![Value::Int(contents.count() as i64)], None),
            Need::Fresh(offered) if contents.0.is_empty() => (smallvec![Value::Ref(offered.clone())], None),
            Need::Clear(_) => (smallvec![Value::Unit], Some(0)),
            _ => (smallvec![Value::Unit], None),
        };
        let mut edges = SmallVec::<[Edges; 16]>::new();
        for answer in answers {
            let (next, mut left) = (self.answer(node, answer.clone()), value);
            if let Some(times) = taken.filter(|_| next != Edges::NONE) {
                left = match times {
                    0 => self.registry.intern(model, slot, Contents::default(), budget)?,
                    _ => self.registry.edit(model, (slot, value), &answer, -i64::from(times), budget)?,
                };
            }
            edges.extend(self.cache.each(next).map(|edge| Edges { value: left, ..edge }));
        }
        Ok(self.cache.store(&edges))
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
