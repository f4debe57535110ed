//! Finds a log's acts among a protocol's, and notices acts and fields that may be misspelt.

use std::collections::{BTreeMap, BTreeSet};

use colloquy_model::meaning::{Datum, Meaning, Record, Rule, folded};
use compact_str::CompactString;
use rustc_hash::FxHashMap;

/// A log with more kinds of act than this has something else in that column.
const MOST_REMEMBERED: usize = 10_000;

struct Spelling {
    act: Option<usize>,
    count: u64,
    first_line: u64,
    /// The fields that rules ask of it, and that it has never had.
    lacking: Vec<usize>,
}

#[derive(Default)]
pub struct Spellings(FxHashMap<CompactString, Spelling>);

/// `Release A` and `Release B` are two acts.
fn differ_by_a_label(left: &str, right: &str) -> bool {
    let stem = |name: &'_ str| {
        name.trim_end_matches(char::is_numeric)
            .rsplit_once([' ', '_', '-'])
            .filter(|(_, label)| label.len() <= 2)
            .map(|(stem, _)| folded(stem))
    };
    stem(left).is_some() && stem(left) == stem(right)
        || left.trim_end_matches(char::is_numeric) == right.trim_end_matches(char::is_numeric)
}

impl Spellings {
    pub fn find(&mut self, meaning: &Meaning, record: &Record) -> Option<usize> {
        let (name, is_absent) =
            (&record.act, |field: &usize| record.fields.get(*field).is_none_or(|own| *own == Datum::Absent));
        if let Some(known) = self.0.get_mut(name) {
            known.count += 1;
            if !known.lacking.is_empty() {
                known.lacking.retain(is_absent);
            }
            return known.act;
        }
        let act = meaning
            .acts
            .iter()
            .position(|own| own == name)
            .or_else(|| meaning.acts.iter().position(|own| folded(own) == folded(name)));
        if self.0.len() < MOST_REMEMBERED {
            let patterns = meaning.rules.iter().flat_map(Rule::patterns).filter(|own| Some(own.act) == act);
            let asked = BTreeSet::from_iter(patterns.flat_map(|own| &own.fields).map(|(field, _)| *field));
            let lacking = asked.into_iter().filter(is_absent).collect();
            self.0.insert(name.clone(), Spelling { act, count: 1, first_line: record.line, lacking });
        }
        act
    }

    pub fn has_met(&self, act: usize) -> bool {
        self.0.values().any(|own| own.act == Some(act))
    }

    pub fn warnings(&self, meaning: &Meaning) -> Vec<String> {
        let mut found = BTreeMap::new();
        for (name, spelling) in self.0.iter().filter(|(_, spelling)| spelling.act.is_none()) {
            let distance = |own: &&String| strsim::osa_distance(&folded(own), &folded(name));
            let is_near = |own: &&String| {
                name.len() <= 256 && distance(own) <= (own.len() / 4).min(2) && !differ_by_a_label(own, name)
            };
            if let Some(near) = meaning.acts.iter().filter(is_near).min_by_key(distance) {
                let Spelling { count, first_line, .. } = spelling;
                found.insert(first_line, format!("`{name}` (line {first_line}, {count} in all) is not an act of the protocol, but `{near}` is"));
            }
        }
        for (name, Spelling { count, first_line, lacking, .. }) in &self.0 {
            if let Some(field) = lacking.first().map(|own| &meaning.fields[*own]) {
                found.insert(first_line, format!("no `{name}` (line {first_line}, {count} in all) has the field `{field}`, which a rule asks of it; if that goes by another name, use --map {field}=NAME"));
            }
        }
        found.into_values().collect()
    }
}
