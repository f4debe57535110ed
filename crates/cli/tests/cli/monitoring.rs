//! What `monitor` makes of flows, rules and commitments.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::corpus::corpus;
use crate::systems::{model, path};
use crate::{Folder, Outcome, colloquy};

const HEADER: &str = "case,time,from,to,act,id\n";

pub fn objects(outcome: &Outcome) -> Vec<Value> {
    outcome.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn monitor(source: &str, rows: &str, flags: &[&str]) -> Vec<Value> {
    let padded = rows
        .split(['\n', '/'])
        .filter(|row| !row.is_empty())
        .map(|row| format!("{row}{}\n", ",".repeat(5 - row.matches(',').count())));
    let folder =
        Folder::with(&[("m.cq", source), ("log.csv", &(HEADER.to_owned() + &padded.collect::<String>()))]);
    let outcome = folder.run(&[&["monitor", "m.cq", "log.csv", "--json"], flags].concat());
    assert!(outcome.status != 2, "{}{}", outcome.out, outcome.err);
    objects(&outcome)
}

/// `rule line blame` for each violation. Rows end at a line break or `/`.
pub fn judge(source: &str, rows: &str) -> Vec<String> {
    let shown = |found: Value| match found["kind"].as_str().unwrap() {
        "violation" => Some(format!(
            "{} {} {}",
            found["rule"].as_str()?,
            found["line"],
            found["blame"].as_str().unwrap_or("?")
        )),
        "summary" => None,
        other => Some(other.into()),
    };
    monitor(source, rows, &[]).into_iter().filter_map(shown).collect()
}

fn assert_judged(body: &str, cases: &[(&str, &[&str])]) {
    for (rows, wanted) in cases {
        assert_eq!(judge(&format!("protocol P {{\n{body}\n}}"), rows), *wanted, "{rows}");
    }
}

#[test]
fn the_sepsis_log_has_its_counts_in_both_forms() {
    let Some(corpus) = corpus() else { return };
    let readme = std::fs::read_to_string(format!("{corpus}/logs/README.md")).unwrap();
    let wanted: Vec<Vec<&str>> = readme
        .lines()
        .filter(|line| line.starts_with("| R"))
        .map(|line| line.split(" | ").collect())
        .collect();
    assert_eq!(wanted.len(), 8);
    for form in ["csv", "xes"] {
        let found = objects(&colloquy(&[
            "monitor",
            &path("examples/commitments/sepsis.cq"),
            &format!("{corpus}/logs/sepsis.{form}.gz"),
            "--json",
        ]));
        for (rule, row) in found.last().unwrap()["rules"].as_array().unwrap().iter().zip(&wanted) {
            let cases: BTreeSet<&str> = found
                .iter()
                .filter(|own| own["rule"] == rule["rule"])
                .filter_map(|own| own["conversation"].as_str())
                .collect();
            assert_eq!(
                [rule["conversations"].to_string(), cases.len().to_string()],
                [row[3]; 2],
                "{form} {rule}"
            );
            assert_eq!(Vec::from_iter(cases.into_iter().take(3)).join(", ") + " |", row[4]);
        }
    }
}

#[test]
fn rules_agree_with_a_direct_reading_on_a_random_log() {
    type Event = (u32, char, u8);
    type Reading = fn(&[Event], Event, &[Event]) -> bool;
    fn has(events: &[Event], act: char, id: u8, times: std::ops::RangeInclusive<u32>) -> bool {
        events.iter().any(|event| (event.1, event.2) == (act, id) && times.contains(&event.0))
    }
    let rules: [(&str, Reading); 6] = [
        ("a(id) => b(id) within 3s", |_, (time, _, id), later| has(later, 'b', id, 0..=time + 3)),
        ("a(id) => earlier b(id) within 2s", |earlier, (time, _, id), _| {
            has(earlier, 'b', id, time.saturating_sub(2)..=99)
        }),
        ("a(id) => never c(id) within 2s or b(id) and earlier c(id)", |earlier, (time, _, id), later| {
            !has(later, 'c', id, 0..=time + 2) || has(later, 'b', id, 0..=99) && has(earlier, 'c', id, 0..=99)
        }),
        ("a(id) at t => b(id) at u when u <= t + 1s", |earlier, (time, _, id), later| {
            has(earlier, 'b', id, 0..=99) || has(later, 'b', id, 0..=time + 1)
        }),
        ("a(id) when id > 0 => never earlier a(id)", |earlier, (_, _, id), _| {
            id == 0 || !has(earlier, 'a', id, 0..=99)
        }),
        ("a(id) and b(id) => c(id)", |earlier, (_, _, id), later| {
            let last = later.iter().rposition(|event| (event.1, event.2) == ('b', id));
            last.map_or(!has(earlier, 'b', id, 0..=99) || has(later, 'c', id, 0..=99), |last| {
                has(&later[last..], 'c', id, 0..=99)
            })
        }),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut conversation = |_| {
        (0..rng.u8(1..9))
            .scan(0, |time, _| {
                Some((std::mem::replace(time, *time + rng.u32(..3)), rng.char('a'..='c'), rng.u8(..2)))
            })
            .collect()
    };
    let conversations: Vec<Vec<Event>> = (0..600).map(&mut conversation).collect();
    let mut rows: Vec<_> = conversations
        .iter()
        .enumerate()
        .flat_map(|(case, events)| events.iter().map(move |event| (case, *event)))
        .collect();
    rows.sort_by_key(|(_, event)| event.0);
    let log: String =
        rows.iter().map(|(case, (time, act, id))| format!("{case},{time},,,{act},{id}\n")).collect();
    for (rule, holds) in rules {
        let is_broken = |events: &[Event]| {
            (0..events.len())
                .any(|at| events[at].1 == 'a' && !holds(&events[..at], events[at], &events[at + 1..]))
        };
        let wanted: BTreeSet<String> =
            (0..600).filter(|case| is_broken(&conversations[*case])).map(|case| case.to_string()).collect();
        let found = monitor(&format!("protocol P {{ expect r: {rule} }}"), &log, &[]);
        assert_eq!(
            found
                .iter()
                .filter_map(|own| Some(own["conversation"].as_str()?.to_owned()))
                .collect::<BTreeSet<_>>(),
            wanted,
            "{rule}"
        );
        assert!(wanted.len() > 20, "{rule}");
    }
}

#[test]
fn rules_span_conversations_use_events_up_and_know_roles() {
    assert_judged(
        "expect r per id: pay(id) => earlier once Human -> _: approve(id)",
        &[
            ("a,0,human,bot,approve,7/b,1,bot,bank,pay,7", &[]),
            ("a,0,human,bot,approve,7/b,1,bot,bank,pay,7/c,2,bot,bank,pay,7", &["r 4 bot"]),
            ("a,0,bot,bot2,approve,7/b,1,bot,bank,pay,7", &["r 3 bot"]),
        ],
    );
    assert_judged(
        "expect r: pay(id) => earlier once ok and earlier audit(id) or earlier waiver(id)",
        &[("a,0,,,ok/a,0,,,waiver,1/a,0,,,pay,1/a,0,,,audit,2/a,0,,,pay,2", &[])],
    );
    assert_judged(
        "role C, S; C -> S: order; may end; S -> C: ship; expect r: order => S -> C: ship",
        &[("a,0,ann,shop,order/a,1,shop,ann,ship", &[]), ("a,0,ann,shop,order", &["r 2 shop"])],
    );
}

#[test]
fn a_commitment_goes_through_its_life() {
    let body = "role Shop, Buyer, Courier, Heir; fact paid, sent
        commitment Ship = Shop to Buyer: sent within 10s if paid within 5s
        action Buyer -> Shop: ask { precommit Ship }; action Shop -> Buyer: offer { commit Ship }
        action Buyer -> Shop: pay { initiates paid }; action Shop -> Buyer: send { discharge Ship }
        action Shop -> Buyer: cancel { cancel Ship }; action Buyer -> Shop: waive { release Ship }
        action Shop -> Buyer: swap { cancel Ship; commit Shop to Buyer: refund }; action Shop -> Buyer: refund
        action Shop -> Courier: hand_over { delegate Ship to Courier }; action Buyer -> Heir: bequeath { assign Ship to Heir }";
    assert_judged(
        body,
        &[
            ("c,0,,,ask/c,1,,,pay", &[]),
            ("c,0,,,offer/c,5,,,pay/c,15,,,send", &[]),
            ("c,0,,,offer/c,6,,,pay", &[]),
            ("c,0,,,offer/c,5,,,pay/c,16,,,send", &["commitments_met 3 Shop"]),
            ("c,0,,,pay/c,1,,,offer", &["commitments_met 3 Shop"]),
            ("c,0,,,offer/c,1,,,cancel/c,2,,,pay", &[]),
            ("c,0,,,offer/c,1,,,pay/c,2,,,cancel", &["commitments_met 4 Shop"]),
            ("c,0,,,offer/c,1,,,pay/c,2,,,swap/c,3,,,refund", &[]),
            ("c,0,,,offer/c,1,,,pay/c,2,,,waive", &[]),
            ("c,0,,,offer/c,1,,,pay/c,2,,,bequeath/c,3,,,waive", &["commitments_met 3 Shop"]),
            ("c,0,,,offer/c,1,,,pay/c,2,s,dhl,hand_over", &["commitments_met 3 dhl"]),
        ],
    );
    let state =
        monitor(&format!("protocol P {{ {body} }}"), "c,0,,,offer/c,1,,,pay/c,2,,,send", &["--at", "3"]);
    assert_eq!(
        state[0],
        json!({"kind": "state", "conversation": "c", "facts": ["paid"], "commitments": ["Shop owes Buyer `sent`"]})
    );
    assert_judged(
        "role A, B; fact f; goal f; action A -> B: x { initiates f }; action A -> B: y",
        &[("c,0,,,x", &[]), ("c,0,,,y", &["reaches_goal 2 ?"])],
    );
}

#[test]
fn a_flow_blames_only_what_no_order_of_delivery_excuses() {
    let cancellable = "role C, S; C -> S: call(id: Int); try { S -> C: result(id) } interrupt C -> S: cancel { late result {} }";
    assert_judged(
        cancellable,
        &[
            ("a,0,ann,srv,call,71/a,1,ann,srv,cancel/a,2,srv,ann,result,71", &[]),
            ("a,0,ann,srv,call,71/a,1,srv,ann,result,71/a,2,ann,srv,cancel", &[]),
            ("a,0,ann,srv,call,71/a,1,srv,ann,result,72", &["faithful 3 srv"]),
            ("a,0,ann,srv,call,71/a,1,ann,srv,result,71", &["faithful 3 ann"]),
            (
                "a,0,ann,srv,call,71/a,1,ann,srv,cancel/a,2,srv,ann,result,71/a,3,srv,ann,result,71",
                &["faithful 5 srv"],
            ),
            ("a,1,srv,ann,result,71/a,2,srv,ann,result,71", &["inconclusive"]),
        ],
    );
    let calls = |count: usize| (0..count).map(|bidder| format!("a,0,m,b{bidder},cfp/")).collect::<String>();
    assert_judged(
        "role M, Bank, B[1..]; M -> B: cfp; M -> Bank: note",
        &[
            (&(calls(1) + "a,0,m,bank,note"), &[]),
            (&(calls(5) + "a,0,m,bank,note"), &[]),
            (&calls(2), &["faithful 3 m"]),
            (&calls(7), &["inconclusive"]),
        ],
    );
}

#[test]
fn an_end_that_is_too_hard_to_judge_is_inconclusive() {
    let source =
        |size| format!("protocol P {{ role M, B[{size}]; each b in B {{ b -> M: bid }}; M -> B: close }}");
    let bids = |size| String::from_iter((0..size).map(|bidder| format!("a,0,b{bidder},m,bid/")));
    assert_eq!(judge(&source(3), &bids(3)), ["faithful 4 m"]);
    assert_eq!(judge(&source(16), &bids(16)), ["inconclusive"]);
    assert_eq!(monitor(&source(16), &bids(16), &["--open"]).pop().unwrap()["pending"], 1);
}

#[test]
fn the_runs_of_sound_protocols_pass_and_those_with_an_illegal_change_do_not() {
    let fipa = [
        "Request",
        "Query",
        "Subscribe",
        "ContractNet",
        "IteratedContractNet",
        "EnglishAuction",
        "Brokering",
    ]
    .map(|name| ("std::fipa".to_owned(), name));
    let own = [("llm_team", "Team"), ("marketplace", "Retail"), ("ticket_auction", "TicketAuction")]
        .map(|(file, name)| (path(&format!("examples/protocols/{file}.cq")), name));
    let session = (path("crates/cli/tests/models/protocols.cq"), "Session");
    for (file, name) in fipa.into_iter().chain(own).chain([session]) {
        let (folder, mut log, mut changed) = (Folder::with(&[]), String::new(), String::new());
        for seed in 0..6 {
            assert_eq!(
                folder
                    .run(&[
                        "run",
                        &file,
                        "--protocol",
                        name,
                        "--simulate",
                        "--seed",
                        &seed.to_string(),
                        "--trace",
                        "t.jsonl"
                    ])
                    .status,
                0
            );
            let text = std::fs::read_to_string(folder.path("t.jsonl"))
                .unwrap()
                .replace(&format!("\"conversation\":\"{name}\""), &format!("\"conversation\":\"{seed}\""));
            let mut sends: Vec<Value> = text
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .filter(|event: &Value| event["kind"] == "send")
                .collect();
            log += &text;
            // Nobody ever says the opening message back.
            if let Some(mut echo) = sends.first().cloned() {
                (echo["from"], echo["to"]) = (echo["to"].clone(), echo["from"].clone());
                echo["act"] = if name == "TicketAuction" || name == "EnglishAuction" {
                    "cfp".into()
                } else {
                    echo["act"].clone()
                };
                sends.insert(1 + seed % sends.len(), echo);
            }
            changed.extend(sends.iter().map(|event| format!("{event}\n")));
        }
        let folder = Folder::with(&[("log.jsonl", &log), ("changed.jsonl", &changed)]);
        let [good, bad] = ["log.jsonl", "changed.jsonl"]
            .map(|log| folder.run(&["monitor", &file, log, "--protocol", name, "--json"]));
        assert_eq!(good.status, 0, "{name}: {}{}", good.out, good.err);
        let tally = objects(&bad).pop().unwrap()["rules"][0].clone();
        assert!(bad.status == 1 && tally["conversations"] == tally["triggered"], "{name}: {}", bad.out);
    }
}

const ANSWERED: &str = "protocol P { expect answered: request(id) => response(id) within 1s }";

#[test]
fn an_open_log_has_pending_expectations_and_skew_puts_events_in_order() {
    let summary = |rows, flags| {
        let summary = monitor(ANSWERED, rows, flags).pop().unwrap();
        json!([summary["violations"], summary["pending"]])
    };
    assert_eq!(
        [summary("a,0,,,request,1", &[]), summary("a,0,,,request,1", &["--open"])],
        [json!([1, 0]), json!([0, 1])]
    );
    let disordered = "a,0.5,,,response,1/a,0.2,,,request,1";
    assert_eq!(
        [summary(disordered, &[]), summary(disordered, &["--skew", "1s"])],
        [json!([1, 0]), json!([0, 0])]
    );
}

#[test]
fn a_deadline_passes_during_silence_and_a_killed_monitor_loses_nothing() {
    let folder = model(ANSWERED);
    let mut log = std::fs::File::create(folder.path("log.csv")).unwrap();
    write!(log, "{HEADER}a,0,,,request,1\nb,0.5,,,request,2\nb,0.6,,,response,2\nc,0.7,,,request,3\n")
        .unwrap();
    let arguments = ["monitor", "m.cq", "log.csv", "--json", "--checkpoint", "state.json"];
    let mut child = folder.command(&arguments).arg("--follow").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut said = lines.next().unwrap();
    assert!(said.contains("\"conversation\":\"a\"") && folder.path("state.json").exists(), "{said}");
    child.kill().and_then(|()| child.wait()).unwrap();
    said.extend(lines);
    writeln!(log, "d,9,,,request,4").unwrap();
    let resumed = folder.run(&arguments);
    let is_reported =
        |case: &str| (said.clone() + &resumed.out).contains(&format!("\"conversation\":\"{case}\""));
    assert_eq!(["a", "b", "c", "d"].map(is_reported), [true, false, true, true]);
    let summary = objects(&resumed).pop().unwrap();
    assert_eq!([&summary["events"], &summary["violations"]], [5, 3]);
    std::fs::write(folder.path("log.csv"), format!("{HEADER}z,0,,,request,1\n")).unwrap();
    folder.run(&arguments).assert_refused("the log does not start with the events");
}

#[test]
fn a_conversation_whose_place_is_not_found_again_is_inconclusive() {
    let source = "protocol P { role A, B; A -> B: ask; B -> A: tell; A -> B: bye }";
    let folder =
        Folder::with(&[("m.cq", source), ("log.csv", &format!("{HEADER}a,0,,,ask,\na,1,,,tell,\n"))]);
    let arguments = ["monitor", "m.cq", "log.csv", "--json", "--open", "--checkpoint", "state.json"];
    assert_eq!(folder.run(&arguments).status, 0);
    let mut state: Value =
        serde_json::from_slice(&std::fs::read(folder.path("state.json")).unwrap()).unwrap();
    state["watch"]["open"][0][2].as_array_mut().unwrap().reverse();
    std::fs::write(folder.path("state.json"), state.to_string()).unwrap();
    let resumed = folder.run(&arguments);
    assert!(resumed.status == 3 && resumed.out.contains("cannot be found again"), "{}", resumed.out);
}

#[test]
fn a_field_that_a_rule_asks_for_and_no_event_has_draws_a_warning() {
    let source = "protocol P { expect r: never charge(amount) when amount > 2 }";
    for (keys, is_doubted) in [(["amont", "amont"], true), (["amont", "amount"], false)] {
        let log =
            keys.map(|key| format!("{}\n", json!({"act": "charge", "conversation": "c", key: 1}))).concat();
        let outcome =
            Folder::with(&[("m.cq", source), ("l.jsonl", &log)]).run(&["monitor", "m.cq", "l.jsonl"]);
        assert_eq!(outcome.err.contains("has the field `amount`"), is_doubted, "{}", outcome.err);
    }
}

#[test]
fn the_frozen_checkpoint_still_resumes() {
    let frozen = |name: &str| path(&format!("crates/cli/tests/frozen/watch-v1.{name}"));
    let folder = Folder::with(&[("state.json", &std::fs::read_to_string(frozen("json")).unwrap())]);
    let [resumed, whole] =
        [&["--checkpoint", "state.json"][..], &[]].map(|flags| {
            objects(&folder.run(
                &[&["monitor", &frozen("cq"), &frozen("csv"), "--json", "--skew", "1s"], flags].concat(),
            ))
        });
    assert!(
        whole.ends_with(&resumed) && resumed.len() == whole.len() - 1 && resumed.len() > 4,
        "{resumed:?}"
    );
}

#[test]
fn a_refused_message_says_whether_its_content_or_an_end_is_wrong() {
    let source = "protocol P { role A, B, C\n A -> B: ask(id: 1..2)\n B -> A: tell(id)\n A -> C: bye }";
    for (answer, message) in [
        ("B,A,tell,2", "`tell` has the wrong content, with id = 2"),
        ("B,C,tell,1", "`tell` has the wrong sender or receiver"),
    ] {
        assert_eq!(monitor(source, &format!("x,1,A,B,ask,1/x,2,{answer}"), &[])[0]["message"], message);
    }
}

#[test]
fn a_fact_that_comes_again_is_remembered_anew() {
    let source = "protocol P { role A, B; fact held(id: Int) last 2
        action A -> B: lock(id: Int) { requires !held(id); initiates held(id) }
        action A -> B: unlock(id: Int) { terminates held(id) } }";
    let rows = "c,0,a,b,lock,1/c,0,a,b,unlock,1/".repeat(2) + "c,0,a,b,lock,1/c,0,a,b,lock,1";
    assert_eq!(judge(source, &rows), ["permitted 7 a"]);
    let rows = [1, 2, 1, 3, 1].map(|id| format!("c,0,a,b,lock,{id}")).join("/");
    assert_eq!(judge(source, &rows), ["permitted 4 a", "permitted 6 a"]);
}

#[test]
fn a_stranger_cannot_take_over_a_role_in_free_actions() {
    let source = "protocol P { role Shop, Buyer; fact sent; commitment Ship = Shop to Buyer: sent
        action Shop -> Buyer: offer { commit Ship }; action Buyer -> Shop: waive { release Ship } }";
    let waived_by = |who: &str| judge(source, &format!("c,0,acme,alice,offer/c,1,{who},acme,waive"));
    assert_eq!(waived_by("alice"), [""; 0]);
    assert_eq!(waived_by("mallory"), ["permitted 3 mallory", "commitments_met 2 acme"]);
    let source = "protocol P { role Shop, Buyer; fact paid; Buyer -> Shop: order; Shop -> Buyer: ship
        action Shop -> Buyer: ship { requires paid }; action Buyer -> Shop: hello }";
    assert_eq!(
        judge(source, "c,0,bob,acme,hello/c,1,alice,acme,order/c,2,acme,alice,ship"),
        ["permitted 4 acme"]
    );
}

#[test]
fn a_newcomer_plays_the_role_that_is_still_open() {
    let source = "protocol P { role Shop, Buyer, Bank; fact approved; action Buyer -> Shop: order
        action Buyer -> Shop: pay; action Bank -> Shop: pay { requires approved } }";
    assert_eq!(judge(source, "c,0,alice,acme,order/c,1,visa,acme,pay"), ["permitted 3 visa"]);
}

#[test]
fn a_debtor_that_has_delegated_has_nothing_left_to_cancel() {
    let source = "protocol P { role A, B, C; fact f; commitment Pay = A to B: f; initially Pay
        action A -> B: x { delegate Pay to C; cancel Pay }; action C -> B: y { initiates f } }";
    assert_eq!(judge(source, "c,0,A,B,x/c,1,C,B,y"), [""; 0]);
}

#[test]
fn a_player_that_goes_by_the_name_of_its_role_keeps_strangers_out_too() {
    let source = "protocol P { role Shop, Buyer; fact open
        action Buyer -> Shop: order { initiates open }; action Buyer -> Shop: waive }";
    let waived_by = |who: &str| judge(source, &format!("c,0,Buyer,Shop,order/c,1,{who},Shop,waive"));
    assert_eq!(waived_by("buyer"), [""; 0]);
    assert_eq!(waived_by("mallory"), ["permitted 3 mallory"]);
}

#[test]
fn a_duration_is_the_same_in_any_unit() {
    let source = "protocol P { role A, B; fact booked(length: Duration)
        action A -> B: book(id: Duration) { requires !booked(id); initiates booked(id) } }";
    assert_eq!(judge(source, "c,0,a,b,book,60s/c,1,a,b,book,2min/c,2,a,b,book,1min"), ["permitted 4 a"]);
    assert_eq!(judge(&source.replace("Duration", "Str"), "c,0,a,b,book,60s/c,2,a,b,book,1min"), [""; 0]);
    let source = "protocol P { role A, B; action A -> B: book(id: Duration) { requires !book(id) } }";
    assert_eq!(judge(source, "c,0,a,b,book,60s/c,2,a,b,book,1min"), ["permitted 3 a"]);
    let source = "protocol P { role A, B; A -> B: book(id: Duration) when id < 5min; B -> A: sure(id) }";
    let rows = "x,0,a,b,book,60s/x,0,b,a,sure,1min/y,0,a,b,book,90s/y,0,b,a,sure,1min/z,0,a,b,book,1h";
    assert_eq!(judge(source, rows), ["faithful 5 b", "faithful 6 a"]);
}

#[test]
fn a_missed_deadline_comes_with_its_time() {
    let message = |body: &str, rows: &str| {
        let source = format!("protocol P {{ role A, B; {body} }}");
        monitor(&source, rows, &[])[0]["message"].as_str().unwrap().to_owned()
    };
    let prompt = "expect prompt: ask => answer within 1min";
    assert_eq!(
        message(prompt, "c,2026-01-01T11:00:00+01:00,a,b,ask/c,2026-01-01T10:05:00Z,b,a,answer"),
        "`ask` expects `answer within 1min`; this was at 2026-01-01T10:00:00Z, and `answer` was due by 2026-01-01T10:01:00Z"
    );
    assert_eq!(
        message(
            &format!(r#"{prompt} or refuse within 2min else "be quick""#),
            "c,2.5,a,b,ask/c,200,b,a,answer"
        ),
        "be quick: `ask`; this was at 2.5s, and `answer` was due by 62.5s, `refuse` was due by 122.5s"
    );
    assert_eq!(message("expect some_time: ask => answer", "c,2,a,b,ask"), "`ask` expects `answer`");
    let promise = "fact paid; action A -> B: order { commit A to B: paid within 10s }";
    assert!(message(promise, "c,5,a,b,order/c,20,a,b,wave").ends_with("its time was up at 15s"));
}
