//! Runs a model: the kernel's firing rule on objects that are changed in place, by several threads.

mod fused;
mod host;
pub mod image;
mod object;
mod outside;
mod plain;
mod run;
mod settings;
mod shift;
mod stock;
mod turn;
mod world;

pub use host::{Answer, Question, Request};
pub use object::Tally;
pub use run::{News, Run};
pub use settings::{Meaning, Pace, Settings};
pub use turn::{Fired, Observer};
pub use world::World;

/// Nanoseconds since the start.
pub type Time = i64;

type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

pub fn earliest(first: Option<Time>, second: Option<Time>) -> Option<Time> {
    first.into_iter().chain(second).min()
}
