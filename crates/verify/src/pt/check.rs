//! `check` for a net: the explicit search, with the coverability tree beside it.

use colloquy_logic::Question;
use colloquy_model::event::Trace;
use colloquy_model::pt::{Condition, Net, Sum, TransitionId};

use super::coverability::{Coverability, Pump};
use super::system::NetSystem;
use crate::explicit::Check;
use crate::structural::Bounds;
use crate::{Answer, Budget, Explored, Limit};

/// Where the search of an infinite state space ends if the user has set no limit.
const UNBOUNDED_STATES: u64 = 10_000_000;

pub struct Checked {
    pub answers: Vec<Answer<TransitionId>>,
    pub explored: Explored,
    pub pump: Option<Pump>,
}

pub fn check(net: &Net, questions: &[Question<Condition, Sum>], budget: &Budget) -> Checked {
    let bounds = Bounds::of(net);
    let system = NetSystem::new(net, &bounds);
    let lower = |question: &Question<_, _>| question.map(|atom| system.atom(atom), |sum| system.linear(sum));
    let lowered: Vec<_> = questions.iter().map(lower).collect();
    let mut check = match Check::new(&system, &lowered, budget) {
        Ok(check) => check,
        Err(limit) => {
            let answers = vec![Answer::unknown(limit); questions.len()];
            return Checked { answers, explored: Explored::default(), pump: None };
        }
    };
    let mut tree = Coverability::new(net);
    let unbounded = super::checkpoints()
        .take_while(|states| check.run_until(*states))
        .any(|states| !bounds.cover_all() && tree.keep_pace(states, budget));
    if unbounded {
        for (index, question) in questions.iter().enumerate() {
            let Question::Bound(sum) = question else { continue };
            tree.finish(budget);
            tree.bound(sum).into_iter().for_each(|bound| check.supply(index, Answer::Bound(bound, None)));
        }
        let limited = budget.deadline.is_some() || budget.max_states.is_some();
        if check.run_until(if limited { u64::MAX } else { UNBOUNDED_STATES }) {
            check.stop(Limit::Unbounded);
        }
    }
    let (answers, explored) = check.finish();
    let confirmed = |answer: Answer<u32>| answer.map_trace(|trace| confirm(net, trace.map(TransitionId)));
    Checked { answers: answers.into_iter().map(confirmed).collect(), explored, pump: tree.pump }
}

/// Replays a trace by the plain firing rule, so that a fault in the engine cannot show a false run.
fn confirm(net: &Net, trace: Trace<TransitionId>) -> Trace<TransitionId> {
    let (mut marking, mut loop_start) = (net.initial_marking(), None);
    for (index, transition) in trace.steps.iter().enumerate() {
        if trace.loop_from == Some(index) {
            loop_start = Some(marking.clone());
        }
        let fired = net.is_enabled(*transition, &marking) && net.fire(*transition, &mut marking).is_ok();
        assert!(fired, "step {index} of a trace does not replay");
    }
    assert!(loop_start.is_none_or(|start| start == marking), "the loop of a trace does not close");
    trace
}
