//! An agent's beliefs, variables and goals: their declarations, and how they change.
//!
//! A belief is a place that never holds a token twice.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Pattern, PlaceKind, Value};
use colloquy_syntax::{Kind, Node};

use super::cues::parts;
use super::facts::Belief;
use super::number;
use crate::agents::Category;
use crate::body::names::Reference;
use crate::body::threads::Mark;
use crate::body::{Body, HERE, Mode, UNPATCHED};
use crate::classes::Field;
use crate::types::Ty;

pub(super) enum Change {
    Add(Expr),
    Set(Expr),
    Remove(Pattern),
}

impl Body<'_> {
    pub(super) fn belief(&mut self, name: &Node) -> Option<(CellRef, Ty)> {
        if let Some(Reference::Field(cell, _, ty)) = self.own_field(name.word())
            && self.compiler.agents.beliefs.contains(&cell.place)
        {
            return Some((cell, ty));
        }
        let fields = self.this.iter().flat_map(|(class, _)| &self.compiler.classes[*class].fields);
        let known = fields.filter(|(_, field)| self.compiler.agents.beliefs.contains(&field.place));
        let help = self.compiler.suggestion(name.word(), known.map(|(name, _)| name.as_str()));
        self.error_with_help(name, format!("there is no belief `{}`", name.word()), help);
        None
    }

    /// Gives what it has withdrawn: the token, if it was there already, or with `alone`, all that were.
    fn believe(&mut self, cell: CellRef, token: Expr, alone: bool) -> Expr {
        let before = self.withdraw(cell, if alone { Pattern::Any } else { Pattern::Equal(token.clone()) });
        self.put_one(cell.owner, cell.place, token);
        before
    }

    /// Tells the planner, and the rest of the mind, of each token that is not among the exceptions.
    fn notice(&mut self, (change, belief): (&str, &Belief), this: Expr, tokens: Expr, exceptions: Expr) {
        let (is_noticed, has_attitudes) =
            (self.compiler.is_noticed(change, &belief.name), self.compiler.has_attitudes());
        if !is_noticed && !has_attitudes {
            return;
        }
        let (event, port) = if change == "add" { ("added", "gained_") } else { ("removed", "lost_") };
        self.for_each(tokens, |body, token| {
            let is_known = body.guard(
                Expr::Apply(Builtin::Contains, vec![exceptions, token.clone()]),
                false,
                Some(UNPATCHED),
            );
            if is_noticed {
                let variant = body.compiler.word(Category::Belief, &belief.name, 1);
                let event =
                    body.variant(event, vec![Expr::Apply(Builtin::Variant(variant), vec![token.clone()])]);
                body.library_call("Mind", "notice_", this.clone(), vec![event]);
            }
            if has_attitudes {
                let fact = body.fact(belief, token);
                body.library_call("Thinker_", port, this, vec![fact]);
            }
            body.land(is_known);
        });
    }

    pub(super) fn change_belief(&mut self, this: Expr, belief: &Belief, change: Change) {
        // Several tokens that go at once are noticed in the order of their values.
        self.compiler.model.orders_agents |=
            !matches!(change, Change::Add(_) | Change::Remove(Pattern::Equal(_)))
                && self.compiler.is_noticed("remove", &belief.name)
                && self.compiler.may_refer(&belief.ty);
        let (before, now) = match change {
            Change::Remove(pattern) => (self.withdraw(belief.cell, pattern), Vec::new()),
            Change::Add(token) => (self.believe(belief.cell, token.clone(), false), vec![token]),
            Change::Set(token) => (self.believe(belief.cell, token.clone(), true), vec![token]),
        };
        let now = Expr::apply(Builtin::List, now);
        self.notice(("remove", belief), this.clone(), before.clone(), now.clone());
        self.notice(("add", belief), this, now.clone(), before.clone());
        let is_same = self.guard(Expr::Apply(Builtin::Equal, vec![before, now]), false, Some(UNPATCHED));
        self.note_revision();
        self.land(is_same);
    }

    /// `add`, `remove` and `set`.
    pub(super) fn revise(&mut self, node: &Node) -> Option<()> {
        let (this, phrase) = (Expr::Reg(self.acting_agent(node, "change a belief")?.1), node.part(0));
        if phrase.kind() == Kind::That {
            if node.word() == "set" {
                self.error_with_help(
                    node,
                    "`set` needs a `belief`",
                    "write `remove that` and `add that`".to_owned(),
                );
            }
            let claim = self.expression(&phrase).expr;
            self.library_call(
                "Thinker_",
                if node.word() == "add" { "adopt_" } else { "retract_" },
                this,
                vec![claim],
            );
            return Some(());
        }
        let ((cell, ty), name) = (self.belief(&phrase.part(0))?, parts(&phrase).0);
        let change = if node.word() == "remove" {
            Change::Remove(self.scoped(|body| body.token_pattern(&phrase, &ty)))
        } else {
            let token = self.token(&phrase, &ty);
            (if node.word() == "set" { Change::Set } else { Change::Add })(self.settled(token))
        };
        self.change_belief(this, &Belief { name, cell, ty }, change);
        Some(())
    }

    pub(in crate::body) fn note_revision(&mut self) {
        if let Some((_, this)) = self.this.filter(|_| self.is_in_agent()) {
            self.library_call("Mind", "revised_", Expr::Reg(this), Vec::new());
        }
    }

    /// `achieve` and `pursue`.
    pub(super) fn achieve(&mut self, node: &Node) -> Option<()> {
        let ((class, this), phrase) = (self.acting_agent(node, "post a goal")?, node.part(0));
        self.check_goal(&phrase, true);
        let types = self.compiler.goal_types(class, &parts(&phrase).0, Some(parts(&phrase).1.len()));
        let goal = self.phrase_value(Category::Goal, &phrase, types).0;
        if node.word() == "pursue" {
            self.library_call("Mind", "pursue_", Expr::Reg(this), vec![goal]);
        } else if self.plan.is_none() {
            self.error_with_help(
                node,
                "only a plan can wait for a subgoal",
                "to post a goal of its own, write `pursue`".to_owned(),
            );
        } else {
            self.require(node, Mode::Step, "wait for a subgoal");
            self.library_call("Plan", "achieve_", Expr::Reg(HERE), vec![goal]);
            self.mark(Mark::Hold);
        }
        Some(())
    }

    fn shared_place(&mut self, class: usize, name: &Node, kind: PlaceKind, ty: Ty) -> CellRef {
        let is_it = |(other, own_kind, own_ty, _): &&(String, PlaceKind, Ty, _)| {
            (other.as_str(), *own_kind, own_ty) == (name.word(), kind, &ty)
        };
        let place =
            self.compiler.agents.shared.iter().find(is_it).map(|(.., place)| *place).unwrap_or_else(|| {
                let finite = self.compiler.is_finite(&ty, &mut Vec::new());
                let place = self.compiler.add_place(name.word().into(), kind, finite, name.span());
                self.compiler.agents.shared.push((name.word().into(), kind, ty.clone(), place));
                place
            });
        let own = &self.compiler.classes[class];
        let is_repeated = own.node.listed(Kind::Members).iter().any(|other| {
            matches!(other.kind(), Kind::Belief | Kind::Var)
                && other.span() < name.span()
                && other.part(0).word() == name.word()
                && other.part(0).span() != name.span()
        });
        let is_inherited = own.fields.get(name.word()).is_some_and(|field| field.place == place);
        if is_repeated
            || !is_inherited && (self.is_member(name.word()) || self.by_name.contains_key(name.word()))
        {
            let help = (!is_repeated).then(|| {
                "a subclass may declare a belief or a variable again, with the same type".to_owned()
            });
            self.error_with_help(name, format!("`{}` is declared twice", name.word()), help);
        }
        let net = self.compiler.classes[class].net;
        self.compiler.model[net].places.push(place);
        self.compiler.classes[class].fields.insert(name.word().into(), Field { place, ty });
        CellRef { owner: HERE, place }
    }

    /// What a class believes at first is added to what its parents do, unless there is one value at a time.
    fn declare_belief(&mut self, class: usize, member: &Node, declared: Option<Ty>) {
        let (name, initial) = (member.part(0), member.inside(Kind::Initial));
        let found = initial.as_ref().map(|initial| self.expression(initial));
        let element = found.as_ref().and_then(|found| found.ty.element());
        let ty = declared.or(element).unwrap_or(Ty::Unit);
        let tokens = initial.zip(found).map(|(initial, found)| match found.ty {
            Ty::Bool if ty == Ty::Unit => {
                let both = Expr::Const(Value::List([Value::Unit].into_iter().collect()));
                let count = self.store(number(0));
                let holds = self.guard(found.expr, false, Some(UNPATCHED));
                self.assign(count, Expr::Const(Value::Int(-1)));
                self.land(holds);
                Expr::Apply(Builtin::Slice, vec![both, number(0), Expr::Reg(count)])
            }
            _ => self.listed_tokens(&initial, found, &ty),
        });
        let cell = self.shared_place(class, &name, PlaceKind::Bag, ty);
        self.compiler.agents.beliefs.insert(cell.place);
        if let Some(tokens) = tokens {
            if self.compiler.is_replaced(class, name.word()) {
                self.withdraw(cell, Pattern::Any);
            }
            self.for_each(tokens, |body, token| {
                let token = body.settled(token);
                body.believe(cell, token, false);
            });
        }
    }

    /// False if the member is declared as in any class.
    pub(in crate::body) fn declare_mental(&mut self, class: usize, member: &Node) -> bool {
        self.span = member.span();
        let inherited = || {
            self.compiler.classes[class]
                .fields
                .get(member.child(Kind::Name)?.word())
                .map(|field| field.ty.clone())
        };
        let inherited = inherited();
        let declared = |body: &mut Self| {
            member.inside(Kind::Annotation).map(|annotation| body.type_of(&annotation)).or(inherited)
        };
        match member.kind() {
            Kind::Belief => {
                let declared = declared(self);
                self.declare_belief(class, member, declared);
            }
            Kind::Var => {
                let declared = declared(self);
                let (value, ty) =
                    self.initial_value(&member.inside(Kind::Initial).unwrap_or(member.clone()), declared);
                let (value, cell) =
                    (self.settled(value), self.shared_place(class, &member.part(0), PlaceKind::Var, ty));
                self.believe(cell, value, true);
            }
            Kind::Assumed => {
                let claim = self.expression(&member.part(0)).expr;
                self.library_call("Thinker_", "assume_", Expr::Reg(HERE), vec![claim]);
            }
            Kind::Goal => {
                let (name, fields) = parts(member);
                let types = self.compiler.goal_types(class, &name, Some(fields.len()));
                let stated = types.filter(|_| {
                    self.compiler.in_agents(Kind::Subgoal).iter().any(|own| own.part(0).word() == name)
                });
                let (goal, types) = self.phrase_value(Category::Goal, member, stated);
                let (place, net) = (
                    self.compiler.add_place(name, PlaceKind::Fixed, true, member.span()),
                    self.compiler.classes[class].net,
                );
                self.compiler.model[net].places.push(place);
                self.compiler.agents.goals.insert(member.span(), (place, types));
                self.put_one(HERE, place, goal);
            }
            _ => return false,
        }
        true
    }
}
