//! The progress line, and Ctrl-C.

use std::io::IsTerminal;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use colloquy::Progress;
use indicatif::{HumanCount, ProgressBar};

use crate::output;

const TICK: Duration = Duration::from_millis(250);

/// The first Ctrl-C ends the search with what it has learned; one a second later ends the program.
pub fn stop_on_interrupt(progress: &Arc<Progress>) {
    let (progress, mut first) = (progress.clone(), None);
    let _then_ctrl_c_just_kills = ctrlc::set_handler(move || {
        progress.interrupt();
        if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
            output::abandon();
        }
    });
}

/// Shows states, rate and memory on standard error, if that is a terminal.
pub fn shown_during<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (line, started) = (ProgressBar::new_spinner(), Instant::now());
            while finished.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (states, memory) = (progress.states(), ByteSize(progress.memory()));
                let rate = HumanCount((states as f64 / started.elapsed().as_secs_f64()) as u64);
                line.set_message(format!("{} states, {rate} a second, {memory}", HumanCount(states)));
                line.tick();
            }
            line.finish_and_clear();
        });
        let result = work();
        drop(running);
        result
    })
}
