//! Blocks that can be given up: nobody counts on an interrupt, and what follows one is still owed.

use crate::Folder;
use crate::omissions::verdict;
use crate::systems::model;

fn cancelled(block: &str) -> String {
    format!("try {{ {block} }} interrupt A -> B: cancel {{ late _ {{}} }}")
}

#[test]
fn fairness_makes_no_external_agent_interrupt() {
    for (block, manner, must) in [
        ("B -> A: done", "unfair", "violated"),
        ("B -> A: done", "may crash", "violated"),
        ("B -> A: done", "", "holds"),
        ("A -> B: more; B -> A: done", "", "holds"),
    ] {
        let source = format!(
            "protocol P {{ role A, B; A -> B: go; try {{ {block} }} interrupt A -> B: cancel {{ late _ {{}} }} }}
            system S {{ b = external P.B {manner}; a = external P.A(B: b)
              property p: F (a sends cancel || b sends done) }}"
        );
        assert_eq!(verdict(&source, "p", &[]), must, "{block} {manner}");
    }
}

#[test]
fn no_interrupt_is_counted_on_beside_a_timer_in_a_nested_block_or_after_a_crash() {
    let played = |block: &str| {
        format!(
            "protocol P {{ role A, B; A -> B: go; {} }}
            system S {{ b = external P.B unfair; a = external P.A(B: b)
              property p: F (a sends cancel || b sends done) }}",
            cancelled(block)
        )
    };
    let timed = "loop { within 5s at A { B -> A: done } else {} }";
    for block in [timed, &cancelled("B -> A: done")] {
        assert_eq!(verdict(&played(block), "p", &[]), "violated", "{block}");
    }
    let out = model(&played("B -> A: done").replace("unfair", "may crash")).run(&["check", "m.cq"]).out;
    assert!(out.contains("chooses to stay silent"), "{out}");
    for (manner, must) in [("may crash", "violated"), ("", "holds")] {
        let source = format!(
            "protocol P {{ role A, B {manner}; A -> B: go; {}
              property p: F (<cancel> true || <done> true) }}",
            cancelled("B -> A: done")
        );
        assert_eq!(verdict(&source, "p", &[]), must, "{manner}");
    }
}

#[test]
fn no_rule_counts_on_an_interrupt_beside_a_loop() {
    let endless = "loop { A -> B: ask; B -> A: aye }";
    let beside = format!("try {{ {endless} }} interrupt A -> B: cancel {{ late _ {{}} }}");
    let chosen = "loop { choice at A { A -> B: ask; B -> A: aye } or { A -> B: cancel; break } }";
    for channels in ["fifo", "sync"] {
        for (flow, rule, must) in [
            (&*beside, "go => cancel", "violated"),
            (&beside, "go => bye", "violated"),
            (&beside, "cancel => bye", "holds"),
            (chosen, "go => cancel", "holds"),
        ] {
            let source =
                format!("protocol P {{ role A, B; A -> B: go; {flow}; B -> A: bye; expect r: {rule} }}");
            assert_eq!(verdict(&source, "r", &["--channels", channels]), must, "{source} on {channels}");
        }
    }
}

#[test]
fn nobody_rests_in_an_endless_loop_that_has_been_given_up() {
    let serve = "loop { C -> D: ask; D -> C: aye }";
    for block in [
        cancelled("loop { A -> B: ask; B -> A: aye }"),
        cancelled(serve),
        cancelled("do Serve(C, D)"),
        "within 5s at A { loop { B -> A: aye; A -> B: ask } } else { A -> B: cancel; late _ {} }".into(),
    ] {
        for ends in [["A", "B"], ["B", "A"]] {
            let protocol = format!(
                "protocol Serve {{ role C, D; {serve} }}
                protocol P {{ role A, B, C, D; A -> B: go; {block}; {}: bye }}",
                ends.join(" -> ")
            );
            let log = ["go", "cancel"].map(|act| format!(r#"{{"from": "A", "to": "B", "act": "{act}"}}"#));
            let folder = Folder::with(&[("m.cq", &protocol), ("log.jsonl", &log.join("\n"))]);
            let out = folder.run(&["monitor", "m.cq", "log.jsonl", "--protocol", "P"]).out;
            assert!(out.contains("the conversation stops before its end"), "{protocol}\n{out}");
        }
    }
}

#[test]
fn a_third_role_owes_what_comes_after_an_interrupted_loop() {
    let told = "try { loop { A -> C: tick } } interrupt A -> B: cancel { A -> C: halt }";
    let untold = "try { loop { A -> B: tick } } interrupt A -> B: cancel {}";
    let hears = "loop { receive talk { tick => {}\n halt => break } }";
    for (block, plan) in [(told, hears), (untold, "")] {
        let protocol = format!("protocol P {{ role A, B, C; A -> C: hi; {block}; C -> A: bye }}");
        let system = format!(
            "{protocol}
            agent Mute plays P.C {{ plan p on talk: P.hi {{ {plan} }} }}
            system S {{ b = external P.B; c = Mute(); a = external P.A(B: b, C: c) }}"
        );
        assert_eq!(verdict(&system, "conforms", &[]), "violated", "{block}");
        let compared = model(&protocol).run(&["compat", "m.cq", "m.cq"]);
        assert_eq!(compared.status, 0, "{}", compared.out);
    }
}

#[test]
fn a_loop_that_is_given_up_excuses_only_its_own_member() {
    let pool = "protocol P { role M, W[2]
        within 5s at M { each w in W { loop { M -> w: job; w -> M: done } } } else { M -> all W: quit; late _ {} } }";
    for flags in [&[][..], &["--no-reduce"]] {
        assert_eq!(verdict(pool, "faithful", flags), "holds", "{flags:?}");
    }
}

#[test]
fn one_may_still_rest_in_a_loop_that_has_not_been_given_up() {
    let round = "loop { C -> S: ask; S -> C: aye }";
    let server =
        format!("protocol P {{ role C, S, A; try {{ {round} }} interrupt A -> S: halt {{ late _ {{}} }} }}");
    let compared = model(&server).run(&["compat", "m.cq", "m.cq"]);
    assert_eq!(compared.status, 0, "{}", compared.out);
    let restarted = format!(
        "protocol P {{ role C, S; loop {{ within 5s at C {{ {round} }} else {{ C -> S: reset; S -> C: ready; late _ {{}} }} }} }}"
    );
    for (log, status) in [("C,S,ask\nS,C,aye", 0), ("C,S,ask\nC,S,reset", 1)] {
        let folder = Folder::with(&[("m.cq", &restarted), ("log.csv", &format!("from,to,act\n{log}"))]);
        assert_eq!(folder.run(&["monitor", "m.cq", "log.csv"]).status, status, "{log}");
    }
}

#[test]
fn a_timer_runs_on_while_its_owner_has_not_heard_of_an_interrupt() {
    let timed = |late: &str| {
        format!(
            "protocol P {{ role A, B
            try {{ A -> B: hi; within 5s at B {{ A -> B: ask }} else {{ B -> A: slow; late _ {{}} }} }} \
            interrupt A -> B: cancel {{ {late} }} }}"
        )
    };
    for flags in [&[][..], &["--no-reduce"]] {
        assert_eq!(verdict(&timed("late _ {}"), "faithful", flags), "holds");
        assert_eq!(verdict(&timed("late _ {}"), "no_orphans", flags), "holds");
        assert_eq!(verdict(&timed("late hi {}; late ask {}"), "no_orphans", flags), "violated");
    }
}
