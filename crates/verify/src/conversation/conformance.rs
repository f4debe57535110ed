//! Whether one version of a role conforms to another (Baldoni, Baroglio, Martelli and Patti, ICSOC 2006).
//!
//! A policy conforms to a role if it says no more, accepts no less, and can always still come to an end with it.
//! Both are made deterministic over their messages, so that their own steps do not count.

use std::collections::{BTreeMap, BTreeSet};

use colloquy_model::kernel::Model;
use colloquy_model::protocol::{Event, Kind, Letter, Participant, Protocol, Role, Term, Terms, translated};
use indexmap::IndexSet;

use crate::explicit::components::all_final_components;
use crate::{Budget, Limit};

const MOST_PAIRS: usize = 20_000;

#[derive(Clone, Debug)]
pub enum Breach {
    SaysMore(Event),
    AcceptsLess(Event),
    CannotEnd,
}

struct Side<'s> {
    role: &'s Role,
    /// The receives that the channels might allow.
    inbox: Vec<Event>,
}

type States = BTreeSet<Term>;

impl Side<'_> {
    /// Where each message leads, after any steps of the role's own, and whether the role may stop first.
    fn messages(
        &self,
        terms: &mut Terms,
        who: Participant,
        states: &States,
    ) -> Result<(BTreeMap<Event, States>, bool), Limit> {
        let (mut reached, mut next, mut found) =
            (IndexSet::<Term>::from_iter(states.iter().copied()), 0, BTreeMap::new());
        while let Some(&term) = reached.get_index(next) {
            next = Some(next + 1).filter(|next| *next < MOST_PAIRS).ok_or(Limit::Unbounded)?;
            for offer in
                terms.outlook(term, who, &self.inbox).offers.into_iter().filter(|offer| offer.fault.is_none())
            {
                let next = terms.tidied(offer.next, &[who]);
                match offer.event.peer() {
                    Some(_) => _ = found.entry(offer.event).or_insert_with(States::new).insert(next),
                    None => _ = reached.insert(next),
                }
            }
        }
        Ok((found, reached.iter().any(|term| terms.may_stop(*term, who))))
    }

    fn read(&self, event: &Event) -> Event {
        Event {
            content: event.content.iter().map(|value| translated(value, &self.role.dialect)).collect(),
            ..event.clone()
        }
    }
}

/// `letters` are those that the role is ever sent in its own version. Sets are taken to have one member. A breach
/// comes with the messages that lead to it.
pub fn conformance(
    (protocol, model): (&Protocol, &Model),
    who: Participant,
    [policy, role]: [&Role; 2],
    letters: &[Letter],
    budget: &Budget,
) -> Result<Option<(Vec<Event>, Breach)>, Limit> {
    let (mut terms, cast) = (Terms::new(protocol, model), protocol.participants(1));
    let role =
        Side { role, inbox: letters.iter().filter(|letter| letter.to == who).map(Letter::receipt).collect() };
    let mut policy = Side { role: policy, inbox: Vec::new() };
    policy.inbox = role.inbox.iter().map(|event| policy.read(event)).collect();
    let start = [&policy, &role].map(|side| {
        States::from([terms.start(
            side.role.machine.as_ref().unwrap_or(&Default::default()),
            Some(who),
            &cast,
        )])
    });
    let (mut pairs, mut paths) = (IndexSet::from([start]), vec![Vec::new()]);
    let (mut successors, mut ends): (Vec<Vec<u32>>, Vec<bool>) = Default::default();
    while let Some([own, required]) = pairs.get_index(successors.len()).cloned() {
        budget.poll().and((pairs.len() < MOST_PAIRS).then_some(()).ok_or(Limit::Unbounded))?;
        let ((own, stops), (required, may_stop)) =
            (policy.messages(&mut terms, who, &own)?, role.messages(&mut terms, who, &required)?);
        let (path, mut targets): (Vec<Event>, _) = (paths[successors.len()].clone(), Vec::new());
        let sends = own
            .keys()
            .filter(|event| event.kind == Kind::Send)
            .map(|event| (event.clone(), role.read(event)));
        let receives = required
            .keys()
            .filter(|event| event.kind == Kind::Receive)
            .map(|event| (policy.read(event), event.clone()));
        for (mine, theirs) in sends.chain(receives) {
            let pair = match (own.get(&mine), required.get(&theirs)) {
                (Some(mine), Some(theirs)) => [mine.clone(), theirs.clone()],
                (Some(_), None) => return Ok(Some((path, Breach::SaysMore(mine)))),
                (None, _) => return Ok(Some((path, Breach::AcceptsLess(theirs)))),
            };
            let (target, is_new) = pairs.insert_full(pair);
            paths.extend(is_new.then(|| [&path[..], &[mine]].concat()));
            targets.push(target as u32);
        }
        ends.push(stops && may_stop);
        successors.push(targets);
    }
    let has_end = role.role.machine.as_ref().is_none_or(|machine| machine.can_end(protocol));
    let mut dead_end = None;
    all_final_components(
        pairs.len(),
        |pair| &successors[pair],
        budget,
        |component| {
            let goes_on = !has_end && !successors[component[0] as usize].is_empty();
            dead_end = component
                .iter()
                .min()
                .copied()
                .filter(|_| !goes_on && !component.iter().any(|pair| ends[*pair as usize]));
            dead_end.is_none()
        },
    )?;
    Ok(dead_end.map(|pair| (paths[pair as usize].clone(), Breach::CannotEnd)))
}
