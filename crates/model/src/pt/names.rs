//! Finds places and transitions by what users call them.

use rustc_hash::FxHashMap;

use super::{Net, PlaceId, TransitionId};
use crate::diagnostic::unknown_name;

/// The places, or the transitions, of a net. A name wins over a label; a label must be unique.
pub struct Names<'a, Id> {
    kind: &'static str,
    names: FxHashMap<&'a str, Id>,
    labels: FxHashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Names<'a, PlaceId> {
    pub fn of_places(net: &'a Net) -> Self {
        Self::new("place", net.place_ids().map(|id| (id, &net[id].name, &net[id].label)))
    }
}

impl<'a> Names<'a, TransitionId> {
    pub fn of_transitions(net: &'a Net) -> Self {
        Self::new("transition", net.transition_ids().map(|id| (id, &net[id].name, &net[id].label)))
    }
}

impl<'a, Id: Copy> Names<'a, Id> {
    fn new(kind: &'static str, nodes: impl Iterator<Item = (Id, &'a String, &'a Option<String>)>) -> Self {
        let mut found = Self { kind, names: FxHashMap::default(), labels: FxHashMap::default() };
        for (id, name, label) in nodes {
            found.names.insert(name, id);
            if let Some(label) = label {
                found.labels.entry(label).or_default().push(name);
            }
        }
        found
    }

    pub fn find(&self, name: &str) -> Result<Id, String> {
        if let Some(id) = self.names.get(name) {
            return Ok(*id);
        }
        match self.labels.get(name).map(Vec::as_slice) {
            Some([only]) => Ok(self.names[only]),
            Some(several) => Err(format!(
                "several {}s are labelled `{name}`; use one of `{}`",
                self.kind,
                several.join("`, `")
            )),
            None => Err(unknown_name(self.kind, name, self.names.keys().chain(self.labels.keys()).copied())),
        }
    }

    /// A warning if `name` identifies one node while an editor shows it on another.
    pub fn confusion(&self, name: &str) -> Option<String> {
        let other = self.labels.get(name).filter(|_| self.names.contains_key(name))?.first()?;
        Some(format!(
            "`{name}` is read as the {} with that id, not as `{other}`, which has it as a label",
            self.kind
        ))
    }
}
