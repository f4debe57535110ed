//! Which of a protocol's keys a key in a log stands for.
//!
//! The protocol numbers its spawned conversations, while a log calls them what it likes, and may give two of different
//! spawns one name. So each configuration has its own naming.

/// The protocol's keys that have been said, in their order, each with the symbol that the log has for it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Naming(Vec<(i64, u32)>);

impl Naming {
    fn symbol(&self, key: i64) -> Option<u32> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, symbol)| *symbol)
    }

    /// Among the keys of one spawn, the one that has the symbol. Otherwise the first that has none, since those are all alike.
    pub fn key(&self, siblings: &[i64], symbol: u32) -> Option<i64> {
        let with = |wanted| siblings.iter().copied().find(|key| self.symbol(*key) == wanted);
        with(Some(symbol)).or_else(|| with(None))
    }

    pub fn with(&self, key: i64, symbol: u32) -> Self {
        let mut all = self.0.clone();
        if let Err(at) = all.binary_search(&(key, symbol)) {
            all.insert(at, (key, symbol));
        }
        Self(all)
    }
}
