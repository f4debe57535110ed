//! Input that is far too large, too deep, empty or cut off is refused by name, within 2 GB of address space.

use std::io::Write;
use std::process::Command;

use crate::{Folder, Outcome, root};

const MODELS: [(&str, &str); 2] =
    [("m.net", "pl p (1) tr t p -> p"), ("m.cq", "protocol P { expect r: a => b }")];

/// `{}` in the arguments is the name.
fn capped(arguments: &str, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
    let folder = Folder::with(&MODELS);
    std::fs::write(folder.path(name), contents).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 2097152; exec \"$@\"", "-", env!("CARGO_BIN_EXE_colloquy")]);
    Outcome::of(command.args(arguments.replace("{}", name).split(' ')).current_dir(folder.path("")))
}

#[track_caller]
fn assert_named(arguments: &str, name: &str, contents: impl AsRef<[u8]>, cause: &str) {
    let Outcome { status, out, err } = capped(arguments, name, contents);
    let told = err + &out;
    let start: String = told.chars().take(600).collect();
    assert!(
        status == 2 && told.contains(name) && told.contains(cause),
        "{arguments} {name}: {status}, {start}"
    );
    assert!(told.len() < 50_000, "{arguments} {name} says {} bytes: {start}", told.len());
}

fn nested(before: &str, open: &str, close: &str, after: &str) -> String {
    [before, &open.repeat(100_000), &close.repeat(100_000), after].concat()
}

#[test]
fn a_hundred_thousand_levels() {
    for source in [
        nested("protocol P { role A, B\n", "loop {\n", "}\n", "}"),
        nested("system S { process { ", "if true { ", "} ", "} }"),
        nested("const N = ", "(", ")", ""),
        nested("const N = ", "!", "", "true"),
        nested("type T = ", "List<", ">", ""),
        nested("system S { property p: ", "AG ", "", "true }"),
        nested("system S { process { ", "if true {} else ", "", "{} } }"),
    ] {
        assert_named("check {}", "deep.cq", &source, "nested");
        assert_named("fmt {}", "deep.cq", &source, "nested");
    }
    assert_named(
        "check {}",
        "deep.pnml",
        nested("<pnml><net id='n'>", "<page>", "</page>", "</net></pnml>"),
        "nested",
    );
    assert_named(
        "check m.net --formulas {}",
        "deep.xml",
        nested("<property-set>", "<negation>", "</negation>", ""),
        "nested",
    );
    assert_named(
        "monitor m.cq {}",
        "deep.xes",
        nested("<log><trace><event>", "<list>", "</list>", ""),
        "nested",
    );
    for format in ["acl", "kqml"] {
        let message = nested("(inform :language ", "(", ")", ")");
        assert_named(&format!("convert {{}} --from {format} --to json"), "deep.txt", message, "nested");
    }
    for command in
        ["monitor m.cq {}", "monitor std::mcp {}", "replay m.net {}", "convert {} --from json --to acl"]
    {
        assert_named(
            command,
            "deep.jsonl",
            nested("{\"act\":\"a\",\"content\":{\"x\":", "[", "]", "}}\n"),
            "",
        );
    }
    let formula = format!("check {{}} --formula={}p", "!".repeat(100_000));
    capped(&formula, MODELS[0].0, MODELS[0].1).assert_refused("nested");
}

#[test]
fn an_entity_bomb() {
    let levels: String =
        (1..10).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    let bomb = |body: &str| format!("<!DOCTYPE x [<!ENTITY e0 'ha'>{levels}]>\n{body}");
    assert_named("check {}", "bomb.pnml", bomb("<pnml><net id='n'><place id='&e9;'/></net></pnml>"), "e9");
    assert_named("check m.net --formulas {}", "bomb.xml", bomb("<property-set>&e9;</property-set>"), "e9");
    assert_named("convert {} --from acl-xml --to json", "bomb.xml", bomb("<fipa-message act='&e9;'/>"), "e9");
    let log = bomb("<log><trace><event><string key='concept:name' value='&e9;'/></event></trace></log>");
    assert_named("monitor m.cq {}", "bomb.xes", log, "e9");
}

pub fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn a_gzip_bomb() {
    let starts = [
        "",
        "{\"act\":\"a\"}\n",
        "case,act\n1,a\n",
        "<log><trace>",
        "(inform :content \"a\")\n",
        "{\"resourceSpans\":[",
    ];
    for (filler, starts) in [(b'\0', &starts[..]), (b'\n', &starts[1..2]), (b' ', &starts[5..])] {
        // Members of one file are read as one text, here of 10 GiB.
        let rest = packed(&vec![filler; 1 << 22]).repeat(2560);
        for start in starts {
            assert_named("monitor m.cq {}", "bomb.gz", [packed(start.as_bytes()), rest.clone()].concat(), "");
        }
    }
}

#[test]
fn an_endless_line() {
    for command in [
        "monitor m.cq",
        "monitor std::mcp",
        "replay m.net",
        "convert --from acl --to json",
        "check m.net --formulas",
    ] {
        let outcome = capped(&format!("{command} /dev/zero"), "unused", "");
        assert!(outcome.status == 2 && (outcome.err + &outcome.out).contains("/dev/zero"), "{command}");
    }
    assert_named("check {}", "long.cq", "x ".repeat(20 << 20), "limit");
    assert_named("check {}", "long.cq", "$ ".repeat(1 << 20), "");
}

#[test]
fn an_unfolding_that_is_too_large() {
    let sort = "<usersort declaration='s'/>";
    let net = |end: u64, width: usize| {
        format!(
            "<pnml><net id='n' type='http://www.pnml.org/version-2009/grammar/symmetricnet'><declaration><structure><declarations>\
            <namedsort id='s' name='s'><finiteintrange start='1' end='{end}'/></namedsort><namedsort id='w' name='w'><productsort>{}\
            </productsort></namedsort></declarations></structure></declaration><page id='g'><place id='p'><type><structure>\
            <usersort declaration='w'/></structure></type><hlinitialMarking><structure><all><usersort declaration='w'/></all>\
            </structure></hlinitialMarking></place></page></net></pnml>",
            sort.repeat(width)
        )
    };
    assert_eq!(capped("analyze {} --json", "small.pnml", net(3, 2)).json()["max_tokens_in_marking"], "9");
    for (end, width) in [(1000, 4), (4_000_000_000, 2), (2, 100), (3100, 2)] {
        let outcome = capped("check {}", "wide.pnml", net(end, width));
        assert!(
            [2, 3].contains(&outcome.status) && outcome.err.contains("wide.pnml"),
            "{end}: {}",
            outcome.err
        );
    }
    let counters = "system S { var a: 0..999 = 0; var b: 0..999 = 0; var c: 0..999 = 0\n\
        transition { pick n in 0..999; a = (b + c + n) % 1000; b = n; c = a } }";
    let outcome = capped("export {} -o out.pnml", "wide.cq", counters);
    assert!([2, 3].contains(&outcome.status) && outcome.err.contains("unfold"), "{}", outcome.err);
}

#[test]
fn a_role_is_followed_among_many_members_or_refused() {
    let tenders = std::fs::read_to_string(root().join("bench/models/tenders.cq")).unwrap();
    let (bid, accept) = ("b -> Manager: propose(price: Int)", "    talk.send accept_proposal to winner\n");
    let timed =
        tenders.replace(bid, &format!("within 1h at Manager {{ {bid} }} else {{ late _ {{}}; drop b }}"));
    let rejecting_first = tenders.replace(accept, "").replace("- winner\n", &format!("- winner\n{accept}"));
    let run = |source: &str, bidders: usize| {
        capped(&format!("run {{}} --json --set=ROUNDS=1 --set=N={bidders}"), "tenders.cq", source)
    };
    for (source, bidders) in [(&tenders, 150), (&rejecting_first, 80), (&timed, 30)] {
        let report = run(source, bidders).json();
        assert!(report["outcome"] == "finished" && report["messages"] == 3 * bidders + 1, "{report}");
    }
    for (source, bidders) in [(&tenders, 10_000), (&tenders.replace("1..1 in", "1..* in"), 30)] {
        let Outcome { status, err, .. } = run(source, bidders);
        assert!(status == 1 && err.contains("tenders.cq:5: a role of this protocol has too many"), "{err}");
    }
}

#[test]
fn a_conversation_of_too_many_members_is_refused() {
    let source = "protocol P { role A, B[10000]; pick g: 1 in B at A; A -> g: x; A -> B - g: y }";
    assert_named("run {} --simulate", "crowd.cq", source, "too many members");
    for command in ["analyze {}", "check {} --no-reduce"] {
        assert_eq!(capped(command, "crowd.cq", source).status, 3, "{command}");
    }
}

#[test]
fn a_violation_too_large_to_show_is_not_given_as_a_reason() {
    let source =
        "protocol P { role A, B[1500]; A -> B: x; each b in B { choice { b -> A: y } or { A -> b: w } } }";
    let report = capped("check {} --json", "crowd.cq", source).json();
    assert_eq!(report["results"][0]["reason"], "size_limit", "{report}");
}

#[test]
fn a_run_that_fills_the_memory_does_not_end_as_if_all_were_well() {
    let source = "system S { var n: Int = 0; place heap: List<Int>\n\
        transition { n = n + 1; put heap([i + n for i in 0..9999]) } }";
    let outcome = capped("run {}", "heap.cq", source);
    assert!(outcome.status == 3 && outcome.out.contains("filled the memory"), "{}", outcome.err);
}

#[test]
fn a_search_stops_before_the_cap() {
    let wide: String = (0..2000).map(|n| format!("pl p{n} (1000000) tr t{n} p{n} -> q{n}\n")).collect();
    let outcome = capped("check {} --engine explicit --json", "wide.net", wide);
    assert_eq!(outcome.json()["results"][0]["reason"], "memory_limit");
}

#[test]
fn a_trace_of_no_steps_is_not_an_empty_file() {
    let folder = Folder::with(&[("m.net", "pl p tr t p -> p")]);
    assert_eq!(folder.run(&["check", "m.net", "--trace=t.jsonl"]).status, 1);
    assert_eq!(folder.read("t.jsonl"), "{\"version\":1}\n");
    assert_eq!(folder.run(&["replay", "m.net", "t.jsonl", "--json"]).json()["dead"], true);
}

#[test]
fn an_empty_or_cut_off_file() {
    let example = |path: &str| std::fs::read(root().join("examples").join(path)).unwrap();
    let readers = [
        ("check {}", "f.cq", example("tutorial/race.cq")),
        ("check {}", "f.pnml", example("nets/diners.pnml")),
        ("check {}", "f.net", b"pl p (1)\ntr t p -> p*12".into()),
        ("check {}", "f.lola", b"PLACE p; MARKING p; TRANSITION t CONSUME p; PRODUCE p;".into()),
        ("check {}", "f.pnt", b"P M PRE,POST\n 1 2 , 7: 2\n@\n".into()),
        ("check m.net --formulas {}", "f.xml", b"<property-set></property-set>".into()),
        ("replay m.net {}", "f.jsonl", b"{\"kind\":\"fire\",\"transition\":\"t\"}".into()),
        ("draw {} -o out.svg", "f.jsonl", b"{\"act\":\"a\"}".into()),
        ("convert {} --from acl --to json", "f.acl", example("fipa/tender.acl")),
        ("convert {} --from kqml --to json", "f.kqml", b"(tell :content (a b))".into()),
        ("monitor m.cq {}", "f.jsonl", b"{\"act\":\"b\"}\n{\"act\":\"b\"}".into()),
        ("monitor m.cq {}", "f.csv", b"case,act\n1,\"b b b\"".into()),
        ("monitor m.cq {}", "f.xes", b"<log><trace></trace></log>".into()),
        ("monitor std::mcp {}", "f.jsonl", example("guard/paid_twice.jsonl")[..40].into()),
    ];
    for (command, name, whole) in readers {
        assert_named(command, name, "", "");
        assert_named(command, name, &whole[..whole.trim_ascii_end().len() - 2], "");
    }
}

#[test]
fn lines_that_end_in_a_bare_carriage_return() {
    let readers = [
        ("replay m.net {}", "f.jsonl", r#"{"kind":"fire","transition":"t"}"#),
        ("draw {} -o out.svg", "f.jsonl", r#"{"act":"a"}"#),
        ("convert {} --from json --to acl", "f.jsonl", r#"{"act":"inform"}"#),
        ("monitor m.cq {}", "f.jsonl", r#"{"act":"b"}"#),
        ("monitor m.cq {}", "f.csv", "case,act"),
        ("monitor std::mcp {}", "f.jsonl", r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#),
    ];
    for (command, name, line) in readers {
        assert_named(command, name, format!("{line}\r{line}\r"), "bare carriage return");
    }
}

#[test]
fn a_limit_ends_even_the_reading_of_a_net_and_leaves_no_file() {
    let net = String::from_iter((0..400_000).map(|at| format!("tr t{at} p{at} -> p{} q{at}\n", at + 1)));
    let folder = Folder::with(&[("large.net", &net)]);
    for (flag, cause) in [("--memory-limit=60M", "memory limit"), ("--time-limit=1ms", "time limit")] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_colloquy"));
        let Outcome { status, out, err } = Outcome::of(
            command.args(["check", "large.net", "--trace=t.jsonl", flag]).current_dir(folder.path("")),
        );
        assert!(status == 3 && (err + &out).contains(cause), "{flag}");
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
    }
}

#[test]
fn a_search_gives_up_on_a_role_whose_handlers_pile_up() {
    let source =
        "protocol P { role A, B; A -> B: go; loop { within 5s at A { B -> A: done } else { late _ {} } } }
        system S { b = external P.B; a = external P.A(B: b) }";
    let outcome = Folder::with(&[("m.cq", source)]).run(&["check", "m.cq", "--property", "no_deadlock"]);
    assert!(outcome.status == 3 && outcome.out.contains("too many ways to go on"), "{}", outcome.out);
}
