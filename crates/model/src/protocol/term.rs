//! What is left to do in a conversation. Equal terms are one number, so comparing states is cheap.
//!
//! Sequence is weak: it orders only the steps of one participant, and a send before its receive.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::effort::{Effort, KEPT, VISIT};
use super::lookalikes::{Among, Events};
use super::members::Recastings;
use super::project::Context;
use super::uses::{KnownUses, Use};
use super::{Action, Label, Name, Operand, Participant, ProcedureId, Protocol, SiteId, VarId, Work};
use crate::kernel::{Model, Value};

crate::index_type!(Term);

/// A participant's copy of a variable, or what it knows of one member's flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot {
    pub var: VarId,
    pub owner: Participant,
    pub subject: Participant,
}

/// Ascending, and without the slots that have their initial values.
pub(super) type Store = Vec<(Slot, Value)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum FlagUse {
    Test(bool),
    /// A test of a flag that another role keeps: if it is not known, it is from now on.
    Infer(bool),
    Set(bool),
    Forget,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pending {
    pub procedure: ProcedureId,
    pub context: Context,
    pub actors: Vec<Participant>,
    pub arguments: Vec<(Participant, VarId, Operand)>,
}

/// `Assume` and `Flag` are passive: they are no events, and their participant deals with them in passing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Skip,
    /// Has no run.
    Fail,
    Action(Action),
    Assume(Participant, Operand),
    Flag(Slot, FlagUse),
    Jump(Label),
    /// The first is not itself a sequence.
    Seq(Term, Term),
    Alt(Vec<Term>),
    Par(Vec<Term>),
    Each(Vec<(Participant, Term)>),
    Star(Term),
    /// Stands after a loop's rounds, and is never passed. One who can sit out this round may stop here.
    /// In place of the round, a jump out says that the loop may have ended unseen.
    Forever(Term),
    Catch(Label, Term),
    Scope(VarId, Store, Term),
    /// Whatever follows does not wait for it.
    Detached(Term),
    Call(Pending),
}

/// The sets of participants are made of [`Participant::bit`].
#[derive(Clone, Default)]
pub(super) struct Facts {
    /// Who has an event that comes before what follows the term.
    pub blocked: u128,
    /// Who has a passive atom there.
    pub passive: u128,
    /// Who has any atom.
    pub actors: u128,
    pub mentioned: u128,
    pub jumps: SmallVec<[Label; 2]>,
    pub may_fail: bool,
    pub may_loop: bool,
    /// The most events on one path, each loop taken once.
    pub span: u32,
    /// How deep its choices are nested.
    pub forks: u32,
}

/// What has been worked out about terms, and can be again.
#[derive(Default)]
pub(super) struct Memos {
    pub uses: KnownUses,
    pub recast: Recastings,
    pub unfolded: FxHashMap<Term, Term>,
    pub tidied: FxHashMap<(Term, Participant), Term>,
    pub events: FxHashMap<(Term, Among), Arc<Events>>,
    pub doomed: FxHashMap<Term, bool>,
    pub specialised: FxHashMap<(Term, Slot, bool), Term>,
    pub substituted: FxHashMap<(Term, Participant, Name, Operand), Term>,
}

pub struct Terms<'a> {
    pub protocol: &'a Protocol,
    pub model: &'a Model,
    nodes: IndexSet<Arc<Node>, FxBuildHasher>,
    facts: Vec<Facts>,
    pub(super) memos: Memos,
    /// Set once somebody has passed another's thread in two ways that leave different traces.
    pub threads_have_branched: bool,
    /// Passing one member's thread has changed a flag that another's tests, so the order of the members has mattered.
    pub threads_have_raced: bool,
    /// Set once a recursion without events has been cut short.
    pub recursion_was_cut: bool,
    /// Set once one question about a term has taken too long. Its answer is then worthless.
    pub is_overwhelmed: bool,
    /// Whether a sender may choose any value of a type, or only those that `check` tries.
    pub is_open: bool,
    /// The sends that [`Self::after`] leaves out, for one who knows more of an event than its values.
    pub ruled_out: Vec<SiteId>,
    pub(super) effort: Effort,
}

impl Term {
    pub(super) const SKIP: Self = Self(0);
    pub(super) const FAIL: Self = Self(1);
}

impl Node {
    /// Of what grows with the number of members.
    fn bytes(&self) -> usize {
        let listed = |work: &Work| if let Work::Gather(.., all) = work { size_of_val(&all[..]) } else { 0 };
        match self {
            Self::Each(threads) => size_of_val(&threads[..]),
            Self::Alt(parts) | Self::Par(parts) => size_of_val(&parts[..]),
            Self::Scope(_, store, _) => size_of_val(&store[..]),
            Self::Action(action) => action.work.iter().map(listed).sum(),
            _ => 0,
        }
    }

    pub fn children(&self) -> SmallVec<[Term; 4]> {
        match self {
            Self::Seq(first, rest) => SmallVec::from_slice(&[*first, *rest]),
            Self::Alt(parts) | Self::Par(parts) => SmallVec::from_slice(parts),
            Self::Each(threads) => threads.iter().map(|(_, thread)| *thread).collect(),
            Self::Star(body)
            | Self::Forever(body)
            | Self::Catch(_, body)
            | Self::Scope(.., body)
            | Self::Detached(body) => SmallVec::from_slice(&[*body]),
            _ => SmallVec::new(),
        }
    }
}

fn bits(participants: impl IntoIterator<Item = Participant>) -> u128 {
    participants.into_iter().fold(0, |bits, participant| bits | participant.bit())
}

/// Whom an operand speaks of. One that names a group may speak of anybody.
fn operand_bits(operand: &Operand) -> u128 {
    let mut found = 0;
    operand.for_each_leaf(&mut |leaf| match leaf {
        Operand::Member(member) | Operand::Among(_, member) => found |= member.bit(),
        Operand::Members(..) => found = u128::MAX,
        _ => {}
    });
    found
}

impl<'a> Terms<'a> {
    pub fn new(protocol: &'a Protocol, model: &'a Model) -> Self {
        let mut terms = Self {
            protocol,
            model,
            nodes: IndexSet::default(),
            facts: Vec::new(),
            memos: Memos::default(),
            threads_have_branched: false,
            threads_have_raced: false,
            recursion_was_cut: false,
            is_overwhelmed: false,
            is_open: false,
            ruled_out: Vec::new(),
            effort: Effort::default(),
        };
        terms.intern(Node::Skip);
        terms.intern(Node::Fail);
        terms
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// How much is left to do: the most events on one path, each loop taken once.
    pub fn span(&self, term: Term) -> u32 {
        self.facts(term).span
    }

    pub(super) fn node(&self, term: Term) -> Arc<Node> {
        self.nodes[term.index()].clone()
    }

    pub(super) fn facts(&self, term: Term) -> &Facts {
        &self.facts[term.index()]
    }

    /// The node as it is, without simplifying it.
    pub(super) fn intern(&mut self, node: Node) -> Term {
        self.toil(VISIT + node.bytes() * KEPT);
        Term::new(self.nodes.get_index_of(&node).unwrap_or_else(|| {
            self.effort.note_new_term();
            self.facts.push(self.facts_of(&node));
            self.nodes.insert_full(Arc::new(node)).0
        }))
    }

    fn facts_of(&self, node: &Node) -> Facts {
        let mut facts = Facts::default();
        for part in node.children().into_iter().map(|child| self.facts(child)) {
            facts.blocked |= part.blocked;
            facts.passive |= part.passive;
            facts.actors |= part.actors;
            facts.mentioned |= part.mentioned;
            facts.may_fail |= part.may_fail;
            facts.may_loop |= part.may_loop;
            facts.jumps.extend_from_slice(&part.jumps);
            facts.forks = facts.forks.max(part.forks);
            let sum = facts.span.saturating_add(part.span);
            facts.span = if matches!(node, Node::Seq(..)) { sum } else { facts.span.max(part.span) };
        }
        match node {
            Node::Fail => facts.may_fail = true,
            Node::Action(action) => {
                (facts.blocked, facts.span) = (action.event.who.bit(), 1);
                facts.mentioned = bits(action.event.participants());
                Work::edit(&mut action.work.clone(), &mut |work| match work {
                    Work::Gather(..) => facts.mentioned = u128::MAX,
                    _ => facts.mentioned |= work.parts().1.map_or(0, |operand| operand_bits(operand)),
                });
            }
            Node::Assume(who, condition) => {
                (facts.passive, facts.mentioned) = (who.bit(), operand_bits(condition))
            }
            Node::Flag(slot, _) => (facts.passive, facts.mentioned) = (slot.owner.bit(), slot.subject.bit()),
            Node::Jump(label) => facts.jumps.push(*label),
            Node::Alt(_) => facts.forks += 1,
            Node::Each(threads) => facts.mentioned |= bits(threads.iter().map(|(member, _)| *member)),
            Node::Star(_) => facts.may_loop = true,
            Node::Forever(_) => {
                facts = Facts {
                    may_fail: true,
                    may_loop: true,
                    span: 0,
                    forks: 0,
                    jumps: SmallVec::new(),
                    ..facts
                }
            }
            Node::Catch(label, _) => facts.jumps.retain(|other| other != label),
            Node::Scope(_, store, _) => {
                facts.span = facts.span.saturating_add(1);
                facts.mentioned |= bits(store.iter().flat_map(|(slot, _)| [slot.owner, slot.subject]))
            }
            Node::Detached(_) => (facts.blocked, facts.passive, facts.may_fail) = (0, 0, false),
            Node::Call(call) => {
                (facts.blocked, facts.mentioned, facts.span) =
                    (bits(call.actors.iter().copied()), u128::MAX, 1);
                (facts.may_fail, facts.may_loop) = (true, true);
            }
            Node::Skip | Node::Seq(..) | Node::Par(_) => {}
        }
        facts.actors |= facts.blocked | facts.passive;
        facts.mentioned |= facts.actors;
        facts.jumps.sort();
        facts.jumps.dedup();
        facts
    }

    /// Whether every run of the term reaches its end.
    fn always_ends(&self, term: Term) -> bool {
        self.facts(term).jumps.is_empty() && !self.facts(term).may_loop
    }

    pub(super) fn seq(&mut self, first: Term, rest: Term) -> Term {
        match (&*self.node(first), &*self.node(rest)) {
            (Node::Skip, _) => rest,
            (Node::Fail | Node::Jump(_) | Node::Forever(_), _) | (_, Node::Skip) => first,
            (Node::Seq(head, tail), _) => {
                let tail = self.seq(*tail, rest);
                self.seq(*head, tail)
            }
            (_, Node::Fail) if self.always_ends(first) => Term::FAIL,
            (Node::Star(_), Node::Star(_)) if first == rest => rest,
            (Node::Star(_), Node::Seq(next, _)) if first == *next => rest,
            _ => self.intern(Node::Seq(first, rest)),
        }
    }

    pub(super) fn all(
        &mut self,
        parts: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>,
    ) -> Term {
        parts.into_iter().rfold(Term::SKIP, |rest, first| self.seq(first, rest))
    }

    pub(super) fn alt(&mut self, options: impl IntoIterator<Item = Term>) -> Term {
        let mut flat = Vec::new();
        for option in options.into_iter().filter(|option| *option != Term::FAIL) {
            match &*self.nodes[option.index()] {
                Node::Alt(inner) => flat.extend(inner),
                _ => flat.push(option),
            }
        }
        flat.sort();
        flat.dedup();
        let detached =
            |option: &Term| if let Node::Detached(body) = *self.node(*option) { Some(body) } else { None };
        match (&flat[..], flat.iter().map(detached).collect::<Option<Vec<_>>>()) {
            ([], _) => Term::FAIL,
            ([only], _) => *only,
            (_, Some(bodies)) => {
                let body = self.alt(bodies);
                self.detached(body)
            }
            _ => self.intern(Node::Alt(flat)),
        }
    }

    pub(super) fn optional(&mut self, term: Term) -> Term {
        self.alt([Term::SKIP, term])
    }

    pub(super) fn par(&mut self, mut branches: Vec<Term>) -> Term {
        branches.retain(|branch| *branch != Term::SKIP);
        // Passive atoms are dealt with from the first branch to the last, so racing branches keep their written order.
        if !self.have_race(&branches) {
            branches.sort();
        }
        match branches[..] {
            [] => Term::SKIP,
            [only] => only,
            _ if branches.contains(&Term::FAIL) => Term::FAIL,
            _ => self.intern(Node::Par(branches)),
        }
    }

    pub(super) fn each(&mut self, mut threads: Vec<(Participant, Term)>) -> Term {
        threads.retain(|(_, thread)| *thread != Term::SKIP);
        match threads.iter().any(|(_, thread)| *thread == Term::FAIL) {
            true => Term::FAIL,
            false if threads.is_empty() => Term::SKIP,
            false => self.intern(Node::Each(threads)),
        }
    }

    pub(super) fn star(&mut self, body: Term) -> Term {
        match &*self.node(body) {
            Node::Skip | Node::Fail => Term::SKIP,
            Node::Star(_) => body,
            Node::Alt(options) if options[0] == Term::SKIP => {
                let body = self.alt(options[1..].iter().copied());
                self.star(body)
            }
            _ => self.intern(Node::Star(body)),
        }
    }

    pub(super) fn jump(&mut self, label: Label) -> Term {
        self.intern(Node::Jump(label))
    }

    pub(super) fn catch(&mut self, label: Label, body: Term) -> Term {
        match &*self.node(body) {
            _ if !self.facts(body).jumps.contains(&label) => body,
            _ if let Facts { actors: 0, may_fail: false, jumps, .. } = self.facts(body)
                && jumps.len() == 1 =>
            {
                Term::SKIP
            }
            // What cannot jump is moved out, so that a lagging participant leaves no nest of blocks behind.
            Node::Seq(first, rest) if !self.facts(*first).jumps.contains(&label) => {
                let rest = self.catch(label, *rest);
                self.seq(*first, rest)
            }
            Node::Alt(options) => {
                let options: Vec<Term> = options.iter().map(|option| self.catch(label, *option)).collect();
                self.alt(options)
            }
            _ => self.intern(Node::Catch(label, body)),
        }
    }

    /// Forgets the values that will not be read again.
    pub(super) fn scope(&mut self, var: VarId, mut store: Store, body: Term) -> Term {
        if let Some(known) = self.nodes.get_index_of(&Node::Scope(var, store.clone(), body)) {
            return Term::new(known);
        }
        let simpler = self.specialise(var, &store, body);
        if simpler != body {
            return self.scope(var, store, simpler);
        }
        let uses = self.uses(body);
        store.retain(|(slot, _)| uses.contains(&Use::Reads(*slot)));
        match uses.iter().any(|used| used.slot().is_some_and(|slot| slot.var == var)) {
            true => self.intern(Node::Scope(var, store, body)),
            false => body,
        }
    }

    pub(super) fn detached(&mut self, body: Term) -> Term {
        match *self.node(body) {
            Node::Skip | Node::Fail | Node::Detached(_) => body,
            _ => self.intern(Node::Detached(body)),
        }
    }

    pub(super) fn assume(&mut self, who: Participant, condition: Operand) -> Term {
        match condition {
            Operand::Value(Value::Bool(holds)) => [Term::FAIL, Term::SKIP][usize::from(holds)],
            _ => self.intern(Node::Assume(who, condition)),
        }
    }

    /// The node with other children, in the order of [`Node::children`].
    pub(super) fn rebuilt(&mut self, node: &Node, children: &[Term]) -> Term {
        match node {
            Node::Seq(..) => self.seq(children[0], children[1]),
            Node::Alt(_) => self.alt(children.iter().copied()),
            Node::Par(_) => self.par(children.to_vec()),
            Node::Each(threads) => self
                .each(threads.iter().zip(children).map(|((member, _), thread)| (*member, *thread)).collect()),
            Node::Star(_) => self.star(children[0]),
            Node::Forever(_) => self.intern(Node::Forever(children[0])),
            Node::Catch(label, _) => self.catch(*label, children[0]),
            Node::Scope(var, store, _) => self.scope(*var, store.clone(), children[0]),
            Node::Detached(_) => self.detached(children[0]),
            _ => self.intern(node.clone()),
        }
    }
}
