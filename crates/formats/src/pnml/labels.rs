//! The ways in which editors spell a label, and which labels are known to leave behaviour alone.

use colloquy_model::pt::Tokens;

use crate::xml::Element;
use crate::{Result, fail, parse_tokens};

/// Layout and notes, which may stand anywhere.
const DECORATION: &[&str] = &["name", "graphics", "description", "toolspecific"];

/// What editors keep beside a net: notes, queries, and the markings at which a process is complete.
pub const BESIDE_THE_NET: &[&str] = &[
    "labels",
    "label",
    "token",
    "tokenclass",
    "stategroup",
    "finalmarkings",
    "finalMarking",
    "query",
    "queries",
    "k-bound",
    "feature",
    "textbox",
    "note",
    "comment",
    "shared-place",
    "shared-transition",
    "definition",
    "rateParameter",
];

/// Parts of high-level nets.
pub const COLOURED: &[&str] = &["hlinitialMarking", "hlinscription", "declaration", "condition"];

/// Attributes that join nodes and arcs, or only place and name them on the screen.
const PLAIN_ATTRIBUTES: &[&str] = &[
    "id",
    "name",
    "source",
    "target",
    "angle",
    "displayName",
    "invisible",
    "positionX",
    "positionY",
    "nameOffsetX",
    "nameOffsetY",
    "markingOffsetX",
    "markingOffsetY",
    "x",
    "y",
];

/// Those that are read besides, in a net without colours.
const PLACE_ATTRIBUTES: &[&str] = &["type", "initialMarking", "capacity", "invariant"];
const ARC_ATTRIBUTES: &[&str] = &["type", "transition", "weight", "inscription", "transportID"];
/// TAPAAL gives a transition a `weight`, and the `value` of its distribution.
const TRANSITION_ATTRIBUTES: &[&str] = &[
    "type",
    "priority",
    "urgent",
    "player",
    "guard",
    "timed",
    "infiniteServer",
    "distribution",
    "firingMode",
    "weight",
    "value",
];

/// Refuses a child that is neither `understood` nor decoration, since it might change behaviour.
pub fn check_children(element: &Element, understood: &[&[&str]]) -> Result<()> {
    let is_known =
        |name: &str| DECORATION.contains(&name) || understood.iter().any(|names| names.contains(&name));
    match element.children.iter().find(|child| !is_known(&child.name)) {
        Some(Element { name, line, .. }) if COLOURED.contains(&name.as_str()) => fail(
            *line,
            format!(
                "<{name}> belongs to a coloured net; of those, only the type `symmetricnet` is supported"
            ),
        ),
        Some(Element { name, line, .. }) => {
            fail(*line, format!("<{name}> in <{}> is not supported, and may change behaviour", element.name))
        }
        None => Ok(()),
    }
}

/// All but the plain ones.
pub fn further_attributes(element: &Element) -> impl Iterator<Item = &str> {
    let keys = element.attributes.iter().map(|(key, _)| key.as_str());
    keys.filter(|key| !PLAIN_ATTRIBUTES.contains(key) && !key.contains(':') && *key != "xmlns")
}

pub fn unknown_attribute(element: &Element) -> Option<&str> {
    let known = match element.name.as_str() {
        "place" => PLACE_ATTRIBUTES,
        "transition" => TRANSITION_ATTRIBUTES,
        _ => ARC_ATTRIBUTES,
    };
    further_attributes(element).find(|key| !known.contains(key))
}

/// What an editor shows for a node or a net.
pub fn display_name(element: &Element) -> Option<&str> {
    let Some(name) = element.child("name") else { return element.attribute("name") };
    let text = &name.child("text").or_else(|| name.child("value")).unwrap_or(name).text;
    (!text.is_empty()).then_some(text)
}

/// A label's text and line, whether it is an attribute, or a child with `<text>`, `<value>` or `value=`.
/// Where it is spelt in several ways, they must agree.
pub fn label<'a>(element: &'a Element, name: &str) -> Result<Option<(&'a str, usize)>> {
    let mut spellings = Vec::from_iter(element.attribute(name).map(|text| (text.trim(), element.line)));
    for child in element.named(name) {
        check_children(child, &[&["text", "value"]])?;
        for holder in child.named("text").chain(child.named("value")).chain([child]) {
            if let Some(key) = further_attributes(holder).find(|key| *key != "value") {
                return fail(
                    holder.line,
                    format!("the attribute `{key}` of <{}> is not supported", holder.name),
                );
            }
            if !std::ptr::eq(holder, child) {
                check_children(holder, &[])?;
            }
            spellings.extend(
                holder
                    .attribute("value")
                    .into_iter()
                    .chain([holder.text.as_str()])
                    .map(|text| (text, holder.line)),
            );
        }
    }
    spellings.retain(|(text, _)| !text.is_empty());
    match spellings.iter().find(|(text, _)| *text != spellings[0].0) {
        Some((_, line)) => fail(*line, format!("`{name}` is given twice, with different values")),
        None => Ok(spellings.first().copied()),
    }
}

/// A count. PIPE writes `Default,3`, with one such pair for each colour of token.
pub fn count(element: &Element, name: &str, what: &str) -> Result<Option<Tokens>> {
    let Some((text, line)) = label(element, name)? else { return Ok(None) };
    let parts: Vec<&str> = text.split(',').map(str::trim).collect();
    if !parts.len().is_multiple_of(2) || !text.starts_with(char::is_alphabetic) {
        return parse_tokens(text, what, line).map(Some);
    }
    let mut tokens = None;
    for pair in parts.chunks(2) {
        match parse_tokens(pair[1], what, line)? {
            _ if pair[0] == "Default" && tokens.is_some() => {
                return fail(line, "the colour `Default` is given twice");
            }
            amount if pair[0] == "Default" => tokens = Some(amount),
            0 => {}
            _ => return fail(line, format!("tokens of the colour `{}` are not supported", pair[0])),
        }
    }
    Ok(tokens.or(Some(0)))
}

/// Whether this is one of TAPAAL's time intervals, which stand where other tools put a weight.
pub fn is_interval(text: &str) -> bool {
    text.starts_with(['[', '('])
}

/// Whether a TAPAAL interval or invariant allows tokens of every age.
pub fn is_timeless(text: &str) -> bool {
    let compact: String = text.split_whitespace().collect();
    matches!(compact.split(':').next(), Some("[0,inf)" | "<inf"))
}
