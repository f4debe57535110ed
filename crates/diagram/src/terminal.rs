//! A trace's diagram in fixed-width text.

use unicode_width::UnicodeWidthStr;

use crate::sequence::{Item, Margin, Sequence, Style};

/// A longer diagram is shown by its two ends.
const ROWS_AT_EACH_END: usize = 30;
const LONGEST_LABEL: usize = 48;

fn shortened(text: &str) -> String {
    crate::shortened(text, LONGEST_LABEL)
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

impl Sequence {
    /// The columns from each lifeline to the next. A label stands beside the lifeline of the one who acts.
    fn gaps(&self, rows: &[&Item]) -> Vec<usize> {
        let mut gaps: Vec<usize> = self.lanes.iter().map(|lane| shortened(&lane.title).width() + 2).collect();
        for item in rows {
            let (first, last, width) = match item {
                Item::Arrow { from, to, label, .. } => {
                    (*from.min(to), (*from.max(to)).max(from.min(to) + 1), shortened(label).width() + 6)
                }
                Item::Note { lane, text, .. } => (*lane, gaps.len(), shortened(text).width() + 3),
                _ => continue,
            };
            gaps[last - 1] += width.saturating_sub(gaps[first..last].iter().sum());
        }
        gaps
    }

    pub fn terminal(&self) -> String {
        let hidden = ROWS_AT_EACH_END..self.items.len().saturating_sub(ROWS_AT_EACH_END);
        let rows: Vec<&Item> = self
            .items
            .iter()
            .enumerate()
            .filter(|(row, _)| !hidden.contains(row))
            .map(|(_, item)| item)
            .collect();
        let gaps = self.gaps(&rows);
        let lifelines =
            |lanes: std::ops::Range<usize>| lanes.map(|lane| padded("│", gaps[lane])).collect::<String>();
        let titles: String =
            self.lanes.iter().zip(&gaps).map(|(lane, gap)| padded(&shortened(&lane.title), *gap)).collect();
        let mut lines = vec![format!("{:5}{titles}", "")];
        for (row, item) in rows.into_iter().enumerate() {
            if row == hidden.start && !hidden.is_empty() {
                lines.push(format!("{:5}... {} more; --trace saves them all", "", hidden.len()));
            }
            let (first, drawn, Margin { number, source, .. }) = match item {
                Item::Arrow { from, to, label, style, margin, .. } => {
                    let (first, last) = (*from.min(to), *from.max(to));
                    let label = format!(" {} ", shortened(label));
                    let shaft =
                        "─".repeat(gaps[first..last].iter().sum::<usize>().saturating_sub(label.width() + 3));
                    let head = |head| if *style == Style::Undelivered { "×" } else { head };
                    let drawn = if from < to {
                        format!("├─{label}{shaft}{}", head(">"))
                    } else {
                        format!("│{}{shaft}{label}─┤", head("<"))
                    };
                    (first, drawn, margin)
                }
                Item::Note { lane, text, margin } => (*lane, format!("* {} ", shortened(text)), margin),
                _ => continue,
            };
            let mut line = lifelines(0..first) + &drawn;
            for lane in first + 1..gaps.len() {
                let column = gaps[..lane].iter().sum();
                line = if line.width() <= column { padded(&line, column) + "│" } else { line };
            }
            lines.push(format!("{number:>3}. {}{source}", padded(&line, gaps.iter().sum())));
        }
        lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect()
    }
}
