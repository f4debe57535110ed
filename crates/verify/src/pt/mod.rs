//! Checks and analyses place/transition nets.

mod analyze;
mod check;
mod coverability;
mod enabling;
mod encoding;
mod firing;
mod system;

pub use analyze::{Analysis, analyze};
pub use check::{Checked, check};
pub use coverability::Pump;

/// The search pauses at these sizes, to give the coverability tree its share of the time.
fn checkpoints() -> impl Iterator<Item = u64> {
    (10..u64::BITS).map(|power| 1 << power)
}
