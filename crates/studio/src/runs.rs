//! Trace files that may be growing, and the runs that the studio itself starts to write them.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use colloquy::workbench::{self, Draft};
use colloquy::{Event, LoadOptions, Outcome, Progress, RunOptions, System, Timing};
use colloquy_syntax::Kind;

const SIMULATED_STEPS: u64 = 50_000;
const LIVE_STEPS: u64 = 300_000;
/// Of a longer trace, only the start is shown.
const MAX_TRACE_BYTES: u64 = 256 << 20;

pub struct Feed {
    path: PathBuf,
    /// The bytes of the lines that have been read.
    offset: u64,
    run: Option<OwnRun>,
}

struct OwnRun {
    progress: Arc<Progress>,
    /// Sentences about how it has ended.
    ending: Arc<OnceLock<Vec<String>>>,
    _folder: tempfile::TempDir,
}

impl Drop for OwnRun {
    fn drop(&mut self) {
        self.progress.interrupt();
    }
}

/// A page must not be able to start a command or to reach a server.
fn reaches_outside(draft: &Draft) -> bool {
    let nodes = draft
        .sources
        .iter()
        .flat_map(|own| colloquy_syntax::parse_file(&own.text, Default::default()).root.descendants());
    nodes.into_iter().any(|node| node.kind() == Kind::External && node.child(Kind::Via).is_some())
}

fn sentence(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Finished => "The run has finished.",
        Outcome::Deadlock => "The run has ended in a deadlock.",
        Outcome::Error => "The run has ended with an error.",
        _ => "The run was stopped.",
    }
}

impl Feed {
    pub fn of_file(path: &Path) -> Self {
        Self { path: path.into(), offset: 0, run: None }
    }

    /// With a seed it is a simulation, which has ended when this returns.
    pub fn of_run(draft: &Draft, loading: &LoadOptions, seed: Option<u64>) -> Result<Self, String> {
        if seed.is_none() && reaches_outside(draft) {
            return Err("this system reaches other programs; start it with `colloquy run --trace`, and give the studio that trace".into());
        }
        let (folder, mut options) =
            (tempfile::tempdir().map_err(|error| error.to_string())?, RunOptions::default());
        let (path, ending) = (folder.path().join("run.jsonl"), Arc::<OnceLock<_>>::default());
        (options.timing, options.max_steps) = if seed.is_some() {
            (Timing::Simulated, Some(SIMULATED_STEPS))
        } else {
            (Timing::Real, Some(LIVE_STEPS))
        };
        (options.seed, options.trace) = (seed.unwrap_or(0), Some(path.clone()));
        let system = System::from_bytes(&draft.sources[0].name, draft.sources[0].text.as_bytes(), loading)
            .map_err(|error| error.to_string())?;
        let run = OwnRun { progress: options.progress.clone(), ending: ending.clone(), _folder: folder };
        let thread = std::thread::spawn(move || {
            ending.get_or_init(|| match system.run(&options) {
                Ok(report) => [vec![sentence(report.outcome).into()], report.notes].concat(),
                Err(error) => vec![error.to_string()],
            });
        });
        seed.map(|_| thread.join());
        Ok(Self { path, offset: 0, run: Some(run) })
    }

    /// `None` while more may come.
    pub fn ending(&self) -> Option<Vec<String>> {
        self.run.as_ref()?.ending.get().cloned()
    }

    pub fn stop(&self) {
        self.run.iter().for_each(|run| run.progress.interrupt());
    }

    /// The events that have been added, and which of them starts a loop. A line that is still being written is left.
    pub fn more(&mut self) -> Result<(Vec<Event>, Option<usize>), String> {
        let (mut bytes, offset) = (Vec::new(), self.offset);
        let read = std::fs::File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(MAX_TRACE_BYTES.saturating_sub(offset)).read_to_end(&mut bytes)
        });
        read.map(drop).or_else(|error| {
            if self.run.is_some() {
                Ok(())
            } else {
                Err(format!("{}: cannot read it: {error}", self.path.display()))
            }
        })?;
        let last = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let is_whole = workbench::read_trace(&self.path, &bytes[last..]).is_ok();
        bytes.truncate(if is_whole { bytes.len() } else { last });
        let found = workbench::read_trace(&self.path, &bytes).map_err(|error| error.to_string())?;
        self.offset += bytes.len() as u64;
        Ok(found)
    }
}
