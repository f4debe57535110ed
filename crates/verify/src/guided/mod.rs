//! Searches of a net that look at only a part of its markings, and choose that part by the question.

mod local;
mod markings;
mod stubborn;
mod walk;

pub use local::decide_locally;
pub use markings::Markings;
pub(crate) use stubborn::Ample;
pub use stubborn::search_stubbornly;
pub use walk::{Sightings, walk, without_loops};
