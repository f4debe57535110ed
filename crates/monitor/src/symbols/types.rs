//! What the types of a field say about how to read it, and about whether a symbol can stand for its value.

use std::sync::Arc;

use colloquy_model::kernel::{Model, Shape, Structure, Value};
use colloquy_model::meaning::Datum;
use colloquy_model::protocol::{Protocol, Site, Work};

/// Of one field, in all the statements that have it.
#[derive(Default)]
pub struct Types {
    shapes: Vec<Shape>,
    structures: Vec<Arc<Structure>>,
    /// Those of other fields, which a `Term` may pass on.
    borrowed: Vec<Arc<Structure>>,
    sample: Option<Datum>,
    /// Whether a number, and whether a text, must stand for itself.
    pub is_kept: [bool; 2],
    /// It is a structure or a range, and no symbol is of such a type.
    pub is_narrow: bool,
}

fn has_brackets(datum: &Datum) -> bool {
    matches!(datum, Datum::Text(text) if text.ends_with([')', ']', '}']))
}

impl Types {
    pub fn add(&mut self, protocol: &Protocol, model: &Model, (site, at): (&Site, usize), work: &Work) {
        let (shape, structure) = (&site.shapes[at], &site.structures[at]);
        if !self.shapes.contains(shape) {
            self.shapes.push(shape.clone());
            self.structures.extend(structure.clone());
        }
        self.is_narrow |= structure.is_some() || matches!(shape, Shape::Between(..));
        if let Work::Choose(name, None) = work {
            self.sample = protocol[name.var].domain.first().map(|value| Datum::of(value, model));
        }
    }

    /// Its values may be those of fields of other types.
    fn is_mixed(&self) -> bool {
        self.shapes.len() > 1 || self.shapes.contains(&Shape::Any)
    }

    /// Fields that can be compared must agree on whether a value is a symbol.
    pub fn settle(all: Vec<&mut Self>, protocol: &Protocol) {
        let structures = Vec::from_iter(all.iter().flat_map(|own| own.structures.clone()));
        let is_mixed = all.iter().any(|own| own.is_mixed());
        let has_range = all.iter().flat_map(|own| &own.shapes).any(|shape| {
            matches!(shape, Shape::Between(..))
                && protocol.variables.iter().any(|own| own.is_open && own.shape == *shape)
        });
        let texts = protocol.computes[1] || is_mixed && !structures.is_empty();
        let numbers = protocol.computes[0] || has_range || is_mixed && texts;
        for own in all {
            // A text of digits is a number to a log.
            own.is_kept = [numbers || texts && own.shapes.contains(&Shape::Like(Value::text(""))), texts];
            if own.is_narrow && !own.is_mixed() {
                own.is_kept = [true; 2];
            }
            if own.shapes.contains(&Shape::Any) {
                own.borrowed = structures.clone();
            }
        }
    }

    pub fn admits(&self, value: &Value) -> bool {
        self.shapes.iter().any(|own| own.admits(value))
    }

    pub fn read(&self, datum: &Datum) -> impl Iterator<Item = Value> {
        let borrowed = self.borrowed.iter().filter(|_| has_brackets(datum));
        let all = self.structures.iter().chain(borrowed).filter(|_| *datum != Datum::Absent);
        all.filter_map(|own| own.read(datum))
    }

    /// One value stands for all that are of the type, where nothing else depends on which it is.
    pub fn sample_for(&self, datum: &Datum) -> Option<&Datum> {
        let fits = match (&self.shapes[..], datum) {
            _ if self.is_mixed() => false,
            ([range @ Shape::Between(..)], Datum::Int(number)) => range.admits(&Value::Int(*number)),
            _ => self.read(datum).next().is_some() || self.is_unreadable(datum),
        };
        self.sample.as_ref().filter(|_| fits)
    }

    pub fn is_unreadable(&self, datum: &Datum) -> bool {
        has_brackets(datum)
            && self.read(datum).next().is_none()
            && self.structures.iter().any(|own| own.may_have(&datum.to_string()))
    }
}
