//! The processes that run one system over NATS.
//!
//! Each keeps an entry in the key-value store: whom it hosts, what it has changed in the directory, how far it has read
//! and written, and whether it has anything to do. The run is over when every agent is hosted, all are quiet, and each
//! has read all that any has written. No entry can be out of date then: the first process to stir after its entry would
//! have been stirred by a message that some entry has as written, and its own as unread.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use colloquy_model::kernel::{Instance, Value};
use colloquy_transport::nats::{self, Link, Stored};
use serde::{Deserialize, Serialize};

use super::events::unit;
use super::{News, Running};
use crate::Error;
use crate::running::setup::is_within;
use crate::running::{Arrival, GLANCE};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    origin: String,
    /// The revision of its first entry.
    birth: u64,
    hosts: Vec<String>,
    is_quiet: bool,
    read: BTreeMap<String, u64>,
    written: BTreeMap<String, u64>,
    directory: Vec<(String, String, bool)>,
    /// By origin, a checksum of the directory changes that it has carried out.
    adopted: BTreeMap<String, u32>,
}

pub struct Cluster {
    pub link: Link,
    /// Agents that are created here are called after this one.
    pub home: String,
    /// By subject, the messages that have come, each with the first of its lines that is left.
    pub arrivals: BTreeMap<String, VecDeque<(Stored, usize)>>,
    /// This process's entry as of the latest commit.
    own: Entry,
    /// Those that have been written since this run began, by key, each with its revision.
    entries: BTreeMap<String, (Entry, u64)>,
    /// The revision with which this process has joined.
    joined: u64,
}

fn checksum(directory: &[(String, String, bool)]) -> u32 {
    crc32fast::hash(serde_json::json!(directory).to_string().as_bytes())
}

fn json(entry: &Entry) -> String {
    serde_json::json!(entry).to_string()
}

impl Running<'_> {
    /// A run that has been there before waits for the server to come back.
    fn link(&self) -> Result<Link, String> {
        let (nats, mut has_told) = (self.options.nats.as_ref().expect("it is asked for"), false);
        loop {
            let inbox = self.inbox.0.clone();
            match Link::connect(nats.server(), move |news| _ = inbox.send(Arrival::Outside(News::Nats(news))))
            {
                Err(why)
                    if self.gateway.ledger.books.birth.is_some()
                        && !self.options.progress.is_interrupted() =>
                {
                    if !std::mem::replace(&mut has_told, true) {
                        self.system.tell(&format!(
                            "error: cannot reach {}, so this run waits: {why}",
                            nats.server().name()
                        ));
                    }
                    std::thread::sleep(4 * GLANCE);
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) fn join_cluster(&mut self) -> Result<(), Error> {
        let mut hosts = self.options.hosts.clone();
        hosts.sort();
        hosts.dedup();
        hosts.iter().try_for_each(|host| self.named_agents(host).map(drop))?;
        let mut agents: Vec<(String, Instance)> =
            self.agents().iter().map(|(name, agent)| (name.clone(), agent.clone())).collect();
        agents.sort();
        let (here, away): (Vec<_>, Vec<_>) =
            agents.into_iter().partition(|(name, agent)| self.is_hosted(&hosts, (name, agent)));
        away.iter().for_each(|(_, agent)| self.send_away(agent));
        let subjects: BTreeSet<String> = here.iter().map(|(name, _)| self.subject(name)).collect();
        let home = here
            .first()
            .ok_or_else(|| Error::new("the system has only external agents; name one with --host"))?
            .0
            .clone();
        let (system, key) =
            (&self.program.model[self.program.model.system].name, format!("{},", hosts.join(",")));
        let server =
            self.options.nats.as_ref().map(|nats| nats.server().name().to_owned()).unwrap_or_default();
        let failed = |why: String| Error::new(format_args!("cannot use {server}: {why}"));
        let link = self.link().map_err(failed)?;
        let books = self.gateway.books();
        match books.birth {
            Some((made, _)) if made != link.made => {
                return Err(failed("it does not have the stream that the journal was written with".into()));
            }
            Some(_) => {}
            // What an earlier run of these agents has read is not read again.
            None => {
                let earlier = link
                    .entry(system, &key)
                    .map_err(failed)?
                    .and_then(|bytes| serde_json::from_slice::<Entry>(&bytes).ok());
                books.read = earlier.unwrap_or_default().read;
            }
        }
        books.read = subjects
            .into_iter()
            .map(|subject| (subject.clone(), books.read.get(&subject).copied().unwrap_or(0)))
            .collect();
        let mut own =
            Entry { origin: books.origin.clone(), hosts, read: books.read.clone(), ..Entry::default() };
        own.directory = books
            .listings
            .iter()
            .map(|((service, agent), is_listed)| (service.clone(), agent.clone(), *is_listed))
            .collect();
        let joined = link.join(system, &key, json(&own)).map_err(failed)?;
        own.birth = books.birth.get_or_insert((link.made, joined)).1;
        books.read.iter().for_each(|(subject, position)| link.read(subject.clone(), *position));
        self.gateway.cluster =
            Some(Cluster { link, home, own, joined, arrivals: BTreeMap::new(), entries: BTreeMap::new() });
        Ok(())
    }

    /// Whether no other process can have an agent of this name.
    pub(super) fn is_for_here(&self, name: &str) -> bool {
        let hosts = &self.options.hosts;
        hosts.is_empty() || hosts.iter().any(|host| is_within(name, host) || host == unit(name))
    }

    /// The directory has been changed here.
    pub(super) fn announce(&mut self, service: &str, agent: &Instance, is_listed: bool) {
        if self.gateway.cluster.is_some() {
            let key = (service.to_owned(), self.name_outside(agent));
            let listings = &mut self.gateway.books().listings;
            // What is no longer in an entry is no longer listed, so those who come and go leave nothing.
            if is_listed || agent.is_initial() || listings.remove(&key).is_none() {
                listings.insert(key, is_listed);
            }
        }
    }

    fn adopt_directory(&mut self, entry: &Entry) {
        let known = self.gateway.ledger.books.adopted.get(&entry.origin);
        if known == Some(&entry.directory) {
            return;
        }
        let (before, now) = (
            BTreeSet::from_iter(known.cloned().unwrap_or_default()),
            BTreeSet::from_iter(entry.directory.clone()),
        );
        let gone = before.difference(&now).map(|(service, name, _)| (service.clone(), name.clone(), false));
        for (service, name, is_listed) in gone.chain(now.difference(&before).cloned()) {
            if let Some(agent) = self.any_agent(&name) {
                self.holds(
                    &self.program.model.root(),
                    "list_",
                    vec![Value::text(service), Value::Ref(agent), Value::Bool(is_listed)],
                );
            }
        }
        self.gateway.books().adopted.insert(entry.origin.clone(), entry.directory.clone());
    }

    fn hear_entry(&mut self, stored: Stored) -> Result<(), Error> {
        let (Some(cluster), Ok(entry)) =
            (&self.gateway.cluster, serde_json::from_slice::<Entry>(&stored.payload))
        else {
            return Ok(());
        };
        let own = &cluster.own;
        if stored.position < own.birth {
            return Ok(());
        }
        if entry.origin != own.origin {
            let is_shared = |(name, agent): &(&String, &Instance)| {
                [own, &entry].iter().all(|each| self.is_hosted(&each.hosts, (name, agent)))
            };
            let is_new = cluster
                .entries
                .get(&stored.subject)
                .is_none_or(|(known, revision)| known.origin != entry.origin || *revision < cluster.joined);
            if is_new
                && stored.position > cluster.joined
                && let Some((name, _)) = self.agents().iter().filter(is_shared).min()
            {
                // The one that came later gives way.
                let is_later = entry.birth != 0 && entry.birth < own.birth;
                return if is_later {
                    Err(Error::new(format_args!("another process runs {name} already")))
                } else {
                    Ok(())
                };
            }
            self.adopt_directory(&entry);
        }
        self.gateway.cluster.iter_mut().for_each(|cluster| {
            _ = cluster.entries.insert(stored.subject.clone(), (entry.clone(), stored.position))
        });
        Ok(())
    }

    pub(super) fn hear_nats(&mut self, news: nats::News) -> Result<(), Error> {
        match news {
            nats::News::Message(stored) => {
                if let Some(cluster) = &mut self.gateway.cluster {
                    cluster.arrivals.entry(stored.subject.clone()).or_default().push_back((stored, 0));
                }
            }
            nats::News::Entry(stored) => self.hear_entry(stored)?,
            nats::News::Published(last, positions) => {
                let books = self.gateway.books();
                books.parcels.drain(..books.parcels.partition_point(|parcel| parcel.number <= last));
                books.written.extend(positions);
            }
            nats::News::Notice(text) => self.system.tell(&text),
            nats::News::Fatal(text) => return Err(Error::new(text)),
        }
        Ok(())
    }

    /// Takes what has come over NATS, for as long as there is room.
    pub(in crate::running) fn admit(&mut self) {
        let Some(mut arrivals) =
            self.gateway.cluster.as_mut().map(|cluster| std::mem::take(&mut cluster.arrivals))
        else {
            return;
        };
        for waiting in arrivals.values_mut() {
            while let Some((stored, _)) =
                waiting.pop_front_if(|(stored, first)| self.take_events(stored, first))
            {
                self.gateway.books().read.insert(stored.subject, stored.position);
            }
        }
        arrivals.retain(|_, waiting| !waiting.is_empty());
        self.gateway.cluster.iter_mut().for_each(|cluster| cluster.arrivals = std::mem::take(&mut arrivals));
    }

    pub(super) fn release_parcels(&mut self) {
        let (Some(cluster), books) = (&mut self.gateway.cluster, &self.gateway.ledger.books) else { return };
        for parcel in books
            .parcels
            .range(books.parcels.partition_point(|parcel| parcel.number <= self.gateway.released)..)
        {
            let super::ledger::Parcel { number, subject, conversation, line } = parcel.clone();
            cluster.link.publish(nats::Parcel { number, subject, conversation, line });
        }
        let own = &mut cluster.own;
        (own.read, own.written, own.is_quiet) = (books.read.clone(), books.written.clone(), false);
        own.directory = books
            .listings
            .iter()
            .map(|((service, agent), is_listed)| (service.clone(), agent.clone(), *is_listed))
            .collect();
        own.adopted =
            books.adopted.iter().map(|(origin, directory)| (origin.clone(), checksum(directory))).collect();
        cluster.link.update(json(own));
    }

    /// Whether the server has this process's entry as it is.
    pub(super) fn has_left_cluster(&self) -> bool {
        self.gateway
            .cluster
            .iter()
            .all(|cluster| cluster.entries.values().any(|(entry, _)| *entry == cluster.own))
    }

    pub(super) fn have_all_settled(&mut self, is_quiet: bool) -> bool {
        let Some(cluster) = &mut self.gateway.cluster else { return is_quiet };
        let is_quiet = is_quiet && cluster.arrivals.is_empty();
        if std::mem::replace(&mut cluster.own.is_quiet, is_quiet) != is_quiet {
            cluster.link.update(json(&cluster.own));
        }
        let all = Vec::from_iter(
            self.gateway.cluster.iter().flat_map(|cluster| cluster.entries.values()).map(|(entry, _)| entry),
        );
        let is_abreast = |reader: &Entry, writer: &Entry| {
            writer
                .written
                .iter()
                .all(|(subject, written)| reader.read.get(subject).is_none_or(|read| read >= written))
                && (reader.origin == writer.origin
                    || reader.adopted.get(&writer.origin) == Some(&checksum(&writer.directory)))
        };
        is_quiet
            && self.has_left_cluster()
            && all.iter().all(|reader| reader.is_quiet && all.iter().all(|writer| is_abreast(reader, writer)))
            && self
                .agents()
                .iter()
                .all(|(name, agent)| all.iter().any(|entry| self.is_hosted(&entry.hosts, (name, agent))))
    }
}
