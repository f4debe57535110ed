//! Removes from a successor the instances that can never matter again, as the kernel's `garbage` does.

use super::walk::Walk;

/// One thread's digest of the registry, so that collecting needs no lock and compares no values.
#[derive(Default)]
pub struct Collector {
    /// By slot.
    slots: Vec<Option<SlotFacts>>,
    values: Vec<u32>,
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
    fn facts(&mut self, walk: &Walk, slot: usize, value: usize) -> &SlotFacts {
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        let facts = self.slots[slot].get_or_insert_with(|| {
            let registry = walk.system.registry();
            let cell = registry.cell(slot as u32);
            let owner =
                registry.instances.get_index_of(&cell.owner).expect("a slot's owner is registered") as u32;
            SlotFacts { owner, is_anchor: walk.system.model.is_anchor(cell), targets: Vec::new() }
        });
        facts.targets.resize(facts.targets.len().max(value + 1), None);
        facts.targets[value].get_or_insert_with(|| {
            let (registry, mut targets) = (walk.system.registry(), Vec::new());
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

    /// Appends to the walk's changes. A slot at 0 is empty, or holds only what exists from the start.
    pub fn collect(&mut self, walk: &mut Walk) {
        let (mut values, mut references, mut reached) = (
            std::mem::take(&mut self.values),
            std::mem::take(&mut self.references),
            std::mem::take(&mut self.reached),
        );
        values.clear();
        values.extend(walk.fields.iter().map(|field| field.get(walk.state)));
        for &(slot, value) in walk.changes.iter() {
            values.resize(values.len().max(slot as usize + 1), 0);
            values[slot as usize] = value;
        }
        references.clear();
        reached.fill(false);
        let marked = || values.iter().enumerate().skip(1).filter(|(_, value)| **value != 0);
        for (slot, &value) in marked() {
            let facts = self.facts(walk, slot, value as usize);
            let targets = facts.targets[value as usize].as_deref().unwrap_or_default();
            reached.resize(
                reached.len().max(targets.iter().fold(facts.owner, |a, b| a.max(*b)) as usize + 1),
                false,
            );
            reached[facts.owner as usize] |= facts.is_anchor;
            references.extend(targets.iter().map(|target| (facts.owner, *target)));
        }
        while {
            let before = references.len();
            references.retain(|(owner, target)| {
                reached[*target as usize] |= reached[*owner as usize];
                !reached[*owner as usize]
            });
            references.len() < before
        } {}
        let is_garbage =
            |slot: usize| self.slots[slot].as_ref().is_some_and(|facts| !reached[facts.owner as usize]);
        walk.changes.extend(marked().filter(|(slot, _)| is_garbage(*slot)).map(|(slot, _)| (slot as u32, 0)));
        (self.values, self.references, self.reached) = (values, references, reached);
    }
}
