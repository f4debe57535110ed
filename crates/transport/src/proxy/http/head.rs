//! The head of an HTTP/1.1 message: what it says, and where its body ends (RFC 9112, section 6).

use std::io;
use std::mem::MaybeUninit;

use httparse::{Header, ParserConfig};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MAX_HEAD_BYTES: usize = 256 << 10;
const MOST_FIELDS: usize = 128;

/// They hold for one connection, as do those that `Connection` names.
const HOP_FIELDS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    NoBody,
    Length(u64),
    Chunks,
    UntilClosed,
}

pub struct Fields<'a>(Vec<Header<'a>>);

pub struct Head<'a, Line> {
    pub line: Line,
    /// Only those for the far end, so that the judge goes by nothing that the receiver lacks.
    pub fields: Fields<'a>,
    pub framing: Framing,
    /// Whether it is HTTP/1.0, which has neither chunks nor interim responses.
    pub is_old: bool,
    /// Whether its sender will close the connection after this exchange.
    pub is_last: bool,
}

pub struct RequestLine<'a> {
    pub method: &'a str,
    pub target: &'a str,
}

pub struct StatusLine<'a> {
    pub status: u16,
    pub reason: &'a str,
}

pub type Request<'a> = Head<'a, RequestLine<'a>>;
pub type Response<'a> = Head<'a, StatusLine<'a>>;

pub fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

pub fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the connection has closed before the end of the message")
}

/// Adds one, and says whether it is empty.
pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin), lines: &mut Vec<u8>) -> io::Result<bool> {
    let start = lines.len();
    input.take((MAX_HEAD_BYTES - start) as u64).read_until(b'\n', lines).await?;
    match &lines[start..] {
        b"\r\n" | b"\n" => Ok(true),
        [.., b'\n'] => Ok(false),
        _ if lines.len() == MAX_HEAD_BYTES => Err(invalid("its header is larger than the limit of 256 KiB")),
        _ => Err(cut_off()),
    }
}

pub async fn read_head(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    // Another protocol may never send the end of a line.
    if input.fill_buf().await?.first().is_some_and(|own| !own.is_ascii_graphic() && !b"\r\n".contains(own)) {
        return Err(invalid("it is not plain HTTP"));
    }
    let mut lines = Vec::with_capacity(1024);
    while read_line(input, &mut lines).await? {}
    while !read_line(input, &mut lines).await? {}
    Ok(lines)
}

/// Interim responses are skipped.
pub async fn read_final_head(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    loop {
        let head = read_head(input).await?;
        let status = head.split(u8::is_ascii_whitespace).filter(|own| !own.is_empty()).nth(1);
        if !status.is_some_and(|own| own.starts_with(b"1") && own != b"101") {
            return Ok(head);
        }
    }
}

impl<'a> Fields<'a> {
    fn all(&self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |own| own.name.eq_ignore_ascii_case(name)).map(|own| own.value)
    }

    pub fn first(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.all(name).next()?).ok()
    }

    pub fn items(&self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.all(name).flat_map(|own| own.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
    }

    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.items(name).any(|own| own.eq_ignore_ascii_case(item.as_bytes()))
    }

    pub fn except(&self, names: &[&'static str]) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let passes = |own: &&Header| !names.iter().any(|name| name.eq_ignore_ascii_case(own.name));
        self.0.iter().filter(passes).map(|own| (own.name, own.value))
    }

    /// Whatever two readers could take differently is refused.
    fn framing(&self, is_old: bool, unstated: Framing) -> io::Result<Framing> {
        let (mut codings, mut lengths) = (self.items("transfer-encoding"), self.items("content-length"));
        match (codings.next(), lengths.next()) {
            (None, None) => Ok(unstated),
            (None, Some(digits)) => Some(digits)
                .filter(|own| own.iter().all(u8::is_ascii_digit) && lengths.all(|other| other == *own))
                .and_then(|own| str::from_utf8(own).ok()?.parse().ok())
                .map(Framing::Length)
                .ok_or_else(|| invalid("its Content-Length is not one number")),
            (Some(_), Some(_)) => Err(invalid("it has both a Content-Length and a Transfer-Encoding")),
            (Some(own), None)
                if own.eq_ignore_ascii_case(b"chunked") && codings.next().is_none() && !is_old =>
            {
                Ok(Framing::Chunks)
            }
            (Some(_), None) => {
                Err(invalid("the only Transfer-Encoding that is known is `chunked`, in HTTP/1.1"))
            }
        }
    }
}

impl<'a, Line> Head<'a, Line> {
    fn new(line: Line, mut fields: Fields<'a>, framing: Framing, is_old: bool) -> Self {
        let is_last = is_old || framing == Framing::UntilClosed || fields.lists("connection", "close");
        let hops =
            Vec::from_iter(HOP_FIELDS.map(str::as_bytes).into_iter().chain(fields.items("connection")));
        fields.0.retain(|own| !hops.iter().any(|hop| hop.eq_ignore_ascii_case(own.name.as_bytes())));
        Self { line, fields, framing, is_old, is_last }
    }
}

fn whole(parsed: httparse::Result<usize>) -> io::Result<()> {
    parsed.map_err(invalid)?.is_complete().then_some(()).ok_or_else(cut_off)
}

impl<'a> Request<'a> {
    pub fn parse(bytes: &'a [u8]) -> io::Result<Self> {
        let (mut room, mut head) = ([MaybeUninit::uninit(); MOST_FIELDS], httparse::Request::new(&mut []));
        whole(head.parse_with_uninit_headers(bytes, &mut room))?;
        let (fields, is_old) = (Fields(head.headers.to_vec()), head.version == Some(0));
        let (method, target) = head.method.zip(head.path).unwrap_or_default();
        let framing = fields.framing(is_old, Framing::NoBody)?;
        Ok(Self::new(RequestLine { method, target }, fields, framing, is_old))
    }
}

impl<'a> Response<'a> {
    pub fn parse(bytes: &'a [u8], method: &str) -> io::Result<Self> {
        let (mut room, mut head) = ([MaybeUninit::uninit(); MOST_FIELDS], httparse::Response::new(&mut []));
        whole(ParserConfig::default().parse_response_with_uninit_headers(&mut head, bytes, &mut room))?;
        let (fields, is_old) = (Fields(head.headers.to_vec()), head.version == Some(0));
        let (status, reason) = head.code.zip(head.reason).unwrap_or_default();
        let framing = match status {
            ..200 => return Err(invalid(format_args!("its status is {status}"))),
            204 | 304 => Framing::NoBody,
            _ if method == "HEAD" => Framing::NoBody,
            _ => fields.framing(is_old, Framing::UntilClosed)?,
        };
        Ok(Self::new(StatusLine { status, reason }, fields, framing, is_old))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_one_hop_are_stopped_in_any_letter_case() {
        let head = "GET / HTTP/1.1\r\nConnection: close, X-Hop\r\naccept: a\r\nconnection: x-2\r\nx-hop: 1\r\n\
                    Accept: b\r\nX-2:\r\nTE: x\r\nHOST: h\r\nx-other: 1\r\n\r\n";
        let request = Request::parse(head.as_bytes()).unwrap();
        let passing = Vec::from_iter(request.fields.except(&["host"]));
        assert_eq!(passing, [("accept", &b"a"[..]), ("Accept", b"b"), ("x-other", b"1")]);
        assert!(request.is_last);
    }
}
