//! The techniques that work beside a system's enumeration, each on its own against it.

use std::time::{Duration, Instant};

use colloquy_compiler::Program;
use colloquy_verify::objects::{self, Checked, Query, Rival, Setup, Verdict};
use colloquy_verify::portfolio::{Engine, Technique};
use colloquy_verify::{Answer, Bound, Budget};
use fastrand::Rng;

use crate::classes::{compile, setup, systems};
use crate::{agents, random_agents, random_steps, seeds};

fn number(rng: &mut Rng) -> String {
    let term = |rng: &mut Rng| {
        *rng.choice(&["a", "b", "one.a", "two.b", "2 * two.a", "v", "one.v", "1", "b * 3", "unused", "line"])
            .unwrap()
    };
    format!("{} {} {}", term(rng), rng.choice(["+", "-", "+ 1 + "]).unwrap(), term(rng))
}

fn condition(rng: &mut Rng) -> String {
    match rng.usize(..9) {
        0..4 => format!(
            "{} {} {}",
            number(rng),
            rng.choice(["<", "<=", "==", "!=", ">", ">="]).unwrap(),
            rng.u8(..4)
        ),
        4 => format!("({} {} {})", condition(rng), rng.choice(["&&", "||", "->"]).unwrap(), condition(rng)),
        6 => format!(
            "({} x in Bit: {})",
            rng.choice(["forall", "exists"]).unwrap(),
            rng.choice(["a(x) -> !one.b(x)", "two.a(x) || v == x", "a > x && two.give(x)"]).unwrap()
        ),
        5 => format!("(a + b > 1) == ({})", condition(rng)),
        _ => rng
            .choice([
                "one.v == two.v",
                "two.give(1)",
                "a(0)",
                "!one.b(1)",
                "v == 1",
                "a(b)",
                "one.give(a)",
                "1 / (a - 1) == 1",
            ])
            .unwrap()
            .into(),
    }
}

fn formula(rng: &mut Rng) -> String {
    let shapes = [
        "AG (P)",
        "AG (P)",
        "EF (P)",
        "EF (deadlock && (P))",
        "AG EF (P)",
        "AF (P)",
        "E[(P) U AX (Q)]",
        "G ((P) -> F (Q))",
        "F G (P)",
    ];
    match rng.usize(..8) {
        0 => format!("bound({})", number(rng)),
        _ => rng.choice(shapes).unwrap().replace('P', &condition(rng)).replace('Q', &condition(rng)),
    }
}

fn queries(program: &Program) -> Vec<Query> {
    let own =
        program.properties.iter().filter_map(|property| property.question().cloned().map(Query::Property));
    [Query::NoDeadlock, Query::NoErrors].into_iter().chain(own).collect()
}

fn outcome(verdict: &Verdict) -> Option<(Option<bool>, Option<Bound>)> {
    match verdict.answer {
        Answer::Unknown { .. } => None,
        Answer::Bound(bound, _) => Some((None, Some(bound))),
        _ => Some((verdict.answer.truth(), None)),
    }
}

fn within(time: Duration) -> Budget {
    Budget { deadline: Some(Instant::now() + time), ..Budget::default() }
}

/// Counts the verdicts that are violated, that hold, and that are bounds.
fn compare(found: &Checked, expected: &Checked, counts: &mut [usize; 3], text: &str) {
    for (at, (own, other)) in found.verdicts.iter().zip(&expected.verdicts).enumerate() {
        // A search that ends at a witness need not have met a condition that goes wrong further on.
        if let Some((found, expected)) = outcome(own).zip(outcome(other)).filter(|_| other.fault.is_none()) {
            assert_eq!(found, expected, "query {at} of\n{text}");
            counts[found.0.map_or(2, usize::from)] += 1;
        }
    }
}

fn on_random_systems(count: usize, mut test: impl FnMut(Setup, &[Query], &Checked, &str)) {
    let mut rng = Rng::with_seed(0);
    let texts = systems(count, false).chain(systems(count / 8, true)).map(|(text, ..)| text);
    for text in texts.chain(seeds(count as u64).map(random_steps::system)) {
        let properties =
            String::from_iter((0..8).map(|at| format!("property r{at}: {}\n", formula(&mut rng))));
        let text = text.replace("property p:", &(properties + "queue unused: Bit = [1, 0, 1]\nproperty p:"));
        let mut program = compile(&text);
        let is_fair = rng.bool();
        program.model.transitions.iter_mut().for_each(|transition| transition.fair &= is_fair);
        let (plain, queries) = (setup(&program.model, &program.initial, false), queries(&program));
        test(plain, &queries, &objects::check(plain, &queries, &Budget::default()), &text);
    }
}

#[test]
fn the_unfolded_net_gives_the_enumerated_verdicts() {
    let mut counts = [0; 3];
    on_random_systems(300, |plain, queries, expected, text| {
        let found = objects::check_by(Rival::Net, plain, queries, &Budget::default());
        compare(&found, expected, &mut counts, text);
        for (own, other) in found.verdicts.iter().zip(&expected.verdicts) {
            assert!(outcome(own).is_none() || other.fault.is_none(), "{text}");
            assert!(
                outcome(own).is_none()
                    || own.answer.trace().is_some()
                    || found.error.is_some() == expected.error.is_some(),
                "{text}"
            );
        }
    });
    assert!(counts[0] > 500 && counts[1] > 500 && counts[2] > 50, "{counts:?}");
}

#[test]
fn walks_and_local_ctl_give_the_enumerated_verdicts() {
    let mut counts = [0; 3];
    on_random_systems(150, |plain, queries, expected, text| {
        compare(
            &objects::check_by(Rival::Scout, plain, queries, &within(Duration::from_millis(10))),
            expected,
            &mut counts,
            text,
        );
    });
    assert!(counts[0] > 50 && counts[1] > 50, "{counts:?}");
}

#[test]
fn walks_among_agents_give_the_enumerated_verdicts() {
    let mut counts = [0; 3];
    for text in seeds(25).map(random_agents::Writer::system) {
        let program = compile(&text);
        let (plain, queries) = (setup(&program.model, &program.initial, false), agents::queries(&program));
        let expected =
            objects::check(plain, &queries, &Budget { max_states: Some(5000), ..Budget::default() });
        for rival in [Rival::Scout, Rival::Net] {
            compare(
                &objects::check_by(rival, plain, &queries, &within(Duration::from_millis(100))),
                &expected,
                &mut counts,
                &text,
            );
        }
    }
    assert!(counts[0] > 3, "{counts:?}");
}

fn by_auto(text: &str, wanted: impl std::slice::SliceIndex<[Query], Output = [Query]>) -> Vec<Verdict> {
    let program = compile(text);
    let setup = Setup { engine: Engine::Auto, ..setup(&program.model, &program.initial, true) };
    objects::check(setup, &queries(&program)[wanted], &Budget::default()).verdicts
}

#[test]
fn an_unbounded_system_gets_real_answers() {
    let verdicts = by_auto(
        "system Main {
           place idle = 1; place busy; place mail
           transition start { take idle; put busy }
           transition post { take busy; put idle; put mail }
           property one_writer: AG idle + busy == 1
           property letters: bound(mail)
           property many: AG mail < 1500
         }",
        2..,
    );
    let outcomes = Vec::from_iter(verdicts.iter().filter_map(outcome));
    assert_eq!(outcomes, [(Some(true), None), (None, Some(Bound::Infinite)), (Some(false), None)]);
    // Without `mail` the net is finite, so a search proves it if the turn of the state equation runs out.
    assert!(matches!(verdicts[0].technique, Technique::StateEquation | Technique::Stubborn));
}

#[test]
fn the_unfolded_net_has_every_run_of_a_queue() {
    let program = compile(
        "system Main {
           queue line: Int = [1, 2, 1]
           place pile
           transition { put pile }
           property three: AG line == 3
           property two: EF line == 2
           property passed: EF pile == line
           property most: bound(line)
         }",
    );
    let plain = setup(&program.model, &program.initial, false);
    let found =
        objects::check_by(Rival::Net, plain, &queries(&program)[2..], &within(Duration::from_secs(30)));
    let outcomes = Vec::from_iter(found.verdicts.iter().filter_map(outcome));
    assert_eq!(
        outcomes,
        [(Some(true), None), (Some(false), None), (Some(true), None), (None, Some(Bound::Finite(3)))]
    );
}

#[test]
fn the_unfolded_net_does_not_lose_a_step_that_is_too_heavy_for_it() {
    for (fill, take) in
        [("4294967295", "take p * 4294967295"), ("3000000000", "take p * 3000000000; take p * 3000000000")]
    {
        let program = compile(&format!(
            "system Main {{
               place p; place turns = 2; place done
               transition {{ take turns; put p * {fill} }}
               transition {{ {take}; put done }}
               property never: AG done == 0
             }}"
        ));
        let (plain, queries) = (setup(&program.model, &program.initial, false), &queries(&program)[2..]);
        let expected = objects::check(plain, queries, &within(Duration::from_secs(30)));
        assert_eq!(expected.verdicts[0].answer.truth(), Some(false));
        let found = objects::check_by(Rival::Net, plain, queries, &within(Duration::from_secs(1)));
        assert_ne!(found.verdicts[0].answer.truth(), Some(true), "{take}");
    }
}

#[test]
fn a_walk_finds_an_error_that_is_too_deep_to_enumerate() {
    let program = compile(
        "class Log { queue seen: 1..30; port note(who: 1..30) { put seen(who); assert seen < 29 } }
         class Worker(log: Log, who: 1..30) { process { atomic { log.note(who) } } }
         system Main { log = new Log; workers = [new Worker(log, who) for who in 1..30] }",
    );
    let setup = Setup { engine: Engine::Auto, ..setup(&program.model, &program.initial, true) };
    let verdict =
        objects::check(setup, &[Query::NoErrors], &within(Duration::from_secs(10))).verdicts.remove(0);
    assert_eq!(
        (verdict.answer.trace().map(|own| own.steps.len()), verdict.technique),
        (Some(30), Technique::Walk)
    );
}

#[test]
fn a_condition_that_goes_wrong_off_the_scouts_path_is_left_to_the_enumeration() {
    let program = compile(
        "system Main {
           var x: 0..2 = 1
           transition idle { when x == 1 }
           transition zero { when x == 1; x = 0 }
           property faulty: EG 10 / x > 0
           property sound: EG x / 2 == 0
         }",
    );
    let plain = setup(&program.model, &program.initial, false);
    let verdicts =
        objects::check_by(Rival::Scout, plain, &queries(&program)[2..], &Budget::default()).verdicts;
    assert_eq!(Vec::from_iter(verdicts.iter().map(|own| own.answer.truth())), [None, Some(true)]);
}

#[test]
fn a_quantified_invariant_is_proved_on_the_unfolded_net() {
    let program =
        compile(&include_str!("../../../../examples/nets/philosophers.cq").replace("N = 5", "N = 40"));
    let plain = setup(&program.model, &program.initial, false);
    let verdicts =
        objects::check_by(Rival::Net, plain, &queries(&program)[..3], &within(Duration::from_secs(600)))
            .verdicts;
    assert_eq!(
        Vec::from_iter(verdicts.iter().map(|own| own.answer.truth())),
        [Some(false), Some(true), Some(true)]
    );
}

#[test]
fn no_rival_proves_a_condition_that_goes_wrong_in_another_way() {
    let conditions = [
        "[1, 2].remove(far).len() == 1",
        "(1 - x) + 9223372036854775807 > 0",
        "pile * 4611686018427387904 > 0",
        "pile + 9223372036854775806 > 0",
        "pile(10 / x) || x < 2",
    ];
    let mut proved = Vec::new();
    for condition in conditions {
        let program = compile(&format!(
            "system Main {{
               var x: 0..2 = 1; var far: 0..2 = 0; place pile: 0..10 = [10]
               transition idle {{ when x == 1 }}
               transition zero {{ when x == 1; x = 0; far = 2; put pile(10) }}
               property faulty: EG ({condition})
             }}"
        ));
        let (plain, queries) = (setup(&program.model, &program.initial, false), &queries(&program)[2..]);
        assert!(
            objects::check(plain, queries, &Budget::default()).verdicts[0].fault.is_some(),
            "{condition}"
        );
        for rival in [Rival::Scout, Rival::Net] {
            let found = objects::check_by(rival, plain, queries, &Budget::default());
            proved.extend((found.verdicts[0].answer.truth() == Some(true)).then_some((rival, condition)));
        }
    }
    assert_eq!(proved, []);
}
