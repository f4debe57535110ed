//! Unary and binary operators.

use colloquy_model::kernel::{Builtin, Expr, Value};
use colloquy_syntax::{Kind, Node};

use super::{Body, Typed, UNPATCHED};
use crate::types::{Fit, Head, Ty};

/// Longer chains are stored as they go, so that no expression is very deep.
const LONGEST_CHAIN: usize = 16;

pub fn is_ordered(ty: &Ty) -> bool {
    matches!(ty.widened(), Ty::Int | Ty::Float | Ty::Str | Ty::Duration) || ty.is_void()
}

impl Body<'_> {
    pub(super) fn not(&mut self, condition: Expr) -> Typed {
        self.applied(Builtin::Not, vec![condition], Ty::Bool)
    }

    pub(super) fn unary(&mut self, node: &Node) -> Typed {
        if node.word() == "!" {
            let condition = self.condition(&node.part(0));
            return self.not(condition);
        }
        let operand = self.expression(&node.part(0));
        match operand.ty.widened() {
            ty @ (Ty::Int | Ty::Float | Ty::Duration) => {
                self.applied(Builtin::Negate, vec![operand.expr], ty)
            }
            ty if ty.is_void() => operand,
            ty => self.error(node, format!("`-` is not defined for `{}`", self.show(&ty))),
        }
    }

    pub(super) fn binary(&mut self, node: &Node) -> Typed {
        match node.word() {
            operator @ ("&&" | "||" | "->") => self.connective(node, operator),
            "in" => self.membership(node),
            ".." => {
                let ends = [0, 1].map(|end| self.expression_as(&node.part(end), &Ty::Int));
                self.applied(Builtin::Range, ends.into(), Ty::of(Head::List, [Ty::Int]))
            }
            "==" | "!=" | "<" | "<=" | ">" | ">=" => self.comparison(node),
            _ => {
                let mut total = self.expression(&node.part(0));
                for (index, (operator, operand)) in node.tokens().zip(node.children().skip(1)).enumerate() {
                    let right = self.expression(&operand);
                    let stack = (operator == "+").then(|| self.stacked(node, &total, &right)).flatten();
                    total = stack.unwrap_or_else(|| self.arithmetic(node, operator, total, right));
                    if index % LONGEST_CHAIN == LONGEST_CHAIN - 1 {
                        total.expr = self.settled(total.expr);
                    }
                }
                total
            }
        }
    }

    /// Operands are evaluated until one decides. `a -> b -> c` is `!a || !b || c`.
    fn connective(&mut self, node: &Node, operator: &str) -> Typed {
        let (operands, result) =
            (node.children().collect::<Vec<_>>(), self.store(Expr::Const(Value::Bool(operator != "&&"))));
        let mut decided = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            let holds = self.condition(operand);
            if index + 1 == operands.len() {
                self.assign(result, holds)
            } else {
                decided.push(self.guard(holds, operator != "||", Some(UNPATCHED)))
            }
        }
        decided.into_iter().for_each(|jump| self.land(jump));
        Typed::in_reg(result, Ty::Bool)
    }

    /// Reports an error unless values of the two types could be equal.
    pub(super) fn check_comparable(&mut self, node: &Node, left: &Ty, right: &Ty) {
        if self.compiler.join(left, right).is_none() && self.compiler.fit(left, right) == Fit::No {
            self.error(node, format!("`{}` cannot be compared with `{}`", self.show(left), self.show(right)));
        }
    }

    fn comparison(&mut self, node: &Node) -> Typed {
        let (operator, [left, right]) = (node.word(), [0, 1].map(|side| self.expression(&node.part(side))));
        self.check_comparable(node, &left.ty, &right.ty);
        if !matches!(operator, "==" | "!=")
            && let Some(ty) = [&left.ty, &right.ty].into_iter().find(|ty| !is_ordered(ty))
        {
            return self.error(node, format!("values of `{}` have no order", self.show(ty)));
        }
        let (builtin, operands) = match operator {
            "<" => (Builtin::Less, vec![left.expr, right.expr]),
            ">" => (Builtin::Less, vec![right.expr, left.expr]),
            "<=" => (Builtin::AtMost, vec![left.expr, right.expr]),
            ">=" => (Builtin::AtMost, vec![right.expr, left.expr]),
            _ => (Builtin::Equal, vec![left.expr, right.expr]),
        };
        let result = self.applied(builtin, operands, Ty::Bool);
        if operator == "!=" { self.not(result.expr) } else { result }
    }

    fn membership(&mut self, node: &Node) -> Typed {
        let (item, within) = (self.expression(&node.part(0)), node.part(1).unwrapped());
        if within.kind() == Kind::Binary && within.word() == ".." {
            let item = self.coerce(&node.part(0), item, &Ty::Int);
            let (item, [low, high]) =
                (self.settled(item), [0, 1].map(|end| self.expression_as(&within.part(end), &Ty::Int)));
            let both = vec![
                Expr::Apply(Builtin::AtMost, vec![low, item.clone()]),
                Expr::Apply(Builtin::AtMost, vec![item, high]),
            ];
            return Typed { expr: Expr::Apply(Builtin::Min, both), ty: Ty::Bool };
        }
        let whole = self.expression(&within);
        match (&whole.ty, whole.ty.element()) {
            (Ty::Str, _) => _ = self.coerce(&node.part(0), item.clone(), &Ty::Str),
            (ty, Some(element)) => {
                self.check_comparable(node, &item.ty, ty.parts().first().unwrap_or(&element))
            }
            _ => _ = self.listed(&within, whole.clone(), false),
        }
        self.applied(Builtin::Contains, vec![whole.expr, item.expr], Ty::Bool)
    }

    fn arithmetic(&mut self, node: &Node, operator: &str, left: Typed, right: Typed) -> Typed {
        let ty = match (left.ty.widened(), operator, right.ty.widened()) {
            (void, ..) | (.., void) if void.is_void() => return Typed::void(void),
            (Ty::Int, _, Ty::Int) => Some(Ty::Int),
            (Ty::Float, "+" | "-" | "*" | "/", Ty::Float) => Some(Ty::Float),
            (Ty::Duration, "+" | "-", Ty::Duration)
            | (Ty::Duration, "*" | "/", Ty::Int)
            | (Ty::Int, "*", Ty::Duration) => Some(Ty::Duration),
            (Ty::Str, "+", Ty::Str) => Some(Ty::Str),
            (first, _, second) if first.head() == second.head() => match (first.head(), operator) {
                (Some(Head::List | Head::Set | Head::Map), "+") => self.compiler.join(&first, &second),
                (Some(Head::Set), "-" | "*") => self.compiler.join(&first, &second).map(|_| first),
                _ => None,
            },
            _ => None,
        };
        let builtin = match operator {
            "+" => Builtin::Add,
            "-" => Builtin::Subtract,
            "*" => Builtin::Multiply,
            "/" => Builtin::Divide,
            _ => Builtin::Remainder,
        };
        match ty {
            Some(ty) => self.applied(builtin, vec![left.expr, right.expr], ty),
            None => {
                let mixed = [&left.ty, &right.ty]
                    .contains(&&Ty::Float)
                    .then(|| "convert a whole number with `float(...)`".to_owned());
                let message = format!(
                    "`{operator}` is not defined for `{}` and `{}`",
                    self.show(&left.ty),
                    self.show(&right.ty)
                );
                self.error_with_help(node, message, mixed)
            }
        }
    }
}
