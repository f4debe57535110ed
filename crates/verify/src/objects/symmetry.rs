//! Puts interchangeable agents in order, so that states which differ only in who is who are one.
//!
//! A model can compare references but not order them, so renaming agents of one class turns runs into runs. Agents
//! are sorted by a digest of all that mentions them. Equal digests may leave two such states apart, but never join
//! two that differ.

use std::hash::BuildHasher;

use colloquy_model::kernel::{Cell, Contents, Instance, Marking, Model, PlaceKind};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::collapse::Collapser;
use super::ownership::{HomeId, Ownership};
use super::registry::FAULT_SLOT;
use super::system::ObjectSystem;

/// Finding the groups takes time with the square of this.
const MOST_AGENTS: usize = 200;

pub struct Symmetry {
    /// The agents of a group can change places without changing the initial marking.
    groups: Vec<Vec<HomeId>>,
    group_of: FxHashMap<HomeId, usize>,
}

/// A slot, and its value.
type Entry = (u32, u32);

pub type Moves = SmallVec<[HomeId; 16]>;

/// What a value of a slot says of one agent of a group.
#[derive(Clone, Copy)]
struct Mention {
    home: u8,
    /// What the other agents have in mind counts first, so that each state of their minds is met in one order only.
    is_in_mind: bool,
    /// Whether the value stays the same if this agent and the one mentioned before change places.
    is_like_previous: bool,
    hash: u32,
}

/// Where a value's mentions are, and if it has only one, its image for each home. Position 0 is never used for those.
#[derive(Clone, Copy)]
struct Known {
    first: u32,
    end: u32,
    images: u32,
}

/// One thread's memory of slot values, and of what they become. An image in the fault slot is not yet worked out.
#[derive(Default)]
pub struct Sorter {
    known: Vec<Vec<Known>>,
    mentions: Vec<Mention>,
    images: Vec<Entry>,
    joint_images: FxHashMap<(Entry, SmallVec<[u8; 16]>), Entry>,
    digests: Vec<u128>,
    marked: Vec<Entry>,
}

impl Mention {
    fn digest(self) -> u128 {
        u128::from(self.hash) << if self.is_in_mind { 64 } else { 0 }
    }
}

fn swapping(first: HomeId, second: HomeId) -> impl Fn(HomeId) -> HomeId + Copy {
    move |home| match home {
        _ if home == first => second,
        _ if home == second => first,
        _ => home,
    }
}

/// Where the agents go. Those whom the value does not tell apart are in order, so that few images are kept.
fn destinations(mentions: &[Mention], moved: &[HomeId]) -> SmallVec<[u8; 16]> {
    let mut all = SmallVec::<[u8; 16]>::new();
    for alike in mentions.chunk_by(|_, next| next.is_like_previous) {
        let first = all.len();
        alike.iter().for_each(|mention| all.push(moved[usize::from(mention.home)] as u8));
        all[first..].sort_unstable();
    }
    all
}

impl Known {
    const NOT_YET: Self = Self { first: u32::MAX, end: 0, images: 0 };

    fn range(self) -> std::ops::Range<usize> {
        self.first as usize..self.end as usize
    }
}

impl Symmetry {
    /// `None` if no two agents are alike.
    pub fn of(model: &Model, initial: &Marking, ownership: &Ownership) -> Option<Self> {
        let (homes, mut groups) = (&ownership.homes, Vec::<Vec<HomeId>>::new());
        let are_alike = |first: HomeId, second: HomeId| {
            let swap = swapping(first, second);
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
        let group_of = groups
            .iter()
            .enumerate()
            .flat_map(|(at, group)| group.iter().map(move |home| (*home, at)))
            .collect();
        (!groups.is_empty() && !model.orders_agents).then_some(Self { groups, group_of })
    }

    fn mentions(&self, system: &ObjectSystem, ownership: &Ownership, slot: u32, value: u32) -> Vec<Mention> {
        let (cell, contents) = {
            let registry = system.registry();
            (registry.cell(slot).clone(), registry.contents(slot, value).clone())
        };
        let mut homes = vec![ownership.home_of(&cell.owner)];
        contents
            .0
            .iter()
            .for_each(|(token, _)| token.for_each_ref(&mut |target| homes.push(ownership.home_of(target))));
        homes.retain(|home| self.group_of.contains_key(home));
        homes.sort();
        homes.dedup();
        let is_in_mind = !self.group_of.contains_key(&ownership.home_of(&cell.owner))
            && system.model[cell.place].kind != PlaceKind::Bag;
        let digest = |own: HomeId| {
            let blurred = |home| {
                self.group_of.get(&home).map_or(home, |group| self.groups[*group][usize::from(home != own)])
            };
            // Digests are added up, so each is mixed once more.
            let hash = FxBuildHasher.hash_one(renamed(system.model, ownership, (&cell, &contents), blurred));
            Mention {
                home: own as u8,
                is_in_mind,
                is_like_previous: false,
                hash: ((hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32,
            }
        };
        let mut mentions: Vec<Mention> = homes.into_iter().map(digest).collect();
        mentions.sort_by_key(|mention| mention.hash);
        for at in 1..mentions.len() {
            let [first, second] = [at - 1, at].map(|own| HomeId::from(mentions[own].home));
            let swapped = || renamed(system.model, ownership, (&cell, &contents), swapping(first, second));
            mentions[at].is_like_previous = mentions[at - 1].hash == mentions[at].hash
                && self.group_of[&first] == self.group_of[&second]
                && swapped() == (cell.clone(), Contents::clone(&contents));
        }
        mentions
    }
}

fn renamed(
    model: &Model,
    ownership: &Ownership,
    (cell, contents): (&Cell, &Contents),
    moved: impl Fn(HomeId) -> HomeId,
) -> (Cell, Contents) {
    let rename = |instance: &Instance| ownership.image(instance, &moved);
    (cell.owner.renamed(&rename).cell(cell.place), contents.renamed(model[cell.place].kind, &rename))
}

impl Sorter {
    #[cold]
    fn learn(&mut self, symmetry: &Symmetry, context: &Collapser, (slot, value): Entry) -> Known {
        self.known.resize_with(self.known.len().max(slot as usize + 1), Vec::new);
        let (own, first) = (&mut self.known[slot as usize], self.mentions.len() as u32);
        own.resize(own.len().max(value as usize + 1), Known::NOT_YET);
        self.mentions.extend(symmetry.mentions(context.system, context.ownership, slot, value));
        own[value as usize] = Known { first, end: self.mentions.len() as u32, images: 0 };
        own[value as usize]
    }

    /// Also lists the slots that mention somebody. One at 0 is as at the start, which any renaming leaves as it is.
    fn digest(&mut self, symmetry: &Symmetry, context: &Collapser, state: &[u32]) {
        self.digests.clear();
        self.digests.resize(context.ownership.homes.len(), 0);
        self.marked.clear();
        for (slot, value) in (0..).zip(state.iter().copied()).skip(1).filter(|(_, value)| *value != 0) {
            let known = match self.known.get(slot as usize).and_then(|own| own.get(value as usize)) {
                Some(known) if known.first != Known::NOT_YET.first => *known,
                _ => self.learn(symmetry, context, (slot, value)),
            };
            if known.first != known.end {
                let mentions = self.mentions[known.range()].iter();
                mentions.for_each(|mention| self.digests[usize::from(mention.home)] += mention.digest());
                self.marked.push((slot, value));
            }
        }
    }

    /// `None` if the entry stays as it is.
    fn image(&mut self, context: &Collapser, entry: Entry, moved: &[HomeId]) -> Option<Entry> {
        let known = &mut self.known[entry.0 as usize][entry.1 as usize];
        let (mentions, target) =
            (&self.mentions[known.range()], |mention: &Mention| moved[usize::from(mention.home)]);
        mentions.iter().find(|mention| target(mention) != usize::from(mention.home))?;
        let image = match mentions {
            [only] => {
                if known.images == 0 {
                    self.images.resize(self.images.len().max(1) + moved.len(), (FAULT_SLOT, 0));
                    known.images = (self.images.len() - moved.len()) as u32;
                }
                &mut self.images[known.images as usize + target(only)]
            }
            _ => {
                let destinations = destinations(mentions, moved);
                destinations.iter().zip(mentions).find(|(to, mention)| **to != mention.home)?;
                self.joint_images.entry((entry, destinations)).or_default()
            }
        };
        if image.0 == FAULT_SLOT {
            let (Collapser { system, ownership }, mut registry) = (context, context.system.registry());
            let (cell, contents) = renamed(
                system.model,
                ownership,
                (registry.cell(entry.0), registry.contents(entry.0, entry.1)),
                |home| moved[home],
            );
            let slot = registry.slot(&cell);
            *image = (
                slot,
                registry.intern(system.model, slot, contents, &system.no_limits).expect("no limit applies"),
            );
        }
        Some(*image)
    }

    /// Gives the position that each home has been moved to.
    pub fn sort(&mut self, symmetry: &Symmetry, context: &Collapser, state: &mut Vec<u32>) -> Moves {
        self.digest(symmetry, context, state);
        let mut moved: Moves = (0..self.digests.len()).collect();
        for group in &symmetry.groups {
            let mut order: Moves = group[..].into();
            order.sort_by_key(|home| self.digests[*home]);
            order.into_iter().zip(group).for_each(|(home, position)| moved[home] = *position);
        }
        if moved.is_sorted() {
            return moved;
        }
        let mut marked = std::mem::take(&mut self.marked);
        marked.retain_mut(|entry| {
            self.image(context, *entry, &moved)
                .map(|image| state[std::mem::replace(entry, image).0 as usize] = 0)
                .is_some()
        });
        for &(slot, value) in &marked {
            state.resize(state.len().max(slot as usize + 1), 0);
            state[slot as usize] = value;
        }
        self.marked = marked;
        moved
    }

    /// The agents of a sorted state who can change places with the one before, and so can do nothing new.
    pub fn twins(&mut self, symmetry: &Symmetry, context: &Collapser, state: &[u32]) -> Moves {
        self.digest(symmetry, context, state);
        let (mut twins, marked) = (Moves::new(), std::mem::take(&mut self.marked));
        for pair in symmetry.groups.iter().flat_map(|group| group.windows(2)) {
            let mut moved: Moves = (0..self.digests.len()).collect();
            moved.swap(pair[0], pair[1]);
            let is_there = |(slot, value): Entry| state.get(slot as usize) == Some(&value);
            let are_alike = self.digests[pair[0]] == self.digests[pair[1]]
                && marked.iter().all(|entry| self.image(context, *entry, &moved).is_none_or(is_there));
            twins.extend(are_alike.then_some(pair[1]));
        }
        self.marked = marked;
        twins
    }
}
