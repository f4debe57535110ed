//! The protocol checker: with reductions against without, and against a direct reading of what the checks mean.

use std::collections::BTreeSet;

use colloquy_compiler::{Compiled, Options, Source};
use colloquy_model::protocol::Channels;
use colloquy_verify::Budget;
use colloquy_verify::conversation::{Check, Setup, Verdict, check};
use fastrand::Rng;

use crate::random_protocols::Writer;
use crate::random_races::Racer;
use crate::seeds;

pub fn compile(text: &str) -> Option<Compiled> {
    let source = Source { name: "random.cq".into(), text: text.into() };
    let compiled = colloquy_compiler::compile(source, &mut |_, _| Err(String::new()), Options::default());
    compiled.diagnostics.iter().all(|diagnostic| !diagnostic.is_error()).then_some(compiled)
}

/// `None` where the search could not tell.
fn verdicts(
    compiled: &Compiled,
    (channels, bound): (Channels, usize),
    reduce: bool,
    checks: &[Check],
) -> Vec<Option<bool>> {
    let protocol = &compiled.conversations[0].protocol;
    let setup = Setup { protocol, model: &compiled.definitions, channels, bound, reduce };
    let checked = check(setup, checks, &Budget { max_states: Some(1000), ..Budget::default() });
    let is_cut = |check| check == Check::Faithful && checked.sightings.lost_track;
    let truth = |(verdict, check): (&Verdict, &Check)| match verdict {
        Verdict::Holds => (!is_cut(*check)).then_some(true),
        Verdict::Violated(_) => Some(false),
        Verdict::Unknown(_) => None,
    };
    checked.verdicts.iter().zip(checks).map(truth).collect()
}

#[test]
fn reductions_change_no_verdict() {
    assert_reductions_agree(Writer::protocol, 500);
}

#[test]
fn reductions_change_no_verdict_where_messages_race() {
    assert_reductions_agree(Racer::protocol, 1000);
}

#[test]
fn reductions_change_no_verdict_where_a_loop_is_given_up() {
    assert_reductions_agree(crate::random_loops::protocol, 400);
}

fn assert_reductions_agree(write: fn(u64) -> String, count: u64) {
    let (mut holds, mut violated, mut wrong) = (0, 0, Vec::new());
    for seed in seeds(count) {
        let text = write(seed);
        let Some(compiled) = compile(&text) else { continue };
        let channels = Channels::all().get(seed as usize % 12).copied().unwrap_or_default();
        let [reduced, plain] =
            [true, false].map(|reduce| verdicts(&compiled, (channels, 2), reduce, &Check::ALL));
        let both: Vec<(bool, bool)> =
            reduced.iter().zip(&plain).filter_map(|(reduced, plain)| reduced.zip(*plain)).collect();
        // A step that goes wrong ends its run, so what else is found first depends on the order.
        if both.iter().any(|(reduced, plain)| reduced != plain)
            && (reduced[4], plain[4]) != (Some(false), Some(false))
        {
            wrong.push(format!("seed {seed}, {channels}: {reduced:?} but {plain:?}\n{text}"));
        }
        holds += usize::from(both == [(true, true); 5]);
        violated += usize::from(both.contains(&(false, false)));
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} differ\n{}", wrong.len(), wrong[..wrong.len().min(5)].join("\n"));
    assert!(holds >= 60 && violated >= 60, "{holds} hold and {violated} are violated");
}

/// Roles that are given apart, with two acts only, so that a delayed message often has its equal in a queue.
fn hasty_roles(rng: &mut Rng) -> String {
    let mut steps: [Vec<String>; 3] = Default::default();
    for _ in 0..rng.usize(3..8) {
        let (from, to) = [(0, 1), (0, 1), (0, 1), (0, 2), (2, 1), (1, 0)][rng.usize(..6)];
        let message = format!("R{from} -> R{to}: {}", ["x", "x", "y"][rng.usize(..3)]);
        steps[from].push(format!("{}{message}", ["delayed ", "", ""][rng.usize(..3)]));
        let at = steps[to].len().saturating_sub(rng.usize(..4) / 2);
        steps[to].insert(at, message);
    }
    let roles = steps.iter().enumerate().map(|(at, own)| format!("role R{at} {{ {} }}\n", own.join("; ")));
    format!("protocol P {{\n{}}}", String::from_iter(roles))
}

#[test]
fn reductions_keep_both_copies_of_a_delayed_message() {
    let mut deadlocks = [0, 0];
    for seed in seeds(300) {
        let text = hasty_roles(&mut Rng::with_seed(seed));
        let compiled = compile(&text).expect(&text);
        let channels = ["fifo", "mailbox", "duplicating"][seed as usize % 3].parse().unwrap();
        let [reduced, plain] =
            [true, false].map(|reduce| verdicts(&compiled, (channels, 12), reduce, &Check::ALL));
        assert!(reduced.iter().zip(&plain).all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b)), "{text}");
        plain[0].into_iter().for_each(|holds| deadlocks[usize::from(holds)] += 1);
    }
    assert!(deadlocks.iter().all(|count| *count > 40), "{deadlocks:?}");
}

#[test]
fn reductions_change_no_warning_of_a_role_left_in_doubt() {
    let mut warned = 0;
    for seed in seeds(300) {
        let text = Writer::protocol(seed);
        let Some(compiled) = compile(&text) else { continue };
        let [reduced, plain] = [true, false].map(|reduce| {
            let (protocol, model) = (&compiled.conversations[0].protocol, &compiled.definitions);
            let setup = Setup { protocol, model, channels: Channels::default(), bound: 2, reduce };
            let checked = check(setup, &Check::ALL, &Budget { max_states: Some(1000), ..Budget::default() });
            let is_whole = checked.verdicts.iter().all(|own| matches!(own, Verdict::Holds));
            is_whole.then(|| BTreeSet::from_iter(checked.sightings.untold().map(|(role, _)| role)))
        });
        if let Some((reduced, plain)) = reduced.zip(plain) {
            assert_eq!(reduced, plain, "seed {seed}\n{text}");
            warned += usize::from(!plain.is_empty());
        }
    }
    assert!(warned >= 5, "only {warned} have a warning");
}

fn is_violated_either_way(text: &str, wanted: Check) -> bool {
    let compiled = compile(text).unwrap();
    [true, false]
        .iter()
        .all(|reduce| verdicts(&compiled, (Channels::default(), 2), *reduce, &[wanted]) == [Some(false)])
}

#[test]
fn a_member_who_speaks_for_a_group_that_stays_empty_is_unfaithful() {
    let text = "protocol P { role A, M[3]; var g in M at A
        A -> M: go; repeat * { each m in g { m -> A: ask; A -> m: tell } } }";
    assert!(is_violated_either_way(text, Check::Faithful));
}

#[test]
fn a_late_handler_may_take_the_next_rounds_message_while_a_set_is_told() {
    let text = "protocol P { role A, B, M[2]
        repeat 2 at A { try { B -> A: done } interrupt B -> A: cancel { late _ {}; A -> M: notify } } }";
    assert!(is_violated_either_way(text, Check::NoDeadlock));
}

#[test]
fn a_thread_that_nothing_waits_for_races_with_what_follows_a_multicast() {
    let spawning = "protocol P { role A, B, M[2]; par { spawn Q(A, B) } and { A -> M: n }; B -> A: d }
        protocol Q { role A, B; choice { B -> A: d } or { B -> A: e } }";
    assert!(is_violated_either_way(spawning, Check::NoDeadlock));
    let handling = "protocol P { role A, B, M[2]; var g in M at A
        par { M -> A: n } and { within 1s at A { B -> A: x } else { late x { g = M } } }
        each m in g { A -> m: y; assert false } }";
    assert!(is_violated_either_way(handling, Check::NoErrors));
}

#[test]
fn a_letter_that_is_taken_for_its_equal_is_unfaithful() {
    for flow in [
        "role A, B, M[2]; each m in M { m -> A: ready; m -> B: data; A -> B: go }",
        "role A, B, C; repeat 2 at A { try { C -> A: reply } interrupt A -> B: cancel {} }",
        "role A, C; within 1s at A { delayed C -> A: r } else { late r {} }; C -> A: r; A -> C: ok",
        "role A, B, M[2]; par { A -> B: a; M -> A: b } and { B -> M: c; A -> B: a; A -> M: d }",
    ] {
        assert!(is_violated_either_way(&format!("protocol P {{ {flow} }}"), Check::Faithful), "{flow}");
    }
}

#[test]
fn the_last_of_a_class_may_leave_the_protocol_without_a_run() {
    let text = "protocol P { role A, B, M[2]; within 5s at A { M -> A: reply } else { B -> A: fallback } }";
    assert!(is_violated_either_way(text, Check::Faithful));
}

#[test]
fn members_are_not_renamed_once_their_order_has_mattered() {
    let text = "protocol P { role A, B, M[2]
        try { repeat 2 at A { each m in M { B -> A: a; B -> m: b; A -> B: c } } } interrupt A -> B: d { late _ {} }
        repeat 1..2 at A { each m in M { B -> A: e; B -> A: a } } }";
    let channels = "sync".parse().unwrap();
    assert_eq!(verdicts(&compile(text).unwrap(), (channels, 2), true, &[Check::Faithful]), [Some(false)]);
}

#[test]
fn a_drop_races_with_a_multicast_in_another_branch() {
    let text = "protocol P { role A, M[2]
        par { A -> M: a; each m in M { A -> m: bye; drop m } } and { A -> M: b; A -> M: c } }";
    assert!(is_violated_either_way(text, Check::NoDeadlock));
}

#[test]
fn renaming_members_keeps_the_order_of_racing_branches() {
    let text = "protocol P { role A, B, M[2]; var n = 0 at A; var g in M at A
        A -> M: go
        if n == 0 { A -> M: bye } else {
          try { each m in M - g { m -> A: ask; A -> m: tell } } interrupt A -> B: stop { late _ {}; A -> M: off }
        } }";
    assert!(is_violated_either_way(text, Check::NoDeadlock));
}

#[test]
fn a_replay_deals_with_racing_branches_as_the_search_did() {
    let text = "protocol P { role A, B, M[3] may crash; var g in M at A
        within 1s at A {
          some { A -> M: same; each m in M { m -> B: tell; fail } } or { A -> M: same; pick g: 0..1 in M at A }
          each m in g { A -> m: go }
        } else { late _ {} }
        A -> M: bye }";
    assert!(is_violated_either_way(text, Check::Faithful));
}

#[test]
fn a_copy_that_is_taken_before_the_second_send_is_unfaithful() {
    let text = "protocol P { role A, B, M[3] may crash; var g in M at A
        each m in M { repeat 0..2 { B -> m: same } }; pick g: 0..1 in M at A }";
    let channels = Channels { duplicating: true, ..Channels::default() };
    assert_eq!(verdicts(&compile(text).unwrap(), (channels, 2), true, &[Check::Faithful]), [Some(false)]);
}

/// Sender, receiver and act.
type Message = (usize, usize, u8);
/// Whether it is the send.
type Step = (bool, Message);
type Histories = [Vec<Step>; 3];

/// The text of a flow of messages and choices, and its runs.
fn flat(rng: &mut Rng, depth: u8) -> (String, Vec<Vec<Message>>) {
    if depth == 0 || rng.u8(..4) == 0 {
        let (from, act) = (rng.usize(..3), rng.u8(..2));
        let to = (from + rng.usize(1..3)) % 3;
        return if rng.u8(..8) == 0 {
            (String::new(), vec![vec![]])
        } else {
            (format!("R{from} -> R{to}: a{act}"), vec![vec![(from, to, act)]])
        };
    }
    let ((left, first), (right, second)) = (flat(rng, depth - 1), flat(rng, depth - 1));
    match rng.u8(..3) {
        0 => (format!("choice {{ {left} }} or {{ {right} }}"), [first, second].concat()),
        _ => (
            format!("{left}; {right}"),
            first.iter().flat_map(|one| second.iter().map(move |other| [&one[..], other].concat())).collect(),
        ),
    }
}

/// Each role may do whatever continues its own view of some run. Gives `no_deadlock`, `no_orphans` and `faithful`.
fn directly(runs: &[Vec<Message>]) -> [bool; 3] {
    let view = |run: &[Message], role| {
        run.iter()
            .filter(|(from, to, _)| [*from, *to].contains(&role))
            .map(|message| (message.0 == role, *message))
            .collect()
    };
    let views: Vec<Histories> = runs.iter().map(|run| [0, 1, 2].map(|role| view(run, role))).collect();
    let (mut seen, mut waiting, mut holds) = (BTreeSet::new(), vec![Histories::default()], [true; 3]);
    while let Some(histories) = waiting.pop() {
        if !seen.insert(histories.clone()) {
            continue;
        }
        let on = |role: usize, from, to| {
            histories[role]
                .iter()
                .map(|(_, message)| *message)
                .filter(move |message| (message.0, message.1) == (from, to))
        };
        let head = |from, to| on(from, from, to).nth(on(to, from, to).count());
        let before = waiting.len();
        for (role, own) in (0..3).flat_map(|role| views.iter().map(move |view| (role, &view[role]))) {
            let next = own.strip_prefix(&histories[role][..]).and_then(<[Step]>::first);
            if let Some(step) =
                next.filter(|(is_send, message)| *is_send || head(message.0, role) == Some(*message))
            {
                waiting.push(histories.clone());
                waiting.last_mut().unwrap()[role].push(*step);
            }
        }
        let is_dead = waiting.len() == before;
        holds[0] &= !is_dead || (0..3).all(|role| views.iter().any(|view| view[role] == histories[role]));
        holds[1] &= !is_dead || (0..9).all(|pair| pair / 3 == pair % 3 || head(pair / 3, pair % 3).is_none());
        holds[2] &= views.iter().any(|view| (0..3).all(|role| view[role].starts_with(&histories[role])));
    }
    holds
}

#[test]
fn projection_agrees_with_the_views_of_the_runs() {
    let mut faulty = 0;
    for seed in seeds(5000) {
        let (text, runs) = flat(&mut Rng::with_seed(seed), 3);
        let compiled = compile(&format!("protocol P {{ role R0, R1, R2; {text} }}")).unwrap();
        let (found, wanted) =
            (verdicts(&compiled, (Channels::default(), 8), true, &Check::ALL[..3]), directly(&runs));
        assert_eq!(found, wanted.map(Some), "{text}");
        faulty += usize::from(wanted.contains(&false));
    }
    assert!(faulty >= 100);
}
