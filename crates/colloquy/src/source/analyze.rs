//! `analyze` on a system.

use colloquy_compiler::Program;
use colloquy_model::kernel::{Names, PlaceKind};
use colloquy_verify::{Bound, Budget, objects};
use indexmap::{IndexMap, IndexSet};

use super::SourceFile;
use super::narrator::Narrator;
use crate::{AnalysisReport, AnalyzeOptions, Error};

impl SourceFile {
    pub fn analyze(&self, options: &AnalyzeOptions, budget: &Budget) -> Result<AnalysisReport, Error> {
        let program @ Program { model, initial, usage, .. } = self.program()?;
        let structure = options
            .structure
            .then(|| self.unfolded(budget))
            .transpose()?
            .map(|net| crate::net::structure(&net, budget));
        let (mut places, mut transitions) = (IndexMap::new(), IndexSet::new());
        for (id, net) in usage.nets.iter().map(|id| (*id, &model[*id])) {
            transitions.extend(&net.transitions);
            for &place in net
                .places
                .iter()
                .filter(|place| matches!(model[**place].kind, PlaceKind::Bag | PlaceKind::Queue))
            {
                let owner = if id == model.system { String::new() } else { format!("{}.", net.name) };
                places.entry(place).or_insert(owner + &model[place].name);
            }
        }
        let (measured, transitions): (Vec<_>, Vec<_>) =
            (places.keys().copied().collect(), transitions.into_iter().collect());
        let setup = objects::Setup {
            model,
            initial,
            channel_bound: self.channel_bound(),
            reduce: false,
            engine: options.engine.inner(),
        };
        let mut found = objects::analyze(
            setup,
            &transitions,
            Some(&measured[..]).filter(|_| !options.count_only),
            budget,
        );
        let transitions: Vec<&str> =
            transitions.iter().map(|transition| model[*transition].name.as_str()).collect();
        let mut report = AnalysisReport::new(places.len(), &transitions, &found.census);
        found.sizes.into_iter().for_each(|sizes| report.set_sizes(sizes));
        if let Some(all) = found.bounds.pop() {
            report.set_bounds(places.values().map(String::as_str), &found.bounds, all);
            report.safe =
                found.bounds.iter().try_fold(true, |safe, bound| Some(safe && (*bound)? <= Bound::Finite(1)));
        }
        let narrator = Narrator { file: self, model, names: &Names::new(model, initial) };
        let notes = found
            .growth
            .iter()
            .filter(|_| report.reason.is_some())
            .map(|growth| narrator.growth(growth))
            .collect();
        Ok(AnalysisReport {
            structure,
            notes,
            assumes: self.assumptions(program, found.reached_bound),
            ..report
        })
    }
}
