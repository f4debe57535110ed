//! How much memory the process holds, and may still take.
//!
//! A search asks before it grows by a leap, and gives way to another technique if there is no room. What grows unasked, or
//! is touched long after it was asked for, is caught by the gauge, which ends all searches.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

#[derive(Debug)]
pub struct Gauge {
    started: Instant,
    /// In microseconds from then.
    next_look: AtomicU64,
    is_full: AtomicBool,
}

impl Default for Gauge {
    fn default() -> Self {
        Self { started: Instant::now(), next_look: 0.into(), is_full: false.into() }
    }
}

impl Gauge {
    pub(crate) fn is_full(&self, limit: u64) -> bool {
        let now = self.started.elapsed().as_micros() as u64;
        if now >= self.next_look.load(Relaxed) {
            let room = limit.saturating_sub(resident_bytes() + reserve(limit));
            self.next_look.store(now + (time_to_fill(room).as_micros() as u64).max(250), Relaxed);
            self.is_full.fetch_or(room == 0, Relaxed);
        }
        self.is_full.load(Relaxed)
    }
}

/// Less than all cores together need.
pub fn time_to_fill(bytes: u64) -> Duration {
    Duration::from_micros(bytes / (32 << 10))
}

/// For what is taken until each search has seen the gauge, and for the report.
fn reserve(limit: u64) -> u64 {
    (6 << 20) + limit / 64
}

pub fn free_bytes(limit: u64) -> u64 {
    limit.saturating_sub(resident_bytes() + 2 * reserve(limit))
}

pub fn resident_bytes() -> u64 {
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
