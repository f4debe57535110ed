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
    contested: &'a [String],
    id: fn(usize) -> Id,
}

impl<'a> Names<'a, PlaceId> {
    pub fn of_places(net: &'a Net) -> Self {
        let families = net.folding.as_ref().map_or(&[][..], |own| &own.places);
        let aliases = net.aliases.places.iter().map(|(id, alias)| (*id, &net[*id].name, Some(alias)));
        Self::new(
            net,
            ("place", families, PlaceId::new),
            net.place_ids().map(|id| (id, &net[id].name, net[id].label.as_ref())).chain(aliases),
        )
    }
}

impl<'a> Names<'a, TransitionId> {
    pub fn of_transitions(net: &'a Net) -> Self {
        let families = net.folding.as_ref().map_or(&[][..], |own| &own.transitions);
        let aliases = net.aliases.transitions.iter().map(|(id, alias)| (*id, &net[*id].name, Some(alias)));
        Self::new(
            net,
            ("transition", families, TransitionId::new),
            net.transition_ids().map(|id| (id, &net[id].name, net[id].label.as_ref())).chain(aliases),
        )
    }
}

fn is_member(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|colours| colours.starts_with('_'))
}

impl<'a, Id: Copy> Names<'a, Id> {
    fn new(
        net: &'a Net,
        (kind, families, id): (&'static str, &'a [Family], fn(usize) -> Id),
        nodes: impl Iterator<Item = (Id, &'a String, Option<&'a String>)>,
    ) -> Self {
        let contested = net.folding.as_ref().map_or(&[][..], |own| &own.contested);
        let mut found =
            Self { kind, families, contested, id, names: FxHashMap::default(), labels: FxHashMap::default() };
        for (id, name, label) in nodes {
            found.names.insert(name, id);
            if let Some(label) = label {
                found.labels.entry(label).or_default().push(name);
            }
        }
        found
    }

    /// Whether it is the name or the label of any node.
    pub fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name)
            || self.labels.contains_key(name)
            || self.families.iter().any(|own| own.name == name || own.label.as_deref() == Some(name))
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
            None if let Some(family) = self.families.iter().rfind(|own| is_member(name, &own.name)) => {
                Err(format!(
                    "there is no {} `{name}`; the unfolding of `{}` leaves out the colours that can never occur",
                    self.kind, family.name
                ))
            }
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

    /// A warning if `name` identifies one node while it would fit another too, or an editor shows it on one.
    pub fn confusion(&self, name: &str) -> Option<String> {
        if self.contested.iter().any(|own| own == name) {
            return Some(format!(
                "`{name}` would name several nodes of the unfolding; it is read as the one with that id, or else as the first, and the next is `{name}_2`"
            ));
        }
        let is_id = self.names.contains_key(name) || self.families.iter().any(|own| own.name == name);
        let coloured =
            self.families.iter().find(|own| own.label.as_deref() == Some(name) && own.name != name);
        let other = self.labels.get(name).and_then(|all| all.first().copied());
        let other = other.or(coloured.map(|own| own.name.as_str())).filter(|_| is_id)?;
        Some(format!(
            "`{name}` is read as the {} with that id, not as `{other}`, which has it as a label",
            self.kind
        ))
    }
}
