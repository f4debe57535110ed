//! The numbering that all threads share: of cells, their contents, instances, groups and faults.
//!
//! Value 0 of a slot is what its cell holds at the start, so a slot that never changes takes no room.

use std::sync::Arc;

use colloquy_model::kernel::{
    Cell, Contents, Fault, Instance, Marking, Model, Party, PlaceId, PlaceKind, ThreadId, TransitionId, Value,
};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Budget, Limit};

/// Slot 0 is 0, or one more than the number of the fault that ended the run.
pub const FAULT_SLOT: u32 = 0;

/// Without a limit from the user, growth beyond these ends the search.
const MORE_TOKENS: u64 = 1000;
const MORE_PARTS: u64 = 4000;
const VALUES: usize = 250_000;
const SIBLINGS: u64 = 200;

type Set<T> = IndexSet<T, FxBuildHasher>;

/// What may wait for ever.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Waiter {
    Party(Party),
    /// Something that an agent has yet to do.
    Duty(Instance, Value),
}

/// Why a model's states may never end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Growth {
    /// The place, with the most that it has been seen to hold.
    Place(Cell, Contents),
    /// There are ever more instances like this one.
    Instances(Instance),
    /// A step passed a limit of the kernel.
    Step(Fault),
}

#[derive(Default)]
pub struct Slot {
    pub values: Set<Arc<Contents>>,
    /// Edits that some thread has worked out: for each value, from twice a position in `kinds_of_edit` (plus
    /// one for taking), to the new value. Those of one value are mostly asked for together.
    edited: Vec<FxHashMap<u32, u32>>,
    kinds_of_edit: Set<(Value, u32)>,
    /// The largest contents so far, by `extent`; and that extent at the last two checkpoints.
    largest: (u64, u32),
    earlier: [u64; 2],
}

#[derive(Default)]
pub struct Registry {
    /// Slot `n` is entry `n - 1`.
    pub slots: IndexMap<Cell, Slot, FxBuildHasher>,
    pub instances: Set<Instance>,
    pub groups: Set<(Instance, TransitionId)>,
    pub threads: Set<(Instance, ThreadId)>,
    pub parties: Set<Waiter>,
    pub faults: Set<Fault>,
    /// Of the faults that steps have really met.
    pub least_error: Option<Fault>,
    pub culprit: Option<Growth>,
    interned: usize,
}

fn parts(contents: &Contents) -> u64 {
    contents.0.iter().map(|(token, _)| u64::from(token.size())).sum()
}

fn magnitude(value: &Value) -> u64 {
    match value {
        Value::Int(number) | Value::Duration(number) => number.unsigned_abs(),
        Value::Float(number) => number.0.abs() as u64,
        _ => value.parts().iter().map(magnitude).max().unwrap_or(0),
    }
}

/// A measure that has no bound if the contents have none.
fn extent(contents: &Contents, finite: bool) -> u64 {
    let largest = contents.0.iter().filter(|_| !finite).map(|(token, _)| magnitude(token)).max();
    (contents.count() + parts(contents)).saturating_add(largest.unwrap_or(0))
}

impl Registry {
    pub fn new(initial: &Marking) -> Self {
        let mut registry = Self::default();
        initial.cells.iter().for_each(|(cell, contents)| _ = registry.add_slot(cell, contents.clone()));
        registry
    }

    fn add_slot(&mut self, cell: &Cell, initial: Contents) -> u32 {
        self.instances.insert(cell.owner.clone());
        self.slots
            .insert(cell.clone(), Slot { values: Set::from_iter([Arc::new(initial)]), ..Slot::default() });
        self.slots.len() as u32
    }

    pub fn slot(&mut self, cell: &Cell) -> u32 {
        self.slots
            .get_index_of(cell)
            .map_or_else(|| self.add_slot(cell, Contents::default()), |index| index as u32 + 1)
    }

    /// A fixed value of an instance that exists from the start.
    pub fn constant(&self, model: &Model, cell: &Cell) -> Option<&Value> {
        let slot = self
            .slots
            .get(cell)
            .filter(|_| model[cell.place].kind == PlaceKind::Fixed && cell.owner.is_initial())?;
        slot.values[0].0.first().map(|(value, _)| value)
    }

    pub fn cell(&self, slot: u32) -> &Cell {
        self.slots.get_index(slot as usize - 1).expect("slots are never removed").0
    }

    pub fn contents(&self, slot: u32, value: u32) -> &Arc<Contents> {
        &self.slots[slot as usize - 1].values[value as usize]
    }

    /// The slot's value after some copies of a token are added, or (if negative) taken.
    pub fn edit(
        &mut self,
        model: &Model,
        (slot, value): (u32, u32),
        token: &Value,
        copies: i64,
        budget: &Budget,
    ) -> Result<u32, Limit> {
        let (kind, own) = (model[self.cell(slot).place].kind, &mut self.slots[slot as usize - 1]);
        let edit = own.kinds_of_edit.insert_full((token.clone(), copies.unsigned_abs() as u32)).0 as u32 * 2
            + u32::from(copies < 0);
        if let Some(known) = own.edited.get(value as usize).and_then(|edits| edits.get(&edit)) {
            return Ok(*known);
        }
        let mut contents = Contents::clone(&own.values[value as usize]);
        if copies < 0 {
            contents.take(token, -copies as u32)
        } else {
            contents.put(kind, token, copies as u32)
        }
        let result = self.intern(model, slot, contents, budget)?;
        let own = &mut self.slots[slot as usize - 1];
        own.edited.resize_with(own.values.len(), Default::default);
        own.edited[value as usize].insert(edit, result);
        // In a bag, the opposite edit leads back.
        own.edited[result as usize].extend((kind != PlaceKind::Queue).then_some((edit ^ 1, value)));
        Ok(result)
    }

    /// Only contents that are new can be refused, so what has been expanded once can be expanded again.
    pub fn intern(
        &mut self,
        model: &Model,
        slot: u32,
        contents: Contents,
        budget: &Budget,
    ) -> Result<u32, Limit> {
        let (cell, slot) = self.slots.get_index_mut(slot as usize - 1).expect("slots are never removed");
        if let Some(value) = slot.values.get_index_of(&contents) {
            return Ok(value as u32);
        }
        let (initial, finite) = (&slot.values[0], model[cell.place].finite);
        let extent = extent(&contents, finite);
        let is_record = extent > slot.largest.0;
        if !budget.has_horizon() {
            if cell.place == PlaceId::EXISTS && !cell.owner.is_initial() && cell.owner.number() >= SIBLINGS {
                self.culprit = Some(Growth::Instances(cell.owner.clone()));
                return Err(Limit::Unbounded);
            }
            let swollen = contents.count() > initial.count() + MORE_TOKENS
                || !finite && parts(&contents) > parts(initial) + MORE_PARTS;
            if swollen || !finite && is_record && slot.values.len() > VALUES {
                self.culprit = Some(Growth::Place(cell.clone(), contents));
                return Err(Limit::Unbounded);
            }
        }
        let due = self.interned >> 14;
        self.interned += 16 + parts(&contents) as usize;
        if self.interned >> 14 != due {
            budget.afford(slot.values.len() * 96)?;
        }
        let value = slot.values.insert_full(Arc::new(contents)).0 as u32;
        if is_record {
            slot.largest = (extent, value);
        }
        Ok(value)
    }

    /// Called whenever the states have doubled.
    pub fn checkpoint(&mut self) {
        self.slots.values_mut().for_each(|slot| slot.earlier = [slot.earlier[1], slot.largest.0]);
    }

    /// What ended the search, or else the largest place among those that have grown lately.
    pub fn growth(&self) -> Option<Growth> {
        let growing =
            self.slots.iter().filter(|(_, slot)| slot.largest.0 > slot.earlier[0] && slot.largest.0 >= 32);
        let place = |(cell, slot): (&Cell, &Slot)| {
            Growth::Place(cell.clone(), Contents::clone(&slot.values[slot.largest.1 as usize]))
        };
        self.culprit.clone().or_else(|| growing.max_by_key(|(cell, slot)| (slot.largest.0, *cell)).map(place))
    }

    /// The marking whose slots have these values; missing ones are 0.
    pub fn marking(&self, mut values: impl Iterator<Item = u32>) -> Marking {
        let fault = values
            .next()
            .and_then(|fault| fault.checked_sub(1))
            .map(|fault| self.faults[fault as usize].clone());
        let cells =
            self.slots.iter().map(|(cell, slot)| (cell, &slot.values[values.next().unwrap_or(0) as usize]));
        let marked = cells.filter(|(_, contents)| !contents.0.is_empty());
        Marking {
            cells: marked.map(|(cell, contents)| (cell.clone(), Contents::clone(contents))).collect(),
            fault,
        }
    }
}
