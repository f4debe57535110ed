//! Carries one request to the upstream, as far as the court lets it pass.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use hyper::StatusCode;
use hyper::http::uri::Authority;

use super::body::{Break, Outgoing};
use super::head::{Framing, Request};
use super::judging::Hearing;
use super::link::Link;
use super::reply::Call;
use super::server::{Client, Service, Stop};
use super::upstream::Upstream;
use crate::proxy::{Court, Ruling, Side};
use crate::web::MAX_MESSAGE_BYTES;

pub struct Relay {
    pub court: Court,
    pub upstream: Upstream,
    pub is_local: bool,
    pub exchanges: AtomicU64,
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost")
        || host.host().trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Call<'_> {
    /// What is to go on of the request's body, as far as it has been read.
    async fn judged_request(&mut self, client: &mut Client<'_, '_>) -> Result<Vec<u8>, Stop> {
        client.invite_body().await?;
        let body = client.patience.limit(client.body.gather()).await.map_err(|why| {
            let why = self.hearing.trouble.insert(why.to_string());
            Stop::refusal(StatusCode::BAD_REQUEST, format_args!("its body cannot be read: {why}"))
        })?;
        self.shown = body.len();
        match self.hearing.show_body(Side::Client, &body) {
            Ruling::Pass => Ok(body),
            _ if body.len() > MAX_MESSAGE_BYTES => {
                Err(Stop::refusal(StatusCode::PAYLOAD_TOO_LARGE, "it is larger than the limit of 16 MiB"))
            }
            Ruling::Replace(text) => Ok(text.into()),
            Ruling::Answer(text) => Err(Stop::error_of_protocol(text)),
            Ruling::Drop => Err(Stop::refusal(StatusCode::BAD_REQUEST, "the guard has refused this message")),
        }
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
        Ok((Call { hearing, upstream: &self.upstream, host, is_card, shown: 0 }, head))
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
            received = call.receive(method, &mut link.input, client.responder) => received?,
        };
        if is_sent && may_go_on {
            self.upstream.keep(link);
        }
        drop(call);
        self.court.catch_up();
        Ok(())
    }
}
