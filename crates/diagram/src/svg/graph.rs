//! Draws a graph that has been laid out.

use super::layout::{self, Layout, Point, RADIUS, ROW, extent, reach};
use super::{Canvas, width_of};
use crate::graph::{Edge, Graph, Head, Node, Shape};

/// Where a line from the node's middle to the point leaves its outline.
fn rim(node: &Node, (across, down): Point, centre: Point, towards: Point) -> Point {
    let (x, y) = ((towards.0 - centre.0) / across, (towards.1 - centre.1) / down);
    // From the side of a wide box, a line would pass behind the box's neighbours.
    if matches!(node.shape, Shape::Card | Shape::Transition) && y.abs() > 1.0 && across > 14.0 {
        return (centre.0 + (x / y.abs().sqrt()).clamp(-0.85, 0.85) * across, centre.1 + down.copysign(y));
    }
    let distance = match node.shape {
        Shape::Place | Shape::Oval | Shape::Dot => x.hypot(y),
        _ => x.abs().max(y.abs()),
    };
    (centre.0 + x * across / distance.max(0.001), centre.1 + y * down / distance.max(0.001))
}

fn moved(from: Point, towards: Point, distance: f64) -> Point {
    let share = distance / (towards.0 - from.0).hypot(towards.1 - from.1).max(0.001);
    (from.0 + (towards.0 - from.0) * share, from.1 + (towards.1 - from.1) * share)
}

impl Canvas {
    /// Straight at its ends, and rounded at each point between them.
    fn curve(&mut self, points: &[Point], class: &str) {
        let text = |(x, y): Point| format!("{x:.1} {y:.1}");
        let corner = |own: &[Point]| {
            let near = |other: Point| {
                moved(own[1], other, ((other.0 - own[1].0).hypot(other.1 - own[1].1) / 2.0).min(24.0))
            };
            format!("L{}Q{} {}", text(near(own[0])), text(own[1]), text(near(own[2])))
        };
        points.iter().for_each(|(x, y)| self.cover(*x, *y));
        let corners = String::from_iter(points.windows(3).map(corner));
        self.path(&format!("M{}{corners}L{}", text(points[0]), text(points[points.len() - 1])), class);
    }

    fn triangle(&mut self, tail: Point, tip: Point, length: f64, class: &str) {
        let (base, half) = (moved(tip, tail, length), if class == "box" { 0.55 } else { 0.4 });
        let corner = |side: f64| (base.0 + (tip.1 - base.1) * side, base.1 - (tip.0 - base.0) * side);
        self.line(&[tip, corner(half), corner(-half), tip], class);
    }

    fn edge(&mut self, graph: &Graph, layout: &Layout, edge: &Edge, inner: &[Point]) {
        let [from, to] = [edge.from, edge.to].map(|node| layout.centres[node]);
        let end = |node: usize, towards| {
            rim(&graph.nodes[node], reach(&graph.nodes[node], layout.is_saved), layout.centres[node], towards)
        };
        let (second, tail) = (inner.first().copied().unwrap_or(to), inner.last().copied().unwrap_or(from));
        let (start, tip) = (end(edge.from, second), end(edge.to, tail));
        let class =
            if matches!(edge.head, Head::Use | Head::Implementer) { "frame borrowed" } else { "frame" };
        self.curve(&[&[start], inner, &[tip]].concat(), class);
        match edge.head {
            Head::None => {}
            Head::Arrow => self.triangle(tail, tip, 8.0, "solid"),
            Head::Use => self.arrowhead(tail, tip, "frame"),
            Head::Inhibitor => self.ellipse(moved(tip, tail, 4.5), (4.5, 4.5), "box"),
            Head::Reset => [0.0, 8.0]
                .into_iter()
                .for_each(|back| self.triangle(tail, moved(tip, tail, back), 8.0, "solid")),
            Head::Heir | Head::Implementer => self.triangle(second, start, 12.0, "box"),
        }
    }

    fn rows(&mut self, (x, y): Point, rows: &[String], class_of: impl Fn(usize) -> &'static str) {
        for (at, row) in rows.iter().enumerate() {
            self.centred((x, y + ROW * (at as f64 - (rows.len() - 1) as f64 / 2.0)), class_of(at), row);
        }
    }

    /// On paper, since it may lie over a line.
    fn label(&mut self, (x, y): Point, rows: &[String]) {
        let (width, height) = extent(rows);
        if !rows.is_empty() {
            self.rect([x - width / 2.0 - 1.0, y - height / 2.0, width + 2.0, height], "paper");
            self.rows((x, y), rows, |_| "");
        }
    }

    fn rounded(&mut self, (x, y): Point, (across, down): Point, class: &str) {
        self.cover(x + across, y + down);
        let (left, top, width, height) = (x - across, y - down, 2.0 * across, 2.0 * down);
        self.body += &format!(
            "<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" rx=\"{:.1}\" class=\"{class}\"/>\n",
            down.min(14.0)
        );
    }

    fn outline(&mut self, node: &Node, centre @ (x, y): Point, reach @ (across, down): Point) {
        let more = [(node.is_borrowed, " borrowed"), (node.is_fault, " fault")]
            .map(|(has, class)| if has { class } else { "" })
            .concat();
        let (plain, filled, frame) =
            (format!("box{more}"), format!("tab{more}"), [x - across, y - down, 2.0 * across, 2.0 * down]);
        match node.shape {
            Shape::Place | Shape::Oval => self.ellipse(centre, reach, &plain),
            Shape::Dot => self.ellipse(centre, reach, "solid"),
            Shape::Bar => self.rect(frame, "solid"),
            Shape::Transition => self.rect(frame, &filled),
            Shape::Card => self.rect(frame, &plain),
            Shape::State => self.rounded(centre, reach, &plain),
            Shape::FinalState => [0.0, 3.0]
                .into_iter()
                .for_each(|inset| self.rounded(centre, (across - inset, down - inset), &plain)),
            Shape::Decision => {
                let (near, far) = (across - 10.0, across);
                let corners = [
                    (-far, 0.0),
                    (-near, -down),
                    (near, -down),
                    (far, 0.0),
                    (near, down),
                    (-near, down),
                    (-far, 0.0),
                ];
                self.line(&corners.map(|(right, below)| (x + right, y + below)), &plain)
            }
        }
    }

    fn node(&mut self, node: &Node, centre @ (x, y): Point, is_saved: bool) {
        let (reach @ (across, down), (width, height)) = (reach(node, is_saved), extent(&node.rows));
        self.open(if node.shape == Shape::Transition { "node step" } else { "node" }, &node.name, node.lines);
        self.outline(node, centre, reach);
        if node.shape == Shape::Place {
            let tokens =
                if node.tokens <= 3 { "●".repeat(node.tokens as usize) } else { node.tokens.to_string() };
            self.text(x, y, "tokens", &tokens);
        }
        match node.shape {
            _ if is_saved => self.label((x, y + down + 3.0 + height / 2.0), &node.rows),
            Shape::Place => self.label((x + RADIUS + 5.0 + width / 2.0, y), &node.rows),
            Shape::Card if node.rows.len() > 1 => {
                self.centred((x, y - down + 11.0), "title", &node.rows[0]);
                self.line(&[(x - across, y - down + 21.0), (x + across, y - down + 21.0)], "frame");
                for (at, row) in node.rows.iter().enumerate().skip(1) {
                    self.text(x - across + 8.0, y - down + 17.0 + ROW * at as f64, "", row);
                }
            }
            Shape::Card => self.rows(centre, &node.rows, |_| "title"),
            Shape::Oval => self.rows(centre, &node.rows, |at| if at == 0 { "" } else { "remark" }),
            _ => self.rows(centre, &node.rows, |_| ""),
        }
        self.close();
    }
}

pub fn draw(graph: &Graph) -> Canvas {
    let (layout, mut canvas) =
        (layout::saved(graph).unwrap_or_else(|| layout::layered(graph)), Canvas::default());
    layout.frames.iter().for_each(|frame| canvas.rect(*frame, "dashed"));
    graph
        .edges
        .values()
        .zip(&layout.routes)
        .for_each(|(edge, (inner, _))| canvas.edge(graph, &layout, edge, inner));
    graph
        .edges
        .values()
        .zip(&layout.routes)
        .for_each(|(edge, (_, middle))| canvas.label(*middle, &edge.labels));
    for ((heading, lines), [left, top, ..]) in graph.groups.iter().zip(&layout.frames) {
        canvas.open("node", "", *lines);
        canvas.rect([*left, *top, width_of(heading) + 10.0, 17.0], "tab");
        canvas.text(left + 5.0, top + 8.5, "", heading);
        canvas.close();
    }
    graph
        .nodes
        .iter()
        .zip(&layout.centres)
        .for_each(|(node, centre)| canvas.node(node, *centre, layout.is_saved));
    let (mut whole, top) = (Canvas::default(), if graph.title.is_empty() { 0.0 } else { 22.0 });
    whole.text(0.0, 6.0, "title", &graph.title);
    whole.body += &format!("<g transform=\"translate(0 {top})\">\n{}</g>\n", canvas.body);
    whole.cover(canvas.width, canvas.height + top);
    whole
}
