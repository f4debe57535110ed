//! Pages for one user of this machine. They lie under a secret path on the loopback, and no other site can ask for them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::background::Background;
use crate::web;

const MAX_BODY_BYTES: usize = 256 << 20;
const MOST_CONNECTIONS: usize = 64;

const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
];

pub struct Request {
    /// What follows the secret.
    pub path: String,
    /// `None` unless it is a POST.
    pub body: Option<Vec<u8>>,
}

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

/// It may take its time, and be called from several threads at once.
type Handler = dyn Fn(Request) -> Response + Send + Sync;

/// It serves until it is dropped.
pub struct Site {
    pub url: String,
    _background: Background,
}

impl Response {
    pub fn text(status: u16, text: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: format!("{text}\n").into() }
    }
}

/// The path below the secret. Any port will do, so that a tunnel works; a name that another site could own will not.
fn admitted<'r>(request: &'r hyper::Request<Incoming>, secret: &str) -> Result<&'r str, &'static str> {
    let host = request.headers().get(HOST).and_then(|own| own.to_str().ok()).unwrap_or_default();
    if !host
        .parse::<Authority>()
        .is_ok_and(|own| ["127.0.0.1", "localhost", "[::1]"].contains(&own.host()) && !host.contains('@'))
    {
        return Err("this server answers only as 127.0.0.1 or localhost");
    }
    if request.headers().get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Err("this server answers only its own page");
    }
    let (given, rest) = request.uri().path().trim_start_matches('/').split_once('/').unwrap_or_default();
    // All of it is compared, so that the time does not tell how much is right.
    let difference = given.bytes().zip(secret.bytes()).fold(0, |all, (own, other)| all | (own ^ other));
    (given.len() == secret.len() && difference == 0)
        .then_some(rest)
        .ok_or("open the whole address that the command has printed")
}

async fn answer(request: hyper::Request<Incoming>, secret: &str, handler: Arc<Handler>) -> Response {
    let (path, is_post) = match admitted(&request, secret) {
        Ok(path) => (path.to_owned(), request.method() == Method::POST),
        Err(why) => return Response::text(403, why),
    };
    let Ok(body) = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await else {
        return Response::text(413, "the request is cut off, or larger than the limit of 256 MiB");
    };
    let request = Request { path, body: is_post.then(|| body.to_bytes().into()) };
    let answered = tokio::task::spawn_blocking(move || handler(request)).await;
    answered.unwrap_or_else(|_| Response::text(500, "this has met a bug in Colloquy"))
}

impl Site {
    /// Port 0 is any free one.
    pub fn open(
        port: u16,
        handler: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| error.to_string())?;
        let (secret, handler): (Arc<str>, Arc<Handler>) =
            (format!("{:032x}", u128::from_le_bytes(random)).into(), Arc::new(handler));
        let (background, own) = (Background::start()?, secret.clone());
        let serve = move |stream, _| {
            let (secret, handler) = (own.clone(), handler.clone());
            async move {
                let service = hyper::service::service_fn(|request| async {
                    let Response { status, content_type, body } =
                        answer(request, &secret, handler.clone()).await;
                    let mut response = hyper::Response::new(Full::new(Bytes::from(body)));
                    *response.status_mut() =
                        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
                    for (name, value) in HEADERS.into_iter().chain([("content-type", content_type)]) {
                        response.headers_mut().insert(name, HeaderValue::from_static(value));
                    }
                    Ok::<_, Infallible>(response)
                });
                let mut server = hyper::server::conn::http1::Builder::new();
                let _the_browser_has_left =
                    server.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
            }
        };
        let address =
            web::listen(&background, (SocketAddr::from(([127, 0, 0, 1], port)), MOST_CONNECTIONS), serve)?;
        Ok(Self { url: format!("http://{address}/{secret}/"), _background: background })
    }
}
