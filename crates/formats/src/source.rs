//! Writes a net as a system in the language, which the compiler takes to the high-level kernel.

use colloquy_model::pt::{Fairness, Link, Net, Tokens};

use crate::builder::{Namer, restrict};

/// In backticks a name may be any word, a keyword too. Only a letter, or a name with a capital or a digit, is sure not to be one.
pub fn quoted(namer: &mut Namer, wanted: &str) -> String {
    let wanted = if wanted == "_" { "__" } else { wanted };
    let name = namer.fresh(restrict(wanted, |own| own != '`' && !own.is_control()));
    let is_word = name.starts_with(|own: char| own.is_ascii_alphabetic())
        && name.chars().all(|own| own.is_ascii_alphanumeric() || own == '_');
    if is_word && (name.len() == 1 || name.chars().any(|own| !own.is_lowercase())) {
        name
    } else {
        format!("`{name}`")
    }
}

pub fn times(count: u64) -> String {
    if count == 1 { String::new() } else { format!(" * {count}") }
}

pub fn transition(name: &str, is_fair: bool, statements: &[String]) -> String {
    let body = String::from_iter(statements.iter().map(|own| format!("    {own}\n")));
    format!("\n  {}transition {name} {{\n{body}  }}\n", if is_fair { "" } else { "unfair " })
}

/// A net without transitions is in a deadlock, whereas such a system would be at rest.
pub fn ending(namer: &mut Namer, transitions: usize) -> String {
    let stuck =
        (transitions == 0).then(|| transition(&quoted(namer, "Never"), false, &["when false".into()]));
    stuck.unwrap_or_default() + "}\n"
}

fn statements(link: &Link, place: &str, capacity: Option<Tokens>) -> impl Iterator<Item = String> + use<> {
    let room = capacity.filter(|most| if link.reset { link.put > *most } else { link.gain() > 0 });
    let room = room.map(|most| if link.reset { -1 } else { i64::from(most) - link.gain() });
    [
        (link.read > link.take).then(|| format!("when {place} >= {}", link.read)),
        link.inhibit.map(|limit| format!("when {place} < {limit}")),
        room.map(|most| format!("when {place} <= {most}")),
        (link.take > 0).then(|| format!("take {place}{}", times(link.take.into()))),
        link.reset.then(|| format!("clear {place}")),
        (link.put > 0).then(|| format!("put {place}{}", times(link.put.into()))),
    ]
    .into_iter()
    .flatten()
}

pub fn write(net: &Net) -> String {
    let (mut namer, mut text) = (Namer::default(), String::from("system Net {\n"));
    let places = Vec::from_iter(net.places.iter().map(|place| quoted(&mut namer, &place.name)));
    text.extend(
        net.places.iter().zip(&places).map(|(place, name)| format!("  place {name} = {}\n", place.initial)),
    );
    for own in &net.transitions {
        let of_link = |link: &Link| statements(link, &places[link.place.index()], net[link.place].capacity);
        let body = Vec::from_iter(own.links().iter().flat_map(of_link));
        text += &transition(&quoted(&mut namer, &own.name), own.fairness != Fairness::None, &body);
    }
    text + &ending(&mut namer, net.transitions.len())
}
