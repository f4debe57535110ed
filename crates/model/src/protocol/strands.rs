//! Finds out whether what a participant can do for one member is independent of all else that it does.
//!
//! If so, a search may take those steps first and leave the other threads for later.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::effort::VISIT;
use super::lookalikes::Among;
use super::term::Node;
use super::twins::Twins;
use super::uses::Use;
use super::{Action, Kind, Move, Moves, Offer, Outlook, Participant, Term, Terms};

/// The parts of a term that can move before the member's threads have.
struct Survey {
    who: Participant,
    member: Participant,
    own: Vec<Term>,
    beside: Vec<Term>,
    /// What waits for the member's threads. Their last step may set off its passive atoms.
    /// Each has the positions in `beside` of the other parts that it waits for.
    held_up: Vec<(Term, Range<usize>)>,
    /// The threads that nothing waits for.
    detached: Vec<Term>,
    /// How many of its threads a later step could pass over, and so end.
    skippable: usize,
    is_entangled: bool,
}

impl Terms<'_> {
    /// Whether the participant cannot get through the term without an event.
    pub(super) fn needs_event(&self, term: Term, who: Participant) -> bool {
        let node = self.node(term);
        match &*node {
            Node::Action(action) => action.event.who == who,
            Node::Alt(options) => options.iter().all(|option| self.needs_event(*option, who)),
            Node::Seq(..) | Node::Par(_) | Node::Each(_) | Node::Scope(..) => {
                node.children().into_iter().any(|part| self.needs_event(part, who))
            }
            _ => false,
        }
    }

    /// Returns whether the member's threads hold up what follows the term.
    fn survey(&mut self, term: Term, survey: &mut Survey) -> bool {
        match &*self.node(term) {
            Node::Scope(.., body) => self.survey(*body, survey),
            // A jump skips what would have held things up.
            Node::Catch(_, body) => {
                let before = survey.beside.len();
                let holds_up = self.survey(*body, survey);
                holds_up && survey.beside[before..].iter().all(|part| self.facts(*part).jumps.is_empty())
            }
            Node::Detached(body) => {
                let skippable = survey.skippable;
                self.survey(*body, survey);
                survey.skippable = skippable;
                survey.detached.push(*body);
                false
            }
            Node::Par(branches) => {
                survey.is_entangled |= self.have_race(branches);
                branches.iter().filter(|branch| self.survey(**branch, survey)).count() > 0
            }
            Node::Seq(first, rest) => {
                let (skippable, before) = (survey.skippable, survey.beside.len());
                if self.survey(*first, survey) {
                    survey.held_up.push((*rest, before..survey.beside.len()));
                    return true;
                }
                survey.is_entangled |=
                    survey.skippable > skippable && self.facts(*rest).actors & survey.who.bit() != 0;
                let facts = self.facts(*first);
                let is_passed = (facts.blocked | facts.passive) & survey.who.bit() == 0;
                if is_passed && facts.jumps.is_empty() && !facts.may_fail {
                    return self.survey(*rest, survey);
                }
                survey.beside.push(*rest);
                false
            }
            Node::Each(threads) => {
                let mut holds_up = false;
                for &(member, thread) in threads {
                    holds_up |= member == survey.member && self.needs_event(thread, survey.who);
                    survey.skippable += usize::from(
                        member == survey.member && self.facts(thread).blocked & survey.who.bit() != 0,
                    );
                    if member == survey.member { &mut survey.own } else { &mut survey.beside }.push(thread);
                }
                holds_up
            }
            _ => {
                survey.beside.push(term);
                false
            }
        }
    }

    fn contains(&self, whole: Term, part: Term) -> bool {
        whole == part || self.node(whole).children().into_iter().any(|child| self.contains(child, part))
    }

    /// Whether the member's threads lead to an event that a part beside them may have too.
    fn opens_lookalike(&mut self, Survey { who, own, beside, held_up, detached, .. }: &Survey) -> bool {
        let mut pairs =
            held_up.iter().flat_map(|(rest, _)| detached.iter().map(move |thread| (*thread, *rest)));
        pairs.any(|(thread, rest)| self.may_cross((thread, Among::All), rest))
            || beside.iter().enumerate().any(|(at, part)| {
                own.iter().any(|thread| self.have_lookalikes((*part, Among::All), (*thread, Among::Untimed)))
                    || held_up.iter().any(|(rest, awaited)| {
                        let among = if awaited.contains(&at) { Among::Lingering(*who) } else { Among::All };
                        self.may_cross((*part, among), *rest)
                    })
            })
    }

    /// The participant's moves with the member, unless another of its steps could come in their way. Any
    /// receive from the member that is armed counts as one of them.
    pub fn strand(
        &mut self,
        term: Term,
        who: Participant,
        member: Participant,
        moves: &Moves,
    ) -> Option<Vec<Move>> {
        let survey = self.independent_threads(term, who, member, &moves.outlook)?;
        if self.opens_lookalike(&survey) {
            return None;
        }
        let own: Vec<Move> =
            moves.all.iter().filter(|step| step.event.others[..] == [member]).cloned().collect();
        own.iter().all(|step| step.fault.is_none()).then_some(own)
    }

    /// The decisions about a member for whom the participant must next decide, whatever it does for the others.
    pub(super) fn forced_decisions(
        &mut self,
        term: Term,
        who: Participant,
        glance: &Outlook,
        twins: &Twins,
    ) -> Vec<Offer> {
        let (mut members, mut peers) = (BTreeSet::new(), FxHashSet::default());
        for action in glance.reached.iter().filter(|_| glance.fault.is_none()) {
            if let Node::Action(Action { event, .. }) = &*self.node(*action) {
                match (event.peer(), &event.others[..]) {
                    (Some(peer), _) => peers.insert(peer),
                    (None, [member]) => members.insert((event.kind, *member)),
                    _ => false,
                };
            }
        }
        let is_decision = |offer: &Offer| offer.event.kind != Kind::Timeout && offer.fault.is_none();
        for (kind, member) in members {
            if kind != Kind::Timeout
                && !peers.contains(&member)
                && !self.is_overwhelmed
                && twins.stand_for_all(&[member])
                && let Some(Survey { own: threads, .. }) = self.independent_threads(term, who, member, glance)
                && threads.iter().all(|own| self.needs_event(*own, who))
                && let offers =
                    self.outlook_of(term, who, &|action| action.event.others[..] == [member]).offers
                && !offers.is_empty()
                && offers.iter().all(is_decision)
            {
                return offers;
            }
        }
        Vec::new()
    }

    /// `None` unless the first steps of the member's threads are independent of all else.
    fn independent_threads(
        &mut self,
        term: Term,
        who: Participant,
        member: Participant,
        outlook: &Outlook,
    ) -> Option<Survey> {
        let (own, beside, held_up, detached) = Default::default();
        let mut survey =
            Survey { who, member, own, beside, held_up, detached, skippable: 0, is_entangled: false };
        self.survey(term, &mut survey);
        self.toil(VISIT * (survey.beside.len() + outlook.reached.len()));
        let mut pairs =
            survey.held_up.iter().flat_map(|(rest, _)| survey.detached.iter().map(|thread| [*rest, *thread]));
        if survey.is_entangled || pairs.any(|pair| self.have_race(&pair)) {
            return None;
        }
        let mut first = Vec::new();
        for &action in &outlook.reached {
            let Node::Action(inner) = &*self.node(action) else { continue };
            match (
                survey.own.iter().any(|thread| self.contains(*thread, action)),
                inner.event.others[..] == [member],
            ) {
                (true, true) if inner.event.kind != Kind::Timeout => first.extend(self.uses(action).iter()),
                (false, false) => {}
                _ => return None,
            }
        }
        for &thread in &survey.own {
            let uses = self.uses(thread);
            if !self.facts(thread).jumps.is_empty() || uses.has(&Use::Unknown) {
                return None;
            }
            first.extend(uses.iter().filter(|used| matches!(used, Use::Tests(_) | Use::Marks(_))));
        }
        for &part in &survey.beside {
            let other = self.uses(part);
            let writes = |slot| other.contains(&Use::Writes(slot)) || other.has(&Use::Marks(slot));
            let clashes = |used: &Use| match *used {
                Use::Reads(slot) | Use::Tests(slot) => writes(slot),
                Use::Writes(slot) | Use::Marks(slot) => writes(slot) || other.has(&Use::Reads(slot)),
                Use::Sends { .. } => other.contains(used),
                Use::Takes { .. } => other.iter().any(|other| match *other {
                    Use::Takes { from, .. } => from == member,
                    _ => *other == Use::Unknown,
                }),
                _ => false,
            };
            if first.iter().any(clashes) {
                return None;
            }
        }
        (!first.is_empty()).then_some(survey)
    }
}
