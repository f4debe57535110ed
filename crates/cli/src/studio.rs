//! `studio`: its flags, and the command itself.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use colloquy::MonitorOptions;
use colloquy_studio::Options;

use crate::arguments::LogReading;
use crate::choices::{Choose, Input};
use crate::{Failure, Status, commands, output, progress};

#[derive(Args)]
pub struct Studio {
    #[command(flatten)]
    input: Input,
    /// Listen at this port of the loopback [default: any free one]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
    /// Step through this trace, which a run may still be writing
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Show this log, judged as by `monitor`
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Wait for more at the end of the log, such as the trace of a guard
    #[arg(long, requires = "log")]
    follow: bool,
    #[command(flatten)]
    reading: LogReading,
}

pub fn studio(Studio { input, port, trace, log, follow, reading }: Studio) -> Result<Status, Failure> {
    let mut monitoring = MonitorOptions::default();
    ((monitoring.map, monitoring.dates), monitoring.follow) = (commands::log_reading(reading), follow);
    let (loading, stop) = (input.choices.options(), std::sync::Arc::default());
    let save = Box::new(|path: &std::path::Path, text: &str| {
        output::Destination::replacing(path.into())
            .and_then(|file| file.save(text))
            .map_err(|why| why.to_string())
    });
    progress::stop_on_interrupt(&stop);
    let studio = colloquy_studio::Studio::open(Options {
        file: input.file,
        loading,
        port: port.unwrap_or(0),
        trace,
        log,
        monitoring,
        save,
    })?;
    output::print_data(&format!("{}\n", studio.url()))?;
    output::diagnose("Open this address in a browser. Ctrl-C ends the studio.");
    while !stop.is_interrupted() {
        std::thread::sleep(Duration::from_millis(50));
    }
    for file in studio.unsaved() {
        output::diagnose(&format!("warning: the changes to {file} are not saved; copy them from the page"));
    }
    Ok(Status::Success)
}
