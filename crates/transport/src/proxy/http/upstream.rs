//! The one server behind the proxy: its addresses, and the connections to it.

use std::sync::Mutex;
use std::time::Instant;

use hyper::Uri;
use hyper::http::uri::Authority;
use tokio::runtime::Handle;
use tower_service::Service;

use super::link::Link;
use crate::proxy::locked;
use crate::web::{self, Connector, MOST_IDLE, explained};

pub struct Upstream {
    url: Uri,
    connector: Connector,
    /// It waits for the links.
    thread: Handle,
    /// Each with the time since when, in that order.
    idle: Mutex<Vec<(Instant, Link)>>,
}

impl Upstream {
    pub fn new(url: Uri, thread: Handle) -> Result<Self, String> {
        Ok(Self { connector: web::connector(&url)?, url, thread, idle: Mutex::default() })
    }

    /// As clients write it, without the usual port.
    pub fn host(&self) -> &str {
        let usual = if self.url.scheme_str() == Some("https") { ":443" } else { ":80" };
        let host = self.url.authority().map_or("", Authority::as_str);
        host.strip_suffix(usual).unwrap_or(host)
    }

    /// Whatever host is asked for is ignored, and the upstream's own path stands in for `/`.
    pub fn target(&self, asked: &str) -> Option<String> {
        let asked = asked.parse::<Uri>().ok().filter(|own| own.path_and_query().is_some())?;
        let (path, query) = match (asked.path(), asked.query()) {
            ("/", query) => (self.url.path(), query.or(self.url.query())),
            other => other,
        };
        Some(query.map_or_else(|| path.into(), |query| [path, query].join("?")))
    }

    /// So that a client which follows a card or a redirect stays with the proxy.
    pub fn readdressed(&self, text: &str, host: &Authority) -> String {
        let scheme = self.url.scheme_str().unwrap_or_default();
        let names = [self.host(), self.url.authority().map_or("", Authority::as_str)];
        names.iter().flat_map(|name| [(name, '/'), (name, '"')]).fold(text.to_owned(), |text, (name, end)| {
            text.replace(&format!("{scheme}://{name}{end}"), &format!("http://{host}{end}"))
        })
    }

    pub fn idle_link(&self) -> Option<Link> {
        let mut idle = locked(&self.idle);
        std::iter::from_fn(|| idle.pop())
            .find_map(|(since, mut link)| (since.elapsed() < MOST_IDLE && link.is_silent()).then_some(link))
    }

    pub async fn link(&self) -> Result<Link, String> {
        if let Some(link) = self.idle_link() {
            return Ok(link);
        }
        let connecting = self.thread.spawn(self.connector.clone().call(self.url.clone()));
        let stream =
            connecting.await.map_err(|error| explained(&error))?.map_err(|error| explained(&*error))?;
        Ok(Link::new(stream))
    }

    pub fn keep(&self, link: Link) {
        locked(&self.idle).push((Instant::now(), link));
    }

    pub async fn close_idle_links(&self) {
        loop {
            tokio::time::sleep(MOST_IDLE).await;
            locked(&self.idle).retain(|(since, _)| since.elapsed() < MOST_IDLE);
        }
    }
}
