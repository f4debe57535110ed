//! The tokens of one cell, stored so that finding, adding and removing one takes constant time.

use std::collections::VecDeque;

use colloquy_model::kernel::{Contents, PlaceKind, Value};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Set, Time};

/// A bag with more kinds of token than this gets an index.
const SMALL: usize = 8;

pub enum Stock {
    Bag(Bag),
    Queue { runs: VecDeque<(Value, u64)>, count: u64 },
}

#[derive(Default)]
pub struct Bag {
    tokens: IndexMap<Value, Copies, FxBuildHasher>,
    by_key: Option<Box<FxHashMap<Value, Set<Value>>>>,
    count: u64,
}

#[derive(Default)]
struct Copies {
    count: u64,
    /// Oldest first. Kept only in places where a delay may ask.
    arrivals: VecDeque<Time>,
}

impl Stock {
    pub fn new(kind: PlaceKind) -> Self {
        if kind == PlaceKind::Queue {
            Self::Queue { runs: VecDeque::new(), count: 0 }
        } else {
            Self::Bag(Bag::default())
        }
    }

    pub fn count(&self) -> u64 {
        let (Self::Bag(Bag { count, .. }) | Self::Queue { count, .. }) = self;
        *count
    }

    pub fn kinds(&self, key: Option<&Value>) -> usize {
        match (self, key) {
            (Self::Queue { runs, .. }, _) => runs.len(),
            (Self::Bag(Bag { by_key: Some(index), .. }), Some(key)) => index.get(key).map_or(0, Set::len),
            (Self::Bag(bag), Some(key)) => bag.tokens.keys().filter(|token| token.key() == key).count(),
            (Self::Bag(bag), None) => bag.tokens.len(),
        }
    }

    pub fn token(&self, key: Option<&Value>, position: usize) -> (Value, u64) {
        let found = match (self, key) {
            (Self::Queue { runs, .. }, _) => return runs[position].clone(),
            (Self::Bag(Bag { by_key: Some(index), tokens, .. }), Some(key)) => {
                tokens.get_key_value(&index[key][position])
            }
            (Self::Bag(bag), Some(key)) => {
                bag.tokens.iter().filter(|(token, _)| token.key() == key).nth(position)
            }
            (Self::Bag(bag), None) => bag.tokens.get_index(position),
        };
        found.map(|(token, copies)| (token.clone(), copies.count)).expect("the position is below `kinds`")
    }

    /// When the oldest copy of a token arrived, if that was recorded.
    pub fn arrival(&self, token: &Value) -> Option<Time> {
        let Self::Bag(bag) = self else { return None };
        bag.tokens.get(token)?.arrivals.front().copied()
    }

    pub fn put(&mut self, token: &Value, times: u64, arrival: Option<Time>) {
        match self {
            Self::Queue { runs, count } => {
                *count += times;
                match runs.back_mut().filter(|(last, _)| last == token) {
                    Some((_, copies)) => *copies += times,
                    None => runs.push_back((token.clone(), times)),
                }
            }
            Self::Bag(bag) => {
                let copies = bag.tokens.entry(token.clone()).or_default();
                (copies.count, bag.count) = (copies.count + times, bag.count + times);
                copies.arrivals.extend(arrival);
                let unindexed =
                    if bag.by_key.is_some() { std::slice::from_ref(token).to_vec() } else { bag.outgrown() };
                for token in unindexed {
                    bag.by_key.get_or_insert_default().entry(token.key().clone()).or_default().insert(token);
                }
            }
        }
    }

    /// The copies must be there, and in a queue at its head.
    pub fn take(&mut self, token: &Value, times: u64) {
        match self {
            Self::Queue { runs, count } => {
                (*count, runs[0].1) = (*count - times, runs[0].1 - times);
                runs.pop_front_if(|(_, copies)| *copies == 0);
            }
            Self::Bag(bag) => {
                let copies = &mut bag.tokens[token];
                (copies.count, bag.count) = (copies.count - times, bag.count - times);
                copies.arrivals.pop_front();
                if copies.count == 0 {
                    bag.remove(token);
                }
            }
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Value> {
        let (bag, runs) = match self {
            Self::Bag(bag) => (Some(&bag.tokens), None),
            Self::Queue { runs, .. } => (None, Some(runs)),
        };
        bag.into_iter().flat_map(IndexMap::keys).chain(runs.into_iter().flatten().map(|(token, _)| token))
    }

    pub fn contents(&self) -> Contents {
        let mut tokens: Vec<_> = (0..self.kinds(None)).map(|position| self.token(None, position)).collect();
        if matches!(self, Self::Bag(_)) {
            tokens.sort();
        }
        Contents(tokens)
    }
}

impl Bag {
    /// All the tokens, once there are enough for an index.
    fn outgrown(&self) -> Vec<Value> {
        self.tokens.keys().filter(|_| self.tokens.len() > SMALL).cloned().collect()
    }

    fn remove(&mut self, token: &Value) {
        self.tokens.swap_remove(token);
        if let Some(index) = &mut self.by_key
            && let Some(same_key) = index.get_mut(token.key())
        {
            same_key.swap_remove(token);
            if same_key.is_empty() {
                index.remove(token.key());
            }
        }
    }
}
