//! Fires transitions on packed markings, a word at a time.

use super::encoding::{Change, Rule};
use crate::Limit;
use crate::layout::Layout;
use crate::system::{Batch, Blocked, for_width};

/// What a transition does to one word. Its tests ensure that the subtraction never borrows.
#[derive(Clone, Copy)]
struct Edit {
    keep: u64,
    subtract: u64,
    add: u64,
    /// The top bit of each slot that grows: a carry out of it is an overflow.
    tops: u64,
}

pub struct Firing {
    /// For each transition, an edit for every word. Empty if markings are long.
    dense: Vec<Edit>,
    /// For each transition, the words that it changes.
    sparse: Vec<Vec<(usize, Edit)>>,
}

const UNCHANGED: Edit = Edit { keep: u64::MAX, subtract: 0, add: 0, tops: 0 };
const DENSE_WORDS: usize = 3;

impl Edit {
    #[inline(always)]
    fn apply(&self, word: u64, overflow: &mut u64) -> u64 {
        let left = (word & self.keep).wrapping_sub(self.subtract);
        let sum = left.wrapping_add(self.add);
        *overflow |= (left & self.add | (left | self.add) & !sum) & self.tops;
        sum
    }
}

impl Firing {
    pub fn new(rules: &[Rule], layout: &Layout) -> Self {
        let sparse: Vec<_> = rules.iter().map(|rule| edits(rule, layout)).collect();
        let mut dense = Vec::new();
        if layout.words <= DENSE_WORDS {
            dense.resize(rules.len() * layout.words, UNCHANGED);
            for (row, edits) in dense.chunks_mut(layout.words).zip(&sparse) {
                edits.iter().for_each(|(word, edit)| row[*word] = *edit);
            }
        }
        Self { dense, sparse }
    }

    /// Computes the successor for each label of the batch. False if a slot overflowed.
    pub fn fire(&self, batch: &mut Batch) -> bool {
        for_width!(batch.words, self.fire_as(batch))
    }

    fn fire_as<const W: usize>(&self, batch: &mut Batch) -> bool {
        let words = if W == 0 { batch.words } else { W };
        batch.successors.resize(batch.labels.len() * words, 0);
        let (mut overflow, mut start) = (0, 0);
        for (marking, end) in batch.states.chunks_exact(words).zip(&batch.ends) {
            let successors = batch.successors[start * words..].chunks_exact_mut(words);
            for (label, successor) in batch.labels[start..*end as usize].iter().zip(successors) {
                if W == 0 {
                    successor.copy_from_slice(marking);
                    for (word, edit) in &self.sparse[*label as usize] {
                        successor[*word] = edit.apply(marking[*word], &mut overflow);
                    }
                } else {
                    let edits = &self.dense[*label as usize * W..][..W];
                    (0..W).for_each(|word| successor[word] = edits[word].apply(marking[word], &mut overflow));
                }
            }
            start = *end as usize;
        }
        overflow == 0
    }
}

fn edits(rule: &Rule, layout: &Layout) -> Vec<(usize, Edit)> {
    let mut edits = std::collections::BTreeMap::new();
    for (slot, change) in rule.changes.iter().filter(|_| !rule.never) {
        let field = layout.fields[*slot];
        let edit = edits.entry(field.word as usize).or_insert(UNCHANGED);
        // Slots are wide enough for what is put; a greater loss belongs to a transition that is not enabled.
        match *change {
            Change::Add(loss @ ..0) => edit.subtract |= field.place(loss.unsigned_abs() as u32 & field.mask),
            Change::Add(gain) => {
                edit.add |= field.place(gain as u32 & field.mask);
                edit.tops |= field.place(field.mask ^ field.mask >> 1);
            }
            Change::Set(value) => {
                edit.keep &= !field.place(field.mask);
                edit.add |= field.place(value);
            }
        }
    }
    edits.into_iter().collect()
}

/// The slot that overflowed in a batch.
pub fn find_overflow(rules: &[Rule], layout: &Layout, batch: &Batch) -> Blocked {
    let steps = (0..batch.ends.len()).flat_map(|index| batch.steps(index).map(move |step| (index, step)));
    for (index, step) in steps {
        for (&slot, change) in &rules[batch.labels[step] as usize].changes {
            let (field, Change::Add(amount)) = (layout.fields[slot], change) else { continue };
            match u32::try_from(i64::from(field.get(batch.state(index))) + amount) {
                Ok(value) if value > field.mask => return Blocked::Narrow { slot, value },
                Ok(_) => {}
                Err(_) => return Blocked::Limit(Limit::Tokens),
            }
        }
    }
    unreachable!("a carry comes from a slot that overflows")
}
