//! Minimal siphons (once empty, always empty) and traps (once marked, always marked).
//!
//! A trap is a siphon of the net with its arcs turned round, so one search serves both.

use colloquy_model::pt::{Link, Net, PlaceId};

use super::Listing;
use crate::Budget;

const MOST_SETS: usize = 10_000;

pub fn minimal_siphons(net: &Net, work: u64, budget: &Budget) -> Listing<Vec<PlaceId>> {
    Rules::new(net, |link| link.put > 0, |link| link.needs() > 0).minimal_sets(work, budget)
}

pub fn minimal_traps(net: &Net, work: u64, budget: &Budget) -> Listing<Vec<PlaceId>> {
    let leaves_token = |link: &Link| link.put > 0 || link.read > link.take && !link.reset;
    Rules::new(net, |link| link.take > 0 || link.reset, leaves_token).minimal_sets(work, budget)
}

/// A set is closed if each transition that is `obliged` by one of its places has a `witness` in it.
struct Rules {
    obliged: Vec<Vec<PlaceId>>,
    witness_for: Vec<Vec<usize>>,
    work: u64,
}

impl Rules {
    fn new(net: &Net, obliges: impl Fn(&Link) -> bool, witnesses: impl Fn(&Link) -> bool) -> Self {
        let mut rules =
            Self { obliged: Vec::new(), witness_for: vec![Vec::new(); net.places.len()], work: 0 };
        for (index, transition) in net.transitions.iter().enumerate() {
            let links = transition.links().iter();
            rules.obliged.push(links.clone().filter(|link| obliges(link)).map(|link| link.place).collect());
            links
                .filter(|link| witnesses(link))
                .for_each(|link| rules.witness_for[link.place.index()].push(index));
        }
        rules
    }

    /// The largest closed subset of `places` that leaves out `without`.
    fn largest(&mut self, places: &[PlaceId], without: Option<PlaceId>) -> Vec<PlaceId> {
        let (mut inside, mut witnesses) =
            (vec![false; self.witness_for.len()], vec![0u32; self.obliged.len()]);
        self.work += (inside.len() + 4 * witnesses.len() + 8 * places.len()) as u64 + 100;
        for place in places.iter().filter(|place| Some(**place) != without) {
            inside[place.index()] = true;
            self.witness_for[place.index()].iter().for_each(|transition| witnesses[*transition] += 1);
        }
        let mut unmet: Vec<usize> =
            (0..witnesses.len()).filter(|transition| witnesses[*transition] == 0).collect();
        while let Some(transition) = unmet.pop() {
            for place in &self.obliged[transition] {
                if std::mem::take(&mut inside[place.index()]) {
                    for &other in &self.witness_for[place.index()] {
                        witnesses[other] -= 1;
                        unmet.extend((witnesses[other] == 0).then_some(other));
                    }
                }
            }
        }
        places.iter().copied().filter(|place| inside[place.index()]).collect()
    }

    /// Finds one set, then splits the rest of the search by the first of its places that they lack.
    fn minimal_sets(mut self, work: u64, budget: &Budget) -> Listing<Vec<PlaceId>> {
        let everything: Vec<PlaceId> = (0..self.witness_for.len()).map(PlaceId::new).collect();
        let mut problems = vec![(self.largest(&everything, None), Vec::new())];
        let mut items = Vec::new();
        let serves = |set: &[PlaceId], required: &[PlaceId]| {
            !set.is_empty() && required.iter().all(|place| set.binary_search(place).is_ok())
        };
        let mut complete = true;
        'problems: while let Some((allowed, mut required)) = problems.pop() {
            let mut set = allowed.clone();
            for place in &allowed {
                if self.work > work || items.len() >= MOST_SETS || budget.poll().is_err() {
                    complete = false;
                    break 'problems;
                }
                if set.binary_search(place).is_ok() && !required.contains(place) {
                    set = Some(self.largest(&set, Some(*place)))
                        .filter(|less| serves(less, &required))
                        .unwrap_or(set);
                }
            }
            if !set.is_empty() && required.iter().all(|place| self.largest(&set, Some(*place)).is_empty()) {
                items.push(set.clone());
            }
            set.retain(|place| !required.contains(place));
            for place in set {
                let rest = self.largest(&allowed, Some(place));
                if serves(&rest, &required) {
                    problems.push((rest, required.clone()));
                }
                required.push(place);
            }
        }
        items.sort();
        Listing { items, complete }
    }
}
