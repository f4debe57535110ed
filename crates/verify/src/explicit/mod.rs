//! The explicit engine: breadth-first search over packed states, on all cores.
//!
//! Levels are finished one at a time, and a question is settled only at the end of a level. So
//! verdicts, counts and the lengths of traces do not depend on the number of threads.

mod array;
mod backwards;
mod block;
mod census;
mod check;
pub mod components;
mod ctl;
mod graph;
pub mod ltl;
mod observer;
pub(crate) mod processor;
mod search;
mod shares;
mod space;
mod store;
pub mod stuck;
mod table;

pub use census::Survey;
pub use check::Check;
