//! Patterns. In `take`, `read`, `match` and a port's arguments a name that is in scope compares; in `let`,
//! `for`, `pick` and quantifiers every name binds. `x: T` always binds, and `_` matches anything.

use colloquy_model::kernel::{Expr, Op, Pattern, Shape, VariantId};
use colloquy_syntax::{Kind, Node};

use super::{Body, Mode, Typed};
use crate::agents::Category;
use crate::items::Item;
use crate::types::{Fit, Head, Ty, counted};

#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Compare,
    Bind,
}

impl Body<'_> {
    pub(super) fn matching(&mut self, node: &Node, ty: &Ty) -> Pattern {
        self.pattern(node, ty, Names::Compare)
    }

    /// `let`, where the pattern may not fail.
    pub(super) fn bind_always(&mut self, node: &Node, value: Typed) {
        let pattern = self.pattern(node, &value.ty, Names::Bind);
        if let Some(missed) = self.uncovered(&[&pattern], &value.ty) {
            self.error_with_help(
                node,
                format!("this pattern does not match `{missed}`"),
                "use `match`".to_owned(),
            );
        }
        self.emit(Op::Match { pattern, value: value.expr, otherwise: None });
    }

    /// In a transition or a port, a pattern that fails disables the step.
    pub(super) fn let_(&mut self, node: &Node, is_guard: bool) {
        let (written, mut value) = (node.part(0), self.expression(&node.part(1)));
        if written.kind() == Kind::Typed {
            let ty = self.type_of(&written.part(1));
            value = Typed { expr: self.coerce(&node.part(1), value, &ty), ty };
        }
        if !is_guard {
            return self.bind_always(&written, value);
        }
        let pattern = self.pattern(&written, &value.ty, Names::Bind);
        self.emit(Op::Match { pattern, value: value.expr, otherwise: None });
    }

    pub(super) fn variant_of(&self, path: &Node) -> Option<(usize, usize)> {
        let is_hidden =
            path.simple_name().is_some_and(|name| self.by_name.contains_key(&name) || self.is_member(&name));
        let item = self.compiler.item_at(path).filter(|_| !is_hidden);
        match item? {
            Item::Variant(data, index) => Some((data, index)),
            Item::Data(data) if self.compiler.items.data[data].is_record => Some((data, 0)),
            _ => None,
        }
    }

    /// Whether a port's argument asks to be bound.
    pub(super) fn has_new_name(&mut self, node: &Node) -> bool {
        match node.kind() {
            Kind::That => self.claim_binds(node),
            Kind::Path => node.simple_name().is_some_and(|name| !self.is_value(node, &name)),
            Kind::Tuple | Kind::List => node.children().any(|part| self.has_new_name(&part)),
            Kind::Call => {
                self.variant_of(&node.part(0)).is_some()
                    && node.listed(Kind::Args).iter().any(|part| self.has_new_name(part))
            }
            _ => false,
        }
    }

    pub(super) fn pattern(&mut self, node: &Node, ty: &Ty, names: Names) -> Pattern {
        let node = &node.unwrapped();
        let constructor = if node.kind() == Kind::Call { node.part(0) } else { node.clone() };
        match (node.kind(), node.simple_name()) {
            _ if node.is_keyword("_") => Pattern::Any,
            (_, Some(name)) if names == Names::Bind && name != "None" && self.variant_of(node).is_some() => {
                let help =
                    format!("give the new name another spelling; to compare, write `when x == {name}`");
                self.error_with_help(
                    node,
                    format!("`{name}` is a value of an enum, and cannot be bound"),
                    help,
                );
                Pattern::Any
            }
            _ if let Some((data, index)) = self.variant_of(&constructor) => {
                self.variant_pattern(node, ty, (data, index), names)
            }
            (_, Some(name))
                if names == Names::Bind && !matches!(&*name, "true" | "false")
                    || !self.is_value(node, &name) =>
            {
                self.binder(node, &name, ty.clone(), names)
            }
            (Kind::That, _) => {
                self.check_comparable(node, &Ty::Term, ty);
                self.claim_pattern(&node.part(0), Category::Fact, names)
            }
            (Kind::Typed, _) => self.typed_pattern(node, ty, names),
            (Kind::Tuple | Kind::List, _) if node.kind() == Kind::List || node.children().count() > 1 => {
                self.sequence_pattern(node, ty, names)
            }
            _ => self.comparing(node, ty),
        }
    }

    fn binder(&mut self, node: &Node, name: &str, ty: Ty, names: Names) -> Pattern {
        let reg = self.register(Some(name));
        self.unmatched.push(reg);
        self.bind(name, Typed::in_reg(reg, ty), false, (names == Names::Compare).then(|| node.span()));
        Pattern::Bind(reg)
    }

    /// The value is worked out before the match, so only operators may use the pattern's own names.
    fn comparing(&mut self, node: &Node, ty: &Ty) -> Pattern {
        let param = node
            .simple_name()
            .and_then(|name| self.by_name.get(&name))
            .map(|local| self.locals[*local].value.clone());
        if let Some((reg, wanted)) =
            param.and_then(|param| Some((self.open_params.find(&param.expr)?, param.ty)))
        {
            self.check_comparable(node, &wanted, ty);
            return self.narrowed(node, ty, &wanted, Pattern::Unify(reg));
        }
        let first = self.here() as usize;
        let value =
            self.in_mode(self.mode.min(Mode::Query), |body| body.sealed(|body| body.expression(node)));
        self.check_comparable(node, &value.ty, ty);
        if self.reads_unmatched_names(first) {
            let help = "bind a name here, and compare it after `when`".to_owned();
            self.error_with_help(node, "this uses a name that the same pattern binds", help);
        }
        Pattern::Equal(value.expr)
    }

    /// Whether the code from `first` on reads a name whose pattern has not been matched yet.
    fn reads_unmatched_names(&self, first: usize) -> bool {
        if first == self.routine.code.len() {
            return false;
        }
        let mut read = Vec::new();
        self.routine.code[first..].iter().rev().for_each(|op| super::liveness::transfer(op, &mut read));
        self.unmatched.iter().any(|reg| read.contains(reg))
    }

    pub(super) fn narrowed(&mut self, node: &Node, from: &Ty, to: &Ty, inner: Pattern) -> Pattern {
        match self.compiler.shape(from, to, &mut Vec::new()) {
            Some(Shape::Any) => inner,
            Some(shape) => Pattern::Shaped(shape, inner.into()),
            None => {
                self.error(
                    node,
                    format!(
                        "a running model cannot tell whether a `{}` is a `{}`",
                        self.show(from),
                        self.show(to)
                    ),
                );
                inner
            }
        }
    }

    fn typed_pattern(&mut self, node: &Node, ty: &Ty, names: Names) -> Pattern {
        let wanted = self.type_of(&node.part(1));
        let both_objects = [ty, &wanted].iter().all(|ty| matches!(ty.head(), Some(Head::Object(_))));
        if !both_objects
            && self.compiler.fit(&wanted, ty) == Fit::No
            && self.compiler.fit(ty, &wanted) == Fit::No
        {
            self.error(node, format!("a `{}` is never a `{}`", self.show(ty), self.show(&wanted)));
        }
        let name = node.part(0);
        let inner = if name.word() == "_" {
            Pattern::Any
        } else {
            self.binder(&name, name.word(), wanted.clone(), names)
        };
        if self.has_errors { inner } else { self.narrowed(node, ty, &wanted, inner) }
    }

    /// The types inside `ty` if it has this head; anything may be inside a `Term`.
    fn inside(&mut self, node: &Node, ty: &Ty, head: Head, count: usize) -> Vec<Ty> {
        match ty {
            Ty::Compound(found, parts) if *found == head && parts.len() == count => parts.to_vec(),
            Ty::Term | Ty::Error | Ty::Never => vec![ty.clone(); count],
            _ => vec![self.error(node, format!("this pattern cannot match a `{}`", self.show(ty))).ty; count],
        }
    }

    fn sequence_pattern(&mut self, node: &Node, ty: &Ty, names: Names) -> Pattern {
        let (is_list, count) = (node.kind() == Kind::List, node.children().count());
        let types = if is_list {
            self.inside(node, ty, Head::List, 1)
        } else {
            self.inside(node, ty, Head::Tuple, count)
        };
        let parts = node
            .children()
            .zip(types.iter().cycle())
            .map(|(part, ty)| self.pattern(&part, ty, names))
            .collect();
        if is_list { Pattern::List(parts) } else { Pattern::Tuple(parts) }
    }

    fn variant_pattern(
        &mut self,
        node: &Node,
        ty: &Ty,
        (data, index): (usize, usize),
        names: Names,
    ) -> Pattern {
        let own = &self.compiler.items.data[data];
        let id = VariantId(own.variants.start + index as u32);
        let arguments = self.inside(node, ty, Head::Data(data), own.generics.len());
        let (mut types, written) =
            (self.compiler.variant_fields(data, index, &arguments), node.listed(Kind::Args));
        if written.len() != types.len() {
            let message = format!(
                "`{}` has {}, not {}",
                self.compiler.model[id].name,
                counted(types.len(), "field"),
                written.len()
            );
            types = vec![self.error(node, message).ty; written.len()];
        }
        Pattern::Variant(
            id,
            written.iter().zip(&types).map(|(part, ty)| self.pattern(part, ty, names)).collect(),
        )
    }

    pub(super) fn pick(&mut self, node: &Node) {
        self.require(node, Mode::Fused, "make a choice");
        let (from, element) = self.collection(&node.part(1), false);
        let pattern = self.pattern(&node.part(0), &element, Names::Bind);
        self.emit(Op::Pick { pattern, from });
        self.optional_guard(node);
    }

    pub(super) fn optional_guard(&mut self, node: &Node) {
        if let Some(guard) = node.inside(Kind::Guard) {
            let holds: Expr = self.in_mode(self.mode.min(Mode::Fused), |body| body.condition(&guard));
            self.guard(holds, true, None);
        }
    }
}
