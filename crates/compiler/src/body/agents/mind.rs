//! The ports that `Mind` leaves to the compiler: tables of the plans, units, goals and roles that a class ends up with.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, Reg, RoutineId, Target, Value};
use colloquy_syntax::{Kind, Node};

use super::{number, text};
use crate::Compiler;
use crate::agents::{Category, Member};
use crate::body::{Body, HERE, UNPATCHED};

fn port(compiler: &mut Compiler, class: usize, name: &str, lower: impl FnOnce(&mut Body, &[Reg])) {
    Body::write_port(compiler, class, ("Mind", name), lower);
}

fn with_self(params: &[Reg]) -> Vec<Expr> {
    [HERE].iter().chain(params).copied().map(Expr::Reg).collect()
}

impl Body<'_> {
    /// Gives the class its own version of one of the library's ports.
    pub(super) fn write_port(
        compiler: &mut Compiler,
        class: usize,
        port: (&str, &str),
        lower: impl FnOnce(&mut Body, &[Reg]),
    ) {
        let (node, net) = (compiler.classes[class].node.part(0), compiler.classes[class].net);
        let count = compiler.library_port(port.0, port.1).signature.params.len();
        let mut body = Body::of_agent(compiler, class, &node);
        let params: Vec<Reg> = (0..count).map(|_| body.temporary()).collect();
        lower(&mut body, &params);
        body.finish_port(net, port, params.into_iter().map(Expr::Open).collect());
    }

    /// Goes on in any one of the ways.
    pub(super) fn any_of<T>(&mut self, items: &[T], mut lower: impl FnMut(&mut Self, &T)) {
        let (fork, mut exits) = ((items.len() != 1).then(|| self.emit(Op::Fork(Vec::new()))), Vec::new());
        for item in items {
            fork.into_iter().for_each(|fork| self.land(fork));
            self.scoped(|body| lower(body, item));
            exits.push(self.emit(Op::Jump(UNPATCHED)));
        }
        exits.into_iter().for_each(|exit| self.land(exit));
    }

    /// Goes on with the first member for which `fits` could be a step.
    fn first_of(
        &mut self,
        members: &[Member],
        fits: impl Fn(&mut Self, &Member),
        mut lower: impl FnMut(&mut Self, &Member),
    ) {
        let mut exits = Vec::new();
        for member in members {
            let holds = self.test(&member.node, |body| fits(body, member)).expr;
            let miss = self.guard(holds, true, Some(UNPATCHED));
            lower(self, member);
            exits.push(self.emit(Op::Jump(UNPATCHED)));
            self.land(miss);
        }
        self.guard(Expr::Const(Value::Bool(false)), true, None);
        exits.into_iter().for_each(|exit| self.land(exit));
    }

    fn call_member(&mut self, member: &Member, which: usize, params: &[Reg]) -> Expr {
        let routine: RoutineId = self.compiler.agents.routines[&member.node.span()][which];
        Expr::Reg(self.call(Target::Direct(routine), with_self(params)))
    }

    fn is_named(&mut self, member: &Member, name: Expr) {
        self.demand(Pattern::Equal(text(member.node.part(0).word())), name);
    }

    fn unit_fits(&mut self, unit: &Member, params: &[Reg]) {
        self.demand(Pattern::Equal(self.variant(unit.node.word(), Vec::new())), Expr::Reg(params[0]));
        self.call_member(unit, 0, &params[1..2]);
    }

    /// The condition is read as its own class wrote it.
    fn goal_condition(&mut self, goal: &Member, wanted: Reg, condition: Option<Node>) {
        let this = self.this.replace((goal.class, HERE));
        if goal.node.kind() == Kind::Goal {
            let (place, to) = (self.compiler.agents.goals[&goal.node.span()].0, self.temporary());
            self.emit(Op::Get { cell: CellRef { owner: HERE, place }, to });
            self.demand(Pattern::Equal(Expr::Reg(to)), Expr::Reg(wanted));
        } else {
            let params = self.compiler.params(&goal.node, &[]);
            let fields = self.bind_params(&params).into_iter().zip(&params);
            let fields = fields
                .map(|(reg, (_, ty))| {
                    self.narrowed(&goal.node, &crate::types::Ty::Term, ty, Pattern::Bind(reg))
                })
                .collect();
            let variant = self.compiler.word(Category::Goal, goal.node.part(0).word(), params.len());
            self.demand(Pattern::Variant(variant, fields), Expr::Reg(wanted));
        }
        condition.into_iter().for_each(|condition| self.context(&condition));
        self.this = this;
    }

    fn goal_ports(compiler: &mut Compiler, class: usize) {
        let goals = [Kind::Goal, Kind::Subgoal].map(|kind| compiler.members(class, kind)).concat();
        for (name, kind) in
            [("has_condition", Kind::Until), ("is_reached", Kind::Until), ("is_obsolete", Kind::Unless)]
        {
            let stated: Vec<&Member> = goals.iter().filter(|goal| goal.node.child(kind).is_some()).collect();
            port(compiler, class, name, |body, params| {
                let condition = |goal: &Member| goal.node.inside(kind).filter(|_| name != "has_condition");
                body.any_of(&stated, |body, goal| body.goal_condition(goal, params[0], condition(goal)))
            });
        }
    }

    fn plan_tables(compiler: &mut Compiler, class: usize) {
        let (plans, refinements) =
            (compiler.members(class, Kind::Plan), compiler.members(class, Kind::Refine));
        port(compiler, class, "applicable", |body, params| {
            body.any_of(&plans, |body, plan| {
                let choice = body.call_member(plan, 0, &params[..1]);
                body.demand(Pattern::Unify(params[1]), choice);
            })
        });
        port(compiler, class, "instantiate", |body, params| {
            let name = Expr::Apply(Builtin::Field(0), vec![Expr::Reg(params[0])]);
            body.first_of(
                &plans,
                |body, plan| body.is_named(plan, name.clone()),
                |body, plan| {
                    let instance = body.call_member(plan, 1, &params[..2]);
                    body.demand(Pattern::Unify(params[2]), instance);
                },
            )
        });
        port(compiler, class, "refines", |body, params| {
            body.first_of(&refinements, |body, own| body.is_named(own, Expr::Reg(params[0])), |_, _| {})
        });
        for name in ["has_refinement", "refined"] {
            port(compiler, class, name, |body, params| {
                let fits = |body: &mut Body, own: &Member| {
                    body.is_named(own, Expr::Reg(params[0]));
                    body.call_member(own, 0, &params[1..]);
                };
                body.first_of(&refinements, fits, |body, own| {
                    if name == "refined" {
                        body.call_member(own, 1, &params[1..]);
                    }
                })
            });
        }
    }

    fn message_tables(compiler: &mut Compiler, class: usize) {
        let (units, roles) = (compiler.members(class, Kind::Unit), compiler.roles_played(class));
        port(compiler, class, "has_unit", |body, params| {
            let level =
                |body: &mut Body, unit: &Member| body.demand(Pattern::Unify(params[2]), number(unit.level));
            body.first_of(&units, |body, unit| body.unit_fits(unit, params), level)
        });
        port(compiler, class, "run_unit", |body, params| {
            body.first_of(
                &units,
                |body, unit| body.unit_fits(unit, params),
                |body, unit| {
                    let call = body.call_member(unit, 1, &params[1..]);
                    body.emit(Op::Return(call));
                },
            )
        });
        let acts: indexmap::IndexSet<_> = compiler.acts_handled(class).into_iter().collect();
        port(compiler, class, "handles", |body, params| {
            body.any_of(&Vec::from_iter(acts), |body, (name, fields)| {
                let content = Pattern::Variant(
                    body.compiler.word(Category::Act, name, *fields),
                    vec![Pattern::Any; *fields],
                );
                body.demand(
                    body.message_with(Pattern::Any, Pattern::Any, Pattern::Any, content),
                    Expr::Reg(params[0]),
                );
            })
        });
        port(compiler, class, "plays", |body, params| {
            body.any_of(&roles, |body, role| {
                body.demand(Pattern::Unify(params[0]), number(role.protocol));
                body.demand(Pattern::Unify(params[1]), number(role.role.index()));
            })
        });
    }

    pub fn mind_ports(compiler: &mut Compiler, class: usize) {
        Body::goal_ports(compiler, class);
        Body::plan_tables(compiler, class);
        Body::message_tables(compiler, class);
        let lineage = compiler.lineage(class).into_iter();
        let rest =
            lineage.map(|own| compiler.model[compiler.classes[own].net].rest).find(Option::is_some).flatten();
        port(compiler, class, "is_resting", |body, _| {
            let holds = rest.map_or(Expr::Const(Value::Bool(false)), |rest| {
                Expr::Reg(body.call(Target::Direct(rest), with_self(&[])))
            });
            body.guard(holds, true, None);
        });
    }
}
