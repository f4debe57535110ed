//! A state graph that is made only where a search goes.

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, Tokens};

use super::Markings;
use crate::pt::lean::{Goal, Lean};
use crate::{Budget, Limit};

/// States are numbered as they are met, and the initial one is 0.
pub trait Territory {
    type Atom;

    fn successors(&mut self, state: u32, budget: &Budget) -> Result<Vec<u32>, Limit>;

    /// For a formula about that state alone.
    fn holds(&mut self, formula: &Ctl<Self::Atom>, state: u32) -> Result<bool, Limit>;
}

pub struct OfNet<'a> {
    net: &'a Lean,
    seen: Markings,
    marking: Vec<Tokens>,
    /// The state that `marking` is.
    loaded: u32,
}

impl<'a> OfNet<'a> {
    pub fn new(net: &'a Lean) -> Self {
        Self { net, seen: Markings::starting_at(&net.initial), marking: net.initial.clone(), loaded: 0 }
    }

    fn load(&mut self, state: u32) {
        if std::mem::replace(&mut self.loaded, state) != state {
            self.seen.read(state, &mut self.marking);
        }
    }
}

impl Territory for OfNet<'_> {
    type Atom = Condition;

    fn successors(&mut self, state: u32, budget: &Budget) -> Result<Vec<u32>, Limit> {
        self.load(state);
        let steps = Vec::from_iter(self.net.enabled(&self.marking));
        let after = |step| {
            self.net.fire(step, 1, &mut self.marking).ok_or(Limit::Tokens)?;
            let next = self.seen.add(&self.marking, budget)?.0;
            self.net.fire(step, -1, &mut self.marking);
            Ok(next)
        };
        steps.into_iter().map(after).collect()
    }

    fn holds(&mut self, formula: &Goal, state: u32) -> Result<bool, Limit> {
        self.load(state);
        Ok(self.net.holds(formula, &self.marking))
    }
}
