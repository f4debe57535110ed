//! Tells the steps of a system of agents as messages, and as changes of belief and intention.

use std::collections::VecDeque;

use colloquy_compiler::{AGENT_CHECKS, EFFECTIVE, SINCERE, Society};
use colloquy_model::diagnostic::Span;
use colloquy_model::event::{Event, EventKind};
use colloquy_model::kernel::{Cell, Effect, Instance, PlaceKind, Step, Value};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::labels::Crossing;
use super::narrator::Narrator;

/// The one token of a cell, before the step.
pub type Lookup<'a> = &'a dyn Fn(&Cell) -> Option<Value>;

const MOST_FINDINGS: usize = 20;

/// The checks that have findings of their own.
pub const FINDINGS: [&str; 4] = [AGENT_CHECKS[0], AGENT_CHECKS[1], SINCERE, EFFECTIVE];

/// The notes that tell of violations.
pub const BREACHES: [&str; 6] =
    ["OutOfTurn_", "Deaf_", "Deserted_", "Misunderstood_", "Insincere_", "Awaited_"];

/// A `Message` of `std::agents`.
pub struct Message<'v> {
    pub talk: Option<&'v Instance>,
    pub from: &'v Value,
    pub to: &'v [Value],
    pub content: &'v Value,
}

pub struct Story<'a> {
    society: &'a Society,
    /// The numbers of the messages that are on their way, oldest first.
    in_flight: FxHashMap<Value, VecDeque<u64>>,
    pub messages: u64,
    pub violations: u64,
    /// The first violations, each with the check that it concerns.
    pub findings: Vec<(&'static str, String)>,
}

impl<'v> Message<'v> {
    pub fn of(value: &'v Value) -> Self {
        let [talk, from, to, content] = value.parts() else { unreachable!("a message has four fields") };
        Self { talk: talk.parts().first().and_then(Value::instance), from, to: to.parts(), content }
    }
}

impl Narrator<'_> {
    /// The name and the fields of a variant.
    pub fn opened<'v>(&self, value: &'v Value) -> (&str, &'v [Value]) {
        let Value::Variant(id, fields) = value else { unreachable!("notes, duties and acts are variants") };
        (&self.model[*id].name, fields)
    }

    /// The agent that an instance is, or works for.
    pub fn agent_of(&self, instance: &Instance, lookup: Lookup) -> Option<Instance> {
        let principal = self.model.principal(instance);
        let mut places = self.model[principal.net()].places.iter();
        let kept = places.find(|place| {
            self.model[**place].name == "agent" && self.model[**place].kind == PlaceKind::Fixed
        });
        let owner = self
            .society()
            .and_then(|society| society.tier_owner)
            .filter(|place| self.model[principal.net()].places.contains(place));
        let kept = kept
            .copied()
            .filter(|place| !self.is_own(*place))
            .or(owner)
            .and_then(|place| lookup(&principal.cell(place)));
        let all = [principal].into_iter().chain(kept.as_ref().and_then(Value::instance));
        all.into_iter().find(|agent| self.model[agent.net()].is_agent).cloned()
    }

    pub fn listed(&self, values: &[Value]) -> String {
        values.iter().map(|value| self.names.show(value)).collect::<Vec<_>>().join(", ")
    }

    /// Acts with their receivers, as in "`pay` to seller".
    pub fn options<'v>(&self, sends: impl Iterator<Item = (&'v Value, &'v Value)>) -> String {
        let mut all: Vec<String> =
            sends.map(|(to, act)| format!("`{}` to {}", self.names.show(act), self.names.show(to))).collect();
        all.sort();
        all.dedup();
        let more = if all.len() > 4 { " or others" } else { "" };
        all[..all.len().min(4)].join(" or ") + more
    }

    fn called(&self, agent: Option<&Instance>, cell: &Cell) -> String {
        if agent == Some(&cell.owner) { self.model[cell.place].name.clone() } else { self.names.cell(cell) }
    }

    /// A token as a fact about its place.
    pub fn held(&self, place: &str, token: &Value) -> String {
        match token {
            Value::Unit => place.into(),
            Value::Tuple(_) => format!("{place}{}", self.names.show(token)),
            _ => format!("{place}({})", self.names.show(token)),
        }
    }

    /// A token that comes, or with a negative number goes.
    fn change(
        &self,
        society: &Society,
        agent: Option<&Instance>,
        (cell, token): (&Cell, &Value),
        gain: i64,
    ) -> Option<String> {
        let (place, name) = (&self.model[cell.place], self.called(agent, cell));
        let held = self.held(&name, token);
        Some(match (place.kind, society.beliefs.contains(&cell.place), gain > 0) {
            (PlaceKind::Var, _, comes) => comes.then(|| format!("{name} = {}", self.names.show(token)))?,
            (_, true, true) => format!("believes {held}"),
            (_, true, false) => format!("no longer believes {held}"),
            (_, false, true) => format!("puts {held}"),
            (_, false, false) => format!("takes out {held}"),
        })
    }

    fn changes(&self, society: &Society, agent: Option<&Instance>, step: &Step) -> Vec<String> {
        let (mut gains, created) =
            (IndexMap::<(&Cell, &Value), i64>::new(), step.created().collect::<Vec<_>>());
        for effect in &step.effects {
            match effect {
                Effect::Take(cell, token, times) => {
                    *gains.entry((cell, token)).or_default() -= i64::from(*times)
                }
                Effect::Put(cell, token, times) => {
                    *gains.entry((cell, token)).or_default() += i64::from(*times)
                }
                Effect::Clear(_) => {}
            }
        }
        gains.retain(|(cell, _), gain| {
            *gain != 0 && self.is_shown(cell.place) && !created.contains(&&cell.owner)
        });
        let replaced = |cell: &Cell| {
            gains.iter().find(|((own, _), gain)| *own == cell && **gain < 0).map(|((_, old), _)| *old)
        };
        let told = |(&(cell, token), &gain): (&(&Cell, &Value), &i64)| match (
            self.model[cell.place].kind,
            replaced(cell),
            token,
        ) {
            (PlaceKind::Var, Some(Value::Set(old)), Value::Set(new)) if gain > 0 => {
                let name = self.called(agent, cell);
                let differences =
                    [("loses", old, new), ("gains", new, old)].into_iter().flat_map(|(verb, some, other)| {
                        some.iter().filter(|item| !other.contains(item)).map(move |item| (verb, item))
                    });
                differences.map(|(verb, item)| format!("{name} {verb} {}", self.names.show(item))).collect()
            }
            _ => Vec::from_iter(self.change(society, agent, (cell, token), gain)),
        };
        let agents = created.iter().filter(|instance| self.model[instance.net()].is_agent);
        let births = agents.map(|instance| format!("creates {}", self.names.after(step, instance)));
        gains.iter().flat_map(told).chain(births).collect()
    }
}

impl<'a> Story<'a> {
    pub fn new(society: &'a Society) -> Self {
        let (in_flight, findings) = Default::default();
        Self { society, in_flight, messages: 0, violations: 0, findings }
    }

    fn find(&mut self, narrator: &Narrator, (note, span): &(Value, Span)) {
        let (kind, fields) = narrator.opened(note);
        let (message, at) = (Message::of(&fields[0]), narrator.file.location(*span));
        let (from, to, act) = (
            narrator.names.show(message.from),
            narrator.listed(message.to),
            narrator.names.show(message.content),
        );
        let text = match kind {
            "OutOfTurn_" => {
                let allowed = narrator
                    .options(fields[1].parts().iter().map(|send| (&send.parts()[0], &send.parts()[1])));
                let instead = if allowed.is_empty() { "nothing".into() } else { format!("only {allowed}") };
                format!("{from} sends `{act}` to {to} out of turn ({at}); its role may send {instead} there")
            }
            "Insincere_" => {
                let missing = narrator.names.show(&fields[1]);
                format!("{from} sends `{act}` to {to}, but its precondition `{missing}` does not hold")
            }
            "Awaited_" => {
                let completion = narrator.names.show(&fields[1]);
                format!("{from} sends `{act}` to {to}, and `{completion}` never comes about")
            }
            "Deaf_" => format!("{to} has nothing for `{act}` from {from}, which its role must accept"),
            _ => format!("no class of {to} handles `{act}` from {from}, so it answers `not_understood`"),
        };
        self.record(kind, text);
    }

    fn record(&mut self, kind: &str, text: String) {
        let check = match kind {
            "Misunderstood_" => AGENT_CHECKS[0],
            "Insincere_" => SINCERE,
            "Awaited_" => EFFECTIVE,
            _ => AGENT_CHECKS[1],
        };
        self.violations += u64::from(!matches!(kind, "Deaf_" | "Awaited_"));
        self.findings.extend((self.findings.len() < MOST_FINDINGS).then_some((check, text)));
    }

    /// Keeps what a note says of a violation.
    pub fn heed(&mut self, narrator: &Narrator, note: &(Value, Span)) {
        match narrator.opened(&note.0) {
            (kind @ "Deserted_", [agent]) => self.record(
                kind,
                format!("{} has stopped, though its role must go on", narrator.names.show(agent)),
            ),
            (kind, _) if BREACHES.contains(&kind) => self.find(narrator, note),
            _ => {}
        }
    }

    fn message(
        &self,
        narrator: &Narrator,
        step: &Step,
        (message, span): (&Value, Span),
        lookup: Lookup,
    ) -> Event {
        let (message, mut event) = (Message::of(message), Event::default());
        let protocol = message.talk.and_then(|talk| {
            let cell = talk.cell(self.society.talk_protocol);
            let put = step.effects.iter().find_map(|effect| match effect {
                Effect::Put(own, number, _) if *own == cell => Some(number.clone()),
                _ => None,
            });
            let Value::Int(number) = put.or_else(|| lookup(&cell))? else { return None };
            self.society.protocols.get(number as usize)
        });
        // A tier can send any value.
        let (act, values, names) = match message.content {
            Value::Variant(act, values) if !narrator.model.notations.contains_key(act) => (
                narrator.model[*act].name.clone(),
                &values[..],
                protocol.and_then(|protocol| protocol.said.iter().find(|said| said.act.id == *act)),
            ),
            other => (narrator.names.show(other), &[][..], None),
        };
        let field = |(at, value): (usize, &Value)| {
            (
                names.map_or((at + 1).to_string(), |said| said.act.fields[at].0.clone()),
                narrator.names.json(value),
            )
        };
        event.conversation = message
            .talk
            .zip(protocol)
            .map(|(talk, protocol)| narrator.names.after(step, talk).replacen("Talk", &protocol.name, 1));
        (event.from, event.to) = (Some(narrator.names.show(message.from)), Some(narrator.listed(message.to)));
        (event.act, event.content) = (Some(act), Some(values.iter().enumerate().map(field).collect()));
        event.source = Some(narrator.file.location(span));
        event
    }

    fn arrival(&mut self, message: &Value) -> Option<String> {
        let waiting = self.in_flight.get_mut(message)?;
        let number = waiting.pop_front();
        if waiting.is_empty() {
            self.in_flight.remove(message);
        }
        number.map(|number| format!("m{number}"))
    }

    /// The messages that the step takes, the step itself, and those that it sends. It is not yet applied.
    pub fn events(
        &mut self,
        narrator: &Narrator,
        instance: &Instance,
        step: &Step,
        mut fire: Event,
        lookup: Lookup,
    ) -> Vec<Event> {
        let (agent, mut number) = (narrator.agent_of(instance, lookup), self.messages);
        let (mut before, mut after, mut latest) = (Vec::new(), Vec::<Event>::new(), &Value::Unit);
        fire.agent = agent.as_ref().map(|agent| narrator.names.instance(agent).into_owned());
        fire.changes = narrator.changes(self.society, agent.as_ref(), step);
        for (note, span) in &step.notes {
            let text = |value: &Value| narrator.names.text(value);
            match narrator.opened(note) {
                ("Sent_", [message]) => {
                    (number, latest) = (number + 1, message);
                    self.in_flight.entry(message.clone()).or_default().push_back(number);
                    after.push(self.message(narrator, step, (message, *span), lookup));
                    after.last_mut().into_iter().for_each(|send| send.id = Some(format!("m{number}")));
                }
                ("Lost_", _) => {
                    self.in_flight.get_mut(latest).map(VecDeque::pop_back);
                    after.extend(after.last().cloned());
                    after.last_mut().into_iter().for_each(|loss| loss.kind = EventKind::Loss);
                }
                ("Doubled_", _) => {
                    self.in_flight.entry(latest.clone()).or_default().push_back(number);
                    after.last_mut().into_iter().for_each(|send| send.duplicated = true);
                }
                ("Taken_", [message]) => {
                    let mut receive = self.message(narrator, step, (message, *span), lookup);
                    (receive.kind, receive.id) = (EventKind::Receive, self.arrival(message));
                    before.push(receive);
                }
                ("Adopted_", [_, plan]) => fire.changes.push(format!("intends {}", text(plan))),
                ("Ended_", [_, plan, Value::Bool(true)]) => {
                    fire.changes.push(format!("{} succeeds", text(plan)))
                }
                ("Ended_", [_, plan, _]) => fire.changes.push(format!("{} fails", text(plan))),
                ("Told_", [_, verb, what]) => fire.changes.push(format!("{} {}", text(verb), text(what))),
                ("Gone_", _) => fire.changes.push("stops".into()),
                ("Insincere_", [_, missing]) => fire.changes.push(format!("lacks {}", text(missing))),
                _ if let Some(Crossing::Stack(_, sign, what)) = narrator.crossing(note) => {
                    fire.changes.push(format!("{sign}{}", narrator.names.show(what)))
                }
                _ => {}
            }
        }
        self.messages = number;
        step.notes.iter().for_each(|note| self.heed(narrator, note));
        [before, vec![fire], after].concat()
    }
}
