//! Blocks, and the statements that have no block inside.

use colloquy_model::kernel::{Builtin, Expr, Op, Pattern, PlaceId, PlaceKind, Value};
use colloquy_syntax::{Kind, Node};

use super::names::Reference;
use super::threads::Mark;
use super::{Body, HERE, Mode, Position, Returns, Typed, UNPATCHED};
use crate::agents::library::heading;
use crate::items::Item;
use crate::types::Ty;

impl Body<'_> {
    /// `position` is that of the last statement. The type is `Never` if the end cannot be reached.
    pub(super) fn block(&mut self, node: &Node, position: Position) -> Typed {
        self.block_with(node, position, |_| {})
    }

    pub(super) fn block_with(
        &mut self,
        node: &Node,
        position: Position,
        mut after_first: impl FnMut(&mut Self),
    ) -> Typed {
        self.scoped(|body| {
            let (statements, mut result, mut ends) =
                (node.children().collect::<Vec<_>>(), Typed::unit(), None);
            for (index, statement) in statements.iter().enumerate() {
                result = body.statement(
                    statement,
                    if index + 1 == statements.len() { position } else { Position::Statement },
                );
                ends = ends
                    .or(Some(result.ty.clone())
                        .filter(|ty| *ty == Ty::Never || statement.kind() == Kind::Error));
                if index == 0 {
                    after_first(body);
                }
            }
            ends.map_or(result, Typed::void)
        })
    }

    fn statement(&mut self, node: &Node, position: Position) -> Typed {
        let outer = std::mem::replace(&mut self.span, node.span());
        let result = match node.kind() {
            Kind::If => self.conditional(node, position),
            Kind::Match => self.match_(node, position),
            Kind::Loop | Kind::While => self.loop_(node),
            Kind::For => self.for_(node),
            Kind::Break | Kind::Continue => self.jump(node),
            Kind::Choice => self.choice(node, position),
            Kind::Par => self.par(node),
            Kind::Receive => self.receive(node, position),
            _ => {
                let (touches, mode) = (self.touches, self.mode);
                let result =
                    self.in_mode(mode.min(Mode::Step), |body| body.simple_statement(node, position, mode));
                if result.ty != Ty::Never {
                    self.end_step_if(self.touches > touches);
                }
                result
            }
        };
        self.span = outer;
        result
    }

    fn simple_statement(&mut self, node: &Node, position: Position, mode: Mode) -> Typed {
        match node.kind() {
            Kind::Let => self.let_(node, matches!(mode, Mode::Fused | Mode::Step)),
            Kind::Var => self.local_variable(node),
            Kind::Assign => self.assignment(node),
            Kind::Take | Kind::Read | Kind::Put | Kind::Clear => self.arc(node),
            Kind::Pick => self.pick(node),
            Kind::When | Kind::Not => self.await_(node),
            Kind::Assert => self.assertion(node),
            Kind::After => _ = self.delay(node, mode),
            Kind::Return => return self.return_(node, node.children().next()),
            Kind::Stop if self.plan.is_some() => return self.plan_statement(node),
            Kind::Stop => return self.stop(node),
            Kind::Send
            | Kind::Revise
            | Kind::Achieve
            | Kind::Adopt
            | Kind::Priority
            | Kind::Turn
            | Kind::Clause
            | Kind::Handover
            | Kind::Fail => {
                return self.agent_statement(node);
            }
            _ if node.is_keyword("super")
                && let Some(called) = self.inherited_unit(node) =>
            {
                return called;
            }
            Kind::Atomic => {
                self.require(node, Mode::Fused, "have an `atomic` block");
                return self.in_mode(self.mode.min(Mode::Fused), |body| body.block(&node.part(0), position));
            }
            Kind::Place | Kind::Queue | Kind::Transition | Kind::Process => {
                let help = "it belongs directly in a class, a system, or a method that is written as a net"
                    .to_owned();
                self.error_with_help(node, format!("a `{}` cannot be declared here", node.word()), help);
            }
            _ if position == Position::Result => return self.return_(node, Some(node.clone())),
            _ if position == Position::Statement => return self.dropped(node),
            _ => return self.expression_in(node, position),
        }
        Typed::unit()
    }

    /// Values never change, so an expression without an effect is a mistake.
    fn dropped(&mut self, node: &Node) -> Typed {
        let (touches, found) = (self.threads.marks.len(), self.expression_in(node, Position::Statement));
        let creates =
            matches!(node.kind(), Kind::New | Kind::External | Kind::Drain) || self.is_new_agent(node);
        let acts = self.threads.marks.len() > touches || creates || self.is_extern_call(node);
        if !acts && !found.ty.is_void() && found.ty != Ty::Unit {
            let help = if found.ty == Ty::Bool {
                "to wait for it, write `when` in front"
            } else {
                "values never change; assign the result, as in `xs = xs.push(1)`"
            };
            return self.error_with_help(node, "this value is not used", help.to_owned());
        }
        if found.ty.is_void() { found } else { Typed::unit() }
    }

    fn is_new_agent(&self, node: &Node) -> bool {
        let name = heading(&if node.kind() == Kind::Binary { node.part(0) } else { node.clone() });
        matches!(
            name.map(|name| self.compiler.find_name(node.span().file, &name)),
            Some(Ok(Some(Item::Class(_))))
        )
    }

    fn is_extern_call(&self, node: &Node) -> bool {
        let last = self.called.last().map(|function| &self.compiler.items.functions[*function].node);
        last.is_some_and(|function| {
            function.kind() == Kind::Extern
                && node.kind() == Kind::Call
                && node.part(0).text().ends_with(function.part(0).word())
        })
    }

    fn local_variable(&mut self, node: &Node) {
        let (name, declared) =
            (node.part(0), node.inside(Kind::Annotation).map(|annotation| self.type_of(&annotation)));
        let (value, ty) = self.initial_value(&node.inside(Kind::Initial).unwrap_or(node.clone()), declared);
        let reg = self.register(Some(name.word()));
        self.assign(reg, value);
        self.bind(name.word(), Typed::in_reg(reg, ty), true, None);
    }

    fn assignment(&mut self, node: &Node) {
        let (target, written) = (node.part(0), node.part(1));
        let help = match self.reference(&target) {
            Reference::Local(index) if self.locals[index].mutable && index >= self.sealed_locals => {
                let Typed { expr: Expr::Reg(reg), ty } = self.locals[index].value.clone() else {
                    unreachable!("a variable has a register")
                };
                let value = self.expression_as(&written, &ty);
                self.note_assignment(index, reg);
                return self.assign(reg, value);
            }
            Reference::Field(cell, PlaceKind::Var, ty) => {
                self.require(node, Mode::Fused, "change a variable of an object");
                let value = self.expression_as(&written, &ty);
                self.emit(Op::Set { cell, value });
                return self.note_revision();
            }
            Reference::Value(found) if found.ty.is_void() => {
                self.expression(&written);
                return;
            }
            Reference::Local(index) if self.locals[index].mutable => "a condition changes nothing",
            Reference::Field(cell, PlaceKind::Bag, _)
                if self.compiler.agents.beliefs.contains(&cell.place) =>
            {
                "a belief changes by `add`, `remove` and `set`"
            }
            Reference::Field(_, PlaceKind::Bag | PlaceKind::Queue, _) => {
                "a place changes by `take` and `put`"
            }
            Reference::Value(_) => {
                "values never change; assign the whole variable, as in `m = m.insert(k, v)` or `r = r.with(x: 1)`"
            }
            _ => "declare it with `var`",
        };
        self.error_with_help(&target, format!("`{}` cannot be assigned", target.text()), help.to_owned());
    }

    /// `when` and `not`.
    fn await_(&mut self, node: &Node) {
        self.require(node, Mode::Fused, "wait for a condition");
        let inner = node.part(0);
        if node.kind() == Kind::When && self.binds_parameter(&inner) {
            return;
        }
        let holds = match inner.kind() {
            Kind::Block => self.test(node, |body| _ = body.block(&inner, Position::Statement)).expr,
            // A method's result would be fixed before the wait, which could then never end.
            _ => self.in_mode(self.mode.min(Mode::Fused), |body| body.condition(&inner)),
        };
        self.guard(holds, node.kind() == Kind::When, None);
    }

    fn assertion(&mut self, node: &Node) {
        let holds = self.condition(&node.part(0));
        let passed = self.guard(holds, false, Some(UNPATCHED));
        let written = node.part(0).text().split_whitespace().collect::<Vec<_>>().join(" ");
        let reason = node
            .children()
            .nth(1)
            .map_or(Expr::Const(Value::text(written)), |message| self.expression_as(&message, &Ty::Str));
        self.emit(Op::Fail(Expr::Apply(
            Builtin::Add,
            vec![Expr::Const(Value::text("assertion failed: ")), reason],
        )));
        self.land(passed);
    }

    pub(super) fn fail_if_empty(&mut self, collection: &Expr, message: &str) {
        let (pattern, value) =
            (Pattern::Equal(Expr::Const(Value::Int(0))), Expr::Apply(Builtin::Len, vec![collection.clone()]));
        let passed = self.emit(Op::Match { pattern, value, otherwise: Some(UNPATCHED) });
        self.emit(Op::Fail(Expr::Const(Value::text(message))));
        self.land(passed);
    }

    /// In a statement body the delay is counted from the end of the last step, so that it can guard a
    /// branch of a `choice`. In a transition it starts once the tokens are taken.
    pub(super) fn delay(&mut self, node: &Node, mode: Mode) -> Expr {
        self.require(node, Mode::Step, "wait");
        let marks = self.threads.marks.len();
        let delay = self.expression_as(&node.part(0), &Ty::Duration);
        if mode != Mode::Thread || self.threads.marks.len() > marks {
            self.mark(Mark::Hold);
        }
        self.emit(Op::After(delay.clone()));
        delay
    }

    fn stop(&mut self, node: &Node) -> Typed {
        if !self.threads.may_stop {
            self.error_with_help(
                node,
                "only an object's process or transition can `stop`",
                "a method ends with `return`".to_owned(),
            );
        }
        self.emit(Op::End);
        self.emit(Op::Done);
        Typed::void(Ty::Never)
    }

    /// The end of a method's statements.
    pub(super) fn fall_off(&mut self, name: &Node) {
        match &self.returns {
            Returns::FromMethod { ty, .. } if !matches!(ty, Ty::Unit | Ty::Error) => {
                let message = format!("`{}` can end without returning a `{}`", name.word(), self.show(ty));
                self.error(name, message)
            }
            _ => self.return_(name, None),
        };
    }

    fn return_(&mut self, node: &Node, written: Option<Node>) -> Typed {
        let (Returns::FromFunction(ty) | Returns::FromMethod { ty, .. }) = self.returns.clone() else {
            let help =
                "a process or a transition ends its object with `stop`; a port ends at its closing brace";
            return self.misplaced(node, "there is nothing to return from here".into(), Some(help));
        };
        if self.plan.is_some() && written.is_none() {
            return self.succeed();
        }
        let (start, touches) = (self.here(), self.touches);
        let value = match &written {
            Some(written) if self.plan.is_some() => {
                return self.error(written, "a plan has no result; add a belief");
            }
            Some(written) if ty == Ty::Bool => self.condition(written),
            Some(written) => self.expression_as(written, &ty),
            None => self.coerce(node, Typed::unit(), &ty),
        };
        let Returns::FromMethod { ends, .. } = self.returns else {
            self.emit(Op::Return(value));
            return Typed::void(Ty::Never);
        };
        if ends {
            self.emit(Op::End);
        } else if self.touches == touches
            && matches!(value, Expr::Const(_) | Expr::Reg(_))
            && self.here() <= start + 1
        {
            // Only the caller can tell when such a result arrives, so it needs no step of its own.
            self.threads.endings.insert(start);
        }
        self.put_one(HERE, PlaceId::RESULT, value);
        self.emit(Op::Done);
        Typed::void(Ty::Never)
    }
}
