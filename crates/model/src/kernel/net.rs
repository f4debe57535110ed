//! The static part of a model: nets, their places and transitions, and its code.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Fault, Instance, Pc, Routine, RoutineId, Value, VariantId};
use crate::diagnostic::Span;

crate::index_type!(NetId);
crate::index_type!(
    /// Places are numbered across the model, so an inherited one has the same number in every class.
    PlaceId
);
crate::index_type!(TransitionId);
crate::index_type!(
    /// The unit of fairness: a declared transition, or one line of control in a statement body.
    ThreadId
);
crate::index_type!(
    /// The name of a port, a method or a transition.
    Selector
);

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub nets: Vec<Net>,
    pub places: Vec<Place>,
    pub transitions: Vec<Transition>,
    pub routines: Vec<Routine>,
    pub variants: Vec<Variant>,
    /// The variants that are shown as text between their fields, such as `["", " believes ", ""]`.
    pub notations: FxHashMap<VariantId, &'static [&'static str]>,
    pub system: NetId,
    /// Puts the system's first tokens. It makes no choice.
    pub start: RoutineId,
    /// Whether a step can leave an instance that nothing refers to.
    pub makes_garbage: bool,
    /// Whether the order of agents in a set can decide the order of events, so that none may stand for another.
    pub orders_agents: bool,
    /// A place of the system that every step empties first, so that it holds what the latest one has put.
    pub signal: Option<PlaceId>,
    /// A port that binds pending work which no thread stands for, such as a goal without a plan.
    pub chores: Option<Selector>,
    pub oracle: Option<Arc<dyn Oracle>>,
}

/// Pure functions that are not written in the language.
pub trait Oracle: std::fmt::Debug + Send + Sync {
    fn answer(&self, question: u32, arguments: &[Value]) -> Result<Value, Fault>;

    /// What stands for this argument and many others. Asked with that, it gives their common answer, or else `Unbound`.
    /// An argument without parts has none.
    fn wildcard(&self, argument: &Value) -> Option<&Value>;
}

#[derive(Clone, Debug, Default)]
pub struct Net {
    pub name: String,
    pub is_method: bool,
    pub is_agent: bool,
    /// Inherited ones included, [`PlaceId::EXISTS`] not.
    pub places: Vec<PlaceId>,
    pub transitions: Vec<TransitionId>,
    /// Its ports, and for each method the routine that starts a call.
    pub routines: FxHashMap<Selector, RoutineId>,
    pub named_transitions: FxHashMap<Selector, TransitionId>,
    /// Tells whether an object has no work pending, whatever it waits for.
    pub rest: Option<RoutineId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub name: String,
    pub kind: PlaceKind,
    /// Whether its tokens are known to have finitely many values.
    pub finite: bool,
    /// Whether it holds firings of a declared transition that wait for a call or a delay.
    pub midway: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaceKind {
    Bag,
    Queue,
    /// Always holds one token.
    Var,
    /// Like `Var`, and never changes.
    Fixed,
    /// Where a statement body stands, with its local variables.
    Control {
        thread: ThreadId,
        timed: bool,
    },
    /// Waits for the method call that its token refers to first.
    Calling,
    /// Holds tokens for the kernel itself, or for the branches of a `par`.
    Internal,
}

#[derive(Clone, Debug)]
pub struct Transition {
    /// Unique in the model.
    pub name: String,
    pub routine: RoutineId,
    pub entry: Pc,
    pub thread: ThreadId,
    /// Whether it is a declared transition or a later step of one, not part of a statement body.
    pub declared: bool,
    pub fair: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    /// Tells apart those of one name, in the same way in each compilation of a file.
    pub family: String,
}

/// What a formula can say about one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// The routine, given the system, returns true.
    Holds(RoutineId),
    /// No step is possible.
    Dead,
}

impl Atom {
    pub fn routine(&self) -> Option<RoutineId> {
        if let Self::Holds(routine) = self { Some(*routine) } else { None }
    }
}

impl PlaceId {
    /// Marked in every instance, for as long as it exists.
    pub const EXISTS: Self = Self(0);
    /// Marked while an instance's declared transitions may fire. A call keeps its arguments here.
    pub const ACTIVE: Self = Self(1);
    /// The papers' return place.
    pub const RESULT: Self = Self(2);
}

impl PlaceKind {
    /// Whether the modeller declared the place, and its tokens are data.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Bag | Self::Queue | Self::Var | Self::Fixed)
    }
}

impl Model {
    /// A model with only the kernel's own places and `Option`.
    pub fn empty() -> Self {
        let place = |name: &str| Place {
            name: name.into(),
            kind: PlaceKind::Internal,
            finite: false,
            midway: false,
            span: Span::default(),
        };
        let variants =
            ["None", "Some"].map(|name| Variant { name: name.into(), family: "Option".into() }).into();
        Self { places: ["exists", "active", "return"].map(place).into(), variants, ..Self::default() }
    }

    pub fn root(&self) -> Instance {
        Instance::initial(self.system, 0)
    }

    /// Whether the net has declared transitions.
    pub fn is_autonomous(&self, net: NetId) -> bool {
        self[net].places.contains(&PlaceId::ACTIVE)
    }
}

crate::index_by!(Model:
    NetId => nets: Net,
    PlaceId => places: Place,
    TransitionId => transitions: Transition,
    RoutineId => routines: Routine,
    VariantId => variants: Variant
);
