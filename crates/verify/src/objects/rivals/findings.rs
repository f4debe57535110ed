//! What the enumeration's rivals have found.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::Fault;

use super::limit_of;
use crate::Answer;
use crate::objects::system::ObjectSystem;
use crate::objects::{Checked, Query, Setup, Verdict};

pub struct Finding {
    pub verdict: Verdict,
    /// As in [`Checked`].
    pub error: Option<Fault>,
    pub reached_bound: bool,
}

pub struct Findings<'a> {
    pub setup: Setup<'a>,
    pub queries: &'a [Query],
    found: Vec<Option<Finding>>,
    is_wanted: Vec<bool>,
}

impl<'a> Findings<'a> {
    pub fn new(setup: Setup<'a>, queries: &'a [Query]) -> Self {
        Self {
            setup,
            queries,
            found: queries.iter().map(|_| None).collect(),
            is_wanted: vec![true; queries.len()],
        }
    }

    pub fn open(&self) -> Vec<(usize, &'a Query)> {
        self.queries
            .iter()
            .enumerate()
            .filter(|(at, _)| self.is_wanted[*at] && self.found[*at].is_none())
            .collect()
    }

    pub fn keep_open(&mut self, is_wanted: impl Fn(usize) -> bool) {
        self.is_wanted = (0..self.queries.len()).map(is_wanted).collect();
    }

    pub fn post(&mut self, query: usize, finding: Finding) {
        self.found[query].get_or_insert(finding);
    }

    /// For each query, whether it needs no more search.
    pub fn answered(&self, wants_shortest_traces: bool) -> Vec<bool> {
        let has_run = |answer: &Answer<_>| answer.truth() == Some(false) || answer.trace().is_some();
        let is_enough = |own: &Finding| !(wants_shortest_traces && has_run(&own.verdict.answer));
        self.found.iter().map(|own| own.as_ref().is_some_and(is_enough)).collect()
    }

    /// Fills in what is unknown.
    pub fn complete(self, mut checked: Checked) -> Checked {
        for (verdict, found) in checked.verdicts.iter_mut().zip(self.found) {
            if let Some(found) = found.filter(|_| limit_of(verdict).is_some()) {
                *verdict = found.verdict;
                checked.reached_bound |= found.reached_bound;
                checked.error = checked.error.or(found.error);
            }
        }
        checked
    }
}

impl Finding {
    /// With what that system has met on the way.
    pub fn by(system: &ObjectSystem, verdict: Verdict) -> Self {
        Self {
            verdict,
            error: system.registry().least_error.clone(),
            reached_bound: system.reached_bound.load(Relaxed),
        }
    }
}
