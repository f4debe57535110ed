//! `check` by enumeration or by decision diagrams, whichever ends first.
//!
//! The enumeration has the reductions and the shortest traces, so it gets most of the time.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::check::{Checked, Setup, Verdict, enumerate};
use super::query::Query;
use super::sets::Sets;
use crate::portfolio::{Engine, is_final};
use crate::{Answer, Budget, Limit};

const HEAD_START: Duration = Duration::from_secs(1);
const PARTS: u32 = 10;

struct Rival<'a> {
    setup: Setup<'a>,
    queries: &'a [Query],
    sets: Sets<'a>,
    /// For as many queries as it has got through.
    verdicts: Vec<Option<Verdict>>,
    is_over: bool,
}

impl Rival<'_> {
    fn take_turn(&mut self, budget: &Budget) {
        let Self { setup, queries, sets, verdicts, is_over } = self;
        let outcome = sets.with_all(budget, |mut whole| {
            for query in &queries[verdicts.len()..] {
                let verdict = whole
                    .verdict(*setup, query)
                    .or_else(|limit| if is_final(limit) { Ok(None) } else { Err(limit) })?;
                verdicts.push(verdict.map(|own| Verdict { is_symbolic: true, ..own }));
            }
            Ok(())
        });
        *is_over = outcome.map_or_else(is_final, |()| true);
    }
}

fn limit_of(verdict: &Verdict) -> Option<Limit> {
    if let Answer::Unknown { limit, .. } = verdict.answer { Some(limit) } else { None }
}

pub fn check(setup: Setup, queries: &[Query], budget: &Budget) -> Checked {
    if setup.engine.within(budget) == Engine::Explicit {
        return enumerate(setup, queries, budget, &|| ());
    }
    let concerns = indexmap::IndexSet::<_>::from_iter(queries.iter().filter_map(Query::waiting));
    let sets =
        Sets::new(setup.model, setup.initial, setup.channel_bound, concerns.into_iter().collect(), budget);
    let rival = RefCell::new(Rival { setup, queries, sets, verdicts: Vec::new(), is_over: false });
    let own = Budget { is_needless: Default::default(), ..budget.clone() };
    let at_checkpoint = || {
        let mut rival = rival.borrow_mut();
        if let Some(turn) = rival.sets.due(HEAD_START, PARTS).filter(|_| !rival.is_over) {
            rival.take_turn(&turn);
            own.is_needless.store(rival.is_over && rival.verdicts.iter().any(Option::is_some), Relaxed);
        }
    };
    let mut checked = match setup.engine {
        Engine::Auto => enumerate(setup, queries, &own, &at_checkpoint),
        _ => Checked {
            verdicts: queries.iter().map(|_| Verdict::unknown(Limit::Interrupted)).collect(),
            ..Checked::default()
        },
    };
    let (mut rival, is_open) =
        (rival.into_inner(), |own: &Verdict| limit_of(own) == Some(Limit::Interrupted));
    let has_no_room = checked.verdicts.iter().any(|own| limit_of(own) == Some(Limit::Memory));
    if !rival.is_over && (has_no_room || setup.engine == Engine::Symbolic) {
        rival.take_turn(budget);
    }
    for (verdict, other) in
        checked.verdicts.iter_mut().zip(rival.verdicts).filter_map(|(own, other)| Some((own, other?)))
    {
        if limit_of(verdict).is_some() {
            *verdict = other;
            checked.reached_bound |= rival.sets.system().reached_bound.load(Relaxed);
            checked.error = checked.error.or_else(|| rival.sets.system().registry().least_error.clone());
        }
    }
    drop(rival.sets);
    let left = Vec::from_iter(
        queries.iter().zip(&checked.verdicts).filter(|(_, own)| is_open(own)).map(|(query, _)| query.clone()),
    );
    if left.is_empty() || budget.progress.is_interrupted() {
        return checked;
    }
    let again = enumerate(setup, &left, budget, &|| ());
    checked
        .verdicts
        .iter_mut()
        .filter(|own| is_open(own))
        .zip(again.verdicts)
        .for_each(|(own, found)| *own = found);
    Checked {
        verdicts: checked.verdicts,
        reached_bound: checked.reached_bound || again.reached_bound,
        error: checked.error.or(again.error),
        ..again
    }
}
