//! Turns a flow into a term: that of one participant, with the others' steps left out, or that of all.

use smallvec::SmallVec;

use super::action::{Casting, Images};
use super::effort::VISIT;
use super::term::{FlagUse, Node, Pending, Slot};
use super::uses::Use;
use super::{
    Action, Call, Flow, Group, GuardedId, Label, Name, Operand, Participant, Protocol, RoleId, Term, Terms,
    VarId, Work,
};

/// The labels from here on stop a parallel branch early. They are high so that any real jump wins over them.
const FIRST_CUT: u32 = 1 << 30;
const NOT_CUT: Label = Label(FIRST_CUT - 1);

/// What surrounds the flow that is being projected.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Context {
    /// `None` for everyone.
    pub viewer: Option<Participant>,
    /// Ascending.
    pub cast: Vec<Participant>,
    /// Each placeholder of an `each`, and its member.
    pub bound: Vec<(Participant, Participant)>,
    /// Each guarded block, and the roles that may have left it by this point.
    pub guarded: Vec<(GuardedId, Vec<RoleId>)>,
    /// The guarded blocks that have threads of their own here.
    pub threaded: Vec<GuardedId>,
    /// The parallel blocks that one of their branches can leave.
    pub cuts: u32,
}

pub(super) struct Projection<'t, 'a> {
    pub terms: &'t mut Terms<'a>,
    pub protocol: &'a Protocol,
    pub context: Context,
    /// The first name of the procedure at hand, and the tag of its names.
    tagging: (VarId, u32),
    /// For each label in reach, the number of guarded blocks around it.
    pub catches: Vec<(Label, usize)>,
    /// The single roles that follow who has been dropped from a set.
    trackers: Vec<(RoleId, Participant)>,
}

impl Context {
    pub fn recast(&mut self, images: Images) -> Option<()> {
        for participant in self.viewer.iter_mut().chain(self.bound.iter_mut().map(|(_, member)| member)) {
            *participant = images.one(*participant)?;
        }
        self.cast = images.list(&self.cast);
        Some(())
    }
}

impl Casting for Context {
    fn all(&self, written: Participant) -> SmallVec<[Participant; 2]> {
        match self.bound.iter().rev().find(|(placeholder, _)| *placeholder == written) {
            Some((_, member)) => SmallVec::from_slice(&[*member]),
            None => {
                let later = &self.cast[self.cast.partition_point(|other| other.role < written.role)..];
                later[..later.partition_point(|other| other.role == written.role)].into()
            }
        }
    }
}

impl Terms<'_> {
    /// The term of one participant, or of all, before anything has happened.
    pub fn start(&mut self, flow: &Flow, viewer: Option<Participant>, cast: &[Participant]) -> Term {
        let context = Context {
            viewer,
            cast: cast.into(),
            bound: Vec::new(),
            guarded: Vec::new(),
            threaded: Vec::new(),
            cuts: 0,
        };
        let term = Projection::new(self, context, (VarId(0), 0)).flow(flow);
        let sets = self.protocol.roles.iter().filter(|role| role.size.is_some());
        let term = sets.fold(term, |term, role| self.scope(role.present, Vec::new(), term));
        self.tidied(term, if viewer.is_some() { viewer.as_slice() } else { cast })
    }

    pub(super) fn project_call(&mut self, call: &Pending, tag: u32) -> Term {
        let procedure = &self.protocol[call.procedure];
        Projection::new(self, call.context.clone(), (procedure.first_var, tag)).flow(&procedure.body)
    }
}

impl<'t, 'a> Projection<'t, 'a> {
    fn new(terms: &'t mut Terms<'a>, context: Context, tagging: (VarId, u32)) -> Self {
        let (protocol, mut trackers) = (terms.protocol, Vec::new());
        for flow in protocol.flows() {
            protocol.walk(flow, &mut |part| {
                for action in part.actions(protocol) {
                    let note = &mut |leaf: &Operand| {
                        if let Operand::Members(_, listed) = leaf {
                            trackers.push((listed[0].role, action.event.who));
                        }
                    };
                    Work::for_each_operand(&action.work, &mut |operand| operand.for_each_leaf(note));
                }
                if let Flow::Each { member, body, .. } = part {
                    let singles = protocol.actors(body).into_iter().filter(|actor| !actor.is_member());
                    trackers.extend(singles.map(|single| (member.role, single)));
                }
            });
        }
        trackers.sort();
        trackers.dedup();
        Self { terms, protocol, context, tagging, catches: Vec::new(), trackers }
    }

    pub fn resolve(&self, written: Participant) -> Participant {
        self.context.all(written)[0]
    }

    pub fn sees(&self, who: Participant) -> bool {
        self.context.viewer.is_none_or(|viewer| viewer == who)
    }

    pub fn tagged(&self, name: Name) -> Name {
        if name.var >= self.tagging.0 { Name { tag: self.tagging.1, ..name } } else { name }
    }

    fn prepare(&self, operand: &mut Operand) {
        operand.edit(&mut |part| match part {
            Operand::Name(name) => *name = self.tagged(*name),
            _ => self.terms.fold(part),
        });
    }

    fn operand(&self, written: &Operand) -> Operand {
        let mut operand = written.clone();
        operand.recast(&self.context);
        self.prepare(&mut operand);
        operand
    }

    /// A local step is told from its copies in other threads by the members around it.
    pub fn action(&mut self, written: &Action) -> Term {
        if !self.sees(self.resolve(written.event.who)) {
            return self.forget(&Flow::Local(written.clone()));
        }
        let mut action = written.recast(&self.context).expect("a placeholder stands for one member");
        if action.event.peer().is_none() {
            action.event.others = self.context.bound.iter().map(|(_, member)| *member).collect();
        }
        Work::edit(&mut action.work, &mut |work| {
            let (name, operand) = work.parts();
            name.into_iter().for_each(|name| *name = self.tagged(*name));
            operand.into_iter().for_each(|operand| self.prepare(operand));
        });
        self.terms.intern(Node::Action(action))
    }

    pub fn flag(&mut self, var: VarId, owner: Participant, subject: Participant, usage: FlagUse) -> Term {
        if self.sees(owner) {
            self.terms.intern(Node::Flag(Slot { var, owner, subject }, usage))
        } else {
            Term::SKIP
        }
    }

    /// What a viewer has inferred about a group is void once the group's keeper may have changed it.
    fn forget(&mut self, flow: &Flow) -> Term {
        let Some(viewer) = self.context.viewer else { return Term::SKIP };
        let mut atoms = Vec::new();
        for var in self.protocol.gathered(flow) {
            if self.protocol[var].keeper.is_some_and(|keeper| self.resolve(keeper) != viewer) {
                let known = |subject: &Participant| {
                    subject.is_member() && (!viewer.is_member() || *subject == viewer)
                };
                for subject in self.context.cast.clone().into_iter().filter(known) {
                    let slot = Slot { var, owner: viewer, subject };
                    atoms.push((subject, self.terms.intern(Node::Flag(slot, FlagUse::Forget))));
                }
            }
        }
        let each =
            |atoms: &[(Participant, Term)]| (atoms[0].0, self.terms.all(atoms.iter().map(|(_, atom)| *atom)));
        atoms.sort();
        let threads = atoms.chunk_by(|left, right| left.0 == right.0).map(each).collect();
        self.terms.each(threads)
    }

    /// Who keeps track of whether a member has been dropped. For all together, one of them is enough.
    fn watchers(&self, member: Participant) -> Vec<Participant> {
        let mut singles =
            self.trackers.iter().filter(|(role, _)| *role == member.role).map(|(_, single)| *single);
        match self.context.viewer {
            Some(viewer) if viewer == member || singles.any(|single| single == viewer) => vec![viewer],
            Some(viewer) => self
                .context
                .bound
                .iter()
                .any(|(_, bound)| *bound == viewer)
                .then_some(viewer)
                .into_iter()
                .collect(),
            None => Some(singles.collect::<Vec<_>>())
                .filter(|singles| !singles.is_empty())
                .unwrap_or(vec![member]),
        }
    }

    pub fn drop(&mut self, member: Participant) -> Term {
        let present = self.protocol[member.role].present;
        let mut watchers = self.watchers(member);
        watchers.retain(|watcher| !watcher.is_member() || *watcher == member);
        let marks: Vec<Term> = watchers
            .into_iter()
            .map(|owner| self.flag(present, owner, member, FlagUse::Set(false)))
            .collect();
        self.terms.all(marks)
    }

    /// Can be passed if the member's being in the group is as wanted, for all that the viewer knows.
    fn membership(&mut self, group: &Group, member: Participant, wanted: bool) -> Term {
        let constant = |holds: bool| if holds == wanted { Term::SKIP } else { Term::FAIL };
        let (parts, left, right) = match group {
            Group::Everyone => return constant(true),
            Group::Nobody => return constant(false),
            Group::Only(only) => return constant(self.resolve(*only) == member),
            Group::Flagged(var) => return self.flagged(*var, member, wanted),
            Group::Union(parts) => (parts, false, false),
            Group::Both(parts) => (parts, true, true),
            Group::Minus(parts) => (parts, true, false),
        };
        // One combination of the two decides one way, and all the others decide the other way.
        let (first, not_first) =
            (self.membership(&parts[0], member, left), self.membership(&parts[0], member, !left));
        let is_special = wanted == left;
        let second = self.membership(&parts[1], member, right == is_special);
        let both = self.terms.seq(first, second);
        if is_special { both } else { self.terms.alt([not_first, both]) }
    }

    fn flagged(&mut self, var: VarId, member: Participant, wanted: bool) -> Term {
        let keeper = self.protocol[var].keeper.map(|keeper| self.resolve(keeper));
        let tests: Vec<Term> = match (keeper, self.context.viewer) {
            (Some(keeper), Some(viewer)) if viewer != keeper => {
                let cares =
                    self.watchers(member).contains(&viewer) && (!viewer.is_member() || viewer == member);
                cares.then(|| self.flag(var, viewer, member, FlagUse::Infer(wanted))).into_iter().collect()
            }
            (Some(keeper), _) => vec![self.flag(var, keeper, member, FlagUse::Test(wanted))],
            (None, _) => {
                let watchers = self.watchers(member).into_iter();
                let watchers = watchers.filter(|watcher| !watcher.is_member() || *watcher == member);
                watchers.map(|owner| self.flag(var, owner, member, FlagUse::Test(wanted))).collect()
            }
        };
        self.terms.all(tests)
    }

    pub fn flows<'f>(&mut self, flows: impl IntoIterator<Item = &'f Flow>) -> Vec<Term> {
        flows.into_iter().map(|flow| self.flow(flow)).collect()
    }

    pub fn flow(&mut self, flow: &Flow) -> Term {
        match flow {
            _ if !self.terms.toil(VISIT) => Term::FAIL,
            Flow::Message(message) => {
                let (cut, message) = (self.cut(), self.message(message));
                self.terms.seq(cut, message)
            }
            Flow::Local(action) => {
                let (cut, local) = (self.cut(), self.local(action));
                self.terms.seq(cut, local)
            }
            Flow::Assume(who, condition) if self.sees(self.resolve(*who)) => {
                self.terms.assume(self.resolve(*who), self.operand(condition))
            }
            Flow::Assume(..) | Flow::Stop(_) => Term::SKIP,
            Flow::Drop(member) => self.drop(self.resolve(*member)),
            Flow::Fail => self.failure(),
            Flow::Wait(block) => self.wait(*block),
            Flow::Jump(label, _) => self.jump(*label),
            Flow::Seq(parts) => {
                let parts = self.flows(parts);
                self.terms.all(parts)
            }
            Flow::Choice(_, branches) => {
                let branches = self.apart(branches.iter().map(|(_, branch)| branch));
                self.terms.alt(branches)
            }
            Flow::Some(_, branches) => self.parallel(flow, |projection| projection.some(branches)),
            Flow::Par { branches, ordered, .. } => {
                self.parallel(flow, |projection| projection.par(branches, *ordered))
            }
            Flow::Each { member, group, body, .. } => {
                self.parallel(flow, |projection| projection.each(*member, group, body))
            }
            Flow::Repeat { least, most, again, body, otherwise, .. } => {
                self.anticipate(body);
                let (again, body, otherwise) = (self.flow(again), self.flow(body), self.flow(otherwise));
                let further = self.terms.seq(again, body);
                let mut rest =
                    if most.is_some() { otherwise } else { self.endless(further, flow, otherwise) };
                for _ in *least..most.unwrap_or(*least) {
                    let more = self.terms.seq(further, rest);
                    rest = self.terms.alt([more, otherwise]);
                }
                (0..*least).fold(rest, |rest, _| self.terms.seq(body, rest))
            }
            Flow::Loop(_, body) => {
                self.anticipate(body);
                let body = self.flow(body);
                self.looped(body, flow)
            }
            Flow::Catch(label, body) => {
                self.catches.push((*label, self.context.guarded.len()));
                let body = self.flow(body);
                self.catches.pop();
                let term = self.terms.catch(*label, body);
                self.context.viewer.map_or(term, |viewer| self.terms.unless_idle(term, viewer))
            }
            Flow::Scope(var, body) => {
                let body = self.flow(body);
                self.terms.scope(*var, Vec::new(), body)
            }
            Flow::Guarded(id, body, otherwise) => self.guarded(*id, body, otherwise),
            Flow::Spawn(_, body) => {
                let body = self.in_background(body);
                self.terms.detached(body)
            }
            Flow::Call(call) => self.call(call),
            Flow::Titled { body, .. } => self.flow(body),
        }
    }

    /// Nothing that cuts the surrounding blocks short reaches a detached thread.
    pub fn in_background(&mut self, flow: &Flow) -> Term {
        let inner = Context { guarded: Vec::new(), threaded: Vec::new(), cuts: 0, ..self.context.clone() };
        let outer = std::mem::replace(&mut self.context, inner);
        let term = self.flow(flow);
        self.context = outer;
        term
    }

    fn some(&mut self, branches: &[Flow]) -> Term {
        branches.iter().for_each(|branch| self.anticipate(branch));
        let branches: Vec<Term> = branches.iter().map(|branch| self.thread([branch])).collect();
        let starting_with = |first: usize| {
            let later: Vec<Term> =
                branches[first + 1..].iter().map(|later| self.terms.optional(*later)).collect();
            self.terms.par([&branches[first..=first], &later].concat())
        };
        let options: Vec<Term> = (0..branches.len()).map(starting_with).collect();
        self.terms.alt(options)
    }

    fn par(&mut self, branches: &[Flow], ordered: bool) -> Term {
        let (mut heads, mut tails, mut scopes) = (Vec::new(), Vec::new(), Vec::new());
        branches.iter().for_each(|branch| self.anticipate(branch));
        for mut branch in branches {
            // A branch's variables reach over both of its parts.
            while let Flow::Scope(var, body) = branch
                && ordered
            {
                scopes.push(*var);
                branch = body;
            }
            let parts = if let Flow::Seq(parts) = branch { &parts[..] } else { std::slice::from_ref(branch) };
            let (head, tail) = parts.split_at(usize::from(ordered).min(parts.len()));
            heads.extend(self.flows(head));
            tails.push(self.thread(tail));
        }
        heads.push(self.terms.par(tails));
        let whole = self.terms.all(heads);
        scopes.into_iter().fold(whole, |whole, var| self.terms.scope(var, Vec::new(), whole))
    }

    fn each(&mut self, placeholder: Participant, group: &Group, body: &Flow) -> Term {
        let (members, mut threads) = (self.context.all(Participant::every(placeholder.role)), Vec::new());
        let witness = self.witness(placeholder.role, group);
        for (member, thread) in members.iter().copied().zip(self.threads(placeholder, &members, body)) {
            // What a viewer learns nothing from is left out, so that one member's term speaks of no other.
            let is_forgetting = |used: &Use| match *used {
                Use::Marks(slot) => self.protocol[slot.var].keeper.is_some(),
                Use::Reads(slot) | Use::Tests(slot) => {
                    self.protocol[slot.var].is_alarm && slot.owner != slot.subject
                }
                _ => false,
            };
            let facts = self.terms.facts(thread).clone();
            if !facts.jumps.is_empty() || facts.may_fail || !self.terms.uses(thread).iter().all(is_forgetting)
            {
                let (inside, outside) =
                    (self.membership(group, member, true), self.membership(group, member, false));
                let met = witness
                    .map_or(Term::SKIP, |(var, viewer)| self.flag(var, viewer, viewer, FlagUse::Set(true)));
                let thread = self.terms.all([inside, met, thread]);
                threads.push((member, self.terms.alt([thread, outside])));
            }
        }
        let (mut threads, forgets) = (self.terms.each(threads), self.forget(body));
        if let Some((var, viewer)) = witness.filter(|_| threads != Term::SKIP) {
            let has_met = self.flag(var, viewer, viewer, FlagUse::Test(true));
            threads = self.terms.seq(threads, has_met);
            threads = self.terms.scope(var, Vec::new(), threads);
        }
        self.terms.seq(threads, forgets)
    }

    /// A single role that does not keep a group may still know that it is not empty.
    fn witness(&self, role: RoleId, group: &Group) -> Option<(VarId, Participant)> {
        let (protocol, viewer) = (self.protocol, self.context.viewer.filter(|viewer| !viewer.is_member())?);
        let picked = match group {
            Group::Both(parts) if parts[0] == Group::Flagged(protocol[role].present) => &parts[1],
            other => other,
        };
        let Group::Flagged(var) = picked else { return None };
        let drops = |part: &Flow| matches!(part, Flow::Drop(_) | Flow::Guarded(..));
        let is_sure =
            protocol[*var].keeper != Some(viewer) && !protocol.flows().any(|flow| protocol.any(flow, drops));
        protocol[*var].witness.filter(|_| is_sure).map(|witness| (witness, viewer))
    }

    /// If a branch can jump out, the others may stop before any step, but only if one does.
    fn parallel(&mut self, flow: &Flow, project: impl FnOnce(&mut Self) -> Term) -> Term {
        let reset = self.react(None, false);
        if flow.jumps().is_empty() {
            let branches = project(self);
            return self.terms.seq(reset, branches);
        }
        self.context.cuts += 1;
        let branches = project(self);
        let (cut, uncut) = (Label(FIRST_CUT + self.context.cuts), self.terms.jump(NOT_CUT));
        self.context.cuts -= 1;
        let whole = self.terms.all([reset, branches, uncut]);
        let caught = self.terms.catch(cut, whole);
        let forbidden = self.terms.seq(caught, Term::FAIL);
        self.terms.catch(NOT_CUT, forbidden)
    }

    fn cut(&mut self) -> Term {
        let jumps: Vec<Term> =
            (1..=self.context.cuts).map(|depth| self.terms.jump(Label(FIRST_CUT + depth))).collect();
        self.terms.alt(jumps.into_iter().chain([Term::SKIP]))
    }

    fn call(&mut self, call: &Call) -> Term {
        let procedure = &self.protocol[call.procedure];
        self.anticipate(&procedure.body);
        let mut context = Context { cuts: 0, ..self.context.clone() };
        context.guarded.truncate(procedure.guarded);
        context.threaded.retain(|block| context.guarded.iter().any(|(other, _)| other == block));
        context.bound.truncate(procedure.bound);
        let written = self.protocol.actors(&procedure.body).into_iter();
        let mut actors: Vec<_> =
            written.flat_map(|actor| context.all(actor)).filter(|who| self.sees(*who)).collect();
        actors.sort();
        actors.dedup();
        let mut arguments = Vec::new();
        for (written, var, operand) in &call.arguments {
            let knowers = self.context.all(*written).into_iter().filter(|who| actors.contains(who));
            arguments.extend(knowers.map(|who| (who, *var, self.operand(operand))));
        }
        arguments.sort_by_key(|(who, var, _)| (*who, *var));
        if actors.is_empty() {
            let can_end = procedure.body.can_end(self.protocol);
            return if can_end { Term::SKIP } else { self.looped(Term::SKIP, &procedure.body) };
        }
        let pending = Pending { procedure: call.procedure, context, actors, arguments };
        let term = self.terms.intern(Node::Call(pending.clone()));
        if call.is_recursive { term } else { self.terms.unfold(term, &pending) }
    }
}
