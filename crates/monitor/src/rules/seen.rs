//! Events as a rule remembers them: by the pattern that they have matched, and the values that this has bound.

use colloquy_model::meaning::{Datum, Expectation, Rule};
use serde::{Deserialize, Serialize};

use crate::observer::Values;

/// An event that matched a pattern. Slots number the body's patterns, and then the head's expectations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Seen {
    pub slot: usize,
    pub binding: Values,
    /// Which of an expectation's patterns it matched.
    pub pattern: usize,
    pub time: Option<i64>,
    /// If its event fits several patterns that use it up, all those matches, since they go together.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub kin: Box<[Seen]>,
}

pub fn unify(slot: &mut Datum, value: &Datum) -> bool {
    if *slot == Datum::Absent {
        *slot = value.clone();
    }
    *value == Datum::Absent || slot == value
}

/// Most bindings and keys have one value, for which `collect` is several times slower than this.
#[inline]
pub fn gathered<'v>(mut values: impl ExactSizeIterator<Item = &'v Datum>) -> Values {
    match values.len() {
        1 if let Some(only) = values.next() => Values::from_buf([only.clone()]),
        _ => values.cloned().collect(),
    }
}

pub fn joined(left: &Values, right: &Values) -> Option<Values> {
    let mut both = left.clone();
    both.iter_mut().zip(right).all(|(slot, value)| unify(slot, value)).then_some(both)
}

impl Seen {
    pub fn expectation<'r>(&self, rule: &'r Rule) -> Option<&'r Expectation> {
        rule.head.get(self.slot.checked_sub(rule.body.len())?)
    }

    pub fn key(&self, rule: &Rule) -> Values {
        gathered(rule.key.iter().map(|variable| &self.binding[*variable]))
    }

    /// Its time is kept only where that matters.
    pub fn as_remembered(&self, rule: &Rule) -> Self {
        let has_deadline = self.expectation(rule).is_some_and(|own| own.within.is_some());
        Self { time: self.time.filter(|_| has_deadline), ..self.clone() }
    }

    pub fn relate(matches: &mut [Self], rule: &Rule) {
        let is_once = |seen: &Self| seen.expectation(rule).is_some_and(|own| own.once);
        let kin: Box<[Self]> =
            matches.iter().filter(|own| is_once(own)).map(|own| own.as_remembered(rule)).collect();
        if kin.len() > 1 {
            matches.iter_mut().filter(|own| is_once(own)).for_each(|own| own.kin = kin.clone());
        }
    }

    /// Itself, and the other matches of its event.
    pub fn family(&self) -> Vec<Self> {
        let kin = self.kin.iter().map(|own| Self { kin: self.kin.clone(), ..own.clone() });
        if self.kin.is_empty() { vec![self.clone()] } else { kin.collect() }
    }

    /// When it can no longer matter.
    pub fn lifetime(&self, rule: &Rule) -> Option<i64> {
        Some(self.time?.saturating_add(self.expectation(rule)?.within?))
    }
}
