//! Temporal formulas, generic over their atoms.

mod ctl;
mod formula;

pub use ctl::Ctl;
pub use formula::{Formula, Question};
