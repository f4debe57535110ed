//! Removes from a successor the instances that can never matter again, as the kernel's `garbage` does.

use super::system::ObjectSystem;
use crate::layout::Field;

/// One thread's digest of the registry, so that collecting needs no lock and compares no values.
#[derive(Default)]
pub struct Collector {
    /// By slot.
    slots: Vec<Option<SlotFacts>>,
    /// The slots that are not 0, with their values.
    marked: Vec<(usize, usize)>,
    /// From an instance to one that it refers to.
    references: Vec<(u32, u32)>,
    reached: Vec<bool>,
}

struct SlotFacts {
    owner: u32,
    is_anchor: bool,
    /// For each value, the instances created while running that its tokens refer to.
    targets: Vec<Option<Box<[u32]>>>,
}

impl Collector {
    fn facts(&mut self, system: &ObjectSystem, slot: usize, value: usize) -> &SlotFacts {
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        let facts = self.slots[slot].get_or_insert_with(|| {
            let registry = system.registry();
            let cell = registry.cell(slot as u32);
            let owner =
                registry.instances.get_index_of(&cell.owner).expect("a slot's owner is registered") as u32;
            SlotFacts { owner, is_anchor: system.model.is_anchor(cell), targets: Vec::new() }
        });
        facts.targets.resize(facts.targets.len().max(value + 1), None);
        facts.targets[value].get_or_insert_with(|| {
            let (registry, mut targets) = (system.registry(), Vec::new());
            for (token, _) in &registry.contents(slot as u32, value as u32).0 {
                token.for_each_ref(&mut |target| {
                    targets.extend(
                        registry
                            .instances
                            .get_index_of(target)
                            .filter(|_| !target.is_initial())
                            .map(|index| index as u32),
                    );
                });
            }
            targets.into()
        });
        facts
    }

    /// A slot at 0 is empty, or holds only what exists from the start.
    pub fn collect(&mut self, system: &ObjectSystem, fields: &[Field], state: &mut [u64]) {
        let (mut marked, mut references, mut reached) = (
            std::mem::take(&mut self.marked),
            std::mem::take(&mut self.references),
            std::mem::take(&mut self.reached),
        );
        marked.clear();
        marked.extend(
            fields
                .iter()
                .map(|field| field.get(state) as usize)
                .enumerate()
                .skip(1)
                .filter(|(_, value)| *value != 0),
        );
        references.clear();
        reached.fill(false);
        for &(slot, value) in &marked {
            let facts = self.facts(system, slot, value);
            let targets = facts.targets[value].as_deref().unwrap_or_default();
            reached.resize(
                reached.len().max(targets.iter().fold(facts.owner, |a, b| a.max(*b)) as usize + 1),
                false,
            );
            reached[facts.owner as usize] |= facts.is_anchor;
            references.extend(targets.iter().map(|target| (facts.owner, *target)));
        }
        let mut unfollowed = usize::MAX;
        while references.len() < unfollowed {
            unfollowed = references.len();
            references.retain(|(owner, target)| {
                reached[*target as usize] |= reached[*owner as usize];
                !reached[*owner as usize]
            });
        }
        let is_garbage =
            |slot: usize| self.slots[slot].as_ref().is_some_and(|facts| !reached[facts.owner as usize]);
        marked.iter().filter(|(slot, _)| is_garbage(*slot)).for_each(|(slot, _)| fields[*slot].set(state, 0));
        (self.marked, self.references, self.reached) = (marked, references, reached);
    }
}
