//! Checks what a protocol's messages mean, on the graph of all its conversations with the observer beside them.
//!
//! Each role acts on its own view of the facts and commitments. The observer has the public one, in which messages
//! count in the order of their sending. On `sync` channels, all views are that one.

mod branching;
mod graph;
mod plan;
mod said;
mod temporal;

use colloquy_model::event::Trace;
use colloquy_monitor::{Duty, Subject};
pub use graph::{Graph, Step};
use rustc_hash::FxHashSet;
pub use said::Said;
pub use temporal::{Letters, satisfy};

use crate::explicit::components::all_final_components;
use crate::{Answer, Budget, Limit};

/// An answer whose steps are positions in [`Graph::steps`], and sentences about how its trace ends.
pub type Finding = (Answer<u32>, Vec<String>);

impl Graph<'_> {
    /// What stays undone however a conversation goes on within a final component, with the component's first node.
    fn lasting(&self, component: &[u32]) -> (u32, Vec<Duty>) {
        let first = *component.iter().min().expect("a component has a node");
        let mut lasting = self.duties(first).to_vec();
        lasting.retain(|duty| component.iter().all(|node| self.duties(*node).iter().any(|own| own.is(duty))));
        if !lasting.is_empty() {
            // An expectation may be met and raised anew, and so be open at every node.
            let arcs = component.iter().flat_map(|node| &self.arcs[*node as usize]);
            let said: FxHashSet<_> = arcs
                .filter(|arc| self.is_counted_on(arc.step))
                .filter_map(|arc| self.saying(arc.step))
                .collect();
            let mut observer = self.observer_at(first).clone();
            for (act, record) in said.into_iter().map(|said| self.record(said)) {
                observer.answer(self.meaning, act, &record);
            }
            let left = observer.duties(self.meaning);
            lasting.retain(|duty| left.contains(duty));
        }
        (first, lasting)
    }

    /// The nodes from which something stays undone for ever, each with whether the channel bound may be the cause.
    fn undone(&self, budget: &Budget) -> Result<Vec<(bool, u32, Duty)>, Limit> {
        let mut found = Vec::new();
        let targets = self.targets(|step| self.is_counted_on(step));
        all_final_components(
            targets.len(),
            |node| &targets[node],
            budget,
            |component| {
                let (first, lasting) = self.lasting(component);
                let is_cut = !lasting.is_empty() && self.may_be_left(component);
                found.extend(lasting.into_iter().map(|duty| (is_cut, first, duty)));
                true
            },
        )?;
        found.sort_by_key(|(is_cut, node, _)| (*is_cut, *node));
        Ok(found)
    }

    /// Whether a step or an effect may be missing, because its condition could not be evaluated.
    pub fn is_doubtful(&self) -> bool {
        self.mismatched.iter().any(|own| !matches!(own, Subject::Rule(_)))
    }

    /// Whether nothing follows the node only because of the channel bound.
    fn is_blocked(&self, node: u32) -> bool {
        self.cut.contains_key(&node) && self.arcs.get(node as usize).is_some_and(Vec::is_empty)
    }

    /// Nothing holds if the bound has kept a role from going on at all.
    fn unless_blocked(&self, holds: Answer<u32>) -> Answer<u32> {
        if self.is_jammed { Answer::unknown(Limit::ChannelBound) } else { holds }
    }

    /// One for each subject. What is owed must stay possible to give, and be given before a flow ends.
    pub fn judge(&self, subjects: &[Subject], budget: &Budget) -> Vec<Finding> {
        let undone = self.limit.map_or_else(|| self.undone(budget), Err);
        let judge = |subject: &Subject| {
            let breach = self
                .breaches
                .get(subject)
                .map(|(node, step, message)| ([self.path(*node), vec![*step]].concat(), message.clone()));
            let open = undone.iter().flatten().find(|(.., duty)| duty.subject == *subject);
            let stuck = open.filter(|(is_cut, ..)| !is_cut).map(|(_, node, duty)| {
                (self.path(*node), format!("{} is then still expected, and need never come", duty.text))
            });
            let (can_break, can_excuse) = match subject {
                Subject::Rule(index) => self.meaning.rules[*index].dependence_on_time(),
                _ => (false, false),
            };
            match (breach.or(stuck), &undone) {
                _ if self.ambiguous.contains(subject) => (Answer::unknown(Limit::Ambiguous), Vec::new()),
                (Some(_), _) if can_excuse => (Answer::unknown(Limit::Timed), Vec::new()),
                (Some((steps, message)), _) => (Answer::Violated(Some(Trace::finite(steps))), vec![message]),
                (None, Err(limit)) => (Answer::unknown(*limit), Vec::new()),
                _ if open.is_some() => (Answer::unknown(Limit::ChannelBound), Vec::new()),
                _ if can_break && self.triggered.contains(subject) => {
                    (Answer::unknown(Limit::Timed), Vec::new())
                }
                _ if self.is_doubtful() || self.mismatched.contains(subject) => {
                    (Answer::unknown(Limit::Mismatch), Vec::new())
                }
                _ => (self.unless_blocked(Answer::Holds(None)), Vec::new()),
            }
        };
        subjects.iter().map(judge).collect()
    }
}
