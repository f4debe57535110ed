//! The model-checking engines.
//!
//! A verdict is given only when the search has covered what it needs; anything else is
//! [`Answer::Unknown`], with the limit that was met.

mod answer;
mod budget;
pub mod conversation;
mod explicit;
pub mod guided;
mod layout;
pub mod lts;
mod memory;
pub mod objects;
pub mod portfolio;
pub mod pt;
pub mod reference;
pub mod society;
pub mod structural;
pub mod symbolic;
mod system;

pub use answer::{Answer, Bound, Census, Explored};
pub use budget::{Budget, Limit, Progress};
pub use memory::{Gauge, address_space, stack_bytes, time_to_fill};

/// Where the search of an infinite state space ends if the user has set no limit.
const UNBOUNDED_STATES: u64 = 10_000_000;

/// A search pauses at these sizes, to look for signs that it will never end.
fn checkpoints() -> impl Iterator<Item = u64> {
    (10..u64::BITS).map(|power| 1 << power)
}
