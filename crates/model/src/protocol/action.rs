//! One step of one participant: who takes it, and the work that is done in it.

use smallvec::SmallVec;

use super::{ActId, RoleId, SiteId, VarId};
use crate::kernel::{Builtin, RoutineId, Value};

/// The agent that plays a single role, or one member of a set. In a flow it may be a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Participant {
    pub role: RoleId,
    pub index: u32,
}

/// A value that never changes once it is bound. Each participant has its own copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub var: VarId,
    /// Tells the names of a recursive call from its caller's.
    pub tag: u32,
}

/// Some of the members of one role.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Everyone,
    Nobody,
    Only(Participant),
    Flagged(VarId),
    Union(Box<[Group; 2]>),
    Both(Box<[Group; 2]>),
    Minus(Box<[Group; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Routine(RoutineId),
    Builtin(Builtin),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Name(Name),
    Variable(VarId),
    /// As its number.
    Member(Participant),
    /// The numbers of those listed who are in the group.
    Members(Group, Vec<Participant>),
    /// The same for a single member, whose place no copy of it takes.
    Among(Group, Participant),
    Apply(Function, Vec<Operand>),
}

/// The first three each account for one value of the event's content.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// Any value of the collection, or else of the name's domain.
    Choose(Name, Option<Operand>),
    Say(Operand),
    Learn(Option<Name>),
    /// Binds the receiver's name to the content, which lets the matching receive happen.
    Post(Participant, Name),
    Posted(Operand),
    Require(Operand),
    Assert(Operand, SiteId),
    Bind(Name, Operand),
    Set(VarId, Operand),
    /// Flags exactly those of the listed who are in the group.
    Gather(VarId, Group, Vec<Participant>),
    If(Operand, Vec<Work>, Vec<Work>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Send,
    Receive,
    /// A decision or a computation.
    Local,
    StartTimer,
    Timeout,
    Crash,
    /// A role that may stop, and may speak, stops.
    Rest,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event {
    pub who: Participant,
    pub kind: Kind,
    /// The other end of a message; otherwise the members whose threads the event is in.
    pub others: SmallVec<[Participant; 1]>,
    pub act: ActId,
    pub content: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    /// Without its content.
    pub event: Event,
    pub site: SiteId,
    /// A late receive is armed, but nobody waits for it.
    pub is_late: bool,
    pub work: Vec<Work>,
}

/// What each participant becomes: nobody, somebody else, or several.
pub(super) trait Casting {
    fn all(&self, participant: Participant) -> SmallVec<[Participant; 2]>;

    /// Where it is spoken of alone.
    fn one(&self, participant: Participant) -> Option<Participant> {
        if let [only] = self.all(participant)[..] { Some(only) } else { None }
    }

    fn list(&self, listed: &[Participant]) -> Vec<Participant> {
        let mut all: Vec<Participant> = listed.iter().flat_map(|member| self.all(*member)).collect();
        all.sort();
        all
    }
}

pub(super) type Images<'a> = &'a dyn Casting;

impl Participant {
    const SINGLE: u32 = u32::MAX;
    const EVERY: u32 = u32::MAX - 1;
    const FIRST_BOUND: u32 = 1 << 30;

    pub fn single(role: RoleId) -> Self {
        Self { role, index: Self::SINGLE }
    }

    /// Stands for all the members of a role.
    pub fn every(role: RoleId) -> Self {
        Self { role, index: Self::EVERY }
    }

    /// Stands for the member that an `each` binds.
    pub fn bound(role: RoleId, number: u32) -> Self {
        Self { role, index: Self::FIRST_BOUND + number }
    }

    pub fn is_member(self) -> bool {
        self.index != Self::SINGLE
    }

    /// Sets of these bits only ever let work be skipped, so two participants may share one.
    pub(super) fn bit(self) -> u128 {
        let member = 32 + (self.index % 96 + 24 * (self.role.0 % 4)) % 96;
        1 << if self.is_member() { member } else { self.role.0 % 32 }
    }
}

impl Name {
    pub fn of(var: VarId) -> Self {
        Self { var, tag: 0 }
    }
}

impl Event {
    pub fn new(who: Participant, kind: Kind, others: &[Participant], act: ActId) -> Self {
        Self { who, kind, others: others.into(), act, content: Vec::new() }
    }

    /// The other end of a message.
    pub fn peer(&self) -> Option<Participant> {
        matches!(self.kind, Kind::Send | Kind::Receive).then(|| self.others[0])
    }

    pub fn participants(&self) -> impl Iterator<Item = Participant> + '_ {
        std::iter::once(self.who).chain(self.others.iter().copied())
    }

    pub fn renamed(&self, rename: impl Fn(Participant) -> Participant) -> Self {
        Self {
            who: rename(self.who),
            others: self.others.iter().copied().map(rename).collect(),
            ..self.clone()
        }
    }
}

impl Group {
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Group)) {
        match self {
            Self::Union(parts) | Self::Both(parts) | Self::Minus(parts) => {
                parts.iter().for_each(|part| part.for_each_leaf(visit))
            }
            _ => visit(self),
        }
    }

    pub(super) fn contains(&self, member: Participant, flag: &mut impl FnMut(VarId) -> bool) -> bool {
        match self {
            Self::Everyone => true,
            Self::Nobody => false,
            Self::Only(only) => *only == member,
            Self::Flagged(var) => flag(*var),
            Self::Union(parts) => parts[0].contains(member, flag) || parts[1].contains(member, flag),
            Self::Both(parts) => parts[0].contains(member, flag) && parts[1].contains(member, flag),
            Self::Minus(parts) => parts[0].contains(member, flag) && !parts[1].contains(member, flag),
        }
    }

    pub(super) fn recast(&mut self, images: Images) -> Option<()> {
        match self {
            Self::Only(member) => *member = images.one(*member)?,
            Self::Union(parts) | Self::Both(parts) | Self::Minus(parts) => {
                parts.iter_mut().try_for_each(|part| part.recast(images))?
            }
            _ => {}
        }
        Some(())
    }
}

impl Operand {
    pub fn of(holds: bool) -> Self {
        Self::Value(Value::Bool(holds))
    }

    pub fn builtin(builtin: Builtin, operands: impl Into<Vec<Operand>>) -> Self {
        Self::Apply(Function::Builtin(builtin), operands.into())
    }

    pub fn negated(&self) -> Self {
        Self::builtin(Builtin::Not, [self.clone()])
    }

    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Operand)) {
        match self {
            Self::Apply(_, operands) => operands.iter().for_each(|operand| operand.for_each_leaf(visit)),
            _ => visit(self),
        }
    }

    /// Visits the parts of an application before the whole.
    pub(super) fn edit(&mut self, change: &mut impl FnMut(&mut Operand)) {
        if let Self::Apply(_, operands) = self {
            operands.iter_mut().for_each(|operand| operand.edit(change));
        }
        change(self);
    }

    pub(super) fn recast(&mut self, images: Images) -> Option<()> {
        match self {
            Self::Among(_, member) | Self::Member(member) => *member = images.one(*member)?,
            Self::Members(group, listed) => *listed = group.recast(images).map(|()| images.list(listed))?,
            Self::Apply(_, operands) => operands.iter_mut().try_for_each(|operand| operand.recast(images))?,
            _ => {}
        }
        Some(())
    }
}

impl Work {
    /// Visits this work, and then the work inside it.
    pub fn walk(all: &[Work], visit: &mut impl FnMut(&Work)) {
        for work in all {
            visit(work);
            if let Self::If(_, yes, no) = work {
                Self::walk(yes, visit);
                Self::walk(no, visit);
            }
        }
    }

    pub fn for_each_operand(all: &[Work], visit: &mut impl FnMut(&Operand)) {
        Self::edit(&mut all.to_vec(), &mut |work| {
            work.parts().1.into_iter().for_each(|operand| visit(operand))
        });
    }

    pub(super) fn edit(all: &mut [Work], change: &mut impl FnMut(&mut Work)) {
        for work in all {
            change(work);
            if let Self::If(_, yes, no) = work {
                Self::edit(yes, change);
                Self::edit(no, change);
            }
        }
    }

    /// The name that it binds and the operand that it reads.
    pub(super) fn parts(&mut self) -> (Option<&mut Name>, Option<&mut Operand>) {
        match self {
            Self::Choose(name, from) => (Some(name), from.as_mut()),
            Self::Learn(name) => (name.as_mut(), None),
            Self::Post(_, name) => (Some(name), None),
            Self::Bind(name, value) => (Some(name), Some(value)),
            Self::Say(value)
            | Self::Posted(value)
            | Self::Require(value)
            | Self::Assert(value, _)
            | Self::Set(_, value)
            | Self::If(value, ..) => (None, Some(value)),
            Self::Gather(..) => (None, None),
        }
    }
}

impl Action {
    pub fn new(event: Event, site: SiteId, work: Vec<Work>) -> Self {
        Self { event, site, is_late: false, work }
    }

    /// `None` if it speaks of a member who does not become exactly one.
    pub(super) fn recast(&self, images: Images) -> Option<Self> {
        let mut fits = self.event.participants().all(|participant| images.one(participant).is_some());
        let rename = |participant| images.one(participant).unwrap_or(participant);
        let mut action = Self { event: self.event.renamed(rename), work: self.work.clone(), ..*self };
        Work::edit(&mut action.work, &mut |work| match work {
            Work::Post(receiver, _) => *receiver = rename(*receiver),
            Work::Gather(_, group, listed) => {
                fits &= group.recast(images).is_some();
                *listed = images.list(listed);
            }
            _ => fits &= work.parts().1.is_none_or(|operand| operand.recast(images).is_some()),
        });
        fits.then_some(action)
    }
}
