//! Where a role's own steps can have taken it, unseen.

use std::collections::VecDeque;

use super::position::Position;
use super::term::Node;
use super::twins::{Ordered, Twins};
use super::{Action, Event, Foresight, Kind, Offer, Participant, Term, Terms, Unseen};

const MOST_SILENT_STATES: usize = 20_000;

impl Terms<'_> {
    /// The participant's own steps among those wanted, each with the term that it leaves.
    pub(super) fn decisions(
        &mut self,
        term: Term,
        who: Participant,
        is_wanted: impl Fn(&Event) -> bool,
    ) -> Vec<Offer> {
        let is_followed = |action: &Action| action.event.peer().is_none() && is_wanted(&action.event);
        let offers = self.outlook_of(term, who, &is_followed).offers;
        self.viable(offers)
    }

    fn is_about_a_member(&self, action: Term) -> bool {
        matches!(&*self.node(action), Node::Action(Action { event, .. }) if event.peer().is_none() && !event.others.is_empty())
    }

    fn viable(&mut self, mut offers: Vec<Offer>) -> Vec<Offer> {
        offers.retain_mut(|offer| {
            offer.next = self.tidied(offer.next, &[offer.event.who]);
            offer.next != Term::FAIL
        });
        offers
    }

    /// As [`Foresight::in_place_of`].
    fn shown(
        &mut self,
        term: Term,
        step: &Offer,
        (foresight, next): (&Foresight, &Event),
    ) -> Option<Vec<Event>> {
        let send = (next.kind == Kind::Send).then_some((next.act, std::slice::from_ref(&next.content)));
        let unseen = Unseen { event: &step.event, sites: &step.sites, terms: [term, step.next] };
        foresight.in_place_of(self, unseen, send)
    }

    fn foreseen(&mut self, term: Term, steps: Vec<Offer>, next: (&Foresight, &Event)) -> Vec<Offer> {
        let mut all = Vec::new();
        for step in steps {
            match self.shown(term, &step, next) {
                Some(events) => all.extend(events.iter().filter_map(|event| self.after(term, event))),
                None => all.push(step),
            }
        }
        self.viable(all)
    }

    /// What the participant's own steps can lead to, but for swaps of twins; each term with the twins that it keeps.
    ///
    /// A decision about one member that nothing else bears on is taken at once, or n members would give 2^n terms.
    /// A choice has the values that the `next` event shows.
    pub(super) fn silently(
        &mut self,
        position: &Position,
        terms: &[Term],
        all_twins: &Twins,
        times_out: bool,
        next: Option<(&Foresight, &Event)>,
    ) -> Option<Vec<(Term, Twins)>> {
        let (who, first) = (position.who, terms.iter().map(|term| (*term, Twins::default())));
        if position.is_exact {
            return Some(first.collect());
        }
        let (mut reached, mut found) = (Ordered::from_iter(terms.iter().copied()), Vec::new());
        let mut waiting = VecDeque::from_iter(first);
        while let Some((term, mut twins)) = waiting.pop_front() {
            let glance = self.outlook_of(term, who, &|_| false);
            let mut forced = self.forced_decisions(term, who, &glance, &twins);
            if next.is_some_and(|next| forced.iter().any(|step| self.shown(term, step, next).is_some())) {
                forced.clear();
            }
            let mut steps = self.viable(forced);
            // In a loop of such decisions, the others must get their turn.
            if steps.is_empty() || steps.iter().any(|step| reached.contains(&step.next)) {
                // Looking for twins only pays where there is a choice among members.
                if glance.reached.iter().filter(|action| self.is_about_a_member(**action)).count() > 1 {
                    twins = twins.widened(all_twins, |swap| self.recast(term, swap) == Some(term));
                }
                found.push((term, twins.clone()));
                steps = self.decisions(term, who, |event| {
                    (times_out || event.kind != Kind::Timeout) && twins.stand_for_all(&event.others)
                });
                if let Some(next) = next {
                    steps = self.foreseen(term, steps, next);
                }
            }
            let fresh = steps.into_iter().filter(|step| reached.insert(step.next));
            waiting.extend(fresh.map(|step| (step.next, twins.without(&step.event.others))));
            (reached.len() < MOST_SILENT_STATES && !self.is_overwhelmed).then_some(())?;
        }
        Some(found)
    }
}
