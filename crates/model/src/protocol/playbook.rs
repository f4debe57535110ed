//! The protocols that a system's agents play, as pure functions that the kernel can call.
//!
//! The state of a role is the value `(protocol, position, groups)`, with a set of agents for each of the
//! position's groups. An agent that has no role in a conversation has the state `()`.

use std::sync::{Mutex, PoisonError};

use super::position::{Arrival, Groups, Happening, Position, Positions};
use super::wildcard::Wildcards;
use super::{ActId, Event, Kind, Participant, Protocol, Role, RoleId, Terms};
use crate::kernel::{Fault, Model, Oracle, Value, VariantId};

pub struct Script {
    pub protocol: Protocol,
    /// Each act, its number of fields, and the variant that such a message is to an agent.
    pub acts: Vec<(ActId, usize, VariantId)>,
}

type AllPositions<'a> = Vec<Positions<'a>>;

self_cell::self_cell!(
    struct Shelf {
        owner: (Vec<Script>, Model),
        #[not_covariant]
        dependent: AllPositions,
    }
);

pub struct Playbook {
    shelf: Mutex<Shelf>,
    wildcards: Wildcards,
}

/// One agent's part in one conversation.
struct Part<'p, 'a> {
    script: &'p Script,
    positions: &'p mut Positions<'a>,
    protocol: usize,
    id: usize,
    cast: Vec<(Participant, Value)>,
    /// Why there is no answer, if the protocol has gone wrong.
    fault: &'p mut Option<Fault>,
}

fn number(value: &Value) -> usize {
    if let Value::Int(number) = value {
        *number as usize
    } else {
        unreachable!("the playbook's callers are typed")
    }
}

fn tuple<const N: usize>(values: [Value; N]) -> Value {
    Value::tuple(values.into())
}

fn cast_fault(protocol: &Protocol, cast: &[Value]) -> Option<String> {
    let all: Vec<Value> = cast.iter().flat_map(Value::parts).cloned().collect();
    if Value::set(all.clone()).parts().len() < all.len() {
        return Some(format!("one agent is given two roles of `{}`", protocol.name));
    }
    protocol.roles.iter().zip(cast).find_map(|(Role { name, cardinality: (least, most), .. }, agents)| {
        let count = agents.parts().len() as u32;
        let fits = count >= *least && most.is_none_or(|most| count <= most);
        (!fits).then(|| format!("`{}.{name}` cannot have {count} members", protocol.name))
    })
}

impl Part<'_, '_> {
    fn position(&self) -> &Position {
        &self.positions.all[self.id]
    }

    fn agent(&self, who: Participant) -> Value {
        self.cast
            .iter()
            .find(|(other, _)| *other == who)
            .expect("a position speaks only of its cast")
            .1
            .clone()
    }

    /// Members of a group are interchangeable, so those who are named become its first. The role's state then
    /// does not depend on the order of the agents.
    fn name(&mut self, agents: &[Value]) -> Option<Vec<Participant>> {
        let mut rest = &mut self.cast[..];
        for group in &self.positions.all[self.id].groups {
            let own = rest.split_off_mut(..group.len())?;
            own.sort_by_key(|(_, agent)| {
                agents.iter().position(|named| named == agent).unwrap_or(usize::MAX)
            });
            own.iter_mut().zip(group).for_each(|((who, _), member)| *who = *member);
        }
        agents
            .iter()
            .map(|named| self.cast.iter().find(|(_, agent)| agent == named).map(|(who, _)| *who))
            .collect()
    }

    fn state(&self, (id, groups): Arrival) -> Value {
        let agents =
            |group: &Vec<Participant>| Value::set(group.iter().map(|who| self.agent(*who)).collect());
        tuple([
            Value::Int(self.protocol as i64),
            Value::Int(id as i64),
            Value::List(groups.iter().map(agents).collect()),
        ])
    }

    fn after(&mut self, happening: Happening) -> Option<Option<Value>> {
        Some(self.positions.after(self.id, happening)?.map(|arrival| self.state(arrival)))
    }

    fn exchange(&mut self, kind: Kind, peers: &[Value], content: &Value) -> Option<Value> {
        let is_it = |(.., variant): &&(ActId, usize, VariantId)| matches!(content, Value::Variant(own, _) if own == variant);
        let Some(((act, ..), mut peers)) = self.script.acts.iter().find(is_it).zip(self.name(peers)) else {
            return Some(Value::option(None));
        };
        peers.sort();
        let event = |peer| Event {
            content: content.parts().to_vec(),
            ..Event::new(self.position().who, kind, &[peer], *act)
        };
        self.after(Happening::Events(peers.into_iter().map(event).collect())).map(Value::option)
    }

    fn send(&self, event: &Event) -> Option<Value> {
        let (.., variant) = self
            .script
            .acts
            .iter()
            .find(|(act, fields, _)| (*act, *fields) == (event.act, event.content.len()))?;
        let content = Value::Variant(*variant, event.content.iter().cloned().collect());
        (!event.content.contains(&Value::Unbound)).then(|| tuple([self.agent(event.others[0]), content]))
    }

    /// Its text, its values, the members whom it is about, and what tells it from others with that text.
    fn decision(&self, event: &Event) -> Value {
        let text = if event.kind == Kind::Timeout {
            "time is up"
        } else {
            &self.script.protocol.acts[event.act.index()]
        };
        let about = Value::List(event.others.iter().map(|who| self.agent(*who)).collect());
        tuple([
            Value::text(text),
            Value::List(event.content.iter().cloned().collect()),
            about,
            Value::Int(event.act.0.into()),
        ])
    }

    fn answer(&mut self, question: &str, arguments: &[Value]) -> Option<Value> {
        match (question, arguments) {
            ("role_says_", [_, to, content]) => return self.exchange(Kind::Send, to.parts(), content),
            ("role_hears_", [_, from, content]) => {
                return self.exchange(Kind::Receive, std::slice::from_ref(from), content);
            }
            ("role_times_out_", [_, Value::Duration(waited)]) => {
                return self.after(Happening::Delay(*waited))?;
            }
            ("role_may_crash_", _) => {
                return Some(Value::Bool(self.script.protocol[self.position().who.role].may_crash));
            }
            _ => {}
        }
        let prospects = self.positions.prospects(self.id)?;
        // Every step that moves a role on asks what is next, so no run gets past a fault.
        if prospects.fault.is_some() {
            self.fault.clone_from(&prospects.fault);
            return None;
        }
        Some(match (question, arguments) {
            ("role_sends_" | "role_interrupts_", _) => {
                let sends =
                    if question == "role_sends_" { &prospects.sends } else { &prospects.interruptions };
                Value::set(sends.iter().filter_map(|event| self.send(event)).collect())
            }
            ("role_steps_", _) => {
                Value::set(prospects.decisions.iter().map(|event| self.decision(event)).collect())
            }
            ("role_decides_", [_, decision]) => {
                self.name(decision.parts()[2].parts())?;
                let event = prospects.decisions.iter().find(|event| self.decision(event) == *decision)?;
                self.after(Happening::Events(vec![event.clone()]))??
            }
            ("role_due_", _) => {
                let act = |event: &Event| Value::text(&self.script.protocol.acts[event.act.index()]);
                Value::set(
                    prospects
                        .due
                        .iter()
                        .map(|event| tuple([self.agent(event.others[0]), act(event)]))
                        .collect(),
                )
            }
            ("role_listens_", _) => Value::Bool(prospects.listens),
            ("role_owes_", _) => Value::Bool(prospects.owes),
            _ => Value::Bool(prospects.may_stop),
        })
    }

    /// An agent in a set is its first member.
    fn start(mut self, agents: &[Value], own: &Value, is_exact: bool) -> Option<Value> {
        let mut groups = Groups::new();
        for ((role, agents), id) in self.script.protocol.roles.iter().zip(agents).zip((0..).map(RoleId)) {
            let (itself, others): (Vec<&Value>, Vec<&Value>) =
                agents.parts().iter().partition(|agent| *agent == own);
            let mut indices = 0..;
            for group in [itself, others].into_iter().filter(|group| !group.is_empty()) {
                let member = |index| {
                    if role.size.is_some() {
                        Participant { role: id, index }
                    } else {
                        Participant::single(id)
                    }
                };
                groups.push(indices.by_ref().take(group.len()).map(member).collect());
                self.cast.extend(groups.last()?.iter().copied().zip(group.into_iter().cloned()));
            }
        }
        let Some((who, _)) = self.cast.iter().find(|(_, agent)| agent == own) else {
            return Some(Value::Unit);
        };
        let arrival = self.positions.start(*who, groups, is_exact)?;
        Some(self.state(arrival))
    }
}

impl Playbook {
    /// The functions of `std::agents` that it answers, by their numbers.
    pub const QUESTIONS: [&str; 15] = [
        "role_start_",
        "role_says_",
        "role_hears_",
        "role_times_out_",
        "role_decides_",
        "role_sends_",
        "role_steps_",
        "role_due_",
        "role_listens_",
        "role_owes_",
        "role_may_stop_",
        "role_may_crash_",
        "role_names_",
        "cast_fault_",
        "role_interrupts_",
    ];

    /// `definitions` has the routines that the protocols call.
    pub fn new(scripts: Vec<Script>, definitions: Model, is_searched: bool) -> Self {
        let wildcards = Wildcards::of(&scripts);
        let shelf = Shelf::new((scripts, definitions), |(scripts, model)| {
            scripts
                .iter()
                .map(|script| Positions::new(Terms::new(&script.protocol, model), is_searched))
                .collect()
        });
        Self { shelf: Mutex::new(shelf), wildcards }
    }
}

impl std::fmt::Debug for Playbook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Playbook")
    }
}

impl Oracle for Playbook {
    fn answer(&self, question: u32, arguments: &[Value]) -> Result<Value, Fault> {
        let (question, mut fault) = (Self::QUESTIONS[question as usize], None);
        if let [state, peers, content] = arguments
            && let Some(wildcard) = self.wildcards.fitting(content)
        {
            let probe = |sample: &Value| {
                self.look_up(question, &[state.clone(), peers.clone(), sample.clone()], &mut None)
            };
            match wildcard.samples.each_ref().map(probe) {
                [Some(first), Some(second)] if first == second && !first.parts().is_empty() => {
                    return Ok(first);
                }
                _ if *content == wildcard.any => return Ok(Value::Unbound),
                _ => {}
            }
        }
        let answer = self.look_up(question, arguments, &mut fault);
        answer.ok_or_else(|| fault.unwrap_or_else(|| self.overwhelmed(&arguments[0])))
    }

    fn wildcard(&self, argument: &Value) -> Option<&Value> {
        self.wildcards.fitting(argument).map(|wildcard| &wildcard.any)
    }
}

impl Playbook {
    fn overwhelmed(&self, state: &Value) -> Fault {
        let shelf = self.shelf.lock().unwrap_or_else(PoisonError::into_inner);
        let span = shelf.borrow_owner().0.get(number(state.key())).map(|script| script.protocol.span);
        let message =
            "a role of this protocol has too many members, or too many ways to go on, to be followed";
        Fault { message: message.into(), span: span.unwrap_or_default(), exhausted: true }
    }

    fn look_up(&self, question: &str, arguments: &[Value], fault: &mut Option<Fault>) -> Option<Value> {
        match (question, &arguments[0]) {
            ("role_says_" | "role_hears_", Value::Unit) => return Some(Value::option(None)),
            ("role_sends_" | "role_interrupts_" | "role_steps_" | "role_due_", Value::Unit) => {
                return Some(Value::set(Vec::new()));
            }
            ("role_owes_" | "role_listens_", Value::Unit) => return Some(Value::Bool(false)),
            ("role_may_stop_" | "role_may_crash_", Value::Unit) => return Some(Value::Bool(true)),
            (_, Value::Unit) => return Some(Value::Unit),
            _ => {}
        }
        let protocol = number(arguments[0].key());
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner).with_dependent_mut(
            |(scripts, _), positions| {
                let (script, positions) = (scripts.get(protocol)?, positions.get_mut(protocol)?);
                let mut part = Part { script, positions, protocol, id: 0, cast: Vec::new(), fault };
                match (question, arguments) {
                    ("role_names_", _) => {
                        let name =
                            |role: &Role| Value::text(format!("{}.{}", script.protocol.name, role.name));
                        let described = |role: &Role| tuple([name(role), Value::Bool(role.size.is_some())]);
                        Some(Value::List(script.protocol.roles.iter().map(described).collect()))
                    }
                    ("cast_fault_", [_, cast]) => {
                        Some(Value::option(cast_fault(&script.protocol, cast.parts()).map(Value::text)))
                    }
                    ("role_start_", [_, cast, own, is_exact]) => {
                        part.start(cast.parts(), own, *is_exact == Value::Bool(true))
                    }
                    _ => {
                        let state = arguments[0].parts();
                        part.id = number(&state[1]);
                        let agents = state[2].parts().iter().flat_map(Value::parts).cloned();
                        part.cast = part.position().groups.concat().into_iter().zip(agents).collect();
                        part.answer(question, arguments)
                    }
                }
            },
        )
    }
}
