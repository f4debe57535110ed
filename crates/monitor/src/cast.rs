//! Which agent plays which role in one conversation, as far as its messages have shown.

use colloquy_model::meaning::{Meaning, Record, is_called};
use colloquy_model::protocol::RoleId;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// An empty name marks a role that has been taken under its own name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cast(Vec<(u32, CompactString)>);

impl Cast {
    /// Whether it has no name that a role lacks.
    pub fn is_plain(&self) -> bool {
        self.0.iter().all(|(_, name)| name.is_empty())
    }

    pub fn player(&self, meaning: &Meaning, role: RoleId) -> CompactString {
        let found = self.0.iter().find(|(own, name)| *own == role.0 && !name.is_empty());
        found.map_or_else(|| meaning.roles[role.index()].as_str().into(), |(_, name)| name.clone())
    }

    /// Whether the agent is known to play another role, and not this one.
    fn excludes(&self, meaning: &Meaning, agent: &str, role: RoleId) -> bool {
        let plays = |role: usize| {
            is_called(agent, &meaning.roles[role])
                || self.0.iter().any(|(own, name)| *own as usize == role && name == agent)
        };
        !agent.is_empty() && !plays(role.index()) && (0..meaning.roles.len()).any(plays)
    }

    /// Whether the message can go between these roles. A flow has its own way to tell who plays what, but the ends of
    /// a free action are single roles, which have one player each.
    pub fn allows(&self, meaning: &Meaning, (act, roles): (usize, [RoleId; 2]), record: &Record) -> bool {
        let is_free = meaning.wiring.is_empty() && meaning.actions_of(act).any(|own| own.is_free);
        let is_taken = |agent: &str, role: RoleId| {
            self.has_player(role)
                && !agent.is_empty()
                && !self.plays(meaning, agent, &meaning.roles[role.index()])
        };
        let is_barred = |(agent, role): (&CompactString, RoleId)| {
            self.excludes(meaning, agent, role) || is_free && is_taken(agent, role)
        };
        ![&record.from, &record.to].into_iter().zip(roles).any(is_barred)
    }

    pub fn plays(&self, meaning: &Meaning, agent: &str, name: &str) -> bool {
        is_called(agent, name)
            || !agent.is_empty()
                && self.0.iter().any(|(role, own)| own == agent && meaning.roles[*role as usize] == name)
    }

    fn has_player(&self, role: RoleId) -> bool {
        self.0.iter().any(|(own, _)| *own == role.0)
    }

    /// One that goes by the role's own name is noted only if it `takes` the role from others.
    fn learn(&mut self, meaning: &Meaning, agent: &CompactString, role: RoleId, takes: bool) {
        let is_known = self.plays(meaning, agent, &meaning.roles[role.index()]);
        if !agent.is_empty() && (!is_known || takes && !self.has_player(role)) {
            self.0.push((role.0, if is_known { CompactString::default() } else { agent.clone() }));
        }
    }

    /// The roles that a message goes between, if the protocol and the cast leave only one way to read it.
    pub fn ends(&self, meaning: &Meaning, act: usize, record: &Record) -> Option<[RoleId; 2]> {
        let mut routes = self.routes(meaning, act, record);
        routes.next().filter(|_| routes.next().is_none())
    }

    pub fn routes(
        &self,
        meaning: &Meaning,
        act: usize,
        record: &Record,
    ) -> impl Iterator<Item = [RoleId; 2]> {
        let fits = move |route: &&(usize, _)| route.0 == act && self.allows(meaning, **route, record);
        meaning.routes.iter().filter(fits).map(|(_, ends)| *ends)
    }

    /// Says which roles the sender and the receiver play.
    pub fn introduce(&mut self, meaning: &Meaning, record: &Record, roles: [RoleId; 2]) {
        let takes = !record.is_supposed() && meaning.actions.iter().any(|own| own.is_free);
        for (agent, role) in [&record.from, &record.to].into_iter().zip(roles) {
            self.learn(meaning, agent, role, takes);
        }
    }
}
