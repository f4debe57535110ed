//! One connection to the upstream, which is read and written at once.

use std::io::ErrorKind;
use std::mem::MaybeUninit;

use futures_util::FutureExt;
use hyper_rustls::MaybeHttpsStream;
use hyper_util::rt::TokioIo;
use socket2::SockRef;
use tokio::io::{AsyncBufReadExt, BufReader, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::unconstrained;
use tokio_util::either::Either::{self, Left as Plain, Right as Encrypted};

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

pub struct Link {
    pub input: BufReader<Either<OwnedReadHalf, ReadHalf<TokioIo<Stream>>>>,
    pub output: Either<OwnedWriteHalf, WriteHalf<TokioIo<Stream>>>,
}

impl Link {
    pub fn new(stream: Stream) -> Self {
        if let MaybeHttpsStream::Http(plain) = stream {
            let (input, output) = plain.into_inner().into_split();
            return Self { input: BufReader::new(Plain(input)), output: Plain(output) };
        }
        let (input, output) = tokio::io::split(TokioIo::new(stream));
        Self { input: BufReader::new(Encrypted(input)), output: Encrypted(output) }
    }

    /// Whether the server has neither closed it nor said what nobody asked.
    pub fn is_silent(&mut self) -> bool {
        match self.input.get_ref() {
            // The thread that waits for the link may not have heard yet, so the system is asked.
            Plain(input) => {
                let next = SockRef::from(input.as_ref()).peek(&mut [MaybeUninit::uninit()]);
                self.input.buffer().is_empty() && next.is_err_and(|why| why.kind() == ErrorKind::WouldBlock)
            }
            // Only TLS can tell its own records from the server's words, so the clients' thread must be the one that
            // waits for this link. A task that has used up its turn would be told that any link is silent.
            Encrypted(_) => unconstrained(self.input.fill_buf()).now_or_never().is_none(),
        }
    }
}
