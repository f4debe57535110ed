//! One instance in a run: its cells, who sleeps on them, and, if it can move, how it stands with the scheduler.

use colloquy_model::kernel::{Instance, Model, NetId, Op, PlaceId, PlaceKind, Reg, TransitionId, Value};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Time;
use crate::host::Calling;
use crate::stock::Stock;

/// Where an object is kept. It is part of the instance's number.
pub type Address = u32;

/// The position of a place among an object's cells.
pub type CellId = usize;

/// Tokens of one cell: all of them, or those with a key.
pub type Watched = (CellId, Option<Value>);

pub fn address(instance: &Instance) -> Address {
    (instance.number() & ((1 << Instance::ADDRESS_BITS) - 1)) as Address
}

/// Cells beyond the 63rd share a bit.
pub fn bit(cell: CellId) -> u64 {
    1 << cell.min(63)
}

/// How the instances of one net are stored.
pub struct Layout {
    pub places: Vec<(PlaceId, PlaceKind)>,
    cells: FxHashMap<PlaceId, CellId>,
    /// While all of these are empty, a call cannot move.
    pub controls: Vec<CellId>,
    /// Each transition, with the cell of its own that it needs first.
    pub transitions: Vec<(TransitionId, Option<CellId>)>,
}

impl Layout {
    pub const EXISTS: CellId = 0;

    pub fn of(model: &Model, net: NetId) -> Self {
        let net = &model[net];
        let all = [PlaceId::EXISTS].into_iter().chain(net.is_method.then_some(PlaceId::RESULT));
        let all: crate::Set<PlaceId> = all.chain(net.places.iter().copied()).collect();
        let cells: FxHashMap<PlaceId, CellId> = all.iter().copied().zip(0..).collect();
        let gate = |id: &TransitionId| match &model[model[*id].routine].code[model[*id].entry as usize] {
            Op::Take { cell, .. } | Op::Read { cell, .. } if cell.owner == Reg(0) => {
                (*id, Some(cells[&cell.place]))
            }
            _ => (*id, None),
        };
        let controls = net.places.iter().filter(|place| !model[**place].kind.is_data());
        Self {
            places: all.iter().map(|place| (*place, model[*place].kind)).collect(),
            controls: controls.map(|place| cells[place]).collect(),
            transitions: net.transitions.iter().map(gate).collect(),
            cells,
        }
    }

    /// Whether it is done for good once it has no control token.
    pub fn is_led_by_control(&self) -> bool {
        self.transitions.iter().all(|(_, gate)| gate.is_some_and(|gate| self.controls.contains(&gate)))
    }

    pub fn cell(&self, place: PlaceId) -> Option<CellId> {
        self.cells.get(&place).copied()
    }
}

/// What an agent has sent and taken, and the plans that it has started and that have failed.
pub type Tally = [u64; 4];

#[derive(Default)]
pub struct Object {
    /// A reference to itself. An address that is free has none.
    pub me: Value,
    pub cells: Box<[Stock]>,
    /// Most objects have only one actor that sleeps on them. This is it, with the bits of those cells.
    pub regular: (Address, u64),
    pub sleepers: Option<Box<FxHashMap<Watched, Sleepers>>>,
    pub tally: Tally,
    pub is_dirty: bool,
    pub actor: Actor,
}

/// Each actor, with the number of the sleep in which it came.
#[derive(Default)]
pub struct Sleepers {
    /// They need a token to be there.
    pub crowd: IndexMap<Address, u32, FxBuildHasher>,
    /// Any change may help them.
    pub watchers: IndexMap<Address, u32, FxBuildHasher>,
    /// Whether the crowd is being let in.
    pub is_called: bool,
}

/// An object is scheduled together with the calls that are made for it, such as an agent's plans.
#[derive(Default)]
pub struct Actor {
    /// Those that may be able to move.
    pub calls: Vec<Address>,
    /// Of a helper that is among another actor's calls, that actor.
    pub leader: Option<Address>,
    /// When a delay that it waits for ends.
    pub due: Option<Time>,
    /// Its entry among the alarms.
    pub alarm: Option<Time>,
    pub sleeps: u32,
    /// For how many turns its calls have kept its own transitions from being tried.
    pub neglect: u16,
    pub is_halted: bool,
    /// Whether it waits for room in a mailbox.
    pub is_held_back: bool,
    pub calling: Option<Box<Calling>>,
}

impl Object {
    pub fn new(instance: Instance, layout: &Layout) -> Self {
        let cells = layout.places.iter().map(|_| Stock::Empty).collect();
        Self { me: Value::Ref(instance), cells, ..Self::default() }
    }

    #[inline]
    pub fn instance(&self) -> Option<&Instance> {
        self.me.instance()
    }

    /// It must be in use.
    #[inline]
    pub fn net(&self) -> NetId {
        self.instance().expect("nothing refers to a free address").net()
    }

    pub fn has_control(&self, layout: &Layout) -> bool {
        layout.controls.iter().any(|cell| !self.cells[*cell].is_empty())
    }
}
