//! SVG: a canvas of plain shapes, and a sheet that stacks pictures.

mod graph;
mod layout;
mod sequence;

use unicode_width::UnicodeWidthStr;

use crate::{Lines, Picture};

/// The font is fixed-width, so text can be measured without loading it.
const COLUMN: f64 = 7.3;
/// Paper, ink, remarks, faint lines, tabs, notes, their edges, and faults.
const LIGHT: [&str; 8] =
    ["#fff", "#1c2430", "#5b6577", "#98a2b3", "#eef1f6", "#fff8dc", "#b9a44c", "#c62828"];
const DARK: [&str; 8] =
    ["#151a21", "#e3e8ef", "#9aa6b6", "#5d6878", "#232b36", "#38331c", "#8f7f35", "#ff7b72"];
/// Narrow pictures stand side by side up to this width.
const SHEET_WIDTH: f64 = 1100.0;

#[derive(Default)]
struct Canvas {
    body: String,
    width: f64,
    height: f64,
}

fn width_of(text: &str) -> f64 {
    text.width() as f64 * COLUMN
}

fn escaped(text: &str) -> String {
    let is_forbidden =
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    quick_xml::escape::escape(text.replace(is_forbidden, " ")).into()
}

/// Every rule is for this picture alone, since a page may have it among its own elements.
fn style([paper, ink, remark, faint, tab, note, edge, fault]: [&str; 8]) -> String {
    let rules = format!(
        "text{{font-size:12px;font-family:'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:{ink};white-space:pre}} \
        |.title{{font-weight:bold}}|.agent{{text-decoration:underline}}|.remark{{fill:{remark}}}|.tokens{{text-anchor:middle}}\
        |path{{fill:none;stroke:{ink}}}|rect{{fill:none;stroke:{ink}}}|ellipse{{fill:none;stroke:{ink}}}\
        |.paper{{fill:{paper};stroke:none}}|.box{{fill:{paper}}}|.note{{fill:{note};stroke:{edge}}}|.frame{{stroke:{remark}}}\
        |.tab{{fill:{tab};stroke:{remark}}}|.dashed{{stroke:{faint};stroke-dasharray:4 3}}|.borrowed{{stroke-dasharray:4 3}}\
        |.solid{{fill:{ink}}}|.fault{{stroke:{fault};stroke-width:1.5}}"
    );
    rules.split('|').map(|rule| format!(".colloquy {}", rule.trim_end())).collect()
}

impl Canvas {
    fn cover(&mut self, x: f64, y: f64) {
        (self.width, self.height) = (self.width.max(x), self.height.max(y));
    }

    /// `y` is the middle of the line.
    fn text(&mut self, x: f64, y: f64, class: &str, text: &str) {
        self.cover(x + width_of(text), y + 8.0);
        self.body +=
            &format!("<text x=\"{x:.1}\" y=\"{:.1}\" class=\"{class}\">{}</text>\n", y + 4.0, escaped(text));
    }

    fn centred(&mut self, (x, y): (f64, f64), class: &str, text: &str) {
        self.text(x - width_of(text) / 2.0, y, class, text);
    }

    /// A group that the studio can find by its name or by its lines.
    fn open(&mut self, class: &str, name: &str, lines: Lines) {
        let name = if name.is_empty() { String::new() } else { format!(" data-name=\"{}\"", escaped(name)) };
        let lines = lines
            .map_or(String::new(), |(first, last)| format!(" data-first=\"{first}\" data-last=\"{last}\""));
        self.body += &format!("<g class=\"{class}\"{name}{lines}>\n");
    }

    fn close(&mut self) {
        self.body += "</g>\n";
    }

    fn ellipse(&mut self, (x, y): (f64, f64), (across, down): (f64, f64), class: &str) {
        self.cover(x + across, y + down);
        self.body += &format!(
            "<ellipse cx=\"{x:.1}\" cy=\"{y:.1}\" rx=\"{across:.1}\" ry=\"{down:.1}\" class=\"{class}\"/>\n"
        );
    }

    fn rect(&mut self, [x, y, width, height]: [f64; 4], class: &str) {
        self.cover(x + width, y + height);
        self.body += &format!(
            "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" class=\"{class}\"/>\n"
        );
    }

    fn path(&mut self, commands: &str, class: &str) {
        self.body += &format!("<path d=\"{commands}\" class=\"{class}\"/>\n");
    }

    fn line(&mut self, points: &[(f64, f64)], class: &str) {
        points.iter().for_each(|(x, y)| self.cover(*x, *y));
        let points: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect();
        self.path(&format!("M{}", points.join("L")), class);
    }

    /// Points along the direction from `tail` to `tip`.
    fn arrowhead(&mut self, tail: (f64, f64), tip: (f64, f64), class: &str) {
        let angle = (tip.1 - tail.1).atan2(tip.0 - tail.0);
        let barb = |turn: f64| (tip.0 - 10.0 * (angle + turn).cos(), tip.1 - 10.0 * (angle + turn).sin());
        self.line(&[barb(0.4), tip, barb(-0.4)], class);
    }

    fn cross(&mut self, (x, y): (f64, f64), size: f64, class: &str) {
        [size, -size]
            .into_iter()
            .for_each(|rise| self.line(&[(x - size, y - rise), (x + size, y + rise)], class));
    }
}

pub fn sheet(pictures: &[Picture]) -> String {
    let draw = |picture: &Picture| match picture {
        Picture::Sequence(own) => vec![sequence::draw(own)],
        Picture::Machines(all) => all.iter().map(|own| graph::draw(&own.graph())).collect(),
        Picture::Graph(own) => vec![graph::draw(own)],
    };
    let (mut body, mut width, mut height, mut left, mut top) = (String::new(), 0f64, 16f64, 16.0, 16.0);
    for canvas in pictures.iter().flat_map(draw) {
        if left + canvas.width > SHEET_WIDTH {
            (left, top) = (16.0, height);
        }
        body += &format!("<g transform=\"translate({left:.0} {top:.0})\">\n{}</g>\n", canvas.body);
        (width, height) = (width.max(left + canvas.width + 16.0), height.max(top + canvas.height + 28.0));
        left += canvas.width + 48.0;
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"colloquy\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n\
         <style>{}@media (prefers-color-scheme:dark){{{}}}</style>\n<rect width=\"100%\" height=\"100%\" class=\"paper\"/>\n{body}</svg>\n",
        style(LIGHT),
        style(DARK)
    )
}

impl crate::Graph {
    pub fn has_saved_layout(&self) -> bool {
        layout::saved(self).is_some()
    }
}
