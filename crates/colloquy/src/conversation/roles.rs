//! The automata of a protocol's roles.

use colloquy_diagram::Machine;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::protocol::{Letter, Protocol};
use colloquy_verify::{Budget, conversation};

use crate::Error;
use crate::source::SourceFile;

impl SourceFile {
    /// The kinds of message that a protocol's roles ever send, with sets of at most this size.
    pub(super) fn letters(
        &self,
        protocol: &Protocol,
        most: u32,
        budget: &Budget,
    ) -> Result<Vec<Letter>, Error> {
        let small = protocol.with_small_sets(most);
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
        let letters = if cast.is_empty() { Vec::new() } else { self.letters(protocol, 2, budget)? };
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

    /// With `only`, the automaton of the role of that name.
    pub fn roles(&self, only: Option<&String>, budget: &Budget) -> Result<Vec<Machine>, Error> {
        let protocols = Vec::from_iter(self.protocols()?.into_iter().map(|own| &own.protocol));
        let roles = || protocols.iter().flat_map(|protocol| &protocol.roles).map(|role| role.name.as_str());
        if let Some(role) = only.filter(|role| roles().all(|own| own != *role)) {
            return Err(Error::in_file(&self.path, unknown_name("role", role, roles())));
        }
        let with_flows = protocols.iter().filter(|protocol| protocol.flows().next().is_some());
        Ok(with_flows
            .map(|protocol| self.machines(protocol, only, budget))
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }
}
