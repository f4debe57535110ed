//! Tiers: their rules, what they hand to each other, and how they are stacked. `std::tiers` composes them.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::{UNBOUND, number, text};
use crate::Compiler;
use crate::body::{Body, HERE, Mode, Position, Typed};
use crate::classes::class_of;
use crate::types::{Fit, Ty};

/// The statements after which a block does nothing more.
fn last_statements(node: &Node) -> Vec<Node> {
    let inner: Vec<Node> = match node.kind() {
        Kind::Block => node.children().last().into_iter().collect(),
        Kind::If => node.children().skip(1).collect(),
        Kind::Match => node.all(Kind::Arm).iter().filter_map(|arm| arm.child(Kind::Block)).collect(),
        Kind::Choice => node.children().collect(),
        _ => return vec![node.clone()],
    };
    inner.iter().flat_map(last_statements).collect()
}

impl Compiler {
    /// The tiers that a tier is `over`.
    fn tiers_below(&mut self, class: usize) -> Vec<usize> {
        let written = self.classes[class].node.listed(Kind::Over);
        let mut tier = |written: &Node| {
            let ty = self.type_of(written, &[]);
            let found = class_of(&ty).filter(|class| self.is_tier(*class));
            if found.is_none() && !ty.has_error() {
                self.error(written.span(), format!("`{}` is not a tier", written.text()));
            }
            found
        };
        written.iter().filter_map(&mut tier).collect()
    }

    pub fn is_a(&mut self, ty: &Ty, class: &str) -> bool {
        !ty.is_void()
            && self.library_item(class).is_some()
            && self.fit(ty, &self.library_type(class)) == Fit::Always
    }
}

impl Body<'_> {
    fn own_tier(&self) -> Option<(usize, Reg)> {
        self.this.filter(|(class, _)| self.compiler.is_tier(*class))
    }

    /// The arguments of `Tier`.
    pub(in crate::body) fn tier_heading(&mut self, class: usize) -> Vec<Expr> {
        let below = self.compiler.tiers_below(class).into_iter();
        let needs =
            below.map(|other| Expr::tuple(vec![number(other), text(&self.compiler.classes[other].name)]));
        let is_core = Expr::Const(Value::Bool(self.compiler.classes[class].node.has_token("core")));
        vec![number(class), is_core, Expr::apply(Builtin::List, needs.collect())]
    }

    /// The tier below that has a `visible` member of this name.
    pub(in crate::body) fn shown_by(&self, name: &str) -> Option<usize> {
        let over = self.compiler.classes[self.own_tier()?.0].node.listed(Kind::Over);
        let shows = |class: &usize| {
            let members = self.compiler.classes[*class].node.listed(Kind::Members);
            members.iter().any(|member| member.has_token("visible") && member.part(0).word() == name)
        };
        over.iter().filter_map(|written| self.compiler.class_called(&written.part(0))).find(shows)
    }

    pub(in crate::body) fn visible_member(&mut self, node: &Node, name: &str) -> Option<Typed> {
        let (lower, (_, this)) = (self.shown_by(name)?, self.this?);
        let field = self.compiler.classes[lower].fields.get(name).cloned();
        let Some(field) = field.filter(|_| self.mode != Mode::Setup) else {
            return Some(
                self.error(node, format!("`{name}` has no value until the tier is part of a stack")),
            );
        };
        let arguments = vec![number(lower), text(&self.compiler.classes[lower].name), UNBOUND];
        let found = self.library_call("Tier", "find_", Expr::Reg(this), arguments).remove(2);
        let cell = CellRef { owner: self.in_register(found), place: field.place };
        Some(self.variable(node, cell, self.compiler.model[field.place].kind, field.ty))
    }

    /// `output`, `raise` and `lower`.
    pub(in crate::body) fn handover(&mut self, node: &Node) {
        let (what, Some((class, this))) = (self.expression(&node.part(0)).expr, self.own_tier()) else {
            return;
        };
        let (tier, word) = (self.compiler.classes[class].node.clone(), node.word());
        let members = tier
            .listed(Kind::Members)
            .into_iter()
            .filter(|member| matches!(member.kind(), Kind::Reaction | Kind::Transition));
        let mut ends =
            members.filter_map(|member| member.child(Kind::Block)).flat_map(|block| last_statements(&block));
        let (message, help) = match (word, tier.has_token("core")) {
            ("output", false) => {
                ("only a core has outputs".into(), "write `lower`, and the tiers below pass it on")
            }
            ("lower", true) => ("a core has no tier below it".into(), "write `output`"),
            _ if ends.any(|last| last.span() == node.span()) => {
                self.require(node, Mode::Fused, word);
                self.library_call("Tier", &format!("{word}_"), Expr::Reg(this), vec![what]);
                return;
            }
            _ => (
                format!("`{word}` must be the last thing that a rule or a transition does"),
                "the next tier goes on within the same step; keep what is left to do in a variable",
            ),
        };
        self.error_with_help(node, message, help.to_owned());
    }

    /// Goes on only if the rule is for this value.
    fn rule_fits(&mut self, rule: &Node, what: Reg) {
        self.span = rule.span();
        let pattern = self.matching(&rule.part(0), &Ty::Term);
        self.demand(pattern, Expr::Reg(what));
        rule.inside(Kind::Guard).into_iter().for_each(|guard| self.context(&guard));
    }

    fn rule_port(compiler: &mut Compiler, class: usize, kind: &str, rules: &[Node]) {
        let port = ("Tier", &*format!("on_{kind}_"));
        Body::write_port(compiler, class, port, |body, params| {
            let cases: Vec<Option<&Node>> = rules.iter().map(Some).chain([None]).collect();
            body.any_of(&cases, |body, case| {
                if let Some(rule) = case {
                    body.rule_fits(rule, params[0]);
                    body.block(&rule.child(Kind::Block).unwrap_or((*rule).clone()), Position::Statement);
                    return;
                }
                for rule in rules {
                    let fits = body.test(rule, |body| {
                        let outer = body.locals.len();
                        body.rule_fits(rule, params[0]);
                        body.locals[outer..].iter_mut().for_each(|local| local.unused = None);
                    });
                    body.guard(fits.expr, false, None);
                }
                let inherited = body.inherited_port(class, port);
                body.call(inherited, vec![Expr::Reg(HERE), Expr::Reg(params[0])]);
            })
        });
    }

    pub fn rule_ports(compiler: &mut Compiler, class: usize) {
        let node = compiler.classes[class].node.clone();
        let (wrong, right) = if node.has_token("core") { ("event", "input") } else { ("input", "event") };
        for kind in ["input", "event", "update"] {
            let mut rules = node.listed(Kind::Members);
            rules.retain(|member| member.kind() == Kind::Reaction && member.has_token(kind));
            match rules.first() {
                Some(rule) if kind == wrong => {
                    let help = format!(
                        "write `on {right}`; inputs go to the core, and events to the tiers above it"
                    );
                    compiler.error_with_help(
                        rule.part(0).span(),
                        format!("`{}` gets no {wrong}s", node.part(0).word()),
                        help,
                    )
                }
                Some(_) => Body::rule_port(compiler, class, kind, &rules),
                None => {}
            }
        }
    }

    /// `lower + upper`, or `stack + agent`. `None` if the left is no tier.
    pub(in crate::body) fn stacked(&mut self, node: &Node, left: &Typed, right: &Typed) -> Option<Typed> {
        self.compiler.is_a(&left.ty, "Tier").then_some(())?;
        self.require_creating(node, "stack tiers");
        let (port, whole) = match () {
            _ if self.compiler.is_a(&right.ty, "Tier") => ("join_", left),
            _ if self.compiler.is_a(&right.ty, "Agent") => ("serve_", right),
            _ => return None,
        };
        self.library_call("Tier", port, left.expr.clone(), vec![right.expr.clone()]);
        Some(whole.clone())
    }

    /// Reports sides of `refines` that are not two agents or two stacks.
    pub fn check_sides(compiler: &mut Compiler, system: usize, sides: &Node) {
        let mut body = Body::new(compiler, Mode::Setup, sides.span());
        body.enter_class(system);
        let [left, right] = [0, 1].map(|side| body.expression(&sides.part(side)).ty);
        let is_alike = ["Agent", "Tier"]
            .iter()
            .any(|kind| body.compiler.is_a(&left, kind) && body.compiler.is_a(&right, kind));
        if !is_alike && !body.has_errors {
            let found = format!("`{}` and `{}`", body.show(&left), body.show(&right));
            body.error(sides, format!("`refines` compares two agents or two stacks of tiers, not {found}"));
        }
        body.emit(Op::Return(Expr::UNIT));
    }
}
