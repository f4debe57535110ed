//! The time of a technique that works beside an enumeration.

use std::time::{Duration, Instant};

use crate::Budget;

/// The enumeration has a head start, and then gives up one part of the time in so many.
pub struct Share {
    head_start: Duration,
    parts: u32,
    started: Instant,
    spent: Duration,
}

impl Share {
    pub fn new(head_start: Duration, parts: u32) -> Self {
        Self { head_start, parts, started: Instant::now(), spent: Duration::ZERO }
    }

    /// Does the work if any time is due.
    pub fn take_turn(&mut self, budget: &Budget, work: impl FnOnce(&Budget)) {
        let elapsed = self.started.elapsed();
        if let Some(time) =
            (elapsed / self.parts).checked_sub(self.spent).filter(|_| elapsed > self.head_start)
        {
            work(&budget.slice(time));
            self.spent += self.started.elapsed() - elapsed;
        }
    }
}
