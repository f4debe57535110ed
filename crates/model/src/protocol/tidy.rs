//! Deals at once with the passive atoms that a participant has reached, so that equal situations are equal terms.

use super::pass::{Walk, enter};
use super::term::{Node, Store};
use super::{Participant, Term, Terms};

impl Walk<'_, '_> {
    /// The tidied term, and whether the participant is through it. Inside a choice, the store must not change.
    fn tidy(&mut self, term: Term, store: &mut Store, is_certain: bool) -> (Term, bool) {
        let (facts, bit) = (self.terms.facts(term), self.who.bit());
        let is_silent = facts.blocked & bit == 0;
        if facts.passive & bit == 0 {
            return (term, is_silent && facts.jumps.is_empty() && !facts.may_fail);
        }
        if is_silent && facts.jumps.is_empty() && !facts.may_fail {
            (self.is_provisional, self.fault) = (false, None);
            let noted = (self.terms.threads_have_branched, self.terms.threads_have_raced);
            let mut passages = self.pass(term, store);
            (self.terms.threads_have_branched, self.terms.threads_have_raced) = noted;
            match &mut passages[..] {
                _ if self.is_provisional || self.fault.is_some() => {}
                [] => return (Term::FAIL, false),
                [only] if is_certain || only.store == *store => {
                    *store = std::mem::take(&mut only.store);
                    return (only.residue, true);
                }
                _ => {}
            }
        }
        let node = self.terms.node(term);
        match &*node {
            Node::Seq(first, rest) => {
                let (first, is_through) = self.tidy(*first, store, is_certain);
                let (rest, is_through) =
                    if is_through { self.tidy(*rest, store, is_certain) } else { (*rest, false) };
                (self.terms.seq(first, rest), is_through)
            }
            Node::Scope(var, own, body) => {
                let (mut inner, hidden) = enter(store, *var, own);
                let (body, is_through) = self.tidy(*body, &mut inner, is_certain);
                let scope;
                (*store, scope) = self.leave(&inner, *var, &hidden, body);
                (scope, is_through)
            }
            Node::Alt(_) | Node::Par(_) | Node::Each(_) | Node::Catch(..) => {
                let is_certain = is_certain && !matches!(*node, Node::Alt(_));
                let parts = node.children().into_iter().map(|part| self.tidy(part, store, is_certain));
                let (parts, through): (Vec<Term>, Vec<bool>) = parts.unzip();
                (self.terms.rebuilt(&node, &parts), !through.contains(&false))
            }
            _ => (term, false),
        }
    }
}

impl Terms<'_> {
    pub fn tidied(&mut self, mut term: Term, participants: &[Participant]) -> Term {
        loop {
            let before = term;
            for who in participants {
                if self.facts(term).passive & who.bit() != 0 {
                    let known = self.memos.tidied.get(&(term, *who)).copied();
                    let tidy =
                        known.unwrap_or_else(|| Walk::new(self, *who).tidy(term, &mut Store::new(), true).0);
                    self.memos.tidied.insert((term, *who), tidy);
                    term = tidy;
                }
            }
            if term == before {
                return term;
            }
        }
    }
}
