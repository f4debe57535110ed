//! Checks and analyses high-level models.
//!
//! A slot is one place of one instance, and its value numbers the contents that the place has had.
//! Firings are cached request by request, so a step that has been seen costs a few table lookups.

mod cache;
mod check;
mod draft;
mod garbage;
mod learner;
mod registry;
mod system;
mod unfolded;
mod walk;

pub use check::{Analysis, Checked, Query, Run, Verdict, analyze, check};
pub use registry::Growth;
pub use unfolded::unfolded;
