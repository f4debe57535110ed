//! The plain explorer: each definition written as it reads, with no thought for speed.
//!
//! It shares nothing with the engines but the firing rule, and it is the oracle of their tests.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use colloquy_logic::Formula;
use colloquy_model::pt::{Marking, Net, TransitionId};

/// State 0 is the initial one, and states are in breadth-first order.
pub struct StateGraph<State, Step> {
    pub states: Vec<State>,
    pub arcs: Vec<Vec<(Step, usize)>>,
    pub depths: Vec<usize>,
}

/// `None` if there are more than `most` markings.
pub fn explore_net(net: &Net, most: usize) -> Option<StateGraph<Marking, TransitionId>> {
    StateGraph::explore(net.initial_marking(), most, |marking| {
        let fire = |transition| {
            let mut next = marking.clone();
            net.fire(transition, &mut next).ok().map(|()| (transition, next))
        };
        net.enabled(marking).map(fire).collect()
    })
}

impl<State: Clone + Eq + Hash, Step> StateGraph<State, Step> {
    pub fn explore(
        initial: State,
        most: usize,
        mut steps: impl FnMut(&State) -> Option<Vec<(Step, State)>>,
    ) -> Option<Self> {
        let mut numbers = HashMap::from([(initial.clone(), 0)]);
        let mut graph = Self { states: vec![initial], arcs: Vec::new(), depths: vec![0] };
        while graph.arcs.len() < graph.states.len() {
            let (source, mut arcs) = (graph.arcs.len(), Vec::new());
            for (step, next) in steps(&graph.states[source])? {
                let target = *numbers.entry(next.clone()).or_insert_with(|| {
                    graph.states.push(next);
                    graph.depths.push(graph.depths[source] + 1);
                    graph.states.len() - 1
                });
                arcs.push((step, target));
            }
            graph.arcs.push(arcs);
            if graph.states.len() > most {
                return None;
            }
        }
        Some(graph)
    }

    pub fn arc_count(&self) -> usize {
        self.arcs.iter().map(Vec::len).sum()
    }

    pub fn dead_states(&self) -> usize {
        self.arcs.iter().filter(|arcs| arcs.is_empty()).count()
    }

    /// The least set that holds every state for which `joins` is true.
    fn least_fixpoint(&self, joins: impl Fn(usize, &[bool]) -> bool) -> Vec<bool> {
        let mut set = vec![false; self.states.len()];
        loop {
            let next: Vec<bool> = (0..set.len()).map(|state| joins(state, &set)).collect();
            if next == set {
                return set;
            }
            set = next;
        }
    }

    fn some_successor(&self, state: usize, set: &[bool]) -> bool {
        self.arcs[state].iter().any(|(_, target)| set[*target])
    }

    fn every_successor(&self, state: usize, set: &[bool]) -> bool {
        self.arcs[state].iter().all(|(_, target)| set[*target])
    }

    /// Whether a state that satisfies `goal` can be reached from every state.
    pub fn always_reachable(&self, goal: impl Fn(usize) -> bool) -> bool {
        !self.least_fixpoint(|state, set| goal(state) || self.some_successor(state, set)).contains(&false)
    }

    pub fn is_reversible(&self) -> bool {
        self.always_reachable(|state| state == 0)
    }

    pub fn fired<Transition: Ord>(
        &self,
        transition_of: impl Fn(&Step) -> Transition,
    ) -> BTreeSet<Transition> {
        self.arcs.iter().flatten().map(|(step, _)| transition_of(step)).collect()
    }

    pub fn is_live(&self, is_transition: impl Fn(&Step) -> bool) -> bool {
        self.always_reachable(|state| self.arcs[state].iter().any(|(step, _)| is_transition(step)))
    }

    /// The states that satisfy a CTL formula, over maximal paths.
    ///
    /// # Panics
    /// If the formula is not CTL.
    pub fn satisfying<Atom>(
        &self,
        formula: &Formula<Atom>,
        holds: &impl Fn(&Atom, &State) -> bool,
    ) -> Vec<bool> {
        let all = 0..self.states.len();
        let sets = |parts: &[Formula<Atom>]| {
            parts.iter().map(|part| self.satisfying(part, holds)).collect::<Vec<_>>()
        };
        match formula {
            Formula::Bool(value) => vec![*value; all.len()],
            Formula::Atom(atom) => self.states.iter().map(|state| holds(atom, state)).collect(),
            Formula::Not(inner) => complement(self.satisfying(inner, holds)),
            Formula::And(parts) => {
                let sets = sets(parts);
                all.map(|state| sets.iter().all(|set| set[state])).collect()
            }
            Formula::Or(parts) => {
                let sets = sets(parts);
                all.map(|state| sets.iter().any(|set| set[state])).collect()
            }
            Formula::All(path) => self.quantify(true, path, holds),
            Formula::Exists(path) => self.quantify(false, path, holds),
            _ => panic!("a temporal operator needs a path quantifier"),
        }
    }

    fn quantify<Atom>(
        &self,
        all: bool,
        path: &Formula<Atom>,
        holds: &impl Fn(&Atom, &State) -> bool,
    ) -> Vec<bool> {
        let set = |formula| self.satisfying(formula, holds);
        let until = |all: bool, hold: Vec<bool>, goal: Vec<bool>| {
            self.least_fixpoint(|state, set| {
                let goes_on = self.some_successor(state, set) && (!all || self.every_successor(state, set));
                goal[state] || hold[state] && goes_on
            })
        };
        let everywhere = vec![true; self.states.len()];
        match path {
            Formula::Next(next) => {
                let (next, step) =
                    (set(next), if all { Self::every_successor } else { Self::some_successor });
                (0..next.len()).map(|state| step(self, state, &next)).collect()
            }
            Formula::Finally(goal) => until(all, everywhere, set(goal)),
            Formula::Globally(hold) => complement(until(!all, everywhere, complement(set(hold)))),
            Formula::Until(hold, goal) => until(all, set(hold), set(goal)),
            Formula::Not(inner) => complement(self.quantify(!all, inner, holds)),
            state => set(state),
        }
    }
}

fn complement(set: Vec<bool>) -> Vec<bool> {
    set.into_iter().map(|holds| !holds).collect()
}
