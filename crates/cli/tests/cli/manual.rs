//! Runs the examples of the README and the manual.

use std::path::{Path, PathBuf};

use crate::{Folder, root};

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|own| own == "md")).chain([root().join("README.md")])
}

/// The fenced blocks in this language, from every page.
fn blocks(language: &str) -> Vec<String> {
    let pages = pages().map(|page| std::fs::read_to_string(page).unwrap());
    let opening = format!("```{language}\n");
    let in_page = |page: String| -> Vec<String> {
        page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
    };
    pages.flat_map(in_page).collect()
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// Splits at spaces outside single quotes.
fn words(command: &str) -> Vec<&str> {
    let parts = command.split('\'').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

/// A line `...` stands for any lines.
fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

#[test]
fn each_console_example_prints_what_it_shows() {
    let sessions = blocks("console");
    assert!(sessions.len() >= 5);
    for session in sessions {
        let folder = Folder::with(&[]);
        copy(&root().join("examples"), &folder.path("examples"));
        for example in format!("\n{session}").split("\n$ ").skip(1) {
            let lines: Vec<&str> = example.lines().collect();
            let arguments = ["colloquy ", "cargo run --release -- "]
                .iter()
                .find_map(|program| lines[0].strip_prefix(program));
            let printed = folder.screen(&words(arguments.unwrap()));
            assert!(matches(&lines[1..], &printed.lines().collect::<Vec<_>>()), "$ {}\n{printed}", lines[0]);
        }
    }
}

#[test]
fn each_source_example_is_tidy_and_checks() {
    let examples = blocks("cq");
    assert!(examples.len() >= 5);
    for example in examples {
        let system = if example.contains("\nsystem ") || example.contains("protocol ") {
            ""
        } else {
            "system Empty {}\n"
        };
        let folder = Folder::with(&[("example.cq", &(example.clone() + system))]);
        for command in [&["check", "example.cq"][..], &["fmt", "--check", "example.cq"]] {
            let outcome = folder.run(command);
            // Rules alone are for `monitor`, and `check` says so.
            let is_quiet = outcome.err.lines().all(|line| line.contains("`monitor`") || line.is_empty());
            assert!(outcome.status == 0 && is_quiet, "{example}{}{}", outcome.out, outcome.err);
        }
    }
}

fn has_heading(page: &str, anchor: &str) -> bool {
    let anchor_of = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .replace(|own: char| !own.is_alphanumeric() && !" -_".contains(own), "");
        kept.to_lowercase().replace(' ', "-")
    };
    page.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

#[test]
fn each_link_leads_somewhere() {
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = target.exists()
                && (anchor.is_empty() || has_heading(&std::fs::read_to_string(target).unwrap(), anchor));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
