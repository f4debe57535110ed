use colloquy_logic::{Formula, Ltl, Question};
use colloquy_model::pt::{Condition, Fairness, Marking, Net, PlaceId};
use colloquy_verify::{Answer, Budget, Limit, pt};
use fastrand::Rng;

use crate::nets::{bounded_nets, markings};
use crate::{random, tina};

pub fn formula<Atom: Clone>(depth: usize, rng: &mut Rng, atom: &impl Fn(&mut Rng) -> Atom) -> Formula<Atom> {
    if depth == 0 {
        return Formula::Atom(atom(rng));
    }
    let operator = ["!", "X", "F", "G", "&&", "||", "->", "U", "B", "R", "W"][rng.usize(..11)];
    let arity = if "!XFG".contains(operator) { 1 } else { 2 };
    Formula::apply(
        operator,
        (0..arity).map(|_| formula(depth - rng.usize(1..=depth.min(2)), rng, atom)).collect(),
    )
}

/// The definition of LTL, on a word whose last position is followed by `loop_from`.
pub fn holds_on<Atom, State>(
    formula: &Formula<Atom>,
    word: &[State],
    loop_from: usize,
    at: usize,
    atom: &impl Fn(&Atom, &State) -> bool,
) -> bool {
    let holds = |formula, at| holds_on(formula, word, loop_from, at, atom);
    let mut future = (at..word.len()).chain(loop_from..word.len());
    match formula {
        Formula::Bool(value) => *value,
        Formula::Atom(inner) => atom(inner, &word[at]),
        Formula::Not(inner) => !holds(inner, at),
        Formula::And(parts) => parts.iter().all(|part| holds(part, at)),
        Formula::Or(parts) => parts.iter().any(|part| holds(part, at)),
        Formula::Next(next) => holds(next, future.nth(1).unwrap()),
        Formula::Finally(goal) => future.any(|at| holds(goal, at)),
        Formula::Globally(hold) => future.all(|at| holds(hold, at)),
        Formula::Until(hold, goal) => {
            future.find(|at| holds(goal, *at) || !holds(hold, *at)).is_some_and(|at| holds(goal, at))
        }
        Formula::All(_) | Formula::Exists(_) | Formula::Along(..) => unreachable!(),
    }
}

fn check(net: &Net, formula: &Formula<Condition>) -> Answer<colloquy_model::pt::TransitionId> {
    pt::check(net, &[Question::Ltl(Ltl::from_formula(formula).unwrap())], &Budget::default())
        .answers
        .remove(0)
}

/// A ring of places has a single run, so checking it evaluates the formula on one word.
#[test]
fn formulas_agree_with_direct_evaluation_on_looping_words() {
    let mut verdicts = [0, 0];
    for mut rng in (0..6000).map(Rng::with_seed) {
        let length = rng.usize(1..7);
        let (loop_from, stutters) = (rng.usize(..length), rng.usize(..4) == 0);
        let next = |at: usize| if at + 1 < length { Some(at + 1) } else { (!stutters).then_some(loop_from) };
        let places: String = (0..length).map(|at| format!("pl p{at} ({})\n", u8::from(at == 0))).collect();
        let steps: String =
            (0..length).filter_map(|at| Some(format!("tr t{at} p{at} -> p{}\n", next(at)?))).collect();
        let net = tina(&(places + &steps));
        let letter = |rng: &mut Rng| {
            let terms = (0..length).filter(|_| rng.bool()).map(|at| (PlaceId::new(at), 1)).collect();
            Condition::NotNegative(colloquy_model::pt::Sum { terms, constant: -1 })
        };
        let formula = formula(5, &mut rng, &letter);
        let word: Vec<Marking> =
            (0..length).map(|at| (0..length).map(|place| u32::from(place == at)).collect()).collect();
        let expected =
            holds_on(&formula, &word, if stutters { length - 1 } else { loop_from }, 0, &|atom, at| {
                atom.holds(&net, at)
            });
        assert_eq!(check(&net, &formula).truth(), Some(expected), "{formula:?} on {net:?}");
        verdicts[usize::from(expected)] += 1;
    }
    assert!(verdicts.iter().all(|count| *count > 2000));
}

fn is_fair(net: &Net, cycle: &[Marking], fired: &[colloquy_model::pt::TransitionId]) -> bool {
    let is_served = |transition| {
        fired.contains(&transition) || cycle.iter().any(|marking| !net.is_enabled(transition, marking))
    };
    net.transition_ids().filter(|transition| net[*transition].fairness == Fairness::Weak).all(is_served)
}

#[test]
fn counterexamples_are_fair_and_refute_and_no_fair_run_refutes_what_holds() {
    let mut tried = 0;
    for (mut net, graph, mut rng) in bounded_nets(2500) {
        let share = rng.usize(..3);
        net.transitions
            .iter_mut()
            .filter(|_| rng.usize(..2) < share)
            .for_each(|transition| transition.fairness = Fairness::Weak);
        let formula = formula(3, &mut rng, &|rng| random::condition(&net, rng));
        let is_fair_refutation = |steps: &[_], loop_from: usize| {
            let mut word = markings(&net, steps);
            word.truncate(steps.len().max(loop_from + 1));
            is_fair(&net, &word[loop_from..], &steps[loop_from..])
                && !holds_on(&formula, &word, loop_from, 0, &|atom, at| atom.holds(&net, at))
        };
        if let Answer::Violated(trace) = check(&net, &formula) {
            let trace = trace.unwrap();
            assert!(
                trace.steps.len() > 40 || is_fair_refutation(&trace.steps, trace.loop_from.unwrap()),
                "{formula:?} on {net:?}"
            );
            continue;
        }
        let (mut states, mut steps) = (vec![0], Vec::new());
        while steps.len() < 16 {
            let here = states[steps.len()];
            let is_dead = graph.arcs[here].is_empty();
            for loop_from in
                (0..states.len()).filter(|at| states[*at] == here && (*at < steps.len() || is_dead))
            {
                assert!(!is_fair_refutation(&steps, loop_from), "{formula:?} on {net:?}");
                tried += 1;
            }
            let Some((step, next)) = rng.choice(&graph.arcs[here]) else { break };
            steps.push(*step);
            states.push(*next);
        }
    }
    assert!(tried > 5000);
}

#[test]
fn a_counterexample_does_not_go_deeper_than_it_must() {
    let net = tina("pl never pl idle (5) tr enter idle -> busy tr leave busy -> idle");
    let comes = Formula::Finally(Formula::Atom(Condition::marked(PlaceId(0))).into());
    let often = Formula::Globally(comes.clone().into());
    let later = Formula::Next(often.clone().into());
    for formula in [comes, often, later] {
        let Answer::Violated(Some(trace)) = check(&net, &formula) else { panic!("{formula:?}") };
        assert_eq!((trace.steps.len(), trace.loop_from), (2, Some(0)), "{formula:?}");
    }
}

#[test]
fn weak_fairness_serves_only_a_transition_that_stays_enabled() {
    let verdict = |text: &str, fairness| {
        let mut net = tina(text);
        net.transitions.iter_mut().for_each(|transition| transition.fairness = fairness);
        check(&net, &Formula::Finally(Formula::Atom(Condition::marked(PlaceId(0))).into()))
    };
    let (steady, flickering) = (
        "pl done pl a (1) tr spin a -> a tr go a -> done",
        "pl done pl a (1) tr off a -> b tr on b -> a tr go a -> done",
    );
    assert_eq!(verdict(steady, Fairness::None).truth(), Some(false));
    assert_eq!(verdict(steady, Fairness::Weak).truth(), Some(true));
    assert_eq!(verdict(flickering, Fairness::Weak).truth(), Some(false));
    assert_eq!(verdict(flickering, Fairness::Strong), Answer::unknown(Limit::Fairness));
}
