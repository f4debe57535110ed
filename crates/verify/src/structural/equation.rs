//! Proves a goal unreachable by the state equation, with traps, siphons and whole numbers.
//!
//! The solver's solutions only choose what to split on. A case is closed by weights, confirmed in rationals, under which no
//! step adds tokens although the case needs more than there are at the start (Farkas's lemma).

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, PlaceId, Sum};
use microlp::{ComparisonOp, OptimizationDirection, Problem};
use num_integer::Integer;

use super::boundedness::{Constraint, is_solvable, time_for_solver};
use crate::Budget;
use crate::pt::lean::{Goal, Lean};

const TOLERANCE: f64 = 1e-6;
const MOST_CUTS: usize = 24;

/// Each sum is not negative.
enum Demand {
    Sum(Sum),
    All(Vec<Demand>),
    Any(Vec<Demand>),
}

/// A first value, and what each firing of some steps adds to it. The total is not negative.
type Row = (i64, Vec<(usize, i64)>);

struct Solution {
    marking: Vec<f64>,
    /// For each step, whether it fires.
    fires: Vec<bool>,
}

struct Prover<'a> {
    net: &'a Lean,
    budget: &'a Budget,
    /// Sums that are never negative in a reachable marking.
    traps: Vec<Sum>,
    /// What the case in hand says of the firings alone.
    firings: Vec<Row>,
}

/// With each place once, and as tight as whole numbers allow.
fn tightened(sum: &Sum, wanted: bool) -> Sum {
    let (sign, mut terms) = (if wanted { 1 } else { -1 }, sum.terms.clone());
    terms.sort();
    let merged = terms
        .chunk_by(|left, right| left.0 == right.0)
        .map(|same| (same[0].0, sign * same.iter().map(|own| own.1).sum::<i64>()));
    let terms: Vec<(PlaceId, i64)> = merged.filter(|(_, weight)| *weight != 0).collect();
    let divisor = terms.iter().fold(0, |common: i64, (_, weight)| common.gcd(weight)).max(1);
    let constant = (sign * sum.constant - i64::from(!wanted)).div_euclid(divisor);
    Sum { terms: terms.into_iter().map(|(place, weight)| (place, weight / divisor)).collect(), constant }
}

impl Demand {
    fn of(goal: &Goal, wanted: bool) -> Self {
        let mut parts: Vec<Self> = match goal {
            Ctl::Bool(value) => return Self::Sum(Sum::constant(i64::from(*value == wanted) - 1)),
            Ctl::Not(inner) => return Self::of(inner, !wanted),
            Ctl::Atom(Condition::NotNegative(sum)) => return Self::Sum(tightened(sum, wanted)),
            _ => goal.parts().map(|part| Self::of(part, wanted)).collect(),
        };
        match parts.len() {
            1 => parts.remove(0),
            _ if matches!(goal, Ctl::And(_)) == wanted => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

    fn is_met(&self, marking: &[f64]) -> bool {
        match self {
            Self::Sum(sum) => {
                sum.terms.iter().map(|(place, weight)| *weight as f64 * marking[place.index()]).sum::<f64>()
                    + sum.constant as f64
                    > -TOLERANCE
            }
            Self::All(parts) => parts.iter().all(|part| part.is_met(marking)),
            Self::Any(parts) => parts.iter().any(|part| part.is_met(marking)),
        }
    }
}

impl Prover<'_> {
    /// For each step, what it adds to the sum.
    fn gains(&self, sum: &Sum) -> Vec<(usize, i64)> {
        let mut all = Vec::from_iter(sum.terms.iter().flat_map(|(place, weight)| {
            self.net.neighbours[place.index()]
                .iter()
                .map(move |(step, own)| (*step, weight.saturating_mul(own.gain)))
        }));
        all.sort();
        let merged = all
            .chunk_by(|left, right| left.0 == right.0)
            .map(|same| (same[0].0, same.iter().map(|own| own.1).sum()));
        merged.filter(|(_, gain)| *gain != 0).collect()
    }

    /// The case, the traps and the places.
    fn rows(&self, sums: &[Sum]) -> Vec<Row> {
        let places = (0..self.net.initial.len()).map(|place| Sum::of([PlaceId::new(place)]));
        sums.iter()
            .chain(&self.traps)
            .cloned()
            .chain(places)
            .map(|sum| (sum.value(&self.net.initial), self.gains(&sum)))
            .chain(self.firings.iter().cloned())
            .collect()
    }

    /// `Ok(None)` if the solver finds no marking.
    fn solve(&self, rows: &[Row]) -> Result<Option<Solution>, ()> {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        problem.set_time_limit(time_for_solver(self.budget));
        let counts: Vec<_> =
            self.net.steps.iter().map(|_| problem.add_var(1.0, (0.0, f64::INFINITY))).collect();
        for (first, gains) in
            rows.iter().filter(|(first, gains)| *first < 0 || gains.iter().any(|(_, gain)| *gain < 0))
        {
            if gains.is_empty() {
                return Ok(None);
            }
            problem.add_constraint(
                Vec::from_iter(gains.iter().map(|(step, gain)| (counts[*step], *gain as f64))),
                ComparisonOp::Ge,
                -*first as f64,
            );
        }
        let solution = match problem.solve() {
            Err(microlp::Error::Infeasible) => return Ok(None),
            outcome => outcome.ok().and_then(|own| own.into_solution().ok()).ok_or(())?,
        };
        let tokens = |(first, all): (&u32, &Vec<(usize, crate::pt::lean::Touch)>)| {
            f64::from(*first)
                + all
                    .iter()
                    .map(|(step, own)| own.gain as f64 * solution.var_value(counts[*step]))
                    .sum::<f64>()
        };
        Ok(Some(Solution {
            marking: self.net.initial.iter().zip(&self.net.neighbours).map(tokens).collect(),
            fires: counts.iter().map(|count| solution.var_value(*count) > TOLERANCE).collect(),
        }))
    }

    fn is_confirmed(&self, rows: &[Row]) -> bool {
        let mut columns = vec![Vec::new(); self.net.steps.len()];
        rows.iter().enumerate().for_each(|(row, (_, gains))| {
            gains.iter().for_each(|(step, gain)| columns[*step].push((row, *gain)))
        });
        let start = Constraint {
            terms: rows
                .iter()
                .map(|(first, _)| *first)
                .enumerate()
                .filter(|(_, first)| *first != 0)
                .collect(),
            relation: ComparisonOp::Le,
            bound: -1,
        };
        let never_more =
            columns.into_iter().map(|terms| Constraint { terms, relation: ComparisonOp::Le, bound: 0 });
        is_solvable(rows.len(), never_more.chain([start]).collect(), self.budget)
    }

    /// The largest trap among the empty places, if it has a token at the start.
    fn emptied_trap(&self, marking: &[f64]) -> Option<Sum> {
        let mut is_inside: Vec<bool> = marking.iter().map(|tokens| *tokens < TOLERANCE).collect();
        loop {
            let before = is_inside.clone();
            for step in self.net.steps.iter().filter(|step| {
                !step.iter().any(|own| before[own.place] && i64::from(own.least) + own.gain > 0)
            }) {
                step.iter().filter(|own| own.gain < 0).for_each(|own| is_inside[own.place] = false);
            }
            if before == is_inside {
                let trap = Sum {
                    constant: -1,
                    ..Sum::of((0..marking.len()).filter(|place| before[*place]).map(PlaceId::new))
                };
                return (trap.value(&self.net.initial) >= 0).then_some(trap);
            }
        }
    }

    /// If these steps alone could never mark some places that one of them needs (a siphon of theirs), the two ways out:
    /// no step that needs those places fires, or one fires that marks them without needing them.
    fn starved_siphon(&self, fires: &[bool]) -> Option<[Row; 2]> {
        let steps = &self.net.steps;
        let mut is_empty = Vec::from_iter(self.net.initial.iter().map(|tokens| *tokens == 0));
        let needs = |step: usize, is_empty: &[bool]| {
            steps[step].iter().any(|own| own.least > 0 && is_empty[own.place])
        };
        let mut starved = Vec::from_iter((0..steps.len()).filter(|step| fires[*step]));
        loop {
            let fed = Vec::from_iter(starved.extract_if(.., |step| !needs(*step, &is_empty)));
            if fed.is_empty() {
                break;
            }
            let marked = fed.iter().flat_map(|step| &steps[*step]).filter(|own| own.gain > 0);
            marked.for_each(|own| is_empty[own.place] = false);
        }
        let mut is_inside = vec![false; is_empty.len()];
        let needed = starved.iter().flat_map(|step| &steps[*step]).filter(|own| own.least > 0);
        needed.for_each(|own| is_inside[own.place] = is_empty[own.place]);
        let (users, others): (Vec<usize>, Vec<_>) =
            (0..steps.len()).partition(|step| needs(*step, &is_inside));
        let marks = |step: &usize| steps[*step].iter().any(|own| own.gain > 0 && is_inside[own.place]);
        (!starved.is_empty()).then(|| {
            [
                (0, users.into_iter().map(|step| (step, -1)).collect()),
                (-1, others.into_iter().filter(marks).map(|step| (step, 1)).collect()),
            ]
        })
    }

    fn refutes(&mut self, mut sums: Vec<Sum>, mut demands: Vec<&Demand>, cuts: usize) -> bool {
        let mut choices = Vec::new();
        while let Some(demand) = demands.pop() {
            match demand {
                Demand::Sum(sum) => sums.push(sum.clone()),
                Demand::All(parts) => demands.extend(parts),
                Demand::Any(parts) => choices.push((parts, demand)),
            }
        }
        let rows = self.rows(&sums);
        let Solution { marking, fires } =
            match self.budget.poll().map_err(drop).and_then(|()| self.solve(&rows)) {
                Ok(Some(solution)) => solution,
                Ok(None) => return self.is_confirmed(&rows),
                Err(()) => return false,
            };
        let unmet = (0..choices.len())
            .filter(|at| !choices[*at].1.is_met(&marking))
            .min_by_key(|at| choices[*at].0.len());
        let (split, rest) = (
            unmet.map(|at| choices.swap_remove(at).0),
            Vec::from_iter(choices.into_iter().map(|(_, demand)| demand)),
        );
        if let Some(parts) = split {
            return parts.iter().all(|part| self.refutes(sums.clone(), [&rest[..], &[part]].concat(), cuts));
        }
        if let Some(trap) =
            self.emptied_trap(&marking).filter(|trap| cuts < MOST_CUTS && !self.traps.contains(trap))
        {
            self.traps.push(trap);
            return self.refutes(sums, rest, cuts + 1);
        }
        if let Some(cases) = self.starved_siphon(&fires).filter(|_| cuts < MOST_CUTS) {
            return cases.into_iter().all(|case| {
                self.firings.push(case);
                let is_refuted = self.refutes(sums.clone(), rest.clone(), cuts + 3);
                self.firings.pop();
                is_refuted
            });
        }
        let Some(place) = marking
            .iter()
            .position(|tokens| (tokens - tokens.round()).abs() > 1e-4)
            .filter(|_| cuts < MOST_CUTS)
        else {
            return false;
        };
        let above = Sum { constant: -(marking[place].ceil() as i64), ..Sum::of([PlaceId::new(place)]) };
        [false, true].into_iter().all(|wanted| {
            self.refutes([&sums[..], &[tightened(&above, wanted)]].concat(), rest.clone(), cuts + 2)
        })
    }
}

pub fn is_unreachable(net: &Lean, goal: &Goal, budget: &Budget) -> bool {
    // Within this, no gain of a sum overflows.
    let is_modest = net.steps.iter().flatten().all(|own| own.gain.abs() < 1 << 31);
    is_modest
        && Prover { net, budget, traps: Vec::new(), firings: Vec::new() }.refutes(
            Vec::new(),
            vec![&Demand::of(&net.over_places(goal), true)],
            0,
        )
}
