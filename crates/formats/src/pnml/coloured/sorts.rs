//! Colour sets, and what a net declares. A colour is a number: its position, and for a tuple, its parts' as digits.

use colloquy_model::diagnostic::unknown_name;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::xml::Element;
use crate::{Result, fail};

const MOST_COLOURS: u64 = 1 << 62;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Sort {
    Dot,
    Bool,
    /// By its position among those declared.
    Enumeration(usize),
    Range(i64, i64),
    Product(Vec<Sort>),
}

#[derive(Default)]
pub struct Declarations<'a> {
    named: FxHashMap<&'a str, &'a Element>,
    /// By the id of its sort, the names of its constants.
    enumerations: IndexMap<&'a str, Vec<&'a str>>,
    pub constants: FxHashMap<&'a str, (Sort, u64)>,
    /// The constants in each element of a partition.
    pub parts: FxHashMap<&'a str, &'a [Element]>,
    /// By id, its name and its sort.
    pub variables: IndexMap<&'a str, (&'a str, Sort)>,
}

pub fn number(element: &Element, attribute: &str) -> Result<i64> {
    element
        .required(attribute)?
        .trim()
        .parse()
        .map_err(|_| element.problem(format!("`{attribute}` must be a whole number")))
}

pub fn only_child(element: &Element) -> Result<&Element> {
    if let [only] = &element.children[..] {
        Ok(only)
    } else {
        fail(element.line, format!("<{}> must hold one element", element.name))
    }
}

impl<'a> Declarations<'a> {
    pub fn read(labels: impl Iterator<Item = &'a Element>) -> Result<Self> {
        let lists = labels.flat_map(|own| own.named("structure")).flat_map(|own| own.named("declarations"));
        let (mut own, mut variables) = (Self::default(), Vec::new());
        for element in lists.flat_map(|list| &list.children) {
            let id = element.required("id")?;
            match element.name.as_str() {
                _ if own.named.insert(id, element).is_some() => {
                    return fail(element.line, format!("the id `{id}` is used twice"));
                }
                "namedsort" => own.enumerate(id, only_child(element)?)?,
                "variabledecl" => variables.push((id, element)),
                "partition" => element.named("partitionelement").try_for_each(|part| {
                    part.required("id").map(|id| _ = own.parts.insert(id, &part.children))
                })?,
                other => return fail(element.line, format!("<{other}> is not supported in a symmetric net")),
            }
        }
        for (id, element) in variables {
            own.variables
                .insert(id, (element.attribute("name").unwrap_or(id), own.sort(only_child(element)?, 0)?));
        }
        Ok(own)
    }

    fn enumerate(&mut self, id: &'a str, sort: &'a Element) -> Result<()> {
        if matches!(sort.name.as_str(), "cyclicenumeration" | "finiteenumeration") {
            let mut names = Vec::new();
            for (constant, colour) in sort.children.iter().zip(0..) {
                let own = constant.expect_name("feconstant").and_then(|()| constant.required("id"))?;
                if self.constants.insert(own, (Sort::Enumeration(self.enumerations.len()), colour)).is_some()
                {
                    return fail(constant.line, format!("the id `{own}` is used twice"));
                }
                names.push(constant.attribute("name").unwrap_or(own));
            }
            self.enumerations.insert(id, names);
        }
        Ok(())
    }

    pub fn sort(&self, element: &Element, depth: usize) -> Result<Sort> {
        let sort = match element.name.as_str() {
            _ if depth > MAX_DEPTH => {
                return fail(element.line, "this sort is made of itself, or is nested too deeply");
            }
            "dot" => Sort::Dot,
            "bool" => Sort::Bool,
            "finiteintrange" => Sort::Range(number(element, "start")?, number(element, "end")?),
            "productsort" if let [only] = &element.children[..] => self.sort(only, depth + 1)?,
            "productsort" => Sort::Product(
                element.children.iter().map(|own| self.sort(own, depth + 8)).collect::<Result<_>>()?,
            ),
            "usersort" => {
                let id = element.required("declaration")?;
                match (
                    self.enumerations.get_index_of(id),
                    self.named.get(id).filter(|own| own.name == "namedsort"),
                ) {
                    (Some(at), _) => Sort::Enumeration(at),
                    (_, Some(named)) => self.sort(only_child(named)?, depth + 1)?,
                    _ => return fail(element.line, unknown_name("sort", id, self.named.keys().copied())),
                }
            }
            other => {
                return fail(element.line, format!("the sort <{other}> is not supported in a symmetric net"));
            }
        };
        if (1..MOST_COLOURS).contains(&self.size(&sort)) {
            Ok(sort)
        } else {
            fail(element.line, "this sort has no colours, or more than 2^62")
        }
    }

    pub fn size(&self, sort: &Sort) -> u64 {
        match sort {
            Sort::Dot => 1,
            Sort::Bool => 2,
            Sort::Enumeration(at) => self.enumerations[*at].len() as u64,
            Sort::Range(first, last) => {
                if first <= last {
                    last.abs_diff(*first).saturating_add(1)
                } else {
                    0
                }
            }
            Sort::Product(parts) => parts.iter().fold(1, |all, part| all.saturating_mul(self.size(part))),
        }
    }

    /// Its parts, joined by `_`.
    pub fn name(&self, sort: &Sort, mut colour: u64) -> String {
        match sort {
            Sort::Dot => "dot".into(),
            Sort::Bool => (colour == 1).to_string(),
            Sort::Enumeration(at) => self.enumerations[*at][colour as usize].into(),
            Sort::Range(first, _) => (first + colour as i64).to_string(),
            Sort::Product(parts) => {
                let digit =
                    |part: &Sort| (self.name(part, colour % self.size(part)), colour /= self.size(part)).0;
                parts
                    .iter()
                    .rev()
                    .map(digit)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                    .collect::<Vec<_>>()
                    .join("_")
            }
        }
    }
}
