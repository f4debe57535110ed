//! The techniques that serve a net with reset arcs. For some seconds, they take turns with the enumeration.

use std::time::Duration;

use colloquy_logic::Question;
use colloquy_model::event::Trace;
use colloquy_model::pt::{ArcKind, Link, Net, Transition, TransitionId};
use fastrand::Rng;

use super::board::Asked;
use super::{FIRST_STATES, Technique, take_turns, up_to};
use crate::guided::{Probe, decide_locally};
use crate::pt::lean::{Goal, Lean};
use crate::pt::{self, Checked, NetSystem};
use crate::structural::Bounds;
use crate::structural::equation::is_unreachable;
use crate::{Answer, Budget};

/// After a round this long, the enumeration has all the time.
const LAST_ROUND: Duration = Duration::from_secs(2);

/// Each place that is reset can lose a token at any time instead, so this net has all the original's markings.
pub struct Leaking {
    lean: Lean,
    /// Without the leaks, which a goal must not count as transitions.
    guards: Lean,
}

impl Leaking {
    pub fn of(net: &Net) -> Option<Self> {
        let transitions = net.transitions.iter().map(|own| own.without_resets(Link::needs)).collect();
        let mut leaking = Net { places: net.places.clone(), transitions, ..Net::default() };
        let emptied = net.links().filter(|own| own.reset).map(|own| own.place);
        for place in indexmap::IndexSet::<_>::from_iter(emptied) {
            let mut leak = Transition::default();
            leak.connect(ArcKind::Take, place, 1).ok()?;
            // A reset makes room under a capacity, and the guards must not say otherwise.
            net[place].capacity.is_none().then_some(())?;
            leaking.transitions.push(leak);
        }
        let lean = Lean::of(&leaking)?;
        Some(Self {
            guards: Lean::new(lean.initial.clone(), lean.steps[..net.transitions.len()].into()),
            lean,
        })
    }

    /// Whether the state equation shows that the goal cannot be reached.
    pub fn rules_out(&self, goal: &Goal, budget: &Budget) -> bool {
        is_unreachable(&self.lean, &self.guards.over_places(goal), budget)
    }
}

struct Scout<'a> {
    net: &'a Net,
    leaking: Option<Leaking>,
    system: &'a NetSystem,
    probe: Probe<'a, NetSystem>,
    random: Rng,
}

impl Scout<'_> {
    fn decide(
        &mut self,
        formula: &Goal,
        time: Duration,
        budget: &Budget,
    ) -> Option<(Answer<TransitionId>, Technique)> {
        let lowered = formula.map(&mut |atom| self.system.atom(atom));
        let Some(((goal, holds), (own_goal, _))) = formula.witnessed_by().zip(lowered.witnessed_by()) else {
            let holds = decide_locally(&mut self.probe, &lowered, self.random.u64(..), &budget.slice(time));
            self.probe.forget();
            return Some((Answer::verdict(holds.ok()?, None), Technique::Local));
        };
        if self.leaking.as_ref().is_some_and(|own| own.rules_out(goal, &budget.slice(time / 2))) {
            return Some((Answer::verdict(!holds, None), Technique::StateEquation));
        }
        let turn = budget.slice(time / 2);
        let walks = std::iter::repeat_with(|| self.probe.walk(&[own_goal], &mut self.random, &turn));
        let trace = Trace::finite(walks.take_while(|_| turn.poll().is_ok()).find_map(|own| own.ok()?)?.1);
        pt::confirm(self.net, &trace);
        Some((Answer::verdict(holds, Some(trace)), Technique::Walk))
    }
}

fn open(checked: &Checked) -> Vec<usize> {
    (0..checked.answers.len()).filter(|at| matches!(checked.answers[*at], Answer::Unknown { .. })).collect()
}

fn enumerate(net: &Net, questions: &[Asked], checked: &mut Checked, budget: &Budget) {
    let left = open(checked);
    if !left.is_empty() && budget.poll().is_ok() {
        let found = pt::check(net, &Vec::from_iter(left.iter().map(|at| questions[*at].clone())), budget);
        left.into_iter().zip(found.answers).for_each(|(at, answer)| checked.answers[at] = answer);
        (checked.explored, checked.pump) = (found.explored, found.pump);
    }
}

pub fn check(net: &Net, questions: &[Asked], budget: &Budget) -> (Checked, Vec<Technique>) {
    let mut checked = pt::check(net, questions, &up_to(FIRST_STATES, budget));
    let mut techniques = vec![Technique::Explicit; questions.len()];
    if open(&checked).is_empty() {
        return (checked, techniques);
    }
    let system = NetSystem::new(net, &Bounds::of(net, budget));
    let (leaking, probe) = (Leaking::of(net), Probe::new(&system));
    let mut scout = Scout { net, leaking, system: &system, probe, random: Rng::with_seed(0) };
    take_turns(budget, |time| {
        let (left, mut goes_on) = (open(&checked), false);
        for &at in &left {
            let Question::Ctl(formula) = &questions[at] else { continue };
            match scout.decide(formula, time / 2 / left.len() as u32, budget) {
                Some(found) => (checked.answers[at], techniques[at]) = found,
                None => goes_on = time < LAST_ROUND,
            }
        }
        goes_on.then(|| enumerate(net, questions, &mut checked, &budget.slice(time / 2))).is_some()
    });
    enumerate(net, questions, &mut checked, budget);
    if let Err(limit) = budget.poll() {
        for answer in &mut checked.answers {
            if let Answer::Unknown { limit: own, .. } = answer {
                *own = limit;
            }
        }
    }
    (checked, techniques)
}
