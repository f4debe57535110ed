//! Checkpoints: one JSON file, replaced whole, and only after all that it covers has been reported.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use colloquy_formats::log::Item;
use colloquy_model::meaning::Record;
use colloquy_monitor::{Snapshot, Watch};
use serde::{Deserialize, Serialize};

use crate::{Error, input};

const VERSION: u64 = 1;
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

type Held = BTreeMap<(i64, u64), Record>;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    model: u32,
    /// How many events and broken lines it covers, and a checksum of the events.
    items: u64,
    log: u32,
    broken_lines: u64,
    held: Vec<((i64, u64), Record)>,
    watch: Snapshot,
}

pub struct Checkpoints {
    path: PathBuf,
    model: u32,
    checksum: crc32fast::Hasher,
    /// What the file covered at the start, and its checksum. A pipe is taken to go on from there.
    covered: (u64, u32),
    /// The items and the violations that the file has now.
    saved: (u64, u64),
    due: Instant,
}

impl Checkpoints {
    pub fn open(
        path: &Path,
        model: u32,
        starts_again: bool,
        (watch, held, broken_lines): (&mut Watch, &mut Held, &mut u64),
    ) -> Result<Self, Error> {
        let mut own = Self {
            path: path.into(),
            model,
            checksum: Default::default(),
            covered: (0, 0),
            saved: (u64::MAX, 0),
            due: Instant::now(),
        };
        if path.exists() {
            let damaged =
                |error| Error::in_file(path, format_args!("this is not a whole checkpoint: {error}"));
            let json: serde_json::Value = serde_json::from_slice(&input::read(path)?).map_err(damaged)?;
            if let Some(version) = json["version"].as_u64().filter(|version| *version != VERSION) {
                return Err(Error::in_file(
                    path,
                    format_args!(
                        "the checkpoint has version {version}; this release reads version {VERSION}"
                    ),
                ));
            }
            let stored = Stored::deserialize(json).map_err(damaged)?;
            if stored.model != model {
                return Err(Error::in_file(
                    path,
                    "the checkpoint is of another model, or of other options; remove it to start again",
                ));
            }
            watch.restore(stored.watch);
            (*held, *broken_lines) = (stored.held.into_iter().collect(), stored.broken_lines);
            own.covered = if starts_again { (stored.items, stored.log) } else { (0, 0) };
        }
        Ok(own)
    }

    fn mismatch(&self) -> Error {
        Error::in_file(
            &self.path,
            "the log does not start with the events that the checkpoint covers; remove it to start again",
        )
    }

    /// Whether the item was judged before the checkpoint. `items` counts it, if it is an event or a broken line.
    pub fn has_covered(&mut self, items: u64, item: &Item) -> Result<bool, Error> {
        if let Item::Event(record) = item {
            let texts = [&record.conversation, &record.act, &record.from, &record.to];
            texts.into_iter().for_each(|text| self.checksum.update(text.as_bytes()));
            record.fields.iter().for_each(|field| self.checksum.update(field.to_string().as_bytes()));
            self.checksum.update(&record.time.unwrap_or(0).to_le_bytes());
        }
        match item {
            Item::End(_) | Item::Warning(_) => Ok(items < self.covered.0),
            _ if items == self.covered.0 && self.checksum.clone().finalize() != self.covered.1 => {
                Err(self.mismatch())
            }
            _ => Ok(items <= self.covered.0),
        }
    }

    pub fn check_length(&self, items: u64) -> Result<(), Error> {
        if items < self.covered.0 { Err(self.mismatch()) } else { Ok(()) }
    }

    /// Saving takes at most a tenth of the time.
    pub fn save_if_due(
        &mut self,
        is_last: bool,
        items: u64,
        broken_lines: u64,
        watch: &Watch,
        held: &Held,
    ) -> Result<(), Error> {
        let (started, now) =
            (Instant::now(), (items, watch.totals.tallies.iter().map(|tally| tally.violations).sum()));
        if items < self.covered.0 || now == self.saved || !is_last && started < self.due {
            return Ok(());
        }
        let (log, held) = (self.checksum.clone().finalize(), held.clone().into_iter().collect());
        let stored = Stored {
            version: VERSION,
            model: self.model,
            items,
            log,
            broken_lines,
            held,
            watch: watch.snapshot(),
        };
        let write = || {
            let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(
                self.path.parent().unwrap_or(Path::new(".")),
            )?);
            serde_json::to_writer(&mut draft, &stored)?;
            writeln!(draft)?;
            let draft = draft.into_inner()?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error: std::io::Error| {
            Error::in_file(&self.path, format_args!("cannot write it: {}", error.kind()))
        })?;
        (self.saved, self.due) = (now, Instant::now() + LEAST_INTERVAL.max(started.elapsed() * 10));
        Ok(())
    }
}
