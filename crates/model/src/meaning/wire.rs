//! How JSON messages become acts.

use super::Calc;

/// The variables of its expressions are its probes.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    pub probes: Vec<Probe>,
    /// One for each protocol that another extends. In each, the first wire that fits a message gives an act.
    pub layers: Vec<Vec<Wire>>,
    pub conversation: Option<Calc>,
}

#[derive(Clone, Debug)]
pub struct Wire {
    pub act: usize,
    pub fields: Vec<(usize, Calc)>,
    pub guard: Option<Calc>,
    /// A response is its request's last, unless this is false.
    pub until: Option<Calc>,
    /// The probes that a user's wire takes as fields just as they are, each as it is written. One that is missing may be misspelt.
    pub expected: Vec<(usize, String)>,
    /// Whether it is not from `std`.
    pub is_users: bool,
}

/// One value of a message or of its circumstances. What is missing, or `null`, is the empty text.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub source: Source,
    pub path: Vec<String>,
    pub reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Message,
    /// What the message answers.
    Request,
    Http,
    Sender,
    Receiver,
    /// The sender's.
    Role,
    /// Whether this is no message, but the end of an HTTP exchange.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Value,
    Presence,
    /// With its HTTP exchange, where no conversation tells one client from another.
    Scoped,
}

impl Wiring {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }
}
