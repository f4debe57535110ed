//! JSON Lines: the events of a trace file, of which only the sends count. Other keys are fields too.

use std::io::BufRead;

use colloquy_model::meaning::Datum;
use compact_str::CompactString;
use jiter::{Jiter, JiterResult, Peek};
use smallvec::SmallVec;

use super::columns::{PARTS, Part};
use super::{Feed, read_line};
use crate::{Result, fail};

/// The keys of one kind of object, as the last one had them. The next mostly has the same.
#[derive(Default)]
struct Keys(Vec<Key>);

struct Key {
    name: CompactString,
    role: Role,
    fields: SmallVec<[usize; 1]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Part(Part),
    Kind,
    Content,
    Version,
    Other,
}

const MOST_KEYS: usize = 256;

#[derive(Default)]
struct Outcome {
    is_hidden: bool,
    is_too_new: bool,
    fault: Option<String>,
}

impl Keys {
    fn find(&mut self, name: &str, guess: usize, feed: &Feed) -> usize {
        if self.0.get(guess).is_some_and(|key| key.name == name) {
            return guess;
        }
        self.0.iter().position(|key| key.name == name).unwrap_or_else(|| {
            let columns = feed.options.columns;
            let part = PARTS
                .iter()
                .find(|(_, names)| columns.is_for(names[0], name))
                .map(|(part, _)| Role::Part(*part));
            let own = [("kind", Role::Kind), ("content", Role::Content), ("version", Role::Version)]
                .into_iter()
                .find(|(own, _)| *own == name);
            let role = part.or(own.map(|(_, role)| role)).unwrap_or(Role::Other);
            self.0.truncate(MOST_KEYS);
            self.0.push(Key {
                name: name.into(),
                role,
                fields: columns.fields_in(name, feed.options.fields).into(),
            });
            self.0.len() - 1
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

fn datum(text: &str, peek: Peek) -> Datum {
    match peek {
        Peek::String | Peek::Array | Peek::Object => Datum::Text(text.into()),
        _ => match super::datum(text, false) {
            Datum::Text(number) if number.contains(['e', 'E']) => {
                number.parse().map_or(Datum::Text(number), Datum::number)
            }
            other => other,
        },
    }
}

fn content(parser: &mut Jiter, keys: &mut Keys, feed: &mut Feed) -> JiterResult<()> {
    let mut next = parser.known_object()?.map(|name| keys.find(name, 0, feed));
    while let Some(position) = next {
        let peek = parser.peek()?;
        let text = text(parser, peek)?;
        keys.0[position].fields.iter().for_each(|field| feed.record.fields[*field] = datum(text, peek));
        next = parser.next_key()?.map(|name| keys.find(name, position + 1, feed));
    }
    Ok(())
}

fn event(line: &[u8], [keys, inner]: &mut [Keys; 2], feed: &mut Feed) -> JiterResult<Outcome> {
    let (mut parser, mut outcome) = (Jiter::new(line), Outcome::default());
    let mut next = parser.next_object()?.map(|name| keys.find(name, 0, feed));
    while let Some(position) = next {
        let (key, peek) = (&keys.0[position], parser.peek()?);
        if key.role == Role::Content && peek == Peek::Object {
            content(&mut parser, inner, feed)?;
        } else {
            let (text, record) = (text(&mut parser, peek)?, &mut feed.record);
            for &field in key.fields.iter().filter(|_| key.role != Role::Version) {
                // The content's own fields come before the event's.
                if record.fields[field] == Datum::Absent {
                    record.fields[field] = datum(text, peek);
                }
            }
            match key.role {
                Role::Part(Part::Conversation) => record.conversation = text.into(),
                Role::Part(Part::Act) => record.act = text.into(),
                Role::Part(Part::From) => record.from = text.into(),
                Role::Part(Part::To) => record.to = text.into(),
                Role::Part(Part::Time) if !text.is_empty() => {
                    feed.moment = feed.clock.parse(text).map_err(|fault| outcome.fault = Some(fault)).ok()
                }
                Role::Kind => outcome.is_hidden = matches!(text, "receive" | "timeout" | "loss" | "fire"),
                Role::Version => {
                    outcome.is_too_new = peek != Peek::String
                        && text.parse::<u64>().is_ok_and(|version| version > crate::trace::VERSION)
                }
                _ => {}
            }
        }
        next = parser.next_key()?.map(|name| keys.find(name, position + 1, feed));
    }
    parser.finish().map(|()| outcome)
}

pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let (mut buffer, mut keys) = (Vec::new(), Default::default());
    for line in first_line.. {
        buffer.clear();
        if !read_line(input, &mut buffer, line)? {
            break;
        }
        feed.start(line);
        match event(&buffer, &mut keys, feed) {
            Ok(Outcome { is_too_new: true, .. }) if line == first_line => {
                return fail(line, "this trace is of a later version than this release reads");
            }
            Ok(Outcome { is_hidden: true, .. }) => {}
            Ok(Outcome { fault, .. }) => feed.finish(fault)?,
            Err(_) if buffer.trim_ascii().is_empty() => {}
            Err(error) => {
                feed.broken(line, format!("not a whole JSON object (column {})", error.index + 1))?
            }
        }
    }
    Ok(())
}
