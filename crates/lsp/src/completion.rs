//! What could be typed at a position. The editor narrows it down by what has been typed.

use colloquy_syntax::{Kind, Node};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use crate::documents::Question;
use crate::index::{Index, Sort, SymbolId};
use crate::navigation::description;

const ITEMS: &str = "use const type enum record fn extern class interface system protocol agent abstract tier core semantics property";
const MEMBERS: &str =
    "place queue var transition process port method rest property unfair channels semantics";
const OF_AGENTS: &str = "belief goal subgoal plan metaplan incoming outgoing refine planner without on when";
const OF_PROTOCOLS: &str = "role choice or par and some each loop while for repeat if else within try interrupt late do spawn let var pick \
    drop break continue end may wait fact action commitment expect prefer law wire initially goal channels check property when at in";
const STATEMENTS: &str = "take read put clear drain not when let var pick assert after return stop if else match loop while for break \
    continue choice or par and atomic new forall exists in true false self send receive achieve pursue add remove set start fail";
const BUILT_IN: &str = "Bool Int Float Str Duration List Set Map Option Term Agent Some None";
const OF_VALUES: &str = "len is_empty get push insert remove slice sort keys values to_set to_list with send";

/// The protocol's number for the kind of a completion.
fn kind(sort: Sort) -> u8 {
    match sort {
        Sort::Function => 3,
        Sort::Member => 5,
        Sort::Local => 6,
        Sort::Type | Sort::Role => 7,
        Sort::Module => 9,
        Sort::Variant => 20,
        Sort::Constant => 21,
        Sort::Act => 23,
    }
}

fn members(index: &Index, owner: SymbolId) -> Vec<SymbolId> {
    index.lineage(owner).into_iter().flat_map(|own| index.symbols[own].members.values().copied()).collect()
}

/// The locals, the members and the items, nearest first; and the keywords.
fn in_scope(index: &Index, offset: u32) -> (Vec<SymbolId>, String) {
    // A body that is not closed yet reaches to the end of the file.
    let is_around =
        |own: &Node| own.span().start < offset && (offset < own.span().end || !own.text().ends_with('}'));
    let item =
        index.modules[0].root.children().filter(|own| own.span().start < offset).last().filter(is_around);
    let owner = item.as_ref().and_then(|own| index.declared.get(&own.child(Kind::Name)?.span()));
    let is_local = |own: &SymbolId| {
        index.symbols[*own]
            .scope
            .is_some_and(|scope| scope.file.index() == 0 && (scope.start..=scope.end).contains(&offset))
    };
    let is_typed =
        |own: &SymbolId| index.at(0, offset).is_some_and(|here| here.declares && here.symbol == *own);
    let items = [&0]
        .into_iter()
        .chain(index.modules[0].uses.values())
        .flat_map(|own| index.modules[*own].items.values().copied());
    let names = (0..index.symbols.len())
        .rev()
        .filter(is_local)
        .chain(owner.into_iter().flat_map(|own| members(index, *own)))
        .chain(items);
    let is_in_block = |own: &Node| {
        own.descendants()
            .any(|own| own.kind() == Kind::Block && own.span().start < offset && offset <= own.span().end)
    };
    let keywords = match item.as_ref().map(|own| (own.kind(), is_in_block(own))) {
        Some((Kind::Protocol, _)) => [OF_PROTOCOLS, BUILT_IN].join(" "),
        Some((_, true)) => [STATEMENTS, BUILT_IN].join(" "),
        Some((Kind::Agent, _)) => [OF_AGENTS, MEMBERS, BUILT_IN].join(" "),
        Some((Kind::Class | Kind::System | Kind::Tier | Kind::Interface, _)) => {
            [MEMBERS, "new external", BUILT_IN].join(" ")
        }
        _ => [ITEMS, BUILT_IN].join(" "),
    };
    (names.filter(|own| !is_typed(own)).collect(), keywords)
}

pub fn complete(Question { index, offset, .. }: &Question) -> Result<Json, String> {
    let is_letter = |own: char| own.is_alphanumeric() || own == '_';
    let before = index.sources[0].text[..*offset as usize].trim_end_matches(is_letter);
    let (line, (visible, keywords)) =
        (before.rsplit('\n').next().unwrap_or_default().trim(), in_scope(index, *offset));
    let last_word = |text: &'_ str| text.rsplit(|own| !is_letter(own)).next().unwrap_or_default().to_owned();
    let named = |word: String| visible.iter().copied().find(|own| index.symbols[*own].name == word);
    let modules = colloquy::workbench::standard_modules().join(" ");
    let (symbols, words) = match () {
        _ if line.contains("//") => (Vec::new(), ""),
        _ if line.ends_with("use std::") => (Vec::new(), &*modules),
        _ if let Some(owner) = line.strip_suffix("::").map(last_word) => match index.modules[0]
            .uses
            .get(&owner)
        {
            Some(module) => (index.modules[*module].items.values().copied().collect(), ""),
            None => {
                let variants = named(owner)
                    .into_iter()
                    .flat_map(|own| index.symbols[own].declaration.all(Kind::Variant));
                (variants.filter_map(|own| index.declared.get(&own.part(0).span()).copied()).collect(), "")
            }
        },
        _ if let Some(object) = line.strip_suffix('.').filter(|rest| !rest.ends_with('.')) => {
            match named(last_word(object)).and_then(|own| index.owner_behind(own)) {
                Some(owner) if index.symbols[owner].declaration.kind() == Kind::Protocol => {
                    ([members(index, owner), index.acts.values().copied().collect()].concat(), "")
                }
                Some(owner) => (members(index, owner), ""),
                None => (
                    index
                        .symbols
                        .iter()
                        .filter(|own| own.declaration.kind() != Kind::Protocol)
                        .flat_map(|own| own.members.values().copied())
                        .collect(),
                    OF_VALUES,
                ),
            }
        }
        _ if line.contains("->") && line.ends_with(':') && line.matches(':').count() == 1
            || ["send", "late", "incoming", "outgoing"].contains(&&*last_word(line)) =>
        {
            (
                index
                    .acts
                    .values()
                    .copied()
                    .filter(|own| {
                        index
                            .at(0, *offset)
                            .is_none_or(|here| here.symbol != *own || index.uses_of(*own).count() > 1)
                    })
                    .collect(),
                "",
            )
        }
        _ => (visible.clone(), &*keywords),
    };
    let mut all = IndexMap::<&str, Json>::new();
    for own in symbols.into_iter().map(|own| &index.symbols[own]).filter(|own| !own.name.ends_with('_')) {
        let ((code, comment), inserted) = (
            description(index, own),
            if own.name.chars().all(is_letter) { own.name.clone() } else { format!("`{}`", own.name) },
        );
        all.entry(&own.name).or_insert(json!({"label": own.name, "kind": kind(own.sort), "insertText": inserted, "detail": code.lines().next(), "documentation": comment}));
    }
    words
        .split_whitespace()
        .for_each(|word| _ = all.entry(word).or_insert(json!({"label": word, "kind": 14})));
    Ok(all.into_values().collect())
}
