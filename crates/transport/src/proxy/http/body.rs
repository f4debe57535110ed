//! Takes a body out of its framing, and puts it into the proxy's own. So the receiver gets the bytes that the judge saw.

use std::io;
use std::time::SystemTime;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};

use super::head::{Framing, cut_off, invalid, read_line};
use crate::web::MAX_MESSAGE_BYTES;

pub struct Incoming<'a, Input> {
    input: &'a mut Input,
    pub framing: Framing,
    /// Of the body, or of its current chunk.
    left: u64,
    has_had_chunk: bool,
    pub is_ended: bool,
}

impl<'a, Input: AsyncBufRead + Unpin> Incoming<'a, Input> {
    pub fn new(input: &'a mut Input, framing: Framing) -> Self {
        let left = match framing {
            Framing::NoBody | Framing::Chunks => 0,
            Framing::Length(length) => length,
            Framing::UntilClosed => u64::MAX,
        };
        Self { input, framing, left, has_had_chunk: false, is_ended: left == 0 && framing != Framing::Chunks }
    }

    async fn start_chunk(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_had_chunk, true) && !read_line(self.input, &mut Vec::new()).await?
        {
            return Err(invalid("a chunk is longer than it says"));
        }
        let mut lines = Vec::new();
        read_line(self.input, &mut lines).await?;
        self.left = match httparse::parse_chunk_size(&lines) {
            Ok(httparse::Status::Complete((_, size))) if lines[0].is_ascii_hexdigit() => size,
            _ => return Err(invalid("a chunk has no size")),
        };
        while self.left == 0 && !self.is_ended {
            self.is_ended = read_line(self.input, &mut lines).await?;
        }
        Ok(())
    }

    /// Adds what comes next, which is nothing only at the end.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        if self.left == 0 && !self.is_ended {
            self.start_chunk().await?;
        }
        if self.is_ended {
            return Ok(());
        }
        let at_hand = self.input.fill_buf().await?;
        let count = self.left.min(at_hand.len() as u64) as usize;
        if count == 0 && self.framing != Framing::UntilClosed {
            return Err(cut_off());
        }
        bytes.extend_from_slice(&at_hand[..count]);
        self.input.consume(count);
        self.left -= count as u64;
        self.is_ended = count == 0 || self.left == 0 && self.framing != Framing::Chunks;
        Ok(())
    }

    /// All of it, or else more than a message may have.
    pub async fn gather(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while !self.is_ended && bytes.len() <= MAX_MESSAGE_BYTES {
            self.read(&mut bytes).await?;
        }
        Ok(bytes)
    }

    /// How to pass it on, after so much has been taken.
    pub fn onward_framing(&self, taken: &[u8]) -> Framing {
        match self.framing {
            Framing::NoBody => Framing::NoBody,
            _ if self.is_ended => Framing::Length(taken.len() as u64),
            stated @ Framing::Length(_) => stated,
            _ => Framing::Chunks,
        }
    }

    /// Waits until its sender closes the connection. That goes unseen behind bytes that are still unread.
    pub async fn sender_leaves(&mut self) {
        if self.input.fill_buf().await.is_ok_and(|more| !more.is_empty()) {
            std::future::pending().await
        }
    }
}

/// Which end has failed.
pub enum Break {
    Sender(io::Error),
    Receiver,
}

/// What is still to be written of a message.
pub struct Outgoing {
    bytes: Vec<u8>,
    framing: Framing,
}

impl Outgoing {
    pub fn new(first_line: [&str; 3]) -> Self {
        let mut bytes = Vec::with_capacity(1024);
        for (part, end) in first_line.into_iter().zip([" ", " ", "\r\n"]) {
            bytes.extend(part.bytes().chain(end.bytes()));
        }
        Self { bytes, framing: Framing::NoBody }
    }

    pub fn field(&mut self, name: &str, value: impl AsRef<[u8]>) {
        for part in [name.as_bytes(), b": ", value.as_ref(), b"\r\n"] {
            self.bytes.extend_from_slice(part);
        }
    }

    pub fn date(&mut self) {
        self.field("date", httpdate::fmt_http_date(SystemTime::now()));
    }

    pub fn end_head(&mut self, framing: Framing) {
        match framing {
            Framing::Length(length) => self.field("content-length", length.to_string()),
            Framing::Chunks => self.field("transfer-encoding", "chunked"),
            Framing::NoBody | Framing::UntilClosed => {}
        }
        self.bytes.extend_from_slice(b"\r\n");
        self.framing = framing;
    }

    pub fn add(&mut self, piece: &[u8], is_last: bool) {
        let is_chunked = self.framing == Framing::Chunks;
        if is_chunked && !piece.is_empty() {
            let size = format!("{:x}\r\n", piece.len());
            [size.as_bytes(), piece, b"\r\n"].into_iter().for_each(|part| self.bytes.extend_from_slice(part));
        } else if self.framing != Framing::NoBody {
            self.bytes.extend_from_slice(piece);
        }
        if is_chunked && is_last {
            self.bytes.extend_from_slice(b"0\r\n\r\n");
        }
    }

    pub async fn flush(&mut self, output: &mut (impl AsyncWrite + Unpin)) -> Result<(), Break> {
        output.write_all(&self.bytes).await.map_err(|_| Break::Receiver)?;
        self.bytes.clear();
        output.flush().await.map_err(|_| Break::Receiver)
    }

    /// Sends what has been taken of a body, and then the rest as it comes.
    pub async fn send(
        &mut self,
        mut taken: Vec<u8>,
        body: &mut Incoming<'_, impl AsyncBufRead + Unpin>,
        output: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Break> {
        loop {
            self.add(&taken, body.is_ended);
            self.flush(output).await?;
            if body.is_ended {
                return Ok(());
            }
            taken.clear();
            body.read(&mut taken).await.map_err(Break::Sender)?;
        }
    }
}
