//! Who has work pending. A deadlock is such a party that can never move again.

use super::{Firing, Instance, Model, PlaceId, PlaceKind, ThreadId, Tokens, TransitionId, Value, evaluate};
use crate::diagnostic::Span;

/// One thread of an instance, or (`None`) its declared transitions together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Party {
    pub instance: Instance,
    pub thread: Option<ThreadId>,
}

impl Model {
    pub fn party(&self, instance: &Instance, transition: TransitionId) -> Party {
        Party {
            instance: instance.clone(),
            thread: Some(self[transition].thread).filter(|_| !self[transition].declared),
        }
    }

    /// The object whose `rest when` speaks for an instance: itself, or the one that the call is made for.
    pub fn principal<'a>(&self, instance: &'a Instance) -> &'a Instance {
        instance.lineage().find(|owner| !self[owner.net()].is_method).expect("a lineage ends in an object")
    }

    /// The threads of an instance that are expected to move, unless its principal is at rest, each with
    /// where it stands. One that waits for a call or for its branches leaves that to them.
    pub fn unfinished(
        &self,
        instance: &Instance,
        mut is_marked: impl FnMut(PlaceId) -> bool,
    ) -> Vec<(Option<ThreadId>, Span)> {
        let net = &self[instance.net()];
        let (mut threads, mut active, mut calling) = (Vec::new(), false, false);
        for &place in net.places.iter().filter(|place| !self[**place].kind.is_data() && is_marked(**place)) {
            match self[place].kind {
                PlaceKind::Control { thread: thread @ Some(_), .. } => {
                    threads.push((thread, self[place].span))
                }
                PlaceKind::Calling => calling |= self.transitions_wait_in(place, instance),
                _ => active |= place == PlaceId::ACTIVE,
            }
        }
        threads.extend((active && !calling).then_some((None, net.span)));
        threads
    }

    fn transitions_wait_in(&self, place: PlaceId, instance: &Instance) -> bool {
        let resumes = |transition: &super::Transition| matches!(&self[transition.routine].code[transition.entry as usize], super::Op::Take { cell, .. } if cell.place == place);
        self[instance.net()]
            .transitions
            .iter()
            .any(|transition| self[*transition].declared && resumes(&self[*transition]))
    }

    /// The parties of an instance that have work pending. A `rest when` that faults does not hold.
    pub fn pending(&self, tokens: &mut impl Tokens, instance: &Instance) -> Vec<(Party, Span)> {
        let principal = self.principal(instance);
        let rest = self[principal.net()].rest.map(|rest| Firing::of_routine(self, rest, principal));
        if rest.is_some_and(|rest| evaluate(self, tokens, rest) == Ok(Value::Bool(true))) {
            return Vec::new();
        }
        let threads = self.unfinished(instance, |place| tokens.count(&instance.cell(place)) > 0);
        threads
            .into_iter()
            .map(|(thread, span)| (Party { instance: instance.clone(), thread }, span))
            .collect()
    }
}
