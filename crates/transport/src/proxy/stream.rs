//! Bodies on their way through the proxy.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};

use super::{Court, Exchange, Ruling, Side, Sight};
use crate::events::{Splitter, data};
use crate::web::{Body, Failure, MAX_MESSAGE_BYTES, explained};

/// Tells of the end of an exchange when it is dropped. Unless the server has got to its end, the client has left.
pub struct Closer {
    pub court: Court,
    pub exchange: Arc<Exchange>,
    pub by: Side,
    pub trouble: Option<String>,
}

impl Closer {
    pub fn break_off(&mut self, why: String) {
        Arc::make_mut(&mut self.exchange).status = Some(502);
        (self.by, self.trouble) = (Side::Server, Some(why));
    }

    pub fn show(&self, from: Side, sight: Sight) -> Ruling {
        let (court, ruling) = (self.court.clone(), self.court.show(from, sight, Some(&self.exchange)));
        if court.waits {
            // A task that yields comes after those that pass the message on.
            tokio::spawn(async move {
                tokio::task::yield_now().await;
                court.catch_up();
            });
        }
        ruling
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.court.show(self.by, Sight::Closed(self.trouble.take()), Some(&self.exchange));
    }
}

/// All of it; or, if it is too large, a body that still has all of it.
pub async fn gathered(mut body: Incoming) -> Result<Result<Bytes, Body>, String> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame.map_err(|error| explained(&error))?.into_data().unwrap_or_default());
        if bytes.len() > MAX_MESSAGE_BYTES {
            let chunks = stream::iter([Ok(Bytes::from(bytes))]).chain(body.into_data_stream());
            return Ok(Err(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk?)))).boxed_unsync()));
        }
    }
    Ok(Ok(bytes.into()))
}

struct Events {
    body: Incoming,
    splitter: Splitter,
    closer: Closer,
    /// Within an event that is too large, whether it passes.
    rest_passes: Option<bool>,
    is_over: bool,
}

impl Events {
    /// Each event goes on as soon as it is whole.
    async fn next(&mut self) -> Option<Result<Bytes, Failure>> {
        while !self.is_over {
            let (event, is_cut) = match self.splitter.next_event() {
                Some(event) => (event, false),
                None if self.splitter.buffer.len() > MAX_MESSAGE_BYTES => {
                    (self.splitter.scanned_part(), true)
                }
                None => match self.body.frame().await {
                    Some(Ok(frame)) => {
                        self.splitter.buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
                        continue;
                    }
                    Some(Err(error)) => {
                        self.closer.break_off(explained(&error));
                        self.is_over = true;
                        return Some(Err(error.into()));
                    }
                    None => {
                        (self.closer.by, self.is_over) = (Side::Server, true);
                        (self.splitter.scanned_part(), false)
                    }
                },
            };
            let ruling = match (self.rest_passes, is_cut) {
                (Some(true), _) => Ruling::Pass,
                (Some(false), _) => Ruling::Drop,
                (_, true) => self.closer.show(Side::Server, Sight::TooLarge(Bytes::new())),
                _ if let Some(message) = data(&event) => {
                    self.closer.show(Side::Server, Sight::Message(message.into()))
                }
                _ => Ruling::Pass,
            };
            self.rest_passes = is_cut.then_some(matches!(ruling, Ruling::Pass));
            match ruling {
                Ruling::Pass => return Some(Ok(event)),
                Ruling::Replace(text) => {
                    (self.closer.by, self.is_over) = (Side::Server, true);
                    return Some(Ok(format!("data: {text}\n\n").into()));
                }
                Ruling::Drop | Ruling::Answer(_) => {}
            }
        }
        None
    }
}

pub fn judged_events(body: Incoming, closer: Closer) -> Body {
    let events = Events { body, splitter: Splitter::default(), closer, rest_passes: None, is_over: false };
    let frames =
        stream::unfold(events, |mut events| async { Some((events.next().await?.map(Frame::data), events)) });
    BodyExt::boxed_unsync(StreamBody::new(frames))
}
