//! Turns a message's fields into values of the protocol, in a way that lets conversations share an automaton.
//!
//! Where a protocol only compares texts or numbers, it cannot tell one from another that it does not mention. So a
//! conversation's first such value is always the same symbol, and so is its second.

mod keys;
mod types;

use colloquy_model::kernel::{Model, Shape, Value};
use colloquy_model::meaning::{Datum, Meaning, Record};
use colloquy_model::protocol::{ActId, Operand, Protocol, SiteId, Work};
use indexmap::IndexSet;
pub use keys::{Naming, Reading};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use types::Types;

/// A field as an automaton sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Token {
    Itself(Datum),
    Text(u32),
    Number(u32),
    Key(u32),
}

struct Field {
    index: usize,
    /// For each spawn whose keys it says, those keys. What is a key in only some statements is two fields.
    spawns: IndexSet<Vec<i64>>,
    /// Whether anything depends on its value.
    matters: bool,
    types: Types,
}

pub struct Vocabulary {
    /// For each act of the meaning, its number in the flow and all the fields that it can have.
    acts: Vec<Option<(ActId, Vec<Field>)>>,
    /// For each act of the flow, the lists of fields that it is written with, as positions among those.
    forms: FxHashMap<ActId, IndexSet<Vec<usize>>>,
    /// For each send, which of its fields are keys. A role that is given apart may also pass one on as a plain value.
    keys: FxHashMap<SiteId, Vec<Option<bool>>>,
    /// The values that the protocol mentions, or lists in a type.
    constants: FxHashMap<Datum, IndexSet<Value>>,
    has_floats: bool,
    has_durations: bool,
}

/// The values that one conversation has had, in order. Keys are numbered apart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Symbols {
    values: SmallVec<[Datum; 1]>,
    keys: Vec<Datum>,
}

impl Symbols {
    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }
}

fn number(known: &mut impl Extend<Datum>, found: Option<usize>, count: usize, value: &Datum) -> u32 {
    known.extend(found.is_none().then(|| value.clone()));
    1 + found.unwrap_or(count) as u32
}

impl Vocabulary {
    pub fn new(protocol: &Protocol, model: &Model, meaning: &Meaning) -> Self {
        let (read, mut values, mut messages) = (protocol.names_read(true), Vec::new(), Vec::new());
        protocol.for_each_leaf(true, &mut |leaf| {
            if let Operand::Value(value) = leaf {
                values.push(value.clone());
            }
        });
        protocol
            .flows()
            .for_each(|flow| protocol.walk(flow, &mut |part| messages.extend(part.message(protocol))));
        let listed = protocol
            .variables
            .iter()
            .filter(|own| !own.is_open || !matches!(own.shape, Shape::Any | Shape::Like(_)));
        values.extend(
            protocol.variables.iter().map(|own| own.initial.clone()).filter(|own| *own != Value::Unit),
        );
        values.extend(listed.flat_map(|own| own.domain.clone()));
        values.extend(values.iter().flat_map(|value| value.parts().to_vec()).collect::<Vec<_>>());
        let has = |like: Value| {
            protocol.variables.iter().any(|own| matches!(&own.shape, Shape::Like(it) if *it == like))
        };
        let mut vocabulary = Self {
            acts: meaning.acts.iter().map(|_| None).collect(),
            forms: FxHashMap::default(),
            keys: FxHashMap::default(),
            constants: FxHashMap::default(),
            has_floats: has(Value::Float(0.0.into())),
            has_durations: has(Value::Duration(0))
                || values.iter().any(|own| matches!(own, Value::Duration(_))),
        };
        for value in values {
            let datum = Datum::of(&value, model);
            // A log may have the text "42" as a number.
            let unquoted = if let Datum::Text(text) = &datum { Datum::name(text) } else { datum.clone() };
            for spelling in [datum, unquoted] {
                vocabulary.constants.entry(spelling).or_default().insert(value.clone());
            }
        }
        for message in messages {
            let (id, site) = (message.send.event.act, &protocol[message.send.site]);
            let act = meaning
                .acts
                .iter()
                .position(|own| *own == protocol[id])
                .expect("the meaning lists the flow's acts");
            let fields = &mut vocabulary.acts[act].get_or_insert((id, Vec::new())).1;
            let content =
                message.send.work.iter().filter(|work| matches!(work, Work::Choose(..) | Work::Say(_)));
            let place = |(at, ((name, key), work)): (usize, ((&String, &Option<i64>), &Work))| {
                let index = meaning
                    .fields
                    .iter()
                    .position(|own| own == name)
                    .expect("the meaning lists the flow's fields");
                let position = fields
                    .iter()
                    .position(|field| field.index == index && field.spawns.is_empty() == key.is_none())
                    .unwrap_or(fields.len());
                fields.extend((position == fields.len()).then(|| Field {
                    index,
                    spawns: IndexSet::new(),
                    matters: false,
                    types: Types::default(),
                }));
                let is_spare = matches!(work, Work::Choose(name, None) if !read.contains(&name.var) && protocol[name.var].is_open);
                let siblings = |key| protocol.keys.iter().find(|own| own.contains(&key)).cloned();
                fields[position].spawns.extend(key.map(|key| siblings(key).unwrap_or(vec![key])));
                fields[position].matters |= !is_spare;
                if key.is_none() {
                    fields[position].types.add(protocol, model, (site, at), work);
                }
                position
            };
            let is_key = |(key, work): (&Option<i64>, &Work)| {
                let is_own = protocol.flow.is_some()
                    || matches!(work, Work::Choose(..) | Work::Say(Operand::Value(_)));
                is_own.then_some(key.is_some())
            };
            vocabulary
                .keys
                .insert(message.send.site, site.keys.iter().zip(content.clone()).map(is_key).collect());
            let form = site.fields.iter().zip(&site.keys).zip(content).enumerate().map(place).collect();
            vocabulary.forms.entry(id).or_default().insert(form);
        }
        let fields = vocabulary.acts.iter_mut().flatten().flat_map(|(_, fields)| fields);
        Types::settle(fields.map(|field| &mut field.types).collect(), protocol);
        vocabulary
    }

    pub fn act(&self, act: usize) -> Option<ActId> {
        self.acts[act].as_ref().map(|(id, _)| *id)
    }

    /// Each field as itself.
    pub fn plain_tokens(&self, act: usize, values: &[Datum]) -> Vec<Token> {
        let fields = self.acts[act].iter().flat_map(|(_, fields)| fields);
        fields.map(|field| Token::Itself(values[field.index].clone())).collect()
    }

    pub fn tokens(&self, act: usize, record: &Record, symbols: &mut Symbols) -> SmallVec<[Token; 2]> {
        let token = |field: &Field| {
            let value = &record.fields[field.index];
            if !field.spawns.is_empty() && *value != Datum::Absent {
                let (found, count) = (symbols.keys.iter().position(|key| key == value), symbols.keys.len());
                return Token::Key(number(&mut symbols.keys, found, count, value));
            }
            let is_text = matches!(value, Datum::Text(_));
            let is_compared =
                matches!(value, Datum::Int(_) | Datum::Text(_)) && !self.constants.contains_key(value);
            let is_kept = field.matters && field.types.is_kept[usize::from(is_text)] || !is_compared;
            let symbol = match value {
                _ if field.types.is_narrow && !field.matters => {
                    return Token::Itself(field.types.sample_for(value).unwrap_or(value).clone());
                }
                Datum::Float(_) if !field.matters && !self.constants.contains_key(value) => {
                    return Token::Itself(Datum::number(0.5));
                }
                _ if is_kept || self.has_durations && value.time().is_some() => {
                    return Token::Itself(value.clone());
                }
                _ if !field.matters => 0,
                _ => {
                    let (found, count) =
                        (symbols.values.iter().position(|own| own == value), symbols.values.len());
                    number(&mut symbols.values, found, count, value)
                }
            };
            if is_text { Token::Text(symbol) } else { Token::Number(symbol) }
        };
        self.acts[act].as_ref().map_or(&[][..], |(_, fields)| fields).iter().map(token).collect()
    }

    /// The tokens as if the log lacked the fields that cannot be read but may be right, if there are any.
    pub fn without_unreadable(
        &self,
        act: usize,
        record: &Record,
        tokens: &[Token],
    ) -> Option<SmallVec<[Token; 2]>> {
        let fields = self.acts[act].iter().flat_map(|(_, fields)| fields);
        let blanked = |(field, token): (&Field, &Token)| {
            let is_unreadable = field.types.is_unreadable(&record.fields[field.index]);
            if is_unreadable { Token::Itself(Datum::Absent) } else { token.clone() }
        };
        Some(SmallVec::from_iter(fields.zip(tokens).map(blanked))).filter(|own| own[..] != *tokens)
    }

    /// A log does not say whether `2` is a number, a float or a text.
    fn values(&self, field: &Field, token: &Token) -> Vec<Value> {
        const FAR_OFF: i64 = -(1 << 52);
        let of_number = |number: i64| {
            let float = self.has_floats.then(|| Value::Float((number as f64).into()));
            [Value::Int(number), Value::text(number.to_string())].into_iter().chain(float).collect()
        };
        match token {
            Token::Text(symbol) => vec![Value::text(format!("\0{symbol}"))],
            Token::Number(symbol) => of_number(FAR_OFF + i64::from(*symbol)),
            Token::Key(_) => Vec::new(),
            Token::Itself(datum) => {
                let plain = match datum {
                    Datum::Absent | Datum::Time(_) => vec![Value::Unbound],
                    Datum::Bool(holds) => vec![Value::Bool(*holds)],
                    Datum::Int(number) => of_number(*number),
                    Datum::Float(number) => vec![Value::Float(*number)],
                    Datum::Text(text) => {
                        let duration = datum.time().filter(|_| self.has_durations).map(Value::Duration);
                        duration.into_iter().chain([Value::text(text.as_str())]).collect()
                    }
                };
                let named = self.constants.get(datum).into_iter().flatten().cloned();
                plain
                    .into_iter()
                    .chain(named)
                    .chain(field.types.read(datum))
                    .collect::<IndexSet<_>>()
                    .into_iter()
                    .collect()
            }
        }
    }

    /// Those that have the most of the message's fields.
    fn best_forms(&self, act: ActId, tokens: &[Token]) -> impl Iterator<Item = &Vec<usize>> {
        let fit = |form: &Vec<usize>| {
            form.iter().filter(|position| tokens[**position] != Token::Itself(Datum::Absent)).count()
        };
        let best = self.forms[&act].iter().map(fit).max().unwrap_or(0);
        self.forms[&act].iter().filter(move |form| fit(form) == best)
    }

    fn filled(&self, act: ActId, form: &[usize], tokens: &[Token]) -> Vec<Vec<Value>> {
        const MOST_CONTENTS: usize = 256;
        form.iter().fold(vec![Vec::new()], |rows: Vec<Vec<Value>>, position| {
            let field = &self.fields(act)[*position];
            let mut values = self.values(field, &tokens[*position]);
            if values.iter().any(|own| field.types.admits(own)) {
                values.retain(|own| field.types.admits(own));
            }
            // The first is the log's own, as a number is for digits.
            if rows.len() > MOST_CONTENTS {
                values.truncate(1);
            }
            rows.iter()
                .flat_map(|row| {
                    values.iter().map(move |value| [&row[..], std::slice::from_ref(value)].concat())
                })
                .collect()
        })
    }

    /// Every content that tokens without keys may stand for.
    pub fn contents(&self, act: ActId, tokens: &[Token]) -> Vec<Vec<Value>> {
        self.best_forms(act, tokens).flat_map(|form| self.filled(act, form, tokens)).collect()
    }
}
