//! Values as logs have them, and arithmetic on them. Logs have no types, so neither has this.

use std::cmp::Ordering;
use std::fmt;

use compact_str::{CompactString, ToCompactString};
use ordered_float::OrderedFloat;
use serde::{Deserialize, Serialize};

use crate::kernel::{Model, Names, UNITS, Value, duration_text};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Datum {
    /// A field that is not there, a variable that is not bound, or a time that is not known.
    #[default]
    Absent,
    Bool(bool),
    Int(i64),
    /// Never a whole number that an `Int` can hold, so that `2.0` equals `2`.
    Float(OrderedFloat<f64>),
    /// A moment or a duration, in nanoseconds.
    Time(i64),
    Text(CompactString),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Less,
    AtMost,
    And,
    Or,
    /// The first, unless that is absent or the empty text.
    Either,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Calc {
    Constant(Datum),
    Variable(usize),
    Not(Box<Calc>),
    Apply(Operator, Box<[Calc; 2]>),
}

/// The operands do not suit their operator, or the result is too large.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch;

impl Datum {
    /// An empty `Option`, as a trace has it.
    pub const NONE: Self = Self::Text(CompactString::const_new("None"));

    pub fn number(number: f64) -> Self {
        const EXACT: f64 = (1u64 << 53) as f64;
        if number.fract() == 0.0 && number.abs() <= EXACT {
            Self::Int(number as i64)
        } else {
            Self::Float(number.into())
        }
    }

    /// An agent's name, as a field that has it would be read.
    pub fn name(name: &CompactString) -> Self {
        let number = name.parse::<i64>().ok().filter(|own| own.to_compact_string() == name);
        number.map_or_else(|| Self::Text(name.clone()), Self::Int)
    }

    /// As a trace would have it.
    pub fn of(value: &Value, model: &Model) -> Self {
        match value {
            Value::Unbound => Self::Absent,
            Value::Bool(holds) => Self::Bool(*holds),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::number(number.0),
            _ => Self::Text(Names::plain(model).text(value).into()),
        }
    }

    /// As a message's field would have it.
    #[inline]
    pub fn as_sent(self) -> Self {
        if let Self::Time(time) = self { Self::Text(duration_text(time).into()) } else { self }
    }

    pub fn json(&self) -> serde_json::Value {
        match self {
            Self::Absent => serde_json::Value::Null,
            Self::Bool(holds) => (*holds).into(),
            Self::Int(number) => (*number).into(),
            Self::Float(number) => number.0.into(),
            _ => self.to_string().into(),
        }
    }

    /// As it is displayed, by a quicker way for the usual kinds.
    pub fn into_text(self) -> CompactString {
        match self {
            Self::Text(text) => text,
            Self::Int(number) => number.to_compact_string(),
            other => other.to_compact_string(),
        }
    }

    fn float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(number.0),
            _ => None,
        }
    }

    /// A message's duration is a text, such as `90s`.
    pub fn time(&self) -> Option<i64> {
        match self {
            Self::Time(time) => Some(*time),
            Self::Text(text) => UNITS.iter().find_map(|(unit, scale)| {
                Some((text.strip_suffix(unit)?.parse::<f64>().ok()? * *scale as f64).round() as i64)
            }),
            _ => None,
        }
    }

    fn equals(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Absent, _) | (_, Self::Absent) => Self::Absent,
            (Self::Time(time), text) | (text, Self::Time(time)) => Self::Bool(text.time() == Some(*time)),
            _ => Self::Bool(self == other),
        }
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        if let Some(left) = self.time()
            && let Some(right) = other.time()
        {
            return Some(left.cmp(&right));
        }
        // Of `"1000"` and `"900"`, either may be meant to be the lesser.
        if let (Self::Text(left), Self::Text(right)) = (self, other)
            && let (Ok(one), Ok(another)) = (left.parse::<f64>(), right.parse::<f64>())
            && one.partial_cmp(&another).is_some_and(|order| order != left.cmp(right))
        {
            return None;
        }
        match std::mem::discriminant(self) == std::mem::discriminant(other) {
            true => Some(self.cmp(other)),
            false => self.float()?.partial_cmp(&other.float()?),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Absent => formatter.write_str("_"),
            Self::Bool(holds) => write!(formatter, "{holds}"),
            Self::Int(number) => write!(formatter, "{number}"),
            Self::Float(number) => write!(formatter, "{number}"),
            Self::Time(time) => write!(formatter, "{}s", *time as f64 / 1e9),
            Self::Text(text) => formatter.write_str(text),
        }
    }
}

impl Operator {
    fn apply(self, left: Datum, right: Datum) -> Option<Datum> {
        use Datum::{Absent, Bool, Int, Time};
        let whole = |left: i64, right: i64| match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            _ => left.checked_rem_euclid(right),
        };
        Some(match (self, &left, &right) {
            (Self::And, Bool(false), _) | (Self::And, _, Bool(false)) => Bool(false),
            (Self::Or, Bool(true), _) | (Self::Or, _, Bool(true)) => Bool(true),
            (Self::Either, Datum::Text(text), _) if text.is_empty() => right,
            (Self::Either, Absent, _) => right,
            (Self::Either, ..) => left,
            (Self::Equal, ..) => left.equals(&right),
            (_, Absent, _) | (_, _, Absent) => Absent,
            (Self::And | Self::Or, Bool(_), Bool(_)) => left,
            (Self::And | Self::Or, ..) => return None,
            (Self::Less, ..) => Bool(left.compare(&right)?.is_lt()),
            (Self::AtMost, ..) => Bool(left.compare(&right)?.is_le()),
            (_, Datum::Text(_), _) => self.apply(Time(left.time()?), right)?,
            (_, _, Datum::Text(_)) => self.apply(left, Time(right.time()?))?,
            (Self::Add | Self::Subtract, Time(left), Time(right)) => Time(whole(*left, *right)?),
            (Self::Multiply, Time(time), factor) | (Self::Multiply, factor, Time(time)) => {
                Time((*time as f64 * factor.float()?) as i64)
            }
            (Self::Divide, Time(left), Time(right)) => self.apply(Int(*left), Int(*right))?,
            (Self::Divide, Time(time), _) => Time(self.apply(Int(*time), right)?.float()? as i64),
            (_, Int(left), Int(right)) if self != Self::Divide => Int(whole(*left, *right)?),
            _ => {
                let (left, right) = (left.float()?, right.float()?);
                let result = match self {
                    Self::Add => left + right,
                    Self::Subtract => left - right,
                    Self::Multiply => left * right,
                    Self::Divide => left / right,
                    _ => left.rem_euclid(right),
                };
                result.is_finite().then(|| Datum::number(result))?
            }
        })
    }
}

impl Calc {
    pub fn apply(operator: Operator, left: Self, right: Self) -> Self {
        Self::Apply(operator, Box::new([left, right]))
    }

    /// Most comparisons are of two such, which then need not be copied.
    fn leaf<'v>(&'v self, variables: &'v [Datum]) -> Option<&'v Datum> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Variable(index) => Some(&variables[*index]),
            _ => None,
        }
    }

    /// Each variable and constant that it tests for equality.
    pub fn equalities(&self) -> Vec<(usize, &Datum)> {
        match self {
            Self::Not(inner) => inner.equalities(),
            Self::Apply(operator, sides) => match (operator, &**sides) {
                (
                    Operator::Equal,
                    [Self::Variable(own), Self::Constant(value)]
                    | [Self::Constant(value), Self::Variable(own)],
                ) => vec![(*own, value)],
                _ => sides.iter().flat_map(Self::equalities).collect(),
            },
            _ => Vec::new(),
        }
    }

    /// Visits whatever it tests for equality with one of the variables.
    pub(super) fn for_each_equal(&mut self, variables: &[usize], visit: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Not(inner) => inner.for_each_equal(variables, visit),
            Self::Apply(operator, sides) => match (operator, &mut **sides) {
                (Operator::Equal, [Self::Variable(own), other]) if variables.contains(own) => visit(other),
                (Operator::Equal, [other, Self::Variable(own)]) if variables.contains(own) => visit(other),
                (_, sides) => sides.iter_mut().for_each(|side| side.for_each_equal(variables, visit)),
            },
            _ => {}
        }
    }

    /// What depends on something absent is absent.
    pub fn value(&self, variables: &[Datum]) -> Result<Datum, Mismatch> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Variable(index) => Ok(variables[*index].clone()),
            Self::Not(inner) => match inner.value(variables)? {
                Datum::Bool(holds) => Ok(Datum::Bool(!holds)),
                Datum::Absent => Ok(Datum::Absent),
                _ => Err(Mismatch),
            },
            Self::Apply(Operator::Equal, parts)
                if let [Some(left), Some(right)] = parts.each_ref().map(|part| part.leaf(variables)) =>
            {
                Ok(left.equals(right))
            }
            Self::Apply(operator, parts) => match (operator, parts[0].value(variables)) {
                (Operator::And, decided @ Ok(Datum::Bool(false)))
                | (Operator::Or, decided @ Ok(Datum::Bool(true))) => decided,
                // Either side may decide alone.
                (Operator::And | Operator::Or, Err(Mismatch)) => {
                    let decisive = Datum::Bool(*operator == Operator::Or);
                    (parts[1].value(variables)? == decisive).then_some(decisive).ok_or(Mismatch)
                }
                (_, left) => operator.apply(left?, parts[1].value(variables)?).ok_or(Mismatch),
            },
        }
    }

    /// What cannot be told, for want of a time, is taken to hold.
    pub fn holds(&self, variables: &[Datum]) -> Result<bool, Mismatch> {
        match self.value(variables)? {
            Datum::Bool(holds) => Ok(holds),
            Datum::Absent => Ok(true),
            _ => Err(Mismatch),
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Variable(index) => vec![*index],
            Self::Not(inner) => inner.variables(),
            Self::Apply(_, parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }

    pub fn conjuncts(&self) -> Vec<&Self> {
        if let Self::Apply(Operator::And, parts) = self {
            parts.iter().flat_map(Self::conjuncts).collect()
        } else {
            vec![self]
        }
    }
}
