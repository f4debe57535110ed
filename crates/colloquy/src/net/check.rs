//! `check` on a net file.

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::{Event, Trace};
use colloquy_model::pt::{Condition, Fairness, Sum, TransitionId};
use colloquy_verify::portfolio::{self, Technique};
use colloquy_verify::{Answer, Budget};

use super::NetFile;
use super::formula::Lowering;
use crate::error::draw;
use crate::report::{JSON_VERSION, drop_trace_beyond};
use crate::{Assumption, CheckOptions, CheckReport, CheckResult, Error, Search, input};

type Named = (String, Question<Condition, Sum>);

impl NetFile {
    pub fn check(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        let mut warnings = Vec::new();
        let mut named = self.questions(options, &mut warnings)?;
        crate::model::select(&mut named, |(name, _)| name, options.property.as_deref())?;
        let (names, questions): (Vec<_>, Vec<_>) = named.into_iter().unzip();
        let (checked, techniques) =
            portfolio::check(&self.net, &questions, options.engine().for_net(&self.net)?, budget);
        let result = |((name, question), (answer, technique)): (_, (_, Technique))| {
            let own = self.result(name, question, answer, budget);
            CheckResult { technique: own.reason.is_none().then(|| technique.name()), ..own }
        };
        Ok(CheckReport {
            version: JSON_VERSION,
            results: names
                .into_iter()
                .zip(&questions)
                .zip(checked.answers.into_iter().zip(techniques))
                .map(result)
                .collect(),
            search: Search::of(checked.explored),
            pump: checked.pump.as_ref().map(|pump| self.pump(pump)),
            warnings,
        })
    }

    fn questions(&self, options: &CheckOptions, warnings: &mut Vec<String>) -> Result<Vec<Named>, Error> {
        let (mut named, mut errors) = (Vec::new(), Vec::new());
        let mut lowering = Lowering::new(&self.net);
        for text in &options.formulas {
            match lowering.question(text) {
                Ok(question) => named.push((text.clone(), question)),
                Err(error) => errors.push(draw(&error, "--formula", text)),
            }
            warnings.extend(lowering.warnings.drain(..).map(|warning| draw(&warning, "--formula", text)));
        }
        if !errors.is_empty() {
            return Err(Error::drawn(errors.into_iter()));
        }
        for path in &options.formula_files {
            let read = colloquy_formats::contest::read(&input::read(path)?, &self.net);
            named.extend(read.map_err(|problem| Error::at_line(path, problem))?);
        }
        if named.is_empty() {
            named
                .push(("no_deadlock".into(), Question::Ctl(!Ctl::reachable(Ctl::Atom(Condition::Deadlock)))));
        }
        Ok(named)
    }

    fn result(
        &self,
        name: String,
        question: &Question<Condition, Sum>,
        mut answer: Answer<TransitionId>,
        budget: &Budget,
    ) -> CheckResult {
        let ending =
            answer.trace().filter(|trace| trace.loop_from.is_none_or(|from| from == trace.steps.len()));
        let mut notes = Vec::from_iter(ending.map(|trace| self.describe_end(trace)));
        notes.extend(drop_trace_beyond(&mut answer, budget));
        let mut assumes = self.assumes.clone();
        let fair =
            self.net.transitions.iter().filter(|transition| transition.fairness != Fairness::None).count();
        if fair > 0 && matches!(question, Question::Ltl(_)) {
            let text = format!("{fair} of the {} transitions are fair", self.net.transitions.len());
            assumes.push(Assumption { kind: "fairness", text });
        }
        let loops =
            answer.trace().is_some_and(|trace| trace.loop_from.is_some_and(|from| from < trace.steps.len()));
        if fair > 0 && loops && matches!(question, Question::Ctl(_)) {
            notes.push(
                "this run may be unfair, since fairness holds only for LTL, as in `G (p -> F q)`".into(),
            );
        }
        let events =
            answer.map_trace(|trace| trace.map(|transition| Event::fire(&self.net[transition].name)));
        CheckResult { assumes, notes, ..CheckResult::new(name, events) }
    }

    fn describe_end(&self, trace: &Trace<TransitionId>) -> String {
        let mut marking = self.net.initial_marking();
        for transition in &trace.steps {
            self.net.fire(*transition, &mut marking).expect("the engine has replayed the trace");
        }
        let entry = |(place, tokens): (String, String)| {
            if tokens == "1" { place } else { format!("{place}: {tokens}") }
        };
        let places = super::marked(&self.net, &marking).into_iter().map(entry).collect::<Vec<_>>().join(", ");
        let verb = if self.net.is_dead(&marking) { "nothing can fire in" } else { "this reaches" };
        if places.is_empty() {
            format!("{verb} the empty marking")
        } else {
            format!("{verb} the marking {places}")
        }
    }
}
