//! What a term may ever read, write, bind, send or take.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::effort::{KEPT, VISIT};
use super::term::{FlagUse, Node, Slot};
use super::{ActId, Action, Group, Kind, Name, Operand, Participant, Term, Terms, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    /// A name that is used before it is bound.
    Free(Participant, Name),
    Binds(Participant, Name),
    Reads(Slot),
    Writes(Slot),
    /// Read in passing; also listed as read.
    Tests(Slot),
    /// Written in passing.
    Marks(Slot),
    Sends {
        from: Participant,
        to: Participant,
    },
    Takes {
        from: Participant,
        to: Participant,
        act: ActId,
    },
    /// A local step, or a timer.
    Does(Participant, ActId),
    /// A recursive call, which may do anything.
    Unknown,
}

/// Ascending.
#[derive(Clone, Default)]
pub(super) struct Uses(Arc<[Use]>);

/// A list longer than this takes far more memory than its term.
const SHORT: usize = 32;

/// The uses that have been worked out.
#[derive(Default)]
pub(super) struct KnownUses {
    short: FxHashMap<Term, Uses>,
    /// The long lists that have been needed since the last thinning, and before it.
    recent: FxHashMap<Term, Uses>,
    older: FxHashMap<Term, Uses>,
    /// The length of all long lists that have been made since then.
    bulk: usize,
}

impl KnownUses {
    /// A few megabytes.
    const ALLOWED_BULK: usize = 1 << 17;

    fn get(&mut self, term: Term) -> Option<Uses> {
        if let Some(known) = self.short.get(&term).or_else(|| self.recent.get(&term)) {
            return Some(known.clone());
        }
        let known = self.older.remove(&term)?;
        Some(self.recent.entry(term).or_insert(known).clone())
    }

    fn note(&mut self, term: Term, uses: Vec<Use>) -> Uses {
        let is_short = uses.len() <= SHORT;
        self.bulk += if is_short { 0 } else { uses.len() };
        if is_short { &mut self.short } else { &mut self.recent }
            .entry(term)
            .or_insert(Uses(uses.into()))
            .clone()
    }

    /// Between the many walks of a question, forgets the long lists that are no longer needed.
    pub fn thin_out(&mut self) {
        if self.bulk > Self::ALLOWED_BULK {
            (self.older, self.bulk) = (std::mem::take(&mut self.recent), 0);
        }
    }
}

impl Use {
    pub fn slot(&self) -> Option<Slot> {
        if let Self::Reads(slot) | Self::Tests(slot) | Self::Writes(slot) | Self::Marks(slot) = self {
            Some(*slot)
        } else {
            None
        }
    }
}

impl Uses {
    pub fn has(&self, wanted: &Use) -> bool {
        self.0.binary_search(wanted).is_ok()
    }

    /// Whether it has the use, or may have.
    pub fn contains(&self, wanted: &Use) -> bool {
        self.has(wanted) || self.0.last() == Some(&Use::Unknown)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Use> {
        self.0.iter()
    }
}

fn of_group(owner: Participant, group: &Group, listed: &[Participant], uses: &mut Vec<Use>) {
    group.for_each_leaf(&mut |leaf| {
        if let Group::Flagged(var) = *leaf {
            uses.extend(listed.iter().map(|&subject| Use::Reads(Slot { var, owner, subject })));
        }
    });
}

fn of_operand(owner: Participant, operand: &Operand, uses: &mut Vec<Use>) {
    operand.for_each_leaf(&mut |leaf| match *leaf {
        Operand::Name(name) if !uses.contains(&Use::Binds(owner, name)) => uses.push(Use::Free(owner, name)),
        Operand::Variable(var) => uses.push(Use::Reads(Slot { var, owner, subject: owner })),
        Operand::Among(ref group, member) => of_group(owner, group, &[member], uses),
        Operand::Members(ref group, ref listed) => of_group(owner, group, listed, uses),
        _ => {}
    });
}

fn of_action(action: &Action) -> Vec<Use> {
    let (owner, act) = (action.event.who, action.event.act);
    let mut uses = vec![match (action.event.kind, action.event.peer()) {
        (Kind::Send, Some(to)) => Use::Sends { from: owner, to },
        (_, Some(from)) => Use::Takes { from, to: owner, act },
        _ => Use::Does(owner, act),
    }];
    Work::edit(&mut action.work.clone(), &mut |work| {
        let binder = if let Work::Post(receiver, _) = work { *receiver } else { owner };
        let (name, operand) = work.parts();
        operand.into_iter().for_each(|operand| of_operand(owner, operand, &mut uses));
        uses.extend(name.map(|name| Use::Binds(binder, *name)));
        match *work {
            Work::Set(var, _) => uses.push(Use::Writes(Slot { var, owner, subject: owner })),
            Work::Gather(var, ref group, ref listed) => {
                of_group(owner, group, listed, &mut uses);
                uses.extend(listed.iter().map(|&subject| Use::Writes(Slot { var, owner, subject })));
            }
            _ => {}
        }
    });
    uses
}

impl Terms<'_> {
    pub(super) fn uses(&mut self, term: Term) -> Uses {
        if let Some(known) = self.memos.uses.get(term) {
            return known;
        }
        let (node, mut uses) = (self.node(term), Vec::new());
        match &*node {
            _ if !self.toil(VISIT) => {}
            Node::Action(action) => uses = of_action(action),
            Node::Assume(who, condition) => of_operand(*who, condition, &mut uses),
            Node::Flag(slot, FlagUse::Test(_)) => uses.extend([Use::Reads(*slot), Use::Tests(*slot)]),
            Node::Flag(slot, FlagUse::Infer(_)) => {
                uses.extend([Use::Reads(*slot), Use::Tests(*slot), Use::Marks(*slot)])
            }
            Node::Flag(slot, _) => uses.push(Use::Marks(*slot)),
            Node::Seq(first, rest) => {
                let (first, rest) = (self.uses(*first), self.uses(*rest));
                let is_bound =
                    |used: &Use| matches!(*used, Use::Free(who, name) if first.has(&Use::Binds(who, name)));
                uses.reserve(first.0.len() + rest.0.len());
                uses.extend_from_slice(&first.0);
                uses.extend(rest.iter().filter(|used| !is_bound(used)));
            }
            Node::Scope(var, _, body) => {
                uses = self.uses(*body).0.to_vec();
                uses.retain(|used| used.slot().is_none_or(|slot| slot.var != *var));
            }
            Node::Call(call) => {
                call.arguments.iter().for_each(|(who, _, operand)| of_operand(*who, operand, &mut uses));
                uses.extend(call.outer_uses(self));
                uses.push(Use::Unknown);
            }
            _ => node.children().into_iter().for_each(|child| uses.extend_from_slice(&self.uses(child).0)),
        }
        self.toil(size_of_val(&uses[..]) * KEPT);
        uses.sort();
        uses.dedup();
        self.memos.uses.note(term, uses)
    }

    /// Whether one of the threads deals in passing with a flag that another can change or read.
    pub(super) fn have_race(&mut self, threads: &[Term]) -> bool {
        let all: Vec<Uses> = threads.iter().map(|thread| self.uses(*thread)).collect();
        let races = |own: &Uses, other: &Uses| {
            own.iter().any(|used| match *used {
                Use::Tests(slot) => other.contains(&Use::Writes(slot)),
                Use::Marks(slot) => other.contains(&Use::Reads(slot)) || other.has(&Use::Marks(slot)),
                _ => false,
            })
        };
        (0..all.len()).any(|own| (0..all.len()).any(|other| own != other && races(&all[own], &all[other])))
    }

    /// False only if the term can never send on this channel.
    pub fn may_send(&mut self, term: Term, from: Participant, to: Participant) -> bool {
        self.uses(term).contains(&Use::Sends { from, to })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_forgotten_unless_they_are_still_needed() {
        let (mut known, needed) = (KnownUses::default(), Term::new(1));
        known.note(Term::SKIP, vec![Use::Unknown; SHORT]);
        for at in 1..=1000 {
            known.note(Term::new(at), vec![Use::Unknown; KnownUses::ALLOWED_BULK / 100]);
            assert!(known.get(needed).is_some());
            known.thin_out();
        }
        assert!(known.get(Term::SKIP).is_some() && known.get(Term::new(2)).is_none());
        assert!(known.recent.len() + known.older.len() < 210);
    }
}
