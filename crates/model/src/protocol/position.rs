//! Where one agent stands in its role, and how its messages move it on.
//!
//! The others are in groups whose members are interchangeable, and a position does not say who they are. So a
//! manager has as many positions as there are ways to count its bidders.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::prospects::Prospects;
use super::twins::Twins;
use super::{Event, Foresight, Kind, Offer, Participant, Recasting, Term, Terms, Trigger};
use crate::kernel::Fault;

/// In a search, what a role has left to do may grow to so many times its size at the start, as calls or armed handlers pile up.
const MOST_GROWTH: u32 = 100;

pub type Groups = Vec<Vec<Participant>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub who: Participant,
    /// What may be left to do, ascending.
    pub(super) terms: Vec<Term>,
    /// Whether the role's own steps are taken one by one. If not, any of them may have been.
    pub(super) is_exact: bool,
    /// The agent itself is alone in its group.
    pub groups: Groups,
    /// The protocol's own code has gone wrong on the way here.
    pub(super) fault: Option<Fault>,
}

impl Position {
    /// Swapping them leaves each term as it is, or turns it into another of the position's.
    pub(super) fn twins(&self) -> Twins {
        if self.is_exact { Twins::default() } else { Twins::among(&self.groups, &[]) }
    }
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

/// The positions of one protocol's roles. Each method gives `None` if that is too much work.
pub struct Positions<'a> {
    terms: Terms<'a>,
    foresight: Foresight,
    pub all: IndexSet<Position, FxBuildHasher>,
    starts: FxHashMap<(Participant, Groups, bool), Option<Arrival>>,
    arrivals: FxHashMap<(usize, Happening), Option<Option<Arrival>>>,
    prospects: FxHashMap<usize, Option<Arc<Prospects>>>,
    /// The first that the happening in hand has met.
    fault: Option<Fault>,
    /// `None` in a run, which meets only one position at a time.
    widest: Option<u32>,
}

impl<'a> Positions<'a> {
    pub fn new(terms: Terms<'a>, is_searched: bool) -> Self {
        let (all, starts, arrivals, prospects) = Default::default();
        Self {
            foresight: Foresight::of(terms.protocol),
            terms,
            all,
            starts,
            arrivals,
            prospects,
            fault: None,
            widest: is_searched.then_some(MOST_GROWTH),
        }
    }

    fn bounded<T>(&mut self, question: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.terms.start_question();
        let answer = question(self);
        self.terms.end_question().and(answer)
    }

    pub fn start(&mut self, who: Participant, groups: Groups, is_exact: bool) -> Option<Arrival> {
        let key = (who, groups.clone(), is_exact);
        if let Some(known) = self.starts.get(&key) {
            return known.clone();
        }
        let (protocol, mut cast) = (self.terms.protocol, groups.concat());
        cast.sort();
        let flow = protocol[who.role].machine.as_ref().or(protocol.flow.as_ref());
        let arrival = self.bounded(|own| {
            let terms = vec![flow.map_or(Term::SKIP, |flow| own.terms.start(flow, Some(who), &cast))];
            own.widest =
                own.widest.map(|most| most.max(own.terms.span(terms[0]).saturating_mul(MOST_GROWTH)));
            own.arranged(Position { who, terms, is_exact, groups, fault: None })
        });
        self.starts.entry(key).or_insert(arrival).clone()
    }

    /// A message that could be in time is taken to be, or each one would double the alternatives.
    fn taking(
        &mut self,
        position: &Position,
        terms: &[Term],
        twins: &Twins,
        event: &Event,
    ) -> Option<Vec<Term>> {
        let (mut found, mut has_decided) = (Vec::new(), false);
        for &first in terms {
            let before = found.len();
            for times_out in [event.kind == Kind::Send, true] {
                let next = Some((&self.foresight, event));
                for (term, _) in self.terms.silently(position, &[first], twins, times_out, next)? {
                    let Some(offer) = self.terms.after(term, event) else { continue };
                    has_decided |= term != first;
                    let next = self.terms.tidied(offer.next, &[event.who]);
                    found.extend((next != Term::FAIL || offer.fault.is_some()).then_some(next));
                    self.fault = self.fault.take().or(offer.fault);
                }
                if times_out || found.len() > before {
                    break;
                }
            }
        }
        // The twins are as alike as before, unless the role has decided something.
        if has_decided {
            found = Vec::from_iter(twins.orbit(found, |term, swap| self.terms.recast(*term, swap))?);
        }
        found.sort();
        found.dedup();
        Some(found)
    }

    /// A deadline that is no longer than the wait has passed. A longer one may have, since waits add up.
    fn timed_out(&mut self, position: &Position, waited: i64) -> Option<Vec<Term>> {
        let (mut terms, blocks) = (Vec::new(), &self.terms.protocol.guarded);
        for (alternative, _) in
            self.terms.silently(position, &position.terms, &Twins::default(), false, None)?
        {
            let mut has_passed = false;
            for (term, _) in self.terms.silently(position, &[alternative], &Twins::default(), false, None)? {
                for Offer { event, next, .. } in
                    self.terms.decisions(term, position.who, |event| event.kind == Kind::Timeout)
                {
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
        let mut twins = position.twins();
        while refused < left.len() {
            let unnamed = twins.without(&left[refused].others);
            match self.taking(position, &terms, &unnamed, left[refused])? {
                next if next.is_empty() => refused += 1,
                next => (terms, twins, _, refused) = (next, unnamed, left.remove(refused), 0),
            }
        }
        Some(if left.is_empty() { terms } else { Vec::new() })
    }

    /// The inner `None` is for what the role does not allow.
    pub fn after(&mut self, id: usize, happening: Happening) -> Option<Option<Arrival>> {
        let key = (id, happening);
        if let Some(known) = self.arrivals.get(&key) {
            return known.clone();
        }
        let arrival = self.bounded(|own| own.arrival(own.all[id].clone(), &key.1));
        self.arrivals.entry(key).or_insert(arrival).clone()
    }

    fn arrival(&mut self, position: Position, happening: &Happening) -> Option<Option<Arrival>> {
        (self.terms.is_open, self.fault) = (true, position.fault.clone());
        let terms = self.work_out(&position, happening)?;
        if terms.is_empty() {
            return Some(None);
        }
        self.widest
            .is_none_or(|most| terms.iter().all(|term| self.terms.span(*term) <= most))
            .then_some(())?;
        let events = if let Happening::Events(events) = happening { &events[..] } else { &[] };
        let mut groups = Groups::new();
        for group in &position.groups {
            let (named, others): (Vec<_>, Vec<_>) =
                group.iter().partition(|member| events.iter().any(|event| event.others.contains(member)));
            groups.extend(
                named.into_iter().map(|member| vec![member]).chain((!others.is_empty()).then_some(others)),
            );
        }
        let fault = self.fault.take();
        self.arranged(Position { terms, groups, fault, ..position }).map(Some)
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
            let swap = last.map(|last| Recasting::rotation(&[last, group[0]]));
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

    pub fn prospects(&mut self, id: usize) -> Option<Arc<Prospects>> {
        if let Some(known) = self.prospects.get(&id) {
            return known.clone();
        }
        self.terms.is_open = false;
        let found = self.bounded(|own| own.terms.prospects(&own.all[id]).map(Arc::new));
        self.prospects.entry(id).or_insert(found).clone()
    }
}
