//! Judges agents by what they say.
//!
//! [`Observer::step`] is the one definition of what a message does to facts, commitments and expectations. It is
//! pure, and `check` explores the same step that a [`Watch`] applies to a log.

mod cast;
mod files;
mod flow;
mod moment;
mod observer;
pub mod rehearsal;
mod rules;
mod social;
mod spelling;
mod symbols;
mod watch;

pub use observer::{Alarm, Duty, Findings, Observer, Subject, Violation};
pub use social::Social;
pub use watch::{Report, Snapshot, Tally, Totals, Watch};
