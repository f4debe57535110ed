//! The deadlines of all conversations, earliest first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use compact_str::CompactString;

use crate::Alarm;

/// The conversation is `None` for a rule that spans them.
type Timer = (i64, Option<CompactString>, Alarm);

/// An alarm is not taken back when its obligation is met; it rings for nothing, or is swept away.
#[derive(Default)]
pub struct Timers {
    /// Most deadlines come in order, and need no sorting.
    queue: VecDeque<Timer>,
    others: BinaryHeap<Reverse<Timer>>,
    after_sweep: usize,
}

impl Timers {
    pub fn add(&mut self, time: i64, owner: Option<CompactString>, alarm: Alarm) {
        match self.queue.back().is_none_or(|last| last.0 <= time) {
            true => self.queue.push_back((time, owner, alarm)),
            false => self.others.push(Reverse((time, owner, alarm))),
        }
    }

    pub fn take_before(&mut self, now: i64) -> Option<(Option<CompactString>, Alarm)> {
        let [queued, other] = [self.queue.front(), self.others.peek().map(|other| &other.0)]
            .map(|timer| timer.map_or(i64::MAX, |timer| timer.0));
        (queued.min(other) < now).then_some(())?;
        let (_, owner, alarm) = if queued <= other { self.queue.pop_front()? } else { self.others.pop()?.0 };
        Some((owner, alarm))
    }

    pub fn is_due_for_sweeping(&self) -> bool {
        self.queue.len() + self.others.len() > 3 * self.after_sweep + 4096
    }

    pub fn sweep(&mut self, is_needed: impl Fn(Option<&CompactString>, &Alarm) -> bool) {
        self.queue.retain(|(_, owner, alarm)| is_needed(owner.as_ref(), alarm));
        self.others.retain(|Reverse((_, owner, alarm))| is_needed(owner.as_ref(), alarm));
        self.after_sweep = self.queue.len() + self.others.len();
    }
}
