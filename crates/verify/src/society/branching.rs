//! CTL on the graph of a protocol's conversations.

use colloquy_logic::Ctl;
use colloquy_model::event::Trace;
use colloquy_model::meaning::Condition;

use super::{Graph, Letters};
use crate::{Answer, Limit};

struct Labeller<'g, 'a> {
    graph: &'g Graph<'a>,
    atoms: &'g [Condition],
    before: Vec<Vec<usize>>,
}

impl<'g, 'a> Labeller<'g, 'a> {
    fn of(graph: &'g Graph<'a>, atoms: &'g [Condition]) -> Self {
        let mut before = vec![Vec::new(); graph.arcs.len()];
        for (node, arcs) in graph.arcs.iter().enumerate() {
            arcs.iter().for_each(|arc| before[arc.target as usize].push(node));
        }
        Self { graph, atoms, before }
    }

    /// `beyond` is what each formula is taken to be after a step that the channel bound has left out.
    /// With `None`, there are no such steps.
    fn satisfying(&self, formula: &Ctl<u32>, beyond: Option<bool>) -> Vec<bool> {
        let inner = beyond.map(|holds| holds != matches!(formula, Ctl::Not(_)));
        let (graph, parts) =
            (self.graph, Vec::from_iter(formula.parts().map(|part| self.satisfying(part, inner))));
        let (nodes, beyond) =
            (0..graph.arcs.len(), |node: usize| beyond.filter(|_| graph.cut.contains_key(&(node as u32))));
        match formula {
            Ctl::Bool(holds) => vec![*holds; nodes.len()],
            Ctl::Atom(atom) => {
                nodes.map(|node| graph.is_true(node as u32, &self.atoms[*atom as usize])).collect()
            }
            Ctl::Not(_) => parts[0].iter().map(|holds| !holds).collect(),
            Ctl::And(_) => nodes.map(|node| parts.iter().all(|part| part[node])).collect(),
            Ctl::Or(_) => nodes.map(|node| parts.iter().any(|part| part[node])).collect(),
            Ctl::ExistsNext(_) => nodes
                .map(|node| {
                    beyond(node) == Some(true)
                        || graph.arcs[node].iter().any(|arc| parts[0][arc.target as usize])
                })
                .collect(),
            Ctl::ExistsUntil(..) | Ctl::AllUntil(..) => {
                let needed = |node: usize| match formula {
                    Ctl::AllUntil(..) => {
                        (graph.arcs[node].len() + usize::from(beyond(node).is_some())).max(1)
                    }
                    _ => 1,
                };
                let mut missing = Vec::from_iter(
                    nodes.clone().map(|node| needed(node) - usize::from(beyond(node) == Some(true))),
                );
                let mut holds = Vec::from_iter(
                    nodes.clone().map(|node| parts[1][node] || parts[0][node] && missing[node] == 0),
                );
                let mut waiting = Vec::from_iter(nodes.filter(|node| holds[*node]));
                while let Some(node) = waiting.pop() {
                    for &source in &self.before[node] {
                        missing[source] = missing[source].saturating_sub(1);
                        if missing[source] == 0
                            && parts[0][source]
                            && !std::mem::replace(&mut holds[source], true)
                        {
                            waiting.push(source);
                        }
                    }
                }
                holds
            }
        }
    }
}

impl Graph<'_> {
    /// A formula that comes down to `EF` has the way to its goal as its trace.
    pub fn check_branching(&self, formula: &Ctl<u32>, letters: Letters) -> Answer<u32> {
        if let Some(limit) = self.limit {
            return Answer::unknown(limit);
        }
        let labeller = Labeller::of(self, letters.atoms);
        let (holds, beyond) = match labeller.satisfying(formula, None)[0] {
            false if self.reached_bound() && labeller.satisfying(formula, Some(true))[0] => {
                return Answer::unknown(Limit::ChannelBound);
            }
            holds => (holds, (!holds).then_some(false)),
        };
        let goal = match if let Ctl::Not(inner) = formula { inner } else { formula } {
            Ctl::ExistsUntil(hold, goal) if **hold == Ctl::Bool(true) => {
                labeller.satisfying(goal, beyond).iter().position(|holds| *holds)
            }
            _ => None,
        };
        let answer = Answer::verdict(holds, goal.map(|node| Trace::finite(self.path(node as u32))));
        if holds { self.unless_blocked(answer) } else { answer }
    }
}
