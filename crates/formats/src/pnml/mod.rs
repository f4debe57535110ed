//! PNML, as the standard has it and as PIPE, WoPeD, ProM, TAPAAL, Tina and Yasper save it.

mod coloured;
mod labels;
mod read;
mod write;

pub use read::read;
pub use write::write;
