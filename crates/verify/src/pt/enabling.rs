//! Finds the enabled transitions of a packed marking without testing each one.
//!
//! A small net uses tables: each few bits of the marking select the set of transitions that those bits
//! allow, and the sets are intersected. A large net files each transition under one of its input places,
//! and tests only those filed under a marked place.

use super::encoding::{Rule, Test};
use crate::layout::{Field, Layout, bits_for};
use crate::system::{Label, ones};

/// The most bits that select one row of a table.
const WINDOW_BITS: u32 = 8;
/// A wider slot is a window of its own, if no test tells values above this apart.
const LARGEST_THRESHOLD: i64 = 1023;
/// Beyond this many words read for each marking, the index is faster.
const LARGEST_TABLE_COST: usize = 1024;
/// Words of a row that are intersected together.
const LANES: usize = 4;

pub enum Enabling {
    Tables(Tables),
    Index(Index),
}

impl Enabling {
    pub fn new(rules: &[Rule], layout: &Layout) -> Self {
        Tables::new(rules, layout).map_or_else(|| Self::Index(Index::new(rules, layout)), Self::Tables)
    }

    /// Appends the enabled transitions of each marking in ascending order, and where each list ends.
    pub fn find(&self, markings: std::slice::ChunksExact<u64>, labels: &mut Vec<Label>, ends: &mut Vec<u32>) {
        for marking in markings {
            match self {
                Self::Tables(tables) if tables.possible.len() == 1 => tables.find::<1>(marking, labels),
                Self::Tables(tables) => tables.find::<LANES>(marking, labels),
                Self::Index(index) => index.find(marking, labels),
            }
            ends.push(labels.len() as u32);
        }
    }
}

pub struct Tables {
    windows: Vec<Window>,
    /// Sets of transitions, each as long as `possible`.
    rows: Vec<u64>,
    possible: Vec<u64>,
}

struct Window {
    bits: Field,
    /// Greater values behave like this one.
    last: u32,
    first_row: usize,
}

impl Tables {
    fn new(rules: &[Rule], layout: &Layout) -> Option<Self> {
        let width = if rules.len() <= 64 { 1 } else { rules.len().div_ceil(64).next_multiple_of(LANES) };
        let mut possible = vec![0; width];
        let mut tests: Vec<Vec<(usize, Test)>> = vec![Vec::new(); layout.fields.len()];
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| !rule.never) {
            possible[index / 64] |= 1 << (index % 64);
            rule.tests.iter().for_each(|test| tests[test.slot].push((index, *test)));
        }
        let groups = window_slots(&tests, layout);
        if groups.len() * width > LARGEST_TABLE_COST {
            return None;
        }
        let mut tables = Self { windows: Vec::new(), rows: Vec::new(), possible };
        for slots in groups {
            tables.add_window(&slots, &tests, layout)?;
        }
        Some(tables)
    }

    fn add_window(&mut self, slots: &[usize], tests: &[Vec<(usize, Test)>], layout: &Layout) -> Option<()> {
        let (first, top) = (layout.fields[slots[0]], layout.fields[slots[slots.len() - 1]]);
        let bits = Field { mask: u32::MAX >> (u32::BITS - (end_bit(top) - first.shift)), ..first };
        let mut last = bits.mask;
        if bits_for(last) > WINDOW_BITS {
            let thresholds = tests[slots[0]].iter().flat_map(|(_, test)| [test.low, test.high + 1]);
            let highest = thresholds.filter(|at| *at <= i64::from(last)).fold(0, i64::max);
            last = (highest <= LARGEST_THRESHOLD).then_some(highest as u32)?;
        }
        let width = self.possible.len();
        let allowed = |slot: &usize| {
            let mut rows = vec![u64::MAX; width * (layout.fields[*slot].mask.min(last) as usize + 1)];
            for (row, value) in rows.chunks_mut(width).zip(0..) {
                for (rule, _) in tests[*slot].iter().filter(|(_, test)| !test.accepts(value)) {
                    row[rule / 64] &= !(1 << (rule % 64));
                }
            }
            rows
        };
        let first_row = self.rows.len();
        self.rows.resize(first_row + width * (last as usize + 1), u64::MAX);
        for (slot, allowed) in slots.iter().zip(slots.iter().map(allowed)) {
            let field = layout.fields[*slot];
            for (row, value) in self.rows[first_row..].chunks_mut(width).zip(0u32..) {
                let own = (value >> (field.shift - first.shift) & field.mask) as usize;
                row.iter_mut().zip(&allowed[own * width..]).for_each(|(word, allowed)| *word &= allowed);
            }
        }
        self.windows.push(Window { bits, last, first_row });
        Some(())
    }

    #[inline(always)]
    fn find<const N: usize>(&self, marking: &[u64], labels: &mut Vec<Label>) {
        let width = if N == 1 { 1 } else { self.possible.len() };
        for (block, possible) in self.possible.as_chunks::<N>().0.iter().enumerate() {
            let mut enabled = *possible;
            for window in &self.windows {
                let row = window.first_row + window.bits.get(marking).min(window.last) as usize * width;
                let allowed = &self.rows[row + block * N..][..N];
                (0..N).for_each(|lane| enabled[lane] &= allowed[lane]);
            }
            for (lane, word) in enabled.into_iter().enumerate() {
                ones(word).for_each(|bit| labels.push(((block * N + lane) * 64 + bit) as Label));
            }
        }
    }
}

fn end_bit(field: Field) -> u32 {
    field.shift + bits_for(field.mask)
}

/// Groups the tested slots into runs of neighbouring bits.
fn window_slots(tests: &[Vec<(usize, Test)>], layout: &Layout) -> Vec<Vec<usize>> {
    let mut slots: Vec<usize> = (0..tests.len()).filter(|slot| !tests[*slot].is_empty()).collect();
    slots.sort_by_key(|slot| (layout.fields[*slot].word, layout.fields[*slot].shift));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for slot in slots {
        let field = layout.fields[slot];
        let fits = |first: Field| first.word == field.word && end_bit(field) - first.shift <= WINDOW_BITS;
        match groups.last_mut() {
            Some(group) if fits(layout.fields[group[0]]) => group.push(slot),
            _ => groups.push(vec![slot]),
        }
    }
    groups
}

pub struct Index {
    tests: Vec<Vec<(Field, Test)>>,
    /// Transitions that need no particular token.
    unanchored: Vec<Label>,
    /// Transitions that need a slot to have one value, by that value.
    by_value: Vec<(Field, Vec<Vec<Label>>)>,
    /// Transitions that need a slot not to be zero.
    by_slot: Vec<(Field, Vec<Label>)>,
    /// The bits of the slots in `by_slot`, and for each bit its entry there.
    watched: Vec<u64>,
    owners: Vec<u32>,
}

impl Index {
    fn new(rules: &[Rule], layout: &Layout) -> Self {
        let fields = &layout.fields;
        let is_exact = |test: &Test| test.low == test.high && (2..1 << 16).contains(&fields[test.slot].mask);
        let is_anchor = |test: &&Test| !test.outside && (test.low > 0 || test.low == 0 && is_exact(test));
        let mut rivals = rustc_hash::FxHashMap::<(usize, i64), usize>::default();
        for test in rules.iter().flat_map(|rule| &rule.tests) {
            *rivals.entry((test.slot, test.low)).or_default() += 1;
        }
        let mut unanchored = Vec::new();
        let (mut by_value, mut by_slot) = (vec![Vec::new(); fields.len()], vec![Vec::new(); fields.len()]);
        for (rule, label) in rules.iter().zip(0..).filter(|(rule, _)| !rule.never) {
            // A place that few transitions need is the least likely to be a shared, mostly marked resource.
            match rule.tests.iter().filter(is_anchor).min_by_key(|test| rivals[&(test.slot, test.low)]) {
                Some(test) if test.low > i64::from(fields[test.slot].mask) => {}
                Some(test) if is_exact(test) => {
                    let lists: &mut Vec<Vec<Label>> = &mut by_value[test.slot];
                    lists.resize(lists.len().max(test.low as usize + 1), Vec::new());
                    lists[test.low as usize].push(label);
                }
                Some(test) => by_slot[test.slot].push(label),
                None => unanchored.push(label),
            }
        }
        let by_slot: Vec<_> =
            fields.iter().copied().zip(by_slot).filter(|(_, list)| !list.is_empty()).collect();
        let (mut watched, mut owners) = (vec![0; layout.words], vec![0; layout.words * 64]);
        for ((field, _), entry) in by_slot.iter().zip(0..) {
            watched[field.word as usize] |= field.place(field.mask);
            ones(field.place(field.mask)).for_each(|bit| owners[field.word as usize * 64 + bit] = entry);
        }
        Self {
            tests: rules
                .iter()
                .map(|rule| rule.tests.iter().map(|test| (fields[test.slot], *test)).collect())
                .collect(),
            by_value: fields.iter().copied().zip(by_value).filter(|(_, lists)| !lists.is_empty()).collect(),
            unanchored,
            by_slot,
            watched,
            owners,
        }
    }

    fn find(&self, marking: &[u64], labels: &mut Vec<Label>) {
        let start = labels.len();
        let is_enabled = |label: &&Label| {
            self.tests[**label as usize].iter().all(|(field, test)| test.accepts(field.get(marking).into()))
        };
        labels.extend(self.unanchored.iter().filter(is_enabled));
        for (field, lists) in &self.by_value {
            labels.extend(lists.get(field.get(marking) as usize).into_iter().flatten().filter(is_enabled));
        }
        for (at, (word, watched)) in marking.iter().zip(&self.watched).enumerate() {
            let mut marked = word & watched;
            while marked != 0 {
                let (field, list) =
                    &self.by_slot[self.owners[at * 64 + marked.trailing_zeros() as usize] as usize];
                marked &= !field.place(field.mask);
                labels.extend(list.iter().filter(is_enabled));
            }
        }
        labels[start..].sort_unstable();
    }
}
