//! Temporal formulas, generic over their atoms.

mod automaton;
mod ctl;
mod dltl;
mod formula;
mod ltl;

pub use automaton::{Automaton, AutomatonState, Edge};
pub use ctl::Ctl;
pub use dltl::{Dltl, Obligations, Program, Tableau};
pub use formula::{Claim, Formula, Question};
pub use ltl::Ltl;
