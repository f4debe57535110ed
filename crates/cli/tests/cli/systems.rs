//! The commands on `.cq` systems.

use serde_json::json;

use crate::{Folder, colloquy, root};

pub fn path(relative: &str) -> String {
    root().join(relative).to_str().unwrap().to_owned()
}

pub fn sources_in(folder: &str) -> Vec<String> {
    let files = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().unwrap() == "cq")
        .map(|file| file.to_str().unwrap().to_owned())
        .collect()
}

pub fn model(text: &str) -> Folder {
    Folder::with(&[("m.cq", text)])
}

#[test]
fn every_model_and_example_comes_out_as_it_says() {
    for file in [sources_in("crates/cli/tests/models"), sources_in("examples/nets")].concat() {
        let outcome = colloquy(&["check", &file]);
        assert!(
            outcome.status == i32::from(file.ends_with("philosophers.cq")) && outcome.err.is_empty(),
            "{}{}",
            outcome.out,
            outcome.err
        );
    }
}

#[test]
fn the_examples_have_the_published_sizes_also_when_unfolded() {
    for (example, setting, expected) in [
        ("philosophers", "N=5", ["243", "945", "2"]),
        ("philosophers", "N=10", ["59049", "459270", "2"]),
        ("buyer_and_two_sellers", "REPAIRED=false", ["8193", "29701", "3"]),
        ("buyer_and_two_sellers", "REPAIRED=true", ["262143", "1540095", "0"]),
    ] {
        let (folder, file) = (Folder::with(&[]), path(&format!("examples/nets/{example}.cq")));
        assert_eq!(folder.run(&["export", &file, "--set", setting, "-o", "n.pnml"]).status, 0);
        for arguments in
            [&["analyze", "--json", &file, "--set", setting][..], &["analyze", "--json", "n.pnml"]]
        {
            let report = folder.run(arguments).json();
            assert_eq!(json!([report["states"], report["arcs"], report["dead_states"]]), json!(expected));
            assert_eq!(report["reversible"], expected[2] == "0");
        }
    }
    let flawed = colloquy(&[
        "check",
        &path("examples/nets/buyer_and_two_sellers.cq"),
        "--set=REPAIRED=false",
        "--json",
    ]);
    assert_eq!(flawed.json()["results"][0]["trace"].as_array().unwrap().len(), 8);
}

#[test]
fn each_kind_of_error_is_a_violation_whose_trace_replays() {
    for (statement, message) in [
        ("small = n + 2", "4 is outside `0..3`"),
        ("n = 9223372036854775807 + n", "overflow"),
        ("n = 1 / (n - 2)", "division by zero"),
        ("n = [1][n]", "index 2 is outside a list of 1"),
        ("n = {1: 1}[n]", "the map has no such key"),
        ("assert n  <  2", "assertion failed: n < 2"),
        ("put p * 1 - n", "the weight -1 is outside"),
        ("let _: List<0..1> = [n]", "[2] is outside `List<0..1>`"),
    ] {
        let folder = model(&format!(
            "system S {{\nvar n = 1; var small: 0..3 = 0; place p\nprocess {{ n = 2\n{statement} }} }}"
        ));
        let outcome = folder.run(&["check", "m.cq", "--json", "--trace", "t"]);
        assert_eq!(
            (outcome.status, outcome.verdicts()),
            (1, vec!["holds".into(), "violated".into()]),
            "{statement}"
        );
        for told in [
            outcome.out,
            folder.run(&["replay", "m.cq", "t"]).out,
            folder.run(&["run", "m.cq", "--simulate"]).out,
        ] {
            assert!(told.contains(&format!("m.cq:4: {message}")), "{told}");
        }
    }
}

#[test]
fn a_property_that_goes_wrong_is_not_taken_to_hold() {
    let outcome =
        model("system S { var n = 1; process { n = 0 }\nproperty p: !EF 1 / n > 5 }").run(&["check", "m.cq"]);
    assert!(
        outcome.status == 1
            && outcome.out.contains("the property itself goes wrong: m.cq:2: division by zero"),
        "{}",
        outcome.out
    );
}

#[test]
fn a_busy_object_does_not_hide_a_stuck_one() {
    let text = "class Server { place job\nmethod next { take job }\nprocess { loop { next } }\nREST }
                system S { server = new Server; var on = false; process { loop { on = !on } } }";
    let outcome = model(&text.replace("REST", "")).run(&["check", "m.cq"]);
    assert!(
        outcome.status == 1
            && outcome.out.contains("Server.next#1, called for server, waits for ever at m.cq:2"),
        "{}",
        outcome.out
    );
    assert_eq!(model(&text.replace("REST", "rest when !job")).run(&["check", "m.cq"]).status, 0);
}

#[test]
fn a_step_that_blocks_midway_is_a_deadlock_however_busy_its_object_is() {
    for (members, message) in [
        (
            "process { shut.send(o.one) }",
            "O.one#1, called for S, has returned, but the rest of the step at m.cq:5",
        ),
        ("transition { take p; o.one; take q }", "has returned, but"),
        ("transition { take p; let 2 = o.one }", "has returned, but"),
        ("transition { take p; after 1s; take q }", "S waits for ever at m.cq:5"),
        ("process { choice { if false { take p }; take q } or { take p } }", "S waits for ever"),
        (
            "process { loop { choice { if true { break } else { take p } } or { take p } }; take q }",
            "S waits for ever",
        ),
    ] {
        for busy in ["", "transition spin {}"] {
            let head = "use std::sync\nclass O { method one -> Int { 1 } }\nsystem S { o = new O; shut = new Channel<Int>(0)";
            let outcome =
                model(&format!("{head}\nplace p = 1; place q; {busy}\n{members} }}")).run(&["check", "m.cq"]);
            assert!(
                outcome.status == 1 && outcome.out.contains(message),
                "{members} {busy}\n{}{}",
                outcome.out,
                outcome.err
            );
        }
    }
}

#[test]
fn a_model_that_keeps_growing_is_told_where() {
    for (members, message) in [
        (
            "place calm = 1; place pile; transition { when pile + calm > 0; put pile }",
            "`pile` keeps growing (m.cq:2): it has reached 1001 tokens",
        ),
        ("var n = 0; transition { n = n + 1 }", "`n` keeps growing"),
        ("var log: List<Int> = []; transition { log = log.push(1) }", "`log` keeps growing"),
        ("transition { new Idle }", "there are ever more objects of `Idle`"),
        ("method down { down }; process { down }", "method calls are nested more than 500 deep"),
    ] {
        let outcome = model(&format!(
            "class Idle {{ process {{ when false }}; rest when true }}\nsystem S {{ {members} }}"
        ))
        .run(&["check", "m.cq"]);
        assert!(outcome.status == 3 && outcome.out.contains(message), "{}{}", outcome.out, outcome.err);
    }
}

#[test]
fn a_model_that_keeps_growing_is_answered_if_it_is_a_net() {
    let text = "system S { place calm = 1; place pile; transition { read calm; put pile }; property most: bound(pile) }";
    let outcome = model(text).run(&["check", "m.cq"]);
    assert!(
        outcome.status == 0
            && outcome.out.contains("no_deadlock: holds")
            && outcome.out.contains("most: inf")
    );
}

#[test]
fn an_expected_failure_that_holds_is_a_failure() {
    let outcome =
        model("system S { property p fails: true; property no_errors fails }").run(&["check", "m.cq"]);
    assert!(outcome.status == 1 && outcome.out.matches("holds, but is expected to fail").count() == 2);
}

#[test]
fn an_unfair_process_need_not_move() {
    let text = "system S { var on = false; var done = false; process { loop { on = !on } }; FAIR process { done = true } }";
    let status =
        |fair| model(&text.replace("FAIR", fair)).run(&["check", "m.cq", "--formula", "F done"]).status;
    assert_eq!((status(""), status("unfair")), (0, 1));
}

#[test]
fn a_run_depends_only_on_its_seed_and_replays() {
    for file in [sources_in("crates/cli/tests/models"), sources_in("examples/nets")]
        .concat()
        .into_iter()
        .filter(|file| !file.ends_with("protocols.cq"))
    {
        let folder = Folder::with(&[]);
        let run = |seed: &str| {
            let report = folder
                .run(&[
                    "run",
                    &file,
                    "--simulate",
                    "--json",
                    "--max-steps=300",
                    "--seed",
                    seed,
                    "--trace",
                    "t",
                ])
                .json();
            let replay = folder.run(&["replay", &file, "t", "--json"]);
            assert_eq!(
                (replay.status, &replay.json()["last"]),
                (0, &report["last"]),
                "{file}: {}",
                replay.json()["refusal"]
            );
            std::fs::read_to_string(folder.path("t")).unwrap()
        };
        let first = run("1");
        assert!(
            first == run("1")
                && (!first.contains("kind") || ["2", "3", "4"].iter().any(|seed| first != run(seed))),
            "{file}"
        );
    }
    let ended = colloquy(&["run", &path("examples/nets/object_net.cq"), "--simulate", "--json"]);
    assert_eq!((ended.status, &ended.json()["outcome"]), (0, &json!("finished")));
}

#[test]
fn counterexamples_with_calls_and_objects_replay() {
    let (folder, file) = (Folder::with(&[]), path("examples/nets/object_net.cq"));
    for formula in ["AG !results(6)", "G F worker.p1"] {
        assert_eq!(folder.run(&["check", &file, "--formula", formula, "--trace", "t"]).status, 1);
        assert_eq!(folder.run(&["replay", &file, "t"]).status, 0);
    }
}

#[test]
fn the_frozen_run_still_replays_and_its_delay_is_kept() {
    let (source, frozen) =
        (path("crates/cli/tests/frozen/run-v1.cq"), include_str!("../frozen/run-v1.jsonl"));
    let folder = Folder::with(&[("kept", frozen), ("hasty", &frozen.replace("1.5", "1.4"))]);
    let replay = folder.run(&["replay", &source, "kept", "--json"]);
    assert_eq!((replay.status, &replay.json()["last"]), (0, &json!({"done": "[2]"})));
    assert_eq!(folder.run(&["replay", &source, "hasty"]).status, 1);
}

#[test]
fn the_earlier_delay_wins_in_virtual_time() {
    let folder = model(
        "system S { var won = 0; process { choice { after 28d; won = 1 } or { after 2h; won = 2 }; after 1s } }",
    );
    let report = folder.run(&["run", "m.cq", "--simulate", "--json"]).json();
    assert_eq!((&report["time"], &report["last"]["won"]), (&json!(7201.0), &json!("2")));
    assert_eq!(folder.run(&["run", "m.cq", "--simulate", "--json", "--until=1h"]).json()["firings"], 0);
}

#[test]
fn modules_settings_and_systems_are_found() {
    let main = "use left\nuse right\nconst NAME = \"a\"\nsystem A { property p: left::N + right::N + ONLY == 6 && NAME == \"b c\" }\nsystem B {}";
    let folder = Folder::with(&[
        ("m.cq", main),
        ("left.cq", "use m\nconst N = 1\nconst ONLY = 0"),
        ("right.cq", "const N = 2"),
    ]);
    assert_eq!(
        folder.run(&["check", "m.cq", "--system=A", "--set", "NAME=b c", "--set", "ONLY=1 + 2"]).status,
        0
    );
    assert_eq!(folder.run(&["check", "m.cq", "--system=A"]).status, 1);
    folder.run(&["check", "m.cq"]).assert_refused("choose one with --system: A, B");
    folder
        .run(&["check", "m.cq", "--system=A", "--formula", "N > 0"])
        .assert_refused("write `left::N` or `right::N`");
    folder.run(&["check", "m.cq", "--system=A", "--set", "NAM=x"]).assert_refused("did you mean `NAME`?");
    folder
        .run(&["check", "m.cq", "--system=A", "--set", "ONLY=true"])
        .assert_refused("expected `Int`, found `Bool`");
}

#[test]
fn what_cannot_be_unfolded_is_refused() {
    for (members, message) in [
        ("var n = 0; transition { n = n + 1 }", "`n` alone has"),
        ("queue q: Bool; transition t { not q; put q(true) }", "it uses a queue"),
        ("transition t { new C }", "it creates objects while it runs (in `t`)"),
    ] {
        model(&format!("class C {{}}\nsystem S {{ {members} }}"))
            .run(&["export", "m.cq", "-o", "n.pnml"])
            .assert_refused(message);
    }
}

#[test]
fn the_formatter_settles_spacing_and_keeps_comments() {
    let untidy = "\n\n// top\r\nclass  Box < T > ( x:T ){   // why\n\n\n\tplace p : List< 1 .. 3 > = [ [ 1 ,2 ] ]\nmethod m->Int{\nif ! true{return - 1}\nelse{ let s={ 1:2 };s [ 1 ]+\n2}\n// last\n\n}}";
    let tidy = "// top\nclass Box<T>(x: T) {   // why\n\n  place p: List<1..3> = [[1, 2]]\n  method m -> Int {\n    if !true { return -1 }\n    else { let s = {1: 2}; s[1] +\n        2 }\n    // last\n  } }\n";
    let folder = Folder::with(&[("m.cq", untidy), ("broken.cq", "class {")]);
    folder.run(&["fmt", "m.cq", "broken.cq"]).assert_refused("expected a name");
    let listed = folder.run(&["fmt", "--check", "m.cq"]);
    assert_eq!((listed.status, listed.out.as_str()), (1, "m.cq\n"));
    let shared = <std::fs::Permissions as std::os::unix::fs::PermissionsExt>::from_mode(0o100666);
    std::fs::set_permissions(folder.path("m.cq"), shared.clone()).unwrap();
    assert_eq!(folder.run(&["fmt", "m.cq"]).status, 0);
    assert_eq!(folder.path("m.cq").metadata().unwrap().permissions(), shared);
    assert_eq!(std::fs::read_to_string(folder.path("m.cq")).unwrap(), tidy);
    let own = [
        "std",
        "examples/commitments",
        "examples/nets",
        "examples/protocols",
        "crates/cli/tests/models",
        "bench/models",
    ]
    .map(sources_in)
    .concat();
    let outcome =
        folder.run(&[vec!["fmt", "--check", "m.cq"], own.iter().map(String::as_str).collect()].concat());
    assert_eq!((outcome.status, outcome.out.as_str()), (0, ""));
}

#[test]
fn a_step_that_goes_wrong_has_sent_nothing() {
    let source = "agent H { goal g; plan p for g { send x to self } }
        agent W { goal g; plan p for g { assert false } }
        system S { h = H; w = W; property quiet: AG EF !(h sends x) }";
    for flags in [&[][..], &["--no-reduce"]] {
        let arguments = [&["check", "m.cq", "--json", "--property", "quiet"], flags].concat();
        assert_eq!(model(source).run(&arguments).verdicts(), ["holds"]);
    }
}
