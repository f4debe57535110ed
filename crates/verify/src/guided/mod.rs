//! Searches that look at only a part of the states, and choose that part by the question.

mod local;
mod markings;
mod probe;
mod stubborn;
mod territory;
mod walk;

pub use local::decide_locally;
pub use markings::Markings;
pub(crate) use probe::Probe;
pub(crate) use stubborn::Ample;
pub use stubborn::search_stubbornly;
pub use territory::{OfNet, Territory};
pub use walk::{Sightings, walk, without_loops};
