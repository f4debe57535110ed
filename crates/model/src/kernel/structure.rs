//! Reads a list, a record or the like from a log, which has it as JSON or, if it is a trace, as in source.

use serde_json::Value as Json;

use super::sort::map;
use super::{Case, Sort, SortId, Sorts, Value};
use crate::meaning::Datum;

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
        let Datum::Text(text) = datum else {
            return self.sorts.read(self.root, &datum.json(), &mut |_| None).ok();
        };
        let mut source = Source { sorts: &self.sorts, rest: text };
        let shown = source.value(self.root, 0).filter(|_| source.rest.trim().is_empty());
        shown.or_else(|| self.sorts.read_text(self.root, text, &mut |_| None).ok())
    }

    /// Whether a text that cannot be read is sure to be of another type. Agents and objects have no form in a log.
    pub fn rules_out(&self, text: &str) -> bool {
        text.parse::<Json>().is_ok()
            && self.sorts.all.iter().all(|(sort, _)| !matches!(sort, Sort::Agent | Sort::Opaque))
    }
}

/// What is left of a text that `Names::show` may have written.
struct Source<'a> {
    sorts: &'a Sorts,
    rest: &'a str,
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
        self.sorts.read(id, &json, &mut |_| None).ok()
    }

    fn value(&mut self, id: SortId, depth: usize) -> Option<Value> {
        (depth < MOST_NESTING).then_some(())?;
        Some(match self.sorts.sort(id) {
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
