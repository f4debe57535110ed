//! Maps places to slots, and transitions to tests and changes on slots.
//!
//! A place is usually a counter in a slot of its own. Places that an invariant shows to share a single
//! token share one slot, which says where the token is. A place that never changes takes no room, and nor
//! does one that has such a token whenever no other place has it, as a free lock does.

use std::collections::BTreeMap;

use colloquy_model::pt::{Link, Net, PlaceId, Tokens, Transition};

use crate::layout::{SlotWidth, bits_for};
use crate::structural::Bounds;

/// A step that needs an implied place tests each of the others in its stead.
const LARGEST_IMPLYING_SET: usize = 32;

#[derive(Clone, Debug)]
pub enum Code {
    Constant(Tokens),
    Counter {
        slot: usize,
    },
    /// The place holds one token when the slot has this value, and otherwise none.
    Choice {
        slot: usize,
        value: u32,
    },
    /// The place holds one token when these are all empty, and otherwise none. None of them is implied.
    Implied {
        others: Vec<PlaceId>,
    },
}

/// The slot's value lies in `low..=high`, or outside it.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub slot: usize,
    pub low: i64,
    pub high: i64,
    pub outside: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Add(i64),
    Set(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// The transition is known never to fire.
    pub never: bool,
    pub tests: Vec<Test>,
    pub changes: BTreeMap<usize, Change>,
}

pub struct Encoding {
    pub codes: Vec<Code>,
    pub widths: Vec<SlotWidth>,
    pub initial: Vec<u32>,
    /// For each slot, the greatest value that it can have, if known.
    pub greatest: Vec<Option<u32>>,
    pub rules: Vec<Rule>,
}

impl Test {
    pub fn accepts(&self, value: i64) -> bool {
        (self.low..=self.high).contains(&value) != self.outside
    }
}

impl Encoding {
    pub fn new(net: &Net, bounds: &Bounds) -> Self {
        let codes = net.places.iter().map(|place| Code::Constant(place.initial)).collect();
        let mut encoding = Self { codes, widths: vec![], initial: vec![], greatest: vec![], rules: vec![] };
        let mut largest_put: Vec<Option<Tokens>> = vec![None; net.places.len()];
        for link in net.links().filter(|link| link.reset || link.gain() != 0) {
            let largest = &mut largest_put[link.place.index()];
            *largest = Some(link.put).max(*largest);
        }
        let mut pending: Vec<bool> = largest_put
            .iter()
            .zip(&bounds.places)
            .map(|(put, bound)| put.is_some() && *bound != Some(0))
            .collect();
        encoding.add_choices(net, &bounds.one_token, &mut pending);
        encoding.add_implied(net, &bounds.one_token, &mut pending);
        for place in net.place_ids().filter(|place| pending[place.index()]) {
            let (initial, bound) = (net[place].initial, bounds.places[place.index()]);
            let guess = initial.max(largest_put[place.index()].unwrap_or(0)).max(1);
            encoding.codes[place.index()] = Code::Counter { slot: encoding.add_slot(initial, bound, guess) };
        }
        encoding.rules = net.transitions.iter().map(|transition| encoding.rule(net, transition)).collect();
        encoding
    }

    fn add_slot(&mut self, initial: u32, greatest: Option<u32>, guess: u32) -> usize {
        self.widths.push(SlotWidth { bits: bits_for(greatest.unwrap_or(guess)), proved: greatest.is_some() });
        self.initial.push(initial);
        self.greatest.push(greatest);
        self.widths.len() - 1
    }

    /// Takes the sets greedily, by the places that each has left.
    fn add_choices(&mut self, net: &Net, sets: &[Vec<PlaceId>], pending: &mut [bool]) {
        let mut largest: std::collections::BinaryHeap<_> = sets.iter().map(|set| (set.len(), set)).collect();
        while let Some((size, set)) = largest.pop() {
            let left: Vec<PlaceId> = set.iter().copied().filter(|place| pending[place.index()]).collect();
            if left.len() < 2 {
                continue;
            }
            if left.len() < size {
                largest.push((left.len(), set));
                continue;
            }
            // If the token can be in a place that is coded elsewhere, 0 stands for that.
            let first = u32::from(left.len() < set.len());
            let marked = left.iter().position(|place| net[*place].initial > 0);
            let initial = marked.map_or(0, |position| first + position as u32);
            let slot = self.add_slot(initial, Some(first + left.len() as u32 - 1), 0);
            for (place, value) in left.into_iter().zip(first..) {
                self.codes[place.index()] = Code::Choice { slot, value };
                pending[place.index()] = false;
            }
        }
    }

    /// Takes each place that is the last of a set to have no code.
    fn add_implied(&mut self, net: &Net, sets: &[Vec<PlaceId>], pending: &mut [bool]) {
        // That one of the others is marked is no conjunction of tests.
        let mut must_be_empty = vec![false; net.places.len()];
        for link in net.links().filter(|link| net.allows(link, 0) && !net.allows(link, 1)) {
            must_be_empty[link.place.index()] = true;
        }
        for set in sets.iter().filter(|set| set.len() <= LARGEST_IMPLYING_SET) {
            let (left, others): (Vec<PlaceId>, Vec<PlaceId>) =
                set.iter().partition(|place| pending[place.index()]);
            let is_implied = |other: &PlaceId| matches!(self.codes[other.index()], Code::Implied { .. });
            if let [last] = left[..]
                && !must_be_empty[last.index()]
                && !others.iter().any(is_implied)
            {
                self.codes[last.index()] = Code::Implied { others };
                pending[last.index()] = false;
            }
        }
    }

    fn require_empty(&self, place: PlaceId, rule: &mut Rule) {
        match self.codes[place.index()] {
            Code::Constant(tokens) => rule.never |= tokens > 0,
            Code::Choice { slot, value } => {
                rule.tests.push(Test { slot, low: value.into(), high: value.into(), outside: true })
            }
            _ => unreachable!("counters get their codes after the implied places"),
        }
    }

    fn rule(&self, net: &Net, transition: &Transition) -> Rule {
        let mut rule = Rule::default();
        for link in transition.links() {
            match self.codes[link.place.index()] {
                Code::Constant(tokens) => rule.never |= !net.allows(link, tokens),
                Code::Counter { slot } => rule.count(slot, link, net[link.place].capacity),
                Code::Choice { slot, value } => {
                    let (empty, marked) = (net.allows(link, 0), net.allows(link, 1));
                    rule.never |= !empty && !marked;
                    if empty != marked {
                        rule.tests.push(Test { slot, low: value.into(), high: value.into(), outside: empty });
                    }
                    // The slot is the sum of each place's tokens times its value, so it changes linearly.
                    if let Change::Add(sum) = rule.changes.entry(slot).or_insert(Change::Add(0)) {
                        *sum += link.gain().clamp(-2, 2) * i64::from(value);
                    }
                }
                Code::Implied { .. } if net.allows(link, 0) => {}
                Code::Implied { ref others } => {
                    rule.never |= !net.allows(link, 1);
                    others.iter().for_each(|other| self.require_empty(*other, &mut rule));
                }
            }
        }
        rule.changes.retain(|_, change| !matches!(change, Change::Add(0)));
        rule.never |= rule.changes.iter().any(|(slot, change)| {
            let size = match change {
                Change::Add(amount) => amount.abs(),
                Change::Set(value) => i64::from(*value),
            };
            self.greatest[*slot].is_some_and(|greatest| size > i64::from(greatest))
        });
        rule
    }
}

impl Rule {
    fn count(&mut self, slot: usize, link: &Link, capacity: Option<Tokens>) {
        let unlimited = i64::from(Tokens::MAX);
        let room = match capacity {
            Some(capacity) if link.reset && link.put > capacity => -1,
            Some(capacity) if !link.reset && link.gain() > 0 => i64::from(capacity) - link.gain(),
            _ => unlimited,
        };
        let (low, high) =
            (i64::from(link.needs()), link.inhibit.map_or(room, |limit| room.min(i64::from(limit) - 1)));
        self.never |= low > high;
        if low > 0 || high < unlimited {
            self.tests.push(Test { slot, low, high, outside: false });
        }
        self.changes.insert(slot, if link.reset { Change::Set(link.put) } else { Change::Add(link.gain()) });
    }

    /// The rule that undoes this one, among states whose slots stay within `greatest`.
    pub fn reversed(&self, greatest: impl Fn(usize) -> u32) -> Option<Rule> {
        let mut rule = self.clone();
        for (&slot, change) in &mut rule.changes {
            let Change::Add(amount) = *change else { return None };
            *change = Change::Add(-amount);
            for test in rule.tests.iter_mut().filter(|test| test.slot == slot) {
                (test.low, test.high) = (test.low + amount, test.high + amount);
            }
            rule.tests.push(Test {
                slot,
                low: amount,
                high: i64::from(greatest(slot)) + amount,
                outside: false,
            });
        }
        Some(rule)
    }
}

#[cfg(test)]
mod tests {
    use colloquy_model::pt::ArcKind::{Inhibit, Put, Take};

    use super::*;
    use crate::Budget;

    #[test]
    fn a_lock_takes_no_room_unless_a_step_needs_it_held() {
        let mut net = Net::default();
        let lock = net.add_place("lock", 1);
        for _ in 0..2 {
            let [idle, waits, rests, works] = [1, 0, 0, 0].map(|tokens| net.add_place("p", tokens));
            let steps: [(&[_], &[_]); 4] = [
                (&[idle], &[waits]),
                (&[waits, lock], &[works]),
                (&[works], &[rests, lock]),
                (&[rests], &[idle]),
            ];
            for (taken, put) in steps {
                let step = net.add_transition("t").index();
                let arcs =
                    taken.iter().map(|place| (Take, place)).chain(put.iter().map(|place| (Put, place)));
                arcs.for_each(|(kind, place)| net.transitions[step].connect(kind, *place, 1).unwrap());
            }
        }
        let bits = |net: &Net| -> u32 {
            Encoding::new(net, &Bounds::of(net, &Budget::default()))
                .widths
                .iter()
                .map(|width| width.bits)
                .sum()
        };
        assert_eq!(bits(&net), 4);
        net.transitions[0].connect(Inhibit, lock, 1).unwrap();
        assert_eq!(bits(&net), 5);
    }
}
