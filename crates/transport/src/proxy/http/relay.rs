//! Carries one request to the upstream and its response back, as far as the court lets them pass.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use hyper::StatusCode;
use hyper::http::uri::Authority;
use tokio::io::{AsyncBufRead, AsyncWriteExt};

use super::body::{Break, Incoming, Outgoing};
use super::head::{Framing, Request, Response, read_final_head};
use super::judging::Hearing;
use super::server::{Client, PATIENCE_SECONDS, Responder, Service, Stop};
use super::upstream::{Link, Upstream};
use crate::background::within;
use crate::events::is_stream;
use crate::proxy::{Court, Ruling, Side, Sight};
use crate::web::MAX_MESSAGE_BYTES;

pub struct Relay {
    pub court: Court,
    pub upstream: Upstream,
    pub is_local: bool,
    pub exchanges: AtomicU64,
}

/// What a request leaves for its response to go by.
struct Call<'a> {
    hearing: Hearing<'a>,
    /// The name by which the client knows the proxy.
    host: Authority,
    is_card: bool,
    /// How much of its body has been shown.
    shown: usize,
}

fn error_of_protocol(text: String) -> Stop {
    Stop::Answer { status: StatusCode::OK, kind: "application/json", text }
}

/// For what the upstream has sent.
fn passing(ruling: Ruling) -> Result<(), Stop> {
    match ruling {
        Ruling::Pass => Ok(()),
        Ruling::Replace(text) => Err(error_of_protocol(text)),
        _ => Err(Stop::refusal(StatusCode::BAD_GATEWAY, "the guard has refused the upstream's response")),
    }
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost")
        || host.host().trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Call<'_> {
    fn failure(&mut self, why: impl ToString) -> Stop {
        self.hearing.break_off(why);
        Stop::refusal(StatusCode::BAD_GATEWAY, "the guard cannot reach its upstream, or has lost it")
    }

    /// What is to go on of the request's body, as far as it has been read.
    async fn judged_request(&mut self, client: &mut Client<'_, '_>) -> Result<Vec<u8>, Stop> {
        if client.request.fields.lists("expect", "100-continue") && !client.request.is_old {
            client
                .responder
                .output
                .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")
                .await
                .map_err(|_| Stop::Lost)?;
        }
        let body = within(PATIENCE_SECONDS, client.body.gather()).await.map_err(|why| {
            let why = self.hearing.trouble.insert(why);
            Stop::refusal(StatusCode::BAD_REQUEST, format_args!("its body cannot be read: {why}"))
        })?;
        self.shown = body.len();
        match self.hearing.show_body(Side::Client, &body) {
            Ruling::Pass => Ok(body),
            _ if body.len() > MAX_MESSAGE_BYTES => {
                Err(Stop::refusal(StatusCode::PAYLOAD_TOO_LARGE, "it is larger than the limit of 16 MiB"))
            }
            Ruling::Replace(text) => Ok(text.into()),
            Ruling::Answer(text) => Err(error_of_protocol(text)),
            Ruling::Drop => Err(Stop::refusal(StatusCode::BAD_REQUEST, "the guard has refused this message")),
        }
    }

    async fn judged_response(
        &mut self,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
    ) -> Result<Vec<u8>, Stop> {
        let bytes = body.gather().await.map_err(|why| self.failure(why))?;
        self.hearing.closed_by = Side::Server;
        passing(self.hearing.show_body(Side::Server, &bytes)).map(|()| bytes)
    }
}

impl Relay {
    /// Gives the head that goes on, still without its end.
    fn admit(&self, request: &Request) -> Result<(Call<'_>, Outgoing), Stop> {
        let host = request.fields.first("host").and_then(|host| host.parse::<Authority>().ok());
        // The upstream no longer sees the name by which a web page has got here.
        let host = host.filter(|host| !self.is_local || is_loopback(host)).ok_or_else(|| {
            Stop::refusal(StatusCode::MISDIRECTED_REQUEST, "this guard answers only to a loopback name")
        })?;
        let target = self.upstream.target(request.line.target).filter(|_| request.line.method != "CONNECT");
        let target = target
            .ok_or_else(|| Stop::refusal(StatusCode::BAD_REQUEST, "this is no request for the upstream"))?;
        let mut head = Outgoing::new([request.line.method, &target, "HTTP/1.1"]);
        head.field("host", self.upstream.host());
        head.field("accept-encoding", "identity");
        for (name, value) in request.fields.except(&["host", "accept-encoding", "content-length", "expect"]) {
            head.field(name, value);
        }
        let mut hearing = Hearing::new(&self.court, self.exchanges.fetch_add(1, Ordering::Relaxed) + 1);
        hearing.note(None, &request.fields);
        let is_card = target.split('?').next().is_some_and(|path| path.contains("/.well-known/agent"));
        Ok((Call { hearing, host, is_card, shown: 0 }, head))
    }

    /// If nothing can be refused, the server may work on the head while the client is still writing the body.
    async fn sent_ahead(&self, head: &mut Outgoing, client: &Client<'_, '_>) -> Option<Link> {
        let has_message =
            client.request.line.method == "POST" && matches!(client.body.framing, Framing::Length(1..));
        let is_free = has_message && !self.court.waits;
        let mut link = is_free.then(|| self.upstream.idle_link())??;
        head.end_head(client.body.framing);
        let _reading_will_fail_too = head.flush(&mut link.output).await;
        Some(link)
    }

    /// The head that goes on, still without its end.
    fn reply(&self, call: &Call, response: &Response) -> Outgoing {
        let (status, fields) = (response.line.status, &response.fields);
        let mut reply = Outgoing::new(["HTTP/1.1", &status.to_string(), response.line.reason]);
        // In an answer to HEAD, and in a 304, the length is that of the body which is left out.
        let keeps_length = response.framing == Framing::NoBody && status != 204;
        for (name, value) in fields.except(if keeps_length { &[] } else { &["content-length"] }) {
            match name.eq_ignore_ascii_case("location").then(|| str::from_utf8(value)) {
                Some(Ok(address)) => reply.field(name, self.upstream.readdressed(address, &call.host)),
                _ => reply.field(name, value),
            }
        }
        if fields.first("date").is_none() {
            reply.date();
        }
        reply
    }

    async fn respond(
        &self,
        call: &mut Call<'_>,
        response: &Response<'_>,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
        responder: &mut Responder<'_>,
    ) -> Result<(), Stop> {
        let mut reply = self.reply(call, response);
        let (fields, has_body) = (&response.fields, response.framing != Framing::NoBody);
        let is_answer = (1..=MAX_MESSAGE_BYTES).contains(&call.shown);
        let has_events =
            call.shown <= MAX_MESSAGE_BYTES && has_body && fields.items("content-type").any(is_stream);
        let is_plain = !has_body
            || fields
                .items("content-encoding")
                .all(|own| own.is_empty() || own.eq_ignore_ascii_case(b"identity"));
        if !is_plain && (is_answer || has_events) {
            call.hearing.closed_by = Side::Server;
            passing(call.hearing.show(Side::Server, Sight::Compressed))?;
        }
        let sent = if is_plain && has_events {
            responder.end_head(&mut reply, Framing::Chunks);
            call.hearing.send_events(&mut reply, body, &mut responder.output).await
        } else {
            let taken = match () {
                _ if !is_plain => Vec::new(),
                _ if is_answer => call.judged_response(body).await?,
                _ if call.is_card => {
                    let card = body.gather().await.map_err(|why| call.failure(why))?;
                    let text = str::from_utf8(&card).ok().filter(|_| body.is_ended);
                    text.map(|own| self.upstream.readdressed(own, &call.host).into()).unwrap_or(card)
                }
                _ => Vec::new(),
            };
            responder.end_head(&mut reply, body.onward_framing(&taken));
            reply.send(taken, body, &mut responder.output).await
        };
        if let Err(Break::Sender(why)) = &sent {
            call.hearing.break_off(why);
        }
        sent.map_err(|_| Stop::Lost)
    }

    /// Says whether another response may follow on the same connection.
    async fn receive(
        &self,
        call: &mut Call<'_>,
        method: &str,
        input: &mut (impl AsyncBufRead + Unpin),
        responder: &mut Responder<'_>,
    ) -> Result<bool, Stop> {
        let head = read_final_head(input).await.map_err(|why| call.failure(why))?;
        let response = Response::parse(&head, method).map_err(|why| call.failure(why))?;
        call.hearing.note(Some(response.line.status), &response.fields);
        if method == "DELETE" && response.line.status < 300 {
            call.hearing.show(Side::Server, Sight::SessionEnded);
        }
        let mut body = Incoming::new(input, response.framing);
        self.respond(call, &response, &mut body, responder).await?;
        Ok(body.is_ended && !response.is_last)
    }
}

impl Service for Relay {
    async fn answer(&self, client: &mut Client<'_, '_>) -> Result<(), Stop> {
        let (mut call, mut request) = self.admit(&client.request)?;
        let ahead = self.sent_ahead(&mut request, client).await;
        let taken = call.judged_request(client).await?;
        client.close_if_unread();
        let mut link = match ahead {
            Some(link) => link,
            None => {
                request.end_head(client.body.onward_framing(&taken));
                self.upstream.link().await.map_err(|why| call.failure(why))?
            }
        };
        // A server may answer before it has the whole request, and then read on or not.
        let (method, mut is_sent) = (client.request.line.method, false);
        let sending = async {
            match request.send(taken, &mut client.body, &mut link.output).await {
                Err(Break::Sender(why)) => return Some(why.to_string()),
                sent => is_sent = sent.is_ok(),
            }
            self.court.catch_up();
            client.body.sender_leaves().await;
            None
        };
        let may_go_on = tokio::select! {
            biased;
            trouble = sending => {
                call.hearing.trouble = trouble;
                return Err(Stop::Lost);
            }
            received = self.receive(&mut call, method, &mut link.input, client.responder) => received?,
        };
        if is_sent && may_go_on {
            self.upstream.keep(link);
        }
        drop(call);
        self.court.catch_up();
        Ok(())
    }
}
