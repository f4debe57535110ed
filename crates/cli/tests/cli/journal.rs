//! `run --state`.

use std::process::Command;

use serde_json::json;

use crate::background::eventually;
use crate::{Folder, root};

const TALLY: &str = include_str!("../frozen/journal-v1.cq");

const RUN: [&str; 5] = ["run", "m.cq", "--state", "s", "--json"];

#[track_caller]
fn assert_complete(folder: &Folder, flags: &[&str]) {
    let outcome = folder.run(&[&RUN, flags].concat());
    let report = outcome.json();
    let found =
        [&report["outcome"], &report["violations"], &report["messages"], &report["last"]["teller.sum"]];
    assert_eq!(found, [&json!("finished"), &json!(0), &json!(18_000), &json!("4501500")], "{}", outcome.out);
}

#[test]
fn a_run_that_is_killed_again_and_again_handles_each_message_once() {
    for flags in [&[][..], &["--trace", "t"]] {
        let (folder, mut random) = (Folder::with(&[("m.cq", TALLY)]), fastrand::Rng::with_seed(1));
        for _ in 0..8 {
            let _killed = folder.start(&[&RUN, flags].concat());
            std::thread::sleep(std::time::Duration::from_millis(random.u64(50..400)));
        }
        assert_complete(&folder, flags);
        if !flags.is_empty() {
            let summary = folder.run(&["monitor", "m.cq", "t", "--json"]).json();
            assert_eq!([&summary["events"], &summary["violations"]], [18_000, 0]);
        }
    }
}

#[test]
fn a_trace_or_a_journal_that_has_lost_steps_is_not_passed_off_as_whole() {
    let folder = Folder::with(&[("m.cq", TALLY)]);
    let run = |steps, flags: &[&str]| folder.run(&[&RUN[..], &["--max-steps", steps], flags].concat());
    assert_eq!([run("20", &["--trace", "t"]).err, run("40", &["--trace", "t"]).err], ["", ""]);
    let whole = folder.read("t");
    for other in [&whole[..whole.len() - 1], &"12\n".repeat(whole.len())] {
        std::fs::write(folder.path("other"), other).unwrap();
        run("60", &["--trace", "other"]).assert_refused("not the trace that the journal covers");
        assert_eq!(folder.read("other"), other);
    }
    assert!(run("60", &[]).err.contains("will lack the steps from here on"));
    assert!(run("80", &["--trace", "new"]).err.contains("lacks the steps before this start"));
    std::fs::write(folder.path("s/journal.redb"), "").unwrap();
    assert!(run("20", &[]).err.contains("the run starts anew"));
}

#[test]
fn a_run_goes_on_from_any_step() {
    let folder = Folder::with(&[("m.cq", TALLY)]);
    (1..40).for_each(|steps| {
        assert_eq!(folder.run(&[&RUN[..], &["--max-steps", &steps.to_string()]].concat()).status, 0)
    });
    assert_complete(&folder, &[]);
}

#[test]
fn a_timer_is_due_when_it_was() {
    let folder =
        Folder::with(&[("m.cq", "system Main { var n = 0; process { after 1s; n = 1; after 1h; n = 2 } }")]);
    let until = |time| folder.run(&[&RUN[..], &["--until", time]].concat()).json()["last"]["n"].clone();
    assert_eq!(until("900ms"), "0");
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!([until("1100ms"), until("1200ms")], ["1", "1"]);
}

#[test]
fn a_journal_of_another_model_is_refused_with_the_reason() {
    let folder = Folder::with(&[("m.cq", TALLY)]);
    let run = |source: &str, flags: &[&str]| {
        std::fs::write(folder.path("m.cq"), source).unwrap();
        folder.run(&[&RUN, flags, &["--max-steps", "20"]].concat())
    };
    assert_eq!(run(TALLY, &[]).status, 0);
    run(&TALLY.replace("sum + n", "sum - n"), &[]).assert_refused("written for another model");
    run(&TALLY.replace("Main", "Other"), &[]).assert_refused("of the system `Main`");
    run(TALLY, &["--set", "ROUNDS=5"]).assert_refused("written with no --set");
    assert_eq!(run(&format!("\u{feff}// A comment.\r\n{}", TALLY.replace('\n', "\r\n\r\n")), &[]).status, 0);
    let bytes = std::fs::read(folder.path("s/journal.redb")).unwrap();
    for damaged in [&bytes[..bytes.len() / 8], b"no journal"] {
        std::fs::write(folder.path("s/journal.redb"), damaged).unwrap();
        let outcome = run(TALLY, &[]);
        outcome.assert_refused("cannot use this journal");
        assert!(!outcome.err.contains("panicked"), "{}", outcome.err);
    }
}

#[test]
fn a_journal_has_one_run_at_a_time() {
    let folder = Folder::with(&[("m.cq", "system Main { var n = 0; process { n = 1; after 1h } }")]);
    let _first = folder.start(&[&RUN[..], &["--trace", "t"]].concat());
    eventually(String::new, || folder.read("t").contains("fire").then_some(()));
    folder.run(&RUN).assert_refused("another run is using it");
}

#[test]
fn a_full_disk_ends_the_run_and_loses_nothing() {
    let source = "class Page(text: List<Int>) {}
        system Main { var n = 0; place pages: Page
          process { while n < 400 { after 2ms; let first = n * 100000; atomic { put pages(new Page([first + i for i in 1..4000])); n = n + 1 } } } }";
    let (folder, mut limited) = (Folder::with(&[("m.cq", source)]), Command::new("sh"));
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 6000; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_colloquy")])
        .args(RUN);
    folder.spawn(limited).finish().assert_refused("cannot write the journal");
    let kept = folder.run(&[&RUN[..], &["--max-steps", "0"]].concat()).json()["last"]["n"]
        .as_str()
        .unwrap()
        .parse::<u32>()
        .unwrap();
    assert!((1..400).contains(&kept), "{kept}");
    assert_eq!(folder.run(&RUN).json()["last"]["n"], "400");
}

/// It was stopped in the middle of a conversation. It must open in every later release.
#[test]
fn the_frozen_journal_goes_on() {
    let (frozen, folder) = (root().join("crates/cli/tests/frozen"), Folder::with(&[("m.cq", TALLY)]));
    std::fs::create_dir(folder.path("s")).unwrap();
    let mut packed =
        flate2::read::GzDecoder::new(std::fs::File::open(frozen.join("journal-v1.redb.gz")).unwrap());
    std::io::copy(&mut packed, &mut std::fs::File::create(folder.path("s/journal.redb")).unwrap()).unwrap();
    assert_eq!(folder.run(&[&RUN[..], &["--max-steps", "0"]].concat()).json()["last"]["teller.round"], "2");
    assert_complete(&folder, &[]);
}

#[test]
fn the_frozen_trace_of_agents_replays() {
    let folder = Folder::with(&[("m.cq", TALLY), ("t", include_str!("../frozen/agents-v1.jsonl"))]);
    let replay = folder.run(&["replay", "m.cq", "t", "--json"]);
    assert_eq!((replay.status, &replay.json()["last"]["teller.round"]), (0, &json!("1")), "{}", replay.out);
}
