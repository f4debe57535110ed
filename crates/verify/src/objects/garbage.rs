//! Removes from a successor the instances that can never matter again, as the kernel's `garbage` does.

use super::system::ObjectSystem;
use crate::layout::Field;

/// One thread's digest of the registry, so that collecting needs no lock and compares no values.
#[derive(Default)]
pub struct Collector {
    /// By slot.
    slots: Vec<Option<SlotFacts>>,
    /// The slots that are not 0, with their owners.
    marked: Vec<(usize, u32)>,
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
    /// Whether the slot keeps its owner alive, the owner, and the instances that this value refers to.
    fn known(&self, slot: usize, value: usize) -> Option<(bool, u32, &[u32])> {
        let facts = self.slots.get(slot)?.as_ref()?;
        Some((facts.is_anchor, facts.owner, facts.targets.get(value)?.as_deref()?))
    }

    /// Says how many instances there are now.
    #[cold]
    fn learn(&mut self, system: &ObjectSystem, slot: usize, value: usize) -> usize {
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
        system.registry().instances.len()
    }

    /// A slot at 0 is empty, or holds only what exists from the start.
    pub fn collect(&mut self, system: &ObjectSystem, fields: &[Field], state: &mut [u64]) {
        let (mut marked, mut references, mut reached) = (
            std::mem::take(&mut self.marked),
            std::mem::take(&mut self.references),
            std::mem::take(&mut self.reached),
        );
        marked.clear();
        references.clear();
        reached.fill(false);
        for (slot, field) in fields.iter().enumerate().skip(1) {
            let value = field.get(state) as usize;
            if value == 0 {
                continue;
            }
            let (is_anchor, owner, targets) = loop {
                match self.known(slot, value) {
                    Some(known) => break known,
                    None => reached.resize(self.learn(system, slot, value), false),
                }
            };
            marked.push((slot, owner));
            reached[owner as usize] |= is_anchor;
            if reached[owner as usize] {
                targets.iter().for_each(|target| reached[*target as usize] = true);
            } else {
                references.extend(targets.iter().map(|target| (owner, *target)));
            }
        }
        let mut unfollowed = usize::MAX;
        while references.len() < unfollowed {
            unfollowed = references.len();
            references.retain(|(owner, target)| {
                reached[*target as usize] |= reached[*owner as usize];
                !reached[*owner as usize]
            });
        }
        let garbage = marked.iter().filter(|(_, owner)| !reached[*owner as usize]);
        garbage.for_each(|(slot, _)| fields[*slot].set(state, 0));
        (self.marked, self.references, self.reached) = (marked, references, reached);
    }
}
