//! INA's `.pnt` format: the arcs by number, then a table of places, then one of transitions.

use colloquy_model::pt::{ArcKind, PlaceId, Tokens};
use rustc_hash::FxHashMap;

use crate::builder::{Builder, Namer};
use crate::scanner::Scanner;
use crate::{Problem, ReadNet, Result, excerpt, fail, parse_tokens};

pub fn read(text: &str) -> Result<ReadNet> {
    let mut input = Scanner::new(text);
    let (header, structure) = section(&mut input, "NETZ", "`P M PRE,POST NETZ`")?;
    let (_, places) = section(&mut input, "PLACE", "`place nr. name capacity time`")?;
    let (_, transitions) = section(&mut input, "TRANS", "`trans nr. name priority time`")?;
    input.skip_space();
    if !input.rest.is_empty() {
        return input
            .expected("the end of the file (coloured nets and several nets in a file are not supported)");
    }
    let places = places.into_iter().map(Entry::parse).collect::<Result<Vec<_>>>()?;
    let transitions = transitions.into_iter().map(Entry::parse).collect::<Result<Vec<_>>>()?;

    let mut net = Builder::default();
    net.net.name = header.split_once(':').map_or("", |(_, name)| name.trim()).into();
    let place_ids = declare(&places, |name| net.place(name))?;
    let transition_ids = declare(&transitions, |name| net.transition(name))?;
    let mut unlisted = place_ids.clone();
    for row in rows_of_places(structure) {
        let Row { number, tokens, arcs, line } = row?;
        let Some(place) = unlisted.remove(&number) else {
            return fail(
                line,
                format!("place {number} is listed twice, or is missing from the table of places"),
            );
        };
        net.add_tokens(place, tokens, line)?;
        for (kind, number, weight) in arcs {
            let Some(transition) = transition_ids.get(&number) else {
                return fail(line, format!("transition {number} is missing from the table of transitions"));
            };
            net.connect(*transition, (kind, place, weight), line)?;
        }
    }
    for (index, place) in places.iter().enumerate().filter(|(_, place)| place.attribute != "oo") {
        let capacity = parse_tokens(place.attribute, "a capacity other than `oo`", place.line)?;
        net.limit(PlaceId::new(index), capacity, place.line)?;
    }
    if let Some(entry) = transitions.iter().find(|entry| entry.attribute != transitions[0].attribute) {
        return fail(entry.line, "transitions with different priorities are not supported");
    }
    if let Some(entry) = places.iter().chain(&transitions).find(|entry| entry.time > 0) {
        let message = "the times in this net are ignored, as under INA's untimed firing rule".into();
        net.ignored.push(Problem { line: entry.line, message });
    }
    net.finish()
}

/// A section's header and its lines, up to the `@` that closes it.
fn section<'a>(input: &mut Scanner<'a>, mark: &str, header: &str) -> Result<(&'a str, Vec<Scanner<'a>>)> {
    input.skip_space();
    let start = input.clone();
    let title = input.rest_of_line();
    if !title.to_ascii_uppercase().contains(mark) {
        return start.expected(&format!("the header {header}"));
    }
    let mut lines = Vec::new();
    loop {
        input.skip_space();
        if input.eat("@") {
            return Ok((title, lines));
        }
        if input.rest.is_empty() {
            return input.expected("`@`");
        }
        lines.push(Scanner { line: input.line, rest: input.rest_of_line() });
    }
}

fn number(input: &mut Scanner, what: &str) -> Result<Tokens> {
    input.skip_space();
    let digits = input.take_while(|character| character.is_ascii_digit());
    let value = if digits.is_empty() { input.expected(what) } else { parse_tokens(digits, what, input.line) };
    input.skip_space();
    value
}

/// A place's line in the first section: `number tokens producers , consumers`.
struct Row {
    number: u32,
    tokens: Tokens,
    arcs: Vec<(ArcKind, u32, Tokens)>,
    line: usize,
}

fn rows_of_places(lines: Vec<Scanner>) -> impl Iterator<Item = Result<Row>> {
    lines.into_iter().map(|mut input| {
        let place = number(&mut input, "a place's number")?;
        let tokens = number(&mut input, "a marking")?;
        let mut row = Row { number: place, tokens, arcs: Vec::new(), line: input.line };
        let mut kind = ArcKind::Put;
        while !input.rest.is_empty() {
            if kind == ArcKind::Put && input.eat(",") {
                kind = ArcKind::Take;
                input.skip_space();
                continue;
            }
            let transition = number(&mut input, "a transition's number")?;
            let weight = if input.eat(":") { number(&mut input, "a weight")? } else { 1 };
            row.arcs.push((kind, transition, weight));
        }
        Ok(row)
    })
}

/// A line of a table: `number: name attribute time`. The attribute is a capacity or a priority.
struct Entry<'a> {
    number: u32,
    name: String,
    attribute: &'a str,
    time: u32,
    line: usize,
}

impl<'a> Entry<'a> {
    fn parse(mut input: Scanner<'a>) -> Result<Self> {
        let number = number(&mut input, "a node's number")?;
        if !input.eat(":") {
            return input.expected("`:`");
        }
        let line = input.line;
        match input.rest.split_whitespace().collect::<Vec<_>>().as_slice() {
            [name @ .., attribute, time] if !name.is_empty() => Ok(Self {
                number,
                name: name.join(" "),
                attribute,
                time: parse_tokens(time, "a time", line)?,
                line,
            }),
            _ => fail(line, format!("expected a name and two values, found `{}`", excerpt(input.rest))),
        }
    }
}

/// INA cuts names short and tells nodes apart by number, so a repeated name gets a suffix.
fn declare<Id>(entries: &[Entry], mut add: impl FnMut(&str) -> Id) -> Result<FxHashMap<u32, Id>> {
    let names = Namer::default().rename(entries.iter().map(|entry| &entry.name), str::to_owned);
    let mut ids = FxHashMap::default();
    for (entry, name) in entries.iter().zip(names) {
        if ids.insert(entry.number, add(&name)).is_some() {
            return fail(entry.line, format!("number {} is used twice", entry.number));
        }
    }
    Ok(ids)
}
