//! Renames, removes and duplicates the members of a set, in terms and in whole states.

use smallvec::SmallVec;

use super::action::Casting;
use super::term::{Node, Slot};
use super::{Letter, Participant, Run, Stage, State, Status, Term, Terms, View};

/// What some members become: nobody, somebody else, or several. The others stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recasting {
    changes: Vec<(Participant, SmallVec<[Participant; 2]>)>,
    /// Inside one copy of what belongs to a member, the member is that copy.
    pinned: Vec<(Participant, Participant)>,
}

impl Casting for Recasting {
    fn all(&self, member: Participant) -> SmallVec<[Participant; 2]> {
        let found = self.changes.iter().find(|(other, _)| *other == member);
        found.map_or_else(|| SmallVec::from_slice(&[member]), |(_, images)| images.clone())
    }

    fn one(&self, member: Participant) -> Option<Participant> {
        if let [only] = self.copies(member)[..] { Some(only) } else { None }
    }
}

impl Recasting {
    pub fn new(changes: impl IntoIterator<Item = (Participant, Vec<Participant>)>) -> Self {
        let changes = changes.into_iter().filter(|(member, images)| images[..] != [*member]);
        Self {
            changes: changes.map(|(member, images)| (member, images.into())).collect(),
            pinned: Vec::new(),
        }
    }

    fn copies(&self, member: Participant) -> SmallVec<[Participant; 2]> {
        let pinned = self.pinned.iter().find(|(other, _)| *other == member);
        pinned.map_or_else(|| self.all(member), |(_, copy)| SmallVec::from_slice(&[*copy]))
    }

    fn within(&self, member: Participant, copy: Participant) -> Self {
        let mut inside = self.clone();
        inside.pinned.extend((self.copies(member).len() > 1).then_some((member, copy)));
        inside
    }

    /// The copies of something that belongs to two participants.
    fn pairs(&self, first: Participant, second: Participant) -> Vec<(Participant, Participant)> {
        let with = |copy| self.within(first, copy).copies(second).into_iter().map(move |other| (copy, other));
        self.copies(first).into_iter().flat_map(with).collect()
    }
}

impl Terms<'_> {
    /// `None` if a member who does not become exactly one is spoken of outside its own threads.
    pub(super) fn recast(&mut self, term: Term, recasting: &Recasting) -> Option<Term> {
        let mentioned = self.facts(term).mentioned;
        let relevant = recasting.changes.iter().filter(|(member, _)| mentioned & member.bit() != 0);
        let key =
            (term, Recasting { changes: relevant.cloned().collect(), pinned: recasting.pinned.clone() });
        if key.1.changes.is_empty() {
            return Some(term);
        }
        if let Some(known) = self.recast.get(&key) {
            return *known;
        }
        let result = self.recast_node((*self.node(term)).clone(), &key.1).map(|node| {
            // A removed member may leave a thread, or a whole `each`, with nothing in it.
            let children = node.children();
            self.rebuilt(&node, &children)
        });
        self.recast.insert(key, result);
        result
    }

    fn recast_node(&mut self, mut node: Node, recasting: &Recasting) -> Option<Node> {
        let images = recasting;
        match &mut node {
            Node::Skip | Node::Fail | Node::Jump(_) => {}
            Node::Action(action) => *action = action.recast(images)?,
            Node::Assume(who, condition) => *who = condition.recast(images).and(images.one(*who))?,
            Node::Flag(slot, _) => {
                (slot.owner, slot.subject) = (images.one(slot.owner)?, images.one(slot.subject)?)
            }
            Node::Seq(first, rest) => {
                (*first, *rest) = (self.recast(*first, recasting)?, self.recast(*rest, recasting)?)
            }
            Node::Alt(parts) | Node::Par(parts) => {
                *parts = parts.iter().map(|part| self.recast(*part, recasting)).collect::<Option<_>>()?;
            }
            Node::Each(threads) => {
                for (member, thread) in std::mem::take(threads) {
                    if recasting.pinned.iter().any(|(other, _)| *other == member) {
                        return None;
                    }
                    for copy in recasting.all(member) {
                        threads.push((copy, self.recast(thread, &recasting.within(member, copy))?));
                    }
                }
                threads.sort();
            }
            Node::Star(body) | Node::Forever(body) | Node::Catch(_, body) | Node::Detached(body) => {
                *body = self.recast(*body, recasting)?
            }
            Node::Scope(_, store, body) => {
                for (Slot { var, owner, subject }, value) in std::mem::take(store) {
                    let copies = recasting.pairs(owner, subject).into_iter();
                    store
                        .extend(copies.map(|(owner, subject)| (Slot { var, owner, subject }, value.clone())));
                }
                store.sort();
                *body = self.recast(*body, recasting)?;
            }
            Node::Call(call) => {
                call.actors = images.list(&call.actors);
                call.context.recast(images)?;
                for (who, _, operand) in &mut call.arguments {
                    *who = operand.recast(images).and(images.one(*who))?;
                }
                call.arguments.sort_by_key(|(who, var, _)| (*who, *var));
            }
        }
        Some(node)
    }
}

impl Stage<'_> {
    /// `None` if a member who does not become exactly one stands out: it is waited for, or has a place in a mailbox.
    pub fn recast(&mut self, state: &State, recasting: &Recasting) -> Option<State> {
        let mut views = Vec::with_capacity(state.views.len() + 1);
        for view in &state.views {
            for who in recasting.all(view.who) {
                // A member's own term speaks of no copy of it.
                let mut own = recasting.clone();
                own.changes
                    .iter_mut()
                    .filter(|(member, _)| *member == view.who)
                    .for_each(|(_, images)| *images = SmallVec::from_slice(&[who]));
                let status = match view.status {
                    Status::Awaiting(peer) => Status::Awaiting(own.one(peer)?),
                    other => other,
                };
                views.push(View { who, term: self.terms.recast(view.term, &own)?, status });
            }
        }
        views.sort_by_key(|view| view.who);
        let mut letters = Vec::with_capacity(state.letters.len() + 1);
        for letter in &state.letters {
            if self.options.channels.shares_queues() && recasting.all(letter.from).len() > 1 {
                return None;
            }
            let copies = recasting.pairs(letter.from, letter.to).into_iter();
            letters.extend(copies.map(|(from, to)| Letter { from, to, ..letter.clone() }));
        }
        self.options.channels.arrange(&mut letters);
        let run = match state.run {
            Run::Followed(term) => Run::Followed(self.terms.recast(term, recasting)?),
            other => other,
        };
        Some(State { views, letters, run, zone: state.zone.clone() })
    }

    /// Without a member, the others may have got further.
    pub fn settle(&mut self, state: &mut State) {
        let cast = state.cast();
        state.views.iter_mut().for_each(|view| view.term = self.terms.tidied(view.term, &[view.who]));
        if let Run::Followed(term) = &mut state.run {
            *term = self.terms.tidied(*term, &cast);
        }
    }
}
