//! An exact set of packed states, numbered in the order of arrival, that threads fill without locks.
//!
//! The states lie in one array, and a `Table` finds them. A thread writes a state under a number that it has
//! leased, and only then publishes the entry.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rayon::prelude::*;

use super::array::StateArray;
use super::block::{Block, HUGE_PAGE};
use super::processor::BUCKET;
use super::table::{Lookups, Table};
use crate::layout::Layout;
use crate::system::for_width;
use crate::{Budget, Limit};

pub type StateId = u32;

/// Numbers that one thread may give to new states.
pub type Lease = Range<usize>;

pub const LEASE: usize = 256;
const FIRST_TABLE: usize = 1 << 12;
/// A smaller table grows fourfold; a larger one by half, since its memory matters more than its time.
const LARGE_TABLE: usize = 1 << 20;
const LARGEST_TABLE: usize = u32::MAX as usize / BUCKET * BUCKET;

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

impl Store {
    pub fn new(layout: &Layout) -> Result<Self, Limit> {
        let (states, table) = (StateArray::new(layout, LEASE)?, Block::zeroed(FIRST_TABLE)?);
        Ok(Self { states, table, capacity: LEASE, leased: Padded(AtomicUsize::new(0)) })
    }

    #[inline(always)]
    fn view<const W: usize>(&self) -> Table<'_> {
        Table::new(self.states.view::<W>(), &self.table)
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
        self.states.touch(end(start));
        Ok(start..end(start))
    }

    /// Adds the states that are new, and tells where each new lease starts. After `Full`, the same call can be repeated.
    pub fn insert(
        &self,
        states: &[u64],
        lookups: &mut Lookups,
        lease: &mut Lease,
        leased: &dyn Fn(usize),
    ) -> Result<(), Full> {
        for_width!(self.states.words, self.insert_as(states, lookups, lease, leased))
    }

    fn insert_as<const W: usize>(
        &self,
        states: &[u64],
        lookups: &mut Lookups,
        lease: &mut Lease,
        leased: &dyn Fn(usize),
    ) -> Result<(), Full> {
        self.view::<W>().insert(states, lookups, lease, || self.lease().inspect(|new| leased(new.start)))
    }

    /// Adds states when no other thread does, and grows as needed.
    pub fn insert_alone(
        &mut self,
        states: &[u64],
        lookups: &mut Lookups,
        budget: &Budget,
    ) -> Result<(), Limit> {
        loop {
            let mut lease = 0..0;
            let inserted = self.insert(states, lookups, &mut lease, &|_| {});
            self.settle(&mut [lease]);
            match inserted {
                Ok(()) => return Ok(()),
                Err(Full) => self.grow(budget)?,
            }
        }
    }

    /// Looks up each state, in order.
    pub fn find(&self, states: &[u64], lookups: &mut Lookups, found: impl FnMut(Option<StateId>)) {
        for_width!(self.states.words, self.find_as(states, lookups, found));
    }

    fn find_as<const W: usize>(
        &self,
        states: &[u64],
        lookups: &mut Lookups,
        found: impl FnMut(Option<StateId>),
    ) {
        self.view::<W>().find(states, lookups, found);
    }

    /// Takes back the unused numbers, and renumbers the newest states to close the gaps.
    pub fn settle(&mut self, leases: &mut [Lease]) {
        let leased = self.len();
        let len = leased - leases.iter().map(Lease::len).sum::<usize>();
        if leases.iter().any(|lease| !lease.is_empty() && lease.start < len) {
            let gaps = leases.iter().flat_map(Lease::clone).filter(|id| *id < len);
            let strays = (len..leased).filter(|id| !leases.iter().any(|lease| lease.contains(id)));
            let mut state = Vec::new();
            for (gap, stray) in gaps.zip(strays) {
                state.clear();
                self.read(stray..stray + 1, &mut state);
                self.view::<0>().renumber(&state, gap);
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
        while entries / 5 * 4 < least && entries < LARGEST_TABLE {
            let more = if entries < LARGE_TABLE { entries * 4 } else { entries / 2 * 3 };
            entries = more.min(LARGEST_TABLE).next_multiple_of(BUCKET);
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
            // The new table is untouched until the old one is gone, so the two never count together.
            self.table = Block::zeroed(entries)?;
            self.table.touch();
            self.reindex();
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
            (ids.start..=ids.end).step_by(LEASE).for_each(|id| states.touch(id));
            let mut state = vec![0; new.words];
            for (id, before) in ids.zip(packed.chunks_exact(old.words)) {
                new.pack(old.values(before), &mut state);
                states.view::<0>().write(id, &state);
            }
        })?;
        (self.states, self.capacity) = (states, capacity.min(self.capacity));
        self.table.par_chunks(1 << 15).flatten_iter().for_each(|entry| entry.store(0, Relaxed));
        self.reindex();
        Ok(())
    }

    /// Fills an empty table. Not interrupted, since the states found so far must stay findable for their traces.
    fn reindex(&self) {
        let index =
            |ids: Range<usize>, states: &[u64]| for_width!(self.states.words, self.index(ids.start, states));
        self.in_parts(&Budget::default(), index).expect("an empty budget sets no limit");
    }

    fn index<const W: usize>(&self, first: usize, states: &[u64]) {
        self.view::<W>().index(first, states);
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

#[cfg(test)]
mod tests {
    use rustc_hash::FxHashSet;

    use super::*;
    use crate::layout::SlotWidth;

    /// They differ in the first slot or the last, and are often the state of all zeros, which an empty array seems to hold.
    fn random_states(layout: &Layout, count: usize, random: &mut fastrand::Rng) -> Vec<u64> {
        let mut states = vec![0; count * layout.words];
        for state in states.chunks_mut(layout.words) {
            let most = 1 << random.u32(..9);
            layout.fields[0].set(state, random.u32(..most));
            layout.fields[layout.fields.len() - 1].set(state, random.u32(..most));
        }
        states
    }

    fn insert_at_once(store: &mut Store, batches: &[Vec<u64>], lookups: &mut [Lookups]) {
        loop {
            let mut leases = vec![0..0; batches.len()];
            let tasks = (batches, &mut *lookups, &mut leases).into_par_iter();
            let is_done = tasks
                .try_for_each(|(batch, lookups, lease)| store.insert(batch, lookups, lease, &|_| {}))
                .is_ok();
            store.settle(&mut leases);
            if is_done {
                break;
            }
            store.grow(&Budget::default()).unwrap();
        }
    }

    #[test]
    fn threads_store_each_state_once_and_find_nothing_else() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for slots in [2, 7, 8, 15, 30] {
            let layout = Layout::new(vec![SlotWidth { bits: 9, proved: true }; slots], &[]);
            let (mut store, mut expected) = (Store::new(&layout).unwrap(), FxHashSet::default());
            let mut random = fastrand::Rng::with_seed(slots as u64);
            let mut lookups: [Lookups; 3] = Default::default();
            for round in 0..150 {
                let [few, many] = [round, 1500].map(|count| random_states(&layout, count, &mut random));
                let asked = [&few[..], &many].concat();
                let mut states = asked.chunks(layout.words);
                store.find(&asked, &mut lookups[round % 3], |id| {
                    let state = states.next().unwrap();
                    assert_eq!(id.map(|id| store.state(id)).as_ref(), expected.get(state));
                });
                assert_eq!(states.next(), None);
                pool.install(|| insert_at_once(&mut store, &[many.clone(), many, few], &mut lookups));
                expected.extend(asked.chunks(layout.words).map(<[u64]>::to_vec));
                assert_eq!(store.len(), expected.len());
            }
            assert!(store.len() > 4 * FIRST_TABLE, "the table is to grow twice");
        }
    }
}
