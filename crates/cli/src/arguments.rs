//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum, value_parser};

use crate::choices::{AnyModel, Input, Protocol};
use crate::guard::Guard;
use crate::reports::Reports;
use crate::running::{Run, Server};
use crate::setup::{Completions, Man, New};
use crate::studio::Studio;

/// Design, check and run multi-agent systems and Petri nets.
#[derive(Parser)]
#[command(name = "colloquy", version)]
#[command(
    after_help = "Exit status: 0 all holds, 1 something is violated, 2 bad input, 3 undecided within the limits."
)]
pub enum Command {
    /// Start a project: a folder with a small model to check, run and change
    #[command(after_help = "Example: colloquy new shop")]
    New(New),
    /// Check protocols, a system or a net for deadlocks and other faults
    #[command(after_help = "Example: colloquy check mutex.pnml --formula 'AG !(in1 && in2)'")]
    Check(Check),
    /// Report on the whole state space: sizes, bounds, liveness
    #[command(after_help = "Example: colloquy analyze mutex.pnml --structure")]
    Analyze(Analyze),
    /// Judge a log against a protocol's flow, rules and commitments
    #[command(after_help = "Example: colloquy monitor sale.cq events.csv --map conversation=order")]
    Monitor(Monitor),
    /// Stand between an MCP or A2A client and its server, and judge what passes
    #[command(after_help = "Example: colloquy guard std::mcp --enforce -- python server.py")]
    Guard(Guard),
    /// Speaks with the Python package, which has the same version
    #[command(hide = true)]
    Bridge(Bridge),
    /// List the runs of a protocol that leave nothing owed, shortest first
    #[command(after_help = "Example: colloquy plan sale.cq --runs 5 --after so_far.jsonl")]
    Plan(Plan),
    /// Run a system in real time, or simulate a system or a protocol
    #[command(after_help = "Example: colloquy run shop.cq --simulate --seed 7 --trace run.jsonl")]
    Run(Run),
    /// Take the steps of a trace again, and show what each changes
    #[command(after_help = "Example: colloquy replay mutex.pnml deadlock.jsonl")]
    Replay(Replay),
    /// Check that each mix of the roles of two versions of a protocol works
    #[command(after_help = "Example: colloquy compat v1.cq v2.cq")]
    Compat(Compat),
    /// Edit, draw, check and play a model in a browser
    #[command(after_help = "Example: colloquy studio shop.cq --log events.jsonl")]
    Studio(Studio),
    /// Draw a model or a trace as SVG, PNG, DOT, Mermaid or PlantUML
    #[command(after_help = "Example: colloquy draw auction.cq -o auction.svg")]
    Draw(Draw),
    /// Write a model as PNML, Tina .net, LoLA .lola, Promela .pml or source, or its transition system as .aut or .dot
    #[command(after_help = "Example: colloquy export mutex.pnml -o mutex.pml")]
    Export(Export),
    /// Write agents' messages in another format: FIPA ACL, its XML form, KQML or trace events
    #[command(after_help = "Example: colloquy convert session.acl --from acl --to json -o session.jsonl")]
    Convert(Convert),
    /// Tidy the indentation and spacing of source files
    #[command(after_help = "Example: colloquy fmt --check shop.cq")]
    Fmt(Fmt),
    /// Serve an editor, by the Language Server Protocol on the standard streams
    #[command(after_help = "Example: colloquy lsp")]
    Lsp {
        /// Some editors add this; it changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a script with which a shell completes these commands
    #[command(
        after_help = "Example: colloquy completions bash > ~/.local/share/bash-completion/completions/colloquy"
    )]
    Completions(Completions),
    /// Write a man page for each command
    #[command(after_help = "Example: colloquy man ~/.local/share/man/man1")]
    Man(Man),
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub input: Input,
    /// A formula to check in place of the usual checks; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub formula: Vec<String>,
    /// A file of Model Checking Contest formulas; may be repeated
    #[arg(long, value_name = "FILE.xml")]
    pub formulas: Vec<PathBuf>,
    /// Check only the property with this name
    #[arg(long, value_name = "NAME")]
    pub property: Option<String>,
    /// For LTL on a net file, assume that a transition which stays enabled fires at some time
    #[arg(long)]
    pub fair: bool,
    /// Save the first counterexample, or else the first witness, for `replay`
    #[arg(long, value_name = "OUT")]
    pub trace: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reports: Reports,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Args)]
pub struct Bridge {
    #[command(flatten)]
    pub input: Input<Protocol>,
    /// Rehearse this role
    #[arg(long)]
    pub role: String,
}

#[derive(Args)]
pub struct Analyze {
    #[command(flatten)]
    pub input: Input,
    /// Give only the numbers of states, arcs and dead states
    #[arg(long)]
    pub count: bool,
    /// Add invariants, structural boundedness, siphons and traps
    #[arg(long)]
    pub structure: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Args)]
pub struct LogReading {
    /// The columns or keys for conversation, act, time, from, to or a field, if they are not the usual ones
    #[arg(long, value_name = "NAME=COLUMN,...")]
    pub map: Vec<String>,
    /// Whether a date such as 03/04/2024 has its day or its month first
    #[arg(long, value_enum)]
    pub dates: Option<Dates>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Dates {
    Dmy,
    Mdy,
}

#[derive(Args)]
pub struct Monitor {
    #[command(flatten)]
    pub input: Input<Protocol>,
    /// JSON Lines, wire messages, OTLP spans, CSV, XES, ACL or KQML, gzipped or not; - for standard input
    #[arg(required_unless_present = "nats", conflicts_with = "nats")]
    pub log: Option<PathBuf>,
    #[command(flatten)]
    pub reading: LogReading,
    /// The log may go on: what is still expected at its end is pending, not violated
    #[arg(long)]
    pub open: bool,
    /// Wait for more, and let deadlines pass meanwhile; Ctrl-C ends it
    #[arg(long)]
    pub follow: bool,
    /// Keep the monitor's state in this file, and resume from it
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Put events in order that are out of it by no more than this, such as 2s
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub skew: Option<Duration>,
    /// Stop after this line, and show the facts and commitments that hold there
    #[arg(long, value_name = "LINE", conflicts_with_all = ["follow", "checkpoint"])]
    pub at: Option<u64>,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reports: Reports,
    #[command(flatten)]
    pub server: Server,
    /// With --nats, be the Kth of N monitors that share the conversations
    #[arg(long, value_name = "K/N", requires = "nats", value_parser = share, help_heading = "NATS")]
    pub share: Option<(u32, u32)>,
}

#[derive(Args)]
pub struct Convert {
    /// The messages to read
    pub file: PathBuf,
    /// The format that they are in
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub from: Messages,
    /// The format to write
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub to: Messages,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Messages {
    Acl,
    AclXml,
    Kqml,
    Json,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub input: Input<Protocol>,
    /// How many runs to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=100_000))]
    pub runs: u32,
    /// Go on from the conversation in this log
    #[arg(long, value_name = "LOG")]
    pub after: Option<PathBuf>,
    #[command(flatten)]
    pub reading: LogReading,
    /// Print the runs as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
pub struct Compat {
    /// The earlier version
    pub old: PathBuf,
    /// The later version
    pub new: PathBuf,
    #[command(flatten)]
    pub choices: Protocol,
    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
    /// Explore every state, with no symmetry or partial-order reduction
    #[arg(long)]
    pub no_reduce: bool,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
pub struct Draw {
    /// A .cq source file, a module such as std::fipa, a net, or a .jsonl trace
    pub file: PathBuf,
    /// The file to write: .svg, .png, .dot, .mmd (Mermaid) or .puml (PlantUML)
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// What to show [default: the protocols, the hierarchy and the systems]
    #[arg(long, value_enum, ignore_case = true)]
    pub view: Option<View>,
    /// Show only the Nth of the pictures, or of the parts of a large net
    #[arg(long, value_name = "N")]
    pub part: Option<usize>,
    /// Show this role's automaton alone
    #[arg(long, value_name = "NAME")]
    pub role: Option<String>,
    #[command(flatten)]
    pub choices: AnyModel,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum View {
    /// Each protocol in Agent UML
    #[value(alias = "protocol")]
    Protocols,
    /// Each role's automaton
    Roles,
    /// The life cycle of each commitment
    Commitments,
    /// Who inherits from whom
    Hierarchy,
    /// Each class and tier as a net, with its methods
    Classes,
    /// Each agent with its modules and sections
    Agents,
    /// Each plan as a flow chart
    Plans,
    /// Each stack of tiers
    Tiers,
    /// Each system as a net, or the net of a net file
    #[value(alias = "net")]
    System,
    /// The state graph, if it is small
    States,
}

#[derive(Args)]
pub struct Fmt {
    /// The .cq files to rewrite
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Change nothing; list the files that are not tidy, and exit with 1 if there are any
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    pub input: Input,
    /// A trace file: one JSON event a line
    pub trace: PathBuf,
    /// Print the steps as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub input: Input,
    /// The file to write; its extension gives the format
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Write one G-net agent's planner without its colours, with each other agent as a single place
    #[arg(long)]
    pub skeleton: bool,
    /// Whose skeleton [default: the system's first agent]
    #[arg(long, value_name = "NAME", requires = "skeleton")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// How to search a net or a system; `auto` tries every technique
    #[arg(long, value_enum, default_value = "auto")]
    pub engine: Engine,
    /// Explore every state, with no symmetry or partial-order reduction
    #[arg(long)]
    pub no_reduce: bool,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Give up after this long, such as 10s or 5min; a bare number is seconds
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub time_limit: Option<Duration>,
    /// Give up beyond this many states
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_states: Option<u64>,
    /// Give up before using this much, such as 2G [default: 80% of the free memory]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Auto,
    Explicit,
    Symbolic,
}

impl Search {
    pub fn engine(&self) -> Result<colloquy::Engine, &'static str> {
        match self.engine {
            Engine::Auto => Ok(colloquy::Engine::Auto),
            Engine::Explicit => Ok(colloquy::Engine::Explicit),
            Engine::Symbolic if self.limits.max_states.is_some() => Err(
                "error: --engine symbolic counts no states as it goes; use --time-limit in place of --max-states",
            ),
            Engine::Symbolic => Ok(colloquy::Engine::Symbolic),
        }
    }
}

fn share(text: &str) -> Result<(u32, u32), &'static str> {
    let parts =
        text.split_once('/').and_then(|(own, all)| own.trim().parse().ok().zip(all.trim().parse().ok()));
    parts.ok_or("expected K/N, such as 1/3")
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}

pub fn socket(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text.parse().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    local.or_else(|_| text.parse()).map_err(|_| "expected a port, or IP:PORT")
}

fn size(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 500M or 2G".into())
}
