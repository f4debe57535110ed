//! What is left of a turn once all that its path fixes has been worked out: tests, computations, and its writes.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Builtin, Items, NetId, Pc, RoutineId, Shape, Value, VariantId};

use crate::object::CellId;
use crate::shift::Handle;
use crate::turn::Outcome;

/// The most instructions of one turn.
pub const MAX_LINE: usize = 4000;

/// The longest list, and the largest set or map, whose elements are followed one by one.
pub const SHORT_LIST: usize = 4;
pub const SMALL_SET: usize = 1;

/// A value, or a part of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub root: Root,
    pub path: Path,
}

/// The position of a part within a part, and so on. It is kept small, as all instructions are, for the cache's sake.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Path {
    steps: [u8; 15],
    length: u8,
}

impl Path {
    #[inline(always)]
    pub fn steps(&self) -> &[u8] {
        &self.steps[..usize::from(self.length) % 16]
    }

    /// `None` if there is no room for it.
    pub fn push(&mut self, at: usize) -> Option<()> {
        *self.steps.get_mut(usize::from(self.length))? = at.try_into().ok()?;
        self.length += 1;
        Some(())
    }
}

#[derive(Clone, Debug, PartialEq)]
// A tag of its own is quicker to read than one that is folded into a field.
#[repr(u8)]
pub enum Root {
    Const(Box<Value>),
    /// Results are numbered as they arise.
    Result(u32),
    /// A result that nothing uses later.
    Spent(u32),
    /// The one token of a cell.
    Token(u16, u16),
    Object(u16),
}

/// Each gives a number, and the path goes on by that.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Test {
    /// Its `Outline`.
    Outline(Source),
    Equal(Source, Box<Source>),
    Less(Source, Box<Source>),
    Admits(Source, Box<Shape>),
    Number(Source),
    /// No token, one, or more.
    Stocked(Handle, CellId),
    /// Counts the copies of a token, up to a limit, and has the token as its result.
    Fetch(Box<Fetch>),
    /// Locks an object, and gives its handle and its net.
    Hold(Source),
    /// The same for one of the actor's calls, if it has that many.
    Call(usize),
    Dice(usize),
    IsOver(Source),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub handle: Handle,
    pub cell: CellId,
    pub key: Option<Source>,
    pub position: usize,
    /// A random number that says where to start counting positions.
    pub offset: Option<Source>,
    pub most: u64,
}

/// Each has a result.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Compute {
    /// A value with these parts. A set or a map has only one.
    Build(Kind, Box<[Source]>),
    Apply(Builtin, Box<[Source]>),
    Ask(u32, Box<[Source]>),
    Count(Handle, CellId),
    Random,
    /// When a delay ends: for a token of this cell, or else for one that has just come.
    Due {
        delay: Source,
        token: Option<Box<(Handle, CellId, Source)>>,
    },
    /// Locks the object too.
    New(NetId, (RoutineId, Pc)),
}

pub enum Instruction {
    /// The path goes on at the next instruction for the expected number, and otherwise by the fork.
    Guard {
        test: Test,
        expected: u64,
        fork: u32,
    },
    Compute(Compute),
    /// Without an ending, the plain rule takes the turn.
    End(Option<Box<Ending>>),
}

/// An object, the bits of the cells to watch, and those cells with whether there is a key.
pub type Watch = (Handle, u64, Vec<(CellId, bool)>);

/// The lists are gone through in this order, and take their values from `values` as they go.
pub struct Ending {
    pub values: Vec<Source>,
    pub born: Vec<Handle>,
    pub writes: Vec<(Write, Handle, CellId)>,
    pub notes: Vec<Span>,
    /// If it sleeps, for how many delays.
    pub delays: usize,
    pub watches: Vec<Watch>,
    pub tallies: Vec<(Handle, usize)>,
    /// The actor's calls, if they have changed.
    pub calls: Option<Vec<Handle>>,
    pub steps: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy)]
pub enum Write {
    Clear,
    Take,
    Put,
    /// The one token of a cell in which no delay asks for its arrival.
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A value without parts, other than a truth value.
    Simple,
    Bool(bool),
    Tuple,
    List,
    Set,
    Map,
    Variant(VariantId),
}

impl Kind {
    /// The items of a set or a map must be in order.
    #[inline(always)]
    pub fn with(self, items: Items) -> Value {
        match self {
            Self::Tuple => Value::Tuple(items),
            Self::List => Value::List(items),
            Self::Set => Value::Set(items),
            Self::Map => Value::Map(items),
            Self::Variant(id) => Value::Variant(id, items),
            Self::Simple | Self::Bool(_) => unreachable!("these have no parts"),
        }
    }
}

/// A value's kind and number of parts, as one number. A collection that is not small is only known to be that.
pub struct Outline;

impl Outline {
    #[inline(always)]
    pub fn of(value: &Value) -> u64 {
        let Some(items) = value.items() else {
            return if let Value::Bool(holds) = value { 1 + u64::from(*holds) } else { 0 };
        };
        let (tag, most) = match value {
            Value::Tuple(_) => (3, usize::MAX),
            Value::List(_) => (4, SHORT_LIST + 1),
            Value::Set(_) => (5, SMALL_SET + 1),
            Value::Map(_) => (6, SMALL_SET + 1),
            _ => (7, usize::MAX),
        };
        tag | (items.count().min(most) as u64) << 3 | u64::from(value.variant_number()) << 32
    }

    pub fn read(outline: u64) -> (Kind, Option<usize>) {
        let parts = (outline as u32 >> 3) as usize;
        match outline & 7 {
            0 => (Kind::Simple, Some(0)),
            tag @ (1 | 2) => (Kind::Bool(tag == 2), Some(0)),
            3 => (Kind::Tuple, Some(parts)),
            4 => (Kind::List, (parts <= SHORT_LIST).then_some(parts)),
            5 => (Kind::Set, (parts <= SMALL_SET).then_some(parts)),
            6 => (Kind::Map, (parts <= SMALL_SET).then_some(parts)),
            _ => (Kind::Variant(VariantId((outline >> 32) as u32)), Some(parts)),
        }
    }
}

impl From<Root> for Source {
    fn from(root: Root) -> Self {
        Self { root, path: Path::default() }
    }
}

/// Marks the last use of each result in a path's final stretch, which no other path shares, so that it is moved.
pub fn spend(path: &mut [Instruction]) {
    let mut used = rustc_hash::FxHashSet::default();
    for instruction in path.iter_mut().rev() {
        let sources = match instruction {
            Instruction::End(Some(ending)) => &mut ending.values[..],
            Instruction::Compute(Compute::Build(_, operands) | Compute::Apply(_, operands)) => operands,
            Instruction::Compute(Compute::New(..)) => continue,
            _ => return,
        };
        for source in sources.iter_mut().rev() {
            if let Root::Result(result) = source.root
                && used.insert(result)
                && source.path.steps().is_empty()
            {
                source.root = Root::Spent(result);
            }
        }
    }
}
