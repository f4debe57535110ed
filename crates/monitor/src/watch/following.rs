//! Where each conversation is in the flow, and who is to blame when it leaves it.

use colloquy_model::kernel::Model;
use colloquy_model::meaning::{Meaning, Record, is_called};
use colloquy_model::protocol::{Channels, Participant, Protocol, Role, RoleId};
use compact_str::CompactString;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Fate;
use crate::flow::{Automaton, End, Label, Outcome, Prospect, Speaker};
use crate::social::bindings;
use crate::symbols::Symbols;
use crate::{Findings, Subject, Violation};

/// Terms and configurations that may pile up before those of past conversations are thrown away.
const MOST_BUILT: usize = 200_000;
/// A set whose size may vary is followed for each size up to this, or to the one that `check` uses.
const USUAL_MOST_MEMBERS: u32 = 6;
const MOST_CASTS: usize = 256;
const TOO_MANY_MEMBERS: &str =
    "a set has more members than are followed; --set raises its size, to at most 256";
const TOO_MANY_STATES: &str = "too many states are possible";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    Start,
    At(u32),
    Ended,
    /// It has left the flow, which has been reported.
    Astray,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    place: Place,
    /// In the order in which they were met, each with the role that its name gives.
    agents: SmallVec<[(CompactString, Option<u16>); 2]>,
    symbols: Symbols,
    /// What may come next has been too much to work out, so that is not tried again at each message.
    #[serde(skip)]
    is_vast: bool,
}

pub struct Follower<'a> {
    protocol: &'a Protocol,
    model: &'a Model,
    meaning: &'a Meaning,
    channels: Channels,
    automaton: Automaton<'a>,
    /// For each act, whether rules or free actions give it a place outside the flow.
    is_free: Vec<bool>,
    roles: FxHashMap<CompactString, Option<u16>>,
    most_built: usize,
}

/// Everybody, for each size that the sets may have. With many sets, each goes less far.
fn casts(protocol: &Protocol) -> Vec<Vec<Participant>> {
    let sizes = |role: &Role, most: u32| {
        let (least, allowed) = (role.cardinality.0, role.cardinality.1.unwrap_or(u32::MAX));
        least
            ..=role.size.map_or(1, |size| {
                allowed.min(most.max(if most == USUAL_MOST_MEMBERS { size } else { least }))
            })
    };
    let count =
        |most| protocol.roles.iter().map(|role| sizes(role, most).count()).fold(1, usize::saturating_mul);
    let most = (0..=USUAL_MOST_MEMBERS).rfind(|most| count(*most) <= MOST_CASTS).unwrap_or(0);
    protocol.roles.iter().zip(0..).fold(vec![Vec::new()], |casts, (role, id)| {
        let member = |index| {
            if role.size.is_some() {
                Participant { role: RoleId(id), index }
            } else {
                Participant::single(RoleId(id))
            }
        };
        let longer = |cast: &Vec<Participant>| {
            sizes(role, most)
                .map(|size| cast.iter().copied().chain((0..size).map(member)).collect())
                .collect::<Vec<_>>()
        };
        casts.iter().flat_map(longer).collect()
    })
}

impl Thread {
    pub fn new(has_ended: bool) -> Self {
        Self {
            place: if has_ended { Place::Ended } else { Place::Start },
            agents: SmallVec::new(),
            symbols: Symbols::default(),
            is_vast: false,
        }
    }

    /// `None` while the flow may go on.
    pub fn fate(&self) -> Option<Fate> {
        match self.place {
            Place::Start | Place::At(_) => None,
            Place::Ended => Some(Fate::Ended),
            Place::Astray => Some(Fate::Ignored),
        }
    }

    fn position(&self) -> u32 {
        if let Place::At(position) = self.place { position } else { 0 }
    }
}

impl<'a> Follower<'a> {
    pub fn new(protocol: &'a Protocol, model: &'a Model, meaning: &'a Meaning, channels: Channels) -> Self {
        let casts = casts(protocol);
        let automaton = Automaton::new(protocol, model, meaning, channels, &casts);
        let is_free = (0..meaning.acts.len()).map(|act| automaton.vocabulary.act(act).is_none()).collect();
        let roles = FxHashMap::default();
        Self {
            protocol,
            model,
            meaning,
            channels,
            most_built: automaton.size() + MOST_BUILT,
            automaton,
            is_free,
            roles,
        }
    }

    fn end(&mut self, thread: &mut Thread, name: &CompactString) -> End {
        if name.is_empty() {
            return End::default();
        }
        let name = &*self.meaning.agent(name);
        let agent = thread.agents.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
            let role = self.roles.get(name).copied().unwrap_or_else(|| {
                let role = self
                    .protocol
                    .roles
                    .iter()
                    .position(|role| is_called(name, &role.name))
                    .map(|role| role as u16);
                self.roles.extend((self.roles.len() < 10_000).then(|| (name.clone(), role)));
                role
            });
            thread.agents.push((name.clone(), role));
            thread.agents.len() - 1
        });
        End { agent: Some(agent as u16), role: thread.agents[agent].1 }
    }

    fn name(&self, thread: &Thread, speaker: &Speaker) -> CompactString {
        speaker.agent.map_or_else(
            || self.protocol[speaker.role].name.as_str().into(),
            |agent| thread.agents[agent].0.clone(),
        )
    }

    fn expected(&self, thread: &Thread, speakers: &[Speaker]) -> String {
        let sends =
            speakers.iter().flat_map(|speaker| speaker.sends.iter().map(move |(act, _)| (speaker, act)));
        let sends: IndexSet<String> = sends
            .map(|(speaker, act)| format!("`{}` from {}", self.protocol[*act], self.name(thread, speaker)))
            .collect();
        let more = (sends.len() > 8).then(|| "...".to_owned());
        if sends.is_empty() {
            "nothing more".into()
        } else {
            sends.into_iter().take(8).chain(more).collect::<Vec<_>>().join(" or ")
        }
    }

    /// An error says why the conversation cannot be judged.
    pub fn step(
        &mut self,
        thread: &mut Thread,
        act: Option<usize>,
        record: &Record,
        findings: &mut Findings,
    ) -> Result<(), &'static str> {
        if thread.place == Place::Astray || act.is_some_and(|act| self.is_free[act]) {
            return Ok(());
        }
        let (mut outcome, mut has_wrong_ends) = (Outcome::Refused, false);
        if let Some(act) = act.filter(|_| thread.place != Place::Ended) {
            let label = self.label(thread, act, record).expect("an act that is not free is the flow's");
            if self.protocol.works_on_keys && thread.symbols.has_keys() {
                return Err(
                    "the protocol stores a key or computes with it, which cannot be followed in a log",
                );
            }
            outcome = self.automaton.step(thread.position(), &label);
            if outcome == Outcome::Refused
                && let Some(tokens) = self.automaton.vocabulary.without_unreadable(act, record, &label.tokens)
                && self.automaton.step(thread.position(), &Label { tokens, ..label }) != Outcome::Refused
            {
                return Err(
                    "a list or a record in it lacks a field, or is neither JSON nor written as in source",
                );
            }
            if outcome == Outcome::Refused && thread.place == Place::Start && !self.can_start(label.act) {
                return Err("it was joined midway");
            }
            has_wrong_ends = outcome == Outcome::Refused
                && self.automaton.step(thread.position(), &Label { ends: Default::default(), ..label })
                    != Outcome::Refused;
        }
        findings.triggered.extend((thread.place == Place::Start).then_some(Subject::Flow));
        thread.place = match outcome {
            Outcome::Crowded => return Err(TOO_MANY_MEMBERS),
            Outcome::Spent => return Err("it has more keys than the protocol spawns"),
            Outcome::Lost => return Err(TOO_MANY_STATES),
            Outcome::At(position) if thread.is_vast => Place::At(position),
            Outcome::At(position) => {
                let Prospect { can_end, speakers, .. } = self.automaton.prospect(position);
                thread.is_vast = can_end.is_none();
                // A spawn that has used up its `max` could go on.
                let is_over = *can_end == Some(true)
                    && speakers.is_empty()
                    && (self.protocol.keys.is_empty() || !thread.symbols.has_keys());
                if is_over { Place::Ended } else { Place::At(position) }
            }
            Outcome::Refused => {
                findings.violations.push(self.refusal(thread, act.is_some(), has_wrong_ends, record));
                Place::Astray
            }
        };
        Ok(())
    }

    /// The roles that the flow leaves for the sender and the receiver, if the message is the thread's next.
    pub fn route(&mut self, mut thread: Thread, act: usize, record: &Record) -> Option<[RoleId; 2]> {
        let label = self.label(&mut thread, act, record)?;
        self.automaton.route(thread.position(), &label)
    }

    /// `None` if the flow lacks the act.
    fn label(&mut self, thread: &mut Thread, act: usize, record: &Record) -> Option<Label> {
        let ends = [self.end(thread, &record.from), self.end(thread, &record.to)];
        let vocabulary = &self.automaton.vocabulary;
        Some(Label {
            act: vocabulary.act(act)?.0,
            ends,
            tokens: vocabulary.tokens(act, record, &mut thread.symbols),
        })
    }

    fn can_start(&mut self, act: u32) -> bool {
        self.automaton
            .prospect(0)
            .speakers
            .iter()
            .flat_map(|speaker| &speaker.sends)
            .any(|(own, _)| own.0 == act)
    }

    fn refusal(
        &mut self,
        thread: &Thread,
        is_known: bool,
        has_wrong_ends: bool,
        record: &Record,
    ) -> Violation {
        let speakers = if thread.place == Place::Ended {
            Vec::new()
        } else {
            self.automaton.prospect(thread.position()).speakers.clone()
        };
        let is_sender = |speaker: &&Speaker| {
            record.from.is_empty()
                || is_called(&record.from, &self.name(thread, speaker))
                || speaker.agent.is_none()
        };
        let mut sends = speakers.iter().filter(is_sender).flat_map(|speaker| &speaker.sends);
        let why = match thread.place {
            _ if !is_known => "is not a message of the protocol".into(),
            Place::Ended => "comes after the end of the conversation".into(),
            _ if !sends.any(|(act, _)| is_called(&record.act, &self.protocol[*act])) => {
                "is not allowed at this point".into()
            }
            _ if has_wrong_ends => "has the wrong sender or receiver".into(),
            _ => match bindings(self.meaning.fields.iter().zip(&record.fields)) {
                none if none.is_empty() => "has the wrong content".into(),
                with => format!("has the wrong content,{with}"),
            },
        };
        let (message, expected) = (format!("`{}` {why}", record.act), self.expected(thread, &speakers));
        Violation::by_sender(Subject::Flow, record, message, expected)
    }

    /// Why it cannot be told whether the conversation may end here.
    pub fn doubt(&mut self, thread: &Thread) -> Option<&'static str> {
        let Place::At(position) = thread.place else { return None };
        self.automaton.prospect(position).can_end.is_none().then_some(TOO_MANY_STATES)
    }

    /// What is violated if the conversation ends here. A flow that has no end may be left between two rounds.
    pub fn unmet(&mut self, thread: &Thread, line: u64) -> Option<Violation> {
        let Place::At(position) = thread.place else { return None };
        let prospect = self.automaton.prospect(position).clone();
        (prospect.can_end == Some(false) && !prospect.can_pause).then_some(())?;
        let blame = prospect
            .speakers
            .first()
            .map_or_else(CompactString::default, |speaker| self.name(thread, speaker));
        let (message, expected) =
            ("the conversation stops before its end".into(), self.expected(thread, &prospect.speakers));
        Some(Violation::new(Subject::Flow, line, blame, message, expected))
    }

    pub fn has_outgrown(&self) -> bool {
        self.automaton.size() > self.most_built
    }

    /// The messages that lead to where the thread is.
    pub fn path(&self, thread: &Thread) -> Vec<Label> {
        self.automaton.path(thread.position())
    }

    /// An error says why the conversation cannot be judged any more.
    pub fn retrace(&mut self, thread: &mut Thread, path: &[Label]) -> Result<(), &'static str> {
        if let Place::At(_) = thread.place {
            let step = |position, label| match self.automaton.step_again(position, label) {
                Outcome::At(next) => Ok(next),
                _ => Err("its place in the flow cannot be found again"),
            };
            thread.place = Place::At(path.iter().try_fold(0, step)?);
        }
        Ok(())
    }

    /// Starts the automaton afresh, with only what the open conversations need. Gives those that it has lost.
    pub fn rebuild<'t>(
        &mut self,
        threads: impl Iterator<Item = (&'t CompactString, &'t mut Thread)>,
    ) -> Vec<(CompactString, &'static str)> {
        let old = std::mem::replace(self, Self::new(self.protocol, self.model, self.meaning, self.channels));
        let lost = threads.filter_map(|(name, thread)| {
            self.retrace(thread, &old.path(thread)).err().map(|reason| (name.clone(), reason))
        });
        let lost = lost.collect();
        self.most_built = MOST_BUILT + 2 * self.automaton.size();
        lost
    }
}
