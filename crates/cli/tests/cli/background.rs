//! Processes that a test starts and ends itself.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::{Folder, Outcome};

/// It is killed when it is dropped.
pub struct Process {
    child: Child,
    out: PathBuf,
    err: PathBuf,
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: impl Fn() -> String, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "it never came: {}", what());
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Folder {
    pub fn spawn(&self, mut command: Command) -> Process {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let [out, err] = ["out", "err"].map(|kind| self.path(&format!("{number}.{kind}")));
        command
            .current_dir(self.path(""))
            .stdout(File::create(&out).unwrap())
            .stderr(File::create(&err).unwrap());
        Process { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), out, err }
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        self.spawn(self.command(arguments))
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into()
    }
}

impl Process {
    pub fn errors(&self) -> String {
        std::fs::read_to_string(&self.err).unwrap()
    }

    /// Waits for a whole line of standard error that has the text, and gives what follows that.
    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        eventually(
            || format!("{text} in\n{}", self.errors()),
            || Some(self.errors().split_once(text)?.1.split_once('\n')?.0.to_owned()),
        )
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let err = self.err.clone();
        let status = eventually(
            || format!("the end\n{}", std::fs::read_to_string(&err).unwrap()),
            || self.child.try_wait().unwrap(),
        );
        Outcome {
            status: status.code().unwrap(),
            out: std::fs::read_to_string(&self.out).unwrap(),
            err: self.errors(),
        }
    }

    /// Ctrl-C.
    pub fn interrupt(self) -> Outcome {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
        self.finish()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _it_may_have_ended = self.child.kill().and_then(|()| self.child.wait());
    }
}
