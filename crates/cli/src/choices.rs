//! The flags that say which model of a file is meant. Each command takes only those that can apply to it.

use std::path::PathBuf;

use clap::{Args, value_parser};
use colloquy::{LoadOptions, Model};

use crate::{Failure, output};

pub trait Choose: Args {
    fn options(&self) -> LoadOptions;
}

#[derive(Args)]
#[group(skip)]
pub struct Input<Choices: Choose = AnyModel> {
    /// A .cq source file or a module such as std::fipa; where a net makes sense, also .pnml, .xml, .tapn, .net, .lola or .pnt
    pub file: PathBuf,
    #[command(flatten)]
    pub choices: Choices,
}

#[derive(Args)]
pub struct Protocol {
    /// Give a `const` another value, or a set of agents another size; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// The protocol to use, if the file has several
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// fifo, mailbox, unordered or sync, and perhaps lossy or duplicating, as in fifo,lossy; for `check`, also all
    #[arg(long, value_name = "MODEL")]
    channels: Option<String>,
    /// Follow at most N messages from one agent to another [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    channel_bound: Option<u16>,
}

#[derive(Args)]
pub struct ProtocolOrSystem {
    #[command(flatten)]
    of_protocol: Protocol,
    /// The system to use, if the file has several
    #[arg(long, value_name = "NAME", conflicts_with = "protocol")]
    system: Option<String>,
    /// What the system's messages mean: a `semantics` of the file, or Fipa, Kqml, ProactiveKqml, CohenPerrault or Parade
    #[arg(long, value_name = "NAME", conflicts_with = "protocol")]
    semantics: Option<String>,
}

#[derive(Args)]
pub struct AnyModel {
    #[command(flatten)]
    of_source: ProtocolOrSystem,
    /// Let no place of a net file hold more than N tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    capacity: Option<u32>,
}

impl Choose for Protocol {
    fn options(&self) -> LoadOptions {
        let mut options = LoadOptions::default();
        (options.settings, options.protocol) = (self.set.clone(), self.protocol.clone());
        (options.channels, options.channel_bound) =
            (self.channels.clone(), self.channel_bound.map(usize::from));
        options
    }
}

impl Choose for ProtocolOrSystem {
    fn options(&self) -> LoadOptions {
        let mut options = self.of_protocol.options();
        (options.system, options.semantics) = (self.system.clone(), self.semantics.clone());
        options
    }
}

impl Choose for AnyModel {
    fn options(&self) -> LoadOptions {
        let mut options = self.of_source.options();
        options.capacity = self.capacity;
        options
    }
}

impl<Choices: Choose> Input<Choices> {
    pub fn load(&self) -> Result<Model, Failure> {
        self.load_with(&self.choices.options())
    }

    pub fn load_with(&self, options: &LoadOptions) -> Result<Model, Failure> {
        let model = Model::load(&self.file, options)?;
        model.warnings().iter().for_each(|warning| output::diagnose(warning));
        Ok(model)
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("expected NAME=VALUE")
}
