//! A protocol as the compiler leaves it: typed, with its templates filled in and its calls inlined.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Action, Channels, Group, Operand, Participant, Work};
use crate::diagnostic::Span;
use crate::kernel::{Shape, Structure, Value, VariantId};

crate::index_type!(RoleId);
crate::index_type!(
    /// What an event is called: an act, or the text of a local step.
    ActId
);
crate::index_type!(SiteId);
crate::index_type!(VarId);
crate::index_type!(GuardedId);
crate::index_type!(ProcedureId);
crate::index_type!(
    /// Where a jump lands.
    Label
);

#[derive(Clone, Debug, Default)]
pub struct Protocol {
    pub name: String,
    pub span: Span,
    pub roles: Vec<Role>,
    /// `None` if the protocol is given role by role.
    pub flow: Option<Flow>,
    pub channels: Channels,
    /// An idle conversation is forgotten after this many nanoseconds.
    pub expires: Option<i64>,
    /// Whether a condition can tell one member of a group from two.
    pub counts_members: bool,
    /// Whether expressions work on any number, and on any text. If not, those are only ever compared.
    pub computes: [bool; 2],
    /// For each `spawn` with `per`, the keys of its conversations. Outside all of them, the key is 0.
    pub keys: Vec<Vec<i64>>,
    /// Whether a key is stored or computed with, and not just said.
    pub works_on_keys: bool,
    /// Whether it says `may end`, so that no role expects to be told.
    pub may_end: bool,
    pub acts: Vec<String>,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    pub guarded: Vec<Guarded>,
    pub procedures: Vec<Procedure>,
}

/// Roles that one agent plays are one entry.
#[derive(Clone, Debug, Default)]
pub struct Role {
    /// The agent's, if it has one, or else the role's.
    pub name: String,
    /// In Agent UML's notation, `agent / Role, Role : Class`.
    pub title: String,
    /// The roles that it plays under another name.
    pub aliases: Vec<String>,
    /// The members of a set.
    pub size: Option<u32>,
    /// The least and the most that a set may have.
    pub cardinality: (u32, Option<u32>),
    /// The flag of the members who have not been dropped.
    pub present: VarId,
    pub is_optional: bool,
    pub may_crash: bool,
    /// What the role does, if that is not its part of the protocol's flow.
    pub machine: Option<Flow>,
    /// How it reads the variants of another version of the protocol.
    pub dialect: Vec<(VariantId, VariantId)>,
}

/// A statement, as traces and pictures show it.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub span: Span,
    pub text: String,
    /// The names of the values in its event.
    pub fields: Vec<String>,
    /// Of a message's fields.
    pub shapes: Vec<Shape>,
    /// For each of a message's fields, its type if that is compound.
    pub structures: Vec<Option<Arc<Structure>>>,
    /// For each of a message's fields, the key that it says, if it says one.
    pub keys: Vec<Option<i64>>,
    pub delivery: Delivery,
    /// Who does the work, if it is no step of its own.
    pub owner: Option<RoleId>,
    /// A step that the text does not spell out, such as the decision in `choice at`.
    pub is_implied: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    #[default]
    Asynchronous,
    /// The sender does nothing else until the receiver answers.
    Synchronous,
    /// Later messages may overtake it.
    Delayed,
}

/// A name, a variable, or a flag on members.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub initial: Value,
    pub shape: Shape,
    /// What `check` tries for a name that is bound by a send.
    pub domain: Vec<Value>,
    /// Whether it can have values that `check` does not try.
    pub is_open: bool,
    /// Whether a binding made in a thread can be used after it.
    pub escapes: bool,
    /// A flag that any thread may raise at any time, and nobody lowers.
    pub is_alarm: bool,
    /// Of a group that one role keeps. Others can only infer who is in it.
    pub keeper: Option<Participant>,
    /// For a group that is sure to have a member, a flag by which others note that they have met one.
    pub witness: Option<VarId>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub send: Action,
    pub receive: Action,
    /// Holds the content between the two.
    pub post: VarId,
    /// What is done instead of the receive once a guarded block has been given up.
    pub late: Vec<(GuardedId, Action, Flow)>,
    pub creates_receiver: bool,
}

/// A block that its owner can give up.
#[derive(Clone, Debug)]
pub struct Guarded {
    pub owner: Participant,
    pub trigger: Trigger,
    pub act: ActId,
    pub site: SiteId,
    /// Raised for each participant who has left the block.
    pub alarm: VarId,
    /// Raised in a thread from the owner's receive until its next wait. The alarm does not cut that stretch short.
    pub reacting: VarId,
    /// Raised in a thread by another role that can tell there that the owner has left.
    pub overdue: VarId,
    pub exit: Label,
    /// Whether nothing in it runs in parallel.
    pub is_sequential: bool,
    /// The numbers of the sites in the block.
    pub inside: std::ops::Range<u32>,
    /// For pictures: each `late` handler, as it is first used.
    pub handlers: Vec<(SiteId, Flow)>,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    /// After so many nanoseconds.
    Timer(i64),
    Failure,
    /// With the flag of an owner who has nothing left to interrupt.
    Interrupt(Box<Message>, VarId),
}

/// A protocol that calls itself.
#[derive(Clone, Debug)]
pub struct Procedure {
    pub body: Flow,
    /// Its own names start here.
    pub first_var: VarId,
    /// The guarded blocks and the bound members around its first call.
    pub guarded: usize,
    pub bound: usize,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub procedure: ProcedureId,
    pub site: SiteId,
    pub arguments: Vec<(Participant, VarId, Operand)>,
    pub is_recursive: bool,
}

#[derive(Clone, Debug)]
pub enum Flow {
    Message(Box<Message>),
    Local(Action),
    /// The run goes on here only if the condition holds. The participant sees that, and takes no step.
    Assume(Participant, Operand),
    Drop(Participant),
    /// An agent's life ends.
    Stop(Participant),
    /// The step before has raised the alarm of the innermost guarded block.
    Fail,
    /// The block's owner waits until its time is up.
    Wait(GuardedId),
    Jump(Label, SiteId),
    Seq(Vec<Flow>),
    /// Each branch has the text of its guard, if any.
    Choice(SiteId, Vec<(String, Flow)>),
    /// One or more of the branches.
    Some(SiteId, Vec<Flow>),
    /// If `ordered`, the first statements happen in turn.
    Par {
        site: SiteId,
        branches: Vec<Flow>,
        ordered: bool,
    },
    Each {
        site: SiteId,
        member: Participant,
        group: Group,
        body: Box<Flow>,
    },
    /// `again` and `otherwise` come before each further round and after the last.
    Repeat {
        site: SiteId,
        least: u32,
        most: Option<u32>,
        again: Box<Flow>,
        body: Box<Flow>,
        otherwise: Box<Flow>,
    },
    Loop(SiteId, Box<Flow>),
    Catch(Label, Box<Flow>),
    Scope(VarId, Box<Flow>),
    Guarded(GuardedId, Box<Flow>, Box<Flow>),
    /// Goes on beside whatever follows.
    Spawn(SiteId, Box<Flow>),
    Call(Call),
    /// One statement of the source. Pictures show its parts only if it is a nested protocol.
    Titled {
        site: SiteId,
        is_nested: bool,
        body: Box<Flow>,
    },
}

impl Default for Flow {
    fn default() -> Self {
        Self::Seq(Vec::new())
    }
}

impl Variable {
    pub fn new(name: impl Into<String>, initial: Value) -> Self {
        let name = name.into();
        Self {
            name,
            initial,
            shape: Shape::Any,
            domain: Vec::new(),
            is_open: false,
            escapes: false,
            is_alarm: false,
            keeper: None,
            witness: None,
        }
    }
}

impl Message {
    pub fn from(&self) -> Participant {
        self.send.event.who
    }

    pub fn to(&self) -> Participant {
        self.receive.event.who
    }
}

impl Flow {
    /// The flows directly inside. Those that a protocol's tables hold are reached by [`Protocol::walk`].
    pub fn parts(&self) -> Vec<&Flow> {
        match self {
            Self::Seq(parts) | Self::Some(_, parts) | Self::Par { branches: parts, .. } => {
                parts.iter().collect()
            }
            Self::Choice(_, branches) => branches.iter().map(|(_, branch)| branch).collect(),
            Self::Message(message) => message.late.iter().map(|(.., handler)| handler).collect(),
            Self::Repeat { again, body, otherwise, .. } => vec![again, body, otherwise],
            Self::Guarded(_, body, otherwise) => vec![body, otherwise],
            Self::Each { body, .. }
            | Self::Titled { body, .. }
            | Self::Loop(_, body)
            | Self::Catch(_, body)
            | Self::Scope(_, body)
            | Self::Spawn(_, body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// The jumps that leave it.
    pub fn jumps(&self) -> Vec<Label> {
        let mut inside: Vec<Label> = self.parts().into_iter().flat_map(Self::jumps).collect();
        match self {
            Self::Jump(label, _) => inside.push(*label),
            Self::Catch(label, _) => inside.retain(|other| other != label),
            _ => {}
        }
        inside
    }

    /// Whether some run can reach its end, taking a recursive call never to.
    pub fn can_end(&self, protocol: &Protocol) -> bool {
        self.exits(protocol, false).contains(&None)
    }

    fn exits(&self, protocol: &Protocol, has_members: bool) -> Vec<Option<Label>> {
        let of = |parts: Vec<&Flow>| {
            parts.into_iter().flat_map(|part| part.exits(protocol, has_members)).collect::<Vec<_>>()
        };
        let mut exits = match self {
            Self::Jump(label, _) => vec![Some(*label)],
            Self::Seq(parts) => parts.iter().fold(vec![None], |mut exits, part| {
                if exits.contains(&None) {
                    exits.retain(Option::is_some);
                    exits.extend(part.exits(protocol, has_members));
                }
                exits
            }),
            Self::Par { branches, .. } => {
                let each: Vec<_> =
                    branches.iter().map(|branch| branch.exits(protocol, has_members)).collect();
                let joins = each.iter().all(|exits| exits.contains(&None));
                each.into_iter().flatten().filter(|exit| joins || exit.is_some()).collect()
            }
            Self::Repeat { body, otherwise, least, .. } => {
                let mut exits = body.exits(protocol, has_members);
                let gets_through = *least == 0 || exits.contains(&None);
                exits.retain(Option::is_some);
                exits
                    .into_iter()
                    .chain(otherwise.exits(protocol, has_members).into_iter().filter(|_| gets_through))
                    .collect()
            }
            Self::Loop(_, body) => {
                body.exits(protocol, has_members).into_iter().filter(Option::is_some).collect()
            }
            Self::Catch(label, body) => body
                .exits(protocol, has_members)
                .into_iter()
                .map(|exit| exit.filter(|exit| exit != label))
                .collect(),
            Self::Call(call) if call.is_recursive => Vec::new(),
            Self::Call(call) => protocol[call.procedure].body.exits(protocol, has_members),
            Self::Choice(..) | Self::Some(..) | Self::Guarded(..) | Self::Scope(..) | Self::Titled { .. } => {
                of(self.parts())
            }
            Self::Each { body, .. } if has_members => of(vec![body]),
            Self::Each { body, .. } => of(vec![body, &Self::default()]),
            _ => vec![None],
        };
        exits.sort();
        exits.dedup();
        exits
    }

    /// The actions of this statement itself.
    pub fn actions<'a>(&'a self, protocol: &'a Protocol) -> Vec<&'a Action> {
        match (self, self.message(protocol)) {
            (_, Some(message)) => vec![&message.send, &message.receive],
            (Self::Local(action), _) => vec![action],
            _ => Vec::new(),
        }
    }

    /// The message that this statement is, or is interrupted by.
    pub fn message<'a>(&'a self, protocol: &'a Protocol) -> Option<&'a Message> {
        match self {
            Self::Message(message) => Some(message),
            Self::Guarded(id, ..) if let Trigger::Interrupt(message, _) = &protocol[*id].trigger => {
                Some(message)
            }
            _ => None,
        }
    }
}

impl Protocol {
    /// The flow, and the roles' own machines.
    pub fn flows(&self) -> impl Iterator<Item = &Flow> {
        self.flow.iter().chain(self.roles.iter().filter_map(|role| role.machine.as_ref()))
    }

    /// Visits a flow and everything inside it, in reading order.
    pub fn walk<'a>(&'a self, flow: &'a Flow, visit: &mut impl FnMut(&'a Flow)) {
        visit(flow);
        match flow {
            Flow::Call(call) if !call.is_recursive => self.walk(&self[call.procedure].body, visit),
            _ => flow.parts().into_iter().for_each(|part| self.walk(part, visit)),
        }
    }

    pub fn any<'a>(&'a self, flow: &'a Flow, mut test: impl FnMut(&'a Flow) -> bool) -> bool {
        let mut found = false;
        self.walk(flow, &mut |part| found |= test(part));
        found
    }

    /// Who acts in a flow, members being placeholders.
    pub fn actors(&self, flow: &Flow) -> Vec<Participant> {
        let mut actors = Vec::new();
        self.walk(flow, &mut |part| {
            actors.extend(part.actions(self).iter().map(|action| action.event.who));
            if let Flow::Guarded(id, ..) | Flow::Wait(id) = part {
                actors.push(self[*id].owner);
            }
        });
        actors.sort();
        actors.dedup();
        actors
    }

    /// The groups that a flow assigns.
    pub(super) fn gathered(&self, flow: &Flow) -> Vec<VarId> {
        let mut vars = Vec::new();
        self.walk(flow, &mut |part| {
            for action in part.actions(self) {
                Work::walk(&action.work, &mut |work| {
                    if let Work::Gather(var, ..) = work {
                        vars.push(*var);
                    }
                });
            }
        });
        vars
    }

    /// Visits the names and values in every expression. A name that is just said counts only `with_said`.
    pub fn for_each_leaf(&self, with_said: bool, visit: &mut impl FnMut(&Operand)) {
        let mut note = |operand: &Operand| operand.for_each_leaf(visit);
        let mut visit = |part: &Flow| {
            let work = part.actions(self).into_iter().flat_map(|action| &action.work);
            work.filter(|work| with_said || !matches!(work, Work::Say(Operand::Name(_))))
                .for_each(|work| Work::for_each_operand(std::slice::from_ref(work), &mut note));
            match part {
                Flow::Assume(_, condition) => note(condition),
                Flow::Call(call) => call.arguments.iter().for_each(|(.., operand)| note(operand)),
                _ => {}
            }
        };
        self.flows().for_each(|flow| self.walk(flow, &mut visit));
    }

    pub fn names_read(&self, with_said: bool) -> FxHashSet<VarId> {
        let mut read = FxHashSet::default();
        self.for_each_leaf(with_said, &mut |leaf| {
            if let Operand::Name(name) = leaf {
                read.insert(name.var);
            }
        });
        read
    }

    pub fn has_delays(&self) -> bool {
        self.sites.iter().any(|site| site.delivery == Delivery::Delayed)
    }

    pub fn has_end(&self) -> bool {
        self.flows().all(|flow| flow.can_end(self))
    }

    /// Whether any part of it can come again without bound.
    pub fn has_loop(&self) -> bool {
        let repeats = |part: &Flow| match part {
            Flow::Call(call) => call.is_recursive,
            _ => matches!(part, Flow::Loop(..) | Flow::Repeat { most: None, .. }),
        };
        self.flows().any(|flow| self.any(flow, repeats))
    }

    /// Whether it, or something that it spawns, has no end, unless a set is empty.
    pub fn is_endless(&self) -> bool {
        let never_ends = |flow: &Flow| !flow.exits(self, true).contains(&None);
        let spawns_one = |part: &Flow| matches!(part, Flow::Spawn(_, body) if never_ends(body));
        self.flows().any(|flow| never_ends(flow) || self.any(flow, spawns_one))
    }

    /// Everyone, with at most `most` members of each set.
    pub fn participants(&self, most: u32) -> Vec<Participant> {
        let of_role = |(role, id): (&Role, u32)| match role.size {
            Some(size) => (0..size.min(most)).map(|index| Participant { role: RoleId(id), index }).collect(),
            None => vec![Participant::single(RoleId(id))],
        };
        self.roles.iter().zip(0..).flat_map(of_role).collect()
    }

    /// With at most `most` members in each set, unless it must have more.
    pub fn with_small_sets(&self, most: u32) -> Self {
        let mut small = self.clone();
        for role in &mut small.roles {
            role.size = role.size.map(|size| size.min(most.max(role.cardinality.0)));
        }
        small
    }

    /// Members are counted from 1.
    pub fn name_of(&self, participant: Participant) -> String {
        let name = &self[participant.role].name;
        if participant.is_member() { format!("{name}[{}]", participant.index + 1) } else { name.clone() }
    }
}

crate::index_by!(
    Protocol: RoleId => roles: Role,
    ActId => acts: String,
    SiteId => sites: Site,
    VarId => variables: Variable,
    GuardedId => guarded: Guarded,
    ProcedureId => procedures: Procedure
);
