//! Branches and loops.

use colloquy_model::kernel::{Builtin, Expr, Op, Pc, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::threads::Mark;
use super::{Body, Mode, Position, Returns, Typed, UNPATCHED};
use crate::types::{Fit, Ty};

pub struct Loop {
    name: Option<String>,
    mode: Mode,
    breaks: Vec<Pc>,
    continues: Vec<Pc>,
}

/// Gathers the branches of an `if`, a `match` or a `choice`.
pub struct Branches {
    position: Position,
    result: Reg,
    ty: Ty,
    exits: Vec<Pc>,
}

impl Body<'_> {
    /// Code that cannot jump out, end its routine, or assign the variables around it.
    pub(super) fn sealed<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (loops, returns) =
            (std::mem::take(&mut self.loops), std::mem::replace(&mut self.returns, Returns::Nowhere));
        let (may_stop, locals) = (
            std::mem::take(&mut self.threads.may_stop),
            std::mem::replace(&mut self.sealed_locals, self.locals.len()),
        );
        let plan = self.plan.take();
        let result = lower(self);
        self.plan = plan;
        (self.loops, self.returns, self.threads.may_stop, self.sealed_locals) =
            (loops, returns, may_stop, locals);
        result
    }

    /// Reports a statement that cannot stand here. In sealed code that is the cause, whatever is around it.
    pub(super) fn misplaced(&mut self, node: &Node, message: String, help: Option<&str>) -> Typed {
        let sealed = "a condition, or a set comprehension whose members have no order, must give its value";
        let (message, help) = match self.sealed_locals {
            0 => (message, help),
            _ => (format!("`{}` cannot stand here", node.word()), Some(sealed)),
        };
        self.error_with_help(node, message, help.map(String::from))
    }

    pub(super) fn branches(&mut self, position: Position) -> Branches {
        Branches { position, result: self.temporary(), ty: Ty::Never, exits: Vec::new() }
    }

    fn end_branch(&mut self, branches: &mut Branches, node: &Node, found: Typed) {
        let has_value = matches!(branches.position, Position::Value | Position::Condition);
        if has_value && !found.ty.is_void() {
            self.assign(branches.result, found.expr);
        }
        let ty = if has_value || found.ty.is_void() { found.ty } else { Ty::Unit };
        let last = node.children().last().filter(|_| node.kind() == Kind::Block);
        branches.ty = self.joined(last.as_ref().unwrap_or(node), &branches.ty.clone(), &ty);
        if ty == Ty::Never {
            // No control arrives here, and liveness must not think that it goes on without a result.
            self.emit(Op::Fail(Expr::UNIT));
        } else {
            branches.exits.push(self.emit(Op::Jump(UNPATCHED)));
        }
    }

    pub(super) fn merge(&mut self, branches: Branches) -> Typed {
        branches.exits.into_iter().for_each(|exit| self.land(exit));
        match branches.ty {
            Ty::Unit => Typed::unit(),
            ty if ty.is_void() => Typed::void(ty),
            ty => Typed::in_reg(branches.result, ty),
        }
    }

    pub(super) fn conditional(&mut self, node: &Node, position: Position) -> Typed {
        let (touches, mut branches) = (self.touches, self.branches(position));
        let holds = self.condition(&node.part(0));
        let (otherwise, is_step) = (self.guard(holds, true, Some(UNPATCHED)), self.touches > touches);
        for (index, branch) in [Some(node.part(1)), node.children().nth(2)].into_iter().enumerate() {
            if index == 1 {
                self.land(otherwise);
            }
            self.end_step_if(is_step);
            let found = match &branch {
                Some(inner) if inner.kind() == Kind::If => self.conditional(inner, position),
                Some(block) => self.block(block, position),
                None if matches!(position, Position::Value | Position::Condition)
                    && self.compiler.fit(&branches.ty, &Ty::Unit) == Fit::No =>
                {
                    self.error(node, "this `if` gives a value, so it needs an `else`")
                }
                None => Typed::unit(),
            };
            self.end_branch(&mut branches, branch.as_ref().unwrap_or(node), found);
        }
        self.merge(branches)
    }

    /// The block of an arm that has been chosen, perhaps in a step of its own.
    pub(super) fn arm(&mut self, branches: &mut Branches, arm: &Node, position: Position, is_step: bool) {
        self.end_step_if(is_step);
        let block = arm.child(Kind::Block).unwrap_or(arm.clone());
        let found = self.block(&block, position);
        self.end_branch(branches, &block, found);
    }

    pub(super) fn match_(&mut self, node: &Node, position: Position) -> Typed {
        let (touches, mut branches, mut unguarded) = (self.touches, self.branches(position), Vec::new());
        let subject = self.expression(&node.part(0));
        let (value, mut is_step) = (self.settled(subject.expr), self.touches > touches);
        for arm in node.children().filter(|arm| arm.kind() == Kind::Arm) {
            self.scoped(|body| {
                let touches = body.touches;
                let pattern = body.matching(&arm.part(0), &subject.ty);
                let mut misses = vec![body.emit(Op::Match {
                    pattern: pattern.clone(),
                    value: value.clone(),
                    otherwise: Some(UNPATCHED),
                })];
                match arm.inside(Kind::Guard).map(|guard| body.condition(&guard)) {
                    Some(holds) => misses.push(body.guard(holds, true, Some(UNPATCHED))),
                    None => unguarded.push(pattern),
                }
                is_step |= body.touches > touches;
                body.arm(&mut branches, &arm, position, is_step);
                misses.into_iter().for_each(|miss| body.land(miss));
            });
        }
        self.has_errors |= node.contains(Kind::Error);
        if let Some(missed) = self.uncovered(&unguarded.iter().collect::<Vec<_>>(), &subject.ty) {
            self.error_with_help(
                &node.part(0),
                format!("no arm matches `{missed}`"),
                format!("add an arm `{missed} => ...`"),
            );
        }
        self.emit(Op::Fail(Expr::Const(Value::text("no arm of the `match` fits"))));
        self.merge(branches)
    }

    /// A branch can be chosen when its first statement can be carried out.
    pub(super) fn choice(&mut self, node: &Node, position: Position) -> Typed {
        self.require(node, Mode::Fused, "make a choice");
        let (fork, mut branches) = (self.emit(Op::Fork(Vec::new())), self.branches(position));
        for branch in node.children() {
            self.land(fork);
            let (start, touches, mut is_guarded) = (self.gap(), self.touches, false);
            let found = self.block_with(&branch, position, |body| is_guarded = body.touches > touches);
            // Some path through a compound statement may touch nothing, and must not borrow a later guard.
            let is_compound = |first: Node| {
                matches!(first.kind(), Kind::If | Kind::Match | Kind::Loop | Kind::While | Kind::For)
            };
            if self.mode == Mode::Thread && (!is_guarded || branch.children().next().is_some_and(is_compound))
            {
                self.mark_at(start, Mark::Step);
            }
            self.end_branch(&mut branches, &branch, found);
        }
        self.merge(branches)
    }

    /// Lowers a loop's block. `continue` lands after it; the jumps of `break` are returned.
    fn loop_block(&mut self, node: &Node) -> Vec<Pc> {
        let name =
            node.child(Kind::Name).filter(|_| node.kind() == Kind::Loop).map(|name| name.word().to_owned());
        self.loops.push(Loop { name, mode: self.mode, breaks: Vec::new(), continues: Vec::new() });
        self.block(&node.child(Kind::Block).unwrap_or(node.clone()), Position::Statement);
        let Some(Loop { breaks, continues, .. }) = self.loops.pop() else {
            unreachable!("the loop was pushed above")
        };
        continues.into_iter().for_each(|jump| self.land(jump));
        breaks
    }

    pub(super) fn loop_(&mut self, node: &Node) -> Typed {
        let (head, touches) = (self.here(), self.touches);
        let exit = (node.kind() == Kind::While)
            .then(|| self.condition(&node.part(0)))
            .map(|holds| self.guard(holds, true, Some(UNPATCHED)));
        let is_step = self.touches > touches;
        self.end_step_if(is_step);
        let breaks = self.loop_block(node);
        self.emit(Op::Jump(head));
        exit.into_iter().for_each(|exit| self.land(exit));
        self.end_step_if(is_step);
        breaks.iter().for_each(|jump| self.land(*jump));
        if exit.is_none() && breaks.is_empty() { Typed::void(Ty::Never) } else { Typed::unit() }
    }

    /// Runs the code for each number from `first` to `last`, which must be settled.
    fn count(&mut self, first: Expr, last: Expr, lower: impl FnOnce(&mut Self, Expr)) {
        let counter = self.store(first);
        let compared = |builtin| Expr::Apply(builtin, vec![Expr::Reg(counter), last.clone()]);
        let empty = self.guard(compared(Builtin::AtMost), true, Some(UNPATCHED));
        self.scoped(|body| lower(body, Expr::Reg(counter)));
        let finished = self.guard(compared(Builtin::Less), true, Some(UNPATCHED));
        self.assign(counter, Expr::Apply(Builtin::Add, vec![Expr::Reg(counter), Expr::ONE]));
        self.emit(Op::Jump(empty + 1));
        self.land(empty);
        self.land(finished);
    }

    /// In the order in which the collection is stored.
    pub(super) fn for_each(&mut self, collection: Expr, lower: impl FnOnce(&mut Self, Expr)) {
        let collection = self.settled(collection);
        let last = Expr::Apply(
            Builtin::Subtract,
            vec![Expr::Apply(Builtin::Len, vec![collection.clone()]), Expr::ONE],
        );
        self.count(Expr::Const(Value::Int(0)), last, |body, index| {
            lower(body, Expr::Apply(Builtin::Nth, vec![collection, index]))
        });
    }

    pub(super) fn for_(&mut self, node: &Node) -> Typed {
        let (over, touches, mut breaks) = (node.part(1).unwrapped(), self.touches, Vec::new());
        let mut each = |body: &mut Self, item: Typed| {
            body.bind_always(&node.part(0), item);
            breaks = body.loop_block(node);
        };
        if over.kind() == Kind::Binary && over.word() == ".." {
            let [first, last] =
                [0, 1].map(|end| self.expression_as(&over.part(end), &Ty::Int)).map(|end| self.settled(end));
            self.end_step_if(self.touches > touches);
            self.count(first, last, |body, expr| each(body, Typed { expr, ty: Ty::Int }));
        } else {
            let (collection, ty) = self.collection(&over, true);
            let collection = self.settled(collection);
            self.end_step_if(self.touches > touches);
            self.for_each(collection, |body, expr| each(body, Typed { expr, ty }));
        }
        breaks.into_iter().for_each(|jump| self.land(jump));
        Typed::unit()
    }

    /// `break` and `continue`.
    pub(super) fn jump(&mut self, node: &Node) -> Typed {
        let name = node.child(Kind::Name).map(|name| name.word().to_owned());
        let Some(target) = self.loops.iter().rposition(|candidate| name.is_none() || candidate.name == name)
        else {
            let help = name.as_ref().and_then(|name| {
                self.compiler.suggestion(name, self.loops.iter().filter_map(|other| other.name.as_deref()))
            });
            let wanted = name.map_or(String::new(), |name| format!(" `{name}`"));
            return self.error_with_help(
                node,
                format!("there is no loop{wanted} that `{}` can leave from here", node.word()),
                help,
            );
        };
        // Leaving an `atomic` block ends its step.
        if self.loops[target].mode == Mode::Thread && self.mode != Mode::Thread {
            self.mark(Mark::Step);
        }
        let (jump, target) = (self.emit(Op::Jump(UNPATCHED)), &mut self.loops[target]);
        if node.kind() == Kind::Break {
            target.breaks.push(jump)
        } else {
            target.continues.push(jump)
        }
        Typed::void(Ty::Never)
    }
}
