//! The protocols of a source file: checking, counting, replaying, comparing and drawing them.

mod check;
mod compat;
mod cure;
pub mod narrator;
mod rehearsal;
pub mod replay;
mod roles;
mod simulate;
mod society;
mod warnings;

pub use check::{channel_bound, checks_of};
use colloquy_compiler::Conversation;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::protocol::{Channels, Protocol};
use colloquy_verify::conversation::Setup;
pub use compat::compat;

use crate::Error;
use crate::source::SourceFile;

const USUAL_BOUND: usize = 3;

impl SourceFile {
    /// Those that `--protocol` and `--system` leave.
    pub fn protocols(&self) -> Result<Vec<&Conversation>, Error> {
        let all = self.conversations.iter();
        match &self.options.protocol {
            None => Ok(all.filter(|_| self.options.system.is_none()).collect()),
            Some(wanted) => match all.clone().find(|own| own.protocol.name == *wanted) {
                Some(found) => Ok(vec![found]),
                None => Err(Error::in_file(
                    &self.path,
                    unknown_name("protocol", wanted, all.map(|own| own.protocol.name.as_str())),
                )),
            },
        }
    }

    /// The one protocol that a command is about, or `None` if it is about the system.
    pub fn only_protocol(&self) -> Result<Option<&Conversation>, Error> {
        match self.protocols()?[..] {
            _ if self.program.is_some() && self.options.protocol.is_none() => Ok(None),
            [] => Ok(None),
            [only] => Ok(Some(only)),
            ref several => Err(self.choose_among(several)),
        }
    }

    pub fn choose_among(&self, several: &[&Conversation]) -> Error {
        let names: Vec<&str> = several.iter().map(|own| own.protocol.name.as_str()).collect();
        Error::in_file(&self.path, format_args!("choose a protocol with --protocol: {}", names.join(", ")))
    }

    pub fn channel_bound(&self) -> usize {
        self.options.channel_bound.unwrap_or(USUAL_BOUND)
    }

    /// One for each channel model that is asked for.
    fn setups<'a>(&'a self, protocol: &'a Protocol, reduce: bool) -> Result<Vec<Setup<'a>>, Error> {
        let models = match self.options.channels.as_deref() {
            None => vec![protocol.channels],
            Some(all) if all.eq_ignore_ascii_case("all") => Channels::all(),
            Some(text) => {
                vec![text.parse().map_err(|message| Error::new(format_args!("--channels: {message}")))?]
            }
        };
        let bound = self.channel_bound();
        Ok(models
            .into_iter()
            .map(|channels| Setup { protocol, model: &self.definitions, channels, bound, reduce })
            .collect())
    }

    pub fn setup<'a>(&'a self, protocol: &'a Protocol, reduce: bool) -> Result<Setup<'a>, Error> {
        match self.setups(protocol, reduce)?[..] {
            [only] => Ok(only),
            _ => Err(Error::new("--channels all applies only to `check`")),
        }
    }
}
