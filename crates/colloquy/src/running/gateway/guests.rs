//! `external` agents that a Python program plays. Their messages are those of NATS, and each is held against its role.

use colloquy_model::kernel::{Instance, Value};
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Letter, Running, Wire};
use crate::Error;

pub type Tell = fn(Json);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Remark {
    /// It is answered under its number.
    Send(u64, Box<Wire>),
    /// No guest will speak in this conversation again.
    Left(String),
    /// All wait for a message, having had so many.
    Idle(u64),
}

pub struct Guests {
    agents: FxHashSet<Instance>,
    tell: Tell,
    conversations: FxHashSet<String>,
    told: u64,
    idle_after: Option<u64>,
}

impl Running<'_> {
    /// One who waits for a message but may speak could have a timer of its own.
    pub(super) fn are_guests_idle(&self) -> bool {
        let Some(guests) = &self.gateway.guests else { return true };
        let is_silent = |talk: &Instance, guest| {
            self.stands_in(talk, guest)
                .and_then(|stands| self.allowed(stands))
                .is_none_or(|all| all.is_empty())
        };
        let mut talks = guests.conversations.iter().filter_map(|id| self.gateway.talks.get(id));
        guests.idle_after == Some(guests.told)
            && talks.all(|talk| guests.agents.iter().all(|guest| is_silent(talk, guest)))
    }
    /// Gives the names of the agents that each name stands for.
    pub(in crate::running) fn welcome(
        &mut self,
        names: &[String],
        tell: Tell,
    ) -> Result<Vec<Vec<String>>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let groups: Vec<Vec<Instance>> =
            names.iter().map(|name| self.named_agents(name)).collect::<Result<_, _>>()?;
        for agent in groups.iter().flatten() {
            if !self.is_external(agent) || self.is_away(agent) {
                let name = self.name_outside(agent);
                return Err(Error::new(format_args!(
                    "`{name}` cannot be played, since it is not `external`, or has a `via`, or is played already"
                )));
            }
            self.send_away(agent);
        }
        let (agents, conversations) = (groups.iter().flatten().cloned().collect(), FxHashSet::default());
        self.gateway.guests = Some(Guests { agents, tell, conversations, told: 0, idle_after: None });
        Ok(groups.iter().map(|group| group.iter().map(|agent| self.name_outside(agent)).collect()).collect())
    }

    pub(super) fn is_guest(&self, agent: &Instance) -> bool {
        self.gateway.guests.as_ref().is_some_and(|guests| guests.agents.contains(agent))
    }

    pub(super) fn is_held_by_guest(&self, talk: &Instance) -> bool {
        let id = &self.gateway.ledger.exchanges[talk].0.id;
        self.gateway.guests.as_ref().is_some_and(|guests| guests.conversations.contains(id))
    }

    pub(super) fn post_to_guest(&mut self, letter: &Letter) {
        let Some((wire, guests)) = self.wire(letter, true).zip(self.gateway.guests.as_mut()) else { return };
        guests.told += 1;
        guests.conversations.extend(wire.conversation.clone());
        (guests.tell)(json!({"message": wire}));
    }

    /// What its sender could have sent instead.
    fn alternatives(&mut self, wire: &Wire) -> Option<Json> {
        let from = self.known_agent(&wire.from)?;
        let stands = match self.gateway.talks.get(wire.conversation.as_ref()?) {
            Some(talk) => self.stands_in(talk, &from)?,
            None => {
                let (protocol, cast) = self.stated_cast(wire).ok()?;
                self.first_stands((&Value::Int(protocol as i64), &cast), &from)?
            }
        };
        Some(
            self.allowed(stands)?
                .into_iter()
                .map(|(act, to)| json!({"act": act, "to": self.name_outside(&to)}))
                .collect(),
        )
    }

    /// Without a receiver, it goes to the one agent who may be sent its act.
    fn take_from_guest(&mut self, wire: &mut Wire) -> Result<bool, String> {
        if wire.to.is_empty() {
            let allowed = self.alternatives(wire).unwrap_or_default();
            let fitting =
                Vec::from_iter(allowed.as_array().into_iter().flatten().filter(|own| own["act"] == wire.act));
            wire.to = match fitting[..] {
                [only] => only["to"].as_str().unwrap_or("").into(),
                [] if allowed.is_array() => return Err("its role does not allow it at this point".into()),
                _ => return Err("it is not clear who is to get it; say so with `to`".into()),
            };
        }
        let to = self.known_agent(&wire.to).ok_or("there is no such agent")?;
        self.take_event(wire, to)
    }

    pub(super) fn hear_guest(&mut self, mut remark: Remark) {
        let answer = match &mut remark {
            Remark::Send(number, wire) => Some(match self.take_from_guest(wire) {
                Ok(is_taken) => json!({"sent": number, "is_taken": is_taken, "to": wire.to}),
                Err(why) => json!({"sent": number, "error": why, "allowed": self.alternatives(wire)}),
            }),
            _ => None,
        };
        let Some(guests) = &mut self.gateway.guests else { return };
        match remark {
            Remark::Send(_, wire) => guests.conversations.extend(wire.conversation),
            Remark::Left(conversation) => _ = guests.conversations.remove(&conversation),
            Remark::Idle(count) => guests.idle_after = Some(count),
        }
        answer.into_iter().for_each(guests.tell);
    }
}
