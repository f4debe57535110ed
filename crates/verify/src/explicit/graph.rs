//! The arcs of a complete state space, stored only for the questions that need them.

use colloquy_logic::Ctl;
use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::space::{Bench, Benches, Space};
use super::store::StateId;
use crate::Limit;
use crate::system::{System, ones};

/// States in one part. Parts are built by different threads, and never copied together.
const PART: usize = 4096;

pub struct Graph {
    parts: Vec<Part>,
    pub states: usize,
    pub arcs: usize,
}

struct Part {
    starts: Vec<u32>,
    targets: Vec<StateId>,
}

/// The same arcs, by their targets.
pub struct Reversed {
    starts: Vec<usize>,
    sources: Vec<StateId>,
}

impl Graph {
    /// The graph, and the states in which each propositional formula holds.
    pub fn build<S: System>(
        space: &Space<S>,
        arcs: usize,
        formulas: &[&Ctl<S::Atom>],
    ) -> Result<(Self, Vec<FixedBitSet>), Limit> {
        let states = space.store.len();
        space.budget.afford(4 * (arcs + states) + formulas.len() * states / 4)?;
        let benches = Benches::new();
        let built = (0..states.div_ceil(PART)).into_par_iter();
        let built = built.map(|index| Part::build(space, index * PART, formulas, &mut benches.mine()));
        let (parts, truths): (Vec<Part>, Vec<Vec<u64>>) = built.collect::<Result<_, Limit>>()?;
        let set = |formula: usize| {
            let words = truths.iter().flat_map(|part| &part[formula * PART / 64..][..PART / 64]);
            let mut set = FixedBitSet::with_capacity(states);
            words.enumerate().for_each(|(at, word)| set.extend(ones(*word).map(|bit| at * 64 + bit)));
            set
        };
        Ok((Self { parts, states, arcs }, (0..formulas.len()).into_par_iter().map(set).collect()))
    }

    /// In the order in which the system gives its steps.
    pub fn successors(&self, state: usize) -> &[StateId] {
        let (part, index) = (&self.parts[state / PART], state % PART);
        &part.targets[part.starts[index] as usize..part.starts[index + 1] as usize]
    }

    pub fn reversed(&self, budget: &crate::Budget) -> Result<Reversed, Limit> {
        budget.afford(4 * self.arcs + 8 * self.states)?;
        let mut starts = vec![0; self.states + 1];
        self.parts.iter().flat_map(|part| &part.targets).for_each(|target| starts[*target as usize] += 1);
        for state in 0..self.states {
            starts[state + 1] += starts[state];
        }
        let mut sources = vec![0; self.arcs];
        for state in 0..self.states {
            if state % PART == 0 {
                budget.poll()?;
            }
            for target in self.successors(state) {
                starts[*target as usize] -= 1;
                sources[starts[*target as usize]] = state as StateId;
            }
        }
        Ok(Reversed { starts, sources })
    }
}

impl Reversed {
    pub fn predecessors(&self, state: usize) -> &[StateId] {
        &self.sources[self.starts[state]..self.starts[state + 1]]
    }
}

impl Part {
    fn build<S: System>(
        space: &Space<S>,
        first: usize,
        formulas: &[&Ctl<S::Atom>],
        bench: &mut Bench<S>,
    ) -> Result<(Self, Vec<u64>), Limit> {
        space.budget.poll()?;
        let (end, size) = (space.store.len().min(first + PART), space.batch_size());
        let mut part = Part { starts: vec![0], targets: Vec::new() };
        let mut truths = vec![0; formulas.len() * PART / 64];
        for start in (first..end).step_by(size) {
            space.revisit(&space.plan, start as StateId..end.min(start + size) as StateId, bench);
            let Bench { scratch, batch, lookups } = bench;
            part.starts.extend(batch.ends.iter().map(|end| part.targets.len() as u32 + end));
            space.store.find(&batch.successors, lookups, |id| {
                part.targets.push(id.expect("a complete space holds every successor"));
            });
            for (formula, words) in formulas.iter().zip(truths.chunks_mut(PART / 64)) {
                let mut holds = |atom: &S::Atom| space.system.holds(&space.plan, scratch, atom, batch);
                words[(start - first) / 64] |= formula.evaluate(batch.all(), &mut holds) << (start % 64);
            }
        }
        part.starts.shrink_to_fit();
        part.targets.shrink_to_fit();
        Ok((part, truths))
    }
}
