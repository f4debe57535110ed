//! `analyze` on a net file.

use colloquy_model::pt::{Net, PlaceId};
use colloquy_verify::portfolio::{self, Overview};
use colloquy_verify::{Bound, Budget, structural};

use super::NetFile;
use crate::{AnalysisReport, AnalyzeOptions, Count, Error, Invariant, Listing, StopReason, Structure};

impl NetFile {
    pub fn analyze(&self, options: &AnalyzeOptions, budget: &Budget) -> Result<AnalysisReport, Error> {
        let (net, engine) = (&self.net, options.engine.for_net(&self.net)?);
        // The structure comes first, so that a net too large to search still gets it.
        let structure = options.structure.then(|| structure(net, budget));
        let cut_short = budget.poll().err().filter(|_| options.structure).map(StopReason::of);
        let Overview { analysis, sizes } = portfolio::analyze(net, options.count_only, engine, budget);
        let transitions: Vec<&str> = match &net.folding {
            Some(folding) => folding.transitions.iter().map(|family| family.name.as_str()).collect(),
            None => net.transitions.iter().map(|transition| transition.name.as_str()).collect(),
        };
        let mut report = AnalysisReport::new(net.places.len(), &transitions, &analysis.census);
        report.transitions = net.transitions.len();
        sizes.into_iter().for_each(|sizes| report.set_sizes(sizes));
        report.net_arcs = Some(self.arcs);
        report.initial_tokens =
            Some(Count::of(net.places.iter().map(|place| u64::from(place.initial)).sum::<u64>()));
        (report.bounded, report.safe) = (analysis.bounded, analysis.safe);
        report.stable_places = analysis.stable_places.map(|places| names(net, &places));
        if let Some(folding) = &net.folding {
            (report.safe, report.stable_places) = if options.count_only {
                (None, None)
            } else {
                super::coloured::survey(net, folding, engine, budget)
            };
            let is_cut_short =
                !options.count_only && (report.safe.is_none() || report.stable_places.is_none());
            report.reason =
                report.reason.or(budget.poll().err().filter(|_| is_cut_short).map(StopReason::of));
        }
        report.pump = analysis.pump.as_ref().map(|pump| self.pump(pump));
        if !options.count_only {
            let places = net.places.iter().map(|place| place.name.as_str());
            report.set_bounds(places, &analysis.place_bounds, analysis.marking_bound);
        }
        if analysis.pump.is_some() {
            let infinite = || Some(Count::bound(Bound::Infinite));
            (report.states, report.arcs) = (infinite(), infinite());
            (report.max_tokens_in_place, report.max_tokens_in_marking) = (infinite(), infinite());
        }
        Ok(AnalysisReport {
            structure,
            assumes: self.assumes.clone(),
            reason: report.reason.or(cut_short),
            ..report
        })
    }
}

fn names(net: &Net, places: &[PlaceId]) -> Vec<String> {
    places.iter().map(|place| net[*place].name.clone()).collect()
}

fn listing<T, Shown>(found: structural::Listing<T>, show: impl Fn(T) -> Shown) -> Listing<Shown> {
    Listing { items: found.items.into_iter().map(show).collect(), complete: found.complete }
}

pub fn structure(net: &Net, budget: &Budget) -> Structure {
    let found = structural::Structure::of(net, budget);
    Structure {
        structurally_bounded: found.structurally_bounded,
        place_invariants: listing(found.place_invariants, |terms| Invariant {
            tokens: Some(Count::of(structural::weighted_tokens(net, terms.iter().copied()))),
            weights: terms.into_iter().map(|(place, weight)| (net[place].name.clone(), weight)).collect(),
        }),
        transition_invariants: listing(found.transition_invariants, |terms| Invariant {
            tokens: None,
            weights: terms
                .into_iter()
                .map(|(transition, weight)| (net[transition].name.clone(), weight))
                .collect(),
        }),
        siphons: listing(found.siphons, |places| names(net, &places)),
        traps: listing(found.traps, |places| names(net, &places)),
    }
}
