//! Expressions and patterns on symbolic values. What is not worked out here is left to the kernel's own operations.

use colloquy_model::kernel::{Builtin, Expr, Pattern, Value, VariantId};

use super::code::{Compute, Kind};
use super::machine::Stop;
use super::recorder::{Recorded, Recorder};
use super::terms::Node;

impl Recorder<'_, '_> {
    pub fn evaluate(&mut self, regs: &[Node], expr: &Expr) -> Recorded<Node> {
        match expr {
            Expr::Const(value) => Ok(self.constant(value.clone())),
            Expr::Root => Ok(self.constant(Value::Ref(self.model.root()))),
            Expr::Reg(reg) if self.is_unbound(regs[reg.index()]) => Err(Stop::Plain),
            Expr::Reg(reg) | Expr::Open(reg) => Ok(regs[reg.index()]),
            Expr::Apply(builtin, operands) => {
                let operands: Vec<Node> =
                    operands.iter().map(|operand| self.evaluate(regs, operand)).collect::<Recorded<_>>()?;
                self.apply(*builtin, &operands)
            }
            Expr::Checked(value, wanted) => {
                let value = self.evaluate(regs, value)?;
                if self.is_unbound(value) || self.admits(&wanted.0, value)? {
                    Ok(value)
                } else {
                    Err(Stop::Plain)
                }
            }
        }
    }

    pub fn matches(&mut self, regs: &mut [Node], pattern: &Pattern, value: Node) -> Recorded<bool> {
        let (kind, parts) = match pattern {
            Pattern::Any => return Ok(true),
            Pattern::Unify(reg) if !self.is_unbound(regs[reg.index()]) => {
                return self.equal(regs[reg.index()], value);
            }
            Pattern::Bind(reg) | Pattern::Unify(reg) => {
                regs[reg.index()] = value;
                return Ok(true);
            }
            Pattern::Equal(expr) => {
                return self.evaluate(regs, expr).and_then(|wanted| self.equal(wanted, value));
            }
            Pattern::Shaped(shape, inner) => {
                return Ok(self.admits(shape, value)? && self.matches(regs, inner, value)?);
            }
            Pattern::Tuple(parts) => (Kind::Tuple, parts),
            Pattern::List(parts) => (Kind::List, parts),
            Pattern::Variant(id, parts) => (Kind::Variant(*id), parts),
        };
        let fits = match self.open(value)? {
            (found, None) if found == kind => self.length(value)? == parts.len(),
            outline => outline == (kind, Some(parts.len())),
        };
        parts.iter().enumerate().try_fold(fits, |all, (at, part)| {
            Ok(all && self.part(value, at).and_then(|value| self.matches(regs, part, value))?)
        })
    }

    fn length(&mut self, collection: Node) -> Recorded<usize> {
        let length = self.apply(Builtin::Len, &[collection])?;
        Ok(self.number(length)? as usize)
    }

    /// The key that every matching token has, if the pattern fixes it.
    pub fn key(&mut self, regs: &[Node], pattern: &Pattern) -> Recorded<Option<Node>> {
        let first = if let Pattern::Tuple(fields) = pattern { &fields[0] } else { pattern };
        let known = match first {
            Pattern::Equal(expr) => self.evaluate(regs, expr)?,
            Pattern::Unify(reg) if !self.is_unbound(regs[reg.index()]) => regs[reg.index()],
            _ => return Ok(None),
        };
        let is_whole_tuple = !matches!(pattern, Pattern::Tuple(_)) && self.open(known)?.0 == Kind::Tuple;
        if is_whole_tuple { self.part(known, 0).map(Some) } else { Ok(Some(known)) }
    }

    pub fn truth(&mut self, holds: bool) -> Node {
        self.constant(Value::Bool(holds))
    }

    fn option(&mut self, value: Option<Node>) -> Node {
        self.compound(
            Kind::Variant(if value.is_some() { VariantId::SOME } else { VariantId::NONE }),
            Vec::from_iter(value),
        )
    }

    pub fn apply(&mut self, builtin: Builtin, operands: &[Node]) -> Recorded<Node> {
        if let Some(values) =
            operands.iter().map(|operand| self.value(*operand).cloned()).collect::<Option<Vec<_>>>()
        {
            return builtin.apply(&values).map(|value| self.constant(value)).map_err(|_| Stop::Plain);
        }
        let known = match (builtin, operands) {
            (Builtin::Not, &[holds]) => {
                Some(self.open(holds)?.0 == Kind::Bool(false)).map(|holds| self.truth(holds))
            }
            (Builtin::Equal, &[left, right]) => Some(self.equal(left, right)?).map(|holds| self.truth(holds)),
            (Builtin::Less, &[left, right]) => Some(self.less(left, right)?).map(|holds| self.truth(holds)),
            (Builtin::AtMost, &[left, right]) => {
                Some(!self.less(right, left)?).map(|holds| self.truth(holds))
            }
            (Builtin::Tuple, &[only]) => Some(only),
            (Builtin::Tuple, _) => Some(self.compound(Kind::Tuple, operands.into())),
            (Builtin::List, _) => Some(self.compound(Kind::List, operands.into())),
            (Builtin::Set, [_]) => Some(self.compound(Kind::Set, operands.into())),
            (Builtin::Variant(id), _) => Some(self.compound(Kind::Variant(id), operands.into())),
            (Builtin::Field(at), &[whole]) => Some(self.part(whole, at as usize)?),
            (Builtin::Nth, &[whole, at]) if let Some(Value::Int(at)) = self.value(at) => {
                Some(self.part(whole, *at as usize)?)
            }
            _ if self.is_worth_opening(builtin, operands) => self.on_parts(builtin, operands)?,
            (Builtin::Push, &[list, item]) => {
                self.is_empty_list(list)?.then(|| self.compound(Kind::List, vec![item]))
            }
            _ => None,
        };
        match known {
            Some(known) => Ok(known),
            None => {
                self.sources(operands).and_then(|operands| self.compute(Compute::Apply(builtin, operands)))
            }
        }
    }

    /// Each look inside a collection can fork the path.
    fn is_worth_opening(&self, builtin: Builtin, operands: &[Node]) -> bool {
        use Builtin::*;
        match builtin {
            With(_) | Len | Index | Get | Slice | Keys | ToSet | ToList => true,
            Add => operands.iter().any(|operand| self.known_kind(*operand) == Some(Kind::List)),
            Push | Insert | Remove | Contains => {
                self.known_kind(operands[0]).is_some()
                    || operands[1..]
                        .iter()
                        .any(|operand| self.is_unbuilt(*operand) || self.value(*operand).is_some())
            }
            _ => false,
        }
    }

    fn on_parts(&mut self, builtin: Builtin, operands: &[Node]) -> Recorded<Option<Node>> {
        let (kind, Some(mut parts)) = (self.open(operands[0])?.0, self.parts(operands[0])?) else {
            return Ok(None);
        };
        let index = |at: usize| {
            if let Some(Value::Int(index)) = self.value(*operands.get(at)?) { Some(*index) } else { None }
        };
        let (first, last) = (index(1), index(2));
        let inside = first.and_then(|first| usize::try_from(first).ok()).filter(|at| *at < parts.len());
        match (builtin, kind, operands) {
            (_, Kind::Simple, _) => return Ok(None),
            (Builtin::Len, ..) => return Ok(Some(self.constant(Value::Int(parts.len() as i64)))),
            (Builtin::ToList, Kind::List, _) | (Builtin::ToSet, Kind::Set, _) => {
                return Ok(Some(operands[0]));
            }
            (Builtin::ToSet, Kind::List, _) => {
                return Ok((parts.len() < 2).then(|| self.compound(Kind::Set, parts)));
            }
            (Builtin::Index, Kind::List, _) => return Ok(inside.map(|at| parts[at])),
            (Builtin::Get, Kind::List, _) => {
                return Ok(first.map(|_| self.option(inside.map(|at| parts[at]))));
            }
            (Builtin::With(at), _, &[_, value]) => parts[at as usize] = value,
            (Builtin::Push, Kind::List, &[_, item]) => parts.push(item),
            (Builtin::Add, Kind::List, &[_, more]) => match self.parts(more)? {
                Some(more) => parts.extend(more),
                None => return Ok(None),
            },
            (Builtin::Remove, Kind::List, _) if let Some(at) = inside => _ = parts.remove(at),
            (Builtin::Slice, Kind::List, _) if let Some((first, last)) = first.zip(last) => {
                parts = parts
                    .into_iter()
                    .zip(0..)
                    .filter(|(_, at)| (first..=last).contains(at))
                    .map(|(part, _)| part)
                    .collect();
            }
            (_, Kind::Set | Kind::Map, _) if parts.len() < 2 => {
                return self.on_one(builtin, kind, parts.pop(), &operands[1..]);
            }
            _ => return Ok(None),
        }
        Ok(Some(self.compound(kind, parts)))
    }

    /// An operation on a set or a map that has one element at most.
    fn on_one(
        &mut self,
        builtin: Builtin,
        kind: Kind,
        only: Option<Node>,
        operands: &[Node],
    ) -> Recorded<Option<Node>> {
        let key =
            only.map(|only| if kind == Kind::Map { self.part(only, 0) } else { Ok(only) }).transpose()?;
        let found = match (only, key, operands.first()) {
            (Some(only), Some(key), Some(wanted)) => self.equal(key, *wanted)?.then_some(only),
            _ => None,
        };
        let others = Vec::from_iter(only.filter(|_| found.is_none()));
        Ok(match (builtin, kind) {
            (Builtin::Keys, _) => Some(self.compound(Kind::Set, Vec::from_iter(key))),
            (Builtin::Contains, _) => Some(self.truth(found.is_some())),
            (Builtin::Remove, _) => Some(self.compound(kind, others)),
            (Builtin::Index, Kind::Map) => found.map(|pair| self.part(pair, 1)).transpose()?,
            (Builtin::Get, Kind::Map) => {
                let value = found.map(|pair| self.part(pair, 1)).transpose()?;
                Some(self.option(value))
            }
            (Builtin::Insert, _) if others.is_empty() => {
                let item = self.apply(Builtin::Tuple, operands)?;
                Some(self.compound(kind, vec![item]))
            }
            _ => None,
        })
    }
}
