//! Proxies that show each message to a judge before they pass it on, so that it sees them in a possible order.

mod http;
mod pipes;

use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use http::HttpProxy;
use hyper::body::Bytes;
pub use pipes::PipeProxy;

/// With more than this left for the next sitting, the traffic waits until they are heard.
const MOST_UNHEARD: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

/// One HTTP request with its response, as far as it has got.
#[derive(Clone)]
pub struct Exchange {
    pub number: u64,
    pub status: Option<u16>,
    /// Only those that the two protocols define.
    pub headers: Vec<(&'static str, String)>,
}

pub enum Sight {
    Message(Bytes),
    /// With its beginning, where nothing else tells what it is for.
    TooLarge(Bytes),
    /// A body in a content coding, though none was asked for.
    Compressed,
    /// The exchange is over; with the reason, if it has gone wrong.
    Closed(Option<String>),
    /// The exchange's session is over.
    SessionEnded,
    /// The server's process has ended; with the reason, if it should not have.
    Ended(Option<String>),
    /// A request for the metrics, which the ruling answers.
    Scrape,
}

pub enum Ruling {
    Pass,
    Drop,
    /// Its sender gets this, and its receiver nothing.
    Answer(String),
    /// Its receiver gets this instead, as the last of its exchange.
    Replace(String),
}

pub struct Passage {
    pub from: Side,
    pub sight: Sight,
    pub exchange: Option<Arc<Exchange>>,
    pub seen: Instant,
}

pub trait Judge: Send + 'static {
    fn rule(&mut self, passage: Passage) -> Ruling;

    /// Does what the last ruling did not have to wait for. It is called before the next one, at the latest.
    fn book(&mut self);
}

struct Bench<J: ?Sized> {
    unheard: Receiver<Passage>,
    judge: J,
}

/// Whichever thread needs a ruling does the judging, since waking another costs a call more than judging does.
pub struct Court<J: ?Sized = dyn Judge> {
    bench: Arc<Mutex<Bench<J>>>,
    unheard: SyncSender<Passage>,
    /// Whether a message waits for its ruling. Otherwise it is heard at the next sitting.
    waits: bool,
    /// What the judge needs of a thread.
    stack_bytes: usize,
}

fn locked<T: ?Sized>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<J: ?Sized> Clone for Court<J> {
    fn clone(&self) -> Self {
        Self { bench: self.bench.clone(), unheard: self.unheard.clone(), ..*self }
    }
}

impl<J: Judge> Court<J> {
    pub fn open(judge: J, waits: bool, stack_bytes: usize) -> Self {
        let (sender, unheard) = sync_channel(MOST_UNHEARD);
        Self { bench: Arc::new(Mutex::new(Bench { unheard, judge })), unheard: sender, waits, stack_bytes }
    }

    /// The same court, for a proxy.
    pub fn public(&self) -> Court {
        let Self { bench, unheard, waits, stack_bytes } = self.clone();
        Court { bench, unheard, waits, stack_bytes }
    }
}

impl<J: Judge + ?Sized> Court<J> {
    /// Hears all that has been shown so far, and then lends the judge.
    pub fn sit<T>(&self, business: impl FnOnce(&mut J) -> T) -> T {
        let Bench { unheard, judge } = &mut *locked(&self.bench);
        judge.book();
        for passage in unheard.try_iter().take(MOST_UNHEARD) {
            judge.rule(passage);
            judge.book();
        }
        business(judge)
    }
}

impl Court {
    fn show(&self, from: Side, sight: Sight, exchange: Option<&Arc<Exchange>>) -> Ruling {
        let is_asked = matches!(sight, Sight::Scrape)
            || self.waits && matches!(sight, Sight::Message(_) | Sight::TooLarge(_) | Sight::Compressed);
        let passage = Passage { from, sight, exchange: exchange.cloned(), seen: Instant::now() };
        if is_asked {
            return self.sit(|judge| judge.rule(passage));
        }
        if let Err(TrySendError::Full(passage)) = self.unheard.try_send(passage) {
            self.sit(|judge| judge.rule(passage));
        }
        Ruling::Pass
    }

    /// For when a message has gone on, so that the next need not wait for its booking.
    fn catch_up(&self) {
        if self.waits {
            self.sit(|_| {});
        }
    }
}
