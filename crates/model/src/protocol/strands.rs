//! Finds out whether what a participant can do for one member is independent of all else that it does.
//!
//! If so, a search may take those steps first and leave the other threads for later.

use super::term::Node;
use super::uses::Use;
use super::{Kind, Move, Moves, Offer, Outlook, Participant, Term, Terms};

/// The parts of a term that can move before the member's threads have.
struct Survey {
    who: Participant,
    member: Participant,
    own: Vec<Term>,
    beside: Vec<Term>,
    /// What waits for the member's threads. Their last step may set off its passive atoms.
    held_up: Vec<Term>,
    /// The threads that nothing waits for.
    detached: Vec<Term>,
    /// How many of its threads a later step could pass over, and so end.
    skippable: usize,
    is_entangled: bool,
}

impl Terms<'_> {
    /// Whether the participant cannot get through the term without an event.
    fn needs_event(&self, term: Term, who: Participant) -> bool {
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
                let skippable = survey.skippable;
                if self.survey(*first, survey) {
                    survey.held_up.push(*rest);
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

    /// The participant's moves with the member, unless another of its steps could come in their way. Any
    /// receive from the member that is armed counts as one of them.
    pub fn strand(
        &mut self,
        term: Term,
        who: Participant,
        member: Participant,
        moves: &Moves,
    ) -> Option<Vec<Move>> {
        self.independent_threads(term, who, member, &moves.outlook)?;
        let own: Vec<Move> =
            moves.all.iter().filter(|step| step.event.others[..] == [member]).cloned().collect();
        own.iter().all(|step| step.fault.is_none()).then_some(own)
    }

    /// A member for whom the participant must next decide something, whatever it does for the others.
    pub(super) fn next_to_decide(
        &mut self,
        term: Term,
        who: Participant,
        outlook: &Outlook,
    ) -> Option<Participant> {
        let is_decision = |offer: &Offer| {
            offer.event.peer().is_none() && offer.event.kind != Kind::Timeout && offer.fault.is_none()
        };
        let members =
            outlook.offers.iter().filter(|offer| is_decision(offer)).filter_map(|offer| {
                match offer.event.others[..] {
                    [member] => Some(member),
                    _ => None,
                }
            });
        members.filter(|_| outlook.fault.is_none()).find(|member| {
            let only_decides = |action: &Term| !matches!(&*self.node(*action), Node::Action(own) if own.event.peer() == Some(*member));
            outlook.reached.iter().all(only_decides)
                && outlook.offers.iter().all(|offer| offer.event.others[..] != [*member] || is_decision(offer))
                && self.independent_threads(term, who, *member, outlook).is_some_and(|threads| threads.iter().all(|own| self.needs_event(*own, who)))
        })
    }

    /// The member's threads, if their first steps are independent of all else.
    fn independent_threads(
        &mut self,
        term: Term,
        who: Participant,
        member: Participant,
        outlook: &Outlook,
    ) -> Option<Vec<Term>> {
        let [own, beside, held_up, detached] = Default::default();
        let mut survey =
            Survey { who, member, own, beside, held_up, detached, skippable: 0, is_entangled: false };
        self.survey(term, &mut survey);
        let mut pairs =
            survey.held_up.iter().flat_map(|rest| survey.detached.iter().map(|thread| [*rest, *thread]));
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
        for part in survey.beside {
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
        (!first.is_empty()).then_some(survey.own)
    }
}
