//! Improves an order by trial on the same net with fewer tokens, where a trial is far cheaper.
//!
//! Orders that look alike by their spans can differ by a power of the number of tokens, which only generating shows.

use fastrand::Rng;

use super::Space;
use super::order::Order;
use crate::Budget;
use crate::pt::lean::Lean;

/// The first trials have about so many tokens on a place.
const FEW_TOKENS: u32 = 6;

pub struct Tuner {
    /// With at most `tokens` on a place.
    small: Lean,
    tokens: u32,
    /// Each with its work on the small net.
    candidates: Vec<(Order, Option<u64>)>,
    /// The trials since the latest gain.
    failures: usize,
    random: Rng,
}

fn most_tokens(net: &Lean) -> u32 {
    net.initial.iter().copied().max().unwrap_or(0)
}

fn scaled(net: &Lean, tokens: u32) -> Vec<u32> {
    let most = u64::from(most_tokens(net));
    let fewer = |own: &u32| (u64::from(*own) * u64::from(tokens) / most).max((*own).min(3).into()) as u32;
    net.initial.iter().map(fewer).collect()
}

impl Tuner {
    /// `None` if the net has few tokens as it is, or would act differently with few.
    pub fn of(net: &Lean, orders: &[Order]) -> Option<Self> {
        let heaviest = net.steps.iter().flatten().map(|touch| touch.least).max().unwrap_or(1);
        (most_tokens(net) > 3 * FEW_TOKENS && heaviest < FEW_TOKENS).then(|| Self {
            small: Lean { initial: scaled(net, FEW_TOKENS), ..net.clone() },
            tokens: FEW_TOKENS,
            candidates: orders.iter().map(|order| (order.clone(), None)).collect(),
            failures: 0,
            random: Rng::with_seed(2),
        })
    }

    /// `u64::MAX` if it is more than the least so far, and `None` if the time is up.
    fn work(&self, order: &Order, budget: &Budget) -> Option<u64> {
        let mut space = Space::new(&self.small, order);
        space.forest.most_work = self.best().map_or(u64::MAX, |(_, work)| work);
        match space.generate(budget) {
            Ok(()) => Some(space.forest.work),
            Err(_) => budget.poll().is_ok().then_some(u64::MAX),
        }
    }

    pub fn best(&self) -> Option<(&Order, u64)> {
        let measured = self.candidates.iter().filter_map(|(order, work)| Some((order, (*work)?)));
        measured.filter(|(_, work)| *work < u64::MAX).min_by_key(|(_, work)| *work)
    }

    /// Moves a few neighbouring places elsewhere, or turns them round.
    fn varied(&mut self, mut order: Order) -> Order {
        for _ in 0..self.random.usize(1..=2) {
            let first = self.random.usize(..order.len());
            let longest = if self.random.bool() { 2 } else { order.len() };
            let length = self.random.usize(1..=longest.min(order.len() - first));
            let mut block: Order = order.drain(first..first + length).collect();
            let stays = length > 1 && self.random.usize(..3) == 0;
            if stays || self.random.bool() {
                block.reverse();
            }
            let at = if stays { first } else { self.random.usize(..=order.len()) };
            order.splice(at..at, block);
        }
        order
    }

    /// Goes on until the time is up, and says whether more time could help.
    pub fn improve(&mut self, net: &Lean, budget: &Budget) -> bool {
        while budget.poll().is_ok() {
            if let Some(at) = self.candidates.iter().position(|(_, work)| work.is_none()) {
                self.candidates[at].1 = self.work(&self.candidates[at].0, budget);
                continue;
            }
            let Some((best, least)) = self.best().map(|(order, work)| (order.clone(), work)) else {
                return false;
            };
            if self.failures > 20 * best.len() {
                if 8 * self.tokens > most_tokens(net) {
                    return false;
                }
                (self.tokens, self.failures) = (2 * self.tokens, 0);
                (self.small.initial, self.candidates) = (scaled(net, self.tokens), vec![(best, None)]);
                continue;
            }
            let other = self.varied(best);
            let work = self.work(&other, budget).unwrap_or(u64::MAX);
            self.failures = if work < least - least / 50 { 0 } else { self.failures + 1 };
            if work < least {
                self.candidates = vec![(other, Some(work))];
            }
        }
        true
    }
}
