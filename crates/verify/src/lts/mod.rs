//! Labelled transition systems, explored as far as they are asked for.
//!
//! Nothing is reduced here, since an export shows every state and a refinement must see every label.

mod objects;
mod refinement;

use std::hash::Hash;
use std::rc::Rc;

use indexmap::IndexSet;
pub use objects::{Markings, Point};
pub use refinement::{Refinement, refines};
use rustc_hash::FxBuildHasher;

use crate::{Budget, Limit};

/// Where a search ends if the user has set no limit.
const USUAL_STATES: u64 = 1_000_000;

/// `None` for a silent step.
pub type Label = Option<Rc<str>>;

pub struct Moves<State> {
    pub steps: Vec<(Label, State)>,
    /// Whether a step is left out, since its channel is at the bound.
    pub is_cut: bool,
}

pub trait Source {
    type State: Clone + Eq + Hash;

    fn initial(&mut self) -> Self::State;
    /// Always in the same order.
    fn moves(&mut self, state: &Self::State) -> Result<Moves<Self::State>, Limit>;
}

/// State 0 is the initial one.
pub struct Lts<S: Source> {
    pub source: S,
    pub states: IndexSet<S::State, FxBuildHasher>,
    moves: Vec<Option<Rc<Moves<usize>>>>,
}

fn most_states(budget: &Budget) -> Option<u64> {
    budget.max_states.or((!budget.has_horizon()).then_some(USUAL_STATES))
}

/// The budget, with the usual limit if it has none.
pub fn bounded(budget: &Budget) -> Budget {
    Budget { max_states: most_states(budget), ..budget.clone() }
}

/// Whether a search may go on, with so many states.
fn may_grow(budget: &Budget, states: usize) -> Result<(), Limit> {
    budget.report(states);
    if most_states(budget).is_some_and(|most| states as u64 > most) {
        return Err(Limit::States);
    }
    budget.poll()
}

impl<S: Source> Lts<S> {
    pub fn new(mut source: S) -> Self {
        Self { states: IndexSet::from_iter([source.initial()]), source, moves: vec![None] }
    }

    pub fn moves(&mut self, state: usize, budget: &Budget) -> Result<Rc<Moves<usize>>, Limit> {
        if let Some(known) = &self.moves[state] {
            return Ok(known.clone());
        }
        may_grow(budget, self.states.len())?;
        if state.is_multiple_of(256) {
            budget.afford(self.states.len() * size_of::<(S::State, [usize; 4])>())?;
        }
        let Moves { steps, is_cut } = self.source.moves(&self.states[state])?;
        let steps =
            steps.into_iter().map(|(label, target)| (label, self.states.insert_full(target).0)).collect();
        self.moves.resize(self.states.len(), None);
        Ok(self.moves[state].insert(Rc::new(Moves { steps, is_cut })).clone())
    }

    /// The moves of every state, breadth first.
    pub fn whole(&mut self, budget: &Budget) -> Result<Vec<Rc<Moves<usize>>>, Limit> {
        let mut all = Vec::new();
        while all.len() < self.states.len() {
            all.push(self.moves(all.len(), budget)?);
        }
        Ok(all)
    }
}
