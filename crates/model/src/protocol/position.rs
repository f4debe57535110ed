//! Where one agent stands in its role, and how its messages move it on.
//!
//! The others are in groups whose members are interchangeable, and a position does not say who they are. So a
//! manager has as many positions as there are ways to count its bidders.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::term::Node;
use super::{Event, Kind, Offer, Participant, Recasting, Term, Terms, Trigger};
use crate::kernel::Fault;

const MOST_SILENT_STATES: usize = 20_000;

pub type Groups = Vec<Vec<Participant>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub who: Participant,
    /// What may be left to do, ascending.
    terms: Vec<Term>,
    /// Whether the role's own steps are taken one by one. If not, any of them may have been.
    is_exact: bool,
    /// The agent itself is alone in its group.
    pub groups: Groups,
    /// The protocol's own code has gone wrong on the way here.
    fault: Option<Fault>,
}

/// A position, and for each of its groups, what the members were called before.
pub type Arrival = (usize, Groups);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Happening {
    /// In any order that the role allows.
    Events(Vec<Event>),
    /// The agent has given up waiting after so many nanoseconds.
    Delay(i64),
}

#[derive(Default)]
pub struct Prospects {
    pub sends: Vec<Event>,
    pub decisions: Vec<Event>,
    pub may_stop: bool,
    /// Whatever it has decided, it can neither stop nor just wait.
    pub owes: bool,
    /// Whether a message could come.
    pub listens: bool,
    /// The sends, without their content, of the threads that cannot go on without one.
    pub due: Vec<Event>,
    /// The protocol's own code has gone wrong, or does so in a step that the role may take next.
    pub fault: Option<Fault>,
}

/// The positions of one protocol's roles. Each method gives `None` if there are too many states to look at.
pub struct Positions<'a> {
    terms: Terms<'a>,
    pub all: IndexSet<Position, FxBuildHasher>,
    starts: FxHashMap<(Participant, Groups, bool), Arrival>,
    arrivals: FxHashMap<(usize, Happening), Option<Arrival>>,
    prospects: FxHashMap<usize, Arc<Prospects>>,
    /// The first that the happening in hand has met.
    fault: Option<Fault>,
}

impl<'a> Positions<'a> {
    pub fn new(terms: Terms<'a>) -> Self {
        let (all, starts, arrivals, prospects) = Default::default();
        Self { terms, all, starts, arrivals, prospects, fault: None }
    }

    fn if_sound<T>(&mut self, found: T) -> Option<T> {
        (!std::mem::take(&mut self.terms.is_overwhelmed)).then_some(found)
    }

    pub fn start(&mut self, who: Participant, groups: Groups, is_exact: bool) -> Option<Arrival> {
        if let Some(known) = self.starts.get(&(who, groups.clone(), is_exact)) {
            return Some(known.clone());
        }
        let (protocol, mut cast) = (self.terms.protocol, groups.concat());
        cast.sort();
        let flow = protocol[who.role].machine.as_ref().or(protocol.flow.as_ref());
        let terms = vec![flow.map_or(Term::SKIP, |flow| self.terms.start(flow, Some(who), &cast))];
        let arrival =
            self.arranged(Position { who, terms, is_exact, groups: groups.clone(), fault: None })?;
        Some(self.starts.entry((who, groups, is_exact)).or_insert(arrival).clone())
    }

    /// The role's own steps from a term.
    fn decisions(&mut self, term: Term, who: Participant) -> Vec<(Event, Term)> {
        let offers = self.terms.outlook(term, who, &[]).offers;
        self.decided(offers, who)
    }

    fn decided(&mut self, mut offers: Vec<Offer>, who: Participant) -> Vec<(Event, Term)> {
        offers.retain(|offer| offer.event.peer().is_none());
        let tidied = offers.into_iter().map(|offer| (offer.event, self.terms.tidied(offer.next, &[who])));
        tidied.filter(|(_, next)| *next != Term::FAIL).collect()
    }

    /// What the role's own steps can lead to. A decision about one member that nothing else bears on is taken at once,
    /// or a set of n members would give 2^n terms.
    fn silently(&mut self, position: &Position, terms: &[Term], times_out: bool) -> Option<Vec<Term>> {
        let (mut reached, mut next) = (IndexSet::<Term>::from_iter(terms.iter().copied()), 0);
        let mut passed = FxHashSet::default();
        while let Some(&term) = reached.get_index(next).filter(|_| !position.is_exact) {
            let bulk = self.terms.uses.bulk;
            let outlook = self.terms.outlook(term, position.who, &[]);
            let member = self.terms.next_to_decide(term, position.who, &outlook);
            let (own, others): (Vec<Offer>, Vec<Offer>) = outlook
                .offers
                .into_iter()
                .partition(|offer| member.is_some_and(|member| offer.event.others[..] == [member]));
            let mut decisions = self.decided(own, position.who);
            // In a loop of such decisions, the others must get their turn.
            if !decisions.is_empty() && decisions.iter().all(|(_, after)| !reached.contains(after)) {
                passed.insert(term);
            } else {
                decisions.extend(self.decided(others, position.who));
            }
            reached.extend(
                decisions
                    .into_iter()
                    .filter(|(event, _)| times_out || event.kind != Kind::Timeout)
                    .map(|(_, next)| next),
            );
            next += 1;
            self.terms.uses.end_step(bulk);
            (reached.len() < MOST_SILENT_STATES).then_some(())?;
        }
        Some(reached.into_iter().filter(|term| !passed.contains(term)).collect())
    }

    /// A message that could be in time is taken to be, or each one would double the alternatives.
    fn taking(&mut self, position: &Position, terms: &[Term], event: &Event) -> Option<Vec<Term>> {
        let mut found = Vec::new();
        for &term in terms {
            let before = found.len();
            for times_out in [event.kind == Kind::Send, true] {
                for term in self.silently(position, &[term], times_out)? {
                    let Some(offer) = self.terms.after(term, event) else { continue };
                    let next = self.terms.tidied(offer.next, &[event.who]);
                    found.extend((next != Term::FAIL || offer.fault.is_some()).then_some(next));
                    self.fault = self.fault.take().or(offer.fault);
                }
                if times_out || found.len() > before {
                    break;
                }
            }
        }
        found.sort();
        found.dedup();
        Some(found)
    }

    /// A deadline that is no longer than the wait has passed. A longer one may have, since waits add up.
    fn timed_out(&mut self, position: &Position, waited: i64) -> Option<Vec<Term>> {
        let (mut terms, blocks) = (Vec::new(), &self.terms.protocol.guarded);
        for alternative in self.silently(position, &position.terms, false)? {
            let mut has_passed = false;
            for term in self.silently(position, &[alternative], false)? {
                let decisions = self.decisions(term, position.who).into_iter();
                for (event, next) in decisions.filter(|(event, _)| event.kind == Kind::Timeout) {
                    let mut own = blocks.iter().filter(|block| block.act == event.act);
                    has_passed |=
                        own.all(|block| matches!(block.trigger, Trigger::Timer(span) if span <= waited));
                    terms.push(next);
                }
            }
            terms.extend((!has_passed).then_some(alternative));
        }
        Some(terms)
    }

    fn work_out(&mut self, position: &Position, happening: &Happening) -> Option<Vec<Term>> {
        let mut terms = position.terms.clone();
        let events = match happening {
            Happening::Events(events) => events,
            Happening::Delay(waited) => return self.timed_out(position, *waited),
        };
        let (mut left, mut refused): (Vec<&Event>, _) = (events.iter().collect(), 0);
        while refused < left.len() {
            match self.taking(position, &terms, left[refused])? {
                next if next.is_empty() => refused += 1,
                next => (terms, _, refused) = (next, left.remove(refused), 0),
            }
        }
        Some(if left.is_empty() { terms } else { Vec::new() })
    }

    /// The inner `None` is for what the role does not allow.
    pub fn after(&mut self, id: usize, happening: Happening) -> Option<Option<Arrival>> {
        let key = (id, happening);
        if let Some(known) = self.arrivals.get(&key) {
            return Some(known.clone());
        }
        let position = self.all[id].clone();
        (self.terms.is_open, self.fault) = (true, position.fault.clone());
        let terms = self.work_out(&position, &key.1)?;
        let events = if let Happening::Events(events) = &key.1 { &events[..] } else { &[] };
        let mut groups = Groups::new();
        for group in &position.groups {
            let (named, others): (Vec<_>, Vec<_>) =
                group.iter().partition(|member| events.iter().any(|event| event.others.contains(member)));
            groups.extend(
                named.into_iter().map(|member| vec![member]).chain((!others.is_empty()).then_some(others)),
            );
        }
        let arrival = if terms.is_empty() {
            None
        } else {
            let fault = self.fault.take();
            Some(self.arranged(Position { terms, groups, fault, ..position })?)
        };
        let arrival = self.if_sound(arrival)?;
        Some(self.arrivals.entry(key).or_insert(arrival).clone())
    }

    fn recast(&mut self, terms: &[Term], recasting: &Recasting) -> Option<Vec<Term>> {
        let mut images =
            terms.iter().map(|term| self.terms.recast(*term, recasting)).collect::<Option<Vec<_>>>()?;
        images.sort();
        images.dedup();
        Some(images)
    }

    /// Orders the groups by what the role has left to do with them, and joins those that it cannot tell apart.
    fn arranged(
        &mut self,
        Position { who, mut terms, is_exact, groups, fault }: Position,
    ) -> Option<Arrival> {
        terms.sort();
        terms.dedup();
        let members: Vec<Participant> =
            groups.concat().into_iter().filter(|other| other.is_member() && *other != who).collect();
        let mut signed = Vec::new();
        for group in groups {
            let image = |other: Participant| {
                Vec::from_iter((other == group[0]).then_some(Participant { index: 1, ..other }))
            };
            let alone = Recasting::new(members.iter().map(|other| (*other, image(*other))));
            signed.push((group[0].role, group[0] != who, self.recast(&terms, &alone), group));
        }
        signed.sort();
        let mut before = Groups::new();
        for (role, is_other, _, group) in signed {
            let last = before
                .last()
                .map(|last| last[0])
                .filter(|last| last.role == role && *last != who && is_other);
            let swap = last.map(|last| Recasting::new([(last, vec![group[0]]), (group[0], vec![last])]));
            match swap.is_some_and(|swap| self.recast(&terms, &swap).as_ref() == Some(&terms)) {
                true => before.last_mut()?.extend(group),
                false => before.push(group),
            }
        }
        let mut counts = FxHashMap::<_, u32>::default();
        let mut number = |member: &Participant| {
            let count = counts.entry(member.role).and_modify(|count| *count += 1).or_insert(0);
            if member.is_member() { Participant { index: *count, ..*member } } else { *member }
        };
        let groups: Groups = before.iter().map(|group| group.iter().map(&mut number).collect()).collect();
        let renaming = Recasting::new(
            before.concat().into_iter().zip(groups.concat()).map(|(old, new)| (old, vec![new])),
        );
        let terms = self.recast(&terms, &renaming)?;
        Some((self.all.insert_full(Position { who, terms, is_exact, groups, fault }).0, before))
    }

    fn is_interruption(&self, offer: &Offer) -> bool {
        let mut triggers = self.terms.protocol.guarded.iter().map(|block| &block.trigger);
        triggers.any(|trigger| matches!(trigger, Trigger::Interrupt(message, _) if offer.sites[..] == [message.send.site]))
    }

    /// For each thread that can go on only by sending, the sends among which it chooses.
    fn unavoidable(&self, term: Term) -> Vec<Vec<Event>> {
        let node = self.terms.node(term);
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
    fn due(&mut self, term: Term, offers: &[Offer]) -> Vec<Event> {
        let mut due = self.unavoidable(term);
        due.retain(|sends| {
            sends.iter().all(|event| {
                let is_it = |offer: &&Offer| Event { content: Vec::new(), ..offer.event.clone() } == *event;
                offers.iter().find(is_it).is_some_and(|offer| {
                    let next = self.terms.tidied(offer.next, &[event.who]);
                    self.unavoidable(next).concat().iter().all(|again| !sends.contains(again))
                })
            })
        });
        due.concat()
    }

    pub fn prospects(&mut self, id: usize) -> Option<Arc<Prospects>> {
        if let Some(known) = self.prospects.get(&id) {
            return Some(known.clone());
        }
        let position = self.all[id].clone();
        let mut found = Prospects { owes: true, fault: position.fault.clone(), ..Prospects::default() };
        self.terms.is_open = false;
        for (count, term) in self.silently(&position, &position.terms, true)?.into_iter().enumerate() {
            let (outlook, may_stop) =
                (self.terms.outlook(term, position.who, &[]), self.terms.may_stop(term, position.who));
            // A guard that no sampled value meets does not excuse an agent, which may send any value.
            let is_barred = !outlook.barred.is_empty() && outlook.waits.iter().all(|wait| wait.is_late);
            let mut due = self.due(term, &outlook.offers);
            due.retain(|event| count == 0 || found.due.contains(event));
            found.due = due;
            found.may_stop |= may_stop;
            found.listens |= !outlook.waits.is_empty();
            found.owes &=
                !may_stop && (is_barred || !outlook.offers.iter().all(|own| self.is_interruption(own)));
            // An agent that is written out chooses its own values, so its sends count only once they are made.
            let unchosen =
                outlook.offers.iter().filter(|offer| position.is_exact || offer.event.peer().is_none());
            let faults = unchosen.filter_map(|offer| offer.fault.clone()).chain(outlook.fault);
            found.fault = faults.chain(found.fault).min();
            for offer in outlook.offers.into_iter().filter(|offer| offer.fault.is_none()) {
                if self.terms.tidied(offer.next, &[position.who]) != Term::FAIL {
                    if offer.event.peer().is_some() { &mut found.sends } else { &mut found.decisions }
                        .push(offer.event);
                }
            }
        }
        let found = self.if_sound(Arc::new(found))?;
        Some(self.prospects.entry(id).or_insert(found).clone())
    }
}
