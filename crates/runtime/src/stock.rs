//! The tokens of one cell, stored so that finding, adding and removing one takes constant time.

use std::collections::VecDeque;

use colloquy_model::kernel::{Contents, PlaceKind, Spares, Value};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Set, Time};

/// A bag with more kinds of token than this gets an index.
const FEW: usize = 16;

#[derive(Default)]
pub enum Stock {
    #[default]
    Empty,
    /// Its arrival counts only in a place where a delay may ask.
    One(Value, Time),
    /// Oldest first.
    Few(Vec<(Value, u64)>),
    Bag(Box<Bag>),
    Queue(Box<Queue>),
}

#[derive(Default)]
pub struct Bag {
    tokens: IndexMap<Value, Copies, FxBuildHasher>,
    /// Made once there are more than a few.
    by_key: Option<FxHashMap<Value, Set<Value>>>,
    count: u64,
}

#[derive(Default)]
pub struct Queue {
    runs: VecDeque<(Value, u64)>,
    count: u64,
}

#[derive(Default)]
struct Copies {
    count: u64,
    /// Oldest first.
    arrivals: VecDeque<Time>,
}

pub fn is_timed(kind: PlaceKind) -> bool {
    matches!(kind, PlaceKind::Control { timed: true, .. })
}

#[inline(always)]
fn has_key(token: &Value, key: Option<&Value>) -> bool {
    !matches!(key, Some(key) if token.key() != key)
}

impl Stock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    #[inline]
    pub fn count(&self) -> u64 {
        match self {
            Self::Empty => 0,
            Self::One(..) => 1,
            Self::Few(tokens) => tokens.iter().map(|(_, copies)| copies).sum(),
            Self::Bag(bag) => bag.count,
            Self::Queue(queue) => queue.count,
        }
    }

    /// The count, up to 2.
    #[inline(always)]
    pub fn plurality(&self) -> u64 {
        match self {
            Self::Few(tokens) if tokens.len() > 1 => 2,
            _ => self.count().min(2),
        }
    }

    /// How many different tokens have the key, or runs of equal ones a queue has.
    pub fn kinds(&self, key: Option<&Value>) -> usize {
        match (self, key) {
            (Self::Empty, _) => 0,
            (Self::One(token, _), _) => has_key(token, key).into(),
            (Self::Few(tokens), _) => tokens.iter().filter(|(token, _)| has_key(token, key)).count(),
            (Self::Queue(queue), _) => queue.runs.len(),
            (Self::Bag(bag), None) => bag.tokens.len(),
            (Self::Bag(bag), Some(key)) => match &bag.by_key {
                Some(index) => index.get(key).map_or(0, Set::len),
                None => bag.tokens.keys().filter(|token| token.key() == key).count(),
            },
        }
    }

    /// One of those, with its copies.
    pub fn token(&self, key: Option<&Value>, position: usize) -> Option<(&Value, u64)> {
        match self {
            Self::Empty => None,
            Self::One(token, _) => (position == 0 && has_key(token, key)).then_some((token, 1)),
            Self::Few(tokens) => {
                let Some(key) = key else {
                    return tokens.get(position).map(|(token, copies)| (token, *copies));
                };
                let mut before = position;
                for (token, copies) in tokens {
                    if token.key() == key {
                        let Some(fewer) = before.checked_sub(1) else { return Some((token, *copies)) };
                        before = fewer;
                    }
                }
                None
            }
            Self::Queue(queue) => queue.runs.get(position).map(|(token, copies)| (token, *copies)),
            Self::Bag(bag) => {
                let found = match (key, &bag.by_key) {
                    (None, _) => bag.tokens.get_index(position),
                    (Some(key), Some(index)) => {
                        bag.tokens.get_key_value(index.get(key)?.get_index(position)?)
                    }
                    (Some(key), None) => {
                        bag.tokens.iter().filter(|(token, _)| token.key() == key).nth(position)
                    }
                };
                found.map(|(token, copies)| (token, copies.count))
            }
        }
    }

    #[inline]
    pub fn first(&self) -> Option<&Value> {
        if let Self::One(token, _) = self { Some(token) } else { Some(self.token(None, 0)?.0) }
    }

    pub fn runs(&self) -> impl Iterator<Item = (&Value, u64)> {
        (0..).map_while(|position| self.token(None, position))
    }

    /// When each copy of a token arrived, oldest first.
    pub fn arrivals(&self, token: &Value) -> impl Iterator<Item = Time> {
        let (only, several) = match self {
            Self::One(_, arrival) => (Some(*arrival), None),
            Self::Bag(bag) => (None, bag.tokens.get(token)),
            _ => (None, None),
        };
        only.into_iter().chain(several.into_iter().flat_map(|copies| copies.arrivals.iter().copied()))
    }

    #[inline(always)]
    pub fn put(&mut self, kind: PlaceKind, token: Value, times: u64, arrival: Time) {
        if self.is_empty() && times == 1 {
            // An assignment would call the destructor, to find that there is nothing to do.
            std::mem::forget(std::mem::replace(self, Self::One(token, arrival)));
        } else {
            self.put_more(kind, token, times, arrival);
        }
    }

    fn put_more(&mut self, kind: PlaceKind, token: Value, times: u64, arrival: Time) {
        match self {
            Self::Empty | Self::One(..) => {
                let roomier = match kind {
                    PlaceKind::Queue => Self::Queue(Box::default()),
                    _ if is_timed(kind) => Self::Bag(Box::default()),
                    _ => Self::Few(Vec::new()),
                };
                if let Self::One(older, arrival) = std::mem::replace(self, roomier) {
                    self.put_more(kind, older, 1, arrival);
                }
                self.put_more(kind, token, times, arrival);
            }
            Self::Few(tokens) => match tokens.iter().position(|(other, _)| *other == token) {
                Some(at) => tokens[at].1 += times,
                None if tokens.len() < FEW => tokens.push((token, times)),
                None => {
                    let mut bag = Bag::default();
                    tokens
                        .drain(..)
                        .chain([(token, times)])
                        .for_each(|(token, times)| bag.put(token, times, None));
                    *self = Self::Bag(bag.into());
                }
            },
            Self::Bag(bag) => bag.put(token, times, is_timed(kind).then_some(arrival)),
            Self::Queue(queue) => {
                queue.count += times;
                match queue.runs.back_mut().filter(|(last, _)| *last == token) {
                    Some((_, copies)) => *copies += times,
                    None => queue.runs.push_back((token, times)),
                }
            }
        }
    }

    /// The copies must be there, and in a queue at its head.
    pub fn take(&mut self, token: &Value, times: u64) {
        let is_left = match self {
            Self::Empty | Self::One(..) => false,
            Self::Few(tokens) => {
                let at = tokens.iter().position(|(other, _)| other == token).expect("it is there");
                tokens[at].1 -= times;
                if tokens[at].1 == 0 {
                    tokens.remove(at);
                }
                !tokens.is_empty()
            }
            Self::Queue(queue) => {
                (queue.count, queue.runs[0].1) = (queue.count - times, queue.runs[0].1 - times);
                queue.runs.pop_front_if(|(_, copies)| *copies == 0);
                queue.count > 0
            }
            Self::Bag(bag) => {
                bag.take(token, times);
                bag.count > 0
            }
        };
        if !is_left {
            *self = Self::Empty;
        }
    }

    #[inline(always)]
    pub fn recycle(self, spares: &mut Spares) {
        match self {
            Self::Empty => {}
            Self::One(token, _) => spares.recycle(token),
            Self::Few(tokens) => tokens.into_iter().for_each(|(token, _)| spares.recycle(token)),
            Self::Bag(bag) => drop(bag),
            Self::Queue(queue) => drop(queue),
        }
    }

    pub fn contents(&self) -> Contents {
        let mut tokens: Vec<_> = self.runs().map(|(token, copies)| (token.clone(), copies)).collect();
        if !matches!(self, Self::Queue(_)) {
            tokens.sort();
        }
        Contents(tokens)
    }
}

impl Bag {
    fn put(&mut self, token: Value, times: u64, arrival: Option<Time>) {
        let copies = self.tokens.entry(token.clone()).or_default();
        (copies.count, self.count) = (copies.count + times, self.count + times);
        copies.arrivals.extend(arrival);
        let file = |index: &mut FxHashMap<Value, Set<Value>>, token: Value| {
            index.entry(token.key().clone()).or_default().insert(token);
        };
        match &mut self.by_key {
            Some(index) => file(index, token),
            None if self.tokens.len() > FEW => {
                let index = self.by_key.insert(FxHashMap::default());
                self.tokens.keys().for_each(|token| file(index, token.clone()));
            }
            None => {}
        }
    }

    fn take(&mut self, token: &Value, times: u64) {
        let copies = &mut self.tokens[token];
        (copies.count, self.count) = (copies.count - times, self.count - times);
        copies.arrivals.pop_front();
        if copies.count > 0 {
            return;
        }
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
