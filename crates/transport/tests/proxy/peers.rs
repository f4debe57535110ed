//! The proxy with a judge that passes all, and clients and servers for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use colloquy_transport::proxy::{Court, HttpProxy, Judge, Passage, Ruling, Side, Sight};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

const PATIENCE: Duration = Duration::from_secs(30);

fn on_tokio<T, Task: Future<Output = T>>(
    stream: TcpStream,
    task: impl FnOnce(TokioIo<tokio::net::TcpStream>) -> Task,
) -> T {
    stream.set_nonblocking(true).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { task(TokioIo::new(stream.try_into().unwrap())).await })
}

/// Each connection has a thread.
fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(stream));
        }
    });
    address
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn request_on(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_nodelay(true)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// Hyper's client sends these methods and bodies, all on one connection.
pub fn ask(address: SocketAddr, requests: &[(&str, &str)]) -> Vec<Response<String>> {
    on_tokio(request_on(address, ""), |stream| async {
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        let (_task, mut responses) = (tokio::spawn(connection), Vec::new());
        for (method, body) in requests {
            let request = Request::builder().method(*method).header("host", "localhost");
            sender.ready().await.unwrap();
            let response = sender.send_request(request.body(body.to_string()).unwrap());
            let (head, body) = tokio::time::timeout(PATIENCE, response).await.unwrap().unwrap().into_parts();
            responses.push(Response::from_parts(head, text(&body.collect().await.unwrap().to_bytes())));
        }
        responses
    })
}

/// Hyper's server, which notes each body that it gets whole.
pub struct Echo {
    pub address: SocketAddr,
    seen: Arc<(Mutex<Vec<String>>, AtomicUsize)>,
}

impl Echo {
    pub fn start() -> Self {
        let seen = Arc::<(Mutex<Vec<String>>, AtomicUsize)>::default();
        let own = seen.clone();
        let address = listen(move |stream| {
            own.1.fetch_add(1, SeqCst);
            let service = hyper::service::service_fn(|request: Request<Incoming>| async {
                let body = request.into_body().collect().await?.to_bytes();
                own.0.lock().unwrap().extend((!body.is_empty()).then(|| text(&body)));
                hyper::Result::Ok(Response::new(Full::new(Bytes::from("ok"))))
            });
            _ = on_tokio(stream, |own| {
                hyper::server::conn::http1::Builder::new().serve_connection(own, service)
            });
        });
        Self { address, seen }
    }

    /// Since the last call.
    pub fn bodies(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.0.lock().unwrap())
    }

    pub fn connections(&self) -> usize {
        self.seen.1.load(SeqCst)
    }
}

/// It answers each head with the next text, in which `<origin>` is its address. It reads the body first, or at `<read>`.
/// At a last `<close>` it closes, and at a last `<deaf>` it stays without reading any more.
pub struct Script {
    pub address: SocketAddr,
    closes: mpsc::Receiver<()>,
}

impl Script {
    pub fn start(responses: impl IntoIterator<Item = String>) -> Self {
        let responses = Arc::new(Mutex::new(Vec::from_iter(responses).into_iter()));
        let (closed, closes) = mpsc::channel();
        let address = listen(move |stream| {
            let (origin, mut input) =
                (format!("http://{}", stream.local_addr().unwrap()), BufReader::new(stream));
            loop {
                let head = Vec::from_iter(
                    input.by_ref().lines().map_while(Result::ok).take_while(|own| !own.is_empty()),
                );
                let Some(response) = head.first().and_then(|_| responses.lock().unwrap().next()) else {
                    break;
                };
                let length = head.iter().find_map(|own| own.strip_prefix("content-length: ")?.parse().ok());
                let bytes =
                    response.replace("<origin>", &origin).replace("<close>", "").replace("<deaf>", "");
                let (before, after) = bytes.split_once("<read>").unwrap_or(("", &bytes));
                input.get_mut().write_all(before.as_bytes()).unwrap();
                if !response.ends_with("<deaf>") {
                    input.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
                }
                input.get_mut().write_all(after.as_bytes()).unwrap();
                match response.rsplit('<').next() {
                    Some("close>") => break,
                    Some("deaf>") => thread::sleep(2 * PATIENCE),
                    _ => {}
                }
            }
            drop(input);
            _ = closed.send(());
        });
        Self { address, closes }
    }

    pub fn wait_for_close(&self) {
        self.closes.recv_timeout(PATIENCE).unwrap();
    }
}

struct Clerk(Vec<Passage>);

impl Judge for Clerk {
    fn rule(&mut self, passage: Passage) -> Ruling {
        self.0.push(passage);
        Ruling::Pass
    }

    fn book(&mut self) {}
}

pub struct Guard {
    pub address: SocketAddr,
    court: Court<Clerk>,
    _proxy: HttpProxy,
}

impl Guard {
    pub fn before(upstream: SocketAddr, waits: bool) -> Self {
        let court = Court::open(Clerk(Vec::new()), waits, 8 << 20);
        let proxy = HttpProxy::new(court.public()).unwrap();
        let address = proxy.relay(([127, 0, 0, 1], 0).into(), &format!("http://{upstream}")).unwrap();
        Self { address, court, _proxy: proxy }
    }

    /// Gives all that comes back until the connection closes.
    pub fn send(&self, text: &str) -> String {
        std::io::read_to_string(request_on(self.address, text)).unwrap()
    }

    pub fn send_in_pieces(&self, mut text: &str, chance: &mut fastrand::Rng) -> String {
        let mut stream = request_on(self.address, "");
        while !text.is_empty() {
            let (most, piece) = ([3, 40, 20_000][chance.usize(..3)], &mut "");
            (*piece, text) = text.split_at(chance.usize(1..=most.min(text.len())));
            stream.write_all(piece.as_bytes()).unwrap();
            thread::sleep(Duration::from_micros(100));
        }
        std::io::read_to_string(stream).unwrap()
    }

    /// Those from one side, since the last call for it.
    pub fn messages(&self, from: Side) -> Vec<String> {
        let message =
            |own: Passage| if let Sight::Message(bytes) = own.sight { Some(text(&bytes)) } else { None };
        self.court.sit(|clerk| clerk.0.extract_if(.., |own| own.from == from).filter_map(message).collect())
    }

    pub fn last_headers(&self) -> Vec<(&'static str, String)> {
        self.court.sit(|clerk| clerk.0.last().unwrap().exchange.as_ref().unwrap().headers.clone())
    }
}
