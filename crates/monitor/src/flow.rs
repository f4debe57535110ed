//! Follows a flow from its sends alone, by an automaton that is built as logs need it.
//!
//! A position is every configuration that hidden receives, decisions and timeouts allow. A role's hidden steps are
//! put off until it sends, which loses nothing, since nobody else can notice them.

use colloquy_model::kernel::{Model, Value};
use colloquy_model::meaning::Meaning;
use colloquy_model::protocol::{
    ActId, Channels, Event, Foresight, Kind, Mishap, Options, Order, Participant, Protocol, RoleId, Run,
    Stage, State, Status, Unseen,
};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::symbols::{Naming, Reading, Token, Vocabulary};

/// Beyond this, what a conversation may be doing is not worked out.
const MOST_CONFIGURATIONS: usize = 20_000;
const MOST_IN_FLIGHT: usize = 10_000;

/// One end of a message: the agent, numbered as the conversation has met it, and the role that its name gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct End {
    pub agent: Option<u16>,
    pub role: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub act: u32,
    pub ends: [End; 2],
    pub tokens: SmallVec<[Token; 2]>,
}

/// A state, whom each agent plays in it, and what the log calls its keys.
type Configuration = (State, Vec<Participant>, Naming);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    At(u32),
    Refused,
    /// It names a new agent, and a set that could have more members has all that are followed.
    Crowded,
    /// It has a new key, and a spawn has used up its `max`.
    Spent,
    /// The monitor cannot follow the conversation any further.
    Lost,
}

/// A role that has something to say: which agent plays it, if that is known, and what it may send.
#[derive(Clone)]
pub struct Speaker {
    pub agent: Option<usize>,
    pub role: RoleId,
    pub sends: Vec<(ActId, RoleId)>,
}

#[derive(Clone, Default)]
pub struct Prospect {
    /// `None` if that could not be worked out.
    pub can_end: Option<bool>,
    /// Whether the flow is endless, and all may be between two rounds.
    pub can_pause: bool,
    pub speakers: Vec<Speaker>,
}

#[derive(Default)]
struct Position {
    /// A shortest known way here.
    origin: Option<(u32, Label)>,
    next: FxHashMap<Label, Outcome>,
    routes: FxHashMap<Label, [RoleId; 2]>,
    prospect: Option<Prospect>,
}

pub struct Automaton<'a> {
    pub vocabulary: Vocabulary,
    stage: Stage<'a>,
    foresight: Foresight,
    configurations: IndexSet<Configuration, FxBuildHasher>,
    sets: IndexSet<Vec<usize>, FxBuildHasher>,
    positions: Vec<Position>,
    /// Of each set at its largest.
    last_members: Vec<Participant>,
    /// Not even the start could be worked out.
    is_too_large: bool,
    is_endless: bool,
}

impl<'a> Automaton<'a> {
    /// Position 0 is the start. `casts` has everybody for each size that the sets may have.
    pub fn new(
        protocol: &'a Protocol,
        model: &'a Model,
        meaning: &Meaning,
        channels: Channels,
        casts: &[Vec<Participant>],
    ) -> Self {
        // A log does not show when a message was taken.
        let order = if channels.order == Order::Sync { Order::Fifo } else { channels.order };
        let mut stage = Stage::new(
            protocol,
            model,
            Options { channels: Channels { order, ..channels }, bound: MOST_IN_FLIGHT, is_timed: false },
        );
        stage.terms.is_open = true;
        let starts = stage.bounded(|stage| {
            casts.iter().map(|cast| (stage.initial(cast), Vec::new(), Naming::default())).collect()
        });
        let (is_too_large, configurations): (_, IndexSet<_, _>) =
            (starts.is_none(), starts.unwrap_or_default());
        let sets = [(0..configurations.len()).collect()].into_iter().collect();
        let mut last_members: Vec<Participant> =
            casts.last().into_iter().flatten().copied().filter(|who| who.is_member()).rev().collect();
        last_members.dedup_by_key(|who| who.role);
        Self {
            vocabulary: Vocabulary::new(protocol, model, meaning),
            stage,
            foresight: Foresight::of(protocol),
            configurations,
            sets,
            positions: vec![Position::default()],
            last_members,
            is_too_large,
            is_endless: protocol.is_endless(),
        }
    }

    pub fn size(&self) -> usize {
        self.stage.terms.count() + self.configurations.len()
    }

    /// The roles that the message goes between, if they are the same in all that may be the case.
    pub fn route(&mut self, position: u32, label: &Label) -> Option<[RoleId; 2]> {
        self.step(position, label);
        self.positions[position as usize].routes.get(label).copied()
    }

    pub fn path(&self, position: u32) -> Vec<Label> {
        let origins =
            std::iter::successors(self.positions[position as usize].origin.as_ref(), |(from, _)| {
                self.positions[*from as usize].origin.as_ref()
            });
        let mut labels: Vec<Label> = origins.map(|(_, label)| label.clone()).collect();
        labels.reverse();
        labels
    }

    /// The states that the participant can reach without sending. Its choices fit a send, if that is to follow.
    fn closure(
        &mut self,
        start: &State,
        who: Participant,
        send: Option<(ActId, &[Vec<Value>])>,
    ) -> Option<IndexSet<State, FxBuildHasher>> {
        let (mut reached, mut next): (IndexSet<State, FxBuildHasher>, _) =
            ([start.clone()].into_iter().collect(), 0);
        while let Some(state) = reached.get_index(next).cloned() {
            next = Some(next + 1)
                .filter(|next| *next < MOST_CONFIGURATIONS && !self.stage.terms.is_overwhelmed)?;
            let mut hidden = self.stage.moves(&state, who).all;
            hidden.retain(|step| !matches!(step.event.kind, Kind::Send | Kind::Crash | Kind::Rest));
            for step in hidden {
                let unseen = Unseen {
                    event: &step.event,
                    sites: &step.sites,
                    terms: [state.view(who).term, step.next],
                };
                let steps = match send
                    .and_then(|_| self.foresight.in_place_of(&mut self.stage.terms, unseen, send))
                {
                    Some(events) => {
                        events.iter().filter_map(|event| self.stage.find(&state, event, None)).collect()
                    }
                    None => vec![step],
                };
                for step in steps {
                    reached.extend(
                        Some(self.stage.after(&state, &step))
                            .filter(|after| after.run != Run::Broken && !after.has_failed()),
                    );
                }
            }
        }
        Some(reached)
    }

    /// Whom the end may be. Of the members who have no agent yet, a named one is the first.
    fn candidates(&self, (state, played, _): &Configuration, end: End, is_exact: bool) -> Vec<Participant> {
        let mut all = state.cast();
        match end.agent.map(|agent| played.get(usize::from(agent))) {
            Some(Some(known)) => return vec![*known],
            Some(None) => all.retain(|who| !played.contains(who)),
            None => {}
        }
        all.retain(|who| end.role.is_none_or(|role| u32::from(role) == who.role.0));
        if end.agent.is_some() && is_exact {
            all.dedup_by_key(|who| who.role);
        }
        all
    }

    fn successors(
        &mut self,
        configuration: &Configuration,
        (label, reading): (&Label, &Reading),
        found: &mut Vec<(usize, [RoleId; 2])>,
    ) -> Option<()> {
        let (act, [from, to]) = (ActId(label.act), label.ends);
        let (contents, is_exact) = (&reading.contents, from.agent.is_some() && to.agent.is_some());
        let channels = self.stage.options.channels;
        let mishaps = [
            Some(None),
            channels.lossy.then_some(Some(Mishap::Lost)),
            channels.duplicating.then_some(Some(Mishap::Duplicated)),
        ];
        for sender in self.candidates(configuration, from, is_exact) {
            let mut cast = configuration.clone();
            cast.1.extend(
                from.agent.filter(|agent| usize::from(*agent) == configuration.1.len()).map(|_| sender),
            );
            let mut receivers = self.candidates(&cast, to, is_exact);
            receivers
                .retain(|receiver| self.stage.terms.may_send(cast.0.view(sender).term, sender, *receiver));
            for state in if receivers.is_empty() {
                IndexSet::default()
            } else {
                self.closure(&cast.0, sender, Some((act, contents)))?
            } {
                for (receiver, content) in receivers
                    .iter()
                    .flat_map(|receiver| contents.iter().map(move |content| (*receiver, content)))
                {
                    let event = Event {
                        content: content.clone(),
                        ..Event::new(sender, Kind::Send, &[receiver], act)
                    };
                    for step in mishaps
                        .iter()
                        .flatten()
                        .filter_map(|mishap| self.stage.find(&state, &event, *mishap))
                        .collect::<Vec<_>>()
                    {
                        let (after, mut played) = (self.stage.after(&state, &step), cast.1.clone());
                        played.extend(
                            to.agent.filter(|agent| usize::from(*agent) == cast.1.len()).map(|_| receiver),
                        );
                        let is_sound = after.run != Run::Broken && !after.has_failed();
                        let id = is_sound.then(|| {
                            self.configurations.insert_full((after, played, reading.naming.clone())).0
                        });
                        found.extend(id.map(|id| (id, [sender.role, receiver.role])));
                    }
                }
            }
        }
        (found.len() < MOST_CONFIGURATIONS).then_some(())
    }

    fn is_crowded(&self, position: u32, label: &Label) -> bool {
        let is_full = |played: &[Participant], last: &Participant| {
            let may_grow =
                self.stage.protocol()[last.role].cardinality.1.is_none_or(|most| last.index + 1 < most);
            may_grow
                && played.contains(last)
                && label
                    .ends
                    .iter()
                    .any(|end| end.agent.is_some_and(|agent| usize::from(agent) >= played.len()))
        };
        let mut casts = self.sets[position as usize].iter().map(|id| &self.configurations[*id].1);
        casts.any(|played| self.last_members.iter().any(|last| is_full(played, last)))
    }

    fn lacks_a_key(&self, position: u32, label: &Label) -> bool {
        let mut namings = self.sets[position as usize].iter().map(|id| &self.configurations[*id].2);
        namings.any(|naming| self.vocabulary.lacks_a_key(ActId(label.act), &label.tokens, naming))
    }

    /// As [`Stage::bounded`].
    fn bounded<T>(&mut self, question: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.stage.terms.start_question();
        let answer = question(self);
        self.stage.end_question().and(answer)
    }

    pub fn step(&mut self, position: u32, label: &Label) -> Outcome {
        self.known_step(position, label).unwrap_or_else(|| {
            let found = self.bounded(|own| own.reached(position, label));
            self.new_step(position, label, found)
        })
    }

    /// A step that has been found before is found again, even if that is more work without the memos.
    pub fn step_again(&mut self, position: u32, label: &Label) -> Outcome {
        self.known_step(position, label).unwrap_or_else(|| {
            let found = self.reached(position, label);
            let found = self.stage.end_question().and(found);
            self.new_step(position, label, found)
        })
    }

    fn known_step(&self, position: u32, label: &Label) -> Option<Outcome> {
        if self.is_too_large {
            Some(Outcome::Lost)
        } else {
            self.positions[position as usize].next.get(label).copied()
        }
    }

    fn reached(&mut self, position: u32, label: &Label) -> Option<Vec<usize>> {
        let mut found = Vec::new();
        for id in self.sets[position as usize].clone() {
            let configuration = self.configurations[id].clone();
            for reading in self.vocabulary.readings(ActId(label.act), &label.tokens, &configuration.2) {
                self.stage.terms.ruled_out = self.vocabulary.unsuited(&reading, &configuration.2);
                let followed = self.successors(&configuration, (label, &reading), &mut found);
                self.stage.terms.ruled_out.clear();
                followed?;
            }
        }
        let (mut found, routes): (Vec<_>, IndexSet<_>) = found.into_iter().unzip();
        if routes.len() == 1 {
            self.positions[position as usize].routes.insert(label.clone(), routes[0]);
        }
        found.sort();
        found.dedup();
        Some(found)
    }

    fn new_step(&mut self, position: u32, label: &Label, found: Option<Vec<usize>>) -> Outcome {
        let outcome = match found {
            None => Outcome::Lost,
            Some(none) if none.is_empty() && self.is_crowded(position, label) => Outcome::Crowded,
            Some(none) if none.is_empty() && self.lacks_a_key(position, label) => Outcome::Spent,
            Some(none) if none.is_empty() => Outcome::Refused,
            Some(found) => {
                let (id, is_new) = self.sets.insert_full(found);
                let origin = Some((position, label.clone()));
                self.positions.extend(is_new.then(|| Position { origin, ..Position::default() }));
                Outcome::At(id as u32)
            }
        };
        self.positions[position as usize].next.insert(label.clone(), outcome);
        outcome
    }

    /// Each participant's hidden steps are its own affair, so each is followed alone.
    fn work_out(&mut self, position: u32) -> Option<Prospect> {
        // Without a start, no speaker would mean that nothing may be said.
        (!self.is_too_large).then_some(())?;
        let (mut prospect, protocol) = (
            Prospect { can_end: Some(false), can_pause: false, speakers: Vec::new() },
            self.stage.protocol(),
        );
        for id in self.sets[position as usize].clone() {
            let ((state, played, _), mut can_end) = (self.configurations[id].clone(), true);
            let mut can_pause = self.is_endless;
            for who in state.cast() {
                let (mut can_stop, mut sends) = (protocol[who.role].may_crash, IndexSet::<_>::new());
                let mut has_pause = false;
                for state in self.closure(&state, who, None)? {
                    has_pause = has_pause || can_pause && self.stage.may_pause(&state, who);
                    let is_idle =
                        state.view(who).status == Status::Active && !self.stage.is_pending(&state, who);
                    can_stop |= is_idle && state.letters.iter().all(|letter| letter.to != who);
                    let steps = self
                        .stage
                        .moves(&state, who)
                        .all
                        .into_iter()
                        .filter(|step| step.event.kind == Kind::Send);
                    let steps: Vec<_> =
                        steps.filter(|step| self.stage.after(&state, step).run != Run::Broken).collect();
                    sends.extend(steps.into_iter().map(|step| (step.event.act, step.event.others[0].role)));
                }
                can_pause &= can_stop || has_pause;
                let agent = played.iter().position(|own| *own == who);
                // Those who cannot stop come first.
                let place = if can_stop { prospect.speakers.len() } else { 0 };
                (!sends.is_empty()).then(|| {
                    prospect
                        .speakers
                        .insert(place, Speaker { agent, role: who.role, sends: sends.into_iter().collect() })
                });
                can_end &= can_stop;
            }
            prospect.can_end = prospect.can_end.map(|before| before || can_end);
            prospect.can_pause |= can_pause;
        }
        Some(prospect)
    }

    pub fn prospect(&mut self, position: u32) -> &Prospect {
        let known = self.positions[position as usize].prospect.take();
        let prospect =
            known.unwrap_or_else(|| self.bounded(|own| own.work_out(position)).unwrap_or_default());
        self.positions[position as usize].prospect.insert(prospect)
    }
}
