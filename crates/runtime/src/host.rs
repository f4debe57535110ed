//! Calls of `extern fn`s that the host answers.
//!
//! A step that needs a result is given up, and its actor waits. Once the result is there, the step is tried again with
//! the same random choices. No lock is held meanwhile, and no search calls a function twice.

use colloquy_model::kernel::{Instance, RoutineId, TransitionId, Value};

use crate::object::Address;

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub function: RoutineId,
    pub arguments: Vec<Value>,
    /// How many calls of the function come before it in its step.
    pub earlier: usize,
}

pub type Answer = Result<Value, String>;

pub struct Request {
    pub actor: Instance,
    pub question: Question,
}

/// A step that is under way.
pub struct Calling {
    pub at: Address,
    pub transition: TransitionId,
    pub seed: u64,
    pub answers: Vec<(Question, Answer)>,
    pub open: Option<Question>,
}

impl Calling {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let questions = self.answers.iter().map(|(question, _)| question).chain(&self.open);
        let results = self.answers.iter().flat_map(|(_, answer)| answer);
        questions.flat_map(|question| &question.arguments).chain(results)
    }
}
