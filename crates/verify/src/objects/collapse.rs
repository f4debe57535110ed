//! Collapses an agent's private steps into the next step that others, or a property, can see.
//!
//! A private step commutes with all that others do, so in any run it can be put off until its agent's next visible
//! step (Lipton's reduction). A burst is therefore any number of private steps, and then a visible one; or it ends
//! where its agent can do no more, or goes round in a circle. Every run extends to one that is made of bursts, with
//! the same visible steps in the same order.

use std::sync::{Mutex, PoisonError};

use colloquy_model::event::Trace;
use colloquy_model::kernel::Instance;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ownership::{Exposure, HomeId, Ownership, Slots};
use super::registry::FAULT_SLOT;
use super::symmetry::{Sorter, Symmetry};
use super::system::{ObjectSystem, Scratch, Step};
use super::walk::Walk;
use crate::Limit;
use crate::layout::{Layout, SlotWidth};
use crate::system::{Batch, Blocked, Label};

/// A burst is cut short after so many private states, which is always sound.
const MOST_PRIVATE_STATES: usize = 64;

pub struct Reduction<'a> {
    pub ownership: &'a Ownership,
    pub symmetry: Option<&'a Symmetry>,
    /// A burst's label stands for all the groups that its agent could fire on the way.
    labels: Mutex<IndexSet<Vec<Label>>>,
}

/// A state, the private state that it follows, and the step between them, if there is one.
type Link = (usize, Option<Label>);

/// One thread's buffers. The states are laid end to end, each with its link.
#[derive(Default)]
pub struct Burst {
    pub slots: Slots,
    sorter: Sorter,
    /// The positions in `Scratch::instances` of each home's, and how many there are in all.
    by_home: (Vec<Vec<usize>>, usize),
    private: Vec<u64>,
    private_links: Vec<Link>,
    ends: Vec<u64>,
    end_links: Vec<Link>,
    successors: Vec<u64>,
    observed: Vec<u32>,
    fired: Vec<Label>,
    labels: FxHashMap<Vec<Label>, Label>,
}

impl Burst {
    fn end(&mut self, state: &[u64], link: Link) {
        self.ends.extend_from_slice(state);
        self.end_links.push(link);
    }

    fn go_on(&mut self, state: &[u64], link: Link) {
        match self.private.chunks_exact(state.len()).position(|known| known == state) {
            None if self.private_links.len() < MOST_PRIVATE_STATES => {
                self.private.extend_from_slice(state);
                self.private_links.push(link);
            }
            // Every circle has a step back to an earlier state.
            Some(known) if known > link.0 => {}
            _ => self.end(state, link),
        }
    }

    /// The steps to one of the ends, each with its state.
    fn path(&self, end: usize, words: usize) -> Vec<(Label, Vec<u64>)> {
        let (mut steps, mut link, mut state) = (Vec::new(), self.end_links[end], &self.ends[end * words..][..words]);
        loop {
            steps.extend(link.1.map(|label| (label, state.to_vec())));
            if link.0 == 0 {
                steps.reverse();
                return steps;
            }
            (state, link) = (&self.private[link.0 * words..][..words], self.private_links[link.0]);
        }
    }
}

impl<'a> Reduction<'a> {
    pub fn new(ownership: &'a Ownership, symmetry: Option<&'a Symmetry>) -> Self {
        ownership.begin_search();
        Self { ownership, symmetry, labels: Mutex::default() }
    }

    pub fn groups_of(&self, label: Label) -> Vec<Label> {
        self.labels.lock().unwrap_or_else(PoisonError::into_inner)[label as usize].clone()
    }

    fn sort_by_home(&self, Scratch { instances, burst, .. }: &mut Scratch) {
        if burst.by_home.1 != instances.len() {
            burst.by_home = (vec![Vec::new(); self.ownership.homes.len()], instances.len());
            for (position, known) in instances.iter().enumerate().filter(|(_, known)| !known.groups.is_empty()) {
                burst.by_home.0[self.ownership.home_of(&known.instance)].push(position);
            }
        }
    }

    /// Says whether the home has any step from this private state.
    fn step_from(&self, system: &ObjectSystem, scratch: &mut Scratch, home: HomeId, (at, state): (usize, &[u64])) -> Result<bool, Blocked> {
        let (Scratch { cache, buffers, instances, burst, .. }, mut can_move) = (scratch, false);
        let mut walk = Walk::<true> { system, cache, state, buffers };
        let (start, mut successors): (SmallVec<[u64; 16]>, _) = (walk.start(), std::mem::take(&mut burst.successors));
        for position in 0..burst.by_home.0[home].len() {
            let known = &instances[burst.by_home.0[home][position]];
            if known.exists.is_some_and(|slot| walk.cache.field(slot).get(state) == 0) {
                continue;
            }
            for &(label, edges) in &known.groups {
                (successors.clear(), walk.buffers.touched.clear(), burst.observed.clear());
                walk.fire(edges, &start, &mut successors)?;
                let mut is_shared = false;
                for &slot in &walk.buffers.touched {
                    match burst.slots.touch(system, self.ownership, slot, home) {
                        Exposure::Private => {}
                        Exposure::Observed => burst.observed.push(slot),
                        Exposure::Shared => is_shared = true,
                    }
                }
                for next in successors.chunks_exact(state.len()) {
                    let changes = |slot: &u32| walk.cache.field(*slot).get(next) != walk.cache.field(*slot).get(state);
                    match is_shared || changes(&FAULT_SLOT) || burst.observed.iter().any(changes) {
                        true => burst.end(next, (at, Some(label))),
                        false => burst.go_on(next, (at, Some(label))),
                    }
                }
                can_move |= !successors.is_empty();
                burst.fired.extend((!successors.is_empty()).then_some(label));
            }
        }
        burst.successors = successors;
        Ok(can_move)
    }

    /// Leaves the ends of the home's bursts in `Scratch::burst`.
    fn explore(&self, system: &ObjectSystem, scratch: &mut Scratch, home: HomeId, start: &[u64]) -> Result<(), Blocked> {
        let Burst { private, private_links, ends, end_links, fired, .. } = &mut scratch.burst;
        (private.clear(), private_links.clear(), ends.clear(), end_links.clear(), fired.clear());
        scratch.burst.go_on(start, (0, None));
        let mut at = 0;
        while at < scratch.burst.private_links.len() {
            let state = SmallVec::<[u64; 16]>::from_slice(&scratch.burst.private[at * start.len()..][..start.len()]);
            if !self.step_from(system, scratch, home, (at, &state))? && at > 0 {
                scratch.burst.end(&state, (at, None));
            }
            at += 1;
        }
        Ok(())
    }

    fn label(&self, Burst { fired, labels, .. }: &mut Burst) -> Label {
        labels.get(fired).copied().unwrap_or_else(|| {
            let label = self.labels.lock().unwrap_or_else(PoisonError::into_inner).insert_full(fired.clone()).0 as Label;
            *labels.entry(fired.clone()).or_insert(label)
        })
    }

    pub fn expand(&self, system: &ObjectSystem, scratch: &mut Scratch, batch: &mut Batch) -> Result<(), Blocked> {
        self.sort_by_home(scratch);
        for state in batch.states.chunks_exact(batch.words) {
            let is_sound = scratch.cache.field(FAULT_SLOT).get(state) == 0;
            for home in (0..self.ownership.homes.len()).filter(|_| is_sound) {
                self.explore(system, scratch, home, state)?;
                let Scratch { cache, burst, .. } = scratch;
                if !burst.ends.is_empty() {
                    let label = self.label(burst);
                    for (symmetry, end) in self.symmetry.iter().cycle().zip(burst.ends.chunks_exact_mut(batch.words)) {
                        burst.sorter.sort(system, self.ownership, symmetry, &cache.fields, end)?;
                    }
                    batch.successors.extend_from_slice(&burst.ends);
                    batch.labels.extend(burst.end_links.iter().map(|_| label));
                }
            }
            batch.ends.push(batch.labels.len() as u32);
        }
        Ok(())
    }

    /// The steps of a burst that leads from one state of the search to another, and where it sorts each home to.
    fn burst_between(
        &self,
        system: &ObjectSystem,
        scratch: &mut Scratch,
        [from, to]: [&[u64]; 2],
    ) -> Option<(Vec<(Label, Vec<u64>)>, Vec<HomeId>)> {
        for home in 0..self.ownership.homes.len() {
            self.explore(system, scratch, home, from).ok()?;
            let Scratch { cache, burst, .. } = scratch;
            for end in 0..burst.end_links.len() {
                let mut sorted = burst.ends[end * to.len()..][..to.len()].to_vec();
                let moved = match self.symmetry {
                    Some(symmetry) => burst.sorter.sort(system, self.ownership, symmetry, &cache.fields, &mut sorted).ok()?.to_vec(),
                    None => (0..self.ownership.homes.len()).collect(),
                };
                if sorted == to {
                    return Some((burst.path(end, to.len()), moved));
                }
            }
        }
        None
    }

    /// Takes a trace's bursts apart, and gives the agents back their own names.
    pub fn unfold(&self, system: &ObjectSystem, trace: &Trace<Step>) -> Result<Trace<Step>, Limit> {
        let slots = system.registry().slots.len() + 1;
        let (layout, mut scratch) = (Layout::new(vec![SlotWidth { bits: 31, proved: false }; slots], &[]), Scratch::default());
        system.catch_up(&layout, &mut scratch);
        self.sort_by_home(&mut scratch);
        let (homes, mut from, mut steps) = (&self.ownership.homes, vec![0; layout.words], Vec::new());
        let mut real: Vec<HomeId> = (0..homes.len()).collect();
        for burst in &trace.steps {
            let mut to = vec![0; layout.words];
            layout.fields.iter().zip(system.registry().values(&burst.target)).for_each(|(field, value)| field.set(&mut to, value));
            let (path, moved) = self.burst_between(system, &mut scratch, [&from, &to]).ok_or(Limit::Unconfirmed)?;
            let rename = |instance: &Instance| self.ownership.image(instance, |home| real[home]);
            for (label, state) in path {
                let (instance, transition) = system.registry().groups[label as usize].clone();
                let target = system.marking(&layout, &state).renamed(system.model, &rename);
                steps.push(Step { instance: instance.renamed(&rename), transition, target });
            }
            real.clone().into_iter().zip(moved).for_each(|(own, position)| real[position] = own);
            from = to;
        }
        Ok(Trace { loop_from: trace.loop_from.map(|_| steps.len()), steps })
    }
}
