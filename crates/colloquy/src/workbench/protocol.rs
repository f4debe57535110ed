//! The token game of a protocol.

use colloquy_compiler::{Conversation, PROTOCOL_CHECKS};
use colloquy_model::protocol::{Kind, Letter, Run, SiteId, State};
use colloquy_verify::Budget;
use colloquy_verify::conversation::{Check, Setup};
use colloquy_verify::society::{Graph, Step};

use super::scene::{MOST_SHOWN, Scene, Standing, Status, Wait};
use super::tour::Walker;
use crate::conversation::checks_of;
use crate::conversation::narrator::Narrator;
use crate::conversation::replay::is_same;
use crate::source::SourceFile;
use crate::{Error, Event};

/// The bound belongs to a search; a player may fill a channel much further.
const LONGEST_QUEUE: usize = 1000;
/// Free actions are played on the graph of their conversations, as far as it has so many states.
const MOST_STATES: u64 = 50_000;

#[derive(Clone)]
struct Moment {
    state: State,
    sent: Vec<(Letter, String, SiteId)>,
    /// In the graph, if there is one.
    node: usize,
}

pub struct ProtocolWalker<'m> {
    conversation: &'m Conversation,
    narrator: Narrator<'m>,
    graph: Option<Graph<'m>>,
    history: Vec<Moment>,
}

impl<'m> ProtocolWalker<'m> {
    pub fn new(
        file: &'m SourceFile,
        conversation: &'m Conversation,
        channels: Option<&str>,
    ) -> Result<Self, Error> {
        let Conversation { protocol, meaning, .. } = conversation;
        let channels = channels.map_or_else(
            || file.setup(protocol, false).map(|own| own.channels),
            |text| text.parse().map_err(Error::new),
        )?;
        let setup = Setup {
            protocol,
            model: &file.definitions,
            channels,
            bound: file.channel_bound(),
            reduce: false,
        };
        let budget = Budget { max_states: Some(MOST_STATES), ..Budget::default() };
        let graph = meaning
            .actions
            .iter()
            .any(|action| action.is_free)
            .then(|| Graph::build(setup, meaning, &budget));
        let mut narrator = Narrator::new(file, Setup { bound: LONGEST_QUEUE, ..setup });
        let state = narrator.start()?;
        Ok(Self { conversation, narrator, graph, history: vec![Moment { state, sent: Vec::new(), node: 0 }] })
    }

    fn recall(&mut self, moves: usize) -> Moment {
        self.narrator.sent = self.history[moves].sent.clone();
        self.history[moves].clone()
    }

    fn moves(&mut self) -> Vec<(Vec<Event>, Moment)> {
        let (Moment { state, sent, node }, messages) =
            (self.recall(self.history.len() - 1), self.narrator.messages);
        let (narrator, mut all) = (&mut self.narrator, Vec::new());
        let mut add = |narrator: &mut Narrator, events, state, node| {
            all.push((
                events,
                Moment { state, sent: std::mem::replace(&mut narrator.sent, sent.clone()), node },
            ));
            narrator.messages = messages;
        };
        if let Some(graph) = &self.graph {
            for (step, target) in graph.arcs().nth(node).into_iter().flatten() {
                // The graph's terms are not the narrator's. Only a crash before a free action is no move of the flow.
                let next = match graph.step(step) {
                    Step::Flow(own) => {
                        let found = narrator.stage.find(&state, &own.event, own.mishap);
                        narrator.stage.after(&state, found.as_ref().unwrap_or(own))
                    }
                    _ => state.clone(),
                };
                let events = narrator.tell(graph, &self.conversation.meaning, step);
                add(narrator, events, next, target);
            }
        }
        for who in state.cast().into_iter().filter(|_| self.graph.is_none()) {
            for step in narrator.stage.moves(&state, who).all {
                let (events, next) = (narrator.take(&step), narrator.stage.after(&state, &step));
                add(narrator, events, next, 0);
            }
        }
        all
    }

    fn statuses(&mut self, state: &State) -> Vec<Status> {
        let narrator = &mut self.narrator;
        let moves = Vec::from_iter(state.cast().into_iter().map(|who| narrator.stage.moves(state, who)));
        let (standstill, is_finished) =
            (narrator.stage.standstill(state, &moves), narrator.stage.is_finished(state));
        let status = |check: Check| {
            let name = PROTOCOL_CHECKS[check as usize];
            match check {
                Check::NoDeadlock => Status::unless(
                    name,
                    standstill.stuck.iter().map(|who| format!("{} is stuck", narrator.name(*who))),
                ),
                Check::NoOrphans => Status::unless(
                    name,
                    standstill.orphans.iter().map(|own| {
                        format!("{} can never take `{}`", narrator.name(own.to), narrator.letter(own))
                    }),
                ),
                Check::Faithful => Status::unless(
                    name,
                    (state.run == Run::Broken).then(|| "no run of the protocol has these steps".into()),
                ),
                Check::NoErrors => {
                    Status::unless(name, state.has_failed().then(|| "a step has gone wrong".into()))
                }
                Check::CanFinish if !is_finished && moves.iter().all(|own| own.all.is_empty()) => {
                    Status::unless(name, ["nothing can move".into()])
                }
                Check::CanFinish => Status {
                    standing: if is_finished { Standing::Reached } else { Standing::NotYet },
                    ..Status::unless(name, [])
                },
            }
        };
        checks_of(self.conversation).into_iter().map(status).collect()
    }
}

impl Walker for ProtocolWalker<'_> {
    fn take(&mut self, next: &[Event]) -> Result<usize, String> {
        let found = if self.graph.is_some() {
            let fits = |(events, _): &(Vec<Event>, Moment)| {
                events.len() <= next.len() && events.iter().zip(next).all(|(own, given)| is_same(own, given))
            };
            self.moves().into_iter().filter(fits).max_by_key(|(events, _)| events.len())
        } else {
            let Moment { state, node, .. } = self.recall(self.history.len() - 1);
            self.narrator.find(&state, next).map(|step| {
                let (events, state) = (self.narrator.take(&step), self.narrator.stage.after(&state, &step));
                (events, Moment { state, sent: self.narrator.sent.clone(), node })
            })
        };
        let (events, moment) =
            found.ok_or_else(|| format!("`{}` cannot happen at this point", next[0].label()))?;
        self.history.push(moment);
        Ok(events.len())
    }

    fn choices(&mut self) -> Vec<Vec<Event>> {
        self.moves().into_iter().map(|(events, _)| events).collect()
    }

    fn scene(&mut self, moves: usize) -> Scene {
        let (state, has_flow) =
            (self.recall(moves).state, self.conversation.protocol.flows().next().is_some());
        let mut scene = Scene {
            state: self.narrator.channels(&state),
            properties: self.statuses(&state),
            ..Scene::default()
        };
        for who in state.cast().into_iter().take(MOST_SHOWN) {
            let (narrator, name) = (&mut self.narrator, self.conversation.protocol.name_of(who));
            let (situation, own) = (narrator.situation(&state, who), narrator.stage.moves(&state, who));
            let mail = state
                .letters
                .iter()
                .filter(|letter| letter.to == who)
                .map(|letter| format!("{} from {}", narrator.letter(letter), narrator.name(letter.from)));
            let sections = scene.agents.entry(name.clone()).or_default();
            sections.extend(
                [("situation", vec![situation.clone()]), ("mailbox", mail.collect())]
                    .into_iter()
                    .filter(|_| has_flow),
            );
            let whom = indexmap::IndexSet::<String>::from_iter(
                own.outlook.waits.iter().filter(|wait| !wait.is_late).map(|wait| narrator.name(wait.from)),
            );
            let can_take = own.all.iter().any(|step| step.event.kind == Kind::Receive);
            scene.waits.extend((!whom.is_empty() && !can_take).then(|| Wait {
                text: format!("{name} {situation}"),
                who: name,
                whom: whom.into_iter().collect(),
            }));
        }
        scene
    }
}
