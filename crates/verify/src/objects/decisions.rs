//! Turns a routine's graph of decisions into a formula over places.
//!
//! Forks are taken out one by one, the least tangled first. Ways that part and meet again then become one operand, so a
//! quantifier gives a formula whose size is in proportion to its range.

use std::collections::{BTreeMap, BTreeSet};

use colloquy_logic::Ctl;
use colloquy_model::kernel::{Decisions, Next, Term, Value};
use colloquy_model::pt::{Condition, Sum};

use crate::Budget;
use crate::pt::lean::Goal;

const MOST_FORKS: usize = 5000;
const MOST_ATOMS: usize = 20_000;
/// Over all the guards that are written on the way.
const MOST_WORK: usize = 2_000_000;
const TRUE: usize = usize::MAX;

/// A formula, with its number of atoms.
type Guard = (Goal, usize);

fn joined(is_and: bool, guards: [Guard; 2]) -> Option<Guard> {
    let size = Some(guards[0].1 + guards[1].1).filter(|size| *size <= MOST_ATOMS)?;
    let parts = guards.into_iter().flat_map(|(goal, _)| match goal {
        Ctl::And(parts) if is_and => parts,
        Ctl::Or(parts) if !is_and => parts,
        other => vec![other],
    });
    Some((if is_and { Ctl::And(parts.collect()) } else { Ctl::Or(parts.collect()) }, size))
}

struct Graph<'a> {
    budget: &'a Budget,
    work: usize,
    exits: Vec<BTreeMap<usize, Guard>>,
    entries: BTreeMap<usize, BTreeSet<usize>>,
}

impl Graph<'_> {
    /// A loop would be a routine that may never end.
    fn connect(&mut self, from: usize, to: usize, guard: Guard) -> Option<()> {
        (from != to && to != 0).then_some(())?;
        let before = self.work;
        self.work += guard.1 + 1;
        (before >> 12 == self.work >> 12 || self.work < MOST_WORK && self.budget.afford(0).is_ok())
            .then_some(())?;
        let guard = match self.exits[from].remove(&to) {
            Some(earlier) => joined(false, [earlier, guard])?,
            None => guard,
        };
        self.exits[from].insert(to, guard);
        self.entries.entry(to).or_default().insert(from);
        Some(())
    }

    fn bypass(&mut self, fork: usize) -> Option<()> {
        let exits = std::mem::take(&mut self.exits[fork]);
        exits.keys().for_each(|to| _ = self.entries.entry(*to).or_default().remove(&fork));
        for from in self.entries.remove(&fork).unwrap_or_default() {
            let entry = self.exits[from].remove(&fork)?;
            for (to, exit) in &exits {
                self.connect(from, *to, joined(true, [entry.clone(), exit.clone()])?)?;
            }
        }
        Some(())
    }
}

/// Where the routine gives `true`. `None` if that is too long to write.
pub fn truth(decisions: &Decisions, budget: &Budget) -> Option<Goal> {
    (decisions.len() <= MOST_FORKS).then_some(())?;
    let mut graph =
        Graph { budget, work: 0, exits: vec![BTreeMap::new(); decisions.len()], entries: BTreeMap::new() };
    for (from, cases) in decisions.iter().enumerate() {
        for (when, next) in cases {
            let guard = (
                Ctl::And(when.iter().cloned().map(Condition::NotNegative).map(Ctl::Atom).collect()),
                when.len(),
            );
            match next {
                Next::Fork(to) => graph.connect(from, *to, guard)?,
                Next::Result(Term::Value(Value::Bool(true))) => graph.connect(from, TRUE, guard)?,
                Next::Result(_) => {}
            }
        }
    }
    let mut left = Vec::from_iter((1..decisions.len()).rev());
    let tangle = |graph: &Graph, fork: usize| {
        graph.entries.get(&fork).map_or(0, BTreeSet::len) * graph.exits[fork].len()
    };
    while let Some(next) = (0..left.len()).min_by_key(|at| tangle(&graph, left[*at])) {
        graph.bypass(left.remove(next))?;
    }
    Some(graph.exits[0].remove(&TRUE).map_or(Ctl::Bool(false), |(goal, _)| goal))
}

/// The routine's result, if that is the same sum in every marking.
pub fn amount(decisions: &Decisions) -> Option<Sum> {
    match &decisions[0][..] {
        [(when, Next::Result(only))] if when.is_empty() => only.sum(),
        _ => None,
    }
}
