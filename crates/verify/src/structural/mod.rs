//! What the arcs of a net show without a search.

mod boundedness;
pub mod equation;
mod invariants;
pub mod reduction;
pub(crate) mod semiflows;
mod siphons;

use colloquy_model::pt::{Net, PlaceId, TransitionId};

pub use invariants::{Bounds, weighted_tokens};

use crate::Budget;

/// A list that can be exponentially long, and so may have been cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub complete: bool,
}

#[derive(Clone, Debug)]
pub struct Structure {
    /// The non-negative invariants of minimal support.
    pub place_invariants: Listing<Vec<(PlaceId, i64)>>,
    pub transition_invariants: Listing<Vec<(TransitionId, i64)>>,
    /// Whether the net is bounded from every initial marking.
    pub structurally_bounded: Option<bool>,
    /// The minimal ones.
    pub siphons: Listing<Vec<PlaceId>>,
    pub traps: Listing<Vec<PlaceId>>,
}

/// Elementary steps for each list: about a second.
const WORK: u64 = 200_000_000;

impl Structure {
    pub fn of(net: &Net, budget: &Budget) -> Self {
        Self {
            place_invariants: invariants::of_places(net, WORK, budget, |_| true),
            transition_invariants: invariants::of_transitions(net, WORK, budget),
            structurally_bounded: boundedness::is_structurally_bounded(net, budget),
            siphons: siphons::minimal_siphons(net, WORK, budget),
            traps: siphons::minimal_traps(net, WORK, budget),
        }
    }
}
