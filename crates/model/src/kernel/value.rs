//! The values that tokens and variables hold. All are immutable, and compared by content.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use ordered_float::OrderedFloat;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use triomphe::UniqueArc;

use super::Instance;

crate::index_type!(
    /// A constructor of an enum, or a record.
    VariantId
);

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
// With a tag of one byte, a move is a misaligned copy, on which the processor stalls.
#[repr(u32)]
pub enum Value {
    /// A variable that has no value yet, such as the argument that a port is asked to bind.
    #[default]
    Unbound,
    Unit,
    Bool(bool),
    Int(i64),
    Float(OrderedFloat<f64>),
    /// In nanoseconds.
    Duration(i64),
    Str(Arc<String>),
    Tuple(Items),
    List(Items),
    /// In ascending order.
    Set(Items),
    /// Pairs, in ascending order of their keys.
    Map(Items),
    Variant(VariantId, Items),
    Ref(Instance),
}

#[derive(Clone, Debug)]
pub struct Items(triomphe::Arc<Measured>);

/// Most values have no more parts than this.
const INLINE: usize = 4;

#[derive(Clone, Debug)]
struct Measured {
    values: SmallVec<[Value; INLINE]>,
    hash: u64,
    size: u32,
    depth: u16,
    has_refs: bool,
}

/// As it would be derived, but always inlined.
impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Self {
        match self {
            Self::Unbound => Self::Unbound,
            Self::Unit => Self::Unit,
            Self::Bool(holds) => Self::Bool(*holds),
            Self::Int(number) => Self::Int(*number),
            Self::Float(number) => Self::Float(*number),
            Self::Duration(time) => Self::Duration(*time),
            Self::Str(text) => Self::Str(text.clone()),
            Self::Tuple(items) => Self::Tuple(items.clone()),
            Self::List(items) => Self::List(items.clone()),
            Self::Set(items) => Self::Set(items.clone()),
            Self::Map(items) => Self::Map(items.clone()),
            Self::Variant(id, items) => Self::Variant(*id, items.clone()),
            Self::Ref(instance) => Self::Ref(instance.clone()),
        }
    }
}

impl VariantId {
    pub const NONE: Self = Self(0);
    pub const SOME: Self = Self(1);
}

impl PartialEq for Items {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        triomphe::Arc::ptr_eq(&self.0, &other.0)
            || self.0.hash == other.0.hash && self.0.values == other.0.values
    }
}

impl Eq for Items {}

impl Ord for Items {
    fn cmp(&self, other: &Self) -> Ordering {
        if triomphe::Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            self.0.values.cmp(&other.0.values)
        }
    }
}

impl PartialOrd for Items {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Items {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Measured {
    #[inline(always)]
    fn empty() -> UniqueArc<Self> {
        UniqueArc::new(Self { values: SmallVec::new(), hash: 1, size: 1, depth: 1, has_refs: false })
    }

    #[inline(always)]
    fn push(&mut self, value: Value) {
        self.values.push(value);
        self.measure(self.values.len() - 1);
    }

    /// Takes account of the value at this position.
    #[inline(always)]
    fn measure(&mut self, position: usize) {
        let value = &self.values[position];
        let (own, size, depth, has_refs) = match value {
            Value::Variant(id, Items(inner)) => {
                (inner.hash ^ u64::from(id.0), inner.size, inner.depth, inner.has_refs)
            }
            Value::Tuple(Items(inner))
            | Value::List(Items(inner))
            | Value::Set(Items(inner))
            | Value::Map(Items(inner)) => (inner.hash, inner.size, inner.depth, inner.has_refs),
            Value::Int(number) => (*number as u64, 1, 0, false),
            Value::Ref(instance) => (FxBuildHasher.hash_one(instance), 1, 0, true),
            other => (FxBuildHasher.hash_one(other), other.size(), 0, false),
        };
        (self.hash, self.size) = (
            FxBuildHasher.hash_one((self.hash, std::mem::discriminant(value), own)),
            self.size.saturating_add(size),
        );
        (self.depth, self.has_refs) = (self.depth.max(depth + 1), self.has_refs | has_refs);
    }
}

impl Items {
    /// Each value is made in its slot. Pushing it would copy it while it is half written, on which the processor stalls.
    #[inline(always)]
    pub fn of<T>(sources: &[T], mut make: impl FnMut(&T) -> Value) -> Self {
        let mut items = Measured::empty();
        if sources.len() > INLINE {
            items.values.reserve_exact(sources.len());
        }
        items.values.extend(sources.iter().map(|_| Value::Unbound));
        for (slot, source) in items.values.iter_mut().zip(sources) {
            // `Unbound` owns nothing.
            std::mem::forget(std::mem::replace(slot, make(source)));
        }
        (0..sources.len()).for_each(|position| items.measure(position));
        Self(items.shareable())
    }
}

impl FromIterator<Value> for Items {
    /// It is filled where it will stay, which is much faster than moving it there.
    #[inline]
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let (values, mut items) = (values.into_iter(), Measured::empty());
        if values.size_hint().0 > INLINE {
            items.values.reserve_exact(values.size_hint().0);
        }
        for value in values {
            items.push(value);
        }
        Self(items.shareable())
    }
}

impl std::ops::Deref for Items {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.values
    }
}

impl Value {
    pub const MAX_SIZE: u32 = 4_000_000;
    pub const MAX_DEPTH: u16 = 1000;

    pub fn text(text: impl Into<String>) -> Self {
        Self::Str(Arc::new(text.into()))
    }

    /// No values are `()`, and one is itself.
    pub fn tuple(mut values: Vec<Value>) -> Self {
        if values.len() < 2 {
            values.pop().unwrap_or(Self::Unit)
        } else {
            Self::Tuple(values.into_iter().collect())
        }
    }

    pub fn set(mut values: Vec<Value>) -> Self {
        values.sort();
        values.dedup();
        Self::Set(values.into_iter().collect())
    }

    pub fn option(value: Option<Value>) -> Self {
        Self::Variant(
            if value.is_some() { VariantId::SOME } else { VariantId::NONE },
            value.into_iter().collect(),
        )
    }

    /// Adds to a list. `None` if that passes the limits.
    pub(super) fn append(&mut self, value: Value) -> Option<()> {
        let Self::List(Items(list)) = self else { unreachable!("only a list is appended to") };
        triomphe::Arc::make_mut(list).push(value);
        (!self.is_too_large()).then_some(())
    }

    #[inline]
    pub fn items(&self) -> Option<&Items> {
        match self {
            Self::Tuple(items)
            | Self::List(items)
            | Self::Set(items)
            | Self::Map(items)
            | Self::Variant(_, items) => Some(items),
            _ => None,
        }
    }

    /// The fields or elements; none for a simple value.
    #[inline]
    pub fn parts(&self) -> &[Value] {
        self.items().map_or(&[], |items| items)
    }

    /// The values and characters that this one is made of.
    #[inline]
    pub fn size(&self) -> u32 {
        match self {
            Self::Str(text) => 1 + text.len() as u32,
            _ => self.items().map_or(1, |items| items.0.size),
        }
    }

    #[inline]
    pub fn depth(&self) -> u16 {
        self.items().map_or(0, |items| items.0.depth)
    }

    #[inline]
    pub fn is_too_large(&self) -> bool {
        self.size() > Self::MAX_SIZE || self.depth() > Self::MAX_DEPTH
    }

    #[inline]
    pub fn instance(&self) -> Option<&Instance> {
        if let Self::Ref(instance) = self { Some(instance) } else { None }
    }

    #[inline]
    pub fn has_refs(&self) -> bool {
        matches!(self, Self::Ref(_)) || self.items().is_some_and(|items| items.0.has_refs)
    }

    pub fn for_each_ref(&self, visit: &mut impl FnMut(&Instance)) {
        match self {
            Self::Ref(instance) => visit(instance),
            _ if self.has_refs() => self.parts().iter().for_each(|part| part.for_each_ref(visit)),
            _ => {}
        }
    }

    /// The same value, were the initial instances others. No two may become one.
    pub fn renamed(&self, rename: &impl Fn(&Instance) -> Instance) -> Self {
        let parts = || self.parts().iter().map(|part| part.renamed(rename));
        let sorted = || {
            let mut parts: Vec<Value> = parts().collect();
            parts.sort();
            parts.into_iter().collect()
        };
        match self {
            Self::Ref(instance) => Self::Ref(instance.renamed(rename)),
            _ if !self.has_refs() => self.clone(),
            Self::Tuple(_) => Self::Tuple(parts().collect()),
            Self::List(_) => Self::List(parts().collect()),
            Self::Variant(id, _) => Self::Variant(*id, parts().collect()),
            Self::Set(_) => Self::Set(sorted()),
            _ => Self::Map(sorted()),
        }
    }

    /// What a token is indexed by: the first field of a tuple, or else the whole value.
    #[inline]
    pub fn key(&self) -> &Value {
        if let Self::Tuple(fields) = self { &fields[0] } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_made_in_their_slots_are_measured_as_collected_ones_are() {
        let nested = Value::option(Some(Value::text("two")));
        let values =
            [Value::Int(1), nested, Value::Unit, Value::Bool(true), Value::text("five"), Value::Int(6)];
        for length in 0..=values.len() {
            let (made, collected): (_, Items) =
                (Items::of(&values[..length], Value::clone), values[..length].iter().cloned().collect());
            assert_eq!(made, collected);
            assert_eq!((made.0.size, made.0.depth), (collected.0.size, collected.0.depth));
        }
    }
}
