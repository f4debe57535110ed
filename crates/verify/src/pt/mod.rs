//! Checks and analyses place/transition nets.

mod analyze;
mod check;
mod coverability;
mod enabling;
mod encoding;
mod firing;
pub mod lean;
mod system;

pub use analyze::{Analysis, analyze, stable_places};
pub(crate) use check::confirm;
pub use check::{Checked, check, check_stubbornly};
pub use coverability::Pump;
pub(crate) use system::NetSystem;
