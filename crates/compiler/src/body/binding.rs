//! The check that an unbound argument goes only to a port that binds it, on every path and before any other use.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Expr, Op, Pattern, Pc, Reg, RoutineId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::successors;
use crate::Compiler;

/// The parameters of the port being lowered, which its caller may have left unbound.
#[derive(Default)]
pub struct OpenParams {
    all: Vec<Reg>,
    /// Where one is used as a value.
    used: Vec<(Reg, usize)>,
    /// Where one is handed to another port.
    passed: Vec<(Reg, usize, Unbound)>,
}

#[derive(Default)]
pub struct PortUses {
    /// The parameters, by position, for which a port needs a value.
    inputs: FxHashSet<(RoutineId, usize)>,
    pub unbound: Vec<Unbound>,
    /// A parameter that is handed on needs a value if the other port does.
    passed: Vec<((RoutineId, usize), Unbound)>,
}

#[derive(Clone)]
pub struct Unbound {
    pub span: Span,
    pub class: usize,
    pub port: String,
    pub position: usize,
    pub is_direct: bool,
}

/// The classes that have a port of each name.
type Owners = FxHashMap<String, Vec<usize>>;

impl OpenParams {
    pub fn open(&mut self, params: &[Reg]) {
        self.all = params.into();
    }

    /// The register, if the value is one of the parameters.
    pub fn find(&self, value: &Expr) -> Option<Reg> {
        self.all.iter().copied().find(|reg| *value == Expr::Reg(*reg))
    }

    pub fn note_use(&mut self, value: &Expr, at: usize) {
        self.used.extend(self.find(value).map(|reg| (reg, at)));
    }

    /// As `find`, for a value that another port is to match.
    pub fn pass(&mut self, value: &Expr, at: usize, argument: impl FnOnce() -> Unbound) -> Option<Reg> {
        self.find(value).inspect(|reg| self.passed.push((*reg, at, argument())))
    }
}

fn matches(op: &Op, param: Reg) -> bool {
    let mut found = false;
    if let Some(pattern) = op.pattern() {
        pattern.for_each_leaf(&mut |leaf| found |= *leaf == Pattern::Unify(param));
    }
    found
}

/// For each position, whether the parameter may still be unbound there. `None` if it may be so at the end, or in a pattern
/// whose match does not last, where it would stand for any value.
fn unbound_positions(code: &[Op], param: Reg) -> Option<Vec<bool>> {
    let (mut reached, mut waiting) = (vec![false; code.len()], vec![0]);
    while let Some(pc) = waiting.pop() {
        let at = pc as usize;
        if reached.get_mut(at).is_none_or(|own| std::mem::replace(own, true)) {
            continue;
        }
        match &code[at] {
            Op::Return(_) => return None,
            Op::Test { end, .. } => {
                let inside = at..code.len().min(*end as usize);
                code[inside.clone()].iter().all(|op| !matches(op, param)).then_some(())?;
                reached[inside].fill(true);
                waiting.push(*end);
            }
            op @ Op::Remaining { .. } if matches(op, param) => return None,
            op @ Op::Match { otherwise, .. } if matches(op, param) => waiting.extend(otherwise),
            op if matches(op, param) => {}
            Op::Match {
                pattern: Pattern::Equal(Expr::Const(wanted)),
                value: Expr::Const(found),
                otherwise,
            } => waiting.extend(if wanted == found { Some(pc + 1) } else { *otherwise }),
            op => waiting.extend(successors(op, pc as Pc)),
        }
    }
    Some(reached)
}

impl PortUses {
    pub fn declare(&mut self, port: RoutineId, code: &[Op], open: &OpenParams) {
        for (position, param) in open.all.iter().enumerate() {
            let is_used =
                |unbound: &Vec<bool>| open.used.iter().any(|(reg, at)| reg == param && unbound[*at]);
            let Some(unbound) = unbound_positions(code, *param).filter(|own| !is_used(own)) else {
                self.inputs.insert((port, position));
                continue;
            };
            let passed = open.passed.iter().filter(|(reg, at, _)| reg == param && unbound[*at]);
            self.passed.extend(passed.map(|(.., argument)| ((port, position), argument.clone())));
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
        if self.port_uses.unbound.is_empty() {
            return;
        }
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
                    "a port binds an argument only if it matches it, as in `read p(x)`, on every path and before any other use"
                        .to_owned(),
                );
            }
        }
    }
}
