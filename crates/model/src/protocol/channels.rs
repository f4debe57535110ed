//! Messages in flight, and which of them a receiver may take.

use std::fmt;
use std::str::FromStr;

use super::{ActId, Event, Kind, Participant};
use crate::diagnostic::unknown_name;
use crate::kernel::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// A queue for each ordered pair.
    #[default]
    Fifo,
    /// One queue for each receiver.
    Mailbox,
    Unordered,
    /// A send and its receive are one step.
    Sync,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channels {
    pub order: Order,
    pub lossy: bool,
    pub duplicating: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Letter {
    pub to: Participant,
    pub from: Participant,
    pub act: ActId,
    pub content: Vec<Value>,
    /// It waits beside the queue, so it passes others and others pass it.
    pub delayed: bool,
}

const ORDERS: [(&str, Order); 4] = [
    ("fifo", Order::Fifo),
    ("mailbox", Order::Mailbox),
    ("unordered", Order::Unordered),
    ("sync", Order::Sync),
];

impl Letter {
    /// The act of a letter that is no part of the flow. It has its place in a queue, and a bound of its own.
    pub const FREE_ACTION: ActId = ActId(u32::MAX);

    pub fn of(send: &Event, delayed: bool) -> Self {
        Self { to: send.others[0], from: send.who, act: send.act, content: send.content.clone(), delayed }
    }

    pub fn receipt(&self) -> Event {
        Event { content: self.content.clone(), ..Event::new(self.to, Kind::Receive, &[self.from], self.act) }
    }
}

impl Channels {
    /// Each order, and each fault on `fifo`.
    pub fn all() -> Vec<Self> {
        let faults = [Self { lossy: true, ..Self::default() }, Self { duplicating: true, ..Self::default() }];
        ORDERS.into_iter().map(|(_, order)| Self { order, ..Self::default() }).chain(faults).collect()
    }

    pub fn shares_queues(self) -> bool {
        self.order == Order::Mailbox
    }

    /// `None` for a letter that is in no queue.
    fn queue(self, letter: &Letter) -> Option<(Participant, Option<Participant>)> {
        let sender = (!self.shares_queues()).then_some(letter.from);
        (self.order != Order::Unordered && !letter.delayed).then_some((letter.to, sender))
    }

    /// Puts the letters in the one order that stands for all that cannot be told apart.
    pub fn arrange(self, letters: &mut [Letter]) {
        letters.sort_by(|left, right| match (self.queue(left), self.queue(right)) {
            (None, None) => left.cmp(right),
            (left, right) => left.cmp(&right),
        });
    }

    /// The positions of the arranged letters that have none in front of them.
    pub fn heads(self, letters: &[Letter]) -> impl Iterator<Item = (usize, &Letter)> {
        letters.iter().enumerate().filter(move |(position, letter)| {
            let queue = self.queue(letter);
            queue.is_none() || *position == 0 || self.queue(&letters[position - 1]) != queue
        })
    }

    /// Whether whatever `from` sends from now on stays behind a letter that is already there.
    pub(super) fn is_blocked(self, letters: &[Letter], from: Participant, to: Participant) -> bool {
        let queue = (to, (!self.shares_queues()).then_some(from));
        letters.iter().any(|letter| self.queue(letter) == Some(queue))
    }
}

impl FromStr for Channels {
    type Err = String;

    /// An order and faults, separated by commas.
    fn from_str(text: &str) -> Result<Self, String> {
        let (mut channels, mut orders) = (Self::default(), 0);
        for word in text.split([',', '+']).map(|word| word.trim().to_ascii_lowercase()) {
            match (word.as_str(), ORDERS.iter().find(|(name, _)| *name == word)) {
                (_, Some((_, order))) => (channels.order, orders) = (*order, orders + 1),
                ("lossy", _) => channels.lossy = true,
                ("duplicating", _) => channels.duplicating = true,
                _ => {
                    let known = ORDERS.iter().map(|(name, _)| *name).chain(["lossy", "duplicating"]);
                    return Err(unknown_name("channel model", &word, known));
                }
            }
        }
        match channels.order {
            _ if orders > 1 => Err("choose one of `fifo`, `mailbox`, `unordered` and `sync`".into()),
            Order::Sync if channels.duplicating => {
                Err("a `sync` channel holds no message to duplicate".into())
            }
            _ => Ok(channels),
        }
    }
}

impl fmt::Display for Channels {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let order = ORDERS.iter().find(|(_, order)| *order == self.order).map(|(name, _)| *name);
        let words = [order, self.lossy.then_some("lossy"), self.duplicating.then_some("duplicating")];
        formatter.pad(&words.into_iter().flatten().collect::<Vec<_>>().join(","))
    }
}
