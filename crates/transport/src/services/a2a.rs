//! Sends a message to an A2A agent, and follows its task until that has finished or needs input.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::sync::watch::Receiver;

use super::rpc::{Endpoint, request, result};
use super::{Call, Outcome, cancellation, joined_texts};
use crate::background::within;

/// For anything but a call that blocks.
const PATIENCE_SECONDS: u64 = 600;

const NO_SUCH_METHOD: i64 = -32601;
const NO_SUCH_VERSION: i64 = -32009;

pub struct Agent {
    endpoint: Endpoint,
    /// Whether it speaks only version 0.3.
    is_old: AtomicBool,
}

fn outcome(state: &'static str, parts: Vec<&Json>, thread: Json) -> Outcome {
    let data = parts.iter().find_map(|part| part.get("data")).cloned();
    Outcome { state, text: joined_texts(parts.into_iter()), data, thread: Some(thread.to_string()) }
}

fn parts_of(holder: &Json) -> Vec<&Json> {
    holder["parts"].as_array().into_iter().flatten().collect()
}

/// `None` while it is at work.
fn outcome_of_task(task: &Json) -> Option<Outcome> {
    let state =
        task["status"]["state"].as_str()?.trim_start_matches("TASK_STATE_").to_lowercase().replace('-', "_");
    let (said, mut thread) = (parts_of(&task["status"]["message"]), json!({"contextId": task["contextId"]}));
    let made: Vec<&Json> = task["artifacts"].as_array().into_iter().flatten().flat_map(parts_of).collect();
    Some(match &*state {
        "submitted" | "working" => return None,
        "completed" => outcome("completed", if made.is_empty() { said } else { made }, thread),
        "input_required" => {
            thread["taskId"] = task["id"].clone();
            outcome("input_required", said, thread)
        }
        "canceled" => outcome("canceled", said, thread),
        _ => outcome("failed", said, thread),
    })
}

impl Agent {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, is_old: false.into() }
    }

    /// The method has its two names, and the parameters depend on whether the version is the old one.
    async fn ask(&self, methods: [&str; 2], params: impl Fn(bool) -> Json) -> Result<Json, String> {
        loop {
            let is_old = self.is_old.load(Ordering::Relaxed);
            let (message, version) =
                (request(methods[usize::from(is_old)], params(is_old)), if is_old { "0.3" } else { "1.0" });
            let (response, _) =
                within(PATIENCE_SECONDS, self.endpoint.post(&message, &[("a2a-version", version)])).await?;
            if is_old || !matches!(response["error"]["code"].as_i64(), Some(NO_SUCH_METHOD | NO_SUCH_VERSION))
            {
                return result(response);
            }
            self.is_old.store(true, Ordering::Relaxed);
        }
    }

    async fn cancel(&self, task: &Json) -> Result<Outcome, String> {
        let about = |_| json!({"id": task});
        // It may have finished first.
        let latest = match self.ask(["CancelTask", "tasks/cancel"], about).await {
            Ok(task) => task,
            Err(_) => self.ask(["GetTask", "tasks/get"], about).await?,
        };
        outcome_of_task(&latest).ok_or("it goes on with a task that has been cancelled".into())
    }

    pub async fn send(&self, call: &Call, cancel: Receiver<bool>) -> Result<Outcome, String> {
        let thread: Json =
            call.thread.as_ref().and_then(|own| serde_json::from_str(own).ok()).unwrap_or_default();
        // Only a call that blocks tells a new question from the one that it answers.
        let (resumed, id) = (thread.get("taskId"), format!("{:032x}", fastrand::u128(..)));
        let params = |is_old: bool| {
            let mut part = match Vec::from_iter(call.fields.values())[..] {
                [] => json!({"text": call.act}),
                [Json::String(text)] => json!({"text": text}),
                _ => json!({"data": call.fields}),
            };
            let mut message = json!({"messageId": id, "role": if is_old { "user" } else { "ROLE_USER" }, "metadata": {"act": call.act}});
            if is_old {
                (part["kind"], message["kind"]) =
                    (if part["data"].is_null() { "text" } else { "data" }.into(), "message".into());
            }
            message["parts"] = json!([part]);
            thread
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, own)| !own.is_null())
                .for_each(|(key, own)| message[key] = own.clone());
            let configuration = if is_old {
                json!({"blocking": resumed.is_some()})
            } else {
                json!({"returnImmediately": resumed.is_none()})
            };
            json!({"message": message, "configuration": configuration})
        };
        let answer = match resumed {
            Some(task) if call.act == "cancel" => return self.cancel(task).await,
            _ => tokio::select! {
                answer = self.ask(["SendMessage", "message/send"], params) => answer?,
                () = cancellation(cancel.clone()), if resumed.is_some() => return self.cancel(&thread["taskId"]).await,
            },
        };
        if let Some(message) = answer.get("message").or((answer["kind"] == "message").then_some(&answer)) {
            return Ok(outcome("completed", parts_of(message), json!({"contextId": message["contextId"]})));
        }
        let (mut task, mut pause) =
            (answer.get("task").unwrap_or(&answer).clone(), Duration::from_millis(10));
        while task["id"].is_string() && task["status"]["state"].is_string() {
            if let Some(outcome) = outcome_of_task(&task) {
                return Ok(outcome);
            }
            if tokio::time::timeout(pause, cancellation(cancel.clone())).await.is_ok() {
                return self.cancel(&task["id"]).await;
            }
            pause = Duration::from_secs(1).min(2 * pause);
            task = self.ask(["GetTask", "tasks/get"], |_| json!({"id": task["id"]})).await?;
        }
        Err("its answer is neither a task nor a message".into())
    }
}
