//! Checks a protocol: every way in which its projected roles can talk to each other.
//!
//! A search starts with every reduction that may apply, and starts again with fewer when it meets something
//! that one of them cannot vouch for. A counterexample is always replayed without any.

mod assessment;
mod conformance;
mod reduction;
mod search;
mod shapes;
mod witness;

use colloquy_model::kernel::Model;
use colloquy_model::protocol::{
    Channels, Delivery, Flow, Letter, Move, Options, Order, Participant, Protocol, RoleId, SiteId, Term,
    Trigger,
};
pub use conformance::{Breach, conformance};
use rustc_hash::FxHashSet;

use crate::{Budget, Census, Explored, Limit};
use search::Search;
use shapes::Symmetry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    NoDeadlock,
    NoOrphans,
    Faithful,
    CanFinish,
    NoErrors,
}

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub protocol: &'a Protocol,
    pub model: &'a Model,
    pub channels: Channels,
    pub bound: usize,
    pub reduce: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Counterexample {
    pub steps: Vec<Move>,
    /// Who then has work pending, and never moves again.
    pub stuck: Vec<Participant>,
    /// The letters that are never taken.
    pub orphans: Vec<Letter>,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Holds,
    Violated(Counterexample),
    Unknown(Limit),
}

/// What a search has come across, beside its verdicts.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    pub reached_bound: bool,
    pub reached_depth: bool,
    /// Some participants got so far ahead of others that `faithful` stopped comparing them.
    pub lost_track: bool,
    pub went_wrong: bool,
    pub fired: FxHashSet<SiteId>,
    /// Where a role still listens when all is over.
    listening: FxHashSet<Wait>,
    /// Where a role takes a message.
    served: FxHashSet<Wait>,
    /// The timers that are at some point all that the conversation waits for.
    pub only_timeouts: FxHashSet<SiteId>,
    /// Each kind of letter, with its ends as members of their roles.
    pub letters: FxHashSet<Letter>,
}

/// A role at a receive, with its view. Symmetry renames views, so a protocol with sets has none.
type Wait = (RoleId, SiteId, Option<Term>);

pub struct Checked {
    /// One for each check that was asked for.
    pub verdicts: Vec<Verdict>,
    pub explored: Explored,
    pub sightings: Sightings,
}

/// How a search goes about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Method {
    symmetry: Symmetry,
    reduces_order: bool,
    is_timed: bool,
    /// Whether the run of the protocol is followed, for `faithful`.
    follows: bool,
}

/// Why a search ends without having seen all that it needs.
enum Halt {
    Limit(Limit),
    Retry(Method),
}

impl From<Limit> for Halt {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl Check {
    pub const ALL: [Self; 5] =
        [Self::NoDeadlock, Self::NoOrphans, Self::Faithful, Self::CanFinish, Self::NoErrors];
}

impl Method {
    const PLAIN: Self =
        Self { symmetry: Symmetry::None, reduces_order: false, is_timed: false, follows: false };
}

impl Setup<'_> {
    pub fn options(&self, is_timed: bool) -> Options {
        Options { channels: self.channels, bound: self.bound, is_timed }
    }

    /// Whether messages on one channel can be taken in another order than their statements have.
    fn can_reorder(&self) -> bool {
        let forks = |part: &Flow| {
            matches!(part, Flow::Par { .. } | Flow::Some(..) | Flow::Spawn(..) | Flow::Guarded(..))
                || matches!(part, Flow::Each { member, body, .. } if self.protocol.any(body, |inner| {
                    inner.message(self.protocol).is_some_and(|own| ![own.from(), own.to()].contains(member))
                }))
                || part.message(self.protocol).is_some_and(|own| {
                    !own.late.is_empty() || self.protocol[own.send.site].delivery == Delivery::Delayed
                })
        };
        self.channels.order == Order::Unordered
            || self.protocol.flows().any(|flow| self.protocol.any(flow, forks))
    }

    /// With one timer, any order of events is possible in time.
    pub(crate) fn has_rival_timers(&self) -> bool {
        self.protocol.guarded.iter().filter(|block| matches!(block.trigger, Trigger::Timer(_))).count() > 1
    }
}

pub fn check(setup: Setup, checks: &[Check], budget: &Budget) -> Checked {
    let mut checked = search(setup, checks, budget, false);
    let is_open = |verdict: &Verdict| matches!(verdict, Verdict::Unknown(Limit::Violation));
    let is_broken = |(check, verdict): (&Check, &Verdict)| {
        *check == Check::Faithful && matches!(verdict, Verdict::Violated(_))
    };
    // Following the protocol's run costs much once it can be left, so the other checks go on without that.
    if checks.iter().zip(&checked.verdicts).any(is_broken) && checked.verdicts.iter().any(is_open) {
        let open = checks.iter().zip(&checked.verdicts).filter(|(_, verdict)| is_open(verdict));
        let rest = search(setup, &open.map(|(check, _)| *check).collect::<Vec<_>>(), budget, true);
        checked
            .verdicts
            .iter_mut()
            .filter(|verdict| is_open(verdict))
            .zip(rest.verdicts)
            .for_each(|(open, verdict)| *open = verdict);
        checked = Checked { verdicts: checked.verdicts, ..rest };
    }
    // A violation that could not be shown is no reason; what kept it from being shown is.
    if !checked.verdicts.iter().any(|verdict| matches!(verdict, Verdict::Violated(_)))
        && let Some(unshown) =
            checked.verdicts.iter().find(|own| matches!(own, Verdict::Unknown(_)) && !is_open(own)).cloned()
    {
        checked
            .verdicts
            .iter_mut()
            .filter(|verdict| is_open(verdict))
            .for_each(|open| *open = unshown.clone());
    }
    checked
}

fn search(setup: Setup, checks: &[Check], budget: &Budget, is_after_violation: bool) -> Checked {
    let mut method = Method { follows: checks.contains(&Check::Faithful), ..Method::PLAIN };
    if setup.reduce {
        (method.symmetry, method.reduces_order) = (Symmetry::of(&setup), true);
    }
    loop {
        match Search::new(setup, method, checks, budget).verdicts(is_after_violation) {
            Ok(checked) => return checked,
            Err(plainer) => method = plainer,
        }
    }
}

/// The sizes of the unreduced state space.
pub fn count(setup: Setup, budget: &Budget) -> (Census, Sightings) {
    Search::new(setup, Method::PLAIN, &[], budget).census()
}
