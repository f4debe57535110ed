//! A high-level model behind the partitioned interface. A group, and a label, is one transition of one
//! instance. Groups and slots come into being during the search, so none is announced beforehand.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};

use colloquy_model::kernel::{Firing, Instance, Marking, Model, PlaceId, PlaceKind, RoutineId, TransitionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::{Cache, Edges};
use super::draft::Draft;
use super::learner::Learner;
use super::ownership::{Ownership, Slots};
use super::registry::{FAULT_SLOT, Registry};
use super::waiting::Waiting;
use super::walk::{Buffers, Tested, Walk};
use crate::Budget;
use crate::layout::{Layout, SlotWidth};
use crate::system::{BATCH, Batch, Blocked, Footprint, Label, System, ones};

/// A cache that has grown to this share of the memory limit, or to this size, starts afresh.
const CACHE_SHARE: u64 = 8;
const LARGEST_CACHE: u64 = 512 << 20;
const SPINS: u32 = 1000;

pub struct ObjectSystem<'a> {
    pub model: &'a Model,
    pub budget: Budget,
    pub no_limits: Budget,
    pub channel_bound: usize,
    pub reached_bound: AtomicBool,
    /// The slot of the model's signal place.
    pub signal: Option<u32>,
    /// Is told which places the properties look at.
    pub ownership: Option<&'a Ownership>,
    registry: Mutex<Registry>,
    /// The transitions that a survey reports on.
    pub reported: indexmap::IndexSet<TransitionId>,
    /// The conditions and quantities that went wrong in some state.
    pub faulty: Mutex<FxHashSet<RoutineId>>,
}

#[derive(Clone, Copy)]
pub enum Atom {
    Holds(RoutineId),
    /// The routine goes wrong.
    Faults(RoutineId),
    Dead,
    /// Nothing can move, and somebody waits.
    Stranded(Waiting),
    /// The system has a token in this place.
    Marked(PlaceId),
    /// A step has gone wrong.
    Faulted,
}

#[derive(Clone, Copy)]
pub enum Quantity {
    Result(RoutineId),
    /// The most tokens that any instance has in the place.
    Tokens(PlaceId),
    AllTokens,
}

#[derive(Clone)]
pub struct Step {
    pub instance: Instance,
    pub transition: TransitionId,
    pub target: Marking,
}

pub struct Known {
    pub instance: Instance,
    /// `None` for one that always exists.
    pub exists: Option<u32>,
    pub groups: Vec<(Label, Edges)>,
}

#[derive(Default)]
pub struct Scratch {
    pub cache: Cache,
    pub buffers: Buffers,
    /// In their own order, so that steps are listed alike whichever was met first.
    pub instances: Vec<Known>,
    pub slots: Slots,
    routines: FxHashMap<RoutineId, Edges>,
    /// By slot, the place and the number of tokens for each value.
    counts: Vec<(PlaceId, Vec<i64>)>,
}

impl<'a> ObjectSystem<'a> {
    pub fn new(model: &'a Model, initial: &Marking, channel_bound: usize, budget: &Budget) -> Self {
        let mut registry = Registry::new(initial);
        let no_limits = Budget { max_states: Some(u64::MAX), ..Budget::default() };
        Self {
            model,
            budget: budget.clone(),
            no_limits,
            channel_bound,
            reached_bound: false.into(),
            signal: model.signal.map(|place| registry.slot(&model.root().cell(place))),
            ownership: None,
            registry: registry.into(),
            reported: Default::default(),
            faulty: Mutex::default(),
        }
    }

    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        // The lock is held for a microsecond, and going to sleep for it costs far more.
        let spin =
            (0..SPINS).find_map(|_| self.registry.try_lock().inspect_err(|_| std::hint::spin_loop()).ok());
        spin.unwrap_or_else(|| self.registry.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn marking(&self, layout: &Layout, state: &[u64]) -> Marking {
        self.registry().marking(layout.values(state))
    }

    /// Takes up the instances that any thread has met since the last batch.
    pub fn catch_up(&self, layout: &Layout, scratch: &mut Scratch) {
        let largest = self
            .budget
            .memory
            .map_or(LARGEST_CACHE, |memory| memory / CACHE_SHARE / rayon::current_num_threads() as u64);
        if scratch.cache.size() as u64 > largest.min(LARGEST_CACHE) {
            *scratch = Scratch::default();
        }
        if scratch.cache.fields != layout.fields {
            scratch.cache.adopt(&layout.fields);
        }
        let mut learner = Learner::new(&mut scratch.cache, self);
        let (first, last) = (scratch.instances.len(), learner.registry.instances.len());
        for index in first..last {
            let instance = learner.registry.instances[index].clone();
            let exists =
                (!instance.is_initial()).then(|| learner.registry.slot(&instance.cell(PlaceId::EXISTS)));
            let group = |transition: &TransitionId| {
                let label = learner.registry.groups.insert_full((instance.clone(), *transition)).0 as Label;
                (label, learner.resolve(Firing::of_transition(self.model, *transition, &instance)))
            };
            let groups = self.model[instance.net()].transitions.iter().map(group).collect();
            scratch.instances.push(Known { instance, exists, groups });
        }
        if first < last {
            scratch.instances.sort_by(|left, right| left.instance.cmp(&right.instance));
        }
    }

    fn expand_as<D: Draft>(&self, scratch: &mut Scratch, batch: &mut Batch) -> Result<(), Blocked> {
        let Scratch { cache, buffers, instances, .. } = scratch;
        for (_, edges) in instances.iter().flat_map(|known| &known.groups) {
            cache.prefetch(*edges, batch.states.chunks_exact(batch.words));
        }
        for state in batch.states.chunks_exact(batch.words) {
            let (is_sound, mut walk) = (
                cache.field(FAULT_SLOT).get(state) == 0,
                Walk::<false> { system: self, cache, state, buffers },
            );
            let start: D = walk.start();
            for known in instances.iter().filter(|_| is_sound) {
                if known.exists.is_some_and(|slot| walk.cache.field(slot).get(state) == 0) {
                    continue;
                }
                for groups in known.groups.chunks(64) {
                    let may_fire =
                        |edges: &Edges| u64::from(!walk.cache.is_barred(*edges, state, self.signal));
                    let open = groups.iter().rev().fold(0, |open, (_, edges)| open << 1 | may_fire(edges));
                    for (label, edges) in ones(open).map(|index| groups[index]) {
                        walk.fire(edges, &start, &mut batch.successors)?;
                        while batch.labels.len() * batch.words < batch.successors.len() {
                            batch.labels.push(label);
                        }
                    }
                }
            }
            batch.ends.push(batch.labels.len() as u32);
        }
        Ok(())
    }

    /// How the routine ends in each state of the batch.
    fn run(
        &self,
        scratch: &mut Scratch,
        routine: RoutineId,
        batch: &Batch,
        mut each: impl FnMut(usize, Tested),
    ) {
        let Scratch { cache, buffers, routines, slots, .. } = scratch;
        for (index, state) in batch.states.chunks_exact(batch.words).enumerate() {
            buffers.touched.clear();
            let mut walk = Walk::<true> { system: self, cache, state, buffers };
            let start =
                || walk.learner().resolve(Firing::of_routine(self.model, routine, &self.model.root()));
            let edges = *routines.entry(routine).or_insert_with(start);
            let tested = walk.test(edges);
            if let Some(ownership) = self.ownership {
                buffers.touched.iter().for_each(|slot| slots.observe(self, ownership, *slot));
            }
            if matches!(tested, Tested::Fault(_)) {
                self.faulty.lock().unwrap_or_else(PoisonError::into_inner).insert(routine);
            }
            each(index, tested);
        }
    }

    fn count_tokens(
        &self,
        layout: &Layout,
        scratch: &mut Scratch,
        place: Option<PlaceId>,
        batch: &Batch,
    ) -> [i64; BATCH] {
        let registry = self.registry();
        for (index, (cell, slot)) in registry.slots.iter().enumerate() {
            scratch.counts.extend((index == scratch.counts.len()).then(|| (cell.place, Vec::new())));
            let counts = &mut scratch.counts[index].1;
            counts.extend(slot.values[counts.len()..].iter().map(|contents| contents.count() as i64));
        }
        drop(registry);
        let mut values = [0; BATCH];
        let is_counted = |own: PlaceId| {
            place.map_or(matches!(self.model[own].kind, PlaceKind::Bag | PlaceKind::Queue), |place| {
                place == own
            })
        };
        for (index, (_, counts)) in scratch.counts.iter().enumerate().filter(|(_, (own, _))| is_counted(*own))
        {
            let field = layout.fields.get(index + 1).copied().unwrap_or_default();
            for (value, state) in values.iter_mut().zip(batch.states.chunks_exact(batch.words)) {
                let count = counts[field.get(state) as usize];
                *value = if place.is_some() { count.max(*value) } else { count + *value };
            }
        }
        values
    }
}

impl System for ObjectSystem<'_> {
    type Atom = Atom;
    type Quantity = Quantity;
    type Plan = Layout;
    type Scratch = Scratch;
    type Step = Step;

    fn initial(&self) -> Vec<u32> {
        vec![0]
    }

    fn slots(&self) -> Vec<SlotWidth> {
        vec![SlotWidth { bits: 0, proved: false }]
    }

    fn groups(&self) -> Vec<Footprint> {
        Vec::new()
    }

    fn plan(&self, layout: &Layout) -> Layout {
        layout.clone()
    }

    fn expand(&self, layout: &Layout, scratch: &mut Scratch, batch: &mut Batch) -> Result<(), Blocked> {
        self.catch_up(layout, scratch);
        match batch.words {
            1 => self.expand_as::<u64>(scratch, batch),
            2 => self.expand_as::<[u64; 2]>(scratch, batch),
            _ => self.expand_as::<smallvec::SmallVec<[u64; 4]>>(scratch, batch),
        }
    }

    fn holds(&self, layout: &Layout, scratch: &mut Scratch, atom: &Atom, batch: &Batch) -> u64 {
        let those = |states: u64, test: &dyn Fn(&[u64]) -> bool| {
            ones(states).filter(|index| test(batch.state(*index))).fold(0, |bits, index| bits | 1 << index)
        };
        let mut bits = 0;
        match *atom {
            Atom::Dead => return batch.dead(),
            Atom::Stranded(waiting) => {
                return those(batch.dead(), &|state| {
                    !waiting.waiters(self.model, &self.marking(layout, state)).is_empty()
                });
            }
            Atom::Marked(place) => {
                let slot = self.registry().slot(&self.model.root().cell(place));
                self.ownership.iter().for_each(|ownership| scratch.slots.observe(self, ownership, slot));
                let field = layout.fields.get(slot as usize).copied().unwrap_or_default();
                return those(batch.all(), &|state| field.get(state) != 0);
            }
            Atom::Faulted => {
                return those(batch.dead(), &|state| layout.fields[FAULT_SLOT as usize].get(state) != 0);
            }
            Atom::Holds(routine) => self.run(scratch, routine, batch, |index, tested| {
                bits |= u64::from(matches!(tested, Tested::Done(1))) << index;
            }),
            Atom::Faults(routine) => self.run(scratch, routine, batch, |index, tested| {
                bits |= u64::from(matches!(tested, Tested::Fault(_))) << index;
            }),
        }
        bits
    }

    fn measure(
        &self,
        layout: &Layout,
        scratch: &mut Scratch,
        quantity: &Quantity,
        batch: &Batch,
    ) -> [i64; BATCH] {
        let mut values = [i64::MIN; BATCH];
        match *quantity {
            Quantity::Tokens(place) => values = self.count_tokens(layout, scratch, Some(place), batch),
            Quantity::AllTokens => values = self.count_tokens(layout, scratch, None, batch),
            Quantity::Result(routine) => self.run(scratch, routine, batch, |index, tested| {
                if let Tested::Done(result) = tested {
                    values[index] = result;
                }
            }),
        }
        values
    }

    fn step(&self, layout: &Layout, label: Label, successor: &[u64]) -> Step {
        let (instance, transition) = self.registry().groups[label as usize].clone();
        Step { instance, transition, target: self.marking(layout, successor) }
    }

    fn fairness_class(&self, label: Label) -> Option<u32> {
        let mut registry = self.registry();
        let (instance, transition) = registry.groups[label as usize].clone();
        let transition = &self.model[transition];
        transition.fair.then(|| registry.threads.insert_full((instance, transition.thread)).0 as u32)
    }

    fn transition_of(&self, label: Label) -> usize {
        self.reported
            .get_index_of(&self.registry().groups[label as usize].1)
            .expect("every transition is reported on")
    }

    fn transitions(&self) -> usize {
        self.reported.len()
    }
}
