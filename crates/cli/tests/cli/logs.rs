//! Logs as people and tools save them.

use serde_json::{Value, json};

use crate::limits::packed;
use crate::monitoring::objects;
use crate::{Folder, Outcome};

const RULE: &str = "protocol P { expect r: `Blood Test`(level) when level > 1.25 => treat within 1h }";

fn monitor(log: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let folder = Folder::with(&[("m.cq", RULE)]);
    std::fs::write(folder.path("log"), log).unwrap();
    folder.run(&[&["monitor", "m.cq", "log", "--json"], flags].concat())
}

/// Case `NA` is treated in time, and case `007` a second too late.
fn table(separator: &str, level: &str, [start, in_time, late]: [&str; 3]) -> String {
    let rows = [
        ["Case ID", "Activity", "Timestamp", "Level"],
        ["NA", "blood test", start, level],
        ["007", "BLOOD_TEST", start, level],
        ["NA", "Treat", in_time, ""],
        ["007", "treat", late, ""],
    ];
    rows.map(|row| row.join(separator) + "\n").concat()
}

#[test]
fn every_usual_form_gives_the_same_result() {
    let (seconds, clean) = (["0", "3600", "3600.5"], table(",", "1.5", ["0", "3600", "3601"]));
    let dated = |form: &str| {
        table(
            ";",
            "1,5",
            ["10:00:00", "11:00:00", "11:00:01"]
                .map(|time| form.replace('@', time))
                .each_ref()
                .map(String::as_str),
        )
    };
    let event = |time, act| {
        format!(
            "<event><string key=\"concept:name\" value=\"{act}\"/><date key=\"time:timestamp\" value=\"2024-03-13T{time}\"/><float key=\"Level\" value=\"1.5\"/></event>"
        )
    };
    let trace = |case, end| {
        format!(
            "<trace><string key=\"concept:name\" value=\"{case}\"/>{}{}</trace>",
            event("10:00:00+01:00", "Blood Test"),
            event(end, "treat")
        )
    };
    let line = |case, time, act| {
        format!(
            "{}\n",
            json!({"conversation": case, "time": time, "act": act, "content": {"level": 1.5, "note": "a\"b"}})
        )
    };
    let forms: Vec<Vec<u8>> = vec![
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into(),
        format!("Activity,,\n[Export 2024] of the ward\n\n{clean},,,\n").into(),
        [0xfeff]
            .into_iter()
            .chain(table("\t", "1.5", seconds).encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect(),
        table("|", "\"1.5\"", seconds).into(),
        table(";", "1,5", ["0E+00", "3,6E+03", "3.601E+03"]).into(),
        table(",", "1.5,\"two,\nlines\"", seconds)
            .replace("Level", "Level,Note")
            .replace(",\n0", ",,\n0")
            .replace("3600.5,", "3600.5,,")
            .into(),
        dated("2024-03-13T@Z").into(),
        dated("2024/03/13 @,000").into(),
        dated("13.03.24 @").into(),
        dated("3/13/2024 @ AM").into(),
        dated("13 Mar 2024 @ +0100").into(),
        table(";", "1,5", ["12/03/2024 23:30", "13/03/2024 00:30", "13/03/2024 00:31"]).into(),
        format!(
            "<?xml version=\"1.0\"?><log>{}{}</log>",
            trace("NA", "10:00:00Z"),
            trace("007", "10:00:01Z")
        )
        .into(),
        [("NA", 0, "Blood Test"), ("007", 0, "Blood Test"), ("NA", 3600, "treat"), ("007", 3601, "treat")]
            .map(|(case, time, act)| line(case, time, act))
            .concat()
            .into(),
    ];
    for form in forms.into_iter().chain([clean.into()]) {
        let outcome = monitor(&form, &[]);
        let found: Vec<Value> = objects(&outcome)
            .iter()
            .map(|own| json!([own["conversation"], own["events"], own["broken_lines"]]))
            .collect();
        assert_eq!(
            json!(found),
            json!([["007", null, null], [null, 4, 0]]),
            "{}{}",
            String::from_utf8_lossy(&form),
            outcome.err
        );
    }
}

#[test]
fn what_is_ambiguous_or_missing_is_named() {
    let two_ways = table(",", "1.5", ["01/02/2024 10:00", "01/02/2024 11:00", "01/02/2024 11:01"]);
    monitor(&two_ways, &[]).assert_refused("log:2: this date may have its day or its month first");
    assert_eq!(monitor(&two_ways, &["--dates", "mdy"]).status, 1);
    monitor("case,what,time\n", &[])
        .assert_refused("there is no column for the act among `case`, `what`, `time`");
    monitor("case,act\n", &[]).assert_refused("there is no column for the time");
    monitor("case,act,time\n", &["--map", "conversation=cas"]).assert_refused("did you mean `case`?");
    monitor("case,act,date\na,treat,45352.25\n", &[]).assert_refused("`45352.25` is not a time");
    monitor("{\"act\": \"treat\", \"time\": 1}", &["--map", "conversation=id"]).assert_refused("has no `id`");
    monitor("", &[]).assert_refused("the log is empty");
    monitor("# export\n{\"act\": \"treat\"}\n", &[]).assert_refused("log:1: line 2 looks like JSON Lines");
    monitor("<log><trace>", &[]).assert_refused("the file ends inside the log");
    monitor([0x1f, 0x8b, 8, 0], &[]).assert_refused("cannot read on from here");
    monitor("x".repeat(17 << 20), &[]).assert_refused("longer than the limit of 16 MiB");
    let warned = monitor("act;time;level\nBlood Test;0;2,500\ntraet;1;\n", &[]).err;
    for warning in [
        "no column for the conversation",
        "a value does not suit",
        "`traet` (line 3, 1 in all)",
        "`r` was never triggered",
    ] {
        assert!(warned.contains(warning), "{warned}");
    }
}

#[test]
fn a_broken_line_is_reported_and_counted() {
    let logs = [
        (
            "{\"act\":\"treat\",\"time\":1}\n\n{\"act\":\"treat\",\"time\":01}\n{\"time\":2}\n{\"act\":\"treat\",\"time\":3}",
            [3, 4],
        ),
        ("case,act,time\na,treat,1\n\na,treat\na,treat,noon\na,treat,3\n", [4, 5]),
    ];
    for (log, lines) in logs {
        let outcome = monitor(log, &[]);
        let found = objects(&outcome);
        assert_eq!(
            json!([
                found[0]["line"],
                found[1]["line"],
                found[2]["events"],
                found[2]["broken_lines"],
                outcome.status
            ]),
            json!([lines[0], lines[1], 2, 2, 2])
        );
    }
}

#[test]
fn a_name_in_two_spellings_draws_a_warning() {
    let warnings = |second: &str| {
        let outcome =
            monitor(format!("case,act,time,from,to\nAnn,treat,1,José,lab\n{second}\n{second}\n"), &[]);
        Vec::from_iter(outcome.err.lines().filter(|line| line.contains("differs from")).map(String::from))
    };
    assert_eq!(warnings("Bob,treat,2,lab,José"), [""; 0]);
    for (second, names, things) in [
        ("ANN,treat,2,José,lab", "`ANN` differs from `Ann` of line 2", "two conversations"),
        ("Ann.,treat,2,José,lab", "`Ann.` differs from `Ann` of line 2", "two conversations"),
        ("Ann,treat,2,José,ｌａｂ", "`ｌａｂ` differs from `lab` of line 2", "two agents"),
        ("Ann,treat,2,lab,josé", "`josé` differs from `José` of line 2", "two agents"),
        ("Ann,treat,2,Jose\u{301},lab", "`Jose\u{301}` differs from `José` of line 2", "two agents"),
    ] {
        let [warning] = &warnings(second)[..] else { panic!("not one warning for {second}") };
        assert!(warning.contains(names) && warning.contains(things), "{warning}");
    }
}

#[test]
fn a_sign_that_spells_letters_is_no_part_of_an_act() {
    for act in ["pay®", "pay™", "№ pay", "ｐａｙ℠"] {
        let log = format!("case,act\n1,{act}\n");
        let folder = Folder::with(&[("m.cq", "protocol P { expect r: never pay }"), ("log", &log)]);
        assert_eq!(folder.run(&["monitor", "m.cq", "log"]).status, 1, "{act}");
    }
}

#[test]
fn roles_and_acts_are_matched_in_any_unicode_form() {
    let source = "protocol P { role Café, B; Café -> B: résumé; B -> Café: ok }";
    let log = "case,act,from,to\n1,re\u{301}sume\u{301},Cafe\u{301},Ｂ\n1,ｏｋ,Ｂ,Cafe\u{301}\n";
    let outcome = Folder::with(&[("m.cq", source), ("log", log)]).run(&["monitor", "m.cq", "log"]);
    assert_eq!((outcome.status, outcome.err.as_str()), (0, ""), "{}", outcome.out);
}

#[test]
fn a_file_that_is_read_ahead_gives_what_standard_input_gives() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in 1..60 {
        let line = |time| match rng.u8(..20) {
            0 if time > 0 => "{broken\n".into(),
            kind => {
                let act = if kind < 12 || time == 0 { "Blood Test" } else { "treat" };
                let (case, time) = (rng.u8(..9), 900 * time);
                format!("{}\n", json!({"conversation": case, "time": time, "act": act, "level": 2}))
            }
        };
        let whole: String = (0..length).map(line).collect();
        let (packed, folder) = (packed(whole.as_bytes()), Folder::with(&[("m.cq", RULE)]));
        let at = rng.u32(1..=length).to_string();
        let (whole, cut_off) = (whole.as_bytes(), &packed[..packed.len() - 9]);
        for (log, flags) in
            [(whole, &[][..]), (whole, &["--at", &at]), (cut_off, &[]), (cut_off, &["--at", &at])]
        {
            std::fs::write(folder.path("log"), log).unwrap();
            let [ahead, plain] = ["log", "-"].map(|name| {
                let mut command = folder.command(&[&["monitor", "m.cq", name, "--json"], flags].concat());
                let outcome = Outcome::of(command.stdin(std::fs::File::open(folder.path("log")).unwrap()));
                (outcome.status, outcome.out)
            });
            assert_eq!(ahead, plain, "{length} {flags:?}");
            assert!(log == cut_off || ahead.1.contains("summary"), "{}", ahead.1);
        }
    }
}
