//! Statements as a flow chart.

use colloquy_syntax::{Kind, Node};

use super::{Sketcher, heading, members, name, text};
use crate::{Graph, Head, Shape};

/// A node from which the flow goes on, with the label of that way.
type Exit = (usize, String);

pub struct Flow<'f> {
    sketcher: &'f Sketcher<'f>,
    graph: &'f mut Graph,
    group: Option<usize>,
    /// Each with its name, its head, and the `break`s that leave it.
    loops: Vec<(String, usize, Vec<Exit>)>,
    /// What each node does by itself.
    steps: Vec<(usize, Node)>,
}

fn plain(node: usize) -> Vec<Exit> {
    vec![(node, String::new())]
}

impl<'f> Flow<'f> {
    /// Draws the block after the node. Gives where it ends, and what each of its nodes does.
    pub fn draw(
        sketcher: &'f Sketcher<'f>,
        graph: &'f mut Graph,
        first: usize,
        block: &Node,
    ) -> (Vec<Exit>, Vec<(usize, Node)>) {
        let mut flow =
            Self { sketcher, group: graph.nodes[first].group, graph, loops: Vec::new(), steps: Vec::new() };
        (flow.statement(block, plain(first)), flow.steps)
    }

    fn join(&mut self, exits: Vec<Exit>, node: usize) {
        exits.into_iter().for_each(|(from, label)| self.graph.connect(from, node, Head::Arrow, &label));
    }

    fn node(&mut self, shape: Shape, source: &Node, rows: Vec<String>, exits: Vec<Exit>) -> usize {
        let node = self.sketcher.add(self.graph, (shape, self.group), source, rows);
        self.join(exits, node);
        node
    }

    fn decision(&mut self, statement: &Node, exits: Vec<Exit>) -> usize {
        let node = self.node(Shape::Decision, statement, vec![heading(statement)], exits);
        let parts = statement
            .children()
            .filter(|own| !matches!(own.kind(), Kind::Block | Kind::Arm | Kind::Hear | Kind::If));
        self.steps.extend(parts.map(|own| (node, own)));
        node
    }

    fn repeated(&mut self, statement: &Node, head: usize, label: &str) -> Vec<Exit> {
        self.loops.push((
            if statement.kind() == Kind::Loop { name(statement) } else { String::new() },
            head,
            Vec::new(),
        ));
        let ends = statement
            .child(Kind::Block)
            .map_or(Vec::new(), |body| self.statement(&body, vec![(head, label.into())]));
        self.join(ends, head);
        self.loops.pop().map_or(Vec::new(), |(.., breaks)| breaks)
    }

    fn branches(&mut self, from: usize, branches: impl Iterator<Item = (String, Node)>) -> Vec<Exit> {
        branches.flat_map(|(label, body)| self.statement(&body, vec![(from, label)])).collect()
    }

    fn statement(&mut self, statement: &Node, exits: Vec<Exit>) -> Vec<Exit> {
        let blocks = || statement.all(Kind::Block).into_iter().map(|block| (String::new(), block));
        match statement.kind() {
            Kind::Block => statement.children().fold(exits, |exits, inner| self.statement(&inner, exits)),
            Kind::If => {
                let (node, mut bodies) = (self.decision(statement, exits), statement.children().skip(1));
                let mut way = |label: &str| {
                    bodies.next().map_or(vec![(node, label.into())], |body| {
                        self.statement(&body, vec![(node, label.into())])
                    })
                };
                [way("yes"), way("no")].concat()
            }
            Kind::Match | Kind::Receive => {
                let node = self.decision(statement, exits);
                let arms = statement.children().filter(|own| matches!(own.kind(), Kind::Arm | Kind::Hear));
                self.branches(node, arms.filter_map(|arm| Some((heading(&arm), arm.child(Kind::Block)?))))
            }
            Kind::Choice => {
                let node = self.decision(statement, exits);
                self.branches(node, blocks())
            }
            Kind::Par => {
                let fork = self.node(Shape::Bar, statement, Vec::new(), exits);
                let ends = self.branches(fork, blocks());
                plain(self.node(Shape::Bar, statement, Vec::new(), ends))
            }
            Kind::Loop => {
                let head = self.node(Shape::Dot, statement, Vec::new(), exits);
                self.repeated(statement, head, "")
            }
            Kind::While | Kind::For => {
                let head = self.decision(statement, exits);
                [self.repeated(statement, head, ""), vec![(head, "done".into())]].concat()
            }
            Kind::Break | Kind::Continue => {
                let wanted = name(statement);
                match self.loops.iter_mut().rfind(|(own, ..)| wanted.is_empty() || *own == wanted) {
                    Some((.., breaks)) if statement.kind() == Kind::Break => breaks.extend(exits),
                    Some(&mut (_, head, _)) => self.join(exits, head),
                    None => {}
                }
                Vec::new()
            }
            kind => {
                let rows = if kind == Kind::Atomic {
                    statement.listed(Kind::Block).iter().map(text).collect()
                } else {
                    vec![text(statement)]
                };
                let is_last = matches!(kind, Kind::Return | Kind::Stop | Kind::Fail);
                let node = self.node(
                    if is_last { Shape::FinalState } else { Shape::Transition },
                    statement,
                    rows,
                    exits,
                );
                self.steps.push((node, statement.clone()));
                if is_last { Vec::new() } else { plain(node) }
            }
        }
    }
}

impl Sketcher<'_> {
    /// Where the flow comes to its end, if it does.
    pub(super) fn end(&self, graph: &mut Graph, exits: Vec<Exit>, (source, word): (&Node, &str)) {
        if let Some((first, _)) = exits.first() {
            let end = self.add(graph, (Shape::FinalState, graph.nodes[*first].group), source, [word.into()]);
            exits.into_iter().for_each(|(from, label)| graph.connect(from, end, Head::Arrow, &label));
        }
    }

    /// Each plan of each agent, and each refinement of its planner.
    pub fn plans(&self) -> Vec<Graph> {
        let plan = |agent: &Node, plan: &Node| {
            let mut graph = Graph::new(format!("{}: {} {}", name(agent), plan.word(), name(plan)));
            let cue = plan
                .children()
                .filter(|own| matches!(own.kind(), Kind::Cue | Kind::Guard | Kind::Priority))
                .map(|own| text(&own));
            let rows = Some(Vec::from_iter(cue))
                .filter(|rows| !rows.is_empty())
                .unwrap_or(vec!["at any time".into()]);
            let first = self.add(&mut graph, (Shape::State, None), plan, rows);
            let (exits, _) = Flow::draw(self, &mut graph, first, &plan.child(Kind::Block)?);
            self.end(&mut graph, exits, (plan, if plan.kind() == Kind::Plan { "succeeds" } else { "end" }));
            Some(graph)
        };
        let of_agent = |agent: Node| {
            members(&agent, &[Kind::Plan, Kind::Refine]).into_iter().filter_map(move |own| plan(&agent, &own))
        };
        self.own(&[Kind::Agent]).into_iter().flat_map(of_agent).collect()
    }
}
