//! A log that may make its reader wait: a pipe, or a file that is still being written.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::growing::Growing;
use crate::Error;

const PATIENCE: Duration = Duration::from_millis(50);

/// Why there is nothing to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Lull {
    /// Something has come lately, so the reader may still be behind.
    Brief,
    Silence,
    /// A file has been read to its present end, which is that of a line.
    End,
}

/// A channel whose wait ends at a steady beat, so that a trickle holds nothing up.
pub struct Beat<T> {
    receiver: Receiver<T>,
    due: Instant,
    lull: Lull,
}

impl<T> Beat<T> {
    pub fn new(receiver: Receiver<T>) -> Self {
        Self { receiver, due: Instant::now() + PATIENCE, lull: Lull::Silence }
    }

    /// `None` once the sender has gone.
    pub fn receive(&mut self) -> Option<Result<T, Lull>> {
        match self.receiver.recv_timeout(self.due.saturating_duration_since(Instant::now())) {
            Ok(item) => {
                self.lull = Lull::Brief;
                Some(Ok(item))
            }
            Err(RecvTimeoutError::Timeout) => {
                self.due = Instant::now() + PATIENCE;
                Some(Err(std::mem::replace(&mut self.lull, Lull::Silence)))
            }
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }
}

/// A thread of its own does the reading, so that silence can be noticed.
struct Waiting<Idle> {
    /// An empty one marks the present end of a file.
    chunks: Beat<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    /// Says whether to wait on.
    idle: Idle,
}

impl<Idle: FnMut(Lull) -> bool> Read for Waiting<Idle> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let goes_on = match self.chunks.receive() {
                None => return Ok(0),
                Some(Err(lull)) => (self.idle)(lull),
                Some(Ok(Ok(end))) if end.is_empty() => {
                    let is_whole = self.current.get_ref().last().is_none_or(|last| *last == b'\n');
                    (self.idle)(if is_whole { Lull::End } else { Lull::Silence })
                }
                Some(Ok(chunk)) => {
                    self.current = Cursor::new(chunk?);
                    true
                }
            };
            if !goes_on {
                return Err(io::Error::other("the monitor has stopped"));
            }
        }
        self.current.read(buffer)
    }
}

/// `-` is standard input. `idle` is called now and then while nothing comes. The flag says whether that can happen.
pub fn open<'i>(
    path: &Path,
    follow: bool,
    idle: impl FnMut(Lull) -> bool + 'i,
) -> Result<(Box<dyn Read + 'i>, bool), Error> {
    let failed = |error: io::Error| Error::in_file(path, format_args!("cannot read it: {error}"));
    if path.is_dir() {
        return Err(Error::in_file(path, "this is a folder; monitor each log in it on its own"));
    }
    let file = (path != Path::new("-")).then(|| std::fs::File::open(path)).transpose().map_err(failed)?;
    let is_regular = file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|own| own.is_file()));
    let mut source: Box<dyn Read + Send> = match file {
        Some(file) if is_regular && !follow => return Ok((Box::new(file), false)),
        Some(file) if is_regular => Box::new(Growing::new(path.into(), file)),
        Some(file) => Box::new(file),
        None => Box::new(io::stdin()),
    };
    let (sender, chunks) = sync_channel(16);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let chunk = match source.read(&mut buffer) {
                Ok(0) if !is_regular => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                outcome => outcome.map(|count| buffer[..count].to_vec()),
            };
            let is_empty = chunk.as_ref().is_ok_and(Vec::is_empty);
            if sender.send(chunk).is_err() {
                break;
            }
            if is_empty {
                std::thread::sleep(2 * PATIENCE);
            }
        }
    });
    Ok((Box::new(Waiting { chunks: Beat::new(chunks), current: Cursor::default(), idle }), true))
}
