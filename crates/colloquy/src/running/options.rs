//! How to run a system.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use colloquy_transport::nats::Server;

use crate::{Error, Progress};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    pub timing: Timing,
    pub seed: u64,
    /// In real time, the most threads that take steps. `None` is one for each core.
    pub threads: Option<usize>,
    /// In real time, a run may take a few more.
    pub max_steps: Option<u64>,
    /// The time after which no step is taken.
    pub until: Option<Duration>,
    /// The most messages that may wait from one agent to another. `None` is 1,000.
    pub mailbox: Option<u32>,
    /// A file that gets each step, as a trace.
    pub trace: Option<PathBuf>,
    /// The share of messages that are lost, from 0 to 1.
    pub loss: Option<f64>,
    /// How long a message is on its way.
    pub delay: Option<RangeInclusive<Duration>>,
    /// Agents to stop, each with its time.
    pub crashes: Vec<(String, Duration)>,
    /// The folder of the run's journal. A run goes on from where that ends.
    pub state: Option<PathBuf>,
    pub nats: Option<Nats>,
    /// With NATS, the agents that this process runs, by their names in the system. Without any, all that are not `external`.
    pub hosts: Vec<String>,
    /// Where to listen for FIPA's HTTP transport. It is 127.0.0.1:7778 if the system has an agent `via fipa`.
    pub fipa: Option<SocketAddr>,
    /// The address that other platforms are told to answer to, if it is not that one.
    pub fipa_url: Option<String>,
    pub progress: Arc<Progress>,
}

/// What decides when steps are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    /// The clock.
    #[default]
    Real,
    /// The seed. Time is virtual, and any step that is possible may be the next.
    Simulated,
    /// The seed. Time is virtual, and agents take turns as they do in real time, which is much faster.
    Virtual,
}

/// How to reach a NATS server that has JetStream.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Nats {
    /// It may have a user and a password, or a token. With `tls://`, TLS is required.
    pub url: String,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    /// The certificates to trust, in PEM, if not the machine's.
    pub authority: Option<PathBuf>,
    /// This client's certificate and its key, in PEM.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Nats {
    pub(crate) fn server(&self) -> Server {
        let Self { url, credentials, authority, identity } = self.clone();
        Server { url, credentials, authority, identity }
    }
}

impl RunOptions {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let has_faults = self.loss.is_some() || self.delay.is_some() || !self.crashes.is_empty();
        let is_open = self.state.is_some() || self.nats.is_some() || self.fipa.is_some();
        let mistakes = [
            (has_faults && self.timing != Timing::Simulated, "--loss, --delay and --crash need --simulate"),
            (is_open && self.timing != Timing::Real, "--state, --nats and --fipa apply only in real time"),
            (self.loss.is_some_and(|share| !(0.0..=1.0).contains(&share)), "--loss is a share, from 0 to 1"),
            (self.delay.as_ref().is_some_and(RangeInclusive::is_empty), "--delay has its longer time first"),
            (!self.hosts.is_empty() && self.nats.is_none(), "--host needs --nats"),
        ];
        mistakes
            .into_iter()
            .find(|(is_made, _)| *is_made)
            .map_or(Ok(()), |(_, message)| Err(Error::new(message)))
    }
}

pub fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}
