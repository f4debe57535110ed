//! Collapses an agent's private steps into the next step that others, or a property, can see.
//!
//! A private step commutes with all that others do, so in any run it can be put off until its agent's next visible
//! step (Lipton's reduction). A burst is therefore any number of private steps, and then a visible one; or it ends
//! where its agent can do no more, or goes round in a circle. Every run extends to one that is made of bursts, with
//! the same visible steps in the same order.

use smallvec::SmallVec;

use super::ownership::{Exposure, HomeId, Ownership};
use super::registry::FAULT_SLOT;
use super::system::{ObjectSystem, Scratch};
use super::walk::Walk;
use crate::layout::Field;
use crate::system::{Blocked, Label};

/// A burst is cut short after so many private states, which is always sound.
const MOST_PRIVATE_STATES: usize = 64;

pub struct Collapser<'a> {
    pub system: &'a ObjectSystem<'a>,
    pub ownership: &'a Ownership,
}

/// Steps, each with the state that it leads to.
pub type Path = Vec<(Label, Vec<u64>)>;

/// The private state that a state follows, and the step between them, if there is one.
type Link = (usize, Option<Label>);

/// One thread's buffers. The states are laid end to end, each with its link.
#[derive(Default)]
pub struct Burst {
    /// The positions in `Scratch::instances` of each home's, and how many there are in all.
    by_home: (Vec<Vec<usize>>, usize),
    private: Vec<u64>,
    private_links: Vec<Link>,
    pub ends: Vec<u64>,
    end_links: Vec<Link>,
    /// The groups that could fire on the way.
    pub fired: Vec<Label>,
    successors: Vec<u64>,
    observed: Vec<u32>,
}

fn differ(field: Field, before: &[u64], after: &[u64]) -> bool {
    field.get(before) != field.get(after)
}

impl Burst {
    fn clear(&mut self) {
        self.private.clear();
        self.private_links.clear();
        self.ends.clear();
        self.end_links.clear();
        self.fired.clear();
    }
    fn end(&mut self, state: &[u64], link: Link) {
        if self.ends.chunks_exact(state.len()).rev().take(MOST_PRIVATE_STATES).all(|known| known != state) {
            self.ends.extend_from_slice(state);
            self.end_links.push(link);
        }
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

    /// The way to one of the ends.
    pub fn path(&self, end: usize, words: usize) -> Path {
        let (mut steps, mut link, mut state) =
            (Vec::new(), self.end_links[end], &self.ends[end * words..][..words]);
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

impl Collapser<'_> {
    /// To be called whenever there may be new instances.
    pub fn take_up(&self, Scratch { instances, .. }: &Scratch, burst: &mut Burst) {
        if burst.by_home.1 != instances.len() || burst.by_home.0.is_empty() {
            burst.by_home = (vec![Vec::new(); self.ownership.homes.len()], instances.len());
            for (position, known) in
                instances.iter().enumerate().filter(|(_, known)| !known.groups.is_empty())
            {
                burst.by_home.0[self.ownership.home_of(&known.instance)].push(position);
            }
        }
    }

    /// Says whether the home has any step from this private state.
    fn step_from(
        &self,
        scratch: &mut Scratch,
        burst: &mut Burst,
        home: HomeId,
        (at, state): (usize, &[u64]),
    ) -> Result<bool, Blocked> {
        let (Scratch { cache, buffers, instances, slots, .. }, system, mut can_move) =
            (scratch, self.system, false);
        let mut walk = Walk::<true> { system, cache, state, buffers };
        let (start, mut successors): (SmallVec<[u64; 8]>, _) =
            (walk.start(), std::mem::take(&mut burst.successors));
        for position in 0..burst.by_home.0[home].len() {
            let known = &instances[burst.by_home.0[home][position]];
            if known.exists.is_some_and(|slot| walk.cache.field(slot).get(state) == 0) {
                continue;
            }
            for &(label, edges) in &known.groups {
                successors.clear();
                walk.buffers.touched.clear();
                burst.observed.clear();
                walk.fire(edges, &start, &mut successors)?;
                let mut is_shared = false;
                for &slot in &walk.buffers.touched {
                    let changes = || {
                        successors
                            .chunks_exact(state.len())
                            .any(|next| differ(walk.cache.field(slot), state, next))
                    };
                    match slots.touch(system, self.ownership, (slot, home), changes) {
                        Exposure::Private => {}
                        Exposure::Observed => burst.observed.push(slot),
                        Exposure::Shared => is_shared = true,
                    }
                }
                for next in successors.chunks_exact(state.len()) {
                    let changes = |slot: &u32| differ(walk.cache.field(*slot), state, next);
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

    /// Leaves the ends of the home's bursts in the buffers.
    pub fn explore(
        &self,
        scratch: &mut Scratch,
        burst: &mut Burst,
        home: HomeId,
        start: &[u64],
    ) -> Result<(), Blocked> {
        burst.clear();
        burst.go_on(start, (0, None));
        let mut at = 0;
        while at < burst.private_links.len() {
            let state = SmallVec::<[u64; 8]>::from_slice(&burst.private[at * start.len()..][..start.len()]);
            if !self.step_from(scratch, burst, home, (at, &state))? && at > 0 {
                burst.end(&state, (at, None));
            }
            at += 1;
        }
        Ok(())
    }
}
