//! The primitive operations on values. The compiler has checked their operands' types.

use super::{Items, Value, VariantId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Not,
    Negate,
    /// Also joins texts, lists, sets and maps.
    Add,
    /// Also the difference of sets.
    Subtract,
    /// Also the intersection of sets.
    Multiply,
    Divide,
    Remainder,
    Equal,
    Less,
    AtMost,
    Min,
    Max,
    Abs,
    Float,
    Floor,
    /// The text of a number, a Boolean or a text.
    Text,
    Tuple,
    List,
    Set,
    /// From keys and values in turn.
    Map,
    Variant(VariantId),
    Range,
    /// A position in a tuple or a variant.
    Field(u32),
    /// An element of any collection, in the order in which it is stored.
    Nth,
    /// A copy of a record with another value in one field.
    With(u32),
    Index,
    Get,
    Contains,
    Len,
    Push,
    Insert,
    Remove,
    Slice,
    Keys,
    Values,
    ToSet,
    ToList,
    Sort,
    /// Whether the third equals the second, once each occurrence there of the first is filled in.
    Fits,
    /// The same, with those in the third filled in too.
    Overlaps,
    /// The third, with the second in place of each occurrence of the first.
    Replace,
}

/// Why an operation has no result, in the modeller's words.
pub enum Failure {
    Error(String),
    TooLarge,
}

fn error<T>(message: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Error(message.into()))
}

fn whole(result: Option<i64>) -> Result<i64, Failure> {
    result.map_or_else(|| error("overflow: the result does not fit in 64 bits"), Ok)
}

fn float(result: f64) -> Result<Value, Failure> {
    // Adding zero turns -0.0 into 0.0, so that equal states print alike.
    if result.is_finite() {
        Ok(Value::Float((result + 0.0).into()))
    } else {
        error("overflow: the result is not a finite number")
    }
}

fn position(index: i64, length: usize) -> Result<usize, Failure> {
    let inside = usize::try_from(index).ok().filter(|index| *index < length);
    inside.map_or_else(|| error(format!("index {index} is outside a list of {length}")), Ok)
}

fn find(pairs: &[Value], key: &Value) -> Result<usize, usize> {
    pairs.binary_search_by(|pair| pair.parts()[0].cmp(key))
}

/// Later pairs replace earlier ones.
fn map(pairs: impl Iterator<Item = Value>) -> Value {
    let by_key: std::collections::BTreeMap<_, _> =
        pairs.map(|pair| (pair.parts()[0].clone(), pair)).collect();
    Value::Map(by_key.into_values().collect())
}

/// `check` and `run` number objects differently, so an order on them must not be observable.
fn in_order<'a>(mut keys: impl Iterator<Item = &'a Value>) -> Result<(), Failure> {
    if keys.any(Value::has_refs) {
        error("a set or map of objects has no order; keep them in a list")
    } else {
        Ok(())
    }
}

fn fits(is_open: &impl Fn(&Value, &Value) -> bool, pattern: &Value, value: &Value) -> bool {
    let inside = || {
        let (wanted, found) = (pattern.parts(), value.parts());
        wanted.len() == found.len()
            && wanted.iter().zip(found).all(|(wanted, found)| fits(is_open, wanted, found))
    };
    match (pattern, value) {
        _ if is_open(pattern, value) => true,
        (Value::Variant(wanted, _), Value::Variant(found, _)) => wanted == found && inside(),
        (Value::Tuple(_), Value::Tuple(_)) | (Value::List(_), Value::List(_)) => inside(),
        _ => pattern == value,
    }
}

/// Looks as far inside as `fits` does.
fn replaced(old: &Value, new: &Value, value: &Value) -> Value {
    let parts = || value.parts().iter().map(|part| replaced(old, new, part)).collect();
    match value {
        _ if value == old => new.clone(),
        Value::Variant(id, _) => Value::Variant(*id, parts()),
        Value::Tuple(_) => Value::Tuple(parts()),
        Value::List(_) => Value::List(parts()),
        _ => value.clone(),
    }
}

impl Builtin {
    pub fn apply(self, operands: &[Value]) -> Result<Value, Failure> {
        use Value::{Bool, Int};
        let all = || operands.iter().cloned();
        let result = match (self, operands) {
            (Self::Not, [Bool(holds)]) => Bool(!holds),
            (Self::Equal, [left, right]) => Bool(left == right),
            (Self::Fits, [hole, pattern, value]) => Bool(fits(&|own, _| own == hole, pattern, value)),
            (Self::Overlaps, [hole, left, right]) => {
                Bool(fits(&|own, other| own == hole || other == hole, left, right))
            }
            (Self::Replace, [old, new, value]) => replaced(old, new, value),
            (Self::Less, [left, right]) => Bool(left < right),
            (Self::AtMost, [left, right]) => Bool(left <= right),
            (Self::Min, [left, right]) => left.min(right).clone(),
            (Self::Max, [left, right]) => left.max(right).clone(),
            (Self::Text, [Int(number)]) => Value::text(number.to_string()),
            (Self::Text, [Value::Float(number)]) => Value::text(format!("{:?}", number.0)),
            (Self::Text, [Bool(holds)]) => Value::text(holds.to_string()),
            (Self::Text, [text]) => text.clone(),
            (Self::Tuple, [_, _, ..]) => Value::Tuple(Items::of(operands)),
            (Self::Tuple, _) => Value::tuple(all().collect()),
            (Self::List, _) => Value::List(Items::of(operands)),
            (Self::Set, _) => Value::set(all().collect()),
            (Self::Map, _) => map(operands.chunks(2).map(|pair| Value::tuple(pair.to_vec()))),
            (Self::Variant(id), _) => Value::Variant(id, Items::of(operands)),
            (Self::Range, [Int(low), Int(high)]) if high.saturating_sub(*low) >= Value::MAX_SIZE.into() => {
                return Err(Failure::TooLarge);
            }
            (Self::Range, [Int(low), Int(high)]) => Value::List((*low..=*high).map(Int).collect()),
            (Self::Field(index), [whole]) => whole.parts()[index as usize].clone(),
            (Self::Nth, [whole, Int(index)]) => whole.parts()[*index as usize].clone(),
            (Self::With(index), [Value::Variant(id, fields), value]) => {
                let field = |(old, at): (&Value, u32)| if at == index { value.clone() } else { old.clone() };
                Value::Variant(*id, fields.iter().zip(0..).map(field).collect())
            }
            (_, [Int(_) | Value::Float(_) | Value::Duration(_), ..]) => self.on_numbers(operands)?,
            _ => self.on_collections(operands)?,
        };
        if result.is_too_large() { Err(Failure::TooLarge) } else { Ok(result) }
    }

    fn on_numbers(self, operands: &[Value]) -> Result<Value, Failure> {
        use Value::{Duration, Float, Int};
        let like =
            |model: &Value, number| if matches!(model, Duration(_)) { Duration(number) } else { Int(number) };
        Ok(match (self, operands) {
            (Self::Negate, [first @ (Int(a) | Duration(a))]) => like(first, whole(a.checked_neg())?),
            (Self::Abs, [first @ (Int(a) | Duration(a))]) => like(first, whole(a.checked_abs())?),
            (Self::Negate, [Float(a)]) => float(-a.0)?,
            (Self::Abs, [Float(a)]) => float(a.0.abs())?,
            (Self::Float, [Int(a)]) => float(*a as f64)?,
            (Self::Floor, [Float(a)]) => Int(whole(i64::try_from(a.0.floor() as i128).ok())?),
            (Self::Divide | Self::Remainder, [_, Int(0)]) => return error("division by zero"),
            (Self::Divide, [_, Float(b)]) if b.0 == 0.0 => return error("division by zero"),
            (Self::Add, [Float(a), Float(b)]) => float(a.0 + b.0)?,
            (Self::Subtract, [Float(a), Float(b)]) => float(a.0 - b.0)?,
            (Self::Multiply, [Float(a), Float(b)]) => float(a.0 * b.0)?,
            (Self::Divide, [Float(a), Float(b)]) => float(a.0 / b.0)?,
            (Self::Multiply, [Int(a), Duration(b)]) => Duration(whole(a.checked_mul(*b))?),
            (_, [first @ (Int(a) | Duration(a)), Int(b) | Duration(b)]) => {
                let result = match self {
                    Self::Add => a.checked_add(*b),
                    Self::Subtract => a.checked_sub(*b),
                    Self::Multiply => a.checked_mul(*b),
                    Self::Divide => a.checked_div_euclid(*b),
                    _ => a.checked_rem_euclid(*b),
                };
                like(first, whole(result)?)
            }
            _ => unreachable!("{self:?} is not defined on {operands:?}"),
        })
    }

    fn on_collections(self, operands: &[Value]) -> Result<Value, Failure> {
        use Value::{Bool, Int, List, Map, Set, Str};
        let items = operands[0].parts();
        let joined = |more: &[Value]| [items, more].concat();
        // Puts the item where a search has found its like, or a gap for it.
        let placed = |found: Result<usize, usize>, item: Value| {
            let (before, after) = found.map_or_else(|gap| (gap, gap), |at| (at, at + 1));
            items[..before].iter().cloned().chain([item]).chain(items[after..].iter().cloned()).collect()
        };
        let kept = |keep: &dyn Fn(usize, &Value) -> bool| {
            items
                .iter()
                .enumerate()
                .filter(|(at, item)| keep(*at, item))
                .map(|(_, item)| item.clone())
                .collect()
        };
        let column = |index: usize| items.iter().map(|pair| pair.parts()[index].clone()).collect();
        Ok(match (self, operands) {
            (Self::Add, [Str(left), Str(right)]) => Value::text(format!("{left}{right}")),
            (Self::Add, [List(_), List(more)]) => List(joined(more).into_iter().collect()),
            (Self::Add, [Set(_), Set(more)]) => Value::set(joined(more)),
            (Self::Add, [Map(_), Map(more)]) => map(joined(more).into_iter()),
            (Self::Subtract, [Set(_), Set(other)]) => {
                Set(kept(&|_, item| other.binary_search(item).is_err()))
            }
            (Self::Multiply, [Set(_), Set(other)]) => Set(kept(&|_, item| other.binary_search(item).is_ok())),
            (Self::Index, [List(_), Int(index)]) => items[position(*index, items.len())?].clone(),
            (Self::Index, [Map(_), key]) => match find(items, key) {
                Ok(at) => items[at].parts()[1].clone(),
                Err(_) => return error("the map has no such key"),
            },
            (Self::Get, [List(_), Int(index)]) => {
                Value::option(position(*index, items.len()).ok().map(|at| items[at].clone()))
            }
            (Self::Get, [Map(_), key]) => {
                Value::option(find(items, key).ok().map(|at| items[at].parts()[1].clone()))
            }
            (Self::Contains, [Str(text), Str(part)]) => Bool(text.contains(part.as_str())),
            (Self::Contains, [List(_), item]) => Bool(items.contains(item)),
            (Self::Contains, [Set(_), item]) => Bool(items.binary_search(item).is_ok()),
            (Self::Contains, [Map(_), key]) => Bool(find(items, key).is_ok()),
            (Self::Len, [Str(text)]) => Int(text.chars().count() as i64),
            (Self::Len, _) => Int(items.len() as i64),
            (Self::Push, [List(_), item]) => List(placed(Err(items.len()), item.clone())),
            (Self::Insert, [Set(_), item]) => Set(placed(items.binary_search(item), item.clone())),
            (Self::Insert, [Map(_), key, value]) => Map(placed(
                find(items, key),
                Value::Tuple([key.clone(), value.clone()].into_iter().collect()),
            )),
            (Self::Remove, [List(_), Int(index)]) => {
                let gone = position(*index, items.len())?;
                List(kept(&|at, _| at != gone))
            }
            (Self::Remove, [Set(_), gone]) => Set(kept(&|_, item| item != gone)),
            (Self::Remove, [Map(_), gone]) => Map(kept(&|_, pair| pair.parts()[0] != *gone)),
            (Self::Slice, [List(_), Int(first), Int(last)]) => {
                List(kept(&|at, _| (*first..=*last).contains(&(at as i64))))
            }
            (Self::Keys, _) => Set(column(0)),
            (Self::Values, _) => in_order(items.iter().map(Value::key)).map(|()| List(column(1)))?,
            (Self::ToSet, [set @ Set(_)]) => set.clone(),
            (Self::ToSet, _) => Value::set(items.to_vec()),
            (Self::ToList, [List(items)]) => List(items.clone()),
            (Self::ToList, [Set(items)]) => in_order(items.iter()).map(|()| List(items.clone()))?,
            (Self::ToList, [Map(items)]) => {
                in_order(items.iter().map(Value::key)).map(|()| List(items.clone()))?
            }
            (Self::Sort, _) => {
                let mut sorted = items.to_vec();
                sorted.sort();
                List(sorted.into_iter().collect())
            }
            _ => unreachable!("{self:?} is not defined on {operands:?}"),
        })
    }
}
