//! A rule or a property of a protocol must not hold just because a value, a message or a run was left out.

use crate::meaning::verdict;
use crate::systems::model;

#[test]
fn a_slip_that_would_turn_a_rule_off_draws_a_warning() {
    let flow = "role Ann, Bob; Ann -> Bob: charge(room: 1..2, amount: 1..3)";
    let wire = |test: &str| format!("wire pay when params.name == {test}; expect r: never pay");
    for (body, warning) in [
        ("expect r: x => y(status = ok)".into(), "for the text, write \"ok\""),
        ("expect r: x => y(failed = False)".into(), "write `false`"),
        ("expect r: x => y(status = \"ok\")".into(), ""),
        ("expect r: x(wanted = ok) => y(status = ok)".into(), ""),
        ("expect r: x => y(status = code) when code > 2".into(), ""),
        (format!("{flow}; expect r: never charge(amout) when amout > 2"), "did you mean `amount`?"),
        (format!("{flow}; expect r: never charge(price) when price > 2"), "stands for `room`"),
        (format!("{flow}; expect r: never charge(_, price) when price > 2"), ""),
        (format!("{flow}; expect r: never charge(amount) when amount > 2"), ""),
        (format!("{flow}; expect r: never Bob -> Ann: charge"), "goes between other roles"),
        (format!("{flow}; expect r: never bob -> _: charge"), ""),
        (format!("{flow}; expect r: never Ann -> who: charge"), ""),
        ("role Client, Server; wire pay; expect r: never Clint -> _: pay".into(), "did you mean `Client`?"),
        (
            format!("{flow}; Ann -> Bob: charge(room, tip: 1..9); expect r: never charge(amount)"),
            "would pass over",
        ),
        (format!("{flow}; Ann -> Bob: charge(room, tip: 1..9); expect r: never charge(tip = 9)"), ""),
        (format!("{flow}; Bob -> Ann: charge(room, 9); expect r: never Ann -> _: charge(amount)"), ""),
        ("expect r: never x(n) when n == 0 || (50 / 100 > 0 && true)".into(), "is rounded"),
        ("expect r: never x(n) when n == 0 || (false && 1 / 0 > 0)".into(), ""),
        (wire("pay"), "for the text, write \"pay\""),
        (wire("this.pay"), ""),
        (wire("sender"), ""),
    ] {
        let body: String = body;
        let told = model(&format!("protocol P {{ {body} }}")).run(&["check", "m.cq"]).err;
        assert!(told.contains(warning) && told.contains("= help") != warning.is_empty(), "{body}: {told}");
    }
}

#[test]
fn ctl_and_ltl_agree_that_a_flow_may_stop_where_it_could_go_on() {
    for (rest, must) in [
        ("choice { A -> B: z } or { end }", "violated"),
        ("choice { A -> B: z } or { }", "violated"),
        ("may end; A -> B: z", "violated"),
        ("repeat 0..1 at A { A -> B: z }", "violated"),
        ("A -> B: z; may end; A -> B: y", "holds"),
    ] {
        let judged = |formula| {
            verdict(
                &format!(
                    "fact f; action A -> B: z {{ initiates f }}; A -> B: m; {rest}; property p: {formula}"
                ),
                "p",
            )
        };
        assert_eq!(["F f", "AF f", "AG EF f", "!EG !f"].map(judged), [must; 4], "{rest}");
        assert_eq!(judged("EF f"), "holds", "{rest}");
    }
}

#[test]
fn a_run_that_goes_on_without_sending_is_a_run() {
    let judged = |flow: &str, formula: &str| {
        verdict(
            &format!(
                "fact g; action A -> B: b {{ initiates g }}; var n = 0 at A; {flow}; property p: {formula}"
            ),
            "p",
        )
    };
    for idling in
        ["loop { n = 1 - n }", "loop { pick k in 0..1 at A }", "loop { within 1s at A { wait } else {} }"]
    {
        let (after, instead) =
            (format!("A -> B: b; {idling}"), format!("choice at A {{ {idling} }} or {{ A -> B: b }}"));
        assert_eq!(
            ["G !g", "[b] false", "F g"].map(|own| judged(&after, own)),
            ["violated", "violated", "holds"]
        );
        assert_eq!(["F g", "AF g", "G !g"].map(|own| judged(&instead, own)), ["violated"; 3], "{idling}");
    }
}

#[test]
fn a_rule_that_holds_says_what_has_not_been_tried() {
    let pay = "role A, B; A -> B: pay(i: 1..1)";
    for (source, assumed) in [
        (
            "protocol P { role A, B; A -> B: m(key id); expect r: never m(id) when id > 76 }".into(),
            "the key `id`",
        ),
        (
            format!("protocol P {{ {pay}; expect r per i: pay(i) => never pay(i) }}"),
            "within one conversation",
        ),
        (
            format!(
                "protocol P {{ {pay}; expect r: pay => never pay }}\n\
                 system S {{ channels fifo, lossy; b = external P.B; a = external P.A(B: b) }}"
            ),
            "without the system's",
        ),
    ] {
        let source: String = source;
        let told = model(&source).run(&["check", "m.cq"]).out;
        assert!(told.contains("r: holds") && told.contains(assumed), "{told}");
    }
}

#[test]
fn a_field_has_the_name_that_its_sender_gives_it() {
    let source =
        "protocol P { role B { A -> B: x(m: Int) }\n role A { A -> B: x(n: 1..3) }\n expect r: never x(3) }";
    assert_eq!(model(source).run(&["check", "m.cq", "--property=r"]).status, 1);
}

#[test]
fn a_value_that_could_be_of_either_branch_is_tried_in_both() {
    for other in ["x(1)", "x(k: 5..6)", "x(k: Int) when k > 3"] {
        for first in ["A -> B: x(n: Int); B -> A: y", "do Q(A: A, B: B)"] {
            let source = format!(
                "protocol Q {{ role A, B; A -> B: x(n: Int); B -> A: y }}\n\
                 protocol P {{ role A, B; choice {{ {first} }} or {{ A -> B: {other}; B -> A: z }} }}"
            );
            let outcome = model(&source).run(&["check", "m.cq", "--protocol=P"]);
            assert!(
                outcome.status == 0 && outcome.out.contains("`n` is one of"),
                "{source}\n{}",
                outcome.out
            );
        }
    }
}

/// However the meaning gets at a field, `check` must try more than one value of it.
#[test]
fn a_field_that_only_the_meaning_looks_at_is_varied() {
    let (flow, free) = ("A -> B: x(m: Int, n: Int); B -> A: y(k: Int)", "action A -> B: x(m: Int, n: Int)");
    let meanings = [
        "expect r: never x(n = 500)",
        "expect r: never x(n = -500)",
        "expect r: never x(n = LIMIT)",
        "expect r: never x(_, 500)",
        "expect r: never x(_, v) when v > 500",
        "expect r: never x(n) when n in BANNED",
        "expect r: never x(m = v, n = w) when v != w",
        "property r: !<x(_, 500)> true",
    ];
    let in_flow =
        ["expect r: y => never earlier x(n = 500)", "expect r: x(_, v) => y(v)", "expect r: x(m, n) => y(n)"];
    let facts =
        "action A -> B: x(m: Int, n: Int); action B -> A: z(m: 7..7) { requires x(_, m) }; expect r: never z";
    let mut cases = vec![("", facts)];
    cases.extend(
        meanings.iter().flat_map(|own| [(flow, *own), (free, *own)]).chain(in_flow.map(|own| (flow, own))),
    );
    for (messages, meaning) in cases {
        let mut sources = vec![
            format!("protocol P {{ role A, B\n{messages}\n{meaning} }}"),
            format!("protocol Q {{ role A, B\n{messages} }}\nprotocol P extends Q {{ {meaning} }}"),
        ];
        let called = format!(
            "protocol Q {{ role A, B; {flow} }}\nprotocol P {{ role A, B; do Q(A: A, B: B); {meaning} }}"
        );
        sources.extend((messages == flow).then_some(called));
        for source in sources {
            let outcome = model(&format!("const LIMIT = 900\nconst BANNED = {{77}}\n{source}")).run(&[
                "check",
                "m.cq",
                "--protocol=P",
                "--property=r",
            ]);
            assert_eq!(outcome.status, 1, "{source}\n{}{}", outcome.out, outcome.err);
        }
    }
}

#[test]
fn a_flow_may_stop_beside_free_actions_and_with_a_message_that_nobody_takes() {
    for flow in [
        "action B -> A: thanks { requires f && !thanks }; A -> B: m; may end",
        "channels sync; action B -> A: chat; A -> B: m; may end",
        "A -> B: m; within 1s at A { B -> A: x } else { may end }",
    ] {
        let body = format!(
            "fact f; action A -> B: z {{ initiates f }}; {flow}; A -> B: z; goal f; expect r: m => z
            property ltl: F f; property ctl: AG EF f; property can: EF f"
        );
        assert_eq!(
            ["ltl", "ctl", "r", "reaches_goal"].map(|name| verdict(&body, name)),
            ["violated"; 4],
            "{flow}"
        );
        assert_eq!(verdict(&body, "can"), "holds", "{flow}");
    }
}

#[test]
fn a_duty_is_followed_through_delegation_and_renewal() {
    let passed = "role C; channels sync; fact paid; commitment Pay = A to C: paid; initially Pay
        action A -> B: pass { delegate Pay to B }; action B -> A: back { delegate Pay to A }";
    assert_eq!(verdict(passed, "commitments_met"), "violated");
    assert_eq!(
        verdict(&format!("{passed}; action B -> C: pay {{ initiates paid }}"), "commitments_met"),
        "holds"
    );
    let round = "loop { A -> B: a; B -> A: b; A -> B: a; B -> A: c }; A -> B: d";
    for (rule, must) in [("a => a", "holds"), ("a => b and c", "holds"), ("a => b and d", "violated")] {
        assert_eq!(verdict(&format!("{round}; expect r: {rule}"), "r"), must, "{rule}");
    }
}

#[test]
fn a_receiver_learns_a_field_that_it_names_differently() {
    let source = "protocol P { role A { A -> B: x(n: 1..3) }; role B { A -> B: x(m: Int) }
        fact f(n: Int); action A -> B: x(n) { initiates f(n) }; action B -> A: z { requires f(2) && !z }
        expect r: never z }";
    assert_eq!(model(source).run(&["check", "m.cq", "--json", "--property", "r"]).verdicts(), ["violated"]);
}

#[test]
fn what_the_channel_bound_cuts_off_is_unknown() {
    let four = "A -> B: m; A -> B: m; A -> B: m; A -> B: m";
    let folder = model(&format!(
        "protocol P {{ role A {{ {four}; A -> C: go }}; role C {{ A -> C: go; C -> B: now }}
        role B {{ C -> B: now; {four} }}; fact f; action A -> C: go {{ initiates f }}
        goal f; expect r: m => go; property a: F f; property b: EF f; property c: AF f; property d: G !f; property e: EG !f }}"
    ));
    let judged = |bound| {
        ["reaches_goal", "r", "a", "b", "c", "d", "e"].map(|name| {
            folder
                .run(&["check", "m.cq", "--json", "--property", name, "--channel-bound", bound])
                .verdicts()
                .remove(0)
        })
    };
    assert_eq!(judged("3"), ["unknown"; 7]);
    assert_eq!(judged("4"), ["holds", "holds", "holds", "holds", "holds", "violated", "violated"]);
}

#[test]
fn a_rule_is_not_broken_by_a_run_that_the_durations_rule_out() {
    let judged = |inner| {
        let flow = format!(
            "within 5s at A {{ within {inner} at A {{ wait }} else {{ A -> B: slow }} }} else {{ A -> B: quick }}"
        );
        verdict(&format!("{flow}; expect r: never slow"), "r")
    };
    assert_eq!(["10s", "1s"].map(judged), ["holds", "violated"]);
}

#[test]
fn a_roles_formula_idles_with_the_run_and_is_no_law_for_others() {
    let once = "role C; fact f; action A -> B: a { initiates f }; B -> C: b; A -> B: a; B -> C: b";
    for (formula, must) in [
        ("at A (!X X f)", "violated"),
        ("at A (X f && G (f -> X f))", "holds"),
        ("X f", "violated"),
        ("A F G f", "holds"),
    ] {
        assert_eq!(verdict(&format!("{once}; property p: {formula}"), "p"), must, "{formula}");
    }
    let free = "role C; fact f; action A -> B: a; action B -> C: b; property own: valid at A (f -> (G f || (f U <_> true)))
        property all: valid G (f -> [b] f)";
    assert_eq!(["own", "all"].map(|name| verdict(free, name)), ["holds", "violated"]);
}

#[test]
fn a_property_says_that_a_run_ends_where_it_goes_wrong() {
    let source = "protocol P { role A, B; fact f; A -> B: m(n: 0..0); assert n > 0 at A; property p: G !f }";
    let told = model(source).run(&["check", "m.cq", "--property", "p"]).out;
    assert!(told.contains("a run ends where it goes wrong"), "{told}");
}

#[test]
fn a_cancel_that_has_no_effect_makes_no_commitment_new() {
    let body =
        "role C; channels sync; fact x, y; commitment X = A to B: x; commitment Y = C to B: y; initially X, Y
        action C -> B: quit { cancel X; cancel Y }; action A -> B: finish { initiates x; initiates y }
        law keep: G (X -> [quit] X)";
    assert_eq!(verdict(body, "commitments_met"), "violated");
}

#[test]
fn a_commitment_that_is_made_again_makes_up_for_no_other() {
    for (effects, must) in [
        ("cancel X; commit X; cancel Y", "violated"),
        ("cancel X; commit X", "holds"),
        ("cancel X; commit X; cancel Y; commit Y", "holds"),
        ("cancel X; cancel Y; commit Z", "holds"),
    ] {
        let body = format!(
            "channels sync; fact x, y, z, moved; initially X, Y
            commitment X = A to B: x; commitment Y = A to B: y; commitment Z = A to B: z
            action A -> B: change {{ requires !moved; initiates moved; {effects} }}
            action A -> B: finish {{ initiates x; initiates y; initiates z }}"
        );
        assert_eq!(verdict(&body, "commitments_met"), must, "{effects}");
    }
}

#[test]
fn some_value_of_a_type_is_one_of_its_values() {
    let body =
        "fact f(b: Bool), g(n: Int, k: 1..2), h(x: 1..4, y: 1..4); commitment K(b: Bool) = A to B: f(b)
        action A -> B: a(b: Bool) { initiates f(b) }";
    for (claim, must) in [
        ("satisfiable (f(_) && !f(true) && !f(false))", "violated"),
        ("satisfiable (f(_) && !f(true))", "holds"),
        ("valid G (K(_) -> K(true) || K(false))", "holds"),
        ("valid G (h(1, 1) || h(2, 2) || h(3, 3) || h(4, 4) -> h(_, _))", "holds"),
        ("valid (h(_, _) -> h(1, 1) || h(2, 2) || h(3, 3) || h(4, 4))", "violated"),
        ("valid (g(_, _) -> g(_, 1) || g(_, 2))", "holds"),
        ("valid (g(_, _) -> g(7, 1) || g(7, 2))", "violated"),
        ("satisfiable (g(7, _) && !g(_, 1) && !g(_, 2))", "violated"),
    ] {
        assert_eq!(verdict(&format!("{body}; property p: {claim}"), "p"), must, "{claim}");
    }
}

#[test]
fn a_law_cannot_deny_how_things_start() {
    for start in ["initially p(1); law no: !p(_)", "law no: !p(1); law yes: p(1)"] {
        let source = format!("protocol P {{ role A, B; fact p(n: Int); action A -> B: a {{}}; {start} }}");
        model(&source).run(&["check", "m.cq"]).assert_refused("both to hold at the start and not to");
    }
    let apart = "fact p(n: Int); action A -> B: a {}; initially p(1); law no: !p(2); property kept: G p(1)";
    assert_eq!(verdict(apart, "kept"), "holds");
}
