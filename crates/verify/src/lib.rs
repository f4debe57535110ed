//! The model-checking engines.
//!
//! A verdict is given only when the search has covered what it needs; anything else is
//! [`Answer::Unknown`], with the limit that was met.

mod answer;
mod budget;
mod explicit;
mod layout;
pub mod pt;
pub mod reference;
pub mod structural;
mod system;

pub use answer::{Answer, Bound, Census, Explored};
pub use budget::{Budget, Limit, Progress};
