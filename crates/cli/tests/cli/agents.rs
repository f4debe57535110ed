//! Systems of agents: the examples, their skeletons, seeded faults, traces and runs.

use serde_json::{Value, json};

use crate::systems::{model, path, sources_in};
use crate::{Folder, Outcome, colloquy};

fn example(name: &str) -> String {
    std::fs::read_to_string(path(&format!("examples/agents/{name}.cq"))).unwrap()
}

fn result(outcome: &Outcome, name: &str) -> Value {
    outcome.json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|result| result["name"] == name)
        .unwrap()
        .clone()
}

/// The example with one change, which this check must catch. Gives what it says of it.
#[track_caller]
fn caught(name: &str, (right, wrong): (&str, &str), check: &str) -> String {
    assert!(example(name).contains(right));
    let folder = model(&example(name).replace(right, wrong));
    let outcome = folder.run(&["check", "m.cq", "--json", "--property", check, "--trace", "t.jsonl"]);
    assert_eq!(
        (outcome.status, &result(&outcome, check)["verdict"]),
        (1, &json!("violated")),
        "{}",
        outcome.err
    );
    let replay = folder.run(&["replay", "m.cq", "t.jsonl", "--json"]).json();
    assert_eq!(replay["refusal"], Value::Null);
    result(&outcome, check)["notes"].to_string()
}

#[test]
fn each_example_holds_and_runs_to_its_end() {
    for file in sources_in("examples/agents").into_iter().filter(|file| !file.contains("flawed")) {
        let outcome = colloquy(&["check", &file]);
        assert!(outcome.status == 0 && outcome.err.is_empty(), "{file}\n{}{}", outcome.out, outcome.err);
        for seed in ["1", "2", "3"] {
            let folder = Folder::with(&[]);
            let run = folder
                .run(&["run", &file, "--simulate", "--seed", seed, "--json", "--trace", "t.jsonl"])
                .json();
            assert_eq!(
                (&run["outcome"], &run["violations"]),
                (&json!("finished"), &json!(0)),
                "{file} {run}"
            );
            let replay = folder.run(&["replay", &file, "t.jsonl", "--json"]).json();
            assert_eq!((&replay["refusal"], &replay["last"]), (&Value::Null, &run["last"]), "{file}");
        }
    }
}

#[test]
fn the_flawed_marketplace_differs_only_by_its_planner_and_is_caught_there() {
    let (sound, flawed) = (example("marketplace"), example("marketplace_flawed"));
    let from_protocols = |text: &str| text[text.find("protocol ").unwrap()..].to_owned();
    assert_eq!(from_protocols(&flawed).replace("planner Forgetful", "planner Gnet"), from_protocols(&sound));
    let deadlock = result(
        &colloquy(&["check", &path("examples/agents/marketplace_flawed.cq"), "--json"]),
        "no_deadlock",
    );
    let blamed = deadlock["trace"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["changes"] == json!(["start_a_conversation loses syn"]));
    assert_eq!(blamed.unwrap()["transition"], "Forgetful.start_a_conversation");
    assert!(
        deadlock["notes"][0].as_str().unwrap().starts_with("`start_a_conversation` (marketplace_flawed.cq:")
    );
}

#[test]
fn the_skeletons_have_the_figures_of_xu_and_shatz() {
    for (name, expected) in
        [("marketplace", ["262143", "1540095", "0"]), ("marketplace_flawed", ["8193", "29701", "3"])]
    {
        let (folder, file) = (Folder::with(&[]), path(&format!("examples/agents/{name}.cq")));
        assert_eq!(folder.run(&["export", &file, "--skeleton", "-o", "n.pnml"]).err, "");
        let report = folder.run(&["analyze", "n.pnml", "--capacity", "1", "--json"]).json();
        assert_eq!(json!([report["states"], report["arcs"], report["dead_states"]]), json!(expected));
        assert_eq!(json!([report["places"], report["transitions"]]), json!([30, 34]));
    }
}

#[test]
fn the_fifth_formula_is_false_only_without_colours() {
    let (folder, file) = (Folder::with(&[]), path("examples/agents/marketplace.cq"));
    folder.run(&["export", &file, "--skeleton", "-o", "n.pnml"]);
    let fifth = "A[buyer_incoming_asp B buyer_superagent_dispatch_incoming] || A[buyer_outgoing_asp B buyer_superagent_check_primary]";
    assert_eq!(
        folder.run(&["check", "n.pnml", "--capacity", "1", "--json", "--formula", fifth]).verdicts(),
        ["violated"]
    );
    assert_eq!(
        colloquy(&["check", &file, "--json", "--property", "forwards_to_the_right_section"]).verdicts(),
        ["holds"]
    );
}

#[test]
fn a_skeleton_has_a_subagent_for_each_class_of_the_agent_that_is_named() {
    let (folder, file) = (Folder::with(&[]), path("examples/agents/marketplace.cq"));
    folder.run(&["export", &file, "--skeleton", "--agent", "first_seller", "-o", "n.net"]);
    let net = std::fs::read_to_string(folder.path("n.net")).unwrap();
    assert_eq!(net.lines().filter(|line| line.starts_with("pl ") && line.contains("_syn")).count(), 4);
    assert!(net.contains("buyer_gsp") && !net.contains("buyer_syn"));
    folder
        .run(&["export", &file, "--skeleton", "--agent", "byer", "-o", "n.net"])
        .assert_refused("did you mean `buyer`");
    let bdi = path("examples/agents/blocks_world.cq");
    folder
        .run(&["export", &bdi, "--skeleton", "-o", "n.net"])
        .assert_refused("needs a planner that is a net");
}

#[test]
fn a_seeded_fault_in_each_example_is_caught() {
    assert!(
        caught("cleaner_world", ("remove waste(x, y); ", ""), "no_errors").contains("there is no waste here")
    );
    caught("cleaner_world", ("    pursue clean\n", ""), "cleans_up");
    assert!(caught("blocks_world", ("    achieve free(block)\n", ""), "no_errors").contains("in the way"));
    let forgotten = ("  plan overlook on ContractNet.refuse {}\n", "");
    assert!(
        caught("contract_net", forgotten, "no_orphans")
            .contains("manager never takes `refuse` from bidders[")
    );
    assert!(
        caught("contract_net", ("bid < best { best = bid; ", "bid <= best { best = bid; "), "conforms")
            .contains("out of turn")
    );
}

#[test]
fn a_mute_agent_and_one_that_speaks_out_of_turn_do_not_conform() {
    let mute =
        caught("contract_net", ("choice { talk.send done } or { talk.send failure }", "{}"), "conforms");
    assert!(
        mute.contains(
            "stays silent, though its role must go on, with `done` to manager or `failure` to manager"
        ),
        "{mute}"
    );
    let hasty = caught("contract_net", ("      talk.send refuse\n", "      talk.send done\n"), "conforms");
    assert!(hasty.contains("sends `done` to manager out of turn (m.cq:"), "{hasty}");
}

#[test]
fn a_fault_among_many_alike_is_told_with_each_one_s_own_name() {
    let folder = model(&example("contract_net").replace("talk.send reject to bidder }", "}"));
    let arguments =
        ["check", "m.cq", "--set", "N=5", "--json", "--property", "no_deadlock", "--trace", "t.jsonl"];
    assert_eq!(folder.run(&arguments).verdicts(), ["violated"]);
    let replay = folder.run(&["replay", "m.cq", "t.jsonl", "--set", "N=5", "--json"]).json();
    assert_eq!((&replay["refusal"], &replay["dead"]), (&Value::Null, &json!(true)));
}

#[test]
fn a_counterexample_shows_minds_beside_messages() {
    let file = path("examples/agents/contract_net.cq");
    let outcome = colloquy(&["check", &file, "--formula", "AG !(manager believes outcome(botched))"]);
    for shown in
        ["* intends tender", "─ cfp ──", "* takes accept", "* believes outcome(botched)", "* tender succeeds"]
    {
        assert!(outcome.out.contains(shown), "{shown}\n{}", outcome.out);
    }
}

#[test]
fn a_run_counts_its_messages_and_its_trace_can_be_monitored_and_drawn() {
    let (folder, file) = (Folder::with(&[]), path("examples/agents/contract_net.cq"));
    let run = folder.run(&["run", &file, "--simulate", "--json", "--trace", "t.jsonl"]).json();
    let total = |figure: &str| {
        run["agents"].as_object().unwrap().values().map(|own| own[figure].as_u64().unwrap()).sum::<u64>()
    };
    assert!(
        run["messages"].as_u64().unwrap() >= 6
            && run["messages"] == total("sent")
            && run["messages"] == total("received")
    );
    assert_eq!(run["agents"]["manager"]["plans"], 1);
    let monitored = folder.run(&["monitor", &file, "t.jsonl"]);
    assert_eq!(monitored.status, 0, "{}{}", monitored.out, monitored.err);
    assert_eq!(folder.run(&["draw", "t.jsonl", "-o", "t.mmd"]).status, 0);
    assert!(std::fs::read_to_string(folder.path("t.mmd")).unwrap().contains("intends tender"));

    let trace = std::fs::read_to_string(folder.path("t.jsonl")).unwrap();
    std::fs::write(folder.path("forged.jsonl"), trace.replacen("\"cfp\"", "\"accept\"", 1)).unwrap();
    assert!(folder.run(&["replay", &file, "forged.jsonl"]).out.contains("no step has the message `accept`"));
}

#[test]
fn a_deadlock_names_the_message_that_holds_up_the_awaited_one() {
    let source = "protocol P { role A, B\n A -> B: go\n B -> A: first\n B -> A: second }
        agent Hasty(b: Agent) plays P.A {
          goal ask
          plan asking for ask { let talk = start P(B: b); talk.send go; receive talk { second => {} } }
          plan other on talk: P.first {}
        }
        system S { b = external P.B; a = Hasty(b) }";
    let outcome = Folder::with(&[("m.cq", source)]).run(&["check", "m.cq", "--property", "no_deadlock"]);
    assert!(outcome.out.contains("a has not taken `first` from b"), "{}{}", outcome.out, outcome.err);
}
