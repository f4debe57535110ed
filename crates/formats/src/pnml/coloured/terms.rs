//! Colours, multisets of them and guards, as terms over a binding.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use colloquy_model::diagnostic::unknown_name;

use super::sorts::{Declarations, Sort, number, only_child};
use crate::xml::Element;
use crate::{Result, fail};

/// Of one multiset.
const MOST_ENTRIES: u64 = 10_000_000;

pub enum Colour {
    Constant(u64),
    Variable(usize),
    /// So much further, round a sort of that size.
    Shifted(Box<Colour>, u64, u64),
    /// Each part with the size of its sort.
    Tuple(Vec<(Colour, u64)>),
}

pub enum Bag {
    One(Colour),
    Each(std::ops::Range<u64>),
    Times(u64, Box<Bag>),
    Sum(Vec<Bag>),
    /// No count falls below none.
    Difference(Box<[Bag; 2]>),
    Product(Vec<(Bag, u64)>),
}

pub enum Guard {
    Compare([Colour; 2], &'static [Ordering]),
    Not(Box<Guard>),
    All(Vec<Guard>),
}

pub type Multiset = Vec<(u64, u64)>;

impl Colour {
    pub fn value(&self, binding: &[u64]) -> u64 {
        match self {
            Self::Constant(colour) => *colour,
            Self::Variable(at) => binding[*at],
            Self::Shifted(inner, by, size) => (inner.value(binding) + by) % size,
            Self::Tuple(parts) => {
                parts.iter().fold(0, |high, (part, size)| high * size + part.value(binding))
            }
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Variable(at) => vec![*at],
            Self::Shifted(inner, ..) => inner.variables(),
            Self::Tuple(parts) => parts.iter().flat_map(|(part, _)| part.variables()).collect(),
        }
    }
}

impl Bag {
    /// A colour may come more than once.
    pub fn value(&self, binding: &[u64]) -> Multiset {
        match self {
            Self::One(colour) => vec![(colour.value(binding), 1)],
            Self::Each(colours) => colours.clone().map(|colour| (colour, 1)).collect(),
            Self::Times(0, _) => Vec::new(),
            Self::Times(factor, inner) => inner
                .value(binding)
                .into_iter()
                .map(|(colour, count)| (colour, count.saturating_mul(*factor)))
                .collect(),
            Self::Sum(parts) => parts.iter().flat_map(|part| part.value(binding)).collect(),
            Self::Difference(sides) => {
                let mut counts = BTreeMap::<u64, i128>::new();
                for (side, sign) in sides.iter().zip([1, -1]) {
                    side.value(binding).into_iter().for_each(|(colour, count)| {
                        *counts.entry(colour).or_default() += sign * i128::from(count)
                    });
                }
                counts
                    .into_iter()
                    .filter(|(_, count)| *count > 0)
                    .map(|(colour, count)| (colour, count.try_into().unwrap_or(u64::MAX)))
                    .collect()
            }
            Self::Product(parts) => parts.iter().fold(vec![(0, 1)], |all, (part, size)| {
                let own = part.value(binding);
                all.into_iter()
                    .flat_map(|(high, times): (u64, u64)| {
                        own.iter().map(move |(low, count)| (high * size + low, times.saturating_mul(*count)))
                    })
                    .collect()
            }),
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::One(colour) => colour.variables(),
            Self::Each(_) => Vec::new(),
            Self::Times(_, inner) => inner.variables(),
            Self::Sum(parts) => parts.iter().flat_map(Self::variables).collect(),
            Self::Difference(sides) => sides.iter().flat_map(Self::variables).collect(),
            Self::Product(parts) => parts.iter().flat_map(|(part, _)| part.variables()).collect(),
        }
    }

    fn entries(&self) -> u64 {
        match self {
            Self::One(_) => 1,
            Self::Each(colours) => colours.end - colours.start,
            Self::Times(_, inner) => inner.entries(),
            Self::Sum(parts) => parts.iter().map(Self::entries).fold(0, u64::saturating_add),
            Self::Difference(sides) => sides.iter().map(Self::entries).fold(0, u64::saturating_add),
            Self::Product(parts) => {
                parts.iter().map(|(part, _)| part.entries().max(1)).fold(1, u64::saturating_mul)
            }
        }
    }

    /// Those that it is the sum of.
    pub fn summands(&self) -> Vec<&Self> {
        match self {
            Self::Sum(parts) => parts.iter().flat_map(Self::summands).collect(),
            Self::Times(1.., inner) => inner.summands(),
            _ => vec![self],
        }
    }
}

impl Guard {
    pub fn holds(&self, binding: &[u64]) -> bool {
        match self {
            Self::Compare([left, right], allowed) => {
                allowed.contains(&left.value(binding).cmp(&right.value(binding)))
            }
            Self::Not(inner) => !inner.holds(binding),
            Self::All(parts) => parts.iter().all(|part| part.holds(binding)),
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Compare(sides, _) => sides.iter().flat_map(Colour::variables).collect(),
            Self::Not(inner) => inner.variables(),
            Self::All(parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }

    pub fn conjuncts(&self) -> Vec<&Self> {
        if let Self::All(parts) = self {
            parts.iter().flat_map(Self::conjuncts).collect()
        } else {
            vec![self]
        }
    }
}

fn operands(element: &Element) -> Result<Vec<&Element>> {
    element.children.iter().map(|own| own.expect_name("subterm").and_then(|()| only_child(own))).collect()
}

fn misfit<T>(element: &Element) -> Result<T> {
    fail(
        element.line,
        format!("<{}> has the wrong sort or the wrong operands here, or is not supported", element.name),
    )
}

impl Declarations<'_> {
    fn colour(&self, element: &Element) -> Result<(Colour, Sort)> {
        let unknown = |kind, id, known: Vec<&str>| element.problem(unknown_name(kind, id, known));
        Ok(match element.name.as_str() {
            "dotconstant" => (Colour::Constant(0), Sort::Dot),
            "booleanconstant" => match element.required("value")?.trim() {
                "true" | "1" => (Colour::Constant(1), Sort::Bool),
                "false" | "0" => (Colour::Constant(0), Sort::Bool),
                other => return Err(unknown("truth value", other, vec!["true", "false"])),
            },
            "variable" => {
                let id = element.required("refvariable")?;
                let (at, _, (_, sort)) = self
                    .variables
                    .get_full(id)
                    .ok_or_else(|| unknown("variable", id, self.variables.keys().copied().collect()))?;
                (Colour::Variable(at), sort.clone())
            }
            "useroperator" => {
                let id = element.required("declaration")?;
                let (sort, colour) = self
                    .constants
                    .get(id)
                    .ok_or_else(|| unknown("constant", id, self.constants.keys().copied().collect()))?;
                (Colour::Constant(*colour), sort.clone())
            }
            "finiteintrangeconstant" => {
                match (self.sort(only_child(element)?, 0)?, number(element, "value")?) {
                    (sort @ Sort::Range(first, last), value) if (first..=last).contains(&value) => {
                        (Colour::Constant(value.abs_diff(first)), sort)
                    }
                    _ => return misfit(element),
                }
            }
            name @ ("successor" | "predecessor" | "tuple") => {
                let mut parts =
                    operands(element)?.into_iter().map(|own| self.colour(own)).collect::<Result<Vec<_>>>()?;
                match (name, parts.len()) {
                    ("tuple", 1) => parts.remove(0),
                    ("tuple", _) => {
                        let sort = Sort::Product(parts.iter().map(|(_, sort)| sort.clone()).collect());
                        if self.size(&sort) == u64::MAX {
                            return misfit(element);
                        }
                        (
                            Colour::Tuple(
                                parts.into_iter().map(|(part, sort)| (part, self.size(&sort))).collect(),
                            ),
                            sort,
                        )
                    }
                    (_, 1)
                        if let Some((inner, sort @ (Sort::Enumeration(_) | Sort::Range(..)))) =
                            parts.pop() =>
                    {
                        (
                            Colour::Shifted(
                                inner.into(),
                                if name == "successor" { 1 } else { self.size(&sort) - 1 },
                                self.size(&sort),
                            ),
                            sort,
                        )
                    }
                    _ => return misfit(element),
                }
            }
            _ => return misfit(element),
        })
    }

    pub fn bag(&self, element: &Element, sort: &Sort) -> Result<Bag> {
        let each =
            |parts: &[&Element]| parts.iter().map(|own| self.bag(own, sort)).collect::<Result<Vec<_>>>();
        let bag = match (element.name.as_str(), sort) {
            ("all", _) if self.sort(only_child(element)?, 0)? == *sort => Bag::Each(0..self.size(sort)),
            ("empty", _) => Bag::Sum(Vec::new()),
            ("add", _) => Bag::Sum(each(&operands(element)?)?),
            ("subtract", _) if let [first, others @ ..] = &operands(element)?[..] => {
                Bag::Difference([self.bag(first, sort)?, Bag::Sum(each(others)?)].into())
            }
            ("numberof" | "scalarproduct", _) => match &operands(element)?[..] {
                [factor, others @ ..] if factor.name == "numberconstant" && !others.is_empty() => Bag::Times(
                    number(factor, "value")?.try_into().or_else(|_| misfit(factor))?,
                    Bag::Sum(each(others)?).into(),
                ),
                [only] if only.name != "numberconstant" => self.bag(only, sort)?,
                _ => {
                    return fail(
                        element.line,
                        format!("<{}> needs a <numberconstant> and then a term", element.name),
                    );
                }
            },
            ("tuple", _) if let [only] = operands(element)?[..] => self.bag(only, sort)?,
            ("tuple", Sort::Product(sorts))
                if sorts.len() == element.children.len() && self.colour(element).is_err() =>
            {
                let part = |(own, sort): (&Element, &Sort)| Ok((self.bag(own, sort)?, self.size(sort)));
                Bag::Product(operands(element)?.into_iter().zip(sorts).map(part).collect::<Result<_>>()?)
            }
            ("useroperator", _) if let Some(members) = self.parts.get(element.required("declaration")?) => {
                let member = |own: &Element| {
                    self.colour(own).and_then(|(colour, own)| {
                        if own == *sort { Ok(Bag::One(colour)) } else { misfit(element) }
                    })
                };
                Bag::Sum(members.iter().map(member).collect::<Result<_>>()?)
            }
            _ => match self.colour(element)? {
                (colour, own) if own == *sort => Bag::One(colour),
                _ => return misfit(element),
            },
        };
        if bag.entries() > MOST_ENTRIES {
            fail(element.line, "this has more than ten million colours")
        } else {
            Ok(bag)
        }
    }

    pub fn guard(&self, element: &Element) -> Result<Guard> {
        use Ordering::{Equal, Greater, Less};
        let not = |guard: Guard| Guard::Not(guard.into());
        let each = || operands(element)?.into_iter().map(|own| self.guard(own)).collect::<Result<Vec<_>>>();
        let allowed: &[Ordering] = match element.name.as_str() {
            "and" => return Ok(Guard::All(each()?)),
            "or" => return Ok(not(Guard::All(each()?.into_iter().map(not).collect()))),
            "not" if element.children.len() == 1 => return Ok(not(Guard::All(each()?))),
            "imply" if let Ok([premise, result]) = <[Guard; 2]>::try_from(each()?) => {
                return Ok(not(Guard::All(vec![premise, not(result)])));
            }
            "equality" => &[Equal],
            "inequality" => &[Less, Greater],
            "lessthan" => &[Less],
            "lessthanorequal" => &[Less, Equal],
            "greaterthan" => &[Greater],
            "greaterthanorequal" => &[Greater, Equal],
            _ if let (truth, Sort::Bool) = self.colour(element)? => {
                return Ok(Guard::Compare([truth, Colour::Constant(1)], &[Equal]));
            }
            _ => return misfit(element),
        };
        let [left, right] = operands(element)?[..] else { return misfit(element) };
        let ((left, sort), (right, other)) = (self.colour(left)?, self.colour(right)?);
        if sort == other { Ok(Guard::Compare([left, right], allowed)) } else { misfit(element) }
    }
}
