//! The values that `check` tries where a role is free to choose.

use colloquy_model::kernel::{Shape, Value, VariantId};
use colloquy_model::protocol::VarId;
use colloquy_syntax::{Kind, Literal, Node, literal};

use super::Lowering;
use super::meaning::is_declaration;
use crate::items::Item;
use crate::types::{Head, Ty};

pub const MAX_VALUES: usize = 10_000;

/// Of a constant that is a collection.
const MOST_PARTS_TRIED: usize = 10;

fn message_of(field: &Node) -> Option<Node> {
    field.parent()?.parent().filter(|own| own.kind() == Kind::Message)
}

impl Lowering<'_> {
    /// The rules, actions and properties, and the parts of each.
    fn meaning_parts(&self) -> impl Iterator<Item = Node> {
        let statements = self.texts.iter().flat_map(|text| text.listed(Kind::Block));
        statements
            .filter(|own| is_declaration(own) || own.kind() == Kind::Property)
            .flat_map(|own| own.descendants())
    }

    /// The protocol's literals, and what the constants that it names hold. The size of a set is no value of a field.
    fn mentioned(&mut self) -> Vec<Value> {
        let literals =
            self.texts.iter().flat_map(Node::descendants).filter(|node| node.kind() == Kind::Literal);
        let mut values = Vec::from_iter(literals.filter_map(|node| {
            let is_negative = node.parent().is_some_and(|own| own.kind() == Kind::Unary && own.word() == "-");
            match literal(node.word()).ok()? {
                Literal::Text(text) => Some(Value::text(text)),
                Literal::Int(number) => Some(Value::Int(if is_negative { -number } else { number })),
                Literal::Float(number) => {
                    Some(Value::Float(if is_negative { -number } else { number }.into()))
                }
                Literal::Nanoseconds(time) => Some(Value::Duration(time)),
            }
        }));
        let is_size =
            |own: &Node| std::iter::successors(own.parent(), Node::parent).any(|up| up.kind() == Kind::Size);
        for path in Vec::from_iter(self.texts.iter().flat_map(Node::descendants)) {
            if let Some(name) = path.simple_name().filter(|name| self.lookup(name).is_none())
                && matches!(self.compiler.find_name(path.span().file, &name), Ok(Some(Item::Const(_))))
                && !is_size(&path)
                && let Some(value) = self.expression(&path, None).and_then(|own| own.constant().cloned())
            {
                values.extend(value.parts().iter().take(MOST_PARTS_TRIED).cloned());
                values.push(value);
            }
        }
        values
    }

    /// The mentioned values of this kind, and their neighbours.
    fn literals(&mut self, like: &Value) -> Vec<Value> {
        let around = |number: f64| [-1.0, 0.0, 1.0].map(|step| Value::Float((number + step).into())).into();
        let near = |value: Value| match (&value, like) {
            (Value::Str(_), Value::Str(_)) => vec![value],
            (Value::Int(number), Value::Int(_)) => {
                [-1, 0, 1].map(|step| Value::Int(number.saturating_add(step))).into()
            }
            (Value::Float(number), Value::Int(_)) => {
                [number.ceil() - 1.0, number.round(), number.floor() + 1.0]
                    .map(|own| Value::Int(own as i64))
                    .into()
            }
            (Value::Int(number), Value::Float(_)) => around(*number as f64),
            (Value::Float(number), Value::Float(_)) => around(**number),
            (Value::Duration(time), Value::Duration(_)) => {
                [-1_000_000, 0, 1_000_000].map(|step| Value::Duration(time.saturating_add(step))).into()
            }
            _ => Vec::new(),
        };
        self.mentioned().into_iter().flat_map(near).collect()
    }

    /// Unless `varied`, one value stands for all of an endless type.
    fn samples(&mut self, ty: &Ty, varied: bool, depth: usize) -> Vec<Value> {
        if let Some(all) = self.compiler.domain(ty).filter(|all| varied || depth == 0 || all.len() == 1) {
            return all;
        }
        let mut product = |fields: &[Ty]| {
            fields.iter().fold(vec![Vec::new()], |rows: Vec<Vec<Value>>, field| {
                let values = if depth < 3 { self.samples(field, varied, depth + 1) } else { Vec::new() };
                let longer = rows.iter().flat_map(|row| {
                    values.iter().map(move |value| [&row[..], std::slice::from_ref(value)].concat())
                });
                longer.take(MAX_VALUES + 1).collect()
            })
        };
        let mut collections = |make: fn(Vec<Value>) -> Value| -> Vec<Value> {
            let singles = product(ty.parts()).into_iter().map(|element| vec![Value::tuple(element)]);
            [Vec::new()].into_iter().chain(singles).map(make).collect()
        };
        let mut values = match ty {
            Ty::Bool => vec![Value::Bool(false)],
            Ty::Range(low, high) => (*low..=*high).take(MAX_VALUES + 1).map(Value::Int).collect(),
            Ty::Int => [0, 1, 2].map(Value::Int).into(),
            Ty::Float => [0.0, 0.5, 1.0].map(|number| Value::Float(number.into())).into(),
            Ty::Duration => [1_000_000_000, 60_000_000_000].map(Value::Duration).into(),
            Ty::Str | Ty::Term => ["a", "b"].map(Value::text).into(),
            Ty::Compound(Head::List, _) => collections(|items| Value::List(items.into_iter().collect())),
            Ty::Compound(Head::Map, _) => collections(|pairs| Value::Map(pairs.into_iter().collect())),
            Ty::Compound(Head::Set, _) => collections(Value::set),
            Ty::Compound(Head::Tuple, fields) => product(fields).into_iter().map(Value::tuple).collect(),
            Ty::Compound(Head::Data(data), arguments) => {
                let ids = self.compiler.items.data[*data].variants.clone();
                let variants = self.compiler.variants(*data, arguments).into_iter().zip(ids);
                let of_variant = |(fields, id): (Vec<Ty>, u32)| {
                    let rows = self.samples(&Ty::of(Head::Tuple, fields.clone()), varied, depth.max(1));
                    let parts = move |row: Value| match fields.len() {
                        0 => Vec::new(),
                        1 => vec![row],
                        _ => row.parts().to_vec(),
                    };
                    rows.into_iter()
                        .map(move |row| Value::Variant(VariantId(id), parts(row).into_iter().collect()))
                };
                variants.flat_map(of_variant).collect()
            }
            _ => Vec::new(),
        };
        match values.first().filter(|_| varied && !matches!(ty, Ty::Range(..))) {
            Some(first) => values.extend(self.literals(first)),
            None if varied => {}
            None => values.truncate(1),
        }
        Value::set(values).parts().to_vec()
    }

    /// The variable for `name: Type`, which may say `in check { ... }`.
    pub(super) fn chosen(&mut self, node: &Node) -> Option<(VarId, Ty)> {
        let (var, ty, assumed) = self.sampled(node)?;
        assumed.into_iter().for_each(|text| self.assume("values", text));
        Some((var, ty))
    }

    /// As `chosen`, but the caller is to report what is assumed of its values.
    pub(super) fn sampled(&mut self, node: &Node) -> Option<(VarId, Ty, Option<String>)> {
        let (name, ty) = (node.part(0), self.type_of(&node.part(1))?);
        let domain = match node.inside(Kind::InCheck) {
            Some(stated) => {
                let found = self.expression(&stated, None)?.ty;
                let head = if found.head() == Some(Head::List) { Head::List } else { Head::Set };
                self.constant(&stated, &Ty::of(head, [ty.clone()]))?.parts().to_vec()
            }
            None => {
                let is_it = |path: Node| path.simple_name().as_deref() == Some(name.word());
                let is_used = self.frame.node.descendants().chain(self.meaning_parts()).any(is_it);
                // A receiver can tell values apart without naming them, by comparing.
                let is_compared =
                    node.kind() == Kind::Typed && (self.is_compared(node) || self.is_judged(node));
                self.samples(&ty, is_used || is_compared || self.has_separate_ends, 0)
            }
        };
        if domain.is_empty() || domain.len() > MAX_VALUES {
            let message =
                format!("`check` needs between 1 and {MAX_VALUES} values of `{}` to try", name.word());
            return self.fail(node, message, "list them, as in `amount: Int in check {1, 2}`");
        }
        let is_whole = self.compiler.domain(&ty).is_some_and(|all| all.len() == domain.len());
        let assumed = (!is_whole && (domain.len() > 1 || node.child(Kind::InCheck).is_some())).then(|| {
            let names = colloquy_model::kernel::Names::plain(&self.compiler.model);
            let shown: Vec<String> = domain.iter().map(|value| names.show(value)).collect();
            format!(
                "`{}` is {}{}",
                name.word(),
                if shown.len() > 1 { "one of " } else { "" },
                shown.join(", ")
            )
        });
        let (var, shape) = (self.variable(name.word(), Value::Unit), self.shape(&ty));
        let variable = &mut self.made.protocol[var];
        (variable.domain, variable.is_open) = (domain, !is_whole);
        variable.shape = shape;
        Some((var, ty, assumed))
    }

    pub(super) fn shape(&mut self, ty: &Ty) -> Shape {
        self.compiler.shape(&Ty::Term, ty, &mut Vec::new()).unwrap_or(Shape::Any)
    }

    /// Whether the meaning may look at this field of a message by a label or by its position.
    pub(super) fn is_judged(&self, field: &Node) -> bool {
        let Some(message) = message_of(field) else { return false };
        let name_of = |own: &Node| match own.kind() {
            Kind::Typed | Kind::Labelled | Kind::Key => Some(own.part(0).word().to_owned()),
            _ => own.simple_name(),
        };
        let (acts, names) = (
            self.acts_named(&message.part(2)),
            Vec::from_iter(message.listed(Kind::Args).iter().map(name_of)),
        );
        let is_act = |own: Node| acts.contains(&own.simple_name().unwrap_or_else(|| own.word().into()));
        let mut mentions =
            self.meaning_parts().filter(|own| own.span() != message.span() && own.children().any(is_act));
        mentions.any(|mention| {
            let goes_by_names = matches!(mention.kind(), Kind::Event | Kind::Message);
            let is_another = |own: &Node| {
                let name = name_of(own).filter(|_| goes_by_names);
                own.is_keyword("_") || name.is_some() && name != name_of(field) && names.contains(&name)
            };
            !mention.listed(Kind::Args).iter().all(is_another)
        })
    }

    /// Whether another message of the same name allows other values in this field's position.
    fn is_compared(&self, field: &Node) -> bool {
        let Some(message) = message_of(field) else { return false };
        let position = message.listed(Kind::Args).iter().position(|own| own.span() == field.span());
        let parameters = Vec::from_iter(self.texts.iter().flat_map(|own| own.listed(Kind::Generics)));
        let may_be_any = |own: &Node| {
            parameters.iter().any(|it| it.kind() == Kind::ActParam && it.part(0).word() == own.part(2).word())
        };
        let others = self.texts.iter().flat_map(Node::descendants).filter(|own| {
            own.kind() == Kind::Message
                && own.span() != message.span()
                && (own.part(2).word() == message.part(2).word() || may_be_any(own) || may_be_any(&message))
        });
        let mut in_flow = others.filter(|own| own.parent().is_none_or(|it| it.kind() != Kind::Action));
        in_flow.any(|other| {
            let is_alike =
                |own: &Node| own.kind() == Kind::Typed && own.part(1).text() == field.part(1).text();
            let fields = other.listed(Kind::Args);
            position
                .and_then(|at| fields.get(at))
                .is_some_and(|own| !is_alike(own) || other.child(Kind::Guard).is_some())
        })
    }
}
