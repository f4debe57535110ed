//! The messages of the flow. Two of one act may name a field differently, and the meaning finds fields by name.

use colloquy_model::diagnostic::Diagnostic;
use colloquy_model::protocol::{Flow, RoleId, SiteId};
use colloquy_syntax::Node;

use super::{Author, intern};

pub struct Shape {
    act: usize,
    roles: [RoleId; 2],
    fields: Vec<usize>,
    site: SiteId,
}

/// How the meaning says which field it wants.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Position,
    OwnName,
    Label,
    /// An action has no effect without all its fields.
    Needed,
}

impl Author<'_, '_> {
    pub(super) fn list_flow(&mut self) {
        let (protocol, meaning) = (&self.lowering.made.protocol, &mut self.meaning);
        let mut only_heard = Vec::new();
        let machines = protocol
            .roles
            .iter()
            .enumerate()
            .filter_map(|(at, role)| Some((Some(at), role.machine.as_ref()?)));
        for (owner, flow) in protocol.flow.iter().map(|flow| (None, flow)).chain(machines) {
            protocol.walk(flow, &mut |part: &Flow| {
                let Some(message) = part.message(protocol) else { return };
                let (site, roles) = (message.send.site, [message.from().role, message.to().role]);
                let fields =
                    protocol[site].fields.iter().map(|name| intern(&mut meaning.fields, name)).collect();
                let act = intern(&mut meaning.acts, &protocol[message.send.event.act]);
                meaning.routes.extend((!meaning.routes.contains(&(act, roles))).then_some((act, roles)));
                // A message has the names that its sender gives it.
                let is_sent = owner.is_none_or(|own| own == roles[0].index());
                if is_sent { &mut self.shapes } else { &mut only_heard }.push(Shape {
                    act,
                    roles,
                    fields,
                    site,
                });
            });
        }
        for said in &self.lowering.utterances {
            let act = meaning.acts.iter().position(|own| *own == said.name);
            let place = |name: &String| act.zip(meaning.fields.iter().position(|own| own == name));
            let typed = said.fields.iter().zip(&said.types);
            self.field_types.extend(typed.filter_map(|(name, ty)| Some((place(name)?, ty.clone()))));
        }
        for shape in self.shapes.iter().chain(&only_heard) {
            self.signatures.entry(shape.act).or_insert_with(|| shape.fields.clone());
        }
    }

    /// Of any message of the act.
    pub(super) fn declared_fields(&self, act: usize) -> impl Iterator<Item = usize> {
        let shapes = self.shapes.iter().filter(move |own| own.act == act).map(|own| &own.fields);
        self.signatures.get(&act).into_iter().chain(shapes).flatten().copied()
    }

    /// A receiver goes by the places of the values, so it could not tell which of two such messages it has.
    pub(super) fn check_places(&mut self, node: &Node, act: usize, roles: [RoleId; 2], field: usize) {
        let place = |shape: &Shape| shape.fields.iter().position(|own| *own == field);
        let shapes =
            || self.shapes.iter().filter(|own| (own.act, own.roles) == (act, roles) && place(own).is_some());
        let differ =
            |one: &Shape, other: &Shape| one.fields.len() == other.fields.len() && place(one) != place(other);
        let pair = shapes().find_map(|one| Some([one, shapes().find(|other| differ(one, other))?]));
        if let Some([one, other]) =
            pair.map(|pair| pair.map(|own| &self.lowering.made.protocol[own.site].text))
        {
            let message =
                format!("`{}` has one place in `{one}` and another in `{other}`", self.meaning.fields[field]);
            let error =
                Diagnostic::error(node.span(), message).help("write the fields in one order".to_string());
            self.lowering.compiler.diagnostics.push(error);
        }
    }

    /// Reports a message that has this field under another name or none, and would be passed over.
    pub(super) fn check_shapes(
        &mut self,
        node: &Node,
        (act, roles): (usize, [Option<RoleId>; 2]),
        field: usize,
        access: Access,
    ) {
        let shapes = || self.shapes.iter().filter(|own| own.act == act);
        let Some(position) = shapes().find_map(|own| own.fields.iter().position(|own| *own == field)) else {
            return;
        };
        let fits = |shape: &&Shape| {
            roles.iter().zip(shape.roles).all(|(wanted, own)| wanted.is_none_or(|it| it == own))
        };
        let names = &self.meaning.fields;
        let is_unnamed = |field: usize| names[field].parse::<u32>().is_ok();
        let found = shapes().filter(fits).filter(|own| !own.fields.contains(&field)).filter_map(|shape| {
            let other = *shape.fields.get(position).or((access == Access::Needed).then_some(&field))?;
            let is_error = matches!(access, Access::Position | Access::Needed) || is_unnamed(other);
            let report = if is_error { Diagnostic::error } else { Diagnostic::warning };
            let written = &self.lowering.made.protocol[shape.site].text;
            let message =
                format!("this would pass over `{written}`, where no field is called `{}`", names[field]);
            let name = &names[if is_unnamed(field) { other } else { field }];
            let help = format!("give the field one name in all those messages, as in `{name} = ...`");
            (is_error || access == Access::OwnName).then(|| report(node.span(), message).help(help))
        });
        self.lowering.compiler.diagnostics.extend(found.max_by_key(Diagnostic::is_error));
    }
}
