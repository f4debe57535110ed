//! Tells who in a system of agents waits for ever, and for what.

use colloquy_compiler::Society;
use colloquy_model::kernel::{Cell, Instance, Marking, Op, Party, PlaceId, PlaceKind, Value};
use colloquy_verify::objects::{Run, Waiter};
use indexmap::IndexSet;

use super::narrator::{MOST_LISTED, Narrator};
use super::story::{Lookup, Message};

impl Narrator<'_> {
    /// The others in the conversations that a plan holds: those whose turn it is, if that is known of any.
    pub fn awaited(
        &self,
        plan: &Instance,
        lookup: Lookup,
        is_halted: &dyn Fn(&Instance) -> bool,
    ) -> Option<Vec<String>> {
        let (society, agent) = (self.society()?, self.agent_of(plan, lookup)?);
        let (holds, mut awaited) = (lookup(&agent.cell(society.place("holds")))?, Vec::new());
        for held in holds.parts().iter().filter(|held| held.parts()[1].instance() == Some(plan)) {
            let talk = held.key().parts().first()?;
            let cast = lookup(&talk.instance()?.cell(society.place("cast")))?;
            let others = cast
                .parts()
                .iter()
                .flat_map(Value::parts)
                .filter_map(Value::instance)
                .filter(|own| **own != agent);
            let is_due = |other: &&Instance| {
                let owed = lookup(&other.cell(society.place("owed"))).unwrap_or_default();
                is_halted(other) || owed.parts().iter().any(|entry| entry.key() == talk)
            };
            let is_known = others.clone().any(|other| is_due(&other));
            awaited.extend(
                others
                    .filter(|other| !is_known || is_due(other))
                    .map(|other| self.names.instance(other).into_owned()),
            );
        }
        Some(awaited)
    }

    fn lacks_plan(&self, agent: &Instance, goal: &Value) -> String {
        format!("{} has no plan left for its goal `{}`", self.names.instance(agent), self.names.show(goal))
    }

    fn duty(&self, society: &Society, marking: &Marking, agent: &Instance, duty: &Value) -> String {
        let name = self.names.instance(agent);
        match self.opened(duty) {
            ("Unread_", [message, _]) => {
                let Message { from, content, .. } = Message::of(message);
                format!("{name} never takes `{}` from {}", self.names.show(content), self.names.show(from))
            }
            ("Due_", [_, to, act]) => {
                format!(
                    "{name} never sends `{}` to {}, though its role must",
                    self.names.text(act),
                    self.names.show(to)
                )
            }
            (_, fields) => {
                let sends = marking.answers(self.model, agent, society.could_say);
                let sends = sends.iter().map(Message::of).filter(|send| send.talk == fields[0].instance());
                let options = self.options(sends.map(|send| (&send.to[0], send.content)));
                let with = if options.is_empty() { "" } else { ", with " };
                format!("{name} stays silent, though its role must go on{with}{options}")
            }
        }
    }

    /// `None` for what waits as in any system.
    fn party(&self, society: &Society, marking: &Marking, party: &Party) -> Option<Vec<String>> {
        let agent = self.agent_of(&party.instance, &|cell| marking.value(cell).cloned())?;
        let (name, net) = (self.names.instance(&agent), &self.model[party.instance.net()]);
        let goals = marking.answers(self.model, &party.instance, society.is_stalled);
        if !goals.is_empty() {
            return Some(goals.iter().map(|goal| self.lacks_plan(&agent, goal)).collect());
        }
        let pending = self.model.pending(&mut &*marking, &party.instance).into_iter();
        let at = pending.filter(|(own, _)| own == party).map(|(_, span)| self.file.location(span)).next()?;
        Some(vec![match net.name.split_once('.') {
            _ if party.instance == agent => {
                format!("{name} finds nobody in the directory to start its conversation with")
            }
            Some((_, member)) => format!("{name} waits for ever in `{member}` ({at})"),
            None => {
                format!("the planner of {name} has work left, but none of its transitions can fire again")
            }
        }])
    }

    pub fn waiters<'w>(&self, society: &Society, marking: &Marking, waiters: &'w [Waiter]) -> Vec<String> {
        let is_about = |waiter: &Waiter, agent: &Instance, kind: &str| matches!(waiter, Waiter::Duty(own, duty) if own == agent && self.opened(duty).0 == kind);
        let is_silent = |agent| waiters.iter().any(|waiter| is_about(waiter, agent, "Unsaid_"));
        let is_stuck = |planner: &Instance| {
            waiters.iter().any(|own| matches!(own, Waiter::Party(party) if party.instance == *planner))
        };
        let lines = |waiter: &'w Waiter| match waiter {
            Waiter::Duty(planner, goal) if !self.model[planner.net()].is_agent => {
                let agent = self.agent_of(planner, &|cell| marking.value(cell).cloned());
                Vec::from_iter(
                    agent.filter(|_| !is_stuck(planner)).map(|agent| self.lacks_plan(&agent, goal)),
                )
            }
            Waiter::Duty(agent, _) if is_about(waiter, agent, "Due_") && is_silent(agent) => Vec::new(),
            Waiter::Duty(agent, duty) => vec![self.duty(society, marking, agent, duty)],
            Waiter::Party(party) => self
                .party(society, marking, party)
                .unwrap_or_else(|| self.waiting(marking, Some(std::slice::from_ref(party)))),
        };
        // A message that nobody takes holds up those behind it.
        let unread = |waiter: &'w Waiter| {
            let Waiter::Party(party) = waiter else { return None };
            let agent = self.agent_of(&party.instance, &|cell| marking.value(cell).cloned())?;
            (!waiters.iter().any(|other| is_about(other, &agent, "Unread_"))).then_some(())?;
            let duty = marking.answers(self.model, &agent, society.unread).into_iter().next()?;
            let Message { from, content, .. } = Message::of(self.opened(&duty).1.first()?);
            let (name, content) = (self.names.instance(&agent), self.names.show(content));
            Some(format!("{name} has not taken `{content}` from {}", self.names.show(from)))
        };
        let unread: IndexSet<String> = waiters.iter().take(MOST_LISTED).filter_map(unread).collect();
        super::narrator::first_few(waiters.iter().flat_map(lines).chain(unread).collect())
    }

    /// The place, and those from which a token can get to it without one being there already.
    fn leading_to(&self, planner: &Instance, place: PlaceId) -> Vec<Cell> {
        let (net, mut found, mut next) = (&self.model[planner.net()], vec![place], 0);
        while let Some(&target) = found.get(next) {
            for code in net.transitions.iter().map(|id| &self.model[self.model[*id].routine].code) {
                let taken = code
                    .iter()
                    .filter_map(|op| if let Op::Take { cell, .. } = op { Some(cell.place) } else { None });
                let taken: Vec<PlaceId> = taken.filter(|own| net.places.contains(own)).collect();
                if !taken.contains(&place)
                    && code.iter().any(|op| matches!(op, Op::Put { cell, .. } if cell.place == target))
                {
                    found.extend(taken.into_iter().filter(|own| !found.contains(own)).collect::<Vec<_>>());
                }
            }
            next += 1;
        }
        found.into_iter().map(|place| planner.cell(place)).collect()
    }

    /// Where a stuck planner has lost for good a token that it started with: the position of the step, a word for
    /// the diagram, and a sentence. `states` has the one before each step, and the last.
    pub fn lost_token(
        &self,
        society: &Society,
        states: &[Marking],
        steps: &[Run],
        stuck: &[Waiter],
    ) -> Option<(usize, String, String)> {
        let parties = stuck.iter().filter_map(|waiter| {
            if let Waiter::Party(party) = waiter { Some(&party.instance) } else { None }
        });
        let planners = parties.filter(|instance| society.net_planners.contains(&instance.net()));
        let cells = planners
            .flat_map(|planner| self.model[planner.net()].places.iter().map(|place| planner.cell(*place)));
        cells
            .filter(|cell| {
                self.model[cell.place].kind == PlaceKind::Bag && states[0].cells.contains_key(cell)
            })
            .find_map(|cell| {
                let leading = self.leading_to(&cell.owner, cell.place);
                let at = states
                    .iter()
                    .rposition(|state| leading.iter().any(|own| state.cells.contains_key(own)))?;
                let (transition, place) = (&self.model[steps.get(at)?.1], &self.model[cell.place].name);
                let name = transition.name.rsplit('.').next()?;
                let sentence = format!(
                    "`{name}` ({}) does not give back the token of `{place}`, and nothing else can",
                    self.file.location(transition.span)
                );
                Some((at, format!("{name} loses {place}"), sentence))
            })
    }
}
