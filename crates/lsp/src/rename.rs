//! Rename. The result is compiled and resolved again, and refused unless it means the same.

use std::collections::{BTreeMap, BTreeSet};

use colloquy::LoadOptions;
use colloquy::workbench::{Draft, Source};
use colloquy_model::diagnostic::Span;
use serde_json::{Value as Json, json};

use crate::documents::{Question, lines_of, range};
use crate::index::{Index, Occurrence, Sort};
use crate::navigation::elsewhere;

fn renamable<'q>(Question { index, offset, .. }: &'q Question) -> Result<&'q Occurrence, String> {
    let own = index
        .at(0, *offset)
        .filter(|own| index.symbols[own.symbol].sort != Sort::Module)
        .ok_or("there is no name of the model's here")?;
    match index
        .uses_of(own.symbol)
        .map(|own| &index.sources[own.span.file.index()].name)
        .find(|name| name.starts_with("std::"))
    {
        Some(module) => Err(format!("`{module}` has this name too, and cannot be changed")),
        None => Ok(own),
    }
}

pub fn prepare(question: &Question) -> Result<Json, String> {
    renamable(question).map(|own| range(&question.index.lines[0], own.span))
}

/// For each name, the position of the first that means the same.
fn ties(index: &Index) -> Vec<usize> {
    let mut firsts = std::collections::HashMap::new();
    index
        .occurrences
        .iter()
        .enumerate()
        .map(|(at, own)| *firsts.entry(index.same.find(own.symbol)).or_insert(at))
        .collect()
}

fn confirm(before: &Index, changed: &[Source], open: &[Source]) -> Result<(), String> {
    let compile = |texts: &[Source]| {
        let root = texts.iter().find(|own| own.name == before.sources[0].name).unwrap_or(&before.sources[0]);
        Draft::new(root.clone(), texts, &LoadOptions::default())
    };
    let errors = |draft: &Draft| {
        Vec::from_iter(draft.diagnostics.iter().filter(|own| own.is_error()).map(|own| own.message.clone()))
    };
    let after = compile(&[changed, open].concat());
    match (errors(&compile(open)), errors(&after)) {
        (old, new) if new.len() > old.len() => Err(format!(
            "that would break the model: {}",
            new.iter().find(|own| !old.contains(own)).unwrap_or(&new[0])
        )),
        _ if ties(&Index::of(after.sources)) != ties(before) => {
            Err("that name is taken where this one is used".into())
        }
        _ => Ok(()),
    }
}

pub fn rename(question @ Question { documents, index, params, .. }: &Question) -> Result<Json, String> {
    let (symbol, wanted) = (
        renamable(question)?.symbol,
        params["newName"].as_str().unwrap_or_default().trim().trim_matches('`'),
    );
    if wanted.is_empty() || wanted.contains(['`', '\n', '\r']) {
        return Err("a name cannot be empty, or have a backtick or a line break".into());
    }
    let is_word = !wanted.starts_with(char::is_numeric)
        && wanted.chars().all(|own| own.is_alphanumeric() || own == '_');
    let (name, others) =
        (if is_word { wanted.into() } else { format!("`{wanted}`") }, elsewhere(question, symbol));
    let indexes = Vec::from_iter(
        [(index, symbol)].into_iter().chain(others.iter().map(|(index, symbol)| (index, *symbol))),
    );
    let mut places = BTreeMap::<&str, (&Source, BTreeSet<(u32, u32)>)>::new();
    for (index, Occurrence { span, .. }) in
        indexes.iter().flat_map(|(index, symbol)| index.uses_of(*symbol).map(move |own| (index, own)))
    {
        let source = &index.sources[span.file.index()];
        places.entry(&source.name).or_insert((source, BTreeSet::new())).1.insert((span.start, span.end));
    }
    let renamed = |(source, spans): &(&Source, BTreeSet<(u32, u32)>)| {
        let mut own = Source::clone(source);
        spans
            .iter()
            .rev()
            .for_each(|(start, end)| own.text.replace_range(*start as usize..*end as usize, &name));
        own
    };
    let changed = Vec::from_iter(places.values().map(renamed));
    indexes.iter().try_for_each(|(index, _)| confirm(index, &changed, &documents.texts()))?;
    let edits = |(source, spans): (&Source, BTreeSet<(u32, u32)>)| {
        let lines = lines_of(&source.text);
        let edit = |(start, end)| json!({"range": range(&lines, Span { start, end, ..Span::default() }), "newText": name});
        Some((
            documents.uri_of(source).filter(|_| !source.is_standard())?,
            Json::from_iter(spans.into_iter().map(edit)),
        ))
    };
    Ok(
        json!({"changes": places.into_values().map(edits).collect::<Option<Json>>().ok_or("`std` has this name too, and cannot be changed")?}),
    )
}
