//! Stands before one HTTP server. Whatever a request names as its host, it goes to that server and nowhere else.
//!
//! `httparse` reads the heads, and the bodies are framed here. Passing a call through hyper's server and client
//! adds over a tenth to the SDK's time for it, which is all that the guard may cost.

mod body;
mod head;
mod judging;
mod link;
mod relay;
mod reply;
mod server;
mod upstream;

use std::net::SocketAddr;
use std::sync::Arc;

use hyper::StatusCode;
use relay::Relay;
use server::{Client, Service, Stop};
use upstream::Upstream;

use super::{Court, Ruling, Side, Sight};
use crate::background::{Background, roaming};
use crate::web;

const MOST_CONNECTIONS: usize = 10_000;

pub struct HttpProxy {
    /// It waits for the clients' sockets.
    front: Background,
    /// It waits for the upstream's. One thread for both would be woken for a response's head on the core where it has
    /// sent the request, and hold up the server that is about to write the body there.
    back: Background,
    court: Court,
}

struct Metrics(Court);

impl Service for Metrics {
    async fn answer(&self, _: &mut Client<'_, '_>) -> Result<(), Stop> {
        Err(match self.0.show(Side::Client, Sight::Scrape, None) {
            Ruling::Answer(text) => Stop::Answer {
                status: StatusCode::OK,
                kind: "text/plain; version=0.0.4; charset=utf-8",
                text,
            },
            _ => Stop::refusal(StatusCode::SERVICE_UNAVAILABLE, "the guard is stopping"),
        })
    }
}

impl HttpProxy {
    pub fn new(court: Court) -> Result<Self, String> {
        let thread = || Background::with_stack(court.stack_bytes);
        Ok(Self { front: thread()?, back: thread()?, court })
    }

    /// Gives the address that it has got.
    pub fn relay(&self, address: SocketAddr, upstream: &str) -> Result<SocketAddr, String> {
        let url = web::url(upstream).map_err(|why| format!("--upstream: {why}"))?;
        // See `Link::is_silent`.
        let thread = if url.scheme_str() == Some("https") { &self.front } else { &self.back };
        let upstream = Upstream::new(url, thread.tasks())?;
        let (court, is_local) = (self.court.clone(), address.ip().is_loopback());
        let relay = Arc::new(Relay { court, upstream, is_local, exchanges: 0.into() });
        let tidied = relay.clone();
        self.back.spawn(async move { tidied.upstream.close_idle_links().await });
        self.listen(address, relay)
    }

    pub fn serve_metrics(&self, address: SocketAddr) -> Result<SocketAddr, String> {
        self.listen(address, Arc::new(Metrics(self.court.clone())))
    }

    fn listen(&self, address: SocketAddr, service: Arc<impl Service>) -> Result<SocketAddr, String> {
        let listening = web::listen(&self.front, (address, MOST_CONNECTIONS), move |stream, _| {
            let service = service.clone();
            roaming(async move { server::serve(stream, &*service).await })
        });
        listening.map_err(|why| format!("cannot listen at {address}: {why}"))
    }
}
