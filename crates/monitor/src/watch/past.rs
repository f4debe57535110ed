//! The latest conversations that are over, known by their hashes in a table of fixed size.

use serde::{Deserialize, Serialize};

const SETS: usize = 1 << 13;
const WAYS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its flow has ended.
    Ended,
    Ignored,
}

/// A word is a hash whose two low bits say the fate, or zero. In each set, the oldest makes way.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct Past(Vec<[u64; WAYS]>);

/// FNV-1a with a final mix. It is stored, so it must never change.
pub fn hash(name: &str) -> u64 {
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn set(hash: u64) -> usize {
    (hash >> 40) as usize % SETS
}

impl Default for Past {
    fn default() -> Self {
        Self(vec![[0; WAYS]; SETS])
    }
}

impl From<Vec<u64>> for Past {
    fn from(words: Vec<u64>) -> Self {
        let mut past = Self::default();
        words.into_iter().rev().for_each(|word| past.put(word));
        past
    }
}

impl From<Past> for Vec<u64> {
    fn from(past: Past) -> Self {
        past.0.into_iter().flatten().filter(|word| *word != 0).collect()
    }
}

impl Past {
    fn put(&mut self, word: u64) {
        let set = &mut self.0[set(word)];
        set.copy_within(..WAYS - 1, 1);
        set[0] = word;
    }

    pub fn add(&mut self, name: &str, fate: Fate) {
        self.put(hash(name) & !3 | (1 + fate as u64));
    }

    pub fn prefetch(&self, name: &str) {
        super::prefetch(&self.0[set(hash(name))]);
    }

    pub fn fate(&self, name: &str) -> Option<Fate> {
        let hash = hash(name);
        let word = self.0[set(hash)].iter().find(|word| **word >> 2 == hash >> 2)?;
        Some(if word & 3 == 1 { Fate::Ended } else { Fate::Ignored })
    }
}

/// The conversations in which another one's event has let a deadline pass. It serves only a warning, and is not stored.
#[derive(Default)]
pub struct Overtaken {
    names: Option<Past>,
    latest: Option<i64>,
}

impl Overtaken {
    pub fn add(&mut self, name: &str) {
        self.names.get_or_insert_default().add(name, Fate::Ended);
    }

    /// The latest time so far, if the event is in one of them and earlier than that.
    #[inline]
    pub fn note(&mut self, name: &str, now: i64) -> Option<i64> {
        self.latest = self.latest.max(Some(now));
        self.latest
            .filter(|latest| now < *latest && self.names.as_ref().is_some_and(|own| own.fate(name).is_some()))
    }
}
