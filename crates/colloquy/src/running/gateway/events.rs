//! Messages on NATS. Each is a line of JSON: a `send` event of a trace, with what it takes to join its conversation.

use colloquy_model::kernel::{Instance, Value};
use colloquy_transport::nats::{self, Stored};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::admission::described;
use super::ledger::{Exchange, Parcel};
use super::naming::MAX_NAME_BYTES;
use super::{Letter, Running};
use crate::running::journal::unix_time;
use crate::running::trace::seconds;

const VERSION: u32 = 1;

/// Gets the copies of messages that need not travel, for monitors.
const COPIES: &str = "-";

/// In a conversation that another program begins.
const MOST_PLAYERS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Wire {
    version: Option<u32>,
    time: Option<f64>,
    pub conversation: Option<String>,
    pub from: String,
    pub to: String,
    pub act: String,
    #[serde(default)]
    content: Map<String, Json>,
    pub protocol: Option<String>,
    /// By role.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    cast: IndexMap<String, Vec<String>>,
    /// The run that has sent it, and its number there. Another program leaves these out.
    pub origin: Option<String>,
    pub number: Option<u64>,
}

/// The part of an agent's name that the system has declared, which decides its subject.
pub fn unit(name: &str) -> &str {
    name.split(['[', '/']).next().unwrap_or(name)
}

impl Running<'_> {
    pub(super) fn subject(&self, name: &str) -> String {
        nats::subject(&self.program.model[self.program.model.system].name, unit(name))
    }

    /// Only a message that travels has its cast.
    pub(super) fn wire(&mut self, letter: &Letter, must_travel: bool) -> Option<Wire> {
        let setting = letter.talk.as_ref().map(|talk| self.setting(talk));
        let mut cast = IndexMap::new();
        for ((role, _), players) in setting
            .iter()
            .filter(|_| must_travel)
            .flat_map(|(_, script, cast)| script.roles.iter().zip(cast.parts()))
        {
            cast.insert(
                role.clone(),
                players
                    .parts()
                    .iter()
                    .filter_map(Value::instance)
                    .map(|own| self.name_outside(own))
                    .collect(),
            );
        }
        self.introduce(&letter.content);
        let (from, to, number) =
            (self.name_outside(&letter.from), self.name_outside(&letter.to), self.gateway.next_number());
        let Some(form) = self.form(letter) else {
            self.refuse(&format!("a message from {from} to {to}"), "it has no act");
            return None;
        };
        Some(Wire {
            version: Some(VERSION),
            time: Some(seconds(unix_time())),
            conversation: letter.talk.as_ref().map(|talk| self.gateway.ledger.exchanges[talk].0.id.clone()),
            act: form.name.clone(),
            content: self.program.interface.sorts.write_fields(form, &letter.content, &self.run.world.names),
            protocol: setting.map(|(_, script, _)| script.name.clone()),
            origin: Some(self.gateway.ledger.books.origin.clone()),
            number: Some(number),
            from,
            to,
            cast,
        })
    }

    pub(super) fn post_to_nats(&mut self, letter: &Letter, must_travel: bool) {
        let Some(max_bytes) = self.gateway.cluster.as_ref().map(|cluster| cluster.link.max_bytes) else {
            return;
        };
        let Some(wire @ Wire { number: Some(number), .. }) = self.wire(letter, must_travel) else { return };
        let (line, subject) = (
            serde_json::json!(wire).to_string() + "\n",
            self.subject(if must_travel { &wire.to } else { COPIES }),
        );
        if line.len() > max_bytes {
            let why = format!("it has {} bytes, and the NATS server takes {max_bytes}", line.len());
            return self
                .violation(1, format!("`{}` from {} cannot go to {}: {why}", wire.act, wire.from, wire.to));
        }
        self.gateway.books().parcels.push_back(Parcel {
            number,
            subject,
            conversation: wire.conversation,
            line,
        });
    }

    pub(super) fn stated_cast(&mut self, wire: &Wire) -> Result<(usize, Value), String> {
        let (protocols, name) = (
            &self.society().protocols,
            wire.protocol.as_ref().ok_or("its conversation is new, and it names no `protocol`")?,
        );
        let protocol =
            protocols.iter().position(|own| own.name == *name).ok_or("no agent here plays its protocol")?;
        if wire.origin.is_none() && wire.cast.values().flatten().count() > MOST_PLAYERS {
            return Err(format!("its `cast` has more than {MOST_PLAYERS} agents"));
        }
        let mut cast = Vec::new();
        for (role, _) in &protocols[protocol].roles {
            let names = wire.cast.get(role).ok_or_else(|| format!("its `cast` lacks `{role}`"))?;
            let players: Option<Vec<Value>> =
                names.iter().map(|name| self.any_agent(name).map(Value::Ref)).collect();
            cast.push(Value::set(players.ok_or("its `cast` has a name that cannot be used")?));
        }
        Ok((protocol, Value::List(cast.into_iter().collect())))
    }

    /// Whether there was room for it.
    pub(super) fn take_event(&mut self, wire: &Wire, to: Instance) -> Result<bool, String> {
        if wire.version.is_some_and(|version| version > VERSION)
            || wire.conversation.as_ref().is_some_and(|id| id.len() > MAX_NAME_BYTES)
        {
            return Err(
                "it is of a later version than this release reads, or its conversation's name is too long"
                    .into(),
            );
        }
        let from = self
            .any_agent(&wire.from)
            .filter(|from| self.is_away(from))
            .ok_or("its sender is no agent of another process")?;
        // A long queue is slow to read, so messages wait here for as long as their receiver may catch up.
        if self.run.is_busy() && self.holds(&to, "is_behind_", vec![Value::Ref(from.clone())]) {
            return Ok(false);
        }
        let talk = wire.conversation.as_ref().and_then(|id| self.gateway.talks.get(id)).cloned();
        let opening = wire
            .conversation
            .as_ref()
            .filter(|_| talk.is_none())
            .map(|_| self.stated_cast(wire))
            .transpose()?;
        let known = talk.as_ref().map(|talk| self.setting(talk)).map(|(_, script, cast)| (script, cast));
        let setting =
            known.or(opening.clone().map(|(protocol, cast)| (&self.society().protocols[protocol], cast)));
        let forms =
            self.forms(setting.as_ref().map(|(script, cast)| (*script, cast)), [&from, &to], &wire.act)?;
        let (sorts, fields) = (&self.program.interface.sorts, Json::from(wire.content.clone()));
        let content = self.content(&forms, |running, form| {
            sorts.read_fields(form, &fields, &mut |name| running.any_agent(name))
        })?;
        let mut letter = Letter { talk, from, to, content };
        if let Some(((protocol, cast), id)) = opening.zip(wire.conversation.clone()) {
            if wire.origin.is_none() && !self.can_open((protocol, &cast), &letter, false) {
                return Err("no conversation can begin with it".into());
            }
            letter.talk = Some(self.join(
                &letter.from,
                (protocol, cast),
                Exchange { key: id.clone(), id, ..Exchange::default() },
            )?);
        }
        self.deliver(&letter, wire.origin.is_some())
    }

    /// Takes the lines that have not been taken before. Whether all have been, and none waits for room.
    pub(super) fn take_events(&mut self, stored: &Stored, first: &mut usize) -> bool {
        for (at, line) in stored.payload.split(|byte| *byte == b'\n').enumerate().skip(*first) {
            *first = at;
            let wire = serde_json::from_slice::<Wire>(line);
            let stated = wire.as_ref().ok().and_then(|wire| wire.origin.clone().zip(wire.number));
            let (origin, number) = stated.unwrap_or((String::new(), stored.position << 24 | at as u64));
            let key = (origin, stored.subject.clone());
            if line.trim_ascii().is_empty()
                || self.gateway.ledger.books.taken.get(&key).is_some_and(|latest| number <= *latest)
            {
                continue;
            }
            let place = format!("at position {} on {}", stored.position, stored.subject);
            match wire {
                Err(error) => self.refuse(&format!("a message {place}"), &error.to_string()),
                Ok(wire) => {
                    let outcome = match self.known_agent(&wire.to) {
                        Some(to) if !self.is_away(&to) => self.take_event(&wire, to),
                        // Another process has the rest of a collection.
                        None if self.is_for_here(&wire.to) || self.subject(&wire.to) != stored.subject => {
                            Err("there is no such agent".into())
                        }
                        _ => Ok(true),
                    };
                    match outcome {
                        Ok(false) => return false,
                        Ok(true) => {}
                        Err(why) => self
                            .refuse(&format!("{} {place}", described(&wire.act, &wire.from, &wire.to)), &why),
                    }
                }
            }
            self.gateway.books().taken.insert(key, number);
        }
        true
    }
}
