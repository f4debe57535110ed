//! `run`: its flags, and the command itself.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use colloquy::{Nats, RunOptions, System, Timing};

use crate::arguments::{duration, socket};
use crate::choices::{Choose, Input, ProtocolOrSystem};
use crate::{Failure, Status, output, progress, text};

const SIMULATED_STEPS: u64 = 1_000_000;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    input: Input<ProtocolOrSystem>,
    /// Run in virtual time, the same way for the same seed
    #[arg(long)]
    simulate: bool,
    /// Decides every choice of a simulation [default: 0, or in real time a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many steps [default with --simulate: a million]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Stop at this time, such as 10min
    #[arg(long, value_name = "TIME", value_parser = duration)]
    until: Option<Duration>,
    /// Threads to use in real time [default: all cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// A sender waits while N of its messages wait for one receiver [default: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    mailbox: Option<u32>,
    /// Write each step to this file, for `replay`, `draw` and `monitor`
    #[arg(long, value_name = "OUT")]
    trace: Option<PathBuf>,
    /// Keep a journal in this folder, and go on from where it ends
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// What the Python package binds and plays
    #[arg(long, hide = true)]
    bridge: Option<String>,
    /// Lose this share of the messages, such as 0.05
    #[arg(long, value_name = "SHARE", help_heading = "Faults")]
    loss: Option<f64>,
    /// Delay each message by up to this long, or by a time in a range such as 1s..5s
    #[arg(long, value_name = "TIME", value_parser = delay, help_heading = "Faults")]
    delay: Option<RangeInclusive<Duration>>,
    /// Stop an agent at a time, as in seller@5s; may be repeated
    #[arg(long, value_name = "AGENT@TIME", value_parser = crash, help_heading = "Faults")]
    crash: Vec<(String, Duration)>,
    #[command(flatten)]
    server: Server,
    /// With --nats, run only these agents of the system [default: all that are not external]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "NATS")]
    host: Vec<String>,
    /// Listen for FIPA's HTTP transport at this port, or at IP:PORT
    #[arg(long, value_name = "PORT", value_parser = socket, help_heading = "FIPA")]
    fipa: Option<SocketAddr>,
    /// The address that other platforms reach that port by, if it is another
    #[arg(long, value_name = "URL", help_heading = "FIPA")]
    fipa_url: Option<String>,
}

#[derive(Args)]
pub struct Server {
    /// A NATS server with JetStream, such as nats://127.0.0.1:4222 or tls://user:password@host
    #[arg(long, value_name = "URL", help_heading = "NATS")]
    nats: Option<String>,
    /// Sign in with this .creds file
    #[arg(long, value_name = "FILE", requires = "nats", help_heading = "NATS")]
    nats_creds: Option<PathBuf>,
    /// Trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "nats", help_heading = "NATS")]
    nats_ca: Option<PathBuf>,
    /// Show this PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"], help_heading = "NATS")]
    nats_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "nats_cert", help_heading = "NATS")]
    nats_key: Option<PathBuf>,
}

impl Server {
    pub fn nats(self) -> Option<Nats> {
        let mut nats = Nats::default();
        (nats.url, nats.credentials, nats.authority) = (self.nats?, self.nats_creds, self.nats_ca);
        nats.identity = self.nats_cert.zip(self.nats_key);
        Some(nats)
    }
}

fn delay(text: &str) -> Result<RangeInclusive<Duration>, String> {
    let (least, most) = text.split_once("..").unwrap_or(("0", text));
    Ok(duration(least.trim())?..=duration(most.trim())?)
}

fn crash(text: &str) -> Result<(String, Duration), String> {
    let (agent, time) = text.rsplit_once('@').ok_or("expected AGENT@TIME, such as seller@5s")?;
    Ok((agent.trim().into(), duration(time.trim())?))
}

pub fn run(arguments: Run) -> Result<Status, Failure> {
    let (mut options, is_simulated) = (RunOptions::default(), arguments.simulate);
    let any_seed = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    options.timing = if is_simulated { Timing::Simulated } else { Timing::Real };
    options.seed = arguments.seed.unwrap_or_else(|| if is_simulated { 0 } else { any_seed() });
    options.max_steps = arguments.max_steps.or(is_simulated.then_some(SIMULATED_STEPS));
    (options.until, options.threads, options.mailbox) =
        (arguments.until, arguments.threads.map(usize::from), arguments.mailbox);
    (options.loss, options.delay, options.crashes) = (arguments.loss, arguments.delay, arguments.crash);
    (options.trace, options.state, options.nats) =
        (arguments.trace, arguments.state, arguments.server.nats());
    options.hosts = arguments.host.iter().map(|name| name.trim().into()).collect();
    (options.fipa, options.fipa_url) = (arguments.fipa, arguments.fipa_url);
    progress::stop_on_interrupt(&options.progress);
    let Input { file, choices } = &arguments.input;
    let mut system = System::load(file, &choices.options())?;
    system.on_notice(output::diagnose).warnings().iter().for_each(|warning| output::diagnose(warning));
    options.trace.iter().try_for_each(|trace| output::refuse_input(trace, file))?;
    let report = match &arguments.bridge {
        Some(offer) => system.bridge(offer, &options)?,
        None => system.run(&options)?,
    };
    output::print(&report, arguments.json, || text::run(&report, is_simulated))?;
    Ok(match report.violations {
        0 if report.out_of_memory => Status::Undecided,
        0 => Status::Success,
        _ => Status::Violated,
    })
}
