//! `replay` on a protocol.

use std::path::Path;

use colloquy_compiler::Conversation;
use colloquy_formats::Problem;
use colloquy_model::event::{Event, EventKind, Trace};
use colloquy_model::meaning::Action;
use colloquy_model::protocol::{Move, Run, State};
use indexmap::IndexMap;

use super::narrator::Narrator;
use crate::error::located;
use crate::report::JSON_VERSION;
use crate::source::SourceFile;
use crate::{Change, Error, Replay, ReplayedStep};

pub fn is_same(own: &Event, given: &Event) -> bool {
    let values = |event: &Event| {
        event
            .content
            .iter()
            .chain(&event.binding)
            .flat_map(|fields| fields.values())
            .cloned()
            .collect::<Vec<_>>()
    };
    (own.kind, &own.from, &own.to, &own.act, own.duplicated)
        == (given.kind, &given.from, &given.to, &given.act, given.duplicated)
        && (&own.object, &own.transition, &own.about) == (&given.object, &given.transition, &given.about)
        && values(own) == values(given)
}

impl Narrator<'_> {
    pub fn channels(&self, state: &State) -> IndexMap<String, String> {
        let mut channels: IndexMap<String, Vec<String>> = IndexMap::new();
        for letter in &state.letters {
            channels
                .entry(format!("{} to {}", self.name(letter.from), self.name(letter.to)))
                .or_default()
                .push(self.letter(letter));
        }
        channels
            .into_iter()
            .map(|(channel, letters)| (channel, format!("[{}]", letters.join(", "))))
            .collect()
    }

    pub fn everything(&mut self, state: &State) -> IndexMap<String, String> {
        let agents: Vec<_> =
            state.cast().into_iter().map(|who| (self.name(who), self.situation(state, who))).collect();
        agents.into_iter().chain(self.channels(state)).collect()
    }

    /// The move that accounts for the most of the next events; of two alike, the one with the stated message and line.
    pub fn find(&mut self, state: &State, next: &[Event]) -> Option<Move> {
        let named = [&next[0].from, &next[0].to, &next[0].object];
        let is_crash = next[0].transition.as_deref() == Some("crashes");
        let mut cast = state.cast();
        cast.retain(|who| is_crash || named.contains(&&Some(self.name(*who))));
        let moves: Vec<Move> = cast.into_iter().flat_map(|who| self.stage.moves(state, who).all).collect();
        let fit = |step: &Move| {
            let events = self.events(step);
            let fits =
                events.len() <= next.len() && events.iter().zip(next).all(|(own, given)| is_same(own, given));
            let id = self.sent.iter().find(|(letter, ..)| step.takes(letter)).map(|(_, id, _)| id);
            let is_named = id.is_some() && id == next[0].id.as_ref();
            fits.then(|| (events.len(), is_named, events[0].source == next[0].source))
        };
        moves
            .into_iter()
            .filter_map(|step| Some((fit(&step)?, step)))
            .max_by_key(|(fit, _)| *fit)
            .map(|(_, step)| step)
    }
}

impl SourceFile {
    pub fn replay_protocol(
        &self,
        conversation: &Conversation,
        path: &Path,
        trace: Trace<(usize, Event)>,
    ) -> Result<Replay, Error> {
        let mut narrator = Narrator::new(self, self.setup(&conversation.protocol, false)?);
        // The bound belongs to a search, and a trace has no more messages than steps.
        narrator.stage.options.bound = trace.steps.len().max(narrator.stage.options.bound);
        let mut state = narrator.start()?;
        let (initial, mut steps, mut refusal, mut error) =
            (narrator.everything(&state), Vec::<ReplayedStep>::new(), None, None);
        let (lines, given): (Vec<usize>, Vec<Event>) = trace.steps.into_iter().unzip();
        while let Some((line, event)) = lines.get(steps.len()).zip(given.get(steps.len())) {
            let Some(step) = narrator.find(&state, &given[steps.len()..]) else {
                let meaning = &conversation.meaning;
                let is_free =
                    |own: &Action| own.is_free && event.act.as_ref() == Some(&meaning.acts[own.act]);
                refusal = Some(located(
                    path,
                    &Problem {
                        line: *line,
                        message: match event.kind == EventKind::Loss || event.duplicated {
                            _ if meaning.actions.iter().any(is_free) => format!(
                                "`replay` follows no free actions, such as `{}`; `monitor` judges them",
                                event.label()
                            ),
                            true => format!(
                                "these channels cannot do that to `{}`; name others with --channels",
                                event.label()
                            ),
                            false => format!("`{}` cannot happen at this point", event.label()),
                        },
                    },
                ));
                break;
            };
            let (before, events, was_broken) =
                (narrator.channels(&state), narrator.take(&step), state.run == Run::Broken);
            state = narrator.stage.after(&state, &step);
            let after = narrator.channels(&state);
            let change = |place: &String| {
                let [before, after] =
                    [&before, &after].map(|all| all.get(place).cloned().unwrap_or("[]".into()));
                (before != after).then(|| Change { place: place.clone(), before, after })
            };
            let mut changes = after
                .keys()
                .chain(before.keys().filter(|place| !after.contains_key(*place)))
                .filter_map(change)
                .collect();
            let fault = step.with_partner().find_map(|part| part.fault.as_ref());
            error = error.or(fault.map(|fault| format!("{}: {}", self.location(fault.span), fault.message)));
            let is_astray = state.run == Run::Broken && !was_broken;
            error = error.or(is_astray.then(|| {
                format!(
                    "Step {} violates `faithful`: the roles allow it, but no run of the protocol has it.",
                    steps.len() + 1
                )
            }));
            steps.extend(
                events.into_iter().map(|event| ReplayedStep { event, changes: std::mem::take(&mut changes) }),
            );
        }
        let dead = state.cast().into_iter().all(|who| narrator.stage.moves(&state, who).all.is_empty());
        Ok(Replay {
            version: JSON_VERSION,
            initial,
            steps,
            last: narrator.everything(&state),
            dead,
            loop_from: None,
            error,
            refusal,
        })
    }
}
