//! Carries the upstream's response back, as far as the court lets it pass.

use hyper::StatusCode;
use hyper::http::uri::Authority;
use tokio::io::AsyncBufRead;

use super::body::{Break, Incoming, Outgoing};
use super::head::{Framing, Response, read_final_head};
use super::judging::Hearing;
use super::server::{Responder, Stop};
use super::upstream::Upstream;
use crate::events::is_stream;
use crate::proxy::{Ruling, Side, Sight};
use crate::web::MAX_MESSAGE_BYTES;

/// What a request leaves for its response to go by.
pub struct Call<'a> {
    pub hearing: Hearing<'a>,
    pub upstream: &'a Upstream,
    /// The name by which the client knows the proxy.
    pub host: Authority,
    pub is_card: bool,
    /// How much of its body has been shown.
    pub shown: usize,
}

fn passing(ruling: Ruling) -> Result<(), Stop> {
    match ruling {
        Ruling::Pass => Ok(()),
        Ruling::Replace(text) => Err(Stop::error_of_protocol(text)),
        _ => Err(Stop::refusal(StatusCode::BAD_GATEWAY, "the guard has refused the upstream's response")),
    }
}

impl Call<'_> {
    pub fn failure(&mut self, why: impl ToString) -> Stop {
        self.hearing.break_off(why);
        Stop::refusal(StatusCode::BAD_GATEWAY, "the guard cannot reach its upstream, or has lost it")
    }

    async fn judged_response(
        &mut self,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
    ) -> Result<Vec<u8>, Stop> {
        let bytes = body.gather().await.map_err(|why| self.failure(why))?;
        self.hearing.closed_by = Side::Server;
        passing(self.hearing.show_body(Side::Server, &bytes)).map(|()| bytes)
    }

    /// The head that goes on, still without its end.
    fn head(&self, response: &Response) -> Outgoing {
        let (status, fields) = (response.line.status, &response.fields);
        let mut reply = Outgoing::new(["HTTP/1.1", &status.to_string(), response.line.reason]);
        // In an answer to HEAD, and in a 304, the length is that of the body which is left out.
        let keeps_length = response.framing == Framing::NoBody && status != 204;
        for (name, value) in fields.except(if keeps_length { &[] } else { &["content-length"] }) {
            match name.eq_ignore_ascii_case("location").then(|| str::from_utf8(value)) {
                Some(Ok(address)) => reply.field(name, self.upstream.readdressed(address, &self.host)),
                _ => reply.field(name, value),
            }
        }
        if fields.first("date").is_none() {
            reply.date();
        }
        reply
    }

    async fn respond(
        &mut self,
        response: &Response<'_>,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
        responder: &mut Responder<'_>,
    ) -> Result<(), Stop> {
        let mut reply = self.head(response);
        let (fields, has_body) = (&response.fields, response.framing != Framing::NoBody);
        let is_answer = (1..=MAX_MESSAGE_BYTES).contains(&self.shown);
        let has_events =
            self.shown <= MAX_MESSAGE_BYTES && has_body && fields.items("content-type").any(is_stream);
        let is_identity = |coding: &[u8]| coding.is_empty() || coding.eq_ignore_ascii_case(b"identity");
        let is_plain = !has_body || fields.items("content-encoding").all(is_identity);
        if !is_plain && (is_answer || has_events) {
            self.hearing.closed_by = Side::Server;
            passing(self.hearing.show(Side::Server, Sight::Compressed))?;
        }
        let sent = if is_plain && has_events {
            responder.end_head(&mut reply, Framing::Chunks);
            self.hearing.send_events(&mut reply, body, &mut responder.output).await
        } else {
            let taken = match () {
                _ if !is_plain => Vec::new(),
                _ if is_answer => self.judged_response(body).await?,
                _ if self.is_card => {
                    let card = body.gather().await.map_err(|why| self.failure(why))?;
                    let text = str::from_utf8(&card).ok().filter(|_| body.is_ended);
                    text.map(|own| self.upstream.readdressed(own, &self.host).into()).unwrap_or(card)
                }
                _ => Vec::new(),
            };
            responder.end_head(&mut reply, body.onward_framing(&taken));
            reply.send(taken, body, &mut responder.output).await
        };
        if let Err(Break::Sender(why)) = &sent {
            self.hearing.break_off(why);
        }
        sent.map_err(|_| Stop::Lost)
    }

    /// Says whether another response may follow on the same connection.
    pub async fn receive(
        &mut self,
        method: &str,
        input: &mut (impl AsyncBufRead + Unpin),
        responder: &mut Responder<'_>,
    ) -> Result<bool, Stop> {
        let head = read_final_head(input).await.map_err(|why| self.failure(why))?;
        let response = Response::parse(&head, method).map_err(|why| self.failure(why))?;
        self.hearing.note(Some(response.line.status), &response.fields);
        if method == "DELETE" && response.line.status < 300 {
            self.hearing.show(Side::Server, Sight::SessionEnded);
        }
        let mut body = Incoming::new(input, response.framing);
        self.respond(&response, &mut body, responder).await?;
        Ok(body.is_ended && !response.is_last)
    }
}
