//! The commands on net files: formulas, traces, exports, limits and bad input.

use serde_json::json;

use crate::{Folder, root};

const TALK: &str =
    "pl off (1) tr start off -> idle  tr ask idle -> busy  tr answer busy -> idle  tr quit idle ->";

/// 2^40 states, and no deadlock.
fn switches() -> String {
    (0..40).map(|n| format!("pl on{n} (1) tr down{n} on{n} -> off{n}  tr up{n} off{n} -> on{n}\n")).collect()
}

#[test]
fn formulas_mean_what_the_manual_says() {
    let folder = Folder::with(&[(
        "n.net",
        "pl A (1) pl {idle.0} pl {two words} (3) pl p : {ready} (1) tr go A -> {idle.0}*2",
    )]);
    for (formula, status) in [
        ("A && ready && `two words` == 3", 0),
        ("AG 2 * A + idle.0 == 2", 0),
        ("EF (idle.0 - A > 2)", 1),
        ("A[A U idle.0 && !A]", 0),
        ("A[A B idle.0] && !A[idle.0 B A]", 0),
        ("E[A W false]", 1),
        ("AX deadlock && AX AX false && !EX EX true", 0),
        ("fireable(go) -> AF !fireable(go)", 0),
        ("false -> false -> false", 0),
    ] {
        let outcome = folder.run(&["check", "n.net", "--formula", formula]);
        assert_eq!(outcome.status, status, "{formula}: {}", outcome.err);
    }
    let bound = folder.run(&["check", "n.net", "--json", "--formula", "bound(idle.0 + `two words`)"]);
    assert_eq!(bound.json()["results"][0]["value"], "5");
}

#[test]
fn an_always_that_ends_before_its_implication_draws_a_warning() {
    for (formula, is_doubted) in [
        ("AG p -> AF q", true),
        ("G p -> F q", true),
        ("AG (p -> AF q)", false),
        ("(G p) -> F q", false),
        ("G F p -> G F q", false),
    ] {
        let folder = Folder::with(&[
            ("n.net", "pl p (1) tr t p -> q"),
            (
                "s.cq",
                &format!(
                    "system S {{ var p = true; var q = false; transition {{ q = p }}; property r: {formula} }}"
                ),
            ),
            (
                "p.cq",
                &format!(
                    "protocol P {{ role A, B; action A -> B: p; action A -> B: q; property r: {formula} }}"
                ),
            ),
        ]);
        for arguments in
            [&["check", "n.net", "--formula", formula][..], &["check", "s.cq"], &["check", "p.cq"]]
        {
            let outcome = folder.run(arguments);
            assert!(outcome.status < 2, "{}", outcome.err);
            assert_eq!(outcome.err.contains("ends before the `->`"), is_doubted, "{arguments:?} {formula}");
        }
    }
}

#[test]
fn a_wrong_formula_is_explained() {
    let folder = Folder::with(&[("n.net", TALK)]);
    let deep = "!".repeat(100_000) + "idle";
    for (formula, message) in [
        ("EF bussy", "there is no place `bussy`; did you mean `busy`?"),
        ("EF ask", "write `fireable(ask)`"),
        ("EF (idle & busy)", "\"and\" is written `&&`"),
        ("G (idle and busy)", "\"and\" is written `&&`"),
        ("idle or busy", "\"or\" is written `||`"),
        ("AG (idle => busy)", "\"implies\" is written `->`"),
        ("not idle", "\"not\" is written `!`"),
        ("idle <-> busy", "`(a -> b) && (b -> a)`"),
        ("[] <> idle", "\"always\" is written `G`"),
        ("GF idle", "written apart"),
        ("AGEF idle", "written apart"),
        ("AG idle = 1", "to compare, write `==`"),
        ("AG (idle", "expected `)`"),
        ("idle * busy > 0", "multiplied by numbers"),
        ("idle < 99999999999999999999", "too large"),
        ("A (idle && busy U off)", "not clear how far this `U` reaches"),
        ("", "expected an expression"),
        (&deep, "nested more than 256 deep"),
    ] {
        folder.run(&["check", "n.net", "--formula", formula]).assert_refused(message);
    }
    folder.run(&["check", "n.net", "--property", "no_dedlock"]).assert_refused("did you mean `no_deadlock`?");
}

#[test]
fn a_place_is_not_taken_for_the_constant_of_its_name() {
    let folder = Folder::with(&[("n.net", "pl true (0)\npl 1 (0)\npl p (1)\npl {p-1} (5)\ntr t p -> p\n")]);
    let check = |formula| folder.run(&["check", "n.net", "--formula", formula]);
    for formula in ["AG true", "AG 1 >= 1", "AG 1 + 2 > 0", "bound(1)", "AG p-1-p <= 0"] {
        check(formula).assert_refused("the net has a place called");
    }
    assert_eq!(
        ["AG `true`", "AG `1` >= 1", "AG p >= 1", "AG 0 == 0"].map(|own| check(own).status),
        [1, 1, 0, 0]
    );
}

#[test]
fn traces_are_written_in_the_frozen_format_and_it_still_replays() {
    let frozen = include_str!("../frozen/trace-v1.jsonl");
    let folder = Folder::with(&[("n.net", &TALK.replace("tr quit idle ->", "")), ("old.jsonl", frozen)]);
    assert_eq!(folder.run(&["check", "n.net", "--formula", "AF false", "--trace", "new.jsonl"]).status, 1);
    assert_eq!(std::fs::read_to_string(folder.path("new.jsonl")).unwrap(), frozen);
    let replay = folder.run(&["replay", "n.net", "old.jsonl", "--json"]);
    assert_eq!((replay.status, &replay.json()["loop_from"]), (0, &json!(1)));
    assert_eq!(
        replay.json()["steps"][1]["changes"][1],
        json!({"place": "busy", "before": "0", "after": "1"})
    );
}

#[test]
fn replay_says_why_a_trace_is_not_a_run() {
    let event = |name: &str| format!("{{\"kind\": \"fire\", \"transition\": \"{name}\"}}\n");
    let (early, misspelt) = (event("start") + &event("answer"), event("strat"));
    let folder =
        Folder::with(&[("n.net", TALK), ("early", &early), ("misspelt", &misspelt), ("cut", "{\"kind\":")]);
    let outcome = folder.run(&["replay", "n.net", "early"]);
    assert!(
        outcome.status == 1
            && outcome.out.contains("early:2: `answer` cannot fire: `busy` holds 0 of the 1 needed")
    );
    folder
        .run(&["replay", "n.net", "misspelt"])
        .assert_refused("misspelt:1: there is no transition `strat`; did you mean `start`?");
    folder.run(&["replay", "n.net", "cut"]).assert_refused("cut:1: not a whole JSON object");
}

#[test]
fn a_limit_ends_in_unknown_with_what_was_learned() {
    let folder = Folder::with(&[("n.net", &switches())]);
    for (limit, reason) in [
        ("--max-states=5000", "state_limit"),
        ("--time-limit=300ms", "time_limit"),
        ("--memory-limit=80M", "memory_limit"),
    ] {
        let outcome = folder.run(&["check", "n.net", "--json", "--engine=explicit", limit]);
        assert_eq!((outcome.status, &outcome.json()["results"][0]["reason"]), (3, &json!(reason)));
        let outcome = folder.run(&["analyze", "n.net", "--json", "--engine=explicit", limit]);
        let report = outcome.json();
        assert_eq!((outcome.status, &report["states"], &report["safe"]), (3, &json!(null), &json!(true)));
    }
    let both = folder.run(&[
        "check",
        "n.net",
        "--json",
        "--max-states=99",
        "--formula=AG on0",
        "--formula=AG on0 + off0 == 1",
    ]);
    assert_eq!((both.status, both.verdicts()), (1, vec!["violated".into(), "unknown".into()]));
}

#[test]
fn a_net_that_is_too_large_to_enumerate_is_answered() {
    let folder = Folder::with(&[("n.net", &switches())]);
    for threads in ["--threads=1", "--threads=2"] {
        let formulas = ["AG on0 + off0 == 1", "AG EF off0", "G (on0 || off0)", "EF (on0 && off0)"];
        let formulas = formulas.map(|own| format!("--formula={own}"));
        let mut arguments = vec!["check", "n.net", "--json", threads];
        arguments.extend(formulas.iter().map(String::as_str));
        assert_eq!(folder.run(&arguments).verdicts(), ["holds", "holds", "holds", "violated"]);
        let report = folder.run(&["analyze", "n.net", "--json", threads]).json();
        assert_eq!((&report["live"], &report["dead_states"]), (&json!(true), &json!("0")));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_ends_in_unknown() {
    let folder = Folder::with(&[("n.net", &switches())]);
    let child = folder
        .command(&["check", "n.net", "--engine=explicit"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    // The handler is in place once the process has started other threads.
    while std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 3 {
        std::thread::yield_now();
    }
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .starts_with("no_deadlock: unknown: the search was interrupted")
    );
}

#[test]
fn a_failed_export_leaves_files_as_they_were() {
    let folder = Folder::with(&[("n.net", "tr t p?-1 -> p"), ("old.lola", "precious")]);
    folder.run(&["export", "n.net", "-o", "old.lola"]).assert_refused("inhibitor arc");
    folder.run(&["export", "n.net", "-o", "./n.net"]).assert_refused("this is the input file");
    folder.run(&["export", "n.net", "-o", "missing/n.pnml"]).assert_refused("cannot write it");
    assert_eq!(std::fs::read_to_string(folder.path("old.lola")).unwrap(), "precious");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn promela_has_one_guarded_step_for_each_transition() {
    let folder = Folder::with(&[("n.net", "pl a (2) pl {b c} tr t a*2 {b c}?-2 -> {b c}")]);
    assert_eq!(folder.run(&["export", "n.net", "--capacity=3", "-o", "n.pml"]).status, 0);
    let step = ":: d_step { p_a >= 2 && p_b_c < 2 && p_b_c <= 2 -> p_a = p_a - 2; p_b_c = p_b_c + 1 }";
    let text = std::fs::read_to_string(folder.path("n.pml")).unwrap();
    assert!(text.starts_with("byte p_a = 2;\nbit p_b_c = 0;") && text.contains(step), "{text}");
}

#[test]
fn promela_has_short_names_that_stay_apart() {
    let long = "a".repeat(600);
    let folder = Folder::with(&[("n.net", &format!("pl {long}1 (1) tr t {long}1 -> {long}2"))]);
    assert_eq!(folder.run(&["export", "n.net", "-o", "n.pml"]).status, 0);
    let text = std::fs::read_to_string(folder.path("n.pml")).unwrap();
    let names = Vec::from_iter(text.lines().take(2).filter_map(|line| line.split(' ').nth(1)));
    assert_ne!(names[0], names[1]);
    assert!(names.iter().all(|name| name.starts_with("p_aaa") && name.len() < 250), "{text}");
}

#[test]
fn bad_files_are_named() {
    let folder =
        Folder::with(&[("empty.pnml", ""), ("empty.net", ""), ("n.txt", TALK), ("full.net", "pl p (2)")]);
    folder.run(&["check", "empty.pnml"]).assert_refused("empty.pnml:1: the file holds no XML element");
    folder.run(&["check", "empty.net"]).assert_refused("empty.net:1: the file has no places");
    folder.run(&["check", "n.txt"]).assert_refused("n.txt: unknown kind of file");
    folder.run(&["check", "absent.net"]).assert_refused("absent.net: cannot read it");
    folder
        .run(&["check", "full.net", "--capacity=1"])
        .assert_refused("`p` starts with 2 tokens, above --capacity 1");
}

#[test]
fn a_coloured_place_counts_all_its_colours_together() {
    let diners = include_str!("../../../../examples/nets/diners.pnml");
    let kept =
        "<place id='spare'><type><structure><usersort declaration='Seat'/></structure></type></place></page>";
    let report = Folder::with(&[("n.pnml", &diners.replace("</page>", kept))])
        .run(&["analyze", "n.pnml", "--json"])
        .json();
    assert_eq!(
        [&report["safe"], &report["max_tokens_in_place"], &report["stable_places"]],
        [&json!(false), &json!("1"), &json!(["spare"])]
    );
}

#[test]
fn a_net_with_odd_names_is_written_as_source_that_compiles() {
    let folder = Folder::with(&[("m.net", "pl {x²} (1) tr {take} {x²} -> {Ünï 1}")]);
    assert_eq!(folder.run(&["export", "m.net", "-o", "m.cq"]).status, 0);
    assert_eq!(folder.run(&["analyze", "m.cq", "--count", "--json"]).json()["states"], "2");
    folder.run(&["check", "m.cq", "--engine=symbolic", "--max-states=9"]).assert_refused("--time-limit");
}

#[test]
fn a_coloured_variable_called_as_the_blank_still_binds_in_source() {
    let diners = std::fs::read_to_string(root().join("examples/nets/diners.pnml")).unwrap();
    assert!(diners.contains(r#"name="x""#));
    let folder = Folder::with(&[("m.pnml", &diners.replace(r#""x""#, r#""_""#))]);
    assert_eq!(folder.run(&["export", "m.pnml", "-o", "m.cq"]).status, 0);
    let [net, source] =
        ["m.pnml", "m.cq"].map(|file| folder.run(&["analyze", file, "--count", "--json"]).json());
    assert!(net["states"].is_string());
    assert_eq!([&source["states"], &source["arcs"]], [&net["states"], &net["arcs"]]);
}

#[test]
fn a_net_without_transitions_keeps_its_deadlock_as_source() {
    let folder = Folder::with(&[("m.net", "pl Never (1)")]);
    assert_eq!(folder.run(&["export", "m.net", "-o", "m.cq"]).status, 0);
    for file in ["m.net", "m.cq"] {
        assert_eq!(
            folder.run(&["check", file, "--json"]).json()["results"][0]["verdict"],
            "violated",
            "{file}"
        );
    }
}

#[test]
fn a_reference_node_stands_for_its_node_in_a_formula() {
    let named = |text: &str| format!("<name><text>{text}</text></name>");
    let [done, start, twin] = ["done", "start", "twin"].map(named);
    let net = format!(
        "<pnml><net id='n'><place id='p'>{start}<initialMarking><text>1</text></initialMarking></place>
        <place id='q'>{twin}</place><transition id='t'/><page id='g'>
        <referencePlace id='r' ref='q'>{done}</referencePlace><referencePlace id='s' ref='r'>{done}</referencePlace>
        <referencePlace id='o' ref='p'>{start}</referencePlace><referencePlace id='w' ref='p'>{twin}</referencePlace>
        <referenceTransition id='u' ref='t'/><arc source='o' target='u'/><arc source='u' target='s'/></page></net></pnml>"
    );
    let folder = Folder::with(&[("n.pnml", &net)]);
    let check = |formula| folder.run(&["check", "n.pnml", "--formula", formula]);
    let outcome = check("start && o && !r && fireable(u) && EX (done && s && !o)");
    assert_eq!((outcome.status, &*outcome.err), (0, ""), "{}", outcome.out);
    check("twin").assert_refused("several places are labelled `twin`; use one of `q`, `p`");
}

#[test]
fn an_unbounded_net_says_what_a_longer_search_could_find() {
    let folder = Folder::with(&[("n.net", "pl p (1)\ntr t p -> p q")]);
    let out = |formula| folder.run(&["check", "n.net", "--engine", "explicit", "--formula", formula]).out;
    assert!(out("AG EF p").contains("Enumerating further can find only"));
    assert!(!out("bound(q)").contains("Enumerating"));
}

#[test]
fn a_search_that_ends_at_once_speaks_of_no_depth() {
    let folder = Folder::with(&[("m.net", "pl p (1)\ntr t p -> q\ntr u q -> p\n")]);
    let out = folder.run(&["check", "m.net", "--max-states=1"]).out;
    assert!(out.ends_with("The search did not get past the initial state.\n"), "{out}");
}
