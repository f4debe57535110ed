//! Serves one client's connection, a request at a time.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::time::Duration;

use hyper::StatusCode;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::body::{Incoming, Outgoing};
use super::head::{Framing, Request, read_head};

/// For a request's head, and again for its body.
const PATIENCE: Duration = Duration::from_secs(120);
const LINGERING: Duration = Duration::from_secs(5);

/// Why the upstream's response does not go on.
pub enum Stop {
    Answer {
        status: StatusCode,
        kind: &'static str,
        text: String,
    },
    /// Nothing more can be said on this connection.
    Lost,
}

impl Stop {
    pub fn error_of_protocol(text: String) -> Self {
        Self::Answer { status: StatusCode::OK, kind: "application/json", text }
    }

    pub fn refusal(status: StatusCode, why: impl ToString) -> Self {
        Self::Answer { status, kind: "text/plain; charset=utf-8", text: why.to_string() + "\n" }
    }
}

/// One timer for a whole connection. Putting it off costs far less than setting a new one.
pub struct Patience(Pin<Box<Sleep>>);

impl Patience {
    fn new() -> Self {
        Self(Box::pin(sleep(PATIENCE)))
    }

    pub async fn limit<T>(&mut self, reading: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        self.0.as_mut().reset(Instant::now() + PATIENCE);
        tokio::select! {
            biased;
            read = reading => read,
            () = &mut self.0 => Err(io::Error::new(ErrorKind::TimedOut, "it has not come within two minutes")),
        }
    }
}

pub struct Responder<'a> {
    pub output: WriteHalf<'a>,
    /// Whether the connection closes after this response.
    is_last: bool,
    is_old: bool,
    is_for_head: bool,
}

impl Responder<'_> {
    pub fn end_head(&self, response: &mut Outgoing, framing: Framing) {
        if self.is_last {
            response.field("connection", "close");
        }
        response.end_head(match framing {
            _ if self.is_for_head => Framing::NoBody,
            Framing::Chunks if self.is_old => Framing::UntilClosed,
            _ => framing,
        });
    }

    async fn stop(&mut self, stop: Stop) {
        let Stop::Answer { status, kind, text } = stop else { return self.is_last = true };
        let reason = status.canonical_reason().unwrap_or_default();
        let mut response = Outgoing::new(["HTTP/1.1", status.as_str(), reason]);
        response.date();
        response.field("content-type", kind);
        self.end_head(&mut response, Framing::Length(text.len() as u64));
        response.add(text.as_bytes(), true);
        self.is_last |= response.flush(&mut self.output).await.is_err();
    }
}

pub struct Client<'a, 'stream> {
    pub request: Request<'a>,
    pub body: Incoming<'a, BufReader<ReadHalf<'stream>>>,
    pub responder: &'a mut Responder<'stream>,
    pub patience: &'a mut Patience,
}

impl Client<'_, '_> {
    pub async fn invite_body(&mut self) -> Result<(), Stop> {
        if self.request.is_old || !self.request.fields.lists("expect", "100-continue") {
            return Ok(());
        }
        self.responder.output.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await.map_err(|_| Stop::Lost)
    }

    /// Behind a body that is left unread, the next request cannot be found.
    pub fn close_if_unread(&mut self) {
        self.responder.is_last |= !self.body.is_ended;
    }
}

pub trait Service: Send + Sync + 'static {
    /// It writes a whole response, or says why not.
    fn answer(&self, client: &mut Client) -> impl Future<Output = Result<(), Stop>> + Send;
}

async fn answer_next<'stream>(
    input: &mut BufReader<ReadHalf<'stream>>,
    responder: &mut Responder<'stream>,
    patience: &mut Patience,
    service: &impl Service,
) -> Result<(), Stop> {
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::InvalidData => {
            Stop::refusal(StatusCode::BAD_REQUEST, format_args!("the request cannot be read: {error}"))
        }
        _ => Stop::Lost,
    };
    (responder.is_last, responder.is_for_head) = (true, false);
    let head = patience.limit(read_head(input)).await.map_err(unreadable)?;
    let request = Request::parse(&head).map_err(unreadable)?;
    (responder.is_last, responder.is_old) = (request.is_last, request.is_old);
    responder.is_for_head = request.line.method == "HEAD";
    let mut client = Client { body: Incoming::new(input, request.framing), request, responder, patience };
    let outcome = service.answer(&mut client).await;
    client.close_if_unread();
    outcome
}

pub async fn serve(mut stream: TcpStream, service: &impl Service) {
    let (input, output) = stream.split();
    let (mut input, mut patience) = (BufReader::new(input), Patience::new());
    let mut responder = Responder { output, is_last: false, is_old: false, is_for_head: false };
    while !responder.is_last {
        if let Err(stop) = answer_next(&mut input, &mut responder, &mut patience, service).await {
            responder.stop(stop).await;
        }
    }
    // Closing with something unread would reset the connection, and the client could lose the response.
    let _it_may_have_left = responder.output.shutdown().await;
    let _it_is_over = timeout(LINGERING, tokio::io::copy_buf(&mut input, &mut tokio::io::sink())).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_read_has_two_minutes_of_its_own() {
        let mut patience = Patience::new();
        let taking = |seconds| async move {
            sleep(Duration::from_secs(seconds)).await;
            Ok(())
        };
        for (seconds, is_in_time) in [(119, true), (119, true), (121, false), (119, true)] {
            let failure = patience.limit(taking(seconds)).await.err().map(|error| error.kind());
            assert_eq!(failure, (!is_in_time).then_some(ErrorKind::TimedOut));
        }
        // An answer may take longer than that, and the next request may still come.
        sleep(10 * PATIENCE).await;
        assert!(patience.limit(taking(119)).await.is_ok());
    }
}
