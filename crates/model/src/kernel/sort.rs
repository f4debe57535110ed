//! Types as the outside meets them: how a value is read from JSON and written to it.
//!
//! The JSON is what serde makes of the like Rust type. A record is an object, a variant is its name or
//! `{"name": fields}`, an `Option` is null or its value, a duration is seconds, and an agent is its name. In a `Term`,
//! what JSON has no form for is `{"$": kind, "of": contents}`.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

use super::{Instance, Names, Value, VariantId};

crate::index_type!(SortId);

#[derive(Clone, Debug)]
pub enum Sort {
    Any,
    Unit,
    Bool,
    Int(i64, i64),
    Float,
    Duration,
    Str,
    Tuple(Vec<SortId>),
    List(SortId),
    Set(SortId),
    Map(SortId, SortId),
    Option(SortId),
    Record(Case),
    Enum(Vec<Case>),
    Agent,
    /// An object, which has no form outside.
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub id: VariantId,
    pub name: String,
    /// Those without a name are numbered from 1.
    pub fields: Vec<(String, SortId)>,
}

#[derive(Clone, Debug, Default)]
pub struct Sorts {
    /// Each with its name in source. The first is `Any`.
    pub all: Vec<(Sort, String)>,
    /// What a variant is inside a `Term`.
    pub cases: BTreeMap<VariantId, Case>,
}

impl SortId {
    pub const ANY: Self = Self(0);
}

type Agents<'a> = &'a mut dyn FnMut(&str) -> Option<Instance>;

fn quoted(json: &Json) -> String {
    let text = json.to_string();
    text.char_indices().nth(60).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

pub(super) fn map(mut pairs: Vec<Value>) -> Value {
    pairs.sort();
    pairs.dedup_by(|later, earlier| later.key() == earlier.key());
    Value::Map(pairs.into_iter().collect())
}

impl Sorts {
    pub fn sort(&self, id: SortId) -> &Sort {
        &self.all[id.index()].0
    }

    /// The error says what does not fit.
    pub fn read(&self, id: SortId, json: &Json, agents: Agents) -> Result<Value, String> {
        let misfit = || format!("{} is not of the type `{}`", quoted(json), self.all[id.index()].1);
        let mut each =
            |sorts: &mut dyn Iterator<Item = SortId>, items: &[Json]| -> Result<Vec<Value>, String> {
                sorts.zip(items).map(|(sort, item)| self.read(sort, item, agents)).collect()
            };
        Ok(match (self.sort(id), json) {
            (Sort::Any, _) | (Sort::Unit, Json::Null) | (Sort::Bool, Json::Bool(_)) => {
                self.read_term(json, agents).ok_or_else(misfit)?
            }
            (Sort::Str, Json::String(text)) => Value::text(text),
            (Sort::Int(low, high), _) => {
                Value::Int(json.as_i64().filter(|number| (low..=high).contains(&number)).ok_or_else(misfit)?)
            }
            (Sort::Float, _) => Value::Float((json.as_f64().ok_or_else(misfit)? + 0.0).into()),
            (Sort::Duration, _) => {
                let seconds = json.as_f64().filter(|seconds| seconds.abs() < 9e9).ok_or_else(misfit)?;
                Value::Duration((seconds * 1e9).round() as i64)
            }
            (Sort::Tuple(sorts), Json::Array(items)) if sorts.len() == items.len() => {
                Value::tuple(each(&mut sorts.iter().copied(), items)?)
            }
            (Sort::List(sort), Json::Array(items)) => {
                Value::List(each(&mut std::iter::repeat(*sort), items)?.into_iter().collect())
            }
            (Sort::Set(sort), Json::Array(items)) => Value::set(each(&mut std::iter::repeat(*sort), items)?),
            (Sort::Map(keys, values), Json::Object(fields)) => {
                let pair = |(name, field): (&String, &Json)| {
                    let key = self.read_text(*keys, name, agents)?;
                    Ok(Value::tuple(vec![key, self.read(*values, field, agents)?]))
                };
                map(fields.iter().map(pair).collect::<Result<_, String>>()?)
            }
            (Sort::Option(_), Json::Null) => Value::option(None),
            (Sort::Option(sort), _) => Value::option(Some(self.read(*sort, json, agents)?)),
            (Sort::Record(case), Json::Object(_) | Json::Array(_)) => self.read_fields(case, json, agents)?,
            (Sort::Enum(cases), _) => {
                let (name, fields) = match json {
                    Json::String(name) => (name, &Json::Null),
                    Json::Object(only) if only.len() == 1 => only.iter().next().ok_or_else(misfit)?,
                    _ => return Err(misfit()),
                };
                match cases.iter().find(|case| case.name == *name).ok_or_else(misfit)? {
                    Case { id, fields: own, .. } if own.len() == 1 && fields.get(&own[0].0).is_none() => {
                        Value::Variant(*id, [self.read(own[0].1, fields, agents)?].into_iter().collect())
                    }
                    case => self.read_fields(case, fields, agents)?,
                }
            }
            (Sort::Agent, Json::String(name)) => {
                Value::Ref(agents(name).ok_or_else(|| format!("there is no agent {}", quoted(json)))?)
            }
            _ => return Err(misfit()),
        })
    }

    fn read_term(&self, json: &Json, agents: Agents) -> Option<Value> {
        let mut each = |items: &Json| {
            items.as_array()?.iter().map(|item| self.read_term(item, agents)).collect::<Option<Vec<_>>>()
        };
        Some(match (json, json.get("$").and_then(Json::as_str).zip(json.get("of"))) {
            (Json::Null, _) => Value::Unit,
            (Json::Bool(holds), _) => Value::Bool(*holds),
            (Json::Number(number), _) => {
                number.as_i64().map_or(Value::Float((number.as_f64()? + 0.0).into()), Value::Int)
            }
            (Json::String(text), _) => Value::text(text),
            (Json::Array(_), _) => Value::List(each(json)?.into_iter().collect()),
            (_, Some(("tuple", of))) => Value::tuple(each(of)?),
            (_, Some(("set", of))) => Value::set(each(of)?),
            (_, Some(("map", of))) => {
                map(each(of)?.chunks_exact(2).map(|pair| Value::tuple(pair.into())).collect())
            }
            (_, Some(("nanoseconds", of))) => Value::Duration(of.as_i64()?),
            (_, Some(("agent", of))) => Value::Ref(agents(of.as_str()?)?),
            (_, Some((kind, of))) => {
                let (name, earlier) = kind.rsplit_once('#')?;
                let case = self.cases.values().filter(|case| case.name == name).nth(earlier.parse().ok()?)?;
                self.read_fields(case, of, agents).ok()?
            }
            (Json::Object(fields), None) => {
                let pair = |(name, field)| {
                    Some(Value::tuple(vec![Value::text(name), self.read_term(field, agents)?]))
                };
                map(fields.iter().map(pair).collect::<Option<_>>()?)
            }
        })
    }

    fn write_term(&self, value: &Value, names: &Names) -> Json {
        let each = |items: &[Value]| items.iter().map(|item| self.write_term(item, names)).collect::<Json>();
        let is_plain = |pair: &Value| matches!(pair.key(), Value::Str(name) if **name != "$");
        let (kind, of) = match value {
            Value::Unit => return Json::Null,
            Value::List(items) => return each(items),
            Value::Map(pairs) if pairs.iter().all(is_plain) => {
                return pairs
                    .iter()
                    .map(|pair| (names.text(pair.key()), self.write_term(&pair.parts()[1], names)))
                    .collect();
            }
            Value::Tuple(items) => ("tuple".into(), each(items)),
            Value::Set(items) => ("set".into(), each(items)),
            Value::Map(pairs) => {
                ("map".into(), each(&pairs.iter().flat_map(Value::parts).cloned().collect::<Vec<_>>()))
            }
            Value::Duration(time) => ("nanoseconds".into(), (*time).into()),
            Value::Ref(_) => ("agent".into(), names.json(value)),
            Value::Variant(id, _) if let Some(case) = self.cases.get(id) => {
                let earlier = self.cases.range(..id).filter(|(_, other)| other.name == case.name).count();
                (format!("{}#{earlier}", case.name), self.write_fields(case, value, names).into())
            }
            _ => return names.json(value),
        };
        json!({"$": kind, "of": of})
    }

    /// From text that is either the value itself, or its JSON.
    pub fn read_text(&self, id: SortId, text: &str, agents: Agents) -> Result<Value, String> {
        self.read(id, &text.into(), agents).or_else(|misfit| match serde_json::from_str(text) {
            Ok(json) => self.read(id, &json, agents),
            Err(_) => Err(misfit),
        })
    }

    /// From an object, or from an array of the fields in their order.
    pub fn read_fields(&self, case: &Case, json: &Json, agents: Agents) -> Result<Value, String> {
        if json.as_array().is_some_and(|items| items.len() > case.fields.len()) {
            return Err(format!("`{}` has only {} fields", case.name, case.fields.len()));
        }
        let field = |(at, (name, sort)): (usize, &(String, SortId))| match json.get(name).or(json.get(at)) {
            Some(field) => self.read(*sort, field, agents).map_err(|why| format!("`{name}`: {why}")),
            None if matches!(self.sort(*sort), Sort::Option(_)) => Ok(Value::option(None)),
            None => Err(format!("`{}` lacks its field `{name}`", case.name)),
        };
        Ok(Value::Variant(case.id, case.fields.iter().enumerate().map(field).collect::<Result<_, _>>()?))
    }

    pub fn write(&self, id: SortId, value: &Value, names: &Names) -> Json {
        let sort = self.sort(id);
        let inner = |at: usize| match sort {
            Sort::Tuple(sorts) => sorts[at],
            Sort::List(sort) | Sort::Set(sort) | Sort::Option(sort) | Sort::Map(_, sort) => *sort,
            _ => id,
        };
        match (sort, value) {
            (Sort::Any, _) => self.write_term(value, names),
            (_, Value::Unit | Value::Variant(VariantId::NONE, _)) => Json::Null,
            (_, Value::Duration(time)) => (*time as f64 / 1e9).into(),
            (_, Value::Variant(VariantId::SOME, only)) => self.write(inner(0), &only[0], names),
            (_, Value::Tuple(items) | Value::List(items) | Value::Set(items)) => {
                items.iter().enumerate().map(|(at, item)| self.write(inner(at), item, names)).collect()
            }
            (_, Value::Map(pairs)) => {
                let keys = if let Sort::Map(keys, _) = sort { *keys } else { id };
                let entry = |pair: &Value| {
                    let key = self.write(keys, pair.key(), names);
                    (
                        key.as_str().map_or_else(|| key.to_string(), String::from),
                        self.write(inner(1), &pair.parts()[1], names),
                    )
                };
                Json::Object(pairs.iter().map(entry).collect())
            }
            (Sort::Record(case), _) => self.write_fields(case, value, names).into(),
            (Sort::Enum(cases), Value::Variant(id, fields))
                if let Some(case) = cases.iter().find(|case| case.id == *id && !fields.is_empty()) =>
            {
                let named = self.write_fields(case, value, names);
                let fields = match (named.contains_key("1"), named.len()) {
                    (false, _) => named.into(),
                    (true, 1) => named["1"].clone(),
                    (true, _) => named.into_values().collect(),
                };
                Json::Object(Map::from_iter([(case.name.clone(), fields)]))
            }
            _ => names.json(value),
        }
    }

    pub fn write_fields(&self, case: &Case, value: &Value, names: &Names) -> Map<String, Json> {
        let fields = case.fields.iter().zip(value.parts());
        fields.map(|((name, sort), field)| (name.clone(), self.write(*sort, field, names))).collect()
    }
}
