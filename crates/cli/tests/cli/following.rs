//! A log that is still being written: nothing in it is lost, or held back.

use std::io::Write;
use std::process::Stdio;

use crate::Folder;
use crate::background::{Process, eventually};

const MODEL: (&str, &str) = ("m.cq", "protocol P { expect asked: pay => earlier ask }");

fn events(act: &str, count: usize) -> String {
    String::from_iter((0..count).map(|at| format!("{{\"conversation\":\"{act}{at}\",\"act\":\"{act}\"}}\n")))
}

fn follow(folder: &Folder) -> Process {
    folder.start(&["monitor", "m.cq", "log", "--follow", "--checkpoint", "state"])
}

fn has_saved(folder: &Folder, items: usize) {
    let is_saved = || folder.read("state").contains(&format!("\"items\":{items},")).then_some(());
    eventually(|| format!("a checkpoint of {items} items"), is_saved);
}

#[test]
fn a_log_that_is_replaced_is_noticed_whatever_its_length() {
    for (is_moved, count) in [(true, 3), (true, 1), (false, 4)] {
        let folder = Folder::with(&[MODEL, ("log", &events("ask", 3))]);
        let monitor = follow(&folder);
        has_saved(&folder, 3);
        if is_moved {
            let mut old = std::fs::File::options().append(true).open(folder.path("log")).unwrap();
            old.write_all(events("pay", 1).as_bytes()).unwrap();
            std::fs::rename(folder.path("log"), folder.path("log.1")).unwrap();
        }
        std::fs::write(folder.path("log"), events("pay", count)).unwrap();
        let outcome = monitor.finish();
        assert!(outcome.status == 2 && outcome.err.contains("cut short or replaced"), "{}", outcome.err);
        assert_eq!(outcome.out.contains("log:4: asked is violated"), is_moved, "{}", outcome.out);
        follow(&folder).finish().assert_refused("does not start with the events");
    }
}

#[test]
fn a_longer_copy_that_takes_a_logs_place_is_followed() {
    let folder =
        Folder::with(&[MODEL, ("log", &events("ask", 3)), ("copy", &(events("ask", 3) + &events("pay", 2)))]);
    let monitor = follow(&folder);
    has_saved(&folder, 3);
    std::fs::rename(folder.path("copy"), folder.path("log")).unwrap();
    has_saved(&folder, 5);
    assert!(monitor.interrupt().out.contains("5 events, 2 violations"));
}

#[test]
fn the_first_lines_do_not_wait_for_later_ones() {
    for (log, items, status) in [
        ("{\"x\":1}\ngarbage\n", 2, 2),
        ("order,act\nb,pay\n", 1, 1),
        ("act\nask\npay\n", 2, 0),
        ("Event,Spring sale\ncase,activity\nb,pay\n", 1, 1),
    ] {
        let folder = Folder::with(&[MODEL, ("log", log)]);
        let monitor = follow(&folder);
        has_saved(&folder, items);
        assert_eq!(monitor.interrupt().status, status, "{log}");
    }
}

#[test]
fn a_pipe_that_is_never_silent_is_saved_all_the_same() {
    let folder = Folder::with(&[MODEL]);
    let mut command = folder.command(&["monitor", "m.cq", "-", "--follow", "--checkpoint", "state"]);
    let mut monitor = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let (mut pipe, mut lines) = (monitor.stdin.take().unwrap(), 0);
    while !folder.path("state").exists() {
        pipe.write_all(events("pay", 1).as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(10));
        lines += 1;
    }
    drop(pipe);
    assert!(monitor.wait().unwrap().code() == Some(1) && lines < 4096, "{lines}");
}

#[test]
fn a_half_written_line_is_read_again_after_a_checkpoint() {
    let whole = events("ask", 2) + &events("pay", 1);
    let folder = Folder::with(&[MODEL, ("log", &whole[..whole.len() - 9])]);
    let arguments = ["monitor", "m.cq", "log", "--open", "--checkpoint", "state"];
    assert_eq!([folder.run(&arguments).status, folder.run(&arguments).status], [2, 2]);
    std::fs::write(folder.path("log"), whole).unwrap();
    let resumed = folder.run(&arguments);
    assert!(
        resumed.out.contains("3 events, 1 violation") && !resumed.out.contains("broken"),
        "{}",
        resumed.out
    );
}
