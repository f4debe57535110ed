//! What was written against a release keeps working. The samples in `frozen/` are never edited; a release adds its own.

use serde_json::Value;

use crate::shell::flags;
use crate::{Folder, colloquy, root};

fn frozen(name: &str) -> String {
    std::fs::read_to_string(root().join("crates/cli/tests/frozen").join(name)).unwrap()
}

/// Later releases may add fields, and items such as new checks.
fn covers(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| covers(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            let mut now = now.iter();
            then.iter().all(|then| now.any(|now| covers(now, then)))
        }
        // Prose may be reworded, so the sample has none.
        (Value::String(_), Value::String(then)) if then == "*" => true,
        _ => now == then,
    }
}

/// Each line has files, a command line, its exit status and its JSON.
#[test]
fn sources_and_command_lines_give_the_json_that_they_gave() {
    for line in frozen("calls-v1.jsonl").lines() {
        let call: Value = serde_json::from_str(line).unwrap();
        let files = call["files"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str().unwrap()));
        let arguments: Vec<&str> =
            call["arguments"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let outcome = Folder::with(&Vec::from_iter(files)).run(&arguments);
        let printed =
            Value::from_iter(outcome.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        assert!(
            call["status"] == outcome.status && covers(&printed, &call["printed"]),
            "{call}\n{printed}\n{}",
            outcome.err
        );
    }
}

#[test]
fn each_flag_is_still_there() {
    for line in frozen("flags-v1.txt").lines() {
        let (command, then) = line.split_once(' ').unwrap();
        let help = colloquy(&[command, "--help"]).out;
        then.split(' ').for_each(|flag| assert!(flags(&help).contains(&flag), "{command} {flag}"));
    }
}

#[test]
fn each_declaration_of_std_is_still_there() {
    for line in frozen("std-v1.txt").lines() {
        let (module, head) = line.split_once(' ').unwrap();
        let text = std::fs::read_to_string(root().join(format!("std/{module}.cq"))).unwrap();
        assert!(text.lines().any(|line| line.starts_with(head)), "{line}");
    }
}
