//! Applies the observer and the flow to a log: keeps the open conversations, their deadlines and the tallies.

mod checkpoint;
mod ending;
mod following;
mod objection;
mod open;
mod past;
mod timers;

pub use checkpoint::Snapshot;
use colloquy_model::kernel::Model;
use colloquy_model::meaning::{Datum, Meaning, Party, Record, Rule};
use colloquy_model::protocol::{Channels, Protocol, RoleId};
use compact_str::CompactString;
use following::{Follower, Thread};
use hashbrown::hash_table::Entry;
use open::Open;
use past::{Fate, Overtaken, Past, hash};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use timers::Timers;

use crate::cast::Cast;
use crate::observer::Scene;
use crate::spelling::Spellings;
use crate::{Alarm, Findings, Observer, Subject, Violation};

pub enum Report {
    Violation {
        conversation: CompactString,
        violation: Violation,
    },

    /// The conversation, or its facts and commitments, are judged no further.
    Inconclusive {
        conversation: CompactString,
        line: u64,
        reason: &'static str,
    },
    /// With the line that has drawn it, if one has.
    Warning(Option<u64>, String),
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
    /// A snapshot has it beside the rest.
    #[serde(skip)]
    name: CompactString,
    observer: Observer,
    /// `None` once there is no flow left to follow.
    thread: Option<Thread>,
    last_line: u64,
    last_time: Option<i64>,
}

pub struct Watch<'a> {
    meaning: &'a Meaning,
    model: &'a Model,
    expires: Option<i64>,
    follower: Option<Follower<'a>>,
    open: Open,
    /// The room of the conversation that was forgotten last, for the next new one.
    spare: Option<Box<Conversation>>,
    /// Of the rules that span conversations.
    spanning: Observer,
    has_spanning: bool,
    /// For each act, whether it cannot be judged without knowing the roles that it goes between.
    needs_roles: Vec<bool>,
    overtaken: Overtaken,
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
            model,
            expires: protocol.expires,
            follower: protocol.flows().next().map(|_| Follower::new(protocol, model, meaning, channels)),
            open: Open::default(),
            spare: None,
            spanning: Observer::default(),
            has_spanning: meaning.rules.iter().any(|rule| rule.spans_conversations),
            needs_roles: (0..meaning.acts.len())
                .map(|act| meaning.wiring.is_empty() && meaning.depends_on_route(act))
                .collect(),
            overtaken: Overtaken::default(),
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
                self.reports.push(Report::Warning(Some(line), format!("a value does not suit what `{name}` does with it ({UNSUITED}), so that condition is taken to be false")));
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
        self.advance_by(now, None);
    }

    fn advance_by(&mut self, now: i64, speaker: Option<&CompactString>) {
        while let Some((owner, alarm)) = self.timers.take_before(now) {
            let Some(name) = owner else {
                self.spanning.ring(self.meaning, alarm, now, &mut self.findings);
                self.collect(&CompactString::default(), None, 0);
                continue;
            };
            let Some(own) = self.open.get_mut(&name) else { continue };
            if speaker != Some(&name) && alarm != Alarm::Idleness {
                self.overtaken.add(&name);
            }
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
        if record.time < before && self.meaning.needs_time() | self.has_spanning {
            self.warn_of_disorder(record, before);
        }
    }

    /// Once, for a record that comes after one of a later time.
    pub fn warn_of_disorder(&mut self, record: &Record, before: Option<i64>) {
        if let Some((now, before)) = record.time.zip(before)
            && !std::mem::replace(&mut self.totals.has_gone_back, true)
        {
            let (line, seconds) = (record.line, before.abs_diff(now) as f64 / 1e9);
            self.reports.push(Report::Warning(Some(line), format!("the time goes back by {seconds}s, and events are judged in the order of the log; sort it, or use --skew with more than that")));
        }
    }

    /// The roles that the message goes between, if only the flow tells them. An error if nothing does.
    fn route(&mut self, act: usize, record: &Record) -> Result<Option<[RoleId; 2]>, &'static str> {
        let (own, nobody) = (self.open.get(&record.conversation), Cast::default());
        if own.map_or(&nobody, |own| &own.observer.cast).routes(self.meaning, act, record).nth(1).is_none() {
            return Ok(None);
        }
        let thread = own.and_then(|own| own.thread.clone()).unwrap_or(Thread::new(false));
        let route = self.follower.as_mut().and_then(|follower| follower.route(thread, act, record));
        route.map(Some).ok_or("the log does not tell which roles its message goes between")
    }

    /// Rules and facts compare texts, so they get a list, a record or the like as a trace would have it.
    #[inline]
    fn respelt(&self, record: &Record) -> Option<Box<Record>> {
        let mut respelt = None;
        for (field, structure) in &self.meaning.compounds {
            let datum = Some(&record.fields[*field]).filter(|own| **own != Datum::Absent);
            if let Some(value) = datum.and_then(|own| structure.read(own)) {
                let copy = respelt.get_or_insert_with(|| Box::new(record.clone()));
                copy.fields[*field] = Datum::of(&value, self.model);
            }
        }
        respelt
    }

    /// Only a hint: asks the memory for what these events will need, so that the waits overlap.
    pub fn prepare_for(&self, records: &[Record]) {
        for name in records.iter().map(|record| &record.conversation) {
            self.open.prefetch(name);
            if self.follower.is_some() {
                self.past.prefetch(name);
            }
        }
    }

    pub fn observe(&mut self, record: &Record) {
        let (meaning, name) = (self.meaning, &record.conversation);
        self.totals.events += 1;
        let before = std::mem::replace(&mut self.totals.now, record.time);
        if let Some(now) = record.time {
            self.advance_by(now, Some(name));
            let missed = self.overtaken.note(name, now);
            self.note_disorder(record, missed);
        }
        let act = self.spellings.find(meaning, record);
        let route = act.filter(|act| self.needs_roles[*act]).map_or(Ok(None), |act| self.route(act, record));
        let (ends, respelt) = (route.unwrap_or_default(), self.respelt(record));
        let meant = respelt.as_deref().unwrap_or(record);
        if let Some(act) = act.filter(|_| self.has_spanning) {
            self.note_disorder(record, before);
            let nobody = Cast::default();
            let cast = self.open.get(name).map_or(&nobody, |own| &own.observer.cast);
            let findings = &mut self.findings;
            self.spanning.step_spanning(&mut Scene { meaning, cast, findings }, (act, ends), meant);
            self.collect(name, None, record.line);
        }
        let mut entry = match self.open.entry(name) {
            Entry::Occupied(entry) => entry,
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
                (own.name, own.last_line, own.last_time) = (name.clone(), 0, None);
                own.thread = self.follower.as_ref().map(|_| Thread::new(fate.is_some()));
                entry.insert(own)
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
        // One that has left the flow is decided.
        if let Err(reason) = route
            && own.observer.lose_track()
            && own.thread.as_ref().and_then(Thread::fate) != Some(Fate::Ignored)
        {
            self.totals.inconclusive += 1;
            self.reports.push(Report::Inconclusive { conversation: name.clone(), line: record.line, reason });
        }
        if let Some(act) = act.filter(|_| !is_forgotten) {
            own.observer.step(meaning, (act, ends), meant, &mut self.findings);
        }
        if is_forgotten || own.is_over(meaning) {
            if let Some(fate) = own.thread.as_ref().and_then(Thread::fate) {
                self.past.add(name, fate);
            }
            self.spare = Some(entry.remove().0);
        }
        self.note_disorder(record, before);
        self.collect(name, Some(name), record.line);
        if let Some(follower) = self.follower.as_mut().filter(|follower| follower.has_outgrown()) {
            let threads = self.open.iter_mut().filter_map(|own| Some((&own.name, own.thread.as_mut()?)));
            let mut lost = follower.rebuild(threads);
            lost.sort_by_key(|(name, _)| self.open[name].last_line);
            for (name, reason) in lost {
                let line = self.open.remove(&name).map_or(0, |own| own.last_line);
                self.give_up(&name, line, reason);
            }
        }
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

    /// In the order of their last events.
    fn open_names(&self) -> Vec<CompactString> {
        let mut names: Vec<_> = self.open.iter().map(|own| (own.last_line, own.name.clone())).collect();
        names.sort();
        names.into_iter().map(|(_, name)| name).collect()
    }

    /// The facts and the open commitments of each open conversation.
    pub fn states(&self) -> Vec<(CompactString, [Vec<String>; 2])> {
        let state = |name: CompactString| (self.open[&name].observer.social.describe(self.meaning), name);
        self.open_names().into_iter().map(state).map(|(state, name)| (name, state)).collect()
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
        rule.patterns().any(|pattern| {
            // A rule that spans conversations has its own memory, but not its own cast.
            let names_a_role = [&pattern.from, &pattern.to].iter().any(|own| matches!(own, Party::Named(_)));
            (!rule.spans_conversations || names_a_role)
                && meaning.routes.iter().all(|(act, _)| *act != pattern.act)
        })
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
