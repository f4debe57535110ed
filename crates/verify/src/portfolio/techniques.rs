//! One round of each technique. They are in two groups, which two threads can work on at once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use colloquy_logic::Question;
use colloquy_model::pt::{Net, TransitionId};
use fastrand::Rng;

use super::board::{Asked, Board, above};
use super::{LAST_ROUND, Technique, is_final};
use crate::guided::{OfNet, decide_locally, search_stubbornly, walk};
use crate::pt::lean::{Goal, Lean};
use crate::pt::{self, Pump};
use crate::structural::equation::is_unreachable;
use crate::structural::reduction::Reduced;
use crate::symbolic::{Race, Space};
use crate::{Answer, Budget, Explored, Limit};

pub struct Table<'a> {
    pub net: &'a Net,
    pub lean: &'a Lean,
    pub board: Mutex<Board<'a>>,
    pub budget: &'a Budget,
    pub is_fair: bool,
    pub is_unbounded: AtomicBool,
}

impl<'a> Table<'a> {
    pub fn board(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn settle(&self, goal: &Goal, fate: Option<Option<Vec<usize>>>, technique: Technique) {
        let mut board = self.board();
        match fate {
            Some(run) => board.reach(goal, run),
            None => board.rule_out(goal),
        }
        board.conclude(technique);
    }

    /// Gives each item an equal share of the time that is left.
    fn share<T>(&self, time: Duration, items: Vec<T>, mut work: impl FnMut(T, &Budget)) {
        let (end, count) = (Instant::now() + time, items.len() as u32);
        for (item, left) in items
            .into_iter()
            .zip((1..=count).rev())
            .take_while(|_| self.budget.poll().is_ok() && Instant::now() < end)
        {
            work(item, &self.budget.slice(end.saturating_duration_since(Instant::now()) / left));
        }
    }

    fn main_goals(&self) -> Vec<Goal> {
        self.board().goals().into_iter().filter(|(_, is_main)| *is_main).map(|(goal, _)| goal).collect()
    }

    fn is_done_after(&self, time: Duration) -> bool {
        self.is_unbounded.load(Relaxed) && self.budget.deadline.is_none() && time >= LAST_ROUND / 2
    }
}

pub struct Searches<'a> {
    table: &'a Table<'a>,
    random: Rng,
    pub explored: Explored,
    pub pump: Option<Pump>,
    /// What has ended the latest explicit search.
    pub limit: Limit,
    /// The goals that the state equation allows.
    possible: Vec<Goal>,
}

impl<'a> Searches<'a> {
    pub fn new(table: &'a Table<'a>) -> Self {
        Self {
            table,
            random: Rng::with_seed(0),
            explored: Explored::default(),
            pump: None,
            limit: Limit::Time,
            possible: Vec::new(),
        }
    }

    pub fn enumerate(&mut self, budget: &Budget, with_ltl: bool) {
        let open = self.table.board().open().into_iter();
        let (tasks, questions): (Vec<_>, Vec<_>) =
            open.filter(|(_, own)| with_ltl || !matches!(own, Question::Ltl(_))).unzip();
        if tasks.is_empty() {
            return;
        }
        let checked = pt::check(self.table.net, &questions, budget);
        self.explored =
            if checked.explored.states >= self.explored.states { checked.explored } else { self.explored };
        self.pump = self.pump.take().or(checked.pump);
        self.table.is_unbounded.store(self.pump.is_some(), Relaxed);
        for (task, answer) in tasks.into_iter().zip(checked.answers) {
            let is_covered = self.pump.is_some() && matches!(answer, Answer::Bound(_, None));
            self.note_limit(&answer);
            self.table.board().answer(
                task,
                answer,
                if is_covered { Technique::Coverability } else { Technique::Explicit },
            );
        }
    }

    fn note_limit(&mut self, answer: &Answer<TransitionId>) {
        if let Answer::Unknown { limit, .. } = answer
            && is_final(*limit)
        {
            self.limit = *limit;
        }
    }

    fn walk(&mut self, time: Duration) {
        let (goals, open) = {
            let board = self.table.board();
            (board.goals(), board.open())
        };
        let bounds =
            Vec::from_iter(open.iter().filter_map(|(at, own)| {
                if let Question::Bound(sum) = own { Some((*at, sum)) } else { None }
            }));
        let (goals, sums) =
            (Vec::from_iter(goals.keys()), Vec::from_iter(bounds.iter().map(|(_, sum)| *sum)));
        let (seen, mut board) = (
            walk(self.table.lean, &goals, &sums, &mut self.random, &self.table.budget.slice(time)),
            self.table.board(),
        );
        goals
            .into_iter()
            .zip(seen.goals)
            .filter(|(_, run)| run.is_some())
            .for_each(|(goal, run)| board.reach(goal, run));
        bounds
            .into_iter()
            .zip(seen.maxima)
            .for_each(|((task, _), (value, run))| board.raise(task, value, Some(run)));
        board.conclude(Technique::Walk);
    }

    fn prove(&mut self, time: Duration) {
        let (table, mut goals) = (self.table, Vec::from_iter(self.table.board().goals()));
        goals.retain(|(goal, _)| !self.possible.contains(goal));
        self.random.shuffle(&mut goals);
        goals.sort_by_key(|(_, is_main)| !is_main);
        let whole = table.budget.slice(time);
        // One that is given too little time is given it in vain, so it is better that some wait for a later round.
        for (goal, _) in goals.into_iter().take_while(|_| whole.poll().is_ok()) {
            let budget = whole.slice(time / 2);
            if is_unreachable(table.lean, &goal, &budget) {
                table.settle(&goal, None, Technique::StateEquation);
            } else if budget.poll().is_ok() {
                self.possible.push(goal);
            }
        }
    }

    fn search_reduced(&mut self, time: Duration) {
        let (table, goals) = (self.table, self.table.board().goals());
        let goals = Vec::from_iter(
            goals.into_iter().filter(|(_, is_main)| *is_main || time.as_millis() > 50).map(|(goal, _)| goal),
        );
        table.share(time, goals, |goal, budget| {
            let (reduced, left) = (
                Reduced::of(table.lean, &goal, budget),
                budget.deadline.map_or(time, |end| end.saturating_duration_since(Instant::now())),
            );
            let walked = walk(&reduced.net, &[&reduced.goal], &[], &mut self.random, &budget.slice(left / 5))
                .goals
                .remove(0);
            let (outcome, technique) = match walked {
                Some(run) => (Ok(Some(run)), Technique::Walk),
                None if is_unreachable(&reduced.net, &reduced.goal, &budget.slice(left / 5)) => {
                    (Ok(None), Technique::StateEquation)
                }
                None => (search_stubbornly(&reduced.net, &reduced.goal, budget), Technique::Stubborn),
            };
            outcome.into_iter().for_each(|run| {
                table.settle(&goal, run.map(|run| Some(reduced.original_run(&run))), technique)
            });
        });
    }

    /// The search for an LTL counterexample goes deep, so each time it has the transitions in another order.
    fn search_linear(&mut self, question: Asked, budget: &Budget) -> (Answer<TransitionId>, Technique) {
        let (net, mut order) = (self.table.net, Vec::from_iter(self.table.net.transition_ids()));
        self.random.shuffle(&mut order);
        let shuffled = Net {
            places: net.places.clone(),
            transitions: order.iter().map(|own| net[*own].clone()).collect(),
            ..Net::default()
        };
        let mut positions = order.clone();
        order.iter().enumerate().for_each(|(at, own)| positions[own.index()] = TransitionId::new(at));
        let renamed = |atom: &_| match atom {
            colloquy_model::pt::Condition::Fireable(all) => colloquy_model::pt::Condition::Fireable(
                all.iter().map(|own| positions[own.index()]).collect(),
            ),
            other => other.clone(),
        };
        let (answer, is_reduced) = match question.map(renamed, Clone::clone) {
            Question::Ltl(formula) if let Some(found) = pt::check_stubbornly(&shuffled, &formula, budget) => {
                found
            }
            question => (pt::check(&shuffled, &[question], budget).answers.remove(0), false),
        };
        let technique = if is_reduced { Technique::Stubborn } else { Technique::Explicit };
        (answer.map_trace(|trace| trace.map(|own| order[own.index()])), technique)
    }

    fn search_temporal(&mut self, time: Duration) {
        let (table, mut open) = (self.table, self.table.board().open());
        open.retain(|(_, own)| {
            matches!(own, Question::Ltl(_))
                || matches!(own, Question::Ctl(own) if own.witnessed_by().is_none())
        });
        table.share(time, open, |(task, question), budget| {
            let (answer, technique) = match &question {
                Question::Ctl(formula) => {
                    let holds =
                        decide_locally(&mut OfNet::new(table.lean), formula, self.random.u64(..), budget);
                    (
                        holds.map_or_else(Answer::unknown, |holds| Answer::verdict(holds, None)),
                        Technique::Local,
                    )
                }
                _ => self.search_linear(question, budget),
            };
            self.note_limit(&answer);
            table.board().answer(task, answer, technique);
        });
    }

    /// Whether another round could help.
    pub fn round(&mut self, time: Duration) -> bool {
        self.walk(time / 8);
        self.prove(time / 4);
        self.search_temporal(time / 2);
        self.search_reduced(time / 4);
        if !is_final(self.limit) && self.table.budget.poll().is_ok() && time.as_millis() > 20 {
            self.enumerate(
                &self.table.budget.slice(if self.pump.is_some() { time / 8 } else { time / 2 }),
                false,
            );
        }
        if self.table.is_done_after(time) {
            self.limit = Limit::Unbounded;
        }
        !is_final(self.limit)
            || time < LAST_ROUND / 2
            || self.table.budget.deadline.is_some() && self.limit == Limit::Memory
    }
}

pub struct Sets<'a> {
    table: &'a Table<'a>,
    race: Race<'a>,
    space: Option<Space<'a>>,
    pub limit: Limit,
}

impl<'a> Sets<'a> {
    pub fn new(table: &'a Table<'a>) -> Self {
        Self { table, race: Race::new(table.lean), space: None, limit: Limit::Time }
    }

    fn answer(table: &Table, space: &mut Space, task: usize) -> Result<(), Limit> {
        let question = table.board().tasks[task].question.clone();
        let answer = match &question {
            Question::Ctl(formula) => Answer::verdict(space.holds(formula)?, None),
            Question::Bound(sum) => {
                let most = space.maximum(sum);
                let run = Self::quick_run(table, space, &above(sum, most - 1));
                table.board().raise(task, most, run);
                table.settle(&above(sum, most), None, Technique::Symbolic);
                return Ok(());
            }
            Question::Ltl(formula) => match space.holds_on_all_runs(formula)? {
                // The run that breaks it may be unfair.
                false if table.is_fair => return Err(Limit::Fairness),
                holds => Answer::verdict(holds, None),
            },
        };
        table.board().answer(task, answer, Technique::Symbolic);
        Ok(())
    }

    fn quick_run(table: &Table, space: &mut Space, goal: &Goal) -> Option<Vec<usize>> {
        space.allow(&table.budget.slice(Duration::from_millis(if table.budget.deadline.is_some() {
            50
        } else {
            2000
        })));
        space.run_to(goal).ok().flatten()
    }

    fn use_space(&mut self, time: Duration) {
        let (table, Some(space)) = (self.table, &mut self.space) else { return };
        let mut goals = table.board().goals();
        goals.sort_by_key(|_, is_main| !is_main);
        let whole = table.budget.slice(time / 2);
        for (goal, is_main) in goals {
            space.allow(&whole);
            match space.constant_value(&goal) {
                Ok(Some(false)) => table.settle(&goal, None, Technique::Symbolic),
                Ok(_) => table.settle(
                    &goal,
                    Some(is_main.then(|| Self::quick_run(table, space, &goal)).flatten()),
                    Technique::Symbolic,
                ),
                Err(_) => break,
            }
        }
        let (open, mut can_go_on) =
            (Vec::from_iter(table.board().open().into_iter().map(|(task, _)| task)), false);
        let mut left = open.len();
        table.share(time, open, |task, budget| {
            space.allow(budget);
            left -= 1;
            match Self::answer(table, space, task) {
                Err(limit) if is_final(limit) => self.limit = limit,
                outcome => can_go_on |= outcome.is_err(),
            }
        });
        if can_go_on || left > 0 {
            self.limit = Limit::Time;
        }
    }

    /// Where the whole net is too much, what is left of it for one goal may not be.
    fn try_reduced(&mut self, time: Duration) {
        let table = self.table;
        table.share(time, table.main_goals(), |goal, budget| {
            let (reduced, left) = (
                Reduced::of(table.lean, &goal, budget),
                budget.deadline.map_or(time, |end| end.saturating_duration_since(Instant::now())),
            );
            if 5 * reduced.net.initial.len() < 4 * table.lean.initial.len()
                && let Ok(mut space) = Race::new(&reduced.net).run(left, budget)
            {
                space.allow(budget);
                match space.constant_value(&reduced.goal) {
                    Ok(Some(false)) => table.settle(&goal, None, Technique::Symbolic),
                    Ok(_) => table.settle(
                        &goal,
                        Some(
                            space.run_to(&reduced.goal).ok().flatten().map(|run| reduced.original_run(&run)),
                        ),
                        Technique::Symbolic,
                    ),
                    Err(_) => {}
                }
            }
        });
    }

    /// Whether another round could help.
    pub fn round(&mut self, time: Duration) -> bool {
        if self.table.is_unbounded.load(Relaxed) {
            (self.race, self.limit) = (Race::new(self.table.lean), Limit::Unbounded);
        }
        if self.space.is_none() && !is_final(self.limit) && self.table.budget.poll().is_ok() {
            self.space = self.race.run(time, self.table.budget).map_err(|limit| self.limit = limit).ok();
        }
        match self.space {
            Some(_) if is_final(self.limit) => {}
            Some(_) => self.use_space(2 * time),
            None if time.as_millis() > 300 => self.try_reduced(time / 3),
            None => {}
        }
        !is_final(self.limit) || self.space.is_none() && time < LAST_ROUND / 2
    }
}
