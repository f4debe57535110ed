//! ACL and KQML messages as a log. The content's fields and the parameters are an event's fields.

use std::io::BufRead;

use colloquy_model::meaning::folded;
use indexmap::IndexMap;
use serde_json::Value;

use super::{Feed, Item, datum};
use crate::messages::{ACTS, Format, Found, Message};
use crate::{Problem, Result};

/// So many `reply-with` labels are remembered.
const MOST_LABELS: usize = 200_000;

/// The format of a log that starts with a message in brackets. The two differ in little but how they name agents.
pub fn bracketed(start: &[u8]) -> Option<Format> {
    let start = String::from_utf8_lossy(start).to_lowercase();
    let uncommented: String = start.split_inclusive('\n').skip_while(|line| line.starts_with(';') || line.trim().is_empty()).collect();
    let mut words = uncommented.trim_start().strip_prefix('(')?.split_whitespace();
    let act = words.next()?.replace('-', "_");
    // A table's title may start with a bracket too.
    (act.ends_with(')') && words.clone().next().is_none_or(|next| next.starts_with('(')) || words.next()?.starts_with(':')).then_some(())?;
    let has_plain_names = start.contains(":sender") || start.contains(":receiver") || start.contains(":content (");
    let is_acl = start.contains("agent-identifier") || ACTS.contains(&act.as_str()) && !has_plain_names;
    Some(if is_acl { Format::Acl } else { Format::Kqml })
}

/// Without an identifier, a reply is in the conversation of the message that it answers.
fn conversation(message: &Message, labels: &mut IndexMap<String, String>) -> String {
    if let Some(id) = message.parameter("conversation-id").or(message.parameter("conversation")) {
        return id.into();
    }
    let (answered, own) = (message.parameter("in-reply-to"), message.parameter("reply-with"));
    let id = answered.and_then(|label| labels.get(label)).map(String::as_str).or(answered).or(own).unwrap_or("").to_owned();
    if labels.len() >= MOST_LABELS {
        labels.drain(..MOST_LABELS / 2);
    }
    labels.extend(own.filter(|label| *label != id).map(|label| (label.into(), id.clone())));
    id
}

fn tell(message: &Message, conversation: &str, line: usize, feed: &mut Feed) -> Result<()> {
    let (options, text) = (feed.options, |json: &Value| json.as_str().map_or_else(|| json.to_string(), String::from));
    let (content, mut texts) = (message.fields(), message.parameters.clone());
    texts.extend(message.event.iter().map(|(key, json)| (key.clone(), text(json))));
    let stated = |part: &str| {
        let key = texts.keys().find(|key| options.columns.is_for(part, key) && (part == "time" || options.columns.stated(part).is_some()));
        key.map(|key| texts[key].clone())
    };
    let (conversation, act, time) = (stated("conversation").unwrap_or(conversation.into()), stated("act").unwrap_or(message.act.clone()), stated("time"));
    texts.extend(message.text().map(|whole| ("content".into(), whole.into())));
    let mut fields: Vec<(usize, _)> = Vec::new();
    let sole = options.sole_fields.iter().find(|(own, _)| folded(own) == folded(&act)).map(|(_, field)| *field);
    fields.extend(sole.zip(message.text()).map(|(field, whole)| (field, datum(whole, false))));
    for (key, own) in texts.into_iter().chain(content.iter().map(|(key, json)| (key.clone(), text(json)))) {
        let is_string = message.text().is_none() && content.get(&key).is_some_and(Value::is_string);
        let value = if is_string { colloquy_model::meaning::Datum::Text(own.into()) } else { datum(&own, false) };
        fields.extend(options.columns.fields_in(&key, options.fields).into_iter().map(|field| (field, value.clone())));
    }
    let receivers = message.receivers.iter().map(|id| id.name.as_str());
    for receiver in receivers.chain(message.receivers.is_empty().then_some("")) {
        feed.start(line);
        let record = &mut feed.record;
        (record.conversation, record.act, record.to) = (conversation.as_str().into(), act.as_str().into(), receiver.into());
        record.from = message.sender.as_ref().map_or("", |id| &id.name).into();
        fields.iter().for_each(|(field, value)| record.fields[*field] = value.clone());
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
