//! `draw`: protocols, their roles, and traces.

use std::path::Path;

use colloquy_diagram::{Format, Machine, Picture, Sequence};
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::protocol::{Letter, Protocol};
use colloquy_verify::{Budget, conversation};

use crate::source::SourceFile;
use crate::{DrawOptions, Error, View, input};

const MOST_EVENTS: usize = 20_000;

pub fn picture_format(output: &Path) -> Result<Format, Error> {
    let format = Format::from_extension(&input::extension(output));
    format.ok_or_else(|| {
        Error::in_file(output, "unknown kind of picture; expected .svg, .mmd (Mermaid) or .puml (PlantUML)")
    })
}

/// A trace file as a sequence diagram, of the kind that `output`'s extension names. Nothing is written.
pub fn draw_trace(trace: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<String, Error> {
    let (path, format) = (trace.as_ref(), picture_format(output.as_ref())?);
    let trace = colloquy_formats::trace::read(&input::read(path)?)
        .map_err(|problem| Error::at_line(path, problem))?;
    if trace.steps.is_empty() || trace.steps.len() > MOST_EVENTS {
        return Err(Error::in_file(path, format_args!("a picture needs between 1 and {MOST_EVENTS} events")));
    }
    let (title, events) =
        (path.file_stem().unwrap_or_default().to_string_lossy(), trace.map(|(_, event)| event).steps);
    Ok(format
        .write(&[Picture::Sequence(Sequence::of_trace(&title, &events, |_| true, &[]))])
        .unwrap_or_default())
}

impl SourceFile {
    /// The kinds of message that a protocol's roles ever send.
    pub(super) fn letters(&self, protocol: &Protocol, budget: &Budget) -> Result<Vec<Letter>, Error> {
        let mut small = protocol.clone();
        small.roles.iter_mut().for_each(|role| role.size = role.size.map(|size| size.min(2)));
        let checked = conversation::check(self.setup(&small, true)?, &[], budget);
        let mut letters = Vec::from_iter(checked.sightings.letters);
        letters.sort();
        match checked.explored.complete {
            true => Ok(letters),
            false => Err(Error::in_file(
                &self.path,
                format_args!("`{}` has too many states to list its messages", protocol.name),
            )),
        }
    }

    fn machines(
        &self,
        protocol: &Protocol,
        only: Option<&String>,
        budget: &Budget,
    ) -> Result<Vec<Machine>, Error> {
        let mut cast = protocol.participants(1);
        cast.retain(|who| only.is_none_or(|only| *only == protocol[who.role].name));
        let letters = if cast.is_empty() { Vec::new() } else { self.letters(protocol, budget)? };
        let machine = |who: colloquy_model::protocol::Participant| {
            Machine::of_role(protocol, &self.definitions, who, &letters).ok_or_else(|| {
                let (name, most) = (&protocol[who.role].name, Machine::MOST_STATES);
                Error::in_file(
                    &self.path,
                    format_args!("{name} has more than {most} states; choose another role with --role"),
                )
            })
        };
        cast.into_iter().map(machine).collect()
    }

    pub fn draw(&self, format: Format, options: &DrawOptions, budget: &Budget) -> Result<String, Error> {
        let protocols: Vec<&Protocol> = self.protocols()?.into_iter().map(|own| &own.protocol).collect();
        let roles = || protocols.iter().flat_map(|protocol| &protocol.roles).map(|role| role.name.as_str());
        let pictures = match (&options.role, options.view) {
            _ if protocols.is_empty() => {
                return Err(Error::in_file(&self.path, "the file has no protocol to draw"));
            }
            (Some(role), _) if roles().all(|own| own != role) => {
                return Err(Error::in_file(&self.path, unknown_name("role", role, roles())));
            }
            (None, View::Protocol) => {
                protocols.iter().map(|protocol| Picture::Sequence(Sequence::of_protocol(protocol))).collect()
            }
            (role, _) => {
                let machines =
                    protocols.iter().map(|protocol| self.machines(protocol, role.as_ref(), budget));
                vec![Picture::Machines(
                    machines.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect(),
                )]
            }
        };
        format.write(&pictures).ok_or_else(|| {
            Error::in_file(&self.path, "a Mermaid file holds one protocol; choose it with --protocol")
        })
    }
}
