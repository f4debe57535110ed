//! The events that a participant can have next in a term, each with the term that it leaves.

use smallvec::SmallVec;

use super::pass::{Walk, enter};
use super::term::{Node, Store};
use super::{ActId, Action, Event, Kind, Name, Operand, Participant, SiteId, Term, Terms};
use crate::kernel::{Fault, Value};

#[derive(Clone, Debug)]
pub struct Offer {
    pub event: Event,
    pub next: Term,
    /// The statements that it may be.
    pub sites: SmallVec<[SiteId; 1]>,
    pub fault: Option<Fault>,
    store: Store,
    bindings: Vec<(Participant, Name, Value)>,
}

/// A receive that is armed, whether or not its message is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait {
    pub from: Participant,
    pub act: ActId,
    pub site: SiteId,
    pub is_late: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// No two have the same event.
    pub offers: Vec<Offer>,
    pub waits: Vec<Wait>,
    /// The sends and local steps that have been reached, but whose guards are false.
    pub barred: Vec<SiteId>,
    /// A condition on the way that cannot be worked out.
    pub fault: Option<Fault>,
    /// The actions that have been reached.
    pub(super) reached: Vec<Term>,
}

#[derive(Clone, Copy)]
pub(super) enum Wanted<'e> {
    /// The listed receives, and the other events of the actions that pass the test.
    Any(&'e [Event], &'e dyn Fn(&Action) -> bool),
    Exactly(&'e Event),
}

pub(super) struct Derivation<'t, 'a, 'e> {
    pub walk: Walk<'t, 'a>,
    pub wanted: Wanted<'e>,
    pub waits: Vec<Wait>,
    pub barred: Vec<SiteId>,
    /// The actions that have been reached.
    pub reached: Vec<Term>,
}

impl<'t, 'a, 'e> Derivation<'t, 'a, 'e> {
    pub fn new(terms: &'t mut Terms<'a>, who: Participant, wanted: Wanted<'e>) -> Self {
        Self {
            walk: Walk::new(terms, who),
            wanted,
            waits: Vec::new(),
            barred: Vec::new(),
            reached: Vec::new(),
        }
    }

    pub fn derive(&mut self, term: Term, store: &Store) -> Vec<Offer> {
        let facts = self.walk.terms.facts(term);
        let is_absent = |event: &Event| event.others.iter().any(|other| facts.mentioned & other.bit() == 0);
        if facts.actors & self.walk.who.bit() == 0
            || matches!(self.wanted, Wanted::Exactly(event) if is_absent(event))
        {
            return Vec::new();
        }
        let node = self.walk.terms.node(term);
        match &*node {
            _ if !self.walk.terms.spend(1) => Vec::new(),
            Node::Action(action) if action.event.who == self.walk.who => {
                self.reached.push(term);
                self.offers_of(action, store)
            }
            Node::Seq(first, rest) => self.derive_seq(*first, *rest, store),
            Node::Alt(options) => {
                let offers = options.iter().flat_map(|option| self.derive(*option, store)).collect();
                self.merged(offers)
            }
            Node::Par(_) | Node::Each(_) | Node::Detached(_) => self.derive_branches(&node, store),
            Node::Star(body) => {
                let mut offers = Vec::new();
                for rounds in self.walk.silent_rounds(*body, store, &mut Vec::new()) {
                    for offer in self.derive(*body, &rounds.store) {
                        let next = self.walk.terms.all([rounds.residue, offer.next, term]);
                        offers.push(Offer { next, ..offer });
                    }
                }
                offers
            }
            Node::Catch(label, body) => {
                let offers = self.derive(*body, store).into_iter();
                offers
                    .map(|offer| Offer { next: self.walk.terms.catch(*label, offer.next), ..offer })
                    .collect()
            }
            Node::Scope(var, own, body) => {
                let (inner, hidden) = enter(store, *var, own);
                let offers = self.derive(*body, &inner).into_iter().map(|offer| {
                    let (store, next) = self.walk.leave(&offer.store, *var, &hidden, offer.next);
                    Offer { store, next, ..offer }
                });
                offers.collect()
            }
            Node::Call(call) if call.actors.contains(&self.walk.who) => {
                let Some(body) = self.walk.enter_call(term, call) else { return Vec::new() };
                let offers = self.derive(body, store);
                self.walk.leave_call();
                offers
            }
            _ => Vec::new(),
        }
    }

    fn derive_seq(&mut self, first: Term, rest: Term, store: &Store) -> Vec<Offer> {
        let mut offers = self.derive(first, store);
        for offer in &mut offers {
            let terms = &mut *self.walk.terms;
            let bound = offer.bindings.iter().fold(rest, |rest, (who, name, value)| {
                terms.substitute(rest, *who, *name, &Operand::Value(value.clone()))
            });
            offer.next = terms.seq(offer.next, bound);
        }
        if self.walk.terms.facts(rest).actors & self.walk.who.bit() != 0 {
            for passage in self.walk.pass(first, store).into_iter().filter(|passage| passage.exit.is_none()) {
                for offer in self.derive(rest, &passage.store) {
                    offers.push(Offer { next: self.walk.terms.seq(passage.residue, offer.next), ..offer });
                }
            }
        }
        offers
    }

    /// What is uncertain in a thread stays inside it, so that the threads' uncertainties do not multiply.
    fn derive_branches(&mut self, node: &Node, store: &Store) -> Vec<Offer> {
        let (mut branches, mut offers) = (node.children(), Vec::new());
        for position in 0..branches.len() {
            let branch = branches[position];
            let mut own = self.derive(branch, store);
            for offer in &mut own {
                offer.bindings.retain(|(_, name, _)| self.walk.terms.protocol[name.var].escapes);
            }
            for offer in self.merged(own) {
                branches[position] = offer.next;
                offers.push(Offer { next: self.walk.terms.rebuilt(node, &branches), ..offer });
            }
            branches[position] = branch;
        }
        offers
    }

    fn offers_of(&mut self, action: &Action, store: &Store) -> Vec<Offer> {
        let own = &action.event;
        let fits =
            |event: &&Event| (event.kind, event.act, &event.others) == (own.kind, own.act, &own.others);
        let perform = |given: Option<&[Value]>| self.walk.terms.perform(action, given, store);
        let ways = match self.wanted {
            Wanted::Exactly(_)
                if own.kind == Kind::Send && self.walk.terms.ruled_out.contains(&action.site) =>
            {
                Vec::new()
            }
            Wanted::Exactly(event) => {
                Some(event).filter(fits).map_or(Vec::new(), |event| perform(Some(&event.content)))
            }
            Wanted::Any(inbox, _) if own.kind == Kind::Receive => {
                let Action { site, is_late, .. } = *action;
                self.waits.push(Wait { from: own.others[0], act: own.act, site, is_late });
                inbox.iter().filter(fits).flat_map(|event| perform(Some(&event.content))).collect()
            }
            Wanted::Any(_, is_followed) if !is_followed(action) => return Vec::new(),
            Wanted::Any(..) => perform(None),
        };
        self.barred.extend((ways.is_empty() && own.kind != Kind::Receive).then_some(action.site));
        let offer = |way: super::perform::Performance| Offer {
            event: Event { content: way.content, ..own.clone() },
            next: Term::SKIP,
            sites: [action.site].into(),
            fault: way.fault,
            store: way.store,
            bindings: way.bindings,
        };
        ways.into_iter().map(offer).collect()
    }

    fn merged(&mut self, mut offers: Vec<Offer>) -> Vec<Offer> {
        offers.sort_by(|left, right| left.key().cmp(&right.key()));
        offers.dedup_by(|offer, kept| {
            let is_same = offer.key() == kept.key();
            if is_same {
                kept.next = self.walk.terms.alt([kept.next, offer.next]);
                kept.sites.append(&mut offer.sites);
                kept.fault = kept.fault.take().or(offer.fault.take());
            }
            is_same
        });
        offers
    }
}

impl Offer {
    fn key(&self) -> impl Ord + use<'_> {
        (&self.event, &self.store, &self.bindings)
    }
}

impl Terms<'_> {
    fn derive(&mut self, term: Term, who: Participant, wanted: Wanted) -> Outlook {
        let mut derivation = Derivation::new(self, who, wanted);
        let mut offers = derivation.derive(term, &Store::new());
        offers.iter_mut().for_each(|offer| (offer.store, offer.bindings) = Default::default());
        let mut offers = derivation.merged(offers);
        offers.retain(|offer| offer.next != Term::FAIL);
        let Derivation { mut waits, barred, walk, reached, .. } = derivation;
        waits.sort();
        waits.dedup();
        Outlook { offers, waits, barred, fault: walk.fault, reached }
    }

    /// `inbox` has the receives that the channels allow.
    pub fn outlook(&mut self, term: Term, who: Participant, inbox: &[Event]) -> Outlook {
        self.derive(term, who, Wanted::Any(inbox, &|_| true))
    }

    /// It reaches all that [`Self::outlook`] does, but has the offers of some actions only, as each costs a term.
    pub(super) fn outlook_of(
        &mut self,
        term: Term,
        who: Participant,
        is_followed: &dyn Fn(&Action) -> bool,
    ) -> Outlook {
        self.derive(term, who, Wanted::Any(&[], is_followed))
    }

    pub fn after(&mut self, term: Term, event: &Event) -> Option<Offer> {
        self.derive(term, event.who, Wanted::Exactly(event)).offers.pop()
    }
}
