//! The trees as a net: a place for each slot that ever changes, and a step for each successor in each leaf.

use indexmap::{IndexMap, IndexSet};

use super::lessons::{Leaf, Lessons, State, Subject, Tree, after};
use crate::objects::registry::{FAULT_SLOT, Waiter};
use crate::objects::waiting::Waiting;
use crate::pt::lean::{Lean, Touch};
use crate::symbolic::{Order, orders};
use crate::system::Label;
use crate::{Budget, Limit};

type Guards = Vec<Touch>;

#[derive(Default)]
pub struct Rules {
    /// The slot of each place. Those that every step looks at come last, where they cost least.
    pub slots: IndexSet<u32>,
    /// How many come before those.
    local: usize,
    pub net: Lean,
    /// The group of each step.
    pub labels: Vec<Label>,
    pub frontier: Vec<Guards>,
    /// Where some tree has no leaf yet.
    pub gaps: Vec<Guards>,
    pub waiting: IndexMap<(Waiting, Waiter), Vec<Guards>>,
}

fn note_written(tree: &Tree, slots: &mut IndexSet<u32>) {
    match tree {
        Tree::Unknown => {}
        Tree::Branch(_, children) => children.iter().for_each(|(_, child)| note_written(child, slots)),
        Tree::Leaf(leaf) => slots.extend(leaf.successors.iter().flatten().map(|(slot, _)| slot)),
    }
}

pub fn between(place: usize, least: u32, most: u32) -> Touch {
    Touch { place, least, most, gain: 0 }
}

impl Rules {
    pub fn of(lessons: &Lessons, budget: &Budget) -> Result<Self, Limit> {
        let (mut rules, system) = (Self::default(), &lessons.system);
        lessons.trees.iter().for_each(|(_, tree)| note_written(tree, &mut rules.slots));
        let (registry, is_global) =
            (system.registry(), |slot: u32| slot == FAULT_SLOT || Some(slot) == system.signal);
        rules.slots.sort_by_cached_key(|slot| {
            let cell = (!is_global(*slot)).then(|| registry.cell(*slot));
            (cell.is_none(), cell.map(|cell| (cell.owner.founder(), cell)))
        });
        rules.local = rules.slots.iter().filter(|slot| !is_global(**slot)).count();
        rules.net.initial = vec![0; rules.slots.len()];
        let mut path =
            Guards::from_iter(rules.slots.get_index_of(&FAULT_SLOT).map(|place| between(place, 0, 0)));
        for (subject, tree) in &lessons.trees {
            budget.poll()?;
            let size = |rules: &Self| (rules.net.steps.len() + rules.gaps.len()) >> 12;
            let before = size(&rules);
            rules.add(lessons, subject, tree, &mut path);
            // Each order in the race has its own copy.
            (size(&rules) == before).then_some(()).map_or_else(|| budget.afford(size(&rules) << 24), Ok)?;
        }
        Ok(rules)
    }

    fn add(&mut self, lessons: &Lessons, subject: &Subject, tree: &Tree, path: &mut Guards) {
        let (slot, children) = match tree {
            Tree::Leaf(leaf) if lessons.is_current(leaf) => return self.add_leaf(subject, leaf, path),
            Tree::Unknown | Tree::Leaf(_) => return self.gaps.push(path.clone()),
            Tree::Branch(slot, children) => (slot, children),
        };
        let Some(place) = self.slots.get_index_of(slot) else {
            // What nothing writes keeps its first value.
            let first =
                children.iter().find(|(value, _)| *value == 0).map_or(&Tree::Unknown, |(_, child)| child);
            return self.add(lessons, subject, first, path);
        };
        let mut least = 0;
        for (value, child) in children {
            self.gaps
                .extend((least < *value).then(|| [path, &[between(place, least, value - 1)][..]].concat()));
            path.push(between(place, *value, *value));
            self.add(lessons, subject, child, path);
            path.pop();
            least = value + 1;
        }
        self.gaps.push([path, &[between(place, least, u32::MAX)][..]].concat());
    }

    fn add_leaf(&mut self, subject: &Subject, leaf: &Leaf, path: &Guards) {
        let label = match subject {
            Subject::Group(label) => *label,
            Subject::Waiters(concern, _) => {
                let note = |waiter: &Waiter| {
                    self.waiting.entry((*concern, waiter.clone())).or_default().push(path.clone())
                };
                return leaf.waiters.iter().for_each(note);
            }
        };
        self.frontier.extend(leaf.is_frontier.then(|| path.clone()));
        for writes in &leaf.successors {
            let with_gain = |own: &Touch| {
                let written = writes.iter().find(|(slot, _)| *slot == self.slots[own.place]);
                Touch {
                    gain: written.map_or(0, |(_, value)| i64::from(*value) - i64::from(own.least)),
                    ..*own
                }
            };
            self.net.steps.push(path.iter().map(with_gain).collect());
            self.labels.push(label);
        }
    }

    pub fn orders(&self, budget: &Budget) -> Vec<Order> {
        let outline = |step: &Guards| {
            let mut places = Guards::from_iter(
                step.iter().filter(|own| own.place < self.local).map(|own| between(own.place, 0, 0)),
            );
            places.sort();
            places
        };
        let outlines = IndexSet::<Guards>::from_iter(self.net.steps.iter().map(outline));
        let mut all = orders(&Lean::new(vec![0; self.local], outlines.into_iter().collect()), budget);
        all.iter_mut().for_each(|order| order.extend(self.local..self.slots.len()));
        all
    }

    pub fn state(&self, marking: &[u32]) -> State {
        after(&[], &self.slots.iter().copied().zip(marking.iter().copied()).collect())
    }
}
