//! What an onlooker sees of a system's steps, and the transition system with those labels.

use colloquy_compiler::Program;
use colloquy_model::kernel::{Names, Value};
use colloquy_verify::Budget;
use colloquy_verify::lts::Markings;
use colloquy_verify::objects::Run;

use super::SourceFile;
use super::narrator::Narrator;
use super::story::Message;
use crate::Error;
use crate::lts::TransitionSystem;

/// What crosses the edge of an agent or of a stack.
pub enum Crossing<'v> {
    Message(Message<'v>),
    /// One of the stack's tiers, what is written before the value, and the value.
    Stack(&'v Value, &'static str, &'v Value),
}

pub const INPUT: &str = "?";
pub const OUTPUT: &str = "!";

impl Narrator<'_> {
    pub fn crossing<'v>(&self, note: &'v Value) -> Option<Crossing<'v>> {
        Some(match self.opened(note) {
            ("Sent_", [message]) => Crossing::Message(Message::of(message)),
            ("Input_", [tier, what]) => Crossing::Stack(tier, INPUT, what),
            ("Output_", [tier, what]) => Crossing::Stack(tier, OUTPUT, what),
            ("Event_", [tier, what]) => Crossing::Stack(tier, "raise ", what),
            ("Update_", [tier, what]) => Crossing::Stack(tier, "lower ", what),
            _ => return None,
        })
    }

    /// A step that goes wrong has this label alone.
    pub fn failure(&self, (.., step): &Run) -> Option<String> {
        step.outcome.as_ref().err().map(|fault| format!("error: {}", fault.message))
    }

    fn label(&self, has_society: bool, run @ (instance, transition, step): &Run) -> Option<String> {
        let shown = |crossing| match crossing {
            Crossing::Message(Message { from, to, content, .. }) => {
                format!("{} -> {}: {}", self.names.show(from), self.listed(to), self.names.show(content))
            }
            Crossing::Stack(_, sign, what) => format!("{sign}{}", self.names.show(what)),
        };
        let name = &self.model[*transition].name;
        let parts: Vec<String> = match has_society {
            true => step.notes.iter().filter_map(|(note, _)| self.crossing(note)).map(shown).collect(),
            false if *instance == self.model.root() => vec![name.clone()],
            false => vec![format!("{}: {name}", self.names.instance(instance))],
        };
        self.failure(run).or((!parts.is_empty()).then(|| parts.join("; ")))
    }
}

impl SourceFile {
    pub fn transition_system(&self, budget: &Budget) -> Result<TransitionSystem, Error> {
        let Program { model, initial, society, .. } = self.program()?;
        let narrator = &Narrator { file: self, model, names: &Names::new(model, initial) };
        let labeller = Box::new(|_: &_, run: &Run| Vec::from_iter(narrator.label(society.is_some(), run)));
        TransitionSystem::of(
            Markings::new(model, initial, self.channel_bound(), labeller),
            budget,
            |source, point| {
                narrator
                    .data(&source.marking(point))
                    .iter()
                    .map(|(place, held)| format!("{place}: {held}"))
                    .collect()
            },
        )
    }
}
