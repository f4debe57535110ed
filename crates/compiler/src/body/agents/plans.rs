//! A plan's template and its instances (PNagent, section 6), and the processing units and refinements beside them.

use colloquy_model::kernel::{Builtin, CellRef, Expr, NetId, Op, Pattern, PlaceId, RoutineId, Target, Value};
use colloquy_syntax::{Kind, Node};

use super::cues::parts;
use super::{number, text};
use crate::Compiler;
use crate::agents::Category;
use crate::body::patterns::Names;
use crate::body::{Body, HERE, Mode, Position, Typed};
use crate::items::Params;
use crate::types::Ty;

/// The position of `bindings` in a `Choice`.
const BINDINGS: Builtin = Builtin::Field(3);

impl<'a> Body<'a> {
    /// A routine of the class that is part of its caller's step.
    pub(super) fn of_agent(compiler: &'a mut Compiler, class: usize, node: &Node) -> Self {
        let mut body = Body::new(compiler, Mode::Fused, node.span());
        body.enter_class(class);
        body
    }

    /// Gives the number of names that the cue binds.
    fn trigger(&mut self, node: &Node) -> usize {
        let event = Expr::Reg(self.temporary());
        self.cue(node.child(Kind::Cue), event);
        let in_cue = self.locals.len();
        node.inside(Kind::Guard).into_iter().for_each(|guard| self.context(&guard));
        in_cue
    }

    /// Takes the agent and an event, and gives a `Choice`. Also gives the names that the plan's body needs.
    pub fn applicability(compiler: &'a mut Compiler, class: usize, node: &Node) -> (RoutineId, Params) {
        let mut body = Body::of_agent(compiler, class, node);
        let in_cue = body.trigger(node);
        let priority =
            node.inside(Kind::Priority).map_or(number(0), |priority| body.expression_as(&priority, &Ty::Int));
        let block = node.child(Kind::Block).into_iter().flat_map(|block| block.descendants());
        let mentioned: Vec<String> = block.filter_map(|path| path.simple_name()).collect();
        // Each way to bind the context is a plan of its own, even if the body does not look.
        let needed: Vec<usize> = (0..body.locals.len())
            .filter(|at| *at >= in_cue || mentioned.contains(&body.locals[*at].name))
            .collect();
        let bound = |at: &usize| (body.locals[*at].name.clone(), body.local(*at));
        let (params, values) =
            needed.iter().map(bound).map(|(name, value)| ((name, value.ty), value.expr)).unzip();
        let is_meta = Expr::Const(Value::Bool(node.word() == "metaplan"));
        let choice = body.variant(
            "Choice",
            vec![text(node.part(0).word()), priority, is_meta, Expr::apply(Builtin::List, values)],
        );
        body.emit(Op::Return(choice));
        (body.finish_as_new(), params)
    }

    /// Takes the agent, a `Choice` and the executive, and gives a new instance.
    pub fn instantiation(
        compiler: &'a mut Compiler,
        class: usize,
        node: &Node,
        params: usize,
        start: RoutineId,
    ) -> RoutineId {
        let mut body = Body::of_agent(compiler, class, node);
        let [choice, executive] = [(); 2].map(|()| Expr::Reg(body.temporary()));
        let regs: Vec<_> = (0..params).map(|_| body.temporary()).collect();
        body.unpack(&regs, Expr::Apply(BINDINGS, vec![choice.clone()]));
        let plan = Expr::Reg(
            body.call(Target::Direct(start), [HERE].into_iter().chain(regs).map(Expr::Reg).collect()),
        );
        body.initialise_graft("Plan", vec![plan.clone(), Expr::Reg(HERE), executive, choice]);
        body.emit(Op::Return(plan));
        body.finish_as_new()
    }

    /// Ends the routine as the net's own version of one of the library's ports.
    pub(super) fn finish_port(mut self, net: NetId, (class, port): (&str, &str), params: Vec<Expr>) {
        self.emit(Op::Return(Expr::tuple(params)));
        let (selector, routine) =
            (self.compiler.library_port(class, port).selector, self.compiler.reserve_routine(self.span));
        self.compiler.model[net].routines.insert(selector, routine);
        self.finish(routine);
    }

    fn turns(compiler: &'a mut Compiler, class: usize, node: &Node, params: &Params, net: NetId) {
        let mut body = Body::new(compiler, Mode::Fused, node.span());
        let [_, event, next] = [(); 3].map(|()| body.temporary());
        let clauses = node
            .listed(Kind::Block)
            .into_iter()
            .take_while(|first| first.kind() == Kind::Turn)
            .collect::<Vec<_>>();
        body.any_of(&clauses, |body, clause| {
            let (this, agent) =
                (body.enter_class(class), body.library_field("Plan", "agent", Expr::Reg(HERE)));
            body.assign(this, agent);
            let (regs, choice) =
                (body.bind_params(params), body.library_field("Plan", "template", Expr::Reg(HERE)));
            body.unpack(&regs, Expr::Apply(BINDINGS, vec![choice]));
            body.cue(clause.child(Kind::Cue), Expr::Reg(event));
            clause.inside(Kind::Guard).into_iter().for_each(|guard| body.context(&guard));
            let status = match clause.word() {
                "fail" => "failed",
                "succeed" => "succeeded",
                "suspend" => "suspended",
                _ => "ready",
            };
            body.demand(Pattern::Unify(next), body.variant(status, Vec::new()));
        });
        body.finish_port(net, ("Plan", "turns"), vec![Expr::Open(event), Expr::Open(next)]);
    }

    /// The ports that `Plan` leaves to the compiler.
    pub fn plan_ports(compiler: &mut Compiler, class: usize, node: &Node, params: &Params, net: NetId) {
        Body::turns(compiler, class, node, params, net);

        let mut body = Body::of_agent(compiler, class, node);
        let model = &body.compiler.model;
        let control: Vec<PlaceId> =
            model[net].places.iter().copied().filter(|place| !model[*place].kind.is_data()).collect();
        control.into_iter().for_each(|place| _ = body.emit(Op::Clear(CellRef { owner: HERE, place })));
        body.finish_port(net, ("Plan", "abort"), Vec::new());

        let mut body = Body::of_agent(compiler, class, node);
        let transitions: Vec<_> = body.compiler.model[net].transitions.iter().copied().enumerate().collect();
        let can_step = body.test(node, |body| {
            body.any_of(&transitions, |body, (number, id)| {
                let transition = body.compiler.selector(&format!("step {number}"));
                body.compiler.model[net].named_transitions.insert(transition, *id);
                body.emit(Op::Enter { transition, instance: HERE });
            })
        });
        body.guard(can_step.expr, true, None);
        body.finish_port(net, ("Plan", "can_step"), Vec::new());
    }

    /// Every step of a plan needs its planner's leave.
    pub(in crate::body) fn ask_planner(&mut self) {
        if self.plan.is_some() {
            self.library_call("Plan", "step_", Expr::Reg(HERE), Vec::new());
        }
    }

    /// Ends the plan in the step of its last statement, since nothing lies between them.
    fn end_plan(&mut self, port: &str, arguments: Vec<Expr>) -> Typed {
        self.threads.endings.insert(self.here());
        self.library_call("Plan", port, Expr::Reg(HERE), arguments);
        self.emit(Op::Done);
        Typed::void(Ty::Never)
    }

    pub(in crate::body) fn succeed(&mut self) -> Typed {
        self.end_plan("finish_", vec![self.variant("succeeded", Vec::new())])
    }

    pub(in crate::body) fn plan_statement(&mut self, node: &Node) -> Typed {
        let Some((plan, (class, _))) = self.plan.clone().zip(self.this) else {
            return self.misplaced(node, format!("only a plan can have `{}`", node.word()), None);
        };
        match node.kind() {
            Kind::Fail => return self.end_plan("finish_", vec![self.variant("failed", Vec::new())]),
            Kind::Stop => return self.end_plan("retire_", Vec::new()),
            Kind::Adopt => {
                let (name, plans) = (node.part(0), self.compiler.members(class, Kind::Plan));
                let known: Vec<Node> = plans
                    .iter()
                    .filter(|own| own.node.word() == "plan")
                    .map(|own| own.node.part(0))
                    .collect();
                if plan.word() != "metaplan" {
                    self.error(node, "only a `metaplan` can adopt a plan");
                } else if known.iter().all(|other| other.word() != name.word()) {
                    let help = self.compiler.suggestion(name.word(), known.iter().map(Node::word));
                    self.error_with_help(&name, format!("there is no plan `{}`", name.word()), help);
                }
                self.library_call("Plan", "adopt_", Expr::Reg(HERE), vec![text(name.word())]);
                self.emit(Op::Done);
                return Typed::void(Ty::Never);
            }
            Kind::Priority => {
                self.require(node, Mode::Fused, "change a priority");
                let priority = self.expression_as(&node.part(0), &Ty::Int);
                self.library_call("Plan", "prioritise_", Expr::Reg(HERE), vec![priority]);
            }
            _ => {
                let mut leading =
                    plan.listed(Kind::Block).into_iter().take_while(|first| first.kind() == Kind::Turn);
                if !leading.any(|clause| clause.span() == node.span()) {
                    let help = "it holds for the whole plan; to test something here, write `if c { fail }`"
                        .to_owned();
                    self.error_with_help(node, "this belongs at the start of its plan", help);
                }
            }
        }
        Typed::unit()
    }

    /// Matches a unit's heading with the message.
    pub(in crate::body) fn open_message(&mut self, class: usize, unit: &Node, message: Expr) {
        let (phrase, is_outgoing) = (unit.part(0), unit.word() == "outgoing");
        let types = self.act_anywhere(class, is_outgoing, &parts(&phrase).0, Some(parts(&phrase).1.len()));
        let content = self.phrase_pattern(Category::Act, &phrase, types, Names::Bind);
        let (from, to) = match unit.inside(Kind::Peer).filter(|_| is_outgoing) {
            Some(peer) => (Pattern::Any, self.pattern(&peer, &self.agent_set(), Names::Bind)),
            None => (self.sender(unit, Names::Bind), Pattern::Any),
        };
        self.demand(self.message_with(Pattern::Any, from, to, content), message.clone());
        self.unit = Some((unit.clone(), message));
    }

    /// Takes the agent and a message, and finishes if the unit is for it.
    pub fn unit_test(compiler: &'a mut Compiler, class: usize, node: &Node) -> RoutineId {
        let mut body = Body::of_agent(compiler, class, node);
        let message = Expr::Reg(body.temporary());
        body.open_message(class, node, message);
        body.emit(Op::Return(Expr::UNIT));
        body.finish_as_new()
    }

    /// `super` on its own: the unit that this one replaces.
    pub(in crate::body) fn inherited_unit(&mut self, node: &Node) -> Option<Typed> {
        let ((unit, message), (class, this)) = self.unit.clone().zip(self.this)?;
        let heading =
            |unit: &Node| (unit.word().to_owned(), parts(&unit.part(0)).0, parts(&unit.part(0)).1.len());
        let ancestors = self.compiler.lineage(class).into_iter().skip(1);
        let members: Vec<Node> =
            ancestors.flat_map(|class| self.compiler.classes[class].node.listed(Kind::Members)).collect();
        let Some(inherited) =
            members.iter().find(|other| other.kind() == Kind::Unit && heading(other) == heading(&unit))
        else {
            return Some(self.error(node, "no parent has this processing unit"));
        };
        self.require(node, Mode::Step, "call a processing unit");
        let start = self.compiler.agents.routines[&inherited.span()][1];
        Some(self.await_call(Target::Direct(start), vec![Expr::Reg(this), message], Ty::Unit))
    }

    /// Takes the agent and an event, and finishes if the cue and the context fit.
    pub fn refinement_test(compiler: &'a mut Compiler, class: usize, node: &Node) -> RoutineId {
        let mut body = Body::of_agent(compiler, class, node);
        body.trigger(node);
        // The body may use these names.
        body.locals.iter_mut().for_each(|local| local.unused = None);
        body.emit(Op::Return(Expr::UNIT));
        body.finish_as_new()
    }

    /// Takes the agent and an event.
    pub fn refinement(compiler: &'a mut Compiler, class: usize, node: &Node) -> RoutineId {
        let mut body = Body::of_agent(compiler, class, node);
        body.trigger(node);
        body.block(&node.child(Kind::Block).unwrap_or(node.clone()), Position::Statement);
        body.emit(Op::Return(Expr::UNIT));
        body.finish_as_new()
    }
}
