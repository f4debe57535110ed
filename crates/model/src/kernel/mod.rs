//! The high-level kernel, to which the language is compiled.
//!
//! A model is a set of nets. Each instance of a net, be it an object or a method call, has its own
//! copy of the net's places. A transition is a short program: it takes and reads tokens, computes, and
//! puts tokens, all in one step. [`Firing`] runs that program, and is the only definition of what it
//! means; checking, running and unfolding differ only in how they answer its requests for tokens.

mod builtin;
mod code;
mod firing;
mod frame;
mod instance;
mod items;
mod marking;
mod names;
mod net;
mod shape;
mod skeleton;
mod sort;
mod start;
mod step;
mod structure;
mod unfold;
mod value;
mod work;

pub use builtin::Builtin;
pub use code::{CellRef, Expr, Op, Pattern, Pc, Reg, Routine, RoutineId, Target};
pub use firing::{Fault, Firing, Need};
pub use instance::{Cell, Instance};
pub use items::{Items, Spares};
pub use marking::{Contents, Marking, garbage};
pub use names::Names;
pub use names::UNITS;
pub(crate) use names::duration_text;
pub use net::{
    Atom, Model, Net, NetId, Oracle, Place, PlaceId, PlaceKind, Selector, ThreadId, Transition, TransitionId,
    Variant,
};
pub use shape::Shape;
pub use skeleton::{Outline, skeleton};
pub use sort::{Case, Sort, SortId, Sorts};
pub use start::{Foundation, found};
pub use step::{Choice, Effect, Step, Tokens, answers, evaluate, find_steps, with_stack};
pub use structure::Structure;
pub use unfold::{Decisions, Next, Term, Unfolding, unfold};
pub use value::{Value, VariantId};
pub use work::Party;
