//! A meaning is judged alike whatever goes on beside it: loops, crashes, or free actions among a flow's messages.

use crate::meaning::verdict;
use crate::systems::model;

#[test]
fn a_loop_beside_a_flow_changes_nothing_about_what_it_leaves_undone() {
    let beside = |flow: &str| {
        [
            flow.to_string(),
            format!("par {{ {flow} }} and {{ loop {{ C -> D: tick; D -> C: tock }} }}"),
            format!("par {{ {flow} }} and {{ loop {{ A -> D: tick; D -> A: tock }} }}"),
            format!(
                "par {{ {flow}; loop {{ C -> D: x; D -> C: y }} }} and {{ loop {{ D -> A: tick; A -> D: tock }} }}"
            ),
            format!("{flow}; loop {{ C -> D: tick; D -> C: tock }}"),
            format!("spawn Beat(A, D); {flow}; loop {{ C -> D: x; D -> C: y }}"),
        ]
    };
    for (rest, must) in [
        ("choice { A -> B: pay } or {}", "violated"),
        ("repeat * { A -> B: pay; B -> A: ok }", "violated"),
        ("par { A -> B: note } and { choice { A -> B: pay } or {} }", "violated"),
        ("A -> B: pay", "holds"),
        ("choice { A -> B: note } or {}; A -> B: pay", "holds"),
        ("repeat 1..* { A -> B: pay; B -> A: ok }", "holds"),
    ] {
        for flow in beside(&format!("A -> B: order; {rest}")) {
            let body = format!(
                "role C, D; {flow}; fact paid; action A -> B: order {{ commit A to B: paid }}
                action A -> B: pay {{ initiates paid }}; expect r: order => pay; property p: AG (order -> EF paid)"
            );
            let beat = "protocol Beat { role X, Y; loop { X -> Y: tick; Y -> X: tock } }";
            let folder = model(&format!("protocol P {{ role A, B; {body} }}\n{beat}"));
            let judged =
                |name| folder.run(&["check", "m.cq", "--json", "--property", name]).verdicts().remove(0);
            assert_eq!(["r", "p", "commitments_met"].map(judged), [must; 3], "{flow}");
        }
    }
}

#[test]
fn neither_an_ending_nor_a_name_makes_a_role_deaf() {
    for flow in [
        "repeat * { A -> B: t; B -> A: u }; A -> B: go; some { A -> B: m; B -> A: z } or { B -> A: n }",
        "choice { A -> B: m(x = 1); B -> A: a; A -> B: z } or { A -> B: m(y = 1); B -> A: b; A -> B: z }",
    ] {
        assert_eq!(verdict(&format!("{flow}; expect r: m => z"), "r"), "holds", "{flow}");
    }
}

#[test]
fn a_run_is_told_though_it_would_go_wrong_had_a_thread_not_ended() {
    let flow = "par { choice { delayed A -> B: k } or {} } and { A -> B: k; loop { A -> B: z; B -> A: ok } }";
    assert_eq!(verdict(&format!("{flow}; expect r: never ok"), "r"), "violated");
}

#[test]
fn nothing_holds_if_the_bound_jams_a_role_however_busy_the_others_are() {
    let four = "A -> B: a; A -> B: b; A -> B: c; A -> B: d";
    for noise in [
        "action C -> A: noise {}",
        "role D { loop { D -> E: t; E -> D: u } }; role E { loop { D -> E: t; E -> D: u } }",
    ] {
        let folder = model(&format!(
            "protocol P {{ role A {{ {four}; A -> C: e }}; role C {{ A -> C: e; C -> B: go }}
            role B {{ C -> B: go; {four} }}; expect r: never e; {noise} }}"
        ));
        let judged =
            |bound| folder.run(&["check", "m.cq", "--json", "--property=r", bound]).verdicts().remove(0);
        assert_eq!(
            ["--channel-bound=3", "--channel-bound=4"].map(judged),
            ["unknown", "violated"],
            "{noise}"
        );
    }
}

#[test]
fn replay_says_that_it_follows_no_free_action() {
    let folder =
        model("protocol P { role A, B; A -> B: a; action A -> B: n { requires !n }; expect r: never n }");
    assert_eq!(folder.run(&["check", "m.cq", "--property=r", "--trace=t.jsonl"]).status, 1);
    assert!(folder.run(&["replay", "m.cq", "t.jsonl"]).out.contains("follows no free actions"));
    folder.run(&["check", "m.cq", "--property=no_deadlock", "--channels=fifo,lossy", "--trace=lost.jsonl"]);
    assert!(
        folder
            .run(&["replay", "m.cq", "lost.jsonl", "--channels=fifo"])
            .out
            .contains("these channels cannot")
    );
    assert!(folder.run(&["monitor", "m.cq", "t.jsonl"]).out.contains("`n` must never happen"));
}

#[test]
fn free_actions_do_not_use_up_the_bound_of_a_flow() {
    let body = "action A -> B: note { requires !note }; action A -> B: one {}; action A -> B: two {}
        A -> B: one; A -> B: two; A -> B: three; property p: EF (two && !one)";
    assert_eq!(verdict(body, "p"), "violated");
}

#[test]
fn a_role_that_may_crash_may_do_so_before_a_free_action() {
    for flow in ["", "S -> B: offer", "within 1s at B { S -> B: offer; S -> B: note } else { late _ {} }"] {
        let body = |crash| {
            format!(
                "role S {crash}; {flow}
                action S -> B: offer {{ requires !offer }}; action S -> B: deliver {{ requires offer && !deliver }}
                expect r: offer => deliver"
            )
        };
        assert_eq!(
            ["may crash", ""].map(|crash| verdict(&body(crash), "r")),
            ["violated", "holds"],
            "{flow}"
        );
        let out =
            model(&format!("protocol P {{ role A, B; {} }}", body("may crash"))).run(&["check", "m.cq"]).out;
        assert!(out.contains("crashes"), "{out}");
    }
}

#[test]
fn free_actions_and_a_flow_share_their_queues() {
    let shared = "action A -> B: one { requires !one }; action A -> B: two { requires one && !two }
        action B -> A: odd { requires two && !one && !odd }; expect r: never odd; property p: EF odd";
    for flow in ["", "A -> B: one"] {
        let judged = |channels| {
            ["r", "p"].map(|name| verdict(&format!("channels {channels}; {flow}\n{shared}"), name))
        };
        assert_eq!(
            ["fifo", "unordered"].map(judged),
            [["holds", "violated"], ["violated", "holds"]],
            "{flow}"
        );
    }
    // Nor does the flow's message pass a free one.
    let body = "action A -> B: one { requires !one && !two }; action A -> B: two {}; A -> B: two; may end; A -> B: z
        action B -> A: odd { requires two && !one && !odd }; expect r: one => never odd; action B -> A: seen { requires two && !seen }
        expect s: two => seen";
    assert_eq!(["r", "s"].map(|name| verdict(body, name)), ["holds"; 2]);
}

#[test]
fn sends_that_differ_only_in_their_names_are_both_judged() {
    let branches = ["A -> B: m(x = 1); A -> B: a", "A -> B: m(y = 1); A -> B: b"];
    for [one, other] in [branches, [branches[1], branches[0]]] {
        let body = format!(
            "choice {{ {one} }} or {{ {other} }}
            expect x: never m(x = 1); expect y: never m(y = 1); expect then: m(y = 1) => never a; expect any: m => a or b"
        );
        assert_eq!(
            ["x", "y", "then", "any"].map(|name| verdict(&body, name)),
            ["violated", "violated", "unknown", "holds"]
        );
        let out =
            model(&format!("protocol P {{ role A, B; {body} }}")).run(&["check", "m.cq", "--property=y"]).out;
        assert!(out.contains("m(y = 1) ─"), "{out}");
    }
    let flow = "A -> B: m(x = 1, y = 2); A -> B: m(y = 1, x = 2)";
    let body = format!("{flow}; expect r: m(x = 1) => m(x = 2); property p: [_*; m(1, 2)] false");
    assert_eq!(["r", "p"].map(|name| verdict(&body, name)), ["holds", "violated"]);
    model(&format!("protocol P {{ role A, B; {flow}; action A -> B: m(x) {{}} }}"))
        .run(&["check", "m.cq"])
        .assert_refused("`x` has one place in");
}
