//! CTL on the graph of a protocol's conversations.

use colloquy_logic::Ctl;
use colloquy_model::event::Trace;
use colloquy_model::meaning::Condition;

use super::{Graph, Letters};
use crate::Answer;

/// The graph's nodes, and then an end for each at which a conversation may stop or go on.
struct Tree<'g, 'a> {
    graph: &'g Graph<'a>,
    atoms: &'g [Condition],
    /// The graph's node for each.
    origins: Vec<u32>,
    after: Vec<Vec<usize>>,
    before: Vec<Vec<usize>>,
}

impl<'g, 'a> Tree<'g, 'a> {
    fn of(graph: &'g Graph<'a>, atoms: &'g [Condition]) -> Self {
        let mut origins = Vec::from_iter(0..graph.arcs.len() as u32);
        let mut after = Vec::from_iter(
            graph.arcs.iter().map(|arcs| Vec::from_iter(arcs.iter().map(|arc| arc.target as usize))),
        );
        for (node, targets) in
            (0..).zip(&mut after).filter(|(node, own)| !own.is_empty() && graph.may_end(*node))
        {
            targets.push(origins.len());
            origins.push(node);
        }
        after.resize(origins.len(), Vec::new());
        let mut before = vec![Vec::new(); origins.len()];
        for (node, targets) in after.iter().enumerate() {
            targets.iter().for_each(|target| before[*target].push(node));
        }
        Self { graph, atoms, origins, after, before }
    }

    fn satisfying(&self, formula: &Ctl<u32>) -> Vec<bool> {
        let (nodes, parts) =
            (0..self.origins.len(), Vec::from_iter(formula.parts().map(|part| self.satisfying(part))));
        match formula {
            Ctl::Bool(holds) => vec![*holds; nodes.len()],
            Ctl::Atom(atom) => self
                .origins
                .iter()
                .map(|node| self.graph.is_true(*node, &self.atoms[*atom as usize]))
                .collect(),
            Ctl::Not(_) => parts[0].iter().map(|holds| !holds).collect(),
            Ctl::And(_) => nodes.map(|node| parts.iter().all(|part| part[node])).collect(),
            Ctl::Or(_) => nodes.map(|node| parts.iter().any(|part| part[node])).collect(),
            Ctl::ExistsNext(_) => {
                self.after.iter().map(|own| own.iter().any(|next| parts[0][*next])).collect()
            }
            Ctl::ExistsUntil(..) | Ctl::AllUntil(..) => {
                let needed = |targets: &Vec<usize>| {
                    if matches!(formula, Ctl::AllUntil(..)) { targets.len() } else { 1 }
                };
                let mut missing = Vec::from_iter(self.after.iter().map(needed));
                let (mut holds, mut waiting) =
                    (parts[1].clone(), Vec::from_iter(nodes.filter(|node| parts[1][*node])));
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
        let tree = Tree::of(self, letters.atoms);
        let goal = match if let Ctl::Not(inner) = formula { inner } else { formula } {
            Ctl::ExistsUntil(hold, goal) if **hold == Ctl::Bool(true) => tree
                .satisfying(goal)
                .iter()
                .zip(&tree.origins)
                .filter(|(holds, _)| **holds)
                .map(|(_, node)| *node)
                .min(),
            _ => None,
        };
        Answer::verdict(tree.satisfying(formula)[0], goal.map(|node| Trace::finite(self.path(node))))
    }
}
