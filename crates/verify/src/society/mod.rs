//! Checks what a protocol's messages mean, on the graph of all its conversations with the observer beside them.
//!
//! Each role acts on its own view of the facts and commitments. The observer has the public one, in which messages
//! count in the order of their sending. On `sync` channels, all views are that one.

mod branching;
mod graph;
mod plan;
mod temporal;

use colloquy_model::event::Trace;
use colloquy_monitor::{Duty, Subject};
pub use graph::{Graph, Said, Step};
pub use temporal::{Letters, satisfy};

use crate::explicit::components::all_final_components;
use crate::{Answer, Budget, Limit};

/// An answer whose steps are positions in [`Graph::steps`], and sentences about how its trace ends.
pub type Finding = (Answer<u32>, Vec<String>);

impl Graph<'_> {
    /// Whether the flow may stop here, even if it could go on.
    fn may_end(&self, node: u32) -> bool {
        self.is_closed_flow() && self.is_finished[node as usize]
    }

    /// The nodes from which something stays undone for ever, or at which a flow may end with it undone.
    fn undone(&self, budget: &Budget) -> Result<Vec<(u32, Duty)>, Limit> {
        let mut found = Vec::new();
        let targets: Vec<Vec<u32>> = self
            .arcs
            .iter()
            .map(|arcs| arcs.iter().filter(|arc| !self.is_accident(arc.step)).map(|arc| arc.target).collect())
            .collect();
        all_final_components(
            targets.len(),
            |node| &targets[node],
            budget,
            |component| {
                let first = *component.iter().min().expect("a component has a node");
                let lasting = self
                    .duties(first)
                    .iter()
                    .filter(|duty| component.iter().all(|node| self.duties(*node).contains(duty)));
                found.extend(lasting.map(|duty| (first, duty.clone())));
                true
            },
        )?;
        let ends = (0..targets.len() as u32).filter(|node| self.may_end(*node));
        found.extend(ends.flat_map(|node| self.duties(node).iter().map(move |duty| (node, duty.clone()))));
        found.sort_by_key(|(node, _)| *node);
        Ok(found)
    }

    /// Whether a step or an effect may be missing, because its condition could not be evaluated.
    pub fn is_doubtful(&self) -> bool {
        self.mismatched.iter().any(|own| !matches!(own, Subject::Rule(_)))
    }

    /// One for each subject. What is owed must stay possible to give, and be given before a flow ends.
    pub fn judge(&self, subjects: &[Subject], budget: &Budget) -> Vec<Finding> {
        let undone = self.limit.map_or_else(|| self.undone(budget), Err);
        let judge = |subject: &Subject| {
            let breach = self
                .breaches
                .get(subject)
                .map(|(node, step, message)| ([self.path(*node), vec![*step]].concat(), message.clone()));
            let stuck = undone.iter().flatten().find(|(_, duty)| duty.subject == *subject);
            let stuck = stuck.map(|(node, duty)| {
                (self.path(*node), format!("{} is then still expected, and need never come", duty.text))
            });
            let (can_break, can_excuse) = match subject {
                Subject::Rule(index) => self.meaning.rules[*index].dependence_on_time(),
                _ => (false, false),
            };
            match (breach.or(stuck), &undone) {
                (Some(_), _) if can_excuse => (Answer::unknown(Limit::Timed), Vec::new()),
                (Some((steps, message)), _) => (Answer::Violated(Some(Trace::finite(steps))), vec![message]),
                (None, Err(limit)) => (Answer::unknown(*limit), Vec::new()),
                _ if can_break && self.triggered.contains(subject) => {
                    (Answer::unknown(Limit::Timed), Vec::new())
                }
                _ if self.is_doubtful() || self.mismatched.contains(subject) => {
                    (Answer::unknown(Limit::Mismatch), Vec::new())
                }
                _ => (Answer::Holds(None), Vec::new()),
            }
        };
        subjects.iter().map(judge).collect()
    }
}
