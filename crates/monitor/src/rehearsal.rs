//! Plays all the roles of a flow but one, for an agent that is seen only by its messages.
//!
//! A scene is every state that the messages to and from the agent allow. Its inputs arrive at once, which hides no
//! race: the others may send before they have read what it has sent.

use colloquy_model::kernel::{Fault, Model, Value};
use colloquy_model::meaning::{Datum, Meaning};
use colloquy_model::protocol::{
    ActId, Event, Kind, Move, Moves, Options, Participant, Protocol, Run, SiteId, Stage, State,
};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::symbols::Vocabulary;

const MOST_STATES: usize = 200_000;
const MOST_IN_FLIGHT: usize = 1000;

/// The others can do too much between two messages.
pub struct Overwhelmed;

/// A message, the statements that it may be, and the scene after it.
pub struct Cue {
    pub event: Event,
    pub sites: Vec<SiteId>,
    pub scene: usize,
}

pub struct Rehearsal<'a> {
    who: Participant,
    stage: Stage<'a>,
    vocabulary: Vocabulary,
    states: IndexSet<State, FxBuildHasher>,
    scenes: IndexSet<Vec<usize>, FxBuildHasher>,
}

impl<'a> Rehearsal<'a> {
    /// Scene 0 is the start.
    pub fn new(
        protocol: &'a Protocol,
        model: &'a Model,
        meaning: &Meaning,
        options: Options,
        who: Participant,
    ) -> Result<Self, Overwhelmed> {
        let (stage, vocabulary) =
            (Stage::new(protocol, model, options), Vocabulary::new(protocol, model, meaning));
        let mut own =
            Self { who, stage, vocabulary, states: IndexSet::default(), scenes: IndexSet::default() };
        let mut start = own.stage.start(u32::MAX).ok_or(Overwhelmed)?;
        start.run = Run::Untracked;
        own.scene(vec![start], false).map(|_| own)
    }

    /// The agent may choose any value, and the others try those that `check` does.
    fn moves(&mut self, state: &State, who: Participant) -> Moves {
        self.stage.terms.is_open = who == self.who;
        let mut moves = self.stage.moves(state, who);
        moves.all.retain(|step| {
            step.fault.is_none() && (who != self.who || !matches!(step.event.kind, Kind::Crash | Kind::Rest))
        });
        moves
    }

    fn is_seen(&self, step: &Move) -> bool {
        step.event.kind == Kind::Send && step.event.participants().any(|own| own == self.who)
    }

    /// The agent's deadlines can pass only when a timer of its own has rung.
    fn scene(&mut self, starts: Vec<State>, has_rung: bool) -> Result<usize, Overwhelmed> {
        let (mut reached, mut next) = (IndexSet::<State, FxBuildHasher>::from_iter(starts), 0);
        while let Some(state) = reached.get_index(next).cloned() {
            for step in
                state.cast().into_iter().flat_map(|who| self.moves(&state, who).all).collect::<Vec<_>>()
            {
                let is_early = !has_rung && (step.event.who, step.event.kind) == (self.who, Kind::Timeout);
                reached.extend((!self.is_seen(&step) && !is_early).then(|| self.stage.after(&state, &step)));
            }
            next += 1;
            (reached.len() < MOST_STATES && !self.stage.terms.is_overwhelmed)
                .then_some(())
                .ok_or(Overwhelmed)?;
        }
        let mut ids: Vec<usize> = reached.into_iter().map(|state| self.states.insert_full(state).0).collect();
        ids.sort();
        Ok(self.scenes.insert_full(ids).0)
    }

    fn states_of(&self, scene: usize) -> Vec<State> {
        self.scenes.get_index(scene).into_iter().flatten().map(|id| self.states[*id].clone()).collect()
    }

    fn cue(&mut self, event: Event, steps: Vec<(State, Move)>) -> Result<Cue, Overwhelmed> {
        let sites = IndexSet::<SiteId>::from_iter(steps.iter().flat_map(|(_, step)| step.sites.clone()));
        let states = steps.iter().map(|(state, step)| self.stage.after(state, step)).collect();
        Ok(Cue { event, sites: sites.into_iter().collect(), scene: self.scene(states, false)? })
    }

    pub fn after_timer(&mut self, scene: usize) -> Result<usize, Overwhelmed> {
        self.scene(self.states_of(scene), true)
    }

    /// What the agent may be sent next.
    pub fn inputs(&mut self, scene: usize) -> Result<Vec<Cue>, Overwhelmed> {
        let mut found = IndexMap::<Event, Vec<(State, Move)>>::new();
        for state in self.states_of(scene) {
            for step in
                state.cast().into_iter().flat_map(|who| self.moves(&state, who).all).collect::<Vec<_>>()
            {
                if self.is_seen(&step) && step.event.who != self.who {
                    found.entry(step.event.clone()).or_default().push((state.clone(), step));
                }
            }
        }
        found.sort_keys();
        found.into_iter().map(|(event, steps)| self.cue(event, steps)).collect()
    }

    /// What it may send next, and to whom.
    pub fn allowed(&mut self, scene: usize) -> IndexSet<(ActId, Participant)> {
        let steps = self.states_of(scene).into_iter().flat_map(|state| self.moves(&state, self.who).all);
        steps
            .filter(|step| step.event.kind == Kind::Send)
            .map(|step| (step.event.act, step.event.others[0]))
            .collect()
    }

    /// `act` and `fields` are as the meaning numbers them. `None` if its role does not allow this.
    pub fn send(
        &mut self,
        scene: usize,
        to: Participant,
        act: usize,
        fields: &[Datum],
    ) -> Result<Option<Cue>, Overwhelmed> {
        let Some(id) = self.vocabulary.act(act) else { return Ok(None) };
        let mut contents = self.vocabulary.contents(id, &self.vocabulary.plain_tokens(act, fields));
        contents.retain(|content| !content.contains(&Value::Unbound));
        for content in contents {
            let (event, states) =
                (Event { content, ..Event::new(self.who, Kind::Send, &[to], id) }, self.states_of(scene));
            let bound = std::mem::replace(&mut self.stage.options.bound, MOST_IN_FLIGHT);
            self.stage.terms.is_open = true;
            let step = |state: State| {
                self.stage
                    .find(&state, &event, None)
                    .filter(|step| step.fault.is_none())
                    .map(|step| (state, step))
            };
            let steps: Vec<_> = states.into_iter().filter_map(step).collect();
            self.stage.options.bound = bound;
            if !steps.is_empty() {
                return self.cue(event, steps).map(Some);
            }
        }
        Ok(None)
    }

    fn is_done(&mut self, state: &State) -> bool {
        state.letters.iter().all(|letter| letter.to != self.who) && !self.stage.is_pending(state, self.who)
    }

    /// Whether its role may be over.
    pub fn may_stop(&mut self, scene: usize) -> bool {
        self.states_of(scene).iter().any(|state| self.is_done(state))
    }

    /// What can go wrong in another role's own code.
    pub fn fault(&mut self, scene: usize) -> Option<Fault> {
        self.stage.terms.is_open = false;
        self.states_of(scene).iter().find_map(|state| {
            let others = state.cast().into_iter().filter(|who| *who != self.who);
            others.flat_map(|who| self.stage.moves(state, who).all).find_map(|step| step.fault)
        })
    }

    /// Whether the agent may leave it at this: it waits or is done, and is done wherever the others fall silent.
    pub fn may_rest(&mut self, scene: usize) -> bool {
        let (who, mut may_wait, mut silences) = (self.who, false, FxHashMap::<_, bool>::default());
        for state in self.states_of(scene) {
            let (is_done, moves) = (self.is_done(&state), self.moves(&state, who));
            let is_silent_yet =
                |peer| state.letters.iter().all(|letter| (letter.from, letter.to) != (peer, who));
            let can_read = moves.all.iter().any(|step| step.event.kind == Kind::Receive);
            may_wait |= is_done
                || !can_read
                    && moves.outlook.waits.iter().any(|wait| !wait.is_late && is_silent_yet(wait.from));
            let others = Vec::from_iter(state.views.iter().filter(|view| view.who != who).copied());
            let is_silent = |moves: Moves| moves.all.is_empty() && !moves.is_at_bound;
            if others.iter().all(|view| is_silent(self.moves(&state, view.who))) {
                let letters = Vec::from_iter(state.letters.iter().filter(|letter| letter.to != who).cloned());
                *silences.entry((others, letters)).or_default() |= is_done;
            }
        }
        may_wait && silences.values().all(|is_done| *is_done)
    }
}
