//! One node of the graph.

use colloquy_model::kernel::Value;
use colloquy_model::protocol::{Letter, Participant, State};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct World {
    /// `None` once it has stopped, or if there is none.
    pub flow: Option<State>,
    /// For each role, unless nothing depends on them.
    pub views: Vec<u32>,
    /// The free actions on their way, if there is no flow. Otherwise they wait in its queues.
    pub letters: Vec<Letter>,
    /// Those who have crashed, ascending, if there are free actions.
    pub crashed: Vec<Participant>,
    pub observer: u32,
}

pub fn free_letter([from, to]: [Participant; 2], said: u32) -> Letter {
    Letter { from, to, act: Letter::FREE_ACTION, content: vec![Value::Int(said.into())], delayed: false }
}

/// Its position in [`super::Graph::said`], if the letter is a free action.
pub fn free_action(letter: &Letter) -> Option<u32> {
    match letter.content[..] {
        [Value::Int(said)] if letter.act == Letter::FREE_ACTION => Some(said as u32),
        _ => None,
    }
}

impl World {
    pub fn queues(&self) -> &[Letter] {
        self.flow.as_ref().map_or(&self.letters, |state| &state.letters)
    }

    pub fn queues_mut(&mut self) -> &mut Vec<Letter> {
        self.flow.as_mut().map_or(&mut self.letters, |state| &mut state.letters)
    }

    pub fn without_flow(&self) -> Self {
        let letters = self.queues().iter().filter(|own| free_action(own).is_some()).cloned().collect();
        Self { flow: None, letters, ..self.clone() }
    }

    pub fn note_crash(&mut self, who: Participant) {
        self.queues_mut().retain(|letter| letter.to != who);
        self.crashed.push(who);
        self.crashed.sort();
    }
}
