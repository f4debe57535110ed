//! Each stack of tiers that a system builds, with the world at the bottom.

use colloquy_syntax::{Kind, Node};

use super::{Sketcher, heading, members, name, named, text};
use crate::{Graph, Head, Shape};

fn is_sum(node: &Node) -> bool {
    node.kind() == Kind::Binary && node.tokens().all(|operator| operator == "+")
}

/// From the outside in. A name stands for what an earlier member has made.
fn layers(expression: &Node, earlier: &[Node]) -> Vec<Node> {
    let expression = expression.unwrapped();
    let known =
        expression.simple_name().and_then(|wanted| earlier.iter().rposition(|own| name(own) == wanted));
    match known.and_then(|at| Some((at, earlier[at].inside(Kind::Initial)?))) {
        Some((at, value)) => layers(&value, &earlier[..at]),
        None if is_sum(&expression) => {
            expression.children().flat_map(|part| layers(&part, earlier)).collect()
        }
        None => vec![expression],
    }
}

impl Sketcher<'_> {
    fn stack(&self, title: String, layers: &[Node]) -> Option<Graph> {
        let (mut graph, tier) =
            (Graph::new(title), |layer: &Node| self.declaration(&named(layer), &[Kind::Tier]));
        tier(layers.first()?)?;
        for layer in layers.iter().rev() {
            let rules =
                tier(layer).map_or(Vec::new(), |own| members(&own, &[Kind::Reaction, Kind::Transition]));
            self.add(
                &mut graph,
                (Shape::Card, None),
                layer,
                [text(layer)].into_iter().chain(rules.iter().take(5).map(heading)),
            );
        }
        let world = graph.add(Shape::State, ["the world"]);
        for below in 1..=world {
            let [down, up] = if below == world { ["output", "input"] } else { ["lower", "raise"] };
            graph.connect(below - 1, below, Head::Arrow, down);
            graph.connect(below, below - 1, Head::Arrow, up);
        }
        Some(graph)
    }

    /// Those of the systems' members, or else the two sides of their refinements.
    pub fn stacks(&self) -> Vec<Graph> {
        let of_kind = |kind: Kind| {
            let mut all = Vec::new();
            for system in self.own(&[Kind::System]) {
                let fixed = members(&system, &[Kind::Fixed]);
                for member in members(&system, &[kind]) {
                    let earlier =
                        &fixed[..fixed.partition_point(|own| own.span().start < member.span().start)];
                    let title = format!("{}: {}", name(&system), name(&member));
                    all.extend(
                        member
                            .descendants()
                            .filter(is_sum)
                            .filter_map(|sum| self.stack(title.clone(), &layers(&sum, earlier))),
                    );
                }
            }
            all
        };
        Some(of_kind(Kind::Fixed)).filter(|all| !all.is_empty()).unwrap_or_else(|| of_kind(Kind::Property))
    }
}
