use colloquy_formats::NetFormat;
use colloquy_verify::reference::explore_net;

use crate::classes::{compile, engine_sizes, sizes};
use crate::nets::bounded_nets;

#[test]
fn an_exported_net_has_the_same_state_graph_or_is_refused() {
    let odd_names = ["tr", "PLACE", "a b", "a_b", "{x}\\", "<&\">", "1st", "ü", "/*", "#"];
    let mut written = 0;
    for (mut net, graph, _) in bounded_nets(1000) {
        net.places.iter_mut().zip(odd_names).for_each(|(place, name)| place.name = name.into());
        net.transitions
            .iter_mut()
            .zip(odd_names)
            .for_each(|(transition, name)| transition.name = name.into());
        for format in [NetFormat::Pnml, NetFormat::Tina, NetFormat::Lola] {
            match format.write(&net) {
                Ok(text) => {
                    let copy =
                        format.read(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{text}")).net;
                    assert_eq!(explore_net(&copy, 400).unwrap().arcs, graph.arcs, "{text}");
                    written += 1;
                }
                Err(_) => assert!(
                    net.links().any(|link| link.reset || format == NetFormat::Lola && link.inhibit.is_some())
                ),
            }
        }
    }
    assert!(written > 2000);
}

#[test]
fn a_net_written_as_source_has_the_same_state_graph() {
    for (mut net, graph, _) in bounded_nets(300) {
        net.places
            .iter_mut()
            .zip(["place", "a b", "`", "when", "P1"])
            .for_each(|(place, name)| place.name = name.into());
        let text = colloquy_formats::write_source(&net);
        assert_eq!(engine_sizes(&compile(&text)), sizes(&graph), "{text}");
    }
}
