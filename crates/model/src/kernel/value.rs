//! The values that tokens and variables hold. All are immutable, and compared by content.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use ordered_float::OrderedFloat;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Instance;

crate::index_type!(
    /// A constructor of an enum, or a record.
    VariantId
);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
pub struct Items(Arc<Measured>);

#[derive(Clone, Debug)]
struct Measured {
    values: SmallVec<[Value; 4]>,
    hash: u64,
    size: u32,
    depth: u16,
    has_refs: bool,
}

impl VariantId {
    pub const NONE: Self = Self(0);
    pub const SOME: Self = Self(1);
}

#[inline]
fn mixed(hash: u64, value: &Value) -> u64 {
    let own = match value {
        Value::Int(number) => *number as u64,
        Value::Variant(id, items) => items.0.hash ^ u64::from(id.0),
        Value::Tuple(items) | Value::List(items) | Value::Set(items) => items.0.hash,
        Value::Ref(instance) => FxBuildHasher.hash_one(instance),
        other => FxBuildHasher.hash_one(other),
    };
    FxBuildHasher.hash_one((hash, std::mem::discriminant(value), own))
}

impl PartialEq for Items {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.hash == other.0.hash && self.0.values == other.0.values
    }
}

impl Eq for Items {}

impl Ord for Items {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.values.cmp(&other.0.values) }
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

impl FromIterator<Value> for Items {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self::measured(values.into_iter().collect())
    }
}

impl Items {
    /// Faster than collecting, for the few fields that most values have.
    #[inline]
    pub fn from_fn(length: usize, mut item: impl FnMut(usize) -> Value) -> Self {
        if length > 4 {
            return (0..length).map(item).collect();
        }
        let mut values = [const { Value::Unbound }; 4];
        for (at, value) in values[..length].iter_mut().enumerate() {
            std::mem::forget(std::mem::replace(value, item(at)));
        }
        Self::measured(SmallVec::from_buf_and_len(values, length))
    }

    #[inline]
    fn measured(values: SmallVec<[Value; 4]>) -> Self {
        let (mut hash, mut size, mut depth, mut has_refs) = (1, 1u32, 0, false);
        for value in &values {
            (hash, size) = (mixed(hash, value), size.saturating_add(value.size()));
            (depth, has_refs) = (depth.max(value.depth()), has_refs | value.has_refs());
        }
        Self(Arc::new(Measured { values, hash, size, depth: depth + 1, has_refs }))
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
        let list = Arc::make_mut(list);
        list.size = Some(list.size + value.size()).filter(|size| *size <= Self::MAX_SIZE)?;
        list.depth = Some(list.depth.max(value.depth() + 1)).filter(|depth| *depth <= Self::MAX_DEPTH)?;
        list.has_refs |= value.has_refs();
        list.hash = mixed(list.hash, &value);
        list.values.push(value);
        Some(())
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
