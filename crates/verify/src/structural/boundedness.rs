//! Structural boundedness, by linear programming.
//!
//! Either positive weights on the places exist that no transition increases, or some mix of transitions
//! adds tokens and removes none. The solver works in floating point, so it only proposes one or the
//! other; the proposal is then checked in rationals.

use colloquy_model::pt::Net;
use microlp::{ComparisonOp, OptimizationDirection, Problem};
use num_bigint::BigInt;
use num_rational::BigRational;

use crate::Budget;

/// `terms` compared with `bound`, over non-negative unknowns.
pub(super) struct Constraint {
    pub terms: Vec<(usize, i64)>,
    pub relation: ComparisonOp,
    pub bound: i64,
}

const SOLVER_TIME: std::time::Duration = std::time::Duration::from_secs(20);

pub fn is_structurally_bounded(net: &Net, budget: &Budget) -> Option<bool> {
    // A place with a capacity is bounded anyway, and a reset only removes more.
    let free = |place: usize| net.places[place].capacity.is_none();
    let mut rows = Vec::new();
    let mut columns = vec![Vec::new(); net.places.len()];
    for (index, transition) in net.transitions.iter().enumerate() {
        let changes = transition.links().iter().filter(|link| link.gain() != 0);
        let terms: Vec<(usize, i64)> = changes.map(|link| (link.place.index(), link.gain())).collect();
        terms.iter().for_each(|(place, gain)| columns[*place].push((index, *gain)));
        rows.push(terms);
    }
    let at_least = |terms, bound| Constraint { terms, relation: ComparisonOp::Ge, bound };
    let positive =
        (0..net.places.len()).filter(|place| free(*place)).map(|place| at_least(vec![(place, 1)], 1));
    let never_more =
        rows.iter().map(|terms| Constraint { terms: terms.clone(), relation: ComparisonOp::Le, bound: 0 });
    if is_solvable(net.places.len(), positive.chain(never_more).collect(), budget) {
        return Some(true);
    }
    let ordinary =
        (0..net.places.len()).all(free) && net.links().all(|link| link.inhibit.is_none() && !link.reset);
    let total = rows.iter().map(|terms| terms.iter().map(|(_, gain)| gain).sum()).enumerate().collect();
    let growth = columns.into_iter().map(|terms| at_least(terms, 0)).chain([at_least(total, 1)]);
    (ordinary && is_solvable(rows.len(), growth.collect(), budget)).then_some(false)
}

pub(super) fn time_for_solver(budget: &Budget) -> std::time::Duration {
    let left = budget.deadline.map(|deadline| deadline.saturating_duration_since(std::time::Instant::now()));
    left.map_or(SOLVER_TIME, |left| left.min(SOLVER_TIME))
}

/// True only with a solution that has been confirmed exactly.
pub(super) fn is_solvable(unknowns: usize, constraints: Vec<Constraint>, budget: &Budget) -> bool {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    problem.set_time_limit(time_for_solver(budget));
    let variables: Vec<_> = (0..unknowns).map(|_| problem.add_var(1.0, (0.0, f64::INFINITY))).collect();
    for Constraint { terms, relation, bound } in constraints.iter().filter(|row| !row.terms.is_empty()) {
        let terms: Vec<_> =
            terms.iter().map(|(unknown, factor)| (variables[*unknown], *factor as f64)).collect();
        problem.add_constraint(&terms[..], *relation, *bound as f64);
    }
    let Some(solution) = problem.solve().ok().and_then(|outcome| outcome.into_solution().ok()) else {
        return false;
    };
    // A small value may be a rounding error, or the reciprocal of large weights.
    [1.0, 1e-6].into_iter().any(|scale| {
        let exact = variables.iter().map(|variable| simple_fraction(solution.var_value(*variable), scale));
        is_solution(&Vec::from_iter(exact), &constraints)
    })
}

fn is_solution(values: &[BigRational], constraints: &[Constraint]) -> bool {
    constraints.iter().all(|Constraint { terms, relation, bound }| {
        let sum: BigRational = terms
            .iter()
            .filter(|(unknown, _)| values[*unknown].numer().bits() > 0)
            .map(|(unknown, factor)| &values[*unknown] * BigInt::from(*factor))
            .sum();
        let bound = BigRational::from_integer((*bound).into());
        if matches!(relation, ComparisonOp::Le) { sum <= bound } else { sum >= bound }
    })
}

/// The first convergent of the continued fraction that is within the rounding error of the value, or of `scale`. Never negative.
fn simple_fraction(value: f64, scale: f64) -> BigRational {
    let value = value.max(0.0);
    let (mut rest, mut previous, mut current) = (value, (0.0, 1.0), (1.0, 0.0));
    loop {
        let whole = rest.floor();
        (previous, current) = (current, (whole * current.0 + previous.0, whole * current.1 + previous.1));
        if (current.0 / current.1 - value).abs() <= 1e-9 * value.max(scale)
            || current.1 > 1e9
            || !rest.is_finite()
        {
            return BigRational::new((current.0 as i128).into(), (current.1 as i128).max(1).into());
        }
        rest = 1.0 / (rest - whole);
    }
}
