//! Finds events that two parts of a term both have.
//!
//! Such an event is the first part's alone until the second is reached, and after that either's. So it does not
//! commute with the step that reaches the second.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::effort::VISIT;
use super::term::Node;
use super::{Event, Kind, Participant, Term, Terms};

#[derive(Default)]
pub(super) struct Events {
    /// Without their contents.
    all: BTreeSet<Event>,
    /// A recursive call may have any.
    has_call: bool,
    /// The threads in it that nothing waits for.
    detached: Vec<Term>,
}

impl Events {
    fn is_empty(&self) -> bool {
        self.all.is_empty() && !self.has_call
    }
}

/// Which of a term's events are meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Among {
    All,
    /// All but timeouts, which are the same in whichever thread they come.
    Untimed,
    /// Those that it may still have when what follows has begun, such as a late receive.
    Lingering(Participant),
}

impl Terms<'_> {
    fn events(&mut self, whole: Term, among: Among) -> Arc<Events> {
        if let Some(known) = self.memos.events.get(&(whole, among)) {
            return known.clone();
        }
        let (mut found, mut seen, mut waiting) =
            (Events::default(), FxHashSet::default(), vec![(whole, among)]);
        while let Some((term, among)) = waiting.pop().filter(|_| self.toil(VISIT)) {
            let node = self.node(term);
            let among = match (&*node, among) {
                _ if !seen.insert((term, among)) => continue,
                (Node::Action(action), Among::Untimed) if action.event.kind == Kind::Timeout => continue,
                (Node::Action(action), Among::All | Among::Untimed) => {
                    found.all.insert(action.event.clone());
                    continue;
                }
                (Node::Call(_), _) => {
                    found.has_call = true;
                    continue;
                }
                (Node::Detached(thread), Among::All | Among::Lingering(_)) => {
                    found.detached.push(*thread);
                    Among::All
                }
                (Node::Star(_), Among::Lingering(_)) => Among::All,
                (Node::Alt(_), Among::Lingering(who)) if !self.needs_event(term, who) => Among::All,
                _ => among,
            };
            waiting.extend(node.children().into_iter().map(|child| (child, among)));
        }
        self.memos.events.entry((whole, among)).or_insert(found.into()).clone()
    }

    /// Whether it matters if `rest` is reached before or after a step of the part.
    pub(super) fn may_cross(&mut self, (part, among): (Term, Among), rest: Term) -> bool {
        self.have_lookalikes((part, among), (rest, Among::All))
            || self.events(part, among).detached.iter().any(|thread| self.have_race(&[rest, *thread]))
    }

    pub(super) fn have_lookalikes(&mut self, one: (Term, Among), other: (Term, Among)) -> bool {
        let [ones, others] = [one, other].map(|(term, among)| self.events(term, among));
        ones.has_call && !others.is_empty()
            || others.has_call && !ones.is_empty()
            || !ones.all.is_disjoint(&others.all)
    }
}
