//! Finds a stored state by its hash.
//!
//! The table is open-addressed. An entry is a state's number plus one, with bits of its hash, the tag, in the
//! space left over. A probe starts at a bucket, whose entries are looked at together.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::array::States;
use super::processor::{BUCKET, Intent, empty_or_tagged, prefetch};
use super::store::{Lease, StateId};
use crate::layout::bits_for;

/// How many lookups ahead the table is prefetched: enough to wait for a core that shares no cache with this one.
const AHEAD: usize = 128;

/// The store's arrays and sizes, copied so that they stay in registers.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    states: States<'a>,
    entries: &'a [AtomicU32],
    /// The bits of an entry that hold a number.
    mask: u32,
}

/// One thread's room for looking up a batch.
#[derive(Default)]
pub struct Lookups {
    probes: Vec<Probe>,
    /// The positions in the batch of the states that may be new.
    doubtful: Vec<usize>,
}

/// How far a state's probe has got, and the entry that it has found there.
#[derive(Clone, Copy, Default)]
struct Probe {
    hash: u64,
    at: u32,
    entry: u32,
}

#[inline(always)]
fn hash(state: &[u64]) -> u64 {
    let folded = state.iter().fold(0x2545_f491_4f6c_dd1d, |hash, word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    });
    folded.wrapping_mul(0xd6e8_feb8_6659_fd93)
}

impl<'a> Table<'a> {
    /// The entries must be whole buckets, and never all in use.
    #[inline(always)]
    pub fn new(states: States<'a>, entries: &'a [AtomicU32]) -> Self {
        debug_assert!(entries.len().is_multiple_of(BUCKET));
        Self { states, entries, mask: u32::MAX >> (u32::BITS - bits_for(entries.len() as u32)) }
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (((hash >> 32) * self.entries.len() as u64) >> 32) as usize / BUCKET * BUCKET
    }

    #[inline(always)]
    fn tag(self, hash: u64) -> u32 {
        hash as u32 & !self.mask
    }

    #[inline(always)]
    fn after(self, at: usize) -> usize {
        if at + 1 == self.entries.len() { 0 } else { at + 1 }
    }

    /// An empty entry gives 0.
    #[inline(always)]
    fn number(self, entry: u32) -> usize {
        (entry & self.mask).saturating_sub(1) as usize
    }

    /// Takes a probe from its home to the first entry that is empty or has its tag.
    #[inline(always)]
    fn first_stop(self, Probe { hash, at, .. }: Probe) -> Probe {
        let (buckets, mut at) = (self.entries.as_chunks::<BUCKET>().0, at as usize / BUCKET);
        loop {
            let stops = empty_or_tagged(&buckets[at], !self.mask, self.tag(hash));
            if stops != 0 {
                let first = stops.trailing_zeros() as usize;
                return Probe {
                    hash,
                    at: (at * BUCKET + first) as u32,
                    entry: buckets[at][first].load(Acquire),
                };
            }
            at = if at + 1 == buckets.len() { 0 } else { at + 1 };
        }
    }

    /// The state's number and entry, or the empty entry at which the probe ended.
    #[inline(always)]
    fn go_on(self, state: &[u64], Probe { hash, at, .. }: Probe) -> Result<(StateId, usize), usize> {
        let mut at = at as usize;
        loop {
            let entry = self.entries[at].load(Acquire);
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
        self.entries[at].compare_exchange(0, self.tag(hash) | (id as u32 + 1), Release, Relaxed).is_ok()
    }

    /// Starts a probe for each state, while the buckets of later ones are on their way from memory.
    #[inline(always)]
    fn start_probes<'p>(
        self,
        states: &[u64],
        probes: &'p mut Vec<Probe>,
        intent: Intent,
        mut visit: impl FnMut(usize, Probe),
    ) -> &'p [Probe] {
        let states = states.chunks_exact(self.states.words);
        let count = states.len();
        probes.resize(probes.len().max(count + AHEAD), Probe::default());
        let probes = &mut probes[..count + AHEAD];
        for (probe, state) in probes.iter_mut().zip(states) {
            probe.hash = hash(state);
            probe.at = self.home(probe.hash) as u32;
        }
        let fetch = |probe: &Probe| prefetch(self.entries, probe.at as usize, intent);
        probes[..count.min(AHEAD)].iter().for_each(fetch);
        for position in 0..count {
            fetch(&probes[position + AHEAD]);
            probes[position] = self.first_stop(probes[position]);
            visit(position, probes[position]);
        }
        &probes[..count]
    }

    #[inline(always)]
    fn prefetch_state(self, probe: Probe) {
        self.states.prefetch(self.number(probe.entry));
    }

    /// Adds the states that are new. They get the numbers of the lease, which is renewed when it is used up.
    ///
    /// The known ones are sifted out first, without a branch. The entries of the others can then be taken
    /// from other cores' caches ahead of time.
    #[inline(always)]
    pub fn insert<E>(
        self,
        states: &[u64],
        Lookups { probes, doubtful }: &mut Lookups,
        lease: &mut Lease,
        mut renew: impl FnMut() -> Result<Lease, E>,
    ) -> Result<(), E> {
        let probes = self.start_probes(states, probes, Intent::Read, |_, probe| self.prefetch_state(probe));
        let (words, mut count) = (self.states.words, 0);
        doubtful.resize(doubtful.len().max(probes.len()), 0);
        let doubtful = &mut doubtful[..];
        for (position, (probe, state)) in probes.iter().zip(states.chunks_exact(words)).enumerate() {
            doubtful[count] = position;
            count += usize::from((probe.entry == 0) | !self.states.is(self.number(probe.entry), state));
        }
        let fetch = |position: &usize| prefetch(self.entries, probes[*position].at as usize, Intent::Write);
        let doubtful = &doubtful[..count];
        doubtful.iter().take(AHEAD).for_each(fetch);
        for (index, &position) in doubtful.iter().enumerate() {
            doubtful.get(index + AHEAD).into_iter().for_each(fetch);
            let (state, mut probe) = (&states[position * words..][..words], probes[position]);
            while let Err(empty) = self.go_on(state, probe) {
                if lease.start == lease.end {
                    *lease = renew()?;
                }
                self.states.write(lease.start, state);
                if self.claim(empty, probe.hash, lease.start) {
                    lease.start += 1;
                    break;
                }
                // Another thread took the entry, perhaps for this very state.
                probe.at = empty as u32;
            }
        }
        Ok(())
    }

    /// Looks up each state, in order.
    #[inline(always)]
    pub fn find(self, states: &[u64], lookups: &mut Lookups, mut found: impl FnMut(Option<StateId>)) {
        let probes = self
            .start_probes(states, &mut lookups.probes, Intent::Read, |_, probe| self.prefetch_state(probe));
        for (probe, state) in probes.iter().zip(states.chunks_exact(self.states.words)) {
            found(self.go_on(state, *probe).ok().map(|(id, _)| id));
        }
    }

    /// Makes entries for states that have none, and whose numbers start at `first`.
    #[inline(always)]
    pub fn index(self, first: usize, states: &[u64]) {
        self.start_probes(states, &mut Vec::new(), Intent::Write, |position, probe| {
            let mut at = probe.at as usize;
            while !self.claim(at, probe.hash, first + position) {
                at = self.after(at);
            }
        });
    }

    /// Gives a stored state another number, while no other thread is at work.
    pub fn renumber(self, state: &[u64], id: usize) {
        let hash = hash(state);
        let (_, at) = self
            .go_on(state, Probe { hash, at: self.home(hash) as u32, entry: 0 })
            .expect("a stored state has an entry");
        self.states.write(id, state);
        self.entries[at].store(self.tag(hash) | (id as u32 + 1), Relaxed);
    }
}
