//! Tells a run when it must stop for lack of memory.

use std::time::Instant;

use colloquy_verify::Budget;

use super::{GLANCE, RunOptions};
use crate::Limits;

pub struct Room {
    budget: Budget,
    latest_look: Instant,
    pub was_filled: bool,
}

impl Room {
    pub const FILLED: &str = "the model has filled the memory";

    pub fn new(options: &RunOptions) -> Self {
        let budget = Limits { progress: options.progress.clone(), ..Limits::default() }.budget();
        Self { budget, latest_look: Instant::now(), was_filled: false }
    }

    pub fn is_filled(&mut self) -> bool {
        let is_time = self.latest_look.elapsed() > GLANCE;
        if is_time {
            self.latest_look = Instant::now();
        }
        // Showing the last state takes about as much again.
        self.was_filled |= is_time && self.budget.afford(self.budget.progress.memory() as usize).is_err();
        self.was_filled
    }
}
