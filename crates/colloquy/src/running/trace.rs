//! A run's trace, written as it goes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use colloquy_model::event::{Event, EventKind};
use colloquy_runtime::Fired;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::source::SourceFile;
use crate::source::narrator::Narrator;
use crate::source::story::Story;

/// How far a trace has come. It is part of the journal.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    bytes: u64,
    lines: usize,
    messages: u64,
}

pub struct TraceFile {
    path: PathBuf,
    writer: BufWriter<File>,
    extent: Extent,
    /// The first error, which `flush` reports.
    outcome: io::Result<()>,
}

pub struct Tracer<'a> {
    source: &'a SourceFile,
    story: Option<Story<'a>>,
    pub file: TraceFile,
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::in_file(path, format_args!("cannot write it: {}", error.kind()))
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self.bytes == 0
    }

    /// Whether the file starts with so many lines, of just this length.
    fn is_in(self, path: &Path) -> io::Result<bool> {
        let (mut input, mut bytes) = (BufReader::new(File::open(path)?.take(self.bytes + 1)), 0);
        for _ in 0..self.lines {
            match input.skip_until(b'\n')? {
                0 => return Ok(false),
                length => bytes += length as u64,
            }
        }
        Ok(bytes == self.bytes)
    }
}

impl TraceFile {
    /// What lies beyond the extent was never journaled, and goes. An empty file starts anew.
    pub fn open(path: &Path, mut extent: Extent) -> Result<Self, Error> {
        if path.metadata().map_or(0, |own| own.len()) == 0 {
            (extent.bytes, extent.lines) = (0, 0);
        }
        if !extent.is_empty() && !extent.is_in(path).map_err(|error| cannot_write(path, &error))? {
            let why =
                "this is not the trace that the journal covers, or not all of it; remove it, or name another";
            return Err(Error::in_file(path, why));
        }
        let open = || {
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            if file.metadata()?.is_file() {
                file.set_len(extent.bytes).and_then(|()| file.seek(SeekFrom::End(0)))?;
            }
            Ok(BufWriter::with_capacity(1 << 16, file))
        };
        let writer = open().map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.into(), writer, extent, outcome: Ok(()) })
    }

    pub fn is_empty(&self) -> bool {
        self.extent.is_empty()
    }

    pub fn write(&mut self, event: &Event) {
        let line = colloquy_formats::trace::line(event, self.extent.lines, None) + "\n";
        (self.extent.bytes, self.extent.lines) =
            (self.extent.bytes + line.len() as u64, self.extent.lines + 1);
        if self.outcome.is_ok() {
            self.outcome = self.writer.write_all(line.as_bytes());
        }
    }

    /// What stands for no steps lies beyond the extent, so a run that goes on replaces it.
    pub fn finish(&mut self) -> Result<Extent, Error> {
        if self.extent.lines == 0 && self.outcome.is_ok() {
            self.outcome = self.writer.write_all(colloquy_formats::trace::no_steps().as_bytes());
        }
        self.flush()
    }

    pub fn flush(&mut self) -> Result<Extent, Error> {
        self.outcome.as_ref().map_err(|error| cannot_write(&self.path, error))?;
        self.writer.flush().map(|()| self.extent).map_err(|error| cannot_write(&self.path, &error))
    }
}

impl<'a> Tracer<'a> {
    pub fn new(source: &'a SourceFile, file: TraceFile) -> Self {
        let mut story = source.program.as_ref().and_then(|program| program.society.as_ref()).map(Story::new);
        story.iter_mut().for_each(|story| story.messages = file.extent.messages);
        Self { source, story, file }
    }

    /// Of a step that comes from outside, only the messages are told.
    pub fn tell(&mut self, Fired { world, instance, transition, step, now }: Fired) {
        let narrator = Narrator { file: self.source, model: world.model, names: &world.names };
        let fire = transition
            .map_or_else(|| Event::fire(""), |transition| narrator.event(instance, transition, step));
        let events = match &mut self.story {
            Some(story) => story.events(&narrator, instance, step, fire, &|cell| world.value(cell)),
            None => vec![fire],
        };
        for mut event in
            events.into_iter().filter(|event| transition.is_some() || event.kind != EventKind::Fire)
        {
            event.time = Some(seconds(now));
            self.file.write(&event);
        }
        self.file.extent.messages = self.story.as_ref().map_or(0, |story| story.messages);
    }
}

pub fn seconds(time: i64) -> f64 {
    std::time::Duration::from_nanos(time.max(0) as u64).as_secs_f64()
}
