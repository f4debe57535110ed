//! ACL and KQML messages as a log. The content's fields and the parameters are an event's fields.

use std::io::BufRead;

use colloquy_model::meaning::{Datum, folded};
use serde_json::{Map, Value};

use super::replies::Labels;
use super::{Feed, Item, Options, datum};
use crate::messages::{ACTS, Dialect, Format, Found, Message};
use crate::{Problem, Result};

/// What a message has without `--map`, though not among its parameters.
const OWN_PARTS: [(&str, &str); 3] = [("from", "sender"), ("to", "receiver"), ("act", "performative")];

/// These describe a content, and are often set without a thought.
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
    let is_like_acl = [":receiver (set ", ":x-act "].into_iter().any(has)
        || ![":sender", ":receiver", ":content ("].into_iter().any(has);
    let is_acl = has("agent-identifier") || ACTS.contains(&act.as_str()) && is_like_acl;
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

/// A parameter, or a field of the content.
struct Entry {
    key: String,
    text: String,
    value: Datum,
    is_content: bool,
}

/// Those of the content come last.
fn entries(message: &Message, dialect: Dialect) -> Vec<Entry> {
    let text = |json: &Value| json.as_str().map_or_else(|| json.to_string(), String::from);
    let entry = |key: &str, text: String| Entry {
        key: key.into(),
        value: datum(&text, false),
        text,
        is_content: false,
    };
    let mut all = Vec::from_iter(message.parameters.iter().map(|(key, own)| entry(key, own.clone())));
    all.extend(message.event.iter().map(|(key, json)| entry(key, text(json))));
    all.extend(message.text().map(|whole| entry("content", whole.into())));
    let is_json = message.text().is_none_or(|whole| serde_json::from_str::<Map<_, _>>(whole).is_ok());
    for (key, json) in message.fields(dialect) {
        let own = entry(&key, text(&json));
        let value =
            if is_json && json.is_string() { Datum::Text(own.text.as_str().into()) } else { own.value };
        all.push(Entry { value, is_content: true, ..own });
    }
    all
}

/// The best comes last. An error says that a field could be either of two.
fn fields(
    message: &Message,
    act: &str,
    entries: &[Entry],
    options: &Options,
) -> Result<Vec<(usize, Datum)>, String> {
    let (Options { meaning, columns, .. }, mut found) = (options, Vec::new());
    let sole =
        meaning.sole_fields.iter().find(|(own, _)| folded(own) == folded(act)).map(|(_, field)| *field);
    found.extend(sole.zip(message.text()).map(|(field, whole)| (None, field, datum(whole, false))));
    let is_plain = entries.iter().any(|own| own.is_content && own.key == "1");
    for Entry { key, value, .. } in entries {
        for (field, fit) in columns.fields_in(key, &meaning.fields) {
            let name = &meaning.fields[field];
            if is_plain
                && sole == Some(field)
                && ENVELOPE.contains(&key.as_str())
                && columns.stated(name).is_none()
            {
                return Err(format!(
                    "`{name}` may be its content or its `:{key}`; say which, with --map {name}=content or --map {name}={key}"
                ));
            }
            found.push((Some(fit), field, value.clone()));
        }
    }
    found.sort_by_key(|(fit, ..)| *fit);
    Ok(found.into_iter().map(|(_, field, value)| (field, value)).collect())
}

fn tell(
    message: &Message,
    dialect: Dialect,
    labels: &mut Labels,
    line: usize,
    feed: &mut Feed,
) -> Result<()> {
    let (columns, entries, is_first) =
        (feed.options.columns, entries(message, dialect), feed.broken.is_some());
    let find = |part: &str| {
        let fits = |own: &&Entry| {
            columns.is_for(part, &own.key) && (!own.is_content || columns.stated(part).is_some())
        };
        entries.iter().find(fits).map(|own| own.text.as_str())
    };
    // The first message must have what --map names, so that a slip in it shows.
    let stated = |part: &str| {
        let key = columns.stated(part).filter(|key| !OWN_PARTS.contains(&(part, &folded(key))));
        key.and(find(part).or(is_first.then_some("")))
    };
    let id =
        stated("conversation").or(message.parameter("conversation-id")).or(message.parameter("conversation"));
    let (conversation, act, time) =
        (labels.conversation(message, id), stated("act").unwrap_or(&message.act), find("time"));
    let fields = match fields(message, act, &entries, feed.options) {
        Ok(fields) => fields,
        Err(why) => return feed.broken(line, why),
    };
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
