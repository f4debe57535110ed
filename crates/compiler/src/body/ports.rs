//! Calls of ports, and the check that an unbound argument goes only to a port that can bind it.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Expr, Op, Pattern, Reg, RoutineId, Value};
use colloquy_syntax::{Kind, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::Bound;
use super::{Body, Mode, Position, Typed};
use crate::Compiler;
use crate::types::{Fit, Ty};

/// The parameters of the port being lowered, which its caller may have left unbound.
#[derive(Default)]
pub struct OpenParams {
    all: Vec<Reg>,
    /// Not yet matched by a pattern.
    pub unmatched: Vec<Reg>,
    /// Used as a value before that.
    needed: Vec<Reg>,
    /// Handed to another port before that.
    passed: Vec<(Reg, Unbound)>,
}

#[derive(Default)]
pub struct PortUses {
    /// The parameters, by position, for which a port needs a value.
    inputs: FxHashSet<(RoutineId, usize)>,
    unbound: Vec<Unbound>,
    /// A parameter that is handed on needs a value if the other port does.
    passed: Vec<((RoutineId, usize), Unbound)>,
}

#[derive(Clone)]
struct Unbound {
    span: Span,
    class: usize,
    port: String,
    position: usize,
    is_direct: bool,
}

/// The classes that have a port of each name.
type Owners = FxHashMap<String, Vec<usize>>;

impl OpenParams {
    pub fn open(&mut self, params: &[Reg]) {
        (self.all, self.unmatched) = (params.into(), params.into());
    }

    pub fn note_use(&mut self, value: &Expr) {
        self.needed.extend(self.unmatched.iter().filter(|reg| *value == Expr::Reg(**reg)));
    }

    /// The register, if the value is one of the parameters; a pattern is about to match it.
    pub fn unify(&mut self, value: &Expr) -> Option<Reg> {
        let reg = self.all.iter().copied().find(|reg| *value == Expr::Reg(*reg))?;
        self.unmatched.retain(|other| *other != reg);
        Some(reg)
    }

    /// The same, where it is another port that is to match it.
    fn pass(&mut self, value: &Expr, argument: impl FnOnce() -> Unbound) -> Option<Reg> {
        let unmatched = self.unmatched.iter().find(|reg| *value == Expr::Reg(**reg));
        self.passed.extend(unmatched.map(|reg| (*reg, argument())));
        self.unify(value)
    }
}

impl PortUses {
    pub fn declare(&mut self, port: RoutineId, params: &[Reg], open: &OpenParams) {
        let inputs = (0..params.len())
            .filter(|at| open.unmatched.contains(&params[*at]) || open.needed.contains(&params[*at]));
        self.inputs.extend(inputs.map(|position| (port, position)));
        for (reg, argument) in &open.passed {
            let position = params.iter().position(|own| own == reg);
            self.passed.extend(position.map(|position| ((port, position), argument.clone())));
        }
    }
}

impl Compiler {
    /// A class whose port may be called, and needs a value for the argument.
    fn needing(&mut self, owners: &Owners, argument: &Unbound) -> Option<usize> {
        let Unbound { class, port, position, is_direct, .. } = argument;
        let needs = |other: &usize| {
            let routine = self.classes[*other].operations[port].routine;
            routine.is_some_and(|routine| self.port_uses.inputs.contains(&(routine, *position)))
                && (other == class
                    || !is_direct && self.as_ancestor(&self.own_type(*other), *class).is_some())
        };
        owners.get(port)?.iter().copied().find(needs)
    }

    pub fn check_port_uses(&mut self) {
        let mut owners = Owners::default();
        for (index, class) in self.classes.iter().enumerate() {
            let ports = class.operations.iter().filter(|(_, own)| own.is_port);
            ports.for_each(|(name, _)| owners.entry(name.clone()).or_default().push(index));
        }
        let mut passed = std::mem::take(&mut self.port_uses.passed);
        loop {
            let found = passed.extract_if(.., |(_, argument)| self.needing(&owners, argument).is_some());
            let found = Vec::from_iter(found.map(|(parameter, _)| parameter));
            if found.is_empty() {
                break;
            }
            self.port_uses.inputs.extend(found);
        }
        for argument in std::mem::take(&mut self.port_uses.unbound) {
            if let Some(owner) = self.needing(&owners, &argument).map(|offender| &self.classes[offender]) {
                let Unbound { span, port, position, .. } = argument;
                let message = format!(
                    "`{}.{port}` needs a value for `{}`",
                    owner.name, owner.operations[&port].signature.params[position].0
                );
                self.error_with_help(
                    span,
                    message,
                    "a port binds an argument only if it matches it, as in `read p(x)`, before any other use"
                        .to_owned(),
                );
            }
        }
    }
}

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
        let is_parameter = |local: &&usize| {
            self.open_params.all.iter().any(|reg| self.locals[**local].value.expr == Expr::Reg(*reg))
        };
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
            let passed_on =
                passed_on.and_then(|value| Some((self.open_params.pass(&value.expr, unbound)?, value.ty)));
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

    /// For patterns whose matches do not last. There an unbound parameter would stand for any value, so it needs one.
    pub(super) fn comparing_only<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.open_params.unmatched.clone();
        let lowered = lower(self);
        let open = &mut self.open_params;
        open.needed.extend(before.iter().filter(|reg| !open.unmatched.contains(reg)));
        lowered
    }

    /// Whether the code could be a step. Names that it binds are forgotten, and it changes nothing.
    pub(super) fn test(&mut self, node: &Node, lower: impl FnOnce(&mut Self)) -> Typed {
        self.require(node, Mode::Query, "look at places");
        let to = self.temporary();
        let test = self.emit(Op::Test { to, end: super::UNPATCHED });
        let outer = self.locals.len();
        self.comparing_only(|body| body.in_mode(Mode::Fused, |body| body.sealed(lower)));
        self.forgotten.extend(self.locals[outer..].iter().map(|local| local.name.clone()));
        self.close_scope(outer);
        self.emit(Op::Done);
        self.land(test);
        Typed::in_reg(to, Ty::Bool)
    }
}
