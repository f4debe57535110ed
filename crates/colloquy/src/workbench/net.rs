//! The token game of a net file.

use colloquy_logic::Question;
use colloquy_model::pt::{Condition, Marking, Names, Sum, TransitionId};

use super::scene::{MOST_SHOWN, Scene, Status};
use super::tour::Walker;
use crate::Event;
use crate::net::formula::Lowering;
use crate::net::{NetFile, marked};

pub struct NetWalker<'m> {
    file: &'m NetFile,
    names: Names<'m, TransitionId>,
    questions: Vec<(String, Question<Condition, Sum>)>,
    fired: Vec<TransitionId>,
    last: Marking,
}

impl<'m> NetWalker<'m> {
    pub fn new(file: &'m NetFile, formulas: &[String]) -> Self {
        let mut lowering = Lowering::new(&file.net);
        let questions =
            formulas.iter().filter_map(|text| Some((text.clone(), lowering.question(text).ok()?))).collect();
        Self {
            file,
            names: Names::of_transitions(&file.net),
            questions,
            fired: Vec::new(),
            last: file.net.initial_marking(),
        }
    }
}

impl Walker for NetWalker<'_> {
    fn take(&mut self, next: &[Event]) -> Result<usize, String> {
        let transition = self.names.find(next[0].transition.as_deref().unwrap_or_default())?;
        self.file.step(transition, &mut self.last)?;
        self.fired.push(transition);
        Ok(1)
    }

    fn choices(&mut self) -> Vec<Vec<Event>> {
        self.file.net.enabled(&self.last).map(|own| vec![Event::fire(&self.file.net[own].name)]).collect()
    }

    fn scene(&mut self, moves: usize) -> Scene {
        let (net, mut marking) = (&self.file.net, self.file.net.initial_marking());
        self.fired[..moves].iter().for_each(|own| _ = net.fire(*own, &mut marking));
        let status = |(name, question): &(String, _)| {
            Status::of_question(
                name,
                question,
                |own: &Condition| (own.holds(net, &marking), None),
                |sum: &Sum| sum.value(&marking).to_string(),
            )
        };
        let deadlock =
            Status::unless("no_deadlock", net.is_dead(&marking).then(|| "nothing can fire".into()));
        Scene {
            state: marked(net, &marking).into_iter().take(MOST_SHOWN).collect(),
            tokens: net
                .places
                .iter()
                .zip(&marking)
                .filter(|(_, tokens)| **tokens > 0)
                .map(|(place, tokens)| (place.name.clone(), *tokens))
                .collect(),
            enabled: net.enabled(&marking).map(|own| net[own].name.clone()).collect(),
            properties: [deadlock].into_iter().chain(self.questions.iter().map(status)).collect(),
            ..Scene::default()
        }
    }
}
