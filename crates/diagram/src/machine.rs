//! What one role does, as an automaton: the projection that `check` explores.

use colloquy_model::kernel::{Model, Names};
use colloquy_model::protocol::{Event, Kind, Letter, Participant, Protocol, Terms};
use indexmap::{IndexMap, IndexSet};

use crate::{Graph, Head, Shape};

pub struct Machine {
    pub title: String,
    /// For each state, whether the role may stop there. It starts in the first.
    pub stops: Vec<bool>,
    pub edges: IndexMap<(usize, usize), IndexSet<String>>,
}

impl Machine {
    pub const MOST_STATES: usize = 150;

    /// `letters` are those that are ever sent. Each set is given one member. `None` if there are too many states.
    pub fn of_role(protocol: &Protocol, model: &Model, who: Participant, letters: &[Letter]) -> Option<Self> {
        let (mut terms, role) = (Terms::new(protocol, model), &protocol[who.role]);
        let inbox: Vec<Event> =
            letters.iter().filter(|letter| letter.to == who).map(Letter::receipt).collect();
        let nothing = Default::default();
        let flow = role.machine.as_ref().or(protocol.flow.as_ref()).unwrap_or(&nothing);
        let mut states = IndexSet::from([terms.start(flow, Some(who), &protocol.participants(1))]);
        let mut machine = Self {
            title: format!("{}: {}", protocol.name, role.title),
            stops: Vec::new(),
            edges: IndexMap::new(),
        };
        while let Some(&term) = states.get_index(machine.stops.len()) {
            let offers = terms.outlook(term, who, &inbox).offers;
            for offer in offers.iter().filter(|offer| offer.fault.is_none()) {
                let (event, target) = (&offer.event, states.insert_full(terms.tidied(offer.next, &[who])).0);
                let (peer, act) =
                    (event.peer().map_or("", |peer| &protocol[peer.role].name), &protocol[event.act]);
                let next = offer.next;
                let matters = offers.iter().any(|other| {
                    (other.event.act, &other.event.others) == (event.act, &event.others) && other.next != next
                });
                let values: Vec<String> =
                    event.content.iter().map(|value| Names::plain(model).show(value)).collect();
                let act = if matters && !values.is_empty() {
                    format!("{act}({})", values.join(", "))
                } else {
                    act.clone()
                };
                let label = match event.kind {
                    Kind::Send => format!("{peer} ! {act}"),
                    Kind::Receive => format!("{peer} ? {act}"),
                    Kind::Timeout => "time is up".into(),
                    _ => act.clone(),
                };
                machine.edges.entry((machine.stops.len(), target)).or_default().insert(label);
            }
            machine.stops.push(terms.may_stop(term, who));
            (states.len() <= Self::MOST_STATES && !terms.is_overwhelmed).then_some(())?;
        }
        Some(machine)
    }

    pub(crate) fn graph(&self) -> Graph {
        let mut graph = Graph::new(&self.title);
        for (state, stops) in self.stops.iter().enumerate() {
            graph.add(
                if *stops { Shape::FinalState } else { Shape::State },
                [if state == 0 { "start".into() } else { state.to_string() }],
            );
        }
        for ((from, to), labels) in &self.edges {
            labels.iter().for_each(|label| graph.connect(*from, *to, Head::Arrow, label));
        }
        graph
    }

    /// The lines of a state diagram that Mermaid and PlantUML share.
    pub(crate) fn lines(&self, number: usize, escape: fn(&str) -> String, line_break: &str) -> Vec<String> {
        let (name, mut lines) = (|state: usize| format!("m{number}s{state}"), Vec::new());
        lines.push(format!("state \"{}\" as m{number} {{", escape(&self.title)));
        lines.extend((0..self.stops.len()).map(|state| format!("  state \"{state}\" as {}", name(state))));
        lines.push(format!("  [*] --> {}", name(0)));
        for ((from, to), labels) in &self.edges {
            let label = labels.iter().map(|label| escape(label)).collect::<Vec<_>>().join(line_break);
            lines.push(format!("  {} --> {} : {label}", name(*from), name(*to)));
        }
        lines.extend(
            (0..self.stops.len())
                .filter(|state| self.stops[*state])
                .map(|state| format!("  {} --> [*]", name(state))),
        );
        lines.push("}".into());
        lines
    }
}
