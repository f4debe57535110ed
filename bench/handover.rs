//! Prints the nanoseconds that a cache line takes from one core to another, by passing a counter back and forth.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

const WARM_UP: u32 = 200;
const PASSES: u32 = 40_000;

static COUNTER: AtomicU32 = AtomicU32::new(0);

fn take_every_other(turns: Range<u32>) {
    for turn in turns.step_by(2) {
        while COUNTER.load(SeqCst) != turn {
            std::hint::spin_loop();
        }
        COUNTER.store(turn + 1, SeqCst);
    }
}

fn main() {
    std::thread::spawn(|| take_every_other(1..WARM_UP + PASSES));
    take_every_other(0..WARM_UP);
    let started = Instant::now();
    take_every_other(WARM_UP..WARM_UP + PASSES);
    println!("{}", (started.elapsed() / PASSES).as_nanos());
}
