//! A run, in rounds. During a round the threads take turns of actors; between rounds whoever drives the run has the
//! whole world, to journal it, bring in what comes from outside and collect garbage.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Fault, Instance, Value};
use rayon::prelude::*;

use crate::fused::Recipes;
use crate::host::Request;
use crate::object::{Address, Tally};
use crate::shift::{Clock, Shift, Worker};
use crate::turn::Observer;
use crate::world::{Slot, World};
use crate::{Pace, Settings, Time};

/// The longest that a round goes on, and so the longest that the outside waits.
const ROUND: Duration = Duration::from_millis(10);

/// Less work than this is done sooner than it is shared.
const WORTH_SHARING: Duration = Duration::from_micros(100);

pub struct Run<'a> {
    pub world: World<'a>,
    pub settings: Settings,
    pub(crate) clock: Clock,
    /// The first has all that is ready, between rounds.
    pub(crate) crew: Vec<(Worker, Recipes)>,
    pool: Option<rayon::ThreadPool>,
    alarms: BinaryHeap<Reverse<(Time, Address)>>,
    stamps: AtomicU64,
    /// How long a turn took in the latest round, if that ran to its end without many conflicts.
    pace: Option<Duration>,
    litter_limit: usize,
}

/// What has come of the steps since it was last asked for.
#[derive(Default)]
pub struct News {
    pub notes: Vec<(Value, Span)>,
    /// The actor of each is halted.
    pub faults: Vec<(Instance, Fault)>,
    pub requests: Vec<Request>,
}

struct Round<'r> {
    deadline: Instant,
    /// For each thread, as its count of steps.
    steps: u64,
    /// For each thread too. Garbage is freed much sooner while the processor still caches it.
    litter: usize,
    is_over: &'r AtomicBool,
}

impl Shift<'_> {
    /// Gives the number of turns, unless it ran out of work or met too many conflicts.
    fn work(&mut self, round: &Round, recipes: &mut Recipes, mut observer: Observer) -> Option<u32> {
        let (last_step, is_random) =
            (self.worker.steps.saturating_add(round.steps), self.settings.pace == Pace::Random);
        let (mut turns, mut conflicts, most_litter) = (0u32, 0, self.worker.litter + round.litter);
        loop {
            let worker = &mut *self.worker;
            worker.beat = worker.beat.wrapping_add(1);
            let task = match worker.ready.len() as u64 {
                0 => worker.ahead.pop_front(),
                ready if is_random => worker.ready.swap_remove_back(worker.random.u64(..ready) as usize),
                _ if worker.beat == 0 && !worker.ahead.is_empty() => worker.ahead.pop_front(),
                _ => worker.ready.pop_front(),
            };
            let attempts = worker.attempts;
            conflicts += u32::from(!self.serve(task?, recipes, &mut observer));
            turns += 1;
            let worker = &*self.worker;
            let is_spent = worker.steps >= last_step || worker.litter >= most_litter;
            if is_spent || worker.lacks_addresses || !worker.faults.is_empty() {
                return Some(turns);
            }
            if conflicts > 16 + turns / 4 {
                return None;
            }
            // A specialised turn is too short to be worth a look at the clock.
            let is_time = turns % 128 == 0 || worker.attempts > attempts;
            let is_done = match self.clock {
                Clock::Real(..) => {
                    is_time && (Instant::now() >= round.deadline || round.is_over.load(Relaxed))
                }
                _ => turns == 4096,
            };
            if is_done || !worker.requests.is_empty() && !self.settings.is_real_time {
                return Some(turns);
            }
        }
    }
}

impl<'a> Run<'a> {
    /// The clock shows `now`.
    pub fn new(world: World<'a>, settings: Settings, now: Time) -> Self {
        let threads =
            if settings.is_serial() || !settings.is_real_time { 1 } else { settings.threads.max(1) };
        let member = |at: usize| {
            let random = fastrand::Rng::with_seed(settings.seed.wrapping_add(at as u64));
            (Worker { random, ..Worker::default() }, Recipes::default())
        };
        let mut run = Self {
            clock: if settings.is_real_time { Clock::Real(now, Instant::now()) } else { Clock::At(now) },
            crew: (0..threads).map(member).collect(),
            litter_limit: world.slots.len().max(1000),
            world,
            settings,
            pool: None,
            alarms: BinaryHeap::new(),
            stamps: AtomicU64::new(0),
            pace: None,
        };
        for at in 0..run.world.slots.len() as Address {
            let (model, object) = (run.world.model, run.world.object(at));
            match object.instance().map(|own| &model[own.net()]) {
                None => run.crew[0].0.free.push(at),
                Some(net) if !net.is_method && !net.transitions.is_empty() => {
                    run.crew[0].0.wake(&run.world, at)
                }
                Some(_) => {}
            }
        }
        run
    }

    pub(crate) fn shift(&mut self) -> (Shift<'_>, &mut Recipes) {
        let (worker, recipes) = &mut self.crew[0];
        (shift(&self.world, &self.settings, worker, self.clock, &self.stamps), recipes)
    }

    pub fn now(&self) -> Time {
        self.clock.read()
    }

    /// With `None`, any delay may have passed.
    pub fn set_time(&mut self, now: Option<Time>) {
        self.clock = now.map_or(Clock::Ignored, Clock::At);
    }

    pub fn steps(&self) -> u64 {
        self.crew.iter().map(|(worker, _)| worker.steps).sum()
    }

    /// Gives `steps`, and counts from 0 again.
    pub fn take_steps(&mut self) -> u64 {
        self.crew.iter_mut().map(|(worker, _)| std::mem::take(&mut worker.steps)).sum()
    }

    /// Those that were taken in specialised turns.
    pub fn fused_steps(&self) -> u64 {
        self.crew.iter().map(|(worker, _)| worker.fused_steps).sum()
    }

    /// How often the plain rule has tried a transition.
    pub fn attempts(&self) -> u64 {
        self.crew.iter().map(|(worker, _)| worker.attempts).sum()
    }

    /// When the next delay ends.
    pub fn next_alarm(&mut self) -> Option<Time> {
        self.alarms.extend(self.crew.iter_mut().flat_map(|(worker, _)| worker.alarms.drain(..)).map(Reverse));
        loop {
            let Reverse((time, at)) = *self.alarms.peek()?;
            let actor = &mut self.world.object(at).actor;
            let (is_current, due) = (actor.alarm == Some(time), actor.due.filter(|_| !actor.is_halted));
            if is_current && due == Some(time) {
                return Some(time);
            }
            self.alarms.pop();
            if is_current {
                actor.alarm = due;
                self.alarms.extend(due.map(|due| Reverse((due, at))));
            }
        }
    }

    /// Whether an actor may be able to move now.
    pub fn is_busy(&mut self) -> bool {
        let now = self.now();
        while self.next_alarm().is_some_and(|time| time <= now)
            && let Some(Reverse((_, at))) = self.alarms.pop()
        {
            let actor = &mut self.world.object(at).actor;
            (actor.alarm, actor.due) = (None, None);
            self.crew[0].0.wake(&self.world, at);
        }
        !self.crew[0].0.ready.is_empty() || !self.crew[0].0.ahead.is_empty()
    }

    pub(crate) fn provide_addresses(&mut self, threads: usize) {
        let lacking =
            self.crew.iter_mut().fold(false, |any, (own, _)| std::mem::take(&mut own.lacks_addresses) || any);
        let (free, first) = (&mut self.crew[0].0.free, self.world.slots.len());
        let wanted = if lacking { 2 * free.len() + 512 } else { 0 }.max(256 * threads);
        if free.len() < wanted {
            self.world.slots.resize_with(first + wanted - free.len(), Slot::default);
            free.extend((first as Address..self.world.slots.len() as Address).rev());
        }
    }

    /// Takes steps for a short while, and stops once it has taken about this many.
    pub fn round(&mut self, steps: u64, observer: Observer) {
        let (started, waiting) = (Instant::now(), self.crew[0].0.ready.len());
        let until_alarm =
            self.next_alarm().map(|alarm| Duration::from_nanos((alarm - self.now()).max(100_000) as u64));
        let (is_over, deadline) =
            (AtomicBool::new(false), started + until_alarm.map_or(ROUND, |left| left.min(ROUND)));
        let is_worth_it = self.pace.is_some_and(|turn| turn.saturating_mul(waiting as u32) >= WORTH_SHARING);
        let threads = if is_worth_it && observer.is_none() { self.crew.len().min(waiting).max(1) } else { 1 };
        if threads > 1 && self.pool.is_none() {
            self.pool = rayon::ThreadPoolBuilder::new().num_threads(self.crew.len()).build().ok();
        }
        self.provide_addresses(threads);
        let round = Round {
            deadline,
            steps: steps.div_ceil(threads as u64),
            litter: self.litter_limit,
            is_over: &is_over,
        };
        let turns = if threads > 1 && self.pool.is_some() {
            self.share(&round, threads)
        } else {
            let (mut shift, recipes) = self.shift();
            shift.work(&round, recipes, observer)
        };
        self.pace = turns.map(|turns| started.elapsed() / turns);
    }

    fn share(&mut self, round: &Round, threads: usize) -> Option<u32> {
        let ((first, _), others) = self.crew[..threads].split_first_mut()?;
        let (tasks, addresses) = (first.ready.len() / threads, first.free.len() / threads);
        for (other, _) in others {
            other.ready = first.ready.split_off(first.ready.len() - tasks);
            other.free = first.free.split_off(first.free.len() - addresses);
        }
        let (world, settings, clock, stamps) = (&self.world, &self.settings, self.clock, &self.stamps);
        let work = |(worker, recipes): &mut (Worker, Recipes)| {
            worker.has_company = true;
            let turns = shift(world, settings, worker, clock, stamps).work(round, recipes, None);
            worker.has_company = false;
            round.is_over.store(true, Relaxed);
            // One that has only run out of work says nothing against sharing.
            turns.or(worker.ready.is_empty().then_some(0))
        };
        let crew = &mut self.crew[..threads];
        let turns: Option<Vec<u32>> = self
            .pool
            .as_ref()?
            .install(|| crew.par_iter_mut().map(work).collect::<Vec<_>>())
            .into_iter()
            .collect();
        let ((first, _), others) = self.crew.split_first_mut()?;
        for (other, _) in others {
            first.ready.append(&mut other.ready);
            first.ahead.append(&mut other.ahead);
            first.free.append(&mut other.free);
        }
        turns?.into_iter().max().filter(|turns| *turns > 0)
    }

    pub fn news(&mut self) -> News {
        let (mut news, mut notes) = (News::default(), Vec::new());
        for (worker, _) in &mut self.crew {
            notes.append(&mut worker.notes);
            news.faults.append(&mut worker.faults);
            news.requests.append(&mut worker.requests);
        }
        notes.sort_by_key(|(stamp, ..)| *stamp);
        News { notes: notes.into_iter().map(|(_, note, span)| (note, span)).collect(), ..news }
    }

    pub fn is_littered(&self) -> bool {
        self.crew.iter().map(|(worker, _)| worker.litter).sum::<usize>() >= self.litter_limit
    }

    /// Frees what can never matter again, and tells `freed` of each. The `pinned` stay.
    pub fn collect(
        &mut self,
        pinned: impl Iterator<Item = Instance>,
        mut freed: impl FnMut(&Instance, Tally),
    ) {
        let (reached, worker) = (self.world.reachable(pinned), &mut self.crew[0].0);
        let mut sleeps = vec![None; reached.len()];
        for ((slot, at), is_reached) in self.world.slots.iter_mut().zip(0..).zip(&reached) {
            let object = slot.own();
            if *is_reached {
                object.actor.calls.retain(|call| reached[*call as usize]);
                object
                    .actor
                    .calling
                    .take_if(|calling| !reached[calling.at as usize] && calling.open.is_none());
                sleeps[at as usize] = Some(object.actor.sleeps);
            } else if let Some(instance) = object.instance() {
                freed(instance, object.tally);
                worker.dirty.extend((self.settings.is_journaled && !object.is_dirty).then_some(at));
                std::mem::take(object).cells.into_iter().for_each(|stock| stock.recycle(&mut worker.spares));
                worker.free.push(at);
            }
        }
        let mut kept = reached.iter().filter(|is_reached| **is_reached).count();
        for all in self.world.slots.iter_mut().filter_map(|slot| slot.own().sleepers.as_mut()) {
            all.retain(|_, sleepers| {
                for group in [&mut sleepers.crowd, &mut sleepers.watchers] {
                    group.retain(|actor, sleep| sleeps[*actor as usize] == Some(*sleep));
                }
                kept += sleepers.crowd.len() + sleepers.watchers.len();
                sleepers.crowd.len() + sleepers.watchers.len() > 0
            });
        }
        self.crew.iter_mut().for_each(|(worker, _)| worker.litter = 0);
        // The next collection takes time for all that is kept, and a little for each free address.
        self.litter_limit = kept.max(self.world.slots.len() / 4).max(400);
    }
}

fn shift<'r>(
    world: &'r World,
    settings: &'r Settings,
    worker: &'r mut Worker,
    clock: Clock,
    stamps: &'r AtomicU64,
) -> Shift<'r> {
    Shift {
        world,
        settings,
        worker,
        clock,
        stamps,
        held: Vec::new(),
        actor: None,
        reserved: Vec::new(),
        now: None,
    }
}
