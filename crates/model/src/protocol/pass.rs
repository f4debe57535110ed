//! The ways in which a participant can get through a term without an event of its own.
//!
//! Each leaves a residue: what the others, and its own detached threads, still have to do there.

use super::interruption::ABANDONED;
use super::substitute::MOST_SILENT_CALLS;
use super::term::{FlagUse, Node, Pending, Slot, Store};
use super::uses::Use;
use super::{Label, Participant, Term, Terms, VarId};
use crate::kernel::{Fault, Value};

/// Leaves a detached thread that is only armed, or an endless loop that needs nothing of the participant.
pub(super) const IDLE: Label = Label(u32::MAX);

#[derive(Clone)]
pub(super) struct Passage {
    /// `None` for the term's end.
    pub exit: Option<Label>,
    pub store: Store,
    /// It has no jumps of its own.
    pub residue: Term,
}

/// One participant's walk over a term.
pub(super) struct Walk<'t, 'a> {
    pub terms: &'t mut Terms<'a>,
    pub who: Participant,
    /// Detached threads must be through as well.
    pub is_finishing: bool,
    /// Any loop without a way out may be left between two rounds.
    is_serving: bool,
    /// So may a recursion without a way out, and a loop whose block may have been given up unseen.
    is_pausing: bool,
    /// Whether the walk has relied on an alarm that may yet be raised.
    pub is_provisional: bool,

    /// A condition on the way that cannot be worked out.
    pub fault: Option<Fault>,
    calls: Vec<Term>,
}

/// Puts a scope's own values in place of those that it hides, and returns the hidden ones too.
pub(super) fn enter(outer: &Store, var: VarId, own: &Store) -> (Store, Store) {
    let (hidden, mut inner): (Store, Store) = outer.iter().cloned().partition(|(slot, _)| slot.var == var);
    inner.extend(own.iter().cloned());
    inner.sort();
    (inner, hidden)
}

impl<'t, 'a> Walk<'t, 'a> {
    pub fn new(terms: &'t mut Terms<'a>, who: Participant) -> Self {
        terms.start_walk();
        Self {
            terms,
            who,
            is_finishing: false,
            is_serving: false,
            is_pausing: false,
            is_provisional: false,
            fault: None,
            calls: Vec::new(),
        }
    }

    /// The store outside a scope, and the scope around what is left of its body.
    pub fn leave(&mut self, inner: &Store, var: VarId, hidden: &Store, body: Term) -> (Store, Term) {
        let (outer, own) = enter(inner, var, hidden);
        (outer, self.terms.scope(var, own, body))
    }

    /// The body of a call, unless the call is met again before any event, which adds nothing new.
    pub fn enter_call(&mut self, term: Term, call: &Pending) -> Option<Term> {
        self.terms.recursion_was_cut |= self.calls.len() >= MOST_SILENT_CALLS;
        if self.calls.contains(&term) || self.calls.len() >= MOST_SILENT_CALLS {
            return None;
        }
        self.calls.push(term);
        Some(self.terms.unfold(term, call))
    }

    pub fn leave_call(&mut self) {
        self.calls.pop();
    }

    fn is_endless(&self, call: &Pending) -> bool {
        !self.terms.protocol[call.procedure].body.can_end(self.terms.protocol)
    }

    pub fn pass(&mut self, term: Term, store: &Store) -> Vec<Passage> {
        let passage = |exit, residue| vec![Passage { exit, store: store.clone(), residue }];
        let facts = self.terms.facts(term);
        let involved = if self.is_finishing { facts.actors } else { facts.blocked | facts.passive };
        if involved & self.who.bit() == 0 && facts.jumps.is_empty() && !facts.may_fail {
            return passage(None, term);
        }
        let node = self.terms.node(term);
        let found = match &*node {
            _ if !self.terms.spend(1) => Vec::new(),
            Node::Fail => Vec::new(),
            Node::Jump(label) => passage(Some(*label), Term::SKIP),
            Node::Action(action) if action.event.who == self.who => {
                if self.is_finishing && action.is_late {
                    passage(Some(IDLE), term)
                } else {
                    Vec::new()
                }
            }
            // A name is unbound only for one who has left a guarded block, and then either way will do.
            Node::Assume(who, condition) if *who == self.who => {
                self.fault = self.fault.take().or_else(|| self.terms.fault_of(*who, condition));
                passage(None, Term::SKIP)
            }
            Node::Flag(slot, usage) if slot.owner == self.who => self.pass_flag(*slot, *usage, store.clone()),
            Node::Seq(first, rest) => {
                let passages = self.pass(*first, store).into_iter();
                passages.flat_map(|passage| self.go_on(passage, *rest)).collect()
            }
            Node::Alt(options) => options.iter().flat_map(|option| self.pass(*option, store)).collect(),
            Node::Par(_) | Node::Each(_) => self.pass_branches(&node, store),
            Node::Star(body) => self.pass_star(*body, store),
            Node::Forever(round) => {
                let may_be_over = matches!(*self.terms.node(*round), Node::Jump(ABANDONED));
                let is_idle = self.is_serving && *round != Term::FAIL && (self.is_pausing || !may_be_over)
                    || self.is_finishing && self.pass(*round, store).iter().any(|round| round.exit.is_none());
                if is_idle { passage(Some(IDLE), term) } else { Vec::new() }
            }
            Node::Catch(label, body) => {
                let caught =
                    |passage: Passage| Passage { exit: passage.exit.filter(|exit| exit != label), ..passage };
                self.pass(*body, store).into_iter().map(caught).collect()
            }
            Node::Scope(var, own, body) => {
                let (inner, hidden) = enter(store, *var, own);
                let passages = self.pass(*body, &inner).into_iter().map(|passage| {
                    let (store, residue) = self.leave(&passage.store, *var, &hidden, passage.residue);
                    Passage { store, residue, exit: passage.exit }
                });
                passages.collect()
            }
            Node::Detached(body) if self.is_finishing && self.pass(*body, store).is_empty() => Vec::new(),
            Node::Call(call) if self.is_pausing && self.is_endless(call) => passage(Some(IDLE), term),
            Node::Call(call) if call.actors.contains(&self.who) => {
                let Some(body) = self.enter_call(term, call) else {
                    return if self.is_finishing && self.is_endless(call) {
                        passage(Some(IDLE), term)
                    } else {
                        Vec::new()
                    };
                };
                let passages = self.pass(body, store);
                self.leave_call();
                passages
            }
            Node::Call(call) if self.is_endless(call) => Vec::new(),
            _ => passage(None, term),
        };
        self.merged(found)
    }

    fn go_on(&mut self, first: Passage, rest: Term) -> Vec<Passage> {
        if first.exit.is_some() {
            return vec![first];
        }
        let passages = self.pass(rest, &first.store).into_iter();
        passages
            .map(|later| Passage { residue: self.terms.seq(first.residue, later.residue), ..later })
            .collect()
    }

    fn merged(&mut self, found: Vec<Passage>) -> Vec<Passage> {
        let mut merged: Vec<Passage> = Vec::with_capacity(found.len());
        for passage in found {
            match merged.iter_mut().find(|other| other.exit == passage.exit && other.store == passage.store) {
                Some(other) => other.residue = self.terms.alt([other.residue, passage.residue]),
                None => merged.push(passage),
            }
        }
        merged
    }

    fn pass_flag(&mut self, slot: Slot, usage: FlagUse, mut store: Store) -> Vec<Passage> {
        let is_known = store.iter().any(|(other, _)| *other == slot);
        match usage {
            FlagUse::Infer(wanted) if !is_known => Terms::write(&mut store, slot, Some(Value::Bool(wanted))),
            FlagUse::Test(wanted) | FlagUse::Infer(wanted) => {
                self.is_provisional |= self.terms.protocol[slot.var].is_alarm && !is_known;
                if self.terms.read(&store, slot) != Value::Bool(wanted) {
                    return Vec::new();
                }
            }
            FlagUse::Set(value) => {
                // One who waits in vain in one thread does not know that yet in its others.
                let is_shared = |block: &super::Guarded| block.alarm == slot.var && !block.is_sequential;
                self.is_provisional |=
                    slot.owner == slot.subject && self.terms.protocol.guarded.iter().any(is_shared);
                self.terms.assign(&mut store, slot, Value::Bool(value))
            }
            FlagUse::Forget => Terms::write(&mut store, slot, None),
        }
        vec![Passage { exit: None, store, residue: Term::SKIP }]
    }

    /// If several branches jump, the lowest label wins.
    fn pass_branches(&mut self, node: &Node, store: &Store) -> Vec<Passage> {
        let mut ways = vec![(None, store.clone(), Vec::new())];
        for (position, branch) in node.children().into_iter().enumerate() {
            let mut longer = Vec::new();
            for (exit, store, residues) in ways {
                let passages = self.pass(branch, &store);
                if let Node::Each(threads) = node {
                    self.terms.threads_have_branched |= passages.len() > 1 && threads[position].0 != self.who;
                    passages.iter().for_each(|own| self.note_race(threads, position, [&store, &own.store]));
                }
                self.terms.spend(passages.len().saturating_sub(1) * residues.len());
                let copies = std::iter::repeat_n(residues, passages.len());
                for (passage, mut residues) in passages.into_iter().zip(copies) {
                    residues.push(passage.residue);
                    longer.push((passage.exit.into_iter().chain(exit).min(), passage.store, residues));
                }
            }
            longer.sort();
            longer.dedup();
            ways = longer;
        }
        let passage = |(exit, store, residues): (_, _, Vec<Term>)| Passage {
            exit,
            store,
            residue: self.terms.rebuilt(node, &residues),
        };
        ways.into_iter().map(passage).collect()
    }

    fn note_race(&mut self, threads: &[(Participant, Term)], passed: usize, [before, after]: [&Store; 2]) {
        if self.terms.threads_have_raced || before == after {
            return;
        }
        let is_changed = |entry: &&(Slot, Value)| !before.contains(entry) || !after.contains(entry);
        for (slot, _) in
            before.iter().chain(after).filter(|own| own.0.subject != threads[passed].0).filter(is_changed)
        {
            let mut others = threads.iter().filter(|(member, _)| *member != threads[passed].0);
            self.terms.threads_have_raced |=
                others.any(|(_, own)| self.terms.uses(*own).has(&Use::Tests(*slot)));
        }
    }

    fn pass_star(&mut self, body: Term, store: &Store) -> Vec<Passage> {
        let mut found = self.silent_rounds(body, store, &mut Vec::new());
        for rounds in found.clone() {
            found.extend(self.go_on(rounds, body).into_iter().filter(|last| last.exit.is_some()));
        }
        found
    }

    /// Any number of rounds in which the participant has no event.
    pub fn silent_rounds(&mut self, body: Term, store: &Store, visited: &mut Vec<Store>) -> Vec<Passage> {
        let rounds = self.pass(body, store).into_iter().filter(|round| round.exit.is_none());
        let (same, other): (Vec<_>, Vec<_>) = rounds.partition(|round| round.store == *store);
        let repeated = self.terms.star(same.first().map_or(Term::SKIP, |round| round.residue));
        let mut found = vec![Passage { exit: None, store: store.clone(), residue: repeated }];
        visited.push(store.clone());
        for round in other {
            if !visited.contains(&round.store) {
                for later in self.silent_rounds(body, &round.store, visited) {
                    found.push(Passage {
                        residue: self.terms.all([repeated, round.residue, later.residue]),
                        ..later
                    });
                }
            }
        }
        visited.pop();
        found
    }
}

impl Terms<'_> {
    /// A term in which the viewer has no part is as good as done, if it can end.
    pub(super) fn unless_idle(&mut self, term: Term, viewer: Participant) -> Term {
        let is_idle = self.facts(term).actors == 0 && self.facts(term).jumps.is_empty();
        if is_idle && !Walk::new(self, viewer).pass(term, &Store::new()).is_empty() {
            Term::SKIP
        } else {
            term
        }
    }

    /// Whether the participant is between two rounds of an endless loop.
    pub(super) fn is_between_rounds(&mut self, term: Term, who: Participant) -> bool {
        !Walk { is_finishing: true, is_serving: true, ..Walk::new(self, who) }
            .pass(term, &Store::new())
            .is_empty()
    }

    /// Whether it is through, or between two rounds of an endless loop or recursion.
    pub(super) fn may_pause(&mut self, term: Term, who: Participant) -> bool {
        !Walk { is_finishing: true, is_serving: true, is_pausing: true, ..Walk::new(self, who) }
            .pass(term, &Store::new())
            .is_empty()
    }

    /// Whether the participant may stop here, though it could perhaps still be told something.
    pub fn may_stop(&mut self, term: Term, who: Participant) -> bool {
        !Walk { is_finishing: true, ..Walk::new(self, who) }.pass(term, &Store::new()).is_empty()
    }
}
