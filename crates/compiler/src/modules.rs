//! Files, the names that they declare, and `use`.
//!
//! `use a::b` makes the declarations of that file visible, but not those that it uses in turn. A file's own
//! names win; a name that two used files declare must be written `b::name`.

use colloquy_model::diagnostic::{Diagnostic, FileId, suggest};
use colloquy_syntax::{Kind, Node, parse_file};
use indexmap::IndexMap;

use crate::Compiler;
use crate::agents::library::{LIBRARY, needed_by};
use crate::items::Item;

#[derive(Clone, Debug)]
pub struct Source {
    /// Shown in messages. Two sources with one name are the same module.
    pub name: String,
    pub text: String,
}

impl Source {
    /// Whether it is a module of `std`.
    pub fn is_standard(&self) -> bool {
        self.name.starts_with("std::")
    }

    /// Whether it is a `.cq` file. The text of a flag, and what the compiler sets in the library, are sources too.
    pub fn is_file(&self) -> bool {
        self.name.to_lowercase().ends_with(".cq")
    }
}

/// Finds the file that a source means by `use a::b`.
pub type Loader<'a> = &'a mut dyn FnMut(&Source, &[String]) -> Result<Source, String>;

const STD: [(&str, &str); 13] = [
    ("a2a", include_str!("../../../std/a2a.cq")),
    ("mcp", include_str!("../../../std/mcp.cq")),
    ("acl", include_str!("../../../std/acl.cq")),
    ("agents", include_str!("../../../std/agents.cq")),
    ("attitudes", include_str!("../../../std/attitudes.cq")),
    ("compliance", include_str!("../../../std/compliance.cq")),
    ("parade", include_str!("../../../std/parade.cq")),
    ("tiers", include_str!("../../../std/tiers.cq")),
    ("bdi", include_str!("../../../std/bdi.cq")),
    ("gnet", include_str!("../../../std/gnet.cq")),
    ("fipa", include_str!("../../../std/fipa.cq")),
    ("list", include_str!("../../../std/list.cq")),
    ("sync", include_str!("../../../std/sync.cq")),
];
const MAX_MODULES: usize = 10_000;

/// A module has the number of its file.
pub struct Module {
    pub root: Node,
    pub names: IndexMap<String, Item>,
    /// `None` for one that could not be loaded.
    uses: Vec<(String, Option<FileId>)>,
}

pub fn standard_modules() -> Vec<&'static str> {
    STD.map(|(name, _)| name).into()
}

/// The module `std::name`.
pub fn standard(path: &[String]) -> Result<Source, String> {
    let wanted = path[1..].join("::");
    match STD.iter().find(|(name, _)| *name == wanted) {
        Some((name, text)) => Ok(Source { name: format!("std::{name}"), text: (*text).into() }),
        None => Err(format!("`std` has no module `{wanted}`; it has `{}`", standard_modules().join("`, `"))),
    }
}

impl Compiler {
    /// `more` are modules of `std` to load as well.
    pub fn load_modules(&mut self, roots: impl Iterator<Item = Source>, more: &[&str], loader: Loader) {
        self.sources.extend(roots);
        self.add_standard(more);
        while let Some(source) = self.sources.get(self.modules.len()) {
            let file = FileId::new(self.modules.len());
            let parsed = parse_file(&source.text, file);
            self.diagnostics.extend(parsed.errors);
            self.modules.push(Module { root: parsed.root.clone(), names: IndexMap::new(), uses: Vec::new() });
            for node in parsed.root.children() {
                if node.kind() == Kind::Use {
                    self.import(&node.part(0), loader)
                } else {
                    self.declare(&node)
                }
            }
            self.agents
                .files
                .extend(LIBRARY.contains(&self.sources[file.index()].name.as_str()).then_some(file));
            self.add_standard(&needed_by(&parsed.root));
        }
    }

    fn add_standard(&mut self, modules: &[&str]) {
        for module in modules {
            let path: Vec<String> = module.split("::").map(String::from).collect();
            self.file_of(standard(&path).expect("the library is built in"));
        }
    }

    /// Whether the one file is the other, or uses it.
    pub fn sees(&self, file: FileId, other: FileId) -> bool {
        let modules = self.used_by(file).map(|(_, module)| module).chain([self.module_of(file)]);
        modules.into_iter().any(|module| module.root.span().file == other)
    }

    fn file_of(&mut self, source: Source) -> FileId {
        let known = self.sources.iter().position(|other| other.name == source.name);
        known.map_or_else(|| self.add_source(source), FileId::new)
    }

    fn import(&mut self, path: &Node, loader: Loader) {
        let (file, names) =
            (path.span().file, path.children().map(|name| name.word().to_owned()).collect::<Vec<_>>());
        let found = match names[0].as_str() {
            _ if path.contains(Kind::Error) => {
                return self.modules[file.index()].uses.push((String::new(), None));
            }
            _ if self.sources.len() >= MAX_MODULES => {
                Err(format!("a model may have at most {MAX_MODULES} files"))
            }
            "std" => standard(&names),
            _ => loader(&self.sources[file.index()], &names),
        };
        let used =
            found.map_err(|message| self.error(path.span(), message)).ok().map(|source| self.file_of(source));
        self.modules[file.index()].uses.push((names[names.len() - 1].clone(), used));
    }

    pub fn name_item(&mut self, name: &Node, item: Item) {
        if name.kind() != Kind::Name {
            return;
        }
        let names = &mut self.modules[name.span().file.index()].names;
        if names.contains_key(name.word()) {
            return self.error(name.span(), format!("`{}` is declared twice", name.word()));
        }
        names.insert(name.word().into(), item);
    }

    /// Text from the command line sees the names of the main file.
    fn module_of(&self, file: FileId) -> &Module {
        self.modules.get(file.index()).unwrap_or(&self.modules[0])
    }

    fn used_by(&self, file: FileId) -> impl Iterator<Item = (&String, &Module)> {
        self.module_of(file)
            .uses
            .iter()
            .filter_map(|(alias, used)| Some((alias, &self.modules[(*used)?.index()])))
    }

    /// What a name means in a file. An error lists the modules that disagree.
    pub fn find_name(&self, file: FileId, name: &str) -> Result<Option<Item>, String> {
        if let Some(item) = self.module_of(file).names.get(name) {
            return Ok(Some(*item));
        }
        let found: Vec<_> = self
            .used_by(file)
            .filter(|(_, module)| !self.is_internal(name, module.root.span().file, file))
            .filter_map(|(alias, module)| Some((alias, *module.names.get(name)?)))
            .collect();
        if found.iter().any(|(_, item)| *item != found[0].1) {
            return Err(found
                .iter()
                .map(|(alias, _)| format!("`{alias}::{name}`"))
                .collect::<Vec<_>>()
                .join(" or "));
        }
        let agent = || self.library_item(name).filter(|_| name == "Agent");
        Ok(found.first().map(|(_, item)| *item).or_else(|| Item::built_in(name)).or_else(agent))
    }

    /// What a path means, if anything.
    pub fn item_at(&self, path: &Node) -> Option<Item> {
        let (file, name) = (path.span().file, path.children().last().filter(|_| path.kind() == Kind::Path)?);
        match path.simple_name() {
            Some(name) => self.find_name(file, &name).ok()?,
            None => {
                let members = self.members_of(file, path.part(0).word())?;
                members.into_iter().find(|(member, _)| *member == name.word()).map(|(_, item)| item)
            }
        }
    }

    pub fn visible_names(&self, file: FileId) -> impl Iterator<Item = &str> {
        let modules = self.used_by(file).map(|(_, module)| module).chain([self.module_of(file)]);
        modules.flat_map(|module| module.names.keys().map(String::as_str)).chain(Item::built_in_names())
    }

    /// Resolves `name`, `module::name` or `Enum::variant`, and reports a failure. `nearby` has further
    /// names that the writer may have meant.
    pub fn resolve(
        &mut self,
        path: &Node,
        kind: &str,
        nearby: impl FnOnce(&Self) -> Vec<String>,
    ) -> Option<Item> {
        let (file, names) = (path.span().file, path.children().collect::<Vec<_>>());
        if path.kind() != Kind::Path || names.iter().any(|name| name.kind() != Kind::Name) {
            return None;
        }
        let (last, unknown) =
            (&names[names.len() - 1], |name: &Node| format!("there is no {kind} `{}`", name.word()));
        let error = match &names[..] {
            [name] => match self.find_name(file, name.word()) {
                Ok(Some(item)) => return Some(item),
                // The name may well be in the module that is missing.
                Ok(None) if self.module_of(file).uses.iter().any(|(_, used)| used.is_none()) => return None,
                Ok(None) => {
                    let nearby = nearby(self);
                    let known = nearby.iter().map(String::as_str).chain(self.visible_names(file));
                    Diagnostic::error(name.span(), unknown(name)).help(self.suggestion(name.word(), known))
                }
                Err(choices) => {
                    Diagnostic::error(name.span(), format!("several modules declare `{}`", name.word()))
                        .help(format!("write {choices}"))
                }
            },
            [owner, _] => match self.members_of(file, owner.word()) {
                Some(members) => match members.iter().find(|(name, _)| *name == last.word()) {
                    Some((_, item)) => return Some(*item),
                    None => {
                        Diagnostic::error(last.span(), format!("{} in `{}`", unknown(last), owner.word()))
                            .help(suggest(last.word(), members.iter().map(|(name, _)| *name)))
                    }
                },
                None => {
                    Diagnostic::error(owner.span(), format!("there is no module or enum `{}`", owner.word()))
                }
            },
            _ => Diagnostic::error(path.span(), "a name has at most one `::`")
                .help("`use` the module first".to_owned()),
        };
        self.diagnostics.push(error);
        None
    }

    /// Looking for the nearest name takes time, so a file full of mistakes gets only the first ones.
    pub fn suggestion<'a>(&self, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let public = known.into_iter().filter(|name| !name.ends_with('_'));
        (self.diagnostics.len() < 200).then(|| suggest(wrong, public)).flatten()
    }

    pub fn members_of(&self, file: FileId, owner: &str) -> Option<Vec<(&str, Item)>> {
        if let Some((_, module)) = self.used_by(file).find(|(alias, _)| *alias == owner) {
            let names = module
                .names
                .iter()
                .filter(|(name, _)| !self.is_internal(name, module.root.span().file, file));
            return Some(names.map(|(name, item)| (name.as_str(), *item)).collect());
        }
        let Ok(Some(Item::Data(data))) = self.find_name(file, owner) else { return None };
        let variants = self.items.data[data].variants.clone().enumerate();
        Some(
            variants
                .map(|(index, id)| {
                    (self.model.variants[id as usize].name.as_str(), Item::Variant(data, index))
                })
                .collect(),
        )
    }
}
