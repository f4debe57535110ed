//! The keys of spawned conversations: what `check` numbers, and what a log calls them.

use crate::Folder;
use crate::monitoring::objects;
use crate::systems::model;

const CALLED: &str = "protocol Ask { role C, S; C -> S: ask(key id); S -> C: tell(re = id) }
    protocol Buy { role C, S; C -> S: buy(key id); S -> C: sold(id) }
    protocol Tell(n: Int) { role C, S; S -> C: tell(re = n) }
    protocol Pass { role C, S; C -> S: ask(key id); let same = id; do Tell(n: same) }
    protocol Store { role C, S; C -> S: ask(key id); var kept = id at S; S -> C: tell(re = kept) }
    protocol Item { role C, S; C -> S: item(key order, key line) }
    protocol Order { role C, S; C -> S: open(key order); spawn Item per line max 2 }\n";

/// An event is an act and its fields, as in `ask id=7`. Gives the kind and the line of the first finding.
fn judged(flow: &str, events: &str) -> String {
    let event = |text: &str| {
        let mut words = text.split(' ');
        let act = words.next().unwrap();
        let fields = String::from_iter(words.map(|own| format!(",\"{}", own.replace('=', "\":"))));
        format!("{{\"conversation\":\"c\",\"act\":\"{act}\"{fields}}}\n")
    };
    let (source, log) = (
        format!(
            "{CALLED}protocol P {{ {} {flow} }}",
            if flow.starts_with("role") { "" } else { "role C, S;" }
        ),
        String::from_iter(events.split(", ").map(event)),
    );
    let folder = Folder::with(&[("m.cq", &source), ("log", &log)]);
    let first = objects(&folder.run(&["monitor", "m.cq", "log", "--protocol", "P", "--json"])).remove(0);
    first["line"].as_u64().map_or("fine".into(), |line| format!("{} {line}", first["kind"].as_str().unwrap()))
}

#[test]
fn a_log_may_call_its_keys_what_it_likes() {
    let (one, two) = ("spawn Ask per id max 2", "spawn Ask per id max 2; spawn Buy per id max 2");
    let (nested, plain) = ("spawn Order per order max 2", "C -> S: login(id: 1..3); spawn Ask per id max 2");
    let (mixed, passed) = ("C -> S: ask(id: 1..3); spawn Ask per id max 1", "spawn Pass per id max 2");
    let either = "choice { C -> S: ask(id: 1..3); S -> C: fin } or { spawn Ask per id max 1 }";
    let apart = "role C { spawn Ask per id max 2 }; role S { repeat * { C -> S: ask(id: Int); S -> C: tell(re = id) } }";
    for (flow, events, must) in [
        (one, "ask id=7, ask id=9, tell re=9, tell re=7", "fine"),
        (one, "ask id=7, tell re=1", "violation 2"),
        (one, "ask id=7, tell re=7, ask id=8, tell re=8, ask id=9", "inconclusive 5"),
        (two, "buy id=7, ask id=7, tell re=7, sold id=7", "fine"),
        (two, "buy id=7, ask id=8, sold id=8", "violation 3"),
        (two, "ask id=1, ask id=2, ask id=3", "inconclusive 3"),
        ("do Ask; spawn Buy per id max 1", "ask id=7, tell re=7, buy id=3, sold id=3", "fine"),
        (nested, "open order=7, open order=8, item order=8 line=1, item order=7 line=1", "fine"),
        (nested, "open order=7, item order=8 line=8", "violation 2"),
        (nested, "open order=7, item order=7 line=1, item order=7 line=1", "violation 3"),
        (plain, "login id=99", "violation 1"),
        (plain, "login id=3, ask id=7, ask id=8, tell re=7, tell re=8", "fine"),
        (either, "ask id=99, fin", "violation 2"),
        (either, "ask id=99, tell re=99", "fine"),
        (either, "ask id=1, fin", "fine"),
        (either, "ask id=1, tell re=1", "fine"),
        (mixed, "ask id=99", "violation 1"),
        (mixed, "ask id=3, ask id=99, tell re=99", "fine"),
        (
            "S -> C: offer(id: 1..2); C -> S: ask(id); spawn Ask per id max 2",
            "offer id=1, ask id=99",
            "violation 2",
        ),
        ("spawn Store per id max 2", "ask id=7, tell re=1", "inconclusive 1"),
        (passed, "ask id=7, tell re=7", "fine"),
        (passed, "ask id=7, tell re=1", "violation 2"),
        (apart, "ask id=7, ask id=8, tell re=7, tell re=8", "fine"),
        (apart, "ask id=7, tell re=8", "violation 2"),
    ] {
        assert_eq!(judged(flow, events), must, "{flow}: {events}");
    }
}

fn verdict(body: &str, check: &str) -> String {
    let folder = model(&format!("{CALLED}protocol P {{ {body} }}"));
    folder.run(&["check", "m.cq", "--json", "--protocol", "P", "--property", check]).verdicts().remove(0)
}

#[test]
fn a_key_is_that_of_the_spawn_with_its_name() {
    let with =
        |rule: &str| verdict(&format!("role C, S; spawn Order per order max 1; expect r: {rule}"), "r");
    assert_eq!(with("open(order) => never item(order)"), "violated");
    assert_eq!(with("item(order) => earlier open(order)"), "holds");
}

#[test]
fn roles_that_are_given_apart_number_their_keys_alike() {
    let body = "role C { spawn Ask per id max 2; spawn Buy per id max 1 }; role S { spawn Buy per id max 1; spawn Ask per id max 2 }";
    assert_eq!(verdict(body, "no_deadlock"), "holds");
}
