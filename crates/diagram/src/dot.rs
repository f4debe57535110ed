//! Graphviz's DOT, with a cluster for each picture.

use crate::Picture;
use crate::graph::{Graph, Head, Node, Shape};

/// Graphviz expands backslash sequences and entities in a label.
fn quoted(rows: &[String]) -> String {
    let plain = |row: &String| {
        row.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    format!("\"{}\"", Vec::from_iter(rows.iter().map(plain)).join("\\n"))
}

fn attributes(node: &Node) -> String {
    let (shape, mut styles) = match node.shape {
        Shape::Place => ("circle", vec![]),
        Shape::Oval => ("ellipse", vec![]),
        Shape::Transition | Shape::Card => ("box", vec![]),
        Shape::State => ("box", vec!["rounded"]),
        Shape::FinalState => ("box, peripheries=2", vec!["rounded"]),
        Shape::Decision => ("hexagon", vec![]),
        Shape::Dot => ("point", vec![]),
        Shape::Bar => ("box, height=0.05, fillcolor=black", vec!["filled"]),
    };
    styles.extend(node.is_borrowed.then_some("dashed"));
    let label = match node.shape {
        Shape::Place => format!(
            "label=\"{}\", xlabel={}",
            Some(node.tokens).filter(|own| *own > 0).map_or(String::new(), |own| own.to_string()),
            quoted(&node.rows)
        ),
        _ => format!("label={}", quoted(&node.rows)),
    };
    let position = node.position.map_or(String::new(), |[x, y]| format!(", pos=\"{x},{}!\"", -y));
    format!("{label}, shape={shape}, style=\"{}\"{position}", styles.join(","))
}

fn cluster(number: usize, graph: &Graph) -> String {
    let mut lines = vec![format!("label={}; peripheries=0", quoted(std::slice::from_ref(&graph.title)))];
    lines.extend(
        graph.nodes.iter().enumerate().map(|(at, node)| format!("p{number}n{at} [{}]", attributes(node))),
    );
    for (group, (heading, _)) in graph.groups.iter().enumerate() {
        let members = (0..graph.nodes.len())
            .filter(|at| graph.nodes[*at].group == Some(group))
            .map(|at| format!(" p{number}n{at};"));
        let heading = quoted(std::slice::from_ref(heading));
        lines.push(format!(
            "subgraph cluster_{number}_{group} {{ label={heading}; peripheries=1;{} }}",
            String::from_iter(members)
        ));
    }
    for edge in graph.edges.values() {
        let look = match edge.head {
            Head::Arrow => "",
            Head::None => ", arrowhead=none",
            Head::Inhibitor => ", arrowhead=odot",
            Head::Reset => ", arrowhead=normalnormal",
            Head::Use => ", arrowhead=vee, style=dashed",
            Head::Heir => ", dir=back, arrowtail=empty",
            Head::Implementer => ", dir=back, arrowtail=empty, style=dashed",
        };
        lines.push(format!(
            "p{number}n{} -> p{number}n{} [label={}{look}]",
            edge.from,
            edge.to,
            quoted(&edge.labels)
        ));
    }
    format!(
        "  subgraph cluster_{number} {{\n{}  }}\n",
        String::from_iter(lines.iter().map(|line| format!("    {line};\n")))
    )
}

/// `None` if one is a sequence diagram.
pub fn write(pictures: &[Picture]) -> Option<String> {
    let graphs = |picture: &Picture| match picture {
        Picture::Sequence(_) => None,
        Picture::Machines(all) => Some(all.iter().map(crate::Machine::graph).collect()),
        Picture::Graph(own) => Some(vec![own.clone()]),
    };
    let all = pictures.iter().map(graphs).collect::<Option<Vec<Vec<Graph>>>>()?;
    Some(format!(
        "digraph {{\n{}}}\n",
        String::from_iter(all.iter().flatten().enumerate().map(|(at, own)| cluster(at, own)))
    ))
}
