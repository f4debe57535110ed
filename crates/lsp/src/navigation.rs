//! Hover, go to definition, and references.

use colloquy::LoadOptions;
use colloquy::workbench::{Draft, Source};
use colloquy_model::diagnostic::Span;
use colloquy_syntax::{Kind, Node};
use serde_json::{Value as Json, json};

use crate::documents::{Question, range};
use crate::index::{Index, Sort, Symbol, SymbolId};

/// The declaration up to its body, and the comment above it.
pub fn description(index: &Index, symbol: &Symbol) -> (String, String) {
    let is_statement = |node: &Node| {
        node.parent().is_none_or(|own| matches!(own.kind(), Kind::Block | Kind::Members | Kind::File))
    };
    let mut around = std::iter::successors(Some(symbol.declaration.clone()), Node::parent);
    let shown = around
        .find(|own| matches!(own.kind(), Kind::Param | Kind::Typed | Kind::Variant) || is_statement(own))
        .unwrap_or(symbol.declaration.clone());
    let (span, body) =
        (shown.span(), shown.children().find(|own| matches!(own.kind(), Kind::Block | Kind::Members)));
    let Source { name, text } = &index.sources[span.file.index()];
    let comment = |line: &str| line.trim().strip_prefix("//").map(|own| own.trim().to_owned());
    if symbol.sort == Sort::Module {
        return (name.clone(), Vec::from_iter(text.lines().map_while(comment)).join("\n"));
    }
    let (before, code) = (
        &text[..span.start as usize],
        &text[span.start as usize..body.map_or(span.end, |own| own.span().start) as usize],
    );
    let mut above = Vec::from_iter(
        before
            .rsplit('\n')
            .skip(1)
            .map_while(comment)
            .filter(|_| is_statement(&shown) || shown.kind() == Kind::Variant),
    );
    above.reverse();
    (Vec::from_iter(code.trim().lines().take(12)).join("\n"), above.join("\n"))
}

/// Users' words stay words in Markdown.
fn markdown((code, comment): (String, String)) -> String {
    let fence =
        "`".repeat(3 + code.split(|own| own != '`').map(str::len).max().unwrap_or(0).saturating_sub(2));
    let plain =
        comment.chars().flat_map(|own| "\\<>[]!*_#&".contains(own).then_some('\\').into_iter().chain([own]));
    format!("{fence}colloquy\n{code}\n{fence}\n{}", String::from_iter(plain))
}

pub fn hover(Question { index, offset, .. }: &Question) -> Result<Json, String> {
    Ok(json!(index.at(0, *offset).map(|own| {
        let text = markdown(description(index, &index.symbols[own.symbol]));
        json!({"contents": {"kind": "markdown", "value": text}, "range": range(&index.lines[0], own.span)})
    })))
}

fn location(question: &Question, index: &Index, span: Span) -> Json {
    json!({"uri": question.documents.uri_of(&index.sources[span.file.index()]), "range": range(&index.lines[span.file.index()], span)})
}

pub fn definition(question @ Question { index, offset, .. }: &Question) -> Result<Json, String> {
    let Some(symbol) = index.at(0, *offset).map(|own| own.symbol) else { return Ok(Json::Null) };
    let declared =
        index.occurrences.iter().find(|own| own.symbol == symbol && own.declares).map(|own| own.span);
    let top = Span { file: index.symbols[symbol].declaration.span().file, ..Span::default() };
    Ok(json!([location(question, index, declared.unwrap_or(top))]))
}

/// The symbol in the index of each other file that can name it.
pub fn elsewhere(Question { documents, index, .. }: &Question, symbol: SymbolId) -> Vec<(Index, SymbolId)> {
    let Some(first) = index.uses_of(symbol).find(|own| own.declares) else { return Vec::new() };
    let name = &index.sources[first.span.file.index()].name;
    let seen_from = |user: Source| {
        let other = Index::of(Draft::new(user, &documents.texts(), &LoadOptions::default()).sources);
        let symbol =
            other.at(other.sources.iter().position(|own| own.name == *name)?, first.span.start)?.symbol;
        Some((other, symbol))
    };
    documents
        .users_of(name)
        .into_iter()
        .filter(|user| user.name != index.sources[0].name)
        .filter_map(seen_from)
        .collect()
}

pub fn references(question @ Question { index, offset, params, .. }: &Question) -> Result<Json, String> {
    let Some(symbol) = index.at(0, *offset).map(|own| own.symbol) else { return Ok(Json::Null) };
    let (others, with_declaration) =
        (elsewhere(question, symbol), params["context"]["includeDeclaration"] != false);
    let mut all = indexmap::IndexMap::new();
    for (index, symbol) in
        [(index, symbol)].into_iter().chain(others.iter().map(|(index, symbol)| (index, *symbol)))
    {
        let found = index.uses_of(symbol).filter(|own| with_declaration || !own.declares);
        all.extend(found.map(|own| {
            (
                (&index.sources[own.span.file.index()].name, own.span.start),
                location(question, index, own.span),
            )
        }));
    }
    all.sort_keys();
    Ok(all.into_values().collect())
}
