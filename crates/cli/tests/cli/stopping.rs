//! An agent that has stopped does nothing more, and is still held to its roles.

use crate::omissions::{is_violated_by_each_search, verdict};
use crate::systems::model;

#[test]
fn an_agent_that_has_stopped_takes_up_no_goal_and_no_service() {
    let source = "agent A { var stopped = false; var late = false; goal g
          incoming ping { when stopped; pursue h; register(\"x\") }
          plan p for g { send ping to self; atomic { stopped = true; stop } }
          plan q for h { late = true } }
        system S { a = A; var listed = false; process { when a in find(\"x\"); listed = true }
          property p: AG !(a.late || listed) }";
    assert_eq!(verdict(source, "p", &[]), "holds");
}

#[test]
fn an_agent_that_has_stopped_deserts_its_role_in_whatever_order_its_mail_comes() {
    let source = |[first, second, stops]: [u8; 3], senders: &str, answer: &str| {
        format!(
            "protocol P {{ role A, B, Hub; A -> B: go
              choice {{ A -> Hub: a; choice {{ B -> Hub: b; {answer} }} or {{}} }} or {{}} }}
            class Turn {{ var n = 0; port at(k: Int) {{ when n == k; n = n + 1 }} }}
            agent First(h: Agent, turn: Turn) plays P.A {{ goal g
              plan p for g {{ pick b in find(P.B); let t = start P(B: b, Hub: h); t.send go
                turn.at({first}); t.send a; turn.at({first} + 1) }} }}
            agent Second(turn: Turn) plays P.B {{ rest when true
              plan p on t: P.go {{ turn.at({second}); t.send b; turn.at({second} + 1) }} }}
            agent Hub(turn: Turn) plays P.Hub {{ goal g; plan p for g {{ atomic {{ turn.at({stops}); stop }} }}
              plan q on P.a when false {{}}; plan r on P.b when false {{}} }}
            system S {{ turn = new Turn; h = Hub(turn); {senders} }}"
        )
    };
    for turns in [[0, 2, 4], [2, 0, 4], [1, 3, 0], [3, 1, 0]] {
        for senders in ["a = First(h, turn); b = Second(turn)", "b = Second(turn); a = First(h, turn)"] {
            is_violated_by_each_search(&source(turns, senders, "Hub -> A: x"), "conforms");
            assert_eq!(verdict(&source(turns, senders, ""), "conforms", &[]), "holds", "{turns:?}");
        }
    }
}

#[test]
fn the_early_mail_of_an_agent_that_has_stopped_is_kept_whole_and_within_the_bound() {
    let source = |flow: &str, sends: &str, channels: &str| {
        format!(
            "protocol P {{ role A, B, Hub; A -> B: go; choice {{ A -> Hub: a; {flow} }} or {{}} }}
            class Turn {{ var n = 0; port at(k: Int) {{ when n == k; n = n + 1 }} }}
            agent First(h: Agent, turn: Turn) plays P.A {{ goal g
              plan p for g {{ pick b in find(P.B); let t = start P(B: b, Hub: h); t.send go; turn.at(3); t.send a }} }}
            agent Second(turn: Turn) plays P.B {{ rest when true
              plan p on t: P.go {{ turn.at(1); {sends}; turn.at(2) }} }}
            agent Hub(turn: Turn) plays P.Hub {{ goal g; plan p for g {{ atomic {{ turn.at(0); stop }} }}
              plan q on P.a when false {{}}; plan r on P.m when false {{}} }}
            system S {{ channels {channels}; turn = new Turn; h = Hub(turn); a = First(h, turn); b = Second(turn) }}"
        )
    };
    let twice = "choice { B -> Hub: m; choice { B -> Hub: m; Hub -> A: x } or {} } or {}";
    assert_eq!(verdict(&source(twice, "t.send m", "fifo"), "conforms", &[]), "holds");
    assert_eq!(verdict(&source(twice, "t.send m; t.send m", "fifo"), "conforms", &[]), "violated");
    let endless = source("repeat * { B -> Hub: m }", "loop { choice { t.send m } or { break } }", "fifo");
    let report =
        model(&endless).run(&["check", "m.cq", "--json", "--property=conforms", "--max-states=5000"]);
    assert!(report.out.contains("channel_bound") && !report.out.contains("state_limit"), "{}", report.out);
}

#[test]
fn an_agent_that_has_stopped_holds_up_no_sender() {
    let source =
        "protocol P { role A, B, Hub; A -> B: go; choice { A -> Hub: a; repeat * { B -> Hub: m } } or {} }
        class Gate { place open; port unlock { put open }; port pass { when open } }
        agent First(h: Agent) plays P.A { goal g
          plan p for g { pick b in find(P.B); let t = start P(B: b, Hub: h); t.send go } }
        agent Second(gate: Gate) plays P.B { var done = false; rest when true
          plan p on t: P.go { gate.pass; for _ in 1..5 { t.send m }; done = true } }
        agent Hub(gate: Gate) plays P.Hub { goal g; plan p for g { atomic { gate.unlock; stop } }
          plan q on P.a when false {}; plan r on P.m when false {} }
        system S { gate = new Gate; h = Hub(gate); a = First(h); b = Second(gate); property p: AG !b.done }";
    is_violated_by_each_search(source, "p");
}
