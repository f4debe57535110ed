//! Puts a model's questions to the net that it unfolds to, and takes the answers back.

use std::collections::BTreeMap;

use colloquy_logic::{Ctl, Question};
use colloquy_model::kernel::{self, RoutineId, Unfolding, unfold};
use colloquy_model::pt::{self, Condition, Sum, TransitionId};

use super::decisions::{amount, truth};
use super::system::Step;
use super::waiting::is_one_party;
use super::{Query, Setup, Verdict};
use crate::pt::lean::Goal;
use crate::{Answer, Budget};

pub struct Translation<'a> {
    setup: Setup<'a>,
    unfolding: Unfolding,
    goals: BTreeMap<RoutineId, Goal>,
    /// A step that the net cannot express may be enabled.
    escape: Condition,
    /// Unless this can be reached, the net has the model's state graph.
    pub hazard: Goal,
}

/// Takes the reset arcs out, since the techniques have none. Gives the markings in which one would have mattered.
fn without_resets(net: &mut pt::Net) -> Vec<Goal> {
    let mut hazards = Vec::new();
    for (at, transition) in net.transitions.iter_mut().enumerate() {
        let emptied = Vec::from_iter(transition.links().iter().filter(|link| link.reset));
        if emptied.is_empty() {
            continue;
        }
        let taken: i64 = emptied.iter().map(|link| i64::from(link.take)).sum();
        let left_over = Sum { constant: -taken - 1, ..Sum::of(emptied.iter().map(|link| link.place)) };
        let conditions =
            [Condition::Fireable(vec![TransitionId::new(at)]), Condition::NotNegative(left_over)];
        hazards.push(Ctl::And(conditions.map(Ctl::Atom).into()));
        *transition = transition.without_resets(|link| link.take);
    }
    hazards
}

impl<'a> Translation<'a> {
    pub fn of(setup: Setup<'a>, queries: &[Query], budget: &Budget) -> Option<Self> {
        // A signal lasts for one step, which no token of a net does.
        setup.model.signal.is_none().then_some(())?;
        let routines = Vec::from_iter(queries.iter().flat_map(Query::routines));
        let mut unfolding =
            unfold(setup.model, setup.initial, 1, &routines, &|| budget.allows().is_ok()).ok()?;
        let escape = unfolding.escape();
        let escapes = (!unfolding.escapes.is_empty()).then(|| Ctl::Atom(escape.clone()));
        let hazard = Ctl::Or(escapes.into_iter().chain(without_resets(&mut unfolding.net)).collect());
        let in_time = unfolding.conditions.iter().take_while(|_| budget.poll().is_ok());
        let goals = in_time.filter_map(|(routine, own)| Some((*routine, truth(own, budget)?))).collect();
        budget.poll().ok()?;
        Some(Self { setup, unfolding, goals, escape, hazard })
    }

    pub fn net(&self) -> &pt::Net {
        &self.unfolding.net
    }

    pub fn has_gone_wrong(&self) -> Goal {
        Ctl::Or(self.unfolding.faults.values().map(|place| Ctl::Atom(Condition::marked(*place))).collect())
    }

    pub fn question(&self, query: &Query) -> Option<Question<Condition, Sum>> {
        let conditions = &self.unfolding.conditions;
        query.routines().iter().all(|routine| self.goals.contains_key(routine)).then_some(())?;
        let mut lower = |atom: &kernel::Atom| match atom {
            kernel::Atom::Holds(routine) => self.goals[routine].clone(),
            kernel::Atom::Dead => Ctl::Atom(Condition::Deadlock),
        };
        let never = |goal| Question::Ctl(!Ctl::reachable(goal));
        Some(match query {
            Query::Duties { .. } => return None,
            Query::NoErrors => never(self.has_gone_wrong()),
            Query::NoDeadlock => {
                never(Ctl::And(vec![Ctl::Atom(Condition::Deadlock), !self.has_gone_wrong()]))
            }
            Query::Property(Question::Ctl(formula)) => Question::Ctl(formula.substituted(&mut lower)),
            Query::Property(Question::Ltl(formula)) => Question::Ltl(formula.substituted(&mut lower)),
            Query::Property(Question::Bound(routine)) => Question::Bound(amount(&conditions[routine])?),
        })
    }

    /// `None` unless the model takes the same steps, and the net can tell what is enabled where they end.
    pub fn replayed(&self, answer: Answer<TransitionId>, budget: &Budget) -> Option<Verdict> {
        let (Self { setup, unfolding, .. }, mut tokens) = (self, self.net().initial_marking());
        budget
            .afford_trace(answer.trace().map_or(0, |own| own.steps.len()), setup.initial.cells.len())
            .ok()?;
        let step = |own: TransitionId| {
            _ = unfolding.net.fire(own, &mut tokens);
            let (instance, transition) = unfolding.origins[own.index()].clone();
            Step { instance, transition, target: unfolding.marking(setup.model, &tokens) }
        };
        let trace = answer.trace().cloned().map(|trace| trace.map(step));
        Verdict::replayed(*setup, answer, trace).filter(|_| !self.escape.holds(self.net(), &tokens))
    }

    /// `None` where the net's verdict need not be the model's, since it knows nothing of fairness or of who waits.
    pub fn verdict(&self, query: &Query, answer: Answer<TransitionId>, budget: &Budget) -> Option<Verdict> {
        let (model, mut verdict) = (self.setup.model, self.replayed(answer, budget)?);
        query.waiting().into_iter().for_each(|waiting| verdict.note_waiters(model, waiting));
        let mut groups = self.unfolding.instances.iter().flat_map(|instance| {
            model[instance.net()].transitions.iter().map(move |transition| (instance, *transition))
        });
        let carries_over = match (query, verdict.answer.truth()) {
            (Query::NoDeadlock, Some(true)) => is_one_party(model, groups),
            (Query::NoDeadlock, _) => !verdict.stuck.is_empty(),
            (Query::Property(Question::Ltl(_)), Some(false)) => !groups.any(|(_, own)| model[own].fair),
            _ => true,
        };
        carries_over.then_some(verdict)
    }
}
