//! `run` in real time, and with faults in a simulation.

use serde_json::json;

use crate::background::eventually;
use crate::{Folder, Outcome, colloquy, root};

fn run(source: &str, flags: &[&str]) -> Outcome {
    Folder::with(&[("m.cq", source)]).run(&[&["run", "m.cq", "--json"], flags].concat())
}

const ASKING: &str =
    "protocol Ask { role Client, Server; Client -> Server: ask(n: Int); Server -> Client: tell(m: Int) }
agent Client(server: Agent) plays Ask.Client {
  var answers = 0; var silences = 0
  goal busy until answers + silences == 200
  plan ask for busy {
    let talk = start Ask(Server: server)
    talk.send ask(answers)
    receive talk { tell(_) => answers = answers + 1; after 1h => silences = silences + 1 }
  }
}
agent Server plays Ask.Server { plan tell on talk: Ask.ask(n) { talk.send tell(n) } }
system Main { server = Server; client = Client(server) }";

#[test]
fn the_benchmarks_send_what_they_should_on_any_number_of_threads() {
    let path = |name: &str| root().join(format!("bench/models/{name}.cq")).to_str().unwrap().to_owned();
    for threads in ["1", "4"] {
        for (model, size, messages) in [("ring", "MESSAGES=5000", 5000), ("tenders", "ROUNDS=200", 6200)] {
            let report =
                colloquy(&["run", &path(model), "--set", size, "--threads", threads, "--json"]).json();
            assert_eq!(
                [&report["outcome"], &report["messages"], &report["violations"]],
                [&json!("finished"), &json!(messages), &json!(0)]
            );
        }
    }
}

#[test]
fn every_example_of_agents_runs_without_a_violation() {
    for name in ["blocks_world", "marketplace", "patient_planner"] {
        let path = root().join(format!("examples/agents/{name}.cq"));
        let outcome =
            colloquy(&["run", path.to_str().unwrap(), "--json", "--max-steps", "20000", "--until", "2s"]);
        assert_eq!(
            (outcome.status, &outcome.json()["violations"]),
            (0, &json!(0)),
            "{name}: {}",
            outcome.out
        );
    }
}

#[test]
fn a_delay_takes_real_time() {
    let report =
        run("system Main { var n = 0; process { for _ in 1..3 { after 100ms; n = n + 1 } } }", &[]).json();
    assert!(report["time"].as_f64().unwrap() >= 0.3 && report["last"]["n"] == "3", "{report}");
}

#[test]
fn a_failure_ends_only_its_agent() {
    let outcome = run(
        "agent Worker(divisor: Int) {
           var done = 0
           goal work until done == 50
           plan step for work { done = done + divisor / divisor }
           goal idle
           plan wait for idle { after 50ms; done = done * divisor }
         }
         system Main { bad = Worker(0); good = Worker(1) }",
        &[],
    );
    assert!(
        outcome.status == 1 && outcome.err.contains("bad has failed: m.cq:4: division by zero"),
        "{}",
        outcome.err
    );
    assert_eq!(
        [&outcome.json()["last"]["good.done"], &outcome.json()["violations"]],
        [&json!("50"), &json!(1)]
    );
}

#[test]
fn a_send_out_of_turn_is_reported_however_late_it_comes() {
    let outcome = run(
        &ASKING.replace("{ talk.send tell(n) }", "{ talk.send tell(n); if n == 150 { talk.send tell(n) } }"),
        &["--until", "3s"],
    );
    assert!(
        outcome.status == 1 && outcome.err.contains("server sends `tell(150)` to client out of turn"),
        "{}",
        outcome.err
    );
}

#[test]
fn a_value_that_the_protocol_looks_at_is_followed_among_many_that_it_does_not() {
    let echo = ASKING.replace("tell(m: Int)", "tell(n)");
    assert_eq!(run(&echo, &[]).json()["violations"], 0);
    let outcome =
        run(&echo.replace("{ talk.send tell(n) }", "{ talk.send tell(min(n, 198)) }"), &["--until", "3s"]);
    assert!(outcome.err.contains("`tell(198)` to client out of turn"), "{}", outcome.err);
}

#[test]
fn a_full_mailbox_holds_its_sender_back() {
    let source = "agent Source(sink: Agent) {
          var sent = 0
          goal flood until sent == 100
          plan one for flood { atomic { send item(sent) to sink; sent = sent + 1 } }
        }
        agent Sink(is_open: Bool) { var taken = 0; plan use on item(_) when is_open { taken = taken + 1 } }
        const OPEN = true
        system Main { sink = Sink(OPEN); source = Source(sink) }";
    assert_eq!(run(source, &["--mailbox", "5"]).json()["last"]["sink.taken"], "100");
    let stuck = run(source, &["--mailbox", "5", "--set", "OPEN=false"]).json();
    assert_eq!([&stuck["outcome"], &stuck["last"]["source.sent"]], [&json!("deadlock"), &json!("5")]);
    assert!(
        stuck["notes"][0].as_str().unwrap().contains("source cannot send, since a mailbox is full"),
        "{stuck}"
    );
}

#[test]
fn ctrl_c_tells_who_waits_for_whom() {
    let folder = Folder::with(&[(
        "m.cq",
        &ASKING.replace("{ talk.send tell(n) }", "{ after 1h; talk.send tell(n) }"),
    )]);
    let process = folder.start(&["run", "m.cq", "--trace", "t"]);
    eventually(|| folder.read("t"), || folder.read("t").contains("intends tell").then_some(()));
    let outcome = process.interrupt();
    assert!(
        outcome.status == 0 && outcome.out.contains("client waits for server in `ask` (m.cq:8)"),
        "{}",
        outcome.out
    );
}

#[test]
fn a_simulation_injects_faults_by_its_seed_and_its_trace_replays() {
    let folder = Folder::with(&[("m.cq", ASKING)]);
    let simulate = |flags: &[&str]| {
        folder.run(&[&["run", "m.cq", "--simulate", "--json", "--trace", "t"], flags].concat()).json()
    };
    let silences = |report: &serde_json::Value| {
        report["last"]["client.silences"].as_str().unwrap().parse::<u32>().unwrap()
    };
    let lossy = simulate(&["--loss", "0.2"]);
    assert!((45..100).contains(&silences(&lossy)) && lossy == simulate(&["--loss", "0.2"]), "{lossy}");
    assert_eq!(folder.run(&["replay", "m.cq", "t", "--channels", "fifo,lossy"]).status, 0);
    let slow = simulate(&["--delay", "1s..2s"]);
    assert!((400.0..800.0).contains(&slow["time"].as_f64().unwrap()) && silences(&slow) == 0, "{slow}");
    let crashed = simulate(&["--delay", "1s..1s", "--crash", "server@20500ms"]);
    assert_eq!((silences(&crashed), &crashed["violations"]), (190, &json!(0)), "{crashed}");
    assert_eq!(folder.run(&["replay", "m.cq", "t"]).status, 0);
}

#[test]
fn flags_that_do_not_fit_are_refused() {
    run(ASKING, &["--loss", "0.1"]).assert_refused("need --simulate");
    run(ASKING, &["--simulate", "--loss", "2"]).assert_refused("from 0 to 1");
    run(ASKING, &["--simulate", "--crash", "servre@1s"]).assert_refused("`server`");
    run(ASKING, &["--simulate", "--state", "s"]).assert_refused("only in real time");
    run(ASKING, &["--host", "server"]).assert_refused("needs --nats");
}
