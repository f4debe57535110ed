//! A log that may make its reader wait: a pipe, or a file that is still being written.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use crate::Error;

pub const PATIENCE: Duration = Duration::from_millis(50);

/// A thread of its own does the reading, so that silence can be noticed.
struct Waiting<Idle> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    /// Says whether to wait on.
    idle: Idle,
}

impl<Idle: FnMut() -> bool> Read for Waiting<Idle> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.recv_timeout(PATIENCE) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) if (self.idle)() => {}
                Err(RecvTimeoutError::Timeout) => return Err(io::Error::other("the monitor has stopped")),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
        self.current.read(buffer)
    }
}

/// `-` is standard input. `idle` is called now and then while nothing comes.
pub fn open<'i>(
    path: &Path,
    follow: bool,
    idle: impl FnMut() -> bool + 'i,
) -> Result<Box<dyn Read + 'i>, Error> {
    let failed = |error: io::Error| Error::in_file(path, format_args!("cannot read it: {error}"));
    if path.is_dir() {
        return Err(Error::in_file(path, "this is a folder; monitor each log in it on its own"));
    }
    let file = (path != Path::new("-")).then(|| std::fs::File::open(path)).transpose().map_err(failed)?;
    let is_regular = file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|own| own.is_file()));
    let mut source: Box<dyn Read + Send> = match file {
        Some(file) if is_regular && !follow => return Ok(Box::new(file)),
        Some(file) => Box::new(file),
        None => Box::new(io::stdin()),
    };
    let ((sender, chunks), path) = (sync_channel(16), path.to_owned());
    std::thread::spawn(move || {
        let (mut buffer, mut length) = (vec![0; 1 << 16], 0);
        loop {
            let chunk = match source.read(&mut buffer) {
                Ok(0) if !is_regular => break,
                Ok(0) if path.metadata().is_ok_and(|now| now.len() < length) => {
                    Err(io::Error::other("the file has been cut short or replaced"))
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                outcome => outcome.map(|count| buffer[..count].to_vec()),
            };
            length += chunk.as_ref().map_or(0, |bytes| bytes.len() as u64);
            let is_empty = chunk.as_ref().is_ok_and(Vec::is_empty);
            if is_empty {
                std::thread::sleep(2 * PATIENCE);
            }
            if sender.send(chunk).is_err() {
                break;
            }
        }
    });
    Ok(Box::new(Waiting { chunks, current: Cursor::default(), idle }))
}
