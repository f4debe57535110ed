//! Tries several orders side by side, and drops those that fall behind.

use std::time::{Duration, Instant};

use super::Space;
use super::order::orders;
use crate::pt::lean::Lean;
use crate::{Budget, Limit};

/// Orders are first tried with about so many tokens on a place, where that is far cheaper.
const FEW_TOKENS: u32 = 8;

pub struct Race<'a> {
    net: &'a Lean,
    /// Each with the markings that it has found.
    runners: Option<Vec<(Space<'a>, f64)>>,
    limit: Limit,
}

impl<'a> Race<'a> {
    pub fn new(net: &'a Lean) -> Self {
        Self { net, runners: None, limit: Limit::Time }
    }

    fn lined_up(&self, budget: &Budget) -> Vec<(Space<'a>, f64)> {
        let (mut all, most) = (orders(self.net, budget), self.net.initial.iter().copied().max().unwrap_or(0));
        let heaviest = self.net.steps.iter().flatten().map(|touch| touch.least).max().unwrap_or(1);
        if most > 2 * FEW_TOKENS && heaviest < FEW_TOKENS {
            let fewer = |tokens: &u32| {
                (u64::from(*tokens) * u64::from(FEW_TOKENS) / u64::from(most)).max((*tokens).min(3).into())
                    as u32
            };
            let small = Lean { initial: self.net.initial.iter().map(fewer).collect(), ..self.net.clone() };
            let work = |order: &Vec<usize>| {
                let mut space = Space::new(&small, order);
                space
                    .generate(&budget.slice(Duration::from_millis(30)))
                    .map_or(u64::MAX, |()| space.forest.work)
            };
            let mut ranked = Vec::from_iter(all.iter().map(|order| (work(order), order.clone())));
            ranked.sort_by_key(|(work, _)| *work);
            if ranked[0].0 < u64::MAX {
                all = ranked.into_iter().take(3).map(|(_, order)| order).collect();
            }
        }
        all.iter().map(|order| (Space::new(self.net, order), 0.0)).collect()
    }

    /// Goes on for about so long. `Err(Limit::Time)` if it is worth calling again.
    pub fn run(&mut self, time: Duration, budget: &Budget) -> Result<Space<'a>, Limit> {
        let mut runners = self.runners.take().unwrap_or_else(|| self.lined_up(budget));
        let (end, mut kept) = (Instant::now() + time, Vec::new());
        runners.reverse();
        while let Some((mut space, _)) = runners.pop() {
            // The leader gets twice the share of each other.
            let left = end.saturating_duration_since(Instant::now());
            let share = if kept.is_empty() {
                2 * left / (runners.len() as u32 + 2)
            } else {
                left / (runners.len() as u32 + 1)
            };
            match space.generate(&budget.slice(share)) {
                Ok(()) => return Ok(space),
                Err((Limit::Time | Limit::Interrupted, found)) => kept.push((space, found)),
                Err((limit, _)) => self.limit = limit,
            }
        }
        kept.sort_by(|left, right| right.1.total_cmp(&left.1));
        if time > Duration::from_millis(300) {
            kept.truncate((kept.len() / 2).max(2));
        }
        let limit = if kept.is_empty() { self.limit } else { Limit::Time };
        self.runners = Some(kept);
        Err(limit)
    }
}
