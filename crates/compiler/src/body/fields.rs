//! Declares places, queues, variables and fixed values, and puts their first tokens.

use colloquy_model::kernel::{CellRef, Expr, NetId, Op, PlaceKind, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::{Body, HERE, Typed};
use crate::classes::Field;
use crate::types::{Head, Ty};

impl Body<'_> {
    fn add_field(&mut self, name: &Node, kind: PlaceKind, ty: Ty, net: NetId, owner: Reg) -> CellRef {
        let finite = self.compiler.is_finite(&ty, &mut Vec::new());
        let place = self.compiler.add_place(name.word().into(), kind, finite, name.span());
        self.compiler.model[net].places.push(place);
        let fields = match self.this {
            Some((class, _)) if self.compiler.classes[class].net == net => {
                &mut self.compiler.classes[class].fields
            }
            _ => &mut self.call_fields,
        };
        fields.insert(name.word().into(), Field { place, ty });
        CellRef { owner, place }
    }

    /// A class keeps its parameters. One may hide an inherited name, as it does when it is passed on.
    pub(super) fn keep_param(&mut self, param: &Node, value: Typed) {
        let Some(net) = self.this.map(|(class, _)| self.compiler.classes[class].net) else { return };
        let cell = self.add_field(&param.part(0), PlaceKind::Fixed, value.ty, net, HERE);
        self.put_one(HERE, cell.place, value.expr);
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
        let (name, initial) = (member.part(0), member.inside(Kind::Initial));
        self.span = member.span();
        if name.kind() == Kind::Name
            && (self.by_name.contains_key(name.word()) || self.is_member(name.word()))
        {
            self.error(&name, format!("`{}` is declared twice", name.word()));
        }
        let declared = member.inside(Kind::Annotation).map(|annotation| self.type_of(&annotation));
        match initial {
            Some(initial) if matches!(kind, PlaceKind::Var | PlaceKind::Fixed) => {
                let (value, ty) = self.initial_value(&initial, declared);
                let cell = self.add_field(&name, kind, ty, net, owner);
                self.put_one(owner, cell.place, value);
            }
            Some(initial) => {
                let (tokens, ty) = self.initial_tokens(&initial, declared);
                let cell = self.add_field(&name, kind, ty, net, owner);
                self.put_tokens(cell, tokens);
            }
            None => _ = self.add_field(&name, kind, declared.unwrap_or(Ty::Unit), net, owner),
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
