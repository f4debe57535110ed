//! What `conforms` holds an agent to, and what it says that it leaves out.

use serde_json::Value;

use crate::systems::model;

fn checked(source: &str, name: &str) -> Value {
    let report = model(source).run(&["check", "m.cq", "--json", "--property", name]).json();
    report["results"].as_array().unwrap().last().unwrap().clone()
}

#[track_caller]
fn assert_violated(source: &str, name: &str, note: &str) {
    let result = checked(source, name);
    assert!(result["verdict"] == "violated" && result["notes"].to_string().contains(note), "{result}");
}

#[track_caller]
fn assert_conforms(source: &str) {
    assert_eq!(checked(source, "conforms")["verdict"], "holds");
}

/// An agent with these members plays `B` against anything that `A` may do.
fn server(protocol: &str, members: &str) -> String {
    format!(
        "protocol P {{ {protocol} }}\nagent Server plays P.B {{ {members} }}\n\
         system S {{ b = Server; a = external P.A(B: b) }}"
    )
}

/// An agent starts the conversation `t`, and does this.
fn client(protocol: &str, body: &str, members: &str, partner: &str) -> String {
    format!(
        "protocol P {{ {protocol} }}\nagent Client(b: Agent) plays P.A {{ goal g\n\
         plan go for g {{ let t = start P(B: b); {body} }}\n{members} }}\n\
         system S {{ b = external {partner}; a = Client(b) }}"
    )
}

const ASKS: &str = "role A, B; A -> B: ask; B -> A: answer";

#[test]
fn a_deadline_that_has_passed_stays_passed() {
    let protocol = "role A, B; A -> B: cfp
        within 5s at A { B -> A: bid; A -> B: accept } else { A -> B: close; late bid { A -> B: reject } }";
    let with = |timed_out: &str, late: &str| {
        let body = format!("t.send cfp; receive t {{ bid => t.send accept; after 5s => {{ {timed_out} }} }}");
        client(protocol, &body, &format!("plan late on t: P.bid {{ t.send {late} }}"), "P.B")
    };
    assert_conforms(&with("t.send close", "reject"));
    assert_violated(&with("t.send close", "accept"), "conforms", "out of turn");
    assert_violated(&with("", "reject"), "conforms", "stays silent");
}

#[test]
fn speaking_in_one_thread_does_not_serve_another() {
    let protocol =
        "role A, B; A -> B: ask; par { B -> A: answer } and { loop { B -> A: ping; A -> B: pong } }";
    let with = |first: &str| {
        server(
            protocol,
            &format!(
                "plan p on t: P.ask {{ {first}\nloop {{ t.send ping; receive t {{ pong => {{}} }} }} }}"
            ),
        )
    };
    assert_conforms(&with("t.send answer"));
    assert_violated(&with(""), "conforms", "b never sends `answer` to a");
}

#[test]
fn stopping_is_no_way_out_of_a_role_unless_it_may_crash() {
    let deserted = "b has stopped, though its role must go on";
    assert_violated(&server(ASKS, "plan p on P.ask { stop }"), "conforms", deserted);
    assert_violated(&server(ASKS, "goal g; plan p for g { stop }"), "conforms", deserted);
    assert_conforms(&server(ASKS, "plan p on t: P.ask { t.send answer; stop }"));
    assert_conforms(&server(&ASKS.replace("A, B", "A, B may crash"), "plan p on P.ask { stop }"));
}

#[test]
fn a_role_that_is_told_nothing_owes_its_message_from_the_start() {
    let protocol = "role A, B; par { A -> B: hello } and { B -> A: welcome }";
    let answers = "plan p on t: P.hello { t.send welcome }";
    assert_conforms(&server(protocol, answers).replace("(B: b)", "(B: b) may crash"));
    assert_violated(&server("role A, B; B -> A: welcome", ""), "conforms", "b stays silent");
}

#[test]
fn nobody_has_to_interrupt() {
    let protocol =
        "role A, B may crash; A -> B: ask; try { B -> A: answer } interrupt A -> B: cancel { late _ {} }";
    assert_conforms(&client(protocol, "t.send ask", "plan p on P.answer {}", "P.B may crash"));
}

#[test]
fn a_guard_that_no_sample_meets_excuses_no_silence() {
    let source = "protocol P { role A, B; A -> B: ask(n: Int); B -> A: answer(m: Int) when m > n * 2 }
        agent Client(b: Agent) plays P.A { goal g
          plan go for g { let t = start P(B: b); t.send ask(50) }
          plan p on P.answer(_) {} }
        agent Mute plays P.B { plan p on P.ask(_) {} }
        system S { b = Mute; a = Client(b) }";
    assert_violated(source, "conforms", "b stays silent");
}

#[test]
fn what_a_verdict_leaves_out_of_a_protocol_is_listed() {
    let protocol = "role A, B; channels unordered; delayed A -> B: order(n: Int)";
    let assumes = checked(&server(protocol, "plan p on P.order(_) {}"), "no_errors")["assumes"].to_string();
    for said in ["`n` is one of 0, 1, 2", "`delayed` messages of `P`", "replace the unordered ones"] {
        assert!(assumes.contains(said), "{assumes}");
    }
}

#[test]
fn a_fault_in_a_played_protocol_is_an_error_of_the_system() {
    let cases = [
        ("A -> B: ask(n: 1..3); assert n < 3", "assertion failed: n < 3"),
        ("var k: 0..2 = 0 at A; A -> B: ask(n: 1..3); k = n", "3 is outside `0..2`"),
        ("var k: 0..2 = 0 at B; A -> B: ask(n: 1..3); k = n", "3 is outside `0..2`"),
        ("var k = 1 at B; A -> B: ask(n: 1..3); if 1 / (n - 3) > 0 { k = 2 }", "by zero"),
    ];
    for (steps, note) in cases {
        let protocol = format!("role A, B; {steps}");
        assert_violated(&server(&protocol, "plan p on P.ask(_) {}"), "no_errors", note);
        assert_violated(&client(&protocol, "t.send ask(3)", "", "P.B"), "no_errors", note);
        assert_eq!(checked(&client(&protocol, "t.send ask(2)", "", "P.B"), "no_errors")["verdict"], "holds");
    }
}

#[test]
fn marks_in_a_called_protocol_are_listed_as_ignored() {
    let source = server("role A, B; do Q(C: A, D: B)", "plan p on P.ask {}")
        + "\nprotocol Q { role C, D; delayed C -> D: ask }";
    let report = model(&source).run(&["check", "m.cq", "--json", "--property", "conforms"]).json();
    assert!(report["results"][0]["assumes"].to_string().contains("`delayed` messages of `P`"), "{report}");
}

#[test]
fn an_external_agent_that_is_wired_wrongly_is_found() {
    let miscast =
        client(ASKS, "t.send ask", "plan p on P.answer {}", "Q.D") + "\nprotocol Q { role C, D; C -> D: hi }";
    assert_violated(&miscast, "no_errors", "m.cq:3: an external `Q.D` cannot play `P.B`");
    let alone = server(ASKS, "").replace("b = Server; a = external P.A(B: b)", "a = external P.A");
    assert_violated(&alone, "no_deadlock", "a finds nobody in the directory");
}

#[test]
fn a_state_that_is_dead_only_by_the_channel_bound_proves_nothing() {
    let source = "agent Deaf { plan p on ping when false {} }
        agent Sender(other: Agent) { belief done; goal g
          plan p for g { for _ in 1..4 { send ping to other }; add done } }
        system S { r = Deaf; s = Sender(r)
          property may_never: EF AG !(s believes done)
          property not_always: !(AG EF s believes done) }";
    for name in ["may_never", "not_always"] {
        assert_eq!(checked(source, name)["verdict"], "unknown");
    }
}

#[test]
fn subgoals_that_never_end_are_an_error() {
    let source = "agent A { goal g; plan p for g { achieve g } }\nsystem S { a = A }";
    let outcome = model(source).run(&["run", "m.cq", "--simulate"]);
    assert!(outcome.status == 1 && outcome.out.contains("nested more than 255 deep"), "{}", outcome.out);
}

#[test]
fn a_wait_that_is_shorter_than_the_deadline_need_not_pass_it() {
    let protocol = "role A, B; A -> B: cfp
        within 5s at A { B -> A: bid; A -> B: accept } else { late bid { A -> B: reject } }";
    let body = "t.send cfp
        receive t { bid => t.send accept; after 1s => receive t { bid => t.send accept; after 4s => {} } }";
    assert_conforms(&client(protocol, body, "plan late on t: P.bid { t.send reject }", "P.B"));
}

#[test]
fn a_choice_in_one_thread_must_be_made_too() {
    let protocol = "role A, B; A -> B: ask
        par { choice { B -> A: yes } or { B -> A: no } } and { loop { B -> A: ping; A -> B: pong } }";
    let chatter = "loop { t.send ping; receive t { pong => {} } }";
    let with = |first: &str| server(protocol, &format!("plan p on t: P.ask {{ {first}\n{chatter} }}"));
    assert_conforms(&with("t.send no"));
    assert_violated(&with(""), "conforms", "b never sends `no` to a");
    assert!(checked(&with("t.send no"), "conforms")["assumes"].to_string().contains("may hide its silence"));
}

#[test]
fn an_agent_that_has_stopped_still_owes_an_answer_to_what_comes_later() {
    let protocol = "role A, B; may end; A -> B: ask; B -> A: answer
        choice { A -> B: again; B -> A: answer } or {}";
    let with = |last: &str| {
        server(
            protocol,
            &format!(
                "plan p on t: P.ask {{ t.send answer; {last} }}\nplan q on t: P.again {{ t.send answer }}"
            ),
        )
    };
    assert_conforms(&with(""));
    assert_violated(&with("stop"), "conforms", "b has stopped");
}
