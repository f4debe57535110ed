//! The nodes of decision diagrams, and the operations on sets. No level is skipped, and no node is ever freed.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::{Budget, Limit};

pub type Set = u32;
pub const EMPTY: Set = 0;
/// Below the last level.
pub const UNIT: Set = 1;

/// A number of tokens, and the rest of the markings that have it.
pub type Edge = (u32, Set);

/// An operation, and its operands.
pub type Key = [u32; 3];

pub const UNION: u32 = 0;
pub const MEET: u32 = 1;
pub const MINUS: u32 = 2;
/// The operations from here on are their users'.
pub const OTHERS: u32 = 3;

pub struct Forest {
    edges: Vec<Edge>,
    /// A node's edges end where the next one's start.
    starts: Vec<u32>,
    /// Open addressing; each entry has the high half of its node's hash.
    unique: Vec<(u32, Set)>,
    /// A later result takes the place of an earlier one. No key has `EMPTY` as its first operand.
    cache: Vec<(Key, Set)>,
    /// The results stored since the cache last grew.
    stores: usize,
    /// The edges of the nodes that are being made.
    pub drafts: Vec<Edge>,
    pub budget: Budget,
    pub work: u64,
    /// More work counts as running out of time.
    pub most_work: u64,
}

impl Forest {
    pub fn new() -> Self {
        let (unique, cache) = (vec![(0, EMPTY); 1 << 10], vec![([0; 3], EMPTY); 1 << 12]);
        Self {
            edges: Vec::new(),
            starts: vec![0; 3],
            unique,
            cache,
            stores: 0,
            drafts: Vec::new(),
            budget: Budget::default(),
            work: 0,
            most_work: u64::MAX,
        }
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn span(&self, set: Set) -> std::ops::Range<usize> {
        self.starts[set as usize] as usize..self.starts[set as usize + 1] as usize
    }

    /// The edges whose values lie in a range.
    pub fn span_of(&self, set: Set, least: u32, most: u32) -> std::ops::Range<usize> {
        let (first, edges) = (self.span(set).start, self.edges(set));
        first + edges.partition_point(|edge| edge.0 < least)
            ..first + edges.partition_point(|edge| edge.0 <= most)
    }

    pub fn edge(&self, at: usize) -> Edge {
        self.edges[at]
    }

    pub fn edges(&self, set: Set) -> &[Edge] {
        &self.edges[self.span(set)]
    }

    pub fn child(&self, set: Set, value: u32) -> Set {
        let edges = self.edges(set);
        match edges.get(value as usize) {
            Some((own, child)) if *own == value => *child,
            _ => edges.binary_search_by_key(&value, |edge| edge.0).map_or(EMPTY, |at| edges[at].1),
        }
    }

    pub fn draft(&mut self, value: u32, child: Set) {
        if child != EMPTY {
            self.drafts.push((value, child));
        }
    }

    /// Puts the drafts from this position on in order, and joins those of one value.
    pub fn tidy_drafts(&mut self, first: usize) -> Result<(), Limit> {
        self.drafts[first..].sort_unstable();
        let mut kept = first;
        for at in first..self.drafts.len() {
            let (value, mut child) = self.drafts[at];
            if kept > first && self.drafts[kept - 1].0 == value {
                kept -= 1;
                child = self.apply::<UNION>(self.drafts[kept].1, child)?;
            }
            self.drafts[kept] = (value, child);
            kept += 1;
        }
        self.drafts.truncate(kept);
        Ok(())
    }

    pub fn tick(&mut self, work: usize) -> Result<(), Limit> {
        let before = self.work;
        self.work += work as u64 + 1;
        match before >> 13 == self.work >> 13 {
            true => Ok(()),
            false if self.work > self.most_work => Err(Limit::Time),
            false => self.budget.poll(),
        }
    }

    fn grow(&mut self) -> Result<(), Limit> {
        let size = 2 * self.unique.len();
        self.budget.afford(size * 12)?;
        for entry in std::mem::replace(&mut self.unique, vec![(0, EMPTY); size])
            .into_iter()
            .filter(|own| own.1 != EMPTY)
        {
            let free = (entry.0 as usize..).map(|at| at & (size - 1)).find(|at| self.unique[*at].1 == EMPTY);
            self.unique[free.expect("the table is half empty")] = entry;
        }
        Ok(())
    }

    /// The node of the drafts from this position on, which are in ascending order.
    pub fn node(&mut self, first: usize) -> Result<Set, Limit> {
        let count = self.drafts.len() - first;
        if count == 0 {
            return Ok(EMPTY);
        }
        self.tick(count)?;
        if 2 * self.nodes() > self.unique.len() {
            self.grow()?;
        }
        let (draft, mask) = (&self.drafts[first..], self.unique.len() - 1);
        let hash = FxBuildHasher.hash_one(draft) as u32;
        let mut at = hash as usize & mask;
        while self.unique[at].1 != EMPTY
            && (self.unique[at].0 != hash || self.edges(self.unique[at].1) != draft)
        {
            at = (at + 1) & mask;
        }
        if self.unique[at].1 == EMPTY {
            if self.edges.len() + count > self.edges.capacity() && self.edges.len() > 1 << 16 {
                self.budget.afford(self.edges.len() * 16)?;
            }
            let end = u32::try_from(self.edges.len() + count)
                .ok()
                .filter(|_| self.nodes() < 1 << 31)
                .ok_or(Limit::Memory)?;
            self.edges.extend_from_slice(draft);
            self.unique[at] = (hash, self.nodes() as Set);
            self.starts.push(end);
        }
        self.drafts.truncate(first);
        Ok(self.unique[at].1)
    }

    fn slot(&self, key: Key) -> usize {
        FxBuildHasher.hash_one((key[0], u64::from(key[1]) << 32 | u64::from(key[2]))) as usize
            & (self.cache.len() - 1)
    }

    pub fn recall(&self, key: Key) -> Option<Set> {
        let (own, result) = self.cache[self.slot(key)];
        (own == key).then_some(result)
    }

    pub fn remember(&mut self, key: Key, result: Set) -> Result<Set, Limit> {
        self.stores += 1;
        if self.stores > self.cache.len() / 2 {
            self.stores = 0;
            let size = 2 * self.cache.len();
            if size <= (64 * self.unique.len()).min(1 << 26) && self.budget.afford(size * 32).is_ok() {
                for entry in std::mem::replace(&mut self.cache, vec![([0; 3], EMPTY); size])
                    .into_iter()
                    .filter(|own| own.0[1] != EMPTY)
                {
                    let at = self.slot(entry.0);
                    self.cache[at] = entry;
                }
            }
        }
        let at = self.slot(key);
        self.cache[at] = (key, result);
        self.tick(0).map(|()| result)
    }

    pub fn apply<const OPERATION: u32>(&mut self, left: Set, right: Set) -> Result<Set, Limit> {
        match OPERATION {
            MINUS if left == right || left == EMPTY => return Ok(EMPTY),
            MEET if left == EMPTY || right == EMPTY => return Ok(EMPTY),
            _ if left == right || right == EMPTY => return Ok(left),
            _ if left == EMPTY => return Ok(right),
            _ => {}
        }
        let key = if OPERATION == MINUS {
            [OPERATION, left, right]
        } else {
            [OPERATION, left.max(right), left.min(right)]
        };
        if let Some(known) = self.recall(key) {
            return Ok(known);
        }
        let (first, mut others) = (self.drafts.len(), self.span(right));
        for at in self.span(left) {
            let (value, child) = self.edges[at];
            while !others.is_empty() && self.edges[others.start].0 < value {
                self.drafts.extend((OPERATION == UNION).then_some(self.edges[others.start]));
                others.start += 1;
            }
            let is_shared = !others.is_empty() && self.edges[others.start].0 == value;
            let other = if is_shared { self.edges[others.start].1 } else { EMPTY };
            others.start += usize::from(is_shared);
            let child = self.apply::<OPERATION>(child, other)?;
            self.draft(value, child);
        }
        if OPERATION == UNION {
            self.drafts.extend_from_slice(&self.edges[others]);
        }
        let result = self.node(first)?;
        self.remember(key, result)
    }

    /// The values are from the top level down.
    pub fn only(&mut self, values: impl DoubleEndedIterator<Item = u32>) -> Result<Set, Limit> {
        values.rev().try_fold(UNIT, |below, value| {
            self.draft(value, below);
            self.node(self.drafts.len() - 1)
        })
    }

    pub fn contains(&self, set: Set, mut values: impl Iterator<Item = u32>) -> bool {
        values
            .try_fold(set, |node, value| Some(self.child(node, value)).filter(|child| *child != EMPTY))
            .is_some_and(|end| end != EMPTY)
    }
}
