//! Deals the states of a level out to the threads.
//!
//! A thread first expands the states that it has found itself. So it stays in its own part of the state space, and most of
//! the states that it meets again are in its own core's cache.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::store::LEASE;

pub struct Shares {
    hands: Vec<Padded>,
    /// How many threads work on this level.
    active: usize,
    /// For each lease of the level, the thread that has held it.
    finders: Vec<usize>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Hand>);

#[derive(Default)]
struct Hand {
    todo: VecDeque<Range<usize>>,
    /// Where the thread's leases for the next level start.
    leases: Vec<usize>,
}

impl Hand {
    fn take_first(&mut self, most: usize) -> Option<Range<usize>> {
        let Range { start, end } = self.todo.pop_front()?;
        let cut = end.min(start + most);
        if cut < end {
            self.todo.push_front(cut..end);
        }
        Some(start..cut)
    }

    fn take_last(&mut self, most: usize) -> Option<Range<usize>> {
        let Range { start, end } = self.todo.pop_back()?;
        let cut = start.max(end.saturating_sub(most));
        if start < cut {
            self.todo.push_back(start..cut);
        }
        Some(cut..end)
    }
}

impl Shares {
    pub fn new(threads: usize) -> Self {
        Self { hands: (0..threads).map(|_| Padded::default()).collect(), active: 1, finders: Vec::new() }
    }

    fn hand(&self, thread: usize) -> MutexGuard<'_, Hand> {
        self.hands[thread].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Only a hint: whatever is noted, each state of a level is dealt once.
    pub fn note_lease(&self, thread: usize, start: usize) {
        self.hand(thread).leases.push(start);
    }

    pub fn deal(&mut self, level: &Range<usize>, active: usize) {
        let (first, mut finders) = (level.start / LEASE, std::mem::take(&mut self.finders));
        finders.resize(level.end.div_ceil(LEASE) - first, 0);
        for thread in 0..self.active {
            for start in self.hand(thread).leases.drain(..).filter(|start| level.contains(start)) {
                finders[start / LEASE - first] = thread % active;
            }
        }
        for (lease, finder) in (first..).zip(finders.drain(..)) {
            let ids = level.start.max(lease * LEASE)..level.end.min((lease + 1) * LEASE);
            self.hand(finder).todo.push_back(ids);
        }
        (self.active, self.finders) = (active, finders);
    }

    /// At most so many of the thread's own states; or else of another's, from the end that it would come to last.
    pub fn take(&self, thread: usize, most: usize) -> Option<Range<usize>> {
        let own = self.hand(thread).take_first(most);
        own.or_else(|| {
            (1..self.active).find_map(|far| self.hand((thread + far) % self.active).take_last(most))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_is_taken_once_whatever_has_been_noted() {
        let (mut random, mut shares) = (fastrand::Rng::with_seed(0), Shares::new(4));
        let (mut level, mut active) = (0..1, 1);
        for _ in 0..500 {
            let most = if random.bool() { 4 } else { 6 * LEASE };
            level = level.end..level.end + random.usize(1..most);
            for _ in 0..random.usize(..8) {
                shares.note_lease(random.usize(..active), random.usize(level.start / 2..level.end + LEASE));
            }
            active = random.usize(1..=4);
            shares.deal(&level, active);
            let takes =
                std::iter::from_fn(|| shares.take(random.usize(..active), random.usize(1..2 * LEASE)));
            let mut taken: Vec<usize> = takes.flatten().collect();
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter(level.clone()));
        }
    }

    #[test]
    fn a_thread_starts_with_its_own_finds_and_then_takes_the_last_of_another() {
        let mut shares = Shares::new(2);
        shares.deal(&(0..1), 2);
        assert_eq!(shares.take(0, 1), Some(0..1));
        shares.note_lease(1, LEASE);
        shares.deal(&(1..3 * LEASE), 2);
        let takes = [1, 1, 0].map(|thread| shares.take(thread, LEASE));
        assert_eq!(takes, [LEASE..2 * LEASE, 2 * LEASE..3 * LEASE, 1..LEASE].map(Some));
    }
}
