//! LoLA's `.lola` format. `SAFE n` is a promise that helps LoLA pack markings; it blocks nothing.

use std::fmt::Write;

use colloquy_model::pt::{ArcKind, Fairness, Link, Net, PlaceId, Tokens};

use crate::builder::{Builder, Namer, restrict};
use crate::scanner::Scanner;
use crate::{ReadNet, Result, fail, parse_tokens};

const KEYWORDS: [&str; 9] =
    ["PLACE", "SAFE", "MARKING", "TRANSITION", "WEAK", "STRONG", "FAIR", "CONSUME", "PRODUCE"];

fn is_name_part(character: char) -> bool {
    !character.is_whitespace() && !",;:(){}".contains(character)
}

pub fn read(text: &str) -> Result<ReadNet> {
    let mut reader = Reader { input: Scanner::new(text), net: Builder::default() };
    reader.skip()?;
    reader.expect("PLACE")?;
    while !reader.eat("MARKING")? {
        reader.places()?;
    }
    for (place, tokens, line) in reader.weighted_places()? {
        reader.net.add_tokens(place, tokens, line)?;
    }
    while !reader.input.rest.is_empty() {
        reader.transition()?;
    }
    reader.net.finish()
}

/// Between calls, the input stands at the start of a token.
struct Reader<'a> {
    input: Scanner<'a>,
    net: Builder,
}

impl<'a> Reader<'a> {
    fn skip(&mut self) -> Result<()> {
        loop {
            self.input.skip_space();
            let comments = [("{", "}"), ("/*", "*/")];
            let Some((open, close)) = comments.into_iter().find(|(open, _)| self.input.eat(open)) else {
                return Ok(());
            };
            match self.input.rest.find(close) {
                Some(end) => self.input.advance(end + close.len()),
                None => return fail(self.input.line, format!("this `{open}` comment is never closed")),
            };
        }
    }

    fn peek(&self) -> &'a str {
        let word = self.input.clone().take_while(is_name_part);
        if word.is_empty() { self.input.rest.get(..1).unwrap_or("") } else { word }
    }

    fn eat(&mut self, token: &str) -> Result<bool> {
        let found = self.peek() == token && self.input.eat(token);
        self.skip()?;
        Ok(found)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token)? { Ok(()) } else { self.input.expected(&format!("`{token}`")) }
    }

    fn word(&mut self, what: &str) -> Result<(&'a str, usize)> {
        let (word, line) = (self.peek(), self.input.line);
        if !word.starts_with(is_name_part) || KEYWORDS.contains(&word) {
            return self.input.expected(what);
        }
        self.eat(word)?;
        Ok((word, line))
    }

    fn number(&mut self, what: &str) -> Result<Tokens> {
        let (word, line) = self.word(what)?;
        parse_tokens(word, what, line)
    }

    /// Items separated by commas, up to and including a semicolon.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(";")? {
            items.push(item(self)?);
            if !self.eat(",")? && self.peek() != ";" {
                return self.input.expected("`,` or `;`");
            }
        }
        Ok(items)
    }

    fn places(&mut self) -> Result<()> {
        if self.eat("SAFE")? && !self.eat(":")? {
            self.number("the bound after `SAFE`")?;
            self.expect(":")?;
        }
        self.list(|reader| {
            let (name, line) = reader.word("a place")?;
            reader.net.new_place(name, line)
        })
        .map(drop)
    }

    fn weighted_places(&mut self) -> Result<Vec<(PlaceId, Tokens, usize)>> {
        self.list(|reader| {
            let (name, line) = reader.word("a place")?;
            let tokens = if reader.eat(":")? { reader.number("a count of tokens")? } else { 1 };
            Ok((reader.net.known_place(name, line)?, tokens, line))
        })
    }

    fn transition(&mut self) -> Result<()> {
        self.expect("TRANSITION")?;
        let (name, line) = self.word("the transition's name")?;
        let transition = self.net.new_transition(name, line)?;
        for (keyword, fairness) in [("WEAK", Fairness::Weak), ("STRONG", Fairness::Strong)] {
            if self.eat(keyword)? {
                self.expect("FAIR")?;
                self.net.net.transitions[transition.index()].fairness = fairness;
            }
        }
        for (keyword, kind) in [("CONSUME", ArcKind::Take), ("PRODUCE", ArcKind::Put)] {
            self.expect(keyword)?;
            for (place, weight, line) in self.weighted_places()? {
                self.net.connect(transition, (kind, place, weight), line)?;
            }
        }
        Ok(())
    }
}

/// LoLA has ordinary arcs only. A read arc becomes a self-loop. A place with a capacity gets a
/// complement that holds its free room, and the complement also stands in for its inhibitor arcs.
pub fn write(net: &Net) -> Result<String, String> {
    let legal = |name: &str| match restrict(name, |character| is_name_part(character) && character != '*') {
        name if name.is_empty() || KEYWORDS.contains(&name.as_str()) => name + "_",
        name => name,
    };
    let mut namer = Namer::default();
    let names = namer.rename(net.places.iter().map(|place| &place.name), legal);
    let complement =
        |place: PlaceId| net[place].capacity.map(|_| namer.fresh(names[place.index()].clone() + "_free"));
    let complements: Vec<Option<String>> = net.place_ids().map(complement).collect();

    let mut marking = Vec::new();
    for ((place, name), complement) in net.places.iter().zip(&names).zip(&complements) {
        marking.push((name, i64::from(place.initial)));
        marking.extend(complement.as_ref().zip(place.capacity.map(|all| i64::from(all - place.initial))));
    }
    let declared: Vec<&str> = marking.iter().map(|(name, _)| name.as_str()).collect();
    let mut text = format!("PLACE\n  {};\n\nMARKING{};\n", declared.join(", "), weighted(&marking));

    let transition_names = Namer::default().rename(net.transitions.iter().map(|t| &t.name), legal);
    for (transition, name) in net.transitions.iter().zip(transition_names) {
        let (mut consume, mut produce) = (Vec::new(), Vec::new());
        for link in transition.links() {
            let needs = i64::from(link.needs());
            let free =
                free_room_needed(net, link).map_err(|arc| format!("`{}` has {arc}", transition.name))?;
            consume.push((&names[link.place.index()], needs));
            produce.push((&names[link.place.index()], needs + link.gain()));
            if let Some(complement) = &complements[link.place.index()] {
                consume.push((complement, free));
                produce.push((complement, free - link.gain()));
            }
        }
        let fairness = match transition.fairness {
            Fairness::None => "",
            Fairness::Weak => " WEAK FAIR",
            Fairness::Strong => " STRONG FAIR",
        };
        let (consume, produce) = (weighted(&consume), weighted(&produce));
        let _ = write!(text, "\nTRANSITION {name}{fairness}\n  CONSUME{consume};\n  PRODUCE{produce};\n");
    }
    Ok(text)
}

fn free_room_needed(net: &Net, link: &Link) -> Result<i64, &'static str> {
    let below_inhibitor = match (link.inhibit, net[link.place].capacity) {
        _ if link.reset => return Err("a reset arc, which .lola cannot hold"),
        (Some(_), None) => return Err("an inhibitor arc, which .lola can hold only with --capacity"),
        (Some(limit), Some(capacity)) => i64::from(capacity) - i64::from(limit) + 1,
        (None, _) => 0,
    };
    Ok(link.gain().max(below_inhibitor).max(0))
}

fn weighted(places: &[(&String, i64)]) -> String {
    let marked = places.iter().filter(|(_, tokens)| *tokens > 0);
    marked.map(|(name, tokens)| format!(" {name}: {tokens}")).collect::<Vec<_>>().join(",")
}
