//! Types as they are tested while a model runs: for ranges, and for the contents of a `Term`.

use std::ops::Range;

use super::{NetId, Value, VariantId};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Any,
    /// A value of the same simple kind as this one.
    Like(Value),
    Between(i64, i64),
    Tuple(Vec<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    /// The shape of a pair.
    Map(Box<Shape>),
    /// The variants, and the shapes of each one's fields (none if they need no test).
    Variants(Range<u32>, Vec<Vec<Shape>>),
    Instance(Vec<NetId>),
}

impl Shape {
    pub fn admits(&self, value: &Value) -> bool {
        let each =
            |shapes: &[Shape]| shapes.iter().zip(value.parts()).all(|(shape, part)| shape.admits(part));
        match (self, value) {
            (Self::Any, _) => true,
            (Self::Like(sample), _) => std::mem::discriminant(sample) == std::mem::discriminant(value),
            (Self::Between(low, high), Value::Int(number)) => (low..=high).contains(&number),
            (Self::Tuple(shapes), Value::Tuple(fields)) => shapes.len() == fields.len() && each(shapes),
            (Self::List(shape), Value::List(items))
            | (Self::Set(shape), Value::Set(items))
            | (Self::Map(shape), Value::Map(items)) => items.iter().all(|item| shape.admits(item)),
            (Self::Variants(ids, fields), Value::Variant(VariantId(id), _)) => {
                ids.contains(id) && fields.get((id - ids.start) as usize).is_none_or(|shapes| each(shapes))
            }
            (Self::Instance(nets), Value::Ref(instance)) => nets.contains(&instance.net()),
            _ => false,
        }
    }
}
