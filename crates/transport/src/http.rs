//! HTTP as FIPA's transport uses it: each POST carries one message, and its status says whether that was taken.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE, HOST};
use hyper::{Method, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};

use crate::background::{Background, within};

const MAX_BODY_BYTES: usize = 1 << 20;

/// Further ones wait their turn, in either direction.
const MOST_CONNECTIONS: usize = 256;

const PATIENCE_SECONDS: u64 = 30;

pub struct Request {
    pub peer: SocketAddr,
    pub content_type: String,
    pub body: Vec<u8>,
    pub receipt: Receipt,
}

/// The sender waits for this. If it is dropped, the sender is told to try again.
pub struct Receipt(oneshot::Sender<Result<(), String>>);

pub struct Post {
    pub number: u64,
    /// They are tried in this order.
    pub addresses: Vec<String>,
    pub content_type: String,
    pub body: String,
    /// After this, it is not tried again.
    pub until: Instant,
}

pub enum News {
    Request(Request),
    /// A request that was turned away unread, with the reason.
    Refused(SocketAddr, String),
    /// A post has failed for the first time, and will be tried again.
    Delayed(u64, String),
    Posted(u64, Result<(), String>),
}

type Tell = Arc<dyn Fn(News) + Send + Sync>;

/// By addresses, the posts that wait behind the one in hand.
type Lines = Arc<Mutex<HashMap<Vec<String>, VecDeque<Post>>>>;

pub struct Http {
    background: Background,
    pub address: SocketAddr,
    tell: Tell,
    lines: Lines,
    connections: Arc<Semaphore>,
}

impl Receipt {
    pub fn give(self, outcome: Result<(), String>) {
        let _the_sender_may_have_left = self.0.send(outcome);
    }
}

async fn take(
    request: hyper::Request<Incoming>,
    peer: SocketAddr,
    tell: &Tell,
) -> Result<(), (StatusCode, String)> {
    let refusal = |status, why: String| {
        tell(News::Refused(peer, why.clone()));
        (status, why)
    };
    let too_large = || refusal(StatusCode::PAYLOAD_TOO_LARGE, "it is larger than the limit of 1 MiB".into());
    let (head, body) = request.into_parts();
    if head.method != Method::POST {
        return Err(refusal(StatusCode::METHOD_NOT_ALLOWED, "a message comes by POST".into()));
    }
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let body = match tokio::time::timeout(
        Duration::from_secs(PATIENCE_SECONDS),
        Limited::new(body, MAX_BODY_BYTES).collect(),
    )
    .await
    {
        Ok(Ok(body)) => body.to_bytes().into(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        _ => return Err(refusal(StatusCode::BAD_REQUEST, "its body is cut off".into())),
    };
    let content_type =
        head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("").into();
    let (receipt, outcome) = oneshot::channel();
    tell(News::Request(Request { peer, content_type, body, receipt: Receipt(receipt) }));
    match outcome.await {
        Ok(outcome) => outcome.map_err(|why| (StatusCode::BAD_REQUEST, why)),
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "it cannot be taken now".into())),
    }
}

async fn serve(stream: TcpStream, peer: SocketAddr, tell: Tell) {
    let service = hyper::service::service_fn(|request| async {
        let (status, text) =
            take(request, peer, &tell).await.err().unwrap_or((StatusCode::OK, "200 OK".into()));
        let mut response = Response::new(Full::new(Bytes::from(text + "\r\n")));
        *response.status_mut() = status;
        let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (CACHE_CONTROL, "no-cache")];
        response
            .headers_mut()
            .extend(headers.map(|(name, value)| (name, hyper::header::HeaderValue::from_static(value))));
        Ok::<_, Infallible>(response)
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server
        .title_case_headers(true)
        .half_close(true)
        .timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(PATIENCE_SECONDS));
    if let Some(error) =
        server.serve_connection(TokioIo::new(stream), service).await.err().filter(hyper::Error::is_parse)
    {
        tell(News::Refused(peer, format!("it is not HTTP: {error}")));
    }
}

/// The URL, if it is one that can be posted to.
pub fn address(text: &str) -> Option<Uri> {
    text.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("http") && url.host().is_some())
}

async fn post_once(url: &Uri, post: &Post) -> Result<StatusCode, Box<dyn std::error::Error + Send + Sync>> {
    let (host, port) = (url.host().unwrap_or(""), url.port_u16().unwrap_or(80));
    let stream = TcpStream::connect((host.trim_matches(['[', ']']), port)).await?;
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    let request = hyper::Request::post(url)
        .header(CACHE_CONTROL, "no-cache")
        .header("Mime-Version", "1.0")
        .header(HOST, format!("{host}:{port}"))
        .header(CONTENT_TYPE, &post.content_type)
        .header(CONNECTION, "close")
        .body(Full::new(Bytes::from(post.body.clone())))?;
    // JADE's response has no length, so its body is not waited for.
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.status())
}

async fn deliver(post: &Post, connections: &Semaphore, tell: &Tell) -> Result<(), String> {
    let urls = Vec::from_iter(post.addresses.iter().filter_map(|text| address(text)));
    let mut why = String::from("it has no http:// address");
    for attempt in
        (0..).take_while(|attempt| !urls.is_empty() && (*attempt == 0 || Instant::now() < post.until))
    {
        if attempt == 1 {
            tell(News::Delayed(post.number, why.clone()));
        }
        if attempt > 0 {
            tokio::time::sleep(Duration::from_millis(100 << attempt.min(6))).await;
        }
        let _turn = connections.acquire().await;
        for url in &urls {
            match within(PATIENCE_SECONDS, post_once(url, post)).await {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) if !status.is_server_error() => return Err(format!("{url} answers {status}")),
                Ok(status) => why = format!("{url} answers {status}"),
                Err(error) => why = format!("{url}: {error}"),
            }
        }
    }
    Err(why)
}

impl Drop for Http {
    /// Tasks take turns, so those that have their receipts write their responses before this one ends.
    fn drop(&mut self) {
        let _the_thread_may_have_ended = self.background.wait(async {
            tokio::task::yield_now().await;
            Ok(())
        });
    }
}

impl Http {
    pub fn listen(address: SocketAddr, tell: impl Fn(News) + Send + Sync + 'static) -> Result<Self, String> {
        let (background, tell): (_, Tell) = (Background::start()?, Arc::new(tell));
        let own = tell.clone();
        let address = crate::web::listen(&background, (address, MOST_CONNECTIONS), move |stream, peer| {
            serve(stream, peer, own.clone())
        })?;
        Ok(Self {
            background,
            address,
            tell,
            lines: Lines::default(),
            connections: Semaphore::new(MOST_CONNECTIONS).into(),
        })
    }

    /// Posts to the same addresses keep their order.
    pub fn post(&self, post: Post) {
        let mut waiting = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = waiting.get_mut(&post.addresses) {
            return line.push_back(post);
        }
        waiting.insert(post.addresses.clone(), VecDeque::new());
        let (lines, connections, tell, mut next) =
            (self.lines.clone(), self.connections.clone(), self.tell.clone(), Some(post));
        self.background.spawn(async move {
            while let Some(post) = next {
                tell(News::Posted(post.number, deliver(&post, &connections, &tell).await));
                let mut waiting = lines.lock().unwrap_or_else(PoisonError::into_inner);
                next = waiting.get_mut(&post.addresses).and_then(VecDeque::pop_front);
                if next.is_none() {
                    waiting.remove(&post.addresses);
                }
            }
        });
    }
}
