//! What agents and conversations are called outside, and for how long that is remembered.

use colloquy_compiler::Script;
use colloquy_model::kernel::{Instance, Value};

use super::Running;
use super::ledger::{Exchange, Peer};

pub const MAX_NAME_BYTES: usize = 1000;

/// Of agents that the system does not have, and of conversations with other processes, each.
const MOST_KNOWN: usize = 1_000_000;

impl<'a> Running<'a> {
    pub(super) fn restore_names(&mut self) {
        for (agent, peer) in self.gateway.ledger.peers.iter().filter(|(agent, _)| !agent.is_initial()) {
            self.run.world.names.rename(agent, &peer.name);
        }
    }

    pub(super) fn enrol(&mut self, agent: &Instance, peer: Peer) {
        if !agent.is_initial() {
            self.run.world.names.rename(agent, &peer.name);
        }
        self.gateway.has_changed = true;
        self.gateway.agents.insert(peer.name.clone(), agent.clone());
        self.gateway.ledger.peers.insert(agent.clone(), peer);
    }

    /// One that has been created here is called after this process, so that its messages find their way.
    pub(super) fn name_outside(&mut self, agent: &Instance) -> String {
        let name = self.run.world.names.instance(agent).into_owned();
        if agent.is_initial() || self.gateway.knows(agent) {
            return name;
        }
        let name =
            self.gateway.cluster.as_ref().map_or(name.clone(), |cluster| format!("{}/{name}", cluster.home));
        self.enrol(agent, Peer { name: name.clone(), ..Peer::default() });
        name
    }

    /// Names the agents that a value mentions.
    pub(super) fn introduce(&mut self, value: &Value) {
        value.for_each_ref(&mut |own| _ = self.is_agent(own).then(|| self.name_outside(own)));
    }

    pub(super) fn known_agent(&self, name: &str) -> Option<Instance> {
        self.gateway.agents.get(name).or_else(|| self.agents().get(name)).cloned()
    }

    /// A name that is not known gets a stand-in.
    pub(super) fn any_agent(&mut self, name: &str) -> Option<Instance> {
        self.known_agent(name).or_else(|| {
            ((1..=MAX_NAME_BYTES).contains(&name.len()) && self.gateway.agents.len() < MOST_KNOWN)
                .then_some(())?;
            let agent = self
                .call(&self.program.model.root(), "stranger_", vec![Value::Unbound])
                .ok()??
                .instance()?
                .clone();
            self.send_away(&agent);
            self.enrol(&agent, Peer { name: name.into(), ..Peer::default() });
            Some(agent)
        })
    }

    pub(super) fn fresh_id(&mut self) -> String {
        let number = self.gateway.next_number();
        format!("c{}-{number}", self.gateway.ledger.books.origin)
    }

    /// Its protocol's number, that protocol, and the agents in each role.
    pub(super) fn setting(&self, talk: &Instance) -> (Value, &'a Script, Value) {
        let [number, cast] = ["protocol", "cast"].map(|place| self.held(talk, place).unwrap_or_default());
        let Value::Int(at) = number else { unreachable!("a conversation has a protocol") };
        (number, &self.society().protocols[at as usize], cast)
    }

    pub(super) fn share(&mut self, talk: &Instance, exchange: Exchange) {
        let guesses = self.first_guesses(talk);
        self.gateway.has_changed = true;
        self.gateway.talks.insert(exchange.key.clone(), talk.clone());
        self.gateway.ledger.exchanges.insert(talk.clone(), (exchange, guesses));
    }

    /// Starts this process's side of a conversation that has begun elsewhere.
    pub(super) fn join(
        &mut self,
        opener: &Instance,
        (protocol, cast): (usize, Value),
        exchange: Exchange,
    ) -> Result<Instance, String> {
        if self.gateway.talks.len() >= MOST_KNOWN {
            return Err(format!("{MOST_KNOWN} conversations are open"));
        }
        let started = self.call(opener, "start_", vec![Value::Int(protocol as i64), cast, Value::Unbound])?;
        let talk = started
            .as_ref()
            .and_then(|own| own.parts().last()?.instance())
            .ok_or("its conversation cannot start")?;
        self.share(talk, exchange);
        Ok(talk.clone())
    }

    /// What the outside can still refer to, to some effect.
    pub(in crate::running) fn pinned(&mut self) -> Vec<Instance> {
        let mut pinned = Vec::from_iter(self.gateway.ledger.exchanges.keys().cloned());
        pinned.retain(|talk| self.is_held_by_guest(talk) || !self.holds(talk, "is_spent_", Vec::new()));
        let is_wanted = |(agent, peer): &(&Instance, &Peer)| {
            peer.description.is_some()
                || !self.is_away(agent) && self.held(agent, "is_gone") != Some(Value::Bool(true))
        };
        pinned.extend(self.gateway.ledger.peers.iter().filter(is_wanted).map(|(agent, _)| agent.clone()));
        for stand in
            self.gateway.ledger.exchanges.values().flat_map(|(_, guesses)| guesses.values().flatten())
        {
            stand.for_each_ref(&mut |own| pinned.extend(self.is_agent(own).then(|| own.clone())));
        }
        pinned
    }

    pub(in crate::running) fn forget(&mut self, instance: &Instance) {
        let gateway = &mut self.gateway;
        if let Some(peer) = gateway.ledger.peers.swap_remove(instance) {
            gateway.agents.remove(&peer.name);
            self.run.world.names.forget(instance);
        }
        if let Some((Exchange { key, .. }, _)) = gateway.ledger.exchanges.swap_remove(instance)
            && gateway.talks.get(&key) == Some(instance)
        {
            gateway.talks.remove(&key);
        }
    }
}
