//! A system of agents whose steps are whole bursts, and whose interchangeable agents are in order.
//!
//! A burst costs far more than a step, so each state is expanded once: the engines see only its number.

use std::sync::{Mutex, MutexGuard, PoisonError};

use colloquy_model::event::Trace;
use colloquy_model::kernel::{Instance, Marking};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::collapse::{Burst, Collapser, Path};
use super::ownership::{HomeId, Ownership};
use super::registry::FAULT_SLOT;
use super::symmetry::{Moves, Sorter, Symmetry};
use super::system::{self, Atom, ObjectSystem, Quantity, Step};
use super::waiting::OfObjects;
use crate::Limit;
use crate::layout::{Layout, SlotWidth};
use crate::system::{BATCH, Batch, Blocked, Footprint, Label, System};

/// The table is told of to the budget whenever it has grown by so many states.
const STATES_PER_LOOK: usize = 1 << 14;

pub struct Reduced<'a> {
    context: Collapser<'a>,
    symmetry: Option<&'a Symmetry>,
    table: Mutex<Table>,
}

/// The values of a state's slots.
type Encoded = Box<[u8]>;

/// The numbers of a state's successors, each with its label.
type Edges = Box<[(u32, Label)]>;

#[derive(Default)]
struct Table {
    states: IndexSet<Encoded, FxBuildHasher>,
    edges: Vec<Option<Edges>>,
    /// A label stands for all the groups that an agent could fire on the way.
    labels: IndexSet<Vec<Label>, FxBuildHasher>,
}

/// Each thread packs states in a layout of its own.
pub struct Scratch {
    inner: system::Scratch,
    layout: Layout,
    burst: Burst,
    sorter: Sorter,
    batch: Batch,
    /// The numbers of the states in `batch`.
    spelled_out: Vec<u64>,
    values: Vec<u32>,
}

impl Default for Scratch {
    fn default() -> Self {
        let (inner, burst, sorter, batch, spelled_out, values) = Default::default();
        Self {
            inner,
            layout: Layout::new(vec![SlotWidth { bits: 0, proved: false }], &[]),
            burst,
            sorter,
            batch,
            spelled_out,
            values,
        }
    }
}

/// Slots come into being during the search, so those at the end that are 0 are left out.
fn encoded(state: &[u32]) -> Encoded {
    let length = state.iter().rposition(|value| *value != 0).map_or(0, |last| last + 1);
    let mut bytes = SmallVec::<[u8; 2048]>::from_elem(0, 5 * length + 10);
    Encoded::from(&*postcard::to_slice(&state[..length], &mut bytes).expect("a number takes 5 bytes at most"))
}

fn packed(layout: &Layout, state: &[u32]) -> Vec<u64> {
    let mut words = vec![0; layout.words];
    layout.pack(state.iter().copied(), &mut words);
    words
}

impl<'a> Reduced<'a> {
    pub fn new(
        system: &'a ObjectSystem<'a>,
        ownership: &'a Ownership,
        symmetry: Option<&'a Symmetry>,
    ) -> Self {
        let table = Table { states: [encoded(&[])].into_iter().collect(), ..Table::default() };
        Self { context: Collapser { system, ownership }, symmetry, table: table.into() }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn state(&self, id: u64) -> Vec<u32> {
        postcard::from_bytes(&self.table().states[id as usize]).expect("the table has encoded it")
    }

    /// Widens the thread's layout until these slots hold these values.
    fn make_room(&self, scratch: &mut Scratch, values: impl Iterator<Item = (usize, u32)>) {
        let mask = |slot: usize| scratch.layout.fields.get(slot).map_or(0, |field| field.mask);
        let needs: Vec<(usize, u32)> = values.filter(|(slot, value)| mask(*slot) < *value).collect();
        if !needs.is_empty() {
            scratch.layout = scratch.layout.widened(&needs, false);
            scratch.spelled_out.clear();
        }
        self.context.system.catch_up(&scratch.layout, &mut scratch.inner);
        self.context.take_up(&scratch.inner, &mut scratch.burst);
    }

    /// The ends of the home's bursts, each sorted, with where that has moved each home to.
    fn ends(
        &self,
        scratch: &mut Scratch,
        home: HomeId,
        state: &[u32],
        start: &mut Vec<u64>,
    ) -> Result<Vec<(Encoded, Moves)>, Limit> {
        while let Err(blocked) = self.context.explore(&mut scratch.inner, &mut scratch.burst, home, start) {
            match blocked {
                Blocked::Narrow { slot, value } => self.make_room(scratch, [(slot, value)].into_iter()),
                Blocked::Limit(limit) => return Err(limit),
            }
            *start = packed(&scratch.layout, state);
        }
        let sorted = |end: &[u64]| {
            let values = &mut scratch.values;
            values.clear();
            values.extend(scratch.layout.values(end));
            let moved = self.symmetry.map(|symmetry| scratch.sorter.sort(symmetry, &self.context, values));
            (encoded(values), moved.unwrap_or_default())
        };
        Ok(scratch.burst.ends.chunks_exact(scratch.layout.words).map(sorted).collect())
    }

    fn work_out(&self, scratch: &mut Scratch, id: u64) -> Result<(), Limit> {
        let (state, mut found) = (self.state(id), Vec::new());
        self.make_room(scratch, state.iter().copied().enumerate());
        let twins = self
            .symmetry
            .map(|symmetry| scratch.sorter.twins(symmetry, &self.context, &state))
            .unwrap_or_default();
        let (mut start, is_sound) =
            (packed(&scratch.layout, &state), state.get(FAULT_SLOT as usize).is_none_or(|fault| *fault == 0));
        for home in (0..self.context.ownership.homes.len()).filter(|home| is_sound && !twins.contains(home)) {
            let ends = self.ends(scratch, home, &state, &mut start)?;
            found.extend((!ends.is_empty()).then(|| (ends, scratch.burst.fired.clone())));
        }
        let (table, mut edges) = (&mut *self.table(), Vec::new());
        let before = table.states.len();
        for (ends, fired) in found {
            let label = table.labels.insert_full(fired).0 as Label;
            edges.extend(ends.into_iter().map(|(end, _)| (table.states.insert_full(end).0 as u32, label)));
        }
        edges.sort_unstable();
        edges.dedup();
        table.edges.resize(table.states.len(), None);
        table.edges[id as usize] = Some(edges.into());
        let has_grown = before / STATES_PER_LOOK < table.states.len() / STATES_PER_LOOK;
        if has_grown { self.context.system.budget.afford(table.states.len() * 64) } else { Ok(()) }
    }

    /// The batch with its states in full.
    fn spell_out(&self, scratch: &mut Scratch, batch: &Batch) {
        if scratch.spelled_out == batch.states && scratch.batch.ends == batch.ends {
            return;
        }
        let states: Vec<Vec<u32>> = batch.states.iter().map(|id| self.state(*id)).collect();
        self.make_room(scratch, states.iter().flat_map(|state| state.iter().copied().enumerate()));
        scratch.batch.reset(scratch.layout.words);
        scratch.batch.states.extend(states.iter().flat_map(|state| packed(&scratch.layout, state)));
        scratch.batch.ends.extend(&batch.ends);
        scratch.spelled_out.clone_from(&batch.states);
    }

    /// The steps of a burst from one state to another, and where it moves each home to.
    fn burst_between(&self, scratch: &mut Scratch, from: &[u32], to: &[u32]) -> Option<(Path, Moves)> {
        self.make_room(scratch, from.iter().copied().enumerate());
        let mut start = packed(&scratch.layout, from);
        (0..self.context.ownership.homes.len()).find_map(|home| {
            let mut ends = self.ends(scratch, home, from, &mut start).ok()?.into_iter().enumerate();
            let (end, (_, moved)) = ends.find(|(_, (end, _))| *end == encoded(to))?;
            Some((scratch.burst.path(end, scratch.layout.words), moved))
        })
    }
}

impl<'a> OfObjects<'a> for Reduced<'a> {
    fn objects(&self) -> &ObjectSystem<'a> {
        self.context.system
    }

    fn marking_of(&self, (): &(), state: &[u64]) -> Marking {
        let values = self.state(state[0]);
        self.objects().registry().marking(values.into_iter())
    }

    fn groups_of(&self, label: Label) -> Vec<Label> {
        self.table().labels[label as usize].clone()
    }

    /// Takes the bursts apart, and gives the agents back their own names. A burst says nothing of fairness, so a
    /// loop of them proves nothing.
    fn single_steps(&self, trace: &Trace<u64>) -> Option<Trace<Step>> {
        let Collapser { system, ownership } = self.context;
        trace.loop_from.is_none_or(|from| from == trace.steps.len()).then_some(())?;
        let (mut scratch, mut from, mut steps) = (Scratch::default(), Vec::new(), Vec::new());
        let mut real: Vec<HomeId> = (0..ownership.homes.len()).collect();
        for to in trace.steps.iter().map(|id| self.state(*id)) {
            let (path, moved) = self.burst_between(&mut scratch, &from, &to)?;
            let rename = |instance: &Instance| ownership.image(instance, |home| real[home]);
            for (label, state) in path {
                let Step { instance, transition, target } = system.step(&scratch.layout, label, &state);
                steps.push(Step {
                    instance: instance.renamed(&rename),
                    transition,
                    target: target.renamed(system.model, &rename),
                });
            }
            real.clone().into_iter().zip(moved).for_each(|(own, position)| real[position] = own);
            from = to;
        }
        Some(Trace { loop_from: trace.loop_from.map(|_| steps.len()), steps })
    }
}

impl System for Reduced<'_> {
    type Atom = Atom;
    type Quantity = Quantity;
    type Plan = ();
    type Scratch = Scratch;
    /// The number of the state that it leads to.
    type Step = u64;

    fn initial(&self) -> Vec<u32> {
        vec![0]
    }

    fn slots(&self) -> Vec<SlotWidth> {
        vec![SlotWidth { bits: u32::BITS, proved: true }]
    }

    fn groups(&self) -> Vec<Footprint> {
        Vec::new()
    }

    fn plan(&self, _: &Layout) {}

    fn expand(&self, (): &(), scratch: &mut Scratch, batch: &mut Batch) -> Result<(), Blocked> {
        for &id in &batch.states {
            if self.table().edges.get(id as usize).is_none_or(Option::is_none) {
                self.work_out(scratch, id).map_err(Blocked::Limit)?;
            }
            for (target, label) in self.table().edges[id as usize].iter().flatten() {
                batch.successors.push((*target).into());
                batch.labels.push(*label);
            }
            batch.ends.push(batch.labels.len() as u32);
        }
        Ok(())
    }

    fn holds(&self, (): &(), scratch: &mut Scratch, atom: &Atom, batch: &Batch) -> u64 {
        if batch.dead() == 0 && matches!(atom, Atom::Dead | Atom::Stranded(_) | Atom::Faulted) {
            return 0;
        }
        self.spell_out(scratch, batch);
        self.objects().holds(&scratch.layout, &mut scratch.inner, atom, &scratch.batch)
    }

    fn measure(&self, (): &(), scratch: &mut Scratch, quantity: &Quantity, batch: &Batch) -> [i64; BATCH] {
        self.spell_out(scratch, batch);
        self.objects().measure(&scratch.layout, &mut scratch.inner, quantity, &scratch.batch)
    }

    fn step(&self, (): &(), _: Label, successor: &[u64]) -> u64 {
        successor[0]
    }

    fn fairness_class(&self, _: Label) -> Option<u32> {
        None
    }

    fn transition_of(&self, _: Label) -> usize {
        0
    }

    fn transitions(&self) -> usize {
        1
    }
}
