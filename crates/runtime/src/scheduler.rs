//! Chooses the next step at random, in virtual time.
//!
//! A transition that is found disabled sleeps on the tokens that it looked at, so a step costs the same
//! however many objects there are. Those that found no token sleep as one crowd: it is tried member by
//! member only while such a token is there, so freeing a lock does not wake all who want it. The clock
//! moves only when nothing else can.

use std::collections::BTreeSet;

use colloquy_model::kernel::{Firing, Instance, Marking, Model, Step, TransitionId};
use rustc_hash::FxHashMap;

use crate::world::{Watched, World};
use crate::{Set, Time};

type Group = (Instance, TransitionId);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Candidate {
    One(Group),
    Crowd(Watched),
}

#[derive(Default)]
struct Sleepers {
    /// They need a token to be there.
    crowd: Set<Group>,
    /// Any change may help them.
    watchers: Set<Group>,
}

pub struct Simulation<'a> {
    pub world: World<'a>,
    random: fastrand::Rng,
    /// Everything that is enabled is here, or in a crowd that is here.
    candidates: Set<Candidate>,
    sleepers: FxHashMap<Watched, Sleepers>,
    alarms: BTreeSet<(Time, Group)>,
    /// Sleepers added since those of ended instances were last removed.
    slept: usize,
    sweep_at: usize,
    attempts: u64,
}

impl<'a> Simulation<'a> {
    pub fn new(model: &'a Model, initial: &Marking, seed: u64) -> Self {
        let mut simulation = Self {
            world: World::new(model, initial),
            random: fastrand::Rng::with_seed(seed),
            candidates: Set::default(),
            sleepers: FxHashMap::default(),
            alarms: BTreeSet::new(),
            slept: 0,
            sweep_at: 0,
            attempts: 0,
        };
        initial.instances().for_each(|instance| simulation.start(instance));
        simulation
    }

    /// How often a transition has been tried: the work done so far.
    pub fn attempts(&self) -> u64 {
        self.attempts
    }

    fn start(&mut self, instance: &Instance) {
        let transitions = &self.world.model[instance.net()].transitions;
        self.candidates
            .extend(transitions.iter().map(|transition| Candidate::One((instance.clone(), *transition))));
    }

    /// A step that can be taken now, or after the least wait. `None` if there will never be one.
    pub fn choose(&mut self, record: bool) -> Option<(Instance, TransitionId, Step)> {
        loop {
            let group = self.next_candidate()?;
            if !self.world.instances.contains(&group.0) {
                continue;
            }
            self.attempts += 1;
            let firing = Firing::of_transition(self.world.model, group.1, &group.0);
            let mut attempt = self.world.attempt(Some(&mut self.random));
            if let Some(step) =
                attempt.first(if record { firing.recording() } else { firing.noting() }, &mut |_| true)
            {
                self.candidates.insert(Candidate::One(group.clone()));
                return Some((group.0, group.1, step));
            }
            self.alarms.extend(attempt.due.map(|due| (due, group.clone())));
            self.slept += attempt.seen.len();
            for (watched, was_empty) in attempt.seen {
                let sleepers = self.sleepers.entry(watched).or_default();
                (if was_empty { &mut sleepers.crowd } else { &mut sleepers.watchers }).insert(group.clone());
            }
        }
    }

    fn next_candidate(&mut self) -> Option<Group> {
        loop {
            if self.candidates.is_empty() {
                let due = self.alarms.first()?.0;
                while self.alarms.first().is_some_and(|(time, _)| *time == due) {
                    self.candidates.extend(self.alarms.pop_first().map(|(_, group)| Candidate::One(group)));
                }
                self.world.now = Some(due);
            }
            let position = self.random.u64(..self.candidates.len() as u64) as usize;
            if let Candidate::Crowd(watched) = &self.candidates[position]
                && let Some(Sleepers { crowd, .. }) = self.sleepers.get_mut(watched)
                && !crowd.is_empty()
                && self.world.kinds(watched) > 0
            {
                return crowd.swap_remove_index(self.random.u64(..crowd.len() as u64) as usize);
            }
            if let Some(Candidate::One(group)) = self.candidates.swap_remove_index(position) {
                return Some(group);
            }
        }
    }

    pub fn apply(&mut self, step: &Step) {
        self.world.apply(step, |cell, token| {
            for watched in [None, Some(token.key().clone())].map(|key| (cell.clone(), key)) {
                let Some(sleepers) = self.sleepers.get_mut(&watched) else { continue };
                self.candidates
                    .extend(std::mem::take(&mut sleepers.watchers).into_iter().map(Candidate::One));
                if !sleepers.crowd.is_empty() {
                    self.candidates.insert(Candidate::Crowd(watched));
                }
            }
        });
        step.created().for_each(|instance| self.start(instance));
        if self.slept > self.sweep_at {
            self.sweep();
        }
    }

    fn sweep(&mut self) {
        let (alive, mut left) = (&self.world.instances, 0);
        self.sleepers.retain(|(cell, _), Sleepers { crowd, watchers }| {
            [&mut *crowd, watchers]
                .into_iter()
                .for_each(|groups| groups.retain(|(instance, _)| alive.contains(instance)));
            left += crowd.len() + watchers.len();
            alive.contains(&cell.owner) && crowd.len() + watchers.len() > 0
        });
        (self.slept, self.sweep_at) = (0, 4 * left + 4096);
    }
}
