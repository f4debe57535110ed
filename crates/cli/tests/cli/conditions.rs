//! An expression in a protocol's meaning says what it seems to say, or is refused.

use crate::meaning::verdict;
use crate::systems::model;

#[test]
fn a_rule_works_out_maps_quotients_and_durations() {
    let flow = r#"A -> B: run(cmd: Str in check {"rm", "ls"}); A -> B: x(n: 0..3); A -> B: w(d = 5s)"#;
    for (ban, must) in [
        (r#"run(cmd) when cmd in {"rm": 1}"#, "violated"),
        (r#"run(cmd) when cmd in {"cp": "rm"}"#, "holds"),
        ("x(n) when n < 1.0 / 2.0", "violated"),
        ("x(n) when n / 2 == 1.5", "violated"),
        ("x(n = 7 / 2)", "violated"),
        ("run(cmd) when cmd > 2 || cmd == \"rm\"", "violated"),
        ("w(d) when d + 1s == 6s && d * 2 == 10s && d / 2 == 2500ms && d / 1s == 5", "violated"),
        ("w(d) when d - 1s > 4s", "holds"),
    ] {
        assert_eq!(verdict(&format!("{flow}; expect r: never {ban}"), "r"), must, "{ban}");
    }
}

#[test]
fn a_duration_can_be_a_facts_argument() {
    let body = "fact f(d: Duration); action A -> B: x(d) { initiates f(d), f(d * 12) }; A -> B: x(d = 5s)";
    for (formula, must) in [
        ("G !f(5s)", "violated"),
        ("G !x(5s)", "violated"),
        ("G !f(1min)", "violated"),
        ("G !f(6s)", "holds"),
    ] {
        assert_eq!(verdict(&format!("{body}; property p: {formula}"), "p"), must, "{formula}");
    }
}

#[test]
fn what_could_not_be_judged_as_it_is_written_is_reported() {
    let flow = "A -> B: x(l: Level, m: Level, n: 1..3)";
    for (body, told) in [
        (format!("{flow}; expect r: never x(l) when l > medium"), "error: values of `Level` have no order"),
        (format!("{flow}; expect r: never x(l, m) when l < m"), "error: values of `Level` have no order"),
        ("fact f(l: Level); action A -> B: x { requires f(a) && f(b) && a < b }".into(), "have no order"),
        (
            "fact f(l: Level), g(n: Int); action A -> B: x { requires f(a) && a == low || g(a) && a < 3 }"
                .into(),
            "",
        ),
        ("fact f; commitment C(a: Level, b: Level) = A to B: f if a < b".into(), "have no order"),
        (
            "fact f; action A -> B: x(a: Level, b: Level) { commit A to B: f if a < b }".into(),
            "have no order",
        ),
        (
            "fact f; A -> B: x; property p: at A (EX f)".into(),
            "error: in a role's formula, the next step is `X`",
        ),
        (
            format!("{flow}; expect r: never x(n) when n < 1 / 2"),
            "warning: this quotient of constants is rounded",
        ),
        (format!("{flow}; expect r: never x(n) when n < 4 / 2"), ""),
        ("expect r: never x(l) when l > medium".into(), "error: values of `Level` have no order"),
        ("action A -> B: x(l: Level, m: Level) { requires l <= m }".into(), "have no order"),
        (
            r#"expect r: never x(cmd) when cmd in "rm -rf""#.into(),
            "error: for a message's values, `in` takes",
        ),
        (
            "fact f; action A -> B: x(n) { initiates f }; A -> B: x(n: 1..2); A -> B: x".into(),
            "error: this would pass over `x`",
        ),
        (format!(r#"{flow}; expect r: never x(n = "3")"#), "warning: this compares a number with a text"),
        (
            format!("{flow}; expect r: never x(n) when n == true"),
            "warning: this compares a number with a Boolean",
        ),
        (
            "A -> B: x(n: 1..2); B -> A: y(o: Option<1..2>); expect r: x(n) => never y(o = n)".into(),
            "warning: this compares a number with an `Option`",
        ),
        (
            "A -> B: x(n: 1..2); B -> A: y(b: Bool); expect r: never x(n = v) and y(b = v)".into(),
            "warning: this compares a number with a Boolean",
        ),
        ("A -> B: x(n: 1..2); B -> A: y(m: 2..3); expect r: never x(n = v) and y(m = v)".into(), ""),
        (
            "A -> B: t; A -> B: t; expect r: never t and t and t".into(),
            "warning: one message can stand for two",
        ),
        (format!(r#"{flow}; expect r: never x(l, n) when l == "low" && n > 3.5"#), ""),
    ] {
        let source = format!("enum Level {{ low, medium, high }}\nprotocol P {{ role A, B; {body} }}");
        let err = model(&source).run(&["check", "m.cq"]).err;
        assert!(err.contains(told) && err.is_empty() == told.is_empty(), "{body}: {err}");
    }
}

#[test]
fn each_named_requirement_is_judged_for_itself() {
    let body =
        "fact f, g; action A -> B: pay { requires one: f; requires two: g; requires three: !g }; A -> B: pay";
    assert_eq!(["one", "two", "three"].map(|name| verdict(body, name)), ["violated", "violated", "holds"]);
}

#[test]
fn one_name_for_two_times_makes_a_rule_depend_on_time() {
    for rule in ["a at t => b at t", "never a at t and b at t", "a at t => b(t)"] {
        assert_eq!(
            verdict(&format!("A -> B: a; B -> A: b(t: 1..2); expect r: {rule}"), "r"),
            "unknown",
            "{rule}"
        );
    }
}

#[test]
fn only_a_new_commitment_makes_up_for_a_cancelled_one() {
    let judged = |start: &str| {
        let body = "channels sync; fact f, g; commitment Pay = A to B: f; commitment Thank = A to B: g
            action A -> B: quit { requires Pay; cancel Pay; commit Thank }; action A -> B: thank { initiates g }";
        verdict(&format!("{body}; initially {start}"), "commitments_met")
    };
    assert_eq!(["Pay", "Pay, Thank"].map(judged), ["holds", "violated"]);
    let renewed = "channels sync; fact f; commitment Pay = A to B: f; initially Pay; action A -> B: x { commit Pay; cancel Pay }";
    assert_eq!(verdict(renewed, "commitments_met"), "violated");
}

#[test]
fn either_side_of_an_or_decides_alone() {
    let body = r#"fact f; action A -> B: x(n) { initiates f when n > 2 || n == "rm" }; A -> B: x(n = "rm"); property p: G !f"#;
    assert_eq!(verdict(body, "p"), "violated");
}

#[test]
fn a_name_that_a_fact_binds_is_the_same_throughout_or_is_refused() {
    let body = |condition: &str| {
        format!(
            "fact f(n: 1..2), g(n: 1..2); initially f(1), f(2), g(1)
            A -> B: x; action A -> B: x {{ requires r: {condition} }}"
        )
    };
    assert_eq!(verdict(&body("f(n) -> g(n)"), "r"), "violated");
    assert_eq!(verdict(&body("g(n) -> f(n)"), "r"), "holds");
    for condition in ["!(!g(n) && f(n))", "!f(n) || g(n)"] {
        crate::minds::refused(
            &format!("protocol P {{ role A, B; {} }}", body(condition)),
            "nothing after it uses",
        );
    }
}

#[test]
fn a_whole_number_is_tried_on_both_sides_of_a_float() {
    assert_eq!(verdict("A -> B: x(n: Int); expect r: never x(n) when n > 99.5", "r"), "violated");
}

#[test]
fn a_law_or_a_claim_of_logic_that_would_say_nothing_is_refused() {
    for (body, message) in [
        ("A -> B: pay; law l: G [pay] f", "that message has no action"),
        ("A -> B: pay; C -> B: pay; action A -> B: pay; law l: G (f -> [pay] false)", "action C -> B: pay"),
        ("A -> B: pay; property p: valid G [pay] false", "a message of the flow"),
        ("action B -> C: x; law k: at A (G f); law l: G [x] f", "not the role's own"),
    ] {
        crate::minds::refused(&format!("protocol P {{ role A, B, C; fact f; {body} }}"), message);
    }
}

#[test]
fn logic_alone_knows_which_atom_implies_another() {
    let body = "fact f(n: 1..2), g; commitment K = A to B: g; action A -> B: x";
    for (formula, must) in
        [("f(1) && !f(_)", "violated"), ("owed(K) && !K", "violated"), ("K && f(_) && !f(1)", "holds")]
    {
        assert_eq!(verdict(&format!("{body}; property p: satisfiable ({formula})"), "p"), must, "{formula}");
    }
}
