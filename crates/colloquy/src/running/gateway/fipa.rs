//! The run as a FIPA platform, which is called after its system. An agent `a` of the system `Shop` is `a@Shop`.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use colloquy_formats::messages::{AgentId, Dialect, Expr, Message, envelope};
use colloquy_model::kernel::{Case, Instance, Value};
use colloquy_transport::http::{self, Http, Receipt};
use serde_json::Value as Json;

use super::admission::NOT_UNDERSTOOD;
use super::ledger::{Exchange, Peer, Post};
use super::naming::MAX_NAME_BYTES;
use super::{Letter, News, Running};
use crate::Error;
use crate::running::Arrival;
use crate::running::journal::unix_time;

const USUAL_PORT: u16 = 7778;

/// For how long an agent's message is tried again, and how many may wait.
const PERSISTENCE: Duration = Duration::from_secs(600);
const MOST_POSTS: usize = 100_000;
const MOST_COURTESIES: usize = 1000;

/// FIPA's names for its interaction protocols, after `fipa-`.
const PROTOCOLS: [(&str, &str); 11] = [
    ("Request", "request"),
    ("Query", "query"),
    ("RequestWhen", "request-when"),
    ("ContractNet", "contract-net"),
    ("IteratedContractNet", "iterated-contract-net"),
    ("EnglishAuction", "auction-english"),
    ("DutchAuction", "auction-dutch"),
    ("Brokering", "brokering"),
    ("Recruiting", "recruiting"),
    ("Subscribe", "subscribe"),
    ("Propose", "propose"),
];

pub struct Platform {
    http: Http,
    url: String,
    /// Of the messages that have been taken since the latest commit.
    receipts: Vec<Receipt>,
}

fn protocol_token(name: &str) -> String {
    PROTOCOLS.iter().find(|(own, _)| *own == name).map_or(name.into(), |(_, token)| format!("fipa-{token}"))
}

/// For a log, which an outsider must not be able to fill or to forge a line of.
pub fn described(act: &str, from: &str, to: &str) -> String {
    let [act, from, to] = [act, from, to]
        .map(|text| text.chars().take(100).collect::<String>().replace(char::is_control, "\u{fffd}"));
    format!("`{act}` from {from} to {to}")
}

/// What an answer to the message says of it.
fn reply_parameters(message: &Message) -> Vec<(String, String)> {
    let keys =
        [("conversation-id", "conversation-id"), ("protocol", "protocol"), ("reply-with", "in-reply-to")];
    keys.into_iter().filter_map(|(key, own)| Some((own.into(), message.parameter(key)?.into()))).collect()
}

impl Running<'_> {
    pub(super) fn open_platform(&mut self) -> Result<(), Error> {
        let routes = self.run.world.instances().filter(|own| own.is_initial() && self.is_agent(own));
        let routes: Vec<(Value, Instance)> =
            routes.filter_map(|agent| Some((self.held(&agent, "route_")?, agent))).collect();
        for (route, agent) in &routes {
            let [name, url] = [1, 2].map(|at| self.run.world.names.text(&route.parts()[at]));
            if http::address(&url).is_none()
                || self.gateway.agents.get(&name).is_some_and(|other| other != agent)
            {
                let why = format_args!(
                    "`via fipa` needs a name of its own and an http:// address, and {name} has `{url}`"
                );
                return Err(Error::in_file(&self.compiled.file.path, why));
            }
            self.send_away(agent);
            if !self.gateway.knows(agent) {
                self.enrol(agent, Peer { name, addresses: Some(vec![url]), ..Peer::default() });
            }
        }
        let usual = (!routes.is_empty()).then(|| SocketAddr::from(([127, 0, 0, 1], USUAL_PORT)));
        let (Some(address), inbox) = (self.options.fipa.or(usual), self.inbox.0.clone()) else {
            return Ok(());
        };
        if self
            .options
            .fipa_url
            .as_ref()
            .map_or(address.ip().is_unspecified(), |url| http::address(url).is_none())
        {
            return Err(Error::new(
                "--fipa-url must say at which http:// address other platforms reach this one",
            ));
        }
        let http = Http::listen(address, move |news| _ = inbox.send(Arrival::Outside(News::Http(news))));
        let http = http.map_err(|why| {
            Error::new(format_args!("cannot listen at {address}: {why}; choose another port with --fipa"))
        })?;
        let url = self.options.fipa_url.clone().unwrap_or_else(|| format!("http://{}/acc", http.address));
        self.system.tell(&format!("the FIPA platform {} listens at {url}", self.platform_name()));
        self.gateway.platform = Some(Platform { http, url, receipts: Vec::new() });
        Ok(())
    }

    pub(super) fn platform_name(&self) -> &str {
        &self.program.model[self.program.model.system].name
    }

    pub(super) fn local_id(&self, name: &str) -> AgentId {
        let addresses = Vec::from_iter(self.gateway.platform.as_ref().map(|platform| platform.url.clone()));
        AgentId { addresses, ..AgentId::named(format!("{name}@{}", self.platform_name())) }
    }

    pub(super) fn fipa_id(&mut self, agent: &Instance) -> AgentId {
        let name = self.name_outside(agent);
        match self.gateway.ledger.peers.get(agent) {
            Some(Peer { name, addresses: Some(addresses), .. }) => {
                AgentId { addresses: addresses.clone(), ..AgentId::named(name) }
            }
            _ => self.local_id(&name),
        }
    }

    /// An address that the system states is never replaced.
    pub(super) fn fipa_peer(&mut self, id: &AgentId) -> Result<Instance, String> {
        let is_new = self.known_agent(&id.name).is_none();
        let agent = self.any_agent(&id.name).ok_or("its sender's name cannot be used")?;
        let peer =
            self.gateway.ledger.peers.get_mut(&agent).filter(|peer| is_new || peer.addresses.is_some());
        let peer = peer.ok_or("its sender has the name of an agent of this system")?;
        if is_new || !agent.is_initial() && !id.addresses.is_empty() {
            peer.addresses = Some(id.addresses.iter().take(8).cloned().collect());
        }
        Ok(agent)
    }

    fn queue(&mut self, message: &Message, is_courtesy: bool) {
        let (AgentId { name, addresses, .. }, waiting) =
            (message.receivers[0].clone(), self.gateway.ledger.books.posts.len());
        if waiting >= if is_courtesy { MOST_COURTESIES } else { MOST_POSTS } {
            return self.lose(&name, is_courtesy, &format!("{waiting} others wait"));
        }
        let ((content_type, body), number) =
            (envelope::pack(message, unix_time()), self.gateway.next_number());
        self.gateway
            .books()
            .posts
            .insert(number, Post { receiver: name, addresses, content_type, body, is_courtesy });
    }

    fn lose(&mut self, receiver: &str, is_courtesy: bool, why: &str) {
        let text = format!("a message to {receiver:?} is lost: {why}");
        if is_courtesy { self.system.tell(&text) } else { self.violation(1, text) }
    }

    /// A content of one field is that field, and one of more is a JSON object.
    pub(super) fn post_to_fipa(&mut self, letter: &Letter) {
        self.introduce(&letter.content);
        let (sender, receiver) = (self.fipa_id(&letter.from), self.fipa_id(&letter.to));
        let Some(form) = self.form(letter) else { return self.lose(&receiver.name, false, "it has no act") };
        let fields = self.program.interface.sorts.write_fields(form, &letter.content, &self.run.world.names);
        let mut message = Message { act: form.name.clone(), sender: Some(sender), ..Message::default() };
        match Vec::from_iter(fields.values())[..] {
            [] => {}
            [only] => message.set_text(only.as_str().map_or_else(|| only.to_string(), String::from)),
            _ => message.content = Some(fields),
        }
        match &letter.talk {
            Some(talk) => {
                let (number, (exchange, _)) =
                    (self.gateway.next_number(), &self.gateway.ledger.exchanges[talk]);
                let protocol =
                    exchange.protocol.clone().unwrap_or_else(|| protocol_token(&self.setting(talk).1.name));
                let own = [
                    ("protocol", protocol),
                    ("conversation-id", exchange.id.clone()),
                    ("reply-with", format!("{}.{number}", exchange.id)),
                ];
                let answered =
                    exchange.labels.get(&receiver.name).map(|label| ("in-reply-to", label.clone()));
                message
                    .parameters
                    .extend(own.into_iter().chain(answered).map(|(key, text)| (key.into(), text)));
            }
            None => {
                message.parameters.extend(std::mem::take(&mut self.gateway.ledger.peers[&letter.to].reply))
            }
        }
        message.receivers = vec![receiver];
        self.queue(&message, false);
    }

    /// The platform's own answer, in the name of the agent that is called so here.
    pub(super) fn answer_for(&mut self, name: &str, asked: &Message, act: &str, content: Vec<Expr>) {
        let receivers = Vec::from_iter(asked.reply_to.first().or(asked.sender.as_ref()).cloned());
        let mut message =
            Message { act: act.into(), sender: Some(self.local_id(name)), receivers, ..Message::default() };
        message.set_text(Expr::List(content).show(Dialect::Fipa));
        message.parameters.extend(
            [("language", "fipa-sl0"), ("ontology", "FIPA-Agent-Management")]
                .map(|(key, text)| (key.into(), text.into())),
        );
        message.parameters.extend(reply_parameters(asked));
        self.queue(&message, true);
    }

    fn fipa_content(&mut self, form: &Case, message: &Message) -> Result<Value, String> {
        let (sorts, fields, suffix) =
            (&self.program.interface.sorts, message.fields(), format!("@{}", self.platform_name()));
        let mut agents =
            |name: &str| self.known_agent(name).or_else(|| self.known_agent(name.strip_suffix(&suffix)?));
        let whole = message
            .text()
            .map(Json::from)
            .or(message.content.clone().map(Json::from))
            .filter(|_| form.fields.len() == 1);
        let field = |(name, sort): &(String, _)| {
            let read = match fields.get(name).or(whole.as_ref()) {
                Some(Json::String(text)) => sorts.read_text(*sort, text, &mut agents),
                Some(json) => sorts.read(*sort, json, &mut agents),
                None => sorts.read(*sort, &Json::Null, &mut agents).map_err(|_| "it is missing".into()),
            };
            read.map_err(|why| format!("`{name}`: {why}"))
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

    fn hear_message(&mut self, message: &Message) {
        let sender = message.sender.clone().unwrap_or_default();
        for receiver in &message.receivers {
            // One platform goes by many names.
            let name = receiver.name.rsplit_once('@').map_or(receiver.name.as_str(), |(local, _)| local);
            let agent = self.known_agent(name).filter(|agent| !self.is_away(agent));
            let (outcome, answerer, act) = match (agent, name.to_lowercase().as_str()) {
                (Some(agent), _) => (self.take_message(message, &sender, agent), name, NOT_UNDERSTOOD),
                (_, service @ ("ams" | "df")) => {
                    (self.manage(service == "df", message, &sender), name, NOT_UNDERSTOOD)
                }
                _ => (Err("there is no such agent here".into()), "ams", "failure"),
            };
            let Err(mut why) = outcome else { continue };
            // To answer a complaint could go on for ever.
            if ["failure", NOT_UNDERSTOOD].contains(&message.act.as_str()) {
                why += &message.text().map_or(String::new(), |text| {
                    format!("; it says {:?}", text.chars().take(400).collect::<String>())
                });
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

    pub(super) fn hear_http(&mut self, news: http::News) {
        match news {
            http::News::Request(request) => match envelope::unpack(&request.content_type, &request.body) {
                Ok(message) => {
                    self.hear_message(&message);
                    self.gateway.has_changed = true;
                    self.gateway.platform.as_mut().expect("it has listened").receipts.push(request.receipt);
                }
                Err(why) => {
                    self.refuse(&format!("a request from {}", request.peer), &why);
                    request.receipt.give(Err(why));
                }
            },
            http::News::Refused(peer, why) => self.refuse(&format!("a request from {peer}"), &why),
            http::News::Delayed(number, why) => {
                let receiver = self.gateway.ledger.books.posts.get(&number).map_or("", |post| &post.receiver);
                self.system.tell(&format!("error: cannot reach {receiver:?}, so its messages wait: {why}"));
            }
            http::News::Posted(number, outcome) => {
                if let Some((post, why)) = self.gateway.books().posts.remove(&number).zip(outcome.err()) {
                    self.lose(&post.receiver, post.is_courtesy, &why);
                }
            }
        }
    }

    pub(super) fn release_posts(&mut self) {
        let Some(platform) = &mut self.gateway.platform else { return };
        platform.receipts.drain(..).for_each(|receipt| receipt.give(Ok(())));
        for (number, post) in self.gateway.ledger.books.posts.range(self.gateway.released + 1..) {
            let Post { addresses, content_type, body, is_courtesy, .. } = post.clone();
            let until = Instant::now() + if is_courtesy { Duration::ZERO } else { PERSISTENCE };
            platform.http.post(http::Post { number: *number, addresses, content_type, body, until });
        }
    }
}
