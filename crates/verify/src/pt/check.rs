//! `check` for a net: the explicit search, with the coverability tree beside it.

use colloquy_logic::{Ltl, Question};
use colloquy_model::event::Trace;
use colloquy_model::pt::{Condition, Fairness, Marking, Net, Sum, TransitionId};

use super::coverability::{Coverability, Pump};
use super::lean::Lean;
use super::system::NetSystem;
use crate::explicit::{Check, ltl};
use crate::guided::Ample;
use crate::layout::Layout;
use crate::structural::Bounds;
use crate::{Answer, Budget, Explored, Limit, UNBOUNDED_STATES};

pub struct Checked {
    pub answers: Vec<Answer<TransitionId>>,
    pub explored: Explored,
    pub pump: Option<Pump>,
}

pub fn check(net: &Net, questions: &[Question<Condition, Sum>], budget: &Budget) -> Checked {
    let bounds = Bounds::of(net, budget);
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
    let mut grows = |states| !bounds.cover_all() && tree.keep_pace(states, budget);
    let unbounded = crate::checkpoints().take_while(|states| check.run_until(*states)).any(&mut grows)
        || questions.iter().any(|question| matches!(question, Question::Ltl(_))) && grows(1 << 16);
    let cap = Some(UNBOUNDED_STATES).filter(|_| unbounded && !budget.has_horizon());
    if unbounded {
        for (index, question) in questions.iter().enumerate() {
            let Question::Bound(sum) = question else { continue };
            tree.finish(budget);
            tree.bound(sum).into_iter().for_each(|bound| check.supply(index, Answer::Bound(bound, None)));
        }
        if check.run_until(cap.unwrap_or(u64::MAX)) {
            check.stop(Limit::Unbounded);
        }
    }
    let (answers, explored) = check.finish(cap);
    let confirmed = |(answer, question): (Answer<_>, &Question<_, _>)| {
        let fair = answer.trace().is_none_or(|trace| is_strongly_fair(net, trace, &confirm(net, trace)));
        if fair || !matches!(question, Question::Ltl(_)) { answer } else { Answer::unknown(Limit::Fairness) }
    };
    Checked {
        answers: answers.into_iter().zip(questions).map(confirmed).collect(),
        explored,
        pump: tree.pump,
    }
}

/// LTL over stubborn sets, and whether they have left out anything. `None` where they do not apply: with `X`, fairness or reset arcs.
pub fn check_stubbornly(
    net: &Net,
    formula: &Ltl<Condition>,
    budget: &Budget,
) -> Option<(Answer<TransitionId>, bool)> {
    let applies = !formula.has_next() && net.transitions.iter().all(|own| own.fairness == Fairness::None);
    let lean = applies.then(|| Lean::of(net))??;
    let (system, mut ample) =
        (NetSystem::new(net, &Bounds::of(net, budget)), Ample::new(&lean, &formula.conditions));
    let (mut asked, mut reduced) = (0u64, 0);
    let mut reducer = |layout: &Layout, state: &[u64], enabled: &[u32]| {
        asked += 1;
        // Where the sets are seldom smaller, they are seldom worked out.
        (enabled.len() > 1 && (asked < 1000 + 20 * reduced || asked.is_multiple_of(64))).then_some(())?;
        ample.among(enabled, &system.marking(layout, state)).inspect(|_| reduced += 1)
    };
    let lowered = formula.map(&mut |atom| system.atom(atom));
    let (answer, _) = ltl::check(&system, &lowered, Some(&mut reducer), budget, None);
    answer.trace().into_iter().for_each(|trace| _ = confirm(net, trace));
    Some((answer, reduced > 0))
}

/// Replays a trace by the plain firing rule, so that a fault in the engine cannot show a false run.
/// Returns the marking at which it ends.
pub(crate) fn confirm(net: &Net, trace: &Trace<TransitionId>) -> Marking {
    let (mut marking, mut loop_start) = (net.initial_marking(), None);
    for (index, transition) in trace.steps.iter().enumerate() {
        if trace.loop_from == Some(index) {
            loop_start = Some(marking.clone());
        }
        let fired = net.is_enabled(*transition, &marking) && net.fire(*transition, &mut marking).is_ok();
        assert!(fired, "step {index} of a trace does not replay");
    }
    assert!(loop_start.is_none_or(|start| start == marking), "the loop of a trace does not close");
    marking
}

/// The search assumes only weak fairness, which is enough for a proof but not for a counterexample.
fn is_strongly_fair(net: &Net, trace: &Trace<TransitionId>, loop_start: &Marking) -> bool {
    let cycle = &trace.steps[trace.loop_from.unwrap_or(trace.steps.len())..];
    let neglected: Vec<_> =
        net.transition_ids().filter(|t| net[*t].fairness == Fairness::Strong && !cycle.contains(t)).collect();
    let mut marking = loop_start.clone();
    cycle.iter().all(|step| {
        !neglected.iter().any(|t| net.is_enabled(*t, &marking)) && net.fire(*step, &mut marking).is_ok()
    })
}
