//! `check` by enumeration, with the other techniques beside it.
//!
//! The enumeration has the reductions and the shortest traces, so it gets most of the time, and its verdicts come first.

mod diagrams;
mod findings;
mod net;
mod scout;

use std::cell::{LazyCell, RefCell};
use std::time::{Duration, Instant};

use diagrams::Diagrams;
use findings::Findings;
use net::Unfolded;
use scout::Scout;

use super::check::{Checked, Setup, Verdict, enumerate};
use super::query::Query;
use super::share::Share;
use super::system::ObjectSystem;
use crate::portfolio::{Engine, take_turns};
use crate::{Answer, Budget, Limit};

const HEAD_START: Duration = Duration::from_secs(1);
/// Without a time limit, the enumeration goes on for so long in the hope of a shortest trace.
const PATIENCE: Duration = Duration::from_secs(4);
/// It leaves one part in so many of a time limit to the others, since its checkpoints can be far apart.
const LAST_PART: u32 = 8;
/// After it has given up, the others' rounds grow to this, or to the time that it has had.
const LAST_ROUND: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    /// All the techniques for nets, if the model unfolds to one.
    Net,
    /// Random walks, and CTL on the fly.
    Scout,
    Diagrams,
}

trait Player<'m> {
    /// Whether another turn could help.
    fn take_turn(&mut self, findings: &mut Findings<'m>, budget: &Budget) -> bool;
}

/// Those whose next turn could help.
type Seats<'a, 'm> = Vec<(Rival, Share, Box<dyn Player<'m> + 'a>)>;

fn with_seats<'m, T>(
    setup: Setup<'m>,
    queries: &[Query],
    budget: &Budget,
    work: impl FnOnce(Seats<'_, 'm>) -> T,
) -> T {
    let system = LazyCell::new(|| ObjectSystem::new(setup.model, setup.initial, setup.channel_bound, budget));
    let (system, share) = (|| &*system, |parts| Share::new(HEAD_START, parts));
    work(vec![
        (Rival::Net, share(5), Box::new(Unfolded::default())),
        (Rival::Scout, share(30), Box::new(Scout::new(&system))),
        (Rival::Diagrams, share(10), Box::new(Diagrams::new(setup, queries, budget))),
    ])
}

fn limit_of(verdict: &Verdict) -> Option<Limit> {
    if let Answer::Unknown { limit, .. } = verdict.answer { Some(limit) } else { None }
}

/// One technique alone. What it cannot tell is unknown, as if interrupted.
pub fn check_by(rival: Rival, setup: Setup, queries: &[Query], budget: &Budget) -> Checked {
    let mut findings = Findings::new(setup, queries);
    with_seats(setup, queries, budget, |mut seats| {
        seats.retain(|(own, ..)| *own == rival);
        seats[0].2.take_turn(&mut findings, budget)
    });
    let verdicts = queries.iter().map(|_| Verdict::unknown(Limit::Interrupted)).collect();
    findings.complete(Checked { verdicts, ..Checked::default() })
}

/// What diagrams cannot tell is enumerated.
fn check_symbolically(setup: Setup, queries: &[Query], budget: &Budget) -> Checked {
    let mut checked = check_by(Rival::Diagrams, setup, queries, budget);
    let open = checked.verdicts.iter_mut().zip(queries.iter().cloned());
    let (open, left): (Vec<_>, Vec<_>) =
        open.filter(|(own, _)| limit_of(own) == Some(Limit::Interrupted)).unzip();
    if left.is_empty() || budget.progress.is_interrupted() {
        return checked;
    }
    let again = enumerate(setup, &left, budget, &Vec::new);
    open.into_iter().zip(again.verdicts).for_each(|(own, found)| *own = found);
    Checked {
        verdicts: checked.verdicts,
        reached_bound: checked.reached_bound || again.reached_bound,
        error: checked.error.or(again.error),
        ..again
    }
}

fn enumerate_beside<'m>(seats: &mut Seats<'_, 'm>, findings: &mut Findings<'m>, budget: &Budget) -> Checked {
    let (started, setup, queries) = (Instant::now(), findings.setup, findings.queries);
    let table = RefCell::new((seats, findings));
    let at_checkpoint = || {
        let (seats, findings) = &mut *table.borrow_mut();
        seats.retain_mut(|(_, share, player)| {
            let mut goes_on = true;
            share.take_turn(budget, |turn| {
                goes_on = findings.open().is_empty() || player.take_turn(findings, turn)
            });
            goes_on
        });
        findings.answered(budget.deadline.is_none() && started.elapsed() < PATIENCE)
    };
    let deadline = budget.deadline.map(|end| end - end.saturating_duration_since(started) / LAST_PART);
    enumerate(setup, queries, &Budget { deadline, ..budget.clone() }, &at_checkpoint)
}

pub fn check(setup: Setup, queries: &[Query], budget: &Budget) -> Checked {
    match setup.engine.within(budget) {
        Engine::Explicit => enumerate(setup, queries, budget, &Vec::new),
        Engine::Symbolic => check_symbolically(setup, queries, budget),
        Engine::Auto => with_seats(setup, queries, budget, |mut seats| {
            let (started, mut findings) = (Instant::now(), Findings::new(setup, queries));
            let checked = enumerate_beside(&mut seats, &mut findings, budget);
            let limits = Vec::from_iter(checked.verdicts.iter().map(limit_of));
            findings
                .keep_open(|at| matches!(limits[at], Some(Limit::Time | Limit::Memory | Limit::Unbounded)));
            let last = LAST_ROUND.max(started.elapsed() / 2);
            take_turns(budget, |time| {
                let time_each = time / seats.len().max(1) as u32;
                seats.retain_mut(|(.., player)| {
                    !findings.open().is_empty() && player.take_turn(&mut findings, &budget.slice(time_each))
                });
                !seats.is_empty() && (budget.deadline.is_some() || time < last)
            });
            seats.retain(|(rival, ..)| *rival == Rival::Diagrams && limits.contains(&Some(Limit::Memory)));
            seats.iter_mut().for_each(|(.., player)| _ = player.take_turn(&mut findings, budget));
            findings.complete(checked)
        }),
    }
}
