//! The product of a system and an automaton, built as far as it is asked for.

use std::ops::Range;
use std::time::Instant;

use colloquy_logic::{Automaton, AutomatonState, Ltl};
use rustc_hash::FxHashMap;

use super::Reducer;
use crate::explicit::space::{Bench, Space};
use crate::explicit::store::StateId;
use crate::system::{Blocked, Label, System};
use crate::{Budget, Limit};

pub type Pair = (StateId, AutomatonState);

/// The step that a dead state takes to itself.
const STUTTER: Label = Label::MAX;

pub struct Product<'a, S: System> {
    space: Space<'a, S>,
    bench: Bench<S>,
    formula: &'a Ltl<S::Atom>,
    automaton: Automaton<'a>,
    reducer: Option<Reducer<'a>>,
    cap: Option<u64>,
    /// By state; the default until it is expanded.
    expanded: Vec<Expanded>,
    arcs: Vec<(Label, StateId)>,
    classes: FxHashMap<Label, Option<u32>>,
    has_fairness: bool,
    /// What `growth` was when `moves` last found room for it.
    afforded: usize,
}

#[derive(Clone, Default)]
struct Expanded {
    valuation: u64,
    arcs: Range<u32>,
}

/// The edges of a pair that have not been tried.
pub struct Moves {
    source: StateId,
    arc: u32,
    edges: Range<u32>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    source: StateId,
    label: Label,
    postponed: u128,
    pub target: Pair,
}

/// What a cycle must make up for elsewhere if it uses an edge.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Debts {
    postponed: u128,
    passed_over: Box<[u32]>,
}

impl Edge {
    pub fn is_step(&self) -> bool {
        self.label != STUTTER
    }

    /// Whether the system does the same in both.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.source, self.label, self.target.0) == (other.source, other.label, other.target.0)
    }
}

impl Debts {
    pub fn is_empty(&self) -> bool {
        self.postponed == 0 && self.passed_over.is_empty()
    }

    pub fn keep_shared(&mut self, other: &Self) {
        self.postponed &= other.postponed;
        self.passed_over = self
            .passed_over
            .iter()
            .copied()
            .filter(|class| other.passed_over.binary_search(class).is_ok())
            .collect();
    }
}

impl<'a, S: System> Product<'a, S> {
    pub fn new(
        system: &'a S,
        formula: &'a Ltl<S::Atom>,
        reducer: Option<Reducer<'a>>,
        budget: &Budget,
        cap: Option<u64>,
    ) -> Result<Self, Limit> {
        Ok(Self {
            space: Space::new(system, budget)?,
            bench: Bench::default(),
            formula,
            automaton: Automaton::new(formula),
            reducer,
            cap,
            expanded: Vec::new(),
            arcs: Vec::new(),
            classes: FxHashMap::from_iter([(STUTTER, None)]),
            has_fairness: false,
            afforded: 0,
        })
    }

    pub fn states(&self) -> u64 {
        (self.space.store.len() as u64).min(self.space.budget.max_states.unwrap_or(u64::MAX))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.space.budget.deadline
    }

    fn growth(&self) -> usize {
        size_of_val(&*self.arcs) + size_of_val(&*self.expanded) + self.automaton.growth()
    }

    /// Beside a copy of its own lists.
    pub fn afford(&self, bytes: usize) -> Result<(), Limit> {
        self.space.budget.report(self.space.store.len());
        self.space.budget.afford(bytes + self.growth())
    }

    pub fn moves(&mut self, (state, automaton_state): Pair) -> Result<Moves, Limit> {
        self.space.budget.poll()?;
        // A few pairs can bring very many arcs or edges.
        self.space.budget.afford_growing(self.growth(), &mut self.afforded)?;
        if self.expanded.get(state as usize).is_none_or(|expanded| expanded.arcs.is_empty()) {
            self.expand(state as usize)?;
        }
        let Expanded { valuation, arcs } = &self.expanded[state as usize];
        let edges = self.automaton.step(automaton_state, *valuation).ok_or(Limit::Size)?;
        Ok(Moves { source: state, arc: arcs.start, edges })
    }

    pub fn next(&self, moves: &mut Moves) -> Option<Edge> {
        let arcs = &self.expanded[moves.source as usize].arcs;
        if moves.arc == arcs.end {
            (moves.arc, moves.edges.start) = (arcs.start, moves.edges.start + 1);
        }
        let edge = self.automaton.edges[moves.edges.clone().next()? as usize];
        let (label, target) = self.arcs[moves.arc as usize];
        moves.arc += 1;
        Some(Edge { source: moves.source, label, postponed: edge.postponed, target: (target, edge.target) })
    }

    pub fn debts(&self, edge: &Edge) -> Debts {
        let mut passed_over = Vec::new();
        if self.has_fairness {
            let taken = self.classes[&edge.label];
            let enabled = self.expanded[edge.source as usize]
                .arcs
                .clone()
                .map(|arc| self.classes[&self.arcs[arc as usize].0]);
            passed_over.extend(enabled.filter(|class| *class != taken).flatten());
            passed_over.sort_unstable();
            passed_over.dedup();
        }
        Debts { postponed: edge.postponed, passed_over: passed_over.into() }
    }

    /// The system's steps along the edges.
    pub fn steps(&self, edges: &[Edge]) -> Vec<S::Step> {
        let step = |edge: &Edge| {
            self.space.system.step(&self.space.plan, edge.label, &self.space.store.state(edge.target.0))
        };
        edges.iter().filter(|edge| edge.is_step()).map(step).collect()
    }

    fn expand(&mut self, state: usize) -> Result<(), Limit> {
        let (space, states) = (&mut self.space, self.expanded.len() as u64);
        if space.budget.max_states.is_some_and(|most| states > most) {
            return Err(Limit::States);
        }
        if self.cap.is_some_and(|cap| states > cap) {
            return Err(Limit::Unbounded);
        }
        while let Err(blocked) = space.expand(state..state + 1, &mut self.bench) {
            match blocked {
                Blocked::Narrow { slot, value } => space.widen(&[(slot, value)])?,
                Blocked::Limit(limit) => return Err(limit),
            }
        }
        let Bench { scratch, batch, lookups } = &mut self.bench;
        space.store.insert_alone(&batch.successors, lookups, &space.budget)?;
        let first = self.arcs.len();
        let mut labels = batch.labels.iter();
        space
            .store
            .find(&batch.successors, lookups, |target| self.arcs.extend(labels.next().copied().zip(target)));
        if let Some(enough) =
            self.reducer.as_mut().and_then(|own| own(&space.layout, batch.state(0), &batch.labels))
        {
            let mut kept = self.arcs[first..].to_vec();
            kept.retain(|(label, _)| enough.contains(&(*label as usize)));
            // The last state of each cycle to be expanded sees the next one done, and so keeps all its steps.
            let is_new = |target: usize| {
                target != state && self.expanded.get(target).is_none_or(|own| own.arcs.is_empty())
            };
            if kept.iter().all(|(_, target)| is_new(*target as usize)) {
                self.arcs.splice(first.., kept);
            }
        }
        self.arcs.extend(batch.labels.is_empty().then_some((STUTTER, state as StateId)));
        for label in &batch.labels {
            self.has_fairness |=
                self.classes.entry(*label).or_insert_with(|| space.system.fairness_class(*label)).is_some();
        }
        let mut holds = |atom: &S::Atom| space.system.holds(&space.plan, scratch, atom, batch);
        let valuation = self
            .formula
            .conditions
            .iter()
            .rev()
            .fold(0, |bits, condition| bits << 1 | condition.evaluate(1, &mut holds));
        self.expanded.resize(space.store.len(), Expanded::default());
        let end = u32::try_from(self.arcs.len()).map_err(|_| Limit::Memory)?;
        self.expanded[state] = Expanded { valuation, arcs: first as u32..end };
        Ok(())
    }
}
