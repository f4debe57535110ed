//! Systems of agents: the reductions against the plain search, and that against the reference explorer.

use colloquy_compiler::Program;
use colloquy_verify::Budget;
use colloquy_verify::objects::{self, Query, Setup};
use colloquy_verify::portfolio::{Engine, Technique};

use crate::classes::{assert_reports_agree, compile, engine_sizes, explore, setup, sizes};
use crate::random_agents::Writer;
use crate::seeds;

pub fn queries(program: &Program) -> Vec<Query> {
    let society = program.society.as_ref().unwrap();
    let duties = [(society.misunderstood, society.unread), (society.breached, society.unmet)];
    let built_in = duties
        .map(|(reported, port)| Query::Duties { reported, port })
        .into_iter()
        .chain([Query::NoDeadlock, Query::NoErrors]);
    built_in
        .chain(
            program
                .properties
                .iter()
                .filter_map(|property| property.question().cloned().map(Query::Property)),
        )
        .collect()
}

#[test]
fn collapsing_and_symmetry_change_no_verdict() {
    let (mut counts, mut savings, mut wrong) = ([[0; 2]; 7], 0, Vec::new());
    for seed in seeds(40) {
        let text = Writer::system(seed);
        let program = compile(&text);
        let (queries, budget) = (queries(&program), Budget { max_states: Some(8000), ..Budget::default() });
        let plain = objects::check(setup(&program.model, &program.initial, false), &queries, &budget);
        // What one property looks at is hidden from no other, so each is also asked alone.
        let batches = [0..4, 4..5, 5..6, 6..7];
        let reduced = batches.map(|batch| {
            objects::check(setup(&program.model, &program.initial, true), &queries[batch], &budget)
        });
        let verdicts = reduced.iter().flat_map(|checked| &checked.verdicts).zip(&plain.verdicts);
        for (query, (own, other)) in verdicts.enumerate() {
            match own.answer.truth().zip(other.answer.truth()) {
                Some((own, other)) if own != other => {
                    wrong.push(format!("seed {seed}, query {query}: {own} but {other}\n{text}"))
                }
                Some((holds, _)) => counts[query][usize::from(holds)] += 1,
                None => {}
            }
        }
        savings +=
            usize::from(plain.explored.complete && 3 * reduced[0].explored.states < plain.explored.states);
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} differ\n{}", wrong.len(), wrong[..wrong.len().min(2)].join("\n"));
    assert!(
        savings >= 3 && counts.iter().all(|[violated, holds]| *violated >= 1 && *holds >= 3),
        "{savings} {counts:?}"
    );
}

#[test]
fn decision_diagrams_give_the_enumerated_verdicts() {
    let mut counts = [0; 2];
    for seed in seeds(30) {
        let text = Writer::system(seed);
        let program = compile(&text);
        let (plain, queries) = (setup(&program.model, &program.initial, false), queries(&program));
        if objects::analyze(plain, &[], None, &Budget { max_states: Some(3000), ..Budget::default() })
            .census
            .limit
            .is_some()
        {
            continue;
        }
        assert_reports_agree(&program, &text);
        let [explicit, symbolic] = [Engine::Explicit, Engine::Symbolic]
            .map(|engine| objects::check(Setup { engine, ..plain }, &queries, &Budget::default()).verdicts);
        for (own, other) in
            symbolic.iter().zip(explicit).filter(|(own, _)| own.technique == Technique::Symbolic)
        {
            // An enumeration that ends at a violation may not have met the channel bound.
            assert!(own.answer.truth().is_none() || own.answer.truth() == other.answer.truth(), "{text}");
            own.answer.truth().into_iter().for_each(|holds| counts[usize::from(holds)] += 1);
        }
    }
    assert!(counts.iter().all(|count| *count >= 10), "{counts:?}");
}

#[test]
fn the_cached_engine_has_the_reference_graph() {
    let small = |seed| {
        let text = Writer::system(seed).replace("1..2}", "1..1}");
        let program = compile(&text);
        explore(&program, 400).map(|graph| (text, program, graph))
    };
    for (text, program, graph) in (0..).filter_map(small).take(12) {
        assert_eq!(engine_sizes(&program), sizes(&graph), "{text}");
    }
}
