//! `export` of a model's transition system.

use std::path::Path;

use colloquy_formats::lts::{self, State};
use colloquy_verify::lts::{Lts, Source};
use colloquy_verify::{Budget, Limit};

use crate::{Error, StopReason, input};

pub struct TransitionSystem {
    pub states: Vec<State>,
    /// Whether a step is left out, since its channel is at the bound.
    pub is_cut: bool,
}

pub fn writer(path: &Path) -> Option<fn(&[State]) -> String> {
    match input::extension(path).as_str() {
        "aut" => Some(lts::aut),
        "dot" | "gv" => Some(lts::dot),
        _ => None,
    }
}

pub fn too_large(limit: Limit) -> Error {
    let reason = StopReason::of(limit);
    Error::new(format_args!("the transition system is not written: {reason}")).because(Some(reason))
}

impl TransitionSystem {
    pub fn of<S: Source>(
        source: S,
        budget: &Budget,
        describe: impl Fn(&S, &S::State) -> Vec<String>,
    ) -> Result<Self, Error> {
        let mut lts = Lts::new(source);
        let moves = lts.whole(budget).map_err(too_large)?;
        let states = lts.states.iter().zip(&moves).map(|(state, moves)| State {
            text: describe(&lts.source, state),
            arcs: moves
                .steps
                .iter()
                .map(|(label, target)| (label.as_deref().map(String::from), *target))
                .collect(),
        });
        Ok(Self { states: states.collect(), is_cut: moves.iter().any(|moves| moves.is_cut) })
    }
}
