//! Who has work pending. A deadlock is such a party that can never move again.

use super::{
    Firing, Instance, Model, PlaceId, PlaceKind, ThreadId, Tokens, Transition, TransitionId, Value, evaluate,
};
use crate::diagnostic::Span;

/// One thread of an instance, or (`None`) its declared transitions together, or the result of a call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Party {
    pub instance: Instance,
    pub thread: Option<ThreadId>,
}

impl Model {
    pub fn party(&self, instance: &Instance, transition: TransitionId) -> Party {
        let Transition { thread, declared, entry, .. } = self[transition];
        Party { instance: instance.clone(), thread: (!declared || entry > 0).then_some(thread) }
    }

    /// The object whose `rest when` speaks for an instance: itself, or the one that the call is made for.
    pub fn principal<'a>(&self, instance: &'a Instance) -> &'a Instance {
        instance.lineage().find(|owner| !self[owner.net()].is_method).expect("a lineage ends in an object")
    }

    /// The threads of an instance that are expected to move, each with where it stands. One that waits for
    /// a call or for its branches leaves that to them, and a call is pending until its result is taken.
    fn unfinished(
        &self,
        instance: &Instance,
        mut is_marked: impl FnMut(PlaceId) -> bool,
    ) -> Vec<(Option<ThreadId>, Span)> {
        let net = &self[instance.net()];
        if let Some((routine, pc)) = instance.site().filter(|_| net.is_method && is_marked(PlaceId::RESULT)) {
            return vec![(None, self[routine].spans[pc as usize])];
        }
        let (mut threads, mut active, mut busy) = (Vec::new(), false, false);
        for &place in net.places.iter().filter(|place| !self[**place].kind.is_data() && is_marked(**place)) {
            if let PlaceKind::Control { thread, .. } = self[place].kind {
                threads.push((Some(thread), self[place].span));
            }
            active |= place == PlaceId::ACTIVE;
            busy |= self[place].midway;
        }
        threads.extend((active && !busy).then_some((None, net.span)));
        threads
    }

    /// The parties of an instance that have work pending. A `rest when` that faults does not hold.
    pub fn pending(&self, tokens: &mut impl Tokens, instance: &Instance) -> Vec<(Party, Span)> {
        self.pending_among(tokens, instance, |_| true)
    }

    /// The same, of the threads that are wanted.
    pub fn pending_among(
        &self,
        tokens: &mut impl Tokens,
        instance: &Instance,
        is_wanted: impl Fn(Option<ThreadId>) -> bool,
    ) -> Vec<(Party, Span)> {
        let mut threads = self.unfinished(instance, |place| tokens.count(&instance.cell(place)) > 0);
        threads.retain(|(thread, _)| is_wanted(*thread));
        let principal = self.principal(instance);
        let rest = self[principal.net()].rest.filter(|_| !threads.is_empty());
        let rest = rest.map(|rest| evaluate(self, tokens, Firing::of_routine(self, rest, principal)));
        if rest == Some(Ok(Value::Bool(true))) {
            return Vec::new();
        }
        threads
            .into_iter()
            .map(|(thread, span)| (Party { instance: instance.clone(), thread }, span))
            .collect()
    }
}
