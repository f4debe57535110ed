//! How a run is to go.

use std::ops::RangeInclusive;

use colloquy_model::kernel::{NetId, PlaceId, RoutineId, VariantId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Time;
use crate::object::Layout;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub seed: u64,
    pub pace: Pace,
    /// Whether time passes by itself. If not, `Run::set_time` moves it.
    pub is_real_time: bool,
    /// The most threads that take steps.
    pub threads: usize,
    /// A step waits rather than leave more messages than this waiting from one sender.
    pub mailbox: Option<u32>,
    /// What the notes of steps mean. Any other is ignored.
    pub notes: FxHashMap<VariantId, Meaning>,
    /// The nets whose objects work for their creator, as plans do. A few may share its turns, and be fused with it.
    pub helpers: FxHashSet<NetId>,
    /// The places whose tokens are tried oldest first, and not at random.
    pub orderly: FxHashSet<PlaceId>,
    /// The `extern fn`s that the host answers, each with its number of parameters.
    pub hosted: FxHashMap<RoutineId, usize>,
    /// The routine that picks how many copies of a message arrive, and the share of them for which it picks none.
    pub loss: Option<(RoutineId, f64)>,
    /// How long a message is on its way.
    pub delay: Option<RangeInclusive<Time>>,
    /// Whether to keep track of which objects change.
    pub is_journaled: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// Any step that is possible may be the next.
    #[default]
    Random,
    /// Actors take turns, and each step goes by the plain firing rule.
    Turns,
    /// Turns that come often are specialised.
    Fused,
}

/// The notes of `std::agents` that a run heeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Sent,
    Taken,
    Adopted,
    Ended,
    Lost,
    Doubled,
    /// It is handed to whoever drives the run.
    Reported,
}

impl Meaning {
    /// The figure of a `Tally` that the note adds to, and the way from the note to the agent.
    pub(crate) fn tallied(self) -> Option<(usize, &'static [usize])> {
        match self {
            Self::Sent => Some((0, &[0, 1])),
            Self::Taken => Some((1, &[0, 2, 0])),
            Self::Adopted => Some((2, &[0])),
            Self::Ended => Some((3, &[0])),
            _ => None,
        }
    }

    /// The field of `Ended` that says whether the plan has succeeded, in which case it is not counted.
    pub(crate) const HAS_SUCCEEDED: usize = 2;
}

/// An actor with this many calls and helpers leaves further helpers to themselves.
const MOST_HELPERS: usize = 3;

impl Settings {
    /// Whether a new object joins an actor that has so many calls.
    pub(crate) fn joins(&self, net: NetId, layout: &Layout, calls: usize) -> bool {
        self.pace == Pace::Fused
            && calls < MOST_HELPERS
            && layout.is_led_by_control()
            && self.helpers.contains(&net)
    }
    /// Whether steps must be taken one after another, in an order that names and delays can follow.
    pub(crate) fn is_serial(&self) -> bool {
        self.pace != Pace::Fused
    }
}
