//! Reads gzip, but not without end: a small file can unpack to more than anybody would wait for.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

const MOST_BYTES_IN_VAIN: usize = 64 << 20;

pub struct Unpacked<'u, Packed> {
    pub decoder: flate2::bufread::MultiGzDecoder<Packed>,
    /// The bytes since the last event. Whoever finds one sets this to zero.
    pub in_vain: &'u Cell<usize>,
}

impl<Packed: BufRead> Read for Unpacked<'_, Packed> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_vain.get() > MOST_BYTES_IN_VAIN {
            return Err(io::Error::other(
                "it unpacks to more than the limit of 64 MiB with no event; if that is meant, unpack it first",
            ));
        }
        self.decoder.read(buffer).inspect(|length| self.in_vain.update(|bytes| bytes + length))
    }
}
