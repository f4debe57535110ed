//! Agents `via a2a` and `via mcp`. A message to one is a call, and the call's outcome is its next message.

use colloquy_model::kernel::{Case, Instance, Value};
use colloquy_transport::services::{Call, Outcome, Services};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::ledger::Post;
use super::{Letter, News, Running};
use crate::Error;
use crate::running::Arrival;

/// Each outcome, and the acts that stand for it.
const OUTCOMES: [(&str, &[&str]); 4] = [
    ("completed", &["completed", "result"]),
    ("input_required", &["input_required"]),
    ("failed", &["failed", "failure", "error"]),
    ("canceled", &["canceled", "cancelled"]),
];

/// The body of a call's post.
#[derive(Serialize, Deserialize)]
struct Errand {
    conversation: Option<String>,
    from: String,
    act: String,
    fields: Map<String, Json>,
}

fn errand(post: &Post) -> Option<Errand> {
    serde_json::from_str(&post.body).ok().filter(|_| post.is_call())
}

fn failure(text: String) -> Outcome {
    Outcome { state: "failed", text, ..Outcome::default() }
}

impl<'a> Running<'a> {
    pub(super) fn service_route(&self, agent: &Instance) -> Option<Vec<String>> {
        self.gateway.services.as_ref().and_then(|_| self.route(agent)).filter(|route| route[0] != "fipa")
    }

    pub(super) fn open_services(&mut self) -> Result<(), Error> {
        let (mut routes, inbox) = (self.routes(), self.inbox.0.clone());
        routes.retain(|(route, _)| route[0] != "fipa");
        if routes.is_empty() {
            return Ok(());
        }
        let tell = move |number, outcome| _ = inbox.send(Arrival::Outside(News::Service(number, outcome)));
        let mut services = Services::new(tell).map_err(Error::new)?;
        for (route, agent) in routes {
            let name = self.name_outside(&agent);
            services.add(&route).map_err(|why| {
                Error::in_file(&self.compiled.file.path, format_args!("`via {}` of {name}: {why}", route[0]))
            })?;
            self.send_away(&agent);
        }
        self.gateway.services = Some(services);
        Ok(())
    }

    pub(super) fn post_to_service(&mut self, letter: &Letter, route: Vec<String>) {
        let Some(form) = self.form(letter) else {
            return self.refuse("a message to a service", "it has no act");
        };
        self.introduce(&letter.content);
        let errand = Errand {
            conversation: letter.talk.as_ref().map(|talk| self.gateway.ledger.exchanges[talk].0.key.clone()),
            from: self.name_outside(&letter.from),
            act: form.name.clone(),
            fields: self.program.interface.sorts.write_fields(form, &letter.content, &self.run.world.names),
        };
        let (receiver, number) = (self.name_outside(&letter.to), self.gateway.next_number());
        let post = Post {
            receiver,
            addresses: route,
            content_type: String::new(),
            body: json!(errand).to_string(),
            is_courtesy: false,
        };
        self.gateway.books().posts.insert(number, post);
    }

    pub(super) fn release_calls(&mut self) {
        let gateway = &mut self.gateway;
        let (Some(services), posts, mut done) =
            (&mut gateway.services, &gateway.ledger.books.posts, Vec::new())
        else {
            return;
        };
        for (number, post) in posts.range(gateway.released + 1..) {
            let Some(Errand { conversation, from, act, fields }) = errand(post) else { continue };
            let exchange =
                conversation.as_ref().and_then(|key| gateway.ledger.exchanges.get(gateway.talks.get(key)?));
            let thread = exchange.and_then(|(exchange, _)| exchange.labels.get(&post.receiver).cloned());
            let is_meant = |other: &Post| {
                other.receiver == post.receiver
                    && errand(other)
                        .is_some_and(|own| (&own.conversation, &own.from) == (&conversation, &from))
            };
            let open =
                Vec::from_iter(posts.range(..number).filter(|(_, other)| act == "cancel" && is_meant(other)));
            open.iter().for_each(|(other, _)| services.cancel(**other));
            // A task that waits for input has no call under way.
            if act != "cancel"
                || open.is_empty() && thread.as_ref().is_some_and(|own| own.contains("\"taskId\""))
            {
                services.call(Call { number: *number, route: post.addresses.clone(), act, fields, thread });
            } else {
                done.push(*number);
            }
        }
        done.iter().for_each(|number| _ = gateway.books().posts.remove(number));
    }

    fn reply_content(&mut self, form: &Case, outcome: &Outcome, data: &Json) -> Result<Value, String> {
        let (sorts, agents) = (&self.program.interface.sorts, &mut |name: &str| self.known_agent(name));
        match &form.fields[..] {
            [(name, sort)] if data.get(name).is_none() => {
                let whole = sorts
                    .read(*sort, data.get("result").unwrap_or(data), agents)
                    .ok()
                    .filter(|_| !data.is_null());
                Ok(Value::Variant(
                    form.id,
                    [whole.map_or_else(|| sorts.read_text(*sort, &outcome.text, agents), Ok)?]
                        .into_iter()
                        .collect(),
                ))
            }
            _ => sorts.read_fields(form, if data.is_object() { data } else { &Json::Null }, agents),
        }
    }

    /// `None` if the role has no act for this outcome now.
    fn reply(&mut self, blank: &Letter, outcome: &Outcome) -> Option<Result<(), String>> {
        let data = outcome
            .data
            .clone()
            .or_else(|| serde_json::from_str(&outcome.text).ok().filter(Json::is_object))
            .unwrap_or_default();
        let setting = blank.talk.as_ref().map(|talk| self.setting(talk));
        let allowed = blank.talk.as_ref().and_then(|talk| self.allowed(self.stands_in(talk, &blank.from)?));
        let known: IndexSet<&str> = match (allowed, &setting) {
            (Some(allowed), _) => {
                allowed.into_iter().filter(|(_, to)| *to == blank.to).map(|(act, _)| act).collect()
            }
            (_, Some((_, script, _))) => script.said.iter().map(|said| said.act.name.as_str()).collect(),
            _ => self.society().acts.iter().map(|act| self.program.model[*act].name.as_str()).collect(),
        };
        let is_success = outcome.state == "completed";
        let stated = data["act"]
            .as_str()
            .or(Some(outcome.text.trim()).filter(|text| known.contains(text)))
            .filter(|_| is_success);
        let usual =
            OUTCOMES.iter().flat_map(|(state, acts)| acts.iter().filter(move |_| *state == outcome.state));
        let named = stated.or(usual.copied().find(|act| known.contains(act)));
        let is_open = |act: &&str| {
            is_success && setting.is_some() && OUTCOMES.iter().all(|(_, acts)| !acts.contains(act))
        };
        let (mut fitting, mut misfit) = (Vec::new(), None);
        for act in named.map_or_else(|| known.iter().copied().filter(is_open).collect(), |act| vec![act]) {
            let forms = self.forms(
                setting.as_ref().map(|(_, script, cast)| (*script, cast)),
                [&blank.from, &blank.to],
                act,
            );
            match forms.and_then(|forms| {
                self.content(&forms, |running, form| running.reply_content(form, outcome, &data))
            }) {
                Ok(content) => fitting.push((act, content)),
                Err(why) => misfit = misfit.or(Some(why)),
            }
        }
        let letter = match &fitting[..] {
            [] => return misfit.map(Err),
            [(_, content)] => Letter { content: content.clone(), ..blank.clone() },
            [(one, _), (other, _), ..] => {
                return Some(Err(format!(
                    "it could be `{one}` or `{other}`, and has no `act` that says which"
                )));
            }
        };
        let taken = self
            .deliver(&letter, false)
            .and_then(|has_room| has_room.then_some(()).ok_or("its receiver's mailbox is full".into()));
        Some(taken.inspect(|()| self.post_to_nats(&letter, false)))
    }

    pub(super) fn hear_service(&mut self, number: u64, outcome: Result<Outcome, String>) {
        let Some(post) = self.gateway.books().posts.remove(&number) else { return };
        let Some((errand, service)) = errand(&post).zip(self.known_agent(&post.receiver)) else { return };
        let (talk, what) = (
            errand.conversation.as_ref().map(|key| self.gateway.talks.get(key).cloned()),
            format!("`{}` to {}", errand.act, post.receiver),
        );
        let outcome = outcome
            .inspect_err(|why| self.system.tell(&format!("error: {what} has failed: {why}")))
            .unwrap_or_else(failure);
        // Nobody is left to hear of it.
        let Some(to) = self
            .known_agent(&errand.from)
            .filter(|to| talk != Some(None) && self.held(to, "is_gone") != Some(Value::Bool(true)))
        else {
            return;
        };
        let blank = Letter { talk: talk.flatten(), from: service, to, content: Value::Unit };
        if let Some((talk, thread)) = blank.talk.as_ref().zip(outcome.thread.clone()) {
            self.gateway.ledger.exchanges[talk].0.labels.insert(post.receiver.clone(), thread);
        }
        match self.reply(&blank, &outcome) {
            Some(Err(why)) => {
                self.refuse(&format!("the answer to {what}"), &why);
                self.reply(&blank, &failure(why));
            }
            None if matches!(outcome.state, "failed" | "input_required") => {
                let text: String = outcome.text.chars().take(400).collect();
                self.system.tell(&format!(
                    "warning: {what} ends as `{}`, for which its role has no act: {text:?}",
                    outcome.state
                ));
            }
            _ => {}
        }
    }
}
