//! `check` on a system.

use colloquy_compiler::{BUILT_IN_CHECKS, Program, Property};
use colloquy_logic::Question;
use colloquy_model::kernel::Names;
use colloquy_verify::objects::{self, Checked, Query};
use colloquy_verify::{Answer, Budget};

use super::SourceFile;
use super::narrator::Narrator;
use crate::report::{JSON_VERSION, drop_trace_beyond};
use crate::{Assumption, CheckOptions, CheckReport, CheckResult, Error, Search};

struct Named {
    name: String,
    query: Query,
    expected_to_fail: bool,
}

fn named(Property { name, question, expected_to_fail }: &Property) -> Named {
    let built_in = if *name == BUILT_IN_CHECKS[0] { Query::NoDeadlock } else { Query::NoErrors };
    Named {
        name: name.clone(),
        query: question.clone().map_or(built_in, Query::Property),
        expected_to_fail: *expected_to_fail,
    }
}

impl SourceFile {
    pub fn check(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        if !options.formula_files.is_empty() {
            return Err(Error::in_file(
                &self.path,
                "--formulas applies only to net files; use --formula or `property`",
            ));
        }
        let has_protocols = !self.protocols()?.is_empty() && options.formulas.is_empty();
        if !has_protocols && (self.options.channels.is_some() || self.options.channel_bound.is_some()) {
            return Err(Error::in_file(&self.path, "--channels and --channel-bound apply only to protocols"));
        }
        if has_protocols {
            return self.check_everything(options, budget);
        }
        if options.formulas.is_empty() {
            return self.answer(self.program()?.properties.iter().map(named).collect(), options, budget);
        }
        let more = colloquy_compiler::Options { formulas: &options.formulas, ..Default::default() };
        let mut extended = Self::compile(&self.path, self.sources[0].clone(), &self.options, more)?;
        extended.warnings.retain(|warning| !self.warnings.contains(warning));
        let formulas = options.formulas.iter().zip(&extended.program()?.formulas);
        let checks = formulas.map(|(text, question)| Named {
            name: text.clone(),
            query: Query::Property(question.clone()),
            expected_to_fail: false,
        });
        let report = extended.answer(checks.collect(), options, budget)?;
        Ok(CheckReport { warnings: extended.warnings, ..report })
    }

    /// The system, if there is one, and then each protocol.
    fn check_everything(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        let system = self.program.iter().filter(|_| self.options.protocol.is_none());
        let mut own: Vec<Named> = system.flat_map(|program| program.properties.iter().map(named)).collect();
        let mut names =
            [self.protocol_checks()?, own.iter().map(|check| check.name.as_str()).collect()].concat();
        crate::model::select(&mut names, |name| name, options.property.as_deref())?;
        own.retain(|check| options.property.as_ref().is_none_or(|wanted| *wanted == check.name));
        let mut report =
            if own.is_empty() { CheckReport::empty() } else { self.answer(own, options, budget)? };
        self.check_protocols(options, budget, &mut report)?;
        Ok(report)
    }

    fn answer(
        &self,
        mut checks: Vec<Named>,
        options: &CheckOptions,
        budget: &Budget,
    ) -> Result<CheckReport, Error> {
        crate::model::select(&mut checks, |check| &check.name, options.property.as_deref())?;
        let program = self.program()?;
        let queries: Vec<Query> = checks.iter().map(|check| check.query.clone()).collect();
        let mut checked = objects::check(&program.model, &program.initial, &queries, budget);
        let verdicts = std::mem::take(&mut checked.verdicts);
        let results = checks
            .into_iter()
            .zip(verdicts)
            .map(|(check, verdict)| self.result(program, check, verdict, &checked, budget));
        Ok(CheckReport {
            version: JSON_VERSION,
            results: results.collect(),
            search: Search::of(checked.explored),
            pump: None,
            warnings: Vec::new(),
        })
    }

    fn result(
        &self,
        program: &Program,
        check: Named,
        mut verdict: objects::Verdict,
        checked: &Checked,
        budget: &Budget,
    ) -> CheckResult {
        let (model, mut names) = (&program.model, Names::new(&program.model, &program.initial));
        let dropped = drop_trace_beyond(&mut verdict.answer, budget);
        let answer = verdict.answer.map_trace(|trace| {
            trace.map(|(instance, transition, step)| {
                let event = Narrator { file: self, model, names: &names }.event(&instance, transition, &step);
                step.created().for_each(|created| names.introduce(created));
                event
            })
        });
        let (narrator, mut notes) = (Narrator { file: self, model, names: &names }, Vec::from_iter(dropped));
        notes.extend(
            verdict
                .fault
                .iter()
                .map(|fault| format!("the property itself goes wrong: {}", narrator.fault(fault))),
        );
        if let Some(last) = verdict.last.filter(|_| {
            answer.trace().is_none_or(|trace| trace.loop_from.is_none_or(|from| from == trace.steps.len()))
        }) {
            notes.extend(last.fault.iter().map(|fault| narrator.fault(fault)));
            if matches!(check.query, Query::NoDeadlock) {
                notes.extend(
                    narrator.waiting(&last, Some(&verdict.stuck[..]).filter(|stuck| !stuck.is_empty())),
                );
            }
            notes.extend(narrator.state(&last));
        }
        if matches!(answer, Answer::Unknown { .. }) {
            notes.extend(checked.growth.iter().map(|growth| narrator.growth(growth)));
        }
        let mut assumes = Self::assumptions(program);
        if matches!(check.query, Query::Property(Question::Ltl(_))) {
            let text =
                "a transition or thread that stays enabled moves at some time, unless it is `unfair`".into();
            assumes.push(Assumption { kind: "fairness", text });
        }
        if let Some(fault) = checked.error.as_ref().filter(|_| !matches!(check.query, Query::NoErrors)) {
            assumes.push(Assumption {
                kind: "errors",
                text: format!("a run ends where it goes wrong, as at {}", narrator.fault(fault)),
            });
        }
        CheckResult {
            assumes,
            notes,
            expected_to_fail: check.expected_to_fail,
            ..CheckResult::new(check.name, answer)
        }
    }
}
