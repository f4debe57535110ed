//! Packed states side by side, by number.
//!
//! A state shorter than a word takes only its own bits. Threads write at the same time, but each to its
//! own runs of 64 numbers, which start and end on word boundaries.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::block::Block;
use super::processor::{Intent, prefetch};
use crate::Limit;
use crate::layout::Layout;

pub struct StateArray {
    cells: Block<AtomicU64>,
    pub words: usize,
    /// The bits that one state takes.
    pub stride: usize,
}

/// The array and its sizes, copied so that they stay in registers.
#[derive(Clone, Copy)]
pub struct States<'a> {
    cells: &'a [AtomicU64],
    pub words: usize,
    stride: usize,
}

impl StateArray {
    pub fn new(layout: &Layout, capacity: usize) -> Result<Self, Limit> {
        let stride = layout.bits().max(1);
        Ok(Self { cells: Block::zeroed(cells_for(capacity, stride))?, words: layout.words, stride })
    }

    pub fn grow(&mut self, capacity: usize) -> Result<(), Limit> {
        self.cells.grow(cells_for(capacity, self.stride))
    }

    /// Gets the page of this state ready for writing, as `Block::touch` does for all. It changes nothing.
    pub fn touch(&self, id: usize) {
        let _either_way = self.cells[id * self.stride / 64].compare_exchange(0, 0, Relaxed, Relaxed);
    }

    /// `W` is the number of words in a state, or 0 if that is not known when compiling.
    #[inline(always)]
    pub fn view<const W: usize>(&self) -> States<'_> {
        States { cells: &self.cells, words: if W == 0 { self.words } else { W }, stride: self.stride }
    }
}

/// One more than needed, since a short state is always read as two words.
fn cells_for(capacity: usize, stride: usize) -> usize {
    (capacity * stride).div_ceil(64) + 1
}

impl States<'_> {
    #[inline(always)]
    fn short(self, id: usize) -> u64 {
        let bit = id * self.stride;
        let pair = &self.cells[bit / 64..][..2];
        let both = u128::from(pair[1].load(Relaxed)) << 64 | u128::from(pair[0].load(Relaxed));
        (both >> (bit % 64)) as u64 & u64::MAX >> (64 - self.stride)
    }

    #[inline(always)]
    fn long(&self, ids: Range<usize>) -> &[AtomicU64] {
        &self.cells[ids.start * self.words..ids.end * self.words]
    }

    #[inline(always)]
    pub fn prefetch(self, id: usize) {
        prefetch(self.cells, id * self.stride / 64, Intent::Read);
    }

    #[inline(always)]
    pub fn is(self, id: usize, state: &[u64]) -> bool {
        match self.words {
            1 => self.short(id) == state[0],
            _ => {
                let pairs = self.long(id..id + 1).iter().zip(state);
                pairs.fold(0, |difference, (cell, word)| difference | cell.load(Relaxed) ^ word) == 0
            }
        }
    }

    pub fn read(self, ids: Range<usize>, out: &mut Vec<u64>) {
        match self.words {
            1 => out.extend(ids.map(|id| self.short(id))),
            _ => out.extend(self.long(ids).iter().map(|cell| cell.load(Relaxed))),
        }
    }

    #[inline(always)]
    pub fn write(self, id: usize, state: &[u64]) {
        if self.words > 1 {
            return self
                .long(id..id + 1)
                .iter()
                .zip(state)
                .for_each(|(cell, word)| cell.store(*word, Relaxed));
        }
        let bit = id * self.stride;
        let change = u128::from(self.short(id) ^ state[0]) << (bit % 64);
        for (cell, flips) in self.cells[bit / 64..].iter().zip([change as u64, (change >> 64) as u64]) {
            // A word in which nothing changes may be another thread's.
            if flips != 0 {
                cell.store(cell.load(Relaxed) ^ flips, Relaxed);
            }
        }
    }
}
