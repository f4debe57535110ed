use colloquy_logic::Question;
use colloquy_model::pt::{ArcKind, PlaceId, Sum};
use colloquy_verify::reference::explore_net;
use colloquy_verify::{Answer, Bound, Budget, pt};
use fastrand::Rng;

use crate::nets::markings;
use crate::{random, tina};

#[test]
fn pumps_pump_and_finite_bounds_are_never_passed() {
    let mut pumps = 0;
    for mut rng in (0..1500).map(Rng::with_seed) {
        let net = random::net(&mut rng);
        let found = pt::analyze(&net, false, &Budget { max_states: Some(3000), ..Budget::default() });
        let Some(pump) = &found.pump else { continue };
        pumps += 1;
        let after = |rounds| {
            markings(&net, &[pump.prefix.clone(), pump.cycle.repeat(rounds)].concat()).pop().unwrap()
        };
        assert!(
            pump.places.iter().all(|place| after(40)[place.index()] >= after(1)[place.index()] + 39),
            "{net:?}"
        );
        let mut marking = net.initial_marking();
        for _ in 0..300 {
            let Some(transition) = rng.choice(net.enabled(&marking).collect::<Vec<_>>()) else { break };
            net.fire(transition, &mut marking).unwrap();
            assert!(found.census.fires.as_ref().is_none_or(|fires| fires[transition.index()]));
            let within = |(tokens, bound): (&u32, &Option<Bound>)| {
                bound.is_none_or(|most| Bound::Finite((*tokens).into()) <= most)
            };
            assert!(marking.iter().zip(&found.place_bounds).all(within), "{net:?}");
        }
    }
    assert!(pumps > 300);
}

#[test]
fn growth_that_an_inhibitor_arc_ends_is_not_unboundedness() {
    let net = tina("tr grow p?-5000 -> p");
    let found = pt::analyze(&net, false, &Budget::default());
    assert_eq!((found.bounded, found.census.explored.states), (Some(true), 5001));
    assert_eq!(explore_net(&net, 6000).unwrap().states.len(), 5001);
}

#[test]
fn an_unbounded_net_gets_bounds_for_all_its_places() {
    let net = tina("pl pile pl turn (2) pl few  tr grow turn?1 -> pile  tr spend turn pile*2000 -> few*3");
    let questions = [0, 2].map(|place| Question::Bound(Sum::of([PlaceId(place)])));
    let bounds = pt::check(&net, &questions, &Budget::default()).answers;
    assert!(matches!(bounds[..], [Answer::Bound(Bound::Infinite, _), Answer::Bound(Bound::Finite(6), _)]));
}

/// `p` is filled only by `last`, which needs the pump `grow back`; but that pump empties `p`.
#[test]
fn growth_that_needs_a_pump_which_resets_it_is_not_unboundedness() {
    let mut net = tina("pl p pl q pl a (1)  tr grow a -> b q  tr back b -> a  tr last a q*2 -> b q p");
    net.transitions[0].connect(ArcKind::Reset, PlaceId(0), 1).unwrap();
    net.transitions[2].connect(ArcKind::Reset, PlaceId(1), 1).unwrap();
    let bounds = pt::analyze(&net, false, &Budget::default()).place_bounds;
    assert!(matches!(bounds[..2], [None | Some(Bound::Finite(1)), Some(Bound::Infinite)]), "{bounds:?}");
}
