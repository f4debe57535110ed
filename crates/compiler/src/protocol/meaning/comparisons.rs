//! A log has no types, but where a protocol declares those of its fields, comparisons can be held to them.

use colloquy_model::meaning::{Calc, Datum};
use colloquy_syntax::Node;

use super::Author;
use crate::items::OPTION;
use crate::types::{Head, Ty};

/// Values of two such kinds are never equal.
fn kind_of(ty: &Ty) -> Option<&'static str> {
    match ty.widened() {
        Ty::Int | Ty::Float => Some("a number"),
        Ty::Bool => Some("a Boolean"),
        Ty::Str => Some("a text"),
        _ if ty.head() == Some(Head::Data(OPTION)) => Some("an `Option`"),
        _ => None,
    }
}

impl Author<'_, '_> {
    /// Notes that a variable of the rule or action in hand stands for a field.
    pub(super) fn note_type(&mut self, variable: usize, act: usize, field: usize) {
        let mut declared = self.field_types.iter().filter(|(own, _)| *own == (act, field)).map(|(_, ty)| ty);
        if let Some(ty) = declared.next().filter(|first| declared.all(|own| own.widened() == first.widened()))
        {
            self.variable_types.insert(variable, ty.clone());
        }
    }

    /// A variable that stands for a second field says that the two are equal.
    pub(super) fn note_join(&mut self, node: &Node, variable: usize, act: usize, field: usize) {
        let before = self.variable_types.get(&variable).cloned();
        self.note_type(variable, act, field);
        self.doubt_equality(node, [before, self.variable_types.get(&variable).cloned()]);
    }

    fn doubt_equality(&mut self, node: &Node, types: [Option<Ty>; 2]) {
        if let [Some(left), Some(right)] = types.map(|ty| kind_of(&ty?))
            && left != right
            && self.meaning.wiring.is_empty()
        {
            self.warn(node, format!("this compares {left} with {right}"), "the two are never equal");
        }
    }

    fn known_type(&mut self, (node, calc): (&Node, &Calc)) -> Option<Ty> {
        match calc {
            Calc::Variable(variable) if self.wire_names.is_none() => {
                self.variable_types.get(variable).cloned()
            }
            Calc::Constant(Datum::Bool(_)) => Some(Ty::Bool),
            Calc::Constant(Datum::Int(_) | Datum::Float(_)) => Some(Ty::Float),
            Calc::Constant(_) if !node.descendants().any(|part| self.is_wired(&part)) => {
                Some(self.lowering.expression(node, None)?.ty)
            }
            _ => None,
        }
    }

    /// What has no order would be compared by its spelling.
    pub(super) fn check_comparison(
        &mut self,
        node: &Node,
        operator: &str,
        sides: [(&Node, &Calc); 2],
    ) -> Option<()> {
        let orders = matches!(operator, "<" | "<=" | ">" | ">=");
        if !orders && !matches!(operator, "==" | "!=") {
            return Some(());
        }
        let types = sides.map(|side| self.known_type(side));
        if let Some(ty) =
            types.iter().flatten().find(|ty| orders && (ty.head().is_some() || **ty == Ty::Bool))
        {
            let message = format!("values of `{}` have no order", self.lowering.compiler.show(ty));
            return self.lowering.fail(
                node,
                message,
                "list those that are meant, as in `level in {medium, high}`",
            );
        }
        if !orders {
            self.doubt_equality(node, types);
        }
        Some(())
    }
}
