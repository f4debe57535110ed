//! Makes a letter of an ACL message, which says less than a letter does: no cast, no types, perhaps no conversation.

use colloquy_formats::messages::{AgentId, Dialect, Expr, Message};
use colloquy_model::kernel::{Case, Instance, Sort, Value};
use serde_json::Value as Json;

use super::admission::{NOT_UNDERSTOOD, described};
use super::fipa::{protocol_token, reply_parameters};
use super::ledger::Exchange;
use super::naming::MAX_NAME_BYTES;
use super::{Letter, Running};

/// Whether it is another platform's word that it could not deliver a message.
fn is_bounce(message: &Message, sender: &AgentId) -> bool {
    message.act == "failure"
        && sender.name.split('@').next().is_some_and(|name| name.eq_ignore_ascii_case("ams"))
        && message.text().is_some_and(|text| text.contains("MTS-error"))
}

impl Running<'_> {
    fn fipa_content(&mut self, form: &Case, message: &Message) -> Result<Value, String> {
        let (sorts, fields, suffix) = (
            &self.program.interface.sorts,
            message.fields(Dialect::Fipa),
            format!("@{}", self.platform_name()),
        );
        let mut agents =
            |name: &str| self.known_agent(name).or_else(|| self.known_agent(name.strip_suffix(&suffix)?));
        let whole = message
            .text()
            .map(Json::from)
            .or(message.content.clone().map(Json::from))
            .filter(|_| form.fields.len() == 1);
        let mut read = |sort, json: &Json| match (json, sorts.sort(sort)) {
            (Json::String(text), _) => sorts.read_text(sort, text, &mut agents),
            (Json::Object(_), Sort::Str) if Some(json) == whole.as_ref() => Ok(Value::text(json.to_string())),
            _ => sorts.read(sort, json, &mut agents),
        };
        // A text may look like a record, so a part of the content is taken only if the whole does not fit.
        let field = |(name, sort): &(String, _)| {
            let value = match (whole.as_ref().map(|whole| read(*sort, whole)), fields.get(name)) {
                (Some(Err(_)) | None, Some(part)) => read(*sort, part),
                (Some(whole), _) => whole,
                (None, None) => read(*sort, &Json::Null).map_err(|_| "it is missing".into()),
            };
            value.map_err(|why| format!("`{name}`: {why}"))
        };
        Ok(Value::Variant(form.id, form.fields.iter().map(field).collect::<Result<_, _>>()?))
    }

    /// FIPA does not say who else takes part. A set gets one more member, and a further role goes to whom the directory lists.
    fn likely_cast(
        &mut self,
        protocol: usize,
        ends: [(usize, &Instance); 2],
        has_others: bool,
    ) -> Option<Value> {
        let (script, root, mut cast) =
            (&self.society().protocols[protocol], self.program.model.root(), Vec::new());
        for (role, (name, is_set)) in script.roles.iter().enumerate() {
            let mut players = Vec::from_iter(
                ends.iter().filter(|(own, _)| *own == role).map(|(_, agent)| Value::Ref((*agent).clone())),
            );
            if players.is_empty() {
                let listed = self
                    .call(&root, "find", vec![Value::text(format!("{}.{name}", script.name)), Value::Unbound])
                    .ok()??;
                let others = listed.parts()[1]
                    .parts()
                    .iter()
                    .filter(|other| ends.iter().all(|(_, end)| other.instance() != Some(end)));
                players.extend(others.take(if *is_set { usize::MAX } else { 1 }).cloned());
            } else if *is_set && has_others {
                players.push(Value::Ref(self.any_agent(&format!("another {name}"))?));
            }
            cast.push(Value::set(players));
        }
        let cast = Value::List(cast.into_iter().collect());
        let fault = self
            .compiled
            .witness
            .as_ref()?
            .ask("cast_fault_", &[Value::Int(protocol as i64), cast.clone()])?;
        fault.parts().is_empty().then_some(cast)
    }

    /// The message as the first of a conversation, if it can be that. The protocol that it names is tried first.
    fn opening(
        &mut self,
        message: &Message,
        [from, to]: [&Instance; 2],
    ) -> Option<Result<(Letter, usize, Value), String>> {
        let (protocols, named, mut misfit) = (&self.society().protocols, message.parameter("protocol"), None);
        let mut all = Vec::from_iter(
            protocols
                .iter()
                .enumerate()
                .flat_map(|(at, script)| script.said.iter().map(move |said| (at, said))),
        );
        all.sort_by_key(|(at, _)| {
            named.is_none_or(|named| !named.eq_ignore_ascii_case(&protocol_token(&protocols[*at].name)))
        });
        for (protocol, said) in all.into_iter().filter(|(_, said)| said.act.name == message.act) {
            if !self.holds(to, "plays", [protocol, said.to].map(|number| Value::Int(number as i64)).into()) {
                continue;
            }
            let ends = [(said.from, from), (said.to, to)];
            let Some(cast) =
                self.likely_cast(protocol, ends, true).or_else(|| self.likely_cast(protocol, ends, false))
            else {
                continue;
            };
            match self.fipa_content(&said.act, message).map(|content| Letter {
                talk: None,
                from: from.clone(),
                to: to.clone(),
                content,
            }) {
                Ok(letter) if self.can_open((protocol, &cast), &letter, true) => {
                    return Some(Ok((letter, protocol, cast)));
                }
                outcome => {
                    misfit =
                        misfit.or(Some(outcome.err().unwrap_or_else(|| {
                            format!("`{}` cannot begin with it", protocols[protocol].name)
                        })))
                }
            }
        }
        misfit.map(Err)
    }

    fn take_message(&mut self, message: &Message, sender: &AgentId, to: Instance) -> Result<(), String> {
        if reply_parameters(message).iter().any(|(_, text)| text.len() > MAX_NAME_BYTES) {
            return Err(format!("one of its labels is longer than {MAX_NAME_BYTES} bytes"));
        }
        let (from, answered) = (
            self.fipa_peer(sender)?,
            message.parameter("in-reply-to").and_then(|label| label.rsplit_once('.')),
        );
        let id = message
            .parameter("conversation-id")
            .or(answered.map(|(id, _)| id))
            .map_or_else(|| self.fresh_id(), String::from);
        let key = format!("{id} {} {}", sender.name, self.name_outside(&to));
        let talk = self.gateway.talks.get(&key).or(self.gateway.talks.get(&id)).cloned();
        // Many agents use one identifier for one conversation after another.
        let is_free = talk.as_ref().is_none_or(|talk| {
            self.holds(talk, "is_spent_", Vec::new()) && self.holds(talk, "is_over", Vec::new())
        });
        let letter = match is_free.then(|| self.opening(message, [&from, &to])).flatten() {
            Some(Ok((letter, protocol, cast))) => {
                let exchange = Exchange {
                    id,
                    key,
                    protocol: message.parameter("protocol").map(String::from),
                    ..Exchange::default()
                };
                Letter { talk: Some(self.join(&from, (protocol, cast), exchange)?), ..letter }
            }
            Some(Err(why)) if talk.is_none() => return Err(why),
            _ => {
                let setting = talk.as_ref().map(|talk| self.setting(talk));
                let forms = self.forms(
                    setting.as_ref().map(|(_, script, cast)| (*script, cast)),
                    [&from, &to],
                    &message.act,
                )?;
                Letter {
                    content: self.content(&forms, |running, form| running.fipa_content(form, message))?,
                    talk,
                    from,
                    to,
                }
            }
        };
        if !self.deliver(&letter, false)? {
            return Err("its receiver's mailbox is full".into());
        }
        let ledger = &mut self.gateway.ledger;
        match &letter.talk {
            Some(talk) => ledger.exchanges[talk]
                .0
                .labels
                .extend(message.parameter("reply-with").map(|label| (sender.name.clone(), label.into()))),
            None => ledger.peers[&letter.from].reply = reply_parameters(message),
        }
        letter.talk.iter().for_each(|_| self.post_to_nats(&letter, false));
        Ok(())
    }

    pub(super) fn hear_message(&mut self, message: &Message) {
        let sender = message.sender.clone().unwrap_or_default();
        for receiver in &message.receivers {
            // One platform goes by many names.
            let name = receiver.name.rsplit_once('@').map_or(receiver.name.as_str(), |(local, _)| local);
            let agent = self.known_agent(name).filter(|agent| !self.is_away(agent));
            let is_bounce = agent.is_some() && is_bounce(message, &sender);
            let (outcome, answerer, act) = match (agent, name.to_lowercase().as_str()) {
                (Some(agent), _) => (self.take_message(message, &sender, agent), name, NOT_UNDERSTOOD),
                (_, service @ ("ams" | "df")) => {
                    (self.manage(service == "df", message, &sender), name, NOT_UNDERSTOOD)
                }
                _ => (Err("there is no such agent here".into()), "ams", "failure"),
            };
            let Err(mut why) = outcome else { continue };
            let said = message.text().map(|text| format!("{:?}", String::from_iter(text.chars().take(400))));
            if let Some(said) = said.as_ref().filter(|_| is_bounce) {
                self.violation(1, format!("a message from {name:?} is lost: {:?} says {said}", sender.name));
                continue;
            }
            // To answer a complaint could go on for ever.
            if ["failure", NOT_UNDERSTOOD].contains(&message.act.as_str()) {
                why.extend(said.map(|said| format!("; it says {said}")));
            } else {
                let error = Expr::call("internal-error", [Expr::Text(why.clone())]);
                let error =
                    if act == "failure" { Expr::call("MTS-error", [receiver.expr(), error]) } else { error };
                self.answer_for(
                    answerer,
                    message,
                    act,
                    vec![Expr::call("action", [sender.expr(), Expr::call("ACLMessage", [])]), error],
                );
            }
            self.refuse(&described(&message.act, &sender.name, &receiver.name), &why);
        }
    }
}
