//! Which agent each instance belongs to, and which places nobody else ever looks at.
//!
//! That is not declared but found out. A place counts as private until it has been seen both to change and to be
//! used by somebody else, and a search that has relied on that starts again. The first such use in any run comes after steps that the search has
//! reordered soundly, so the search meets it too.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use colloquy_model::kernel::{Instance, Marking, Model, NetId, PlaceId, PlaceKind};
use rustc_hash::FxHashMap;

use super::registry::FAULT_SLOT;
use super::system::ObjectSystem;

pub type HomeId = usize;

/// Places are judged for all agents of a class together, so that the verdict respects symmetry.
type PlaceOfClass = (PlaceId, NetId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    Private,
    /// A property looks at it.
    Observed,
    Shared,
}

/// What has been seen to happen to a place.
#[derive(Clone, Copy, Default)]
struct Sightings {
    is_changed: bool,
    is_observed: bool,
    is_used_by_others: bool,
}

pub struct Ownership {
    /// An agent with the objects that only it starts with, in the order of their creation; or another object alone.
    pub homes: Vec<Vec<Instance>>,
    /// The home of each initial instance, and its position there.
    pub positions: FxHashMap<Instance, (HomeId, usize)>,
    /// What is known of each, and what the search at hand goes by.
    exposures: Mutex<FxHashMap<PlaceOfClass, (Sightings, Option<Exposure>)>>,
    is_stale: AtomicBool,
}

#[derive(Clone, Copy)]
struct SlotFacts {
    home: HomeId,
    /// `None` if it never changes.
    place: Option<PlaceOfClass>,
    /// What this thread has reported.
    reported: Sightings,
    exposure: Option<Exposure>,
}

/// One thread's copy of what is known.
#[derive(Default)]
pub struct Slots(Vec<Option<SlotFacts>>);

/// The objects that an instance can reach without passing through an agent.
fn reach(
    model: &Model,
    targets: &FxHashMap<&Instance, Vec<Instance>>,
    from: &Instance,
) -> BTreeSet<Instance> {
    let (mut reached, mut open) = (BTreeSet::new(), vec![from.clone()]);
    while let Some(instance) = open.pop() {
        let objects =
            targets.get(&instance).into_iter().flatten().filter(|target| !model[target.net()].is_agent);
        open.extend(objects.filter(|target| reached.insert((*target).clone())).cloned());
    }
    reached
}

impl Ownership {
    pub fn new(model: &Model, initial: &Marking) -> Self {
        let mut targets = FxHashMap::<&Instance, Vec<Instance>>::default();
        for (cell, contents) in &initial.cells {
            let own = targets.entry(&cell.owner).or_default();
            contents
                .0
                .iter()
                .for_each(|(token, _)| token.for_each_ref(&mut |target| own.push(target.clone())));
        }
        let (root, mut keepers) = (model.root(), FxHashMap::<Instance, Vec<&Instance>>::default());
        for keeper in
            initial.instances().filter(|instance| model[instance.net()].is_agent || **instance == root)
        {
            reach(model, &targets, keeper)
                .into_iter()
                .for_each(|object| keepers.entry(object).or_default().push(keeper));
        }
        let mut homes = indexmap::IndexMap::<&Instance, Vec<Instance>>::new();
        for instance in initial.instances() {
            let keeper = keepers
                .get(instance)
                .filter(|all| all.len() == 1 && *all[0] != root)
                .map_or(instance, |only| only[0]);
            homes
                .entry(keeper)
                .or_insert_with(|| vec![keeper.clone()])
                .extend((keeper != instance).then(|| instance.clone()));
        }
        let homes: Vec<Vec<Instance>> = homes.into_values().collect();
        let parts = homes
            .iter()
            .enumerate()
            .flat_map(|(home, parts)| parts.iter().cloned().zip((0..).map(move |at| (home, at))));
        Self { positions: parts.collect(), homes, exposures: Mutex::default(), is_stale: false.into() }
    }

    /// What an agent creates belongs to it too.
    pub fn home_of(&self, instance: &Instance) -> HomeId {
        self.positions[instance.founder()].0
    }

    /// What an initial instance becomes when agents change places.
    pub fn image(&self, instance: &Instance, moved: impl Fn(HomeId) -> HomeId) -> Instance {
        let (home, position) = self.positions[instance];
        self.homes[moved(home)][position].clone()
    }

    /// Whether the search has taken a place for more private than it is.
    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }

    /// Keeps what has been found out.
    pub fn begin_search(&self) {
        self.exposures
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .values_mut()
            .for_each(|(_, assumed)| *assumed = None);
        self.is_stale.store(false, Relaxed);
    }

    fn settle(&self, place: PlaceOfClass, seen: Sightings, relies: bool) -> Exposure {
        let mut exposures = self.exposures.lock().unwrap_or_else(PoisonError::into_inner);
        let (known, assumed) = exposures.entry(place).or_default();
        known.is_changed |= seen.is_changed;
        known.is_observed |= seen.is_observed;
        known.is_used_by_others |= seen.is_used_by_others;
        let exposure = match known {
            Sightings { is_changed: true, is_used_by_others: true, .. } => Exposure::Shared,
            Sightings { is_observed: true, .. } => Exposure::Observed,
            _ => Exposure::Private,
        };
        *assumed = assumed.or(relies.then_some(exposure));
        self.is_stale.fetch_or(assumed.is_some_and(|assumed| assumed < exposure), Relaxed);
        assumed.unwrap_or(exposure)
    }
}

impl Slots {
    fn facts(&mut self, system: &ObjectSystem, ownership: &Ownership, slot: u32) -> &mut SlotFacts {
        self.0.resize(self.0.len().max(slot as usize + 1), None);
        self.0[slot as usize].get_or_insert_with(|| {
            let cell = (slot != FAULT_SLOT).then(|| system.registry().cell(slot).clone());
            let cell = cell.filter(|cell| system.model[cell.place].kind != PlaceKind::Fixed);
            let home = cell.as_ref().map_or(0, |cell| ownership.home_of(&cell.owner));
            let place = cell.map(|cell| (cell.place, ownership.homes[home][0].net()));
            SlotFacts { home, place, reported: Sightings::default(), exposure: None }
        })
    }

    /// Notes that a property has looked at the slot.
    pub fn observe(&mut self, system: &ObjectSystem, ownership: &Ownership, slot: u32) {
        let facts = self.facts(system, ownership, slot);
        if let Some(place) = facts.place.filter(|_| !std::mem::replace(&mut facts.reported.is_observed, true))
        {
            ownership.settle(place, facts.reported, false);
        }
    }

    /// Notes that a transition of this home has looked at the slot, and says what that means for its steps.
    #[inline]
    pub fn touch(
        &mut self,
        system: &ObjectSystem,
        ownership: &Ownership,
        (slot, home): (u32, HomeId),
        changes: impl FnOnce() -> bool,
    ) -> Exposure {
        let SlotFacts { home: own, place: Some(place), reported, exposure } =
            self.facts(system, ownership, slot)
        else {
            return Exposure::Private;
        };
        let (is_used_by_others, is_changed) =
            (reported.is_used_by_others || *own != home, reported.is_changed || changes());
        if (is_used_by_others, is_changed) != (reported.is_used_by_others, reported.is_changed) {
            (*reported, *exposure) = (Sightings { is_used_by_others, is_changed, ..*reported }, None);
        }
        *exposure.get_or_insert_with(|| ownership.settle(*place, *reported, true))
    }
}
