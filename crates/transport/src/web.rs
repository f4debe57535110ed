//! What the HTTP clients and servers here share.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::Uri;
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::background::{Background, within};

/// Of one message of A2A or MCP.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Many servers close an idle connection after five seconds, which could cross a request.
pub const MOST_IDLE: Duration = Duration::from_secs(4);

pub type Connector = HttpsConnector<HttpConnector>;

/// It follows no redirect, and uses no proxy.
pub type Client = hyper_util::client::legacy::Client<Connector, Full<Bytes>>;

/// The TLS library's names for the usual mistakes, and what each means.
const TLS_MISTAKES: [(&str, &str); 4] = [
    (
        "UnknownIssuer",
        "its certificate's issuer is not trusted; name a PEM file with that in SSL_CERT_FILE or, for NATS, --nats-ca",
    ),
    (
        "CaUsedAsEndEntity",
        "its certificate is an authority's; make a self-signed one with `-addext basicConstraints=CA:FALSE`",
    ),
    ("InvalidContentType", "it does not seem to speak TLS"),
    ("BadCertificate", "it asks for a client's certificate, and has not had one that it accepts"),
];

pub fn with_advice(mut error: String) -> String {
    // The NATS library's own advice names functions that a user cannot call.
    error.truncate(error.find("; tls_").unwrap_or(error.len()));
    match TLS_MISTAKES.iter().find(|(name, _)| error.contains(name)) {
        Some((_, meaning)) => format!("{meaning} ({error})"),
        None => error,
    }
}

/// An error with its causes.
pub fn explained(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    with_advice(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

pub fn url(text: &str) -> Result<Uri, String> {
    let is_usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.authority().is_some_and(|own| !own.as_str().contains('@'))
    };
    text.parse()
        .ok()
        .filter(is_usable)
        .ok_or_else(|| "expected an http:// or https:// address, without a password".into())
}

pub fn connector(url: &Uri) -> Result<Connector, String> {
    let (mut plain, builder) = (HttpConnector::new(), HttpsConnectorBuilder::new());
    plain.enforce_http(false);
    plain.set_nodelay(true);
    plain.set_connect_timeout(Some(Duration::from_secs(30)));
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but NATS uses it too, and it builds without CMake"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // A machine that has no certificates can still speak plain HTTP.
    let trusting = if url.scheme_str() == Some("https") {
        builder.with_provider_and_native_roots(provider).map_err(|error| error.to_string())?
    } else {
        let versions =
            rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        builder.with_tls_config(
            versions
                .map_err(|error| error.to_string())?
                .with_root_certificates(rustls::RootCertStore::empty())
                .with_no_client_auth(),
        )
    };
    Ok(trusting.https_or_http().enable_http1().wrap_connector(plain))
}

pub fn client(url: &Uri) -> Result<Client, String> {
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    pool.pool_timer(TokioTimer::new()).pool_idle_timeout(MOST_IDLE);
    Ok(pool.build(connector(url)?))
}

/// Serves so many connections at a time; further ones wait their turn. Gives the address that it has got.
pub fn listen<Serving: Future<Output = ()> + Send + 'static>(
    background: &Background,
    (address, most): (SocketAddr, usize),
    serve: impl Fn(TcpStream, SocketAddr) -> Serving + Send + 'static,
) -> Result<SocketAddr, String> {
    let listener = background.wait(within(30, TcpListener::bind(address)))?;
    let address = listener.local_addr().map_err(|error| error.to_string())?;
    background.spawn(async move {
        let room = Arc::new(Semaphore::new(most));
        while let Ok(turn) = room.clone().acquire_owned().await {
            let Ok((stream, peer)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _it_is_only_slower_without = stream.set_nodelay(true);
            let serving = serve(stream, peer);
            tokio::spawn(async move { (serving.await, drop(turn)) });
        }
    });
    Ok(address)
}
