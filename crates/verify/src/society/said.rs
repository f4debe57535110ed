//! The letters of a protocol's graph.

use colloquy_model::meaning::{Action, Datum, Meaning};
use colloquy_model::protocol::{Participant, RoleId};

/// A message, as the observer hears it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Said {
    pub act: usize,
    pub ends: [Participant; 2],
    /// One for each of the meaning's fields.
    pub fields: Vec<Datum>,
}

impl Said {
    /// Every message that the free actions can be.
    pub fn free(meaning: &Meaning) -> Vec<Self> {
        let of_action = |action: &Action| {
            let ends = [action.from, action.to].map(Participant::single);
            let blank = Self { act: action.act, ends, fields: vec![Datum::Absent; meaning.fields.len()] };
            action.fields.iter().zip(&action.domains).fold(vec![blank], |all, (field, domain)| {
                let with = |said: &Self, value: &Datum| {
                    let mut said = said.clone();
                    said.fields[*field] = value.clone();
                    said
                };
                all.iter().flat_map(|said| domain.iter().map(move |value| with(said, value))).collect()
            })
        };
        meaning.actions.iter().filter(|action| action.is_free).flat_map(of_action).collect()
    }

    pub fn action<'m>(&self, meaning: &'m Meaning) -> Option<(&'m Action, Vec<Datum>)> {
        let action = meaning.actions_of(self.act).find(|own| [own.from, own.to] == self.roles())?;
        Some((action, action.fields.iter().map(|field| self.fields[*field].clone()).collect()))
    }

    pub fn roles(&self) -> [RoleId; 2] {
        self.ends.map(|end| end.role)
    }
}
