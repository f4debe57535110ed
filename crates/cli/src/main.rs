//! The `colloquy` command: a thin front on the library.

mod allocator;
mod arguments;
mod choices;
mod commands;
mod guard;
mod output;
mod progress;
mod reports;
mod running;
mod setup;
mod studio;
mod text;
mod watchdog;

use std::process::ExitCode;

use clap::Parser;

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Success = 0,
    Violated = 1,
    BadInput = 2,
    Undecided = 3,
}

type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let started = std::time::Instant::now();
    let status = commands::run(arguments::Command::parse(), started).unwrap_or_else(|failure| {
        output::diagnose(&failure.to_string());
        let at_limit = failure.downcast_ref::<colloquy::Error>().is_some_and(|error| error.limit().is_some());
        if at_limit { Status::Undecided } else { Status::BadInput }
    });
    ExitCode::from(status as u8)
}
