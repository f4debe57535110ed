//! What a run remembers of its dealings with other processes. It is part of the journal.

use std::collections::{BTreeMap, VecDeque};

use colloquy_model::kernel::{Instance, Value};
use colloquy_runtime::image::{Restorer, Stored};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// An agent that has a name outside, other than one that the system gives it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peer {
    pub name: String,
    /// Set for one that is reached by FIPA's HTTP transport.
    pub addresses: Option<Vec<String>>,
    /// The parameters for the next message to it outside a conversation, which answers its latest.
    pub reply: Vec<(String, String)>,
    /// What it has registered with the DF.
    pub description: Option<String>,
}

/// A conversation with an agent of another process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exchange {
    pub id: String,
    /// What it is looked up by: the id, and if a FIPA agent has chosen that, the two who began it.
    pub key: String,
    pub protocol: Option<String>,
    /// Each FIPA agent's latest `reply-with`, and each A2A agent's context and task.
    pub labels: BTreeMap<String, String>,
}

/// For each agent whose role is followed from outside, where it may stand, as `Stand_`s with its unread messages.
pub type Guesses = BTreeMap<Instance, Vec<Value>>;

/// A message for NATS.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub number: u64,
    pub subject: String,
    pub conversation: Option<String>,
    pub line: String,
}

/// A message for a FIPA agent; or, without a content type, a call of a service, whose route is its addresses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Post {
    pub receiver: String,
    pub addresses: Vec<String>,
    pub content_type: String,
    pub body: String,
    /// An answer of the platform's own is tried only once.
    pub is_courtesy: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Books {
    /// Tells this run from all others, and lasts as long as its journal.
    pub origin: String,
    /// The latest number that a message or a conversation has had.
    pub count: u64,
    /// Those that the other side is not known to have.
    pub parcels: VecDeque<Parcel>,
    pub posts: BTreeMap<u64, Post>,
    /// When the NATS stream was made, and the revision of this run's first entry.
    pub birth: Option<(i64, u64)>,
    /// By subject, the latest position that has been read, and the latest that has been written.
    pub read: BTreeMap<String, u64>,
    pub written: BTreeMap<String, u64>,
    /// By origin and subject, the latest message that has been taken or refused.
    pub taken: BTreeMap<(String, String), u64>,
    /// By service and agent, what this process has changed in the directory.
    pub listings: BTreeMap<(String, String), bool>,
    /// By origin, what the others have changed there, as far as it has been carried out here.
    pub adopted: BTreeMap<String, Vec<(String, String, bool)>>,
}

#[derive(Default)]
pub struct Ledger {
    pub books: Books,
    pub peers: IndexMap<Instance, Peer>,
    pub exchanges: IndexMap<Instance, (Exchange, Guesses)>,
}

type StoredGuesses = Vec<(Stored, Vec<Stored>)>;

#[derive(Serialize, Deserialize)]
pub struct LedgerImage {
    books: Books,
    peers: Vec<(Stored, Peer)>,
    exchanges: Vec<(Stored, Exchange, StoredGuesses)>,
}

impl Post {
    pub fn is_call(&self) -> bool {
        self.content_type.is_empty()
    }
}

impl Ledger {
    pub fn image(&self) -> LedgerImage {
        let guesses = |all: &Guesses| {
            all.iter().map(|(who, stands)| (who.into(), stands.iter().map(Stored::from).collect())).collect()
        };
        LedgerImage {
            books: self.books.clone(),
            peers: self.peers.iter().map(|(agent, peer)| (agent.into(), peer.clone())).collect(),
            exchanges: self
                .exchanges
                .iter()
                .map(|(talk, (exchange, all))| (talk.into(), exchange.clone(), guesses(all)))
                .collect(),
        }
    }
}

impl LedgerImage {
    pub fn restored(self, restorer: &Restorer) -> Result<Ledger, String> {
        let mut ledger = Ledger { books: self.books, ..Ledger::default() };
        for (agent, peer) in self.peers {
            ledger.peers.insert(restorer.instance(&agent)?, peer);
        }
        for (talk, exchange, stored) in self.exchanges {
            let mut guesses = Guesses::new();
            for (who, stands) in stored {
                guesses.insert(
                    restorer.instance(&who)?,
                    stands.iter().map(|stand| restorer.value(stand)).collect::<Result<_, _>>()?,
                );
            }
            ledger.exchanges.insert(restorer.instance(&talk)?, (exchange, guesses));
        }
        Ok(ledger)
    }
}
