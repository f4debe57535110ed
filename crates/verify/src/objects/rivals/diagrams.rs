//! Decision diagrams as a rival of the enumeration.

use indexmap::IndexSet;

use super::Player;
use super::findings::{Finding, Findings};
use crate::Budget;
use crate::objects::sets::Sets;
use crate::objects::{Query, Setup, Verdict};
use crate::portfolio::{Technique, is_final};

pub struct Diagrams<'a> {
    sets: Sets<'a>,
    /// The queries before this one have had their answer, or cannot have one.
    next: usize,
}

impl<'a> Diagrams<'a> {
    pub fn new(setup: Setup<'a>, queries: &[Query], budget: &Budget) -> Self {
        let concerns =
            IndexSet::<_>::from_iter(queries.iter().filter_map(Query::waiting)).into_iter().collect();
        Self { sets: Sets::new(setup.model, setup.initial, setup.channel_bound, concerns, budget), next: 0 }
    }
}

impl Player<'_> for Diagrams<'_> {
    fn take_turn(&mut self, findings: &mut Findings, budget: &Budget) -> bool {
        let (mut open, mut verdicts) = (findings.open(), Vec::new());
        open.retain(|(at, _)| *at >= self.next);
        if open.is_empty() {
            return false;
        }
        let outcome = self.sets.with_all(budget, |mut whole| {
            for (at, query) in open {
                let verdict = whole.verdict(findings.setup, query);
                let verdict = verdict.or_else(|limit| if is_final(limit) { Ok(None) } else { Err(limit) })?;
                verdicts.extend(verdict.map(|own| (at, Verdict { technique: Technique::Symbolic, ..own })));
                self.next = at + 1;
            }
            Ok(())
        });
        verdicts
            .into_iter()
            .for_each(|(at, verdict)| findings.post(at, Finding::by(self.sets.system(), verdict)));
        outcome.is_err_and(|limit| !is_final(limit))
    }
}
