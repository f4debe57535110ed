//! Messages as the `send` events of a trace. One with several receivers is an event for each, which counts them.

use std::io::BufRead;

use colloquy_model::event::EventKind;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{AgentId, Found, Message, Sink};
use crate::{Problem, Result, fail, not_json};

#[derive(Default, Serialize, Deserialize)]
struct Line {
    kind: Option<String>,
    conversation: Option<String>,
    from: Option<String>,
    to: Option<String>,
    act: Option<String>,
    content: Option<Map<String, Value>>,
    /// If more than the name is known.
    sender: Option<AgentId>,
    receiver: Option<AgentId>,
    receivers: Option<usize>,
    reply_to: Option<Vec<AgentId>>,
    parameters: Option<IndexMap<String, String>>,
    literal: Option<Vec<String>>,
    #[serde(flatten)]
    event: Map<String, Value>,
}

const CONVERSATION: &str = "conversation-id";

fn message(mut line: Line) -> Result<Message, String> {
    let known = crate::trace::VERSION;
    if let Some(version) = line.event.shift_remove("version").filter(|own| own.as_f64() != Some(known as f64))
    {
        return Err(format!("the trace has version {version}; this release reads version {known}"));
    }
    let agent = |name: Option<String>, details: Option<AgentId>| {
        name.map(|name| AgentId { name, ..details.clone().unwrap_or_default() }).or(details)
    };
    let mut parameters = line.parameters.unwrap_or_default();
    parameters.extend(line.conversation.map(|id| (CONVERSATION.into(), id)));
    Ok(Message {
        act: line.act.ok_or("this event has no `act`")?,
        sender: agent(line.from, line.sender),
        receivers: Vec::from_iter(agent(line.to, line.receiver)),
        reply_to: line.reply_to.unwrap_or_default(),
        content: line.content,
        literal: line.literal.unwrap_or_default(),
        event: line.event,
        parameters,
    })
}

pub fn read(input: &mut dyn BufRead, first: usize, sink: Sink) -> Result<()> {
    // The latest message, its line, and how many receivers it says it has.
    let (mut latest, mut has_warned) = (None::<(Message, usize, usize)>, false);
    for (text, number) in input.lines().zip(first..) {
        let text = text.map_err(|error| Problem { line: number, message: error.to_string() })?;
        let line: Line = match serde_json::from_str(&text) {
            Ok(line) => line,
            Err(_) if text.trim().is_empty() => continue,
            Err(_) if text.trim_start().starts_with('[') => {
                return fail(number, "this is a JSON array; write one event on each line");
            }
            Err(error) if error.is_data() => {
                return fail(number, format!("not an event: {}", error.to_string().replace(" line 1 ", " ")));
            }
            Err(error) => return fail(number, not_json(text.as_bytes(), error.column())),
        };
        let kind = line
            .kind
            .as_ref()
            .map(|kind| serde_json::from_value(kind.trim().to_lowercase().into()))
            .transpose();
        if kind
            .or_else(|error| fail(number, format!("its `kind`: {error}")))?
            .is_some_and(|kind: EventKind| kind != EventKind::Send)
        {
            if !std::mem::replace(&mut has_warned, true) {
                sink(
                    number,
                    Found::Warning(
                        "only sends are messages, so this event and others like it are left out".into(),
                    ),
                )?;
            }
            continue;
        }
        let (count, mut next) =
            (line.receivers.unwrap_or(1), message(line).or_else(|why| fail(number, why))?);
        match &mut latest {
            Some((known, _, wanted))
                if known.receivers.len() < count
                    && *wanted == count
                    && *known == (Message { receivers: known.receivers.clone(), ..next.clone() }) =>
            {
                known.receivers.append(&mut next.receivers)
            }
            _ => latest
                .replace((next, number, count))
                .map_or(Ok(()), |(done, line, _)| sink(line, Found::Message(done.into())))?,
        }
    }
    latest.map_or(Ok(()), |(done, line, _)| sink(line, Found::Message(done.into())))
}

pub fn write(message: &Message) -> String {
    let details = |id: Option<&AgentId>| id.filter(|id| **id != AgentId::named(&id.name)).cloned();
    let mut parameters = message.parameters.clone();
    let conversation = parameters.shift_remove(CONVERSATION);
    parameters.sort_keys();
    let line = |receiver: Option<&AgentId>| {
        let line = Line {
            kind: Some("send".into()),
            conversation: conversation.clone(),
            from: message.sender.as_ref().map(|id| id.name.clone()),
            to: receiver.map(|id| id.name.clone()),
            act: Some(message.act.clone()),
            content: message.content.clone(),
            sender: details(message.sender.as_ref()),
            receiver: details(receiver),
            receivers: Some(message.receivers.len()).filter(|count| *count > 1),
            reply_to: Some(message.reply_to.clone()).filter(|ids| !ids.is_empty()),
            parameters: Some(parameters.clone()).filter(|own| !own.is_empty()),
            literal: Some(message.literal.clone()).filter(|keys| !keys.is_empty()),
            event: message.event.clone(),
        };
        let mut json = serde_json::json!(line);
        json.as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|key, value| !value.is_null() || message.event.contains_key(key)));
        json.to_string() + "\n"
    };
    if message.receivers.is_empty() {
        line(None)
    } else {
        message.receivers.iter().map(Some).map(line).collect()
    }
}
