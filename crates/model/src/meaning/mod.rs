//! What messages mean in public: facts and commitments in the event calculus (Yolum and Singh), and rules about
//! what is expected to happen (social integrity constraints).

mod bearing;
mod datum;
pub mod wire;

use std::borrow::Cow;

pub use bearing::Bearing;
use compact_str::CompactString;
pub use datum::{Calc, Datum, Mismatch, Operator};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::kernel::Structure;
use crate::protocol::RoleId;

#[derive(Clone, Debug, Default)]
pub struct Meaning {
    /// Every act and every field that the protocol names, its flow included.
    pub acts: Vec<String>,
    pub fields: Vec<String>,
    /// Each act that has one field, with that field.
    pub sole_fields: Vec<(String, usize)>,
    /// The fields that are an `Option` wherever they are declared. In these, JSON's `null` is a value.
    pub optional_fields: Vec<usize>,
    /// The fields that rules or actions compare, and whose values have parts and so several spellings.
    pub compounds: Vec<(usize, Structure)>,
    pub roles: Vec<String>,
    /// A single agent with several roles may be logged under the name of each.
    pub aliases: Vec<(String, RoleId)>,
    pub facts: Vec<String>,
    /// The facts of which only so many of the latest are remembered.
    pub memories: Vec<(usize, usize)>,
    pub wiring: wire::Wiring,
    pub commitments: Vec<Commitment>,
    pub actions: Vec<Action>,
    /// Each act of the flow and of the actions, with the roles that it goes from and to.
    pub routes: Vec<(usize, [RoleId; 2])>,
    pub initially: Vec<Effect>,
    /// What must hold when a conversation is over, and its text.
    pub goal: Option<(Condition, String)>,
    pub rules: Vec<Rule>,
    /// One for each act.
    pub bearings: Vec<Bearing>,
}

/// A message, as a log tells of it. Text that the log does not give is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub line: u64,
    /// In nanoseconds.
    pub time: Option<i64>,
    pub conversation: CompactString,
    pub act: CompactString,
    pub from: CompactString,
    pub to: CompactString,
    /// One for each of [`Meaning::fields`].
    pub fields: Vec<Datum>,
}

impl Record {
    /// Whether it comes from a search, and so from no line of a log.
    pub fn is_supposed(&self) -> bool {
        self.line == 0
    }
}

/// A fact or a commitment. In a condition, an absent argument stands for any, and a variable that is absent is bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fluent {
    pub id: usize,
    pub arguments: Vec<Calc>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Fact(Fluent),
    /// It has been made and is still open; if `true`, its promise is owed.
    Commitment(Fluent, bool),
    Test(Calc),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// Its conditions' variables are its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Commitment {
    pub debtor: RoleId,
    pub creditor: RoleId,
    pub promise: Condition,
    pub condition: Option<Condition>,
    /// For the promise, from when it is owed; and for the condition, from when the commitment is made.
    pub deadlines: [Option<i64>; 2],
    pub parameters: Vec<String>,
    /// The promise and the condition, as they are written.
    pub texts: [String; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Initiate,
    Terminate,
    Commit,
    /// Asks for a commitment, which binds nobody until its debtor makes it.
    Precommit,
    Discharge,
    Cancel,
    Release,
    Assign(RoleId),
    Delegate(RoleId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub operation: Operation,
    pub fluent: Fluent,
    /// Judged before the action.
    pub when: Condition,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub condition: Condition,
    pub text: String,
    /// If it has a name, the rule that stands for it.
    pub rule: Option<usize>,
}

/// The values that a field's type allows.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Any,
    Between(i64, i64),
    Among(Vec<Datum>),
}

impl Extent {
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Any => None,
            Self::Between(least, most) => most.abs_diff(*least).checked_add(1),
            Self::Among(all) => Some(all.len() as u64),
        }
    }

    pub fn has(&self, value: &Datum) -> bool {
        match self {
            Self::Any => true,
            Self::Between(least, most) => matches!(value, Datum::Int(own) if (least..=most).contains(&own)),
            Self::Among(all) => all.contains(value),
        }
    }
}

/// Its variables are its fields, in order, and then the names that its conditions bind.
#[derive(Clone, Debug)]
pub struct Action {
    pub bound_names: usize,
    pub act: usize,
    pub from: RoleId,
    pub to: RoleId,
    pub fields: Vec<usize>,
    /// What `check` tries for each field.
    pub domains: Vec<Vec<Datum>>,
    pub extents: Vec<Extent>,
    pub requires: Vec<Requirement>,
    pub effects: Vec<Effect>,
    /// Unless it gives the meaning of a message of the flow, it may be sent whenever it is allowed.
    pub is_free: bool,
    pub span: crate::diagnostic::Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Party {
    Anybody,
    Named(String),
    Variable(usize),
}

/// An event, and the variables that its parts are bound to or compared with.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub act: usize,
    pub from: Party,
    pub to: Party,
    /// A field and its variable.
    pub fields: Vec<(usize, usize)>,
    pub time: Option<usize>,
    /// The comparisons of fields with other values.
    pub guard: Option<Calc>,
}

/// Where an expected event may be, by its position beside the one that completes the rule's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Later,
    Earlier,
    /// Its time decides.
    Either,
}

#[derive(Clone, Debug)]
pub struct Expectation {
    /// Any one of them.
    pub patterns: Vec<Pattern>,
    pub direction: Direction,
    pub is_negative: bool,
    /// The earlier event is used up.
    pub once: bool,
    pub within: Option<i64>,
    pub guard: Option<Calc>,
    /// Moments after which the guard cannot hold, in terms of the body's variables.
    pub deadlines: Vec<Calc>,
    /// Expectations with the same number must all be met; one such group is enough.
    pub alternative: usize,
    pub text: String,
}

/// One without a body stands for the requirements that have its name.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub name: String,
    /// To break it draws a warning, and is no violation.
    pub is_advice: bool,
    pub reason: Option<String>,
    /// It comes with `std`, so it is no wonder if a log never triggers it.
    pub is_standard: bool,
    pub variables: Vec<String>,
    /// The variables that all its patterns share, by which its events find each other.
    pub key: Vec<usize>,
    /// The variables that stand for a sender or a receiver.
    pub agents: Vec<usize>,
    pub spans_conversations: bool,
    pub body: Vec<Pattern>,
    pub guard: Option<Calc>,
    /// With none, the body must not happen.
    pub head: Vec<Expectation>,
    pub text: String,
}

/// A name as it is compared with a log's: without letter case, spaces or punctuation, and in one Unicode form.
pub fn folded(name: &str) -> CompactString {
    let letters: CompactString = if name.is_ascii() {
        name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
    } else {
        // Signs go first, or `™` would become letters.
        name.nfc().filter(|letter| letter.is_alphanumeric()).nfkc().flat_map(char::to_lowercase).collect()
    };
    if letters.is_empty() { name.into() } else { letters }
}

/// Whether an agent is called by the name, or is a numbered member of the set of that name.
pub fn is_called(agent: &str, name: &str) -> bool {
    let stem = agent.split('[').next().unwrap_or(agent);
    if stem.bytes().chain(name.bytes()).all(|byte| byte.is_ascii_alphanumeric()) {
        return agent == name || !agent.is_empty() && stem.eq_ignore_ascii_case(name);
    }
    agent == name || !agent.is_empty() && folded(stem) == folded(name)
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Not(inner) => std::slice::from_ref(inner),
            Self::All(parts) | Self::Any(parts) => parts,
            _ => &[],
        }
    }

    /// The facts that it says hold, if it says nothing else.
    pub fn facts(&self) -> Option<Vec<&Fluent>> {
        match self {
            Self::Fact(fluent) => Some(vec![fluent]),
            Self::All(parts) => Some(parts.iter().map(Self::facts).collect::<Option<Vec<_>>>()?.concat()),
            _ => None,
        }
    }
}

impl Rule {
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.body.iter().chain(self.head.iter().flat_map(|own| &own.patterns))
    }

    fn guards(&self) -> impl Iterator<Item = &Calc> {
        let guards = self.patterns().map(|own| &own.guard).chain(self.head.iter().map(|own| &own.guard));
        guards.chain([&self.guard]).flatten()
    }

    /// Each act, with a field and a constant that it tests for equality.
    pub fn equalities(&self) -> impl Iterator<Item = (usize, usize, &Datum)> {
        self.guards().flat_map(Calc::equalities).flat_map(|(variable, value)| {
            let fields = self.patterns().flat_map(|own| own.fields.iter().map(|field| (own.act, *field)));
            fields
                .filter(move |(_, (_, own))| *own == variable)
                .map(move |(act, (field, _))| (act, field, value))
        })
    }

    /// Makes what an agent is compared with go by the protocol's names for agents too.
    pub fn name_agents(&mut self, meaning: &Meaning) {
        if meaning.aliases.is_empty() {
            return;
        }
        let in_head = self.head.iter_mut().flat_map(|own| {
            own.patterns.iter_mut().map(|pattern| &mut pattern.guard).chain([&mut own.guard])
        });
        let guards = self.body.iter_mut().map(|own| &mut own.guard).chain(in_head).chain([&mut self.guard]);
        let mut compared = Vec::new();
        for guard in guards.flatten() {
            guard.for_each_equal(&self.agents, &mut |other| match other {
                Calc::Variable(variable) if !self.agents.contains(variable) => compared.push(*variable),
                Calc::Constant(Datum::Text(name)) => {
                    *other = Calc::Constant(Datum::name(&meaning.agent(name)))
                }
                _ => {}
            });
        }
        if !compared.is_empty() {
            self.agents.extend(compared);
            self.name_agents(meaning);
        }
    }

    fn is_time(&self, variable: usize) -> bool {
        self.patterns().any(|pattern| pattern.time == Some(variable))
    }

    fn uses_time(&self, guard: &Option<Calc>) -> bool {
        guard.iter().flat_map(Calc::variables).any(|variable| self.is_time(variable))
    }

    /// Whether times can make it break where the order of events alone would not, and whether they can excuse it.
    pub fn dependence_on_time(&self) -> (bool, bool) {
        if self.patterns().flat_map(|own| &own.fields).any(|(_, variable)| self.is_time(*variable)) {
            return (true, true);
        }
        let moments =
            |own: &Pattern| self.body.iter().filter(|it| it.time.is_some() && it.time == own.time).count();
        let is_timed = |own: &Expectation| {
            own.within.is_some()
                || self.uses_time(&own.guard)
                || own.patterns.iter().any(|it| moments(it) > 0 || self.uses_time(&it.guard))
        };
        let has = |is_negative| self.head.iter().any(|own| own.is_negative == is_negative && is_timed(own));
        (
            has(false),
            has(true)
                || self.uses_time(&self.guard)
                || self.body.iter().any(|own| moments(own) > 1 || self.uses_time(&own.guard)),
        )
    }
}

impl Meaning {
    pub fn actions_of(&self, act: usize) -> impl Iterator<Item = &Action> + Clone {
        self.bearings[act].actions.iter().map(|at| &self.actions[*at])
    }

    /// The name that the protocol has for an agent of a log.
    #[inline]
    pub fn agent<'n>(&self, name: &'n CompactString) -> Cow<'n, CompactString> {
        let found = self.aliases.iter().find(|(alias, _)| !name.ends_with(']') && is_called(name, alias));
        found.map_or(Cow::Borrowed(name), |(_, role)| Cow::Owned(self.roles[role.index()].as_str().into()))
    }

    /// Whether the act goes between several pairs of roles, and it matters which.
    pub fn depends_on_route(&self, act: usize) -> bool {
        let names_a_role = |own: &Pattern| {
            let is_role = |party: &Party| matches!(party, Party::Named(name) if self.roles.contains(name));
            own.act == act && (is_role(&own.from) || is_role(&own.to))
        };
        let routes = self.routes.iter().filter(|own| own.0 == act).count();
        let meant = |own: &&Action| {
            own.act == act && !(own.fields.is_empty() && own.requires.is_empty() && own.effects.is_empty())
        };
        let actions = Vec::from_iter(self.actions.iter().filter(meant));
        // What a message does to a commitment depends on who sends it.
        let is_alike = |own: &&Action| {
            (&own.fields, &own.extents, &own.requires, &own.effects)
                == (&actions[0].fields, &actions[0].extents, &actions[0].requires, &actions[0].effects)
                && own
                    .effects
                    .iter()
                    .all(|it| matches!(it.operation, Operation::Initiate | Operation::Terminate))
        };
        let differ = !(actions.is_empty() || actions.len() == routes && actions.iter().all(is_alike));
        routes > 1 && (differ || self.rules.iter().flat_map(Rule::patterns).any(names_a_role))
    }

    pub fn has_deadlines(&self) -> bool {
        self.commitments.iter().any(|commitment| commitment.deadlines != [None; 2])
    }

    pub fn needs_time(&self) -> bool {
        self.has_deadlines() || self.rules.iter().any(|rule| rule.dependence_on_time() != (false, false))
    }
}

/// The messages that one letter of a temporal formula's program stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActionKind {
    pub act: Option<usize>,
    /// Fields, and the values that they must have.
    pub values: Vec<(usize, Datum)>,
    /// A role, and whether it must be one of the two ends or must not.
    pub role: Option<(RoleId, bool)>,
}

impl ActionKind {
    pub fn covers(&self, act: usize, ends: [RoleId; 2], fields: &[Datum]) -> bool {
        self.act.is_none_or(|own| own == act)
            && self.values.iter().all(|(field, value)| fields[*field] == *value)
            && self.role.is_none_or(|(role, takes_part)| ends.contains(&role) == takes_part)
    }
}
