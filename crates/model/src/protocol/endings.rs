//! Ends a role, or one of its threads, that is free to say no more.
//!
//! A term takes an empty branch only with the next event after it. Beside a loop that event may never come, and what
//! the other branch says would seem to stay possible for ever.

use super::derive::{Derivation, Wanted};
use super::pass::{IDLE, Walk, enter};
use super::term::{Node, Store};
use super::{Kind, Participant, Stage, State, Status, Term, Terms, View};

impl Terms<'_> {
    /// Whether the role can speak in the term, and whether it listens there.
    fn doings(&mut self, term: Term, who: Participant, store: &Store) -> (bool, bool) {
        let mut derivation = Derivation::new(self, who, Wanted::Any(&[], &|_| true));
        (!derivation.derive(term, store).is_empty(), !derivation.waits.is_empty())
    }

    /// What is left of a thread that could speak, if it ends instead. One that listens, or waits for an alarm, cannot.
    fn ended(&mut self, thread: Term, who: Participant, store: &Store) -> Option<Term> {
        (self.doings(thread, who, store) == (true, false)).then_some(())?;
        let mut walk = Walk::new(self, who);
        walk.is_finishing = true;
        let mut passages = walk.pass(thread, store).into_iter();
        let through = passages.find(|own| own.exit.is_none_or(|exit| exit == IDLE) && own.store == *store)?;
        (!walk.is_provisional && walk.fault.is_none() && through.residue != thread).then_some(through.residue)
    }

    /// The term with each one of its threads ended.
    fn shortened(&mut self, term: Term, who: Participant, store: &Store) -> Vec<Term> {
        let node = self.node(term);
        let (mut parts, mut found) = (node.children(), Vec::new());
        let (reached, store) = match &*node {
            Node::Seq(first, _) if self.facts(*first).blocked & who.bit() != 0 => (1, store.clone()),
            Node::Scope(var, own, _) => (1, enter(store, *var, own).0),
            Node::Star(_) | Node::Forever(_) => (0, Store::new()),
            // What has ended in one option could still be said in another, and would then choose that.
            Node::Alt(_) if parts.iter().filter(|own| self.doings(**own, who, store).0).count() > 1 => {
                (0, Store::new())
            }
            _ => (parts.len(), store.clone()),
        };
        for position in 0..reached {
            let part = parts[position];
            let mut ways = self.shortened(part, who, &store);
            if let (Node::Par(_) | Node::Each(_) | Node::Detached(_), _) | (Node::Seq(..), 1) =
                (&*node, position)
            {
                ways.extend(self.ended(part, who, &store));
            }
            for way in ways {
                parts[position] = way;
                found.push(self.rebuilt(&node, &parts));
            }
            parts[position] = part;
        }
        found
    }
}

impl Stage<'_> {
    /// The states in which one role has stopped speaking, or has ended one of its threads.
    pub fn endings(&mut self, state: &State) -> Vec<State> {
        let mut found = Vec::new();
        for (position, view) in state.views.iter().enumerate().filter(|(_, own)| own.status == Status::Active)
        {
            let moves = self.moves(state, view.who);
            if moves.outlook.offers.iter().all(|offer| offer.event.kind == Kind::Receive) {
                continue;
            }
            let mut ends =
                Vec::from_iter(self.may_stop(view).then_some(View { status: Status::Resting, ..*view }));
            for term in self.terms.shortened(view.term, view.who, &Store::new()) {
                ends.push(View { term: self.terms.tidied(term, &[view.who]), ..*view });
            }
            for end in ends.into_iter().filter(|end| end != view && end.term != Term::FAIL) {
                let mut next = state.clone();
                next.views[position] = end;
                found.push(next);
            }
        }
        found
    }
}
