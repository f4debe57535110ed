//! `wire`: which act a JSON message is, and where it has its fields.

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::kernel::Value;
use colloquy_model::meaning::wire::{Probe, Reading, Source, Wire};
use colloquy_model::meaning::{Calc, Operator};
use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use super::{Author, intern};
use crate::items::Item;

pub(super) const SOURCES: [(&str, Source); 6] = [
    ("request", Source::Request),
    ("http", Source::Http),
    ("sender", Source::Sender),
    ("receiver", Source::Receiver),
    ("role", Source::Role),
    ("closed", Source::Closed),
];

impl Author<'_, '_> {
    /// Whether the name, in a wire, is no constant.
    pub(super) fn is_wired(&self, node: &Node) -> bool {
        let is_constant = |name: &String| {
            let item = self.lowering.compiler.find_name(node.span().file, name);
            matches!(item, Ok(Some(Item::Const(_) | Item::Variant(..))))
                || matches!(&**name, "true" | "false")
        };
        self.wire_names.is_some() && node.simple_name().is_some_and(|name| !is_constant(&name))
    }

    /// Whether the name stands for nothing but a key of the message.
    pub(super) fn is_plain_key(&self, node: &Node) -> bool {
        let is_defined = |name: String| {
            SOURCES.iter().any(|(own, _)| *own == name)
                || self.wire_names.iter().any(|all| all.contains_key(&name))
        };
        self.is_wired(node) && !node.simple_name().is_some_and(is_defined)
    }

    fn path(&mut self, node: &Node) -> Option<Vec<String>> {
        let step = match node.kind() {
            Kind::Field => node.part(1).word().into(),
            Kind::Index => match self.value(&node.part(1))? {
                Value::Str(key) => key.to_string(),
                Value::Int(position @ 0..) => position.to_string(),
                _ => return self.error(&node.part(1), "expected a key or a position"),
            },
            _ => {
                let is_key = |name: &String| {
                    self.is_wired(node) && self.wire_names.iter().all(|all| !all.contains_key(name))
                };
                let key = node.simple_name().filter(is_key).map(|name| vec![name]);
                return key
                    .or_else(|| self.error(node, "expected a part of the message, such as `params.name`"));
            }
        };
        Some([self.path(&node.part(0))?, vec![step]].concat())
    }

    fn probe(&mut self, node: &Node, reading: Reading) -> Option<Calc> {
        let mut path = self.path(node)?;
        self.doubt_first_key(node, &path);
        let source = SOURCES.iter().find(|(name, _)| *name == path[0]).map(|(_, source)| *source);
        // With `this`, a key can be named that is also one of those words.
        if source.is_some() || path[0] == "this" {
            path.remove(0);
        }
        let (probe, all) = (
            Probe { source: source.unwrap_or(Source::Message), path, reading },
            &mut self.meaning.wiring.probes,
        );
        let position = all.iter().position(|own| *own == probe).unwrap_or(all.len());
        all.extend((position == all.len()).then_some(probe));
        Some(Calc::Variable(position))
    }

    /// A part of a message, a name that a wire has defined, or one of the wires' functions.
    pub(super) fn wired(&mut self, node: &Node) -> Option<Calc> {
        if let Some(known) = node.simple_name().and_then(|name| self.wire_names.as_ref()?.get(&name)) {
            return Some(known.clone());
        }
        if node.kind() != Kind::Call {
            return self.probe(node, Reading::Value);
        }
        match (&*node.part(0).text(), &node.listed(Kind::Args)[..]) {
            ("has", [part]) => self.probe(part, Reading::Presence),
            ("scoped", [part]) => self.probe(part, Reading::Scoped),
            ("either", [first, others @ ..]) => {
                let first = self.calc(first, &[])?;
                others.iter().try_fold(first, |left, other| {
                    Some(Calc::apply(Operator::Either, left, self.calc(other, &[])?))
                })
            }
            ("has" | "scoped" | "either", _) => self.error(node, "this takes a part of the message"),
            (name, _) => self
                .error(&node.part(0), unknown_name("function of wires", name, ["has", "scoped", "either"])),
        }
    }

    fn wire(&mut self, node: &Node) -> Option<Wire> {
        let (act, mut fields, mut expected) = (self.act(&node.part(0)), Vec::new(), Vec::new());
        let is_users = !self.lowering.compiler.sources[node.span().file.index()].is_standard();
        self.doubt_bare_keys(node);
        for field in node.listed(Kind::Args) {
            let (name, value) = match field.simple_name() {
                Some(name) => (name, field),
                None if field.kind() == Kind::Labelled => (field.part(0).word().into(), field.part(1)),
                None => return self.error(&field, "name the field, as in `tool: params.name`"),
            };
            let calc = self.calc(&value, &[])?;
            if let (Calc::Variable(probe), true) = (&calc, is_users) {
                expected.push((*probe, value.text().to_string()));
            }
            fields.push((intern(&mut self.meaning.fields, &name), calc));
        }
        let declared = self.meaning.actions.iter().filter(|own| own.act == act).flat_map(|own| &own.fields);
        if let Some(&lacking) = declared.into_iter().find(|field| fields.iter().all(|(own, _)| own != *field))
        {
            return self.error(
                &node.part(0),
                format!("this gives no `{}`, which its action has", self.meaning.fields[lacking]),
            );
        }
        let [guard, until] = [Kind::Guard, Kind::Deadline]
            .map(|kind| node.inside(kind).map_or(Some(None), |written| self.calc(&written, &[]).map(Some)));
        Some(Wire { act, fields, guard: guard?, until: until?, expected, is_users })
    }

    pub(super) fn wires(&mut self, layers: &[Vec<Node>]) {
        self.wire_names = Some(IndexMap::new());
        for statements in layers {
            let mut layer = Vec::new();
            for node in statements.iter().filter(|own| own.kind() == Kind::Wire) {
                match node.inside(Kind::Initial) {
                    Some(value) => {
                        let defined = self.calc(&value, &[]).map(|calc| (node.part(0).word().into(), calc));
                        self.wire_names.get_or_insert_default().extend(defined);
                    }
                    None => layer.extend(self.wire(node)),
                }
            }
            self.meaning.wiring.layers.extend((!layer.is_empty()).then_some(layer));
        }
        self.meaning.wiring.conversation =
            self.wire_names.take().and_then(|mut all| all.swap_remove("conversation"));
    }

    /// The fields that wires give the act. `None` if none gives it.
    pub(super) fn wired_fields(&self, act: usize) -> Option<Vec<&str>> {
        let wires =
            Vec::from_iter(self.meaning.wiring.layers.iter().flatten().filter(|wire| wire.act == act));
        let fields =
            wires.iter().flat_map(|wire| &wire.fields).map(|(field, _)| self.meaning.fields[*field].as_str());
        (!wires.is_empty()).then(|| fields.collect())
    }
}
