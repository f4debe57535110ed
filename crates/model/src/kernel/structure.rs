//! Reads a list, a record or the like from a log, which has it as JSON or, if it is a trace, as in source.

use serde_json::Value as Json;

use super::sort::map;
use super::{Case, Sort, SortId, Sorts, Value};
use crate::meaning::{Datum, is_called};

/// As deep as JSON is read.
const MOST_NESTING: usize = 128;

/// A compound type, with the sorts of its parts.
#[derive(Clone, Debug)]
pub struct Structure {
    pub sorts: Sorts,
    pub root: SortId,
}

impl Structure {
    pub fn read(&self, datum: &Datum) -> Option<Value> {
        let from_json =
            |json| self.sorts.read(self.root, &self.tidied(self.root, json).ok()?, &mut |_| None).ok();
        let Datum::Text(text) = datum else {
            // A text of digits is a number to a log.
            return from_json(datum.json()).or_else(|| from_json(datum.to_string().into()));
        };
        self.read_source(text)
            .ok()
            .or_else(|| from_json(text.as_str().into()))
            .or_else(|| from_json(text.parse().ok()?))
    }

    fn read_source(&self, text: &str) -> Result<Value, Flaw> {
        let mut source = Source { structure: self, rest: text, flaw: Flaw::Gap };
        source.value(self.root, 0).filter(|_| source.rest.trim().is_empty()).ok_or(source.flaw)
    }

    /// Otherwise it is a plain enum, whose values have one spelling each.
    pub fn has_parts(&self) -> bool {
        !matches!(self.sorts.sort(self.root), Sort::Enum(cases) if cases.iter().all(|case| case.fields.is_empty()))
    }

    /// Whether a text that cannot be read may yet be of the type: it lacks a field, is in another notation, or has
    /// an agent or an object, which have no form in a log.
    pub fn may_have(&self, text: &str) -> bool {
        let is_formless = |(sort, _): &(Sort, String)| matches!(sort, Sort::Agent | Sort::Opaque);
        self.sorts.all.iter().any(is_formless)
            || match text.parse() {
                Ok(json) => self.tidied(self.root, json) == Err(Flaw::Gap),
                Err(_) => {
                    self.has_parts()
                        && text.starts_with(['(', '[', '{'])
                        && self.read_source(text) == Err(Flaw::Gap)
                }
            }
    }

    /// Spells the parts as `Sorts::read` wants them, since a log may spell them as it does any field.
    fn tidied(&self, id: SortId, json: Json) -> Result<Json, Flaw> {
        let each = |sorts: &mut dyn Iterator<Item = SortId>, items: Vec<Json>| {
            whole(sorts.zip(items).map(|(sort, item)| self.tidied(sort, item)))
        };
        let json = match (self.sorts.sort(id), json) {
            (Sort::Int(..), Json::Number(number)) if number.is_f64() => {
                number.as_f64().map(|own| Datum::number(own).json()).into()
            }
            (Sort::Duration, Json::String(text)) => {
                Datum::Text(text.into()).time().map(|time| time as f64 / 1e9).into()
            }
            (Sort::Option(sort), json) if !json.is_null() => return self.tidied(*sort, json),
            (Sort::List(sort) | Sort::Set(sort), Json::Array(items)) => {
                return each(&mut std::iter::repeat(*sort), items);
            }
            (Sort::Tuple(sorts), Json::Array(items)) if sorts.len() == items.len() => {
                return each(&mut sorts.iter().copied(), items);
            }
            (Sort::Map(_, sort), Json::Object(fields)) => {
                return whole(fields.into_iter().map(|(key, field)| Ok((key, self.tidied(*sort, field)?))));
            }
            (Sort::Record(case), json) => return self.tidied_fields(case, &json),
            (Sort::Enum(cases), Json::Object(only))
                if only.len() == 1
                    && let Some(case) = cases.iter().find(|own| only.contains_key(&own.name))
                    && !case.fields.is_empty() =>
            {
                let fields = self.tidied_variant(case, &only[&case.name])?;
                return Ok(Json::from_iter([(case.name.clone(), fields)]));
            }
            (_, json) => json,
        };
        self.sorts.read(id, &json, &mut |_| None).map(|_| json).map_err(|_| Flaw::Misfit)
    }

    fn tidied_fields(&self, case: &Case, json: &Json) -> Result<Json, Flaw> {
        // A list names no fields, so a short one is no value that lacks some.
        let is_list = json.as_array().is_some_and(|items| items.len() <= case.fields.len());
        let lack =
            if is_list { Flaw::Misfit } else { json.is_object().then_some(Flaw::Gap).ok_or(Flaw::Misfit)? };
        let field = |(at, (name, sort)): (usize, &(String, SortId))| {
            let found = json.get(name).or(json.get(at)).or_else(|| called(json, name));
            let none = matches!(self.sorts.sort(*sort), Sort::Option(_)).then_some(Json::Null);
            let json = found.filter(|own| !own.is_null()).cloned().or(none).ok_or(lack)?;
            Ok((name.clone(), self.tidied(*sort, json)?))
        };
        whole(case.fields.iter().enumerate().map(field))
    }

    /// A variant's only field may stand without its name.
    fn tidied_variant(&self, case: &Case, json: &Json) -> Result<Json, Flaw> {
        match &case.fields[..] {
            [(name, _)] if json.get(name).is_none() => {
                let bare = self.tidied_fields(case, &Json::from_iter([json.clone()]));
                bare.or_else(|flaw| called(json, name).map_or(Err(flaw), |_| self.tidied_fields(case, json)))
            }
            _ => self.tidied_fields(case, json),
        }
    }
}

/// Why something is no value of a type. The greater one counts, so a missing field excuses no wrong one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Gap,
    Misfit,
}

fn called<'j>(json: &'j Json, name: &str) -> Option<&'j Json> {
    json.as_object()?.iter().find(|(key, _)| is_called(key, name)).map(|(_, field)| field)
}

fn whole<T>(parts: impl Iterator<Item = Result<T, Flaw>>) -> Result<Json, Flaw>
where
    Json: FromIterator<T>,
{
    let mut worst = None;
    let json = parts.filter_map(|part| part.map_err(|flaw| worst = worst.max(Some(flaw))).ok()).collect();
    worst.map_or(Ok(json), Err)
}

/// What is left of a text that `Names::show` may have written.
struct Source<'a> {
    structure: &'a Structure,
    rest: &'a str,
    /// A misfit, once a part has been understood and is not of its type.
    flaw: Flaw,
}

impl Source<'_> {
    fn take(&mut self, sign: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(sign)?;
        Some(())
    }

    fn word(&mut self) -> &str {
        let rest = self.rest.trim_start();
        let (word, after) = rest.split_at(rest.find([',', ':', '(', ')', ']', '}']).unwrap_or(rest.len()));
        self.rest = after;
        word.trim_end()
    }

    fn items(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self, usize) -> Option<Value>,
    ) -> Option<Vec<Value>> {
        self.take(open)?;
        let mut items = Vec::new();
        while self.take(close).is_none() {
            if !items.is_empty() {
                self.take(",")?;
            }
            items.push(item(self, items.len())?);
        }
        Some(items)
    }

    fn fields(&mut self, sorts: &[SortId], depth: usize) -> Option<Vec<Value>> {
        let fields = self.items(["(", ")"], |own, at| own.value(*sorts.get(at)?, depth + 1))?;
        (fields.len() == sorts.len()).then_some(fields)
    }

    fn variant(&mut self, cases: &[Case], depth: usize) -> Option<Value> {
        let name = self.word();
        let case = cases.iter().find(|case| case.name == name)?;
        let sorts = Vec::from_iter(case.fields.iter().map(|(_, sort)| *sort));
        let fields = if sorts.is_empty() { Vec::new() } else { self.fields(&sorts, depth)? };
        Some(Value::Variant(case.id, fields.into_iter().collect()))
    }

    fn simple(&mut self, id: SortId) -> Option<Value> {
        let json: Json = if self.rest.trim_start().starts_with('"') {
            let mut texts = serde_json::Deserializer::from_str(self.rest).into_iter();
            let text = texts.next()?.ok()?;
            self.rest = &self.rest[texts.byte_offset()..];
            text
        } else {
            self.word().parse().ok()?
        };
        let flaw = if json.is_null() { Flaw::Gap } else { Flaw::Misfit };
        let json = self.structure.tidied(id, json).inspect_err(|_| self.flaw = flaw).ok()?;
        self.structure.sorts.read(id, &json, &mut |_| None).ok()
    }

    fn value(&mut self, id: SortId, depth: usize) -> Option<Value> {
        (depth < MOST_NESTING).then_some(())?;
        Some(match self.structure.sorts.sort(id) {
            Sort::Unit => self.fields(&[], depth).map(|_| Value::Unit)?,
            Sort::Duration => Value::Duration(Datum::Text(self.word().into()).time()?),
            Sort::Tuple(sorts) => Value::tuple(self.fields(sorts, depth)?),
            Sort::List(sort) => Value::List(
                self.items(["[", "]"], |own, _| own.value(*sort, depth + 1))?.into_iter().collect(),
            ),
            Sort::Set(sort) => Value::set(self.items(["{", "}"], |own, _| own.value(*sort, depth + 1))?),
            Sort::Map(..) if self.take("{:}").is_some() => map(Vec::new()),
            Sort::Map(keys, values) => map(self.items(["{", "}"], |own, _| {
                let key = own.value(*keys, depth + 1)?;
                own.take(":")?;
                Some(Value::tuple(vec![key, own.value(*values, depth + 1)?]))
            })?),
            Sort::Option(sort) => match self.word() {
                "None" => Value::option(None),
                "Some" => Value::option(self.fields(&[*sort], depth)?.pop()),
                _ => return None,
            },
            Sort::Record(case) => self.variant(std::slice::from_ref(case), depth)?,
            Sort::Enum(cases) => self.variant(cases, depth)?,
            _ => self.simple(id)?,
        })
    }
}
