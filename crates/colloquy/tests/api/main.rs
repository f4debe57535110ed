//! The library, as other programs use it.

mod embedding;
mod frozen_v1;
