//! What an agent may and must do next in its role.

use super::position::Position;
use super::term::Node;
use super::twins::Ordered;
use super::{Action, Event, Kind, Offer, Protocol, SiteId, Term, Terms, Trigger};
use crate::kernel::Fault;

#[derive(Default)]
pub struct Prospects {
    pub sends: Ordered<Event>,
    /// Those of the sends that may be an `interrupt`.
    pub interruptions: Ordered<Event>,
    pub decisions: Ordered<Event>,
    pub may_stop: bool,
    /// Whatever it has decided, it can neither stop nor just wait.
    pub owes: bool,
    /// Whether a message could come.
    pub listens: bool,
    /// The sends, without their content, of the threads that cannot go on without one.
    pub due: Ordered<Event>,
    /// The protocol's own code has gone wrong, or does so in a step that the role may take next.
    pub fault: Option<Fault>,
}

impl Protocol {
    /// Whether a step that may be any of these statements is the send of an `interrupt`, which no role owes.
    pub fn is_interruption(&self, sites: &[SiteId]) -> bool {
        let interrupts = |site: &SiteId| {
            let mut triggers = self.guarded.iter().map(|block| &block.trigger);
            triggers.any(|own| matches!(own, Trigger::Interrupt(message, _) if message.send.site == *site))
        };
        !sites.is_empty() && sites.iter().all(interrupts)
    }
}

impl Terms<'_> {
    /// For each thread that can go on only by sending, the sends among which it chooses.
    fn unavoidable(&self, term: Term) -> Vec<Vec<Event>> {
        let node = self.node(term);
        let mut below = node.children().into_iter().map(|child| self.unavoidable(child));
        match &*node {
            Node::Action(action) if action.event.kind == Kind::Send => vec![vec![action.event.clone()]],
            Node::Seq(..) => below.next().unwrap_or_default(),
            Node::Par(_) | Node::Each(_) | Node::Catch(..) | Node::Scope(..) => below.flatten().collect(),
            Node::Alt(_) => {
                let branches = below.map(|own| <[_; 1]>::try_from(own).ok().map(|[sends]| sends));
                branches.collect::<Option<Vec<_>>>().map(|sends| sends.concat()).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// What is due again once it is done would seem never to be done.
    fn due(&mut self, term: Term, offers: &[Offer]) -> Ordered<Event> {
        let mut due = self.unavoidable(term);
        due.retain(|sends| {
            sends.iter().all(|event| {
                let is_it = |offer: &&Offer| Event { content: Vec::new(), ..offer.event.clone() } == *event;
                offers.iter().find(is_it).is_some_and(|offer| {
                    let next = self.tidied(offer.next, &[event.who]);
                    self.unavoidable(next).concat().iter().all(|again| !sends.contains(again))
                })
            })
        });
        due.into_iter().flatten().collect()
    }

    pub(super) fn prospects(&mut self, position: &Position) -> Option<Prospects> {
        let mut found = Prospects { owes: true, fault: position.fault.clone(), ..Prospects::default() };
        let twins = position.twins();
        for (count, (term, own)) in
            self.silently(position, &position.terms, &twins, true, None)?.into_iter().enumerate()
        {
            let is_followed =
                |action: &Action| action.event.peer().is_some() || own.stand_for_all(&action.event.others);
            let outlook = self.outlook_of(term, position.who, &is_followed);
            let may_stop = self.may_stop(term, position.who);
            // A guard that no sampled value meets does not excuse an agent, which may send any value.
            let is_barred = !outlook.barred.is_empty() && outlook.waits.iter().all(|wait| wait.is_late);
            let mut due = self.due(term, &outlook.offers);
            due.retain(|event| count == 0 || found.due.contains(event));
            found.due = due;
            found.may_stop |= may_stop;
            found.listens |= !outlook.waits.is_empty();
            found.owes &= !may_stop
                && (is_barred || !outlook.offers.iter().all(|own| self.protocol.is_interruption(&own.sites)));
            // An agent that is written out chooses its own values, so its sends count only once they are made.
            let unchosen =
                outlook.offers.iter().filter(|offer| position.is_exact || offer.event.peer().is_none());
            let faults = unchosen.filter_map(|offer| offer.fault.clone()).chain(outlook.fault);
            found.fault = faults.chain(found.fault).min();
            for offer in outlook.offers.into_iter().filter(|offer| offer.fault.is_none()) {
                if self.tidied(offer.next, &[position.who]) != Term::FAIL {
                    if self.protocol.is_interruption(&offer.sites) {
                        found.interruptions.insert(offer.event.clone());
                    }
                    if offer.event.peer().is_some() { &mut found.sends } else { &mut found.decisions }
                        .insert(offer.event);
                }
            }
        }
        (found.sends, found.decisions) = (twins.events(found.sends)?, twins.events(found.decisions)?);
        found.interruptions = twins.events(found.interruptions)?;
        // What is not due for one of some twins may not be for any.
        let spared = twins.events(&twins.events(found.due.clone())? - &found.due)?;
        found.due.retain(|event| !spared.contains(event));
        Some(found)
    }
}
