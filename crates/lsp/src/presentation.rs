//! The outline, formatting and colours.

use std::collections::HashMap;

use colloquy_model::diagnostic::Span;
use colloquy_syntax::{Colour, Kind, Node};
use serde_json::{Value as Json, json};

use crate::documents::{Question, position, range};
use crate::index::{Index, Sort};

pub const TOKEN_TYPES: [&str; 11] = [
    "keyword",
    "comment",
    "string",
    "number",
    "type",
    "event",
    "variable",
    "function",
    "property",
    "enumMember",
    "namespace",
];

/// The protocol's number for the kind of a symbol. `None` for what an outline leaves out.
fn kind(node: &Node) -> Option<u8> {
    Some(match node.kind() {
        Kind::Protocol | Kind::System | Kind::Semantics => 3,
        Kind::Class | Kind::Agent | Kind::Tier | Kind::Role | Kind::Alias => 5,
        Kind::Method | Kind::Port | Kind::Plan | Kind::Refine | Kind::Process => 6,
        Kind::Place
        | Kind::Queue
        | Kind::Var
        | Kind::Fixed
        | Kind::Belief
        | Kind::Goal
        | Kind::Subgoal
        | Kind::Commitment => 8,
        Kind::Enum => 10,
        Kind::Interface => 11,
        Kind::Fn | Kind::Extern => 12,
        Kind::Const => 14,
        Kind::Property | Kind::Expect | Kind::Law => 17,
        Kind::Variant => 22,
        Kind::Record => 23,
        Kind::Transition | Kind::Message | Kind::Performative | Kind::Wire => 24,
        _ => return None,
    })
}

fn entries(index: &Index, node: &Node) -> Vec<Json> {
    let entry = |child: Node| {
        let is_leaf = matches!(
            child.kind(),
            Kind::Fn | Kind::Plan | Kind::Refine | Kind::Process | Kind::Transition | Kind::Port
        );
        let inner = if is_leaf { Vec::new() } else { entries(index, &child) };
        let Some((kind, name)) =
            kind(&child).zip(child.child(Kind::Name).filter(|own| !own.word().trim().is_empty()))
        else {
            return inner;
        };
        let [whole, own] = [&child, &name].map(|node| range(&index.lines[0], node.span()));
        vec![
            json!({"name": name.word(), "kind": kind, "range": whole, "selectionRange": own, "children": inner}),
        ]
    };
    node.children().flat_map(entry).collect()
}

pub fn outline(Question { index, .. }: &Question) -> Result<Json, String> {
    Ok(entries(index, &index.modules[0].root).into())
}

/// A file with a syntax error is left as it is.
pub fn format(Question { index, .. }: &Question) -> Result<Json, String> {
    let (text, whole) =
        (&index.sources[0].text, Span { end: index.sources[0].text.len() as u32, ..Span::default() });
    let tidy = colloquy_syntax::format(text).ok().filter(|tidy| tidy != text);
    Ok(tidy
        .into_iter()
        .map(|tidy| json!({"range": range(&index.lines[0], whole), "newText": tidy}))
        .collect())
}

pub fn colours(Question { index, .. }: &Question) -> Result<Json, String> {
    let own = index.occurrences.iter().filter(|own| own.span.file.index() == 0);
    let sorts =
        HashMap::<u32, Sort>::from_iter(own.map(|own| (own.span.start, index.symbols[own.symbol].sort)));
    let (mut data, mut last) = (Vec::new(), position(&index.lines[0], 0));
    for (bytes, colour) in colloquy_syntax::colours(&index.modules[0].root) {
        let name = match (sorts.get(&(bytes.start as u32)), colour) {
            (Some(Sort::Module), _) => "namespace",
            (Some(Sort::Function), _) => "function",
            (Some(Sort::Variant | Sort::Constant), _) => "enumMember",
            (Some(Sort::Member), _) => "property",
            (Some(Sort::Type | Sort::Role), _) | (None, Colour::Type) => "type",
            (Some(Sort::Act), _) | (None, Colour::Act) => "event",
            (Some(Sort::Local), _) | (None, Colour::Name) => "variable",
            (None, Colour::Keyword) => "keyword",
            (None, Colour::Comment) => "comment",
            (None, Colour::Text) => "string",
            (None, Colour::Number) => "number",
        };
        let [start, end] = [bytes.start, bytes.end].map(|offset| position(&index.lines[0], offset as u32));
        let (column, number) = (
            if start.line == last.line { start.col - last.col } else { start.col },
            TOKEN_TYPES.iter().position(|own| *own == name),
        );
        data.extend([start.line - last.line, column, end.col - start.col, number.unwrap_or(0) as u32, 0]);
        last = start;
    }
    Ok(json!({"data": data}))
}
