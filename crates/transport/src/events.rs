//! Cuts a stream of server-sent events into its events, and keeps each one's bytes as they are.

use hyper::body::Bytes;

#[derive(Default)]
pub struct Splitter {
    pub buffer: Vec<u8>,
    /// How much of the buffer has been looked at.
    scanned: usize,
    is_within_line: bool,
    is_after_return: bool,
}

impl Splitter {
    /// All up to the next empty line. A line ends with CR, LF or both.
    pub fn next_event(&mut self) -> Option<Bytes> {
        while let Some(&byte) = self.buffer.get(self.scanned) {
            self.scanned += 1;
            if std::mem::replace(&mut self.is_after_return, byte == b'\r') && byte == b'\n' {
                if self.scanned == 1 && !self.is_within_line {
                    return Some(self.scanned_part());
                }
            } else if !std::mem::replace(&mut self.is_within_line, !matches!(byte, b'\r' | b'\n'))
                && !self.is_within_line
            {
                if self.is_after_return && self.buffer.get(self.scanned) == Some(&b'\n') {
                    (self.scanned, self.is_after_return) = (self.scanned + 1, false);
                }
                return Some(self.scanned_part());
            }
        }
        None
    }

    pub fn scanned_part(&mut self) -> Bytes {
        self.buffer.drain(..std::mem::take(&mut self.scanned)).collect()
    }
}

fn lines(event: &[u8]) -> impl Iterator<Item = &[u8]> {
    event.strip_prefix("\u{feff}".as_bytes()).unwrap_or(event).split(|byte| matches!(byte, b'\r' | b'\n'))
}

/// Its `data` lines, joined. `None` if they are empty.
pub fn data(event: &[u8]) -> Option<Vec<u8>> {
    let parts: Vec<&[u8]> = lines(event)
        .filter_map(|line| line.strip_prefix(b"data:"))
        .map(|own| own.strip_prefix(b" ").unwrap_or(own))
        .collect();
    Some(parts.join(&b'\n')).filter(|all| !all.trim_ascii().is_empty())
}

/// Its data; or all of it if it has other text than fields and comments, which a client may read as JSON whatever its type.
pub fn message(event: &[u8]) -> Option<Vec<u8>> {
    let is_field = |line: &[u8]| {
        let mut name = line.trim_ascii().iter().take_while(|byte| **byte != b':');
        name.all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
    };
    data(event).or_else(|| (!lines(event).all(is_field)).then(|| event.to_vec()))
}

/// Some clients look for the type anywhere in the header.
pub fn is_stream(content_type: &[u8]) -> bool {
    String::from_utf8_lossy(content_type).to_ascii_lowercase().contains("text/event-stream")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_stream_is_cut() {
        for end in ["\n", "\r\n", "\r"] {
            let stream = ": hello\n\nevent: message\ndata: {\ndata:}\n\ndata: 2\n\n".replace('\n', end);
            for size in 1..=stream.len() {
                let (mut splitter, mut events) = (Splitter::default(), Vec::new());
                for chunk in stream.as_bytes().chunks(size) {
                    splitter.buffer.extend(chunk);
                    events.extend(std::iter::from_fn(|| splitter.next_event()));
                }
                assert_eq!(events.concat(), stream.as_bytes());
                assert_eq!(Vec::from_iter(events.iter().filter_map(|own| data(own))), [&b"{\n}"[..], b"2"]);
            }
        }
    }
}
