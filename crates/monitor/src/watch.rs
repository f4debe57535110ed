//! Applies the observer and the flow to a log: keeps the open conversations, their deadlines and the tallies.

mod checkpoint;
mod following;
mod past;
mod timers;

use std::collections::hash_map::Entry;

pub use checkpoint::Snapshot;
use colloquy_model::kernel::Model;
use colloquy_model::meaning::{Meaning, Record, Rule};
use colloquy_model::protocol::{Channels, Protocol};
use compact_str::CompactString;
use following::{Follower, Thread};
use past::{Fate, Past, hash};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use timers::Timers;

use crate::spelling::Spellings;
use crate::{Alarm, Findings, Observer, Subject, Violation};

pub enum Report {
    Violation {
        conversation: CompactString,
        violation: Violation,
    },

    /// The conversation is judged no further.
    Inconclusive {
        conversation: CompactString,
        line: u64,
        reason: &'static str,
    },
    Warning(String),
}

const UNSUITED: &str = "a number may be missing, or written as text";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub triggered: u64,
    pub violations: u64,
    /// The hashes of the conversations with a violation.
    pub conversations: FxHashSet<u64>,
    pub pending: u64,
    has_mismatched: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub events: u64,
    pub inconclusive: u64,
    /// For the flow, permissions, commitments and the goal, and then for each rule.
    pub tallies: Vec<Tally>,
    /// The time of the last event.
    pub now: Option<i64>,
    has_gone_back: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Conversation {
    observer: Observer,
    /// `None` once there is no flow left to follow.
    thread: Option<Thread>,
    last_line: u64,
    last_time: Option<i64>,
}

pub struct Watch<'a> {
    meaning: &'a Meaning,
    expires: Option<i64>,
    follower: Option<Follower<'a>>,
    open: FxHashMap<CompactString, Box<Conversation>>,
    /// The room of the conversation that was forgotten last, for the next new one.
    spare: Option<Box<Conversation>>,
    /// Of the rules that span conversations.
    spanning: Observer,
    has_spanning: bool,
    past: Past,
    timers: Timers,
    spellings: Spellings,
    /// Then the spellings are of only a part of the log.
    has_resumed: bool,
    findings: Findings,
    pub totals: Totals,
    /// For the caller to take away.
    pub reports: Vec<Report>,
}

impl Subject {
    pub fn position(self) -> usize {
        match self {
            Self::Flow => 0,
            Self::Permission => 1,
            Self::Commitment => 2,
            Self::Goal => 3,
            Self::Rule(index) => 4 + index,
        }
    }

    /// As in the results of `check`.
    pub fn name(self, meaning: &Meaning) -> &str {
        match self {
            Self::Rule(index) => &meaning.rules[index].name,
            _ => ["faithful", "permitted", "commitments_met", "reaches_goal"][self.position()],
        }
    }

    /// Those that the meaning has something to say about.
    pub fn all(meaning: &Meaning) -> Vec<Self> {
        let has = [!meaning.actions.is_empty(), !meaning.commitments.is_empty(), meaning.goal.is_some()];
        let own =
            [Self::Permission, Self::Commitment, Self::Goal].into_iter().zip(has).filter(|(_, has)| *has);
        own.map(|(subject, _)| subject).chain((0..meaning.rules.len()).map(Self::Rule)).collect()
    }
}

impl<'a> Watch<'a> {
    pub fn new(protocol: &'a Protocol, model: &'a Model, meaning: &'a Meaning, channels: Channels) -> Self {
        Self {
            meaning,
            expires: protocol.expires,
            follower: protocol.flows().next().map(|_| Follower::new(protocol, model, meaning, channels)),
            open: FxHashMap::default(),
            spare: None,
            spanning: Observer::default(),
            has_spanning: meaning.rules.iter().any(|rule| rule.spans_conversations),
            past: Past::default(),
            timers: Timers::default(),
            spellings: Spellings::default(),
            has_resumed: false,
            findings: Findings::default(),
            totals: Totals {
                tallies: vec![Tally::default(); Subject::Rule(meaning.rules.len()).position()],
                ..Totals::default()
            },
            reports: Vec::new(),
        }
    }

    /// Books what the last step has found. Its alarms are for the spanning rules if `owner` is `None`.
    fn collect(&mut self, conversation: &CompactString, owner: Option<&CompactString>, line: u64) {
        let tallies = &mut self.totals.tallies;
        while let Some(subject) = self.findings.triggered.pop() {
            tallies[subject.position()].triggered += 1;
        }
        while let Some((time, alarm)) = self.findings.alarms.pop() {
            self.timers.add(time, owner.cloned(), alarm);
        }
        if self.findings.mismatches.is_empty() && self.findings.violations.is_empty() {
            return;
        }
        for subject in self.findings.mismatches.drain(..) {
            if !std::mem::replace(&mut tallies[subject.position()].has_mismatched, true) {
                let name = subject.name(self.meaning);
                self.reports.push(Report::Warning(format!("line {line}: a value does not suit what `{name}` does with it ({UNSUITED}), so that condition is taken to be false")));
            }
        }
        for violation in self.findings.violations.drain(..) {
            let tally = &mut tallies[violation.subject.position()];
            tally.violations += 1;
            let conversation =
                if violation.origin.is_empty() { conversation } else { &violation.origin }.clone();
            tally.conversations.insert(hash(&conversation));
            self.reports.push(Report::Violation { conversation, violation });
        }
    }

    /// Lets the deadlines before this time pass.
    pub fn advance(&mut self, now: i64) {
        while let Some((owner, alarm)) = self.timers.take_before(now) {
            let Some(name) = owner else {
                self.spanning.ring(self.meaning, alarm, now, &mut self.findings);
                self.collect(&CompactString::default(), None, 0);
                continue;
            };
            let Some(own) = self.open.get_mut(&name) else { continue };
            match (alarm, own.last_time.zip(self.expires).map(|(last, idle)| last.saturating_add(idle))) {
                (Alarm::Idleness, Some(end)) if end >= now => {
                    self.timers.add(end, Some(name), Alarm::Idleness)
                }
                (Alarm::Idleness, _) => self.end(&name),
                (alarm, _) => {
                    own.observer.ring(self.meaning, alarm, now, &mut self.findings);
                    let (line, is_over) = (own.last_line, own.is_over(self.meaning));
                    if is_over {
                        self.open.remove(&name);
                    }
                    self.collect(&name, Some(&name), line);
                }
            }
        }
        if self.timers.is_due_for_sweeping() {
            let (open, spanning) = (&self.open, &self.spanning);
            self.timers.sweep(|owner, alarm| {
                owner
                    .map_or(Some(spanning), |name| open.get(name).map(|own| &own.observer))
                    .is_some_and(|own| own.awaits(alarm))
            });
        }
    }

    fn give_up(&mut self, conversation: &CompactString, line: u64, reason: &'static str) {
        self.totals.inconclusive += 1;
        self.past.add(conversation, Fate::Ignored);
        self.reports.push(Report::Inconclusive { conversation: conversation.clone(), line, reason });
    }

    fn note_disorder(&mut self, record: &Record, before: Option<i64>) {
        if let Some((now, before)) = record.time.zip(before).filter(|(now, before)| now < before)
            && self.meaning.needs_time() | self.has_spanning
            && !std::mem::replace(&mut self.totals.has_gone_back, true)
        {
            let (line, seconds) = (record.line, before.abs_diff(now) as f64 / 1e9);
            self.reports.push(Report::Warning(format!("line {line}: the time goes back by {seconds}s, and events are judged in the order of the log; sort it, or use --skew")));
        }
    }

    pub fn observe(&mut self, record: &Record) {
        let (meaning, name) = (self.meaning, &record.conversation);
        self.totals.events += 1;
        if self.follower.is_some() {
            self.past.prefetch(name);
        }
        let before = std::mem::replace(&mut self.totals.now, record.time);
        if let Some(now) = record.time {
            self.advance(now);
        }
        let act = self.spellings.find(meaning, record);
        if let Some(act) = act.filter(|_| self.has_spanning) {
            self.note_disorder(record, before);
            let ends =
                self.open.get(name).map_or(&self.spanning, |own| &own.observer).ends(meaning, act, record);
            self.spanning.step_rules(meaning, (act, ends), record, true, &mut self.findings);
            self.collect(name, None, record.line);
        }
        let mut entry = match self.open.entry(name.clone()) {
            Entry::Occupied(entry) => {
                prefetch(&**entry.get());
                entry
            }
            Entry::Vacant(entry) => {
                let fate = self.follower.as_ref().and_then(|_| self.past.fate(name));
                if fate == Some(Fate::Ignored) {
                    return;
                }
                if let Some((now, idle)) = record.time.zip(self.expires) {
                    self.findings.alarms.push((now.saturating_add(idle), Alarm::Idleness));
                }
                let mut own = self.spare.take().unwrap_or_default();
                own.observer.restart(meaning, record, &mut self.findings);
                (own.last_line, own.last_time) = (0, None);
                own.thread = self.follower.as_ref().map(|_| Thread::new(fate.is_some()));
                entry.insert_entry(own)
            }
        };
        let own = &mut **entry.get_mut();
        // What was known of a conversation that has ended is gone, so only the flow can judge what comes after.
        let (before, is_forgotten) = (
            own.last_time,
            own.last_line == 0
                && own.thread.as_ref().is_some_and(|thread| thread.fate().is_some())
                && is_spent(meaning),
        );
        own.last_line = record.line;
        own.last_time = record.time.or(before);
        if let Some((follower, thread)) = self.follower.as_mut().zip(own.thread.as_mut())
            && let Err(reason) = follower.step(thread, act, record, &mut self.findings)
        {
            entry.remove();
            self.findings = Findings::default();
            return self.give_up(&record.conversation, record.line, reason);
        }
        if let Some(act) = act.filter(|_| !is_forgotten) {
            own.observer.step(meaning, act, record, &mut self.findings);
        }
        if is_forgotten || own.is_over(meaning) {
            if let Some(fate) = own.thread.as_ref().and_then(Thread::fate) {
                self.past.add(name, fate);
            }
            self.spare = Some(entry.remove());
        }
        self.note_disorder(record, before);
        self.collect(name, Some(name), record.line);
        if let Some(follower) = self.follower.as_mut().filter(|follower| follower.has_outgrown()) {
            let threads = self.open.iter_mut().filter_map(|(name, own)| Some((name, own.thread.as_mut()?)));
            let mut lost = follower.rebuild(threads);
            lost.sort_by_key(|(name, _)| self.open[name].last_line);
            for (name, reason) in lost {
                let line = self.open.remove(&name).map_or(0, |own| own.last_line);
                self.give_up(&name, line, reason);
            }
        }
    }

    /// Reports and counts what the event would violate, and says whether there is any. It is taken not to have happened.
    pub fn object(&mut self, record: &Record) -> bool {
        let (meaning, name, mut found) = (self.meaning, &record.conversation, Findings::default());
        record.time.into_iter().for_each(|now| self.advance(now));
        let (act, fate) = (meaning.acts.iter().position(|own| *own == record.act), self.past.fate(name));
        let fresh = Conversation {
            observer: Observer::new(meaning, record, &mut Findings::default()),
            thread: Some(Thread::new(fate.is_some())).filter(|_| fate != Some(Fate::Ignored)),
            ..Conversation::default()
        };
        let own = self.open.get(name).map_or(&fresh, |own| own);
        if let Some((follower, mut thread)) = self.follower.as_mut().zip(own.thread.clone())
            && let Err(reason) = follower.step(&mut thread, act, record, &mut found)
        {
            // Otherwise a sender could switch the rules off, by making its conversation inconclusive.
            let message = format!("`{}` would leave the conversation beyond judging: {reason}", record.act);
            let expected = "a message that the flow can follow".into();
            found.violations.push(Violation::new(
                Subject::Flow,
                record.line,
                record.from.clone(),
                message,
                expected,
            ));
        }
        if let Some(route) = act.map(|act| (act, own.observer.ends(meaning, act, record))) {
            own.observer.foresee(meaning, route, record, false, &mut found);
            self.spanning.foresee(meaning, route, record, true, &mut found);
        }
        // Otherwise a sender could slip past `amount > 100` by writing the number as text.
        found.mismatches.dedup();
        for subject in found.mismatches.drain(..).filter(|own| matches!(own, Subject::Rule(_))) {
            let message = format!("the rule cannot be applied to `{}`: {UNSUITED}", record.act);
            found.violations.push(Violation::new(
                subject,
                record.line,
                record.from.clone(),
                message,
                "a value that it can compare".into(),
            ));
        }
        found.violations.retain(|own| !own.subject.is_advice(meaning));
        let has_any = !found.violations.is_empty();
        self.findings.triggered.extend(found.violations.iter().map(|own| own.subject));
        self.findings.violations = found.violations;
        self.collect(name, Some(name), record.line);
        has_any
    }

    /// Drops a conversation without judging its end.
    pub fn forget(&mut self, name: &CompactString) {
        self.open.remove(name);
    }

    /// The open conversations beyond so many, those that have been silent longest.
    pub fn surplus(&self, most: usize) -> Vec<CompactString> {
        let mut names = if self.open.len() > most { self.open_names() } else { Vec::new() };
        names.truncate(most / 10);
        names
    }

    fn unmet(&mut self, own: &Conversation) -> Vec<Violation> {
        let flow = self
            .follower
            .as_mut()
            .zip(own.thread.as_ref())
            .and_then(|(follower, thread)| follower.unmet(thread, own.last_line));
        flow.into_iter().chain(own.observer.unmet(self.meaning, own.last_line)).collect()
    }

    fn doubt(&mut self, own: &Conversation) -> Option<&'static str> {
        self.follower.as_mut()?.doubt(own.thread.as_ref()?)
    }

    /// Nothing more will happen in this conversation.
    pub fn end(&mut self, name: &CompactString) {
        if let Some(own) = self.open.remove(name) {
            self.findings.violations = self.unmet(&own);
            self.collect(name, Some(name), own.last_line);
            if let Some(reason) = self.doubt(&own) {
                self.give_up(name, own.last_line, reason);
            }
        }
    }

    /// In the order of their last events.
    fn open_names(&self) -> Vec<CompactString> {
        let mut names: Vec<_> = self.open.iter().map(|(name, own)| (own.last_line, name.clone())).collect();
        names.sort();
        names.into_iter().map(|(_, name)| name).collect()
    }

    /// The facts and the open commitments of each open conversation.
    pub fn states(&self) -> Vec<(CompactString, [Vec<String>; 2])> {
        let state = |name: CompactString| (self.open[&name].observer.social.describe(self.meaning), name);
        self.open_names().into_iter().map(state).map(|(state, name)| (name, state)).collect()
    }

    /// A ban is meant never to be triggered, but a slip in its wire would look the same.
    fn idleness(&self, rule: &Rule) -> Option<String> {
        if !rule.head.is_empty() {
            return Some(format!("the rule `{}` was never triggered", rule.name));
        }
        let is_unmet = |act| {
            !self.has_resumed && rule.body.iter().any(|own| own.act == act) && !self.spellings.has_met(act)
        };
        let wire =
            self.meaning.wiring.layers.iter().flatten().find(|own| own.is_users && is_unmet(own.act))?;
        let act = &self.meaning.acts[wire.act];
        Some(format!(
            "no message has passed as `{act}`, which the rule `{}` is about; if one should have, check that wire and those before it",
            rule.name
        ))
    }

    /// If the log `may_go_on`, what is or may be still expected is counted as pending, and otherwise it is violated.
    pub fn finish(&mut self, may_go_on: bool) {
        let mut unmet = self.spanning.unmet(self.meaning, 0);
        unmet.retain(|own| matches!(own.subject, Subject::Rule(_)));
        for name in self.open_names() {
            if may_go_on {
                let own = self.open[&name].clone();
                unmet.extend(self.unmet(&own));
                self.totals.tallies[Subject::Flow.position()].pending +=
                    u64::from(self.doubt(&own).is_some());
            } else {
                self.end(&name);
            }
        }
        if may_go_on {
            unmet.iter().for_each(|own| self.totals.tallies[own.subject.position()].pending += 1);
        } else {
            self.findings.violations = unmet;
            self.collect(&CompactString::default(), None, 0);
        }
        let idle = self.meaning.rules.iter().enumerate().filter_map(|(index, rule)| {
            let is_idle = self.totals.tallies[Subject::Rule(index).position()].triggered == 0;
            (is_idle && !rule.is_standard).then(|| self.idleness(rule))?
        });
        let warnings: Vec<String> = self.spellings.warnings(self.meaning).into_iter().chain(idle).collect();
        self.reports.extend(warnings.into_iter().map(Report::Warning));
    }
}

/// Thousands of conversations outgrow the cache. Asking for all of one at once overlaps the misses.
fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of::<T>() + 63).step_by(64) {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    }
}

/// Once a flow has ended, only acts outside it can still need what has been said.
fn is_spent(meaning: &Meaning) -> bool {
    let is_free = |rule: &Rule| {
        !rule.spans_conversations
            && rule.patterns().any(|pattern| meaning.routes.iter().all(|(act, _)| *act != pattern.act))
    };
    !meaning.rules.iter().any(is_free) && meaning.actions.iter().all(|action| !action.is_free)
}

impl Conversation {
    /// Whether a later event of the same name would fare the same without it.
    fn is_over(&self, meaning: &Meaning) -> bool {
        let is_followed = self.thread.as_ref().is_some_and(|thread| thread.fate().is_none());

        !is_followed
            && (self.observer.is_blank() && meaning.initially.is_empty() && meaning.goal.is_none()
                || self.thread.is_some() && is_spent(meaning) && self.observer.duties(meaning).is_empty())
    }
}
