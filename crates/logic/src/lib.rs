//! Temporal formulas, generic over their atoms.

mod automaton;
mod ctl;
mod formula;
mod ltl;

pub use automaton::{Automaton, AutomatonState, Edge};
pub use ctl::Ctl;
pub use formula::{Formula, Question};
pub use ltl::Ltl;
