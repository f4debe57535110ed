//! `check` for a high-level model, by enumeration.
//!
//! Each question goes to the most reduced search that preserves it, and to a plainer one if that cannot tell.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::Trace;
use colloquy_model::kernel::{self, Fault, Firing, Instance, Marking, Model, TransitionId};

use super::ownership::Ownership;
use super::query::{Query, never};
use super::reduced::Reduced;
use super::registry::{Growth, Waiter};
use super::symmetry::Symmetry;
use super::system::{Atom, ObjectSystem, Quantity, Step};
use super::waiting::{OfObjects, Waiting, is_one_party};
use crate::explicit::Check;
use crate::explicit::stuck::Stuck;
use crate::portfolio::{Engine, Technique};
use crate::{Answer, Budget, Explored, Limit, UNBOUNDED_STATES};

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub model: &'a Model,
    pub initial: &'a Marking,
    pub channel_bound: usize,
    /// Whether to collapse agents' private steps, and to use their symmetry.
    pub reduce: bool,
    pub engine: Engine,
}

/// A step of a trace, as the kernel's own firing rule has taken it.
pub type Run = (Instance, TransitionId, kernel::Step);

pub struct Verdict {
    pub answer: Answer<Run>,
    /// The state in which the trace ends.
    pub last: Option<Marking>,
    /// What waits there for ever.
    pub stuck: Vec<Waiter>,
    /// The property itself goes wrong there.
    pub fault: Option<Fault>,
    pub technique: Technique,
}

#[derive(Default)]
pub struct Checked {
    pub verdicts: Vec<Verdict>,
    pub explored: Explored,
    pub growth: Option<Growth>,
    /// One of the errors that ended a run, if any did.
    pub error: Option<Fault>,
    /// Whether a send was left out, since its channel was at the bound.
    pub reached_bound: bool,
}

/// One search. Its verdict is `None` where only a plainer one can tell.
struct Attempt<'a, S> {
    setup: Setup<'a>,
    system: &'a ObjectSystem<'a>,
    /// The system, or its reduction.
    searched: &'a S,
    is_symmetric: bool,
    explored: Explored,
    /// Gives the other techniques a turn, and says which of this search's questions they have answered.
    at_checkpoint: &'a dyn Fn() -> Vec<bool>,
}

/// Searches until the end, or says that the model has kept growing for too long.
pub(super) fn outgrows(system: &ObjectSystem, run_until: impl FnMut(&u64) -> bool) -> bool {
    crate::checkpoints().take_while(run_until).any(|states| {
        let mut registry = system.registry();
        registry.checkpoint();
        states >= UNBOUNDED_STATES && !system.budget.has_horizon() && registry.growth().is_some()
    })
}

/// A search for a loop has no depth to tell of.
fn further(first: Explored, second: Explored) -> Explored {
    std::cmp::max_by_key(first, second, |explored| (explored.depth > 0, explored.states))
}

impl Verdict {
    pub(super) fn unknown(limit: Limit) -> Self {
        Self {
            answer: Answer::unknown(limit),
            last: None,
            stuck: Vec::new(),
            fault: None,
            technique: Technique::Explicit,
        }
    }

    /// Takes the steps of the answer's trace again by the plain firing rule, which also recovers their bindings.
    pub(super) fn replayed<S>(
        Setup { model, initial, .. }: Setup,
        answer: Answer<S>,
        trace: Option<Trace<Step>>,
    ) -> Option<Self> {
        let (Trace { steps, loop_from }, mut marking, mut runs) =
            (trace.unwrap_or(Trace::finite(Vec::new())), initial.clone(), Vec::new());
        for Step { instance, transition, target } in steps {
            let step = marking
                .steps_of(model, &instance, transition)
                .into_iter()
                .find(|step| marking.after(model, step) == target)?;
            marking = target;
            runs.push((instance, transition, step));
        }
        let answer = answer.map_trace(|_| Trace { steps: runs, loop_from });
        Some(Self { last: answer.trace().map(|_| marking), answer, ..Self::unknown(Limit::Unconfirmed) })
    }

    /// If its trace ends where nothing can move.
    pub(super) fn note_waiters(&mut self, model: &Model, waiting: Waiting) {
        let dead_end = self.last.as_ref().filter(|last| last.steps(model).is_empty());
        self.stuck = dead_end.map_or(Vec::new(), |last| waiting.waiters(model, last));
    }
}

impl<'a, S: OfObjects<'a>> Attempt<'a, S> {
    fn new(
        setup: Setup<'a>,
        searched: &'a S,
        is_symmetric: bool,
        at_checkpoint: &'a dyn Fn() -> Vec<bool>,
    ) -> Self {
        Self {
            setup,
            system: searched.objects(),
            searched,
            is_symmetric,
            explored: Explored::default(),
            at_checkpoint,
        }
    }

    fn is_stale(&self) -> bool {
        self.system.ownership.is_some_and(Ownership::is_stale)
    }

    fn is_plain(&self) -> bool {
        self.system.ownership.is_none()
    }

    fn reached_bound(&self) -> bool {
        self.system.reached_bound.load(Relaxed)
    }

    fn confirm(&self, answer: Answer<S::Step>) -> Option<Verdict> {
        let trace = answer.trace().map_or(Some(None), |trace| self.searched.single_steps(trace).map(Some))?;
        let limit = if self.reached_bound() { Limit::ChannelBound } else { Limit::Unconfirmed };
        Verdict::replayed(self.setup, answer, trace)
            .or_else(|| self.is_plain().then(|| Verdict::unknown(limit)))
    }

    /// Between the ends of its bursts, a party may have been at rest.
    fn starved(&self, stuck: Stuck<S::Step>) -> Option<Verdict> {
        self.is_plain().then_some(())?;
        if stuck.is_cut_off {
            return Some(Verdict::unknown(Limit::ChannelBound));
        }
        let mut verdict = self.confirm(Answer::Violated(Some(Trace::finite(stuck.run))))?;
        verdict.stuck = stuck
            .parties
            .iter()
            .map(|party| self.system.registry().parties[*party as usize].clone())
            .collect();
        Some(verdict)
    }

    fn is_alone(&self) -> bool {
        let registry = self.system.registry();
        is_one_party(
            self.setup.model,
            registry.groups.iter().map(|(instance, transition)| (instance, *transition)),
        )
    }

    fn find_stuck(&self, check: &Check<S>, waiting: &[Option<Waiting>], verdicts: &mut [Option<Verdict>]) {
        let holds = |verdict: &Option<Verdict>| {
            verdict.as_ref().is_some_and(|verdict| verdict.answer.truth() == Some(true))
        };
        let open = verdicts.iter_mut().zip(waiting).filter(|(verdict, _)| holds(verdict));
        let (verdicts, concerns): (Vec<_>, Vec<Waiting>) =
            open.filter_map(|(verdict, waiting)| Some((verdict, (*waiting)?))).unzip();
        if concerns.is_empty() || self.is_alone() {
            return;
        }

        // Where agents change places, a party is not the same from one state to the next.
        match check.find_stuck(if self.is_symmetric { &[] } else { &concerns[..] }) {
            Err(limit) => verdicts.into_iter().for_each(|verdict| *verdict = Some(Verdict::unknown(limit))),
            Ok(endings) if self.is_symmetric && endings.go_on => {
                verdicts.into_iter().for_each(|verdict| *verdict = None)
            }
            Ok(endings) => {
                let found = verdicts
                    .into_iter()
                    .zip(endings.stuck)
                    .filter_map(|(verdict, stuck)| Some((verdict, stuck?)));
                found.for_each(|(verdict, stuck)| *verdict = self.starved(stuck));
            }
        }
    }

    fn answer(
        &mut self,
        questions: &[Question<Atom, Quantity>],
        waiting: &[Option<Waiting>],
    ) -> Vec<Option<Verdict>> {
        let mut check = match Check::new(self.searched, questions, &self.system.budget) {
            Ok(check) => check,
            Err(limit) => return questions.iter().map(|_| Some(Verdict::unknown(limit))).collect(),
        };
        let go_on = |states: &u64| {
            let answered = (check.run_until(*states) && !self.is_stale()).then(self.at_checkpoint);
            answered.map(|own| check.leave(|at| own.get(at) == Some(&true))).is_some()
        };
        if outgrows(self.system, go_on) {
            check.stop(Limit::Unbounded);
        }
        if self.is_stale() {
            return Vec::new();
        }
        let (answers, explored) = check.finish(None);
        let mut verdicts: Vec<_> = answers.into_iter().map(|answer| self.confirm(answer)).collect();
        for (verdict, waiting) in
            verdicts.iter_mut().zip(waiting).filter_map(|(verdict, waiting)| verdict.as_mut().zip(*waiting))
        {
            verdict.note_waiters(self.setup.model, waiting);
        }
        self.find_stuck(&check, waiting, &mut verdicts);
        drop(check);
        self.explored = further(self.explored, explored);
        verdicts
    }

    /// A condition that goes wrong counts as false during the search, so its verdict is replaced.
    fn unless_faulty(&mut self, query: &Query, verdict: Verdict) -> Option<Verdict> {
        let faulty = self.system.faulty.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let Some(routine) = query.routines().into_iter().find(|routine| faulty.contains(routine)) else {
            return Some(verdict);
        };
        self.at_checkpoint = &Vec::new;
        let mut verdict = self.answer(&[never(Ctl::Atom(Atom::Faults(routine)))], &[]).pop()??;
        let (model, mut last) = (self.setup.model, verdict.last.as_ref());
        verdict.fault = last.as_mut().and_then(|last| {
            kernel::evaluate(model, last, Firing::of_routine(model, routine, &model.root())).err()
        });
        if verdict.fault.as_ref().is_some_and(|fault| fault.exhausted) {
            verdict.answer = Answer::unknown(Limit::Size);
        }
        Some(verdict)
    }

    fn verdicts(mut self, queries: &[&Query]) -> (Vec<Option<Verdict>>, Explored) {
        let (questions, waiting): (Vec<_>, Vec<_>) =
            queries.iter().map(|query| (query.question(), query.waiting())).unzip();
        let verdicts = self.answer(&questions, &waiting);
        let settled = |(verdict, query): (Option<Verdict>, &&Query)| {
            let verdict = verdict?;
            let is_cut = self.reached_bound()
                && verdict.answer.truth().is_some_and(|holds| !query.survives_the_bound(holds));
            self.unless_faulty(query, if is_cut { Verdict::unknown(Limit::ChannelBound) } else { verdict })
        };
        (verdicts.into_iter().zip(queries).map(settled).collect(), self.explored)
    }
}

/// `at_checkpoint` is called whenever a search has doubled its states. It says which queries others have answered.
pub(super) fn enumerate(
    setup: Setup,
    queries: &[Query],
    budget: &Budget,
    at_checkpoint: &dyn Fn() -> Vec<bool>,
) -> Checked {
    let Setup { model, initial, .. } = setup;
    let ownership =
        (setup.reduce && model.nets.iter().any(|net| net.is_agent)).then(|| Ownership::new(model, initial));
    let symmetry = ownership.as_ref().and_then(|ownership| Symmetry::of(model, initial, ownership));
    let symmetric = symmetry.as_ref().map(|symmetry| (ownership.as_ref(), Some(symmetry)));
    let methods =
        symmetric.into_iter().chain(ownership.as_ref().map(|own| (Some(own), None))).chain([(None, None)]);
    let (mut checked, mut verdicts) =
        (Checked::default(), Vec::from_iter(queries.iter().map(|_| None::<Verdict>)));
    for (ownership, symmetry) in methods {
        let suits = |query: &Query| {
            !(ownership.is_some() && query.counts_steps() || symmetry.is_some() && query.singles_out(model))
        };
        let open = queries.iter().enumerate().filter(|(at, query)| verdicts[*at].is_none() && suits(query));
        let (open, asked): (Vec<usize>, Vec<&Query>) = open.unzip();
        let at_checkpoint = &|| {
            let answered = at_checkpoint();
            open.iter().map(|at| answered.get(*at) == Some(&true)).collect()
        };
        if asked.is_empty() {
            continue;
        }
        let (system, (found, explored)) = loop {
            let mut system = ObjectSystem::new(model, initial, setup.channel_bound, budget);
            system.ownership = ownership.inspect(|ownership| ownership.begin_search());
            let found = match ownership {
                Some(ownership) => Attempt::new(
                    setup,
                    &Reduced::new(&system, ownership, symmetry),
                    symmetry.is_some(),
                    at_checkpoint,
                )
                .verdicts(&asked),
                None => Attempt::new(setup, &system, false, at_checkpoint).verdicts(&asked),
            };
            if !ownership.is_some_and(Ownership::is_stale) {
                break (system, found);
            }
        };
        open.iter().zip(found).for_each(|(at, found)| verdicts[*at] = found);
        let registry = system.registry();
        checked.explored = further(checked.explored, explored);
        checked.growth = registry.growth().or(checked.growth);
        checked.error = checked.error.or(registry.least_error.clone());
        checked.reached_bound |= system.reached_bound.load(Relaxed);
    }
    Checked {
        verdicts: verdicts
            .into_iter()
            .map(|verdict| verdict.expect("the plain search gives every verdict"))
            .collect(),
        ..checked
    }
}
