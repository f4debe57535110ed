//! Each technique of the portfolio on its own.

use std::time::{Duration, Instant};

use colloquy_logic::{Ctl, Ltl, Question};
use colloquy_model::pt::{Condition, Marking, Net, TransitionId};
use colloquy_verify::guided::{OfNet, decide_locally, search_stubbornly, walk, without_loops};
use colloquy_verify::portfolio::{self, Engine};
use colloquy_verify::pt::lean::{Goal, Lean};
use colloquy_verify::structural::equation::is_unreachable;
use colloquy_verify::structural::reduction::Reduced;
use colloquy_verify::{Answer, Budget, pt};
use fastrand::Rng;

use crate::nets::{Graph, bounded_nets, markings};
use crate::{ltl, random};

/// The nets without reset arcs.
fn lean_nets(count: u64) -> impl Iterator<Item = (Net, Lean, Graph, Rng)> {
    bounded_nets(count).filter_map(|(net, graph, rng)| Lean::of(&net).map(|lean| (net, lean, graph, rng)))
}

fn goal(net: &Net, depth: usize, rng: &mut Rng) -> Goal {
    match rng.usize(..if depth == 0 { 2 } else { 5 }) {
        0 => Ctl::Atom(random::condition(net, rng)),
        1 => !Ctl::Atom(random::condition(net, rng)),
        2 => Ctl::Or(vec![goal(net, depth - 1, rng), goal(net, depth - 1, rng)]),
        _ => Ctl::And(vec![goal(net, depth - 1, rng), goal(net, depth - 1, rng)]),
    }
}

fn holds(net: &Net, goal: &Goal, marking: &Marking) -> bool {
    match goal {
        Ctl::Bool(value) => *value,
        Ctl::Atom(atom) => atom.holds(net, marking),
        Ctl::Not(inner) => !holds(net, inner, marking),
        Ctl::And(parts) => parts.iter().all(|part| holds(net, part, marking)),
        Ctl::Or(parts) => parts.iter().any(|part| holds(net, part, marking)),
        _ => unreachable!(),
    }
}

fn assert_leads_to(net: &Net, goal: &Goal, run: &[usize]) {
    let steps = Vec::from_iter(run.iter().copied().map(TransitionId::new));
    assert!(holds(net, goal, markings(net, &steps).last().unwrap()), "{goal:?} on {net:?}");
}

/// Calls the test with six goals on each net, and whether each can be reached.
fn with_goals(mut test: impl FnMut(&Net, &Lean, &Goal, bool)) {
    for (net, lean, graph, mut rng) in lean_nets(3000) {
        for goal in (0..6).map(|_| goal(&net, 2, &mut rng)) {
            test(&net, &lean, &goal, graph.states.iter().any(|marking| holds(&net, &goal, marking)));
        }
    }
}

#[test]
fn stubborn_sets_reach_what_can_be_reached() {
    with_goals(|net, lean, goal, is_reachable| {
        let run = search_stubbornly(lean, goal, &Budget::default()).unwrap();
        assert_eq!(run.is_some(), is_reachable, "{goal:?} on {net:?}");
        run.into_iter().for_each(|run| assert_leads_to(net, goal, &run));
    });
}

#[test]
fn a_reduced_net_reaches_the_same_goals_by_runs_that_map_back() {
    let mut smaller = 0;
    with_goals(|net, lean, goal, is_reachable| {
        let reduced = Reduced::of(lean, goal, &Budget::default());
        let run = search_stubbornly(&reduced.net, &reduced.goal, &Budget::default()).unwrap();
        assert_eq!(run.is_some(), is_reachable, "{goal:?} on {net:?}");
        run.into_iter().for_each(|run| assert_leads_to(net, goal, &reduced.original_run(&run)));
        smaller += usize::from(reduced.net.initial.len() < lean.initial.len());
    });
    assert!(smaller > 5000, "{smaller}");
}

#[test]
fn the_state_equation_rules_out_only_what_cannot_be_reached() {
    let mut proofs = 0;
    with_goals(|net, lean, goal, is_reachable| {
        let is_proved = is_unreachable(lean, goal, &Budget::default());
        assert!(!(is_proved && is_reachable), "{goal:?} on {net:?}");
        proofs += usize::from(is_proved);
    });
    assert!(proofs > 2000, "{proofs}");
}

#[test]
fn walks_replay_with_and_without_their_loops() {
    let mut rng = Rng::with_seed(0);
    let mut sightings = 0;
    with_goals(|net, lean, goal, is_reachable| {
        let budget =
            Budget { deadline: Some(Instant::now() + Duration::from_micros(100)), ..Budget::default() };
        if let Some(run) =
            is_reachable.then(|| walk(lean, &[goal], &[], &mut rng, &budget).goals.remove(0)).flatten()
        {
            assert_leads_to(net, goal, &run);
            assert_leads_to(net, goal, &without_loops(lean, &run));
            sightings += 1;
        }
    });
    assert!(sightings > 100, "{sightings}");
}

#[test]
fn local_and_symbolic_ctl_are_the_reference_explorers() {
    for (net, lean, graph, mut rng) in lean_nets(3000) {
        let formulas: Vec<_> = (0..8).map(|_| random::ctl(&net, 3, &mut rng)).collect();
        let questions: Vec<_> = formulas.iter().map(|formula| Question::of(formula).unwrap()).collect();
        let answers = portfolio::check(&net, &questions, Engine::Symbolic, &Budget::default()).0.answers;
        for ((formula, question), answer) in formulas.iter().zip(&questions).zip(answers) {
            let expected =
                graph.satisfying(formula, &|atom: &Condition, marking| atom.holds(&net, marking))[0];
            assert_eq!(answer.truth(), Some(expected), "{formula:?} on {net:?}");
            if let Question::Ctl(own) = question {
                assert_eq!(
                    decide_locally(&mut OfNet::new(&lean), own, rng.u64(..), &Budget::default()),
                    Ok(expected),
                    "{own:?} on {net:?}"
                );
            }
        }
    }
}

#[test]
fn symbolic_ltl_and_bounds_are_the_explicit_ones() {
    let outcome = |answer: &Answer<TransitionId>| {
        (answer.truth(), if let Answer::Bound(bound, _) = answer { Some(*bound) } else { None })
    };
    for (net, _, _, mut rng) in lean_nets(2000) {
        let mut questions = vec![Question::Bound(random::sum(&net, &mut rng))];
        for _ in 0..4 {
            let formula = ltl::formula(3, &mut rng, &|rng| random::condition(&net, rng));
            questions.push(Question::Ltl(Ltl::from_formula(&formula).unwrap()));
        }
        let found = portfolio::check(&net, &questions, Engine::Symbolic, &Budget::default()).0.answers;
        for ((found, expected), question) in
            found.iter().zip(pt::check(&net, &questions, &Budget::default()).answers).zip(&questions)
        {
            assert_eq!(outcome(found), outcome(&expected), "{question:?} on {net:?}");
        }
    }
}

#[test]
fn the_symbolic_report_is_the_explicit_one() {
    for (net, _, graph, _) in lean_nets(3000) {
        let found = portfolio::analyze(&net, false, Engine::Symbolic, &Budget::default());
        assert_eq!(
            found.sizes,
            Some([graph.states.len(), graph.arc_count(), graph.dead_states()].map(Into::into)),
            "{net:?}"
        );
        assert_eq!(portfolio::analyze(&net, true, Engine::Symbolic, &Budget::default()).sizes, found.sizes);
        let [found, expected] = [found.analysis, pt::analyze(&net, false, &Budget::default())].map(|own| {
            let census =
                (own.census.fires, own.census.live, own.census.live_ignoring_dead, own.census.reversible);
            (census, own.place_bounds, own.marking_bound, own.safe, own.stable_places)
        });
        assert_eq!(found, expected, "{net:?}");
    }
}

#[test]
fn ltl_over_stubborn_sets_is_ltl() {
    let mut reduced = 0;
    for (net, _, _, mut rng) in lean_nets(6000) {
        for _ in 0..6 {
            let condition = random::condition(&net, &mut rng);
            let formula = Ltl::from_formula(&ltl::formula(3, &mut rng, &|rng| {
                if rng.u8(..4) == 0 { random::condition(&net, rng) } else { condition.clone() }
            }))
            .unwrap();
            if let Some((answer, true)) = pt::check_stubbornly(&net, &formula, &Budget::default()) {
                let expected =
                    pt::check(&net, &[Question::Ltl(formula.clone())], &Budget::default()).answers.remove(0);
                assert_eq!(answer.truth(), expected.truth(), "{formula:?} on {net:?}");
                reduced += 1;
            }
        }
    }
    assert!(reduced > 300, "{reduced}");
}

#[test]
fn a_siphon_rules_out_a_cycle_that_never_gets_a_token() {
    let net = crate::tina("pl idle (1)  tr lend a -> b goal  tr back b -> a  tr start idle lock -> a");
    let goal = net.place_ids().find(|place| net[*place].name == "goal").unwrap();
    assert!(is_unreachable(
        &Lean::of(&net).unwrap(),
        &pt::lean::at_least(vec![(goal, 1)], 1),
        &Budget::default()
    ));
}

/// With two counters beside it, a net has too many markings for the first enumeration, so the other techniques must answer.
#[test]
fn the_portfolio_gives_the_explicit_answers() {
    let mut others = 0;
    for (mut net, _, mut rng) in bounded_nets(150) {
        let mut questions = vec![Question::Bound(random::sum(&net, &mut rng))];
        questions.extend((0..4).map(|_| Question::of(&random::ctl(&net, 2, &mut rng)).unwrap()));
        let formula = ltl::formula(2, &mut rng, &|rng| random::condition(&net, rng));
        questions.push(Question::Ltl(Ltl::from_formula(&formula).unwrap()));
        for at in 0..2 {
            let (full, step) =
                (net.add_place(format!("store{at}"), 80), net.add_transition(format!("spend{at}")));
            net.transitions[step.index()].connect(colloquy_model::pt::ArcKind::Take, full, 1).unwrap();
        }
        let (found, techniques) = portfolio::check(
            &net,
            &questions,
            Engine::Auto,
            &Budget { deadline: Some(Instant::now() + Duration::from_secs(600)), ..Budget::default() },
        );
        let expected =
            pt::check(&net, &questions, &Budget { max_states: Some(300_000), ..Budget::default() }).answers;
        for (found, expected) in
            found.answers.into_iter().zip(expected).filter(|(_, own)| !matches!(own, Answer::Unknown { .. }))
        {
            let [found, expected] = [found, expected]
                .map(|own| (own.truth(), if let Answer::Bound(bound, _) = own { Some(bound) } else { None }));
            assert_eq!(found, expected, "{questions:?} on {net:?}");
        }
        others += techniques.iter().filter(|own| **own != portfolio::Technique::Explicit).count();
    }
    assert!(others > 100, "{others}");
}

#[test]
fn the_state_equation_rules_out_nothing_that_a_reset_makes_possible() {
    let mut proofs = 0;
    for (net, graph, mut rng) in bounded_nets(3000).filter(|(net, ..)| Lean::of(net).is_none()) {
        let leaking = portfolio::Leaking::of(&net);
        for goal in (0..8).map(|_| goal(&net, 2, &mut rng)) {
            let is_proved = leaking.as_ref().is_some_and(|own| own.rules_out(&goal, &Budget::default()));
            assert!(
                !is_proved || !graph.states.iter().any(|own| holds(&net, &goal, own)),
                "{goal:?} on {net:?}"
            );
            proofs += usize::from(is_proved);
        }
    }
    assert!(proofs > 200, "{proofs}");
}
