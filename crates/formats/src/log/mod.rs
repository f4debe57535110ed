//! Logs, read as streams: JSON Lines, wire messages, OpenTelemetry spans, CSV, XES, ACL and KQML, gzipped or not. What a log is shows in its first bytes.

mod columns;
mod json;
mod messages;
mod packed;
mod replies;
mod spans;
mod spellings;
mod table;
mod time;
mod traffic;
mod xes;

use std::io::{BufRead, BufReader, Cursor, Read};

use colloquy_model::meaning::{Datum, Meaning, Record};
pub use columns::Columns;
use compact_str::CompactString;
use spellings::Spellings;
pub use time::DateOrder;
use time::{Clock, Moment};

use crate::{Problem, Result, fail};

/// Of one line, row or XML tag.
const MAX_RECORD_BYTES: usize = 16 << 20;
/// So many events are held back while it is not known whether their dates have the day or the month first.
const MOST_UNDATED: usize = 200_000;
/// A log that starts with so many broken lines is something else.
const MOST_BROKEN_AT_START: usize = 20;

pub struct Options<'a> {
    pub meaning: &'a Meaning,
    pub columns: &'a Columns,
    pub dates: Option<DateOrder>,
    pub needs_time: bool,
    /// If not, times are read only to be shown, and only where they can be.
    pub uses_time: bool,
    pub shows_time: bool,
    /// No event may be held back for a later one to explain it.
    pub is_live: bool,
    pub may_be_empty: bool,
    /// What comes after this line is not wanted. Only spans need to know, since they do not come in its order.
    pub last_line: Option<u64>,
}

pub enum Item<'r> {
    Event(&'r Record),
    /// A guard has kept this from its receiver.
    Refused(&'r Record),
    /// The log says that this conversation is over.
    End(&'r CompactString),
    Broken(Problem),
    Warning(Problem),
}

/// Takes each item. An error ends the reading.
pub type Sink<'s> = &'s mut dyn FnMut(Item) -> Result<()>;

/// What the readers share: the record being filled, and its way out.
struct Feed<'f> {
    options: &'f Options<'f>,
    sink: Sink<'f>,
    record: Record,
    moment: Option<Moment>,
    clock: Clock,
    undated: Vec<(Record, Option<Moment>)>,
    broken: Option<Vec<Problem>>,
    warns_of_one_conversation: bool,
    spellings: Spellings,
}

/// A cell as a number or a truth value if that is plainly what it is. `007` stays text.
fn datum(text: &str, has_decimal_comma: bool) -> Datum {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let is_numeric = digits.first().is_some_and(u8::is_ascii_digit)
        && !(digits[0] == b'0' && digits.get(1).is_some_and(u8::is_ascii_digit));
    // Where a comma can be a decimal point, `2,500` and `2.500` may as well be thousands.
    let is_grouped = || {
        has_decimal_comma
            && digits[0] != b'0'
            && (5..=7).contains(&digits.len())
            && matches!(digits[digits.len() - 4], b',' | b'.')
    };
    let point = || if has_decimal_comma { text.replace(',', ".") } else { text.into() };
    let float = || {
        Some(point())
            .filter(|text| text.contains(['.', '+', '-']) && !is_grouped())?
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    match text {
        "" => Datum::Absent,
        _ if is_numeric
            && let Some(number) =
                text.parse().ok().map(Datum::Int).or_else(|| float().map(Datum::number)) =>
        {
            number
        }
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
            Datum::Bool(text.len() == 4)
        }
        _ => Datum::Text(text.into()),
    }
}

impl Feed<'_> {
    fn start(&mut self, line: usize) {
        let record = &mut self.record;
        (record.line, self.moment) = (line as u64, None);
        (record.conversation, record.act, record.from, record.to) = Default::default();
        record.fields.iter_mut().for_each(|field| *field = Datum::Absent);
    }

    /// Lines before the first event are held back, in case none is to come, unless the log is live.
    fn broken(&mut self, line: usize, message: String) -> Result<()> {
        match &mut self.broken {
            Some(early) if early.len() >= MOST_BROKEN_AT_START => Err(early.remove(0)),
            Some(early) if !self.options.is_live => {
                early.push(Problem { line, message });
                Ok(())
            }
            _ => (self.sink)(Item::Broken(Problem { line, message })),
        }
    }

    fn release(&mut self) -> Result<()> {
        for (mut record, moment) in std::mem::take(&mut self.undated) {
            record.time = moment.and_then(|moment| self.clock.resolve(moment));
            (self.sink)(if record.act.is_empty() {
                Item::End(&record.conversation)
            } else {
                Item::Event(&record)
            })?;
        }
        Ok(())
    }

    fn check_first_event(&mut self) -> Result<()> {
        let (line, record) = (self.record.line as usize, &self.record);
        let parts = [("conversation", &record.conversation), ("from", &record.from), ("to", &record.to)];
        if let Some(key) = parts
            .iter()
            .filter(|(_, text)| text.is_empty())
            .find_map(|(part, _)| self.options.columns.stated(part))
            .filter(|_| self.warns_of_one_conversation)
        {
            return fail(line, format!("the first event has no `{key}`, which --map names"));
        }
        let message = "this event names no conversation, so it is taken to be in one with all such; for another key, use --map conversation=KEY".into();
        if record.conversation.is_empty() && self.warns_of_one_conversation {
            (self.sink)(Item::Warning(Problem { line, message }))
        } else {
            Ok(())
        }
    }

    fn ambiguous(&self) -> Result<()> {
        let message = "this date may have its day or its month first, and no other tells; say which with --dates dmy or --dates mdy";
        self.undated.first().map_or(Ok(()), |(record, _)| fail(record.line as usize, message))
    }

    /// `fault` is why the record that has been filled cannot be used.
    fn finish(&mut self, fault: Option<String>) -> Result<()> {
        if !self.admit(fault)? {
            return Ok(());
        }
        let Record { line, from, to, conversation, .. } = &self.record;
        self.spellings.check_fields(&self.record, &self.options.meaning.fields, self.sink)?;
        self.spellings.check(*line, [from, to, conversation], self.sink)?;
        self.pass_on()
    }

    /// Whether the record is an event. If not, it is reported as broken.
    fn admit(&mut self, fault: Option<String>) -> Result<bool> {
        let missing = match () {
            _ if self.record.act.is_empty() => {
                Some("it has no `act`; if that goes by another name, use --map act=NAME")
            }
            _ if self.options.needs_time && self.moment.is_none() => {
                Some("it has no `time`, which the deadlines need")
            }
            _ => None,
        };
        if let Some(message) = fault.or(missing.map(String::from)) {
            return self.broken(self.record.line as usize, message).map(|()| false);
        }
        if self.broken.is_some() {
            self.check_first_event()?;
            self.broken
                .take()
                .into_iter()
                .flatten()
                .try_for_each(|problem| (self.sink)(Item::Broken(problem)))?;
        }
        Ok(true)
    }

    /// Holds the event back for as long as its date is ambiguous.
    fn pass_on(&mut self) -> Result<()> {
        self.record.time = self.moment.and_then(|moment| self.clock.resolve(moment));
        if !self.clock.is_settled()
            && (!self.undated.is_empty() || self.record.time.is_none() && self.moment.is_some())
        {
            self.undated.push((self.record.clone(), self.moment));
            return if self.undated.len() > MOST_UNDATED || self.options.is_live {
                self.ambiguous()
            } else {
                Ok(())
            };
        }
        if !self.undated.is_empty() {
            self.release()?;
        }
        (self.sink)(Item::Event(&self.record))
    }

    fn end(&mut self, conversation: &CompactString) -> Result<()> {
        if self.undated.is_empty() {
            return (self.sink)(Item::End(conversation));
        }
        self.undated.push((Record { conversation: conversation.clone(), ..Record::default() }, None));
        Ok(())
    }
}

fn unreadable(line: usize, error: impl std::fmt::Display) -> Problem {
    Problem { line, message: format!("cannot read on from here: {error}") }
}

/// Adds the next line to the buffer. False at the end of the input.
fn read_line(input: &mut dyn BufRead, buffer: &mut Vec<u8>, line: usize) -> Result<bool> {
    match input
        .take(MAX_RECORD_BYTES as u64)
        .read_until(b'\n', buffer)
        .map_err(|error| unreadable(line, error))?
    {
        MAX_RECORD_BYTES => fail(line, "this line is longer than the limit of 16 MiB"),
        length => Ok(length > 0),
    }
}

/// The first line, or the first key of a document that is laid out, tells what kind of JSON it is.
fn read_json(input: &mut dyn BufRead, line: usize, feed: &mut Feed) -> Result<()> {
    let (mut start, mut length) = (Vec::new(), 0);
    // A document of spans may be one line of any length.
    while length < 2
        && input.take(1).read_until(b'\n', &mut start).map_err(|error| unreadable(line, error))? > 0
    {
        length += usize::from(start.ends_with(b"\""))
            + 2 * usize::from(start.len() > 1000 || start.ends_with(b"}"));
    }
    let has_spans = start.ends_with(b"\"resourceSpans\"") || start.ends_with(b"\"resource_spans\"");
    let has_wires =
        !has_spans && !feed.options.meaning.wiring.is_empty() && read_line(input, &mut start, line).is_ok();
    let has_act =
        |first: serde_json::Map<_, _>| first.keys().any(|key| feed.options.columns.is_for("act", key));
    let is_traffic = has_wires && !serde_json::from_slice(&start).is_ok_and(has_act);
    let input = &mut Cursor::new(start).chain(input);
    match () {
        _ if has_spans => spans::read(input, line, feed),
        _ if is_traffic => traffic::read(input, line, feed),
        _ => json::read(input, line, feed),
    }
}

pub fn read(input: &mut dyn Read, options: &Options, sink: Sink) -> Result<()> {
    let (mut start, mut input) = (Vec::new(), BufReader::with_capacity(1 << 16, input));
    input.by_ref().take(2).read_to_end(&mut start).map_err(|error| unreadable(1, error))?;
    let (is_packed, mut whole) = (start == [0x1f, 0x8b], Cursor::new(start).chain(input));
    if !is_packed {
        return read_text(&mut whole, options, sink);
    }
    let (decoder, in_vain) = (flate2::bufread::MultiGzDecoder::new(whole), &Default::default());
    read_text(&mut packed::Unpacked { decoder, in_vain }, options, &mut |item| {
        if !matches!(item, Item::Broken(_)) {
            in_vain.set(0);
        }
        sink(item)
    })
}

fn read_text(bytes: &mut dyn Read, options: &Options, sink: Sink) -> Result<()> {
    let text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let (mut input, mut line) = (BufReader::with_capacity(1 << 16, text), 1);
    let first = loop {
        match input.fill_buf().map_err(|error| unreadable(line, error))?.first().copied() {
            Some(space) if space.is_ascii_whitespace() && space != b'\t' => {
                line += usize::from(space == b'\n')
            }
            first => break first,
        }
        input.consume(1);
    };
    let record = Record { fields: vec![Datum::Absent; options.meaning.fields.len()], ..Record::default() };
    let mut feed = Feed {
        options,
        sink,
        record,
        moment: None,
        clock: Clock::new(options.dates, options.uses_time, options.shows_time),
        warns_of_one_conversation: true,
        spellings: Spellings::new(options.meaning),
        undated: Vec::new(),
        broken: Some(Vec::new()),
    };
    match first {
        None if options.may_be_empty => {}
        None => return fail(1, "the log is empty"),
        Some(b'{') => read_json(&mut input, line, &mut feed)?,
        Some(b'[')
            if input.buffer()[1..].trim_ascii_start().first().is_none_or(|next| b"{]".contains(next)) =>
        {
            return fail(line, "this is a JSON array; a log has one JSON object on each line");
        }
        Some(first @ (b'(' | b';' | b'<')) => {
            let (format, start) = messages::recognise(&mut input).map_err(|error| unreadable(line, error))?;
            let input = &mut Cursor::new(start).chain(input);
            match format {
                Some(format) => messages::read(format, input, line, &mut feed)?,
                None if first == b'<' => xes::read(input, line, &mut feed)?,
                None => table::read(input, line, &mut feed)?,
            }
        }
        Some(_) => table::read(&mut input, line, &mut feed)?,
    }
    feed.ambiguous()?;
    feed.broken.into_iter().flatten().next().map_or(Ok(()), Err)
}
