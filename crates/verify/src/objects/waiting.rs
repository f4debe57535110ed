//! Who waits in a state of a high-level model, and which steps serve them.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::{Instance, Marking, Model, Selector};

use super::registry::Waiter;
use super::system::ObjectSystem;
use crate::explicit::stuck::{Concern, PartyId};
use crate::layout::Layout;
use crate::system::Label;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// Threads and objects with work pending.
    Parties,
    /// Whatever this port of an agent can bind. A duty is served only by going away.
    Duties(Selector),
}

impl Waiting {
    /// A run that has gone wrong is reported as that, and not also as a deadlock.
    pub fn waiters(self, model: &Model, marking: &Marking) -> Vec<Waiter> {
        let of = |instance: &Instance| -> Vec<Waiter> {
            match self {
                Self::Parties => model.pending(&mut &*marking, instance).into_iter().map(|(party, _)| Waiter::Party(party)).collect(),
                Self::Duties(port) => {
                    marking.answers(model, instance, port).into_iter().map(|duty| Waiter::Duty(instance.clone(), duty)).collect()
                }
            }
        };
        marking.instances().filter(|_| marking.fault.is_none()).flat_map(of).collect()
    }
}

fn numbered(system: &ObjectSystem, waiters: Vec<Waiter>) -> Vec<PartyId> {
    waiters.into_iter().map(|waiter| system.registry().parties.insert_full(waiter).0 as PartyId).collect()
}

impl<'a> Concern<ObjectSystem<'a>> for Waiting {
    fn pending(&self, system: &ObjectSystem<'a>, layout: &Layout, state: &[u64]) -> Vec<PartyId> {
        numbered(system, self.waiters(system.model, &system.marking(layout, state)))
    }

        fn is_cut_off(&self, system: &ObjectSystem<'a>, expand: impl FnOnce()) -> bool {
        let anywhere = system.reached_bound.swap(false, Relaxed);
        expand();
        system.reached_bound.fetch_or(anywhere, Relaxed)
    }

    fn served(&self, system: &ObjectSystem<'a>, label: Label) -> Vec<PartyId> {
        let groups = system.reduction.as_ref().map_or(vec![label], |reduction| reduction.groups_of(label));
        let party = |group: Label| {
            let (instance, transition) = &system.registry().groups[group as usize];
            Waiter::Party(system.model.party(instance, *transition))
        };
        numbered(system, groups.into_iter().map(party).collect())
    }
}
