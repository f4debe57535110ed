//! Cuts a large net into parts. A transition is in one of them with all its places; a place that is in several is dashed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexSet;

use crate::graph::{Edge, Graph, Shape};

const MOST_NODES: usize = 60;
/// An editor's layout is kept whole up to this size.
const MOST_SAVED_NODES: usize = 2000;
/// A place with more transitions says little about which of them belong together.
const BUSIEST_PLACE: usize = 200;

impl Graph {
    fn is_place(&self, node: usize) -> bool {
        matches!(self.nodes[node].shape, Shape::Place | Shape::Oval)
    }

    /// Each part grows by the node that has most of its places there already.
    fn partition(&self, neighbours: &[Vec<usize>]) -> Vec<IndexSet<usize>> {
        let mut is_left = Vec::from_iter(
            (0..self.nodes.len()).map(|node| !self.is_place(node) || neighbours[node].is_empty()),
        );
        let (mut parts, mut first) = (vec![IndexSet::new()], 0);
        let (mut nearest, mut shared) = (BinaryHeap::new(), std::collections::HashMap::<usize, usize>::new());
        while let Some(next) = is_left[first..].iter().position(|own| *own) {
            first += next;
            let node = std::iter::from_fn(|| nearest.pop())
                .map(|(_, Reverse(node))| node)
                .find(|node: &usize| is_left[*node])
                .unwrap_or(first);
            let new =
                |part: &IndexSet<usize>| neighbours[node].iter().filter(|own| !part.contains(*own)).count();
            if parts.last().is_some_and(|part| !part.is_empty() && part.len() + new(part) >= MOST_NODES) {
                parts.push(IndexSet::new());
                (nearest, shared) = Default::default();
            }
            let part = parts.last_mut().expect("there is always one");
            part.insert(node);
            is_left[node] = false;
            for place in neighbours[node]
                .iter()
                .filter(|place| part.insert(**place) && neighbours[**place].len() < BUSIEST_PLACE)
            {
                for other in neighbours[*place].iter().filter(|other| is_left[**other]) {
                    let count = shared.entry(*other).and_modify(|count| *count += 1).or_insert(1);
                    nearest.push((1000 * *count / neighbours[*other].len(), Reverse(*other)));
                }
            }
        }
        parts
    }

    /// A net without groups, whole if it is small or an editor has laid it out.
    pub fn by_parts(self) -> Vec<Self> {
        let is_saved = || self.nodes.len() <= MOST_SAVED_NODES && self.has_saved_layout();
        if self.nodes.len() <= MOST_NODES * 3 / 2 || !self.groups.is_empty() || is_saved() {
            return vec![self];
        }
        let (mut neighbours, mut arcs) =
            (vec![Vec::new(); self.nodes.len()], vec![Vec::<&Edge>::new(); self.nodes.len()]);
        for edge in self.edges.values() {
            [(edge.from, edge.to), (edge.to, edge.from)]
                .into_iter()
                .for_each(|(own, other)| neighbours[own].push(other));
            arcs[if self.is_place(edge.from) { edge.to } else { edge.from }].push(edge);
        }
        let (parts, mut uses) = (self.partition(&neighbours), vec![0; self.nodes.len()]);
        parts.iter().flatten().for_each(|node| uses[*node] += 1);
        let count = parts.len();
        let part = |(mut members, number): (IndexSet<usize>, usize)| {
            members.sort();
            let mut graph = Self::new(format!("{} part {number} of {count}", self.title).trim_start());
            graph.nodes.extend(members.iter().map(|node| crate::graph::Node {
                is_borrowed: uses[*node] > 1,
                position: None,
                ..self.nodes[*node].clone()
            }));
            for edge in members.iter().flat_map(|node| &arcs[*node]) {
                if let Some((from, to)) = members.get_index_of(&edge.from).zip(members.get_index_of(&edge.to))
                {
                    graph.edges.insert((from, to, edge.head as u8), Edge { from, to, ..Edge::clone(edge) });
                }
            }
            graph
        };
        parts.into_iter().zip(1..).map(part).collect()
    }
}
