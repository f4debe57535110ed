//! Answers a list of questions with one search.
//!
//! Boolean combinations of reachability questions, and bounds, are decided on the fly. Other CTL
//! formulas wait for the whole graph, and each LTL formula has a search of its own.

use colloquy_logic::{Ctl, Ltl, Question};
use colloquy_model::event::Trace;
use rayon::prelude::*;

use super::observer::Goal;
use super::search::Search;
use super::store::StateId;
use super::stuck::{self, Concern, Endings};
use super::{backwards, ctl, ltl};
use crate::system::System;
use crate::{Answer, Bound, Budget, Explored, Limit};

pub struct Check<'a, S: System> {
    search: Search<'a, S>,
    tasks: Vec<Task<'a, S>>,
}

enum Task<'a, S: System> {
    /// Its atoms are goals of the search.
    OnTheFly(Ctl<usize>),
    OnTheGraph(&'a Ctl<S::Atom>),
    Linear(&'a Ltl<S::Atom>),
    Maximum(usize),
    Answered(Answer<S::Step>),
}

/// Turns a formula into a propositional one over goals, if it has that shape.
fn over_goals<S: System>(formula: &Ctl<S::Atom>, goals: &mut Vec<Goal<S>>) -> Option<Ctl<usize>> {
    let goal = match (formula, formula.reachability_goal()) {
        (_, Some(goal)) => Goal::Reach(goal.clone()),
        _ if formula.is_propositional() => Goal::Initially(formula.clone()),
        (Ctl::Not(inner), _) => return Some(!over_goals(inner, goals)?),
        (Ctl::And(parts) | Ctl::Or(parts), _) => {
            let parts = parts.iter().map(|part| over_goals(part, goals)).collect::<Option<_>>()?;
            return Some(if matches!(formula, Ctl::And(_)) { Ctl::And(parts) } else { Ctl::Or(parts) });
        }
        _ => return None,
    };
    goals.push(goal);
    Some(Ctl::Atom(goals.len() - 1))
}

impl<'a, S: System> Check<'a, S> {
    pub fn new(
        system: &'a S,
        questions: &'a [Question<S::Atom, S::Quantity>],
        budget: &Budget,
    ) -> Result<Self, Limit> {
        let mut goals = Vec::new();
        let task = |question: &'a Question<_, S::Quantity>| match question {
            Question::Bound(quantity) => {
                goals.push(Goal::Maximum(quantity.clone()));
                Task::Maximum(goals.len() - 1)
            }
            Question::Ltl(formula) => Task::Linear(formula),
            Question::Ctl(formula) => {
                let before = goals.len();
                over_goals(formula, &mut goals).map(Task::OnTheFly).unwrap_or_else(|| {
                    goals.truncate(before);
                    Task::OnTheGraph(formula)
                })
            }
        };
        let tasks = questions.iter().map(task).collect();
        Ok(Self { search: Search::new(system, budget, goals, false)?, tasks })
    }

    /// Searches until there are `states` states, and says whether more searching would help.
    pub fn run_until(&mut self, states: u64) -> bool {
        // Whether the tasks are decided can change only when a goal closes.
        let mut open_goals = None;
        while !self.search.is_over() {
            if open_goals.replace(self.search.open_goals()) != open_goals && self.is_decided() {
                return false;
            }
            if self.search.explored().states >= states {
                return true;
            }
            self.search.advance();
        }
        false
    }

    /// Ends the search for a reason found elsewhere.
    pub fn stop(&mut self, limit: Limit) {
        self.search.limit.get_or_insert(limit);
    }

    /// Takes an answer that another technique has found, unless the search has one.
    pub fn supply(&mut self, question: usize, answer: Answer<S::Step>) {
        if !self.is_settled(&self.tasks[question]) {
            if let Task::Maximum(goal) = self.tasks[question] {
                self.search.abandon(goal);
            }
            self.tasks[question] = Task::Answered(answer);
        }
    }

    /// Leaves questions to another technique, if that spares a search: this one, or an LTL formula's own.
    pub fn leave(&mut self, is_answered: impl Fn(usize) -> bool) {
        let is_needless =
            self.tasks.iter().enumerate().all(|(at, task)| is_answered(at) || self.is_settled(task));
        for at in (0..self.tasks.len()).filter(|at| is_answered(*at)) {
            match self.tasks[at] {
                Task::Linear(_) => self.tasks[at] = Task::Answered(Answer::unknown(Limit::Interrupted)),
                _ if is_needless => self.supply(at, Answer::unknown(Limit::Interrupted)),
                _ => {}
            }
        }
    }

    fn is_decided(&self) -> bool {
        self.tasks.iter().all(|task| self.is_settled(task))
    }

    fn is_settled(&self, task: &Task<S>) -> bool {
        match task {
            Task::OnTheFly(formula) => self.decide(formula).is_some(),
            Task::OnTheGraph(_) => false,
            Task::Maximum(goal) => !self.search.is_open(*goal),
            Task::Linear(_) | Task::Answered(_) => true,
        }
    }

    /// The formula's value if it is settled, with a state that helped to settle it.
    fn decide(&self, formula: &Ctl<usize>) -> Option<(bool, Option<StateId>)> {
        match formula {
            Ctl::Atom(goal) if self.search.is_open(*goal) => None,
            Ctl::Atom(goal) => {
                let found = self.search.finding(*goal).map(|finding| finding.state);
                Some((found.is_some(), found))
            }
            Ctl::Not(inner) => self.decide(inner).map(|(holds, state)| (!holds, state)),
            _ => {
                let decisive = matches!(formula, Ctl::Or(_));
                let parts: Vec<_> = formula.parts().map(|part| self.decide(part)).collect();
                let any_with = |value: bool| {
                    let with_value = || parts.iter().flatten().filter(|(holds, _)| *holds == value);
                    // The initial state shows least, so it is the last choice.
                    let informative = with_value().find(|(_, state)| state.is_some_and(|state| state > 0));
                    informative.or(with_value().next()).copied()
                };
                any_with(decisive).or_else(|| {
                    parts
                        .iter()
                        .all(Option::is_some)
                        .then(|| any_with(!decisive).unwrap_or((!decisive, None)))
                })
            }
        }
    }

    /// The state whose path is the task's trace.
    fn witness(&self, task: &Task<S>) -> Option<StateId> {
        match task {
            Task::OnTheFly(formula) => self.decide(formula)?.1,
            Task::Maximum(goal) if !self.search.is_open(*goal) => {
                self.search.finding(*goal).map(|best| best.state)
            }
            _ => None,
        }
    }

    /// `cap` ends the search for an LTL counterexample, which has its own states, if the budget does not.
    pub fn finish(&self, cap: Option<u64>) -> (Vec<Answer<S::Step>>, Explored) {
        let (search, mut explored) = (&self.search, self.search.explored());
        let limit = search.limit.unwrap_or(Limit::Interrupted);
        let targets: Vec<StateId> = self.tasks.iter().filter_map(|task| self.witness(task)).collect();
        let mut paths = backwards::shortest_paths(&search.space, &search.levels, &targets).into_iter();
        let mut on_the_graph = self.check_on_the_graph().into_iter();
        let formulas = self
            .tasks
            .par_iter()
            .filter_map(|task| if let Task::Linear(formula) = task { Some(*formula) } else { None });
        let space = &search.space;
        let budget = space.budget.among(formulas.clone().count().min(rayon::current_num_threads()));
        let linear = formulas.map(|formula| ltl::check(space.system, formula, None, &budget, cap));
        let mut linear = linear.collect::<Vec<_>>().into_iter();
        let answer = |task: &Task<S>| {
            let trace = self.witness(task).and_then(|_| paths.next()).map(Trace::finite);
            match task {
                Task::Answered(answer) => answer.clone(),
                Task::OnTheGraph(_) => on_the_graph.next().unwrap_or(Answer::unknown(limit)),
                Task::OnTheFly(formula) => self
                    .decide(formula)
                    .map_or(Answer::unknown(limit), |(holds, _)| Answer::verdict(holds, trace)),
                Task::Linear(_) => {
                    let (answer, states) = linear.next().expect("each formula has been checked");
                    explored.states = explored.states.max(states);
                    answer
                }
                Task::Maximum(goal) => match search.finding(*goal) {
                    Some(best) if !search.is_open(*goal) => Answer::Bound(Bound::Finite(best.value), trace),
                    best => Answer::Unknown { limit, at_least: best.map(|best| best.value) },
                },
            }
        };
        (self.tasks.iter().map(answer).collect(), explored)
    }

    /// After a complete search: a shortest run to where some parties can never move again, with those parties.
    pub fn find_stuck(&self, concerns: &[impl Concern<S>]) -> Result<Endings<S::Step>, Limit> {
        stuck::find(&self.search, concerns)
    }

    /// Empty if the search did not finish.
    fn check_on_the_graph(&self) -> Vec<Answer<S::Step>> {
        let formula =
            |task: &Task<'a, S>| if let Task::OnTheGraph(formula) = task { Some(*formula) } else { None };
        let formulas: Vec<_> = self.tasks.iter().filter_map(formula).collect();
        if formulas.is_empty() || !self.search.is_complete() {
            return Vec::new();
        }
        ctl::check(&self.search.space, self.search.totals().arcs as usize, &formulas)
            .unwrap_or_else(|limit| vec![Answer::unknown(limit); formulas.len()])
    }
}
