//! The cached engine, the unfolded net and the simulator against the reference explorer.

use std::collections::BTreeSet;

use colloquy_compiler::{Options, Program, Source};
use colloquy_logic::{Ctl, Formula, Ltl, Question};
use colloquy_model::kernel::{
    Atom, Firing, Instance, Marking, Model, Party, PlaceId, PlaceKind, TransitionId, Value, evaluate,
};
use colloquy_verify::objects::{self, Query, Setup};
use colloquy_verify::portfolio::{Engine, Technique};
use colloquy_verify::reference::{StateGraph, explore_net};
use colloquy_verify::{Budget, Limit};
use fastrand::Rng;

use crate::random_classes::Writer;
use crate::{on_threads, random_steps, seeds};

pub type Graph = StateGraph<Marking, (Instance, TransitionId)>;

pub fn compile(text: &str) -> Program {
    let compiled = colloquy_compiler::compile(
        Source { name: "test".into(), text: text.into() },
        &mut |_, _| unreachable!(),
        Options::default(),
    );
    let errors: Vec<_> = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    compiled.program.unwrap_or_else(|| panic!("{errors:?}\n{text}"))
}

pub fn explore(Program { model, initial, .. }: &Program, most: usize) -> Option<Graph> {
    StateGraph::explore(initial.clone(), most, |marking| {
        Some(
            marking
                .steps(model)
                .into_iter()
                .map(|(instance, transition, step)| ((instance, transition), marking.after(model, &step)))
                .collect(),
        )
    })
}

pub fn systems(count: usize, dynamic: bool) -> impl Iterator<Item = (String, Program, Graph)> {
    let with_graph = move |seed| {
        let text = Writer { rng: Rng::with_seed(seed), dynamic }.system();
        let program = compile(&text);
        explore(&program, 500).filter(|graph| graph.states.len() > 3).map(|graph| (text, program, graph))
    };
    (0..).filter_map(with_graph).take(count)
}

pub fn sizes<State: Clone + Eq + std::hash::Hash, Step>(graph: &StateGraph<State, Step>) -> [u64; 3] {
    [graph.states.len(), graph.arc_count(), graph.dead_states()].map(|size| size as u64)
}

pub fn setup<'a>(model: &'a Model, initial: &'a Marking, reduce: bool) -> Setup<'a> {
    Setup { model, initial, channel_bound: 2, reduce, engine: Engine::Explicit }
}

pub fn engine_sizes(Program { model, initial, .. }: &Program) -> [u64; 3] {
    let setup = Setup { channel_bound: usize::MAX, ..setup(model, initial, false) };
    let census =
        objects::analyze(setup, &[], None, &Budget { max_states: Some(u64::MAX), ..Budget::default() })
            .census;
    [census.explored.states, census.arcs.unwrap(), census.dead_states.unwrap()]
}

#[test]
fn the_cached_engine_and_the_unfolded_net_have_the_reference_graph() {
    for (text, program, graph) in systems(250, false) {
        assert_eq!(engine_sizes(&program), sizes(&graph), "{text}");
        let net = match objects::unfolded(&program.model, &program.initial, &Budget::default()) {
            Err(why) if why.starts_with("it ends a call") && text.contains("stop") => continue,
            unfolded => unfolded.unwrap_or_else(|why| panic!("{why}\n{text}")),
        };
        let unfolded = explore_net(&net, 500).unwrap();
        assert_eq!((sizes(&unfolded), &unfolded.depths), (sizes(&graph), &graph.depths), "{text}");
    }
}

#[test]
fn steps_that_do_several_things_to_a_place_give_the_reference_graph() {
    let mut unfolded = 0;
    for text in seeds(600).map(random_steps::system) {
        let program = compile(&text);
        let Some(graph) = explore(&program, 5000) else { continue };
        assert_eq!(engine_sizes(&program), sizes(&graph), "{text}");
        assert_reports_agree(&program, &text);
        if let Ok(net) = objects::unfolded(&program.model, &program.initial, &Budget::default()) {
            let found = explore_net(&net, 5000).unwrap();
            assert_eq!((sizes(&found), &found.depths), (sizes(&graph), &graph.depths), "{text}");
            unfolded += usize::from(graph.states.len() > 3);
        }
    }
    assert!(unfolded > 100, "{unfolded}");
}

/// A deadlock by its definition: from some state on, a party always has work pending and never moves.
fn has_deadlock(program: &Program, graph: &Graph) -> bool {
    let pending = |mut marking: &Marking| -> BTreeSet<Party> {
        let instances: Vec<_> = marking.instances().filter(|_| marking.fault.is_none()).collect();
        instances
            .into_iter()
            .flat_map(|instance| program.model.pending(&mut marking, instance))
            .map(|(party, _)| party)
            .collect()
    };
    let pending: Vec<_> = graph.states.iter().map(pending).collect();
    pending.iter().flatten().collect::<BTreeSet<_>>().into_iter().any(|party| {
        let moves = |state: usize| {
            graph.arcs[state]
                .iter()
                .any(|((instance, transition), _)| program.model.party(instance, *transition) == *party)
        };
        !graph.always_reachable(|state| moves(state) || !pending[state].contains(party))
    })
}

#[test]
fn verdicts_on_systems_that_create_and_abandon_are_the_reference_explorers() {
    let mut seen = BTreeSet::new();
    for (text, program, graph) in systems(400, true) {
        assert_eq!(engine_sizes(&program), sizes(&graph), "{text}");
        let model = &program.model;
        let mut atoms = Vec::new();
        program
            .properties
            .iter()
            .flat_map(|property| property.question())
            .for_each(|question| _ = question.map(|atom| atoms.push(*atom), |_| ()));
        let holds = |atom: &Atom, mut marking: &Marking| {
            let Atom::Holds(routine) = atom else { unreachable!() };
            evaluate(model, &mut marking, Firing::of_routine(model, *routine, &model.root()))
                == Ok(Value::Bool(true))
        };
        let [first, second] = [0, 1].map(|index| vec![Formula::Atom(atoms[index])]);
        let formulas = [
            Formula::apply("AGEF", first.clone()),
            Formula::apply("AG", second),
            Formula::apply("AF", first),
        ];
        let mut queries = vec![Query::NoDeadlock, Query::NoErrors];
        queries.extend(
            formulas
                .iter()
                .map(|formula| Query::Property(Question::Ctl(Ctl::from_formula(formula).unwrap()))),
        );
        let mut expected =
            vec![!has_deadlock(&program, &graph), graph.states.iter().all(|marking| marking.fault.is_none())];
        expected.extend(
            formulas
                .iter()
                .map(|formula| graph.satisfying(formula, &|atom, marking| holds(atom, marking))[0]),
        );
        // Without fairness, LTL's `F` is CTL's `AF`.
        let mut unfair = model.clone();
        unfair.transitions.iter_mut().for_each(|transition| transition.fair = false);
        queries.push(Query::Property(Question::Ltl(
            Ltl::from_formula(&Formula::Finally(Formula::Atom(atoms[0]).into())).unwrap(),
        )));
        expected.push(expected[4]);
        let [verdicts, symbolic] = [Engine::Explicit, Engine::Symbolic].map(|engine| {
            let setup = Setup { engine, ..setup(&unfair, &program.initial, false) };
            let verdicts = objects::check(setup, &queries, &Budget::default()).verdicts;
            let found = Vec::from_iter(verdicts.iter().map(|verdict| verdict.answer.truth().unwrap()));
            assert_eq!(found, expected, "{engine:?}\n{text}");
            verdicts
        });
        assert!(symbolic[..2].iter().all(|verdict| verdict.technique == Technique::Symbolic), "{text}");
        assert_eq!(symbolic[0].stuck.is_empty(), expected[0], "{text}");
        seen.extend(expected.into_iter().enumerate().chain([(9, verdicts[0].stuck.is_empty())]));
    }
    assert!(seen.len() >= 12, "{seen:?}");
}

/// All that `analyze` says by each engine, with a channel bound of 2.
pub fn assert_reports_agree(Program { model, initial, .. }: &Program, text: &str) {
    let transitions = Vec::from_iter((0..model.transitions.len()).map(TransitionId::new));
    let places = (0..model.places.len()).map(PlaceId::new);
    let places = Vec::from_iter(
        places.filter(|place| matches!(model[*place].kind, PlaceKind::Bag | PlaceKind::Queue)),
    );
    let [explicit, symbolic] = [Engine::Explicit, Engine::Symbolic].map(|engine| {
        let setup = Setup { engine, ..setup(model, initial, false) };
        let objects::Analysis { census, bounds, sizes, reached_bound, .. } =
            objects::analyze(setup, &transitions, Some(&places), &Budget::default());
        assert_eq!(sizes.is_some(), engine == Engine::Symbolic, "{text}");
        let sizes = sizes.unwrap_or_else(|| {
            [census.explored.states, census.arcs.unwrap(), census.dead_states.unwrap()].map(Into::into)
        });
        (
            sizes,
            bounds,
            reached_bound,
            census.fires,
            census.live,
            census.live_ignoring_dead,
            census.reversible,
        )
    });
    assert_eq!(symbolic, explicit, "{text}");
}

#[test]
fn decision_diagrams_give_the_enumerated_report() {
    systems(150, false)
        .chain(systems(300, true))
        .for_each(|(text, program, _)| assert_reports_agree(&program, &text));
}

#[test]
fn decision_diagrams_count_and_check_what_cannot_be_enumerated() {
    let Program { model, initial, .. } = &compile(
        "class Job(size: 0..1) { method run -> 0..1 { size } }
         class Worker { var last: 0..1 = 0; process { loop { pick size in 0..1; last = new Job(size).run } } }
         system Main { workers = [new Worker for _ in 1..30] }",
    );
    let setup = Setup { engine: Engine::Auto, ..setup(model, initial, true) };
    assert!(objects::analyze(setup, &[], None, &Budget::default()).sizes.unwrap()[0].bits() > 80);
    let verdicts = objects::check(setup, &[Query::NoDeadlock, Query::NoErrors], &Budget::default()).verdicts;
    assert!(verdicts.iter().all(|own| own.answer.truth() == Some(true)));
    assert_eq!(verdicts[0].technique, Technique::Symbolic);
}

#[test]
fn counts_do_not_depend_on_the_threads() {
    let program = compile(
        "class Job(size: 0..1) { method run -> 0..1 { size } }
         class Worker { var last: 0..1 = 0; process { loop { pick size in 0..1; last = new Job(size).run } } }
         system Main { workers = [new Worker for _ in 1..4] }",
    );
    let graph = explore(&program, usize::MAX).unwrap();
    assert!(graph.states.len() > 5000);
    [1, 2, 5]
        .into_iter()
        .for_each(|threads| assert_eq!(on_threads(threads, || engine_sizes(&program)), sizes(&graph)));
}

#[test]
fn a_step_beyond_the_kernels_limits_is_unknown() {
    let Program { model, initial, .. } = compile(
        "fn down(n: Int) -> Int { down(n - 1) }\nsystem Main { var n = 0; transition { n = down(n) } }",
    );
    let verdict = objects::check(setup(&model, &initial, false), &[Query::NoErrors], &Budget::default())
        .verdicts
        .remove(0);
    assert!(matches!(verdict.answer, colloquy_verify::Answer::Unknown { limit: Limit::Size, .. }));
}
