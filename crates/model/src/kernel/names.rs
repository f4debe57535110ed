//! Shows instances, values and steps in the modeller's words.
//!
//! An instance is called what the system calls it, or else by its net and its position in the order of
//! creation. A run therefore reads the same whichever identifiers it was found with.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde_json::{Map, Value as Json};

use super::{Cell, Instance, Marking, Model, NetId, PlaceKind, Step, Value};

#[derive(Clone)]
pub struct Names<'a> {
    model: &'a Model,
    names: FxHashMap<Instance, String>,
    created: FxHashMap<NetId, u64>,
}

type Fixed<'a> = &'a dyn Fn(&Cell) -> Option<Value>;

/// 0 unless a run has created it.
fn serial(instance: &Instance) -> u64 {
    instance.number() >> Instance::ADDRESS_BITS
}

/// Of durations, in nanoseconds, the longest first.
pub const UNITS: [(&str, i64); 5] = [
    ("d", 86_400_000_000_000),
    ("h", 3_600_000_000_000),
    ("min", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
];

pub(crate) fn duration_text(time: i64) -> String {
    match UNITS.iter().find(|(_, scale)| time % scale == 0) {
        _ if time == 0 => "0s".into(),
        Some((unit, scale)) => format!("{}{unit}", time / scale),
        None => format!("{}ms", time as f64 / 1e6),
    }
}

impl<'a> Names<'a> {
    /// Calls every instance by the name of its net.
    pub fn plain(model: &'a Model) -> Self {
        Self { model, names: FxHashMap::default(), created: FxHashMap::default() }
    }

    pub fn new(model: &'a Model, initial: &Marking) -> Self {
        let instances: Vec<Instance> = initial.instances().cloned().collect();
        Self::of(model, &instances, &|cell| initial.value(cell).cloned())
    }

    /// `fixed` gives the value of a cell that never changes.
    pub fn of(model: &'a Model, initial: &[Instance], fixed: Fixed) -> Self {
        let (mut names, root) = (Self::plain(model), model.root());
        names.names.reserve(initial.len());
        names.names.insert(root.clone(), model[model.system].name.clone());
        for place in model[model.system].places.iter().filter(|place| model[**place].kind == PlaceKind::Fixed)
        {
            names.adopt(&fixed(&root.cell(*place)).unwrap_or_default(), model[*place].name.clone());
        }
        for instance in initial.iter().filter(|instance| model[instance.net()].is_agent) {
            if !names.names.contains_key(instance) {
                names.introduce(instance);
            }
            names.adopt_parts(fixed, instance);
        }
        for instance in initial {
            if !names.names.contains_key(instance) {
                names.introduce(instance);
            }
        }
        names
    }

    /// The objects that an agent keeps for life, such as its planner, are called after it.
    fn adopt_parts(&mut self, fixed: Fixed, owner: &Instance) {
        let model = self.model;
        for place in model[owner.net()].places.iter().filter(|place| model[**place].kind == PlaceKind::Fixed)
        {
            if let Some(Value::Ref(part)) = &fixed(&owner.cell(*place))
                && !model[part.net()].is_agent
                && !self.names.contains_key(part)
            {
                self.names.insert(part.clone(), format!("{}.{}", self.instance(owner), model[*place].name));
                self.adopt_parts(fixed, part);
            }
        }
    }

    fn adopt(&mut self, value: &Value, name: String) {
        match value {
            Value::Ref(instance) => _ = self.names.entry(instance.clone()).or_insert(name),
            Value::List(items) | Value::Set(items) if value.has_refs() => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.adopt(item, format!("{name}[{index}]")));
            }
            _ => {}
        }
    }

    /// Names an instance that has just been created.
    pub fn introduce(&mut self, instance: &Instance) {
        let count = self.created.entry(instance.net()).or_default();
        *count += 1;
        self.names.insert(instance.clone(), format!("{}#{count}", self.model[instance.net()].name));
    }

    /// How many instances of the net have been numbered.
    pub fn introduced(&self, net: NetId) -> u64 {
        self.created.get(&net).copied().unwrap_or(0)
    }

    /// What an instance is called once the step, which may create it, has been taken.
    pub fn after(&self, step: &Step, instance: &Instance) -> String {
        let (net, mut created) = (instance.net(), step.created());
        let earlier = created.by_ref().filter(|other| other.net() == net).position(|other| other == instance);
        let number = |earlier| self.created.get(&net).unwrap_or(&0) + 1 + earlier as u64;
        earlier.filter(|_| serial(instance) == 0).map_or_else(
            || self.instance(instance).into(),
            |earlier| format!("{}#{}", self.model[net].name, number(earlier)),
        )
    }

    pub fn rename(&mut self, instance: &Instance, name: &str) {
        self.names.insert(instance.clone(), name.into());
    }

    pub fn forget(&mut self, instance: &Instance) {
        self.names.remove(instance);
    }

    pub fn instance(&self, instance: &Instance) -> Cow<'_, str> {
        let net = &self.model[instance.net()].name;
        match (self.names.get(instance), serial(instance)) {
            (Some(name), _) => name.into(),
            (None, 0) => net.into(),
            (None, serial) => format!("{net}#{serial}").into(),
        }
    }

    /// The system's own places go by their bare names.
    pub fn cell(&self, cell: &Cell) -> String {
        let place = &self.model[cell.place].name;
        if cell.owner == self.model.root() {
            place.clone()
        } else {
            format!("{}.{place}", self.instance(&cell.owner))
        }
    }

    /// A value as it would be written in a model.
    pub fn show(&self, value: &Value) -> String {
        self.show_among(value, &[])
    }

    /// The `fresh` instances go by the names of their nets.
    fn show_among(&self, value: &Value, fresh: &[&Instance]) -> String {
        let show = |part: &Value| self.show_among(part, fresh);
        let listed = |show: &dyn Fn(&Value) -> String| {
            let mut parts: Vec<String> = value.parts().iter().map(show).collect();
            if value.has_refs() && matches!(value, Value::Set(_) | Value::Map(_)) {
                parts.sort();
            }
            parts.join(", ")
        };
        let parts = || listed(&show);
        match value {
            Value::Unbound => "_".into(),
            Value::Unit | Value::Tuple(_) => format!("({})", parts()),
            Value::Bool(holds) => holds.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{:?}", number.0),
            Value::Duration(time) => duration_text(*time),
            Value::Str(text) => Json::from(text.as_str()).to_string(),
            Value::List(_) => format!("[{}]", parts()),
            Value::Set(_) => format!("{{{}}}", parts()),
            Value::Map(pairs) if pairs.is_empty() => "{:}".into(),
            Value::Map(_) => {
                format!(
                    "{{{}}}",
                    listed(&|pair| format!("{}: {}", show(&pair.parts()[0]), show(&pair.parts()[1])))
                )
            }
            Value::Variant(id, fields) if let Some(texts) = self.model.notations.get(id) => {
                let each = texts[1..].iter().zip(fields.iter()).map(|(text, field)| show(field) + text);
                texts[0].to_owned() + &each.collect::<String>()
            }
            Value::Variant(id, fields) if fields.is_empty() => self.model[*id].name.clone(),
            Value::Variant(id, _) => format!("{}({})", self.model[*id].name, parts()),
            Value::Ref(instance) if fresh.contains(&instance) => self.model[instance.net()].name.clone(),
            Value::Ref(instance) => self.instance(instance).into(),
        }
    }

    /// Equal for two values, also of two compilations of a file, only if they are alike in all but unnamed objects.
    pub fn signature(&self, value: &Value) -> String {
        let mut parts: Vec<String> = value.parts().iter().map(|part| self.signature(part)).collect();
        let head = match value {
            Value::Variant(id, _) => format!("{}.{}", self.model[*id].family, self.model[*id].name),
            Value::Tuple(_) => "tuple".into(),
            Value::List(_) => "list".into(),
            Value::Set(_) | Value::Map(_) => {
                parts.sort();
                if matches!(value, Value::Set(_)) { "set" } else { "map" }.into()
            }
            Value::Ref(instance) => return format!("@{:?}", self.instance(instance)),
            _ => return self.show(value),
        };
        format!("{head:?}({})", parts.join(","))
    }

    pub fn is_named(&self, instance: &Instance) -> bool {
        self.names.contains_key(instance)
    }

    /// Like `show`, but a text has no quotes.
    pub fn text(&self, value: &Value) -> String {
        if let Value::Str(text) = value { text.to_string() } else { self.show(value) }
    }

    /// A field of a message.
    pub fn json(&self, value: &Value) -> Json {
        match value {
            Value::Bool(holds) => (*holds).into(),
            Value::Int(number) => (*number).into(),
            Value::Float(number) => number.0.into(),
            _ => self.text(value).into(),
        }
    }

    /// What a place holds: a count of plain tokens, a variable's value, or a list.
    pub fn contents(&self, kind: PlaceKind, tokens: &[(Value, u64)]) -> String {
        let entry = |(token, copies): &(Value, u64)| match copies {
            1 => self.show(token),
            _ => format!("{} * {copies}", self.show(token)),
        };
        match (kind, tokens) {
            (PlaceKind::Var | PlaceKind::Fixed, [(value, _)]) => self.show(value),
            (_, []) => "empty".into(),
            (_, [(Value::Unit, copies)]) => copies.to_string(),
            _ => format!("[{}]", tokens.iter().map(entry).collect::<Vec<_>>().join(", ")),
        }
    }

    /// A step's choices. A name that is bound again, as in a loop or a second port, is numbered.
    pub fn binding(&self, step: &Step) -> Map<String, Json> {
        let (mut binding, mut seen) = (Map::new(), FxHashMap::<&str, u32>::default());
        let fresh: Vec<&Instance> = step.created().collect();
        for (name, value) in &step.binding {
            let times = seen.entry(name).and_modify(|times| *times += 1).or_insert(1);
            let json = match value {
                Value::Bool(holds) => (*holds).into(),
                Value::Int(number) => (*number).into(),
                _ => self.show_among(value, &fresh).into(),
            };
            binding.insert(if *times == 1 { name.to_string() } else { format!("{name}#{times}") }, json);
        }
        binding
    }
}
