//! Checks the code of one routine and lowers it to kernel operations.
//!
//! Lowering an expression emits the operations that it needs, such as reading a variable, and returns a
//! pure expression over registers.

mod agents;
mod arcs;
mod binding;
mod calls;
mod control;
mod coverage;
mod expressions;
mod fields;
mod library;
mod liveness;
mod names;
mod operators;
mod patterns;
mod ports;
mod routines;
mod statements;
mod threads;

use std::sync::Arc;

use colloquy_model::diagnostic::{Diagnostic, Span};
use colloquy_model::kernel::{Expr, Op, Pattern, Pc, Reg, Routine, RoutineId, Value};
use colloquy_syntax::Node;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

pub use binding::PortUses;
pub use routines::{Formula, MethodNet, Quantified};

use crate::Compiler;
use crate::classes::Field;
use crate::types::{Fit, Ty};

/// What the code at hand may do. Each mode allows all that the earlier ones do, except that a query
/// creates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    /// A function or a constant.
    Pure,
    /// An initial value: it may read earlier ones and create objects.
    Setup,
    /// A property or a `rest when`: it may look at places.
    Query,
    /// A port, an `atomic` or a `not`: part of one step.
    Fused,
    /// A transition, or one simple statement: a single step, except that it waits for calls and delays.
    Step,
    /// A statement body: each statement that touches shared state is a step.
    Thread,
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Value,
    /// It must be true or false, so a place stands for "is marked".
    Condition,
    /// It is dropped, and a port is fired rather than tested.
    Statement,
    /// It is the result of the method.
    Result,
}

#[derive(Clone)]
struct Typed {
    expr: Expr,
    ty: Ty,
}

#[derive(Clone)]
enum Returns {
    Nowhere,
    FromFunction(Ty),
    /// `ends`: other tokens may be left in the call's places.
    FromMethod {
        ty: Ty,
        ends: bool,
    },
}

struct Local {
    name: String,
    value: Typed,
    mutable: bool,
    /// Set until a name that a matching pattern bound is used.
    unused: Option<Span>,
    shadows: Option<usize>,
}

pub struct Body<'a> {
    compiler: &'a mut Compiler,
    routine: Routine,
    /// Of the code being lowered.
    span: Span,
    mode: Mode,
    returns: Returns,
    generics: Vec<String>,
    /// The class, and the register that holds `self`.
    this: Option<(usize, Reg)>,
    /// The places of a method net, and the register that holds the call.
    call_fields: IndexMap<String, Field>,
    call: Reg,
    /// The plan that this is the body of.
    plan: Option<Node>,
    /// The processing unit that this is the body of, and its message.
    unit: Option<(Node, Expr)>,
    performative: Option<agents::Performative>,
    /// A property may look inside other objects.
    sees_all: bool,
    locals: Vec<Local>,
    by_name: FxHashMap<String, usize>,
    /// So many of the locals are outside the condition being lowered.
    sealed_locals: usize,
    /// Names that conditions have bound, for their own use alone.
    forgotten: Vec<String>,
    /// The names bound by patterns whose operation is not emitted yet.
    unmatched: Vec<Reg>,
    loops: Vec<control::Loop>,
    threads: threads::Threads,
    open_params: binding::OpenParams,
    /// Counts the operations so far that depend on, or change, what other threads can see.
    touches: usize,
    called: Vec<usize>,
    has_errors: bool,
}

/// A routine's first argument; in a transition, its instance.
const HERE: Reg = Reg(0);
const UNPATCHED: Pc = Pc::MAX;

impl Typed {
    /// Not a constant, so that it is never folded.
    fn void(ty: Ty) -> Self {
        Self { expr: Expr::Open(HERE), ty }
    }

    fn constant(value: Value, ty: Ty) -> Self {
        Self { expr: Expr::Const(value), ty }
    }

    fn unit() -> Self {
        Self::constant(Value::Unit, Ty::Unit)
    }

    fn in_reg(reg: Reg, ty: Ty) -> Self {
        Self { expr: Expr::Reg(reg), ty }
    }
}

impl<'a> Body<'a> {
    fn new(compiler: &'a mut Compiler, mode: Mode, span: Span) -> Self {
        Self {
            compiler,
            routine: Routine::default(),
            span,
            mode,
            returns: Returns::Nowhere,
            generics: Vec::new(),
            this: None,
            call_fields: IndexMap::new(),
            call: HERE,
            plan: None,
            unit: None,
            performative: None,
            sees_all: false,
            locals: Vec::new(),
            by_name: FxHashMap::default(),
            sealed_locals: 0,
            forgotten: Vec::new(),
            unmatched: Vec::new(),
            loops: Vec::new(),
            threads: threads::Threads::default(),
            open_params: binding::OpenParams::default(),
            touches: 0,
            called: Vec::new(),
            has_errors: false,
        }
    }

    /// Code inside a class, whose next register holds `self`.
    fn enter_class(&mut self, class: usize) -> Reg {
        let this = self.temporary();
        (self.this, self.generics) = (Some((class, this)), self.compiler.classes[class].generics.clone());
        this
    }

    fn finish(mut self, id: RoutineId) -> RoutineId {
        self.close_scope(0);
        self.routine.names.resize(self.routine.names.len().max(1), None);
        if !self.has_errors {
            self.routine.live = liveness::of(&self.routine.code);
            self.compiler.model[id] = self.routine;
        }
        id
    }

    fn error(&mut self, node: &Node, message: impl Into<String>) -> Typed {
        self.error_with_help(node, message, None)
    }

    fn error_with_help(
        &mut self,
        node: &Node,
        message: impl Into<String>,
        help: impl Into<Option<String>>,
    ) -> Typed {
        self.compiler.error_with_help(node.span(), message, help);
        self.failed()
    }

    /// The result of something whose error has been reported.
    fn failed(&mut self) -> Typed {
        self.has_errors = true;
        Typed::void(Ty::Error)
    }

    fn type_of(&mut self, node: &Node) -> Ty {
        let ty = self.compiler.type_of(node, &self.generics);
        self.has_errors |= ty.has_error();
        ty
    }

    fn show(&self, ty: &Ty) -> String {
        self.compiler.show(ty)
    }

    /// Reports an error unless the mode allows this much, and notes that shared state is touched.
    fn require(&mut self, node: &Node, least: Mode, doing: &str) {
        self.touches += 1;
        if self.mode < least {
            let (place, help) = match self.mode {
                Mode::Pure => (
                    "a function or a constant",
                    "only classes and systems have state; make this a method or a port",
                ),
                Mode::Setup => ("an initial value", "do it in a `process`, which starts with the object"),
                Mode::Query => ("a condition", "a condition only looks at the state"),
                Mode::Fused => {
                    ("a port, `atomic` or `not`", "these are part of a single step, which cannot wait")
                }
                Mode::Step | Mode::Thread => {
                    ("a transition or an expression", "use a process, or a method made of statements")
                }
            };
            self.error_with_help(node, format!("{place} cannot {doing}"), help.to_owned());
        }
    }

    fn in_mode<T>(&mut self, mode: Mode, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let result = lower(self);
        self.mode = outer;
        result
    }

    fn here(&self) -> Pc {
        self.routine.code.len() as Pc
    }

    fn emit(&mut self, op: Op) -> Pc {
        if let Some(pattern) = op.pattern() {
            pattern.for_each_leaf(&mut |leaf| self.unmatched.retain(|reg| *leaf != Pattern::Bind(*reg)));
        }
        self.routine.code.push(op);
        self.routine.spans.push(self.span);
        self.here() - 1
    }

    /// Makes the jump of an earlier operation land on the next one.
    fn land(&mut self, from: Pc) {
        let here = self.here();
        match &mut self.routine.code[from as usize] {
            Op::Jump(target) | Op::Test { end: target, .. } | Op::Match { otherwise: Some(target), .. } => {
                *target = here
            }
            Op::Fork(targets) => targets.push(here),
            other => unreachable!("{other:?} does not jump"),
        }
    }

    fn register(&mut self, name: Option<&str>) -> Reg {
        self.routine.names.push(name.map(Arc::from));
        Reg::new(self.routine.names.len() - 1)
    }

    fn temporary(&mut self) -> Reg {
        self.register(None)
    }

    fn assign(&mut self, reg: Reg, value: Expr) {
        self.emit(Op::Match { pattern: Pattern::Bind(reg), value, otherwise: None });
    }

    fn store(&mut self, value: Expr) -> Reg {
        let reg = self.temporary();
        self.assign(reg, value);
        reg
    }

    /// An expression that is evaluated now, and is cheap to use again.
    fn settled(&mut self, value: Expr) -> Expr {
        if matches!(value, Expr::Const(_) | Expr::Reg(_)) { value } else { Expr::Reg(self.store(value)) }
    }

    /// Goes on only if the condition has this value; otherwise jumps, or without a jump disables the step.
    fn guard(&mut self, condition: Expr, wanted: bool, otherwise: Option<Pc>) -> Pc {
        self.emit(Op::Match {
            pattern: Pattern::Equal(Expr::Const(Value::Bool(wanted))),
            value: condition,
            otherwise,
        })
    }

    /// The value as one of the wanted type, tested against its ranges where that is needed.
    fn coerce(&mut self, node: &Node, value: Typed, wanted: &Ty) -> Expr {
        self.has_errors |= wanted.has_error();
        let shape = match self.compiler.fit(&value.ty, wanted) {
            Fit::Always => return value.expr,
            Fit::IfInRange => self.compiler.shape(&value.ty, wanted, &mut Vec::new()),
            Fit::No => None,
        };
        match (shape, value.expr) {
            (Some(shape), Expr::Const(known)) if shape.admits(&known) => Expr::Const(known),
            (Some(_), Expr::Const(known)) => {
                let shown = colloquy_model::kernel::Names::plain(&self.compiler.model).show(&known);
                self.error(node, format!("{shown} is outside `{}`", self.show(wanted))).expr
            }
            (Some(shape), expr) => Expr::Checked(expr.into(), Arc::new((shape, self.show(wanted)))),
            (None, _) => self.mismatch(node, &value.ty, wanted).expr,
        }
    }

    fn mismatch(&mut self, node: &Node, found: &Ty, wanted: &Ty) -> Typed {
        let help = match (found.widened(), wanted.widened()) {
            (Ty::Int, Ty::Float) => Some("write `1.0`, or convert with `float(...)`"),
            (Ty::Float, Ty::Int) => Some("round down with `floor(...)`"),
            (Ty::Int, Ty::Duration) => Some("a duration has a unit, as in `5s`"),
            (Ty::Term, _) => Some("find out what it is with `match`, as in `n: Int => ...`"),
            _ if found.any(&mut |ty| *ty != Ty::Never) && wanted.any(&mut |ty| *ty == Ty::Never) => {
                Some("give the declaration a type, as in `var items: List<Int> = []`")
            }
            _ => None,
        };
        self.error_with_help(
            node,
            format!("expected `{}`, found `{}`", self.show(wanted), self.show(found)),
            help.map(String::from),
        )
    }

    fn bind(&mut self, name: &str, value: Typed, mutable: bool, unused: Option<Span>) {
        let shadows = self.by_name.insert(name.into(), self.locals.len());
        self.locals.push(Local { name: name.into(), value, mutable, unused, shadows });
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = lower(self);
        self.close_scope(outer);
        result
    }

    fn close_scope(&mut self, outer: usize) {
        for Local { name, unused, shadows, .. } in self.locals.split_off(outer).into_iter().rev() {
            match shadows {
                Some(earlier) => self.by_name.insert(name.clone(), earlier),
                None => self.by_name.remove(&name),
            };
            if let Some(span) = unused.filter(|_| !name.starts_with('_') && !self.has_errors) {
                let nearby = self.nearby_names(self.compiler);
                let known = nearby.iter().map(String::as_str).chain(self.compiler.visible_names(span.file));
                let near = self.compiler.suggestion(&name, known).filter(|_| name.chars().count() > 2);
                let warning = Diagnostic::warning(
                    span,
                    format!("`{name}` is a new name, used only once, so it matches anything"),
                );
                self.compiler
                    .diagnostics
                    .push(warning.help(near.unwrap_or("if that is meant, write `_`".into())));
            }
        }
    }
}
