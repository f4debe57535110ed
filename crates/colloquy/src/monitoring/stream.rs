//! The messages on a NATS server, as a log: those of one protocol, each once.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::channel;

use colloquy_transport::nats::{ALL_SUBJECTS, Link, News, Stored};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::waiting::{Beat, Lull};
use crate::{Error, MonitorOptions, Nats};

/// At least so many conversations are known by name.
const MOST_KNOWN: usize = 100_000;

/// What decides whether a message is for this monitor. The log's reader judges the rest.
#[derive(Deserialize)]
struct Heading {
    conversation: Option<String>,
    protocol: Option<String>,
    origin: Option<String>,
    number: Option<u64>,
    time: Option<IgnoredAny>,
}

struct Stream<'s, Idle> {
    _link: Link,
    news: Beat<News>,
    protocol: &'s str,
    share: (u32, u32),
    /// By origin and subject, the latest number.
    latest: FxHashMap<(String, String), u64>,
    /// Only its first message need name a conversation's protocol. These have lately been heard of, and these before.
    known: [FxHashSet<String>; 2],
    /// The position that has been read, and the one at which to stop.
    positions: (u64, Option<u64>),
    lines: Cursor<Vec<u8>>,
    /// Gets a notice if there is one, and says whether to wait on.
    idle: Idle,
}

impl<Idle> Stream<'_, Idle> {
    fn is_wanted(&mut self, heading: Heading, subject: &str) -> bool {
        let is_new = heading.origin.zip(heading.number).is_none_or(|(origin, number)| {
            let latest = self.latest.entry((origin, subject.into())).or_default();
            std::mem::replace(latest, number.max(*latest)) < number
        });
        let is_own = |id: &String| crc32fast::hash(id.as_bytes()) % self.share.1 + 1 == self.share.0;
        let Some(id) = heading.conversation.filter(is_own) else { return false };
        let is_known = || self.known.iter().any(|names| names.contains(&id));
        let is_wanted = is_new && heading.protocol.map_or_else(is_known, |name| name == self.protocol);
        if is_wanted && self.known[0].insert(id) && self.known[0].len() > MOST_KNOWN {
            self.known[1] = std::mem::take(&mut self.known[0]);
        }
        is_wanted
    }

    fn take(&mut self, stored: Stored) {
        let mut lines = Vec::new();
        for line in stored.payload.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii) {
            let members = line.strip_prefix(b"{");
            let (is_wanted, is_timed) =
                match members.and_then(|_| serde_json::from_slice::<Heading>(line).ok()) {
                    Some(heading @ Heading { time, .. }) => {
                        (self.is_wanted(heading, &stored.subject), time.is_some())
                    }
                    // One monitor reports what is broken.
                    None => (self.share.0 == 1 && !line.is_empty(), true),
                };
            if is_wanted {
                // Whatever a line starts with, the log must start as one of JSON does.
                let start = if is_timed { "{".into() } else { format!("{{\"time\":{},", stored.seconds) };
                lines.extend([start.as_bytes(), members.unwrap_or_default(), b"\n"].concat());
            }
        }
        (self.lines, self.positions.0) = (Cursor::new(lines), stored.position);
    }
}

impl<Idle: FnMut(Lull, Option<String>) -> bool> Read for Stream<'_, Idle> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines.position() == self.lines.get_ref().len() as u64
            && self.positions.1.is_none_or(|last| self.positions.0 < last)
        {
            let goes_on = match self.news.receive().unwrap_or(Err(Lull::Silence)) {
                Ok(News::Message(stored)) => {
                    self.take(stored);
                    true
                }
                Ok(News::Fatal(why)) => return Err(io::Error::other(why)),
                Ok(News::Notice(text)) => (self.idle)(Lull::Brief, Some(text)),
                other => (self.idle)(other.err().unwrap_or(Lull::Brief), None),
            };
            if !goes_on {
                return Err(io::Error::other("the monitor has stopped"));
            }
        }
        self.lines.read(buffer)
    }
}

/// Unless it is followed, the log ends with the last message that the server has now.
pub fn open<'s>(
    nats: &Nats,
    protocol: &'s str,
    options: &MonitorOptions,
    idle: impl FnMut(Lull, Option<String>) -> bool + 's,
) -> Result<Box<dyn Read + 's>, Error> {
    let (share, (sender, news)) = (options.share.unwrap_or((1, 1)), channel());
    if !(1..=share.1).contains(&share.0) {
        return Err(Error::new("--share is K/N, with K from 1 to N"));
    }
    let link = Link::connect(nats.server(), move |news| _ = sender.send(news));
    let link = link.map_err(|why| Error::new(format_args!("cannot use {}: {why}", nats.server().name())))?;
    let positions = (link.positions.0.saturating_sub(1), Some(link.positions.1).filter(|_| !options.follow));
    link.read(ALL_SUBJECTS.into(), positions.0);
    Ok(Box::new(Stream {
        _link: link,
        news: Beat::new(news),
        protocol,
        share,
        latest: FxHashMap::default(),
        known: Default::default(),
        positions,
        lines: Cursor::default(),
        idle,
    }))
}
