//! Turns JSON messages into acts, by a protocol's wires. A JSON-RPC response is joined with its request.
//!
//! A line is a message, or an envelope with `from`, `to`, `message` and perhaps `conversation` and `http`. With
//! `closed` in place of a message, it is the end of an HTTP exchange.

mod json;

use colloquy_model::meaning::wire::{Probe, Reading as Manner, Source, Wire};
use colloquy_model::meaning::{Calc, Datum, Meaning, Record, is_called};
use compact_str::{CompactString, ToCompactString};
use json::NULL;
pub use json::{Json, Members, datum, members, object};
use rustc_hash::{FxHashMap, FxHashSet};

/// Of a guard's recording.
pub const VERSION: u64 = 1;

/// With more requests than this unanswered, the older half is forgotten.
const MOST_PENDING: usize = 100_000;

/// The conversation or the exchange, who has asked, and the id.
type Key = (CompactString, CompactString, Datum);

struct Pending {
    line: u64,
    conversation: CompactString,
    /// The HTTP exchange that it has opened.
    exchange: Option<CompactString>,
    role: Option<usize>,
    id: serde_json::Value,
    /// For the probes of requests, in their order.
    values: Vec<Datum>,
}

pub struct Translator<'a> {
    meaning: &'a Meaning,
    pending: FxHashMap<Key, Pending>,
    by_exchange: FxHashMap<CompactString, Key>,
    /// Who spoke first in each conversation, where names tell no roles.
    openers: FxHashMap<CompactString, CompactString>,
    /// The probes that have drawn a warning.
    missed: FxHashSet<usize>,
    /// The acts whose wires have drawn one for a value that did not suit them.
    unsuited: FxHashSet<usize>,
    /// The probes that the conversation's name is made of.
    naming: Vec<usize>,
}

/// What a line says. Nothing that bears on a verdict is remembered of it until it is committed.
#[derive(Default)]
pub struct Reading {
    /// One for each layer of wires that has an act for it.
    pub records: Vec<Record>,
    pub conversation: CompactString,
    /// The id of the open request that it answers.
    pub answered: Option<serde_json::Value>,
    pub warnings: Vec<String>,
    /// The act of a user's wire that has been passed over, since it could not compare one of the values.
    pub unsuited: Option<usize>,
    opens: Option<(Key, Pending)>,
    ends: Option<Key>,
}

fn probed(root: &Json, probe: &Probe, scope: Option<&CompactString>) -> Datum {
    let found = probe.path.iter().try_fold(root, |json, step| match json {
        Json::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ if probe.source == Source::Http => {
            json.member(json.as_object()?.keys().find(|name| name.eq_ignore_ascii_case(step))?)
        }
        _ => json.member(step),
    });
    let found = found.unwrap_or(&NULL);
    match (probe.reading, scope) {
        (Manner::Presence, _) => Datum::Bool(!found.is_null()),
        (Manner::Scoped, Some(exchange)) if !found.is_null() => Datum::Text(found.text() + "#" + exchange),
        _ => found.datum(),
    }
}

/// A value that does not suit its operator makes a condition false, and a field empty.
fn holds(condition: &Option<Calc>, values: &[Datum]) -> bool {
    condition.as_ref().is_none_or(|own| matches!(own.value(values), Ok(Datum::Bool(true))))
}

/// Whether the condition fails even apart from the parts that are missing, as on a number that is written as text.
fn is_unsuited(condition: &Calc, values: &[Datum]) -> bool {
    let given = |value: &Datum| if *value == Datum::Text("".into()) { Datum::Absent } else { value.clone() };
    condition.value(&Vec::from_iter(values.iter().map(given))).is_err()
}

/// A message that stands alone may have a key `closed` of its own.
pub fn is_closing(line: &Json) -> bool {
    line.at("closed").is_true() && line.at("http").is_object() && line.at("jsonrpc").is_null()
}

/// The message, if the line is an envelope.
pub fn enveloped<'j>(line: &'j Json) -> Option<&'j Json<'j>> {
    Some(line.at("message")).filter(|own| own.is_object() && line.at("jsonrpc").is_null())
}

pub fn is_request(message: &Json) -> bool {
    !message.at("id").is_null() && !message.at("method").is_null()
}

impl<'a> Translator<'a> {
    pub fn new(meaning: &'a Meaning) -> Self {
        let (pending, by_exchange, openers, missed, unsuited) = Default::default();
        let naming = meaning.wiring.conversation.iter().flat_map(Calc::variables).collect();
        Self { meaning, pending, by_exchange, openers, missed, unsuited, naming }
    }

    /// Whether this HTTP exchange has a request that is still to be answered.
    pub fn is_open(&self, exchange: u64) -> bool {
        self.by_exchange.contains_key(&exchange.to_compact_string())
    }

    fn request_of(
        &self,
        line: &Json,
        message: &Json,
        conversation: &CompactString,
    ) -> Option<(&Key, &Pending)> {
        let of_exchange = self
            .by_exchange
            .get(&line.at("http").at("exchange").text())
            .and_then(|key| self.pending.get_key_value(key));
        // An error without an id can be for no other request than its exchange's.
        if is_closing(line) || message.at("id").is_null() && message.at("error").is_object() {
            return of_exchange;
        }
        let id = message.member("id").filter(|_| message.at("method").is_null())?.datum();
        let key = (conversation.clone(), line.at("to").text(), id);
        of_exchange
            .filter(|(own, _)| (&own.1, &own.2) == (&key.1, &key.2))
            .or_else(|| self.pending.get_key_value(&key))
    }

    /// By its name; or, between two roles, as the other end of a request, of HTTP or of the first speaker.
    fn role(&mut self, line: &Json, conversation: &CompactString, asker: Option<usize>) -> Option<usize> {
        let (roles, from) = (&self.meaning.roles, line.at("from").text());
        let by_http =
            line.at("http").is_object().then(|| usize::from(!line.at("http").at("status").is_null()));
        let mut by_order = || {
            if self.openers.len() > MOST_PENDING {
                self.openers.clear();
            }
            (!from.is_empty()).then(|| {
                usize::from(*self.openers.entry(conversation.clone()).or_insert(from.clone()) != from)
            })
        };
        let named = roles.iter().position(|role| is_called(&from, role));
        named.or_else(|| {
            (roles.len() == 2).then(|| asker.map(|role| 1 - role).or(by_http).or_else(&mut by_order))?
        })
    }

    pub fn stated_conversation(&self, line: &Json, message: &Json) -> CompactString {
        let wiring = &self.meaning.wiring;
        let Some(rule) = wiring.conversation.as_ref().filter(|_| line.at("conversation").is_null()) else {
            return line.at("conversation").text();
        };
        let mut values = vec![Datum::Absent; self.naming.iter().max().map_or(0, |last| last + 1)];
        for &at in &self.naming {
            values[at] =
                probed(Self::root(line, message, wiring.probes[at].source), &wiring.probes[at], None);
        }
        rule.value(&values).map_or_else(|_| "".into(), Datum::into_text)
    }

    fn root<'j>(line: &'j Json, message: &'j Json, source: Source) -> &'j Json<'j> {
        static TRUTHS: [Json; 2] = [Json::Bool(false), Json::Bool(true)];
        match source {
            Source::Message => message,
            Source::Http => line.at("http"),
            Source::Sender => line.at("from"),
            Source::Receiver => line.at("to"),
            Source::Closed => &TRUTHS[usize::from(is_closing(line))],
            Source::Request | Source::Role => &NULL,
        }
    }

    /// One for each part of a message, the first time that a wire takes it and it is not there or does not suit.
    fn warnings(&mut self, wires: &[&Wire], values: &[Datum], unsuited: Option<usize>) -> Vec<String> {
        let mut warnings = Vec::from_iter(unsuited.filter(|act| self.unsuited.insert(*act)).map(|act| {
            format!("the wire `{}` cannot compare a value of this message, and so does not take it; is a number written as text?", self.meaning.acts[act])
        }));
        for wire in wires {
            for (probe, part) in &wire.expected {
                if values[*probe] == Datum::Text("".into()) && self.missed.insert(*probe) {
                    warnings.push(format!(
                        "this `{}` has no `{part}`, so its wire gives \"\"; is the name misspelt? If not: to leave such messages out, add `has({part})` to the wire's condition, and to take them so, write `either({part}, \"\")`",
                        self.meaning.acts[wire.act]
                    ));
                }
            }
        }
        warnings
    }

    pub fn read(&mut self, line: &Json, number: u64) -> Reading {
        let (meaning, is_closing) = (self.meaning, is_closing(line));
        let message = enveloped(line).unwrap_or(if is_closing { &NULL } else { line });
        let mut conversation = self.stated_conversation(line, message);
        let request = self.request_of(line, message, &conversation).map(|(key, own)| (key.clone(), own.role));
        if is_closing && request.is_none() {
            return Reading::default();
        }
        let role = self.role(
            line,
            &conversation,
            request.as_ref().and_then(|(_, role)| *role).filter(|_| !is_closing),
        );
        let (key, request) = request.map(|(key, _)| (key.clone(), &self.pending[&key])).unzip();
        if let Some(request) = request.filter(|_| conversation.is_empty()) {
            conversation = request.conversation.clone();
        }
        let exchange = line.at("http").member("exchange").map(Json::text);
        let (scope, probes) = (exchange.as_ref().filter(|_| conversation.is_empty()), &meaning.wiring.probes);
        let mut asked = request.into_iter().flat_map(|own| own.values.iter().cloned());
        let value = |probe: &Probe| match probe.source {
            Source::Request if let Some(value) = asked.next() => value,
            Source::Role => Datum::Text(role.map_or("", |role| &meaning.roles[role]).into()),
            source => probed(Self::root(line, message, source), probe, scope),
        };
        let values: Vec<Datum> = probes.iter().map(value).collect();
        let mut unsuited = None;
        let mut fits = |wire: &&Wire| {
            let Some(guard) = &wire.guard else { return true };
            let outcome = guard.value(&values);
            if outcome.is_err() && wire.is_users && unsuited.is_none() && is_unsuited(guard, &values) {
                unsuited = Some(wire.act);
            }
            matches!(outcome, Ok(Datum::Bool(true)))
        };
        let wires: Vec<&Wire> =
            meaning.wiring.layers.iter().filter_map(|layer| layer.iter().find(&mut fits)).collect();
        let [from, to] = ["from", "to"].map(|end| line.at(end).text());
        let record = |wire: &&Wire| {
            let mut fields = vec![Datum::Absent; meaning.fields.len()];
            for (field, calc) in &wire.fields {
                fields[*field] = calc.value(&values).unwrap_or(Datum::Text("".into()));
            }
            let act = meaning.acts[wire.act].as_str().into();
            Record {
                line: number,
                time: None,
                conversation: conversation.clone(),
                act,
                from: from.clone(),
                to: to.clone(),
                fields,
            }
        };
        let opened = exchange
            .clone()
            .filter(|own| line.at("http").at("status").is_null() && !self.by_exchange.contains_key(own));
        let opens = is_request(message).then(|| {
            let place =
                opened.as_ref().and(scope).map_or(conversation.clone(), |own| CompactString::from("#") + own);
            let values = probes
                .iter()
                .filter(|own| own.source == Source::Request)
                .map(|own| probed(message, own, scope))
                .collect();
            let id = message.at("id");
            (
                (place, from.clone(), id.datum()),
                Pending {
                    line: number,
                    conversation: conversation.clone(),
                    exchange: opened,
                    role,
                    id: id.into(),
                    values,
                },
            )
        });
        Reading {
            records: wires.iter().map(record).collect(),
            answered: request.map(|own| own.id.clone()),
            ends: key.filter(|_| wires.iter().all(|wire| holds(&wire.until, &values))),
            warnings: self.warnings(&wires, &values, unsuited),
            unsuited,
            conversation,
            opens,
        }
    }

    fn forget(&mut self, key: &Key) {
        if let Some(exchange) = self.pending.remove(key).and_then(|own| own.exchange) {
            self.by_exchange.remove(&exchange);
        }
    }

    pub fn commit(&mut self, reading: Reading) {
        reading.ends.iter().for_each(|key| self.forget(key));
        let Some((key, request)) = reading.opens else { return };
        self.forget(&key);
        self.by_exchange.extend(request.exchange.clone().map(|exchange| (exchange, key.clone())));
        self.pending.insert(key, request);
        if self.pending.len() > MOST_PENDING {
            let mut all: Vec<(u64, Key)> =
                self.pending.iter().map(|(key, own)| (own.line, key.clone())).collect();
            all.sort();
            all[..MOST_PENDING / 2].iter().for_each(|(_, key)| self.forget(key));
        }
    }
}
