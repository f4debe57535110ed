//! Expressions, apart from operators, calls and control flow.

use colloquy_model::kernel::{Builtin, Expr, Op, Value};
use colloquy_syntax::{Kind, Literal, Node, literal};

use super::{Body, Mode, Position, Typed, UNPATCHED};
use crate::agents::Category;
use crate::types::{Head, Ty};

impl Body<'_> {
    pub(super) fn expression(&mut self, node: &Node) -> Typed {
        self.expression_in(node, Position::Value)
    }

    pub(super) fn expression_as(&mut self, node: &Node, wanted: &Ty) -> Expr {
        let found = self.expression(node);
        self.coerce(node, found, wanted)
    }

    pub(super) fn condition(&mut self, node: &Node) -> Expr {
        let found = self.expression_in(node, Position::Condition);
        self.coerce(node, found, &Ty::Bool)
    }

    /// Nothing inside an expression ends a step, except a call.
    pub(super) fn expression_in(&mut self, node: &Node, position: Position) -> Typed {
        let found = self
            .in_mode(self.mode.min(Mode::Step), |body| body.lower_expression(&node.unwrapped(), position));
        let ty = self.compiler.limited(node, found.ty);
        self.has_errors |= ty.has_error();
        Typed { ty, ..found }
    }

    fn lower_expression(&mut self, node: &Node, position: Position) -> Typed {
        match node.kind() {
            Kind::Literal => match literal(node.word()) {
                Ok(Literal::Int(number)) => Typed::constant(Value::Int(number), Ty::Int),
                Ok(Literal::Float(number)) => Typed::constant(Value::Float(number.into()), Ty::Float),
                Ok(Literal::Nanoseconds(time)) => Typed::constant(Value::Duration(time), Ty::Duration),
                Ok(Literal::Text(text)) => Typed::constant(Value::text(text), Ty::Str),
                Err(_) => self.failed(),
            },
            Kind::Tuple => {
                let (fields, types) = node
                    .children()
                    .map(|field| self.expression(&field))
                    .map(|field| (field.expr, field.ty))
                    .unzip();
                Typed { expr: Expr::tuple(fields), ty: Ty::tuple(types) }
            }
            Kind::List => self.literal_collection(node, Builtin::List, Head::List, 1),
            Kind::Set => self.literal_collection(node, Builtin::Set, Head::Set, 1),
            Kind::Map => self.literal_collection(node, Builtin::Map, Head::Map, 2),
            Kind::Comprehension => self.comprehension(node),
            Kind::Quantifier => self.quantifier(node),
            Kind::Unary => self.unary(node),
            Kind::Binary => self.binary(node),
            Kind::Index => self.index(node),
            Kind::New => self.new_object(node),
            Kind::Drain => self.drain(node),
            Kind::Start => self.start(node),
            Kind::External => self.external(node),
            Kind::Attitude => self.attitude(node),
            Kind::That => Typed { expr: self.claim(&node.part(0), Category::Fact), ty: Ty::Term },
            Kind::If => self.conditional(node, position),
            Kind::Match => self.match_(node, position),
            Kind::Path | Kind::Field => self.application(node, node, position),
            Kind::Call => self.application(node, &node.part(0), position),
            Kind::Temporal => self.error(
                node,
                "a temporal operator can only be combined with `!`, `&&`, `||`, `->` and quantifiers",
            ),
            Kind::Labelled | Kind::Typed => self.error(&node.part(0), "a name with `:` cannot stand here"),
            _ => self.failed(),
        }
    }

    /// The type that holds both, or an error at `node`, whose type is the second.
    pub(super) fn joined(&mut self, node: &Node, earlier: &Ty, found: &Ty) -> Ty {
        self.compiler.join(earlier, found).unwrap_or_else(|| self.mismatch(node, found, earlier).ty)
    }

    /// Elements of unlike types make a collection of `Term`, so a mistake shows where it is used.
    fn literal_collection(&mut self, node: &Node, builtin: Builtin, head: Head, columns: usize) -> Typed {
        let (mut types, mut elements) = (vec![Ty::Never; columns], Vec::new());
        for (index, element) in node.children().enumerate() {
            let found = self.expression(&element);
            types[index % columns] =
                self.compiler.join(&types[index % columns], &found.ty).unwrap_or(Ty::Term);
            elements.push(found.expr);
        }
        Typed { expr: Expr::apply(builtin, elements), ty: Ty::of(head, types) }
    }

    /// A list, set or map, and the type of its elements. If `ordered`, a list.
    pub(super) fn collection(&mut self, node: &Node, ordered: bool) -> (Expr, Ty) {
        let found = self.expression(node);
        self.listed(node, found, ordered)
    }

    pub(super) fn listed(&mut self, node: &Node, found: Typed, ordered: bool) -> (Expr, Ty) {
        let Some(element) = found.ty.element() else {
            let message =
                format!("expected a list, a set, a map, a range or a type, found `{}`", self.show(&found.ty));
            return (self.error(node, message).expr, Ty::Error);
        };
        // The library goes through a set only where the order cannot matter.
        let is_in_library = self.compiler.is_library(node.span().file);
        if !ordered || is_in_library || !matches!(found.ty.head(), Some(Head::Set | Head::Map)) {
            return (found.expr, element);
        }
        if found.ty.parts()[0].has_objects() {
            let help = "keep them in a list, or use `pick`, `forall` or `exists`".to_owned();
            self.error_with_help(node, "a set or map of objects has no order", help);
        }
        (Expr::apply(Builtin::ToList, vec![found.expr]), element)
    }

    /// Whether the collection may have objects, whose order a model must not be able to find out.
    fn hides_order(&mut self, node: &Node, collection: &Ty) -> bool {
        collection.head() != Some(Head::List)
            && collection.parts().first().is_some_and(|key| self.compiler.may_refer(key))
            && !self.compiler.is_library(node.span().file)
    }

    fn comprehension(&mut self, node: &Node) -> Typed {
        let (is_set, source) = (node.word() == "{", self.expression(&node.part(2)));
        // A set is gone through in no stated order, so nothing may change meanwhile.
        let mode = if is_set && source.ty.head() != Some(Head::List) {
            self.mode.min(Mode::Query)
        } else {
            self.mode
        };
        let is_sealed = is_set && self.hides_order(node, &source.ty);
        let ((from, element), list) =
            (self.listed(&node.part(2), source, !is_set), self.store(Expr::apply(Builtin::List, Vec::new())));
        let (mut ty, outer) = (Ty::Never, std::mem::replace(&mut self.mode, mode));
        self.for_each(from, |body, item| {
            body.bind_always(&node.part(1), Typed { expr: item, ty: element });
            let append = |body: &mut Self| {
                let skip = node
                    .inside(Kind::Guard)
                    .map(|guard| body.condition(&guard))
                    .map(|wanted| body.guard(wanted, true, Some(UNPATCHED)));
                let value = body.expression(&node.part(0));
                body.emit(Op::Append { to: list, value: value.expr });
                skip.into_iter().for_each(|skip| body.land(skip));
                value.ty
            };
            ty = if is_sealed { body.sealed(append) } else { append(body) };
        });
        self.mode = outer;
        match is_set {
            true => Typed {
                expr: Expr::Apply(Builtin::ToSet, vec![Expr::Reg(list)]),
                ty: Ty::of(Head::Set, [ty]),
            },
            false => Typed::in_reg(list, Ty::of(Head::List, [ty])),
        }
    }

    /// The body runs in no stated order, so it may look at the state but not change it.
    fn quantifier(&mut self, node: &Node) -> Typed {
        let (for_all, source) = (node.word() == "forall", self.expression(&node.part(1)));
        // Objects have no order, so whether the body goes wrong must not depend on which comes first.
        let tries_all = self.hides_order(node, &source.ty);
        let (from, element) = self.listed(&node.part(1), source, false);
        let (result, mut decided) = (self.store(Expr::Const(Value::Bool(for_all == tries_all))), None);
        self.for_each(from, |body, item| {
            body.bind_always(&node.part(0), Typed { expr: item, ty: element });
            let holds = body.in_mode(body.mode.min(Mode::Query), |body| {
                body.sealed(|body| body.condition(&node.part(2)))
            });
            if tries_all {
                let undecided = body.guard(holds, !for_all, Some(UNPATCHED));
                body.assign(result, Expr::Const(Value::Bool(!for_all)));
                body.land(undecided);
            } else {
                decided = Some(body.guard(holds, for_all, Some(UNPATCHED)));
            }
        });
        if let Some(decided) = decided {
            self.assign(result, Expr::Const(Value::Bool(for_all)));
            self.land(decided);
        }
        Typed::in_reg(result, Ty::Bool)
    }

    fn index(&mut self, node: &Node) -> Typed {
        let whole = self.expression(&node.part(0));
        let (key, ty) = match (whole.ty.head(), whole.ty.parts()) {
            (Some(Head::List), [element]) => (Ty::Int, element.clone()),
            (Some(Head::Map), [key, value]) => (key.widened(), value.clone()),
            _ if whole.ty.is_void() => (Ty::Error, Ty::Error),
            _ => (
                Ty::Error,
                self.error(&node.part(0), format!("`{}` cannot be indexed", self.show(&whole.ty))).ty,
            ),
        };
        let key = self.expression_as(&node.part(1), &key);
        if ty.is_void() {
            self.void_result(ty, Builtin::Index, vec![whole.expr, key])
        } else {
            self.applied(Builtin::Index, vec![whole.expr, key], ty)
        }
    }

    /// An operation that cannot give a value. It is still carried out, for its fault.
    fn void_result(&mut self, ty: Ty, builtin: Builtin, operands: Vec<Expr>) -> Typed {
        self.store(Expr::Apply(builtin, operands));
        Typed::void(ty)
    }

    /// Constants are folded only in code without errors, where their types are sure to fit.
    pub(super) fn applied(&mut self, builtin: Builtin, operands: Vec<Expr>, ty: Ty) -> Typed {
        Typed {
            expr: if self.has_errors {
                Expr::Apply(builtin, operands)
            } else {
                Expr::apply(builtin, operands)
            },
            ty,
        }
    }
}
