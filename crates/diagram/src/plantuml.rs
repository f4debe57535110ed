//! PlantUML's sequence and state diagrams.

use crate::Picture;
use crate::sequence::{Connector, Item, Style};

fn escape(text: &str) -> String {
    crate::escaped(text, |code| format!("<U+{code:04X}>"))
}

fn write_items(items: &[Item], indent: &str, lines: &mut Vec<String>) {
    for item in items {
        match item {
            Item::Arrow { from, to, label, style, creates, .. } => {
                let arrow = match style {
                    Style::Asynchronous => "->>",
                    Style::Synchronous => "->",
                    Style::Delayed => "->>(10)",
                    Style::Undelivered => "->x",
                };
                lines.push(format!(
                    "{indent}p{from} {arrow} p{to} {}: {}",
                    if *creates { "** " } else { "" },
                    escape(label)
                ));
            }
            Item::Note { lane, text, .. } => {
                lines.push(format!("{indent}note over p{lane} : {}", escape(text)))
            }
            Item::End(lane) => lines.push(format!("{indent}destroy p{lane}")),
            Item::Block { connector, branches } => {
                for (index, (heading, inner)) in branches.iter().enumerate() {
                    let keyword = match connector {
                        _ if index > 0 => "else",
                        Connector::Xor => "alt XOR",
                        Connector::And => "par AND",
                        Connector::Or => "par OR",
                        Connector::Loop | Connector::Frame => "group",
                    };
                    lines.push(format!("{indent}{keyword} {}", escape(heading)));
                    write_items(inner, &format!("{indent}  "), lines);
                }
                lines.push(format!("{indent}end"));
            }
        }
    }
}

pub fn write(picture: &Picture) -> Option<String> {
    let mut lines = vec!["@startuml".to_owned()];
    match picture {
        Picture::Sequence(sequence) => {
            lines.push(format!("title {}", escape(&sequence.title)));
            for (index, lane) in sequence.lanes.iter().enumerate() {
                lines.push(format!(
                    "{} \"{}\" as p{index}",
                    if lane.is_set { "collections" } else { "participant" },
                    escape(&lane.title)
                ));
            }
            write_items(&sequence.items, "", &mut lines);
        }
        Picture::Graph(_) => return None,
        Picture::Machines(machines) => {
            lines.push("hide empty description".into());
            lines.extend(
                machines
                    .iter()
                    .enumerate()
                    .flat_map(|(number, machine)| machine.lines(number, escape, "\\n")),
            );
        }
    }
    lines.push("@enduml".into());
    Some(lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect())
}
