//! CTL by fixpoints on the reachable markings, and LTL by Emerson and Lei's on a set for each state of its automaton.

use colloquy_logic::{Automaton, Ctl, Ltl};
use colloquy_model::pt::Condition;
use indexmap::IndexMap;

use super::Space;
use super::events::Wreck;
use super::forest::{EMPTY, Set};
use crate::Limit;
use crate::pt::lean::Goal;

/// An edge of the automaton: its source, its target, the untils that it puts off, and the markings that it reads.
type Passage = (usize, usize, u128, Set);

impl Space<'_> {
    /// The markings of `within` that have a step into the set.
    fn before(&mut self, set: Set, within: Set) -> Result<Set, Limit> {
        let moved = self.backwards.image(&mut self.forest, [set, within])?;
        let idle = if self.backwards.has_idle { self.meet(set, within)? } else { EMPTY };
        self.union(moved, idle)
    }

    pub(crate) fn until(&mut self, hold: Set, goal: Set) -> Result<Set, Limit> {
        let within = self.union(hold, goal)?;
        self.backwards.saturate(&mut self.forest, 0, [goal, within], &mut Wreck::default())
    }

    /// A dead marking stays as it is.
    fn before_or_dead(&mut self, set: Set, within: Set) -> Result<Set, Limit> {
        let (dead, both) = (self.satisfying(&Ctl::Atom(Condition::Deadlock))?, self.meet(set, within)?);
        let (stuck, moved) = (self.meet(dead, both)?, self.before(set, within)?);
        self.union(stuck, moved)
    }

    fn always(&mut self, mut set: Set) -> Result<Set, Limit> {
        loop {
            let kept = self.before_or_dead(set, set)?;
            if std::mem::replace(&mut set, kept) == kept {
                return Ok(set);
            }
        }
    }

    pub(crate) fn satisfying(&mut self, formula: &Goal) -> Result<Set, Limit> {
        if let Some(known) = self.known.get(formula) {
            return Ok(*known);
        }
        let set = match formula {
            Ctl::Bool(value) => {
                if *value {
                    self.reachable
                } else {
                    EMPTY
                }
            }
            Ctl::Atom(condition) => self.of_condition(condition)?,
            Ctl::Not(inner) => self.satisfying(inner).and_then(|own| self.outside(own))?,
            Ctl::And(parts) => parts.iter().try_fold(self.reachable, |all, part| {
                if all == EMPTY { Ok(all) } else { self.satisfying(part).and_then(|own| self.meet(all, own)) }
            })?,
            Ctl::Or(parts) => parts.iter().try_fold(EMPTY, |any, part| {
                if any == self.reachable {
                    Ok(any)
                } else {
                    self.satisfying(part).and_then(|own| self.union(any, own))
                }
            })?,
            Ctl::ExistsNext(inner) => {
                self.satisfying(inner).and_then(|own| self.before(own, self.reachable))?
            }
            Ctl::ExistsUntil(hold, goal) | Ctl::AllUntil(hold, goal) => {
                match (self.satisfying(goal)?, formula) {
                    (goal, _) if goal == EMPTY || goal == self.reachable => goal,
                    (goal, Ctl::ExistsUntil(..)) => {
                        self.satisfying(hold).and_then(|hold| self.until(hold, goal))?
                    }
                    (goal, _) => {
                        let (hold, waiting) = (self.satisfying(hold)?, self.outside(goal)?);
                        let left = self.minus(waiting, hold)?;
                        let leaving = self.until(waiting, left)?;
                        let staying = self.minus(waiting, leaving).and_then(|rest| self.always(rest))?;
                        self.union(leaving, staying).and_then(|failing| self.outside(failing))?
                    }
                }
            }
        };
        Ok(*self.known.entry(formula.clone()).or_insert(set))
    }

    /// Its value, if that is the same in all reachable markings.
    pub fn constant_value(&mut self, formula: &Goal) -> Result<Option<bool>, Limit> {
        self.satisfying(formula).map(|set| (set == EMPTY || set == self.reachable).then_some(set != EMPTY))
    }

    pub fn holds(&mut self, formula: &Goal) -> Result<bool, Limit> {
        match formula {
            Ctl::Not(inner) => self.holds(inner).map(|value| !value),
            Ctl::ExistsUntil(hold, goal) if **hold == Ctl::Bool(true) => {
                self.satisfying(goal).map(|set| set != EMPTY)
            }
            Ctl::And(parts) | Ctl::Or(parts) => {
                let decisive = matches!(formula, Ctl::Or(_));
                parts
                    .iter()
                    .map(|part| self.holds(part))
                    .find(|value| *value != Ok(!decisive))
                    .unwrap_or(Ok(!decisive))
            }
            _ => self.satisfying(formula).map(|set| self.has(set, &self.net.initial)),
        }
    }

    /// The automaton, as far as the valuations of reachable markings lead it.
    fn passages(&mut self, formula: &Ltl<Condition>) -> Result<Vec<Passage>, Limit> {
        let mut classes = vec![(0u64, self.reachable)];
        for (bit, condition) in formula.conditions.iter().enumerate() {
            let holding = self.satisfying(condition)?;
            for (valuation, set) in std::mem::take(&mut classes) {
                let halves = [
                    (valuation | 1 << bit, self.meet(set, holding)?),
                    (valuation, self.minus(set, holding)?),
                ];
                classes.extend(halves.into_iter().filter(|(_, own)| *own != EMPTY));
            }
        }
        let (mut automaton, mut all, mut states) = (Automaton::new(formula), IndexMap::<_, Set>::new(), 1);
        let mut afforded = 0;
        for source in 0.. {
            if source == states {
                break;
            }
            for (valuation, set) in &classes {
                self.forest.tick(1000)?;
                self.forest.budget.afford_growing(automaton.growth() + 80 * all.len(), &mut afforded)?;
                for at in automaton.step(source as u32, *valuation).ok_or(Limit::Size)? {
                    let edge = automaton.edges[at as usize];
                    let read = all.entry((source, edge.target as usize, edge.postponed)).or_insert(EMPTY);
                    (*read, states) = (self.union(*read, *set)?, states.max(edge.target as usize + 1));
                }
            }
        }
        Ok(all
            .into_iter()
            .map(|((source, target, postponed), read)| (source, target, postponed, read))
            .collect())
    }

    /// For each state of the automaton, the markings of `within` that have such a passage into `sets`.
    fn step_back<'p>(
        &mut self,
        passages: impl Iterator<Item = &'p Passage>,
        sets: &[Set],
        within: &[Set],
    ) -> Result<Vec<Set>, Limit> {
        let mut found = vec![EMPTY; sets.len()];
        for &(source, target, _, read) in passages {
            let more = self
                .meet(read, within[source])
                .and_then(|allowed| self.before_or_dead(sets[target], allowed))?;
            found[source] = self.union(found[source], more)?;
        }
        Ok(found)
    }

    fn reach_back(
        &mut self,
        passages: &[Passage],
        mut sets: Vec<Set>,
        within: &[Set],
    ) -> Result<Vec<Set>, Limit> {
        loop {
            let before = sets.clone();
            for state in (0..sets.len()).rev() {
                let (loops, exits): (Vec<&Passage>, Vec<_>) =
                    passages.iter().filter(|own| own.0 == state).partition(|own| own.1 == state);
                let entered = self.step_back(exits.into_iter(), &sets, within)?[state];
                let staying = loops.iter().try_fold(EMPTY, |any, own| self.union(any, own.3))?;
                let (hold, goal) = (self.meet(staying, within[state])?, self.union(sets[state], entered)?);
                sets[state] = self.until(hold, goal)?;
            }
            if before == sets {
                return Ok(sets);
            }
        }
    }

    /// Whether it holds on every run, with no fairness.
    pub fn holds_on_all_runs(&mut self, formula: &Ltl<Condition>) -> Result<bool, Limit> {
        let passages = self.passages(formula)?;
        let untils = passages.iter().fold(0, |all, own| all | own.2);
        let debts = Vec::from_iter(
            (0..128).map(|bit| 1 << bit).filter(|bit| untils & bit != 0).chain((untils == 0).then_some(0)),
        );
        let mut fair = vec![self.reachable; passages.iter().map(|own| own.1 + 1).max().unwrap_or(1)];
        loop {
            let before = fair.clone();
            for debt in &debts {
                let paying = self.step_back(passages.iter().filter(|own| own.2 & debt == 0), &fair, &fair)?;
                fair = self.reach_back(&passages, paying, &fair)?;
                if !self.has(fair[0], &self.net.initial) {
                    return Ok(true);
                }
            }
            if before == fair {
                return Ok(false);
            }
        }
    }
}
