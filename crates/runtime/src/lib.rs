//! Runs a model: the kernel's firing rule on a marking that is changed in place.

mod scheduler;
mod stock;
mod world;

pub use scheduler::Simulation;
pub use world::World;

/// Nanoseconds since the start.
pub type Time = i64;

type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
