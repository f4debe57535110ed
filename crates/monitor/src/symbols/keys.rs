//! Which of a protocol's keys a key in a log stands for.
//!
//! The protocol numbers its spawned conversations, while a log calls them what it likes, and may give two of different
//! spawns one name. So each configuration has its own naming.

use colloquy_model::kernel::Value;
use colloquy_model::meaning::Datum;
use colloquy_model::protocol::{ActId, SiteId};

use super::{Field, Token, Vocabulary};

/// The protocol's keys that have been said, in their order, each with the symbol that the log has for it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Naming(Vec<(i64, u32)>);

impl Naming {
    fn symbol(&self, key: i64) -> Option<u32> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, symbol)| *symbol)
    }

    /// Among the keys of one spawn, the one that has the symbol. Otherwise the first that has none, since those are all alike.
    fn key(&self, siblings: &[i64], symbol: u32) -> Option<i64> {
        let with = |wanted| siblings.iter().copied().find(|key| self.symbol(*key) == wanted);
        with(Some(symbol)).or_else(|| with(None))
    }

    fn with(&self, key: i64, symbol: u32) -> Self {
        let mut all = self.0.clone();
        if let Err(at) = all.binary_search(&(key, symbol)) {
            all.insert(at, (key, symbol));
        }
        Self(all)
    }
}

/// One way to take a message's keys.
pub struct Reading {
    pub contents: Vec<Vec<Value>>,
    pub naming: Naming,
    /// Which fields are taken as keys. It is empty if the act has none.
    keys: Vec<bool>,
}

impl Vocabulary {
    pub(super) fn fields(&self, act: ActId) -> &[Field] {
        self.acts.iter().flatten().find(|(id, _)| *id == act).map_or(&[], |(_, fields)| fields)
    }

    /// Each way to take the keys among the tokens for the protocol's.
    pub fn readings(&self, act: ActId, tokens: &[Token], naming: &Naming) -> Vec<Reading> {
        if !tokens.iter().any(|own| matches!(own, Token::Key(_))) {
            return vec![Reading {
                contents: self.contents(act, tokens),
                naming: naming.clone(),
                keys: Vec::new(),
            }];
        }
        let (fields, mut all) = (self.fields(act), Vec::new());
        for form in self.best_forms(act, tokens) {
            let mut ways = vec![(tokens.to_vec(), naming.clone())];
            for &at in form {
                let Token::Key(symbol) = tokens[at] else { continue };
                for (tokens, naming) in std::mem::take(&mut ways) {
                    for key in fields[at].spawns.iter().filter_map(|siblings| naming.key(siblings, symbol)) {
                        let mut tokens = tokens.clone();
                        tokens[at] = Token::Itself(Datum::Int(key));
                        ways.push((tokens, naming.with(key, symbol)));
                    }
                }
            }
            let keys = Vec::from_iter(form.iter().map(|at| !fields[*at].spawns.is_empty()));
            all.extend(ways.into_iter().map(|(tokens, naming)| Reading {
                contents: self.filled(act, form, &tokens),
                naming,
                keys: keys.clone(),
            }));
        }
        all
    }

    /// The sends that do not have their keys where the reading has. One that is passed on is in the naming from `before`.
    pub fn unsuited(&self, reading: &Reading, before: &Naming) -> Vec<SiteId> {
        let suits = |(wanted, is_key): (&Option<bool>, &bool)| {
            wanted.map_or(!is_key || reading.naming == *before, |own| own == *is_key)
        };
        let others = self.keys.iter().filter(|(_, keys)| !keys.iter().zip(&reading.keys).all(suits));
        others.map(|(send, _)| *send).collect()
    }

    /// Whether one of the keys is new to a spawn that has none left.
    pub fn lacks_a_key(&self, act: ActId, tokens: &[Token], naming: &Naming) -> bool {
        let is_spent = |(token, field): (&Token, &Field)| match token {
            Token::Key(symbol) => field.spawns.iter().any(|own| naming.key(own, *symbol).is_none()),
            _ => false,
        };
        tokens.iter().zip(self.fields(act)).any(is_spent) || self.readings(act, tokens, naming).is_empty()
    }
}
