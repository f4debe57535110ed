//! The statements and expressions of agents. Each lowers to calls of the ports in `std::agents`.

mod attitudes;
mod beliefs;
mod claims;
mod creation;
mod cues;
mod facts;
mod messages;
mod mind;
mod performatives;
mod plans;
mod tiers;

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, Reg, Target, Value};
use colloquy_model::protocol::Playbook;
use colloquy_syntax::{Kind, Node};

pub(super) use performatives::Performative;

use super::{Body, Mode, Typed};
use crate::types::Ty;

const UNBOUND: Expr = Expr::Const(Value::Unbound);

fn number(value: usize) -> Expr {
    Expr::Const(Value::Int(value as i64))
}

fn text(value: &str) -> Expr {
    Expr::Const(Value::text(value))
}

impl Body<'_> {
    pub(super) fn is_in_agent(&self) -> bool {
        self.this.is_some_and(|(class, _)| self.compiler.is_agent(class))
    }

    /// The class and `self`, for a statement that changes something and that only an agent has.
    fn acting_agent(&mut self, node: &Node, doing: &str) -> Option<(usize, Reg)> {
        if !self.is_in_agent() {
            self.error(node, format!("only an agent can {doing}"));
            return None;
        }
        self.require(node, Mode::Fused, doing);
        self.this
    }

    /// Fires one of the library's ports, and gives its parameters as it leaves them.
    fn library_call(&mut self, class: &str, port: &str, receiver: Expr, arguments: Vec<Expr>) -> Vec<Expr> {
        let (count, selector) = (arguments.len() as u32, self.compiler.library_port(class, port).selector);
        let result = Expr::Reg(self.call(Target::Virtual(selector), [vec![receiver], arguments].concat()));
        let field = |at| {
            if count == 1 { result.clone() } else { Expr::Apply(Builtin::Field(at), vec![result.clone()]) }
        };
        (0..count).map(field).collect()
    }

    fn library_field(&mut self, class: &str, name: &str, owner: Expr) -> Expr {
        let (owner, to) = (self.in_register(owner), self.temporary());
        self.emit(Op::Get { cell: CellRef { owner, place: self.compiler.library_place(class, name) }, to });
        Expr::Reg(to)
    }

    fn variant(&self, name: &str, fields: Vec<Expr>) -> Expr {
        Expr::apply(Builtin::Variant(self.compiler.library_variant(name)), fields)
    }

    fn variant_with(&self, name: &str, fields: Vec<Pattern>) -> Pattern {
        Pattern::Variant(self.compiler.library_variant(name), fields)
    }

    /// The step goes on only if the value matches.
    fn demand(&mut self, pattern: Pattern, value: Expr) {
        self.emit(Op::Match { pattern, value, otherwise: None });
    }

    pub(super) fn agent_statement(&mut self, node: &Node) -> Typed {
        match node.kind() {
            Kind::Send => _ = self.send(node),
            Kind::Revise => _ = self.revise(node),
            Kind::Clause => self.clause(node),
            Kind::Handover => self.handover(node),
            Kind::Achieve => _ = self.achieve(node),
            _ => return self.plan_statement(node),
        }
        Typed::unit()
    }

    /// A call of one of the `extern fn`s of the library.
    pub(super) fn intrinsic(
        &mut self,
        node: &Node,
        name: &str,
        mut arguments: Vec<Expr>,
        result: Ty,
    ) -> Typed {
        if let Some(question) = Playbook::QUESTIONS.iter().position(|known| *known == name) {
            return Typed::in_reg(self.call(Target::Oracle(question as u32), arguments), result);
        }
        let op = match name {
            "platform_" | "forum_" => return Typed { expr: Expr::Root, ty: result },
            "fits_" => return self.applied(Builtin::Fits, arguments, result),
            "overlaps_" => return self.applied(Builtin::Overlaps, arguments, result),
            "replaced_" => return self.applied(Builtin::Replace, arguments, result),
            _ if self.has_errors => return Typed::unit(),
            "tell" => Op::Note(self.variant("Told_", arguments)),
            "note_" => Op::Note(arguments.remove(0)),
            "backlog" => Op::Backlog(arguments.remove(0)),
            _ => Op::Fail(arguments.remove(0)),
        };
        self.require(node, Mode::Fused, &format!("call `{name}`"));
        // The library is not to blame for how it is used.
        let blamed = if name == "fail_" { Span::default() } else { self.span };
        let span = std::mem::replace(&mut self.span, blamed);
        self.emit(op);
        self.span = span;
        Typed::unit()
    }
}
