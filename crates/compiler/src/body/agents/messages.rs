//! Starting conversations, sending, receiving, and the directory.

use colloquy_model::kernel::{Builtin, Expr, Op, Pattern, Value, VariantId};
use colloquy_model::protocol::RoleId;
use colloquy_syntax::{Kind, Node};

use super::cues::parts;
use super::{UNBOUND, number, text};
use crate::agents::{Category, Role};
use crate::body::patterns::Names;
use crate::body::{Body, HERE, Mode, Position, Typed, UNPATCHED};
use crate::items::Item;
use crate::types::{Head, Ty};

fn option(value: Option<Expr>) -> Expr {
    Expr::apply(
        Builtin::Variant(if value.is_some() { VariantId::SOME } else { VariantId::NONE }),
        value.into_iter().collect(),
    )
}

impl Body<'_> {
    pub(super) fn agent_set(&self) -> Ty {
        Ty::of(Head::Set, [self.compiler.library_type("Agent")])
    }

    /// One agent, or a set or a list of them, as a set.
    fn agents(&mut self, node: &Node) -> Expr {
        let (found, agent) = (self.expression(node), self.compiler.library_type("Agent"));
        match found.ty.head() {
            Some(head @ (Head::Set | Head::List)) => {
                Expr::Apply(Builtin::ToSet, vec![self.coerce(node, found, &Ty::of(head, [agent]))])
            }
            _ => Expr::Apply(Builtin::Set, vec![self.coerce(node, found, &agent)]),
        }
    }

    fn is_set(&self, Role { protocol, role }: Role) -> bool {
        self.compiler.agents.played[protocol].protocol[role].size.is_some()
    }

    /// `talk.Seller`.
    pub(in crate::body) fn player(&mut self, talk: Expr, own: Role, name: &Node) -> Typed {
        let Some(role) = self.compiler.role_named(own.protocol, name) else { return self.failed() };
        let players = self.players(talk, role);
        match self.is_set(role) {
            true => Typed { expr: players, ty: self.agent_set() },
            false => Typed {
                expr: Expr::Apply(Builtin::Nth, vec![players, number(0)]),
                ty: self.compiler.library_type("Agent"),
            },
        }
    }

    /// The agents that the arguments give for each role, if they give any.
    pub(super) fn given_cast(&mut self, protocol: usize, node: &Node) -> Vec<Option<Expr>> {
        let mut cast = vec![None; self.compiler.agents.played[protocol].protocol.roles.len()];
        for argument in node.listed(Kind::Args) {
            if argument.kind() != Kind::Labelled {
                self.error_with_help(
                    &argument,
                    "this needs the name of its role",
                    "write `Seller: agent`".to_owned(),
                );
                continue;
            }
            let (role, agents) =
                (self.compiler.role_named(protocol, &argument.part(0)), self.agents(&argument.part(1)));
            self.has_errors |= role.is_none();
            if role.is_some_and(|role| cast[role.role.index()].replace(agents).is_some()) {
                self.error(&argument, "this role is given twice");
            }
        }
        cast
    }

    pub(in crate::body) fn start(&mut self, node: &Node) -> Typed {
        let agent = self.acting_agent(node, "start a conversation");
        let Some(((class, this), protocol)) =
            agent.and_then(|agent| Some((agent, self.compiler.played(&node.part(0))?)))
        else {
            return self.failed();
        };
        let cast = self.given_cast(protocol, node);
        let open: Vec<Role> = (0..cast.len())
            .filter(|at| cast[*at].is_none())
            .map(|at| Role { protocol, role: RoleId::new(at) })
            .collect();
        let own = match open[..] {
            _ if self.has_errors => return self.failed(),
            [own] if self.compiler.roles_played(class).contains(&own) => own,
            [own] => {
                let (name, role) = (&self.compiler.classes[class].name, self.compiler.role_name(own));
                let help = format!("add `plays {role}` to `{name}`");
                return self.error_with_help(node, format!("`{name}` does not play `{role}`"), help);
            }
            _ => return self.error(node, "say who plays each role, except the one that this agent plays"),
        };
        let itself = Expr::Apply(Builtin::Set, vec![Expr::Reg(this)]);
        let cast = Expr::Apply(
            Builtin::List,
            cast.into_iter().map(|agents| agents.unwrap_or(itself.clone())).collect(),
        );
        let talk = self
            .library_call("Agent", "start_", Expr::Reg(this), vec![number(protocol), cast, UNBOUND])
            .remove(2);
        let talk = self.settled(talk);
        if self.plan.is_some() {
            self.library_call(
                "Mind",
                "hold",
                Expr::Reg(this),
                vec![option(Some(talk.clone())), Expr::Reg(HERE)],
            );
        }
        Typed { expr: talk, ty: own.talk() }
    }

    /// All who play the one role that can be told this.
    fn usual_receivers(&mut self, talk: Expr, own: Role, phrase: &Node) -> Expr {
        let name = parts(phrase).0;
        let said = self.compiler.utterances(own, true).filter(|utterance| utterance.name == name);
        let roles: indexmap::IndexSet<RoleId> = said.map(|utterance| utterance.to).collect();
        match Vec::from_iter(roles)[..] {
            [role] if role != own.role => self.players(talk, Role { role, ..own }),
            [] => self.failed().expr,
            _ => {
                self.error_with_help(
                    phrase,
                    format!("`{name}` can go to several roles"),
                    "add `to` and the receiver".to_owned(),
                )
                .expr
            }
        }
    }

    pub(super) fn send(&mut self, node: &Node) -> Option<()> {
        let ((_, this), phrase) = (self.acting_agent(node, "send a message")?, node.child(Kind::Phrase)?);
        let talk = match node.inside(Kind::Via) {
            Some(name) => Some(self.conversation(&name)?),
            None => None,
        };
        let types = talk.as_ref().map(|(_, role)| self.act_in_role(*role, true, &phrase));
        let content = self.phrase_value(Category::Act, &phrase, types).0;
        let to = match (node.inside(Kind::Peer), &talk, node.word() == "broadcast") {
            (Some(peer), _, false) => self.agents(&peer),
            (None, Some((talk, role)), _) => self.usual_receivers(talk.clone(), *role, &phrase),
            (None, None, true) => {
                let everyone =
                    self.library_call("Platform", "find", Expr::Root, vec![text(""), UNBOUND]).remove(1);
                Expr::Apply(Builtin::Remove, vec![everyone, Expr::Reg(this)])
            }
            (Some(peer), _, true) => {
                self.error(&peer, "`broadcast` goes to all other agents; to choose, use `send`").expr
            }
            (None, None, false) => {
                self.error_with_help(node, "this has no receiver", "add `to` and an agent".to_owned()).expr
            }
        };
        let message =
            self.variant("Message", vec![option(talk.map(|(talk, _)| talk)), Expr::Reg(this), to, content]);
        self.library_call("Mind", "say", Expr::Reg(this), vec![message]);
        Some(())
    }

    /// Takes any message that is offered, by the first arm that fits; or else waits for a delay.
    pub(in crate::body) fn receive(&mut self, node: &Node, position: Position) -> Typed {
        let Some((class, this)) = self.acting_agent(node, "receive a message") else { return self.failed() };
        let talk = node.inside(Kind::Via).map(|name| self.conversation(&name));
        if matches!(talk, Some(None)) {
            return self.failed();
        }
        let (talk, mut branches) = (talk.flatten(), self.branches(position));
        let (delays, arms): (Vec<Node>, Vec<Node>) =
            node.all(Kind::Hear).into_iter().partition(|arm| arm.part(0).kind() == Kind::After);
        let fork = (!delays.is_empty()).then(|| self.emit(Op::Fork(Vec::new())));
        fork.into_iter().for_each(|fork| self.land(fork));
        let offered = self.library_call("Mind", "offered", Expr::Reg(this), vec![UNBOUND, UNBOUND]);
        for arm in &arms {
            self.scoped(|body| {
                let (phrase, within) =
                    (arm.part(0), Pattern::Equal(option(talk.as_ref().map(|(talk, _)| talk.clone()))));
                let types = match &talk {
                    Some((_, role)) => Some(body.act_in_role(*role, false, &phrase)),
                    None => body.act_anywhere(class, false, &parts(&phrase).0, Some(parts(&phrase).1.len())),
                };
                let (content, from) = (
                    body.phrase_pattern(Category::Act, &phrase, types, Names::Compare),
                    body.sender(arm, Names::Compare),
                );
                let pattern = body.message_with(within, from, Pattern::Any, content);
                let mut misses = vec![body.emit(Op::Match {
                    pattern,
                    value: offered[0].clone(),
                    otherwise: Some(UNPATCHED),
                })];
                let holds = arm
                    .inside(Kind::Guard)
                    .map(|guard| body.in_mode(Mode::Query, |body| body.condition(&guard)));
                misses.extend(holds.map(|holds| body.guard(holds, true, Some(UNPATCHED))));
                body.library_call("Agent", "accept", Expr::Reg(this), offered.clone());
                body.arm(&mut branches, arm, position, true);
                misses.into_iter().for_each(|miss| body.land(miss));
            });
        }
        self.guard(Expr::Const(Value::Bool(false)), true, None);
        self.emit(Op::Fail(Expr::UNIT));
        for arm in &delays {
            fork.into_iter().for_each(|fork| self.land(fork));
            self.require(&arm.part(0), Mode::Thread, "wait for a message or a delay");
            let waited = self.delay(&arm.part(0), Mode::Thread);
            talk.iter().for_each(|(talk, _)| {
                _ = self.library_call(
                    "Agent",
                    "time_out_",
                    Expr::Reg(this),
                    vec![talk.clone(), waited.clone()],
                )
            });
            self.arm(&mut branches, arm, position, true);
        }
        self.has_errors |= node.contains(Kind::Error);
        self.merge(branches)
    }

    /// A text, or a role such as `Haggle.Seller`.
    fn service(&mut self, node: &Node) -> Expr {
        let is_protocol = |path: &Node| {
            let name = path.children().last().filter(|_| path.kind() == Kind::Path);
            name.is_some_and(|name| {
                matches!(
                    self.compiler.find_name(path.span().file, name.word()),
                    Ok(Some(Item::Protocol(_))) | Err(_)
                )
            })
        };
        if node.kind() != Kind::Field || !is_protocol(&node.part(0)) {
            return self.expression_as(node, &Ty::Str);
        }
        self.compiler
            .role_of(node)
            .map(|role| text(&self.compiler.role_name(role)))
            .unwrap_or_else(|| self.failed().expr)
    }

    /// `find`, `register` and `deregister`. `None` if the call is none of them.
    pub(in crate::body) fn directory(&mut self, node: &Node, callee: &Node) -> Option<Typed> {
        let name = callee
            .simple_name()
            .filter(|name| ["find", "register", "deregister"].contains(&name.as_str()))?;
        let is_taken = self.by_name.contains_key(&name)
            || self.is_member(&name)
            || self.compiler.find_name(callee.span().file, &name) != Ok(None);
        (self.compiler.agents.is_loaded() && !is_taken).then_some(())?;
        let [service] = &node.listed(Kind::Args)[..] else {
            return Some(self.error(node, format!("`{name}` takes the name of a service, or a role")));
        };
        let service = self.service(service);
        if name == "find" {
            self.require(node, Mode::Setup, "look in the directory");
            if self.mode == Mode::Setup {
                self.settle_directory();
            }
            let found = self.library_call("Platform", "find", Expr::Root, vec![service, UNBOUND]).remove(1);
            return Some(Typed { expr: found, ty: self.agent_set() });
        }
        if let Some((_, this)) = self.acting_agent(node, &name) {
            self.library_call("Platform", &name, Expr::Root, vec![service, Expr::Reg(this)]);
        }
        Some(Typed::unit())
    }
}
