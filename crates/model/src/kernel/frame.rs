//! One routine's variables, and the evaluation of expressions and patterns over them.

use smallvec::SmallVec;

use super::builtin::Failure;
use super::{Cell, CellRef, Expr, Model, Names, Pattern, Pc, RoutineId, Value};

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub routine: RoutineId,
    pub pc: Pc,
    pub regs: Vec<Value>,
}

impl Frame {
    pub fn new(model: &Model, routine: RoutineId, mut regs: Vec<Value>) -> Self {
        regs.resize(model[routine].names.len(), Value::Unbound);
        Self { routine, pc: 0, regs }
    }

    pub fn cell(&self, cell: &CellRef) -> Cell {
        let Value::Ref(owner) = &self.regs[cell.owner.index()] else { unreachable!("a place has an owner") };
        owner.cell(cell.place)
    }

    /// Most expressions are a variable or a constant, which is not worth a call.
    #[inline(always)]
    pub fn evaluate(&self, model: &Model, expr: &Expr) -> Outcome<Value> {
        let value = match expr {
            Expr::Const(value) => value,
            Expr::Reg(reg) if !matches!(self.regs[reg.index()], Value::Unbound) => &self.regs[reg.index()],
            _ => return self.work_out(model, expr),
        };
        Ok(value.clone())
    }

    fn work_out(&self, model: &Model, expr: &Expr) -> Outcome<Value> {
        match expr {
            Expr::Const(value) => Ok(value.clone()),
            Expr::Root => Ok(Value::Ref(model.root())),
            Expr::Reg(reg) if matches!(self.regs[reg.index()], Value::Unbound) => {
                let name = model[self.routine].names[reg.index()].as_deref().unwrap_or("an argument");
                Err(Failure::Error(format!("`{name}` has no value here; the port's caller must give one")))
            }
            Expr::Reg(reg) | Expr::Open(reg) => Ok(self.regs[reg.index()].clone()),
            Expr::Apply(builtin, operands) => match &operands[..] {
                [only] => builtin.apply(&[self.evaluate(model, only)?]),
                [left, right] => builtin.apply(&[self.evaluate(model, left)?, self.evaluate(model, right)?]),
                _ => {
                    let mut values = SmallVec::<[Value; 4]>::new();
                    for operand in operands {
                        values.push(self.evaluate(model, operand)?);
                    }
                    builtin.apply(&values)
                }
            },
            Expr::Checked(value, wanted) => match self.evaluate(model, value)? {
                value if value == Value::Unbound || wanted.0.admits(&value) => Ok(value),
                value => Err(Failure::Error(format!(
                    "{} is outside `{}`",
                    Names::plain(model).show(&value),
                    wanted.1
                ))),
            },
        }
    }

    pub fn times(&self, model: &Model, times: &Expr, least: u32) -> Outcome<u32> {
        let Value::Int(times) = self.evaluate(model, times)? else { unreachable!("a weight is a number") };
        let fitting = u32::try_from(times).ok().filter(|times| *times >= least);
        fitting
            .ok_or_else(|| Failure::Error(format!("the weight {times} is outside `{least}..{}`", u32::MAX)))
    }

    pub fn matches(&mut self, model: &Model, pattern: &Pattern, value: &Value) -> Outcome<bool> {
        let parts = match (pattern, value) {
            (Pattern::Any, _) => return Ok(true),
            (Pattern::Unify(reg), _) if self.regs[reg.index()] != Value::Unbound => {
                return Ok(self.regs[reg.index()] == *value);
            }
            (Pattern::Bind(reg) | Pattern::Unify(reg), _) => {
                self.regs[reg.index()] = value.clone();
                return Ok(true);
            }
            (Pattern::Equal(expr), _) => return Ok(self.evaluate(model, expr)? == *value),
            (Pattern::Shaped(shape, inner), _) => {
                return Ok(shape.admits(value) && self.matches(model, inner, value)?);
            }
            (Pattern::Tuple(parts), Value::Tuple(_)) | (Pattern::List(parts), Value::List(_)) => parts,
            (Pattern::Variant(wanted, parts), Value::Variant(found, _)) if wanted == found => parts,
            _ => return Ok(false),
        };
        let mut pairs = parts.iter().zip(value.parts());
        pairs.try_fold(parts.len() == value.parts().len(), |all, (part, value)| {
            Ok(all && self.matches(model, part, value)?)
        })
    }

    /// The key that every matching token has, if the pattern fixes it.
    pub fn key(&self, model: &Model, pattern: &Pattern) -> Option<Value> {
        let known = |pattern: &Pattern| match pattern {
            Pattern::Equal(expr) => self.evaluate(model, expr).ok(),
            Pattern::Unify(reg) => {
                self.evaluate(model, &Expr::Open(*reg)).ok().filter(|value| *value != Value::Unbound)
            }
            _ => None,
        };
        if let Pattern::Tuple(fields) = pattern {
            known(&fields[0])
        } else {
            known(pattern).map(|value| value.key().clone())
        }
    }
}
