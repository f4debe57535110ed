//! Declares places, queues, variables and fixed values, and puts their first tokens.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{CellRef, Expr, NetId, Op, PlaceKind, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::{Body, HERE, Typed};
use crate::classes::Field;
use crate::refinement::OWN_PLACE;
use crate::types::{Head, Ty};

impl Body<'_> {
    fn add_field(
        &mut self,
        (name, span): (&str, Span),
        kind: PlaceKind,
        ty: Ty,
        net: NetId,
        owner: Reg,
    ) -> CellRef {
        let finite = self.compiler.is_finite(&ty, &mut Vec::new());
        let place = self.compiler.add_place(name.into(), kind, finite, span);
        self.compiler.model[net].places.push(place);
        let fields = match self.this {
            Some((class, _)) if self.compiler.classes[class].net == net => {
                &mut self.compiler.classes[class].fields
            }
            _ => &mut self.call_fields,
        };
        fields.insert(name.into(), Field { place, ty });
        CellRef { owner, place }
    }

    /// A class keeps its parameters. One may hide an inherited name, as it does when it is passed on.
    pub(super) fn keep_param(&mut self, param: &Node, value: Typed) {
        let Some(net) = self.this.map(|(class, _)| self.compiler.classes[class].net) else { return };
        let cell = self.add_field(
            (param.part(0).word(), param.part(0).span()),
            PlaceKind::Fixed,
            value.ty,
            net,
            HERE,
        );
        self.put_one(HERE, cell.place, value.expr);
    }

    /// What creates the subject of a refinement, if that takes the place of this member.
    fn subject_in_place_of(&self, member: &str, net: NetId) -> Option<Node> {
        let (subject, class) = (self.compiler.subject.as_ref()?, &self.compiler.classes[self.this?.0]);
        let is_it = class.net == net
            && class.node.span() == subject.system
            && subject.member.as_deref() == Some(member);
        subject.creation.clone().filter(|_| is_it)
    }

    /// Creates the subject of a refinement, if it is no member.
    pub(super) fn declare_subject(&mut self, class: &Node, net: NetId) {
        let subject =
            self.compiler.subject.as_ref().filter(|own| own.system == class.span() && own.member.is_none());
        if let Some(creation) = subject.and_then(|subject| subject.creation.clone()) {
            self.span = creation.span();
            let (value, ty) = self.initial_value(&creation, None);
            let cell = self.add_field((OWN_PLACE, self.span), PlaceKind::Fixed, ty, net, HERE);
            self.put_one(HERE, cell.place, value);
        }
    }

    /// Does nothing for other kinds of member.
    pub(super) fn declare_field(&mut self, member: &Node, net: NetId, owner: Reg) {
        let kind = match member.kind() {
            Kind::Place => PlaceKind::Bag,
            Kind::Queue => PlaceKind::Queue,
            Kind::Var => PlaceKind::Var,
            Kind::Fixed => PlaceKind::Fixed,
            _ => return,
        };
        let name = member.part(0);
        let initial = self.subject_in_place_of(name.word(), net).or(member.inside(Kind::Initial));
        self.span = member.span();
        if name.kind() == Kind::Name
            && (self.by_name.contains_key(name.word()) || self.is_member(name.word()))
        {
            self.error(&name, format!("`{}` is declared twice", name.word()));
        }
        let name = (name.word(), name.span());
        let declared = member.inside(Kind::Annotation).map(|annotation| self.type_of(&annotation));
        match initial {
            Some(initial) if matches!(kind, PlaceKind::Var | PlaceKind::Fixed) => {
                let (value, ty) = self.initial_value(&initial, declared);
                let cell = self.add_field(name, kind, ty, net, owner);
                self.put_one(owner, cell.place, value);
            }
            Some(initial) => {
                let (tokens, ty) = self.initial_tokens(&initial, declared);
                let cell = self.add_field(name, kind, ty, net, owner);
                self.put_tokens(cell, tokens);
            }
            None => _ = self.add_field(name, kind, declared.unwrap_or(Ty::Unit), net, owner),
        }
    }

    pub(super) fn initial_value(&mut self, node: &Node, declared: Option<Ty>) -> (Expr, Ty) {
        let found = self.expression(node);
        let ty = declared.unwrap_or(found.ty.clone());
        (self.coerce(node, found, &ty), ty)
    }

    /// A number of plain tokens, or a list of values.
    fn initial_tokens(&mut self, node: &Node, declared: Option<Ty>) -> (Typed, Ty) {
        let found = self.expression(node);
        let is_count = found.ty.widened() == Ty::Int;
        let ty = declared.or(found.ty.element()).unwrap_or(Ty::Unit);
        if is_count && ty == Ty::Unit {
            return (found, ty);
        }
        (Typed { expr: self.listed_tokens(node, found, &ty), ty: Ty::of(Head::List, [ty.clone()]) }, ty)
    }

    pub(super) fn listed_tokens(&mut self, node: &Node, found: Typed, ty: &Ty) -> Expr {
        if found.ty.element().is_none() {
            let message =
                format!("expected a list of `{}` tokens, found `{}`", self.show(ty), self.show(&found.ty));
            return self
                .error_with_help(node, message, format!("for a single token, write `[{}]`", node.text()))
                .expr;
        }
        let (list, element) = self.listed(node, found, true);
        self.coerce(
            node,
            Typed { expr: list, ty: Ty::of(Head::List, [element]) },
            &Ty::of(Head::List, [ty.clone()]),
        )
    }

    fn put_tokens(&mut self, cell: CellRef, tokens: Typed) {
        match tokens.ty.widened() {
            Ty::Int => _ = self.emit(Op::Put { cell, value: Expr::Const(Value::Unit), times: tokens.expr }),
            _ => self.for_each(tokens.expr, |body, token| body.put_one(cell.owner, cell.place, token)),
        }
    }
}
