//! What a search may spend, and why it stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Time,
    States,
    Memory,
    Interrupted,
    /// A place would hold more than 2^32 - 1 tokens.
    Tokens,
    /// One step, one value or one formula is larger than the kernel allows.
    Size,
    /// A counterexample was found, but it ignores a transition's strong fairness.
    StrongFairness,
    /// The model seems to have infinitely many states, and no limit was set that would end the search.
    Unbounded,
    /// The answer depends on runs with more messages in flight, or deeper calls, than the search follows.
    ChannelBound,
    /// Another check is violated, and the search has gone on for long enough since.
    Violation,
    /// The answer depends on how long things take, which a search does not know.
    Timed,
    /// The search found a violation that its replay does not show.
    Unconfirmed,
}

/// Lets another thread watch a search, and stop it.
#[derive(Debug, Default)]
pub struct Progress {
    states: AtomicU64,
    interrupted: AtomicBool,
}

impl Progress {
    /// The states found so far.
    pub fn states(&self) -> u64 {
        self.states.load(Relaxed)
    }

    /// The bytes that this process holds.
    pub fn memory(&self) -> u64 {
        resident_bytes()
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Makes the search return soon, with what it has learned.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }
}

/// A search uses all the threads of the rayon pool that it is called in.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub deadline: Option<Instant>,
    pub max_states: Option<u64>,
    /// For the whole process, in bytes.
    pub memory: Option<u64>,
    pub progress: Arc<Progress>,
    /// Set once another technique has made this search needless.
    pub is_needless: Arc<AtomicBool>,
}

/// Room for buffers and stacks, which are not counted one by one.
const HEADROOM: u64 = 4 << 20;

impl Budget {
    pub fn poll(&self) -> Result<(), Limit> {
        if self.progress.is_interrupted() || self.is_needless.load(Relaxed) {
            Err(Limit::Interrupted)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Limit::Time)
        } else {
            Ok(())
        }
    }

    /// The same, for at most so long.
    pub(crate) fn slice(&self, time: std::time::Duration) -> Self {
        Self {
            deadline: self.deadline.into_iter().chain(Instant::now().checked_add(time)).min(),
            ..self.clone()
        }
    }

    /// Whether the user has said when to give up on an infinite state space.
    pub(crate) fn has_horizon(&self) -> bool {
        self.deadline.is_some() || self.max_states.is_some()
    }

    pub(crate) fn report(&self, states: usize) {
        self.progress.states.store(states as u64, Relaxed);
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        self.memory.map_or(u64::MAX / 2, |limit| limit.saturating_sub(resident_bytes() + HEADROOM))
    }

    /// Whether the process may grow by this much.
    pub fn afford(&self, bytes: usize) -> Result<(), Limit> {
        if bytes as u64 <= self.free_bytes() { Ok(()) } else { Err(Limit::Memory) }
    }
}

fn resident_bytes() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}

/// The limit that `ulimit -v` sets.
pub fn address_space() -> Option<u64> {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(unix))]
    None
}

/// Enough for the deepest nesting and the longest protocol that the compiler accepts. Only what is used takes memory, but all
/// of it counts against a limit on the address space.
pub fn stack_bytes() -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from) as u64;
    address_space().map_or(u64::MAX, |bytes| bytes / 8 / cores().max(4)).clamp(8 << 20, 256 << 20) as usize
}
