//! What one thread notes about the states that it expands.

use colloquy_logic::Ctl;

use super::space::{Bench, Space};
use super::store::StateId;
use crate::system::{System, ones};

/// Something to look for during the search.
pub enum Goal<S: System> {
    /// A state in which this propositional formula holds.
    Reach(Ctl<S::Atom>),
    /// Whether the formula holds in the initial state.
    Initially(Ctl<S::Atom>),
    Maximum(S::Quantity),
}

/// The best state for a goal: of the greatest value, then nearest to the start.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub value: i64,
    pub state: StateId,
}

#[derive(Clone, Default)]
pub struct Observer {
    pub arcs: u64,
    pub dead_states: u64,
    pub fan_out: usize,
    /// By label, whether the step was seen. `None` if nobody asks.
    pub seen: Option<Vec<bool>>,
    pub findings: Vec<Option<Finding>>,
}

/// The goals still open, and the level that is being expanded.
pub struct Watch<'a, S: System> {
    pub goals: &'a [Goal<S>],
    pub open: &'a [usize],
    pub level_start: usize,
}

impl Observer {
    /// Notes an expanded batch whose first state has the number `first`.
    pub fn observe<S: System>(
        &mut self,
        space: &Space<S>,
        watch: &Watch<S>,
        first: usize,
        bench: &mut Bench<S>,
    ) {
        let Bench { scratch, batch, .. } = bench;
        self.arcs += batch.labels.len() as u64;
        self.dead_states += u64::from(batch.dead().count_ones());
        self.fan_out = self.fan_out.max(batch.labels.len() / batch.ends.len());
        if let Some(seen) = &mut self.seen {
            for label in batch.labels.iter().map(|label| *label as usize) {
                if label >= seen.len() {
                    seen.resize(label + 1, false);
                }
                seen[label] = true;
            }
        }
        for &goal in watch.open {
            let (value, hits) = match &watch.goals[goal] {
                Goal::Reach(formula) | Goal::Initially(formula) => {
                    let mut holds = |atom: &S::Atom| space.system.holds(&space.plan, scratch, atom, batch);
                    (0, formula.evaluate(batch.all(), &mut holds))
                }
                Goal::Maximum(quantity) => {
                    let values = space.system.measure(&space.plan, scratch, quantity, batch);
                    let values = &values[..batch.ends.len()];
                    let most = values.iter().copied().fold(i64::MIN, i64::max);
                    if self.is_beaten(goal, most, watch) {
                        continue;
                    }
                    (most, values.iter().rev().fold(0, |hits, value| hits << 1 | u64::from(*value == most)))
                }
            };
            for index in ones(hits) {
                self.offer(goal, Finding { value, state: (first + index) as StateId }, space, watch);
            }
        }
    }

    fn is_beaten<S: System>(&self, goal: usize, value: i64, watch: &Watch<S>) -> bool {
        self.findings[goal].is_some_and(|best| {
            best.value > value || best.value == value && (best.state as usize) < watch.level_start
        })
    }

    pub fn offer<S: System>(
        &mut self,
        goal: usize,
        mut finding: Finding,
        space: &Space<S>,
        watch: &Watch<S>,
    ) {
        if !self.is_beaten(goal, finding.value, watch) {
            if let Some(rival) = self.findings[goal].filter(|rival| rival.value == finding.value) {
                finding.state = space.least(rival.state, finding.state);
            }
            self.findings[goal] = Some(finding);
        }
    }

    /// Moves another thread's counts here, and gives it the best findings of both.
    pub fn absorb<S: System>(&mut self, other: &mut Observer, space: &Space<S>, watch: &Watch<S>) {
        self.arcs += std::mem::take(&mut other.arcs);
        self.dead_states += std::mem::take(&mut other.dead_states);
        self.fan_out = self.fan_out.max(other.fan_out);
        for &goal in watch.open {
            if let Some(finding) =
                other.findings[goal].filter(|finding| finding.state as usize >= watch.level_start)
            {
                self.offer(goal, finding, space, watch);
            }
            other.findings[goal] = self.findings[goal];
        }
    }
}
