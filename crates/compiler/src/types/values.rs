//! What a type says about values: how to test for it, and whether it can be listed.

use colloquy_model::kernel::{Shape, Value, VariantId};

use super::{Head, Ty};
use crate::Compiler;

const MAX_DOMAIN: usize = 1_000_000;

impl Compiler {
    /// The types of each variant's fields.
    pub fn variants(&mut self, data: usize, arguments: &[Ty]) -> Vec<Vec<Ty>> {
        (0..self.fields(data).len()).map(|index| self.variant_fields(data, index, arguments)).collect()
    }

    /// Whether a value may refer to an object, also from a record's field or as a `Term`.
    pub fn may_refer(&mut self, ty: &Ty) -> bool {
        let (mut waiting, mut seen) = (vec![ty.clone()], Vec::new());
        while let Some(ty) = waiting.pop() {
            if ty.has_objects() || matches!(ty, Ty::Term | Ty::Param(..)) {
                return true;
            }
            waiting.extend(ty.parts().iter().cloned());
            if let Some(Head::Data(data)) = ty.head()
                && !seen.contains(&data)
            {
                seen.push(data);
                // Its arguments are looked at as its parts.
                waiting.extend(self.variants(data, &vec![Ty::Unit; ty.parts().len()]).concat());
            }
        }
        false
    }

    pub fn variant_fields(&mut self, data: usize, index: usize, arguments: &[Ty]) -> Vec<Ty> {
        self.fields(data)[index].iter().map(|(_, ty)| ty.substitute(arguments)).collect()
    }

    /// A test that a value of type `from` is a `to`. `None` where generics have erased the difference.
    pub fn shape(&mut self, from: &Ty, to: &Ty, visiting: &mut Vec<usize>) -> Option<Shape> {
        if self.fit(from, to) == super::Fit::Always {
            return Some(Shape::Any);
        }
        let known = |index: usize| {
            from.parts().get(index).filter(|_| from.head() == to.head()).cloned().unwrap_or(Ty::Term)
        };
        let known: Vec<Ty> = (0..to.parts().len()).map(known).collect();
        let mut parts = || {
            known
                .iter()
                .zip(to.parts())
                .map(|(from, to)| self.shape(from, to, visiting))
                .collect::<Option<Vec<_>>>()
        };
        Some(match to {
            Ty::Range(low, high) => Shape::Between(*low, *high),
            Ty::Unit => Shape::Like(Value::Unit),
            Ty::Bool => Shape::Like(Value::Bool(false)),
            Ty::Int => Shape::Like(Value::Int(0)),
            Ty::Float => Shape::Like(Value::Float(0.0.into())),
            Ty::Str => Shape::Like(Value::text("")),
            Ty::Duration => Shape::Like(Value::Duration(0)),
            Ty::Compound(Head::Tuple, _) => Shape::Tuple(parts()?),
            Ty::Compound(Head::List, _) => Shape::List(parts()?.remove(0).into()),
            Ty::Compound(Head::Set, _) => Shape::Set(parts()?.remove(0).into()),
            Ty::Compound(Head::Map, _) => Shape::Map(Shape::Tuple(parts()?).into()),
            Ty::Compound(Head::Object(class), arguments) if arguments.is_empty() => {
                Shape::Instance(self.nets_below(*class))
            }
            Ty::Compound(Head::Talk(_), _) => Shape::Instance(self.nets_below(self.library_class("Talk"))),
            Ty::Compound(Head::Data(data), arguments) if arguments.is_empty() => {
                Shape::Variants(self.items.data[*data].variants.clone(), Vec::new())
            }
            Ty::Compound(Head::Data(data), arguments) if !visiting.contains(data) => {
                visiting.push(*data);
                let variants = self.variants(*data, &known).into_iter().zip(self.variants(*data, arguments));
                let each = |(from, to): (Vec<Ty>, Vec<Ty>)| {
                    from.iter().zip(&to).map(|(from, to)| self.shape(from, to, visiting)).collect()
                };
                let fields = variants.map(each).collect::<Option<_>>()?;
                visiting.pop();
                Shape::Variants(self.items.data[*data].variants.clone(), fields)
            }
            _ => return None,
        })
    }

    /// Objects count as finite, since their number is watched apart.
    pub fn is_finite(&mut self, ty: &Ty, visiting: &mut Vec<usize>) -> bool {
        match ty {
            Ty::Unit | Ty::Bool | Ty::Range(..) | Ty::Compound(Head::Object(_) | Head::Talk(_), _) => true,
            Ty::Compound(Head::Tuple | Head::Set | Head::Map, parts) => {
                parts.iter().all(|part| self.is_finite(part, visiting))
            }
            Ty::Compound(Head::Data(data), arguments)
                if visiting.iter().filter(|other| *other == data).count() < 2 =>
            {
                visiting.push(*data);
                let finite = self
                    .variants(*data, arguments)
                    .iter()
                    .flatten()
                    .all(|field| self.is_finite(field, visiting));
                visiting.pop();
                finite
            }
            _ => false,
        }
    }

    /// All the values of a type, if it has a million at most.
    pub fn domain(&mut self, ty: &Ty) -> Option<Vec<Value>> {
        if !self.is_finite(ty, &mut Vec::new()) {
            return None;
        }
        let values: Vec<Value> = match ty {
            Ty::Unit => vec![Value::Unit],
            Ty::Bool => vec![Value::Bool(false), Value::Bool(true)],
            Ty::Range(low, high) => (*low..=*high).take(MAX_DOMAIN + 1).map(Value::Int).collect(),
            Ty::Compound(Head::Tuple, fields) => {
                self.product(fields)?.into_iter().map(Value::tuple).collect()
            }
            Ty::Compound(Head::Set, element) => {
                let elements = self.domain(&element[0]).filter(|elements| elements.len() <= 16)?;
                let subset = |bits: u32| {
                    elements
                        .iter()
                        .zip(0..)
                        .filter(|(_, at)| bits >> at & 1 == 1)
                        .map(|(item, _)| item.clone())
                        .collect()
                };
                (0..1 << elements.len()).map(|bits| Value::set(subset(bits))).collect()
            }
            Ty::Compound(Head::Data(data), arguments) => {
                let mut values = Vec::new();
                for (fields, id) in
                    self.variants(*data, arguments).iter().zip(self.items.data[*data].variants.clone())
                {
                    values.extend(
                        self.product(fields)?
                            .into_iter()
                            .map(|fields| Value::Variant(VariantId(id), fields.into_iter().collect())),
                    );
                }
                values
            }
            _ => return None,
        };
        Some(values).filter(|values| values.len() <= MAX_DOMAIN)
    }

    fn product(&mut self, fields: &[Ty]) -> Option<Vec<Vec<Value>>> {
        fields.iter().try_fold(vec![Vec::new()], |rows: Vec<Vec<Value>>, field| {
            let values = self.domain(field).filter(|values| values.len() * rows.len() <= MAX_DOMAIN)?;
            Some(
                rows.iter()
                    .flat_map(|row| values.iter().map(|value| [row, std::slice::from_ref(value)].concat()))
                    .collect(),
            )
        })
    }
}
