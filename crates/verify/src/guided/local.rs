//! CTL on the fly: a subformula is worked out only in the markings where its value is asked for.
//!
//! A search that runs out of effort leaves its subformula open there, which another operand or path may make up for. The
//! effort grows until the whole is decided.

use std::collections::VecDeque;

use colloquy_logic::Ctl;
use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::Territory;
use crate::{Budget, Limit};

type Truth = Result<Option<bool>, Limit>;

struct Local<'a, T> {
    territory: &'a mut T,
    budget: &'a Budget,
    /// By the address of an until, and a state.
    known: FxHashMap<(usize, u32), bool>,
    random: Rng,
}

fn size<Atom>(formula: &Ctl<Atom>) -> usize {
    let own = if matches!(formula, Ctl::ExistsUntil(..) | Ctl::AllUntil(..)) { 1000 } else { 1 };
    own + formula.parts().map(size).sum::<usize>()
}

impl<Atom, T: Territory<Atom = Atom>> Local<'_, T> {
    fn successors(&mut self, state: u32) -> Result<Vec<u32>, Limit> {
        self.budget.poll()?;
        let mut next = self.territory.successors(state, self.budget)?;
        self.random.shuffle(&mut next);
        Ok(next)
    }

    /// Whether one of the cases has the decisive value; the other value if all have that.
    fn any<'f>(
        &mut self,
        cases: impl Iterator<Item = (&'f Ctl<Atom>, u32)>,
        decisive: bool,
        effort: usize,
    ) -> Truth
    where
        Atom: 'f,
    {
        let mut outcome = Some(!decisive);
        for (formula, state) in cases {
            match self.value(formula, state, effort)? {
                Some(value) if value == decisive => return Ok(Some(decisive)),
                value => outcome = outcome.and(value),
            }
        }
        Ok(outcome)
    }

    fn value(&mut self, formula: &Ctl<Atom>, state: u32, effort: usize) -> Truth {
        let key = std::ptr::from_ref(formula).addr();
        match formula {
            Ctl::Bool(_) | Ctl::Atom(_) => self.territory.holds(formula, state).map(Some),
            Ctl::Not(inner) => Ok(self.value(inner, state, effort)?.map(|value| !value)),
            Ctl::And(parts) | Ctl::Or(parts) => {
                self.any(parts.iter().map(|part| (part, state)), matches!(formula, Ctl::Or(_)), effort)
            }
            Ctl::ExistsNext(inner) => {
                let next = self.successors(state)?;
                self.any(next.into_iter().map(|next| (&**inner, next)), true, effort)
            }
            _ if let Some(known) = self.known.get(&(key, state)) => Ok(Some(*known)),
            Ctl::ExistsUntil(hold, goal) => self.some_path(key, [hold, goal], state, effort),
            Ctl::AllUntil(hold, goal) => self.every_path(key, [hold, goal], state, effort),
        }
    }

    fn learn(&mut self, key: usize, states: impl Iterator<Item = u32>, value: bool) -> Truth {
        if self.known.len() > 100_000 && self.random.u8(..) == 0 {
            self.budget.afford(self.known.len() * 40)?;
        }
        self.known.extend(states.map(|state| ((key, state), value)));
        Ok(Some(value))
    }

    fn some_path(&mut self, key: usize, [hold, goal]: [&Ctl<Atom>; 2], start: u32, effort: usize) -> Truth {
        let (mut parents, mut queue, mut is_whole) =
            (FxHashMap::from_iter([(start, start)]), VecDeque::from([start]), true);
        let (is_deep, inner) = (self.random.bool(), effort.isqrt() * 4);
        for _ in 0..effort {
            let Some(state) = (if is_deep { queue.pop_back() } else { queue.pop_front() }) else {
                return if is_whole { self.learn(key, parents.into_keys(), false) } else { Ok(None) };
            };
            let known = self.known.get(&(key, state)).copied();
            let is_goal = known.map_or_else(|| self.value(goal, state, inner), |known| Ok(Some(known)))?;
            if is_goal == Some(true) {
                return self.learn(
                    key,
                    std::iter::successors(Some(state), |own| (*own != start).then(|| parents[own])),
                    true,
                );
            }
            let goes_on = if known.is_some() { Some(false) } else { self.value(hold, state, inner)? };
            is_whole &= is_goal.and(goes_on).is_some();
            for next in if goes_on == Some(true) { self.successors(state)? } else { Vec::new() } {
                parents.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    state
                });
            }
        }
        Ok(None)
    }

    /// Looks, depth first, for a path without the goal that ends, loops or leaves the first operand.
    fn every_path(&mut self, key: usize, [hold, goal]: [&Ctl<Atom>; 2], start: u32, effort: usize) -> Truth {
        let (mut is_on_path, mut is_whole, inner) =
            (FxHashMap::<u32, bool>::default(), true, effort.isqrt() * 4);
        let (mut path, mut choices) = (Vec::new(), vec![vec![start]]);
        while let Some(left) = choices.last_mut() {
            let Some(state) = left.pop() else {
                choices.pop();
                is_on_path.extend(path.pop().map(|done| (done, false)));
                continue;
            };
            let fails = match (is_on_path.get(&state), self.known.get(&(key, state))) {
                (Some(loops), _) => *loops,
                (_, Some(known)) => !known,
                _ if is_on_path.len() >= effort => return Ok(None),
                _ => {
                    let is_goal = self.value(goal, state, inner)?;
                    is_on_path.insert(state, is_goal == Some(false));
                    is_whole &= is_goal.is_some();
                    is_goal == Some(false) && {
                        let (holds, next) = (self.value(hold, state, inner)?, self.successors(state)?);
                        is_whole &= holds.is_some();
                        path.push(state);
                        choices.push(next);
                        holds == Some(false) || choices.last().is_some_and(Vec::is_empty)
                    }
                }
            };
            if fails {
                return self.learn(key, path.into_iter(), false);
            }
        }
        if is_whole { self.learn(key, is_on_path.into_keys(), true) } else { Ok(None) }
    }
}

/// Cheap operands come first.
fn arranged<Atom: Clone>(formula: &Ctl<Atom>) -> Ctl<Atom> {
    let mut own = formula.with_parts(arranged);
    if let Ctl::And(parts) | Ctl::Or(parts) = &mut own {
        parts.sort_by_cached_key(size);
    }
    own
}

pub fn decide_locally<Atom: Clone>(
    territory: &mut impl Territory<Atom = Atom>,
    formula: &Ctl<Atom>,
    seed: u64,
    budget: &Budget,
) -> Result<bool, Limit> {
    let mut local = Local { territory, budget, known: FxHashMap::default(), random: Rng::with_seed(seed) };
    let formula = arranged(formula);
    let mut efforts = (4..usize::BITS).map(|power| local.value(&formula, 0, 1 << power));
    efforts.find_map(Result::transpose).unwrap_or(Err(Limit::Size))
}
