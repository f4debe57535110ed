//! Calls A2A agents and MCP tools.

mod a2a;
mod mcp;
mod rpc;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json};
use tokio::sync::watch;

use crate::background::Background;

/// With more calls than this under way, further ones wait.
const MOST_AT_ONCE: usize = 256;

pub struct Call {
    pub number: u64,
    /// `a2a` or `mcp`, and what `via` has been given.
    pub route: Vec<String>,
    pub act: String,
    pub fields: Map<String, Json>,
    /// What the latest outcome in its conversation has left.
    pub thread: Option<String>,
}

#[derive(Default)]
pub struct Outcome {
    /// `completed`, `input_required`, `failed` or `canceled`.
    pub state: &'static str,
    pub text: String,
    pub data: Option<Json>,
    pub thread: Option<String>,
}

enum Service {
    A2a(a2a::Agent),
    Mcp(mcp::Server),
}

pub struct Services {
    background: Background,
    known: HashMap<Vec<String>, Arc<Service>>,
    cancels: HashMap<u64, watch::Sender<bool>>,
    room: Arc<tokio::sync::Semaphore>,
    tell: Arc<dyn Fn(u64, Result<Outcome, String>) + Send + Sync>,
}

/// Ends when the call is cancelled.
async fn cancellation(mut signal: watch::Receiver<bool>) {
    let _or_nobody_waits_any_more = signal.wait_for(|is_cancelled| *is_cancelled).await;
}

fn joined_texts<'j>(parts: impl Iterator<Item = &'j Json>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}

impl Services {
    /// An error is a call that got no proper answer.
    pub fn new(tell: impl Fn(u64, Result<Outcome, String>) + Send + Sync + 'static) -> Result<Self, String> {
        let (known, cancels, room) =
            (HashMap::new(), HashMap::new(), tokio::sync::Semaphore::new(MOST_AT_ONCE).into());
        Ok(Self { background: Background::start()?, known, cancels, room, tell: Arc::new(tell) })
    }

    /// Reaches nothing yet.
    pub fn add(&mut self, route: &[String]) -> Result<(), String> {
        let service = match route {
            [kind, rest @ ..] if kind == "a2a" => Service::A2a(a2a::Agent::new(rpc::Endpoint::new(rest)?)),
            _ => Service::Mcp(mcp::Server::new(&route[1..])?),
        };
        self.known.entry(route.into()).or_insert(service.into());
        Ok(())
    }

    pub fn call(&mut self, call: Call) {
        let Some(service) = self.known.get(&call.route).cloned() else {
            return (self.tell)(call.number, Err("the system no longer has this service".into()));
        };
        let ((cancel, signal), tell, room) = (watch::channel(false), self.tell.clone(), self.room.clone());
        self.cancels.retain(|_, own| !own.is_closed());
        self.cancels.insert(call.number, cancel);
        self.background.spawn(async move {
            let _turn = room.acquire().await;
            let outcome = match &*service {
                Service::A2a(agent) => agent.send(&call, signal).await,
                Service::Mcp(server) => server.call(&call, signal).await,
            };
            tell(call.number, outcome);
        });
    }

    pub fn cancel(&mut self, number: u64) {
        self.cancels.get(&number).map(|cancel| cancel.send(true));
    }
}
