//! Statements and expressions about places: `take`, `read`, `put`, `clear`, and looking at one.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, PlaceKind};
use colloquy_syntax::{Kind, Node};

use super::names::Reference;
use super::{Body, Mode, Position, Typed};
use crate::classes::class_of;
use crate::types::{Head, Ty, counted};

impl Body<'_> {
    fn own_place(&mut self, name: &Node, changes: bool) -> (Option<CellRef>, Ty) {
        let (message, help) = match self.own_field(name.word()) {
            Some(Reference::Field(cell, ..))
                if changes && self.compiler.agents.beliefs.contains(&cell.place) =>
            {
                (
                    format!("`{}` is a belief", name.word()),
                    Some("change it with `add`, `remove` or `set`".into()),
                )
            }
            Some(Reference::Field(cell, PlaceKind::Bag | PlaceKind::Queue, ty)) => return (Some(cell), ty),
            Some(_) => (
                format!("`{}` is not a place", name.word()),
                Some("use a variable by its name, and change it with `=`".into()),
            ),
            None => {
                let fields =
                    self.this.into_iter().flat_map(|(class, _)| self.compiler.classes[class].fields.keys());
                let known = fields.chain(self.call_fields.keys()).map(String::as_str);
                (format!("there is no place `{}`", name.word()), self.compiler.suggestion(name.word(), known))
            }
        };
        (None, self.error_with_help(name, message, help).ty)
    }

    /// The type of each written argument: the token's, or one for each field of a tuple.
    fn token_parts(&mut self, node: &Node, ty: &Ty, is_pattern: bool) -> Vec<(Node, Ty)> {
        let written = node.listed(Kind::Args);
        let fields = if ty.head() == Some(Head::Tuple) { ty.parts() } else { std::slice::from_ref(ty) };
        let types = match written.len() {
            1 => vec![ty.clone()],
            count if count == fields.len() => fields.to_vec(),
            0 if is_pattern || matches!(ty, Ty::Unit | Ty::Error) => Vec::new(),
            count if matches!(ty, Ty::Error | Ty::Term) && count > 0 => vec![ty.clone(); count],
            count => {
                let message = format!(
                    "a token of `{}` is a `{}`, but this has {}",
                    node.part(0).text(),
                    self.show(ty),
                    counted(count, "value")
                );
                vec![self.error(node, message).ty; count]
            }
        };
        written.into_iter().zip(types).collect()
    }

    pub(super) fn token_pattern(&mut self, node: &Node, ty: &Ty) -> Pattern {
        Pattern::tuple(
            self.token_parts(node, ty, true).iter().map(|(part, ty)| self.matching(part, ty)).collect(),
        )
    }

    pub(super) fn token(&mut self, node: &Node, ty: &Ty) -> Expr {
        Expr::tuple(
            self.token_parts(node, ty, false).iter().map(|(part, ty)| self.expression_as(part, ty)).collect(),
        )
    }

    pub(super) fn arc(&mut self, node: &Node) {
        self.require(node, Mode::Fused, "use a place");
        let (cell, ty) = self.own_place(&node.part(0), node.kind() != Kind::Read);
        let cell = cell.unwrap_or(CellRef { owner: super::HERE, place: Default::default() });
        let times = node.inside(Kind::Times).map_or(Expr::ONE, |times| self.expression_as(&times, &Ty::Int));
        let op = match node.kind() {
            Kind::Take => Op::Take { cell, pattern: self.token_pattern(node, &ty), times },
            Kind::Read => {
                if let Some(times) = node.child(Kind::Times) {
                    self.error_with_help(
                        &times,
                        "`read` has no weight",
                        "count the tokens, as in `when p >= 2`".to_owned(),
                    );
                }
                Op::Read { cell, pattern: self.token_pattern(node, &ty) }
            }
            Kind::Put => Op::Put { cell, value: self.token(node, &ty), times },
            _ => Op::Clear(cell),
        };
        self.emit(op);
        self.optional_guard(node);
    }

    /// Takes out every matching token, also those that this step has put, and gives them as a list.
    pub(super) fn withdraw(&mut self, cell: CellRef, pattern: Pattern) -> Expr {
        let to = self.temporary();
        self.emit(Op::Remaining { cell, pattern, to });
        let [left, put] = [0, 1].map(|list| Expr::Apply(Builtin::Field(list), vec![Expr::Reg(to)]));
        self.for_each(left.clone(), |body, token| {
            let pattern = Pattern::Equal(body.settled(token));
            body.emit(Op::Take { cell, pattern, times: Expr::ONE });
        });
        self.settled(Expr::Apply(Builtin::Add, vec![left, put]))
    }

    pub(super) fn drain(&mut self, node: &Node) -> Typed {
        self.require(node, Mode::Fused, "use a place");
        let (Some(cell), ty) = self.own_place(&node.part(0), true) else { return self.failed() };
        if self.compiler.model[cell.place].kind == PlaceKind::Queue {
            return self.error(node, "a queue gives up its tokens only in order");
        }
        let pattern = self.scoped(|body| body.token_pattern(node, &ty));
        let tokens = self.withdraw(cell, pattern);
        Typed { expr: Expr::Apply(Builtin::ToSet, vec![tokens]), ty: Ty::of(Head::Set, [ty]) }
    }

    /// With a pattern, or as a condition, whether the place has such a token; otherwise how many it has.
    pub(super) fn look_at(&mut self, node: &Node, cell: CellRef, ty: &Ty, position: Position) -> Typed {
        if position == Position::Statement {
            let help = format!("write `read {0}` or `take {0}`", node.text());
            return self.error_with_help(node, "a place on its own does nothing", help);
        }
        if node.kind() == Kind::Call || position == Position::Condition {
            return self.test(node, |body| {
                let pattern = body.token_pattern(node, ty);
                if pattern == Pattern::Any || body.compiler.model[cell.place].kind != PlaceKind::Queue {
                    body.emit(Op::Read { cell, pattern });
                } else {
                    // `read` would see only the oldest.
                    let to = body.temporary();
                    body.emit(Op::Remaining { cell, pattern: Pattern::Any, to });
                    body.emit(Op::Pick {
                        pattern,
                        from: Expr::Apply(Builtin::Field(0), vec![Expr::Reg(to)]),
                    });
                }
            });
        }
        self.require(node, Mode::Query, "look at places");
        let to = self.temporary();
        self.emit(Op::Count { cell, to });
        Typed::in_reg(to, Ty::Int)
    }

    /// `fireable(t, object.u)`, in a property.
    pub(super) fn fireable(&mut self, node: &Node) -> Typed {
        let none = Typed::constant(colloquy_model::kernel::Value::Bool(false), Ty::Bool);
        node.listed(Kind::Args).iter().fold(none, |any, written| {
            let enabled = self.test(written, |body| body.enter(written));
            Typed::in_reg(self.store(Expr::Apply(Builtin::Max, vec![any.expr, enabled.expr])), Ty::Bool)
        })
    }

    fn enter(&mut self, written: &Node) {
        let (object, name) = match (written.kind(), self.this) {
            (Kind::Field, _) => (self.expression(&written.part(0)), written.part(1)),
            (Kind::Path, Some((class, this))) => {
                (Typed::in_reg(this, self.compiler.own_type(class)), written.part(0))
            }
            _ => {
                self.error(written, "expected the name of a transition");
                return;
            }
        };
        let behaviours =
            class_of(&object.ty).map_or(&[][..], |class| &self.compiler.classes[class].behaviours);
        let known = || {
            behaviours
                .iter()
                .filter(|behaviour| behaviour.start.is_none())
                .filter_map(|behaviour| behaviour.name.as_deref())
        };
        if !known().any(|known| known == name.word()) && !object.ty.has_error() {
            let help = self.compiler.suggestion(name.word(), known());
            self.error_with_help(
                &name,
                format!("`{}` has no transition `{}`", self.show(&object.ty), name.word()),
                help,
            );
        }
        let (transition, instance) = (self.compiler.selector(name.word()), self.in_register(object.expr));
        self.emit(Op::Enter { transition, instance });
    }
}
