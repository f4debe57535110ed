//! Calls of ports, and tests of whether one could fire.

use colloquy_model::kernel::{Expr, Op, Pattern, Value};
use colloquy_syntax::{Kind, Node};

use super::binding::Unbound;
use super::names::Bound;
use super::{Body, Mode, Position, Typed};
use crate::types::{Fit, Ty};

impl Body<'_> {
    /// As a statement the port fires with the caller's step. Elsewhere it is only asked whether it could.
    pub(super) fn port_call(&mut self, node: &Node, port: &Bound, position: Position) -> Typed {
        if position != Position::Statement {
            return self.test(node, |body| body.fire_port(node, port));
        }
        self.require(node, Mode::Fused, "fire a port");
        self.fire_port(node, port);
        Typed::unit()
    }

    /// `when p == value` in a port binds its parameter `p`, if the caller has not. False for any other condition.
    pub(super) fn binds_parameter(&mut self, condition: &Node) -> bool {
        let name = Some(condition)
            .filter(|own| own.kind() == Kind::Binary && own.word() == "==")
            .map(|own| own.part(0));
        let local = name.as_ref().and_then(|name| self.by_name.get(&name.simple_name()?));
        let is_parameter = |local: &&usize| self.open_params.find(&self.locals[**local].value.expr).is_some();
        let Some((name, local)) = name.as_ref().zip(local.filter(is_parameter).copied()) else {
            return false;
        };
        let (found, wanted) = (self.expression(&condition.part(1)), self.locals[local].value.ty.clone());
        let ty = if self.compiler.fit(&found.ty, &wanted) == Fit::Always { wanted } else { found.ty };
        let pattern = self.matching(name, &ty);
        self.emit(Op::Match { pattern, value: found.expr, otherwise: None });
        true
    }

    fn fire_port(&mut self, node: &Node, port: &Bound) {
        let params = &port.operation.signature.params;
        let Some(written) = self.line_up(node, params) else { return };
        let (mut arguments, mut open) = (vec![port.receiver.clone()], Vec::new());
        for (position, (argument, (_, ty))) in written.iter().zip(params).enumerate() {
            let passed_on = argument
                .simple_name()
                .and_then(|name| self.by_name.get(&name))
                .map(|local| self.locals[*local].value.clone());
            let Bound { class, is_direct, .. } = *port;
            let unbound =
                || Unbound { span: argument.span(), class, port: port.name.clone(), position, is_direct };
            let passed_on = passed_on.and_then(|value| {
                Some((self.open_params.pass(&value.expr, self.routine.code.len(), unbound)?, value.ty))
            });
            let is_unbound = self.has_new_name(argument);
            open.push(is_unbound || passed_on.is_some());
            arguments.push(match passed_on {
                Some((reg, found)) => self.coerce(argument, Typed { expr: Expr::Open(reg), ty: found }, ty),
                None if is_unbound => {
                    self.compiler.port_uses.unbound.push(unbound());
                    Expr::Const(Value::Unbound)
                }
                None => self.expression_as(argument, ty),
            });
        }
        let target = self.target(node, port);
        let value = Expr::Reg(self.call(target, arguments));
        let results =
            written.iter().zip(params).zip(open).map(|((argument, (_, ty)), open)| {
                if open { self.matching(argument, ty) } else { Pattern::Any }
            });
        let pattern = Pattern::tuple(results.collect());
        self.emit(Op::Match { pattern, value, otherwise: None });
    }

    /// Whether the code could be a step. Names that it binds are forgotten, and it changes nothing.
    pub(super) fn test(&mut self, node: &Node, lower: impl FnOnce(&mut Self)) -> Typed {
        self.require(node, Mode::Query, "look at places");
        let to = self.temporary();
        let test = self.emit(Op::Test { to, end: super::UNPATCHED });
        let outer = self.locals.len();
        self.in_mode(Mode::Fused, |body| body.sealed(lower));
        self.forgotten.extend(self.locals[outer..].iter().map(|local| local.name.clone()));
        self.close_scope(outer);
        self.emit(Op::Done);
        self.land(test);
        Typed::in_reg(to, Ty::Bool)
    }
}
