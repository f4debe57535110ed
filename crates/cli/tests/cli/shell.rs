//! The command in a shell: a new project, help, colours and pipes.

use std::process::Stdio;

use crate::{Folder, Outcome, colloquy, root};

pub fn commands() -> Vec<String> {
    let help = colloquy(&["--help"]).out;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(String::from)
        .collect()
}

#[test]
fn the_starter_does_what_its_comments_say_and_replaces_nothing() {
    let folder = Folder::with(&[]);
    assert_eq!(folder.run(&["new", "my shop"]).status, 0);
    let (file, text) = ("my shop/main.cq", folder.read("my shop/main.cq"));
    for arguments in [
        &["check", file][..],
        &["run", file, "--trace=t"],
        &["monitor", file, "t"],
        &["fmt", "--check", file],
    ] {
        let outcome = folder.run(arguments);
        assert!(
            outcome.status == 0 && outcome.err.is_empty(),
            "{arguments:?}: {}{}",
            outcome.out,
            outcome.err
        );
    }
    std::fs::write(folder.path(file), text.replace("talk.send pay", "")).unwrap();
    folder.run(&["new", "my shop"]).assert_refused("exists");
    assert!(folder.run(&["check", file]).out.contains("conforms: violated"));
}

#[test]
fn each_command_has_an_example_a_man_page_a_completion_and_its_flags_in_the_manual() {
    let (folder, manual) =
        (Folder::with(&[]), std::fs::read_to_string(root().join("docs/commands.md")).unwrap());
    assert_eq!(folder.run(&["man", "man1"]).status, 0);
    let scripts = ["bash", "zsh", "fish"].map(|shell| colloquy(&["completions", shell]).out);
    assert!(commands().len() > 10);
    for command in commands() {
        let help = colloquy(&[&command, "--help"]).out;
        assert!(help.contains(&format!("Example: colloquy {command}")), "{command}");
        assert!(folder.read(&format!("man1/colloquy-{command}.1")).contains(".SH OPTIONS"), "{command}");
        assert!(
            scripts.iter().all(|script| script.contains(&command)) && manual.contains(&format!("`{command}"))
        );
        for flag in flags(&help) {
            assert!(manual.contains(&format!("`{flag}")), "the manual lacks {command} {flag}");
        }
    }
}

pub fn flags(help: &str) -> Vec<&str> {
    let lines = help.lines().filter(|line| line.trim_start().starts_with('-'));
    lines.filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--"))).collect()
}

#[test]
fn no_color_is_obeyed() {
    let has_colours = |no_color: &str| {
        let folder = Folder::with(&[]);
        Outcome::of(folder.command(&["--help"]).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color))
            .out
            .contains('\x1b')
    };
    assert!(has_colours("") && !has_colours("1"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let commands = [
        "--help",
        "completions bash",
        "check tutorial/booking.cq",
        "analyze nets/two_locks.net",
        "run tutorial/booking.cq --simulate",
        "monitor std::mcp guard/paid_twice.jsonl --json",
        "plan commitments/netbill.cq",
        "compat tutorial/booking.cq tutorial/booking.cq",
        "convert fipa/tender.acl --from acl --to json",
    ];
    for line in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Folder::with(&[]).command(&Vec::from_iter(line.split(' ')));
        let outcome = Outcome::of(command.current_dir(root().join("examples")).stdout(Stdio::from(writer)));
        assert_eq!((outcome.status, outcome.err.as_str()), (0, ""), "{line}");
    }
}
