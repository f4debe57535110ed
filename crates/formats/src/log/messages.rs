//! ACL and KQML messages as a log. The content's fields and the parameters are an event's fields.

use std::io::BufRead;

use colloquy_model::meaning::{Datum, folded};
use serde_json::{Map, Value};

use super::replies::Labels;
use super::{Feed, Item, Options, datum};
use crate::messages::{ACTS, Dialect, Format, Found, Message};
use crate::{Problem, Result};

/// These describe a content, so they do not stand in for it.
const ENVELOPE: [&str; 4] = ["language", "encoding", "ontology", "protocol"];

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
    let is_acl = ["agent-identifier", ":receiver (set", ":x-act"].into_iter().any(has)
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

/// A key, and its value as it is written and as it is read.
type Entry = (String, String, Datum);

/// Its parameters and the fields of its content, the latter last.
fn entries(message: &Message, dialect: Dialect) -> Vec<Entry> {
    let text = |json: &Value| json.as_str().map_or_else(|| json.to_string(), String::from);
    let untyped = |key: &str, text: String| (key.to_owned(), text.clone(), datum(&text, false));
    let mut all = Vec::from_iter(message.parameters.iter().map(|(key, own)| untyped(key, own.clone())));
    all.extend(message.event.iter().map(|(key, json)| untyped(key, text(json))));
    all.extend(message.text().map(|whole| untyped("content", whole.into())));
    let is_json = message.text().is_none_or(|whole| serde_json::from_str::<Map<_, _>>(whole).is_ok());
    all.extend(message.fields(dialect).into_iter().map(|(key, json)| match json {
        Value::String(own) if is_json => (key, own.clone(), Datum::Text(own.into())),
        _ => untyped(&key, text(&json)),
    }));
    all
}

/// The best comes last.
fn fields(message: &Message, act: &str, entries: &[Entry], options: &Options) -> Vec<(usize, Datum)> {
    let (Options { meaning, columns, .. }, mut found) = (options, Vec::new());
    let sole =
        meaning.sole_fields.iter().find(|(own, _)| folded(own) == folded(act)).map(|(_, field)| *field);
    let sole = sole.zip(message.text());
    found.extend(sole.map(|(field, whole)| (None, field, datum(whole, false))));
    for (at, (key, _, value)) in entries.iter().enumerate() {
        let is_envelope = at < message.parameters.len() && ENVELOPE.contains(&key.as_str());
        let yields = |field: usize| {
            is_envelope
                && sole.is_some_and(|own| own.0 == field)
                && columns.stated(&meaning.fields[field]).is_none()
        };
        let fits = columns.fields_in(key, &meaning.fields).into_iter().filter(|(field, _)| !yields(*field));
        found.extend(fits.map(|(field, fit)| (Some(fit), field, value.clone())));
    }
    found.sort_by_key(|(fit, ..)| *fit);
    found.into_iter().map(|(_, field, value)| (field, value)).collect()
}

fn tell(
    message: &Message,
    dialect: Dialect,
    labels: &mut Labels,
    line: usize,
    feed: &mut Feed,
) -> Result<()> {
    let (columns, entries) = (feed.options.columns, entries(message, dialect));
    let find =
        |part: &str| entries.iter().find(|(key, ..)| columns.is_for(part, key)).map(|own| own.1.as_str());
    // What --map names stands alone, so that a slip in it shows.
    let stated = |part: &str| columns.stated(part).map(|_| find(part).unwrap_or(""));
    let id =
        stated("conversation").or(message.parameter("conversation-id")).or(message.parameter("conversation"));
    let (conversation, act) = (labels.conversation(message, id), stated("act").unwrap_or(&message.act));
    let is_given = |key: &str| message.parameters.contains_key(key) || message.event.contains_key(key);
    let time = stated("time").or_else(|| {
        entries
            .iter()
            .find(|(key, ..)| columns.is_for("time", key) && is_given(key))
            .map(|own| own.1.as_str())
    });
    let fields = fields(message, act, &entries, feed.options);
    let mut receivers = Vec::from_iter(message.receivers.iter().map(|id| id.name.as_str()));
    if receivers.is_empty() || stated("to").is_some() {
        receivers = vec![stated("to").unwrap_or("")];
    }
    for receiver in receivers {
        feed.start(line);
        let record = &mut feed.record;
        (record.conversation, record.act, record.to) =
            (conversation.as_str().into(), act.into(), receiver.into());
        record.from = stated("from").unwrap_or(message.sender.as_ref().map_or("", |id| &id.name)).into();
        fields.iter().for_each(|(field, value)| record.fields[*field] = value.clone());
        let moment = time.map(|time| feed.clock.parse(time)).transpose();
        feed.moment = moment.clone().ok().flatten().flatten();
        feed.finish(moment.err())?;
    }
    Ok(())
}

pub fn read(format: Format, input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut labels, dialect) =
        (Labels::default(), if format == Format::Kqml { Dialect::Kqml } else { Dialect::Fipa });
    format.read(input, first_line, &mut |line, found| match found {
        Found::Message(message) => tell(&message, dialect, &mut labels, line, feed),
        Found::Broken(why) => feed.broken(line, why),
        Found::Warning(message) => (feed.sink)(Item::Warning(Problem { line, message })),
    })
}
