//! Follows cached firings through one packed state.

use super::cache::{Action, Cache, Edges, Learner, NodeId};
use super::garbage::Collector;
use super::registry::FAULT_SLOT;
use super::system::ObjectSystem;
use crate::Limit;
use crate::layout::Field;
use crate::system::{Blocked, Label};

pub struct Walk<'a> {
    pub system: &'a ObjectSystem<'a>,
    pub cache: &'a mut Cache,
    pub fields: &'a [Field],
    pub state: &'a [u64],
    /// The slots that the step has changed, latest last.
    pub changes: &'a mut Vec<(u32, u32)>,
}

pub struct Successors<'a> {
    pub label: Label,
    pub labels: &'a mut Vec<Label>,
    pub states: &'a mut Vec<u64>,
    pub collector: &'a mut Collector,
}

/// How a firing that is only tested ends.
#[derive(Clone, Copy)]
pub enum Tested {
    Disabled,
    Done(i64),
    Fault(u32),
}

impl Walk<'_> {
    /// A slot that has no field yet has never been anything but 0.
    #[inline(always)]
    pub fn before(&self, slot: u32) -> u32 {
        self.fields.get(slot as usize).map_or(0, |field| field.get(self.state))
    }

    #[inline(always)]
    fn left(&self, slot: u32, since: usize) -> u32 {
        self.changes[since..]
            .iter()
            .rev()
            .find(|change| change.0 == slot)
            .map_or_else(|| self.before(slot), |change| change.1)
    }

    pub fn learner(&mut self) -> Learner<'_> {
        Learner { cache: self.cache, system: self.system, registry: self.system.registry() }
    }

    #[inline(always)]
    fn edges(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        match self.cache.known(node, value) {
            Some(edges) => Ok(edges),
            None => self.learn(node, value, limited),
        }
    }

    #[cold]
    fn learn(&mut self, node: NodeId, value: u32, limited: bool) -> Result<Edges, Limit> {
        self.learner().learn(node, value, limited)
    }

    /// Adds a successor for each way in which these nodes can finish.
    pub fn fire(
        &mut self,
        mut edges: Edges,
        mut changed: Option<u32>,
        out: &mut Successors,
    ) -> Result<(), Blocked> {
        // The last edge is followed in this loop, and only the others by recursion.
        while edges.start < edges.end {
            while edges.start + 1 < edges.end {
                let depth = self.changes.len();
                self.fire(Edges { start: edges.start, end: edges.start + 1 }, changed, out)?;
                self.changes.truncate(depth);
                edges.start += 1;
            }
            let edge = self.cache.edges[edges.start as usize];
            if let Some(slot) = changed {
                self.changes.push((slot, edge.value));
            }
            let value;
            (value, changed) = match self.cache.nodes[edge.next as usize].action {
                Action::Look(slot) => (self.before(slot), None),
                Action::Change(slot) => (self.left(slot, 0), Some(slot)),
                Action::Test(inner) => match self.test(inner) {
                    Tested::Fault(fault) => return self.fail(fault, out),
                    tested => (u32::from(matches!(tested, Tested::Done(_))), None),
                },
                Action::Fault(fault) => return self.fail(fault, out),
                Action::Done(_) => {
                    if self.system.model.makes_garbage {
                        out.collector.collect(self);
                    }
                    return self.emit(0, out);
                }
            };
            edges = self.edges(edge.next, value, true).map_err(Blocked::Limit)?;
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, fault: u32, out: &mut Successors) -> Result<(), Blocked> {
        self.learner().admit_fault(fault).map_err(Blocked::Limit)?;
        self.changes.push((FAULT_SLOT, fault + 1));
        self.emit(self.changes.len() - 1, out)
    }

    #[inline(always)]
    fn emit(&self, since: usize, out: &mut Successors) -> Result<(), Blocked> {
        let start = out.states.len();
        match self.state {
            [word] => out.states.push(*word),
            words => out.states.extend_from_slice(words),
        }
        for (index, &(slot, value)) in self.changes.iter().enumerate().skip(since) {
            let field = self.fields.get(slot as usize).copied().unwrap_or_default();
            if value <= field.mask {
                field.set(&mut out.states[start..], value);
            } else if self.changes[index + 1..].iter().all(|later| later.0 != slot) {
                return Err(Blocked::Narrow { slot: slot as usize, value });
            }
        }
        out.labels.push(out.label);
        Ok(())
    }

    /// Whether the nodes can finish on the state as it was before the step.
    pub fn test(&mut self, edges: Edges) -> Tested {
        self.try_each(edges, None, self.changes.len())
    }

    fn try_each(&mut self, edges: Edges, changed: Option<u32>, since: usize) -> Tested {
        let (mut outcome, depth) = (Tested::Disabled, self.changes.len());
        for edge in edges.start..edges.end {
            let edge = self.cache.edges[edge as usize];
            self.changes.extend(changed.map(|slot| (slot, edge.value)));
            let tested = self.try_node(edge.next, since);
            self.changes.truncate(depth);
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

    fn try_node(&mut self, node: NodeId, since: usize) -> Tested {
        let (value, changed) = match self.cache.nodes[node as usize].action {
            Action::Look(slot) => (self.before(slot), None),
            Action::Change(slot) => (self.left(slot, since), Some(slot)),
            Action::Test(inner) => match self.test(inner) {
                fault @ Tested::Fault(_) => return fault,
                tested => (u32::from(matches!(tested, Tested::Done(_))), None),
            },
            Action::Done(result) => return Tested::Done(result),
            Action::Fault(fault) => return Tested::Fault(fault),
        };
        let edges = self.edges(node, value, false).expect("no limit applies");
        self.try_each(edges, changed, since)
    }
}
