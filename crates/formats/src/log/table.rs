//! CSV, with commas, semicolons, tabs or bars. Lines above the header are a title.

use std::io::{BufRead, Read};

use colloquy_model::meaning::folded;

use super::columns::{PARTS, Part};
use super::{Feed, Item, MAX_RECORD_BYTES, Options, datum, read_line, unreadable};
use crate::{BARE_RETURNS, Problem, Result, excerpt, fail, has_bare_return};

const MOST_TITLE_LINES: usize = 30;

/// Hands out one line at a time, so that it knows where each row starts and how long it has grown.
struct Lines<'l> {
    input: &'l mut dyn BufRead,
    line: usize,
    /// The first line that was not blank, and the bytes, since the last row.
    row: (Option<usize>, usize),
    is_in_quotes: bool,
}

impl Read for Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let available = self.input.fill_buf()?;
        let count = memchr::memchr(b'\n', available).map_or(available.len(), |end| end + 1).min(buffer.len());
        buffer[..count].copy_from_slice(&available[..count]);
        self.input.consume(count);
        self.is_in_quotes ^= memchr::memchr_iter(b'"', &buffer[..count]).count() % 2 == 1;
        let has_text = buffer[..count].iter().any(|byte| !matches!(byte, b'\r' | b'\n'));
        self.row = (self.row.0.or(has_text.then_some(self.line)), self.row.1 + count);
        self.line += usize::from(buffer[..count].ends_with(b"\n"));
        if self.row.1 > MAX_RECORD_BYTES {
            Err(std::io::Error::other("this row is longer than the limit of 16 MiB"))
        } else {
            Ok(count)
        }
    }
}

fn reader<R: Read>(input: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input)
}

fn column(names: &[&str], header: &[String], options: &Options) -> Option<usize> {
    let position = |name: &&str| header.iter().position(|column| folded(column) == folded(name));
    options
        .columns
        .stated(names[0])
        .map_or_else(|| names.iter().find_map(position), |stated| position(&stated))
}

#[derive(Default)]
struct Header {
    cells: Vec<String>,
    separator: u8,
    line: usize,
    /// What has been read beyond it.
    ahead: Vec<u8>,
}

fn split(text: &[u8], line: usize) -> Header {
    let by = |separator: u8| {
        let row =
            reader(text, separator).into_byte_records().next().and_then(|row| row.ok()).unwrap_or_default();
        let cells = row.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        Header { cells, separator, line, ahead: Vec::new() }
    };
    b"|\t;,".iter().copied().map(by).max_by_key(|header| header.cells.len()).unwrap_or_default()
}

/// A line that names the act's column. If it names no other part, it may be a title, and a later one counts.
/// A live log cannot wait for long, so there one row that fits settles it.
fn header(input: &mut dyn BufRead, first: usize, options: &Options) -> Result<Header> {
    let (mut widest, mut likely, mut text) =
        (Header { line: first, ..Header::default() }, None::<Header>, Vec::new());
    for line in first..first + MOST_TITLE_LINES {
        text.clear();
        if likely.as_ref().is_some_and(|header| line > header.line + 4) || !read_line(input, &mut text, line)?
        {
            break;
        }
        if has_bare_return(&text) {
            return fail(line, BARE_RETURNS);
        }
        if likely.is_none() && text.starts_with(b"{\"") {
            return fail(
                first,
                format!("line {line} looks like JSON Lines, in which nothing else may come first"),
            );
        }
        let (row, fields) = (split(&text, line), &&options.meaning.fields);
        let named = PARTS.map(|(_, names)| column(names, &row.cells, options).is_some());
        let has_more = named.iter().filter(|is_named| **is_named).count() > 1
            || row.cells.iter().any(|cell| !options.columns.fields_in(cell, fields).is_empty());
        match &mut likely {
            _ if named[Part::Act as usize] && has_more => return Ok(row),
            Some(header) => {
                header.ahead.extend(&text);
                if options.is_live && row.cells.len() == header.cells.len() && !text.trim_ascii().is_empty() {
                    break;
                }
            }
            None if named[Part::Act as usize] => likely = Some(row),
            None => widest = std::cmp::max_by_key(row, widest, |row| row.cells.len()),
        }
    }
    let (wanted, found) = (
        options.columns.stated("act").map_or("for the act".into(), |stated| format!("`{stated}`")),
        excerpt(&widest.cells.join("`, `")),
    );
    likely.ok_or(Problem {
        line: widest.line,
        message: format!("there is no column {wanted} among `{found}`; name it with --map act=COLUMN"),
    })
}

/// Each field that has a column, with that.
fn field_columns(header: &[String], options: &Options) -> Vec<(usize, usize)> {
    let fits = |(at, column): (usize, &String)| {
        let fields = options.columns.fields_in(column, &options.meaning.fields);
        fields.into_iter().map(move |(field, fit)| (field, fit, at))
    };
    let mut all = Vec::from_iter(header.iter().enumerate().flat_map(fits));
    all.sort();
    let best = all.chunk_by(|left, right| left.0 == right.0).filter_map(<[_]>::last);
    best.map(|(field, _, at)| (*field, *at)).collect()
}

fn check_columns(
    header: &[String],
    line: usize,
    parts: &[Option<usize>; 5],
    given: &[(usize, usize)],
    feed: &mut Feed,
) -> Result<()> {
    let (options, has) =
        (feed.options, |name: &str| header.iter().filter(|column| folded(column) == folded(name)).count());
    if let Some((_, stated)) = options.columns.0.iter().find(|(_, column)| has(column) == 0) {
        return fail(
            line,
            colloquy_model::diagnostic::unknown_name("column", stated, header.iter().map(String::as_str)),
        );
    }
    let is_used = |at: &usize| {
        parts.contains(&Some(*at))
            || !options.columns.fields_in(&header[*at], &options.meaning.fields).is_empty()
    };
    if let Some(twice) = (0..header.len()).filter(is_used).find(|at| has(&header[*at]) > 1) {
        return fail(line, format!("two columns are called `{}`", header[twice]));
    }
    if options.needs_time && parts[Part::Time as usize].is_none() {
        return fail(
            line,
            "there is no column for the time, which the deadlines need; name it with --map time=COLUMN",
        );
    }
    let missing =
        options.meaning.fields.iter().enumerate().filter(|(field, name)| {
            given.iter().all(|(own, _)| own != field) && name.parse::<u32>().is_err()
        });
    let warnings = missing.map(|(_, name)| {
        format!("there is no column for the field `{name}`; name it with --map {name}=COLUMN")
    });
    let alone = "there is no column for the conversation, so the log is taken as one; name it with --map conversation=COLUMN";
    let mut warnings = warnings.chain(parts[Part::Conversation as usize].is_none().then(|| alone.into()));
    warnings.try_for_each(|message| (feed.sink)(Item::Warning(Problem { line, message })))
}

pub fn read(input: &mut dyn BufRead, first_line: usize, feed: &mut Feed) -> Result<()> {
    let options = feed.options;
    let Header { cells: header, separator, line: header_line, ahead } = header(input, first_line, options)?;
    let input = &mut ahead.as_slice().chain(input);
    feed.warns_of_one_conversation = false;
    let parts = PARTS.map(|(_, names)| column(names, &header, options));
    let fields = field_columns(&header, options);
    check_columns(&header, header_line, &parts, &fields, feed)?;
    let is_date = parts[Part::Time as usize].is_some_and(|time| folded(&header[time]).starts_with("date"));
    // A spreadsheet may keep the day and the hour apart.
    let day = header
        .iter()
        .position(|column| folded(column) == "date")
        .filter(|day| parts[2].is_some_and(|time| time != *day && folded(&header[time]) == "time"));
    let (mut rows, mut row) = (
        reader(Lines { input, line: header_line + 1, row: (None, 0), is_in_quotes: false }, separator),
        csv::ByteRecord::new(),
    );
    loop {
        let outcome = rows.read_byte_record(&mut row);
        let line = std::mem::take(&mut rows.get_mut().row).0.unwrap_or(rows.get_ref().line);
        if !outcome.map_err(|error| unreadable(line, error))? {
            return Ok(());
        }
        let inside = memchr::memchr_iter(b'\n', row.as_slice()).count();
        // A lone quote within a cell, as in `5" pipe`, is text.
        let is_unclosed = std::mem::take(&mut rows.get_mut().is_in_quotes)
            && (inside > 0 || !row.as_slice().contains(&b'"'));
        let Ok(text) = std::str::from_utf8(row.as_slice()) else {
            feed.broken(line, "this row is not UTF-8; save the file as UTF-8".into())?;
            continue;
        };
        let cell = |at: usize| row.range(at).and_then(|range| text.get(range)).unwrap_or("").trim();
        let part = |part: Part| parts[part as usize].map_or("", cell);
        if text.trim().is_empty() || (0..header.len()).all(|at| cell(at) == header[at]) {
            continue;
        }
        feed.start(line);
        let record = &mut feed.record;
        (record.conversation, record.act) = (part(Part::Conversation).into(), part(Part::Act).into());
        (record.from, record.to) = (part(Part::From).into(), part(Part::To).into());
        fields.iter().for_each(|(field, at)| record.fields[*field] = datum(cell(*at), separator != b','));
        let dated = day
            .filter(|_| part(Part::Time).find(':').is_some_and(|colon| colon <= 2))
            .map(|day| format!("{} {}", cell(day), part(Part::Time)));
        let moment =
            Some(dated.as_deref().unwrap_or(part(Part::Time))).filter(|time| !time.is_empty()).map_or(
                Ok(None),
                |time| if is_date { feed.clock.parse_date(time) } else { feed.clock.parse(time) },
            );
        let fault = match moment.map(|moment| feed.moment = moment) {
            _ if is_unclosed && inside == 0 => Some("the log ends inside a quote".into()),
            _ if is_unclosed => Some(format!("a quote is not closed, and swallows the next {inside} lines")),
            _ if row.len() < header.len() || (header.len()..row.len()).any(|at| !cell(at).is_empty()) => {
                Some(format!("this row has {} cells, and the header has {}", row.len(), header.len()))
            }
            _ if parts[0].is_some() && part(Part::Conversation).is_empty() => {
                Some("it names no conversation".into())
            }
            outcome => outcome.err(),
        };
        feed.finish(fault)?;
    }
}
