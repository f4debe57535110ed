//! Writes a net as one Promela process with a `d_step` for each transition.
//!
//! SPIN then stores exactly the net's markings, and reports a dead one as an invalid end state.

use std::fmt::Write;

use colloquy_model::pt::{Link, Net, Tokens};

use crate::builder::{Namer, restrict};

const LARGEST_INT: Tokens = i32::MAX as Tokens;

/// `bounds` gives each place the smallest type that is proved to hold it.
pub fn write(net: &Net, bounds: &[Option<Tokens>]) -> Result<String, String> {
    let weights = net.links().flat_map(Link::arcs).map(|(_, weight)| weight);
    let amounts = net.places.iter().flat_map(|place| [place.initial, place.capacity.unwrap_or(0)]);
    if weights.chain(amounts).any(|amount| amount > LARGEST_INT) {
        return Err(format!("Promela cannot hold numbers above {LARGEST_INT}"));
    }
    // SPIN aborts on a name of some 500 letters.
    let plain =
        |name: &str| String::from_iter(restrict(name, |own| own.is_ascii_alphanumeric()).chars().take(200));
    // The prefix keeps names clear of the keywords of Promela and C.
    let names = Namer::default()
        .rename(net.places.iter().map(|place| &place.name), |name| format!("p_{}", plain(name)));
    let mut text = String::new();
    for ((place, name), bound) in net.places.iter().zip(&names).zip(bounds) {
        let kind = match bound {
            Some(0..=1) => "bit",
            Some(2..=255) => "byte",
            Some(256..=32767) => "short",
            _ => "int",
        };
        let _ = writeln!(text, "{kind} {name} = {};", place.initial);
    }
    text += "\nactive proctype net() {\n  do\n";
    for transition in &net.transitions {
        let named = || transition.links().iter().map(|link| (link, names[link.place.index()].as_str()));
        let guard = join(named().flat_map(|(link, name)| tests(net, link, name)), " && ", "true");
        let may_wrap = |link: &Link| {
            link.gain() > 0
                && !link.reset
                && bounds[link.place.index()].is_none_or(|bound| bound > LARGEST_INT)
        };
        let fits = named().filter(|(link, _)| may_wrap(link));
        let fits =
            fits.map(|(link, name)| format!("assert({name} <= {})", i64::from(LARGEST_INT) - link.gain()));
        let effect = join(fits.chain(named().filter_map(|(link, name)| update(link, name))), "; ", "skip");
        let _ = writeln!(text, "  :: d_step {{ {guard} -> {effect} }} /* {} */", plain(&transition.name));
    }
    if net.transitions.is_empty() {
        text += "  :: false\n";
    }
    Ok(text + "  od\n}\n")
}

fn tests(net: &Net, link: &Link, name: &str) -> impl Iterator<Item = String> + use<> {
    let room = net[link.place].capacity.and_then(|capacity| match link.reset {
        true => (link.put > capacity).then(|| "false".into()),
        false => (link.gain() > 0).then(|| format!("{name} <= {}", i64::from(capacity) - link.gain())),
    });
    let enough = (link.needs() > 0).then(|| format!("{name} >= {}", link.needs()));
    enough.into_iter().chain(link.inhibit.map(|limit| format!("{name} < {limit}"))).chain(room)
}

fn update(link: &Link, name: &str) -> Option<String> {
    match link.gain() {
        _ if link.reset => Some(format!("{name} = {}", link.put)),
        0 => None,
        gain @ 1.. => Some(format!("{name} = {name} + {gain}")),
        loss => Some(format!("{name} = {name} - {}", -loss)),
    }
}

fn join(parts: impl Iterator<Item = String>, separator: &str, otherwise: &str) -> String {
    parts.reduce(|left, right| left + separator + &right).unwrap_or_else(|| otherwise.into())
}
