//! A place/transition net in the usual notation.

use colloquy_model::pt::{ArcKind, Net};

use crate::{Graph, Head, Shape};

impl Graph {
    pub fn of_net(net: &Net) -> Self {
        let mut graph = Self::new(&net.name);
        let mut add =
            |shape, name: &String, label: &Option<String>, (tokens, capacity): (u32, Option<u32>)| {
                let rows =
                    [Some(label.as_ref().unwrap_or(name).clone()), capacity.map(|most| format!("≤ {most}"))];
                let node = graph.add(shape, rows.into_iter().flatten());
                (graph.nodes[node].name, graph.nodes[node].tokens) = (name.clone(), tokens.into());
                node
            };
        // The layers follow the flow from the first nodes, so the marked places go first.
        let (mut marked_first, mut places) =
            (Vec::from_iter(net.places.iter().enumerate()), vec![0; net.places.len()]);
        marked_first.sort_by_key(|(_, place)| place.initial == 0);
        for (at, own) in marked_first {
            places[at] = add(Shape::Place, &own.name, &own.label, (own.initial, own.capacity));
        }
        net.transitions.iter().for_each(|own| _ = add(Shape::Transition, &own.name, &own.label, (0, None)));
        for (transition, own) in (places.len()..).zip(&net.transitions) {
            for (place, (kind, weight)) in
                own.links().iter().flat_map(|link| link.arcs().map(|arc| (places[link.place.index()], arc)))
            {
                let (from, to, head) = match kind {
                    ArcKind::Take => (place, transition, Head::Arrow),
                    ArcKind::Put => (transition, place, Head::Arrow),
                    ArcKind::Read => (place, transition, Head::None),
                    ArcKind::Inhibit => (place, transition, Head::Inhibitor),
                    ArcKind::Reset => (place, transition, Head::Reset),
                };
                graph.connect(from, to, head, &if weight == 1 { String::new() } else { weight.to_string() });
            }
        }
        graph
    }

    /// Puts each node where an editor had the one of its name.
    pub fn positioned(mut self, position: impl Fn(&str) -> Option<[f64; 2]>) -> Self {
        let mut taken = std::collections::HashMap::<_, f64>::new();
        for node in &mut self.nodes {
            // WoPeD saves the branches of a split at one spot, so they are set apart.
            node.position = position(&node.name).map(|[left, top]| {
                let drop =
                    taken.entry([left, top].map(f64::to_bits)).and_modify(|drop| *drop += 26.0).or_default();
                if matches!(node.shape, Shape::Transition) {
                    [left + *drop, top + *drop]
                } else {
                    [left, top]
                }
            });
        }
        self
    }
}
