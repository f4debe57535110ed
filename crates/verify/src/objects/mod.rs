//! Checks and analyses high-level models.
//!
//! A slot is one place of one instance, and its value numbers the contents that the place has had.
//! Firings are cached request by request, so a step that has been seen costs a few table lookups.

mod analyze;
mod cache;
mod check;
mod collapse;
mod decisions;
mod draft;
mod garbage;
mod learner;
mod ownership;
mod query;
mod reduced;
mod registry;
mod rivals;
mod sets;
mod share;
mod symmetry;
mod system;
mod totality;
mod translation;
mod unfolded;
mod waiting;
mod walk;

pub use analyze::{Analysis, analyze};
pub use check::{Checked, Run, Setup, Verdict};
pub use query::Query;
pub use registry::{Growth, Waiter};
pub use rivals::{Rival, check, check_by};
pub use unfolded::unfolded;
pub use waiting::Waiting;
