use colloquy_logic::{Ctl, Question};
use colloquy_model::pt::Condition;
use colloquy_verify::{Answer, Budget, Limit, pt};

use crate::nets::bounded_nets;
use crate::{random, tina};

#[test]
fn a_search_cut_short_is_right_or_unknown() {
    let mut unknown = 0;
    for (net, graph, mut rng) in bounded_nets(2000) {
        let questions: Vec<_> =
            (0..6).map(|_| Question::of(&random::ctl(&net, 2, &mut rng)).unwrap()).collect();
        let most = rng.u64(1..=graph.states.len() as u64);
        let budget = Budget { max_states: Some(most), ..Budget::default() };
        let whole = pt::check(&net, &questions, &Budget::default()).answers;
        for (part, whole) in pt::check(&net, &questions, &budget).answers.iter().zip(whole) {
            let undecided = *part == Answer::unknown(Limit::States) && most < graph.states.len() as u64;
            assert!(undecided || part.truth() == whole.truth());
            unknown += usize::from(undecided);
        }
        let (part, whole) = (pt::analyze(&net, false, &budget), pt::analyze(&net, false, &Budget::default()));
        let facts = |found: &pt::Analysis| {
            [
                found.bounded,
                found.safe,
                found.census.live,
                found.census.live_ignoring_dead,
                found.census.reversible,
            ]
        };
        assert!(facts(&part).iter().zip(facts(&whole)).all(|(part, whole)| part.is_none() || *part == whole));
        assert!(
            part.place_bounds
                .iter()
                .zip(&whole.place_bounds)
                .all(|(part, whole)| part.is_none() || part == whole)
        );
    }
    assert!(unknown > 500);
}

#[test]
fn each_limit_is_named() {
    let questions = [Question::Ctl(!Ctl::reachable(Ctl::Atom(Condition::Deadlock)))];
    let answer = |text, budget: Budget| pt::check(&tina(text), &questions, &budget).answers.remove(0);
    let large = "pl a (100000) tr go a -> b  tr back b -> a";
    let interrupted = Budget::default();
    interrupted.progress.interrupt();
    assert_eq!(answer(large, interrupted), Answer::unknown(Limit::Interrupted));
    let late = Budget { deadline: Some(std::time::Instant::now()), ..Budget::default() };
    assert_eq!(answer(large, late), Answer::unknown(Limit::Time));
    assert_eq!(
        answer(large, Budget { memory: Some(1), ..Budget::default() }),
        Answer::unknown(Limit::Memory)
    );
    assert_eq!(answer("tr fill -> a*4000000000", Budget::default()), Answer::unknown(Limit::Tokens));
}
