//! ACL and KQML messages as a log. The content's fields and the parameters are an event's fields.

use std::io::BufRead;

use colloquy_model::meaning::folded;
use indexmap::IndexMap;
use serde_json::Value;

use super::columns::Fit;
use super::{Feed, Item, datum};
use crate::messages::{ACTS, Format, Found, Message};
use crate::{Problem, Result};

/// So many `reply-with` labels are remembered.
const MOST_LABELS: usize = 200_000;

/// So much of a log is looked at to tell its format.
const MOST_LOOKED_AT: usize = 1 << 16;

/// `None` until enough has been seen. ACL and KQML differ in little but how they name agents.
fn format_of(start: &str, is_all: bool) -> Option<Option<Format>> {
    if start.starts_with('<') {
        let is_acl = start.contains("<fipa-message");
        return (is_acl || is_all || start.contains("<log")).then_some(is_acl.then_some(Format::AclXml));
    }
    let text: String = start
        .split_inclusive('\n')
        .skip_while(|line| line.starts_with(';') || line.trim().is_empty())
        .collect();
    let is_whole = text.contains('\n') && text.matches('(').count() <= text.matches(')').count();
    let (mut words, has) =
        (text.trim_start().strip_prefix('(').unwrap_or("").split_whitespace(), |part| text.contains(part));
    let (act, next) = (words.next().unwrap_or("").replace('-', "_"), words.next());
    // A table's title may start with a bracket too.
    let is_message =
        next.map_or(act.ends_with(')'), |next| next.starts_with(if act.ends_with(')') { '(' } else { ':' }));
    let is_acl = has("agent-identifier")
        || ACTS.contains(&act.as_str()) && ![":sender", ":receiver", ":content ("].into_iter().any(has);
    (is_whole || is_all).then_some(is_message.then_some(if is_acl { Format::Acl } else { Format::Kqml }))
}

/// The format, if the log is one of messages, and what has been read to find that out.
pub fn recognise(input: &mut dyn BufRead) -> std::io::Result<(Option<Format>, Vec<u8>)> {
    let mut start = Vec::new();
    loop {
        let more = input.fill_buf()?;
        let length = more.len();
        start.extend(more);
        input.consume(length);
        if let Some(format) = format_of(
            &String::from_utf8_lossy(&start).to_lowercase(),
            length == 0 || start.len() > MOST_LOOKED_AT,
        ) {
            return Ok((format, start));
        }
    }
}

/// Without an identifier, a reply is in the conversation of the message that it answers.
fn conversation(message: &Message, labels: &mut IndexMap<String, String>) -> String {
    if let Some(id) = message.parameter("conversation-id").or(message.parameter("conversation")) {
        return id.into();
    }
    let (answered, own) = (message.parameter("in-reply-to"), message.parameter("reply-with"));
    let id = answered
        .and_then(|label| labels.get(label))
        .map(String::as_str)
        .or(answered)
        .or(own)
        .unwrap_or("")
        .to_owned();
    if labels.len() >= MOST_LABELS {
        labels.drain(..MOST_LABELS / 2);
    }
    labels.extend(own.filter(|label| *label != id).map(|label| (label.into(), id.clone())));
    id
}

fn tell(message: &Message, conversation: &str, line: usize, feed: &mut Feed) -> Result<()> {
    let (options, text) =
        (feed.options, |json: &Value| json.as_str().map_or_else(|| json.to_string(), String::from));
    let (content, mut texts) = (message.fields(), message.parameters.clone());
    texts.extend(message.event.iter().map(|(key, json)| (key.clone(), text(json))));
    let stated = |part: &str| {
        let key = texts.keys().find(|key| {
            options.columns.is_for(part, key) && (part == "time" || options.columns.stated(part).is_some())
        });
        key.map(|key| texts[key].clone())
    };
    let (conversation, act, time) = (
        stated("conversation").unwrap_or(conversation.into()),
        stated("act").unwrap_or(message.act.clone()),
        stated("time"),
    );
    texts.extend(message.text().map(|whole| ("content".into(), whole.into())));
    let mut fields: Vec<(Option<Fit>, usize, _)> = Vec::new();
    let sole = options
        .meaning
        .sole_fields
        .iter()
        .find(|(own, _)| folded(own) == folded(&act))
        .map(|(_, field)| *field);
    fields.extend(sole.zip(message.text()).map(|(field, whole)| (None, field, datum(whole, false))));
    for (key, own) in texts.into_iter().chain(content.iter().map(|(key, json)| (key.clone(), text(json)))) {
        let is_string = message.text().is_none() && content.get(&key).is_some_and(Value::is_string);
        let value =
            if is_string { colloquy_model::meaning::Datum::Text(own.into()) } else { datum(&own, false) };
        fields.extend(
            options
                .columns
                .fields_in(&key, &options.meaning.fields)
                .into_iter()
                .map(|(field, fit)| (Some(fit), field, value.clone())),
        );
    }
    fields.sort_by_key(|(fit, ..)| *fit);
    let receivers = message.receivers.iter().map(|id| id.name.as_str());
    for receiver in receivers.chain(message.receivers.is_empty().then_some("")) {
        feed.start(line);
        let record = &mut feed.record;
        (record.conversation, record.act, record.to) =
            (conversation.as_str().into(), act.as_str().into(), receiver.into());
        record.from = message.sender.as_ref().map_or("", |id| &id.name).into();
        fields.iter().for_each(|(_, field, value)| record.fields[*field] = value.clone());
        let moment = time.as_ref().map(|time| feed.clock.parse(time)).transpose();
        feed.moment = moment.clone().ok().flatten().flatten();
        feed.finish(moment.err())?;
    }
    Ok(())
}

pub fn read(format: Format, input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let mut labels = IndexMap::new();
    format.read(input, first_line, &mut |line, found| match found {
        Found::Message(message) => tell(&message, &conversation(&message, &mut labels), line, feed),
        Found::Broken(why) => feed.broken(line, why),
        Found::Warning(message) => (feed.sink)(Item::Warning(Problem { line, message })),
    })
}
