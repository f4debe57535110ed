//! An exact set of packed states, numbered in the order of arrival, that threads fill without locks.
//!
//! The states lie in one array. An open-addressed table of 32-bit entries finds them: an entry is a
//! state's number plus one, with bits of its hash in the space left over. A thread writes a state
//! under a number that it has leased, and only then publishes the entry.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rayon::prelude::*;

use super::array::{StateArray, States};
use super::block::{Block, HUGE_PAGE, prefetch};
use crate::layout::{Layout, bits_for};
use crate::system::for_width;
use crate::{Budget, Limit};

pub type StateId = u32;

/// Numbers that one thread may give to new states.
pub type Lease = Range<usize>;

const LEASE: usize = 256;
/// How many lookups ahead the table is prefetched.
const AHEAD: usize = 16;
const FIRST_TABLE: usize = 1 << 12;
/// A smaller table grows fourfold; a larger one by half, since its memory matters more than its time.
const LARGE_TABLE: usize = 1 << 20;

pub struct Store {
    states: StateArray,
    table: Block<AtomicU32>,
    capacity: usize,
    leased: Padded,
}

/// Keeps the one counter that changes off the cache line that every lookup reads.
#[repr(align(128))]
struct Padded(AtomicUsize);

/// The store must grow before it takes another state.
pub struct Full;

/// The store's arrays and sizes, copied so that they stay in registers.
#[derive(Clone, Copy)]
struct View<'a> {
    states: States<'a>,
    table: &'a [AtomicU32],
    /// The bits of an entry that hold a number.
    mask: u32,
}

#[inline(always)]
fn hash(state: &[u64]) -> u64 {
    let folded = state.iter().fold(0x2545_f491_4f6c_dd1d, |hash, word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    });
    folded.wrapping_mul(0xd6e8_feb8_6659_fd93)
}

impl View<'_> {
    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (((hash >> 32) * self.table.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn tag(self, hash: u64) -> u32 {
        hash as u32 & !self.mask
    }

    #[inline(always)]
    fn after(self, at: usize) -> usize {
        if at + 1 == self.table.len() { 0 } else { at + 1 }
    }

    /// The state's number and entry, or the empty entry at which the probe ended.
    #[inline(always)]
    fn probe(self, state: &[u64], hash: u64, mut at: usize) -> Result<(StateId, usize), usize> {
        loop {
            let entry = self.table[at].load(Acquire);
            if entry == 0 {
                return Err(at);
            }
            if entry & !self.mask == self.tag(hash) {
                let id = (entry & self.mask) - 1;
                if self.states.is(id as usize, state) {
                    return Ok((id, at));
                }
            }
            at = self.after(at);
        }
    }

    #[inline(always)]
    fn claim(self, at: usize, hash: u64, id: usize) -> bool {
        self.table[at].compare_exchange(0, self.tag(hash) | (id as u32 + 1), Release, Relaxed).is_ok()
    }

    /// Visits each state with its hash, while the entries of later ones are on their way from memory.
    #[inline(always)]
    fn pipelined<E>(
        self,
        states: &[u64],
        hashes: &mut Vec<u64>,
        mut visit: impl FnMut(&[u64], u64) -> Result<(), E>,
    ) -> Result<(), E> {
        hashes.clear();
        hashes.extend(states.chunks_exact(self.states.words).map(hash));
        hashes.extend([0; AHEAD]);
        hashes[..AHEAD].iter().for_each(|hash| prefetch(self.table, self.home(*hash)));
        for ((state, hash), later) in
            states.chunks_exact(self.states.words).zip(&*hashes).zip(&hashes[AHEAD..])
        {
            prefetch(self.table, self.home(*later));
            visit(state, *hash)?;
        }
        Ok(())
    }
}

impl Store {
    pub fn new(layout: &Layout) -> Result<Self, Limit> {
        let (states, table) = (StateArray::new(layout, LEASE)?, Block::zeroed(FIRST_TABLE)?);
        Ok(Self { states, table, capacity: LEASE, leased: Padded(AtomicUsize::new(0)) })
    }

    #[inline(always)]
    fn view<const W: usize>(&self) -> View<'_> {
        let mask = u32::MAX >> (u32::BITS - bits_for(self.table.len() as u32));
        View { states: self.states.view::<W>(), table: &self.table, mask }
    }

    /// The number of states, once the leases are settled; until then a little more.
    pub fn len(&self) -> usize {
        self.leased.0.load(Relaxed)
    }

    /// Appends the packed states with these numbers.
    pub fn read(&self, ids: Range<usize>, out: &mut Vec<u64>) {
        self.states.view::<0>().read(ids, out);
    }

    pub fn state(&self, id: StateId) -> Vec<u64> {
        let mut state = Vec::with_capacity(self.states.words);
        self.read(id as usize..id as usize + 1, &mut state);
        state
    }

    fn lease(&self) -> Result<Lease, Full> {
        // A lease ends at a multiple of its size, so that no two threads write to one word of the array.
        let end = |start: usize| (start + 1).next_multiple_of(LEASE);
        let extend = |start: usize| Some(end(start)).filter(|end| *end <= self.capacity);
        let start = self.leased.0.fetch_update(Relaxed, Relaxed, extend).map_err(|_| Full)?;
        Ok(start..end(start))
    }

    /// Adds the states that are new. After `Full`, the same call can be repeated.
    pub fn insert(&self, states: &[u64], hashes: &mut Vec<u64>, lease: &mut Lease) -> Result<(), Full> {
        for_width!(self.states.words, self.insert_as(states, hashes, lease))
    }

    fn insert_as<const W: usize>(
        &self,
        states: &[u64],
        hashes: &mut Vec<u64>,
        lease: &mut Lease,
    ) -> Result<(), Full> {
        let view = self.view::<W>();
        view.pipelined(states, hashes, |state, hash| {
            let mut from = view.home(hash);
            while let Err(empty) = view.probe(state, hash, from) {
                if lease.start == lease.end {
                    *lease = self.lease()?;
                }
                view.states.write(lease.start, state);
                if view.claim(empty, hash, lease.start) {
                    lease.start += 1;
                    break;
                }
                // Another thread took the entry, perhaps for this very state.
                from = empty;
            }
            Ok(())
        })
    }

    /// Adds states when no other thread does, and grows as needed.
    pub fn insert_alone(
        &mut self,
        states: &[u64],
        hashes: &mut Vec<u64>,
        budget: &Budget,
    ) -> Result<(), Limit> {
        loop {
            let mut lease = 0..0;
            let inserted = self.insert(states, hashes, &mut lease);
            self.settle(&mut [lease]);
            match inserted {
                Ok(()) => return Ok(()),
                Err(Full) => self.grow(budget)?,
            }
        }
    }

    /// Looks up each state, in order.
    pub fn find(&self, states: &[u64], hashes: &mut Vec<u64>, found: impl FnMut(Option<StateId>)) {
        for_width!(self.states.words, self.find_as(states, hashes, found));
    }

    fn find_as<const W: usize>(
        &self,
        states: &[u64],
        hashes: &mut Vec<u64>,
        mut found: impl FnMut(Option<StateId>),
    ) {
        let view = self.view::<W>();
        let Ok(()) = view.pipelined::<std::convert::Infallible>(states, hashes, |state, hash| {
            found(view.probe(state, hash, view.home(hash)).ok().map(|(id, _)| id));
            Ok(())
        });
    }

    /// Takes back the unused numbers, and renumbers the newest states to close the gaps.
    pub fn settle(&mut self, leases: &mut [Lease]) {
        let leased = self.len();
        let len = leased - leases.iter().map(Lease::len).sum::<usize>();
        if leases.iter().any(|lease| !lease.is_empty() && lease.start < len) {
            let view = self.view::<0>();
            let gaps = leases.iter().flat_map(Lease::clone).filter(|id| *id < len);
            let strays = (len..leased).filter(|id| !leases.iter().any(|lease| lease.contains(id)));
            let mut state = Vec::new();
            for (gap, stray) in gaps.zip(strays) {
                state.clear();
                self.read(stray..stray + 1, &mut state);
                let hash = hash(&state);
                let (_, at) = view.probe(&state, hash, view.home(hash)).expect("a stored state has an entry");
                view.states.write(gap, &state);
                view.table[at].store(view.tag(hash) | (gap as u32 + 1), Relaxed);
            }
        }
        leases.fill(0..0);
        *self.leased.0.get_mut() = len;
    }

    /// Makes room for more states, if the budget allows. The leases must be settled.
    pub fn grow(&mut self, budget: &Budget) -> Result<(), Limit> {
        let least = self.len() + LEASE * rayon::current_num_threads();
        let free =
            (budget.free_bytes() as usize).saturating_sub(if self.len() > 1 << 15 { HUGE_PAGE } else { 0 });
        let states_in = |bytes: usize| bytes / self.states.stride * 8;
        let affordable = |entries: usize| {
            let table = size_of::<u32>() * (entries - self.table.len());
            free.checked_sub(table).map_or(0, |left| self.len().saturating_add(states_in(left.min(1 << 48))))
        };
        // A table is filled beyond four fifths only when memory has no room for a larger one.
        let mut entries = self.table.len();
        while entries / 5 * 4 < least && entries < u32::MAX as usize {
            entries =
                (if entries < LARGE_TABLE { entries * 4 } else { entries / 2 * 3 }).min(u32::MAX as usize);
        }
        let roomy = ((entries / 5 * 4).min(affordable(entries)), entries);
        let crowded = ((self.table.len() / 10 * 9).min(affordable(self.table.len())), self.table.len());
        let (capacity, entries) = if roomy.0 >= least { roomy } else { crowded };
        if capacity < least {
            return Err(Limit::Memory);
        }
        // Growing in steps lets the budget see what else has grown meanwhile.
        let wanted = budget.max_states.map_or(usize::MAX, |most| most.saturating_add(1) as usize);
        let capacity = capacity.min(wanted.min(self.len() + states_in((free / 4).min(64 << 20))).max(least));
        self.states.grow(capacity)?;
        if entries > self.table.len() {
            self.reindex(Block::zeroed(entries)?);
        }
        self.capacity = capacity;
        Ok(())
    }

    /// Rewrites every state in a wider layout. The numbers stay.
    pub fn repack(&mut self, old: &Layout, new: &Layout, budget: &Budget) -> Result<(), Limit> {
        let capacity = self.len() + LEASE;
        budget.afford(capacity * new.bits() / 8)?;
        let states = StateArray::new(new, capacity)?;
        self.in_parts(budget, |ids, packed| {
            let mut state = vec![0; new.words];
            for (id, before) in ids.zip(packed.chunks_exact(old.words)) {
                new.pack(old.values(before), &mut state);
                states.view::<0>().write(id, &state);
            }
        })?;
        let table = Block::zeroed(self.table.len())?;
        (self.states, self.capacity) = (states, capacity.min(self.capacity));
        self.reindex(table);
        Ok(())
    }

    /// Not interrupted, since the states found so far must stay findable for their traces.
    fn reindex(&mut self, empty: Block<AtomicU32>) {
        // The new table is untouched until the old one is gone, so the two never count together.
        self.table = empty;
        let index =
            |ids: Range<usize>, states: &[u64]| for_width!(self.states.words, self.index(ids.start, states));
        self.in_parts(&Budget::default(), index).expect("an empty budget sets no limit");
    }

    fn index<const W: usize>(&self, mut id: usize, states: &[u64]) {
        let view = self.view::<W>();
        let Ok(()) = view.pipelined::<std::convert::Infallible>(states, &mut Vec::new(), |_, hash| {
            let mut at = view.home(hash);
            while !view.claim(at, hash, id) {
                at = view.after(at);
            }
            id += 1;
            Ok(())
        });
    }

    fn in_parts(&self, budget: &Budget, work: impl Fn(Range<usize>, &[u64]) + Sync) -> Result<(), Limit> {
        let part = (4096 / self.states.words).max(1).next_multiple_of(LEASE);
        (0..self.len().div_ceil(part)).into_par_iter().try_for_each(|index| {
            let (ids, mut states) = (index * part..self.len().min((index + 1) * part), Vec::new());
            self.read(ids.clone(), &mut states);
            work(ids, &states);
            budget.poll()
        })
    }
}
