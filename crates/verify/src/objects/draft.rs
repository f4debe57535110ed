//! A packed state that a step is changing. A short one is copied freely, and stays in registers.

use crate::layout::Field;
use crate::system::Blocked;

pub trait Draft: Clone {
    fn of(state: &[u64]) -> Self;
    fn words(&mut self) -> &mut [u64];

    #[inline(always)]
    fn get(&mut self, field: Field) -> u32 {
        field.get(self.words())
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: u32) {
        field.set(self.words(), value);
    }
}

impl Draft for u64 {
    fn of(state: &[u64]) -> Self {
        state[0]
    }

    fn words(&mut self) -> &mut [u64] {
        std::slice::from_mut(self)
    }

    #[inline(always)]
    fn get(&mut self, field: Field) -> u32 {
        (*self >> field.shift) as u32 & field.mask
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: u32) {
        *self = *self & !field.place(field.mask) | field.place(value);
    }
}

impl Draft for [u64; 2] {
    fn of(state: &[u64]) -> Self {
        [state[0], state[1]]
    }

    fn words(&mut self) -> &mut [u64] {
        self
    }

    #[inline(always)]
    fn get(&mut self, field: Field) -> u32 {
        Draft::get(&mut if field.word == 0 { self[0] } else { self[1] }, field)
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: u32) {
        let mut changed = *self;
        changed.iter_mut().for_each(|word| word.set(field, value));
        *self = if field.word == 0 { [changed[0], self[1]] } else { [self[0], changed[1]] };
    }
}

impl<A: smallvec::Array<Item = u64>> Draft for smallvec::SmallVec<A> {
    fn of(state: &[u64]) -> Self {
        Self::from_slice(state)
    }

    fn words(&mut self) -> &mut [u64] {
        self
    }
}

#[inline(always)]
pub fn write(draft: &mut impl Draft, slot: u32, field: Field, value: u32) -> Result<(), Blocked> {
    if value > field.mask {
        return Err(Blocked::Narrow { slot: slot as usize, value });
    }
    draft.set(field, value);
    Ok(())
}
