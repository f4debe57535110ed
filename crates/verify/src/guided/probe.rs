//! Follows any model through the partitioned interface, one state at a time.

use colloquy_logic::Ctl;
use fastrand::Rng;

use super::{Markings, Territory};
use crate::layout::Layout;
use crate::system::{Batch, Blocked, Label, System};
use crate::{Budget, Limit};

const MOST_SLOTS_IN_A_TRACE: usize = 8 << 20;

pub struct Probe<'a, S: System> {
    system: &'a S,
    layout: Layout,
    plan: S::Plan,
    scratch: S::Scratch,
    seen: Markings,
    /// The state that `batch` has, with its steps.
    loaded: Option<u32>,
    batch: Batch,
    walks: u32,
}

/// The position of a goal, and a run to it.
type Sighting<S> = (usize, Vec<<S as System>::Step>);

/// What one walk favours. Without that, a run in which many parts make the same choice would hardly ever come up.
struct Habit {
    salt: u64,
    /// So many steps are drawn, and the one whose group ranks highest is taken.
    draws: usize,
    /// Which of a group's steps it nearly always takes.
    choice: Option<usize>,
}

impl Habit {
    fn new(random: &mut Rng) -> Self {
        Self {
            salt: random.u64(..),
            draws: 1 << random.u8(..5),
            choice: random.bool().then(|| random.usize(..)),
        }
    }

    fn pick(&self, steps: &[usize], labels: &[Label], random: &mut Rng) -> Option<usize> {
        let rank = |step: &usize| Rng::with_seed(self.salt ^ u64::from(labels[*step])).u32(..);
        let drawn = (0..self.draws).filter_map(|_| random.choice(steps).copied()).max_by_key(rank)?;
        let group = Vec::from_iter(steps.iter().filter(|step| labels[**step] == labels[drawn]));
        Some(self.choice.filter(|_| random.u8(..) > 3).map_or(drawn, |choice| *group[choice % group.len()]))
    }
}

impl<'a, S: System> Probe<'a, S> {
    pub fn new(system: &'a S) -> Self {
        let layout = Layout::new(system.slots(), &system.groups());
        Self {
            system,
            plan: system.plan(&layout),
            layout,
            scratch: S::Scratch::default(),
            seen: Markings::starting_at(&system.initial()),
            loaded: None,
            batch: Batch::default(),
            walks: 0,
        }
    }

    /// Frees the states, and keeps what the model has cached.
    pub fn forget(&mut self) {
        (self.seen, self.loaded) = (Markings::starting_at(&self.system.initial()), None);
    }

    fn load(&mut self, state: u32) -> Result<(), Limit> {
        while self.loaded != Some(state) {
            let mut values = vec![0; self.layout.fields.len()];
            self.seen.read(state, &mut values);
            self.loaded = None;
            self.batch.reset(self.layout.words);
            self.batch.states.resize(self.layout.words, 0);
            self.layout.pack(values, &mut self.batch.states);
            match self.system.expand(&self.plan, &mut self.scratch, &mut self.batch) {
                Ok(()) => self.loaded = Some(state),
                Err(Blocked::Limit(limit)) => return Err(limit),
                // These states are not stored packed, so a slot may as well get all its room at once.
                Err(Blocked::Narrow { slot, value }) => {
                    self.layout = self.layout.widened(&[(slot, value.saturating_mul(256))], false);
                    self.plan = self.system.plan(&self.layout);
                }
            }
        }
        Ok(())
    }

    /// Where a step of the loaded state leads, and whether that is new.
    fn after(&mut self, step: usize, budget: &Budget) -> Result<(u32, bool), Limit> {
        self.seen.add(&Vec::from_iter(self.layout.values(self.batch.successor(step))), budget)
    }

    /// One random walk; few are long. Gives the first goal that it meets, with a run there that has no loop.
    pub fn walk(
        &mut self,
        goals: &[&Ctl<S::Atom>],
        random: &mut Rng,
        budget: &Budget,
    ) -> Result<Option<Sighting<S>>, Limit> {
        self.forget();
        // For each state but the first, the state and the step by which it was first reached.
        let (habit, mut arrivals, mut state) = (Habit::new(random), Vec::<(u32, usize)>::new(), 0);
        self.walks += 1;
        for _ in 0..1024 << self.walks.trailing_zeros().min(6) {
            budget.poll()?;
            for (at, goal) in goals.iter().enumerate() {
                if self.holds(goal, state)? {
                    return Ok(Some((at, self.run_to(state, &arrivals, budget)?)));
                }
            }
            self.load(state)?;
            let batch = &self.batch;
            let steps = Vec::from_iter(batch.steps(0).filter(|step| batch.successor(*step) != batch.states));
            let has_room = arrivals.len() * self.layout.fields.len() < MOST_SLOTS_IN_A_TRACE;
            let Some(step) = habit.pick(&steps, &batch.labels, random).filter(|_| has_room) else { break };
            let (next, is_new) = self.after(step, budget)?;
            arrivals.extend(is_new.then_some((state, step)));
            state = next;
        }
        Ok(None)
    }

    fn run_to(
        &mut self,
        last: u32,
        arrivals: &[(u32, usize)],
        budget: &Budget,
    ) -> Result<Vec<S::Step>, Limit> {
        let arrival = |state: u32| state.checked_sub(1).map(|at| arrivals[at as usize]);
        let path = Vec::from_iter(std::iter::successors(arrival(last), |(state, _)| arrival(*state)));
        budget.afford_trace(path.len(), self.layout.fields.len())?;
        let step = |(state, step): (u32, usize)| {
            self.load(state)?;
            Ok(self.system.step(&self.plan, self.batch.labels[step], self.batch.successor(step)))
        };
        path.into_iter().rev().map(step).collect()
    }
}

impl<S: System> Territory for Probe<'_, S> {
    type Atom = S::Atom;

    fn successors(&mut self, state: u32, budget: &Budget) -> Result<Vec<u32>, Limit> {
        self.load(state)?;
        self.batch.steps(0).map(|step| Ok(self.after(step, budget)?.0)).collect()
    }

    fn holds(&mut self, formula: &Ctl<S::Atom>, state: u32) -> Result<bool, Limit> {
        self.load(state)?;
        let mut holds = |atom: &S::Atom| self.system.holds(&self.plan, &mut self.scratch, atom, &self.batch);
        Ok(formula.evaluate(1, &mut holds) == 1)
    }
}
