use colloquy_logic::{Ctl, Formula, Question};
use colloquy_model::event::Trace;
use colloquy_model::pt::{ArcKind, Condition, Marking, Net, PlaceId, Sum, TransitionId};
use colloquy_verify::reference::{StateGraph, explore_net};
use colloquy_verify::{Answer, Bound, Budget, pt};
use fastrand::Rng;

use crate::{on_threads, random, tina};

pub type Graph = StateGraph<Marking, TransitionId>;

pub fn bounded_nets(count: u64) -> impl Iterator<Item = (Net, Graph, Rng)> {
    let with_graph = |seed| {
        let mut rng = Rng::with_seed(seed);
        let net = random::net(&mut rng);
        explore_net(&net, 400).map(|graph| (net, graph, rng))
    };
    (0..).filter_map(with_graph).take(count as usize)
}

/// Every marking that the trace passes.
pub fn markings(net: &Net, steps: &[TransitionId]) -> Vec<Marking> {
    let mut markings = vec![net.initial_marking()];
    for transition in steps {
        let mut marking = markings[markings.len() - 1].clone();
        assert!(net.is_enabled(*transition, &marking));
        net.fire(*transition, &mut marking).unwrap();
        markings.push(marking);
    }
    markings
}

fn assert_report_agrees(net: &Net, graph: &Graph) {
    let found = pt::analyze(net, false, &Budget::default());
    let (census, fired) = (&found.census, graph.fired(|transition| *transition));
    let greatest = |sum: Sum| graph.states.iter().map(|marking| sum.value(marking)).max().map(Bound::Finite);
    let is_stable =
        |place: &PlaceId| graph.states.iter().all(|marking| marking[place.index()] == net[*place].initial);
    let live = fired.iter().all(|transition| graph.is_live(|step| step == transition));
    assert_eq!(
        (census.explored.states as usize, census.explored.complete, census.arcs, census.dead_states),
        (graph.states.len(), true, Some(graph.arc_count() as u64), Some(graph.dead_states() as u64)),
        "{net:?}"
    );
    assert_eq!(
        census.fires,
        Some(net.transition_ids().map(|transition| fired.contains(&transition)).collect())
    );
    assert_eq!(
        (census.live, census.live_ignoring_dead, census.reversible),
        (Some(live && fired.len() == net.transitions.len()), Some(live), Some(graph.is_reversible())),
        "{net:?}"
    );
    assert_eq!(
        found.place_bounds,
        net.place_ids().map(|place| greatest(Sum::of([place]))).collect::<Vec<_>>()
    );
    assert_eq!(found.marking_bound, greatest(Sum::of(net.place_ids())));
    assert_eq!(
        (found.bounded, found.safe),
        (Some(true), Some(graph.states.iter().flatten().all(|tokens| *tokens <= 1)))
    );
    assert_eq!(found.stable_places, Some(net.place_ids().filter(is_stable).collect()));
}

#[test]
fn the_report_is_the_reference_explorers() {
    bounded_nets(4000).for_each(|(net, graph, _)| assert_report_agrees(&net, &graph));
}

/// Idle ballast makes markings several words long, and makes the tables too costly.
#[test]
fn long_markings_and_indexed_transitions_give_the_same_report() {
    for (mut net, _, mut rng) in bounded_nets(160) {
        let never = net.add_place("never", 0);
        let gate = net.add_transition("gate");
        net.transitions[gate.index()].connect(ArcKind::Take, never, 1).unwrap();
        net.transitions[gate.index()].connect(ArcKind::Put, never, 2).unwrap();
        for _ in 0..[30, 70, 130, 900][rng.usize(..4)] {
            let (place, transition) = (net.add_place("ballast", rng.u32(..2)), net.add_transition("idle"));
            for (kind, place, weight) in
                [(ArcKind::Read, never, 1), (ArcKind::Take, place, 1), (ArcKind::Put, place, 2)]
            {
                net.transitions[transition.index()].connect(kind, place, weight).unwrap();
            }
        }
        assert_report_agrees(&net, &explore_net(&net, 400).unwrap());
    }
}

#[test]
fn ctl_verdicts_are_the_reference_explorers() {
    let mut verdicts = [0, 0];
    for (net, graph, mut rng) in bounded_nets(2500) {
        let formulas: Vec<_> = (0..8).map(|_| random::ctl(&net, 3, &mut rng)).collect();
        let questions: Vec<_> = formulas.iter().map(|formula| Question::of(formula).unwrap()).collect();
        for (formula, answer) in formulas.iter().zip(pt::check(&net, &questions, &Budget::default()).answers)
        {
            let expected =
                graph.satisfying(formula, &|atom: &Condition, marking| atom.holds(&net, marking))[0];
            assert_eq!(answer.truth(), Some(expected), "{formula:?} on {net:?}");
            verdicts[usize::from(expected)] += 1;
        }
    }
    assert!(verdicts.iter().all(|count| *count > 5000), "{verdicts:?}");
}

#[test]
fn safety_traces_and_bounds_are_shortest_and_end_where_they_should() {
    for (net, graph, mut rng) in bounded_nets(2500) {
        let (bad, sum) = (random::condition(&net, &mut rng), random::sum(&net, &mut rng));
        let questions =
            [Question::Ctl(!Ctl::reachable(Ctl::Atom(bad.clone()))), Question::Bound(sum.clone())];
        let answers = pt::check(&net, &questions, &Budget::default()).answers;
        let greatest = graph.states.iter().map(|marking| sum.value(marking)).max().unwrap();
        assert!(matches!(answers[1], Answer::Bound(bound, _) if bound == Bound::Finite(greatest)));
        let goals: [&dyn Fn(&Marking) -> bool; 2] =
            [&|at| bad.holds(&net, at), &|at| sum.value(at) == greatest];
        for (answer, goal) in answers.iter().zip(goals) {
            let nearest = graph.states.iter().position(goal).map(|state| graph.depths[state]);
            assert_eq!(answer.trace().map(|trace| trace.steps.len()), nearest);
            assert!(answer.trace().is_none_or(|trace| goal(markings(&net, &trace.steps).last().unwrap())));
        }
    }
}

#[test]
fn a_bound_on_a_lock_ends_the_search_once_it_is_reached() {
    let user = |at| {
        format!(
            "pl i{at} (1) tr a{at} i{at} -> w{at} tr b{at} w{at} lock -> c{at} tr e{at} c{at} -> r{at} lock tr d{at} r{at} -> i{at} "
        )
    };
    let net = tina(&format!("pl lock (1) {} {} tr g -> junk", user(1), user(2)));
    let held = Sum { terms: vec![(PlaceId::new(0), -1)], constant: 1 };
    let budget = Budget { max_states: Some(1000), ..Budget::default() };
    let answer = pt::check(&net, &[Question::Bound(held)], &budget).answers.remove(0);
    assert!(matches!(answer, Answer::Bound(Bound::Finite(1), _)), "{answer:?}");
}

#[test]
fn a_counterexample_to_all_until_is_a_maximal_run_or_leaves_the_first_operand() {
    let mut lassos = 0;
    for (net, _, mut rng) in bounded_nets(2500) {
        let (hold, goal) = (random::condition(&net, &mut rng), random::condition(&net, &mut rng));
        let formula = Formula::All(Formula::Atom(hold.clone()).until(Formula::Atom(goal.clone())).into());
        let answer =
            pt::check(&net, &[Question::of(&formula).unwrap()], &Budget::default()).answers.remove(0);
        let Answer::Violated(trace) = answer else { continue };
        let Trace { steps, loop_from } = trace.unwrap();
        let run = markings(&net, &steps);
        let last = &run[steps.len()];
        assert!(run.iter().all(|marking| !goal.holds(&net, marking)));
        assert!(
            !hold.holds(&net, last) || net.is_dead(last) || loop_from.is_some_and(|from| run[from] == *last)
        );
        lassos += usize::from(loop_from.is_some());
    }
    assert!(lassos > 50);
}

#[test]
fn answers_and_traces_do_not_depend_on_the_threads() {
    let mut rng = Rng::with_seed(1);
    for round in 0..3 {
        // The counters have no invariant, so slots are widened in the middle of parallel levels.
        let mut net = tina("pl a (9) pl c (6)  tr x a -> b*3  tr y b*2 ->  tr z c -> d*2 b  tr w d*3 -> c");
        (0..3 + round % 2).for_each(|_| random::add_machine(&mut net, 4, &mut rng));
        if round >= 2 {
            random::append(
                &mut net,
                &tina("pl e (2000000000) pl f (2000000000)  tr u e*2000000000 f*2000000000 ->"),
            );
        }
        let graph = explore_net(&net, usize::MAX).unwrap();
        assert!(graph.states.len() > 30_000);
        let mut questions: Vec<_> =
            (0..6).map(|_| Question::of(&random::ctl(&net, 2, &mut rng)).unwrap()).collect();
        questions.extend((0..4).map(|_| Question::Bound(random::sum(&net, &mut rng))));
        let run = |threads, max_states| {
            let budget = Budget { max_states, ..Budget::default() };
            on_threads(threads, || {
                (pt::analyze(&net, false, &budget), pt::check(&net, &questions, &budget).answers)
            })
        };
        for max_states in [None, Some(20_000)] {
            let alone = run(1, max_states);
            assert_eq!(alone.0.census.explored.states, max_states.unwrap_or(graph.states.len() as u64));
            assert_eq!(alone.0.census.arcs, max_states.is_none().then_some(graph.arc_count() as u64));
            [2, 5].into_iter().for_each(|threads| assert_eq!(run(threads, max_states), alone));
        }
    }
}
