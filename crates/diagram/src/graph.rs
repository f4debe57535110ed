//! Nodes, edges and groups, before they are laid out.

use crate::{Lines, shortened};

const LONGEST_ROW: usize = 44;
const LONGEST_LABEL: usize = 32;
const MOST_ROWS: usize = 14;
const MOST_LABELS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A circle with its tokens inside, and its name beside it.
    Place,
    /// A place whose tokens carry data.
    Oval,
    #[default]
    Transition,
    /// A heading above a list.
    Card,
    State,
    FinalState,
    Decision,
    /// Where ways part or meet.
    Dot,
    /// Where threads do.
    Bar,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Head {
    #[default]
    Arrow,
    /// A read arc.
    None,
    Inhibitor,
    Reset,
    /// A dashed arrow: a call, or a reference.
    Use,
    /// From a parent to an heir, with UML's triangle at the parent.
    Heir,
    /// Likewise, dashed.
    Implementer,
}

#[derive(Clone, Default)]
pub struct Node {
    /// What the model calls it.
    pub name: String,
    pub rows: Vec<String>,
    pub shape: Shape,
    pub tokens: u64,
    pub group: Option<usize>,
    pub position: Option<[f64; 2]>,
    pub lines: Lines,
    /// It belongs elsewhere, or is also drawn there.
    pub is_borrowed: bool,
    pub is_fault: bool,
}

#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub head: Head,
    pub labels: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub title: String,
    pub nodes: Vec<Node>,
    pub edges: indexmap::IndexMap<(usize, usize, u8), Edge>,
    pub groups: Vec<(String, Lines)>,
}

fn add_row(rows: &mut Vec<String>, most: usize, row: String) {
    match rows.len().cmp(&most) {
        std::cmp::Ordering::Less => rows.push(row),
        std::cmp::Ordering::Equal => rows.push("…".into()),
        std::cmp::Ordering::Greater => {}
    }
}

impl Graph {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// The first row is its heading.
    pub fn add(&mut self, shape: Shape, rows: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
        let mut node = Node { shape, ..Node::default() };
        let shown =
            rows.into_iter().map(|row| shortened(row.as_ref(), LONGEST_ROW)).filter(|row| !row.is_empty());
        shown.for_each(|row| add_row(&mut node.rows, MOST_ROWS, row));
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Edges of one kind between the same nodes become one.
    pub fn connect(&mut self, from: usize, to: usize, head: Head, label: &str) {
        let edge =
            self.edges.entry((from, to, head as u8)).or_insert(Edge { from, to, head, labels: Vec::new() });
        let label = shortened(label, LONGEST_LABEL);
        if !label.is_empty() && !edge.labels.contains(&label) {
            add_row(&mut edge.labels, MOST_LABELS, label);
        }
    }

    pub fn mark_as_fault(&mut self, node: usize) {
        self.nodes[node].is_fault = true;
    }
}
