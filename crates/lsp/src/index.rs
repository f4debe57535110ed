//! Which names in a file and its modules mean the same thing.
//!
//! It goes by the syntax alone, so it works while a file has errors. Where only types could tell two members of one name
//! apart, they count as one: a rename then changes both, which is always safe.

use std::collections::HashMap;

use colloquy::workbench::Source;
use colloquy_model::diagnostic::{FileId, Span};
use colloquy_syntax::{Kind, Node, parse_file};
use indexmap::IndexMap;
use line_index::LineIndex;
use petgraph::unionfind::UnionFind;

use crate::documents::lines_of;

pub type SymbolId = usize;
pub type Table = IndexMap<String, SymbolId>;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Module,
    Type,
    Function,
    Constant,
    Variant,
    Member,
    Role,
    Act,
    Local,
}

pub struct Symbol {
    pub name: String,
    pub sort: Sort,
    /// The node that has the name.
    pub declaration: Node,
    /// For a class, a record or a protocol.
    pub members: Table,
    /// Where a local name can be used.
    pub scope: Option<Span>,
}

pub struct Occurrence {
    pub span: Span,
    pub symbol: SymbolId,
    pub declares: bool,
}

pub struct Module {
    pub root: Node,
    pub items: Table,
    /// By the last part of their names.
    pub uses: IndexMap<String, usize>,
}

pub struct Index {
    pub sources: Vec<Source>,
    pub lines: Vec<LineIndex>,
    /// The main file, and what it says that it uses. A module's file is its position here.
    pub modules: Vec<Module>,
    pub symbols: Vec<Symbol>,
    pub occurrences: Vec<Occurrence>,
    pub acts: Table,
    /// By the span of a name that declares one.
    pub declared: HashMap<Span, SymbolId>,
    pub same: UnionFind<SymbolId>,
}

impl Index {
    pub fn of(mut loaded: Vec<Source>) -> Self {
        let (lines, modules, symbols, occurrences, acts, declared) = Default::default();
        let mut index = Self {
            sources: vec![loaded.remove(0)],
            lines,
            modules,
            symbols,
            occurrences,
            acts,
            declared,
            same: UnionFind::new_empty(),
        };
        while let Some(Source { name, text }) = index.sources.get(index.modules.len()).cloned() {
            let (root, mut uses) =
                (parse_file(&text, FileId::new(index.modules.len())).root, IndexMap::new());
            for path in root.all(Kind::Use).iter().map(|own| own.part(0)) {
                let names = Vec::from_iter(path.children().map(|own| own.word().to_owned()));
                let file = std::path::Path::new(&name).with_file_name(names.join("/") + ".cq");
                let is_meant =
                    |own: &Source| own.name == names.join("::") || std::path::Path::new(&own.name) == file;
                index.sources.extend(loaded.extract_if(.., |own| is_meant(own)));
                uses.extend(names.last().cloned().zip(index.sources.iter().position(is_meant)));
            }
            index.lines.push(lines_of(&text));
            index.modules.push(Module { root, items: Table::new(), uses });
        }
        index.declare_all();
        (0..index.modules.len()).for_each(|file| index.resolve(file));
        index
    }

    pub fn add(&mut self, name: &str, sort: Sort, declaration: &Node) -> SymbolId {
        self.symbols.push(Symbol {
            name: name.into(),
            sort,
            declaration: declaration.clone(),
            members: Table::new(),
            scope: None,
        });
        self.same.new_set()
    }

    /// The name that the position is in, or just after.
    pub fn at(&self, file: usize, offset: u32) -> Option<&Occurrence> {
        let around = self
            .occurrences
            .iter()
            .filter(|own| own.span.file.index() == file && (own.span.start..=own.span.end).contains(&offset));
        around.max_by_key(|own| own.span.start)
    }

    pub fn uses_of(&self, symbol: SymbolId) -> impl Iterator<Item = &Occurrence> {
        self.occurrences.iter().filter(move |own| self.same.equiv(own.symbol, symbol))
    }

    /// What a name means at the top of a file.
    pub fn item(&self, file: usize, name: &str) -> Option<SymbolId> {
        let modules = [&file].into_iter().chain(self.modules[file].uses.values());
        modules.into_iter().find_map(|own| self.modules[*own].items.get(name)).copied()
    }

    /// The item that the first path in the node names.
    pub fn named_by(&self, node: &Node) -> Option<SymbolId> {
        let (file, path) =
            (node.span().file.index(), node.descendants().find(|own| own.kind() == Kind::Path)?);
        let module = self.modules[file]
            .uses
            .get(path.children().next()?.word())
            .filter(|_| path.simple_name().is_none());
        self.item(*module.unwrap_or(&file), path.children().last()?.word())
    }

    /// It, and all that it extends, implements or lies over.
    pub fn lineage(&self, owner: SymbolId) -> Vec<SymbolId> {
        let (mut all, mut next) = (indexmap::IndexSet::from([owner]), 0);
        while let Some(own) = all.get_index(next).map(|own| &self.symbols[*own].declaration) {
            let parents =
                [own.all(Kind::Extends), own.listed(Kind::Implements), own.listed(Kind::Over)].concat();
            all.extend(parents.iter().filter_map(|parent| self.named_by(parent)));
            next += 1;
        }
        all.into_iter().collect()
    }

    pub fn member(&self, owner: SymbolId, name: &str) -> Option<SymbolId> {
        self.lineage(owner).into_iter().find_map(|own| self.symbols[own].members.get(name)).copied()
    }

    /// The class, record or protocol that a name is, or plainly holds one of.
    pub fn owner_behind(&self, symbol: SymbolId) -> Option<SymbolId> {
        let Symbol { sort, declaration, .. } = &self.symbols[symbol];
        let stated = match declaration.kind() {
            _ if *sort == Sort::Type => return Some(symbol),
            Kind::Param | Kind::Typed => declaration.children().nth(1),
            Kind::Fixed | Kind::Var => {
                declaration.inside(Kind::Annotation).or(declaration.inside(Kind::Initial))
            }
            _ => None,
        };
        let stated = stated
            .filter(|own| matches!(own.kind(), Kind::NamedType | Kind::New | Kind::Call | Kind::Path))?;
        self.named_by(&stated).filter(|own| !self.symbols[*own].members.is_empty())
    }
}
