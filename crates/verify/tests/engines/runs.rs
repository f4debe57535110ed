//! The runtime at each pace, and on several threads, against the reference explorer.

use std::collections::BTreeSet;

use colloquy_compiler::Program;
use colloquy_model::kernel::{Instance, Marking, Model, Names, Value};
use colloquy_runtime::{Pace, Run, Settings, World};

use crate::classes::{Graph, compile, explore, systems};
use crate::random_agents::Writer;
use crate::seeds;

/// Every token, with objects called by their nets, since a run numbers them differently.
fn outline(model: &Model, marking: &Marking, is_wanted: impl Fn(&Instance) -> bool) -> Vec<String> {
    let (names, mut tokens) = (Names::plain(model), Vec::new());
    for (cell, contents) in marking.cells.iter().filter(|(cell, _)| is_wanted(&cell.owner)) {
        for (token, copies) in &contents.0 {
            let text = format!("{} {}", names.cell(cell), names.show(token));
            let mut letters: Vec<u8> = text
                .split('#')
                .enumerate()
                .flat_map(|(at, part)| {
                    part.trim_start_matches(|own: char| at > 0 && own.is_ascii_digit()).bytes()
                })
                .collect();
            // The order within a set depends on the numbers too.
            if token.has_refs() {
                letters.sort();
            }
            tokens.extend(std::iter::repeat_n(
                format!("{:?} {}", cell.place, String::from_utf8_lossy(&letters)),
                *copies as usize,
            ));
        }
    }
    tokens.sort();
    tokens
}

fn start(program: &Program, pace: Pace, seed: u64, threads: usize) -> Run<'_> {
    let helpers = program.society.iter().flat_map(|society| society.plans.clone()).collect();
    let settings =
        Settings { seed, pace, threads, helpers, is_real_time: threads > 1, ..Settings::default() };
    Run::new(World::new(&program.model).unwrap(), settings, 0)
}

/// Each turn must be a path of as many arcs as it has steps, and a run may end only where nothing can move.
/// Gives the numbers of steps and of fused ones.
fn follow(text: &str, program: &Program, graph: &Graph, pace: Pace, seed: u64) -> [u64; 2] {
    let (mut run, mut possible) = (start(program, pace, seed, 1), BTreeSet::from([0]));
    for turn in 0..120 {
        if !run.is_busy() {
            let Some(alarm) = run.next_alarm() else {
                let left = run.world.marking().steps(&program.model);
                let left: Vec<_> =
                    left.iter().map(|(_, transition, _)| &program.model[*transition].name).collect();
                assert!(left.is_empty(), "{pace:?} {seed} leaves {left:?}\n{text}");
                assert!(
                    possible.iter().any(|state| graph.arcs[*state].is_empty()),
                    "{pace:?} {seed}\n{text}"
                );
                break;
            };
            run.set_time(Some(alarm));
            continue;
        }
        let before = run.steps();
        run.round(1, None);
        for _ in before..run.steps() {
            possible = possible.iter().flat_map(|state| &graph.arcs[*state]).map(|(_, to)| *to).collect();
        }
        if let Some((_, fault)) = run.news().faults.first() {
            let is_like = |state: &usize| graph.states[*state].fault.as_ref() == Some(fault);
            assert!(possible.iter().any(is_like), "{pace:?} {seed}: {fault:?}\n{text}");
            break;
        }
        let is_collected = turn % 7 < 5;
        if is_collected {
            run.collect(std::iter::empty(), |_, _| {});
        }
        let outline =
            |marking: &Marking| outline(&program.model, marking, |own| is_collected || own.is_initial());
        let (reached, nearest) = (outline(&run.world.marking()), possible.clone());
        possible.retain(|state| outline(&graph.states[*state]) == reached);
        if possible.is_empty() {
            let others = nearest.iter().map(|state| outline(&graph.states[*state]));
            let odd = |other: Vec<String>| {
                Vec::from_iter(
                    BTreeSet::from_iter(other)
                        .symmetric_difference(&reached.iter().cloned().collect())
                        .cloned(),
                )
            };
            panic!("{pace:?} {seed}, turn {turn}: {:?}\n{text}", others.map(odd).min_by_key(Vec::len));
        }
    }
    [run.steps(), run.fused_steps()]
}

fn follow_at_each_pace(systems: impl Iterator<Item = (String, Program, Graph)>, runs: u64) {
    let (mut steps, mut fused) = (0, 0);
    for (text, program, graph) in systems {
        follow(&text, &program, &graph, Pace::Random, graph.states.len() as u64);
        follow(&text, &program, &graph, Pace::Turns, 0);
        for [own, own_fused] in (0..runs).map(|seed| follow(&text, &program, &graph, Pace::Fused, seed)) {
            (steps, fused) = (steps + own, fused + own_fused);
        }
    }
    assert!(5 * fused > steps, "only {fused} of {steps} steps were fused");
}

#[test]
fn objects_run_along_the_reference_graph() {
    follow_at_each_pace(systems(seeds(300).count(), true), 3);
}

#[test]
fn agents_run_along_the_reference_graph() {
    let small = |seed| {
        // A run has no properties, and so no record of what the latest step has sent.
        let text = Writer::system(seed).replace("1..2}", "1..1}").replace("property", "// property");
        let program = compile(&text);
        explore(&program, 600).map(|graph| (text, program, graph))
    };
    follow_at_each_pace((0..).filter_map(small).take(seeds(12).count()), 6);
}

#[test]
fn steps_stay_atomic_on_several_threads() {
    let program = compile(
        "class Account { var balance = 100; port change(by: Int) { balance = balance + by } }
         class Teller(accounts: List<Account>) {
           var left = 300
           transition { when left > 0; pick from in accounts; pick to in accounts
                        from.change(-1); to.change(1); left = left - 1 }
         }
         system Main { accounts = [new Account for _ in 1..50]; tellers = [new Teller(accounts) for _ in 1..200] }",
    );
    let mut run = start(&program, Pace::Fused, 1, 4);
    while run.is_busy() {
        run.round(u64::MAX, None);
    }
    let sum = |name: &str| {
        let mut sum = 0;
        run.world.cells(
            |place| program.model[place].name == name,
            |_, contents| sum += run.world.names.json(&contents.0[0].0).as_i64().unwrap(),
        );
        sum
    };
    assert_eq!((run.steps(), sum("balance"), sum("left")), (60_000, 5000, 0));
}

#[test]
fn the_work_for_a_step_does_not_grow_with_the_number_of_objects() {
    let attempts = |workers: usize| {
        let program = compile(&format!(
            "class Desk {{
               place lock = 1; place mail: (Int, Int) = [(0, 0)]
               port enter {{ take lock }}; port leave {{ put lock }}
               port fetch(to: Int, count: Int) {{ take mail(to, count) }}
               port post(to: Int, count: Int) {{ put mail(to, count) }}
             }}
             class Worker(desk: Desk, id: Int) {{
               process {{ loop {{ desk.enter; desk.leave }} }}
               process {{ loop {{ desk.fetch(id, count); desk.post((id + 1) % {workers}, count) }} }}
             }}
             system Main {{ desk = new Desk; workers = [new Worker(desk, id) for id in 0..{workers} - 1] }}"
        ));
        let mut run = start(&program, Pace::Random, 1, 1);
        let mut run = |steps: usize| {
            let last = run.steps() + steps as u64;
            while run.steps() < last {
                run.round(1, None);
            }
            run.attempts()
        };
        let settled = run(10 * workers);
        run(10_000) - settled
    };
    assert!(attempts(2000) < attempts(20) * 3 / 2 && attempts(20) < 40_000);
}

#[test]
fn a_round_ends_once_there_is_garbage_enough_to_collect() {
    let program = compile(
        "class Note { var text = 0 }
         system Main { var last = new Note; transition { last = new Note } }",
    );
    let (mut run, mut most) = (start(&program, Pace::Fused, 1, 1), 0);
    while run.steps() < 50_000 {
        run.round(u64::MAX, None);
        most = most.max(run.world.instances().count());
        if run.is_littered() {
            run.collect(std::iter::empty(), |_, _| {});
        }
    }
    assert!((400..2100).contains(&most), "{most}");
}

#[test]
fn a_sender_that_is_ahead_goes_on_however_short_the_rounds_are() {
    let program = compile(
        "class Ticker { var is_up = false; transition { is_up = !is_up } }
         agent Reader { var heard = 0; plan hear on ping(_: Int) { heard = heard + 1 } }
         agent Sender(reader: Agent) {
           goal flood
           plan all for flood { atomic { for n in 1..5 { send ping(n) to reader } }; for n in 1..5 { send ping(n) to reader } }
         }
         system Main { ticker = new Ticker; reader = Reader; sender = Sender(reader) }",
    );
    let (mut run, mut heard) = (start(&program, Pace::Fused, 1, 1), Vec::new());
    (0..500).for_each(|_| run.round(10, None));
    run.world.cells(|place| program.model[place].name == "heard", |_, contents| heard.extend(contents.0));
    assert_eq!(heard, [(Value::Int(10), 1)]);
}
