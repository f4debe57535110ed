//! What a send tells of a choice that its sender has made unseen.
//!
//! A role picks the content of a message to a set in a step of its own. One who follows it from outside would take that to be
//! any value, which passes every guard and equals whatever is said later.

use rustc_hash::FxHashMap;

use super::{ActId, Event, Flow, Kind, Message, Operand, Protocol, SiteId, VarId, Work};
use crate::kernel::Value;

/// An act, its number of fields, and one of those.
type Field = (ActId, usize, usize);

/// For each step that chooses, and each value that it chooses, the fields that show that.
pub struct Foresight(FxHashMap<SiteId, Vec<Vec<Field>>>);

fn fields(message: &Message) -> Vec<(Field, Option<VarId>)> {
    let content =
        Vec::from_iter(message.send.work.iter().filter(|own| matches!(own, Work::Choose(..) | Work::Say(_))));
    let said = |work: &Work| if let Work::Say(Operand::Name(name)) = work { Some(name.var) } else { None };
    content
        .iter()
        .enumerate()
        .map(|(at, own)| ((message.send.event.act, content.len(), at), said(own)))
        .collect()
}

impl Foresight {
    pub fn of(protocol: &Protocol) -> Self {
        let (mut said, mut steps) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        let mut visit = |part| {
            for message in Flow::message(part, protocol).into_iter() {
                said.entry(message.from().role).or_default().extend(fields(message));
            }
            steps.extend(if let Flow::Local(action) = part { Some(action) } else { None });
        };
        protocol.flows().for_each(|flow| protocol.walk(flow, &mut visit));
        let shown = steps.into_iter().filter_map(|step| {
            let said = said.get(&step.event.who.role)?;
            // A choice that is not made for a message may be followed by another with the same act.
            let is_sure = |field: &Field, var| {
                protocol[step.site].is_for_message
                    || said.iter().all(|own| own.0 != *field || own.1 == Some(var))
            };
            let showing = |var| {
                let fields = said.iter().filter(|(field, own)| *own == Some(var) && is_sure(field, var));
                fields.map(|(field, _)| *field).collect()
            };
            let chosen = step
                .work
                .iter()
                .filter_map(|own| if let Work::Choose(name, _) = own { Some(name.var) } else { None });
            Some((step.site, Vec::from_iter(chosen.map(showing)))).filter(|(_, all)| !all.is_empty())
        });
        Self(shown.collect())
    }

    /// The step with the values that the send shows, if it shows any that were not known.
    pub fn completed(
        &self,
        step: &Event,
        sites: &[SiteId],
        (act, content): (ActId, &[Value]),
    ) -> Option<Event> {
        let [site] = sites else { return None };
        let mut whole =
            (step.kind == Kind::Local && step.content.contains(&Value::Unbound)).then(|| step.clone())?;
        for (value, fields) in whole.content.iter_mut().zip(self.0.get(site)?) {
            let field = fields.iter().find(|own| (own.0, own.1) == (act, content.len()));
            if let Some((.., at)) = field.filter(|_| *value == Value::Unbound) {
                *value = content[*at].clone();
            }
        }
        (whole != *step).then_some(whole)
    }
}
