//! Place and transition invariants, and the bounds that follow from them.
//!
//! A reset has no fixed effect, so a place that is reset, and a transition that resets, are in none.

use colloquy_model::pt::{Link, Net, PlaceId, Tokens, TransitionId};

use super::Listing;
use super::semiflows::{Sparse, semiflows};
use crate::Budget;

pub fn of_places(
    net: &Net,
    work: u64,
    budget: &Budget,
    wanted: impl Fn(&Sparse) -> bool,
) -> Listing<Vec<(PlaceId, i64)>> {
    let mut effects = vec![Some(Sparse::new()); net.places.len()];
    for (transition, column) in net.transitions.iter().zip(0..) {
        for link in transition.links() {
            match &mut effects[link.place.index()] {
                effect if link.reset => *effect = None,
                Some(effect) if link.gain() != 0 => effect.push((column, link.gain())),
                _ => {}
            }
        }
    }
    typed(semiflows(effects.into_iter(), net.transitions.len(), work, budget, wanted), PlaceId)
}

pub fn of_transitions(net: &Net, work: u64, budget: &Budget) -> Listing<Vec<(TransitionId, i64)>> {
    let effect = |links: &[Link]| {
        let changes = links.iter().filter(|link| link.gain() != 0).map(|link| (link.place.0, link.gain()));
        links.iter().all(|link| !link.reset).then(|| changes.collect())
    };
    let effects = net.transitions.iter().map(|transition| effect(transition.links()));
    typed(semiflows(effects, net.places.len(), work, budget, |_| true), TransitionId)
}

fn typed<Id>(flows: Listing<Sparse>, id: fn(u32) -> Id) -> Listing<Vec<(Id, i64)>> {
    let convert = |flow: Sparse| flow.into_iter().map(|(index, weight)| (id(index), weight)).collect();
    Listing { items: flows.items.into_iter().map(convert).collect(), complete: flows.complete }
}

/// What holds of every reachable marking, as far as a quick look at the invariants shows.
pub struct Bounds {
    pub places: Vec<Option<Tokens>>,
    /// Sets of places that always hold exactly one token between them.
    pub one_token: Vec<Vec<PlaceId>>,
}

impl Bounds {
    pub fn of(net: &Net, budget: &Budget) -> Self {
        let mut bounds =
            Self { places: net.places.iter().map(|place| Some(place.initial)).collect(), one_token: vec![] };
        for link in net.links().filter(|link| link.gain() > 0) {
            bounds.places[link.place.index()] = net[link.place].capacity;
        }
        let work = 1_000_000 + 200 * net.links().count() as u64;
        let tokens = |flow: &Sparse| {
            weighted_tokens(net, flow.iter().map(|(place, weight)| (PlaceId(*place), *weight)))
        };
        // The invariants that hold one token save the most room, and are far quicker to find on their own.
        let light = of_places(net, work, budget, |flow| tokens(flow) <= 1);
        light.items.iter().for_each(|flow| bounds.learn(net, flow));
        if bounds.places.iter().any(|bound| bound.is_none_or(|bound| bound > 1)) {
            let all = of_places(net, work, budget, |_| true);
            all.items.iter().for_each(|flow| bounds.learn(net, flow));
        }
        bounds
    }

    fn learn(&mut self, net: &Net, flow: &[(PlaceId, i64)]) {
        let total = weighted_tokens(net, flow.iter().copied());
        for (place, weight) in flow {
            let bound = &mut self.places[place.index()];
            *bound = bound.iter().copied().chain(Tokens::try_from(total / i128::from(*weight)).ok()).min();
        }
        if total == 1 {
            self.one_token
                .push(flow.iter().filter(|(_, weight)| *weight == 1).map(|(place, _)| *place).collect());
        }
    }

    /// Whether the net is proved to be bounded.
    pub fn cover_all(&self) -> bool {
        self.places.iter().all(Option::is_some)
    }
}

/// The sum that a place invariant keeps.
pub fn weighted_tokens(net: &Net, flow: impl Iterator<Item = (PlaceId, i64)>) -> i128 {
    flow.map(|(place, weight)| i128::from(weight) * i128::from(net[place].initial)).sum()
}
