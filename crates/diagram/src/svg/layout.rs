//! Places a graph's nodes and routes its edges: where an editor has put them, or else in layers, by `dagre`.

use dagre::graph::GraphOptions;
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

use super::width_of;
use crate::graph::{Edge, Graph, Head, Node, Shape};

pub type Point = (f64, f64);

pub const ROW: f64 = 15.0;
pub const RADIUS: f64 = 16.0;

#[derive(Default)]
pub struct Layout {
    pub centres: Vec<Point>,
    /// For each edge, the points between its ends, and the middle of its labels.
    pub routes: Vec<(Vec<Point>, Point)>,
    /// Left, top, width and height.
    pub frames: Vec<[f64; 4]>,
    /// Whether the positions are an editor's, which leave no room for a name inside a transition.
    pub is_saved: bool,
}

pub fn extent(rows: &[String]) -> Point {
    (rows.iter().map(|row| width_of(row)).fold(0.0, f64::max), ROW * rows.len() as f64)
}

/// Half the width and half the height of the node's outline.
pub fn reach(node: &Node, is_saved: bool) -> Point {
    let (width, height) = extent(&node.rows);
    match node.shape {
        Shape::Place => (RADIUS, RADIUS),
        _ if is_saved => (13.0, 13.0),
        Shape::Dot => (4.0, 4.0),
        Shape::Bar => (30.0, 2.5),
        Shape::Oval => ((width * 0.62 + 10.0).max(22.0), height * 0.66 + 7.0),
        Shape::Decision => (width / 2.0 + 18.0, height / 2.0 + 7.0),
        Shape::State | Shape::FinalState => (width / 2.0 + 12.0, height / 2.0 + 8.0),
        Shape::Card => (width / 2.0 + 8.0, height / 2.0 + if node.rows.len() > 1 { 9.0 } else { 6.0 }),
        Shape::Transition => (width / 2.0 + 8.0, height / 2.0 + 6.0),
    }
}

fn middle(first: Point, second: Point) -> Point {
    ((first.0 + second.0) / 2.0, (first.1 + second.1) / 2.0)
}

/// `None` if a node has no position, or two have much the same, as those of different pages may.
pub fn saved(graph: &Graph) -> Option<Layout> {
    let positions: Vec<[f64; 2]> = graph.nodes.iter().map(|node| node.position).collect::<Option<_>>()?;
    let gaps = positions.iter().enumerate().flat_map(|(at, own)| {
        positions[..at].iter().map(|other| (own[0] - other[0]).hypot(own[1] - other[1]))
    });
    let scale = Some(gaps.fold(f64::MAX, f64::min))
        .filter(|least| *least >= 12.0)
        .map(|least| (64.0 / least).clamp(1.0, 2.5))?;
    let overhang = |node: &Node| (extent(&node.rows).0 / 2.0).max(RADIUS) + 2.0;
    let left = positions
        .iter()
        .zip(&graph.nodes)
        .map(|(own, node)| own[0] * scale - overhang(node))
        .fold(f64::MAX, f64::min);
    let top = positions.iter().map(|own| own[1] * scale - RADIUS - 12.0).fold(f64::MAX, f64::min);
    let centres = Vec::from_iter(positions.iter().map(|own| (own[0] * scale - left, own[1] * scale - top)));
    let mut between = indexmap::IndexMap::<_, Vec<usize>>::new();
    let ends = |edge: &Edge| (edge.from.min(edge.to), edge.from.max(edge.to));
    graph.edges.values().enumerate().for_each(|(at, edge)| between.entry(ends(edge)).or_default().push(at));
    // Edges between the same two nodes bend apart.
    let route = |(at, edge): (usize, &Edge)| {
        let (all, (from, to)) = (&between[&ends(edge)], (centres[ends(edge).0], centres[ends(edge).1]));
        let aside = 24.0 * (all.partition_point(|own| *own < at) as f64 - (all.len() - 1) as f64 / 2.0)
            / (to.0 - from.0).hypot(to.1 - from.1).max(1.0);
        let bend =
            (middle(from, to).0 + (to.1 - from.1) * aside, middle(from, to).1 - (to.0 - from.0) * aside);
        (vec![bend], bend)
    };
    let routes = graph.edges.values().enumerate().map(route).collect();
    Some(Layout { centres, routes, frames: Vec::new(), is_saved: true })
}

/// For a net, how soon a token could come to each node. Its layers then follow the tokens, and only the ways back lead up.
fn depths(graph: &Graph) -> Option<Vec<usize>> {
    let is_marked = |node: &Node| node.tokens > 0 || node.shape == Shape::Oval && node.rows.len() > 1;
    (graph.groups.is_empty() && graph.nodes.iter().any(is_marked)).then_some(())?;
    let mut depths = Vec::from_iter(graph.nodes.iter().map(|node| is_marked(node).then_some(0)));
    for depth in 1.. {
        let (mut is_fed, mut lacks) = (vec![false; depths.len()], vec![false; depths.len()]);
        for edge in graph.edges.values().filter(|edge| depths[edge.to].is_none()) {
            is_fed[edge.to] |= depths[edge.from].is_some();
            lacks[edge.to] |= depths[edge.from].is_none()
                && edge.head == Head::Arrow
                && graph.nodes[edge.to].shape == Shape::Transition;
        }
        let ready = Vec::from_iter((0..depths.len()).filter(|node| is_fed[*node] && !lacks[*node]));
        let next =
            if ready.is_empty() { Vec::from_iter(depths.iter().position(Option::is_none)) } else { ready };
        if next.is_empty() {
            break;
        }
        next.into_iter().for_each(|node| depths[node] = Some(depth));
    }
    depths.into_iter().collect()
}

pub fn layered(graph: &Graph) -> Layout {
    let depths = depths(graph);
    let leads_up = |edge: &Edge| depths.as_ref().is_some_and(|all| all[edge.from] > all[edge.to]);
    let ends = |edge: &Edge| if leads_up(edge) { [edge.to, edge.from] } else { [edge.from, edge.to] };
    let mut own =
        dagre::graph::Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    let (name, group_name) = (|node: usize| format!("n{node}"), |group: usize| format!("g{group}"));
    (0..graph.groups.len()).for_each(|group| _ = own.set_node(group_name(group), Some(NodeLabel::default())));
    for (at, node) in graph.nodes.iter().enumerate() {
        // A place's name stands on its right, and as much room on its left keeps the circle in line with its neighbours.
        let beside = if node.shape == Shape::Place { extent(&node.rows).0 } else { 0.0 };
        let heading = node
            .group
            .filter(|group| graph.nodes.iter().position(|own| own.group == Some(*group)) == Some(at));
        let least = heading.map_or(0.0, |group| width_of(&graph.groups[group].0));
        let (across, down) = reach(node, false);
        own.set_node(
            name(at),
            Some(NodeLabel {
                width: (2.0 * (across + beside)).max(least),
                height: 2.0 * down,
                ..NodeLabel::default()
            }),
        );
        node.group.into_iter().for_each(|group| _ = own.set_parent(&name(at), Some(&group_name(group))));
    }
    for (at, edge) in graph.edges.values().enumerate() {
        let (width, height) = extent(&edge.labels);
        let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        own.set_edge(name(ends(edge)[0]), name(ends(edge)[1]), Some(label), Some(&at.to_string()));
    }
    let ranksep = if graph.groups.is_empty() && graph.nodes.iter().all(|node| node.shape != Shape::Card) {
        36.0
    } else {
        52.0
    };
    dagre::layout(
        &mut own,
        Some(LayoutOptions {
            nodesep: 22.0,
            edgesep: 14.0,
            ranksep,
            marginx: 2.0,
            marginy: 2.0,
            ..LayoutOptions::default()
        }),
    );
    let found = |name: String| {
        own.node(&name)
            .map_or([0.0; 4], |own| [own.x.unwrap_or(0.0), own.y.unwrap_or(0.0), own.width, own.height])
    };
    let route = |(at, edge): (usize, &Edge)| {
        let Some(routed) = own.edge(&name(ends(edge)[0]), &name(ends(edge)[1]), Some(&at.to_string())) else {
            return Default::default();
        };
        let mut inner = Vec::from_iter(
            routed
                .points
                .iter()
                .skip(1)
                .take(routed.points.len().saturating_sub(2))
                .map(|own| (own.x, own.y)),
        );
        let label = routed.x.zip(routed.y).or(inner.get(inner.len() / 2).copied()).unwrap_or_default();
        if leads_up(edge) {
            inner.reverse();
        }
        (inner, label)
    };
    Layout {
        centres: (0..graph.nodes.len()).map(name).map(found).map(|[x, y, ..]| (x, y)).collect(),
        routes: graph.edges.values().enumerate().map(route).collect(),
        frames: (0..graph.groups.len())
            .map(group_name)
            .map(found)
            .map(|[x, y, width, height]| [x - width / 2.0, y - height / 2.0, width, height])
            .collect(),
        is_saved: false,
    }
}
