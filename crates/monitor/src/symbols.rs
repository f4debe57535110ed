//! Turns a message's fields into values of the protocol, in a way that lets conversations share an automaton.
//!
//! Where a protocol only compares texts or numbers, it cannot tell one from another that it does not mention. So a
//! conversation's first such value is always the same symbol, and so is its second.

use colloquy_model::kernel::{Model, Shape, Value};
use colloquy_model::meaning::{Datum, Meaning, Record};
use colloquy_model::protocol::{ActId, Operand, Protocol, Work};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::keys::Naming;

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
    /// For each spawn whose keys it says, those keys.
    spawns: IndexSet<Vec<i64>>,
    /// Whether some statement says no key in it.
    is_plain: bool,
    /// Whether anything depends on its value.
    matters: bool,
}

pub struct Vocabulary<'a> {
    protocol: &'a Protocol,
    /// For each act of the meaning, its number in the flow and all the fields that it can have.
    acts: Vec<Option<(ActId, Vec<Field>)>>,
    /// For each act of the flow, the lists of fields that it is written with, as positions among those.
    forms: FxHashMap<ActId, IndexSet<Vec<usize>>>,
    /// The values that the protocol mentions, or lists in a type.
    constants: FxHashMap<Datum, IndexSet<Value>>,
    has_floats: bool,
    has_durations: bool,
    has_open_structures: bool,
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

impl<'a> Vocabulary<'a> {
    pub fn new(protocol: &'a Protocol, model: &Model, meaning: &Meaning) -> Self {
        let (read, mut values, mut messages) = (protocol.names_read(true), Vec::new(), Vec::new());
        protocol.for_each_leaf(true, &mut |leaf| {
            if let Operand::Value(value) = leaf {
                values.push(value.clone());
            }
        });
        protocol
            .flows()
            .for_each(|flow| protocol.walk(flow, &mut |part| messages.extend(part.message(protocol))));
        let is_structure = |shape: &Shape| !matches!(shape, Shape::Any | Shape::Like(_) | Shape::Between(..));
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
            protocol,
            acts: meaning.acts.iter().map(|_| None).collect(),
            forms: FxHashMap::default(),
            constants: FxHashMap::default(),
            has_floats: has(Value::Float(0.0.into())),
            has_durations: has(Value::Duration(0))
                || values.iter().any(|own| matches!(own, Value::Duration(_))),
            has_open_structures: protocol.variables.iter().any(|own| own.is_open && is_structure(&own.shape)),
        };
        values.into_iter().for_each(|value| {
            _ = vocabulary.constants.entry(Datum::of(&value, model)).or_default().insert(value)
        });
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
            let place = |((name, key), work): ((&String, &Option<i64>), &Work)| {
                let index = meaning
                    .fields
                    .iter()
                    .position(|own| own == name)
                    .expect("the meaning lists the flow's fields");
                let position = fields.iter().position(|field| field.index == index).unwrap_or(fields.len());
                fields.extend((position == fields.len()).then(|| Field {
                    index,
                    spawns: IndexSet::new(),
                    is_plain: false,
                    matters: false,
                }));
                let is_spare = matches!(work, Work::Choose(name, None) if !read.contains(&name.var) && protocol[name.var].is_open);
                let siblings = |key| protocol.keys.iter().find(|own| own.contains(&key)).cloned();
                fields[position].spawns.extend(key.map(|key| siblings(key).unwrap_or(vec![key])));
                fields[position].is_plain |= key.is_none();
                fields[position].matters |= !is_spare;
                position
            };
            let form = site.fields.iter().zip(&site.keys).zip(content).map(place).collect();
            vocabulary.forms.entry(id).or_default().insert(form);
        }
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

    /// `None` if a field is a key in one statement and not in another.
    pub fn tokens(&self, act: usize, record: &Record, symbols: &mut Symbols) -> Option<SmallVec<[Token; 2]>> {
        let mut token = |field: &Field| {
            let value = &record.fields[field.index];
            if !field.spawns.is_empty() && *value != Datum::Absent {
                let (found, count) = (symbols.keys.iter().position(|key| key == value), symbols.keys.len());
                return (!field.is_plain).then(|| Token::Key(number(&mut symbols.keys, found, count, value)));
            }
            let is_text = matches!(value, Datum::Text(_));
            let is_compared =
                matches!(value, Datum::Int(_) | Datum::Text(_)) && !self.constants.contains_key(value);
            let is_kept = field.matters && self.protocol.computes[usize::from(is_text)] || !is_compared;
            let symbol = match value {
                Datum::Text(text)
                    if is_compared && self.has_open_structures && text.ends_with([')', ']', '}']) =>
                {
                    return Some(Token::Itself(Datum::Absent));
                }
                Datum::Float(_) if !field.matters && !self.constants.contains_key(value) => {
                    return Some(Token::Itself(Datum::number(0.5)));
                }
                _ if is_kept || self.has_durations && value.time().is_some() => {
                    return Some(Token::Itself(value.clone()));
                }
                _ if !field.matters => 0,
                _ => {
                    let (found, count) =
                        (symbols.values.iter().position(|own| own == value), symbols.values.len());
                    number(&mut symbols.values, found, count, value)
                }
            };
            Some(if is_text { Token::Text(symbol) } else { Token::Number(symbol) })
        };
        let mut tokens = SmallVec::new();
        for field in self.acts[act].as_ref().map_or(&[][..], |(_, fields)| fields) {
            tokens.push(token(field)?);
        }
        Some(tokens)
    }

    /// Each key among the tokens: its position, its symbol, and the spawns that it may be of.
    fn keys(&self, act: ActId, tokens: &[Token]) -> Vec<(usize, u32, &IndexSet<Vec<i64>>)> {
        let fields = self.acts.iter().flatten().filter(|(id, _)| *id == act).flat_map(|(_, fields)| fields);
        let keys = tokens.iter().zip(fields).enumerate().filter_map(|(at, pair)| match pair {
            (Token::Key(symbol), field) => Some((at, *symbol, &field.spawns)),
            _ => None,
        });
        keys.collect()
    }

    /// Each way to take the keys among the tokens for the protocol's, with the naming that it leaves.
    pub fn keyed(&self, act: ActId, tokens: &[Token], naming: &Naming) -> Vec<(Vec<Token>, Naming)> {
        let mut ways = vec![(tokens.to_vec(), naming.clone())];
        for (at, symbol, spawns) in self.keys(act, tokens) {
            for (tokens, naming) in std::mem::take(&mut ways) {
                for key in spawns.iter().filter_map(|siblings| naming.key(siblings, symbol)) {
                    let mut tokens = tokens.clone();
                    tokens[at] = Token::Itself(Datum::Int(key));
                    ways.push((tokens, naming.with(key, symbol)));
                }
            }
        }
        ways
    }

    /// Whether one of the keys is new to a spawn that has none left.
    pub fn lacks_a_key(&self, act: ActId, tokens: &[Token], naming: &Naming) -> bool {
        let is_spent = |(_, symbol, spawns): (_, _, &IndexSet<Vec<i64>>)| {
            spawns.iter().any(|siblings| naming.key(siblings, symbol).is_none())
        };
        self.keys(act, tokens).into_iter().any(is_spent) || self.keyed(act, tokens, naming).is_empty()
    }

    /// A log does not say whether `2` is a number, a float or a text.
    fn readings(&self, token: &Token) -> Vec<Value> {
        const FAR_OFF: i64 = -(1 << 52);
        let of_number = |number: i64| {
            let float = self.has_floats.then(|| Value::Float((number as f64).into()));
            [Value::Int(number), Value::text(number.to_string())].into_iter().chain(float).collect()
        };
        match token {
            Token::Text(symbol) => vec![Value::text(format!("\0{symbol}"))],
            Token::Number(symbol) => of_number(FAR_OFF + i64::from(*symbol)),
            Token::Key(_) => unreachable!("`keyed` has replaced it"),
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
                plain.into_iter().chain(named).collect::<IndexSet<_>>().into_iter().collect()
            }
        }
    }

    /// Every content that the tokens may stand for. The forms that have the most of the message's fields count.
    pub fn contents(&self, act: ActId, tokens: &[Token]) -> Vec<Vec<Value>> {
        const MOST_READINGS: usize = 256;
        let fit = |form: &Vec<usize>| {
            form.iter().filter(|position| tokens[**position] != Token::Itself(Datum::Absent)).count()
        };
        let best = self.forms[&act].iter().map(fit).max().unwrap_or(0);
        let contents = |form: &Vec<usize>| {
            form.iter().fold(vec![Vec::new()], |rows: Vec<Vec<Value>>, position| {
                let readings = if rows.len() > MOST_READINGS {
                    vec![Value::Unbound]
                } else {
                    self.readings(&tokens[*position])
                };
                rows.iter()
                    .flat_map(|row| {
                        readings.iter().map(move |value| [&row[..], std::slice::from_ref(value)].concat())
                    })
                    .collect()
            })
        };
        self.forms[&act].iter().filter(|form| fit(form) == best).flat_map(contents).collect()
    }
}
