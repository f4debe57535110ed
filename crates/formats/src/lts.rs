//! Writes a labelled transition system as Aldebaran's `.aut`, or as DOT.

use std::fmt::Write;

/// The first state is the initial one.
pub struct State {
    /// The lines that describe it.
    pub text: Vec<String>,
    /// Each with its target. A silent one has no label.
    pub arcs: Vec<(Option<String>, usize)>,
}

/// The silent action, as CADP spells it.
const SILENT: &str = "i";

/// The format has no escapes, so a label cannot hold a double quote or a line break.
fn aut_label(label: &str) -> String {
    let plain = label.replace('"', "'").replace(char::is_control, " ");
    if [SILENT, "tau"].contains(&label) { format!("\"`{plain}`\"") } else { format!("\"{plain}\"") }
}

pub fn aut(states: &[State]) -> String {
    let count: usize = states.iter().map(|state| state.arcs.len()).sum();
    let mut text = format!("des (0, {count}, {})\n", states.len());
    for (source, state) in states.iter().enumerate() {
        for (label, target) in &state.arcs {
            _ = writeln!(text, "({source}, {}, {target})", label.as_deref().map_or(SILENT.into(), aut_label));
        }
    }
    text
}

/// Graphviz expands backslash sequences and entities in a label.
fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

pub fn dot(states: &[State]) -> String {
    let mut text = String::from("digraph {\n  node [shape=box, style=rounded];\n");
    for (number, state) in states.iter().enumerate() {
        let lines: Vec<String> = state.text.iter().map(|line| dot_text(line)).collect();
        let label = if lines.is_empty() { number.to_string() } else { lines.join("\\n") };
        _ = writeln!(
            text,
            "  {number} [label=\"{label}\"{}];",
            if number == 0 { ", peripheries=2" } else { "" }
        );
    }
    for (source, state) in states.iter().enumerate() {
        for (label, target) in &state.arcs {
            let look = label
                .as_ref()
                .map_or("style=dashed".into(), |label| format!("label=\"{}\"", dot_text(label)));
            _ = writeln!(text, "  {source} -> {target} [{look}];");
        }
    }
    text + "}\n"
}
