//! Random walks, and CTL on the fly, for any high-level model.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::Trace;
use fastrand::Rng;

use super::Player;
use super::findings::{Finding, Findings};
use crate::guided::{Probe, decide_locally};
use crate::objects::system::{Atom, ObjectSystem, Step};
use crate::objects::totality::{Risk, risk};
use crate::objects::{Query, Verdict};
use crate::portfolio::Technique;
use crate::{Answer, Budget, Limit};

pub struct Scout<'a, 'm> {
    /// Most checks end before its first turn, so the system is made only then.
    system: &'a dyn Fn() -> &'a ObjectSystem<'m>,
    probe: Option<Probe<'a, ObjectSystem<'m>>>,
    random: Rng,
    given_up: Vec<usize>,
}

impl<'a, 'm> Scout<'a, 'm> {
    pub fn new(system: &'a dyn Fn() -> &'a ObjectSystem<'m>) -> Self {
        Self { system, probe: None, random: Rng::with_seed(0), given_up: Vec::new() }
    }

    /// A condition that has gone wrong, or may do so in the states that were passed over, is left to the enumeration.
    fn post(&mut self, findings: &mut Findings, at: usize, answer: Answer<Step>, technique: Technique) {
        let (system, query, trace) = ((self.system)(), &findings.queries[at], answer.trace().cloned());
        let faulty = system.faulty.lock().unwrap_or_else(PoisonError::into_inner).clone();
        // A run to the goal has met no overflow, and the enumeration also stops at its first.
        let accepted = if trace.is_some() { Risk::Overflow } else { Risk::None };
        let is_doubtful = query.routines().iter().any(|routine| faulty.contains(routine))
            || answer.truth() == Some(true) && risk(system.model, query.routines()) > accepted;
        self.given_up.push(at);
        if let Some(mut verdict) = Verdict::replayed(findings.setup, answer, trace).filter(|_| !is_doubtful) {
            query.waiting().into_iter().for_each(|waiting| verdict.note_waiters(system.model, waiting));
            findings.post(at, Finding::by(system, Verdict { technique, ..verdict }));
        }
    }

    fn walk(
        &mut self,
        findings: &mut Findings,
        mut goals: Vec<(usize, (&Ctl<Atom>, bool))>,
        budget: &Budget,
    ) {
        while !goals.is_empty() && budget.allows().is_ok() {
            let (probe, wanted) = (
                self.probe.get_or_insert_with(|| Probe::new((self.system)())),
                Vec::from_iter(goals.iter().map(|(_, (goal, _))| *goal)),
            );
            if let Ok(Some((met, run))) = probe.walk(&wanted, &mut self.random, budget) {
                let (at, (_, holds)) = goals.remove(met);
                self.post(findings, at, Answer::verdict(holds, Some(Trace::finite(run))), Technique::Walk);
            }
        }
    }

    fn decide(&mut self, findings: &mut Findings, at: usize, formula: &Ctl<Atom>, budget: &Budget) {
        let probe = self.probe.get_or_insert_with(|| Probe::new((self.system)()));
        let outcome = decide_locally(probe, formula, self.random.u64(..), budget);
        probe.forget();
        match outcome {
            Err(Limit::Time | Limit::Interrupted) => {}
            // A send that is left out looks like a loop on the spot.
            Ok(holds) if !(self.system)().reached_bound.load(Relaxed) => {
                self.post(findings, at, Answer::verdict(holds, None), Technique::Local)
            }
            _ => self.given_up.push(at),
        }
    }
}

impl Player<'_> for Scout<'_, '_> {
    fn take_turn(&mut self, findings: &mut Findings, budget: &Budget) -> bool {
        let branching = |(at, query): (usize, &Query)| match query.question() {
            Question::Ctl(formula) if !self.given_up.contains(&at) => Some((at, formula)),
            _ => None,
        };
        let open = Vec::from_iter(findings.open().into_iter().filter_map(branching));
        let nested = Vec::from_iter(open.iter().filter(|(_, formula)| formula.witnessed_by().is_none()));
        let goals =
            Vec::from_iter(open.iter().filter_map(|(at, formula)| Some((*at, formula.witnessed_by()?))));
        let time = budget.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
        let time_each = time / (nested.len() + usize::from(!goals.is_empty())).max(1) as u32;
        for (at, formula) in nested {
            self.decide(findings, *at, formula, &budget.slice(time_each));
        }
        self.walk(findings, goals, budget);
        !open.is_empty() && budget.afford(0).is_ok()
    }
}
