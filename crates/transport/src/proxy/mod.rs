//! Proxies that show each message to a judge before they pass it on, so that it sees them in a possible order.

mod http;
mod pipes;
mod stream;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::Thread;
use std::time::Instant;

pub use http::HttpProxy;
use hyper::body::Bytes;
pub use pipes::PipeProxy;
use tokio::sync::oneshot;

/// With more than this waiting for the judge, the traffic waits too.
const MOST_WAITING: usize = 256;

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
    ruler: Option<oneshot::Sender<Ruling>>,
}

#[derive(Clone)]
pub struct Court {
    passages: SyncSender<Passage>,
    /// Whether a message waits for its ruling.
    waits: bool,
    judge: Thread,
}

impl Passage {
    pub fn rule(self, ruling: Ruling) {
        let _its_sender_may_have_left = self.ruler.map(|ruler| ruler.send(ruling));
    }
}

impl Court {
    /// The calling thread judges. It is unparked only when someone waits for it, since waking a thread costs a
    /// call more than judging does; for the rest it has to look by itself.
    pub fn open(waits: bool) -> (Self, Receiver<Passage>) {
        let (passages, receiver) = sync_channel(MOST_WAITING);
        (Self { passages, waits, judge: std::thread::current() }, receiver)
    }

    fn show(
        &self,
        from: Side,
        sight: Sight,
        exchange: Option<&Arc<Exchange>>,
    ) -> Option<oneshot::Receiver<Ruling>> {
        let is_asked = matches!(sight, Sight::Scrape)
            || self.waits && matches!(sight, Sight::Message(_) | Sight::TooLarge(_));
        let (ruler, ruling) = is_asked.then(oneshot::channel).unzip();
        let passage = Passage { from, sight, exchange: exchange.cloned(), seen: Instant::now(), ruler };
        if let Err(TrySendError::Full(passage)) = self.passages.try_send(passage) {
            self.judge.unpark();
            let _then_there_is_no_ruling = self.passages.send(passage);
        }
        if is_asked {
            self.judge.unpark();
        }
        ruling
    }

    async fn ask(&self, from: Side, sight: Sight, exchange: Option<&Arc<Exchange>>) -> Ruling {
        let Some(ruling) = self.show(from, sight, exchange) else { return Ruling::Pass };
        ruling.await.unwrap_or(Ruling::Drop)
    }
}
