//! XES (IEEE 1849). A trace is a conversation, and its attributes are fields of all its events.

use std::io::{BufRead, Read};

use colloquy_model::meaning::{Datum, Record};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::columns::{Fit, PARTS, Part};
use super::{Feed, MAX_RECORD_BYTES, datum};
use crate::{Result, fail};

const MAX_DEPTH: usize = 500;
/// The standard's keys, in the order of the parts.
const KEYS: [&str; 5] = ["concept:name", "concept:name", "time:timestamp", "from", "to"];

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Log,
    Trace,
    Event,
    Other,
}

/// An event's attribute comes before its trace's, unless it only fits without its prefix.
type Rank = (bool, bool, Fit);

/// Puts an attribute of a trace or an event into the record, and returns the event's time if it is that.
fn attribute(
    tag: &BytesStart,
    owner: Element,
    (record, fits): (&mut Record, &mut [Option<Rank>]),
    feed_options: &super::Options,
) -> Result<Option<String>, quick_xml::Error> {
    let text = |name| {
        tag.try_get_attribute(name)?.map(|found| found.normalized_value(XmlVersion::Implicit1_0)).transpose()
    };
    let (Some(key), Some(value), columns) = (text("key")?, text("value")?, feed_options.columns) else {
        return Ok(None);
    };
    for (field, fit) in columns.fields_in(&key, &feed_options.meaning.fields) {
        let rank = Some((fit != Fit::Prefixed, owner == Element::Event, fit));
        if rank < fits[field] {
            continue;
        }
        fits[field] = rank;
        let is_number = matches!(tag.local_name().into_inner(), "float" | "int");
        record.fields[field] = match datum(&value, false) {
            Datum::Text(_) if is_number => value
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map_or(Datum::Absent, Datum::number),
            other => other,
        };
    }
    let mut time = None;
    for ((part, names), standard) in PARTS.into_iter().zip(KEYS) {
        // A name that is meant for a table's column may be given for the same log in this form.
        let stated = columns.stated(names[0]).filter(|stated| !names.contains(stated));
        match part {
            _ if !stated.map_or(key == standard, |_| columns.is_for(names[0], &key)) => {}
            Part::Conversation if owner == Element::Trace || stated.is_some() => {
                record.conversation = value.as_ref().into()
            }
            _ if owner == Element::Trace => {}
            Part::Conversation => {}
            Part::Act => record.act = value.as_ref().into(),
            Part::Time => time = Some(value.to_string()),
            Part::From => record.from = value.as_ref().into(),
            Part::To => record.to = value.as_ref().into(),
        }
    }
    Ok(time)
}

pub fn read(input: &mut dyn BufRead, mut line: usize, feed: &mut Feed) -> Result<()> {
    let (mut reader, mut buffer) = (Reader::from_reader(input.take(0)), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut trace, mut traces, mut fault) = (Vec::new(), feed.record.clone(), 0, None);
    // How well the attribute that has given each field fits it.
    let [mut trace_fits, mut fits] = [(); 2].map(|()| vec![None; trace.fields.len()]);
    loop {
        let malformed = |error| crate::xml::malformed(line, &error);
        buffer.clear();
        reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        match reader.read_event_into(&mut buffer).map_err(malformed)? {
            _ if reader.get_ref().limit() == 0 => {
                return fail(line, "this part is longer than the limit of 16 MiB");
            }
            Event::Start(_) if open.len() > MAX_DEPTH => {
                return fail(line, format!("elements are nested more than {MAX_DEPTH} deep"));
            }
            Event::Start(tag) => open.push(match (open.last(), tag.local_name().into_inner()) {
                (None, "log") => Element::Log,
                (None, other) => {
                    return fail(line, format!("expected the <log> of an XES file, found <{other}>"));
                }
                (Some(Element::Log), "trace") => {
                    (traces, trace.fields) = (traces + 1, vec![Datum::Absent; trace.fields.len()]);
                    trace_fits.fill(None);
                    trace.conversation = format!("trace {traces}").into();
                    Element::Trace
                }
                (Some(owner @ (Element::Log | Element::Trace)), "event") => {
                    feed.start(line);
                    fits.fill(None);
                    if *owner == Element::Trace {
                        (feed.record.conversation, feed.record.fields) =
                            (trace.conversation.clone(), trace.fields.clone());
                        fits.clone_from(&trace_fits);
                        trace.line = line as u64;
                    }
                    Element::Event
                }
                // The standard puts a trace's attributes before its events.
                (Some(Element::Trace), _) if trace.line == 0 => {
                    attribute(&tag, Element::Trace, (&mut trace, &mut trace_fits), feed.options)
                        .map(|_| Element::Other)
                        .map_err(malformed)?
                }
                (Some(Element::Event), _) => {
                    if let Some(time) =
                        attribute(&tag, Element::Event, (&mut feed.record, &mut fits), feed.options)
                            .map_err(malformed)?
                    {
                        feed.moment =
                            feed.clock.parse(&time).map_err(|message| fault = Some(message)).ok().flatten();
                    }
                    Element::Other
                }
                _ => Element::Other,
            }),
            Event::End(_) => match open.pop() {
                Some(Element::Event) => feed.finish(fault.take())?,
                Some(Element::Trace) => {
                    feed.end(&std::mem::take(&mut trace.conversation)).map(|()| trace.line = 0)?
                }
                _ => {}
            },
            Event::Eof if open.is_empty() => return Ok(()),
            Event::Eof => return fail(line, "the file ends inside the log"),
            _ => {}
        }
        line += memchr::memchr_iter(b'\n', &buffer).count();
    }
}
