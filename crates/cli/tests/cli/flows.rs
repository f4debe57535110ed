//! A protocol must not pass a check because its flow has been read more narrowly than it is written.

use crate::Folder;
use crate::minds::refused;
use crate::monitoring::judge;
use crate::systems::model;

fn verdict(source: &str, check: &str) -> String {
    model(source)
        .run(&["check", "m.cq", "--json", "--protocol", "P", "--property", check])
        .verdicts()
        .remove(0)
}

#[test]
fn a_named_constant_is_tried_as_a_literal_is() {
    let source = |test| {
        format!("const L = 50\nprotocol P {{ role A, B[L / 25], C; A -> C: v(x: Int); assert {test} at C }}")
    };
    let verdicts = ["x < L", "x <= L + 1", "x < 40 + 5"].map(|test| verdict(&source(test), "no_errors"));
    assert_eq!(verdicts, ["violated", "holds", "holds"]);
}

#[test]
fn what_a_role_chooses_for_a_set_is_what_it_sends() {
    for (flow, bad, good) in [
        ("offer(id: Int) when id > 0", "offer(-5)", "offer(5)"),
        (
            "offer(id: Int)",
            "offer(1) to b; talk.send offer(2) to c",
            "offer(2) to b; talk.send offer(2) to c",
        ),
        ("offer(id: Int); A -> B: sure(id)", "offer(1); talk.send sure(2)", "offer(7); talk.send sure(7)"),
        (
            "offer(n: Int); A -> B: offer(id: Int) when id > n",
            "offer(5); talk.send offer(4)",
            "offer(5); talk.send offer(6)",
        ),
    ] {
        for (sends, must) in [(bad, "violated"), (good, "holds")] {
            let source = format!(
                "protocol P {{ role A, B[1..]; A -> B: {flow} }}
                agent Boss(b: Agent, c: Agent) plays P.A {{
                  goal work; plan go for work {{ let talk = start P(B: {{b, c}}); talk.send {sends} }} }}
                system S {{ b = external P.B; c = external P.B; a = Boss(b, c) }}"
            );
            let outcome = model(&source).run(&["check", "m.cq", "--json", "--property", "conforms"]);
            assert_eq!(outcome.verdicts(), [must], "{flow}: {sends}");
        }
    }
    let source = "protocol P { role A, B[2]; A -> B: offer(id: Int) when id > 0 }";
    assert_eq!(judge(source, "x,0,a,b,offer,3/x,0,a,c,offer,3"), [""; 0]);
    assert_eq!(
        judge(source, "x,0,a,b,offer,3/x,0,a,c,offer,4/y,0,a,b,offer,0"),
        ["faithful 3 a", "faithful 4 a"]
    );
}

#[test]
fn a_choice_is_shown_by_its_own_message_and_by_no_other() {
    let source =
        "protocol P { role A, B[1]; par { A -> B: offer(id: Int) when id > 0 } and { A -> B: hello } }";
    assert_eq!(
        judge(source, "x,0,a,b,hello/x,0,a,b,offer,-2/y,0,a,b,hello/y,0,a,b,offer,2"),
        ["faithful 3 a"]
    );
    let source = "protocol P { role A, B[1], Bank; var ok in B at A
        A -> ok: pay(id: Int) when id >= 100; A -> Bank: pay(id: Int); A -> B: bye }";
    assert_eq!(judge(source, "x,0,a,Bank,pay,5/x,0,a,b,bye"), [""; 0]);
}

#[test]
fn a_choice_may_have_been_made_before_another_thread_changed_what_it_reads() {
    let source = "protocol P { role A, B[1]; var n = 0 at A
        par { A -> B: offer(id: Int) when id > n } and { A -> B: tick; n = 10 } }";
    assert_eq!(judge(source, "x,0,a,b,tick/x,0,a,b,offer,2/y,0,a,b,offer,0"), ["faithful 4 a"]);
}

#[test]
fn a_variable_may_be_said_with_its_first_value() {
    let source = "protocol P { role A, B; var id = 3 at A; A -> B: report(id) }";
    assert_eq!(judge(source, "x,0,a,b,report,3/y,0,a,b,report,4"), ["faithful 3 a"]);
}

#[test]
fn a_number_in_a_log_is_not_computed_with_as_a_text() {
    let source =
        "protocol P(id: Int at A) { role A, B; A -> B: hello; A -> B: offer(id); A -> B: sure(n = id + 1) }";
    assert_eq!(judge(source, "x,0,a,b,hello/x,0,a,b,offer,500/x,0,a,b,sure"), [""; 0]);
    assert_eq!(judge(source, "x,0,a,b,hello/x,0,a,b,offer,five"), ["faithful 3 a"]);
}

#[test]
fn a_parameter_is_what_the_first_message_says_it_is() {
    let source = "protocol P(id: Int at A) { role A, B; A -> B: offer(id); A -> B: sure(id) }";
    assert_eq!(judge(source, "x,0,a,b,offer,1/x,0,a,b,sure,2"), ["faithful 3 a"]);
    let source = "protocol P(n: Int at A) { role A, B; A -> B: offer(id = 0); A -> B: offer(id = n) }";
    assert_eq!(judge(source, "x,0,a,b,offer,0/x,0,a,b,offer,2"), [""; 0]);
}

#[test]
fn a_variable_does_not_keep_an_ordered_branch_together() {
    let source = "protocol P { role A, B, C; var first = 0 at A
        par in order { A -> B: ask; var n = 0 at B; B -> A: answer; if first == 0 { first = 1 } }
        and { A -> C: ask; C -> A: answer; if first == 0 { first = 2 } }
        assert first == 1 }";
    assert_eq!(verdict(source, "no_errors"), "violated");
}

#[test]
fn a_recursive_call_starts_with_all_members_or_is_refused() {
    let source = "protocol P(n: Int = 0) { role A, B[2]
        if n == 1 { assert B.len < 2 at A }
        if n == 0 { each b in B { A -> b: hello; drop b }; do P(n: 1) } }";
    assert_eq!(verdict(source, "no_errors"), "violated");
    refused(
        "protocol P { role A, B; A -> B: x; within 5s at A { B -> A: y; do P } }",
        "inside `within` or `try`",
    );
    refused(
        "protocol P(d: Duration = 1s) { role A, B; A -> B: x; do P(d: d + 1s) }",
        "the same in each call",
    );
}

#[test]
fn a_field_of_a_templates_act_is_tried_with_the_values_that_others_name() {
    let source = "protocol Ask<act Q> { role A, B; A -> B: Q(x: Int); B -> A: ok }
        protocol P { role A, B
          choice at A { do Ask<get>() } or { A -> B: get(7); choice { B -> A: ok } or { B -> A: special } } }";
    assert_eq!(verdict(source, "no_deadlock"), "violated");
}

#[test]
fn branches_may_not_disagree_on_how_a_message_travels_or_on_who_lives() {
    let source =
        "protocol P { role A, B; choice { sync A -> B: m; B -> A: ok } or { A -> B: m; B -> A: no } }";
    let outcome = model(source).run(&["check", "m.cq"]);
    assert!(outcome.status == 1 && outcome.out.contains("cannot tell how to send it"), "{}", outcome.out);
    refused("protocol P { role A, B; par { B -> A: x } and { A -> B: quit; stop B } }", "that another needs");
}

#[test]
fn a_receiver_of_another_version_takes_only_values_of_its_types() {
    for [old, new] in [
        ["B[2]; A -> B: x(p: 1..3)", "B[2]; A -> B: x(p: Str)"],
        ["B; A -> B: x(p in {true})", "B; A -> B: x(p in {7})"],
        ["B; pick n in 1..2 at A; A -> B: x(n + 1)", "B; pick n in 1..2 at A; A -> B: x(n > 1)"],
    ] {
        let [old, new] = [old, new].map(|own| format!("protocol P {{ role A, {own} }}"));
        let folder = Folder::with(&[("old.cq", &old), ("new.cq", &new)]);
        let statuses = ["old.cq", "new.cq"].map(|other| folder.run(&["compat", "old.cq", other]).status);
        assert_eq!(statuses, [0, 1], "{new}");
    }
    let [old, new] = ["x", "y"].map(|act| {
        format!("protocol B {{ role A, C; A -> C: {act} }}; protocol P extends B {{ expect r: never z }}")
    });
    let folder = Folder::with(&[("old.cq", &old), ("new.cq", &new)]);
    assert_eq!(
        ["old.cq", "new.cq"].map(|other| folder.run(&["compat", "old.cq", other, "--protocol", "P"]).status),
        [0, 1]
    );
    let [p, q] = ["P", "Q"].map(|name| format!("protocol {name} {{ role A, B; A -> B: x }}\n"));
    let outcome =
        Folder::with(&[("old.cq", &(p.clone() + &q)), ("new.cq", &p)]).run(&["compat", "old.cq", "new.cq"]);
    assert!(outcome.err.contains("no protocol of this name"), "{}", outcome.err);
}

#[test]
fn a_choice_inside_each_is_held_to_its_send() {
    for (number, must) in [(3, "violated"), (12, "holds")] {
        let source = format!(
            "protocol P {{ role M, W[1..]; each w in W {{ M -> W: offer(n: Int in check {{11}}) when n > 10 }} }}
            agent Boss(w: Agent) plays P.M {{
              goal go; plan p for go {{ let talk = start P(W: {{w}}); talk.send offer({number}) }} }}
            system S {{ w = external P.W; boss = Boss(w) }}"
        );
        let outcome = model(&source).run(&["check", "m.cq", "--json", "--property", "conforms"]);
        assert_eq!(outcome.verdicts(), [must]);
    }
}

#[test]
fn the_sizes_of_a_nested_protocol_hold_in_a_log() {
    let source = "protocol Q { role A, W[2..3]; A -> W: go }; protocol P { role A, W[1..]; do Q }";
    for (members, status) in [(1, 1), (2, 0), (3, 0), (4, 1)] {
        let rows = String::from_iter((0..members).map(|member| format!("c,a,w{member},go\n")));
        let folder = Folder::with(&[("m.cq", source), ("log.csv", &format!("case,from,to,act\n{rows}"))]);
        assert_eq!(
            folder.run(&["monitor", "m.cq", "log.csv", "--protocol", "P"]).status,
            status,
            "{members}"
        );
    }
}

#[test]
fn a_delayed_message_is_passed_by_its_equal_too() {
    let source = "protocol P { role A { delayed A -> B: x; A -> B: x; A -> B: y }
        role B { A -> B: x; choice { A -> B: x; A -> B: y } or { A -> B: y; assert false at B; A -> B: x } } }";
    assert_eq!(verdict(source, "no_errors"), "violated");
}

#[test]
fn a_deadlock_behind_an_equal_delayed_message_is_found_and_replayed() {
    let source = "protocol P { role A { delayed A -> B: x; A -> B: x; A -> B: y; A -> C: go }
        role C { A -> C: go; C -> B: go }; role B { C -> B: go; A -> B: x; A -> B: y; A -> B: x } }";
    let folder = model(source);
    let outcome = folder.run(&["check", "m.cq", "--json", "--property", "no_deadlock", "--trace", "t"]);
    assert_eq!(outcome.verdicts(), ["violated"]);
    let replayed = folder.run(&["replay", "m.cq", "t"]).out;
    assert!(replayed.contains("A to B: [x, y]") && replayed.contains("waits for `y`"), "{replayed}");
    let distinct =
        source.replace("delayed A -> B: x", "delayed A -> B: z").replace("A -> B: x } }", "A -> B: z } }");
    assert_eq!(verdict(&distinct, "no_deadlock"), "holds");
}

#[test]
fn a_flow_without_an_end_may_be_left_only_between_two_rounds() {
    for flow in [
        "role C, S; loop { C -> S: ping; S -> C: pong }",
        "role C, S; var n = 0 at S; loop { n = 1 - n; C -> S: ping; S -> C: pong }",
        "role C[2], S; each c in C { loop { c -> S: ping; S -> c: pong } }",
        "role C, S; par { loop { C -> S: ping; S -> C: pong } } and { loop { C -> S: log } }",
        "role C, S; C -> S: ping; S -> C: pong; do P()",
        "role C { C -> S: ping; S -> C: pong }; role S { loop { C -> S: ping; S -> C: pong } }",
    ] {
        let source = format!("protocol P {{ {flow} }}");
        assert_eq!(judge(&source, "c,0,C,S,ping"), ["faithful 2 S"], "{flow}");
        assert!(judge(&source, "c,0,C,S,ping/c,1,S,C,pong").is_empty(), "{flow}");
    }
}

#[test]
fn a_spawned_flow_without_an_end_may_be_left_between_two_rounds() {
    let source = "protocol Q { role C, S; loop { C -> S: ping; S -> C: pong } }
        protocol P { role C, S; spawn Q() }";
    let status = |rows: &str| {
        let folder = Folder::with(&[("m.cq", source), ("log.csv", &format!("from,to,act\n{rows}"))]);
        folder.run(&["monitor", "m.cq", "log.csv", "--protocol", "P"]).status
    };
    assert_eq!(["C,S,ping\n", "C,S,ping\nS,C,pong\n"].map(status), [1, 0]);
}

#[test]
fn a_rule_knows_who_plays_a_role() {
    let late = "protocol P { role C, S; C -> S: order(id: Int); S -> C: done(id)
        expect r per id: done(id) => never C -> _: refund(id) }";
    let rows = "c,0,al,bo,order,1/c,1,bo,al,done,1/c,2,al,bo,refund,1";
    assert!(judge(late, rows).contains(&"r 4 al".into()));
    let twice = "protocol P { role A is x, R is x, E; A -> E: submit; E -> R: ask; R -> E: approve
        expect r: a -> _: submit => never a -> _: approve }";
    assert_eq!(judge(twice, "c,0,A,E,submit/c,1,E,R,ask/c,2,R,E,approve"), ["r 4 R"]);
    assert!(judge("protocol P { role A is R, R is A; A -> R: a }", "c,0,R,A,a").is_empty());
    for (trigger, count) in [("a != id", 0), ("a == \"A\"", 1), ("a == id && id == \"R\"", 1)] {
        let source = format!(
            "protocol P {{ role A is x, R is x, E; A -> E: submit(id: Str); R -> E: approve
            expect r: a -> _: submit(id) when {trigger} => never approve }}"
        );
        assert_eq!(judge(&source, "c,0,a,E,submit,R/c,1,r,E,approve").len(), count, "{trigger}");
    }
}

#[test]
fn an_external_agent_may_crash_if_its_role_may() {
    for (role, must) in [("S may crash", "violated"), ("S", "holds")] {
        let source = format!(
            "protocol P {{ role C, {role}; C -> S: ask; S -> C: tell }}
            agent A(s: Agent) plays P.C {{ goal g; belief got
              plan p for g {{ let t = start P(S: s); t.send ask; receive t {{ tell => add got }} }} }}
            system X {{ s = external P.S; c = A(s); property p: F c believes got }}"
        );
        assert_eq!(model(&source).run(&["check", "m.cq", "--json", "--property", "p"]).verdicts(), [must]);
        assert_eq!(model(&source).run(&["run", "m.cq", "--simulate"]).status, 0);
    }
}
