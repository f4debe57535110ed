//! `check` and `analyze` for a high-level model.

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::Trace;
use colloquy_model::kernel::{
    self, Fault, Firing, Instance, Marking, Model, Party, PlaceId, RoutineId, TransitionId,
};

use super::registry::Growth;
use super::system::{Atom, ObjectSystem, Quantity, Step};
use crate::explicit::{Check, Survey};
use crate::{Answer, Bound, Budget, Census, Explored, Limit, UNBOUNDED_STATES};

#[derive(Clone, Debug)]
pub enum Query {
    NoDeadlock,
    /// No step overflows, leaves a range, divides by zero or fails an assertion.
    NoErrors,
    Property(Question<kernel::Atom, RoutineId>),
}

/// A step of a trace, as the kernel's own firing rule has taken it.
pub type Run = (Instance, TransitionId, kernel::Step);

pub struct Verdict {
    pub answer: Answer<Run>,
    /// The state in which the trace ends.
    pub last: Option<Marking>,
    /// The parties that can never move again there, if others still can.
    pub stuck: Vec<Party>,
    /// The property itself goes wrong there.
    pub fault: Option<Fault>,
}

pub struct Checked {
    pub verdicts: Vec<Verdict>,
    pub explored: Explored,
    pub growth: Option<Growth>,
    /// One of the errors that ended a run, if any did.
    pub error: Option<Fault>,
}

pub struct Analysis {
    pub census: Census,
    /// For each place asked for, and then for all together.
    pub bounds: Vec<Option<Bound>>,
    pub growth: Option<Growth>,
}

fn never(atom: Atom) -> Question<Atom, Quantity> {
    Question::Ctl(!Ctl::reachable(Ctl::Atom(atom)))
}

/// Searches until the end, or says that the model has kept growing for too long.
fn outgrows(system: &ObjectSystem, run_until: impl FnMut(&u64) -> bool) -> bool {
    crate::checkpoints().take_while(run_until).any(|states| {
        let mut registry = system.registry();
        registry.checkpoint();
        states >= UNBOUNDED_STATES && !system.budget.has_horizon() && registry.growth().is_some()
    })
}

pub fn check(model: &Model, initial: &Marking, queries: &[Query], budget: &Budget) -> Checked {
    let system = ObjectSystem::new(model, initial, budget);
    let mut routines = vec![Vec::new(); queries.len()];
    let question = |(query, routines): (&Query, &mut Vec<RoutineId>)| match query {
        Query::NoDeadlock => never(Atom::Deadlock),
        Query::NoErrors => never(Atom::Faulted),
        Query::Property(Question::Bound(routine)) => {
            routines.push(*routine);
            Question::Bound(Quantity::Result(*routine))
        }
        Query::Property(question) => {
            let lower = |atom: &kernel::Atom| match *atom {
                kernel::Atom::Dead => Atom::Dead,
                kernel::Atom::Holds(routine) => {
                    routines.push(routine);
                    Atom::Holds(routine)
                }
            };
            question.map(lower, |routine| Quantity::Result(*routine))
        }
    };
    let questions: Vec<_> = queries.iter().zip(&mut routines).map(question).collect();
    let deadlock = queries.iter().position(|query| matches!(query, Query::NoDeadlock));
    let (mut verdicts, explored) = answer(&system, initial, &questions, deadlock);

    // A condition that goes wrong counts as false during the search, so its verdict is replaced.
    let faulty = system.faulty.lock().map(|faulty| faulty.clone()).unwrap_or_default();
    for (verdict, routines) in verdicts.iter_mut().zip(routines) {
        let Some(routine) = routines.into_iter().find(|routine| faulty.contains(routine)) else { continue };
        *verdict = answer(&system, initial, &[never(Atom::Faults(routine))], None).0.remove(0);
        let firing = Firing::of_routine(model, routine, &model.root());
        verdict.fault =
            verdict.last.as_ref().and_then(|mut last| kernel::evaluate(model, &mut last, firing).err());
        if verdict.fault.as_ref().is_some_and(|fault| fault.exhausted) {
            verdict.answer = Answer::unknown(Limit::Size);
        }
    }
    let registry = system.registry();
    Checked { verdicts, explored, growth: registry.growth(), error: registry.least_error.clone() }
}

fn answer(
    system: &ObjectSystem,
    initial: &Marking,
    questions: &[Question<Atom, Quantity>],
    deadlock: Option<usize>,
) -> (Vec<Verdict>, Explored) {
    let confirmed = |answer| confirm(system.model, initial, answer);
    let mut check = match Check::new(system, questions, &system.budget) {
        Ok(check) => check,
        Err(limit) => {
            return (
                questions.iter().map(|_| confirmed(Answer::unknown(limit))).collect(),
                Explored::default(),
            );
        }
    };
    if outgrows(system, |states| check.run_until(*states)) {
        check.stop(Limit::Unbounded);
    }
    let (answers, explored) = check.finish(None);
    let mut verdicts: Vec<Verdict> = answers.into_iter().map(confirmed).collect();
    // With a single party, it is stuck only where nothing can move, and the search has covered that.
    let parties = system
        .registry()
        .groups
        .iter()
        .map(|(instance, transition)| system.model.party(instance, *transition))
        .collect::<Vec<_>>();
    let is_alone = parties.windows(2).all(|pair| pair[0] == pair[1]);
    if let Some(verdict) = deadlock
        .map(|index| &mut verdicts[index])
        .filter(|verdict| verdict.answer.truth() == Some(true) && !is_alone)
    {
        match check.find_stuck() {
            Ok(None) => {}
            Ok(Some(stuck)) => {
                *verdict = confirmed(Answer::Violated(Some(Trace::finite(stuck.run))));
                verdict.stuck = stuck
                    .parties
                    .iter()
                    .map(|party| system.registry().parties[*party as usize].clone())
                    .collect();
            }
            Err(limit) => verdict.answer = Answer::unknown(limit),
        }
    }
    (verdicts, explored)
}

/// Takes a trace's steps again by the plain firing rule, which also recovers their bindings.
fn confirm(model: &Model, initial: &Marking, answer: Answer<Step>) -> Verdict {
    let mut marking = initial.clone();
    let retake = |Step { instance, transition, target }: Step| {
        let step = marking
            .steps_of(model, &instance, transition)
            .into_iter()
            .find(|step| marking.after(model, step) == target);
        marking = target;
        (instance, transition, step.expect("a step of a trace does not replay"))
    };
    let answer = answer.map_trace(|trace| trace.map(retake));
    Verdict { last: answer.trace().map(|_| marking), answer, stuck: Vec::new(), fault: None }
}

/// `transitions` are those that the system can ever have. Without `places`, only counts.
pub fn analyze(
    model: &Model,
    initial: &Marking,
    transitions: &[TransitionId],
    places: Option<&[PlaceId]>,
    budget: &Budget,
) -> Analysis {
    let mut system = ObjectSystem::new(model, initial, budget);
    system.reported = transitions.iter().copied().collect();
    let each = places.into_iter().flatten().map(|place| Quantity::Tokens(*place));
    let quantities: Vec<_> = each.chain(places.map(|_| Quantity::AllTokens)).collect();
    let mut bounds = vec![None; quantities.len()];
    let census = match Survey::new(&system, quantities, places.is_none(), budget) {
        Ok(mut survey) => {
            if outgrows(&system, |states| survey.run_until(*states)) {
                survey.stop(Limit::Unbounded);
            }
            for (index, bound) in bounds.iter_mut().enumerate() {
                *bound =
                    survey.maximum(index).filter(|(_, exact)| *exact).map(|(most, _)| Bound::Finite(most));
            }
            survey.census()
        }
        Err(limit) => Census { limit: Some(limit), ..Census::default() },
    };
    Analysis { census, bounds, growth: system.registry().growth() }
}
