//! The values that tokens and variables hold. All are immutable, and compared by content.

use std::hash::BuildHasher;
use std::sync::Arc;

use ordered_float::OrderedFloat;
use rustc_hash::FxBuildHasher;

use super::{Instance, Items};

crate::index_type!(
    /// A constructor of an enum, or a record.
    VariantId
);

#[derive(Debug, Default, Eq, PartialOrd, Ord, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "a test shows that they agree")]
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

/// As it would be derived, but with the usual cases inlined.
impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        if let (Self::Ref(left), Self::Ref(right)) = (self, other) {
            return left == right;
        }
        match (self.items(), other.items()) {
            (Some(left), Some(right)) => {
                let kind = |value: &Self| (std::mem::discriminant(value), value.variant_number());
                kind(self) == kind(other) && left == right
            }
            _ => self.is_same_simple_value(other),
        }
    }
}

impl VariantId {
    pub const NONE: Self = Self(0);
    pub const SOME: Self = Self(1);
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

    /// Assigns to a slot that is `Unbound`. An ordinary assignment, or a `push`, would first write the value
    /// elsewhere and copy it while it is half written, on which the processor stalls.
    #[inline(always)]
    pub fn bind(&mut self, value: Self) -> &Self {
        debug_assert_eq!(*self, Self::Unbound);
        std::mem::forget(std::mem::replace(self, value));
        self
    }

    fn is_same_simple_value(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unbound, Self::Unbound) | (Self::Unit, Self::Unit) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Int(left), Self::Int(right)) | (Self::Duration(left), Self::Duration(right)) => {
                left == right
            }
            (Self::Float(left), Self::Float(right)) => left == right,
            (Self::Str(left), Self::Str(right)) => left == right,
            _ => false,
        }
    }

    /// Adds to a list. `None` if that passes the limits.
    pub(super) fn append(&mut self, value: Value) -> Option<()> {
        let Self::List(list) = self else { unreachable!("only a list is appended to") };
        list.push(value);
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
            _ => self.items().map_or(1, |items| items.measures().size),
        }
    }

    /// A hash that is quick to get. Values of different kinds may well share it.
    #[inline(always)]
    pub fn digest(&self) -> u64 {
        if let Some(items) = self.items() {
            return items.measures().hash ^ u64::from(self.variant_number());
        }
        match self {
            Self::Ref(instance) => FxBuildHasher.hash_one(instance),
            Self::Int(number) => *number as u64,
            _ => self.simple_digest(),
        }
    }

    #[inline(never)]
    fn simple_digest(&self) -> u64 {
        FxBuildHasher.hash_one(self)
    }

    /// 0 for what is no variant.
    #[inline(always)]
    pub fn variant_number(&self) -> u32 {
        if let Self::Variant(id, _) = self { id.0 } else { 0 }
    }

    #[inline]
    pub fn is_too_large(&self) -> bool {
        self.items().map_or_else(|| self.size() > Self::MAX_SIZE, Items::is_too_large)
    }

    #[inline]
    pub fn instance(&self) -> Option<&Instance> {
        if let Self::Ref(instance) = self { Some(instance) } else { None }
    }

    #[inline]
    pub fn has_refs(&self) -> bool {
        matches!(self, Self::Ref(_)) || self.items().is_some_and(|items| items.measures().has_refs)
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
        if let Self::Tuple(fields) = self { fields.slot(0) } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::NetId;

    /// No two are equal, though many have the same contents.
    fn distinct() -> Vec<Value> {
        let mut all = vec![Value::Unbound, Value::Unit, Value::Float(f64::NAN.into())];
        for number in 0..2u32 {
            let items = || Items::from_iter([Value::Int(number.into())]);
            all.extend([Value::Int, Value::Duration].map(|kind| kind(number.into())));
            all.extend([Value::Tuple, Value::List, Value::Set, Value::Map].map(|kind| kind(items())));
            all.extend([VariantId::NONE, VariantId::SOME].map(|id| Value::Variant(id, items())));
            all.extend([
                Value::Bool(number == 1),
                Value::Float(f64::from(number).into()),
                Value::text(number.to_string()),
                Value::Ref(Instance::initial(NetId(0), number.into())),
            ]);
        }
        all
    }

    #[test]
    fn equality_agrees_with_the_derived_order_and_hash() {
        for (at, left) in distinct().iter().enumerate() {
            for (other, right) in distinct().iter().enumerate() {
                assert_eq!(
                    [left == right, left.cmp(right).is_eq()],
                    [at == other; 2],
                    "{left:?} and {right:?}"
                );
            }
            assert_eq!(FxBuildHasher.hash_one(left), FxBuildHasher.hash_one(&distinct()[at]));
        }
    }
}
