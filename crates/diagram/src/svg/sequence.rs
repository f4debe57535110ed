//! Lays out a sequence diagram, with Agent UML's connectors on the lifeline where the branches part.

use super::{Canvas, width_of};
use crate::sequence::{Connector, Item, Margin, Sequence, Style};

const ROW: f64 = 28.0;
const INSET: f64 = 8.0;

struct Layout {
    canvas: Canvas,
    /// Where each lifeline stands.
    lanes: Vec<f64>,
    /// Where the frames end, and the margin starts.
    right: f64,
    y: f64,
}

fn depth(items: &[Item]) -> usize {
    let of = |item: &Item| match item {
        Item::Block { branches, .. } => 1 + branches.iter().map(|(_, inner)| depth(inner)).max().unwrap_or(0),
        _ => 0,
    };
    items.iter().map(of).max().unwrap_or(0)
}

fn first_lane(items: &[Item]) -> Option<usize> {
    items.iter().flat_map(Item::flattened).find_map(|item| match item {
        Item::Arrow { from: lane, .. } | Item::Note { lane, .. } => Some(*lane),
        _ => None,
    })
}

/// The lifelines, and then the right edge.
fn columns(sequence: &Sequence) -> Vec<f64> {
    let (count, inset) = (sequence.lanes.len(), INSET * depth(&sequence.items) as f64);
    let mut reach: Vec<f64> = sequence.lanes.iter().map(|lane| width_of(&lane.title) / 2.0 + 14.0).collect();
    let (mut spans, mut heading) = (Vec::new(), 0f64);
    for item in sequence.items.iter().flat_map(Item::flattened) {
        match item {
            Item::Arrow { from, to, label, .. } => {
                spans.push((*from.min(to), *from.max(to) + usize::from(from == to), width_of(label) + 44.0))
            }
            Item::Note { lane, text, .. } => reach[*lane] = reach[*lane].max(width_of(text) / 2.0 + 12.0),
            Item::Block { branches, .. } => {
                branches.iter().for_each(|(text, _)| heading = heading.max(width_of(text)))
            }
            Item::End(_) => {}
        }
    }
    let mut columns =
        vec![inset + reach.first().unwrap_or(&0.0).max(if inset > 0.0 { 60.0 } else { 0.0 }) + 30.0];
    for lane in 1..=count {
        let beside = columns[lane - 1] + reach[lane - 1] + reach.get(lane).unwrap_or(&inset) + 8.0;
        let needed = spans
            .iter()
            .filter(|(_, last, _)| *last == lane)
            .map(|(first, _, width)| columns[*first] + width);
        columns.push(needed.fold(beside, f64::max));
    }
    columns[count] = columns[count].max(heading + 2.0 * inset + 80.0);
    columns
}

impl Layout {
    /// Opens the row's group.
    fn margin(&mut self, Margin { number, source, lines }: &Margin) {
        self.canvas.open("row", "", *lines);
        if !number.is_empty() {
            self.canvas.text(0.0, self.y, "remark", number);
            self.canvas.text(self.right + 8.0, self.y, "remark", source);
        }
    }

    fn arrow(&mut self, (from, to): (f64, f64), label: &str, style: Style) {
        let (y, class) = (self.y, if style == Style::Undelivered { "fault" } else { "" });
        let left = if from <= to { from + 14.0 } else { from - 14.0 - width_of(label) };
        self.canvas.rect([left - 2.0, y - 17.0, width_of(label) + 4.0, 15.0], "paper");
        self.canvas.text(left, y - 9.0, "", label);
        self.y += if style == Style::Delayed || from == to { 12.0 } else { 0.0 };
        let bend = if from == to { vec![(from + 30.0, y), (from + 30.0, self.y)] } else { Vec::new() };
        let points = [vec![(from, y)], bend, vec![(to, self.y)]].concat();
        self.canvas.line(&points, class);
        match style {
            Style::Undelivered => self.canvas.cross((to, self.y), 5.0, class),
            _ => self.canvas.arrowhead(
                points[points.len() - 2],
                (to, self.y),
                if style == Style::Synchronous { "solid" } else { "" },
            ),
        }
    }

    fn connector(&mut self, connector: Connector, x: f64) {
        let y = self.y;
        match connector {
            Connector::And => self.canvas.rect([x - 14.0, y - 2.0, 28.0, 4.0], "solid"),
            _ => self
                .canvas
                .line(&[(x - 10.0, y), (x, y - 10.0), (x + 10.0, y), (x, y + 10.0), (x - 10.0, y)], "box"),
        }
        if connector == Connector::Xor {
            self.canvas.cross((x, y), 3.5, "");
        }
    }

    fn block(&mut self, connector: Connector, branches: &[(String, Vec<Item>)], inset: f64) {
        let (top, left, right) = (self.y - 10.0, 24.0 + inset, self.right - inset);
        let name = [(Connector::Xor, "XOR"), (Connector::And, "AND"), (Connector::Or, "OR")]
            .into_iter()
            .find(|(own, _)| *own == connector);
        for (index, (heading, items)) in branches.iter().enumerate() {
            let guard = if name.is_some() && connector == Connector::Xor && !heading.is_empty() {
                format!("[{heading}]")
            } else {
                heading.clone()
            };
            let text =
                name.filter(|_| index == 0).map_or(guard.clone(), |(_, name)| format!("{name} {guard}"));
            if index > 0 {
                self.canvas.line(&[(left, self.y - 10.0), (right, self.y - 10.0)], "dashed");
            }
            if !text.is_empty() {
                self.canvas.rect([left, self.y - 10.0, width_of(text.trim_end()) + 12.0, 18.0], "tab");
                self.canvas.text(left + 6.0, self.y - 1.0, "", text.trim_end());
            }
            self.y += if text.is_empty() { 14.0 } else { ROW };
            let parting = branches
                .iter()
                .find_map(|(_, items)| first_lane(items))
                .filter(|_| index == 0 && name.is_some());
            if let Some(lane) = parting {
                self.y -= 6.0;
                self.connector(connector, self.lanes[lane]);
                self.y += ROW + 2.0;
            }
            self.items(items, inset + INSET);
        }
        self.canvas.rect([left, top, right - left, self.y - 10.0 - top], "frame");
        self.y += 18.0;
    }

    fn items(&mut self, items: &[Item], inset: f64) {
        for item in items {
            match item {
                Item::Arrow { from, to, label, style, creates, margin } => {
                    self.margin(margin);
                    let label = if *creates { format!("«create» {label}") } else { label.clone() };
                    self.arrow((self.lanes[*from], self.lanes[*to]), &label, *style);
                    self.canvas.close();
                }
                Item::Note { lane, text, margin } => {
                    self.y -= 4.0;
                    self.margin(margin);
                    let left = self.lanes[*lane] - width_of(text) / 2.0;
                    self.canvas.rect([left - 6.0, self.y - 10.0, width_of(text) + 12.0, 20.0], "note");
                    self.canvas.text(left, self.y, "", text);
                    self.canvas.close();
                    self.y += 4.0;
                }
                Item::End(lane) => self.canvas.cross((self.lanes[*lane], self.y - 6.0), 8.0, "fault"),
                Item::Block { connector, branches } => {
                    self.block(*connector, branches, inset);
                    continue;
                }
            }
            self.y += ROW;
        }
    }
}

pub fn draw(sequence: &Sequence) -> Canvas {
    let mut lanes = columns(sequence);
    let right = lanes.pop().unwrap_or_default();
    let (mut layout, mut canvas) =
        (Layout { canvas: Canvas::default(), lanes, right, y: 84.0 }, Canvas::default());
    layout.items(&sequence.items, 0.0);
    canvas.text(0.0, 6.0, "title", &sequence.title);
    for (lane, x) in sequence.lanes.iter().zip(&layout.lanes) {
        let (left, width) = (x - width_of(&lane.title) / 2.0, width_of(&lane.title) + 16.0);
        canvas.line(&[(*x, 52.0), (*x, layout.y - 8.0)], "dashed");
        for offset in [4.0, 0.0].into_iter().skip(usize::from(!lane.is_set)) {
            canvas.rect([left - 8.0 + offset, 26.0 - offset, width, 26.0], "box");
        }
        canvas.text(left, 39.0, if lane.is_agent { "agent" } else { "" }, &lane.title);
    }
    canvas.cover(layout.canvas.width, layout.canvas.height);
    Canvas { body: canvas.body + &layout.canvas.body, ..canvas }
}
