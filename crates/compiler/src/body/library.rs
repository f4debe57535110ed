//! The built-in functions, and the operations of collections and records.

use colloquy_model::kernel::{Builtin, Expr, Value};
use colloquy_syntax::{Kind, Node};

use super::operators::is_ordered;
use super::{Body, Typed};
use crate::items::OPTION;
use crate::types::{Head, Ty, counted};

fn operations(ty: &Ty) -> &'static [&'static str] {
    match ty.head() {
        Some(Head::List) => &["len", "is_empty", "get", "push", "remove", "slice", "sort", "to_set"],
        Some(Head::Set) => &["len", "is_empty", "insert", "remove", "to_list"],
        Some(Head::Map) => &["len", "is_empty", "get", "insert", "remove", "keys", "values", "to_list"],
        _ if *ty == Ty::Str => &["len", "is_empty"],
        _ => &[],
    }
}

impl Body<'_> {
    /// The arguments with their nodes, if there are as many as wanted and all have values.
    fn operands(&mut self, node: &Node, name: &str, wanted: usize) -> Option<Vec<(Node, Typed)>> {
        let found: Vec<_> = node
            .listed(Kind::Args)
            .into_iter()
            .map(|argument| (argument.clone(), self.expression(&argument)))
            .collect();
        if found.len() != wanted {
            self.error(node, format!("`{name}` takes {}, not {}", counted(wanted, "argument"), found.len()));
        }
        Some(found)
            .filter(|found| found.len() == wanted && !found.iter().any(|(_, value)| value.ty.has_error()))
    }

    pub(super) fn library_function(&mut self, node: &Node, name: &str) -> Typed {
        let Some(operands) = self.operands(node, name, if matches!(name, "min" | "max") { 2 } else { 1 })
        else {
            return self.failed();
        };
        let types: Vec<Ty> = operands.iter().map(|(_, operand)| operand.ty.widened()).collect();
        let (builtin, ty) = match (name, &types[..]) {
            ("min" | "max", [left, right]) if left == right && is_ordered(left) => {
                (if name == "min" { Builtin::Min } else { Builtin::Max }, left.clone())
            }
            ("abs", [ty @ (Ty::Int | Ty::Float | Ty::Duration)]) => (Builtin::Abs, ty.clone()),
            ("float", [Ty::Int]) => (Builtin::Float, Ty::Float),
            ("floor", [Ty::Float]) => (Builtin::Floor, Ty::Int),
            ("str", [Ty::Int | Ty::Float | Ty::Bool | Ty::Str]) => (Builtin::Text, Ty::Str),
            _ => {
                let shown: Vec<String> = types.iter().map(|ty| self.show(ty)).collect();
                return self.error(node, format!("`{name}` is not defined for `{}`", shown.join("` and `")));
            }
        };
        self.applied(builtin, operands.into_iter().map(|(_, operand)| operand.expr).collect(), ty)
    }

    pub(super) fn library_method(&mut self, node: &Node, receiver: Typed, name: &Node) -> Typed {
        let (word, fields) = (name.word(), self.record_fields(&receiver.ty));
        if word == "with" && !fields.is_empty() {
            return node
                .listed(Kind::Args)
                .iter()
                .fold(receiver, |record, change| self.with(record, &fields, change));
        }
        if !operations(&receiver.ty).contains(&word) {
            let known = fields
                .iter()
                .map(|(field, _)| field.as_str())
                .chain(operations(&receiver.ty).iter().copied())
                .collect::<Vec<_>>();
            let all = (!known.is_empty()).then(|| format!("it has `{}`", known.join("`, `")));
            let help = self.compiler.suggestion(word, known).or(all);
            return if receiver.ty.is_void() {
                receiver
            } else {
                self.error_with_help(name, format!("`{}` has no `{word}`", self.show(&receiver.ty)), help)
            };
        }
        let arity = match word {
            "slice" => 2,
            "push" | "insert" => receiver.ty.parts().len(),
            _ => usize::from(matches!(word, "get" | "remove")),
        };
        let Some(operands) = self.operands(node, word, arity) else { return self.failed() };
        let (builtin, ty) = self.library_result(name, &receiver, &operands);
        let operands = [receiver.expr]
            .into_iter()
            .chain(operands.into_iter().map(|(_, operand)| operand.expr))
            .collect();
        let result = self.applied(builtin, operands, ty);
        if word == "is_empty" {
            self.applied(Builtin::Equal, vec![result.expr, Expr::Const(Value::Int(0))], Ty::Bool)
        } else {
            result
        }
    }

    /// Checks the operands, and gives the operation and the type of its result.
    fn library_result(&mut self, name: &Node, receiver: &Typed, operands: &[(Node, Typed)]) -> (Builtin, Ty) {
        let (own, parts, is_list) =
            (receiver.ty.clone(), receiver.ty.parts(), receiver.ty.head() == Some(Head::List));
        if matches!(name.word(), "get" | "remove" | "slice") {
            for (node, key) in operands {
                if is_list {
                    _ = self.coerce(node, key.clone(), &Ty::Int)
                } else {
                    self.check_comparable(node, &key.ty, &parts[0])
                }
            }
        }
        if matches!(name.word(), "values" | "to_list") {
            self.listed(name, receiver.clone(), true);
        }
        match name.word() {
            "len" | "is_empty" => (Builtin::Len, Ty::Int),
            "get" => (Builtin::Get, Ty::of(Head::Data(OPTION), parts.last().cloned())),
            "push" | "insert" => {
                let wider: Vec<Ty> = parts
                    .iter()
                    .zip(operands)
                    .map(|(part, (node, added))| self.joined(node, part, &added.ty))
                    .collect();
                (
                    if is_list { Builtin::Push } else { Builtin::Insert },
                    Ty::of(own.head().unwrap_or(Head::List), wider),
                )
            }
            "remove" => (Builtin::Remove, own),
            "slice" => (Builtin::Slice, own),
            "sort" if !is_ordered(&parts[0]) => (
                Builtin::Sort,
                self.error(name, format!("values of `{}` have no order", self.show(&parts[0]))).ty,
            ),
            "sort" => (Builtin::Sort, own),
            "keys" => (Builtin::Keys, Ty::of(Head::Set, [parts[0].clone()])),
            "to_set" => (Builtin::ToSet, Ty::of(Head::Set, [parts[0].clone()])),
            "values" => (Builtin::Values, Ty::of(Head::List, [parts[1].clone()])),
            _ => (Builtin::ToList, Ty::of(Head::List, own.element())),
        }
    }

    fn with(&mut self, record: Typed, fields: &[(String, Ty)], change: &Node) -> Typed {
        let label = change.child(Kind::Name).filter(|_| change.kind() == Kind::Labelled);
        let Some(at) =
            fields.iter().position(|(field, _)| label.as_ref().is_some_and(|label| label.word() == field))
        else {
            let help = format!(
                "the fields are `{}`",
                fields.iter().map(|(field, _)| field.as_str()).collect::<Vec<_>>().join("`, `")
            );
            return self.error_with_help(change, "expected a field and its new value, as in `x: 1`", help);
        };
        let value = self.expression_as(&change.part(1), &fields[at].1);
        self.applied(Builtin::With(at as u32), vec![record.expr, value], record.ty)
    }
}
