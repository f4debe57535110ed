//! The commands on protocols.

use serde_json::{Value, json};

use crate::corpus::corpus;
use crate::systems::{model, path, sources_in};
use crate::{Folder, colloquy};

fn check(text: &str) -> crate::Outcome {
    model(text).run(&["check", "m.cq"])
}

#[test]
fn the_examples_and_the_library_hold_unless_they_show_a_fault() {
    let own = [sources_in("examples/protocols"), vec!["std::fipa".into()]].concat();
    for file in own {
        let (outcome, is_faulty) =
            (colloquy(&["check", &file]), file.contains("faulty") || file.contains("races"));
        assert!(
            outcome.status == i32::from(is_faulty) && outcome.err.is_empty(),
            "{}{}",
            outcome.out,
            outcome.err
        );
    }
    let races =
        colloquy(&["check", &path("examples/protocols/fipa_races.cq"), "--property", "faithful", "--json"]);
    assert_eq!(races.verdicts(), ["violated", "violated"]);
}

#[test]
fn the_constructs_mean_the_same_without_reductions() {
    let outcome = colloquy(&["check", &path("crates/cli/tests/models/protocols.cq"), "--no-reduce"]);
    assert_eq!(outcome.status, 0, "{}", outcome.out);
}

/// A case's notation as a protocol.
fn translated(case: &str) -> String {
    let (mut text, mut own, mut blocks, mut roles) = (String::new(), None, Vec::new(), Vec::new());
    let mut words = case.split_whitespace();
    while let Some(word) = words.next() {
        let mut next = || words.next().unwrap().trim_end_matches(':');
        text += &match word {
            "role" => format!("{} role {} {{ ", if own.is_some() { "}\n" } else { "" }, own.insert(next())),
            "loop" => {
                blocks.push(true);
                format!("loop {} {} ", next(), next())
            }
            "again" => format!("continue {}; ", next()),
            "{" => {
                blocks.push(false);
                "{ ".into()
            }
            "}" => if blocks.pop().unwrap() { "break }\n" } else { "}\n" }.into(),
            "choice" | "or" => format!("{word} "),
            _ if let Some((to, act)) = word.split_once('!') => format!("{} -> {to}: {act}; ", own.unwrap()),
            _ if let Some((from, act)) = word.split_once('?') => {
                format!("{from} -> {}: {act}; ", own.unwrap())
            }
            from => {
                let (_, to, act) = (next(), next(), next());
                roles.extend([from, to]);
                format!(
                    "{from} -> {to}: {}; ",
                    act.split_once('.').map_or(act.into(), |(act, value)| format!("{act}({value})"))
                )
            }
        };
    }
    roles.sort();
    roles.dedup();
    format!(
        "protocol Case {{\n{}\n}}",
        if own.is_some() { text + "}" } else { format!("role {}\n{text}", roles.join(", ")) }
    )
}

#[test]
fn the_published_cases_get_their_derived_verdicts() {
    let Some(corpus) = corpus() else { return };
    let cases = std::fs::read_to_string(format!("{corpus}/protocols/cases.md")).unwrap();
    let mut compared = 0;
    for case in cases.split("\n## P").skip(1).take(19) {
        let folder = model(&translated(case.split("```").nth(1).unwrap()));
        let derived = case.split("- Derived: ").nth(1).unwrap().split('.').next().unwrap();
        for (channels, verdict) in derived.split("; ").map(|claim| claim.split_once(' ').unwrap()) {
            let outcome =
                folder.run(&["check", "m.cq", "--channels", &channels.replace("rendezvous", "sync")]);
            assert_eq!(
                outcome.status,
                i32::from(verdict == "faulty"),
                "P{case}{channels}\n{}{}",
                outcome.out,
                outcome.err
            );
            compared += 1;
        }
    }
    assert_eq!(compared, 19 * 3 + 3);
}

#[test]
fn a_seeded_bug_is_found_among_a_hundred_agents_and_its_trace_replays() {
    let bugs = [
        ("contract_net", "late refuse {}", "", "no_orphans", 40),
        ("english_auction", "b -> Auctioneer: pay", "b -> Auctioneer: pay when false", "no_deadlock", 100),
        ("two_phase_commit", "late yes {}", "", "no_orphans", 100),
    ];
    for (name, right, wrong, property, size) in bugs {
        let text = std::fs::read_to_string(path(&format!("bench/models/{name}.cq"))).unwrap();
        let size = format!("N={size}");
        assert_eq!(model(&text).run(&["check", "m.cq", "--set", &size]).status, 0, "{name}");
        let folder = model(&text.replace(right, wrong));
        let found =
            folder.run(&["check", "m.cq", "--set", &size, "--property", property, "--trace", "t.jsonl"]);
        assert!(
            found.status == 1 && found.out.contains("other agents are left out"),
            "{name}: {}",
            found.out
        );
        assert_eq!(folder.run(&["replay", "m.cq", "t.jsonl", "--set", &size]).status, 0);
    }
}

#[test]
fn a_counterexample_names_its_messages_and_replays_only_as_it_is() {
    let folder = model("protocol P {\n role A, B\n A -> B: ask(n: 2..2)\n B -> A: answer\n}");
    let result = &folder
        .run(&["check", "m.cq", "--channels", "lossy", "--json", "--trace", "t.jsonl"])
        .json()["results"][0];
    let send = json!({"kind": "send", "conversation": "P", "id": "m1", "from": "A", "to": "B", "act": "ask", "content": {"n": 2}, "source": "m.cq:3"});
    assert_eq!((&result["trace"][0], &result["trace"][1]["kind"]), (&send, &json!("loss")));
    assert_eq!(folder.run(&["replay", "m.cq", "t.jsonl", "--channels", "lossy"]).status, 0);
    let refused = folder.run(&["replay", "m.cq", "t.jsonl"]);
    assert!(refused.status == 1 && refused.out.contains("t.jsonl:2"), "{}", refused.out);
}

#[test]
fn the_frozen_conversation_still_replays() {
    let [source, trace] =
        ["cq", "jsonl"].map(|kind| path(&format!("crates/cli/tests/frozen/conversation-v1.{kind}")));
    let replay = colloquy(&["replay", &source, &trace, "--json"]).json();
    let lines = std::fs::read_to_string(trace).unwrap().lines().count();
    assert_eq!((replay["steps"].as_array().unwrap().len(), &replay["refusal"]), (lines, &Value::Null));
}

#[test]
fn each_kind_of_fault_has_its_cure() {
    let faults = [
        (
            "role A, B, C; choice { A -> B: l; C -> B: l } or { A -> B: r; C -> B: r }",
            "C is not told which way the choice at m.cq:1 went",
        ),
        ("role A, B; choice { A -> B: x } or { B -> A: y }", "a race: A and B can each start a branch"),
        (
            "role A, B, C; choice { choice { C -> B: yes; B -> A: yes } or { C -> B: no; B -> A: no } }
            or { A -> B: cancel; B -> C: cancel }",
            "a race: A and C can each start a branch",
        ),
        (
            "role A, B; choice at B { try { B -> A: yes; A -> B: ok } interrupt A -> B: stop { late _ {} } }
            or { B -> A: no }",
            "A can interrupt before it knows which way the choice at m.cq:1 went",
        ),
        ("role A, B; within 1s at A { B -> A: x }", "the message is late; handle it with `late x"),
        (
            "role A, B; within 1s at A { choice { B -> A: x } or {} } else { late x {} }; A -> B: bye",
            "say `wait`",
        ),
        ("role A, B may crash; B -> A: x", "awaited with no deadline"),
        ("role A { B -> A: x; A -> B: y }; role B { A -> B: y; B -> A: x }", "they wait for each other"),
    ];
    for (body, cure) in faults {
        let outcome = check(&format!("protocol P {{ {body} }}"));
        assert!(outcome.status == 1 && outcome.out.contains(cure), "{body}\n{}{}", outcome.out, outcome.err);
        assert_eq!(outcome.out.contains("is not told"), cure.contains("is not told"), "{}", outcome.out);
    }
}

#[test]
fn warnings_leave_the_status_at_zero() {
    let warnings = [
        ("role A, B; A -> B: x(n: 1..2); if n > 2 { B -> A: y }", "this can never happen"),
        ("role A, B; choice at A { A -> B: x } or {}", "B is not always told that the protocol has ended"),
        (
            "role A { within 1s { B -> A: y } else { late y {} } }; role B { repeat 0..1 { B -> A: y } }",
            "only the timeout ends this wait",
        ),
    ];
    for (body, warning) in warnings {
        let outcome = check(&format!("protocol P {{ {body} }}"));
        assert!(outcome.err.contains(warning), "{body}\n{}{}", outcome.out, outcome.err);
        assert_eq!(outcome.status, 0, "{body}");
    }
}

#[test]
fn only_a_role_that_an_interrupt_leaves_in_doubt_is_warned_of() {
    for (afterwards, is_warned) in [("B -> C: release", false), ("", true)] {
        let outcome = check(&format!(
            "protocol P {{ role A, B, C; A -> B: book; B -> C: reserve
               try {{ C -> A: confirm; A -> B: pay; B -> C: keep }} interrupt A -> B: cancel {{ late confirm {{}}; {afterwards} }} }}"
        ));
        assert_eq!(
            (outcome.status, outcome.err.contains("C is not always told")),
            (0, is_warned),
            "{}",
            outcome.err
        );
    }
}

#[test]
fn a_misspelt_name_in_a_rule_draws_a_warning() {
    let cases = [
        ("confrim", "there is no message `confrim`; did you mean `confirm`?"),
        ("confirm(rom = 1)", "there is no field of `confirm` called `rom`; did you mean `room`?"),
        ("Hotle -> _: confirm", "there is no role `Hotle`; did you mean `Hotel`?"),
        ("Hotel -> Alice: confirm(room = 1)", ""),
    ];
    for (event, warning) in cases {
        let outcome = check(&format!(
            "protocol P {{ role Guest, Hotel; Guest -> Hotel: cancel; Hotel -> Guest: confirm(room: 1..2)
               expect r: cancel => never {event} }}"
        ));
        assert!(
            outcome.err.contains(warning) && outcome.err.is_empty() == warning.is_empty(),
            "{event}\n{}",
            outcome.err
        );
    }
}

#[test]
fn the_channel_bound_is_an_assumption_and_never_a_deadlock() {
    let stream = model("protocol P { role A, B; repeat * { A -> B: item }; A -> B: done }");
    let report = stream.run(&["check", "m.cq", "--json", "--no-reduce"]).json();
    assert_eq!(
        (&report["results"][0]["verdict"], &report["results"][0]["assumes"][0]["kind"]),
        (&json!("holds"), &json!("channel_bound"))
    );
    let burst = model(
        "protocol P { role A { repeat 5 { A -> B: item }; A -> C: go }; role C { A -> C: go; C -> B: go }\n role B { C -> B: go; repeat 5 { A -> B: item } } }",
    );
    let outcome = burst.run(&["check", "m.cq", "--json"]);
    assert_eq!((outcome.status, &outcome.json()["results"][0]["reason"]), (3, &json!("channel_bound")));
    assert_eq!(burst.run(&["check", "m.cq", "--channel-bound", "5"]).status, 0);
}

#[test]
fn analyze_counts_the_unreduced_space() {
    let report =
        model("protocol P { role A, B[2]; A -> B: hello }").run(&["analyze", "m.cq", "--json"]).json();
    assert_eq!(json!([report["states"], report["arcs"], report["dead_states"]]), json!(["9", "12", "1"]));
}

#[test]
fn compat_tries_each_mix_and_shows_the_one_that_breaks() {
    let version = |sizes: &str, answers: &str| {
        format!("enum Size {{ {sizes} }}\nprotocol P {{ role C, S; C -> S: ask(size: Size); {answers} }}")
    };
    let folder = Folder::with(&[
        ("old.cq", &version("small, large", "choice { S -> C: yes } or { S -> C: no }")),
        ("same.cq", &version("large, small", "choice { S -> C: no } or { S -> C: yes }")),
        (
            "more.cq",
            &version("small, large", "choice { S -> C: yes } or { S -> C: no } or { S -> C: later }"),
        ),
        ("lossy.cq", &version("small, large", "S -> C: yes; channels lossy; action S -> C: news")),
        ("wider.cq", &version("small, large, huge", "choice { S -> C: yes } or { S -> C: no }")),
    ]);
    let broken = |new: &str| {
        let report = folder.run(&["compat", "old.cq", new, "--json"]).json();
        let violated = |list: &str, key: &str| -> Vec<Value> {
            report[list]
                .as_array()
                .unwrap()
                .iter()
                .filter(|own| own["verdict"] != "holds")
                .map(|own| own[key].clone())
                .collect()
        };
        json!([violated("roles", "role"), violated("mixes", "new")])
    };
    assert_eq!(broken("same.cq"), json!([[], []]));
    assert_eq!(broken("more.cq"), json!([["S"], [["S"]]]));
    assert_eq!(broken("wider.cq"), json!([["C"], [["C"]]]));
    let doubts = folder.run(&["compat", "lossy.cq", "same.cq"]).err;
    assert!(doubts.contains("the new version's channels") && doubts.contains("only flows"), "{doubts}");
    let outcome = folder.run(&["compat", "old.cq", "more.cq"]);
    assert!(outcome.status == 1 && outcome.out.contains("`later` from S is never taken"), "{}", outcome.out);
}

#[test]
fn a_role_that_may_have_to_wait_where_the_old_one_need_not_does_not_conform() {
    let by_roles = |own: &str| format!("role A {{ {own} }}; role B {{ A -> B: x }}");
    for (old, new, role) in [
        (by_roles("A -> B: x"), by_roles("choice at A { A -> B: x } or { B -> A: nope }"), "A"),
        ("role A, B; choice { A -> B: x } or {}".into(), "role A, B; A -> B: x".into(), "B"),
    ] {
        let [old, new] = [old, new].map(|body| format!("protocol P {{ {body} }}"));
        let folder = Folder::with(&[("old.cq", &old), ("new.cq", &new)]);
        let out = folder.run(&["compat", "old.cq", "new.cq"]).out;
        assert!(
            out.contains(&format!("the new {role} does not conform")) && out.contains("have to wait"),
            "{out}"
        );
        assert!(!folder.run(&["compat", "old.cq", "old.cq"]).out.contains("not conform"), "{old}");
    }
}

#[test]
fn pictures_keep_names_as_text() {
    let folder = model(
        "protocol P { role `<b>A`, B; choice { `<b>A` -> B: `x;%%]]>&` } or { `<b>A` -> B: y; B -> `<b>A`: z when false } }",
    );
    assert_eq!(folder.run(&["check", "m.cq", "--trace", "t.jsonl"]).status, 1);
    for (kind, name) in [("svg", "&lt;b&gt;A"), ("mmd", "#60;b#62;A"), ("puml", "<U+003C>b<U+003E>A")] {
        for what in [&["m.cq"][..], &["m.cq", "--view", "roles"], &["t.jsonl"]] {
            let out = format!("out.{kind}");
            assert_eq!(folder.run(&[&["draw", "-o", &out], what].concat()).status, 0);
            let picture = std::fs::read_to_string(folder.path(&out)).unwrap();
            assert!(
                picture.contains(name) && !picture.contains("<b>") && !picture.contains("]]>"),
                "{picture}"
            );
        }
    }
    folder.run(&["draw", "m.cq", "-o", "out.gif"]).assert_refused("expected .svg");
    assert_eq!(folder.run(&["draw", "std::fipa", "-o", "all.svg"]).status, 0);
}

#[test]
fn each_rule_of_protocols_has_its_message() {
    let mistakes = [
        ("Ann -> Bobb: x", "did you mean `Bob`?"),
        ("Ann -> Ann: x", "cannot send a message to itself"),
        ("pick n in 1..2 at Ann; Bob -> Ann: x when n > 1", "Bob does not know `n`"),
        ("var n = 0 at Ann; n = 1 at Bob", "only Ann can change `n`"),
        ("var n = 0", "it is not clear who does this"),
        ("break", "`break` belongs in a loop"),
        ("fail", "`fail` belongs in"),
        ("within 1s at Ann { Bob -> Ann: x } else { late y {} }", "the block has no message `y`"),
        ("within 1s at Crowd {}", "`Crowd` is many agents"),
        ("each c in Crowd { Ann -> Bob: x(c) }", "`c` is not a value"),
        ("stop Bob; Ann -> Bob: x", "`Bob` has stopped"),
        ("Ann -> Bob: x; Ann -> new Bob: y", "before it is created"),
        ("do Other(Ann)", "nobody plays `Y` here"),
        ("channels fifo, losy", "did you mean `lossy`?"),
        ("check with Crowd = 1", "`Crowd` cannot have 1 members"),
        ("repeat 5000 { Ann -> Bob: x }", "between 0 and 1000"),
        ("Ann -> Bob x", "expected `:`"),
    ];
    for (body, message) in mistakes {
        check(&format!("protocol Other {{ role X, Y; X -> Y: z }}\nprotocol P {{\n role Ann, Bob, Crowd[2..]\n {body}\n}}")).assert_refused(message);
    }
}

#[test]
fn a_counterexample_that_is_impossible_in_time_is_none() {
    let nested = |outer, inner| {
        let inner =
            format!("within {inner} at A {{ B -> A: reply }} else {{ late reply {{}}; assert false at A }}");
        check(&format!(
            "protocol P {{ role A, B; within {outer} at A {{ {inner} }} else {{ late reply {{}} }} }}"
        ))
        .status
    };
    assert_eq!([nested("5s", "10s"), nested("10s", "5s")], [0, 1]);
}

#[test]
fn the_last_line_says_when_it_adds_up_several_searches() {
    let folder =
        Folder::with(&[("m.cq", "protocol P { role A, B; A -> B: x }\nprotocol Q { role A, B; A -> B: y }")]);
    let last = |flags: &[&str]| {
        folder.run(&[&["check", "m.cq"], flags].concat()).out.lines().last().unwrap().to_owned()
    };
    assert_eq!(last(&["--protocol", "P"]), "Searched the whole state space: 3 states.");
    assert_eq!(last(&[]), "Searched each state space whole: 6 states in all the searches together.");
}

#[test]
fn a_race_is_called_one_whoever_is_left_behind() {
    let source = "protocol P { role A, B, C
        choice { C -> B: confirmed; B -> A: voucher } or { A -> B: cancel; B -> A: cancelled } }";
    let out = Folder::with(&[("m.cq", source)]).run(&["check", "m.cq", "--property", "no_deadlock"]).out;
    assert!(out.contains("likely cure: a race: A and C can each start"), "{out}");
}

#[test]
fn a_role_is_not_said_to_wait_for_what_has_come() {
    let source = "protocol P { role A, B, C
        try { C -> B: confirmed; B -> A: voucher } interrupt A -> B: cancel { B -> C: release; B -> A: cancelled } }";
    let out = Folder::with(&[("m.cq", source)]).run(&["check", "m.cq", "--property", "no_deadlock"]).out;
    assert!(out.contains("B has yet to take `cancel` from A"), "{out}");
    assert!(out.contains("B can still move, but that does not free A"), "{out}");
}

#[test]
fn conformance_tries_sets_of_several_members_and_asks_for_an_end_only_where_there_was_one() {
    let compared = |old: &str, new: &str| {
        let [old, new] = [old, new].map(|flow| format!("protocol P {{ {flow} }}"));
        Folder::with(&[("old.cq", &old), ("new.cq", &new)]).run(&["compat", "old.cq", "new.cq"]).out
    };
    for least in [1, 2, 3] {
        let old = format!(
            "role A, M[{least}..]; pick g: 1..1 in M at A; A -> g: win; each m in M - g {{ A -> m: lose }}"
        );
        let out = compared(&old, &old.replace("lose", "sorry"));
        assert!(
            out.contains("the new A does not conform to the old: after `win`, it may send `sorry`"),
            "{out}"
        );
    }
    let three = "role A, M[1..]; pick g: 3..3 in M at A; A -> g: win";
    let out = compared(three, &three.replace("win", "other"));
    assert!(out.contains("it may send `other`"), "{out}");
    for size in [3, 4] {
        let old = format!("role A, M[1..]; check with M = {size}; A -> M: ask");
        let new = format!("{old}; if M.len >= {size} at A {{ A -> M: bye }}");
        for (old, new, breach) in
            [(&old, &new, "it may send `bye`"), (&new, &old, "it may be unable to take `bye`")]
        {
            let out = compared(old, new);
            assert!(out.contains(breach), "{out}");
        }
    }
    let piling =
        "role A, B, M[2]; try { loop { A -> M: ask; M -> A: aye } } interrupt A -> B: cancel { late _ {} }";
    let out = compared(piling, piling);
    assert!(out.contains("the new B conforms") && out.contains("new A, B, M: works"), "{out}");
    let crowd = "role A, M[1..]; check with M = 16; A -> M: ask";
    let out = compared(crowd, crowd);
    assert!(out.contains("compare with the old; it conforms while no set has more members than 3"), "{out}");
    assert!(out.contains("the new M conforms"), "{out}");
    let endless = "A -> B: x; loop { A -> B: ask; B -> A: aye }";
    let either = format!("role A, B; choice at A {{ {endless} }} or {{ A -> B: y }}");
    let out = compared(&either, &format!("role A, B; {endless}"));
    assert!(out.contains("A does not conform to the old: at the start, it does not come to an end"), "{out}");
    for flow in [
        three,
        &either,
        "role A, M[3..]; pick g: 3..3 in M at A; each m in g { A -> m: ask; m -> A: aye }; A -> M: bye",
        "role A, M[1..]; each m in M { loop { A -> m: ask; m -> A: aye } }",
    ] {
        let out = compared(flow, flow);
        assert_eq!(out.matches("conforms to the old").count(), 2, "{out}");
    }
}
