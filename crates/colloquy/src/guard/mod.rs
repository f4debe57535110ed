//! `guard`: a proxy whose traffic goes through a protocol's wires and a watch.

mod judge;
mod metrics;
mod outline;
mod recording;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use colloquy_transport::proxy::{Court, HttpProxy, Passage, PipeProxy, Sight};
use judge::Judge;

use crate::source::SourceFile;
use crate::{Error, Notice, Progress, Summary};

/// How often a quiet guard looks at what has passed, at its deadlines and for Ctrl-C, and writes its trace out.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GuardOptions {
    /// A server to start, which speaks on its standard streams; the client is on this process's.
    pub command: Vec<OsString>,
    /// Or else, where to listen for HTTP, and the address of the server.
    pub http: Option<(SocketAddr, String)>,
    /// Whether a message that violates something is kept from its receiver.
    pub enforce: bool,
    /// Whether messages are kept back when they cannot be judged or recorded. `None` is as `enforce`.
    pub block_on_failure: Option<bool>,
    /// A file that gets each message, for `monitor`.
    pub trace: Option<PathBuf>,
    /// Keys, or paths such as `arguments.card`, whose values the trace leaves out.
    pub redact: Vec<String>,
    /// Where to offer metrics for Prometheus.
    pub metrics: Option<SocketAddr>,
    pub progress: Arc<Progress>,
}

impl SourceFile {
    pub fn guard(&self, options: &GuardOptions, listener: &mut dyn FnMut(Notice)) -> Result<Summary, Error> {
        let conversation = self.monitored()?;
        if conversation.meaning.wiring.is_empty() {
            let why = format_args!(
                "`{}` has no `wire`s; add some, or extend `Mcp` or `A2a`",
                conversation.protocol.name
            );
            return Err(Error::in_file(&self.path, why));
        }
        let mut judge = Judge::new(self, conversation, options, listener)?;
        let (court, passages) = Court::open(options.enforce || judge.blocks_on_failure);
        let web = HttpProxy::new(court.clone()).map_err(Error::new)?;
        if let Some(address) = options.metrics {
            judge.note(format!(
                "the metrics are at http://{}/metrics",
                web.serve_metrics(address).map_err(Error::new)?
            ));
        }
        let _server = match (&options.http, options.command.split_first()) {
            (Some((address, upstream)), None) => {
                judge.note(format!(
                    "the guard listens at http://{}",
                    web.relay(*address, upstream).map_err(Error::new)?
                ));
                None
            }
            (None, Some((program, arguments))) => {
                let started = PipeProxy::start(program, arguments, court);
                Some(started.map_err(|error| {
                    Error::new(format_args!("cannot start `{}`: {error}", program.display()))
                })?)
            }
            _ => {
                return Err(Error::new(
                    "a guard needs either a command after `--`, or --listen and --upstream",
                ));
            }
        };
        // Whoever waits for a ruling must be let go before the server is ended.
        let (passages, mut trouble, mut glanced) = (passages, None, Instant::now());
        while !options.progress.is_interrupted() {
            match passages.try_recv() {
                Ok(Passage { sight: Sight::Ended(why), .. }) => {
                    trouble = why;
                    break;
                }
                Ok(passage) => judge.hear(passage),
                Err(TryRecvError::Empty) => {
                    if glanced.elapsed() >= GLANCE {
                        judge.idle();
                        glanced = Instant::now();
                    }
                    std::thread::park_timeout(GLANCE);
                }
                Err(TryRecvError::Disconnected) => break,
            }
        }
        passages.try_iter().take(1000).for_each(|passage| judge.hear(passage));
        let summary = judge.finish()?;
        trouble.map_or(Ok(summary), |why| Err(Error::new(format_args!("the server has ended, with {why}"))))
    }
}
