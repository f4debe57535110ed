//! Renames, removes and duplicates the members of a set, in terms and in whole states.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::action::Casting;
use super::effort::VISIT;
use super::term::{Node, Slot};
use super::twins::Ordered;
use super::{Letter, Participant, Run, Stage, State, Status, Term, Terms, View};

/// What some members become: nobody, somebody else, or several. The others stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recasting {
    /// Ascending.
    changes: Vec<(Participant, SmallVec<[Participant; 2]>)>,
    /// Inside one copy of what belongs to a member, the member is that copy.
    pinned: Vec<(Participant, Participant)>,
}

crate::index_type!(RecastingId);

/// What has been recast. A recasting may be as long as a set is large, so each is kept once and has a number.
#[derive(Default)]
pub(super) struct Recastings {
    all: Ordered<Arc<Recasting>>,
    /// What is left of one for a term that mentions only some members, if anything.
    narrowed: FxHashMap<(RecastingId, u128), Option<RecastingId>>,
    images: FxHashMap<(Term, RecastingId), Option<Term>>,
}

impl Recastings {
    fn number(&mut self, recasting: &Recasting) -> RecastingId {
        let known = self.all.get_index_of(recasting);
        RecastingId::new(known.unwrap_or_else(|| self.all.insert_full(Arc::new(recasting.clone())).0))
    }

    fn narrow(&mut self, id: RecastingId, mentioned: u128) -> Option<RecastingId> {
        if let Some(known) = self.narrowed.get(&(id, mentioned)) {
            return *known;
        }
        let mut narrow = (*self.all[id.index()]).clone();
        narrow.changes.retain(|(member, _)| mentioned & member.bit() != 0);
        let narrow = (!narrow.changes.is_empty()).then(|| self.number(&narrow));
        *self.narrowed.entry((id, mentioned)).or_insert(narrow)
    }
}

impl Casting for Recasting {
    fn all(&self, member: Participant) -> SmallVec<[Participant; 2]> {
        let found = self.changes.binary_search_by_key(&member, |(other, _)| *other);
        SmallVec::from_slice(found.map_or(&[member][..], |at| &self.changes[at].1))
    }

    fn one(&self, member: Participant) -> Option<Participant> {
        if let [only] = self.copies(member)[..] { Some(only) } else { None }
    }
}

impl Recasting {
    pub fn new(changes: impl IntoIterator<Item = (Participant, Vec<Participant>)>) -> Self {
        let changes = changes.into_iter().filter(|(member, images)| images[..] != [*member]);
        let mut changes = Vec::from_iter(changes.map(|(member, images)| (member, images.into())));
        changes.sort();
        Self { changes, pinned: Vec::new() }
    }

    /// Each becomes the next, and the last the first.
    pub(super) fn rotation(members: &[Participant]) -> Self {
        let successors = members.iter().cycle().skip(1);
        Self::new(members.iter().zip(successors).map(|(own, next)| (*own, vec![*next])))
    }

    fn copies(&self, member: Participant) -> SmallVec<[Participant; 2]> {
        let pinned = self.pinned.iter().find(|(other, _)| *other == member);
        pinned.map_or_else(|| self.all(member), |(_, copy)| SmallVec::from_slice(&[*copy]))
    }

    /// `None` if it is the same inside the copy.
    fn within(&self, member: Participant, copy: Participant) -> Option<Self> {
        let mut inside = (self.copies(member).len() > 1).then(|| self.clone())?;
        inside.pinned.push((member, copy));
        Some(inside)
    }

    /// The copies of something that belongs to two participants.
    fn pairs(&self, first: Participant, second: Participant) -> Vec<(Participant, Participant)> {
        let with = |copy| {
            let others = self.within(first, copy).as_ref().unwrap_or(self).copies(second);
            others.into_iter().map(move |other| (copy, other))
        };
        self.copies(first).into_iter().flat_map(with).collect()
    }
}

impl Terms<'_> {
    /// `None` if a member who does not become exactly one is spoken of outside its own threads.
    pub(super) fn recast(&mut self, term: Term, recasting: &Recasting) -> Option<Term> {
        let id = self.memos.recast.number(recasting);
        self.image(term, id)
    }

    fn image(&mut self, term: Term, id: RecastingId) -> Option<Term> {
        self.toil(VISIT).then_some(())?;
        let Some(id) = self.memos.recast.narrow(id, self.facts(term).mentioned) else { return Some(term) };
        if let Some(known) = self.memos.recast.images.get(&(term, id)) {
            return *known;
        }
        let result = self.recast_node((*self.node(term)).clone(), id).map(|node| {
            // A removed member may leave a thread, or a whole `each`, with nothing in it.
            let children = node.children();
            self.rebuilt(&node, &children)
        });
        self.memos.recast.images.insert((term, id), result);
        result
    }

    fn recast_node(&mut self, mut node: Node, id: RecastingId) -> Option<Node> {
        let images = &*self.memos.recast.all[id.index()].clone();
        match &mut node {
            Node::Skip | Node::Fail | Node::Jump(_) => {}
            Node::Action(action) => *action = action.recast(images)?,
            Node::Assume(who, condition) => *who = condition.recast(images).and(images.one(*who))?,
            Node::Flag(slot, _) => {
                (slot.owner, slot.subject) = (images.one(slot.owner)?, images.one(slot.subject)?)
            }
            Node::Seq(first, rest) => (*first, *rest) = (self.image(*first, id)?, self.image(*rest, id)?),
            Node::Alt(parts) | Node::Par(parts) => {
                *parts = parts.iter().map(|part| self.image(*part, id)).collect::<Option<_>>()?;
            }
            Node::Each(threads) => {
                for (member, thread) in std::mem::take(threads) {
                    if images.pinned.iter().any(|(other, _)| *other == member) {
                        return None;
                    }
                    for copy in images.all(member) {
                        let inside = images
                            .within(member, copy)
                            .map_or(id, |inside| self.memos.recast.number(&inside));
                        threads.push((copy, self.image(thread, inside)?));
                    }
                }
                threads.sort();
            }
            Node::Star(body) | Node::Forever(body) | Node::Catch(_, body) | Node::Detached(body) => {
                *body = self.image(*body, id)?
            }
            Node::Scope(_, store, body) => {
                for (Slot { var, owner, subject }, value) in std::mem::take(store) {
                    let copies = images.pairs(owner, subject).into_iter();
                    store
                        .extend(copies.map(|(owner, subject)| (Slot { var, owner, subject }, value.clone())));
                }
                store.sort();
                *body = self.image(*body, id)?;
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

    /// Without a member, the others may have got further, and the protocol may have lost its last run.
    pub fn settle(&mut self, state: &mut State) {
        let cast = state.cast();
        state.views.iter_mut().for_each(|view| view.term = self.terms.tidied(view.term, &[view.who]));
        if let Run::Followed(term) = state.run {
            let left = self.terms.tidied(term, &cast);
            state.run = if self.terms.is_doomed(left) { Run::Broken } else { Run::Followed(left) };
        }
    }
}
