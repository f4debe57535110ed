//! Who waits in a state of a high-level model, and which steps serve them.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::event::Trace;
use colloquy_model::kernel::{Instance, Marking, Model, Selector, Tokens, TransitionId, answers};

use super::registry::Waiter;
use super::system::{Atom, ObjectSystem, Quantity, Step};
use crate::explicit::stuck::{Concern, PartyId};
use crate::layout::Layout;
use crate::system::{Label, System};

/// A high-level model as the engines see it, with or without reductions.
pub trait OfObjects<'a>: System<Atom = Atom, Quantity = Quantity> {
    fn objects(&self) -> &ObjectSystem<'a>;
    fn marking_of(&self, plan: &Self::Plan, state: &[u64]) -> Marking;
    /// The groups that a label stands for.
    fn groups_of(&self, label: Label) -> Vec<Label>;
    /// `None` if the trace does not show what it seems to.
    fn single_steps(&self, trace: &Trace<Self::Step>) -> Option<Trace<Step>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waiting {
    /// Threads and objects with work pending, and the model's chores.
    Parties,
    /// Whatever this port of an agent can bind. A duty is served only by going away.
    Duties(Selector),
}

impl Waiting {
    pub(super) fn of(self, model: &Model, tokens: &mut impl Tokens, instance: &Instance) -> Vec<Waiter> {
        match self {
            Self::Parties => {
                let parties =
                    model.pending(tokens, instance).into_iter().map(|(party, _)| Waiter::Party(party));
                parties
                    .chain(
                        model
                            .chores
                            .into_iter()
                            .flat_map(|port| Self::Duties(port).of(model, tokens, instance)),
                    )
                    .collect()
            }
            Self::Duties(port) => answers(model, tokens, instance, port)
                .into_iter()
                .map(|duty| Waiter::Duty(instance.clone(), duty))
                .collect(),
        }
    }

    /// A run that has gone wrong is reported as that, and not also as a deadlock.
    pub fn waiters(self, model: &Model, marking: &Marking) -> Vec<Waiter> {
        let instances = marking.instances().filter(|_| marking.fault.is_none());
        instances.flat_map(|instance| self.of(model, &mut &*marking, instance)).collect()
    }
}

/// A single party is stuck only where nothing can move.
pub(super) fn is_one_party<'a>(
    model: &Model,
    groups: impl Iterator<Item = (&'a Instance, TransitionId)>,
) -> bool {
    let parties = Vec::from_iter(groups.map(|(instance, transition)| model.party(instance, transition)));
    parties.windows(2).all(|pair| pair[0] == pair[1])
}

fn numbered(system: &ObjectSystem, waiters: Vec<Waiter>) -> Vec<PartyId> {
    waiters.into_iter().map(|waiter| system.registry().parties.insert_full(waiter).0 as PartyId).collect()
}

impl<'a> OfObjects<'a> for ObjectSystem<'a> {
    fn objects(&self) -> &Self {
        self
    }

    fn marking_of(&self, layout: &Layout, state: &[u64]) -> Marking {
        self.marking(layout, state)
    }

    fn groups_of(&self, label: Label) -> Vec<Label> {
        vec![label]
    }

    fn single_steps(&self, trace: &Trace<Step>) -> Option<Trace<Step>> {
        Some(trace.clone())
    }
}

impl<'a, S: OfObjects<'a>> Concern<S> for Waiting {
    fn pending(&self, system: &S, plan: &S::Plan, state: &[u64]) -> Vec<PartyId> {
        numbered(system.objects(), self.waiters(system.objects().model, &system.marking_of(plan, state)))
    }

    fn is_cut_off(&self, system: &S, expand: impl FnOnce()) -> bool {
        let anywhere = system.objects().reached_bound.swap(false, Relaxed);
        expand();
        system.objects().reached_bound.fetch_or(anywhere, Relaxed)
    }

    fn served(&self, system: &S, label: Label) -> Vec<PartyId> {
        let party = |group: Label| {
            let (instance, transition) = &system.objects().registry().groups[group as usize];
            Waiter::Party(system.objects().model.party(instance, *transition))
        };
        numbered(system.objects(), system.groups_of(label).into_iter().map(party).collect())
    }
}
