use colloquy_model::pt::{Link, Net, PlaceId};
use colloquy_verify::Budget;
use colloquy_verify::structural::{Structure, weighted_tokens};

use crate::nets::bounded_nets;
use crate::tina;

/// The minimal non-empty sets of places that satisfy `closed`, by trying all of them.
fn minimal_sets(net: &Net, closed: impl Fn(&dyn Fn(&Link) -> bool) -> bool) -> Vec<Vec<PlaceId>> {
    let all: Vec<u32> =
        (1..1 << net.places.len()).filter(|set| closed(&|link| set >> link.place.0 & 1 == 1)).collect();
    let minimal = all.iter().filter(|set| !all.iter().any(|other| other != *set && other & *set == *other));
    let mut sets: Vec<Vec<_>> =
        minimal.map(|set| net.place_ids().filter(|place| set >> place.0 & 1 == 1).collect()).collect();
    sets.sort();
    sets
}

#[test]
fn siphons_and_traps_are_those_of_the_definition() {
    for (net, graph, _) in bounded_nets(600).filter(|(net, ..)| net.places.len() <= 10) {
        let found = Structure::of(&net, &Budget::default());
        let siphons = minimal_sets(&net, |inside| {
            net.transitions.iter().map(|transition| transition.links()).all(|links| {
                !links.iter().any(|link| inside(link) && link.put > 0)
                    || links.iter().any(|link| inside(link) && link.needs() > 0)
            })
        });
        assert_eq!((found.siphons.items, found.siphons.complete), (siphons, true));
        for trap in &found.traps.items {
            let marked = |state: usize| trap.iter().any(|place| graph.states[state][place.index()] > 0);
            let mut arcs = graph
                .arcs
                .iter()
                .enumerate()
                .flat_map(|(from, arcs)| arcs.iter().map(move |(_, to)| (from, *to)));
            assert!(arcs.all(|(from, to)| !marked(from) || marked(to)));
        }
    }
}

#[test]
fn invariants_hold() {
    for (net, graph, _) in bounded_nets(1000) {
        let found = Structure::of(&net, &Budget::default());
        for invariant in &found.place_invariants.items {
            let value = |marking: &Vec<u32>| {
                invariant
                    .iter()
                    .map(|(place, weight)| weight * i64::from(marking[place.index()]))
                    .sum::<i64>()
            };
            assert!(graph.states.iter().all(
                |marking| i128::from(value(marking)) == weighted_tokens(&net, invariant.iter().copied())
            ));
        }
        for invariant in &found.transition_invariants.items {
            let mut effect = vec![0; net.places.len()];
            for (transition, times) in invariant {
                net[*transition]
                    .links()
                    .iter()
                    .for_each(|link| effect[link.place.index()] += times * link.gain());
            }
            assert!(effect.iter().all(|change| *change == 0));
        }
    }
}

#[test]
fn a_known_net_has_exactly_its_known_structure() {
    let net = tina(
        "pl a (2) pl b pl c pl lock (3)  tr read a lock -> b  tr done b -> a lock  tr write a lock*3 -> c  tr end c -> a lock*3",
    );
    let found = Structure::of(&net, &Budget::default());
    let weights: Vec<Vec<_>> = found
        .place_invariants
        .items
        .iter()
        .map(|flow| flow.iter().map(|(place, weight)| (place.0, *weight)).collect())
        .collect();
    assert_eq!(weights, [vec![(0, 1), (1, 1), (2, 1)], vec![(1, 1), (2, 3), (3, 1)]]);
    assert_eq!((found.transition_invariants.items.len(), found.traps.items.len()), (2, 2));
    assert_eq!(found.structurally_bounded, Some(true));
}

#[test]
fn structural_boundedness_ignores_the_marking() {
    let verdict = |text| Structure::of(&tina(text), &Budget::default()).structurally_bounded;
    assert_eq!(verdict("tr x a*3 -> b*7  tr y b*7 -> a*4"), Some(false));
    assert_eq!(verdict("tr x a*3 -> b*7  tr y b*7 -> a*3  tr z a ->"), Some(true));
    assert_eq!(verdict("tr x a -> b*999  tr y b*999 -> a*1000"), Some(false));
    assert_eq!(verdict("tr x a?-3 -> a"), None);
}
