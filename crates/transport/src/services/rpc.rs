//! JSON-RPC over HTTP, whose answer is one object or a stream of events.

use http_body_util::BodyExt;
use hyper::{HeaderMap, Request, Uri};
use serde_json::{Value as Json, json};

use crate::events::{Splitter, data, is_stream};
use crate::web::{self, Client, MAX_MESSAGE_BYTES, explained};

pub struct Endpoint {
    url: Uri,
    client: Client,
    token: Option<String>,
}

pub fn request(method: &str, params: Json) -> Json {
    json!({"jsonrpc": "2.0", "id": fastrand::u64(1..1 << 53), "method": method, "params": params})
}

pub fn is_response_to(request: &Json, message: &Json) -> bool {
    message["method"].is_null()
        && (message["id"] == request["id"] || message["id"].is_null() && message["error"].is_object())
}

/// Its result, or its error as a text.
pub fn result(mut response: Json) -> Result<Json, String> {
    match response["error"].take() {
        Json::Null => Ok(response["result"].take()),
        error => Err(format!("{} (error {})", error["message"].as_str().unwrap_or(""), error["code"])),
    }
}

impl Endpoint {
    /// From its address, and perhaps the name of an environment variable that has a bearer token.
    pub fn new(route: &[String]) -> Result<Self, String> {
        let ([url] | [url, _]) = route else {
            return Err("expected an address, and at most the name of a variable".into());
        };
        let token = route
            .get(1)
            .map(|name| std::env::var(name).map_err(|_| format!("the environment has no `{name}`")));
        let url = web::url(url)?;
        Ok(Self { client: web::client(&url)?, url, token: token.transpose()? })
    }

    /// The response is `null` for a notification.
    pub async fn post(&self, message: &Json, headers: &[(&str, &str)]) -> Result<(Json, HeaderMap), String> {
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        let usual = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        let all = usual
            .into_iter()
            .chain(headers.iter().copied())
            .chain(bearer.as_deref().map(|own| ("authorization", own)));
        let request =
            all.fold(Request::post(&self.url), |request, (name, value)| request.header(name, value));
        let request = request.body(message.to_string().into()).map_err(|error| error.to_string())?;
        let (head, mut body) =
            self.client.request(request).await.map_err(|error| explained(&error))?.into_parts();
        if message["id"].is_null() && head.status.is_success() {
            return Ok((Json::Null, head.headers));
        }
        let has_events = head.headers.get("content-type").is_some_and(|own| is_stream(own.as_bytes()));
        let (mut splitter, found) = (Splitter::default(), |bytes: &[u8]| {
            serde_json::from_slice(bytes).ok().filter(|own| is_response_to(message, own))
        });
        while let Some(frame) = body.frame().await.filter(|_| splitter.buffer.len() <= MAX_MESSAGE_BYTES) {
            splitter.buffer.extend_from_slice(
                &frame.map_err(|error| explained(&error))?.into_data().unwrap_or_default(),
            );
            let mut events = std::iter::from_fn(|| has_events.then(|| splitter.next_event())?);
            if let Some(response) = events.find_map(|event| found(&data(&event)?)) {
                return Ok((response, head.headers));
            }
        }
        let response = found(&splitter.buffer)
            .ok_or_else(|| format!("its answer, {}, has no response of at most 16 MiB", head.status))?;
        Ok((response, head.headers))
    }
}
