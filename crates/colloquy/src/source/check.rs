//! `check` on a system.

use colloquy_compiler::{EFFECTIVE, Form, Options, Program, Property, Variation};
use colloquy_verify::objects::{self, Query, Setup};
use colloquy_verify::{Budget, Explored};

use super::SourceFile;
use crate::report::JSON_VERSION;
use crate::{CheckOptions, CheckReport, CheckResult, Error, Search};

pub struct Named {
    pub name: String,
    pub query: Query,
}

/// `None` if the check needs a system of its own.
fn query(program: &Program, Property { name, form, .. }: &Property) -> Option<Query> {
    Some(match (form, name.as_str(), &program.society) {
        (Form::Effects | Form::Refinement(_), ..) => return None,
        (Form::Formula(question), ..) => Query::Property(question.clone()),
        (Form::BuiltIn, "no_deadlock", _) => Query::NoDeadlock,
        (Form::BuiltIn, "no_orphans", Some(society)) => {
            Query::Duties { reported: society.misunderstood, port: society.unread }
        }
        (Form::BuiltIn, "conforms", Some(society)) => {
            Query::Duties { reported: society.breached, port: society.unmet }
        }
        (Form::BuiltIn, ..) => Query::NoErrors,
    })
}

/// The system's checks, with `effective` if that is asked for by name.
fn offered(program: &Program, wanted: Option<&str>) -> Vec<Property> {
    let has = |name: &str| program.properties.iter().any(|own| own.name == name);
    let is_asked = wanted == Some(EFFECTIVE)
        && !has(EFFECTIVE)
        && program.society.as_ref().is_some_and(|own| own.has_semantics);
    let effective = Property { name: EFFECTIVE.into(), form: Form::Effects, expected_to_fail: false };
    program.properties.iter().cloned().chain(is_asked.then_some(effective)).collect()
}

impl SourceFile {
    pub fn check(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        if !options.formula_files.is_empty() {
            return Err(Error::in_file(
                &self.path,
                "--formulas applies only to net files; use --formula or `property`",
            ));
        }
        if !options.formulas.is_empty() && (self.program.is_none() || self.options.protocol.is_some()) {
            let advice =
                "--formula is about a system or a net; in a protocol, write `property name: formula`";
            return Err(Error::in_file(&self.path, advice));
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
            return self.answer(offered(self.program()?, options.property.as_deref()), options, budget);
        }
        let mut extended = self.varied(Options { formulas: &options.formulas, ..Options::default() })?;
        extended.warnings.retain(|warning| !self.warnings.contains(warning));
        let formulas = options.formulas.iter().zip(&extended.program()?.formulas);
        let checks = formulas.map(|(text, question)| Property {
            name: text.clone(),
            form: Form::Formula(question.clone()),
            expected_to_fail: false,
        });
        let report = extended.answer(checks.collect(), options, budget)?;
        Ok(CheckReport { warnings: extended.warnings, ..report })
    }

    /// The system, if there is one, and then each protocol.
    fn check_everything(&self, options: &CheckOptions, budget: &Budget) -> Result<CheckReport, Error> {
        let system = self.program.iter().filter(|_| self.options.protocol.is_none());
        let mut own: Vec<Property> =
            system.flat_map(|program| offered(program, options.property.as_deref())).collect();
        let mut names =
            [self.protocol_checks()?, own.iter().map(|check| check.name.as_str()).collect()].concat();
        crate::model::select(&mut names, |name| name, options.property.as_deref())?;
        own.retain(|check| options.property.as_ref().is_none_or(|wanted| *wanted == check.name));
        let mut report =
            if own.is_empty() { CheckReport::empty() } else { self.answer(own, options, budget)? };
        self.check_protocols(options, budget, &mut report)?;
        Ok(report)
    }

    /// The checks that one search answers together.
    fn search(
        &self,
        checks: &[Property],
        options: &CheckOptions,
        budget: &Budget,
    ) -> Result<(Vec<CheckResult>, Explored), Error> {
        let program @ Program { model, initial, .. } = self.program()?;
        let named = |own: &Property| Some(Named { name: own.name.clone(), query: query(program, own)? });
        let checks: Vec<Named> = checks.iter().filter_map(named).collect();
        let queries: Vec<Query> = checks.iter().map(|check| check.query.clone()).collect();
        let setup = Setup {
            model,
            initial,
            channel_bound: self.channel_bound(),
            reduce: !options.no_reduce,
            engine: options.engine().inner(),
        };
        let mut checked = objects::check(setup, &queries, budget);
        let verdicts = checks.into_iter().zip(std::mem::take(&mut checked.verdicts));
        let results = verdicts.map(|(check, verdict)| self.result(program, check, verdict, &checked, budget));
        Ok((results.collect(), checked.explored))
    }

    /// The same file, with a system that watches any one message for its effect.
    pub(super) fn observed(&self) -> Result<Self, Error> {
        self.varied(Options { variation: Variation::Effects, ..Options::default() })
    }

    fn effects(&self, options: &CheckOptions, budget: &Budget) -> Result<(CheckResult, Explored), Error> {
        let observed = self.observed()?;
        let mut checks = observed.program()?.properties.clone();
        checks.retain(|check| check.name == EFFECTIVE);
        observed.search(&checks, options, budget).map(|(mut results, explored)| (results.remove(0), explored))
    }

    fn answer(
        &self,
        mut checks: Vec<Property>,
        options: &CheckOptions,
        budget: &Budget,
    ) -> Result<CheckReport, Error> {
        crate::model::select(&mut checks, |check| &check.name, options.property.as_deref())?;
        let (together, explored) = self.search(&checks, options, budget)?;
        let (mut results, mut searches) = (Vec::new(), Vec::new());
        let mut together = together.into_iter();
        for Property { name, form, expected_to_fail } in checks {
            let (result, apart) = match &form {
                Form::Effects => self.effects(options, budget)?,
                Form::Refinement(sides) => self.refinement(&name, sides, budget)?,
                _ => (together.next().expect("each has a verdict"), explored),
            };
            searches.push(apart);
            results.push(CheckResult { expected_to_fail, ..result });
        }
        let largest = searches
            .into_iter()
            .max_by_key(|explored| (explored.depth > 0, explored.states))
            .unwrap_or_default();
        Ok(CheckReport {
            version: JSON_VERSION,
            results,
            search: Search::of(largest),
            pump: None,
            warnings: Vec::new(),
        })
    }
}
