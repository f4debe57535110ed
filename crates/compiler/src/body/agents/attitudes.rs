//! What a condition can say of an agent: `believes`, `intends`, `sends` and the like.

use colloquy_model::kernel::{Builtin, CellRef, Expr, Op, Pattern, PlaceKind, Reg, Value};
use colloquy_syntax::{Kind, Node};

use super::claims::constructor;
use super::cues::parts;
use super::{UNBOUND, text};
use crate::agents::Category;
use crate::agents::fields_of;
use crate::agents::library::{TIERS, heading, is_plain_attitude};
use crate::body::names::Reference;
use crate::body::patterns::Names;
use crate::body::{Body, Position, Typed};
use crate::classes::class_of;
use crate::types::Ty;

/// Without parentheses, any number of fields will do.
fn stated_fields(phrase: &Node) -> Option<usize> {
    phrase.child(Kind::Args).map(|fields| fields.children().count())
}

fn binds(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Any | Pattern::Equal(_) => false,
        Pattern::Bind(_) | Pattern::Unify(_) => true,
        Pattern::Tuple(parts) | Pattern::List(parts) | Pattern::Variant(_, parts) => parts.iter().any(binds),
        Pattern::Shaped(_, inner) => binds(inner),
    }
}

impl Body<'_> {
    fn believes(&mut self, agent: Typed, class: usize, phrase: &Node) -> Typed {
        let name = if phrase.kind() == Kind::Call { phrase.part(0).part(0) } else { phrase.part(0) };
        let member = self.member(&agent, name.word(), false);
        match member.unwrap_or_else(|| self.object_field(agent, class, &name, true)) {
            Reference::Field(cell, PlaceKind::Bag | PlaceKind::Queue, ty) => {
                self.look_at(phrase, cell, &ty, Position::Condition)
            }
            Reference::Field(cell, kind, ty) => self.test(phrase, |body| {
                let value = body.variable(phrase, cell, kind, ty.clone());
                let (pattern, value) = match stated_fields(phrase) {
                    Some(_) => (body.token_pattern(phrase, &ty), value.expr),
                    None => (
                        Pattern::Equal(Expr::Const(Value::Bool(true))),
                        body.coerce(phrase, value, &Ty::Bool),
                    ),
                };
                body.demand(pattern, value);
            }),
            Reference::Operation(port) if port.operation.is_port => {
                self.port_call(phrase, &port, Position::Condition)
            }
            Reference::Value(failed) => failed,
            _ => self.error(&name, format!("`{}` is not a belief, a variable or a port", name.word())),
        }
    }

    fn intends(&mut self, agent: Expr, class: usize, phrase: &Node) {
        let (name, fields) = (parts(phrase).0, stated_fields(phrase));
        let plans: Vec<Node> =
            self.compiler.members(class, Kind::Plan).iter().map(|plan| plan.node.part(0)).collect();
        let goals = self.compiler.known_goals(false);
        let mut patterns = Vec::new();
        for (_, count) in
            goals.iter().filter(|(goal, count)| *goal == name && fields.is_none_or(|fields| fields == *count))
        {
            let types =
                self.compiler.goal_types(class, &name, Some(*count)).unwrap_or(vec![Ty::Term; *count]);
            patterns.push(self.phrase_pattern(Category::Goal, phrase, Some(types), Names::Compare));
        }
        patterns.extend(
            (fields.is_none() && plans.iter().any(|plan| plan.word() == name))
                .then(|| Pattern::Equal(text(&name))),
        );
        if patterns.is_empty() {
            let known = plans.iter().map(Node::word).chain(goals.iter().map(|(goal, _)| goal.as_str()));
            let help = self.compiler.suggestion(&name, known.filter(|other| *other != name));
            self.error_with_help(phrase, format!("there is no goal or plan `{}`", phrase.text()), help);
        }
        let what = self.library_call("Mind", "intends_", agent, vec![UNBOUND]).remove(0);
        self.any_of(&patterns, |body, pattern| body.demand(pattern.clone(), what.clone()));
    }

    /// The fields of an act in any protocol that is played, or as any agent sends it.
    fn any_act(&mut self, phrase: &Node) -> Option<Vec<Ty>> {
        let (name, fields) = (parts(phrase).0, stated_fields(phrase));
        let utterances = self.compiler.agents.played.iter().flat_map(|played| &played.utterances);
        let mut known: Vec<(String, usize)> =
            utterances.map(|own| (own.name.clone(), own.types.len())).collect();
        let sent =
            self.compiler.in_agents(Kind::Send).into_iter().filter_map(|send| send.child(Kind::Phrase));
        known.extend(
            sent.map(|own| (parts(&own).0, parts(&own).1.len())).chain([("not_understood".into(), 0)]),
        );
        // A tier can make any message.
        let anywhere =
            self.compiler.loaded(TIERS).map(|file| self.compiler.meanings(&name, file)).unwrap_or_default();
        let acts = anywhere.into_iter().filter(|(entry, _)| entry.category == Category::Act);
        known.extend(acts.filter_map(|(entry, _)| Some((name.clone(), entry.fields?))));
        let counts =
            known.iter().filter(|(act, count)| *act == name && fields.is_none_or(|fields| fields == *count));
        let message = match Vec::from_iter(counts.map(|(_, count)| *count).collect::<indexmap::IndexSet<_>>())
            [..]
        {
            [count] => return Some(vec![Ty::Term; count]),
            [] => format!("no agent sends `{}`", phrase.text()),
            _ => format!("`{name}` is sent with different numbers of fields; say which, as in `{name}(_)`"),
        };
        let help = self
            .compiler
            .suggestion(&name, known.iter().map(|(act, _)| act.as_str()).filter(|act| *act != name));
        self.error_with_help(phrase, message, help);
        None
    }

    fn sends(&mut self, agent: Expr, node: &Node, phrase: &Node) {
        let (types, to) = (self.any_act(phrase), self.temporary());
        let content = self.phrase_pattern(Category::Act, phrase, types, Names::Compare);
        let pattern = self.message_with(Pattern::Any, Pattern::Equal(agent), Pattern::Bind(to), content);
        let cell = CellRef {
            owner: self.store(Expr::Root),
            place: self.compiler.library_place("Platform", "spoken"),
        };
        self.emit(Op::Read { cell, pattern });
        let reaches = match node.inside(Kind::Peer) {
            Some(peer) => Expr::Apply(
                Builtin::Contains,
                vec![Expr::Reg(to), self.expression_as(&peer, &self.compiler.library_type("Agent"))],
            ),
            None => Expr::Apply(
                Builtin::Less,
                vec![super::number(0), Expr::Apply(Builtin::Len, vec![Expr::Reg(to)])],
            ),
        };
        self.guard(reaches, true, None);
    }

    /// Whether the agent's class has it without a mind of claims.
    fn is_native(&mut self, node: &Node, class: usize) -> bool {
        let Some(name) = heading(&node.part(1).unwrapped()).filter(|_| is_plain_attitude(node)) else {
            return false;
        };
        let own = &self.compiler.classes[class];
        let is_member = own.fields.contains_key(&name) || own.operations.contains_key(&name);
        match node.word() {
            _ if !self.compiler.has_attitudes() => true,
            _ if !self.compiler.is_agent(class)
                || self.is_variable(&name) && (!self.sees_all || !is_member) =>
            {
                false
            }
            "believes" => is_member,
            _ => {
                self.compiler.known_goals(false).iter().any(|(goal, _)| *goal == name)
                    || self
                        .compiler
                        .members(class, Kind::Plan)
                        .iter()
                        .any(|plan| plan.node.part(0).word() == name)
            }
        }
    }

    /// In a context, `self believes` with a new name matches any claim that the agent holds. False for anything else.
    pub(super) fn recalls(&mut self, node: &Node) -> bool {
        let own = self.this.filter(|_| {
            self.is_in_agent() && node.part(0).is_keyword("self") && self.compiler.has_attitudes()
        });
        let Some((_, this)) = own.filter(|_| self.claim_binds(&node.part(1))) else { return false };
        self.match_held(node, Expr::Reg(this));
        true
    }

    /// Goes on with each claim of the holder's mind that fits the attitude, read as a pattern.
    fn match_held(&mut self, node: &Node, holder: Expr) {
        let held = self.library_call("Thinker_", "believed_", holder, vec![UNBOUND]).remove(0);
        let claim = if matches!(node.word(), "believes" | "knows") { node.part(1) } else { node.clone() };
        let (mut pattern, mut parts) =
            (self.claim_pattern(&claim, Category::Fact, Names::Compare), Vec::new());
        if let ("intends" | "wants", Pattern::Variant(_, sides)) = (node.word(), &mut pattern)
            && let [_, Pattern::Variant(_, fields)] = &mut sides[..]
        {
            self.take_out_tests(fields, &mut parts);
        }
        self.demand(pattern, held);
        // An open question is also about each of its answers.
        for (part, test) in parts {
            let ways = [test, self.variant_with("Anything_", Vec::new())];
            self.any_of(&ways, |body, way| body.demand(way.clone(), Expr::Reg(part)));
        }
    }

    /// Each part that binds no name gives way to a register, which is listed with it.
    fn take_out_tests(&mut self, fields: &mut [Pattern], taken: &mut Vec<(Reg, Pattern)>) {
        for field in fields.iter_mut().filter(|own| !matches!(own, Pattern::Any)) {
            if !binds(field) {
                let part = self.temporary();
                taken.push((part, std::mem::replace(field, Pattern::Bind(part))));
            } else if let Pattern::Tuple(inner) | Pattern::List(inner) | Pattern::Variant(_, inner) = field {
                self.take_out_tests(inner, taken);
            }
        }
    }

    /// Whether the attitude follows from a mind.
    fn holds(&mut self, node: &Node, holder: Expr, class: &str) -> Typed {
        let (name, likely) = constructor(node.word());
        self.test(node, |body| {
            let who = if class == "Tier" {
                body.library_field(class, "owner", holder.clone())
            } else {
                holder.clone()
            };
            let claim = body.claim(&node.part(1), likely);
            let claim = body.variant(name, vec![who, claim]);
            body.library_call(class, "holds_", holder, vec![claim]);
        })
    }

    /// The numbers of fields with which a declared belief or goal can also be among a mind's claims.
    fn claimed_sizes(&mut self, node: &Node, class: usize) -> Vec<usize> {
        let phrase = node.part(1).unwrapped();
        let name = parts(&phrase).0;
        if !self.compiler.has_attitudes() {
            return Vec::new();
        }
        let mut sizes = if node.word() == "intends" {
            let goals = self.compiler.known_goals(false);
            goals.iter().filter(|(goal, _)| *goal == name).map(|(_, count)| *count).collect()
        } else {
            let field = self.compiler.classes[class].fields.get(&name);
            let belief = field.filter(|own| self.compiler.agents.beliefs.contains(&own.place));
            Vec::from_iter(belief.map(|own| fields_of(&own.ty).len()))
        };
        sizes.retain(|count| stated_fields(&phrase).is_none_or(|stated| stated == *count));
        sizes
    }

    /// A mind may hold a claim that its places and intentions do not, such as one that a message has given it.
    fn or_claimed(&mut self, native: Typed, node: &Node, holder: Expr, class: usize) -> Typed {
        let (phrase, (attitude, category)) = (node.part(1).unwrapped(), constructor(node.word()));
        let (name, written) = (parts(&phrase).0, phrase.listed(Kind::Args));
        let has_hole =
            |own: &Node| !own.is_keyword("_") && own.descendants().any(|part| part.is_keyword("_"));
        let is_pattern = written.iter().any(|own| has_hole(own) || self.claim_binds(own));
        self.claimed_sizes(node, class).into_iter().fold(native, |any, count| {
            let claimed = self.test(node, |body| {
                if is_pattern {
                    return body.match_held(node, holder.clone());
                }
                let fields = (0..count).map(|at| match written.get(at) {
                    Some(field) => body.claim(field, Category::Fact),
                    None => body.variant("Anything_", Vec::new()),
                });
                let (fields, word) = (fields.collect(), body.compiler.word(category, &name, count));
                let claim = body.applied(Builtin::Variant(word), fields, Ty::Term).expr;
                let claim = body.variant(attitude, vec![holder.clone(), claim]);
                body.library_call("Agent", "holds_", holder.clone(), vec![claim]);
            });
            Typed::in_reg(self.store(Expr::Apply(Builtin::Max, vec![any.expr, claimed.expr])), Ty::Bool)
        })
    }

    pub(in crate::body) fn attitude(&mut self, node: &Node) -> Typed {
        let (agent, phrase, word) = (self.expression(&node.part(0)), node.part(1).unwrapped(), node.word());
        let is_stack = word != "sends" && self.compiler.is_a(&agent.ty, "Tier");
        let has_attitudes = |class: &usize| {
            is_stack
                || self.compiler.is_agent(*class)
                || word == "sends" && self.compiler.model[self.compiler.classes[*class].net].is_agent
        };
        let Some(class) = class_of(&agent.ty).filter(has_attitudes) else {
            let message = format!("expected an agent of a declared class, found `{}`", self.show(&agent.ty));
            return if agent.ty.is_void() { agent } else { self.error(&node.part(0), message) };
        };
        if !self.sees_all && (word == "sends" || !node.part(0).is_keyword("self")) {
            let help = "to mention it, write `that` in front; to ask what this agent thinks, `self believes`"
                .to_owned();
            return self.error_with_help(
                node,
                "only a property can look at what an agent sends, or into another's mind",
                help,
            );
        }
        match (word, node.child(Kind::Peer)) {
            ("sends", _) if heading(&phrase).is_none() => {
                self.error(&phrase, "expected the name of a message")
            }
            ("sends", _) => self.test(node, |body| body.sends(agent.expr, node, &phrase)),
            (_, Some(peer)) => self.error(&peer, "only `sends` has a receiver"),
            _ if is_stack => self.holds(node, agent.expr, "Tier"),
            _ if !self.is_native(node, class) => self.holds(node, agent.expr, "Agent"),
            _ => {
                let holder = self.settled(agent.expr);
                let native = match word {
                    "intends" => self.test(node, |body| body.intends(holder.clone(), class, &phrase)),
                    _ => self.believes(Typed { expr: holder.clone(), ..agent }, class, &phrase),
                };
                self.or_claimed(native, node, holder, class)
            }
        }
    }
}
