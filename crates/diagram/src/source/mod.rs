//! Pictures of declarations. They are made from the syntax, so they have the writer's own words.

mod agent;
mod class;
mod flow;
mod hierarchy;
mod tiers;

use colloquy_syntax::{Kind, Node};

use crate::{Graph, Locator, Shape};

pub struct Sketcher<'a> {
    /// The main file, and then the modules that it uses.
    pub roots: Vec<Node>,
    pub locate: Locator<'a>,
}

/// Without comments and backticks.
fn plain(source: &str) -> String {
    colloquy_syntax::without_comments(source).replace('`', "")
}

fn text(node: &Node) -> String {
    plain(&node.text())
}

/// A declaration or a statement up to its body.
fn heading(node: &Node) -> String {
    let body = node
        .children()
        .find(|child| matches!(child.kind(), Kind::Block | Kind::Members | Kind::Arm | Kind::Hear));
    let whole = node.text();
    let end = body.map_or(whole.len(), |body| (body.span().start - node.span().start) as usize);
    plain(&whole[..end]).trim_end().trim_end_matches(['{', ' ']).trim_end_matches("=>").trim().into()
}

fn name(node: &Node) -> String {
    node.child(Kind::Name).map_or(String::new(), |own| own.word().into())
}

/// The last name of the first path in it: the type that it names, creates or calls.
fn named(node: &Node) -> String {
    let last =
        node.descendants().find(|own| own.kind() == Kind::Path).and_then(|path| path.children().last());
    last.map_or(String::new(), |own| own.word().into())
}

fn members(declaration: &Node, kinds: &[Kind]) -> Vec<Node> {
    declaration.listed(Kind::Members).into_iter().filter(|own| kinds.contains(&own.kind())).collect()
}

impl Sketcher<'_> {
    fn own(&self, kinds: &[Kind]) -> Vec<Node> {
        self.roots[0].children().filter(|own| kinds.contains(&own.kind())).collect()
    }

    fn declaration(&self, wanted: &str, kinds: &[Kind]) -> Option<Node> {
        self.roots
            .iter()
            .flat_map(Node::children)
            .find(|own| kinds.contains(&own.kind()) && name(own) == wanted)
    }

    /// A node that stands for a piece of the source.
    fn add(
        &self,
        graph: &mut Graph,
        (shape, group): (Shape, Option<usize>),
        source: &Node,
        rows: impl IntoIterator<Item = String>,
    ) -> usize {
        let at = graph.add(shape, rows);
        (graph.nodes[at].lines, graph.nodes[at].group) = ((self.locate)(source.span()), group);
        at
    }
}
