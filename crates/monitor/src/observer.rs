//! The observer of one conversation, and what it can find.

use colloquy_model::meaning::{Action, Datum, Meaning, Record, Requirement};
use colloquy_model::protocol::RoleId;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Social;
use crate::cast::Cast;
use crate::rules::Memory;

pub type Values = SmallVec<[Datum; 1]>;

/// An act, and the roles that it goes between if they are known.
pub type Route = (usize, Option<[RoleId; 2]>);

/// What a violation is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Flow,
    /// What an action requires.
    Permission,
    Commitment,
    Goal,
    Rule(usize),
}

impl Subject {
    pub(crate) fn of(requirement: &Requirement) -> Self {
        requirement.rule.map_or(Self::Permission, Self::Rule)
    }

    pub fn is_advice(self, meaning: &Meaning) -> bool {
        matches!(self, Self::Rule(index) if meaning.rules[index].is_advice)
    }
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub subject: Subject,
    pub line: u64,
    /// Empty if the log does not tell.
    pub blame: CompactString,
    pub message: String,
    pub expected: String,
    /// For a rule that spans conversations, the one that raised the expectation.
    pub origin: CompactString,
}

impl Violation {
    pub(crate) fn new(
        subject: Subject,
        line: u64,
        blame: CompactString,
        message: String,
        expected: String,
    ) -> Self {
        Self { subject, line, blame, message, expected, origin: CompactString::default() }
    }

    pub(crate) fn by_sender(subject: Subject, record: &Record, message: String, expected: String) -> Self {
        Self::new(subject, record.line, record.from.clone(), message, expected)
    }
}

/// What to look at again when a deadline has passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    Rule(usize, Values),
    Commitments,
    Idleness,
}

/// Something that is still to be done.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Duty {
    pub subject: Subject,
    pub text: String,
    /// The kind and the arguments, if it is a commitment.
    commitment: Option<(usize, Values)>,
}

impl Duty {
    /// A commitment stays the same when it passes to another debtor.
    pub fn is(&self, other: &Self) -> bool {
        if self.commitment.is_some() { self.commitment == other.commitment } else { self == other }
    }
}

/// What steps have found, for the caller to take away.
#[derive(Default)]
pub struct Findings {
    pub violations: Vec<Violation>,
    pub alarms: Vec<(i64, Alarm)>,
    pub triggered: Vec<Subject>,
    /// Where a value did not suit the operator that was applied to it.
    pub mismatches: Vec<Subject>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observer {
    pub social: Social,
    memory: Memory,
    pub(crate) cast: Cast,
    /// The facts and commitments are no longer known, since it has been unclear which action a message was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_lost: bool,
}

/// What every part of a step needs.
pub struct Scene<'s> {
    pub meaning: &'s Meaning,
    pub cast: &'s Cast,
    pub findings: &'s mut Findings,
}

impl Observer {
    pub fn new(meaning: &Meaning, start: &Record, findings: &mut Findings) -> Self {
        let mut observer = Self::default();
        observer.restart(meaning, start, findings);
        observer
    }

    /// For another conversation.
    pub(crate) fn restart(&mut self, meaning: &Meaning, start: &Record, findings: &mut Findings) {
        if self.is_blank() {
            self.cast = Cast::default();
        } else {
            *self = Self::default();
        }
        if !meaning.initially.is_empty() {
            self.social = Social::initial(&mut Scene { meaning, cast: &self.cast, findings }, start);
        }
    }

    /// Whether forgetting it would lose nothing.
    pub fn is_blank(&self) -> bool {
        self.memory.is_empty() && self.social.is_empty() && self.cast.is_plain() && !self.is_lost
    }

    /// From now on only the rules are judged. Whether that is new.
    pub(crate) fn lose_track(&mut self) -> bool {
        self.social = Social::default();
        !std::mem::replace(&mut self.is_lost, true)
    }

    fn action<'m>(&self, meaning: &'m Meaning, (act, ends): Route, record: &Record) -> Option<&'m Action> {
        let mut all = meaning.actions_of(act);
        let fits =
            |roles| ends.map_or_else(|| self.cast.allows(meaning, (act, roles), record), |own| own == roles);
        let fitting = all.clone().find(|action| fits([action.from, action.to]));
        fitting.or_else(|| all.next().filter(|_| !meaning.wiring.is_empty()))
    }

    /// Finds the violations and mismatches that `step` and `step_spanning` would find, but changes nothing.
    pub(crate) fn foresee(
        &self,
        spanning: &Self,
        meaning: &Meaning,
        act: usize,
        record: &Record,
        findings: &mut Findings,
    ) {
        let (scene, route) =
            (&mut Scene { meaning, cast: &self.cast, findings }, (act, self.cast.ends(meaning, act, record)));
        match self.action(meaning, route, record) {
            Some(action) if meaning.commitments.is_empty() => _ = self.social.judge(scene, action, record),
            Some(action) => self.social.clone().act(scene, action, record),
            None => {}
        }
        for &index in &meaning.bearings[act].vetoes {
            if meaning.rules[index].spans_conversations { spanning } else { self }
                .memory
                .foresee(scene, index, route, record);
        }
    }

    /// For the observer of the rules that span conversations. The cast is that of the message's own.
    pub(crate) fn step_spanning(&mut self, scene: &mut Scene, (act, ends): Route, record: &Record) {
        let ends = ends.or_else(|| scene.cast.ends(scene.meaning, act, record));
        self.memory.step_rules(scene, (act, ends), record, true);
    }

    /// Judges a message, and returns its ends. The cast tells those if the route does not.
    pub(crate) fn step(
        &mut self,
        meaning: &Meaning,
        (act, ends): Route,
        record: &Record,
        findings: &mut Findings,
    ) -> Option<[RoleId; 2]> {
        if meaning.actions.is_empty() && meaning.rules.is_empty() {
            return None;
        }
        let ends = ends.or_else(|| self.cast.ends(meaning, act, record));
        // On a wire, one agent may be both client and server.
        if let Some(roles) = ends.filter(|_| meaning.wiring.is_empty()) {
            self.cast.introduce(meaning, record, roles);
        }
        if let Some(first) = meaning.actions_of(act).next().filter(|_| !self.is_lost) {
            match self.action(meaning, (act, ends), record) {
                Some(action) => {
                    self.social.act(&mut Scene { meaning, cast: &self.cast, findings }, action, record)
                }
                None if first.is_free => {
                    let expected = format!(
                        "`{}` from {} to {}",
                        record.act,
                        meaning.roles[first.from.index()],
                        meaning.roles[first.to.index()]
                    );
                    let message = format!("`{}` goes between the wrong agents", record.act);
                    findings.violations.push(Violation::by_sender(
                        Subject::Permission,
                        record,
                        message,
                        expected,
                    ));
                }
                None => {}
            }
        }
        self.memory.step_rules(
            &mut Scene { meaning, cast: &self.cast, findings },
            (act, ends),
            record,
            false,
        );
        ends
    }

    /// For a search, in which one conversation is all there is.
    pub fn hear(&mut self, meaning: &Meaning, act: usize, record: &Record, findings: &mut Findings) {
        let ends = self.step(meaning, (act, None), record, findings);
        self.memory.step_rules(&mut Scene { meaning, cast: &self.cast, findings }, (act, ends), record, true);
    }

    /// Lets the message meet what rules expect, and do nothing else.
    pub fn answer(&mut self, meaning: &Meaning, act: usize, record: &Record) {
        let route = (act, self.cast.ends(meaning, act, record));
        let scene = &mut Scene { meaning, cast: &self.cast, findings: &mut Findings::default() };
        meaning.bearings[act].rules.iter().for_each(|index| self.memory.answer(scene, *index, route, record));
    }

    /// The time is now past the alarm's.
    pub fn ring(&mut self, meaning: &Meaning, alarm: Alarm, now: i64, findings: &mut Findings) {
        let scene = &mut Scene { meaning, cast: &self.cast, findings };
        match alarm {
            Alarm::Rule(rule, key) => self.memory.ring(scene, (rule, key), now),
            _ => self.social.ring(scene, now),
        }
    }

    pub fn awaits(&self, alarm: &Alarm) -> bool {
        if let Alarm::Rule(rule, key) = alarm { self.memory.has(*rule, key) } else { true }
    }

    /// Every alarm that is still to ring.
    pub fn alarms(&self, meaning: &Meaning) -> Vec<(i64, Alarm)> {
        self.memory
            .alarms(meaning)
            .chain(self.social.deadlines().map(|time| (time, Alarm::Commitments)))
            .collect()
    }

    /// What would be violated if nothing more happened.
    pub fn unmet(&self, meaning: &Meaning, last_line: u64) -> Vec<Violation> {
        let mut findings = Findings::default();
        let scene = &mut Scene { meaning, cast: &self.cast, findings: &mut findings };
        self.memory.close(scene);
        if !self.is_lost {
            self.social.close(scene, last_line);
        }
        findings.violations
    }

    pub fn duties(&self, meaning: &Meaning) -> Vec<Duty> {
        let mut owed = self.social.debts();
        let duty = |unmet: Violation| {
            let commitment = (unmet.subject == Subject::Commitment).then(|| owed.next()).flatten();
            Duty { subject: unmet.subject, text: unmet.expected, commitment }
        };
        self.unmet(meaning, 0).into_iter().map(duty).collect()
    }
}
