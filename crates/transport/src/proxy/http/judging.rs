//! Shows the court one exchange: its headers, its messages, each event of its stream, and its end.

use std::sync::Arc;

use tokio::io::{AsyncBufRead, AsyncWrite};

use super::body::{Break, Incoming, Outgoing};
use super::head::Fields;
use crate::events::{Splitter, message};
use crate::proxy::{Bytes, Court, Exchange, Ruling, Side, Sight};
use crate::web::MAX_MESSAGE_BYTES;

const SHOWN_HEADERS: [&str; 5] =
    ["mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name", "a2a-version"];

/// Tells of the end of an exchange when it is dropped. Unless the server has got to its end, the client has left.
pub struct Hearing<'a> {
    court: &'a Court,
    exchange: Arc<Exchange>,
    pub closed_by: Side,
    pub trouble: Option<String>,
}

impl<'a> Hearing<'a> {
    pub fn new(court: &'a Court, number: u64) -> Self {
        let exchange = Arc::new(Exchange { number, status: None, headers: Vec::new() });
        Self { court, exchange, closed_by: Side::Client, trouble: None }
    }

    /// Of several headers with one name, the first counts.
    pub fn note(&mut self, status: Option<u16>, fields: &Fields) {
        let exchange = Arc::make_mut(&mut self.exchange);
        exchange.status = status;
        for name in SHOWN_HEADERS {
            if exchange.headers.iter().all(|(known, _)| *known != name) {
                exchange.headers.extend(fields.first(name).map(|value| (name, value.into())));
            }
        }
    }

    pub fn break_off(&mut self, why: impl ToString) {
        Arc::make_mut(&mut self.exchange).status = Some(502);
        (self.closed_by, self.trouble) = (Side::Server, Some(why.to_string()));
    }

    pub fn show(&self, from: Side, sight: Sight) -> Ruling {
        self.court.show(from, sight, Some(&self.exchange))
    }

    pub fn show_body(&self, from: Side, gathered: &[u8]) -> Ruling {
        match gathered.len() {
            0 => Ruling::Pass,
            1..=MAX_MESSAGE_BYTES => self.show(from, Sight::Message(Bytes::copy_from_slice(gathered))),
            _ => self.show(from, Sight::TooLarge(Bytes::new())),
        }
    }

    /// Each event goes on as soon as it is whole.
    pub async fn send_events(
        &mut self,
        response: &mut Outgoing,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Break> {
        // Within an event that is too large, whether it passes.
        let (mut splitter, mut rest_passes) = (Splitter::default(), None);
        while self.closed_by != Side::Server {
            let (event, is_cut) = match splitter.next_event() {
                Some(event) => (event, false),
                None if splitter.buffer.len() > MAX_MESSAGE_BYTES => (splitter.scanned_part(), true),
                None if body.is_ended => {
                    self.closed_by = Side::Server;
                    (splitter.scanned_part(), false)
                }
                None => {
                    response.flush(output).await?;
                    self.court.catch_up();
                    body.read(&mut splitter.buffer).await.map_err(Break::Sender)?;
                    continue;
                }
            };
            let ruling = match (rest_passes, is_cut) {
                (Some(true), _) => Ruling::Pass,
                (Some(false), _) => Ruling::Drop,
                (_, true) => self.show(Side::Server, Sight::TooLarge(Bytes::new())),
                _ => message(&event)
                    .map_or(Ruling::Pass, |own| self.show(Side::Server, Sight::Message(own.into()))),
            };
            rest_passes = is_cut.then_some(matches!(ruling, Ruling::Pass));
            match ruling {
                Ruling::Pass => response.add(&event, false),
                Ruling::Replace(text) => {
                    self.closed_by = Side::Server;
                    response.add(format!("data: {text}\n\n").as_bytes(), false);
                }
                Ruling::Drop | Ruling::Answer(_) => {}
            }
        }
        response.add(&[], true);
        response.flush(output).await
    }
}

impl Drop for Hearing<'_> {
    fn drop(&mut self) {
        let trouble = self.trouble.take();
        self.show(self.closed_by, Sight::Closed(trouble));
    }
}
