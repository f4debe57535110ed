//! A file that is still being written, and may be rotated or written anew meanwhile.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// So much of what has been read must still be there.
const COMPARED_BYTES: usize = 4096;

pub struct Growing {
    path: PathBuf,
    file: File,
    length: u64,
    tail: Vec<u8>,
    is_at_end: bool,
}

impl Growing {
    pub fn new(path: PathBuf, file: File) -> Self {
        Self { path, file, length: 0, tail: Vec::new(), is_at_end: false }
    }

    /// Leaves the file just after what has been read.
    fn confirm(&self, mut file: &File) -> io::Result<()> {
        let mut found = Vec::new();
        file.seek(SeekFrom::Start(self.length - self.tail.len() as u64))?;
        file.take(self.tail.len() as u64).read_to_end(&mut found)?;
        if found == self.tail {
            Ok(())
        } else {
            Err(io::Error::other("the file has been cut short or replaced"))
        }
    }
}

impl Read for Growing {
    /// It gives nothing at the end, and may give more later. Only then does it turn to the file that has the name now.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_at_end {
            self.confirm(&self.file)?;
        }
        let count = self.file.read(buffer)?;
        if count == 0
            && let Ok(named) = File::open(&self.path)
        {
            self.confirm(&named)?;
            self.file = named;
        }
        (self.length, self.is_at_end) = (self.length + count as u64, count < buffer.len());
        self.tail.extend(&buffer[count.saturating_sub(COMPARED_BYTES)..count]);
        self.tail.drain(..self.tail.len().saturating_sub(COMPARED_BYTES));
        Ok(count)
    }
}
