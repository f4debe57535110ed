//! Draws a role's automaton. The `layout` crate places its states and routes its edges.

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::{Canvas, width_of};
use crate::Machine;

impl RenderBackend for Canvas {
    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, start: Point, stop: Point, _: &StyleAttr, _: Option<String>) {
        self.line(&[(start.x, start.y), (stop.x, stop.y)], "");
    }

    fn draw_circle(&mut self, Point { x, y }: Point, size: Point, _: &StyleAttr, _: Option<String>) {
        self.cover(x + size.x / 2.0, y + size.y / 2.0);
        self.body += &format!(
            "<ellipse cx=\"{x:.1}\" cy=\"{y:.1}\" rx=\"{:.1}\" ry=\"{:.1}\"/>\n",
            size.x / 2.0,
            size.y / 2.0
        );
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        let top = centre.y - 7.0 * text.lines().count().saturating_sub(1) as f64;
        for (line, row) in text.lines().zip(0..) {
            self.labels.push((centre.x - width_of(line) / 2.0, top + 14.0 * f64::from(row), line.into()));
        }
    }

    /// The first pair is a point and its control point; in the others the control point comes first.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        (back, on): (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let pair = |(first, second): &(Point, Point)| {
            format!("{:.1} {:.1} {:.1} {:.1}", first.x, first.y, second.x, second.y)
        };
        let ((start, leaving), (entering, end)) = (path[0], path[path.len() - 1]);
        let rest: String = path[2..].iter().map(|points| format!("S{}", pair(points))).collect();
        self.path(
            &format!(
                "M{:.1} {:.1}C{:.1} {:.1} {}{rest}",
                start.x,
                start.y,
                leaving.x,
                leaving.y,
                pair(&path[1])
            ),
            "frame",
        );
        path.iter().for_each(|(_, point)| self.cover(point.x, point.y));
        for (is_there, tail, tip) in [(back, leaving, start), (on, entering, end)] {
            if is_there {
                self.arrowhead((tail.x, tail.y), (tip.x, tip.y), "solid");
            }
        }
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

pub fn draw(machine: &Machine) -> Canvas {
    let (mut graph, look) =
        (VisualGraph::new(Orientation::TopToBottom), StyleAttr { font_size: 8, ..StyleAttr::simple() });
    let state = |(number, stops): (usize, &bool)| {
        let name = if number == 0 { "start".into() } else { number.to_string() };
        let shape = if *stops { ShapeKind::new_double_circle(&name) } else { ShapeKind::new_circle(&name) };
        let size = 24.0 + width_of(&name);
        graph.add_node(Element::create(shape, look.clone(), Orientation::TopToBottom, Point::new(size, size)))
    };
    let states: Vec<_> = machine.stops.iter().enumerate().map(state).collect();
    for ((from, to), labels) in &machine.edges {
        let text = labels.iter().map(String::as_str).collect::<Vec<_>>().join("\n");
        graph.add_edge(Arrow { look: look.clone(), ..Arrow::simple(&text) }, states[*from], states[*to]);
    }
    let mut canvas = Canvas::default();
    graph.do_it(false, false, false, &mut canvas);
    for (x, y, label) in std::mem::take(&mut canvas.labels) {
        canvas.rect([x, y - 7.0, width_of(&label), 14.0], "paper");
        canvas.text(x, y, "", &label);
    }
    canvas.text(0.0, 6.0, "title", &machine.title);
    canvas
}
