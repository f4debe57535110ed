//! A search for one goal, nearest first, that takes only the steps of a stubborn set.
//!
//! The set starts with steps of which one must fire before the goal can hold. It has all that could enable its disabled
//! members, and all that its enabled members could disable. So any run to the goal can begin with one of its members.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, Tokens};
use fixedbitset::FixedBitSet;

use super::Markings;
use crate::pt::lean::{Goal, Lean, Touch};
use crate::{Budget, Limit};

struct Stubborn<'a> {
    net: &'a Lean,
    members: FixedBitSet,
    waiting: Vec<usize>,
    /// For each place, whether the set has all that raise it, lower it, need tokens on it, and need room on it.
    covered: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Kin {
    Raising,
    Lowering,
    Needing,
    Capped,
}

impl<'a> Stubborn<'a> {
    fn new(net: &'a Lean) -> Self {
        let (members, covered) = (FixedBitSet::with_capacity(net.steps.len()), vec![0; net.initial.len()]);
        Self { net, members, waiting: Vec::new(), covered }
    }

    fn clear(&mut self) {
        self.members.clear();
        self.waiting.clear();
        self.covered.fill(0);
    }

    /// All that could disable the step.
    fn add_disablers(&mut self, step: usize) {
        for touch in &self.net.steps[step] {
            (touch.least > 0).then(|| self.add(touch.place, Kin::Lowering));
            touch.is_capped().then(|| self.add(touch.place, Kin::Raising));
        }
    }

    fn add(&mut self, place: usize, kin: Kin) {
        let before = self.covered[place];
        self.covered[place] |= 1 << kin as u8;
        for (step, own) in self.net.neighbours[place].iter().take_while(|_| before >> kin as u8 & 1 == 0) {
            if [own.gain > 0, own.gain < 0, own.least > 0, own.is_capped()][kin as usize]
                && !self.members.put(*step)
            {
                self.waiting.push(*step);
            }
        }
    }

    fn add_enablers(&mut self, step: usize, marking: &[Tokens]) {
        let kin = |own: &Touch| if marking[own.place] < own.least { Kin::Raising } else { Kin::Lowering };
        let cost = |own: &&Touch| {
            if self.covered[own.place] >> kin(own) as u8 & 1 == 1 {
                0
            } else {
                self.net.neighbours[own.place].len()
            }
        };
        if let Some(scapegoat) =
            self.net.steps[step].iter().filter(|own| !own.allows(marking[own.place])).min_by_key(cost)
        {
            self.add(scapegoat.place, kin(scapegoat));
        }
    }

    fn add_for_steps(&mut self, mut steps: impl Iterator<Item = usize>, wanted: bool, marking: &[Tokens]) {
        if wanted {
            return steps.for_each(|step| self.add_enablers(step, marking));
        }
        if let Some(step) = steps.find(|step| self.net.is_enabled(*step, marking)) {
            self.add_disablers(step);
        }
    }

    /// The goal does not have the wanted value.
    fn add_for(&mut self, goal: &Goal, wanted: bool, marking: &[Tokens]) {
        match goal {
            Ctl::Not(inner) => self.add_for(inner, !wanted, marking),
            Ctl::Atom(Condition::NotNegative(sum)) => sum.terms.iter().for_each(|(place, weight)| {
                self.add(place.index(), if (*weight > 0) == wanted { Kin::Raising } else { Kin::Lowering })
            }),
            Ctl::Atom(Condition::Fireable(steps)) => {
                self.add_for_steps(steps.iter().map(|step| step.index()), wanted, marking)
            }
            Ctl::Atom(Condition::Deadlock) => self.add_for_steps(0..self.net.steps.len(), !wanted, marking),
            _ if matches!(goal, Ctl::And(_)) == wanted => {
                let lacking = goal.parts().find(|part| self.net.holds(part, marking) != wanted);
                lacking.into_iter().for_each(|part| self.add_for(part, wanted, marking))
            }
            _ => goal.parts().for_each(|part| self.add_for(part, wanted, marking)),
        }
    }

    /// Completes the set as far as its next enabled member.
    fn next_enabled(&mut self, marking: &[Tokens]) -> Option<usize> {
        loop {
            let step = self.waiting.pop()?;
            if self.net.is_enabled(step, marking) {
                for touch in self.net.steps[step].iter().filter(|touch| touch.gain != 0) {
                    self.add(touch.place, if touch.gain < 0 { Kin::Needing } else { Kin::Capped });
                }
                return Some(step);
            }
            self.add_enablers(step, marking);
        }
    }

    fn enabled(&mut self, goal: &Goal, marking: &[Tokens]) -> Vec<usize> {
        self.clear();
        self.add_for(goal, true, marking);
        std::iter::from_fn(|| self.next_enabled(marking)).collect()
    }
}

/// Stubborn sets for LTL without `X`: their enabled members change nothing that the formula sees, and commute with all
/// that can happen outside the set (Peled's ample sets). The search must see to it that no step is put off for ever.
pub struct Ample<'a> {
    set: Stubborn<'a>,
    is_visible: Vec<bool>,
}

/// Sets are grown from so many steps of a marking.
const MOST_SEEDS: usize = 6;

fn mark_places(goal: &Goal, is_seen: &mut [bool]) {
    match goal {
        Ctl::Atom(Condition::NotNegative(sum)) => {
            sum.terms.iter().for_each(|(place, _)| is_seen[place.index()] = true)
        }
        _ => goal.parts().for_each(|part| mark_places(part, is_seen)),
    }
}

impl<'a> Ample<'a> {
    pub fn new(net: &'a Lean, conditions: &[Goal]) -> Self {
        let mut is_seen = vec![false; net.initial.len()];
        conditions.iter().for_each(|condition| mark_places(&net.over_places(condition), &mut is_seen));
        let shows = |step: &Vec<Touch>| step.iter().any(|own| own.gain != 0 && is_seen[own.place]);
        Self { set: Stubborn::new(net), is_visible: net.steps.iter().map(shows).collect() }
    }

    fn grown(&mut self, seed: usize, marking: &[Tokens], fewer_than: usize) -> Option<Vec<usize>> {
        let mut enabled = Vec::new();
        self.set.clear();
        self.set.members.insert(seed);
        self.set.waiting.push(seed);
        while let Some(step) = self.set.next_enabled(marking) {
            enabled.push(step);
            (!self.is_visible[step] && enabled.len() < fewer_than).then_some(())?;
            self.set.add_disablers(step);
        }
        Some(enabled)
    }

    /// Some of the enabled steps that may stand for all of them.
    pub fn among(&mut self, enabled: &[u32], marking: &[Tokens]) -> Option<Vec<usize>> {
        let unseen = enabled.iter().map(|step| *step as usize).filter(|step| !self.is_visible[*step]);
        Vec::from_iter(unseen.take(MOST_SEEDS)).into_iter().fold(None, |best: Option<Vec<usize>>, seed| {
            match best.as_ref().map_or(enabled.len(), Vec::len) {
                1 => best,
                fewer_than => self.grown(seed, marking, fewer_than).or(best),
            }
        })
    }
}

/// A run to the goal, or `None` if there is none.
pub fn search_stubbornly(net: &Lean, goal: &Goal, budget: &Budget) -> Result<Option<Vec<usize>>, Limit> {
    let (mut set, mut seen, mut marking) = (Stubborn::new(net), Markings::default(), net.initial.clone());
    let mut parents = vec![(seen.add(&marking, budget)?.0, 0)];
    let mut queue = BinaryHeap::from([(Reverse(net.distance(goal, true, &marking)), 0)]);
    while let Some((Reverse(distance), state)) = queue.pop() {
        if distance == 0 {
            let states = std::iter::successors(Some(state), |own| Some(parents[*own as usize].0))
                .take_while(|own| *own > 0);
            return Ok(Some(
                states
                    .map(|own| parents[own as usize].1 as usize)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                    .collect(),
            ));
        }
        budget.poll()?;
        seen.read(state, &mut marking);
        for step in set.enabled(goal, &marking) {
            net.fire(step, 1, &mut marking).ok_or(Limit::Tokens)?;
            if let (next, true) = seen.add(&marking, budget)? {
                parents.push((state, step as u32));
                queue.push((Reverse(net.distance(goal, true, &marking)), next));
            }
            net.fire(step, -1, &mut marking);
        }
    }
    Ok(None)
}
