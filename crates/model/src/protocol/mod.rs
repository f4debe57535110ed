//! Protocols: conversations as they are written, and what each role does in them.
//!
//! A [`Flow`] is projected to a [`Term`] for each participant, and to one for all of them together. A term
//! is what is left to do, and an event turns it into the next one (Brzozowski's derivative). So a role is
//! determinised lazily, and inside each of its threads. [`Stage`] adds the channels, and is the only
//! definition of how a conversation moves. Data is computed by the kernel's routines.

mod action;
mod channels;
mod derive;
mod doom;
mod effort;
mod endings;
mod flow;
mod foresight;
mod interruption;
mod lookalikes;
mod members;
mod pass;
mod perform;
mod playbook;
mod position;
mod project;
mod prospects;
mod silence;
mod specialise;
mod stage;
mod standstill;
mod strands;
mod substitute;
mod term;
mod tidy;
mod twins;
mod uses;
mod wildcard;
mod zone;

pub use action::{Action, Event, Function, Group, Kind, Name, Operand, Participant, Work};
pub use channels::{Channels, Letter, Order};
pub use derive::{Offer, Outlook, Wait};
pub use flow::{
    ActId, Call, Delivery, Flow, Guarded, GuardedId, Label, Message, Procedure, ProcedureId, Protocol, Role,
    RoleId, Site, SiteId, Trigger, VarId, Variable,
};
pub use foresight::{Foresight, Unseen};
pub use members::Recasting;
pub use playbook::{Playbook, Script};
pub use stage::{Mishap, Move, Moves, Options, Run, Stage, State, Status, View, translated};
pub use standstill::Standstill;
pub use term::{Term, Terms};
