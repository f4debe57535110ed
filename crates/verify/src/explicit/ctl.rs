//! CTL on a stored graph, by labelling (Clarke, Emerson and Sistla), with a run that explains the verdict.

use colloquy_logic::Ctl;
use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::graph::{Graph, Reversed};
use super::space::Space;
use super::store::StateId;
use crate::system::System;
use crate::{Answer, Budget, Limit};
use colloquy_model::event::Trace;

pub fn check<S: System>(
    space: &Space<S>,
    arcs: usize,
    formulas: &[&Ctl<S::Atom>],
) -> Result<Vec<Answer<S::Step>>, Limit> {
    let mut leaves = Vec::new();
    let formulas: Vec<Ctl<usize>> = formulas.iter().map(|formula| cut_leaves(formula, &mut leaves)).collect();
    let (graph, leaves) = Graph::build(space, arcs, &leaves)?;
    let checker = Checker { reversed: graph.reversed(&space.budget)?, graph, leaves, budget: &space.budget };
    // Each thread needs a counter and a queue entry for each state, and a bit for each subformula.
    space.budget.afford(checker.graph.states * 16 * rayon::current_num_threads().min(formulas.len()))?;
    let answer = |formula| {
        let labelled = checker.label(formula)?;
        let mut run = Trace::finite(vec![0]);
        let shown = checker.explain(&labelled, &mut run);
        let trace = shown.then(|| Trace { steps: space.steps(&run.steps), loop_from: run.loop_from });
        Ok(Answer::verdict(labelled.holds[0], trace))
    };
    Ok(formulas.par_iter().map(|formula| answer(formula).unwrap_or_else(Answer::unknown)).collect())
}

/// Replaces each largest propositional part by its index in `leaves`.
fn cut_leaves<'a, Atom>(formula: &'a Ctl<Atom>, leaves: &mut Vec<&'a Ctl<Atom>>) -> Ctl<usize> {
    let mut cut = |part: &'a Ctl<Atom>| cut_leaves(part, leaves);
    match formula {
        Ctl::Bool(value) => Ctl::Bool(*value),
        Ctl::Not(inner) if !formula.is_propositional() => Ctl::Not(cut(inner).into()),
        Ctl::And(parts) if !formula.is_propositional() => Ctl::And(parts.iter().map(cut).collect()),
        Ctl::Or(parts) if !formula.is_propositional() => Ctl::Or(parts.iter().map(cut).collect()),
        Ctl::ExistsNext(next) => Ctl::ExistsNext(cut(next).into()),
        Ctl::ExistsUntil(hold, goal) => Ctl::ExistsUntil(cut(hold).into(), cut(goal).into()),
        Ctl::AllUntil(hold, goal) => Ctl::AllUntil(cut(hold).into(), cut(goal).into()),
        _ => {
            leaves.push(formula);
            Ctl::Atom(leaves.len() - 1)
        }
    }
}

struct Checker<'a> {
    graph: Graph,
    reversed: Reversed,
    leaves: Vec<FixedBitSet>,
    budget: &'a Budget,
}

struct Labelled<'a> {
    formula: &'a Ctl<usize>,
    holds: FixedBitSet,
    parts: Vec<Labelled<'a>>,
}

impl Checker<'_> {
    fn label<'a>(&self, formula: &'a Ctl<usize>) -> Result<Labelled<'a>, Limit> {
        let parts = formula.parts().map(|part| self.label(part)).collect::<Result<Vec<_>, _>>()?;
        self.budget.poll()?;
        let mut holds = FixedBitSet::with_capacity(self.graph.states);
        match formula {
            Ctl::Bool(value) => holds.set_range(.., *value),
            Ctl::Atom(leaf) => holds.union_with(&self.leaves[*leaf]),
            Ctl::Not(_) => {
                holds.union_with(&parts[0].holds);
                holds.toggle_range(..);
            }
            Ctl::And(_) => {
                holds.insert_range(..);
                parts.iter().for_each(|part| holds.intersect_with(&part.holds));
            }
            Ctl::Or(_) => parts.iter().for_each(|part| holds.union_with(&part.holds)),
            Ctl::ExistsNext(_) => holds.extend((0..self.graph.states).filter(|state| {
                self.graph.successors(*state).iter().any(|next| parts[0].holds[*next as usize])
            })),
            Ctl::ExistsUntil(..) => holds = self.until(&parts[0].holds, &parts[1].holds, |_| true)?,
            Ctl::AllUntil(..) => {
                // A dead state is nobody's predecessor, so it joins only if it is a goal.
                let degrees = (0..self.graph.states).map(|state| self.graph.successors(state).len() as u32);
                let mut waiting: Vec<u32> = degrees.collect();
                holds = self.until(&parts[0].holds, &parts[1].holds, |state| {
                    waiting[state] -= 1;
                    waiting[state] == 0
                })?;
            }
        }
        Ok(Labelled { formula, holds, parts })
    }

    /// Spreads backwards from `goal` through `hold`. `joins` is asked once for each arc into the result.
    fn until(
        &self,
        hold: &FixedBitSet,
        goal: &FixedBitSet,
        mut joins: impl FnMut(usize) -> bool,
    ) -> Result<FixedBitSet, Limit> {
        let (mut result, mut candidates) = (goal.clone(), hold.clone());
        candidates.difference_with(goal);
        let mut left = candidates.count_ones(..);
        let mut queue: Vec<StateId> = goal.ones().map(|state| state as StateId).collect();
        let mut next = 0;
        while next < queue.len() && left > 0 {
            if next % (1 << 16) == 0 {
                self.budget.poll()?;
            }
            for &source in self.reversed.predecessors(queue[next] as usize) {
                if candidates[source as usize] && joins(source as usize) {
                    candidates.remove(source as usize);
                    result.insert(source as usize);
                    queue.push(source);
                    left -= 1;
                }
            }
            next += 1;
        }
        Ok(result)
    }

    /// Extends a run of states to show why the formula has the value that it has in the run's last state.
    /// False if no single run can show it.
    fn explain(&self, node: &Labelled, run: &mut Trace<StateId>) -> bool {
        let here = run.steps[run.steps.len() - 1] as usize;
        let (holds, parts) = (node.holds[here], &node.parts);
        match node.formula {
            Ctl::Bool(_) | Ctl::Atom(_) => return true,
            Ctl::Not(_) => return self.explain(&parts[0], run),
            Ctl::And(_) | Ctl::Or(_) => {
                let one_suffices = holds == matches!(node.formula, Ctl::Or(_));
                let (length, mut all_shown) = (run.steps.len(), true);
                for part in parts.iter().filter(|part| part.holds[here] == holds) {
                    let shown = self.explain(part, run);
                    if shown && one_suffices || run.steps.len() > length {
                        return true;
                    }
                    all_shown &= shown;
                }
                return all_shown;
            }
            Ctl::ExistsNext(_) if holds => {
                run.steps
                    .extend(self.graph.successors(here).iter().find(|next| parts[0].holds[**next as usize]));
                self.explain(&parts[0], run);
            }
            Ctl::ExistsUntil(..) if holds => {
                if !parts[1].holds[here] {
                    run.steps.extend(self.path(
                        here,
                        |state| node.holds[state],
                        |state| parts[1].holds[state],
                    ));
                }
                self.explain(&parts[1], run);
            }
            Ctl::AllUntil(..) if !holds => self.avoid_goal(here, node, run),
            _ => return false,
        }
        true
    }

    /// A run that never meets the goal of a false `AU`: it leaves `hold`, ends, or loops.
    fn avoid_goal(&self, from: usize, node: &Labelled, run: &mut Trace<StateId>) {
        let inside = |state: usize| !node.holds[state];
        let stops = |state: usize| !node.parts[0].holds[state] || self.graph.successors(state).is_empty();
        if stops(from) {
            return;
        }
        let finite = self.path(from, inside, stops);
        if !finite.is_empty() {
            return run.steps.extend(finite);
        }
        let (mut seen, mut on_cycle) = (FixedBitSet::with_capacity(self.graph.states), from);
        while !seen.put(on_cycle) {
            let next = self.graph.successors(on_cycle).iter().find(|next| inside(**next as usize));
            on_cycle = *next.expect("a state that cannot stop has a way to go on") as usize;
        }
        if on_cycle != from {
            run.steps.extend(self.path(from, inside, |state| state == on_cycle));
        }
        run.loop_from = Some(run.steps.len() - 1);
        run.steps.extend(self.path(on_cycle, inside, |state| state == on_cycle));
    }

    /// The states after `from` on a shortest path of at least one step; empty if there is none.
    fn path(
        &self,
        from: usize,
        inside: impl Fn(usize) -> bool,
        is_goal: impl Fn(usize) -> bool,
    ) -> Vec<StateId> {
        let mut seen = FixedBitSet::with_capacity(self.graph.states);
        // Each entry is a state and the position of its parent.
        let mut queue: Vec<(StateId, u32)> = vec![(from as StateId, 0)];
        let mut next = 0;
        while let Some(&(state, _)) = queue.get(next) {
            for &target in self.graph.successors(state as usize) {
                if inside(target as usize) && !seen.put(target as usize) {
                    queue.push((target, next as u32));
                    if is_goal(target as usize) {
                        let positions =
                            std::iter::successors(Some(queue.len() - 1), |at| Some(queue[*at].1 as usize));
                        let mut path: Vec<StateId> =
                            positions.take_while(|at| *at != 0).map(|at| queue[at].0).collect();
                        path.reverse();
                        return path;
                    }
                }
            }
            next += 1;
        }
        Vec::new()
    }
}
