//! `guard`: a proxy whose traffic goes through a protocol's wires and a watch.

mod footprint;
mod judge;
mod metrics;
mod outline;
mod recording;
mod seat;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use colloquy_transport::proxy::{Court, HttpProxy, PipeProxy};
use seat::Seat;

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

impl GuardOptions {
    fn blocks_on_failure(&self) -> bool {
        self.block_on_failure.unwrap_or(self.enforce)
    }

    /// Whether each message waits for its ruling.
    fn holds_messages(&self) -> bool {
        self.enforce || self.blocks_on_failure()
    }
}

impl SourceFile {
    pub fn guard(
        self: &Arc<Self>,
        options: &GuardOptions,
        listener: &mut dyn FnMut(Notice),
    ) -> Result<Summary, Error> {
        let court =
            Court::open(Seat::new(self, options)?, options.holds_messages(), colloquy_verify::stack_bytes());
        let (web, mut note) = (HttpProxy::new(court.public()).map_err(Error::new)?, |message| {
            listener(Notice::Status { message })
        });
        if let Some(address) = options.metrics {
            note(format!(
                "the metrics are at http://{}/metrics",
                web.serve_metrics(address).map_err(Error::new)?
            ));
        }
        let _server = match (&options.http, options.command.split_first()) {
            (Some((address, upstream)), None) => {
                note(format!(
                    "the guard listens at http://{}",
                    web.relay(*address, upstream).map_err(Error::new)?
                ));
                None
            }
            (None, Some((program, arguments))) => {
                let started = PipeProxy::start(program, arguments, court.public());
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
        // A listener that is slow holds the traffic up, so that notices cannot pile up.
        let mut glance = |seat: &mut Seat| {
            seat.report(listener);
            seat.ending.is_none() && !options.progress.is_interrupted()
        };
        while court.sit(&mut glance) {
            std::thread::park_timeout(GLANCE);
        }
        let (summary, ending) = court.sit(|seat| (seat.vacate(listener), seat.ending.take()));
        let summary = summary?;
        ending
            .flatten()
            .map_or(Ok(summary), |why| Err(Error::new(format_args!("the server has ended, with {why}"))))
    }
}
