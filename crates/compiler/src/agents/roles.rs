//! The protocols that agents play, and what each role says and is told in them.

use colloquy_model::protocol::{Protocol, RoleId};
use colloquy_syntax::{Kind, Node};

use crate::Compiler;
use crate::items::Item;
use crate::protocol::Utterance;
use crate::types::{Head, Ty};

pub struct Played {
    item: usize,
    pub protocol: Protocol,
    pub utterances: Vec<Utterance>,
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
        if self.agents.library.is_none() {
            self.error(path.span(), "only an agent can have a role, and there is none");
            return None;
        }
        if self.agents.played.iter().all(|played| played.item != item) {
            let (protocol, utterances) = self.for_agents(item)?;
            self.agents.played.push(Played { item, protocol, utterances });
        }
        self.agents.played.iter().position(|played| played.item == item)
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
