//! Finds the garbage that one step makes, and looks at as few slots as it can.
//!
//! The state before has none, so only an instance that the step has changed, or has dropped a reference to, can be the first.

use colloquy_model::kernel::Instance;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::lessons::{Writes, after, value};
use crate::objects::system::ObjectSystem;

/// That an instance is garbage rests on there being no more than so many slots that could keep it.
pub type Basis = Vec<(Instance, usize)>;

/// Of the instances that were created while running.
#[derive(Default)]
pub struct Heap {
    /// Entry `n - 1` is slot `n`.
    slots: Vec<Facts>,
    /// The slots that the instance has had tokens in, and those that have had a reference to it.
    keepers: FxHashMap<Instance, IndexSet<u32>>,
}

struct Facts {
    owner: Instance,
    is_anchor: bool,
    /// By value.
    targets: Vec<Vec<Instance>>,
}

impl Heap {
    pub fn catch_up(&mut self, system: &ObjectSystem) {
        for (at, (cell, slot)) in system.registry().slots.iter().enumerate() {
            let first = || Facts {
                owner: cell.owner.clone(),
                is_anchor: system.model.is_anchor(cell),
                targets: vec![Vec::new()],
            };
            self.slots.extend((at == self.slots.len()).then(first));
            for contents in slot.values.iter().skip(self.slots[at].targets.len()) {
                let mut targets = Vec::new();
                for (token, _) in &contents.0 {
                    token.for_each_ref(&mut |target| {
                        targets.extend((!target.is_initial()).then(|| target.clone()))
                    });
                }
                for kept in targets.iter().chain(Some(&cell.owner).filter(|owner| !owner.is_initial())) {
                    self.keepers.entry(kept.clone()).or_default().insert(at as u32 + 1);
                }
                self.slots[at].targets.push(targets);
            }
        }
    }

    pub fn upholds(&self, basis: &Basis) -> bool {
        basis.iter().all(|(instance, count)| self.keepers[instance].len() == *count)
    }

    fn facts(&self, slot: u32) -> &Facts {
        &self.slots[slot as usize - 1]
    }

    /// The slots that lead from an anchor to the instance. Where there are none, all that it has tried are in `seen`.
    fn lifeline(
        &self,
        instance: &Instance,
        state: &[u32],
        touched: &IndexSet<u32>,
        seen: &mut IndexSet<Instance>,
    ) -> Option<Vec<u32>> {
        if instance.is_initial() || !seen.insert(instance.clone()) {
            return instance.is_initial().then(Vec::new);
        }
        let mut marked =
            Vec::from_iter(self.keepers[instance].iter().copied().filter(|slot| value(state, *slot) != 0));
        marked.sort_by_key(|slot| !touched.contains(slot));
        marked.into_iter().find_map(|slot| {
            let Facts { owner, is_anchor, targets } = self.facts(slot);
            let above = match owner == instance {
                true => is_anchor.then(Vec::new),
                false if targets[value(state, slot) as usize].contains(instance) => {
                    self.lifeline(owner, state, touched, seen)
                }
                false => None,
            };
            above.map(|above| [above, vec![slot]].concat())
        })
    }

    /// Adds to the writes those that empty the garbage's slots, and to `touched` all that this depends on.
    pub fn collect(
        &mut self,
        system: &ObjectSystem,
        before: &[u32],
        writes: &mut Writes,
        touched: &mut IndexSet<u32>,
        basis: &mut Basis,
    ) {
        self.catch_up(system);
        let (state, mut suspects) = (after(before, writes), IndexSet::new());
        for slot in writes.iter().map(|(slot, _)| *slot).filter(|slot| *slot > 0) {
            let Facts { owner, targets, .. } = self.facts(slot);
            suspects.extend(
                targets[value(before, slot) as usize].iter().chain([owner]).filter(|own| !own.is_initial()),
            );
        }
        let mut next = 0;
        while let Some(suspect) = suspects.get_index(next).copied() {
            next += 1;
            let mut seen = IndexSet::new();
            if let Some(slots) = self.lifeline(suspect, &state, touched, &mut seen) {
                touched.extend(slots);
                continue;
            }
            for other in seen {
                touched.extend(&self.keepers[&other]);
                basis.push((other.clone(), self.keepers[&other].len()));
            }
            for slot in self.keepers[suspect].iter().filter(|slot| self.facts(**slot).owner == *suspect) {
                suspects.extend(&self.facts(*slot).targets[value(&state, *slot) as usize]);
                writes.retain(|(written, _)| written != slot);
                writes.extend((value(before, *slot) != 0).then_some((*slot, 0)));
            }
        }
    }
}
