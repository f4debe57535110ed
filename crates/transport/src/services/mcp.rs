//! Calls the tools of an MCP server, over HTTP or as a child process, by whichever revision it speaks.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdout, Command};
use tokio::sync::{mpsc, oneshot, watch};

use super::rpc::{Endpoint, request, result};
use super::{Call, Outcome, cancellation, joined_texts};
use crate::background::within;
use crate::web::MAX_MESSAGE_BYTES;

const STATELESS: &str = "2026-07-28";
const WITH_SESSION: &str = "2025-11-25";

const HANDSHAKE_SECONDS: u64 = 30;
const CALL_SECONDS: u64 = 3600;

/// By id. `None` once the process has ended.
type Waiting = Arc<Mutex<Option<HashMap<String, oneshot::Sender<Json>>>>>;

enum Channel {
    Http(Arc<Endpoint>),
    Pipes(mpsc::UnboundedSender<String>, Waiting),
}

struct Connection {
    channel: Channel,
    version: String,
    session: Option<String>,
}

pub struct Server {
    endpoint: Option<Arc<Endpoint>>,
    command: Vec<String>,
    /// Made anew after it has failed.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

async fn listen(output: ChildStdout, lines: mpsc::WeakUnboundedSender<String>, waiting: Waiting) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await.is_ok()
        && line.ends_with(b"\n")
    {
        let message: Json = serde_json::from_slice(&std::mem::take(&mut line)).unwrap_or_default();
        if message["method"].is_null() {
            let caller = waiting
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .as_mut()
                .and_then(|all| all.remove(&message["id"].to_string()));
            caller.map(|caller| caller.send(message));
        } else if let Some((id, lines)) = message.get("id").zip(lines.upgrade()) {
            let (key, value) = if message["method"] == "ping" {
                ("result", json!({}))
            } else {
                ("error", json!({"code": -32601, "message": "Method not found"}))
            };
            let _it_may_have_ended =
                lines.send(format!("{}\n", json!({"jsonrpc": "2.0", "id": id, key: value})));
        }
    }
    waiting.lock().unwrap_or_else(PoisonError::into_inner).take();
}

fn spawned(command: &[String]) -> Result<Channel, String> {
    let child = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let mut child = child.map_err(|error| format!("cannot start `{}`: {error}", command[0]))?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let ((lines, mut queue), waiting) =
        (mpsc::unbounded_channel::<String>(), Arc::new(Mutex::new(Some(HashMap::new()))));
    tokio::spawn(listen(output, lines.downgrade(), waiting.clone()));
    tokio::spawn(async move {
        while let Some(line) = queue.recv().await
            && input.write_all(line.as_bytes()).await.is_ok()
        {}
        drop(input);
        within(5, child.wait()).await
    });
    Ok(Channel::Pipes(lines, waiting))
}

impl Connection {
    fn request(&self, method: &str, mut params: Json) -> Json {
        if self.version == STATELESS {
            params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}});
        }
        request(method, params)
    }

    /// Gives the response, and the session that it names.
    async fn send(&self, message: &Json) -> Result<(Json, Option<String>), String> {
        let (lines, waiting) = match &self.channel {
            Channel::Pipes(lines, waiting) => (lines, waiting),
            Channel::Http(endpoint) => {
                let headers = [
                    ("mcp-protocol-version", Some(&*self.version)),
                    ("mcp-session-id", self.session.as_deref()),
                    ("mcp-method", message["method"].as_str()),
                    ("mcp-name", message["params"]["name"].as_str()),
                ];
                let (response, headers) = endpoint
                    .post(
                        message,
                        &Vec::from_iter(headers.into_iter().filter_map(|(name, value)| Some((name, value?)))),
                    )
                    .await?;
                return Ok((
                    response,
                    headers.get("mcp-session-id").and_then(|own| own.to_str().ok()).map(String::from),
                ));
            }
        };
        let ((caller, response), ended) = (oneshot::channel(), || "its process has ended".to_owned());
        match (
            message.get("id"),
            waiting.lock().unwrap_or_else(PoisonError::into_inner).as_mut().ok_or_else(ended)?,
        ) {
            (Some(id), all) => {
                all.retain(|_, own| !own.is_closed());
                all.insert(id.to_string(), caller);
            }
            (None, _) => _ = caller.send(Json::Null),
        }
        lines.send(format!("{message}\n")).map_err(|_| ended())?;
        Ok((response.await.map_err(|_| ended())?, None))
    }

    async fn notify(&self, method: &str, params: Json) -> Result<(), String> {
        within(HANDSHAKE_SECONDS, self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params})))
            .await
            .map(drop)
    }

    async fn open(channel: Channel) -> Result<Self, String> {
        let mut own = Self { channel, version: STATELESS.into(), session: None };
        let found = within(HANDSHAKE_SECONDS, own.send(&own.request("server/discover", json!({})))).await;
        if found.is_ok_and(|(found, _)| {
            found["result"]["supportedVersions"].as_array().is_some_and(|all| all.contains(&STATELESS.into()))
        }) {
            return Ok(own);
        }
        own.version = WITH_SESSION.into();
        let greeting = json!({"protocolVersion": WITH_SESSION, "capabilities": {}, "clientInfo": {"name": "colloquy", "version": env!("CARGO_PKG_VERSION")}});
        let (welcome, session) =
            within(HANDSHAKE_SECONDS, own.send(&own.request("initialize", greeting))).await?;
        (own.version, own.session) =
            (result(welcome)?["protocolVersion"].as_str().unwrap_or(WITH_SESSION).into(), session);
        own.notify("notifications/initialized", json!({})).await.map(|()| own)
    }
}

impl Server {
    pub fn new(route: &[String]) -> Result<Self, String> {
        let endpoint = route[0].contains("://").then(|| Endpoint::new(route).map(Arc::new)).transpose()?;
        Ok(Self { endpoint, command: route.into(), connection: None.into() })
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut known = self.connection.lock().await;
        if let Some(connection) = &*known {
            return Ok(connection.clone());
        }
        let channel =
            self.endpoint.clone().map_or_else(|| spawned(&self.command), |own| Ok(Channel::Http(own)))?;
        Ok(known.insert(Connection::open(channel).await?.into()).clone())
    }

    pub async fn call(&self, call: &Call, cancel: watch::Receiver<bool>) -> Result<Outcome, String> {
        let connection = self.connection().await?;
        let message = connection.request("tools/call", json!({"name": call.act, "arguments": call.fields}));
        let response = tokio::select! {
            response = within(CALL_SECONDS, connection.send(&message)) => response,
            () = cancellation(cancel) => {
                // Stateless HTTP cancels by closing the stream.
                if connection.version != STATELESS || self.endpoint.is_none() {
                    connection.notify("notifications/cancelled", json!({"requestId": message["id"]})).await?;
                }
                return Ok(Outcome { state: "canceled", ..Outcome::default() });
            }
        };
        if !matches!(&response, Ok((own, _)) if own["id"] == message["id"]) {
            self.connection.lock().await.take_if(|known| Arc::ptr_eq(known, &connection));
        }
        let mut result = result(response?.0)?;
        if result["resultType"] == "input_required" {
            return Err("the tool asks for input, which an agent cannot give it".into());
        }
        let (state, text) = (
            if result["isError"] == true { "failed" } else { "completed" },
            joined_texts(result["content"].as_array().into_iter().flatten()),
        );
        Ok(Outcome { state, text, data: result.get_mut("structuredContent").map(Json::take), thread: None })
    }
}
