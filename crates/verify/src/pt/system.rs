//! A net behind the partitioned interface. A group, and a label, is a transition.

use std::collections::BTreeMap;

use colloquy_model::pt::{Condition, Fairness, Net, PlaceId, Sum, TransitionId};

use super::enabling::Enabling;
use super::encoding::{Code, Encoding, Rule};
use super::firing::{Firing, find_overflow};
use crate::layout::{Layout, SlotWidth};
use crate::structural::Bounds;
use crate::system::{BATCH, Batch, Blocked, Footprint, Label, System};

pub struct NetSystem {
    encoding: Encoding,
    fair: Vec<bool>,
}

#[derive(Clone)]
pub enum Atom {
    NotNegative(Linear),
    Fireable(Vec<TransitionId>),
    Deadlock,
}

/// A sum of places, in terms of slots.
#[derive(Clone)]
pub struct Linear {
    constant: i64,
    counters: Vec<(usize, i64)>,
    /// What each value of a shared slot adds.
    choices: Vec<(usize, Vec<i64>)>,
    ceiling: Option<i64>,
}

pub struct Plan {
    layout: Layout,
    enabling: Enabling,
    firing: Firing,
}

#[derive(Default)]
pub struct Scratch {
    /// For each transition, the states of the batch that enable it. Filled when first needed.
    enabled_in: Vec<u64>,
    filled: Vec<Label>,
    is_filled: bool,
}

impl NetSystem {
    pub fn new(net: &Net, bounds: &Bounds) -> Self {
        let fair = net.transitions.iter().map(|transition| transition.fairness != Fairness::None).collect();
        Self { encoding: Encoding::new(net, bounds), fair }
    }

    pub fn atom(&self, condition: &Condition) -> Atom {
        match condition {
            Condition::NotNegative(sum) => Atom::NotNegative(self.linear(sum)),
            Condition::Fireable(transitions) => Atom::Fireable(transitions.clone()),
            Condition::Deadlock => Atom::Deadlock,
        }
    }

    pub fn linear(&self, sum: &Sum) -> Linear {
        // In terms of slots, it is lost that an implied place never has fewer tokens than none.
        let is_implied = |place: &PlaceId| matches!(self.encoding.codes[place.index()], Code::Implied { .. });
        let mut at_most = sum.clone();
        at_most.terms.retain(|(place, weight)| *weight > 0 || !is_implied(place));
        let linear = self.in_slots(sum);
        if at_most.terms.len() == sum.terms.len() {
            return linear;
        }
        Linear { ceiling: linear.ceiling.into_iter().chain(self.in_slots(&at_most).ceiling).min(), ..linear }
    }

    fn in_slots(&self, sum: &Sum) -> Linear {
        let greatest = &self.encoding.greatest;
        let (mut constant, mut counters, mut choices) = (sum.constant, BTreeMap::new(), BTreeMap::new());
        let mut terms = sum.terms.clone();
        while let Some((place, weight)) = terms.pop() {
            match self.encoding.codes[place.index()] {
                Code::Constant(tokens) => constant += weight * i64::from(tokens),
                Code::Counter { slot } => *counters.entry(slot).or_insert(0) += weight,
                Code::Choice { slot, value } => {
                    let values = greatest[slot].map_or(0, |greatest| greatest as usize + 1);
                    choices.entry(slot).or_insert_with(|| vec![0; values])[value as usize] += weight;
                }
                Code::Implied { ref others } => {
                    constant += weight;
                    terms.extend(others.iter().map(|other| (*other, -weight)));
                }
            }
        }
        choices.retain(|_, table| {
            let uniform = table.iter().all(|weight| *weight == table[0]);
            constant += if uniform { table[0] } else { 0 };
            !uniform
        });
        let counted = counters.iter().filter(|(_, weight)| **weight > 0);
        let counted = counted.map(|(slot, weight)| Some(weight * i64::from(greatest[*slot]?)));
        let chosen = choices.values().map(|table| table.iter().copied().max());
        let ceiling = counted.chain(chosen).sum::<Option<i64>>().map(|most| most + constant);
        Linear {
            constant,
            counters: counters.into_iter().collect(),
            choices: choices.into_iter().collect(),
            ceiling,
        }
    }

    pub fn marking(&self, layout: &Layout, state: &[u64]) -> Vec<u32> {
        self.encoding.codes.iter().map(|code| self.tokens(code, layout, state)).collect()
    }

    fn tokens(&self, code: &Code, layout: &Layout, state: &[u64]) -> u32 {
        let is_empty = |place: &PlaceId| self.tokens(&self.encoding.codes[place.index()], layout, state) == 0;
        match *code {
            Code::Constant(tokens) => tokens,
            Code::Counter { slot } => layout.fields[slot].get(state),
            Code::Choice { slot, value } => (layout.fields[slot].get(state) == value).into(),
            Code::Implied { ref others } => others.iter().all(is_empty).into(),
        }
    }

    fn plan_for(rules: &[Rule], layout: &Layout) -> Plan {
        Plan {
            layout: layout.clone(),
            enabling: Enabling::new(rules, layout),
            firing: Firing::new(rules, layout),
        }
    }
}

impl Scratch {
    fn fill(&mut self, transitions: usize, batch: &Batch) {
        self.enabled_in.resize(transitions, 0);
        self.filled.drain(..).for_each(|label| self.enabled_in[label as usize] = 0);
        for index in 0..batch.ends.len() {
            batch.labels[batch.steps(index)]
                .iter()
                .for_each(|label| self.enabled_in[*label as usize] |= 1 << index);
        }
        self.filled.extend(&batch.labels);
        self.is_filled = true;
    }
}

impl System for NetSystem {
    type Atom = Atom;
    type Quantity = Linear;
    type Plan = Plan;
    type Scratch = Scratch;
    type Step = TransitionId;

    fn initial(&self) -> Vec<u32> {
        self.encoding.initial.clone()
    }

    fn slots(&self) -> Vec<SlotWidth> {
        self.encoding.widths.clone()
    }

    fn groups(&self) -> Vec<Footprint> {
        let footprint = |rule: &Rule| Footprint {
            reads: rule.tests.iter().map(|test| test.slot).collect(),
            writes: rule.changes.keys().copied().collect(),
        };
        self.encoding.rules.iter().map(footprint).collect()
    }

    fn plan(&self, layout: &Layout) -> Plan {
        Self::plan_for(&self.encoding.rules, layout)
    }

    fn plan_backwards(&self, layout: &Layout) -> Option<Plan> {
        let reversed = self.encoding.rules.iter().map(|rule| rule.reversed(|slot| layout.fields[slot].mask));
        Some(Self::plan_for(&reversed.collect::<Option<Vec<_>>>()?, layout))
    }

    fn expand(&self, plan: &Plan, scratch: &mut Scratch, batch: &mut Batch) -> Result<(), Blocked> {
        scratch.is_filled = false;
        plan.enabling.find(batch.states.chunks_exact(batch.words), &mut batch.labels, &mut batch.ends);
        if plan.firing.fire(batch) {
            Ok(())
        } else {
            Err(find_overflow(&self.encoding.rules, &plan.layout, batch))
        }
    }

    fn holds(&self, plan: &Plan, scratch: &mut Scratch, atom: &Atom, batch: &Batch) -> u64 {
        match atom {
            Atom::NotNegative(sum) if sum.ceiling.is_some_and(|ceiling| ceiling < 0) => 0,
            Atom::NotNegative(sum) => {
                let values = self.measure(plan, scratch, sum, batch);
                values[..batch.ends.len()]
                    .iter()
                    .rev()
                    .fold(0, |holds, value| holds << 1 | u64::from(*value >= 0))
            }
            Atom::Fireable(transitions) => {
                if !scratch.is_filled {
                    scratch.fill(self.transitions(), batch);
                }
                transitions.iter().fold(0, |holds, transition| holds | scratch.enabled_in[transition.index()])
            }
            Atom::Deadlock => batch.dead(),
        }
    }

    fn measure(&self, plan: &Plan, _: &mut Scratch, sum: &Linear, batch: &Batch) -> [i64; BATCH] {
        let mut values = [sum.constant; BATCH];
        for (slot, weight) in &sum.counters {
            batch.accumulate(&mut values, plan.layout.fields[*slot], |tokens| weight * i64::from(tokens));
        }
        for (slot, table) in &sum.choices {
            batch.accumulate(&mut values, plan.layout.fields[*slot], |value| table[value as usize]);
        }
        values
    }

    fn ceiling(&self, sum: &Linear) -> Option<i64> {
        sum.ceiling
    }

    fn step(&self, _: &Plan, label: Label, _: &[u64]) -> TransitionId {
        TransitionId(label)
    }

    fn fairness_class(&self, label: Label) -> Option<u32> {
        self.fair[label as usize].then_some(label)
    }

    fn transition_of(&self, label: Label) -> usize {
        label as usize
    }

    fn transitions(&self) -> usize {
        self.encoding.rules.len()
    }
}
