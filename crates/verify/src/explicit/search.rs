//! The breadth-first search, one level at a time.
//!
//! The states of a level are a range of numbers in the store, so there is no queue. When the store
//! is full or a slot too narrow, all threads pause, the space is enlarged, and they go on. A batch is
//! counted only after its successors are stored, so repeating it is harmless.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::observer::{Finding, Goal, Observer, Watch};
use super::shares::Shares;
use super::space::{Bench, Space};
use super::store::{Full, Lease};
use crate::system::{Blocked, System};
use crate::{Budget, Explored, Limit};

/// Below this many steps in a level, waking the other threads costs more than it saves.
const PARALLEL_STEPS: usize = 4096;

pub struct Search<'a, S: System> {
    pub space: Space<'a, S>,
    /// Where each level starts. The last one has not been expanded.
    pub levels: Vec<u32>,
    pub limit: Option<Limit>,
    goals: Vec<Goal<S>>,
    open: Vec<usize>,
    /// The first worker's observer holds the totals.
    workers: Vec<Worker<S>>,
    leases: Vec<Lease>,
    shares: Shares,
}

#[repr(align(128))]
struct Worker<S: System> {
    number: usize,
    bench: Bench<S>,
    observer: Observer,
    todo: Range<usize>,
    pause: Option<Pause>,
}

enum Pause {
    Full,
    Blocked(Blocked),
}

/// What the threads share while they expand a level.
struct Round<'a, S: System> {
    space: &'a Space<'a, S>,
    watch: Watch<'a, S>,
    shares: &'a Shares,
    /// The most states that a thread takes at once.
    share: usize,
    storing: bool,
    paused: AtomicBool,
}

impl<S: System> Worker<S> {
    fn run(&mut self, round: &Round<S>, lease: &mut Lease) {
        let mut own_lease = lease.clone();
        self.pause = self.work(round, &mut own_lease).err();
        *lease = own_lease;
        if self.pause.is_some() {
            round.paused.store(true, Relaxed);
        }
    }

    fn work(&mut self, round: &Round<S>, lease: &mut Lease) -> Result<(), Pause> {
        let (space, size) = (round.space, round.space.batch_size());
        while !round.paused.load(Relaxed) {
            if self.todo.is_empty() {
                let Some(ids) = round.shares.take(self.number, round.share) else { break };
                self.todo = ids;
            }
            space.budget.poll().map_err(|limit| Pause::Blocked(Blocked::Limit(limit)))?;
            let ids = self.todo.start..self.todo.end.min(self.todo.start + size);
            space.expand(ids.clone(), &mut self.bench).map_err(Pause::Blocked)?;
            if round.storing {
                let Bench { batch, lookups, .. } = &mut self.bench;
                let leased = |start| round.shares.note_lease(self.number, start);
                space.store.insert(&batch.successors, lookups, lease, &leased).map_err(|Full| Pause::Full)?;
            }
            self.observer.observe(space, &round.watch, ids.start, &mut self.bench);
            self.todo.start = ids.end;
        }
        Ok(())
    }
}

impl<'a, S: System> Search<'a, S> {
    pub fn new(
        system: &'a S,
        budget: &Budget,
        goals: Vec<Goal<S>>,
        note_labels: bool,
    ) -> Result<Self, Limit> {
        let observer = Observer {
            seen: note_labels.then(Vec::new),
            findings: vec![None; goals.len()],
            ..Observer::default()
        };
        let worker = |number| Worker {
            number,
            bench: Bench::default(),
            observer: observer.clone(),
            todo: 0..0,
            pause: None,
        };
        let threads = rayon::current_num_threads();
        Ok(Self {
            space: Space::new(system, budget)?,
            levels: vec![0],
            limit: None,
            open: (0..goals.len()).collect(),
            goals,
            workers: (0..threads).map(worker).collect(),
            leases: vec![0..0; threads],
            shares: Shares::new(threads),
        })
    }

    fn frontier(&self) -> Range<usize> {
        self.levels[self.levels.len() - 1] as usize..self.space.store.len()
    }

    pub fn is_complete(&self) -> bool {
        self.limit.is_none() && self.frontier().is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.limit.is_some() || self.frontier().is_empty()
    }

    pub fn explored(&self) -> Explored {
        let states = (self.space.store.len() as u64).min(self.space.budget.max_states.unwrap_or(u64::MAX));
        Explored { states, depth: self.levels.len() - 1, complete: self.is_complete() }
    }

    pub fn totals(&self) -> &Observer {
        &self.workers[0].observer
    }

    pub fn finding(&self, goal: usize) -> Option<Finding> {
        self.totals().findings[goal]
    }

    /// Whether searching on could change the goal's finding.
    pub fn is_open(&self, goal: usize) -> bool {
        !self.is_complete() && self.open.binary_search(&goal).is_ok()
    }

    pub fn open_goals(&self) -> usize {
        self.open.len()
    }

    pub fn abandon(&mut self, goal: usize) {
        self.open.retain(|open| *open != goal);
    }

    /// For each transition, whether it was enabled in an expanded state.
    pub fn fired(&self) -> Vec<bool> {
        let mut fired = vec![false; self.space.system.transitions()];
        for seen in self.workers.iter().filter_map(|worker| worker.observer.seen.as_ref()) {
            for label in (0..seen.len()).filter(|label| seen[*label]) {
                fired[self.space.system.transition_of(label as u32)] = true;
            }
        }
        fired
    }

    /// Expands the next level.
    pub fn advance(&mut self) {
        let level = self.frontier();
        let parallel = level.len() * self.space.fan_out * self.space.layout.words >= PARALLEL_STEPS;
        let active = if parallel { self.workers.len() } else { 1 };
        self.shares.deal(&level, active);
        let finished = loop {
            self.run_round(&level, active);
            match self.resolve_pauses(active) {
                Ok(false) => break true,
                Ok(true) => {}
                Err(limit) => {
                    self.limit = Some(limit);
                    break false;
                }
            }
        };
        self.merge(level.start, active);
        if finished {
            self.levels.push(level.end as u32);
        }
        self.close_goals(finished);
    }

    fn run_round(&mut self, level: &Range<usize>, active: usize) {
        let round = &Round {
            space: &self.space,
            watch: Watch { goals: &self.goals, open: &self.open, level_start: level.start },
            shares: &self.shares,
            share: (level.len() / (active * 32)).max(1).next_multiple_of(self.space.batch_size()),
            // Out of room, the level is still examined, so that what is learned does not depend on timing.
            storing: self.limit.is_none(),
            paused: AtomicBool::new(false),
        };
        let mut workers = self.workers.iter_mut().zip(&mut self.leases).take(active);
        let Some((first, lease)) = workers.next() else { return };
        if active == 1 {
            first.run(round, lease);
        } else {
            rayon::in_place_scope(|scope| {
                workers.for_each(|(worker, lease)| scope.spawn(move |_| worker.run(round, lease)));
                first.run(round, lease);
            });
        }
        self.space.store.settle(&mut self.leases[..active]);
        self.space.budget.report(self.space.store.len());
        if self.space.budget.max_states.is_some_and(|most| self.space.store.len() as u64 > most) {
            self.limit.get_or_insert(Limit::States);
        }
    }

    /// Removes what made the workers pause, and says whether any did.
    fn resolve_pauses(&mut self, active: usize) -> Result<bool, Limit> {
        let (mut full, mut narrow) = (false, Vec::new());
        for pause in self.workers[..active].iter_mut().filter_map(|worker| worker.pause.take()) {
            match pause {
                Pause::Full => full = true,
                Pause::Blocked(Blocked::Narrow { slot, value }) => narrow.push((slot, value)),
                Pause::Blocked(Blocked::Limit(limit)) => return Err(limit),
            }
        }
        if !narrow.is_empty() {
            self.space.widen(&narrow)?;
        }
        if full && self.limit.is_none() {
            self.limit = self.space.store.grow(&self.space.budget).err();
        }
        Ok(full || !narrow.is_empty())
    }

    fn merge(&mut self, level_start: usize, active: usize) {
        let watch = Watch { goals: &self.goals, open: &self.open, level_start };
        let Some((first, others)) = self.workers[..active].split_first_mut() else { return };
        for other in others {
            first.observer.absorb(&mut other.observer, &self.space, &watch);
        }
        self.space.fan_out = first.observer.fan_out.max(1);
    }

    fn close_goals(&mut self, level_finished: bool) {
        let findings = &self.workers[0].observer.findings;
        self.open.retain(|goal| match (&self.goals[*goal], findings[*goal]) {
            (Goal::Maximum(quantity), Some(best)) => self.space.system.ceiling(quantity) != Some(best.value),
            (Goal::Initially(_), None) => !level_finished,
            (_, finding) => finding.is_none(),
        });
    }
}
