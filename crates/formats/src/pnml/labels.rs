//! The ways in which editors spell a label, and which labels are known to leave behaviour alone.

use colloquy_model::pt::Tokens;

use crate::xml::Element;
use crate::{Result, fail, parse_tokens};

/// Layout, notes and simulation settings.
const DECORATION: &[&str] = &[
    "name",
    "graphics",
    "description",
    "toolspecific",
    "arcpath",
    "orientation",
    "rate",
    "infiniteServer",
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
const COLOURED: &[&str] = &["hlinitialMarking", "hlinscription", "declaration", "condition"];

/// Refuses a child that is neither `understood` nor decoration, since it might change behaviour.
pub fn check_children(element: &Element, understood: &[&str]) -> Result<()> {
    for child in &element.children {
        let name = child.name.as_str();
        if COLOURED.contains(&name) {
            return fail(
                child.line,
                format!("<{name}> belongs to a coloured net; only P/T nets are supported"),
            );
        }
        if !understood.contains(&name) && !DECORATION.contains(&name) {
            let parent = &element.name;
            return fail(
                child.line,
                format!("<{name}> in <{parent}> is not supported, and may change behaviour"),
            );
        }
    }
    Ok(())
}

/// A label's text and line, whether it is an attribute, or a child with `<text>`, `<value>` or `value=`.
pub fn label<'a>(element: &'a Element, name: &str) -> Option<(&'a str, usize)> {
    let Some(child) = element.child(name) else {
        return element.attribute(name).map(|text| (text.trim(), element.line));
    };
    let holder = child.child("text").or_else(|| child.child("value")).unwrap_or(child);
    let text = holder.attribute("value").unwrap_or(&holder.text);
    (!text.is_empty()).then_some((text, holder.line))
}

/// A count. PIPE writes `Default,3`, with one such pair for each colour of token.
pub fn count(element: &Element, name: &str, what: &str) -> Result<Option<Tokens>> {
    if let Some(second) = element.named(name).nth(1) {
        return fail(second.line, format!("<{name}> is given twice"));
    }
    if let Some(child) = element.child(name) {
        check_children(child, &["text", "value"])?;
    }
    let Some((text, line)) = label(element, name) else { return Ok(None) };
    let parts: Vec<&str> = text.split(',').map(str::trim).collect();
    if !parts.len().is_multiple_of(2) || !text.starts_with(char::is_alphabetic) {
        return parse_tokens(text, what, line).map(Some);
    }
    let mut tokens = 0;
    for pair in parts.chunks(2) {
        match parse_tokens(pair[1], what, line)? {
            amount if pair[0] == "Default" => tokens = amount,
            0 => {}
            _ => return fail(line, format!("tokens of the colour `{}` are not supported", pair[0])),
        }
    }
    Ok(Some(tokens))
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
