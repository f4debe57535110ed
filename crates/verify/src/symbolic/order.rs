//! Orders of the places, from the top level down. A good one keeps close the places of each step and of each invariant.

use fastrand::Rng;

use crate::Budget;
use crate::pt::lean::Lean;
use crate::structural::semiflows::semiflows;

pub type Order = Vec<usize>;

/// Groups of places, each with its weight.
struct Ties {
    groups: Vec<(Vec<usize>, f64)>,
    of_place: Vec<Vec<usize>>,
}

fn positions(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(at, place)| positions[*place] = at);
    positions
}

impl Ties {
    fn new(places: usize, mut groups: Vec<(Vec<usize>, f64)>) -> Self {
        groups.retain(|(own, _)| own.len() > 1);
        groups.sort_by(|left, right| left.0.cmp(&right.0));
        groups.dedup_by(|left, right| left.0 == right.0);
        let mut of_place = vec![Vec::new(); places];
        groups
            .iter()
            .enumerate()
            .for_each(|(at, (own, _))| own.iter().for_each(|place| of_place[*place].push(at)));
        Self { groups, of_place }
    }

    fn span(&self, group: usize, positions: &[usize]) -> f64 {
        let (own, weight) = &self.groups[group];
        let (top, bottom) = own
            .iter()
            .map(|place| positions[*place])
            .fold((usize::MAX, 0), |(top, bottom), at| (top.min(at), bottom.max(at)));
        weight * (bottom - top) as f64
    }

    fn cost(&self, order: &[usize]) -> f64 {
        let positions = positions(order);
        (0..self.groups.len()).map(|group| self.span(group, &positions)).sum()
    }

    /// FORCE (Aloul, Markov and Sakallah): each place moves to the middle of its groups.
    fn forced(&self, mut order: Order, budget: &Budget) -> Order {
        let mut best = (self.cost(&order), order.clone());
        for _ in (0..100).take_while(|_| budget.poll().is_ok()) {
            let at = positions(&order);
            let middles =
                Vec::from_iter(self.groups.iter().map(|(own, _)| {
                    own.iter().map(|place| at[*place] as f64).sum::<f64>() / own.len() as f64
                }));
            let pulled = |place: usize| {
                let pulls = self.of_place[place].iter().map(|group| {
                    (middles[*group], self.groups[*group].1 / self.groups[*group].0.len() as f64)
                });
                let (sum, weights) = pulls
                    .fold((at[place] as f64 * 1e-9, 1e-9), |(sum, all), (middle, weight)| {
                        (sum + middle * weight, all + weight)
                    });
                sum / weights
            };
            let wanted = Vec::from_iter((0..order.len()).map(pulled));
            order.sort_by(|left, right| wanted[*left].total_cmp(&wanted[*right]));
            let cost = self.cost(&order);
            if cost < best.0 {
                best = (cost, order.clone());
            } else if positions(&order) == at {
                break;
            }
        }
        best.1
    }

    /// Takes next the place that opens the fewest groups and closes the most, as Sloan's algorithm does.
    fn swept(&self, start: usize) -> Order {
        let mut left = Vec::from_iter(self.groups.iter().map(|(own, _)| own.len()));
        let weight = |group: &usize| self.groups[*group].1;
        let mut gains =
            Vec::from_iter(self.of_place.iter().map(|own| -own.iter().map(weight).sum::<f64>() - 1e9));
        let (mut order, mut place) = (Vec::new(), Some(start));
        while let Some(next) = place {
            order.push(next);
            gains[next] = f64::NEG_INFINITY;
            for group in &self.of_place[next] {
                let (own, weight) = &self.groups[*group];
                left[*group] -= 1;
                let gain = weight
                    * (f64::from(left[*group] + 1 == own.len())
                        + f64::from(left[*group] == 1)
                        + 1.0 / own.len() as f64);
                own.iter()
                    .for_each(|other| gains[*other] += gain + if gains[*other] < -5e8 { 1e9 } else { 0.0 });
            }
            place = (0..gains.len())
                .rev()
                .filter(|own| gains[*own].is_finite())
                .max_by(|left, right| gains[*left].total_cmp(&gains[*right]));
        }
        order
    }

    /// Moves one place at a time to where it costs least nearby.
    fn sifted(&self, mut order: Order, budget: &Budget) -> Order {
        const REACH: usize = 24;
        let mut at = positions(&order);
        let swap = |order: &mut Order, at: &mut Vec<usize>, upper: usize| {
            let groups = || self.of_place[order[upper]].iter().chain(&self.of_place[order[upper + 1]]);
            let before: f64 = groups().map(|group| self.span(*group, at)).sum();
            at.swap(order[upper], order[upper + 1]);
            let change = groups().map(|group| self.span(*group, at)).sum::<f64>() - before;
            order.swap(upper, upper + 1);
            change
        };
        for place in
            (0..3 * order.len()).map(|turn| turn % self.of_place.len()).take_while(|_| budget.poll().is_ok())
        {
            let (start, mut cost) = (at[place], 0.0);
            let (top, bottom, mut best) =
                (start.saturating_sub(REACH), (start + REACH).min(order.len() - 1), (-1e-6, start));
            for upper in (top..start).rev().chain(top..bottom) {
                cost += swap(&mut order, &mut at, upper);
                best = if cost < best.0 { (cost, at[place]) } else { best };
            }
            order[best.1..=bottom].rotate_right(1);
            (best.1..=bottom).for_each(|position| at[order[position]] = position);
        }
        order
    }
}

/// Different orders, made by different means, each followed by its reverse.
pub fn orders(net: &Lean, budget: &Budget) -> Vec<Order> {
    let (count, mut random) = (net.initial.len(), Rng::with_seed(1));
    let steps =
        Vec::from_iter(net.steps.iter().map(|own| (own.iter().map(|touch| touch.place).collect(), 1.0)));
    let effects = net.neighbours.iter().map(|all| {
        Some(
            all.iter().filter(|(_, own)| own.gain != 0).map(|(step, own)| (*step as u32, own.gain)).collect(),
        )
    });
    let mut flows = semiflows(effects, net.steps.len(), 3_000_000, budget, |_| true).items;
    flows.sort_by_key(Vec::len);
    flows.truncate(count);
    let weight = (steps.len() as f64 / flows.len().max(1) as f64).max(1.0);
    let flows = flows.iter().map(|own| (own.iter().map(|(place, _)| *place as usize).collect(), weight));
    let mut all = vec![Order::from_iter(0..count)];
    for ties in [Ties::new(count, steps.iter().cloned().chain(flows).collect()), Ties::new(count, steps)]
        .iter()
        .filter(|_| count > 0)
    {
        let tries = (200_000 / (count * count + 1)).clamp(1, 8);
        let cheapest = |all: Vec<Order>| {
            all.into_iter().min_by(|left, right| ties.cost(left).total_cmp(&ties.cost(right)))
        };
        let sweep = |start| ties.swept(ties.swept(start)[count - 1]);
        let swept = cheapest(
            (0..tries).take_while(|_| count < 20_000).map(|_| sweep(random.usize(..count))).collect(),
        );
        let mut starts = Vec::from_iter(swept.iter().chain(&all[..1]).cloned());
        starts.extend((1..tries).map(|_| {
            Some(all[0].clone()).map(|mut own| (random.shuffle(&mut own), own).1).unwrap_or_default()
        }));
        let forced = cheapest(starts.into_iter().map(|own| ties.forced(own, budget)).collect());
        let polish = budget.slice(std::time::Duration::from_micros(200 * count as u64));
        all.extend(forced.map(|own| ties.sifted(own, &polish)).into_iter().chain(swept));
    }
    all.rotate_left(1);
    let both = all.into_iter().flat_map(|order| [order.iter().rev().copied().collect(), order]);
    indexmap::IndexSet::<Order>::from_iter(both).into_iter().collect()
}
