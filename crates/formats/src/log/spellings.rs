//! Notices a name that a log spells in two ways. Whether it means one thing or two, only its author knows.

use colloquy_model::meaning::{Datum, Meaning, Record, Rule, folded};
use compact_str::CompactString;
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::{Item, Sink};
use crate::{Problem, Result};

/// A longer log comes from programs, whose spellings show early. Looking on would cost a tenth of the speed.
const MOST_EVENTS: usize = 10_000;

#[derive(Default)]
pub struct Spellings {
    agents: Names,
    conversations: Names,
    /// For each number that a field has had, whether as a text, and the line.
    numbers: FxHashMap<i64, (bool, u64)>,
    /// The fields and numbers that rules compare, and whether as texts; each with the acts.
    in_rules: FxHashMap<(usize, i64, bool), Vec<CompactString>>,
    has_warned_of_numbers: bool,
    events: usize,
}

#[derive(Default)]
struct Names {
    /// The first spelling of each name, and its line.
    first: FxHashMap<CompactString, (CompactString, u64)>,
    has_warned: bool,
}

/// With whether it is written as a text.
fn number_in(value: &Datum) -> Option<(i64, bool)> {
    match value {
        Datum::Int(number) => Some((*number, false)),
        Datum::Text(text) if let Datum::Int(number) = Datum::name(text) => Some((number, true)),
        _ => None,
    }
}

impl Spellings {
    pub fn new(meaning: &Meaning) -> Self {
        let mut in_rules: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (act, field, value) in meaning.rules.iter().flat_map(Rule::equalities) {
            if let Some((number, is_text)) = number_in(value) {
                in_rules.entry((field, number, is_text)).or_default().push(folded(&meaning.acts[act]));
            }
        }
        Self { in_rules, ..Self::default() }
    }

    #[inline]
    pub fn check_fields(&mut self, record: &Record, names: &[String], sink: Sink) -> Result<()> {
        if self.events == MOST_EVENTS || self.has_warned_of_numbers {
            return Ok(());
        }
        for (field, (value, name)) in record.fields.iter().zip(names).enumerate() {
            let Some((number, is_text)) = number_in(value) else { continue };
            let (was_text, line) = *self.numbers.entry(number).or_insert((is_text, record.line));
            let rule_has = |as_text| {
                self.in_rules
                    .get(&(field, number, as_text))
                    .is_some_and(|acts| acts.contains(&folded(&record.act)))
            };
            let is_astray = rule_has(!is_text) && !rule_has(is_text);
            if is_astray || was_text != is_text && line != record.line {
                self.has_warned_of_numbers = true;
                let place = if is_astray { "a rule".into() } else { format!("line {line}") };
                let [now, then] = if is_text { ["a text", "a number"] } else { ["a number", "a text"] };
                let message = format!(
                    "{number} is {now} in `{name}` and {then} in {place}, and to a rule or a fact these differ"
                );
                return sink(Item::Warning(Problem { line: record.line as usize, message }));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn check(&mut self, line: u64, [from, to, conversation]: [&str; 3], sink: Sink) -> Result<()> {
        if self.events == MOST_EVENTS {
            return Ok(());
        }
        self.events += 1;
        let mut warn = |found: Option<String>| {
            found.map_or(Ok(()), |message| sink(Item::Warning(Problem { line: line as usize, message })))
        };
        warn(self.agents.note(from, line, "agents"))?;
        warn(self.agents.note(to, line, "agents"))?;
        warn(self.conversations.note(conversation, line, "conversations"))
    }
}

impl Names {
    /// A warning, for the first name that is spelt anew. `things` is what the names stand for.
    fn note(&mut self, name: &str, line: u64, things: &str) -> Option<String> {
        if self.has_warned || name.is_empty() {
            return None;
        }
        let plain = name.trim().trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect();
        let (first, first_line) = self.first.entry(plain).or_insert((name.into(), line));
        let warning = (*first != name).then(|| {
            format!(
                "`{name}` differs from `{first}` of line {first_line} only in letter case, Unicode form, outer spaces or a last period, but they are taken for two {things}"
            )
        });
        self.has_warned = warning.is_some();
        warning
    }
}
