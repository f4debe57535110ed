//! The state-space report.

use colloquy::{AnalysisReport, Count, Invariant, Listing, Structure};

use super::{coverage, say, unboundedness};

/// A longer list is cut short; the JSON has all of it.
const MOST_LISTED: usize = 100;

fn row(text: &mut String, name: &str, value: Option<String>) {
    say!(text, "{name:<23} {}", value.as_deref().unwrap_or("unknown"));
}

fn count(count: &Option<Count>) -> Option<String> {
    count.as_ref().map(Count::to_string)
}

fn answer(answer: Option<bool>) -> Option<String> {
    answer.map(|yes| if yes { "yes" } else { "no" }.into())
}

fn names(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

pub fn analysis(report: &AnalysisReport, count_only: bool) -> String {
    let text = &mut String::new();
    row(text, "places", Some(report.places.to_string()));
    row(text, "transitions", Some(report.transitions.to_string()));
    row(text, "states", count(&report.states));
    row(text, "arcs", count(&report.arcs));
    row(text, "dead states", count(&report.dead_states));
    if !count_only {
        row(text, "dead transitions", report.dead_transitions.as_deref().map(names));
        row(text, "bounded", answer(report.bounded));
        row(text, "safe", answer(report.safe));
        row(text, "live", answer(report.live));
        row(text, "live ignoring dead", answer(report.live_ignoring_dead));
        row(text, "reversible", answer(report.reversible));
        row(text, "max tokens in place", count(&report.max_tokens_in_place));
        row(text, "max tokens in marking", count(&report.max_tokens_in_marking));
        bounds(text, report);
    }
    report.assumes.iter().for_each(|assumption| row(text, "assumes", Some(assumption.text.clone())));
    report.structure.iter().for_each(|found| structure(text, found));
    report.pump.iter().for_each(|pump| say!(text, "{}", unboundedness(pump)));
    report
        .reason
        .iter()
        .for_each(|reason| say!(text, "Incomplete: {reason}. {}", coverage(&report.search, false)));
    report.notes.iter().for_each(|note| say!(text, "  {note}"));
    std::mem::take(text)
}

/// One row for each bound, unless all places have the same one.
fn bounds(text: &mut String, report: &AnalysisReport) {
    let mut groups = std::collections::BTreeMap::<_, Vec<String>>::new();
    for (place, bound) in report.bounds.iter().flatten() {
        let bound = count(bound).unwrap_or("unknown".into());
        groups.entry((bound.parse().unwrap_or(u64::MAX), bound)).or_default().push(place.clone());
    }
    for ((_, bound), places) in groups.iter().filter(|_| groups.len() > 1) {
        let more = places
            .len()
            .checked_sub(MOST_LISTED + 1)
            .map_or(String::new(), |more| format!(" and {} more", more + 1));
        row(text, &format!("  bound {bound}"), Some(names(&places[..places.len().min(MOST_LISTED)]) + &more));
    }
}

fn structure(text: &mut String, structure: &Structure) {
    row(text, "structurally bounded", answer(structure.structurally_bounded));
    listing(text, "place invariants", &structure.place_invariants, invariant);
    listing(text, "transition invariants", &structure.transition_invariants, invariant);
    listing(text, "minimal siphons", &structure.siphons, |places| names(places));
    listing(text, "minimal traps", &structure.traps, |places| names(places));
}

fn listing<T>(text: &mut String, name: &str, listing: &Listing<T>, show: impl Fn(&T) -> String) {
    let size = listing.items.len();
    row(
        text,
        name,
        Some(if listing.complete {
            size.to_string()
        } else {
            format!("at least {size} (the list is cut short)")
        }),
    );
    listing.items.iter().take(MOST_LISTED).for_each(|item| say!(text, "  {}", show(item)));
    if size > MOST_LISTED {
        say!(text, "  ... {} more in --json", size - MOST_LISTED);
    }
}

fn invariant(invariant: &Invariant) -> String {
    let term = |(name, weight): (&String, &i64)| {
        if *weight == 1 { name.clone() } else { format!("{weight}*{name}") }
    };
    let sum = invariant.weights.iter().map(term).collect::<Vec<_>>().join(" + ");
    invariant.tokens.iter().fold(sum, |sum, tokens| format!("{sum} = {tokens}"))
}
