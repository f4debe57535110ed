//! Mermaid's sequence and state diagrams.

use crate::Picture;
use crate::sequence::{Connector, Item, Style};

fn escape(text: &str) -> String {
    crate::escaped(text, |code| format!("#{code};"))
}

fn write_items(items: &[Item], indent: &str, lines: &mut Vec<String>) {
    for item in items {
        match item {
            Item::Arrow { from, to, label, style, creates, .. } => {
                let arrow = match style {
                    Style::Asynchronous => "-)",
                    Style::Synchronous => "->>",
                    Style::Delayed => "--)",
                    Style::Undelivered => "-x",
                };
                lines.push(format!(
                    "{indent}p{from}{arrow}p{to}: {}{}",
                    if *creates { "«create» " } else { "" },
                    escape(label)
                ));
            }
            Item::Note { lane, text, .. } => {
                lines.push(format!("{indent}Note over p{lane}: {}", escape(text)))
            }
            Item::End(lane) => lines.push(format!("{indent}Note over p{lane}: ends")),
            Item::Block { connector, branches } => {
                let (first, next) = match connector {
                    Connector::Xor => ("alt XOR", "else"),
                    Connector::And => ("par AND", "and"),
                    Connector::Or => ("par OR", "and"),
                    Connector::Loop if branches.len() == 1 => ("loop", ""),
                    Connector::Loop | Connector::Frame => ("critical", "option"),
                };
                for (index, (heading, inner)) in branches.iter().enumerate() {
                    let heading = if heading == "else" { "otherwise" } else { heading };
                    lines.push(format!(
                        "{indent}{} {}",
                        if index == 0 { first } else { next },
                        escape(heading)
                    ));
                    write_items(inner, &format!("{indent}  "), lines);
                    // Mermaid cannot size a branch with nothing in it.
                    lines.extend(inner.is_empty().then(|| format!("{indent}  Note over p0: nothing")));
                }
                lines.push(format!("{indent}end"));
            }
        }
    }
}

pub fn write(picture: &Picture) -> Option<String> {
    let mut lines = Vec::new();
    match picture {
        Picture::Sequence(sequence) => {
            lines.extend(["sequenceDiagram".into(), format!("  title {}", escape(&sequence.title))]);
            let lanes = sequence.lanes.iter().enumerate();
            lines.extend(
                lanes.map(|(index, lane)| format!("  participant p{index} as {}", escape(&lane.title))),
            );
            write_items(&sequence.items, "  ", &mut lines);
        }
        Picture::Graph(_) => return None,
        Picture::Machines(machines) => {
            lines.push("stateDiagram-v2".into());
            lines.extend(
                machines
                    .iter()
                    .enumerate()
                    .flat_map(|(number, machine)| machine.lines(number, escape, "<br>")),
            );
        }
    }
    Some(lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect())
}
