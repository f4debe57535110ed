//! The parts of a compound value, shared and in one allocation, with what is often asked of all of them together.

mod spares;

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;
pub use spares::Spares;
use triomphe::{Arc, ThinArc};

use super::Value;

/// Slots beyond its length are `Unbound`, and are room for `push`.
#[derive(Clone)]
pub struct Items(ThinArc<Measures, Value>);

/// Most values have no more parts than this.
const FEW: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Measures {
    pub hash: u64,
    length: u32,
    pub size: u32,
    pub depth: u16,
    pub has_refs: bool,
}

impl Measures {
    const EMPTY: Self = Self { hash: 1, length: 0, size: 1, depth: 1, has_refs: false };

    #[inline(always)]
    fn with(self, value: &Value) -> Self {
        let (digest, size, depth, has_refs) = match value.items().map(Items::measures) {
            Some(own) => (value.digest(), own.size, own.depth, own.has_refs),
            None => (value.digest(), value.size(), 0, value.has_refs()),
        };
        Self {
            hash: FxBuildHasher.hash_one((self.hash, digest)),
            length: self.length + 1,
            size: self.size.saturating_add(size),
            depth: self.depth.max(depth + 1),
            has_refs: self.has_refs | has_refs,
        }
    }
}

impl Items {
    #[inline(always)]
    fn with_room(slots: impl ExactSizeIterator) -> Self {
        Self(ThinArc::from_header_and_iter(Measures::EMPTY, slots.map(|_| Value::Unbound)))
    }

    #[inline(always)]
    pub(super) fn of(values: &[Value]) -> Self {
        let mut items = Self::with_room(0..values.len());
        items.fill(values, Value::clone);
        items
    }

    /// Makes one part of each source. It must be empty, with room for them, as from `Spares::take`.
    #[inline(always)]
    pub fn fill<T>(&mut self, sources: &[T], mut make: impl FnMut(&T) -> Value) {
        self.measure(|slots| {
            let mut measures = Measures::EMPTY;
            for (slot, source) in slots[..sources.len()].iter_mut().zip(sources) {
                measures = measures.with(slot.bind(make(source)));
            }
            measures
        });
    }

    /// As `len`, without a check.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.measures().length as usize
    }

    /// As indexing, with one check fewer: beyond the length, it may give `Unbound`.
    #[inline(always)]
    pub fn slot(&self, at: usize) -> &Value {
        &self.0.slice[at]
    }

    #[inline(always)]
    pub(super) fn measures(&self) -> &Measures {
        &self.0.header.header
    }

    #[inline]
    pub fn is_too_large(&self) -> bool {
        self.measures().size > Value::MAX_SIZE || self.measures().depth > Value::MAX_DEPTH
    }

    #[inline(always)]
    fn measure(&mut self, anew: impl FnOnce(&mut [Value]) -> Measures) {
        self.0.with_arc_mut(|shared| {
            let own = Arc::get_mut(shared).expect("nothing else has it");
            *own.header_mut() = anew(own.slice_mut());
        });
    }

    #[cold]
    fn make_room(&mut self) {
        let slots = (0..FEW.max(2 * self.len())).map(|at| self.get(at).cloned().unwrap_or_default());
        *self = Self(ThinArc::from_header_and_iter(*self.measures(), slots));
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: Value) {
        if self.len() == self.0.slice.len() || ThinArc::strong_count(&self.0) > 1 {
            self.make_room();
        }
        let before = *self.measures();
        self.measure(|slots| before.with(slots[before.length as usize].bind(value)));
    }

    #[inline(never)]
    fn has_parts_of(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl FromIterator<Value> for Items {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let values = values.into_iter();
        let (least, most) = values.size_hint();
        let mut items = Self::with_room(0..least.max(most.unwrap_or(FEW).min(FEW)));
        values.for_each(|value| items.push(value));
        items
    }
}

impl std::ops::Deref for Items {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.slice[..self.measures().length as usize]
    }
}

impl std::fmt::Debug for Items {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self[..].fmt(formatter)
    }
}

impl PartialEq for Items {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr() == other.0.ptr()
            || self.measures().hash == other.measures().hash && self.has_parts_of(other)
    }
}

impl Eq for Items {}

impl Ord for Items {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0.ptr() == other.0.ptr() { Ordering::Equal } else { self[..].cmp(&other[..]) }
    }
}

impl PartialOrd for Items {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Items {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.measures().hash);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn samples() -> Vec<Value> {
        let nested = Value::option(Some(Value::text("two")));
        [Value::Int(1), nested, Value::Unit, Value::Bool(true), Value::text("five")]
            .into_iter()
            .cycle()
            .take(20)
            .collect()
    }

    #[test]
    fn the_way_in_which_items_are_made_does_not_show() {
        let (values, mut spares) = (samples(), Spares::default());
        for length in 0..=values.len() {
            let parts = || values[..length].iter().cloned();
            spares.recycle(Value::List(values.iter().rev().take(length).cloned().collect()));
            let (mut made, grown) = (spares.take(length), Items::from_iter(parts().filter(|_| true)));
            made.fill(&values[..length], Value::clone);
            assert_eq!((&made[..], made.measures()), (&values[..length], grown.measures()));
            assert_eq!(made, grown);
            assert_eq!(made, parts().collect());
        }
    }

    #[test]
    fn pushing_leaves_a_copy_as_it_was() {
        let (values, mut items, mut copies) = (samples(), Items::from_iter([]), Vec::new());
        for value in &values {
            copies.push(items.clone());
            items.push(value.clone());
        }
        for (length, copy) in copies.iter().enumerate() {
            assert_eq!(copy[..], values[..length]);
        }
    }
}
