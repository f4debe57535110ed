//! The protocols that agents play, and what each role says and is told in them.

use colloquy_model::protocol::{Channels, Delivery, Flow, Protocol, RoleId};
use colloquy_syntax::{Kind, Node};

use crate::Compiler;
use crate::items::Item;
use crate::protocol::{Conversation, Utterance};
use crate::types::{Head, Ty};

pub struct Played {
    item: usize,
    pub protocol: Protocol,
    pub utterances: Vec<Utterance>,
    /// The values that stand for all, if an `external` agent chooses one.
    pub samples: Vec<String>,
    pub has_external: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    /// Its position among those that are played.
    pub protocol: usize,
    pub role: RoleId,
}

impl Role {
    /// The type of a conversation in this role.
    pub fn talk(self) -> Ty {
        Ty::of(Head::Talk(self), [])
    }
}

impl Compiler {
    pub fn played(&mut self, path: &Node) -> Option<usize> {
        let Item::Protocol(item) = self.resolve(path, "protocol", |_| Vec::new())? else {
            self.error(path.span(), format!("`{}` is not a protocol", path.text()));
            return None;
        };
        if !self.agents.is_loaded() {
            self.error(path.span(), "only an agent can have a role, and there is none");
            return None;
        }
        if self.agents.played.iter().all(|played| played.item != item) {
            let (Conversation { protocol, assumes, .. }, utterances) = self.for_agents(item)?;
            if !self.has_two_versions
                && self.agents.played.iter().any(|played| played.protocol.name == protocol.name)
            {
                let message = format!(
                    "another protocol called `{}` is played too, and messages go by that name",
                    protocol.name
                );
                self.error_with_help(path.span(), message, "rename one".to_owned());
            }
            let samples =
                assumes.into_iter().filter(|(kind, _)| *kind == "values").map(|(_, text)| text).collect();
            self.agents.played.push(Played { item, protocol, utterances, samples, has_external: false });
        }
        self.agents.played.iter().position(|played| played.item == item)
    }

    /// What a verdict rests on, of what the protocols say and their agents do not follow.
    pub(super) fn simplifications(&self) -> Vec<(&'static str, String)> {
        let is_unjudged = self.loaded(super::library::TIERS).is_some()
            && self.agents.played.iter().any(|own| own.has_external);
        let mut all = Vec::from_iter(is_unjudged.then(|| {
            ("tiers", "`conforms` does not judge an `external` agent, nor what a stack of its own makes of its messages".into())
        }));
        for Played { protocol, samples, has_external, .. } in &self.agents.played {
            let name = &protocol.name;
            let sampled = |text| ("values", format!("where an `external` agent of `{name}` chooses, {text}"));
            all.extend(samples.iter().filter(|_| *has_external).map(sampled));
            let has = |test: fn(&Flow) -> bool| protocol.flows().any(|flow| protocol.any(flow, test));
            let forks = has(|flow| {
                matches!(flow, Flow::Par { .. } | Flow::Some(..) | Flow::Each { .. } | Flow::Spawn(..))
            });
            let repeats = has(|flow| match flow {
                Flow::Call(call) => call.is_recursive,
                _ => matches!(flow, Flow::Loop(..) | Flow::Repeat { .. }),
            });
            if forks && repeats {
                let text = format!(
                    "an agent that speaks for ever in one thread of `{name}` may hide its silence in another"
                );
                all.push(("threads", text));
            }
            if protocol.sites.iter().any(|site| site.delivery != Delivery::Asynchronous) {
                all.push((
                    "delivery",
                    format!("the `sync` and `delayed` messages of `{name}` travel as any other"),
                ));
            }
            if protocol.channels != Channels::default() && protocol.channels != self.agents.channels {
                all.push((
                    "delivery",
                    format!("the system's channels replace the {} ones of `{name}`", protocol.channels),
                ));
            }
        }
        all
    }

    pub fn role_named(&mut self, protocol: usize, name: &Node) -> Option<Role> {
        let own = &self.agents.played[protocol].protocol;
        let names = || own.roles.iter().map(|role| role.name.as_str());
        let found = names().position(|known| known == name.word());
        if found.is_none() && name.kind() == Kind::Name {
            let help = format!("its roles are `{}`", names().collect::<Vec<_>>().join("`, `"));
            self.error_with_help(name.span(), format!("`{}` has no role `{}`", own.name, name.word()), help);
        }
        found.map(|role| Role { protocol, role: RoleId::new(role) })
    }

    /// `Protocol.Role`.
    pub fn role_of(&mut self, node: &Node) -> Option<Role> {
        let protocol = self.played(&node.part(0))?;
        self.role_named(protocol, &node.part(1))
    }

    pub fn role_name(&self, Role { protocol, role }: Role) -> String {
        let protocol = &self.agents.played[protocol].protocol;
        format!("{}.{}", protocol.name, protocol[role].name)
    }

    /// Its own first.
    pub fn roles_played(&mut self, class: usize) -> Vec<Role> {
        let lineage = self.lineage(class).into_iter();
        let written: Vec<Node> =
            lineage.flat_map(|class| self.classes[class].node.listed(Kind::Plays)).collect();
        let roles: indexmap::IndexSet<Role> = written.iter().filter_map(|node| self.role_of(node)).collect();
        roles.into_iter().collect()
    }

    /// What the role says, or else what it is told.
    pub fn utterances(&self, own: Role, is_said: bool) -> impl Iterator<Item = &Utterance> {
        let all = self.agents.played[own.protocol].utterances.iter();
        all.filter(move |utterance| own.role == if is_said { utterance.from } else { utterance.to })
    }
}
