//! Writes standard P/T PNML. Capacities follow PIPE; special arcs carry both TAPAAL's and PIPE's mark.

use std::fmt::Write;

use colloquy_model::pt::{ArcKind, Net};
use quick_xml::escape::escape;

use crate::builder::{Namer, restrict};

pub fn write(net: &Net) -> Result<String, String> {
    if let Some(place) = net.places.iter().find(|place| place.capacity == Some(0)) {
        return Err(format!("`{}` has the capacity 0, which in PNML means none; use .net", place.name));
    }
    let mut namer = Namer::default();
    let names = net.places.iter().map(|place| &place.name).chain(net.transitions.iter().map(|t| &t.name));
    let ids = namer.rename(names, legal_id);
    let (place_ids, transition_ids) = ids.split_at(net.places.len());

    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <pnml xmlns=\"http://www.pnml.org/version-2009/grammar/pnml\">\n  \
         <net id=\"{}\" type=\"http://www.pnml.org/version-2009/grammar/ptnet\">\n    {}\n    <page id=\"{}\">\n",
        namer.fresh("net".into()),
        label("name", &net.name),
        namer.fresh("page".into()),
    );
    for (place, id) in net.places.iter().zip(place_ids) {
        let mut labels = label("name", place.label.as_ref().unwrap_or(&place.name));
        if place.initial > 0 {
            labels += &label("initialMarking", &place.initial.to_string());
        }
        if let Some(capacity) = place.capacity {
            labels += &label("capacity", &capacity.to_string());
        }
        let _ = writeln!(text, "      <place id=\"{id}\">{labels}</place>");
    }
    for (transition, id) in net.transitions.iter().zip(transition_ids) {
        let name = label("name", transition.label.as_ref().unwrap_or(&transition.name));
        let _ = writeln!(text, "      <transition id=\"{id}\">{name}</transition>");
    }
    let mut arcs = 0;
    for (transition, id) in net.transitions.iter().zip(transition_ids) {
        for link in transition.links() {
            for (kind, weight) in link.arcs() {
                arcs += 1;
                let place = &place_ids[link.place.index()];
                let (source, target) = if kind == ArcKind::Put { (id, place) } else { (place, id) };
                let arc = namer.fresh(format!("arc{arcs}"));
                let inscription = label("inscription", &weight.to_string());
                let ends = format!("id=\"{arc}\" source=\"{source}\" target=\"{target}\"");
                let special = match kind {
                    ArcKind::Take | ArcKind::Put => String::from(">"),
                    ArcKind::Read => typed("test"),
                    ArcKind::Inhibit => typed("inhibitor"),
                    ArcKind::Reset => typed("reset"),
                };
                let _ = writeln!(text, "      <arc {ends}{special}{inscription}</arc>");
            }
        }
    }
    Ok(text + "    </page>\n  </net>\n</pnml>\n")
}

fn typed(kind: &str) -> String {
    format!(" type=\"{kind}\"><type value=\"{kind}\"/>")
}

fn label(name: &str, text: &str) -> String {
    let printable = restrict(text, |character| {
        !character.is_control() || character.is_whitespace() && character < '\u{b}'
    });
    format!("<{name}><text>{}</text></{name}>", escape(printable))
}

/// PNML ids are XML names.
fn legal_id(name: &str) -> String {
    let id = restrict(name, |character| character.is_alphanumeric() || matches!(character, '_' | '-' | '.'));
    if id.starts_with(|first: char| first.is_alphabetic() || first == '_') { id } else { format!("_{id}") }
}
