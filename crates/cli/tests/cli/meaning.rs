//! `check` and `plan` on facts, commitments, rules and formulas.

use serde_json::Value;

use crate::colloquy;
use crate::corpus::corpus;
use crate::monitoring::judge;
use crate::systems::{model, path};

const NETBILL: &str = "examples/commitments/netbill.cq";

fn runs(plan: &Value) -> Vec<String> {
    let acts = |run: &Value| {
        run.as_array()
            .unwrap()
            .iter()
            .map(|event| event["act"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    plan["runs"].as_array().unwrap().iter().map(acts).collect()
}

pub fn verdict(body: &str, property: &str) -> String {
    let outcome = model(&format!("protocol P {{ role A, B\n{body} }}")).run(&[
        "check",
        "m.cq",
        "--json",
        "--property",
        property,
    ]);
    outcome.verdicts().remove(0)
}

#[test]
fn the_complete_runs_of_netbill_are_accepted_and_planned() {
    let planned = runs(&colloquy(&["plan", &path(NETBILL), "--runs", "1000", "--json"]).json());
    assert!(planned.is_sorted_by_key(|run| run.split(' ').count()));
    let netbill = std::fs::read_to_string(path(NETBILL)).unwrap();
    let complete = [
        "request quote",
        "request quote accept goods epo receipt",
        "quote accept goods epo receipt",
        "accept goods epo receipt",
        "goods accept epo receipt",
        "goods epo receipt",
    ];
    for run in complete.into_iter().chain(["quote accept", "goods accept", "goods epo"]) {
        let log: String = run.split(' ').map(|act| format!("c,0,,,{act}\n")).collect();
        assert_eq!(
            [judge(&netbill, &log).is_empty(), planned.contains(&run.into())],
            [complete.contains(&run); 2],
            "{run}"
        );
    }
}

#[test]
fn a_plan_goes_on_from_a_log() {
    let folder =
        crate::Folder::with(&[("so_far.csv", "act\nquote\naccept\n"), ("wrong.csv", "act\nreceipt\n")]);
    let plan = folder.run(&["plan", &path(NETBILL), "--after", "so_far.csv", "--runs", "1", "--json"]);
    assert_eq!(runs(&plan.json()), ["goods epo receipt"]);
    folder
        .run(&["plan", &path(NETBILL), "--after", "wrong.csv"])
        .assert_refused("wrong.csv:2: `receipt` is not allowed here");
}

#[test]
fn netbill_has_its_properties_and_its_faults_are_blamed() {
    let undecided = colloquy(&["check", &path(NETBILL), "--json"]);
    assert_eq!(undecided.verdicts(), ["holds", "holds", "holds", "unknown", "holds", "holds"]);
    let laws = std::fs::read_to_string(path("examples/commitments/netbill_dltl.cq")).unwrap();
    assert_eq!(model(&laws).run(&["check", "m.cq"]).status, 0);
    for (law, property) in
        [("customer_keeps_its_word", "a_deal_is_closed"), ("no_receipt_before_payment", "no_receipt_unpaid")]
    {
        let without = laws.replace(&format!("law {law}"), "//");
        assert_eq!(model(&without).run(&["check", "m.cq", "--property", property]).status, 1, "{law}");
    }
    for (log, rule) in [("late_goods.jsonl", "prompt"), ("early_receipt.csv", "permitted")] {
        let outcome =
            colloquy(&["monitor", &path(NETBILL), &path(&format!("examples/commitments/{log}")), "--json"]);
        let first: Value = serde_json::from_str(outcome.out.lines().next().unwrap()).unwrap();
        assert_eq!([&first["rule"], &first["blame"]], [rule, "shop"]);
    }
}

/// A name that a message needs or sets is a fact that both its ends then know.
fn information_protocol(case: &str) -> String {
    let (mut facts, mut roles, mut text) = (Vec::new(), Vec::new(), String::new());
    for line in case.lines().filter(|line| !line.is_empty()) {
        let listed = |word: &str| {
            line.split_once(word)
                .map_or(Vec::new(), |(_, rest)| rest.split(')').next().unwrap().split(' ').collect())
        };
        let (words, needs, sets): (Vec<&str>, Vec<&str>, Vec<&str>) =
            (line.split_whitespace().collect(), listed("needs("), listed("sets("));
        if words[0] == "goal" {
            text += &format!("goal {}\n", words[1..].join(", "));
            continue;
        }
        // A message that sets nothing is still sent only once.
        let (own, known) = (format!("sent_{}", words[3]), [&needs[..], &sets].concat());
        let unset = sets.iter().copied().chain([own.as_str()]).map(|name| format!("!{name}"));
        let requires: Vec<String> = needs.iter().map(|name| name.to_string()).chain(unset).collect();
        text += &format!(
            "action {} {{ requires {}; initiates {}, {own} }}\n",
            words[..4].join(" "),
            requires.join(", "),
            known.join(", ")
        );
        facts.extend(known.into_iter().map(String::from).chain([own]));
        roles.extend([words[0], words[2].trim_end_matches(':')].map(String::from));
    }
    let [facts, roles] =
        [facts, roles].map(|names| Vec::from_iter(std::collections::BTreeSet::from_iter(names)).join(", "));
    format!("protocol Case {{\nrole {roles}\nfact {facts}\n{text}}}")
}

#[test]
fn the_order_free_purchases_get_their_verdicts() {
    let Some(corpus) = corpus() else { return };
    let cases = std::fs::read_to_string(format!("{corpus}/protocols/cases.md")).unwrap();
    let cases: Vec<&str> = cases.split("\n## P").skip(20).collect();
    assert_eq!(cases.len(), 4);
    for (case, channels) in cases.iter().flat_map(|case| [(case, "fifo"), (case, "unordered")]) {
        let derived = case.split("- Derived: ").nth(1).unwrap().lines().next().unwrap();
        let wanted =
            ["unsafe", "not live"].map(|fault| if derived.contains(fault) { "violated" } else { "holds" });
        let folder = model(&information_protocol(case.split("```").nth(1).unwrap()));
        assert_eq!(
            folder.run(&["check", "m.cq", "--json", "--channels", channels]).verdicts(),
            wanted,
            "P{case}"
        );
    }
}

#[test]
fn each_check_of_meaning_catches_its_fault() {
    let offer = "fact paid, sent, withdrawn; commitment Offer = A to B: sent if paid
        action A -> B: offer { requires !withdrawn; commit Offer }; action A -> B: send { initiates sent }
        action B -> A: pay { requires Offer; initiates paid }
        action A -> B: withdraw { requires !paid; cancel Offer; initiates withdrawn }";
    let cases = [
        (format!("channels sync; {offer}"), "commitments_met", "holds"),
        // The withdrawal can cross the payment.
        (offer.into(), "commitments_met", "violated"),
        (offer.into(), "permitted", "violated"),
        (
            "fact f, g; action A -> B: x { commit A to B: f }; action A -> B: y { requires g; initiates f }"
                .into(),
            "commitments_met",
            "violated",
        ),
        (
            "A -> B: x; may end; A -> B: y; action A -> B: x { commit A to B: y }; action A -> B: y".into(),
            "commitments_met",
            "violated",
        ),
        (
            "A -> B: x; A -> B: y; action A -> B: x { commit A to B: y }; action A -> B: y".into(),
            "commitments_met",
            "holds",
        ),
        ("A -> B: x(n: 1..2); B -> A: y(n); expect r: x(n) => y(n)".into(), "r", "holds"),
        ("A -> B: x(n: 1..2); B -> A: y(k: 1..2); expect r: x(n) => y(n)".into(), "r", "violated"),
        ("A -> B: x(n: 1..2); A -> B: x(n = n + 2); expect r: never x(4)".into(), "r", "violated"),
        ("A -> B: x(size: Float); expect r: never x(size) when size > 7".into(), "r", "violated"),
        ("A -> B: x(wait: Duration); expect r: never x(wait) when wait > 2h".into(), "r", "violated"),
        ("A -> B: x(wait = 120min); expect r: never x(wait = 2h)".into(), "r", "violated"),
        ("A -> B: x(a = 9s, b = 1min); expect r: never x(a, b) when a < b".into(), "r", "violated"),
        ("A -> B: x(size: Str); expect r: never x(size) when size > 7".into(), "r", "unknown"),
        ("action A -> B: x(size: Str) { requires size > 7 }; expect r: never x".into(), "r", "unknown"),
        (
            "fact f; action A -> B: x(size: Str) { initiates f when size > 7 }; property p: G !f".into(),
            "p",
            "unknown",
        ),
        ("A -> B: x; B -> A: y; expect r: x => y within 1s".into(), "r", "unknown"),
        ("A -> B: x; repeat 0..1 at B { B -> A: y }; expect r: x => y within 1s".into(), "r", "violated"),
        ("A -> B: x; B -> A: y; expect r: y => never x within 1s".into(), "r", "holds"),
        ("A -> B: ok; repeat 1..2 { B -> A: pay }; expect r: pay => earlier once ok".into(), "r", "violated"),
        ("A -> B: x; may end; B -> A: y; property p: F <y> true".into(), "p", "violated"),
        ("repeat * { A -> B: x; B -> A: y }; property p: [(x; y)*; x] <y> true".into(), "p", "holds"),
        ("fact f; action A -> B: x; property p: valid [x*] f -> [x; x] f".into(), "p", "holds"),
        ("fact f; action A -> B: x; property p: valid [(x; x)*] f -> [x] f".into(), "p", "violated"),
        ("fact f; action A -> B: x; property p: satisfiable G !f && (true U[x*] f)".into(), "p", "violated"),
        (
            "role C; A -> B: x; B -> C: y; C -> A: z; property p: at A (<x; z> true) && !<x; z> true".into(),
            "p",
            "holds",
        ),
    ];
    for (body, property, wanted) in cases {
        assert_eq!(verdict(&body, property), wanted, "{body}");
    }
}

#[test]
fn each_rule_of_meaning_has_its_message() {
    let mistakes = [
        ("fact paid; action A -> B: x { requires payd }", "did you mean `paid`?"),
        ("fact f; action A -> B: x { commit B to A: f }", "only its debtor can make a commitment"),
        ("fact f(n: Int); action A -> B: x { initiates f }", "`f` takes 1 argument"),
        ("expect r per id: x(id) => y", "every event of the rule must have `id`"),
        ("expect r: x => y(k) and z(k)", "two expectations share the new name `k`"),
        ("expect r: x => earlier y(failed: false)", "write `failed = false`"),
        ("A -> B: x(ok: Bool); action A -> B: x(ok: false)", "`false`"),
        ("A -> B: x(n: 1..2); A -> B: x(n + 2); expect r: never x(n = 3)", "would pass over `x(n + 2)`"),
        ("A -> B: x(3); A -> B: x(n: 1..2); expect r: never x(1)", "as in `n = ...`"),
        ("A -> B: x(n: 1..2); A -> B: x(k: 3..3); expect r: never x(3)", "would pass over"),
        ("A -> B: x(n: 1..2); A -> B: x(k: 3..3); property r: G !<x(3)> true", "would pass over"),
        ("A -> B: x(n: 1..2); A -> B: x(3); action A -> B: x(n) { requires n < 3 }", "would pass over"),
        ("expect r: x(2) => y", "it is not clear which field this is"),
        ("role C[2]; fact f; C -> A: x; action C -> A: x { commit C to A: f }", "between two single roles"),
        ("action A -> B: x; property p: <y> true", "there is no action `y`"),
        (
            "role C; fact f; action B -> C: x { initiates f }; property p: at A (G f)",
            "this is not the role's own",
        ),
    ];
    for (body, message) in mistakes {
        model(&format!("protocol P {{ role A, B\n{body} }}")).run(&["check", "m.cq"]).assert_refused(message);
    }
}

#[test]
fn a_formula_for_a_protocol_is_not_asked_of_a_system() {
    let file = crate::root().join("examples/tutorial/booking.cq");
    crate::colloquy(&["check", file.to_str().unwrap(), "--protocol=Booking", "--formula=AG true"])
        .assert_refused("property name");
}

#[test]
fn a_check_says_when_it_has_remembered_more_than_a_monitor_would() {
    for (most, is_said) in [(1, true), (2, false)] {
        let source = format!(
            "protocol P {{ role A, B; fact used(id: 1..2) last {most}
              action A -> B: pay(id: 1..2) {{ requires !used(id); initiates used(id) }}
              expect no_replay: pay(id) => never pay(id) }}"
        );
        let out = model(&source).run(&["check", "m.cq"]).out;
        assert!(out.contains("no_replay: holds"), "{out}");
        assert_eq!(out.contains("assumes: no `used` is forgotten"), is_said, "{out}");
    }
}
