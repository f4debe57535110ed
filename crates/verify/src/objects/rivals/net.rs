//! The techniques for nets, on the net that a model unfolds to.
//!
//! Until it is proved that the net has the model's state graph, only a run to a goal is believed, which the model replays.

use colloquy_logic::{Ctl, Question};
use colloquy_model::kernel::Fault;

use super::Player;
use super::findings::{Finding, Findings};
use crate::objects::Verdict;
use crate::objects::translation::Translation;
use crate::portfolio::{self, Engine, is_final};
use crate::{Answer, Budget};

#[derive(Default)]
pub struct Unfolded<'a> {
    translation: Option<Translation<'a>>,
    /// Whether the net has the model's state graph, once that is known.
    is_faithful: Option<bool>,
    /// A way in which a run goes wrong, once it is known whether there is one. Every verdict must tell of it.
    error: Option<Option<Fault>>,
    given_up: Vec<usize>,
}

impl<'a> Player<'a> for Unfolded<'a> {
    fn take_turn(&mut self, findings: &mut Findings<'a>, budget: &Budget) -> bool {
        if self.translation.is_none() {
            self.translation = Translation::of(findings.setup, findings.queries, budget);
        }
        let Some(translation) = &self.translation else { return budget.poll().is_err() };
        let open = findings.open().into_iter().filter(|(at, _)| !self.given_up.contains(at));
        let (open, questions): (Vec<_>, Vec<_>) =
            open.filter_map(|(at, query)| Some(((at, query), translation.question(query)?))).unzip();
        if open.is_empty() {
            return false;
        }
        let premises = [
            self.is_faithful.is_none().then(|| translation.hazard.clone()),
            self.error.is_none().then(|| translation.has_gone_wrong()),
        ];
        let premises = premises.map(|goal| Question::Ctl(Ctl::reachable(goal.unwrap_or(Ctl::Bool(true)))));
        let (mut checked, techniques) =
            portfolio::check(translation.net(), &[&questions[..], &premises].concat(), Engine::Auto, budget);
        let [hazard, fault]: [_; 2] =
            checked.answers.split_off(open.len()).try_into().expect("each has an answer");
        self.is_faithful = self.is_faithful.or(hazard.truth().map(|is_reached| !is_reached));
        self.error = self.error.take().or_else(|| match fault.truth()? {
            true => translation.replayed(fault, budget)?.last?.fault.map(Some),
            false => Some(None),
        });
        let (is_proved, mut goes_on) = (self.is_faithful == Some(true) && self.error.is_some(), false);
        let answers = checked.answers.into_iter().zip(techniques);
        for (((at, query), question), (answer, technique)) in open.into_iter().zip(questions).zip(answers) {
            let is_witnessed = matches!(&question, Question::Ctl(own) if own.witnessed_by().map(|(_, holds)| holds) == answer.truth());
            match answer {
                Answer::Unknown { limit, .. } => goes_on |= !is_final(limit),
                _ if is_proved || is_witnessed && answer.trace().is_some() => {
                    self.given_up.push(at);
                    if let Some(own) = translation.verdict(query, answer, budget) {
                        let (verdict, error) = (Verdict { technique, ..own }, self.error.clone().flatten());
                        findings.post(at, Finding { verdict, error, reached_bound: false });
                    }
                }
                _ => goes_on = true,
            }
        }
        goes_on && self.is_faithful != Some(false)
    }
}
