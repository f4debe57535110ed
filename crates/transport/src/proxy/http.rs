//! Stands before one HTTP server. Whatever a request names as its host, it goes to that server and nowhere else.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::uri::{Authority, Parts};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;

use super::stream::{Closer, gathered, judged_events};
use super::{Court, Exchange, Ruling, Side, Sight};
use crate::background::{Background, within};
use crate::events::is_stream;
use crate::web::{self, Body, Client, Failure, explained, whole};

const MOST_CONNECTIONS: usize = 10_000;
const PATIENCE_SECONDS: u64 = 120;

const SESSION: &str = "mcp-session-id";
const SHOWN_HEADERS: [&str; 5] = [SESSION, "mcp-protocol-version", "mcp-method", "mcp-name", "a2a-version"];
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

type Response = hyper::Response<Body>;

pub struct HttpProxy {
    background: Background,
    court: Court,
}

struct Relay {
    court: Court,
    client: Client,
    upstream: Uri,
    is_local: bool,
    exchanges: AtomicU64,
}

fn response(status: StatusCode, kind: &'static str, text: String) -> Response {
    let mut response = Response::new(whole(text));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

fn refusal(status: StatusCode, why: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{why}\n"))
}

fn error_of_protocol(text: String) -> Response {
    response(StatusCode::OK, "application/json", text)
}

fn strip_hops(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|own| own.to_str().ok());
    let listed: Vec<&str> = listed.flat_map(|own| own.split(',')).map(str::trim).collect();
    let is_hop =
        |name: &str| HOP_HEADERS.contains(&name) || listed.iter().any(|own| own.eq_ignore_ascii_case(name));
    for name in Vec::from_iter(headers.keys().filter(|name| is_hop(name.as_str())).cloned()) {
        headers.remove(name);
    }
}

/// Of several with one name, the first counts.
fn note_headers(exchange: &mut Arc<Exchange>, headers: &HeaderMap) {
    let noted = &mut Arc::make_mut(exchange).headers;
    for shown in SHOWN_HEADERS {
        if let Some((_, value)) = headers.iter().find(|(name, _)| name.as_str() == shown)
            && let Ok(value) = value.to_str()
            && noted.iter().all(|(known, _)| *known != shown)
        {
            noted.push((shown, value.into()));
        }
    }
}

fn is_loopback(host: &Authority) -> bool {
    host.host().eq_ignore_ascii_case("localhost")
        || host.host().trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Relay {
    /// The upstream's own path stands in for `/`.
    fn target(&self, asked: &Uri) -> Option<Uri> {
        let mut parts = Parts::from(self.upstream.clone());
        if asked.path() != "/" {
            parts.path_and_query = Some(asked.path_and_query()?.clone());
        } else if let Some(query) = asked.query() {
            parts.path_and_query = Some(format!("{}?{query}", self.upstream.path()).parse().ok()?);
        }
        Uri::from_parts(parts).ok()
    }

    /// So that a client which follows a card or a redirect stays with the proxy.
    fn readdressed(&self, text: &str, host: &Authority) -> Option<String> {
        let (origin, own) = (
            format!("{}://{}", self.upstream.scheme()?, self.upstream.authority()?),
            format!("http://{host}"),
        );
        Some(["/", "\""].iter().fold(text.to_owned(), |text, end| {
            text.replace(&format!("{origin}{end}"), &format!("{own}{end}"))
        }))
    }

    async fn relay(&self, request: Request<Incoming>) -> Result<Response, Response> {
        let (mut head, body) = request.into_parts();
        let host =
            head.headers.remove(header::HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
        // The upstream no longer sees the name by which a web page has got here.
        let host = host.filter(|host| !self.is_local || is_loopback(host));
        let host = host.ok_or_else(|| {
            refusal(StatusCode::MISDIRECTED_REQUEST, "this guard answers only to a loopback name")
        })?;
        let target = self.target(&head.uri).filter(|_| head.method != Method::CONNECT);
        head.uri =
            target.ok_or_else(|| refusal(StatusCode::BAD_REQUEST, "this is no request for the upstream"))?;
        let number = self.exchanges.fetch_add(1, Ordering::Relaxed) + 1;
        let exchange = Arc::new(Exchange { number, status: None, headers: Vec::new() });
        let mut closer = Closer { court: self.court.clone(), exchange, by: Side::Client, trouble: None };
        strip_hops(&mut head.headers);
        head.headers.remove(header::ACCEPT_ENCODING);
        note_headers(&mut closer.exchange, &head.headers);
        let body = within(PATIENCE_SECONDS, gathered(body))
            .await
            .inspect_err(|why| closer.trouble = Some(why.clone()));
        let (sight, body) = match body.map_err(|_| refusal(StatusCode::BAD_REQUEST, "its body is cut off"))? {
            Ok(bytes) => ((!bytes.is_empty()).then(|| Sight::Message(bytes.clone())), whole(bytes)),
            Err(body) => (Some(Sight::TooLarge(Bytes::new())), body),
        };
        let (is_message, is_too_large) =
            (matches!(sight, Some(Sight::Message(_))), matches!(sight, Some(Sight::TooLarge(_))));
        let body = match sight.map_or(Ruling::Pass, |sight| closer.show(Side::Client, sight)) {
            Ruling::Pass => body,
            _ if is_too_large => {
                return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, "it is larger than the limit of 16 MiB"));
            }
            Ruling::Replace(text) => {
                head.headers.remove(header::CONTENT_LENGTH);
                whole(text)
            }
            Ruling::Answer(text) => return Err(error_of_protocol(text)),
            Ruling::Drop => {
                return Err(refusal(StatusCode::BAD_REQUEST, "the guard has refused this message"));
            }
        };
        let (is_card, is_deletion) =
            (head.uri.path().contains("/.well-known/agent"), head.method == Method::DELETE);
        head.version = hyper::Version::HTTP_11;
        let answer =
            self.client.request(Request::from_parts(head, body)).await.map_err(|error| explained(&error));
        let (mut head, body) = answer.map_err(|why| failure(&mut closer, why))?.into_parts();
        strip_hops(&mut head.headers);
        note_headers(&mut closer.exchange, &head.headers);
        Arc::make_mut(&mut closer.exchange).status = Some(head.status.as_u16());
        let location = head
            .headers
            .get(header::LOCATION)
            .and_then(|own| self.readdressed(own.to_str().ok()?, &host)?.parse().ok());
        head.headers.extend(location.map(|own| (header::LOCATION, own)));
        if is_deletion && head.status.is_success() {
            self.court.show(Side::Server, Sight::SessionEnded, Some(&closer.exchange));
        }
        let body = match () {
            _ if is_stream(&head.headers) && !is_too_large => {
                head.headers.remove(header::CONTENT_LENGTH);
                judged_events(body, closer)
            }
            _ if is_message => judged_whole(body, closer).await?,
            _ if is_card => {
                head.headers.remove(header::CONTENT_LENGTH);
                let card = gathered(body).await.map_err(|why| failure(&mut closer, why))?;
                card.map_or_else(
                    |large| large,
                    |card| {
                        whole(self.readdressed(&String::from_utf8_lossy(&card), &host).unwrap_or_default())
                    },
                )
            }
            _ => return Ok(Response::from_parts(head, body.map_err(Failure::from).boxed_unsync())),
        };
        Ok(Response::from_parts(head, body))
    }
}

fn failure(closer: &mut Closer, why: String) -> Response {
    closer.break_off(why);
    refusal(StatusCode::BAD_GATEWAY, "the guard cannot reach its upstream, or has lost it")
}

async fn judged_whole(body: Incoming, mut closer: Closer) -> Result<Body, Response> {
    let (sight, body) = match gathered(body).await.map_err(|why| failure(&mut closer, why))? {
        Ok(bytes) => {
            closer.by = Side::Server;
            if bytes.is_empty() {
                return Ok(whole(bytes));
            }
            (Sight::Message(bytes.clone()), whole(bytes))
        }
        Err(body) => (Sight::TooLarge(Bytes::new()), body),
    };
    match closer.show(Side::Server, sight) {
        Ruling::Pass => Ok(body),
        Ruling::Replace(text) => Err(error_of_protocol(text)),
        _ => Err(refusal(StatusCode::BAD_GATEWAY, "the guard has refused the upstream's response")),
    }
}

async fn serve<Answer: Future<Output = Response>>(
    stream: TcpStream,
    answer: impl Fn(Request<Incoming>) -> Answer,
) {
    let service = hyper::service::service_fn(|request| async { Ok::<_, Infallible>(answer(request).await) });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(PATIENCE_SECONDS));
    let _its_closer_tells = server.serve_connection(TokioIo::new(stream), service).await;
}

impl HttpProxy {
    pub fn new(court: Court) -> Result<Self, String> {
        Ok(Self { background: Background::with_stack(court.stack_bytes)?, court })
    }

    /// Gives the address that it has got.
    pub fn relay(&self, address: SocketAddr, upstream: &str) -> Result<SocketAddr, String> {
        let (upstream, is_local) =
            (web::url(upstream).map_err(|why| format!("--upstream: {why}"))?, address.ip().is_loopback());
        let relay = Arc::new(Relay {
            court: self.court.clone(),
            client: web::client(&upstream)?,
            upstream,
            is_local,
            exchanges: 0.into(),
        });
        self.listen(address, move |request| {
            let relay = relay.clone();
            async move { relay.relay(request).await.unwrap_or_else(|refusal| refusal) }
        })
    }

    pub fn serve_metrics(&self, address: SocketAddr) -> Result<SocketAddr, String> {
        let court = self.court.clone();
        self.listen(address, move |_| {
            let court = court.clone();
            async move {
                match court.show(Side::Client, Sight::Scrape, None) {
                    Ruling::Answer(text) => {
                        response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
                    }
                    _ => refusal(StatusCode::SERVICE_UNAVAILABLE, "the guard is stopping"),
                }
            }
        })
    }

    fn listen<Answer: Future<Output = Response> + Send + 'static>(
        &self,
        address: SocketAddr,
        answer: impl Fn(Request<Incoming>) -> Answer + Clone + Send + Sync + 'static,
    ) -> Result<SocketAddr, String> {
        let listening = web::listen(&self.background, (address, MOST_CONNECTIONS), move |stream, _| {
            serve(stream, answer.clone())
        });
        listening.map_err(|why| format!("cannot listen at {address}: {why}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn headers_of_one_hop_are_stripped_in_any_letter_case() {
        let kept = [("accept", "a"), ("accept", "b"), ("x-other", "1")];
        let hops =
            [("Connection", "close, X-Hop"), ("connection", "x-2"), ("x-hop", "1"), ("X-2", ""), ("TE", "x")];
        let mut all = headers(&[&hops[..], &kept].concat());
        strip_hops(&mut all);
        assert_eq!(all, headers(&kept));
    }

    #[test]
    fn only_the_first_header_of_a_name_in_an_exchange_is_noted() {
        let mut exchange = Arc::new(Exchange { number: 1, status: None, headers: Vec::new() });
        note_headers(&mut exchange, &headers(&[("Mcp-Name", "a"), ("cookie", "c"), ("mcp-name", "b")]));
        note_headers(&mut exchange, &headers(&[("mcp-name", "c"), (SESSION, "s")]));
        assert_eq!(exchange.headers, [("mcp-name", "a".into()), (SESSION, "s".into())]);
    }
}
