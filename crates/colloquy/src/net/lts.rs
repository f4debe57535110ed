//! A net's reachability graph, labelled by its transitions.

use colloquy_model::pt::{Marking, Net};
use colloquy_verify::lts::{Moves, Source};
use colloquy_verify::{Budget, Limit};

use super::marked;
use crate::Error;
use crate::lts::TransitionSystem;

struct TokenGame<'a>(&'a Net);

impl Source for TokenGame<'_> {
    type State = Marking;

    fn initial(&mut self) -> Marking {
        self.0.initial_marking()
    }

    fn moves(&mut self, marking: &Marking) -> Result<Moves<Marking>, Limit> {
        let fire = |transition| {
            let mut next = marking.clone();
            self.0.fire(transition, &mut next).map_err(|_| Limit::Tokens)?;
            Ok((Some(self.0[transition].name.as_str().into()), next))
        };
        Ok(Moves { steps: self.0.enabled(marking).map(fire).collect::<Result<_, _>>()?, is_cut: false })
    }
}

pub fn transition_system(net: &Net, budget: &Budget) -> Result<TransitionSystem, Error> {
    let line = |(place, tokens)| format!("{place}: {tokens}");
    TransitionSystem::of(TokenGame(net), budget, |_, marking| {
        marked(net, marking).into_iter().map(line).collect()
    })
}
