//! Tina's `.net` format. Time intervals, stopwatches and priorities are refused.

use std::fmt::Write;

use colloquy_model::pt::{ArcKind, Net, Tokens};
use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::scanner::Scanner;
use crate::{ReadNet, Result, fail, parse_tokens};

const KEYWORDS: [&str; 6] = ["net", "tr", "pl", "lb", "nt", "pr"];

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '\'')
}

pub fn read(text: &str) -> Result<ReadNet> {
    let mut reader = Reader {
        input: Scanner::new(text),
        line_start: text.len(),
        net: Builder::default(),
        labels: FxHashMap::default(),
    };
    while !reader.skip().rest.is_empty() {
        reader.declaration()?;
    }
    let Reader { mut net, labels, .. } = reader;
    for (node, label) in labels {
        if let Some(place) = net.places.get(&node) {
            net.net.places[place.index()].label = label;
        } else if let Some(transition) = net.transitions.get(&node) {
            net.net.transitions[transition.index()].label = label;
        }
    }
    net.finish()
}

struct Reader<'a> {
    input: Scanner<'a>,
    /// How much input was left at the first word of the latest line.
    line_start: usize,
    net: Builder,
    /// Those of `lb`, which may come before their nodes.
    labels: FxHashMap<String, Option<String>>,
}

/// A neighbour's name, the arc's kind if it is a test, its weight and its line.
type Neighbour = (String, Option<ArcKind>, Tokens, usize);

impl<'a> Reader<'a> {
    fn skip(&mut self) -> &mut Scanner<'a> {
        let line = self.input.line;
        self.input.skip_space();
        while self.input.rest.starts_with('#') {
            self.input.rest_of_line();
            self.input.skip_space();
        }
        if self.input.line > line {
            self.line_start = self.input.rest.len();
        }
        &mut self.input
    }

    fn declaration(&mut self) -> Result<()> {
        let start = self.input.clone();
        match self.input.take_while(is_name_part).to_ascii_lowercase().as_str() {
            "net" => self.net.net.name = self.name()?,
            "tr" => self.transition()?,
            "pl" => self.place()?,
            "lb" => self.separate_label()?,
            "nt" => (0..3).try_for_each(|_| self.name().map(drop))?,
            "pr" => return fail(start.line, "priorities (`pr`) are not supported"),
            _ => return start.expected("`net`, `tr`, `pl`, `lb` or `nt`"),
        }
        Ok(())
    }

    fn at_name(&mut self) -> bool {
        let mut ahead = self.skip().clone();
        let word = ahead.take_while(is_name_part);
        // `TR` may name a place, but at the start of a line it is the keyword in other letters.
        let starts_line = self.input.rest.len() == self.line_start;
        let is_keyword =
            |keyword: &&str| *keyword == word || starts_line && keyword.eq_ignore_ascii_case(word);
        if word.is_empty() { ahead.rest.starts_with('{') } else { !KEYWORDS.iter().any(is_keyword) }
    }

    fn name(&mut self) -> Result<String> {
        if !self.at_name() {
            return self.input.expected("a name");
        }
        let line = self.input.line;
        if !self.input.eat("{") {
            return Ok(self.input.take_while(is_name_part).into());
        }
        let mut name = String::new();
        loop {
            name += self.input.take_while(|character| !matches!(character, '}' | '\\'));
            if self.input.eat("}") {
                return Ok(name);
            }
            if !self.input.eat("\\") {
                return fail(line, "this `{` is never closed");
            }
            name += ["{", "}", "\\"].into_iter().find(|escaped| self.input.eat(escaped)).unwrap_or("\\");
        }
    }

    /// A node's last label counts.
    fn label(&mut self, node: &str) -> Result<Option<String>> {
        if !self.skip().eat(":") {
            return Ok(None);
        }
        self.labels.remove(node);
        Ok(Some(self.name()?).filter(|label| !label.is_empty()))
    }

    fn separate_label(&mut self) -> Result<()> {
        let node = self.name()?;
        let label = if self.at_name() { Some(self.name()?) } else { None };
        self.labels.insert(node, label);
        Ok(())
    }

    fn amount(&mut self, what: &str) -> Result<Tokens> {
        let word = self.skip().take_while(is_name_part);
        let scaled = ["K", "M", "G", "T", "P", "E"].iter().zip(1..).find_map(|(suffix, thousands)| {
            let digits = word.strip_suffix(suffix).filter(|digits| !digits.is_empty())?;
            Some(format!("{digits}{}", "000".repeat(thousands)))
        });
        parse_tokens(scaled.as_deref().unwrap_or(word), what, self.input.line)
    }

    fn transition(&mut self) -> Result<()> {
        let name = self.name()?;
        let transition = self.net.transition(&name);
        if let Some(label) = self.label(&name)? {
            self.net.net.transitions[transition.index()].label = Some(label);
        }
        if self.skip().rest.starts_with(['[', ']'])
            && !["[", "0", ",", "w", "["].iter().all(|part| self.skip().eat(part))
        {
            let message = format!("transition `{name}` has a time interval; only `[0,w[` is supported");
            return fail(self.input.line, message);
        }
        let (inputs, outputs) = self.neighbours()?;
        for (neighbours, plain) in [(inputs, ArcKind::Take), (outputs, ArcKind::Put)] {
            for (place, test, weight, line) in neighbours {
                let arc = (arc_kind(plain, test, line)?, self.net.place(&place), weight);
                self.net.connect(transition, arc, line)?;
            }
        }
        Ok(())
    }

    fn place(&mut self) -> Result<()> {
        let name = self.name()?;
        let place = self.net.place(&name);
        if let Some(label) = self.label(&name)? {
            self.net.net.places[place.index()].label = Some(label);
        }
        if self.skip().eat("(") {
            let tokens = self.amount("a marking")?;
            if self.net.net[place].initial > 0 {
                return fail(self.input.line, format!("place `{name}` is given a marking twice"));
            }
            self.net.add_tokens(place, tokens, self.input.line)?;
            if !self.skip().eat(")") {
                return self.input.expected("`)`");
            }
        }
        let (producers, consumers) = self.neighbours()?;
        for (neighbours, plain) in [(producers, ArcKind::Put), (consumers, ArcKind::Take)] {
            for (transition, test, weight, line) in neighbours {
                let transition = self.net.transition(&transition);
                self.net.connect(transition, (arc_kind(plain, test, line)?, place, weight), line)?;
            }
        }
        Ok(())
    }

    fn neighbours(&mut self) -> Result<(Vec<Neighbour>, Vec<Neighbour>)> {
        let before = self.arcs()?;
        if self.skip().eat("->") {
            Ok((before, self.arcs()?))
        } else if before.is_empty() {
            Ok(Default::default())
        } else {
            self.input.expected("`->`")
        }
    }

    fn arcs(&mut self) -> Result<Vec<Neighbour>> {
        let mut arcs = Vec::new();
        while self.at_name() {
            let line = self.input.line;
            let name = self.name()?;
            if self.skip().eat("!") {
                return fail(line, "stopwatch arcs (`!`) are not supported");
            }
            let marks = [("*", None), ("?-", Some(ArcKind::Inhibit)), ("?", Some(ArcKind::Read))];
            arcs.push(match marks.into_iter().find(|(mark, _)| self.input.eat(mark)) {
                Some((_, test)) => (name, test, self.amount("a weight")?, line),
                None => (name, None, 1, line),
            });
        }
        Ok(arcs)
    }
}

fn arc_kind(plain: ArcKind, test: Option<ArcKind>, line: usize) -> Result<ArcKind> {
    match test {
        Some(_) if plain == ArcKind::Put => fail(line, "a test arc must lead from a place to a transition"),
        _ => Ok(test.unwrap_or(plain)),
    }
}

/// Tina has no capacities, so each becomes an inhibitor arc on the transitions that fill the place.
pub fn write(net: &Net) -> Result<String, String> {
    let labelled = |name: &str, label: &Option<String>| match label {
        Some(label) => format!("{} : {}", quote(name), quote(label)),
        None => quote(name),
    };
    let mut text = format!("net {}\n", quote(&net.name));
    for place in &net.places {
        let marking = if place.initial > 0 { format!(" ({})", place.initial) } else { String::new() };
        let _ = writeln!(text, "pl {}{marking}", labelled(&place.name, &place.label));
    }
    for transition in &net.transitions {
        let (mut inputs, mut outputs) = (String::new(), String::new());
        for link in transition.links() {
            let name = quote(&net[link.place].name);
            let capacity = net[link.place].capacity.filter(|_| link.gain() > 0);
            let full = capacity.map(|capacity| (i64::from(capacity) - link.gain() + 1).max(0) as Tokens);
            let link =
                colloquy_model::pt::Link { inhibit: link.inhibit.into_iter().chain(full).min(), ..*link };
            for (kind, weight) in link.arcs() {
                let side = if kind == ArcKind::Put { &mut outputs } else { &mut inputs };
                let _ = match kind {
                    ArcKind::Take | ArcKind::Put if weight == 1 => write!(side, " {name}"),
                    ArcKind::Take | ArcKind::Put => write!(side, " {name}*{weight}"),
                    ArcKind::Read => write!(side, " {name}?{weight}"),
                    ArcKind::Inhibit => write!(side, " {name}?-{weight}"),
                    ArcKind::Reset => {
                        return Err(format!("`{}` has a reset arc, which .net cannot hold", transition.name));
                    }
                };
            }
        }
        let _ = writeln!(text, "tr {}{inputs} ->{outputs}", labelled(&transition.name, &transition.label));
    }
    Ok(text)
}

fn quote(name: &str) -> String {
    if !name.is_empty() && name.is_ascii() && name.chars().all(is_name_part) && !KEYWORDS.contains(&name) {
        return name.into();
    }
    format!("{{{}}}", name.replace('\\', "\\\\").replace('{', "\\{").replace('}', "\\}"))
}
