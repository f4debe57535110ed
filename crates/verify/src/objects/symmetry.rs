//! Puts interchangeable agents in order, so that states which differ only in who is who are one.
//!
//! A model can compare references but not order them, so renaming agents of one class turns runs into runs. Agents
//! are sorted by a digest of all that mentions them. Equal digests may leave two such states apart, but never join
//! two that differ.

use std::hash::BuildHasher;

use colloquy_model::kernel::{Cell, Contents, Instance, Marking, Model};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::draft::write;
use super::ownership::{HomeId, Ownership};
use super::system::ObjectSystem;
use crate::layout::Field;
use crate::system::Blocked;

/// Finding the groups takes time with the square of this.
const MOST_AGENTS: usize = 200;

pub struct Symmetry {
    /// The agents of a group can change places without changing the initial marking.
    groups: Vec<Vec<HomeId>>,
    group_of: FxHashMap<HomeId, usize>,
}

/// For a value of a slot: each agent of a group that it mentions, with a digest of what it says of that one.
type Mentions = SmallVec<[(HomeId, u64); 2]>;

/// One thread's memory of slot values, and of what they become.
#[derive(Default)]
pub struct Sorter {
    mentions: Vec<Vec<Option<Mentions>>>,
    images: FxHashMap<(u32, u32, SmallVec<[u8; 16]>), (u32, u32)>,
    digests: Vec<u64>,
    moved: Vec<HomeId>,
    marked: Vec<(u32, u32)>,
}

impl Symmetry {
    /// `None` if no two agents are alike.
    pub fn of(model: &Model, initial: &Marking, ownership: &Ownership) -> Option<Self> {
        let (homes, mut groups) = (&ownership.homes, Vec::<Vec<HomeId>>::new());
        let are_alike = |first: HomeId, second: HomeId| {
            let swap = |home| if home == first { second } else if home == second { first } else { home };
            homes[first].iter().map(Instance::net).eq(homes[second].iter().map(Instance::net))
                && initial.renamed(model, &|instance| ownership.image(instance, swap)) == *initial
        };
        for home in (0..homes.len().min(MOST_AGENTS)).filter(|home| model[homes[*home][0].net()].is_agent) {
            match groups.iter_mut().find(|group| are_alike(group[0], home)) {
                Some(group) => group.push(home),
                None => groups.push(vec![home]),
            }
        }
        groups.retain(|group| group.len() > 1);
        let group_of = groups.iter().enumerate().flat_map(|(at, group)| group.iter().map(move |home| (*home, at))).collect();
        (!groups.is_empty()).then_some(Self { groups, group_of })
    }

    fn mentions(&self, system: &ObjectSystem, ownership: &Ownership, slot: u32, value: u32) -> Mentions {
        let (cell, contents) = {
            let registry = system.registry();
            (registry.cell(slot).clone(), registry.contents(slot, value).clone())
        };
        let mut homes = vec![ownership.home_of(&cell.owner)];
        contents.0.iter().for_each(|(token, _)| token.for_each_ref(&mut |target| homes.push(ownership.home_of(target))));
        homes.retain(|home| self.group_of.contains_key(home));
        homes.sort();
        homes.dedup();
        let digest = |own: HomeId| {
            let blurred = |home| self.group_of.get(&home).map_or(home, |group| self.groups[*group][usize::from(home != own)]);
            // Digests are added up, so each is mixed once more.
            let hash = FxBuildHasher.hash_one(renamed(system.model, ownership, (&cell, &contents), blurred));
            (own, (hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
        };
        homes.into_iter().map(digest).collect()
    }
}

fn renamed(model: &Model, ownership: &Ownership, (cell, contents): (&Cell, &Contents), moved: impl Fn(HomeId) -> HomeId) -> (Cell, Contents) {
    let rename = |instance: &Instance| ownership.image(instance, &moved);
    (cell.owner.renamed(&rename).cell(cell.place), contents.renamed(model[cell.place].kind, &rename))
}

impl Sorter {
    /// A slot at 0 is as at the start, which any renaming leaves as it is.
    fn digest(&mut self, system: &ObjectSystem, ownership: &Ownership, symmetry: &Symmetry, fields: &[Field], state: &[u64]) {
        self.digests.clear();
        self.digests.resize(ownership.homes.len(), 0);
        self.marked.clear();
        self.mentions.resize(self.mentions.len().max(fields.len()), Vec::new());
        for (slot, value) in (0..).zip(fields).skip(1).map(|(slot, field)| (slot, field.get(state))).filter(|(_, value)| *value != 0) {
            let known = &mut self.mentions[slot as usize];
            known.resize(known.len().max(value as usize + 1), None);
            let mentions = known[value as usize].get_or_insert_with(|| symmetry.mentions(system, ownership, slot, value));
            mentions.iter().for_each(|(home, digest)| self.digests[*home] = self.digests[*home].wrapping_add(*digest));
            self.marked.extend((!mentions.is_empty()).then_some((slot, value)));
        }
    }

    /// Gives the position that each home has been moved to.
    pub fn sort(
        &mut self,
        system: &ObjectSystem,
        ownership: &Ownership,
        symmetry: &Symmetry,
        fields: &[Field],
        state: &mut [u64],
    ) -> Result<&[HomeId], Blocked> {
        self.digest(system, ownership, symmetry, fields, state);
        let Self { mentions, images, digests, moved, marked } = self;
        moved.clear();
        moved.extend(0..digests.len());
        for group in &symmetry.groups {
            let mut order: SmallVec<[HomeId; 16]> = group[..].into();
            order.sort_by_key(|home| digests[*home]);
            order.into_iter().zip(group).for_each(|(home, position)| moved[home] = *position);
        }
        let homes = |slot: u32, value: u32| mentions[slot as usize][value as usize].iter().flatten().map(|(home, _)| *home);
        marked.retain(|(slot, value)| homes(*slot, *value).any(|home| moved[home] != home));
        marked.iter().for_each(|(slot, _)| fields[*slot as usize].set(state, 0));
        let mut draft = SmallVec::<[u64; 16]>::from_slice(state);
        for &(slot, value) in marked.iter() {
            let key = (slot, value, homes(slot, value).map(|home| moved[home] as u8).collect());
            let (slot, value) = *images.entry(key).or_insert_with(|| {
                let mut registry = system.registry();
                let (cell, contents) = renamed(system.model, ownership, (registry.cell(slot), registry.contents(slot, value)), |home| moved[home]);
                let slot = registry.slot(&cell);
                (slot, registry.intern(system.model, slot, contents, &system.no_limits).expect("no limit applies"))
            });
            write(&mut draft, slot, fields.get(slot as usize).copied().unwrap_or_default(), value)?;
        }
        state.copy_from_slice(&draft);
        Ok(moved)
    }
}
