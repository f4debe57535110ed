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
