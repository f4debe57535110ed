//! Tries several orders side by side, and drops those that fall behind.

use std::time::{Duration, Instant};

use super::Space;
use super::order::{Order, orders};
use super::tuning::Tuner;
use crate::pt::lean::Lean;
use crate::{Budget, Limit};

pub struct Race<'a> {
    net: &'a Lean,
    /// The leader first.
    runners: Option<Vec<Space<'a>>>,
    tuner: Option<Tuner>,
    /// It runs with the tuner's latest order.
    favourite: Option<Space<'a>>,
    limit: Limit,
}

impl<'a> Race<'a> {
    pub fn new(net: &'a Lean) -> Self {
        Self { net, runners: None, tuner: None, favourite: None, limit: Limit::Time }
    }

    pub(crate) fn among(net: &'a Lean, orders: &[Order]) -> Self {
        Self { runners: Some(orders.iter().map(|order| Space::new(net, order)).collect()), ..Self::new(net) }
    }

    fn tune(&mut self, budget: &Budget) {
        let Some(mut tuner) = self.tuner.take() else { return };
        let goes_on = tuner.improve(self.net, budget);
        if let Some((order, _)) = tuner.best()
            && self.favourite.as_ref().is_none_or(|own| own.order != *order)
        {
            self.favourite = Some(Space::new(self.net, order));
        }
        self.tuner = goes_on.then_some(tuner);
    }

    /// Goes on for about so long. `Err(Limit::Time)` if it is worth calling again.
    pub fn run(&mut self, time: Duration, budget: &Budget) -> Result<Space<'a>, Limit> {
        let mut runners = self.runners.take().unwrap_or_else(|| {
            let all = orders(self.net, budget);
            self.tuner = Tuner::of(self.net, &all);
            all.iter().map(|order| Space::new(self.net, order)).collect()
        });
        let end = Instant::now() + time;
        let left = || end.saturating_duration_since(Instant::now());
        self.tune(&budget.slice(time / 3));
        if let Some(mut space) = self.favourite.take() {
            match space.generate(&budget.slice(left() * 3 / 4)) {
                Ok(()) => return Ok(space),
                Err((Limit::Time | Limit::Interrupted, _)) => self.favourite = Some(space),
                Err((limit, _)) => (self.limit, self.tuner) = (limit, None),
            }
        }
        let mut kept = Vec::new();
        runners.reverse();
        while let Some(mut space) = runners.pop() {
            // The leader gets twice the share of each other.
            let own = if kept.is_empty() { 2 } else { 1 };
            match space.generate(&budget.slice(own * left() / (runners.len() as u32 + own))) {
                Ok(()) => return Ok(space),
                Err((Limit::Time | Limit::Interrupted, found)) => kept.push((space, found)),
                Err((limit, _)) => self.limit = limit,
            }
        }
        kept.sort_by(|left, right| right.1.total_cmp(&left.1));
        if time > Duration::from_millis(300) {
            kept.truncate((kept.len() / 2).max(2));
        }
        let limit = if kept.is_empty() && self.favourite.is_none() { self.limit } else { Limit::Time };
        self.runners = Some(kept.into_iter().map(|(space, _)| space).collect());
        Err(limit)
    }
}
