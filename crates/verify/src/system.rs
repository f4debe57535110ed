//! The partitioned interface through which the engines see every model.
//!
//! A state is a vector of small integers, its slots. The steps fall into groups, and each group says
//! which slots it may read and write. States travel bit-packed, in batches of up to 64, so that a
//! condition on a whole batch is one word.

use crate::Limit;
use crate::layout::{Field, Layout, SlotWidth};

/// Names a step. Only the system knows what it means.
pub type Label = u32;

pub const BATCH: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}

/// Why a batch could not be expanded.
#[derive(Clone, Copy, Debug)]
pub enum Blocked {
    /// The slot must be wide enough for the value. The engine widens it and asks again.
    Narrow {
        slot: usize,
        value: u32,
    },
    Limit(Limit),
}

pub trait System: Sync {
    type Atom: Clone + Sync + Send;
    type Quantity: Clone + Sync + Send;
    /// Whatever depends on the layout. The threads share it.
    type Plan: Sync + Send;
    /// One thread's buffers and caches.
    type Scratch: Default + Send;

    /// A step as traces show it.
    type Step: Clone + Send + Sync;

    fn initial(&self) -> Vec<u32>;
    fn slots(&self) -> Vec<SlotWidth>;
    fn groups(&self) -> Vec<Footprint>;
    fn plan(&self, layout: &Layout) -> Self::Plan;

    /// A plan that takes steps backwards. It may give unreachable states, but is never blocked.
    fn plan_backwards(&self, _layout: &Layout) -> Option<Self::Plan> {
        None
    }

    /// Adds the steps of each state of the batch, always in the same order.
    fn expand(
        &self,
        plan: &Self::Plan,
        scratch: &mut Self::Scratch,
        batch: &mut Batch,
    ) -> Result<(), Blocked>;

    /// The states of the batch just expanded in which the atom holds, a bit for each.
    fn holds(&self, plan: &Self::Plan, scratch: &mut Self::Scratch, atom: &Self::Atom, batch: &Batch) -> u64;

    /// The quantity's value in each state of the batch.
    fn measure(
        &self,
        plan: &Self::Plan,
        scratch: &mut Self::Scratch,
        quantity: &Self::Quantity,
        batch: &Batch,
    ) -> [i64; BATCH];

    /// A value that the quantity is known never to pass.
    fn ceiling(&self, _quantity: &Self::Quantity) -> Option<i64> {
        None
    }

    fn step(&self, plan: &Self::Plan, label: Label, successor: &[u64]) -> Self::Step;

    /// Weak fairness: a class that stays enabled takes a step at some time. `None` for an unfair step.
    fn fairness_class(&self, label: Label) -> Option<u32>;

    /// The transition, in the modeller's sense, that a step belongs to.
    fn transition_of(&self, label: Label) -> usize;
    fn transitions(&self) -> usize;
}

#[derive(Default)]
pub struct Batch {
    /// The length of one packed state.
    pub words: usize,
    pub states: Vec<u64>,
    pub successors: Vec<u64>,
    pub labels: Vec<Label>,
    /// For each state, where its steps end in `labels`.
    pub ends: Vec<u32>,
}

impl Batch {
    pub fn reset(&mut self, words: usize) {
        self.words = words;
        self.states.clear();
        self.successors.clear();
        self.labels.clear();
        self.ends.clear();
    }

    /// A bit for each state of an expanded batch.
    pub fn all(&self) -> u64 {
        u64::MAX >> (BATCH - self.ends.len())
    }

    pub fn state(&self, index: usize) -> &[u64] {
        &self.states[index * self.words..][..self.words]
    }

    pub fn successor(&self, step: usize) -> &[u64] {
        &self.successors[step * self.words..][..self.words]
    }

    pub fn steps(&self, index: usize) -> std::ops::Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[index] as usize
    }

    /// Adds a term, computed from one slot, to each state's total.
    #[inline]
    pub fn accumulate(&self, totals: &mut [i64; BATCH], field: Field, mut term: impl FnMut(u32) -> i64) {
        let mut add =
            |(total, word): (&mut i64, &u64)| *total += term((word >> field.shift) as u32 & field.mask);
        match self.words {
            1 => totals.iter_mut().zip(&self.states).for_each(&mut add),
            words => {
                totals.iter_mut().zip(self.states[field.word as usize..].iter().step_by(words)).for_each(add)
            }
        }
    }

    /// The states that have no step.
    pub fn dead(&self) -> u64 {
        (0..self.ends.len()).fold(0, |dead, index| dead | u64::from(self.steps(index).is_empty()) << index)
    }
}

/// The positions of the set bits, lowest first.
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (bits != 0).then(|| {
            let lowest = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            lowest
        })
    })
}

/// Calls a function that is generic over the words in a state; 0 stands for "not known when compiling".
macro_rules! for_width {
    ($words:expr, $receiver:ident.$method:ident($($argument:expr),*)) => {
        match $words {
            1 => $receiver.$method::<1>($($argument),*),
            2 => $receiver.$method::<2>($($argument),*),
            3 => $receiver.$method::<3>($($argument),*),
            _ => $receiver.$method::<0>($($argument),*),
        }
    };
}
pub(crate) use for_width;
