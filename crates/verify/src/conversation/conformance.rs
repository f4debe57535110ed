//! Whether one version of a role conforms to another (Baldoni, Baroglio, Martelli and Patti, ICSOC 2006).
//!
//! A policy conforms to a role if it says no more, accepts no less, and can always still come to an end with it.
//! Both are made deterministic over their messages, so that their own steps do not count.

use std::collections::{BTreeMap, BTreeSet};

use colloquy_model::kernel::Model;
use colloquy_model::protocol::{Event, Kind, Letter, Participant, Protocol, Role, Term, Terms, translated};
use indexmap::IndexSet;

use crate::{Budget, Limit};

const MOST_PAIRS: usize = 20_000;

#[derive(Clone, Debug)]
pub enum Breach {
    SaysMore(Event),
    AcceptsLess(Event),
    WaitsMore,
    CannotEnd,
}

struct Side<'s> {
    role: &'s Role,
    /// The receives that the channels might allow.
    inbox: Vec<Event>,
}

type States = BTreeSet<Term>;

/// What a role can do next, after any steps of its own.
struct Prospect {
    messages: BTreeMap<Event, States>,
    may_stop: bool,
    /// One for each state that its own steps can lead to.
    stances: Vec<Stance>,
}

/// What is still possible from one state, with further steps of its own.
#[derive(Clone, Default, PartialEq)]
struct Stance {
    accepted: BTreeSet<Event>,
    /// It can send or stop, and so depends on nobody.
    is_free: bool,
}

impl Stance {
    fn or(&self, other: &Self) -> Self {
        Self { accepted: &self.accepted | &other.accepted, is_free: self.is_free || other.is_free }
    }
}

impl Side<'_> {
    fn prospect(&self, terms: &mut Terms, who: Participant, states: &States) -> Result<Prospect, Limit> {
        let (mut reached, mut messages) =
            (IndexSet::<Term>::from_iter(states.iter().copied()), BTreeMap::new());
        let (mut stances, mut silent): (Vec<Stance>, Vec<(usize, usize)>) = Default::default();
        let mut may_stop = false;
        while let Some(&term) = reached.get_index(stances.len()) {
            (reached.len() < MOST_PAIRS).then_some(()).ok_or(Limit::Unbounded)?;
            let mut stance = Stance { is_free: terms.may_stop(term, who), ..Stance::default() };
            may_stop |= stance.is_free;
            for offer in
                terms.outlook(term, who, &self.inbox).offers.into_iter().filter(|offer| offer.fault.is_none())
            {
                let next = terms.tidied(offer.next, &[who]);
                stance.accepted.extend((offer.event.kind == Kind::Receive).then(|| offer.event.clone()));
                stance.is_free |= offer.event.kind == Kind::Send;
                match offer.event.peer() {
                    Some(_) => _ = messages.entry(offer.event).or_insert_with(States::new).insert(next),
                    None => silent.push((stances.len(), reached.insert_full(next).0)),
                }
            }
            stances.push(stance);
            (!terms.is_overwhelmed).then_some(()).ok_or(Limit::Size)?;
        }
        while let Some(&(from, to)) =
            silent.iter().rfind(|(from, to)| stances[*from].or(&stances[*to]) != stances[*from])
        {
            stances[from] = stances[from].or(&stances[to]);
        }
        Ok(Prospect { messages, stances, may_stop })
    }

    /// Whether any messages at all lead to where it may stop. `endless` has the states known not to, and gains more.
    fn can_stop(
        &self,
        terms: &mut Terms,
        who: Participant,
        start: &States,
        endless: &mut IndexSet<States>,
    ) -> Result<bool, Limit> {
        let mut next = endless.len();
        endless.insert(start.clone());
        while let Some(states) = endless.get_index(next) {
            (next < MOST_PAIRS).then_some(()).ok_or(Limit::Unbounded)?;
            let prospect = self.prospect(terms, who, states)?;
            if prospect.may_stop {
                return Ok(true);
            }
            endless.extend(prospect.messages.into_values());
            next += 1;
        }
        Ok(false)
    }

    fn read(&self, event: &Event) -> Event {
        Event {
            content: event.content.iter().map(|value| translated(value, &self.role.dialect)).collect(),
            ..event.clone()
        }
    }
}

/// The first breach, if there is one, after the messages that lead to it. `letters` are those that the role is ever sent in its own version.
pub fn conformance(
    (protocol, model): (&Protocol, &Model),
    who: Participant,
    [policy, role]: [&Role; 2],
    letters: &[Letter],
    budget: &Budget,
) -> Result<Option<(Vec<Event>, Breach)>, Limit> {
    let (mut terms, cast) = (Terms::new(protocol, model), protocol.participants(u32::MAX));
    // Where `late` handlers pile up, even few pairs are endless work.
    terms.start_question();
    let from_each = |letter: &Letter| {
        let senders = cast.iter().filter(|own| own.role == letter.from.role);
        Vec::from_iter(senders.map(|from| Letter { from: *from, to: who, ..letter.clone() }.receipt()))
    };
    let inbox = letters.iter().filter(|letter| letter.to.role == who.role).flat_map(from_each);
    let role = Side { role, inbox: IndexSet::<Event>::from_iter(inbox).into_iter().collect() };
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
        let (own, required) =
            (policy.prospect(&mut terms, who, &own)?, role.prospect(&mut terms, who, &required)?);
        let (path, mut targets): (Vec<Event>, _) = (paths[successors.len()].clone(), Vec::new());
        // A step of its own, such as a timeout, may leave the policy deaf only where it may leave the role so.
        for stance in &own.stances {
            let missed = |wanted: &Stance| {
                wanted.accepted.iter().find(|event| !stance.accepted.contains(&policy.read(event))).cloned()
            };
            if let Some(mut missed) = required.stances.iter().map(missed).collect::<Option<Vec<Event>>>() {
                return Ok(Some((path, Breach::AcceptsLess(missed.remove(0)))));
            }
            // And it may have to wait only where the role may have to, for no more than it takes.
            let waits_too = |wanted: &Stance| !wanted.is_free && missed(wanted).is_none();
            if !stance.is_free && !required.stances.iter().any(waits_too) {
                return Ok(Some((path, Breach::WaitsMore)));
            }
        }
        let owes = !required.may_stop && required.messages.keys().all(|event| event.kind == Kind::Send);
        if own.may_stop && owes {
            return Ok(Some((path, Breach::CannotEnd)));
        }
        ends.push(own.may_stop && required.may_stop);
        let (own, required) = (own.messages, required.messages);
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

        successors.push(targets);
    }
    let has_end = role.role.machine.as_ref().is_none_or(|machine| machine.can_end(protocol));
    let mut endless = IndexSet::new();
    for (pair, _) in leading_to(ends, &successors).into_iter().enumerate().filter(|(_, can_end)| !can_end) {
        // Where the role has no end either, it is enough that the policy goes on as long as the role does.
        let required = &pairs[pair][1];
        let halts = successors[pair].is_empty();
        if (has_end || halts) && role.can_stop(&mut terms, who, required, &mut endless)?
            || halts && !role.prospect(&mut terms, who, required)?.messages.is_empty()
        {
            return Ok(Some((paths[pair].clone(), Breach::CannotEnd)));
        }
    }
    Ok(None)
}

/// The marked nodes, and those from which one can be reached.
fn leading_to(mut marked: Vec<bool>, successors: &[Vec<u32>]) -> Vec<bool> {
    let mut sources = vec![Vec::new(); successors.len()];
    for (source, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|target| sources[*target as usize].push(source));
    }
    let mut open = Vec::from_iter((0..marked.len()).filter(|node| marked[*node]));
    while let Some(node) = open.pop() {
        open.extend(sources[node].iter().filter(|source| !std::mem::replace(&mut marked[**source], true)));
    }
    marked
}
