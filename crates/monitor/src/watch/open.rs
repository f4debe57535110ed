//! The open conversations by name. Each holds its own, so the table has only pointers, and stays in the cache.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::hash_table::{Entry, HashTable};
use rustc_hash::FxBuildHasher;

use super::{Conversation, prefetch};

#[derive(Default)]
pub(super) struct Open(HashTable<Box<Conversation>>);

fn hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

impl Open {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, name: &str) -> Option<&Conversation> {
        self.0.find(hash(name), |own| own.name == name).map(|own| &**own)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Conversation> {
        self.0.find_mut(hash(name), |own| own.name == name).map(|own| &mut **own)
    }

    /// What is put into a vacant entry must have this name.
    #[inline]
    pub fn entry(&mut self, name: &str) -> Entry<'_, Box<Conversation>> {
        let is_it = |own: &Conversation| {
            prefetch(own);
            own.name == name
        };
        self.0.entry(hash(name), |own| is_it(own), |own| hash(&own.name))
    }

    pub fn insert(&mut self, own: Conversation) {
        self.entry(&own.name).insert(own.into());
    }

    pub fn remove(&mut self, name: &str) -> Option<Box<Conversation>> {
        Some(self.0.find_entry(hash(name), |own| own.name == name).ok()?.remove().0)
    }

    /// Compares no names, since that would wait for the memory.
    pub fn prefetch(&self, name: &str) {
        self.0.iter_hash(hash(name)).for_each(|own| prefetch(&**own));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Conversation> {
        self.0.iter().map(|own| &**own)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.0.iter_mut().map(|own| &mut **own)
    }
}

impl Index<&str> for Open {
    type Output = Conversation;

    fn index(&self, name: &str) -> &Conversation {
        self.get(name).expect("the conversation is open")
    }
}
