//! Flattens the pages of a PNML document into one P/T net.

use colloquy_model::diagnostic::unknown_name;
use colloquy_model::pt::{ArcKind, PlaceId, Tokens, TransitionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::labels::{
    BESIDE_THE_NET, COLOURED, check_children, count, display_name, is_interval, is_timeless, label,
    unknown_attribute,
};
use crate::builder::Builder;
use crate::xml::Element;
use crate::{Positions, ReadNet, Result, fail};

const MOST_WARNINGS: usize = 20;
const NODES: [&str; 4] = ["place", "transition", "referencePlace", "referenceTransition"];
const ARCS: [&str; 5] = ["arc", "inputArc", "outputArc", "inhibitorArc", "transportArc"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Place(PlaceId),
    Transition(TransitionId),
}

#[derive(Default)]
struct Reader<'a> {
    net: Builder,
    nodes: FxHashMap<&'a str, Node>,
    references: FxHashMap<&'a str, &'a Element>,
    arcs: Vec<&'a Element>,
    priority: Option<&'a str>,
    /// Parts of coloured nets that carry no meaning in this file.
    scaffolding: &'a [&'a str],
    /// The kinds of warning given, since one of each is enough.
    warned: Vec<&'a str>,
}

pub fn read(document: &Element, may_go_on: crate::Permit) -> Result<ReadNet> {
    document.expect_name("pnml")?;
    let mut positions = Positions::default();
    note_positions(document, &mut positions);
    read_net(document, may_go_on).map(|read| ReadNet { positions, ..read })
}

/// The standard has `<graphics><position x y>`; TAPAAL has attributes. A position that cannot be read is left to the layout.
fn note_positions(page: &Element, positions: &mut Positions) {
    for child in &page.children {
        let standard =
            child.child("graphics").and_then(|own| own.child("position")).map(|own| (own, ["x", "y"]));
        let (holder, keys) = standard.unwrap_or((child, ["positionX", "positionY"]));
        let number = |key| holder.attribute(key)?.trim().parse().ok().filter(|own: &f64| own.abs() < 1e6);
        match (child.name.as_str(), child.attribute("id"), keys.map(number)) {
            ("net" | "page", ..) => note_positions(child, positions),
            ("place" | "transition", Some(id), [Some(x), Some(y)]) => _ = positions.insert(id.into(), [x, y]),
            _ => {}
        }
    }
}

fn read_net(document: &Element, may_go_on: crate::Permit) -> Result<ReadNet> {
    if let [net] = &document.children[..]
        && net.attribute("type").is_some_and(|kind| kind.ends_with("symmetricnet"))
    {
        return super::coloured::read(net, may_go_on);
    }
    let mut reader = Reader::default();
    // TAPAAL declares a single colour even for a net that it calls uncoloured.
    if document.child("feature").is_some_and(|feature| feature.attribute("isColored") == Some("false")) {
        reader.scaffolding = COLOURED;
    }
    check_children(document, &[&["net"], BESIDE_THE_NET, reader.scaffolding])?;
    let Some(net) = document.child("net") else { return fail(document.line, "<pnml> holds no <net>") };
    reader.net.net.name = display_name(net).or(net.attribute("id")).unwrap_or("").into();
    reader.page(net)?;
    check_shared(document, net)?;
    reader.resolve_references()?;
    if let Some(second) = document.named("net").nth(1) {
        return fail(second.line, "the file holds more than one <net>; save or export them as one net");
    }
    for arc in std::mem::take(&mut reader.arcs) {
        reader.arc(arc)?;
    }
    reader.net.finish()
}

/// TAPAAL goes by a shared node, and ignores what the node of that name in a net says.
fn check_shared(document: &Element, net: &Element) -> Result<()> {
    for (kind, keys) in [("place", ["initialMarking", "invariant"]), ("transition", ["urgent", "player"])] {
        let nodes =
            FxHashMap::from_iter(net.named(kind).map(|own| (display_name(own).or(own.attribute("id")), own)));
        for shared in document.children.iter().filter(|own| own.name.strip_prefix("shared-") == Some(kind)) {
            let Some(own) = nodes.get(&shared.attribute("name")) else { continue };
            for key in keys {
                let [said, local] =
                    [label(shared, key)?, label(own, key)?].map(|own| own.map(|(text, _)| text));
                let is_neutral = |own: Option<&str>| {
                    own.is_none_or(|text| ["0", "false"].contains(&text) || is_timeless(text))
                };
                if said != local && !(is_neutral(said) && is_neutral(local)) {
                    return fail(shared.line, format!("this differs in `{key}` from the {kind} of its name"));
                }
            }
        }
    }
    Ok(())
}

impl<'a> Reader<'a> {
    fn page(&mut self, page: &'a Element) -> Result<()> {
        check_children(page, &[&NODES, &ARCS, &["page", "net"], BESIDE_THE_NET, self.scaffolding])?;
        for child in &page.children {
            match child.name.as_str() {
                // WoPeD wraps a subprocess's page in a <net> of its own.
                "net" => {
                    return fail(child.line, "subprocesses are not supported; flatten them in the editor");
                }
                "page" => self.page(child)?,
                name if NODES.contains(&name) => self.node(child)?,
                name if ARCS.contains(&name) => self.arcs.push(child),
                _ => {}
            }
        }
        Ok(())
    }

    fn warn(&mut self, kind: &'a str, element: &Element, message: String) {
        if self.warned.len() < MOST_WARNINGS && !self.warned.contains(&kind) {
            self.warned.push(kind);
            self.net.ignored.push(element.problem(message));
        }
    }

    fn check(&mut self, element: &'a Element, children: &[&str]) -> Result<()> {
        if let Some(attribute) = unknown_attribute(element) {
            self.warn(
                attribute,
                element,
                format!("the attribute `{attribute}` of <{}> is not known, and is ignored", element.name),
            );
        }
        check_children(element, &[children, self.scaffolding])
    }

    fn node(&mut self, element: &'a Element) -> Result<()> {
        let id = element.required("id")?;
        if self.nodes.contains_key(id) || self.references.contains_key(id) {
            return fail(element.line, format!("the id `{id}` is used twice"));
        }
        let shown = display_name(element).map(str::to_owned).filter(|text| text != id);
        match element.name.as_str() {
            "place" => {
                let place = self.place(id, element)?;
                self.net.net.places[place.index()].label = shown;
                self.nodes.insert(id, Node::Place(place));
            }
            "transition" => {
                self.check_transition(id, element)?;
                let transition = self.net.transition(id);
                self.net.net.transitions[transition.index()].label = shown;
                self.nodes.insert(id, Node::Transition(transition));
            }
            _ => {
                check_children(element, &[])?;
                self.references.insert(id, element);
            }
        }
        Ok(())
    }

    fn place(&mut self, id: &str, element: &'a Element) -> Result<PlaceId> {
        self.check(element, &["initialMarking", "capacity", "type", "invariant"])?;
        let kind = if self.scaffolding.is_empty() { label(element, "type")? } else { None };
        if let Some((kind, line)) = kind.filter(|(kind, _)| *kind != "channel") {
            return fail(line, format!("place `{id}` has the type `{kind}`; only P/T nets are supported"));
        }
        if let Some((_, line)) = label(element, "invariant")?.filter(|(text, _)| !is_timeless(text)) {
            return fail(line, format!("place `{id}` has an age invariant; timed nets are not supported"));
        }
        let place = self.net.place(id);
        self.net.add_tokens(
            place,
            count(element, "initialMarking", "a marking")?.unwrap_or(0),
            element.line,
        )?;
        // PIPE writes 0 for a place without a capacity.
        if let Some(capacity) = count(element, "capacity", "a capacity")?.filter(|capacity| *capacity > 0) {
            self.net.limit(place, capacity, element.line)?;
        }
        Ok(place)
    }

    fn check_transition(&mut self, id: &str, element: &'a Element) -> Result<()> {
        self.check(element, &["timed", "priority", "type", "orientation", "rate", "infiniteServer"])?;
        let refuse =
            |line, what: &str| fail(line, format!("transition `{id}` {what}, which is not supported"));
        if let Some((kind, line)) =
            label(element, "type")?.filter(|(kind, _)| !kind.eq_ignore_ascii_case("and"))
        {
            return refuse(line, &format!("has the type `{kind}`"));
        }
        for (name, harmless, what) in [
            ("urgent", "false", "is urgent"),
            ("player", "0", "belongs to a game"),
            ("guard", "true", "has a guard"),
        ] {
            if let Some((_, line)) = label(element, name)?.filter(|(text, _)| *text != harmless) {
                return refuse(line, what);
            }
        }
        let (priority, line) = label(element, "priority")?.unwrap_or(("0", element.line));
        if *self.priority.get_or_insert(priority) != priority {
            return refuse(line, "differs from the others in priority");
        }
        if matches!(label(element, "timed")?, Some(("true", _))) {
            let message = "timing is ignored: timed transitions may fire whenever they are enabled, even before immediate ones";
            self.warn("timed", element, message.into());
        }
        Ok(())
    }

    /// Makes each reference another id of the node at the end of its chain.
    fn resolve_references(&mut self) -> Result<()> {
        let mut references: Vec<(&str, &Element)> =
            self.references.iter().map(|(id, at)| (*id, *at)).collect();
        references.sort_by_key(|(id, element)| (element.line, *id));
        let mut known = FxHashSet::default();
        for (id, element) in references {
            let (mut chain, mut target) = (Vec::new(), id);
            while !self.nodes.contains_key(target) {
                let Some(reference) = self.references.get(target) else {
                    return self.missing(target, element);
                };
                if chain.len() > self.references.len() {
                    return fail(element.line, format!("the reference `{id}` leads round in a circle"));
                }
                chain.push(target);
                target = reference.required("ref")?;
            }
            let node = self.nodes[target];
            if matches!(node, Node::Place(_)) != (element.name == "referencePlace") {
                return fail(
                    element.line,
                    format!("<{}> `{id}` refers to the other kind of node", element.name),
                );
            }
            self.nodes.extend(chain.into_iter().map(|id| (id, node)));
            for alias in [id].into_iter().chain(display_name(element)) {
                if known.insert((node, alias)) {
                    self.add_alias(node, alias);
                }
            }
        }
        Ok(())
    }

    fn add_alias(&mut self, node: Node, alias: &str) {
        let net = &mut self.net.net;
        let is_new = |name: &str, label: &Option<String>| name != alias && label.as_deref() != Some(alias);
        match node {
            Node::Place(id) if is_new(&net[id].name, &net[id].label) => {
                net.aliases.places.push((id, alias.into()))
            }
            Node::Transition(id) if is_new(&net[id].name, &net[id].label) => {
                net.aliases.transitions.push((id, alias.into()))
            }
            _ => {}
        }
    }

    fn missing<T>(&self, id: &str, user: &Element) -> Result<T> {
        fail(user.line, unknown_name("place or transition", id, self.nodes.keys().copied()))
    }

    fn end(&self, arc: &Element, attribute: &str) -> Result<Node> {
        let id = arc.required(attribute)?;
        self.nodes.get(id).map_or_else(|| self.missing(id, arc), |node| Ok(*node))
    }

    fn arc(&mut self, arc: &'a Element) -> Result<()> {
        self.check(arc, &["inscription", "type", "arctype", "tagged", "arcpath"])?;
        if let Some(("true", line)) = label(arc, "tagged")? {
            return fail(line, "tagged arcs are not supported");
        }
        let weight = weight(arc)?;
        let (source, target) = (self.end(arc, "source")?, self.end(arc, "target")?);
        if arc.name == "transportArc" {
            // Without ages to carry, a transport arc is an input and an output.
            let middle = self.end(arc, "transition")?;
            self.connect(arc, source, middle, weight)?;
            return self.connect(arc, middle, target, weight);
        }
        self.connect(arc, source, target, weight)
    }

    fn connect(&mut self, arc: &Element, source: Node, target: Node, weight: Tokens) -> Result<()> {
        let (place, transition, plain) = match (source, target) {
            (Node::Place(place), Node::Transition(transition)) => (place, transition, ArcKind::Take),
            (Node::Transition(transition), Node::Place(place)) => (place, transition, ArcKind::Put),
            _ => return fail(arc.line, "an arc must join a place and a transition"),
        };
        let default = if arc.name == "inhibitorArc" { "inhibitor" } else { "normal" };
        let (kind, line) = match [label(arc, "arctype")?, label(arc, "type")?] {
            [Some((one, _)), Some((other, line))] if !one.eq_ignore_ascii_case(other) => {
                return fail(line, "the arc's type is given twice, with different values");
            }
            [one, other] => one.or(other).unwrap_or((default, arc.line)),
        };
        // Yasper draws its special arcs in either direction.
        let kinds: &[ArcKind] = match kind.to_ascii_lowercase().as_str() {
            "normal" | "regular" | "timed" | "transport" => &[plain],
            "inhibitor" | "tapninhibitor" => &[ArcKind::Inhibit],
            "read" | "test" => &[ArcKind::Read],
            "reset" => &[ArcKind::Reset],
            "biflow" => &[ArcKind::Take, ArcKind::Put],
            _ => return fail(line, format!("arcs of the type `{kind}` are not supported")),
        };
        kinds.iter().try_for_each(|kind| self.net.connect(transition, (*kind, place, weight), arc.line))
    }
}

fn weight(arc: &Element) -> Result<Tokens> {
    let inscribed = match label(arc, "inscription")?.filter(|(text, _)| is_interval(text)) {
        Some((text, _)) if is_timeless(text) => None,
        Some((text, line)) => {
            return fail(line, format!("the arc has the interval {text}; timed nets are not supported"));
        }
        None => count(arc, "inscription", "a weight")?,
    };
    match (count(arc, "weight", "a weight")?, inscribed) {
        // TAPAAL's `inscription` attribute is 1 whatever the weight.
        (Some(weight), Some(other)) if weight != other && arc.child("inscription").is_some() => {
            fail(arc.line, "the arc's weight is given twice, with different values")
        }
        (weight, _) => Ok(weight.or(inscribed).unwrap_or(1)),
    }
}
