//! What an agent believes, wants, intends, has to read and owes.

use colloquy_compiler::Society;
use colloquy_model::kernel::{Instance, Marking, Value};
use indexmap::IndexMap;

use crate::source::narrator::Narrator;
use crate::source::story::Message;

impl Narrator<'_> {
    fn member<'v>(&self, marking: &'v Marking, owner: &Instance, name: &str) -> Option<&'v Value> {
        marking.value(
            &owner
                .cell(*self.model[owner.net()].places.iter().find(|place| self.model[**place].name == name)?),
        )
    }

    fn beliefs(&self, society: &Society, marking: &Marking, agent: &Instance) -> Vec<String> {
        let places = self.model[agent.net()].places.iter().filter(|place| society.beliefs.contains(place));
        let tokens = places.flat_map(|place| {
            marking
                .cells
                .get(&agent.cell(*place))
                .into_iter()
                .flat_map(|own| &own.0)
                .map(move |(token, _)| (place, token))
        });
        tokens.map(|(place, token)| self.held(&self.model[*place].name, token)).collect()
    }

    /// A frame of `std::bdi`: its event, its plan, what it has tried, and whether it is paused.
    fn frame(&self, marking: &Marking, frame: &Value) -> Option<String> {
        let [event @ Value::Variant(..), plan, ..] = frame.parts() else { return None };
        let event = match self.opened(event) {
            ("message", [letter]) => format!("on {}", self.names.show(Message::of(letter).content)),
            ("goal", [goal]) => format!("for {}", self.names.show(goal)),
            _ => format!("on {}", self.names.show(event)),
        };
        let template = plan
            .parts()
            .first()
            .and_then(Value::instance)
            .and_then(|plan| self.member(marking, plan, "template"));
        Some(format!(
            "{} {event}",
            template.map_or("no plan yet".into(), |own| self.names.text(&own.parts()[0]))
        ))
    }

    /// Each from its bottom to its top. `None` if the planner keeps no stacks as `std::bdi` does.
    fn stacks(&self, society: &Society, marking: &Marking, agent: &Instance) -> Option<Vec<String>> {
        let planner = marking.value(&agent.cell(society.planner))?.instance()?;
        let stack = |intention: &Value| {
            let frames = intention.parts().get(1)?.parts().iter().map(|frame| self.frame(marking, frame));
            Some(frames.collect::<Option<Vec<_>>>()?.join(" › "))
        };
        let intentions = self
            .member(marking, planner, "intentions")
            .filter(|_| self.model[planner.net()].name == "Bdi")?;
        intentions.parts().iter().map(stack).collect()
    }

    pub(super) fn mind(
        &self,
        society: &Society,
        marking: &Marking,
        agent: &Instance,
    ) -> IndexMap<&'static str, Vec<String>> {
        let intended = marking.answers(self.model, agent, society.port("intends_"));
        let (plans, goals): (Vec<_>, Vec<_>) = intended.iter().partition(|own| matches!(own, Value::Str(_)));
        let [plans, goals] =
            [plans, goals].map(|all| Vec::from_iter(all.into_iter().map(|own| self.names.text(own))));
        let lines = marking.cells.get(&agent.cell(society.place("mail"))).into_iter().flat_map(|own| &own.0);
        let letters =
            lines.flat_map(|(line, _)| line.parts()[1].parts()).map(|letter| Message::of(&letter.parts()[0]));
        let owed = marking.answers(self.model, agent, society.could_say);
        let options = self.options(owed.iter().map(Message::of).map(|send| (&send.to[0], send.content)));
        IndexMap::from([
            ("beliefs", self.beliefs(society, marking, agent)),
            ("goals", goals),
            ("intentions", self.stacks(society, marking, agent).unwrap_or(plans)),
            (
                "mailbox",
                letters
                    .map(|own| format!("{} from {}", self.names.show(own.content), self.names.show(own.from)))
                    .collect(),
            ),
            (
                "commitments",
                Vec::from_iter((!options.is_empty()).then(|| format!("its role must go on, with {options}"))),
            ),
        ])
    }
}
