//! `guard`: its flags, and the command itself. Standard output belongs to the client, so all else goes to standard error.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, ValueEnum};
use colloquy::{GuardOptions, Notice};

use crate::arguments::socket;
use crate::choices::{Input, Protocol};
use crate::{Failure, Status, output, progress, text};

#[derive(Args)]
pub struct Guard {
    #[command(flatten)]
    input: Input<Protocol>,
    /// Listen for HTTP at this port of the loopback, or at IP:PORT
    #[arg(long, value_name = "PORT", value_parser = socket, requires = "upstream")]
    listen: Option<SocketAddr>,
    /// The server that HTTP requests go to
    #[arg(long, value_name = "URL", requires = "listen")]
    upstream: Option<String>,
    /// Keep a violating message from its receiver, and answer with an error
    #[arg(long)]
    enforce: bool,
    /// What becomes of messages that cannot be judged or recorded [default: block with --enforce, or else pass]
    #[arg(long, value_enum, value_name = "FATE")]
    on_failure: Option<Fate>,
    /// Record the messages for `monitor`, without credentials, in this new file or in a new file of this folder
    #[arg(long, value_name = "OUT")]
    trace: Option<PathBuf>,
    /// Also leave these keys' values out of the trace, as in card or arguments.card
    #[arg(long, value_name = "KEY,...", value_delimiter = ',', requires = "trace")]
    redact: Vec<String>,
    /// Offer Prometheus metrics at this port of the loopback, or at IP:PORT
    #[arg(long, value_name = "PORT", value_parser = socket)]
    metrics: Option<SocketAddr>,
    /// Report with one JSON object a line
    #[arg(long)]
    json: bool,
    /// A command whose `--` has been forgotten
    #[arg(hide = true)]
    stray: Vec<OsString>,
    /// An MCP server that speaks on its standard streams
    #[arg(last = true, required_unless_present_any = ["listen", "stray"], conflicts_with = "listen")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Fate {
    Pass,
    Block,
}

/// In a folder, names sort by time, and have no colon, which Windows forbids.
fn trace_file(out: PathBuf) -> Result<PathBuf, Failure> {
    if !out.is_dir() && !out.to_string_lossy().ends_with(std::path::is_separator) {
        return Ok(out);
    }
    std::fs::create_dir_all(&out)
        .map_err(|error| format!("error: {}: cannot make this folder: {error}", out.display()))?;
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
    Ok(out.join(format!("{now}-{}.jsonl", std::process::id())))
}

pub fn guard(arguments: Guard) -> Result<Status, Failure> {
    if let Some(stray) = arguments.stray.first() {
        return Err(format!(
            "error: unexpected argument `{}`; put `--` before the server's command",
            stray.display()
        )
        .into());
    }
    let (model, mut options) = (arguments.input.load()?, GuardOptions::default());
    (options.command, options.http) = (arguments.command, arguments.listen.zip(arguments.upstream));
    (options.enforce, options.block_on_failure) =
        (arguments.enforce, arguments.on_failure.map(|fate| fate == Fate::Block));
    (options.redact, options.metrics) = (arguments.redact, arguments.metrics);
    options.trace = arguments.trace.map(trace_file).transpose()?;
    progress::stop_on_interrupt(&options.progress);
    let log = options.trace.clone().unwrap_or("guard".into());
    let tell = |json: serde_json::Value, text: String| {
        output::diagnose(&if arguments.json { json.to_string() } else { text.trim_end().into() })
    };
    let summary = model.guard(&options, &mut |notice: Notice| {
        tell(serde_json::json!(notice), text::notice(&notice, &log))
    })?;
    tell(serde_json::json!(summary), text::totals(&summary));
    Ok(match (summary.violations, summary.broken_lines) {
        (0, 0) => Status::Success,
        (0, _) => Status::BadInput,
        _ => Status::Violated,
    })
}
