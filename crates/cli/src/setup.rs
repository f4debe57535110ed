//! What helps a user to get started: a new project, shell completions and man pages.

use std::path::PathBuf;

use clap::{Args, CommandFactory};

use crate::arguments::Command;
use crate::{Failure, Status, output};

const STARTER: &str = include_str!("starter.cq");

#[derive(Args)]
pub struct New {
    /// The folder to make
    name: PathBuf,
}

#[derive(Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

#[derive(Args)]
pub struct Man {
    /// The folder to write them in
    folder: PathBuf,
}

fn cannot_write(path: &std::path::Path, error: &std::io::Error) -> Failure {
    format!("error: {}: cannot write there: {error}", path.display()).into()
}

pub fn new(New { name }: New) -> Result<Status, Failure> {
    let file = name.join("main.cq");
    if name.as_os_str().is_empty() || file.symlink_metadata().is_ok() {
        return Err(
            format!("error: {}: this exists, or has no folder; choose another name", file.display()).into()
        );
    }
    std::fs::create_dir_all(&name).map_err(|error| cannot_write(&name, &error))?;
    output::Destination::replacing(file.clone())?.save(STARTER)?;
    output::print_data(&format!(
        "Wrote {}. Give it to `colloquy check`, `colloquy run` or `colloquy studio`.\n",
        file.display()
    ))?;
    Ok(Status::Success)
}

pub fn completions(Completions { shell }: Completions) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "colloquy", &mut script);
    output::print_data(&String::from_utf8(script)?).map(|()| Status::Success)
}

pub fn man(Man { folder }: Man) -> Result<Status, Failure> {
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Command::command(), &folder));
    written.map(|()| Status::Success).map_err(|error| cannot_write(&folder, &error))
}
