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

/// A swap and a rotation, which together lead to every order.
fn shuffles(group: &[Participant]) -> [Recasting; 2] {
    [&group[..2], group].map(Recasting::rotation)
}

impl Twins {
    /// Those of the groups who are not named.
    pub fn among(groups: &[Vec<Participant>], named: &[Participant]) -> Self {
        let rest = |group: &Vec<_>| Vec::from_iter(group.iter().copied().filter(|own| !named.contains(own)));
        Self(groups.iter().map(rest).filter(|group| group.len() > 1).collect())
    }

    pub fn without(&self, named: &[Participant]) -> Self {
        Self::among(&self.0, named)
    }

    /// With those of `all` added who are found to be alike as well.
    pub fn widened(&self, all: &Self, mut is_alike: impl FnMut(&Recasting) -> bool) -> Self {
        let mut found = Vec::new();
        for group in &all.0 {
            if shuffles(group).iter().all(&mut is_alike) {
                found.push(group.clone());
                continue;
            }
            let mut parts = Vec::from_iter(self.0.iter().filter(|part| group.contains(&part[0])).cloned());
            let known = Ordered::from_iter(parts.concat());
            for &member in group.iter().filter(|member| !known.contains(*member)) {
                match parts.iter_mut().rfind(|part| is_alike(&Recasting::rotation(&[part[0], member]))) {
                    Some(part) => part.push(member),
                    None => parts.push(vec![member]),
                }
            }
            parts.iter_mut().for_each(|part| part.sort());
            found.extend(parts);
        }
        Self::among(&found, &[])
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
        let moves = Vec::from_iter(self.0.iter().flat_map(|group| shuffles(group)));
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
