//! An ordered map that needs no allocation while it has one entry, as it has in most conversations.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

/// At most one of the two is in use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(K, V)>", into = "Vec<(K, V)>")]
pub struct Files<K: Ord + Clone, V: Clone> {
    only: Option<(K, V)>,
    many: BTreeMap<K, Box<V>>,
}

impl<K: Ord + Clone, V: Clone> From<Vec<(K, V)>> for Files<K, V> {
    fn from(entries: Vec<(K, V)>) -> Self {
        Self { only: None, many: entries.into_iter().map(|(key, value)| (key, value.into())).collect() }
    }
}

impl<K: Ord + Clone, V: Clone> From<Files<K, V>> for Vec<(K, V)> {
    fn from(files: Files<K, V>) -> Self {
        files.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl<K: Ord + Clone, V: Clone> Files<K, V> {
    pub fn is_empty(&self) -> bool {
        self.only.is_none() && self.many.is_empty()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let only = self.only.as_ref().filter(|(own, _)| own == key).map(|(_, value)| value);
        only.or_else(|| self.many.get(key).map(|value| &**value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.only
            .iter()
            .map(|(key, value)| (key, value))
            .chain(self.many.iter().map(|(key, value)| (key, &**value)))
    }

    /// Changes the entry, which is made if need be, and keeps it if `change` says so.
    pub fn edit(&mut self, key: K, change: impl FnOnce(&K, &mut V) -> bool)
    where
        V: Default,
    {
        if self.many.is_empty() && self.only.as_ref().is_none_or(|(own, _)| *own == key) {
            let (key, value) = self.only.get_or_insert_with(|| (key, V::default()));
            if !change(key, value) {
                self.only = None;
            }
            return;
        }
        self.many.extend(self.only.take().map(|(key, value)| (key, value.into())));
        let mut entry = match self.many.entry(key.clone()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Box::default()),
        };
        if !change(&key, entry.get_mut()) {
            entry.remove();
        }
        if self.many.len() == 1 {
            self.only = self.many.pop_first().map(|(key, value)| (key, *value));
        }
    }
}
