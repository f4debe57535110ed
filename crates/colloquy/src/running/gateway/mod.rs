//! A run's dealings with other processes, over NATS, FIPA's HTTP transport, A2A, MCP and the bridge to Python.
//!
//! Every process has the whole system. An agent that runs elsewhere is marked as away and takes no step: what is sent
//! to it comes here as a note, and what it sends is put in from here. Nothing leaves, and nothing is acknowledged,
//! before the commit that has it.

mod admission;
mod cluster;
mod events;
mod fipa;
mod fipa_intake;
mod guests;
mod ledger;
mod management;
mod naming;
mod services;

use colloquy_compiler::Society;
use colloquy_model::kernel::{Effect, Instance, Value};
use colloquy_transport::services::{Outcome, Services};
use colloquy_transport::{http, nats};
use events::Wire;
pub use guests::Remark;
pub use ledger::{Ledger, LedgerImage};
use rustc_hash::FxHashMap;

use super::Running;
use super::setup::is_within;
use crate::Error;

/// The notes that are for the gateway.
pub const EXPORTS: [&str; 2] = ["Posted_", "Listed_"];

/// With more messages than this waiting for NATS, no step is taken.
const MOST_PARCELS: usize = 10_000;

pub enum News {
    Nats(nats::News),
    Http(http::News),
    Service(u64, Result<Outcome, String>),
    Guest(Remark),
}

pub struct Gateway {
    ledger: Ledger,
    /// The ledger's agents by name, and its conversations by key.
    agents: FxHashMap<String, Instance>,
    talks: FxHashMap<String, Instance>,
    cluster: Option<cluster::Cluster>,
    platform: Option<fipa::Platform>,
    services: Option<Services>,
    guests: Option<guests::Guests>,
    /// The messages up to this number have been handed to a transport.
    released: u64,
    /// Whether the ledger has changed since the latest commit.
    has_changed: bool,
}

/// A `Message` of `std::agents` that has one receiver.
#[derive(Clone)]
struct Letter {
    talk: Option<Instance>,
    from: Instance,
    to: Instance,
    content: Value,
}

impl Letter {
    fn of(message: &Value) -> Option<Self> {
        let [talk, from, to, content] = message.parts() else { return None };
        let (talk, to) = (
            talk.parts().first().and_then(Value::instance).cloned(),
            to.parts().first()?.instance()?.clone(),
        );
        Some(Self { talk, from: from.instance()?.clone(), to, content: content.clone() })
    }

    fn value(&self, society: &Society) -> Value {
        let (talk, to) =
            (Value::option(self.talk.clone().map(Value::Ref)), Value::set(vec![Value::Ref(self.to.clone())]));
        Value::Variant(
            society.variants["Message"],
            [talk, Value::Ref(self.from.clone()), to, self.content.clone()].into_iter().collect(),
        )
    }
}

impl Gateway {
    pub fn new(mut ledger: Ledger) -> Self {
        if ledger.books.origin.is_empty() {
            ledger.books.origin = format!("{:012x}", fastrand::u64(..1 << 48));
        }
        Self {
            agents: ledger.peers.iter().map(|(agent, peer)| (peer.name.clone(), agent.clone())).collect(),
            talks: ledger
                .exchanges
                .iter()
                .map(|(talk, (exchange, _))| (exchange.key.clone(), talk.clone()))
                .collect(),
            cluster: None,
            platform: None,
            services: None,
            guests: None,
            released: 0,
            has_changed: true,
            ledger,
        }
    }

    pub fn knows(&self, instance: &Instance) -> bool {
        self.ledger.peers.contains_key(instance) || self.ledger.exchanges.contains_key(instance)
    }

    /// Whether something waits for the next commit.
    pub fn is_holding(&self) -> bool {
        self.has_changed
    }

    /// Whether messages have come that are not yet in a mailbox.
    pub fn has_arrivals(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| !cluster.arrivals.is_empty())
    }

    pub fn is_congested(&self) -> bool {
        self.ledger.books.parcels.len() > MOST_PARCELS
    }

    pub fn image(&self) -> LedgerImage {
        self.ledger.image()
    }

    fn books(&mut self) -> &mut ledger::Books {
        self.has_changed = true;
        &mut self.ledger.books
    }

    fn next_number(&mut self) -> u64 {
        self.books().count += 1;
        self.ledger.books.count
    }
}

impl<'a> Running<'a> {
    fn society(&self) -> &'a Society {
        self.program.society.as_ref().expect("only a system of agents has a gateway")
    }

    fn held(&self, owner: &Instance, place: &str) -> Option<Value> {
        self.run.world.value(&owner.cell(self.society().place(place)))
    }

    /// Fires a port of `std::agents`. `Ok(None)` if it cannot fire.
    fn call(&mut self, owner: &Instance, port: &str, arguments: Vec<Value>) -> Result<Option<Value>, String> {
        self.fire((owner, self.society().port(port)), arguments).transpose().map_err(|fault| fault.message)
    }

    fn holds(&mut self, owner: &Instance, port: &str, arguments: Vec<Value>) -> bool {
        matches!(self.call(owner, port, arguments), Ok(Some(_)))
    }

    fn is_away(&self, agent: &Instance) -> bool {
        self.held(agent, "away_").is_some()
    }

    fn is_external(&self, agent: &Instance) -> bool {
        self.run.world.value(&agent.cell(self.society().planner)).is_none()
    }

    /// What `via` says of the agent: the transport, and its arguments.
    fn route(&self, agent: &Instance) -> Option<Vec<String>> {
        Some(self.held(agent, "route_")?.parts().iter().map(|part| self.run.world.names.text(part)).collect())
    }

    fn routes(&self) -> Vec<(Vec<String>, Instance)> {
        let agents = self.run.world.instances().filter(|own| own.is_initial() && self.is_agent(own));
        agents.filter_map(|agent| Some((self.route(&agent)?, agent))).collect()
    }

    fn send_away(&mut self, agent: &Instance) {
        if !self.is_away(agent) {
            self.run.change(vec![Effect::Put(agent.cell(self.society().place("away_")), Value::Unit, 1)]);
            self.halt(agent);
        }
    }

    /// Whether a process that was given these hosts runs the agent.
    fn is_hosted(&self, hosts: &[String], (name, agent): (&str, &Instance)) -> bool {
        if hosts.is_empty() {
            !self.is_external(agent)
        } else {
            hosts.iter().any(|host| is_within(name, host))
        }
    }

    fn refuse(&mut self, what: &str, why: &str) {
        self.account.refused += 1;
        self.is_urgent = true;
        self.system.tell(&format!("refused {what}: {why}"));
    }

    pub(super) fn connect(&mut self) -> Result<(), Error> {
        if self.program.society.is_none() || self.options.timing != super::Timing::Real {
            return Ok(());
        }
        self.restore_names();
        self.open_platform()?;
        self.open_services()?;
        if self.options.nats.is_some() {
            self.join_cluster()?;
        }
        let (books, gateway) = (&self.gateway.ledger.books, &self.gateway);
        match (
            books.birth.is_some() && gateway.cluster.is_none(),
            books.posts.values().any(|post| !post.is_call()) && gateway.platform.is_none(),
        ) {
            (true, _) => Err(Error::new("the journal is of a run with --nats")),
            (_, true) => Err(Error::new("the journal has messages for FIPA agents, which need --fipa")),
            _ => Ok(()),
        }
    }

    /// Whether the note is for the gateway.
    pub(super) fn export(&mut self, note: &Value) -> bool {
        let (Value::Variant(kind, fields), variants) = (note, &self.society().variants) else { return false };
        match &fields[..] {
            [message] if *kind == variants["Posted_"] => {
                Letter::of(message).into_iter().for_each(|letter| self.post(&letter))
            }
            [Value::Str(service), Value::Ref(agent), is_listed] if *kind == variants["Listed_"] => {
                self.announce(service, agent, *is_listed == Value::Bool(true))
            }
            _ => return false,
        }
        true
    }

    fn post(&mut self, letter: &Letter) {
        if let Some(talk) = letter.talk.as_ref().filter(|talk| !self.gateway.knows(talk)) {
            let id = self.fresh_id();
            self.share(talk, ledger::Exchange { key: id.clone(), id, ..Default::default() });
        }
        self.note_sent(letter);
        let is_fipa = self.gateway.ledger.peers.get(&letter.to).is_some_and(|peer| peer.addresses.is_some());
        match self.service_route(&letter.to) {
            _ if self.is_guest(&letter.to) => self.post_to_guest(letter),
            _ if is_fipa => self.post_to_fipa(letter),
            Some(route) => self.post_to_service(letter, route),
            None => return self.post_to_nats(letter, self.is_away(&letter.to)),
        }
        self.post_to_nats(letter, false);
    }

    pub(super) fn hear(&mut self, news: News) -> Result<(), Error> {
        match news {
            News::Nats(news) => self.hear_nats(news)?,
            News::Http(news) => self.hear_http(news),
            News::Service(number, outcome) => self.hear_service(number, outcome),
            News::Guest(remark) => self.hear_guest(remark),
        }
        Ok(())
    }

    /// Everything so far has been committed.
    pub(super) fn release(&mut self) {
        if std::mem::take(&mut self.gateway.has_changed) {
            self.release_parcels();
            self.release_posts();
            self.release_calls();
            self.gateway.released = self.gateway.ledger.books.count;
        }
    }

    /// Whether the run is over, given whether this process has nothing more to do.
    pub(super) fn is_settled(&mut self, is_quiet: bool) -> bool {
        let (gateway, books) = (&self.gateway, &self.gateway.ledger.books);
        let is_quiet = is_quiet && !gateway.has_changed && books.parcels.is_empty() && books.posts.is_empty();
        let is_quiet = is_quiet && self.are_guests_idle();
        // A platform listens for as long as it has an agent.
        let is_there = |agent: &Instance| {
            self.is_agent(agent)
                && !self.is_away(agent)
                && self.held(agent, "is_gone") != Some(Value::Bool(true))
        };
        let is_quiet = is_quiet
            && (gateway.platform.is_none() || !self.run.world.instances().any(|agent| is_there(&agent)));
        if gateway.cluster.is_some() { self.have_all_settled(is_quiet) } else { is_quiet }
    }

    /// Gives what is on its way out a moment to get there.
    pub(super) fn disconnect(&mut self) -> Result<(), Error> {
        let waiting = |running: &Self| {
            running.gateway.ledger.books.parcels.len() + running.gateway.ledger.books.posts.len()
        };
        for _ in 0..40 {
            if waiting(self) == 0 && self.has_left_cluster() {
                break;
            }
            match self.inbox.1.recv_timeout(super::GLANCE) {
                Ok(super::Arrival::Outside(news)) if !matches!(news, News::Http(http::News::Request(_))) => {
                    self.hear(news)?
                }
                _ => {}
            }
            self.publish(true)?;
        }
        if waiting(self) > 0 {
            let fate = if self.journal.is_some() {
                "the journal keeps them"
            } else {
                "without --state they are lost"
            };
            self.system.tell(&format!("warning: {} messages may not have left; {fate}", waiting(self)));
        }
        Ok(())
    }
}
