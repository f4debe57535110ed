//! The run as a FIPA platform, which is called after its system. An agent `a` of the system `Shop` is `a@Shop`.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use colloquy_formats::messages::{AgentId, Dialect, Expr, Message, envelope};
use colloquy_model::kernel::Instance;
use colloquy_transport::http::{self, Http, Receipt};

use super::ledger::{Peer, Post};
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

pub fn protocol_token(name: &str) -> String {
    PROTOCOLS.iter().find(|(own, _)| *own == name).map_or(name.into(), |(_, token)| format!("fipa-{token}"))
}

/// What an answer to the message says of it.
pub fn reply_parameters(message: &Message) -> Vec<(String, String)> {
    let keys =
        [("conversation-id", "conversation-id"), ("protocol", "protocol"), ("reply-with", "in-reply-to")];
    keys.into_iter().filter_map(|(key, own)| Some((own.into(), message.parameter(key)?.into()))).collect()
}

impl Running<'_> {
    pub(super) fn open_platform(&mut self) -> Result<(), Error> {
        let mut routes = self.routes();
        routes.retain(|(route, _)| route[0] == "fipa");
        for (route, agent) in &routes {
            let [name, url] = [1, 2].map(|at| route[at].clone());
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
        for (number, post) in self
            .gateway
            .ledger
            .books
            .posts
            .range(self.gateway.released + 1..)
            .filter(|(_, post)| !post.is_call())
        {
            let Post { addresses, content_type, body, is_courtesy, .. } = post.clone();
            let until = Instant::now() + if is_courtesy { Duration::ZERO } else { PERSISTENCE };
            platform.http.post(http::Post { number: *number, addresses, content_type, body, until });
        }
    }
}
