//! Follows cached firings through one packed state.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::Value;

use super::cache::{Action, Cache, Edges, NodeId};
use super::draft::{Draft, write};
use super::garbage::Collector;
use super::learner::Learner;
use super::registry::FAULT_SLOT;
use super::system::ObjectSystem;
use crate::Limit;
use crate::layout::Field;
use crate::system::Blocked;

/// If `TRACED`, it lists the slots that it looks at in `Buffers::touched`.
pub struct Walk<'a, const TRACED: bool> {
    pub system: &'a ObjectSystem<'a>,
    pub cache: &'a mut Cache,
    pub state: &'a [u64],
    pub buffers: &'a mut Buffers,
}

#[derive(Default)]
pub struct Buffers {
    /// The slots that a tested firing has changed, latest last. It cannot ask for wider ones.
    changes: Vec<(u32, u32)>,
    collector: Collector,
    pub touched: Vec<u32>,
    /// Leaves the collecting to the caller.
    pub keeps_garbage: bool,
}

/// How a firing that is only tested ends.
#[derive(Clone, Copy)]
pub enum Tested {
    Disabled,
    Done(i64),
    Fault(u32),
}

impl<const TRACED: bool> Walk<'_, TRACED> {
    pub fn learner(&mut self) -> Learner<'_> {
        Learner::new(self.cache, self.system)
    }

    #[inline(always)]
    pub fn edges(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        match self.cache.nodes[node as usize].table.get(value as usize) {
            Some(edges) if edges.next != Edges::UNKNOWN.next => Ok(*edges),
            _ => self.learn(node, value, limited),
        }
    }

    #[cold]
    fn learn(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        self.cache.recall(node, value).map_or_else(|| self.learner().learn(node, value, limited), Ok)
    }

    /// What every step starts from: the state, with the signal place emptied.
    #[inline(always)]
    pub fn start<D: Draft>(&self) -> D {
        let mut draft = D::of(self.state);
        self.system.signal.into_iter().for_each(|slot| draft.set(self.cache.field(slot), 0));
        draft
    }

    /// Adds a successor for each way in which these nodes can finish.
    #[inline(always)]
    pub fn fire<D: Draft>(&mut self, edges: Edges, start: &D, out: &mut Vec<u64>) -> Result<(), Blocked> {
        match edges.next {
            Edges::SEVERAL => self.branch(edges, None, start, out),
            node if edges.is_single() => self.follow(node, start.clone(), out),
            _ => Ok(()),
        }
    }

    fn branch<D: Draft>(
        &mut self,
        edges: Edges,
        changed: Option<(u32, Field)>,
        draft: &D,
        out: &mut Vec<u64>,
    ) -> Result<(), Blocked> {
        for position in edges.value as usize.. {
            let (edge, mut draft) = (self.cache.lists[position], draft.clone());
            if !edge.is_single() {
                break;
            }
            if let Some((slot, field)) = changed {
                write(&mut draft, slot, field, edge.value)?;
            }
            self.follow(edge.next, draft, out)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn follow<D: Draft>(&mut self, mut id: NodeId, mut draft: D, out: &mut Vec<u64>) -> Result<(), Blocked> {
        loop {
            let node = &self.cache.nodes[id as usize];
            let (slot, field) = (node.slot, node.field);
            if TRACED {
                self.buffers.touched.push(slot);
            }
            let (edges, changes) = match node.action {
                Action::Change => (self.edges(id, draft.get(field), true).map_err(Blocked::Limit)?, true),
                Action::Look | Action::Test(_) => {
                    match self.edges(id, field.get(self.state), true).map_err(Blocked::Limit)? {
                        Edges::UNDECIDED => match self.after_test(id) {
                            Ok(edges) => (edges, false),
                            Err(fault) => return self.fail(fault, out),
                        },
                        edges => (edges, false),
                    }
                }
                Action::Fault(fault) => return self.fail(fault, out),
                // A loop on the spot makes the state no dead end, and leads nowhere new.
                Action::Frontier => {
                    self.system.reached_bound.store(true, Relaxed);
                    out.extend_from_slice(self.state);
                    return Ok(());
                }
                Action::Done(_) => {
                    if self.system.model.makes_garbage && !(TRACED && self.buffers.keeps_garbage) {
                        let mut collected = draft.clone();
                        self.buffers.collector.collect(self.system, &self.cache.fields, collected.words());
                        draft = collected;
                    }
                    out.extend(draft.clone().words().iter().copied());
                    return Ok(());
                }
            };
            if !edges.is_single() {
                return if edges.next == Edges::SEVERAL {
                    self.branch(edges, changes.then_some((slot, field)), &draft.clone(), out)
                } else {
                    Ok(())
                };
            }
            if changes {
                write(&mut draft, slot, field, edges.value)?;
            }
            id = edges.next;
        }
    }

    #[cold]
    fn fail(&mut self, fault: u32, out: &mut Vec<u64>) -> Result<(), Blocked> {
        self.learner().admit_fault(fault).map_err(Blocked::Limit)?;
        let mut draft: smallvec::SmallVec<[u64; 4]> = self.start();
        write(&mut draft, FAULT_SLOT, self.cache.field(FAULT_SLOT), fault + 1)?;
        out.extend_from_slice(&draft);
        Ok(())
    }

    /// What follows a test that needs several slots, or the fault that it meets.
    fn after_test(&mut self, node: NodeId) -> Result<Edges, u32> {
        let Action::Test(inner) = self.cache.nodes[node as usize].action else {
            unreachable!("only a test is undecided")
        };
        let answer = match self.test(inner) {
            Tested::Fault(fault) => return Err(fault),
            tested => Value::Bool(matches!(tested, Tested::Done(_))),
        };
        Ok(self
            .cache
            .answered
            .get(&(node, answer.clone()))
            .copied()
            .unwrap_or_else(|| self.learner().answer(node, answer)))
    }

    /// Whether the nodes can finish on the state as it was before the step.
    pub fn test(&mut self, edges: Edges) -> Tested {
        self.try_each(edges, None, self.buffers.changes.len())
    }

    fn try_each(&mut self, edges: Edges, changed: Option<u32>, since: usize) -> Tested {
        let (mut outcome, depth) = (Tested::Disabled, self.buffers.changes.len());
        for index in 0.. {
            let Some(edge) = self.cache.nth(edges, index) else { break };
            self.buffers.changes.extend(changed.map(|slot| (slot, edge.value)));
            let tested = self.try_node(edge.next, since);
            self.buffers.changes.truncate(depth);
            outcome = match (tested, outcome) {
                (Tested::Done(_), _) => return tested,
                (Tested::Fault(new), Tested::Fault(old)) => {
                    let faults = &self.system.registry().faults;
                    Tested::Fault(if faults[new as usize] < faults[old as usize] { new } else { old })
                }
                (Tested::Disabled, _) => outcome,
                _ => tested,
            };
        }
        outcome
    }

    fn try_node(&mut self, id: NodeId, since: usize) -> Tested {
        let node = &self.cache.nodes[id as usize];
        if TRACED {
            self.buffers.touched.push(node.slot);
        }
        let changed = match node.action {
            Action::Done(result) => return Tested::Done(result),
            Action::Frontier => return Tested::Done(0),
            Action::Fault(fault) => return Tested::Fault(fault),
            Action::Change => Some(node.slot),
            Action::Look | Action::Test(_) => None,
        };
        let latest = self.buffers.changes[since..].iter().rev().find(|change| Some(change.0) == changed);
        let value = latest.map_or_else(|| node.field.get(self.state), |change| change.1);
        match self.edges(id, value, false).expect("no limit applies") {
            Edges::UNDECIDED => {
                self.after_test(id).map_or_else(Tested::Fault, |edges| self.try_each(edges, None, since))
            }
            edges => self.try_each(edges, changed, since),
        }
    }
}
