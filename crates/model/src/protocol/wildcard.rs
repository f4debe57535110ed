//! Acts whose fields no role looks at, so that a long run need not remember an answer for each content.
//!
//! A role can at most keep such a field, and compare it with a later message. If it takes two different contents to
//! the same position, it has done neither, and so it takes any content there.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Message, Operand, Protocol, Script, VarId, Variable, Work};
use crate::kernel::{Shape, Value, VariantId};

#[derive(PartialEq)]
pub struct Wildcard {
    shapes: Vec<Shape>,
    /// They differ in every field.
    pub samples: [Value; 2],
    /// Its fields are unbound.
    pub any: Value,
}

pub struct Wildcards(FxHashMap<VariantId, Wildcard>);

/// The names that the sender may give any value of their types, if the receiver just takes them.
fn free_fields<'p>(
    protocol: &'p Protocol,
    message: &Message,
    examined: &FxHashSet<VarId>,
) -> Option<Vec<&'p Variable>> {
    let is_taken = |work: &Work| match work {
        Work::Learn(Some(name)) => !examined.contains(&name.var),
        work => !matches!(work, Work::Say(_) | Work::Choose(..)),
    };
    message.receive.work.iter().all(is_taken).then_some(())?;
    let free = |work: &Work| match work {
        Work::Choose(name, None) | Work::Say(Operand::Name(name)) if !examined.contains(&name.var) => {
            Some(&protocol[name.var]).filter(|own| own.is_open && own.domain.len() > 1)
        }
        _ => None,
    };
    message
        .send
        .work
        .iter()
        .filter(|work| matches!(work, Work::Choose(..) | Work::Say(_)))
        .map(free)
        .collect()
}

impl Wildcard {
    fn new(variant: VariantId, fields: Vec<&Variable>) -> Self {
        let content = |value: &dyn Fn(&Variable) -> Value| {
            Value::Variant(variant, fields.iter().map(|own| value(own)).collect())
        };
        Self {
            shapes: fields.iter().map(|own| own.shape.clone()).collect(),
            samples: [0, 1].map(|at| content(&|own| own.domain[at].clone())),
            any: content(&|_| Value::Unbound),
        }
    }
}

impl Wildcards {
    pub fn of(scripts: &[Script]) -> Self {
        let mut found = FxHashMap::<VariantId, Option<Wildcard>>::default();
        for Script { protocol, acts } in scripts {
            let (examined, mut messages) = (protocol.names_read(false), Vec::new());
            protocol
                .flows()
                .for_each(|flow| protocol.walk(flow, &mut |part| messages.extend(part.message(protocol))));
            let is_global = protocol.roles.iter().all(|role| role.machine.is_none());
            for (act, _, variant) in acts.iter().filter(|(_, fields, _)| *fields > 0) {
                for message in messages.iter().filter(|message| message.send.event.act == *act) {
                    let fields = || free_fields(protocol, message, &examined).filter(|_| is_global);
                    let own = || fields().map(|fields| Wildcard::new(*variant, fields));
                    found.entry(*variant).or_insert_with(own).take_if(|known| own().as_ref() != Some(known));
                }
                if !is_global {
                    found.insert(*variant, None);
                }
            }
        }
        Self(found.into_iter().filter_map(|(variant, own)| Some((variant, own?))).collect())
    }

    pub fn fitting(&self, content: &Value) -> Option<&Wildcard> {
        let Value::Variant(variant, fields) = content else { return None };
        let admits = |(shape, field): (&Shape, &Value)| *field == Value::Unbound || shape.admits(field);
        self.0
            .get(variant)
            .filter(|own| own.shapes.len() == fields.len() && own.shapes.iter().zip(&fields[..]).all(admits))
    }
}
