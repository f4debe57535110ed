//! Whether a condition has a value in every state, as far as its code shows.
//!
//! Only what cannot go wrong is listed, so that a new operation counts as one that can.

use colloquy_model::kernel::{Builtin, Expr, Model, Op, Pattern, RoutineId, Target, Value};
use indexmap::IndexSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    None,
    Overflow,
    Any,
}

fn of_builtin(builtin: Builtin, operands: &[Expr]) -> Risk {
    use Builtin::*;
    match builtin {
        Not | Equal | Less | AtMost | Min | Max | Float | Text | Fits | Overlaps | Replace => Risk::None,
        Tuple | List | Set | Map | Variant(_) | Range | Field(_) | Nth | With(_) => Risk::None,
        Get | Contains | Len | Push | Insert | Keys | ToSet | Sort => Risk::None,
        Divide | Remainder if matches!(operands[1], Expr::Const(Value::Int(1..))) => Risk::None,
        Negate | Add | Subtract | Multiply | Abs | Floor => Risk::Overflow,
        _ => Risk::Any,
    }
}

fn of_expr(expr: &Expr) -> Risk {
    match expr {
        Expr::Const(_) | Expr::Reg(_) | Expr::Root => Risk::None,
        Expr::Apply(builtin, operands) => of_all(operands).max(of_builtin(*builtin, operands)),
        _ => Risk::Any,
    }
}

fn of_all(exprs: &[Expr]) -> Risk {
    exprs.iter().map(of_expr).fold(Risk::None, Risk::max)
}

fn of_pattern(pattern: &Pattern) -> Risk {
    let mut risk = Risk::None;
    pattern.for_each_leaf(&mut |leaf| {
        if let Pattern::Equal(expr) = leaf {
            risk = risk.max(of_expr(expr));
        }
    });
    risk
}

/// The greatest in these routines, and in those that they call.
pub fn risk(model: &Model, routines: Vec<RoutineId>) -> Risk {
    let (mut routines, mut next, mut risk) = (IndexSet::<_>::from_iter(routines), 0, Risk::None);
    while let Some(routine) = routines.get_index(next).copied() {
        for op in &model[routine].code {
            risk = risk.max(match op {
                Op::Jump(_) | Op::Count { .. } | Op::Get { .. } | Op::Test { .. } | Op::Done => Risk::None,
                Op::Append { value, .. } | Op::Return(value) => of_expr(value),
                Op::Read { pattern, .. } => of_pattern(pattern),
                Op::Match { pattern, value, .. } | Op::Pick { pattern, from: value } => {
                    of_pattern(pattern).max(of_expr(value))
                }
                Op::Call { target: Target::Direct(called), arguments, .. } => {
                    routines.insert(*called);
                    of_all(arguments)
                }
                _ => Risk::Any,
            });
        }
        next += 1;
    }
    risk
}
