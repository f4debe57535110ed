//! Writes to the terminal and to files.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::NamedTempFile;

use crate::{Failure, Status};

/// Names come from users' files, and must not reach a terminal as control sequences.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "\u{fffd}")
}

pub fn diagnose(text: &str) {
    // One write, since a guarded server shares the stream.
    let _nowhere_to_complain = io::stderr().write_all(format!("{}\n", printable(text)).as_bytes());
}

/// Prints a report as JSON or as text. A reader that has gone away is not an error.
pub fn print(
    report: &impl serde::Serialize,
    json: bool,
    text: impl FnOnce() -> String,
) -> Result<(), Failure> {
    let mut stream = Stream::new();
    match stream.print(report, json, text).and_then(|()| stream.flush()) {
        Err(error) if !stream.is_closed => Err(format!("error: cannot print: {error}").into()),
        _ => Ok(()),
    }
}

/// Only a terminal is spared its control characters.
pub fn print_data(text: &str) -> Result<(), Failure> {
    let (mut stdout, shown) = (io::stdout(), io::stdout().is_terminal().then(|| printable(text)));
    match stdout.write_all(shown.as_deref().unwrap_or(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("error: cannot print: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Standard output, for many reports in a row.
pub struct Stream {
    writer: io::BufWriter<io::Stdout>,
    /// Whether the reader has gone away.
    pub is_closed: bool,
}

impl Stream {
    pub fn new() -> Self {
        Self { writer: io::BufWriter::with_capacity(1 << 16, io::stdout()), is_closed: false }
    }

    fn noted(&mut self, outcome: io::Result<()>) -> io::Result<()> {
        outcome.inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn print(
        &mut self,
        report: &impl serde::Serialize,
        json: bool,
        text: impl FnOnce() -> String,
    ) -> io::Result<()> {
        let text = if json { serde_json::to_string(report)? + "\n" } else { printable(&text()) };
        let outcome = self.writer.write_all(text.as_bytes());
        self.noted(outcome)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let outcome = self.writer.flush();
        self.noted(outcome)
    }
}

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Ends the program at once, and leaves no unfinished file.
pub fn abandon() -> ! {
    let drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
    drafts.iter().for_each(|draft| _ = std::fs::remove_file(draft));
    std::process::exit(Status::Undecided as i32)
}

/// A file that appears whole or not at all.
pub struct Destination {
    path: PathBuf,
    draft: io::BufWriter<NamedTempFile>,
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    format!("error: {}: cannot write it: {}", path.display(), error.kind()).into()
}

/// No output may replace the file that it is made from.
pub fn refuse_input(path: &Path, input: &Path) -> Result<(), Failure> {
    if path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path)) {
        return Err(format!("error: {}: this is the input file; choose another name", path.display()).into());
    }
    Ok(())
}

impl Destination {
    pub fn open(path: PathBuf, model: &Path) -> Result<Self, Failure> {
        refuse_input(&path, model).and_then(|()| Self::replacing(path))
    }

    pub fn replacing(path: PathBuf) -> Result<Self, Failure> {
        // A link is written through, and a device or a pipe is never swapped for a file.
        let (path, old) = (path.canonicalize().unwrap_or(path.clone()), path.metadata().ok());
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(format!("error: {}: cannot write it: not a regular file", path.display()).into());
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if old.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
        let draft = builder.tempfile_in(path.parent().unwrap_or(Path::new(".")));
        let draft = draft.map_err(|error| cannot_write(&path, &error))?;
        // Those that a file is made with would pass through the umask.
        let _some_file_systems_have_none = old.map(|old| draft.as_file().set_permissions(old.permissions()));
        drafts.push(draft.path().into());
        Ok(Self { draft: io::BufWriter::new(draft), path })
    }

    pub fn save(mut self, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
        self.draft.write_all(contents.as_ref()).map_err(|error| cannot_write(&self.path, &error))?;
        let draft = self.draft.into_inner().map_err(|failure| cannot_write(&self.path, failure.error()))?;
        draft.persist(&self.path).map_err(|failure| cannot_write(&self.path, &failure.error))?;
        Ok(())
    }
}
