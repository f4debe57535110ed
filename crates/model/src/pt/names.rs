//! Finds places and transitions by what users call them.

use rustc_hash::FxHashMap;

use super::{Family, Net, PlaceId, TransitionId};
use crate::diagnostic::unknown_name;

/// The places, or the transitions, of a net. A name wins over a label; a label must be unique.
pub struct Names<'a, Id> {
    kind: &'static str,
    names: FxHashMap<&'a str, Id>,
    labels: FxHashMap<&'a str, Vec<&'a str>>,
    families: &'a [Family],
    id: fn(usize) -> Id,
}

impl<'a> Names<'a, PlaceId> {
    pub fn of_places(net: &'a Net) -> Self {
        let families = net.folding.as_ref().map_or(&[][..], |own| &own.places);
        Self::new(
            ("place", families, PlaceId::new),
            net.place_ids().map(|id| (id, &net[id].name, &net[id].label)),
        )
    }
}

impl<'a> Names<'a, TransitionId> {
    pub fn of_transitions(net: &'a Net) -> Self {
        let families = net.folding.as_ref().map_or(&[][..], |own| &own.transitions);
        Self::new(
            ("transition", families, TransitionId::new),
            net.transition_ids().map(|id| (id, &net[id].name, &net[id].label)),
        )
    }
}

impl<'a, Id: Copy> Names<'a, Id> {
    fn new(
        (kind, families, id): (&'static str, &'a [Family], fn(usize) -> Id),
        nodes: impl Iterator<Item = (Id, &'a String, &'a Option<String>)>,
    ) -> Self {
        let mut found =
            Self { kind, families, id, names: FxHashMap::default(), labels: FxHashMap::default() };
        for (id, name, label) in nodes {
            found.names.insert(name, id);
            if let Some(label) = label {
                found.labels.entry(label).or_default().push(name);
            }
        }
        found
    }

    /// The one node; or, for a node of a coloured net, all that it has become.
    pub fn find_all(&self, name: &str) -> Result<Vec<Id>, String> {
        let labelled = Vec::from_iter(self.families.iter().filter(|own| own.label.as_deref() == Some(name)));
        match (self.families.iter().find(|own| own.name == name), &labelled[..]) {
            (Some(family), _) | (None, &[family]) => Ok(family.members.clone().map(self.id).collect()),
            _ => self.find(name).map(|id| vec![id]),
        }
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
            None => Err(unknown_name(
                self.kind,
                name,
                self.families
                    .iter()
                    .map(|own| own.name.as_str())
                    .chain(self.names.keys().chain(self.labels.keys()).copied()),
            )),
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
