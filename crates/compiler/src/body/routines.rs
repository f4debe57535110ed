//! The kinds of routine, each with its arguments, its mode and its ending.

use colloquy_model::kernel::{
    CellRef, Expr, Firing, Marking, NetId, Op, Pattern, PlaceId, Reg, RoutineId, Target, Value, evaluate,
};
use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use super::threads::Cutting;
use super::{Body, HERE, Mode, Position, Returns, Typed};
use crate::Compiler;
use crate::classes::{Behaviour, Field, class_of};
use crate::items::{Params, Signature};
use crate::types::Ty;

pub struct MethodNet<'a> {
    pub class: usize,
    /// A method, a plan or a processing unit.
    pub node: &'a Node,
    pub net: NetId,
    pub signature: &'a Signature,
    pub fields: IndexMap<String, Field>,
}

/// A name bound around a temporal operator. It has no value if the formula is only being checked.
pub struct Quantified {
    pub name: String,
    pub ty: Ty,
    pub value: Option<Value>,
}

pub enum Formula {
    Constant(Value),
    Routine(RoutineId),
}

impl<'a> Body<'a> {
    pub(super) fn bind_params(&mut self, params: &Params) -> Vec<Reg> {
        let bind = |(name, ty): &(String, Ty)| {
            let reg = self.register(Some(name));
            self.bind(name, Typed::in_reg(reg, ty.clone()), false, None);
            reg
        };
        params.iter().map(bind).collect()
    }

    pub(super) fn finish_as_new(self) -> RoutineId {
        let id = self.compiler.reserve_routine(self.span);
        self.finish(id)
    }

    pub(super) fn put_one(&mut self, owner: Reg, place: PlaceId, value: Expr) {
        self.emit(Op::Put { cell: CellRef { owner, place }, value, times: Expr::ONE });
    }

    /// The value of an expression that depends on no state. `None` after an error.
    pub fn constant(compiler: &mut Compiler, node: &Node, wanted: Option<&Ty>) -> Option<(Value, Ty)> {
        match Self::formula(compiler, &[], node, wanted)? {
            (Formula::Constant(value), ty) => Some((value, ty)),
            (Formula::Routine(_), _) => unreachable!("it has no inputs"),
        }
    }

    /// A pure expression over these names. Those without a value are the routine's arguments, after one unused.
    pub fn formula(
        compiler: &mut Compiler,
        inputs: &[Quantified],
        node: &Node,
        wanted: Option<&Ty>,
    ) -> Option<(Formula, Ty)> {
        let mut body = Body::new(compiler, Mode::Pure, node.span());
        body.temporary();
        for Quantified { name, ty, value } in inputs {
            match value {
                Some(value) => body.bind(name, Typed::constant(value.clone(), ty.clone()), false, None),
                None => _ = body.bind_params(&vec![(name.clone(), ty.clone())]),
            }
        }
        let found = body.expression(node);
        let ty = wanted.cloned().unwrap_or(found.ty.clone());
        match body.coerce(node, found, &ty) {
            _ if body.has_errors => return None,
            Expr::Const(value) if body.routine.code.is_empty() => {
                return Some((Formula::Constant(value), ty));
            }
            expr => body.emit(Op::Return(expr)),
        };
        let called = std::mem::take(&mut body.called);
        let routine = body.finish_as_new();
        let model = compiler.prepare(called).then_some(&compiler.model)?;
        if inputs.iter().any(|input| input.value.is_none()) {
            return Some((Formula::Routine(routine), ty));
        }
        let value =
            evaluate(model, &mut &Marking::default(), Firing::of_routine(model, routine, &model.root()));
        let failed = |fault: colloquy_model::kernel::Fault| {
            let help =
                (fault.span != node.span()).then(|| format!("this happens in working out `{}`", node.text()));
            compiler.error_with_help(fault.span, fault.message, help);
        };
        value.map_err(failed).ok().map(|value| (Formula::Constant(value), ty))
    }

    /// Returns the functions that it calls, and whether it is free of errors.
    pub fn function(compiler: &mut Compiler, index: usize) -> (Vec<usize>, bool) {
        let Some(signature) = compiler.signature(index) else { return (Vec::new(), false) };
        let function = &compiler.items.functions[index];
        let (node, generics, routine) = (function.node.clone(), function.generics.clone(), function.routine);
        let mut body = Body::new(compiler, Mode::Pure, node.part(0).span());
        (body.generics, body.returns) = (generics, Returns::FromFunction(signature.result.clone()));
        body.bind_params(&signature.params);
        let result = match node.child(Kind::Block) {
            Some(block) => body.function_result(&block, &signature.result),
            None => body.stand_in(&node, &signature.result),
        };
        body.emit(Op::Return(result));
        let outcome = (std::mem::take(&mut body.called), !body.has_errors && !node.contains(Kind::Error));
        body.finish(routine);
        outcome
    }

    fn function_result(&mut self, block: &Node, wanted: &Ty) -> Expr {
        let found = self.block(block, Position::Value);
        let last = block.children().last().unwrap_or(block.clone());
        self.span = last.span();
        self.coerce(&last, found, wanted)
    }

    /// An external function returns any value of its type, or of the collection that is stated.
    fn stand_in(&mut self, node: &Node, result: &Ty) -> Expr {
        let chosen = self.register(Some(node.part(0).word()));
        let (from, ty) = match (node.inside(Kind::InCheck), self.compiler.domain(result)) {
            (Some(stated), _) => self.collection(&stated, false),
            (None, Some(values)) => (Expr::Const(Value::List(values.into_iter().collect())), result.clone()),
            (None, None) if result.has_error() => return self.failed().expr,
            (None, None) => {
                let message = format!("`{}` has too many values to try them all", self.show(result));
                let help = "say which results to try, as in `in check {0, 1}`".to_owned();
                return self
                    .error_with_help(&node.child(Kind::Returns).unwrap_or(node.clone()), message, help)
                    .expr;
            }
        };
        let from = self.settled(from);
        self.fail_if_empty(&from, &format!("`{}` has no result to return here", node.part(0).word()));
        self.emit(Op::Pick { pattern: Pattern::Bind(chosen), from });
        self.coerce(&node.inside(Kind::InCheck).unwrap_or(node.clone()), Typed::in_reg(chosen, ty), result)
    }

    /// Declares the class's fields as it goes, so that each initial value sees the earlier ones.
    pub fn initialiser(compiler: &mut Compiler, class: usize) {
        let (header, node) = (compiler.header(class), compiler.classes[class].node.clone());
        let mut body = Body::new(compiler, Mode::Setup, node.part(0).span());
        body.enter_class(class);
        let regs = body.bind_params(&header.params);
        if let Some(parent) = &header.parent {
            let base = class_of(parent).unwrap_or(class);
            let wanted = Signature { params: body.compiler.header(base).params.clone(), result: Ty::Unit }
                .substitute(parent.parts());
            // The object has no fields yet.
            let this = body.this.take();
            let mut arguments = match node.child(Kind::Extends) {
                Some(extends) => body.arguments(&extends, &wanted.params, 0).0,
                None if node.kind() == Kind::Tier => body.tier_heading(class),
                None => Vec::new(),
            };
            arguments.insert(0, Expr::Reg(HERE));
            body.this = this;
            body.call(Target::Direct(body.compiler.classes[base].initialise), arguments);
        }
        for (param, (reg, (_, ty))) in
            node.listed(Kind::Params).iter().zip(regs.into_iter().zip(&header.params))
        {
            body.keep_param(param, Typed::in_reg(reg, ty.clone()));
        }
        let net = body.compiler.classes[class].net;
        node.listed(Kind::Members).iter().for_each(|member| body.declare_field(member, net, HERE));
        body.declare_subject(&node, net);
        body.emit(Op::Return(Expr::UNIT));
        let routine = body.compiler.classes[class].initialise;
        body.finish(routine);
    }

    /// A system is not created but given, as the only argument.
    pub fn creator(compiler: &mut Compiler, class: usize) {
        let (params, node) = (compiler.header(class).params.clone(), compiler.classes[class].node.clone());
        let mut body = Body::new(compiler, Mode::Setup, node.part(0).span());
        let (regs, object) = (body.bind_params(&params), body.temporary());
        let own = &body.compiler.classes[class];
        let (net, initialise, create) = (own.net, own.initialise, own.create);
        let starts: Vec<PlaceId> = own.behaviours.iter().filter_map(|behaviour| behaviour.start).collect();
        if node.kind() != Kind::System {
            body.emit(Op::New { net, to: object });
        } else if body.compiler.agents.is_loaded() {
            body.initialise_graft(body.compiler.platform(), vec![Expr::Reg(object)]);
            body.adhere(&node);
        }
        let arguments: Vec<Expr> = regs.into_iter().map(Expr::Reg).collect();
        if node.kind() == Kind::Agent {
            body.set_up_agent(class, object, arguments);
        } else {
            body.call(Target::Direct(initialise), [vec![Expr::Reg(object)], arguments].concat());
        }
        if node.kind() == Kind::System && body.compiler.agents.is_loaded() {
            body.found_platform();
        }
        let active = body.compiler.model.is_autonomous(net).then_some(PlaceId::ACTIVE);
        starts.into_iter().chain(active).for_each(|place| body.put_one(object, place, Expr::UNIT));
        body.emit(Op::Return(Expr::Reg(object)));
        body.finish(create);
    }

    /// Lowers the block of a transition, a process or a method, and cuts it into steps.
    fn steps(mut self, node: &Node, name: &str, position: Position) -> (Behaviour, Vec<Reg>) {
        let (declared, block) =
            (node.kind() == Kind::Transition, node.child(Kind::Block).unwrap_or(node.clone()));
        self.threads.current = self.compiler.new_thread();
        let ends = self.block(&block, position).ty;
        self.span =
            colloquy_model::diagnostic::Span { start: block.span().end.saturating_sub(1), ..block.span() };
        if matches!(node.kind(), Kind::Method | Kind::Plan | Kind::Unit) && !ends.is_void() {
            self.fall_off(&node.part(0));
        }
        self.threads.endings.insert(self.here());
        self.emit(Op::Done);
        self.span = node.child(Kind::Name).unwrap_or(node.clone()).span();
        let routine = self.compiler.reserve_routine(self.span);
        let cut = self.cut(&Cutting { name, routine, declared, fair: !node.has_token("unfair") });
        self.finish(routine);
        cut
    }

    pub fn behaviour(
        compiler: &mut Compiler,
        class: usize,
        node: &Node,
        name: &str,
        can_stop: bool,
    ) -> Behaviour {
        let declared = node.kind() == Kind::Transition;
        let mut body = Body::new(compiler, if declared { Mode::Step } else { Mode::Thread }, node.span());
        body.enter_class(class);
        body.threads.may_stop = true;
        if declared && can_stop {
            body.emit(Op::Read {
                cell: CellRef { owner: HERE, place: PlaceId::ACTIVE },
                pattern: Pattern::Any,
            });
        }
        body.steps(node, name, Position::Statement).0
    }

    /// The call comes first, then `self` and the parameters, whose registers are returned.
    fn of_method(
        compiler: &'a mut Compiler,
        method: &MethodNet,
        node: &Node,
        mode: Mode,
    ) -> (Self, Vec<Reg>) {
        let mut body = Body::new(compiler, mode, node.span());
        body.temporary();
        let regs =
            [vec![body.enter_class(method.class)], body.bind_params(&method.signature.params)].concat();
        let ends = mode == Mode::Step || node.contains(Kind::Par);
        (body.returns, body.call_fields) =
            (Returns::FromMethod { ty: method.signature.result.clone(), ends }, method.fields.clone());
        body.plan = Some(method.node.clone()).filter(|node| node.kind() == Kind::Plan);
        (body, regs)
    }

    pub fn method_transition(
        compiler: &mut Compiler,
        method: &MethodNet,
        node: &Node,
        name: &str,
    ) -> Behaviour {
        let (mut body, regs) = Body::of_method(compiler, method, node, Mode::Step);
        let pattern = Pattern::tuple(regs.iter().copied().map(Pattern::Bind).collect());
        body.emit(Op::Read { cell: CellRef { owner: HERE, place: PlaceId::ACTIVE }, pattern });
        body.ask_planner();
        body.open_if_unit(method, &regs);
        body.steps(node, name, Position::Statement).0
    }

    fn open_if_unit(&mut self, method: &MethodNet, regs: &[Reg]) {
        if method.node.kind() == Kind::Unit {
            self.open_message(method.class, method.node, Expr::Reg(regs[1]));
        }
    }

    /// The routine that creates a call, with the registers of `self` and the parameters.
    fn of_start(compiler: &'a mut Compiler, method: &MethodNet, node: &Node) -> (Self, Vec<Reg>) {
        let mut body = Body::new(compiler, Mode::Setup, node.part(0).span());
        let regs =
            [vec![body.enter_class(method.class)], body.bind_params(&method.signature.params)].concat();
        body.call = body.temporary();
        body.emit(Op::New { net: method.net, to: body.call });
        (body, regs)
    }

    fn finish_start(mut self, place: PlaceId, token: impl Iterator<Item = Reg>, routine: RoutineId) {
        self.put_one(self.call, place, Expr::tuple(token.map(Expr::Reg).collect()));
        self.emit(Op::Return(Expr::Reg(self.call)));
        self.finish(routine);
    }

    pub fn method(
        compiler: &mut Compiler,
        method: &MethodNet,
        node: &Node,
        name: &str,
        start: RoutineId,
    ) -> Behaviour {
        let position =
            if method.signature.result == Ty::Unit { Position::Statement } else { Position::Result };
        let (mut body, regs) = Body::of_method(compiler, method, node, Mode::Thread);
        body.open_if_unit(method, &regs);
        let (behaviour, needed) = body.steps(node, name, position);
        let (body, regs) = Body::of_start(compiler, method, node);
        body.finish_start(
            behaviour.start.unwrap_or(PlaceId::RESULT),
            needed.iter().map(|reg| regs[reg.index() - 1]),
            start,
        );
        behaviour
    }

    /// For a method that is written as a net. Returns its places.
    pub fn start_of_net(
        compiler: &mut Compiler,
        method: &MethodNet,
        node: &Node,
        start: RoutineId,
    ) -> IndexMap<String, Field> {
        let (mut body, regs) = Body::of_start(compiler, method, node);
        node.listed(Kind::Block).iter().for_each(|member| body.declare_field(member, method.net, body.call));
        let fields = body.call_fields.clone();
        body.finish_start(PlaceId::ACTIVE, regs.into_iter(), start);
        fields
    }

    /// A port returns its parameters, since it may have bound them.
    pub fn port(
        compiler: &mut Compiler,
        class: usize,
        block: &Node,
        signature: &Signature,
        routine: RoutineId,
    ) {
        let mut body = Body::new(compiler, Mode::Fused, block.span());
        body.enter_class(class);
        let regs = body.bind_params(&signature.params);
        body.open_params.open(&regs);
        body.block(block, Position::Statement);
        body.span = block.span();
        body.emit(Op::Return(Expr::tuple(regs.iter().copied().map(Expr::Reg).collect())));
        body.compiler.port_uses.declare(routine, &body.routine.code, &body.open_params);
        body.finish(routine);
    }

    fn of_query(compiler: &'a mut Compiler, class: usize, quantified: &[Quantified], node: &Node) -> Self {
        let mut body = Body::new(compiler, Mode::Query, node.span());
        body.enter_class(class);
        body.sees_all = true;
        for Quantified { name, ty, value } in quantified {
            let value =
                value.clone().map_or(Typed::void(ty.clone()), |value| Typed::constant(value, ty.clone()));
            body.bind(name, value, false, None);
        }
        body
    }

    fn finish_query(mut self, node: &Node, wanted: &Ty) -> RoutineId {
        let result =
            if *wanted == Ty::Bool { self.condition(node) } else { self.expression_as(node, wanted) };
        self.emit(Op::Return(result));
        self.finish_as_new()
    }

    pub fn query(
        compiler: &mut Compiler,
        system: usize,
        quantified: &[Quantified],
        node: &Node,
        wanted: &Ty,
    ) -> RoutineId {
        Body::of_query(compiler, system, quantified, node).finish_query(node, wanted)
    }

    pub fn rest_condition(compiler: &mut Compiler, class: usize, node: &Node) -> RoutineId {
        Body { sees_all: false, ..Body::of_query(compiler, class, &[], node) }.finish_query(node, &Ty::Bool)
    }

    /// A collection that is the same in every state, and the type of its elements.
    pub fn fixed_collection(
        compiler: &mut Compiler,
        system: usize,
        quantified: &[Quantified],
        node: &Node,
    ) -> (RoutineId, Ty) {
        let mut body = Body::of_query(compiler, system, quantified, node);
        let (collection, element) = body.collection(node, false);
        if body.touches > 0 {
            let help = "use a type, a constant or a fixed list; or move the quantifier inside the operator"
                .to_owned();
            body.error_with_help(
                node,
                "a quantifier around a temporal operator needs values that never change",
                help,
            );
        }
        body.emit(Op::Return(collection));
        (body.finish_as_new(), element)
    }
}
