//! SVG: a canvas of plain shapes, and a sheet that stacks pictures.

mod machine;
mod sequence;

use unicode_width::UnicodeWidthStr;

use crate::Picture;

/// The font is fixed-width, so text can be measured without loading it.
const COLUMN: f64 = 7.3;
const STYLE: &str = "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2430;white-space:pre}\
    .title{font-weight:bold}.agent{text-decoration:underline}.remark{fill:#667085}\
    path,rect,ellipse{fill:none;stroke:#1c2430}.paper{fill:#fff;stroke:none}.box{fill:#fff}\
    .note{fill:#fff8dc;stroke:#b9a44c}.frame{stroke:#667085}.tab{fill:#eef1f6;stroke:#667085}\
    .dashed{stroke:#98a2b3;stroke-dasharray:4 3}.solid{fill:#1c2430}.fault{stroke:#c62828;stroke-width:1.5}";

#[derive(Default)]
struct Canvas {
    body: String,
    /// Labels that must lie above every line.
    labels: Vec<(f64, f64, String)>,
    width: f64,
    height: f64,
}

fn width_of(text: &str) -> f64 {
    text.width() as f64 * COLUMN
}

impl Canvas {
    fn cover(&mut self, x: f64, y: f64) {
        (self.width, self.height) = (self.width.max(x), self.height.max(y));
    }

    /// `y` is the middle of the line.
    fn text(&mut self, x: f64, y: f64, class: &str, text: &str) {
        self.cover(x + width_of(text), y + 8.0);
        let is_forbidden =
            |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        let text = text.replace(is_forbidden, " ");
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{:.1}\" class=\"{class}\">{}</text>\n",
            y + 4.0,
            quick_xml::escape::escape(text)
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
        Picture::Machines(all) => all.iter().map(machine::draw).collect(),
    };
    let (mut body, mut width, mut height) = (String::new(), 0f64, 16.0);
    for canvas in pictures.iter().flat_map(draw) {
        body += &format!("<g transform=\"translate(16 {height:.0})\">\n{}</g>\n", canvas.body);
        (width, height) = (width.max(canvas.width + 32.0), height + canvas.height + 24.0);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n\
         <style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" class=\"paper\"/>\n{body}</svg>\n"
    )
}
