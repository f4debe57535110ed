//! What a send tells of a choice that its sender has made unseen.
//!
//! A role picks the content of a message to a set in a step of its own. One who follows it from outside would take that to be
//! any value, which passes every guard and equals whatever is said later. So such a step waits for the send that shows it.

use rustc_hash::FxHashMap;

use super::term::Node;
use super::{ActId, Event, Flow, Kind, Operand, Protocol, SiteId, Term, Terms, VarId, Work};
use crate::kernel::Value;

/// For each value in a step's content, the name that a local step chooses or that a send says.
pub struct Foresight(FxHashMap<SiteId, Vec<Option<VarId>>>);

/// A step of a role's own, and the terms before and after it.
pub struct Unseen<'s> {
    pub event: &'s Event,
    pub sites: &'s [SiteId],
    pub terms: [Term; 2],
}

impl Foresight {
    pub fn of(protocol: &Protocol) -> Self {
        let mut names = FxHashMap::default();
        let mut visit = |part: &Flow| {
            for action in part.actions(protocol).into_iter().filter(|own| own.event.kind != Kind::Receive) {
                let name = |work: &Work| match work {
                    Work::Choose(name, _) | Work::Say(Operand::Name(name)) => Some(Some(name.var)),
                    Work::Say(_) => Some(None),
                    _ => None,
                };
                names.insert(action.site, action.work.iter().filter_map(name).collect());
            }
        };
        protocol.flows().for_each(|flow| protocol.walk(flow, &mut visit));
        Self(names)
    }

    /// What to take in place of the step, if what comes next is this send, in any of its readings, or else no send.
    /// `None` leaves the step as it is.
    pub fn in_place_of(
        &self,
        terms: &mut Terms,
        step: Unseen,
        send: Option<(ActId, &[Vec<Value>])>,
    ) -> Option<Vec<Event>> {
        let ([site], true) = (step.sites, step.event.content.contains(&Value::Unbound)) else { return None };
        let chosen = self.0.get(site)?;
        let [before, after] =
            step.terms.map(|term| terms.outlook_of(term, step.event.who, &|_| false).reached);
        let (mut events, mut is_shown) = (Vec::new(), false);
        for reached in after.into_iter().filter(|own| !before.contains(own)) {
            let Node::Action(action) = &*terms.node(reached) else { continue };
            let said = self.0.get(&action.site).filter(|_| action.event.kind == Kind::Send);
            let fields = Vec::from_iter(chosen.iter().map(|name| said?.iter().position(|own| own == name)));
            if fields.iter().all(Option::is_none) {
                events.push(step.event.clone());
                continue;
            }
            is_shown = true;
            let readings = send.iter().filter(|(act, _)| *act == action.event.act).flat_map(|(_, all)| *all);
            for content in readings.filter(|own| Some(own.len()) == said.map(Vec::len)) {
                let mut whole = step.event.clone();
                for (value, field) in whole.content.iter_mut().zip(&fields) {
                    if let (Value::Unbound, Some(at)) = (&value, field) {
                        *value = content[*at].clone();
                    }
                }
                events.push(whole);
            }
        }
        events.sort();
        events.dedup();
        is_shown.then_some(events)
    }
}
