//! What a search may spend, and why it stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use crate::memory::{Gauge, free_bytes, resident_bytes};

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
    /// A counterexample was found, but it may be unfair: diagrams know no fairness, and the rest only the weak kind.
    Fairness,
    /// The model seems to have infinitely many states, and no limit was set that would end the search.
    Unbounded,
    /// The answer depends on runs with more messages in flight, or deeper calls, than the search follows.
    ChannelBound,
    /// Another check is violated, and the search has gone on for long enough since.
    Violation,
    /// The answer depends on how long things take, which a search does not know.
    Timed,
    /// A condition of a meaning has met a value that does not suit it.
    Mismatch,
    /// A rule tells apart two sends that are one move to the roles.
    Ambiguous,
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
    /// How many other searches may be asking for the same free memory.
    pub neighbours: u64,
    pub gauge: Arc<Gauge>,
}

impl Budget {
    /// Once it has failed, it always does.
    pub fn poll(&self) -> Result<(), Limit> {
        if self.progress.is_interrupted() || self.is_needless.load(Relaxed) {
            Err(Limit::Interrupted)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Limit::Time)
        } else if self.memory.is_some_and(|limit| self.gauge.is_full(limit)) {
            Err(Limit::Memory)
        } else {
            Ok(())
        }
    }

    /// Whether there is time and memory left.
    pub fn allows(&self) -> Result<(), Limit> {
        self.poll().and_then(|()| self.afford(0))
    }

    /// The same, for at most so long.
    pub(crate) fn slice(&self, time: std::time::Duration) -> Self {
        Self {
            deadline: self.deadline.into_iter().chain(Instant::now().checked_add(time)).min(),
            ..self.clone()
        }
    }

    /// The same, for one of so many searches that go on at once.
    pub(crate) fn among(&self, searches: usize) -> Self {
        Self { neighbours: self.neighbours + searches.saturating_sub(1) as u64, ..self.clone() }
    }

    /// Whether the user has said when to give up on an infinite state space.
    pub(crate) fn has_horizon(&self) -> bool {
        self.deadline.is_some() || self.max_states.is_some()
    }

    pub(crate) fn report(&self, states: usize) {
        self.progress.states.store(states as u64, Relaxed);
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        self.memory.map_or(u64::MAX / 2, |limit| free_bytes(limit) / (self.neighbours + 1))
    }

    /// Whether the process may grow by this much.
    pub fn afford(&self, bytes: usize) -> Result<(), Limit> {
        if (bytes as u64) < self.free_bytes() { Ok(()) } else { Err(Limit::Memory) }
    }

    /// As `afford`, for what grows in many small steps: it asks again only after each further MiB.
    pub(crate) fn afford_growing(&self, bytes: usize, afforded: &mut usize) -> Result<(), Limit> {
        if bytes > *afforded + (1 << 20) {
            self.afford(bytes)?;
            *afforded = bytes;
        }
        Ok(())
    }

    /// A system's trace is replayed and told with all its states.
    pub(crate) fn afford_trace(&self, steps: usize, slots: usize) -> Result<(), Limit> {
        self.afford(steps.saturating_mul(slots).saturating_mul(200))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_in_small_steps_is_refused_once_it_passes_a_mebibyte() {
        let (spent, mut afforded) = (Budget { memory: Some(1), ..Budget::default() }, 0);
        assert_eq!(spent.afford_growing(1 << 20, &mut afforded), Ok(()));
        assert_eq!(spent.afford_growing((1 << 20) + 1, &mut afforded), Err(Limit::Memory));
        assert_eq!(Budget::default().afford_growing(2 << 20, &mut afforded), Ok(()));
        assert_eq!(spent.afford_growing(3 << 20, &mut afforded), Ok(()));
        assert_eq!(spent.afford_growing(4 << 20, &mut afforded), Err(Limit::Memory));
    }
}
