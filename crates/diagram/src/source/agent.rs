//! An agent as Xu and Shatz draw one: a switch place, the planner with its modules, and the three sections.

use colloquy_syntax::{Kind, Node};

use super::{Sketcher, heading, members, name, named, text};
use crate::{Graph, Head, Shape};

const MODULES: [(&str, &[Kind]); 3] = [
    ("goals", &[Kind::Goal, Kind::Subgoal]),
    ("plans", &[Kind::Plan, Kind::Refine]),
    ("knowledge base", &[Kind::Belief, Kind::Assumed, Kind::Var]),
];

fn group(graph: &mut Graph, heading: &str) -> Option<usize> {
    graph.groups.push((heading.into(), None));
    Some(graph.groups.len() - 1)
}

impl Sketcher<'_> {
    /// Its own, or else its nearest ancestor's.
    fn planner(&self, agent: &Node, depth: usize) -> Option<String> {
        let inherited = || {
            let parents = agent
                .all(Kind::Extends)
                .into_iter()
                .filter_map(|own| self.declaration(&named(&own), &[Kind::Agent]));
            parents.take_while(|_| depth < 16).find_map(|parent| self.planner(&parent, depth + 1))
        };
        members(agent, &[Kind::Planner]).first().map(named).or_else(inherited)
    }

    /// Gives its units, each with its node.
    fn section(
        &self,
        graph: &mut Graph,
        agent: &Node,
        word: &str,
        [from, to]: [usize; 2],
    ) -> Vec<(usize, Node)> {
        let (units, parents) = (
            members(agent, &[Kind::Unit]).into_iter().filter(|own| own.word() == word),
            agent.all(Kind::Extends),
        );
        let (units, mut drawn) = (Vec::from_iter(units), Vec::new());
        if units.is_empty() && parents.is_empty() {
            graph.connect(from, to, Head::Arrow, word);
            return drawn;
        }
        let group = group(graph, &format!("{word} messages"));
        let dispatch = self.add(graph, (Shape::Oval, group), agent, ["dispatch".into()]);
        graph.connect(from, dispatch, Head::Arrow, "");
        for own in units.into_iter().chain(parents) {
            let (shape, row) = match own.child(Kind::Phrase) {
                Some(phrase) => (Shape::Transition, format!("MPU {}", name(&phrase))),
                None => (Shape::Oval, format!("ASP {}", named(&own))),
            };
            let node = self.add(graph, (shape, group), &own, [row]);
            [(dispatch, node), (node, to)]
                .into_iter()
                .for_each(|(from, to)| graph.connect(from, to, Head::Arrow, ""));
            drawn.push((node, own));
        }
        drawn
    }

    fn agent(&self, agent: &Node) -> Graph {
        let mut graph = Graph::new(crate::shortened(&heading(agent), 110));
        let switch = self.add(&mut graph, (Shape::Oval, None), agent, [format!("GSP {}", name(agent))]);
        let mind = group(&mut graph, "planner module");
        let planner = self.add(
            &mut graph,
            (Shape::Transition, mind),
            agent,
            [format!("planner {}", self.planner(agent, 0).unwrap_or("Bdi".into()))],
        );
        for (title, kinds) in MODULES {
            let listed = members(agent, kinds);
            let row = |own: &Node| match own.kind() {
                Kind::Plan | Kind::Refine => {
                    format!("{} {}", name(own), own.child(Kind::Cue).map_or(String::new(), |cue| text(&cue)))
                }
                _ => text(own).split_once(' ').map_or(String::new(), |(_, rest)| rest.into()),
            };
            let module = self.add(
                &mut graph,
                (Shape::Card, mind),
                listed.first().unwrap_or(agent),
                [title.into()].into_iter().chain(listed.iter().map(row)),
            );
            graph.connect(planner, module, Head::None, "");
        }
        let environment = self.add(&mut graph, (Shape::Card, mind), agent, ["environment".into()]);
        graph.connect(planner, environment, Head::None, "");
        let others = self.add(&mut graph, (Shape::Oval, None), agent, ["MSP: to other agents".into()]);
        let mut units = self.section(&mut graph, agent, "incoming", [switch, planner]);
        units.extend(self.section(&mut graph, agent, "outgoing", [planner, others]));
        let utilities = members(agent, &[Kind::Method]);
        let private = (!utilities.is_empty()).then(|| group(&mut graph, "private utilities")).flatten();
        for utility in utilities {
            let node = self.add(
                &mut graph,
                (Shape::Transition, private),
                &utility,
                [heading(&utility).replacen("method ", "", 1)],
            );
            let calls = |code: &Node| code.descendants().any(|own| own.simple_name() == Some(name(&utility)));
            let callers = Vec::from_iter(units.iter().filter(|(_, unit)| calls(unit)).map(|(unit, _)| *unit));
            callers
                .iter()
                .chain(callers.is_empty().then_some(&planner))
                .for_each(|caller| graph.connect(*caller, node, Head::Use, ""));
        }
        graph
    }

    pub fn agents(&self) -> Vec<Graph> {
        self.own(&[Kind::Agent]).iter().map(|agent| self.agent(agent)).collect()
    }
}
