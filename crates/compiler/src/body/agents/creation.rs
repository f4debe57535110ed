//! Creating agents: each class's part of the mental state, then the planner, then the entries in the directory.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, Reg, Target, Value, VariantId};
use colloquy_syntax::{Kind, Node};

use super::{number, text};
use crate::Compiler;
use crate::agents::Role;
use crate::body::{Body, HERE, Mode, Typed, UNPATCHED};
use crate::classes::class_of;
use crate::types::Ty;

fn flag(holds: bool) -> Expr {
    Expr::Const(Value::Bool(holds))
}

impl Body<'_> {
    fn initialise_parents(&mut self, class: usize, mut done: Expr) {
        let (bases, node) =
            (self.compiler.header(class).bases.clone(), self.compiler.classes[class].node.clone());
        // The agent has no fields yet.
        let this = self.this.take();
        for (base, extends) in bases.iter().zip(node.all(Kind::Extends)) {
            let Some(base) = class_of(base) else { continue };
            let params = self.compiler.header(base).params.clone();
            let arguments =
                [vec![Expr::Reg(HERE), done.clone()], self.arguments(&extends, &params, 0).0].concat();
            self.call(Target::Direct(self.compiler.classes[base].initialise), arguments);
            let theirs =
                Expr::apply(Builtin::List, self.compiler.lineage(base).into_iter().map(number).collect());
            done = self.settled(Expr::Apply(Builtin::Add, vec![done, theirs]));
        }
        self.this = this;
    }

    /// Takes the agent, the classes that are done already, and the parameters. A class that is reached again must
    /// be given the same arguments.
    pub fn agent_initialiser(compiler: &mut Compiler, class: usize) {
        let (params, node) = (compiler.header(class).params.clone(), compiler.classes[class].node.clone());
        let mut body = Body::new(compiler, Mode::Setup, node.part(0).span());
        body.enter_class(class);
        let (done, regs) = (Expr::Reg(body.temporary()), body.bind_params(&params));
        let is_done = body.guard(
            Expr::Apply(Builtin::Contains, vec![done.clone(), number(class)]),
            false,
            Some(UNPATCHED),
        );
        body.initialise_parents(class, done);
        let mut kept = Vec::new();
        for (param, (reg, (name, ty))) in node.listed(Kind::Params).iter().zip(regs.into_iter().zip(&params))
        {
            body.keep_param(param, Typed::in_reg(reg, ty.clone()));
            kept.push((param.span(), name, reg, body.compiler.classes[class].fields[name].place));
        }
        let net = body.compiler.classes[class].net;
        for member in node.listed(Kind::Members) {
            if !body.declare_mental(class, &member) {
                body.declare_field(&member, net, HERE);
            }
        }
        body.emit(Op::Return(Expr::UNIT));
        body.land(is_done);
        for (span, name, reg, place) in kept {
            let to = body.temporary();
            body.span = span;
            body.emit(Op::Get { cell: CellRef { owner: HERE, place }, to });
            let agree = body.guard(
                Expr::Apply(Builtin::Equal, vec![Expr::Reg(to), Expr::Reg(reg)]),
                false,
                Some(UNPATCHED),
            );
            body.emit(Op::Fail(text(&format!(
                "two heirs of `{}` give it different values of `{name}`",
                node.part(0).word()
            ))));
            body.land(agree);
        }
        body.emit(Op::Return(Expr::UNIT));
        let routine = body.compiler.classes[class].initialise;
        body.finish(routine);
    }

    fn first_goals(&mut self, class: usize, agent: Reg) -> Expr {
        let mut goals = self.compiler.members(class, Kind::Goal);
        goals.sort_by_key(|goal| std::cmp::Reverse(goal.level));
        let kept = |goal: &crate::agents::Member| {
            let (place, to) = (self.compiler.agents.goals[&goal.node.span()].0, self.temporary());
            self.emit(Op::Get { cell: CellRef { owner: agent, place }, to });
            Expr::Reg(to)
        };
        Expr::apply(Builtin::List, goals.iter().map(kept).collect())
    }

    fn enlist(&mut self, agent: Reg, roles: &[Role]) {
        for service in
            roles.iter().map(|role| self.compiler.role_name(*role)).chain([String::new()]).collect::<Vec<_>>()
        {
            self.library_call("Platform", "enlist_", Expr::Root, vec![text(&service), Expr::Reg(agent)]);
        }
    }

    /// Lists the agents that have been created so far, while the system is being set up.
    pub(in crate::body) fn settle_directory(&mut self) {
        let (owner, [both, entries]) = (self.in_register(Expr::Root), [(); 2].map(|()| self.temporary()));
        let cell = CellRef { owner, place: self.compiler.library_place("Platform", "newcomers_") };
        self.emit(Op::Remaining { cell, pattern: Pattern::Any, to: both });
        self.emit(Op::Clear(cell));
        self.demand(Pattern::Tuple(vec![Pattern::Bind(entries), Pattern::Any]), Expr::Reg(both));
        self.library_call("Platform", "settle_", Expr::Root, vec![Expr::Reg(entries)]);
    }

    pub(in crate::body) fn found_platform(&mut self) {
        self.settle_directory();
        self.library_call("Platform", "found_", Expr::Root, Vec::new());
    }

    /// `via fipa(...)`, `via a2a(...)` or `via mcp(...)`.
    fn route(&mut self, agent: Reg, via: &Node) {
        let (transport, arguments) = (via.part(0), via.listed(Kind::Args));
        if !matches!((transport.word(), arguments.len()), ("fipa", 2) | ("a2a", 1..=2) | ("mcp", 1..)) {
            let help = "write `via a2a(url)`, `via mcp(url)`, `via mcp(program, arguments...)` or `via fipa(name, url)`".to_owned();
            self.error_with_help(via, "this is no way to reach an agent", help);
        }
        let given = arguments.iter().map(|argument| self.expression_as(argument, &Ty::Str));
        let route = Expr::apply(Builtin::List, [text(transport.word())].into_iter().chain(given).collect());
        self.library_call("Agent", "reach_by_", Expr::Reg(agent), vec![route]);
    }

    /// Fills the places of one of the library's classes that has been grafted onto the object.
    pub(in crate::body) fn initialise_graft(&mut self, base: &str, arguments: Vec<Expr>) {
        self.call(
            Target::Direct(self.compiler.classes[self.compiler.library_class(base)].initialise),
            arguments,
        );
    }

    /// All that a new agent needs.
    pub(in crate::body) fn set_up_agent(&mut self, class: usize, agent: Reg, params: Vec<Expr>) {
        self.initialise_graft(self.compiler.mind(), vec![Expr::Reg(agent)]);
        let first = vec![Expr::Reg(agent), Expr::apply(Builtin::List, Vec::new())];
        self.call(Target::Direct(self.compiler.classes[class].initialise), [first, params].concat());
        if self.compiler.has_attitudes() {
            self.library_call("Thinker_", "vet_", Expr::Reg(agent), Vec::new());
        }
        let Some(planner) = self.compiler.planner_of(class) else {
            self.failed();
            return;
        };
        let lineage =
            self.compiler.lineage(class).into_iter().map(|class| text(&self.compiler.classes[class].name));
        let (classes, goals) =
            (Expr::apply(Builtin::List, lineage.collect()), self.first_goals(class, agent));
        let given = |(name, _): &(String, Ty)| match name.as_str() {
            "agent" => Expr::Reg(agent),
            "goals" => goals.clone(),
            _ => classes.clone(),
        };
        let arguments = self.compiler.header(planner).params.iter().map(given).collect();
        let planner = self.call(Target::Direct(self.compiler.classes[planner].create), arguments);
        self.put_one(agent, self.compiler.library_place("Mind", "planner"), Expr::Reg(planner));
        let roles = self.compiler.roles_played(class);
        self.enlist(agent, &roles);
    }

    /// Nobody else can see what is new yet, but it may start to move.
    pub(in crate::body) fn require_creating(&mut self, node: &Node, doing: &str) {
        self.require(node, if self.mode == Mode::Query { Mode::Fused } else { Mode::Setup }, doing);
    }

    /// `Buyer("ticket")`. A tier and a semantics are created likewise.
    pub(in crate::body) fn new_agent(&mut self, node: &Node, class: usize) -> Typed {
        let kind = self.compiler.kind_without_new(class).unwrap_or_default();
        self.require_creating(node, &format!("create {kind}"));
        let own = &self.compiler.classes[class];
        if own.node.has_token("abstract") {
            return self.error(node, format!("`{}` is abstract", own.name));
        }
        let (create, params) = (own.create, self.compiler.header(class).params.clone());
        let arguments = self.arguments(node, &params, 0).0;
        Typed::in_reg(self.call(Target::Direct(create), arguments), self.compiler.own_type(class))
    }

    pub(in crate::body) fn external(&mut self, node: &Node) -> Typed {
        self.require_creating(node, "create an agent");
        let Some(own) = self.compiler.role_of(&node.part(0)) else { return self.failed() };
        self.compiler.agents.played[own.protocol].has_external = true;
        let (cast, is_given) = (self.given_cast(own.protocol, node), node.child(Kind::Args).is_some());
        if is_given
            && cast.iter().enumerate().any(|(role, agents)| agents.is_some() == (role == own.role.index()))
        {
            return self.error(node, "say who plays each role, except the one that this agent plays");
        }
        let opens = is_given
            || self.compiler.agents.played[own.protocol]
                .utterances
                .first()
                .is_some_and(|first| first.from == own.role);
        let cast = cast.into_iter().map(|agents| agents.unwrap_or(Expr::apply(Builtin::Set, Vec::new())));
        let cast = match is_given {
            true => Expr::Apply(
                Builtin::Variant(VariantId::SOME),
                vec![Expr::Apply(Builtin::List, cast.collect())],
            ),
            false => Expr::Const(Value::option(None)),
        };
        let class =
            self.compiler.library_class(if node.has_token("unfair") { "Unfair_" } else { "External_" });
        // A run would take the crash nearly every time.
        let crashes_as_role = !self.compiler.agents.is_open
            && self.compiler.agents.played[own.protocol].protocol[own.role].may_crash;
        let arguments = vec![
            number(own.protocol),
            number(own.role.index()),
            cast,
            flag(opens),
            flag(node.has_token("crash") || crashes_as_role),
        ];
        let agent = self.call(Target::Direct(self.compiler.classes[class].create), arguments);
        self.enlist(agent, &[own]);
        node.child(Kind::Via).into_iter().for_each(|via| self.route(agent, &via));
        Typed::in_reg(agent, self.compiler.library_type("Agent"))
    }

    /// Binds the names in the list, in their order.
    pub(super) fn unpack(&mut self, regs: &[Reg], list: Expr) {
        self.demand(Pattern::List(regs.iter().copied().map(Pattern::Bind).collect()), list);
    }
}
