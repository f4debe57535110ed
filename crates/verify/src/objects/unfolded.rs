//! Unfolds a model, and proves that what the net cannot express never happens.

use colloquy_logic::{Ctl, Question};
use colloquy_model::kernel::{Marking, Model, Unfolding, unfold};
use colloquy_model::pt::Net;

use crate::Budget;

const MOST_CALLS: u64 = 8;
const MOST_STATES: u64 = 20_000_000;

/// A P/T net with the same state graph, or why there is none.
pub fn unfolded(model: &Model, initial: &Marking, budget: &Budget) -> Result<Net, String> {
    let budget = Budget { max_states: Some(MOST_STATES), ..budget.clone() };
    let mut calls = 1;
    loop {
        let unfolding = unfold(model, initial, calls, &[], &|| budget.allows().is_ok())?;
        let escape = unfolding.escape();
        let Unfolding { mut net, escapes, .. } = unfolding;
        let first = net.transitions.len() - escapes.len();
        if escapes.is_empty() {
            return Ok(net);
        }
        let any = Question::Ctl(Ctl::reachable(Ctl::Atom(escape)));
        let answer = crate::pt::check(&net, &[any], &budget).answers.remove(0);
        if answer.truth() == Some(false) {
            net.transitions.truncate(first);
            return Ok(net);
        }
        let mut marking = net.initial_marking();
        answer
            .trace()
            .iter()
            .flat_map(|trace| &trace.steps)
            .for_each(|step| _ = net.fire(*step, &mut marking));
        let met = net.enabled(&marking).find_map(|transition| transition.index().checked_sub(first));
        match met.map(|at| (&net.transitions[first + at].name, &escapes[at])) {
            Some((_, reason)) if reason == Unfolding::TOO_MANY_CALLS && calls < MOST_CALLS => calls += 1,
            Some((name, reason)) => return Err(format!("{reason} (in `{name}`)")),
            None => return Err(format!("it is too large to rule out that {}", escapes[0])),
        }
    }
}
