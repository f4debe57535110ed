//! `check` on a system.

use colloquy_compiler::{Program, Property};
use colloquy_verify::Budget;
use colloquy_verify::objects::{self, Query, Setup};

use super::SourceFile;
use crate::report::JSON_VERSION;
use crate::{CheckOptions, CheckReport, Error, Search};

pub struct Named {
    pub name: String,
    pub query: Query,
    pub expected_to_fail: bool,
}

fn named(program: &Program) -> Vec<Named> {
    let query = |Property { name, question, .. }: &Property| match (question, name.as_str(), &program.society)
    {
        (Some(question), ..) => Query::Property(question.clone()),
        (None, "no_deadlock", _) => Query::NoDeadlock,
        (None, "no_orphans", Some(society)) => {
            Query::Duties { reported: society.misunderstood, port: society.unread }
        }
        (None, "conforms", Some(society)) => {
            Query::Duties { reported: society.breached, port: society.unmet }
        }
        (None, ..) => Query::NoErrors,
    };
    let named = |own: &Property| Named {
        name: own.name.clone(),
        query: query(own),
        expected_to_fail: own.expected_to_fail,
    };
    program.properties.iter().map(named).collect()
}

impl SourceFile {
    pub fn check(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        if !options.formula_files.is_empty() {
            return Err(Error::in_file(
                &self.path,
                "--formulas applies only to net files; use --formula or `property`",
            ));
        }
        let has_protocols = !self.protocols_to_check()?.is_empty() && options.formulas.is_empty();
        let has_agents = self.program.as_ref().is_some_and(|program| program.society.is_some());
        if !has_protocols
            && !has_agents
            && (self.options.channels.is_some() || self.options.channel_bound.is_some())
        {
            return Err(Error::in_file(
                &self.path,
                "--channels and --channel-bound apply only to protocols and agents",
            ));
        }
        if !has_protocols
            && self.options.channels.as_ref().is_some_and(|text| text.eq_ignore_ascii_case("all"))
        {
            return Err(Error::in_file(&self.path, "--channels all applies only to protocols"));
        }
        if has_protocols {
            return self.check_everything(options, budget);
        }
        if options.formulas.is_empty() {
            return self.answer(named(self.program()?), options, budget);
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
        let mut own: Vec<Named> = system.flat_map(named).collect();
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
        let Program { model, initial, .. } = program;
        let setup = Setup { model, initial, channel_bound: self.channel_bound(), reduce: !options.no_reduce };
        let mut checked = objects::check(setup, &queries, budget);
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
}
