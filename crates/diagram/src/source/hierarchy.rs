//! Classes, interfaces, agents and the like as UML's boxes, with who inherits from whom.

use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;

use super::{Sketcher, heading, name, named};
use crate::{Graph, Head, Shape};

const KINDS: [Kind; 6] =
    [Kind::Class, Kind::Interface, Kind::Agent, Kind::Tier, Kind::Semantics, Kind::Protocol];

fn parents(declaration: &Node) -> Vec<(String, Head)> {
    let extended = declaration.all(Kind::Extends).into_iter().map(|own| (named(&own), Head::Heir));
    extended
        .chain(declaration.listed(Kind::Implements).iter().map(|own| (named(own), Head::Implementer)))
        .collect()
}

fn row(member: &Node) -> Option<String> {
    let keyword = || member.tokens().collect::<Vec<_>>().join(" ");
    match member.kind() {
        Kind::Rest | Kind::Error | Kind::Without => None,
        Kind::Fixed => Some(name(member)),
        Kind::Plan | Kind::Refine | Kind::Goal => Some(format!("{} {}", keyword(), name(member))),
        _ => heading(member).split(" = ").next().map(String::from),
    }
}

impl Sketcher<'_> {
    fn card(&self, graph: &mut Graph, declaration: &Node) -> usize {
        let title = format!(
            "{} {}",
            declaration
                .tokens()
                .collect::<Vec<_>>()
                .join(" ")
                .trim_end_matches(" extends")
                .trim_end_matches([' ', ',']),
            name(declaration)
        );
        let plays = declaration.child(Kind::Plays).map(|own| super::text(&own));
        let is_own = declaration.span().file == self.roots[0].span().file;
        let rows = indexmap::IndexSet::<String>::from_iter(
            declaration.listed(Kind::Members).iter().filter(|_| is_own).filter_map(row),
        );
        let at = self.add(
            graph,
            (Shape::Card, None),
            declaration,
            [title.replace(" extends", "")].into_iter().chain(plays).chain(rows),
        );
        graph.nodes[at].is_borrowed = !is_own;
        at
    }

    /// One picture for each family. A protocol is shown only if it has a parent or an heir.
    pub fn hierarchies(&self) -> Vec<Graph> {
        let (mut all, mut next) = (
            IndexMap::<String, Node>::from_iter(self.own(&KINDS).into_iter().map(|own| (name(&own), own))),
            0,
        );
        let (mut ties, mut families) = (Vec::new(), Vec::from_iter(0..all.len()));
        while let Some((_, declaration)) = all.get_index(next) {
            for (parent, head) in parents(declaration) {
                let Some(found) = self.declaration(&parent, &KINDS) else { continue };
                let at = all.insert_full(parent, found).0;
                families.extend((at == families.len()).then_some(at));
                let (kept, merged) = (families[at].min(families[next]), families[at].max(families[next]));
                families.iter_mut().filter(|family| **family == merged).for_each(|family| *family = kept);
                ties.push((at, next, head));
            }
            next += 1;
        }
        let graph = |family: usize| {
            let (mut graph, members) =
                (Graph::default(), Vec::from_iter((0..all.len()).filter(|at| families[*at] == family)));
            members.iter().for_each(|at| _ = self.card(&mut graph, &all[*at]));
            for (parent, heir, head) in &ties {
                if let (Ok(parent), Ok(heir)) = (members.binary_search(parent), members.binary_search(heir)) {
                    graph.connect(parent, heir, *head, "");
                }
            }
            (members.len() > 1 || members.first().is_some_and(|only| all[*only].kind() != Kind::Protocol))
                .then_some(graph)
        };
        (0..all.len()).filter_map(graph).collect()
    }
}
