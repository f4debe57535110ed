//! JSON Lines: the events of a trace file, of which only the sends count. Other keys are fields too.

use std::collections::BTreeMap;
use std::io::BufRead;

use colloquy_model::meaning::Datum;
use compact_str::CompactString;
use jiter::{Jiter, JiterResult, Peek};
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::SmallVec;

use super::columns::{Fit, PARTS, Part};
use super::{Feed, Item, read_line, unreadable};
use crate::{Problem, Result, fail, not_json};

#[derive(Default)]
struct Keys(FxHashMap<CompactString, Key>);

#[derive(Clone)]
struct Key {
    role: Role,
    fields: SmallVec<[(usize, Fit); 1]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Part(Part),
    Kind,
    Content,
    Version,
    Other,
}

const MOST_KEYS: usize = 10_000;
const MOST_STENCILS: usize = 4;

#[derive(Default)]
struct Outcome {
    is_hidden: bool,
    has_kind: bool,
    is_kind_a_field: bool,
    is_send: bool,
    version: Option<u64>,
    version_field: Option<usize>,
    fault: Option<String>,
}

impl Keys {
    fn find(&mut self, name: &str, feed: &Feed) -> Key {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let columns = feed.options.columns;
            let part = PARTS
                .iter()
                .find(|(_, names)| columns.is_for(names[0], name))
                .map(|(part, _)| Role::Part(*part));
            let own = [("kind", Role::Kind), ("content", Role::Content), ("version", Role::Version)]
                .into_iter()
                .find(|(own, _)| *own == name);
            let role = part.or(own.map(|(_, role)| role)).unwrap_or(Role::Other);
            let key = Key { role, fields: columns.fields_in(name, &feed.options.meaning.fields).into() };
            self.0.extend((self.0.len() < MOST_KEYS).then(|| (name.into(), key.clone())));
            key
        })
    }
}

/// A string without its quotes, and anything else as it is written. `null` is empty.
fn text<'j>(parser: &'j mut Jiter, peek: Peek) -> JiterResult<&'j str> {
    if peek == Peek::String {
        return parser.known_str();
    }
    let start = parser.current_index();
    parser.known_skip(peek)?;
    Ok(std::str::from_utf8(parser.slice_to_current(start)).ok().filter(|_| peek != Peek::Null).unwrap_or(""))
}

fn datum(text: &str, is_text: bool) -> Datum {
    match is_text {
        true => Datum::Text(text.into()),
        false => match super::datum(text, false) {
            Datum::Text(number) if number.contains(['e', 'E']) => {
                number.parse().map_or(Datum::Text(number), Datum::number)
            }
            other => other,
        },
    }
}

/// Parsing would round a number too long for 64 bits, and make unequal texts equal.
fn can_be_ordered(text: &str) -> bool {
    text.contains('{') && text.split(|own: char| !own.is_ascii_digit()).all(|digits| digits.len() < 19)
}

/// With the keys in order, and spaced as a map is in source, so that equal objects are equal texts.
fn ordered(json: &Value) -> String {
    match json {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(ordered)).join(", ")),
        Value::Object(members) => {
            let member =
                |(key, own): (&String, _)| format!("{}: {}", Value::from(key.as_str()), ordered(own));
            format!("{{{}}}", Vec::from_iter(BTreeMap::from_iter(members).into_iter().map(member)).join(", "))
        }
        plain => plain.to_string(),
    }
}

/// Where a line has a value, and what that is for.
struct Spot {
    /// What comes between the value before and this one, its quotes included.
    before: Vec<u8>,
    is_text: bool,
    is_content: bool,
    key: Key,
}

/// The last line that was parsed, without its values. A log's lines mostly differ in nothing else.
#[derive(Default)]
struct Stencil {
    spots: Vec<Spot>,
    after: Vec<u8>,
}

impl Outcome {
    #[inline(always)]
    fn note(&mut self, key: &Key, is_content: bool, text: &str, is_text: bool, feed: &mut Feed) {
        let record = &mut feed.record;
        for &(field, _) in &key.fields {
            record.fields[field] = datum(text, is_text);
        }
        match key.role {
            _ if is_content => {}
            Role::Part(Part::Conversation) => record.conversation = text.into(),
            Role::Part(Part::Act) => record.act = text.into(),
            Role::Part(Part::From) => record.from = text.into(),
            Role::Part(Part::To) if text.starts_with('[') => {
                self.fault = Some("it has a list of receivers; write one event for each".into())
            }
            Role::Part(Part::To) => record.to = text.into(),
            Role::Part(Part::Time) if !text.is_empty() => {
                feed.moment = feed.clock.parse(text).map_err(|fault| self.fault = Some(fault)).ok().flatten()
            }
            Role::Kind => {
                self.is_hidden = matches!(text, "receive" | "timeout" | "loss" | "fire" | "crash");
                self.is_send = text == "send";
                (self.has_kind, self.is_kind_a_field) = (true, !key.fields.is_empty());
            }
            Role::Version => {
                self.version = text.parse().ok().filter(|_| !is_text);
                self.version_field = key.fields.first().map(|(field, _)| *field);
            }
            _ => {}
        }
    }
}

/// As `strip_prefix`, which calls `memcmp`. These prefixes are mostly two words long or less.
#[inline(always)]
fn strip<'b>(bytes: &'b [u8], prefix: &[u8]) -> Option<&'b [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    let is_same = match prefix.len() {
        8..=16 => {
            start.first_chunk::<8>() == prefix.first_chunk() && start.last_chunk::<8>() == prefix.last_chunk()
        }
        _ => start == prefix,
    };
    is_same.then_some(rest)
}

/// The length of the plain text, or the plain decimal number, with which the bytes start.
fn plain_length(bytes: &[u8], is_text: bool) -> Option<usize> {
    if is_text {
        return bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
    }
    let digits = |from: usize| {
        Some(from + bytes[from..].iter().position(|byte| !byte.is_ascii_digit())?).filter(|end| *end > from)
    };
    let whole = digits(0).filter(|end| *end == 1 || bytes[0] != b'0')?;
    if bytes[whole] == b'.' { digits(whole + 1) } else { Some(whole) }
}

impl Stencil {
    /// `None` unless the line is the last one with other plain values, which makes it JSON too.
    fn apply(&self, line: &str, feed: &mut Feed) -> Option<Outcome> {
        let (mut outcome, mut at) = (Outcome::default(), 0);
        for spot in &self.spots {
            let rest = strip(&line.as_bytes()[at..], &spot.before)?;
            let start = at + spot.before.len();
            at = start + plain_length(rest, spot.is_text)?;
            outcome.note(&spot.key, spot.is_content, line.get(start..at)?, spot.is_text, feed);
        }
        (!self.spots.is_empty() && line.as_bytes()[at..] == self.after).then_some(outcome)
    }
}

struct Parser<'p, 'f> {
    json: Jiter<'p>,
    line: &'p [u8],
    feed: &'p mut Feed<'f>,
    outcome: Outcome,
    spots: Vec<Spot>,
    /// For each field that a spot gives, which one, and how well it fits.
    givers: FxHashMap<usize, (usize, (bool, Fit))>,
    /// That leaves its field to other keys, as a later line with a value there would not.
    has_null_field: bool,
    /// Where the last value ended.
    end: usize,
}

impl Parser<'_, '_> {
    /// Leaves a field to the next spot or to an earlier one. The content's own fields come before the event's.
    fn settle_fields(&mut self, key: &mut Key, is_content: bool) {
        key.fields.retain(|&mut (field, fit)| {
            if let Some(&(spot, rank)) = self.givers.get(&field) {
                if rank > (is_content, fit) {
                    return false;
                }
                self.spots[spot].key.fields.retain(|(own, _)| *own != field);
                self.outcome.version_field.take_if(|own| *own == field);
            }
            self.givers.insert(field, (self.spots.len(), (is_content, fit)));
            true
        });
    }

    fn object(&mut self, keys: &mut Keys, is_content: bool) -> JiterResult<()> {
        let mut next = self.json.next_object()?.map(|name| keys.find(name, self.feed));
        while let Some(mut key) = next {
            let (peek, start) = (self.json.peek()?, self.json.current_index());
            if key.role == Role::Content && peek == Peek::Object && !is_content {
                self.object(keys, true)?;
            } else {
                if peek == Peek::Null {
                    let (optional, count) = (&self.feed.options.meaning.optional_fields, key.fields.len());
                    key.fields.retain(|(field, _)| optional.contains(field));
                    self.has_null_field |= key.fields.len() < count;
                }
                self.settle_fields(&mut key, is_content);
                let is_text = matches!(peek, Peek::String | Peek::Array | Peek::Object);
                let text = text(&mut self.json, peek)?;
                self.outcome.note(&key, is_content, text, is_text, self.feed);
                let respelt = match peek {
                    Peek::Null => Some(Datum::NONE),
                    Peek::Array | Peek::Object if !key.fields.is_empty() && can_be_ordered(text) => {
                        text.parse().ok().map(|json| Datum::Text(ordered(&json).into()))
                    }
                    _ => None,
                };
                if let Some(datum) = respelt {
                    key.fields.iter().for_each(|(field, _)| self.feed.record.fields[*field] = datum.clone());
                }
                let (is_text, quote) = (peek == Peek::String, usize::from(peek == Peek::String));
                self.spots.push(Spot {
                    before: self.line[self.end..start + quote].into(),
                    is_text,
                    is_content,
                    key,
                });
                self.end = self.json.current_index() - quote;
            }
            next = self.json.next_key()?.map(|name| keys.find(name, self.feed));
        }
        Ok(())
    }
}

/// A line, and the same as text if it is known to be UTF-8, or else nothing.
type Line<'l> = (&'l [u8], &'l str);

#[derive(Default)]
struct Reader {
    keys: Keys,
    /// The most recent first.
    stencils: Vec<Stencil>,
    origin: Origin,
}

/// A trace's `kind` tells sends from other steps, but in somebody else's log it is a key like any other.
#[derive(Default, PartialEq)]
enum Origin {
    #[default]
    Unknown,
    /// With the first line that has been left out on the guess that this is a trace.
    Guessed(usize),
    Trace,
    Foreign,
}

impl Reader {
    fn event(&mut self, (line, text): Line, number: usize, feed: &mut Feed) -> JiterResult<Outcome> {
        for stencil in &self.stencils {
            feed.start(number);
            if let Some(outcome) = stencil.apply(text, feed) {
                return Ok(outcome);
            }
        }
        feed.start(number);
        let mut parser = Parser {
            json: Jiter::new(line),
            line,
            feed,
            outcome: Outcome::default(),
            spots: Vec::new(),
            givers: FxHashMap::default(),
            has_null_field: false,
            end: 0,
        };
        parser.object(&mut self.keys, false)?;
        parser.json.finish()?;
        if !parser.has_null_field {
            self.stencils.truncate(MOST_STENCILS - 1);
            self.stencils.insert(0, Stencil { spots: parser.spots, after: line[parser.end..].into() });
        }
        Ok(parser.outcome)
    }

    /// Whether a line that has a `kind` is a message.
    fn counts(&mut self, outcome: &Outcome, number: usize, is_first: bool, feed: &mut Feed) -> Result<bool> {
        let version = outcome.version.filter(|_| is_first && (outcome.is_hidden || outcome.is_send));
        if let Some(version) = version {
            if version > crate::trace::VERSION {
                return fail(number, "this trace is of a later version than this release reads");
            }
            outcome.version_field.into_iter().for_each(|field| feed.record.fields[field] = Datum::Absent);
        }
        let has_act = !feed.record.act.is_empty();
        match self.origin {
            Origin::Trace | Origin::Foreign => {}
            _ if version.is_some() || outcome.is_send => self.origin = Origin::Trace,
            _ if !has_act => {}
            _ if !outcome.is_hidden || outcome.is_kind_a_field => self.settle(feed)?,
            Origin::Unknown => self.origin = Origin::Guessed(number),
            Origin::Guessed(_) => {}
        }
        Ok(!outcome.is_hidden || has_act && self.origin == Origin::Foreign)
    }

    /// The log is no trace, or nothing has shown it to be one.
    fn settle(&mut self, feed: &mut Feed) -> Result<()> {
        let Origin::Guessed(line) = std::mem::replace(&mut self.origin, Origin::Foreign) else {
            return Ok(());
        };
        let message = "this line, and perhaps more like it, was left out, since in a trace its `kind` says that nothing is sent; if it is a message, give that key another name".into();
        (feed.sink)(Item::Warning(Problem { line, message }))
    }

    fn line(&mut self, line: Line, number: usize, is_first: bool, feed: &mut Feed) -> Result<()> {
        match self.event(line, number, feed) {
            Ok(outcome) if outcome.has_kind && !self.counts(&outcome, number, is_first, feed)? => Ok(()),
            Ok(Outcome { fault, .. }) => feed.finish(fault),
            Err(_) if line.0.trim_ascii().is_empty() => Ok(()),
            Err(error) => feed.broken(number, not_json(line.0, error.index + 1)),
        }
    }
}

pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut reader, mut buffer, mut number) = (Reader::default(), Vec::new(), first_line);
    loop {
        // Whole lines are used where they lie, and only one that is cut by the buffer's end is copied.
        let (available, mut start) = (input.fill_buf().map_err(|error| unreadable(number, error))?, 0);
        let whole = memchr::memrchr(b'\n', available).unwrap_or(0);
        let text = available.get(..=whole).and_then(|lines| std::str::from_utf8(lines).ok()).unwrap_or("");
        for end in memchr::memchr_iter(b'\n', available) {
            reader.line(
                (&available[start..=end], text.get(start..=end).unwrap_or("")),
                number,
                number == first_line,
                feed,
            )?;
            (start, number) = (end + 1, number + 1);
        }
        input.consume(start);
        buffer.clear();
        if !read_line(input, &mut buffer, number)? {
            return reader.settle(feed);
        }
        reader.line(
            (&buffer, std::str::from_utf8(&buffer).unwrap_or("")),
            number,
            number == first_line,
            feed,
        )?;
        number += 1;
    }
}
