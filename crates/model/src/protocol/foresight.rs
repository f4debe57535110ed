//! What a send tells of a choice that its sender has made unseen.
//!
//! A role picks the content of a message to a set in a step of its own. One who follows it from outside would take that to be
//! any value, which passes every guard and equals whatever is said later. So such a step waits for the send that shows it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::term::Node;
use super::{ActId, Event, Flow, Kind, Operand, Protocol, SiteId, Term, Terms, VarId, Work};
use crate::kernel::Value;

pub struct Foresight {
    /// For each value in a step's content, the name that a local step chooses or that a send says.
    names: FxHashMap<SiteId, Vec<Option<VarId>>>,
    /// The steps that cannot wait, since another thread may change what they read, or who is in their group.
    urgent: FxHashSet<SiteId>,
}

/// A step of a role's own, and the terms before and after it.
pub struct Unseen<'s> {
    pub event: &'s Event,
    pub sites: &'s [SiteId],
    pub terms: [Term; 2],
}

fn urgent_steps(protocol: &Protocol) -> FxHashSet<SiteId> {
    let (mut has_threads, mut groups_change, mut steps) = (false, false, Vec::new());
    let mut visit = |part: &Flow| {
        has_threads |=
            matches!(part, Flow::Par { .. } | Flow::Some(..) | Flow::Spawn(..) | Flow::Guarded(..));
        groups_change |= matches!(part, Flow::Drop(_) | Flow::Guarded(..));
        match part {
            Flow::Each { body, .. } => has_threads |= protocol.any(body, |own| matches!(own, Flow::Local(_))),
            Flow::Local(action) => {
                let mut reads = false;
                let mut note =
                    |leaf: &Operand| reads |= !matches!(leaf, Operand::Value(_) | Operand::Name(_));
                Work::for_each_operand(&action.work, &mut |operand| operand.for_each_leaf(&mut note));
                steps.push((action.site, reads));
            }
            _ => {}
        }
    };
    protocol.flows().for_each(|flow| protocol.walk(flow, &mut visit));
    groups_change |= protocol.flows().any(|flow| !protocol.gathered(flow).is_empty());
    steps
        .into_iter()
        .filter(|(_, reads)| has_threads && (*reads || groups_change))
        .map(|(site, _)| site)
        .collect()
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
        Self { names, urgent: urgent_steps(protocol) }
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
        // A receive has the site of its send.
        let chosen = self.names.get(site).filter(|_| step.event.kind != Kind::Receive)?;
        let [before, after] =
            step.terms.map(|term| terms.outlook_of(term, step.event.who, &|_| false).reached);
        let (mut events, mut is_shown) = (Vec::new(), false);
        for reached in after.into_iter().filter(|own| !before.contains(own)) {
            let Node::Action(action) = &*terms.node(reached) else { continue };
            let said = self.names.get(&action.site).filter(|_| action.event.kind == Kind::Send);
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
        (is_shown && !(events.is_empty() && self.urgent.contains(site))).then_some(events)
    }
}
