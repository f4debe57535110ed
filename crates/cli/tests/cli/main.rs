//! The binary, as users run it.

mod agents;
mod background;
mod cluster;
mod compatibility;
mod composition;
mod conditions;
mod corpus;
mod diagnostics;
mod duties;
mod editor;
mod fields;
mod fipa;
mod flows;
mod following;
mod inheritance;
mod interrupts;
mod journal;
mod keys;
mod limits;
mod logs;
mod manual;
mod meaning;
mod messages;
mod minds;
mod misreadings;
mod mixtures;
mod monitoring;
mod nets;
mod omissions;
mod oversights;
mod pictures;
mod protocols;
mod running;
mod semantics;
mod shell;
mod stopping;
mod systems;
mod tiers;
mod vacuity;
mod wires;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        // A signal has ended it if it has no code.
        Self {
            status: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }

    fn verdicts(&self) -> Vec<String> {
        let results = self.json()["results"].as_array().unwrap().clone();
        results.iter().map(|result| result["verdict"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn assert_refused(&self, message: &str) {
        assert!(
            self.status == 2 && self.out.is_empty() && self.err.contains(message),
            "{}{}",
            self.out,
            self.err
        );
    }
}

/// A scratch folder in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_colloquy"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Both streams, in the order in which a terminal shows them.
    fn screen(&self, arguments: &[&str]) -> String {
        let screen = tempfile::NamedTempFile::new().unwrap();
        let stream = || screen.as_file().try_clone().unwrap();
        self.command(arguments).stdout(stream()).stderr(stream()).status().unwrap();
        std::fs::read_to_string(screen.path()).unwrap()
    }
}

fn colloquy(arguments: &[&str]) -> Outcome {
    Folder::with(&[]).run(arguments)
}
