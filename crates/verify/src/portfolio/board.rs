//! What all techniques share: the questions as far as they are open, and the goals whose fate is known.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::Trace;
use colloquy_model::pt::{Condition, Sum, TransitionId};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Technique;
use super::simplify::{at_the_start, goals_of, simplified};
use crate::guided::without_loops;
use crate::pt::lean::{Goal, Lean};
use crate::{Answer, Bound, Budget, Limit};

pub type Asked = Question<Condition, Sum>;

pub struct Task {
    /// It has the answer of the one that was asked.
    pub question: Asked,
    pub answer: Option<(Answer<TransitionId>, Technique)>,
    /// For a bound, the greatest value seen.
    pub best: i64,
    /// A run that shows it.
    run: Option<Vec<usize>>,
}

enum Fate {
    Reached(Option<Vec<usize>>),
    Unreachable,
}

pub struct Board<'a> {
    net: &'a Lean,
    budget: &'a Budget,
    pub tasks: Vec<Task>,
    fates: FxHashMap<Goal, Fate>,
}

pub fn above(sum: &Sum, value: i64) -> Goal {
    Ctl::Atom(Condition::NotNegative(Sum { constant: sum.constant - value - 1, ..sum.clone() }))
}

impl<'a> Board<'a> {
    pub fn new(net: &'a Lean, questions: &[Asked], budget: &'a Budget) -> Self {
        let task = |question: &Asked| {
            let best = if let Question::Bound(sum) = question { Some(sum.value(&net.initial)) } else { None };
            Task {
                question: question.clone(),
                answer: None,
                best: best.unwrap_or(0),
                run: best.map(|_| Vec::new()),
            }
        };
        Self { net, budget, tasks: questions.iter().map(task).collect(), fates: FxHashMap::default() }
    }

    pub fn open(&self) -> Vec<(usize, Asked)> {
        self.tasks
            .iter()
            .enumerate()
            .filter(|(_, own)| own.answer.is_none())
            .map(|(at, own)| (at, own.question.clone()))
            .collect()
    }

    /// The open goals, each with whether it could decide a question by itself.
    pub fn goals(&self) -> IndexMap<Goal, bool> {
        let mut all = IndexMap::new();
        let mut add = |goal: Goal, is_main: bool| {
            if !self.fates.contains_key(&goal) && !self.net.holds(&goal, &self.net.initial) {
                *all.entry(goal).or_default() |= is_main;
            }
        };
        for task in self.tasks.iter().filter(|own| own.answer.is_none()) {
            match &task.question {
                Question::Ctl(formula) => goals_of(formula, true, &mut add),
                Question::Ltl(formula) => {
                    formula.conditions.iter().for_each(|own| goals_of(own, false, &mut add))
                }
                Question::Bound(sum) => add(above(sum, task.best), true),
            }
        }
        all
    }

    pub fn answer(&mut self, task: usize, answer: Answer<TransitionId>, technique: Technique) {
        match answer {
            Answer::Unknown { at_least: Some(value), .. } => self.raise(task, value, None),
            Answer::Unknown { .. } => {}
            _ => _ = self.tasks[task].answer.get_or_insert((answer, technique)),
        }
        self.budget.is_needless.fetch_or(self.tasks.iter().all(|own| own.answer.is_some()), Relaxed);
    }

    /// The run, if there is one, without its loops if the plain rule takes that to the goal.
    fn confirmed(&self, goal: &Goal, run: Option<Vec<usize>>) -> Result<Option<Vec<usize>>, Limit> {
        let Some(run) = run else { return Ok(None) };
        let leads_there = |run: &[usize]| {
            let mut marking = self.net.initial.clone();
            for step in run {
                if !self.net.is_enabled(*step, &marking) {
                    return Some(false);
                }
                self.net.fire(*step, 1, &mut marking)?;
            }
            Some(self.net.holds(goal, &marking))
        };
        let shorter = without_loops(self.net, &run);
        if leads_there(&shorter) == Some(true) {
            return Ok(Some(shorter));
        }
        assert!(leads_there(&run).ok_or(Limit::Tokens)?, "a run that was found does not replay");
        Ok(Some(run))
    }

    pub fn raise(&mut self, task: usize, value: i64, run: Option<Vec<usize>>) {
        if let Question::Bound(sum) = &self.tasks[task].question
            && value > self.tasks[task].best
            && let Ok(run) = self.confirmed(&above(sum, value - 1), run)
        {
            self.tasks[task].run = run;
            self.tasks[task].best = value;
        }
    }

    pub fn reach(&mut self, goal: &Goal, run: Option<Vec<usize>>) {
        if let Ok(run) = self.confirmed(goal, run) {
            self.fates.insert(goal.clone(), Fate::Reached(run));
        }
    }

    pub fn rule_out(&mut self, goal: &Goal) {
        self.fates.insert(goal.clone(), Fate::Unreachable);
    }

    /// Draws the conclusions from the fates. The technique has found the latest of them.
    pub fn conclude(&mut self, technique: Technique) {
        for at in 0..self.tasks.len() {
            if self.tasks[at].answer.is_none()
                && let Some(answer) = self.conclusion(at)
            {
                self.answer(at, answer, technique);
            }
        }
    }

    fn conclusion(&mut self, at: usize) -> Option<Answer<TransitionId>> {
        let (net, fates, Task { question, best, run, .. }) = (self.net, &self.fates, &mut self.tasks[at]);
        let is_unreachable = |goal: &Goal| matches!(fates.get(goal), Some(Fate::Unreachable));
        let constant = |own: &Goal| {
            is_unreachable(own).then_some(false).or_else(|| is_unreachable(&!own.clone()).then_some(true))
        };
        let trace = |run: &Option<Vec<usize>>| {
            run.as_ref().map(|run| Trace::finite(run.iter().copied().map(TransitionId::new).collect()))
        };
        match question {
            Question::Bound(sum) => {
                while let Some(Fate::Reached(further)) = fates.get(&above(sum, *best)) {
                    (*best, *run) = (*best + 1, further.clone());
                }
                is_unreachable(&above(sum, *best)).then(|| Answer::Bound(Bound::Finite(*best), trace(run)))
            }
            Question::Ctl(formula) => {
                let simpler = simplified(formula, &constant);
                *formula =
                    at_the_start(net, &simpler, &|goal| matches!(fates.get(goal), Some(Fate::Reached(_))));
                let Ctl::Bool(holds) = formula else { return None };
                let run = simpler.witnessed_by().and_then(|(goal, _)| {
                    if let Some(Fate::Reached(own)) = fates.get(goal) {
                        own.clone()
                    } else {
                        Some(Vec::new())
                    }
                });
                Some(Answer::verdict(*holds, trace(&run)))
            }
            Question::Ltl(formula) => {
                let initially =
                    Vec::from_iter(formula.conditions.iter().map(|own| net.holds(own, &net.initial)));
                *formula = formula.simplified(
                    formula.conditions.iter().map(|own| simplified(own, &constant)).collect(),
                    &initially,
                );
                formula.is_valid().then_some(Answer::Holds(None))
            }
        }
    }
}
