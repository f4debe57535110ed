//! A system's states as a decision diagram.
//!
//! What a group does depends on a few slots, and is learned from states that are known to be reachable. The rules so far
//! make a net, whose places are slots. It is saturated, and searched for states that no rule covers, until there is none.

mod answers;
mod conditions;
mod heap;
mod lessons;
mod rules;

use std::time::{Duration, Instant};

pub use answers::Survey;
use colloquy_model::kernel::{Marking, Model};
use lessons::Lessons;
use rules::Rules;

use super::system::ObjectSystem;
use super::waiting::Waiting;
use crate::portfolio::{is_final, rounds};
use crate::symbolic::{EMPTY, Order, Race, Space};
use crate::{Budget, Limit};

/// A round ends after so many uncovered states in a row that have taught nothing.
const IDLE_SAMPLES: usize = 100;

/// It can be stopped at any time, and goes on from what it has learned.
pub struct Sets<'a> {
    lessons: Lessons<'a>,
    /// The slots in the order that has ended first, and the time that this took.
    winner: (Vec<u32>, Duration),
}

/// All the reachable states.
pub struct Whole<'s, 'a> {
    lessons: &'s mut Lessons<'a>,
    rules: &'s Rules,
    space: Space<'s>,
    budget: Budget,
}

impl<'a> Sets<'a> {
    /// `concerns` are the senses in which it must be known who waits.
    pub fn new(
        model: &'a Model,
        initial: &Marking,
        channel_bound: usize,
        concerns: Vec<Waiting>,
        budget: &Budget,
    ) -> Self {
        Self {
            lessons: Lessons::new(ObjectSystem::new(model, initial, channel_bound, budget), concerns),
            winner: Default::default(),
        }
    }

    pub fn system(&self) -> &ObjectSystem<'a> {
        &self.lessons.system
    }

    fn saturated<'n>(&mut self, rules: &'n Rules, budget: &Budget) -> Result<Space<'n>, Limit> {
        let (earlier, took) = &self.winner;
        let kept = Order::from_iter(earlier.iter().filter_map(|slot| rules.slots.get_index_of(slot)));
        let (mut started, mut space) = (Instant::now(), Err(Limit::Time));
        if kept.len() == rules.slots.len() {
            space = Race::among(&rules.net, &[kept]).run(Duration::from_millis(20) + 4 * *took, budget);
        }
        if space.is_err() {
            let mut race = Race::among(&rules.net, &rules.orders(budget));
            started = Instant::now();
            for time in rounds() {
                space = budget.poll().and_then(|()| race.run(time, budget));
                if space.as_ref().map_or_else(|limit| is_final(*limit) || budget.poll().is_err(), |_| true) {
                    break;
                }
            }
        }
        let mut space = space?;
        self.winner = (space.order.iter().map(|place| rules.slots[*place]).collect(), started.elapsed());
        space.allow(budget);
        Ok(space)
    }

    /// Does the work if it gets as far as all the states.
    pub fn with_all<T>(
        &mut self,
        budget: &Budget,
        work: impl FnOnce(Whole) -> Result<T, Limit>,
    ) -> Result<T, Limit> {
        loop {
            self.lessons.study(budget)?;
            let rules = Rules::of(&self.lessons, budget)?;
            let mut space = self.saturated(&rules, budget)?;
            let uncovered = space.passing(space.reachable, rules.gaps.iter())?;
            if uncovered == EMPTY {
                return work(Whole {
                    lessons: &mut self.lessons,
                    rules: &rules,
                    space,
                    budget: budget.clone(),
                });
            }
            let mut idle = 0;
            while idle < IDLE_SAMPLES {
                let state = rules.state(&space.sample(uncovered, &mut self.lessons.random));
                idle = if self.lessons.study_from(state, budget)? { 0 } else { idle + 1 };
            }
        }
    }
}
