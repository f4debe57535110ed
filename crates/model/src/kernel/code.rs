//! The programs of transitions, ports and functions.

use std::sync::Arc;

use super::{Builtin, NetId, PlaceId, Selector, Shape, Value, VariantId};
use crate::diagnostic::Span;

crate::index_type!(RoutineId);
crate::index_type!(
    /// A local variable. A routine's arguments come first; a transition's only one is its instance.
    Reg
);

/// A position in a routine's code.
pub type Pc = u32;

#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub code: Vec<Op>,
    pub spans: Vec<Span>,
    /// For each register, the modeller's name for it, if it has one.
    pub names: Vec<Option<Arc<str>>>,
    /// For each position, the registers that are read later, in ascending order.
    pub live: Vec<Arc<[Reg]>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(Value),
    Reg(Reg),
    /// The system.
    Root,
    /// As an argument of a port, a register may be unbound.
    Open(Reg),
    Apply(Builtin, Vec<Expr>),
    /// The value, or a fault with the type's name if it does not have the shape.
    Checked(Box<Expr>, Arc<(Shape, String)>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Any,
    Bind(Reg),
    /// Binds the register if it is unbound, and otherwise compares.
    Unify(Reg),
    Equal(Expr),
    Tuple(Vec<Pattern>),
    List(Vec<Pattern>),
    Variant(VariantId, Vec<Pattern>),
    Shaped(Shape, Box<Pattern>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CellRef {
    pub owner: Reg,
    pub place: PlaceId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Direct(RoutineId),
    /// Chosen by the net of the first argument.
    Virtual(Selector),
    /// A question to the model's [`Oracle`](super::Oracle).
    Oracle(u32),
}

/// `Read`, `Count` and `Test` see the marking before the step. `Take` and `Clear` see what is left of it.
/// What is put arrives when the step is done; only `Get` sees it earlier.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Without `otherwise`, a mismatch disables the step.
    Match {
        pattern: Pattern,
        value: Expr,
        otherwise: Option<Pc>,
    },
    /// Adds to the list in a register, without copying it.
    Append {
        to: Reg,
        value: Expr,
    },
    Jump(Pc),
    /// Goes on at any one of the positions.
    Fork(Vec<Pc>),
    Pick {
        pattern: Pattern,
        from: Expr,
    },
    Take {
        cell: CellRef,
        pattern: Pattern,
        times: Expr,
    },
    Read {
        cell: CellRef,
        pattern: Pattern,
    },
    Put {
        cell: CellRef,
        value: Expr,
        times: Expr,
    },
    Clear(CellRef),
    Count {
        cell: CellRef,
        to: Reg,
    },
    /// Gives two lists of matching tokens: those that the step has not taken, and those that it was going to put and
    /// now does not.
    Remaining {
        cell: CellRef,
        pattern: Pattern,
        to: Reg,
    },
    /// The one token of a variable's place.
    Get {
        cell: CellRef,
        to: Reg,
    },
    Set {
        cell: CellRef,
        value: Expr,
    },
    /// Whether the code that follows could reach a `Done`. It has no effect, and the step goes on at `end`.
    Test {
        to: Reg,
        end: Pc,
    },
    New {
        net: NetId,
        to: Reg,
    },
    /// Ends all that the step's own instance is doing.
    End,
    /// Needs the token that the step took first to have waited this long.
    After(Expr),
    Call {
        target: Target,
        arguments: Vec<Expr>,
        to: Reg,
    },
    /// Goes on at a named transition of an instance, to see in a `Test` whether it is enabled.
    Enter {
        transition: Selector,
        instance: Reg,
    },
    /// Tells a trace what the step means. It changes nothing.
    Note(Expr),
    /// So many messages now wait in one channel. A search may leave the step out.
    Backlog(Expr),
    Return(Expr),
    Fail(Expr),
    Done,
}

impl Op {
    pub fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Match { pattern, .. }
            | Self::Pick { pattern, .. }
            | Self::Take { pattern, .. }
            | Self::Remaining { pattern, .. }
            | Self::Read { pattern, .. } => Some(pattern),
            _ => None,
        }
    }
}

impl Expr {
    pub const UNIT: Self = Self::Const(Value::Unit);
    pub const ONE: Self = Self::Const(Value::Int(1));

    pub fn for_each_read(&self, visit: &mut impl FnMut(Reg)) {
        match self {
            Self::Const(_) | Self::Root => {}
            Self::Reg(reg) | Self::Open(reg) => visit(*reg),
            Self::Apply(_, operands) => operands.iter().for_each(|operand| operand.for_each_read(visit)),
            Self::Checked(value, _) => value.for_each_read(visit),
        }
    }

    /// Applies an operation, at once if its operands are constants and it succeeds.
    pub fn apply(builtin: Builtin, operands: Vec<Expr>) -> Self {
        let constant =
            |operand: &Expr| if let Self::Const(value) = operand { Some(value.clone()) } else { None };
        let folded = operands
            .iter()
            .map(constant)
            .collect::<Option<Vec<_>>>()
            .and_then(|values| builtin.apply(&values).ok());
        folded.map_or(Self::Apply(builtin, operands), Self::Const)
    }

    pub fn tuple(mut fields: Vec<Expr>) -> Self {
        if fields.len() == 1 { fields.remove(0) } else { Self::apply(Builtin::Tuple, fields) }
    }
}

impl Pattern {
    pub fn tuple(mut fields: Vec<Pattern>) -> Self {
        if fields.len() < 2 { fields.pop().unwrap_or(Self::Any) } else { Self::Tuple(fields) }
    }

    /// The innermost patterns, from left to right.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Pattern)) {
        match self {
            Self::Tuple(parts) | Self::List(parts) | Self::Variant(_, parts) => {
                parts.iter().for_each(|part| part.for_each_leaf(visit))
            }
            Self::Shaped(_, inner) => inner.for_each_leaf(visit),
            _ => visit(self),
        }
    }
}
