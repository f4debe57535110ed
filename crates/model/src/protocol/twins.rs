//! Members that a term cannot tell apart. What holds for one of them holds for each, so only the first is looked at.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::action::Casting;
use super::{Event, Participant, Recasting};

pub(super) type Ordered<T> = IndexSet<T, FxBuildHasher>;

/// Groups of two or more.
#[derive(Clone, Default)]
pub(super) struct Twins(Vec<Vec<Participant>>);

impl Twins {
    /// Those of the groups who are not named.
    pub fn among(groups: &[Vec<Participant>], named: &[Participant]) -> Self {
        let rest = |group: &Vec<_>| Vec::from_iter(group.iter().copied().filter(|own| !named.contains(own)));
        Self(groups.iter().map(rest).filter(|group| group.len() > 1).collect())
    }

    pub fn without(&self, named: &[Participant]) -> Self {
        Self::among(&self.0, named)
    }

    /// True for one of all the lists that swapping twins makes of this one: that which names them in their order.
    pub fn stand_for_all(&self, named: &[Participant]) -> bool {
        self.0.iter().all(|group| {
            let mut known = 0;
            named.iter().filter_map(|member| group.iter().position(|own| own == member)).all(|place| {
                known += usize::from(place == known);
                place < known
            })
        })
    }

    /// The items, and all that swapping twins makes of them.
    pub fn orbit<T: Hash + Eq>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut image: impl FnMut(&T, &Recasting) -> Option<T>,
    ) -> Option<Ordered<T>> {
        // A swap and a rotation together lead to every order.
        let rotation = |group: &[Participant]| {
            let successors = group.iter().cycle().skip(1);
            Recasting::new(group.iter().zip(successors).map(|(own, next)| (*own, vec![*next])))
        };
        let moves = Vec::from_iter(self.0.iter().flat_map(|group| [rotation(&group[..2]), rotation(group)]));
        let (mut found, mut next) = (Ordered::from_iter(items), 0);
        while next < found.len() {
            for recasting in &moves {
                found.insert(image(&found[next], recasting)?);
            }
            next += 1;
        }
        Some(found)
    }

    pub fn events(&self, events: impl IntoIterator<Item = Event>) -> Option<Ordered<Event>> {
        self.orbit(events, |event, recasting| Some(event.renamed(|member| recasting.all(member)[0])))
    }
}
