//! Ends the program at a limit that the work has not noticed, as while compiling or setting up a very large net.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use colloquy::Progress;
use colloquy::workbench::time_to_fill;

use crate::arguments::Limits;
use crate::output;

/// It waits at least so long, since a busy machine alone can delay a report beyond a short limit.
const EARLIEST: Duration = Duration::from_millis(1500);
/// What can be filled between two looks, near the limit.
const MARGIN: u64 = 2 << 20;

/// It watches until it is dropped.
pub struct Watchdog(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Watchdog {
    pub fn start(
        &Limits { time_limit, memory_limit, .. }: &Limits,
        started: Instant,
        progress: &Arc<Progress>,
    ) -> Self {
        if time_limit.is_none() && memory_limit.is_none() {
            return Self(None);
        }
        let latest = time_limit.map_or(Duration::MAX, |limit| limit.saturating_add(limit / 16).max(EARLIEST));
        let (progress, (running, finished)) = (progress.clone(), mpsc::channel());
        let watch = move || loop {
            let room =
                memory_limit.map_or(u64::MAX, |limit| limit.saturating_sub(progress.memory() + MARGIN));
            let left = latest.saturating_sub(started.elapsed());
            if room == 0 || left.is_zero() {
                let limit = if room == 0 { "memory" } else { "time" };
                output::diagnose(&format!(
                    "error: the {limit} limit was reached in a step that cannot be cut short"
                ));
                output::abandon();
            }
            let pause = time_to_fill(room).max(Duration::from_micros(500));
            if finished.recv_timeout(pause.min(left)) != Err(mpsc::RecvTimeoutError::Timeout) {
                break;
            }
        };
        Self(Some((running, std::thread::spawn(watch))))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _has_stopped = thread.join();
        }
    }
}
