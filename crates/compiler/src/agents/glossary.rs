//! The names that a claim can mention without declaring them: beliefs, goals and acts.

use colloquy_model::diagnostic::{FileId, Span};
use colloquy_syntax::{Kind, Node};
use rustc_hash::FxHashMap;

use super::Category;
use crate::Compiler;
use crate::types::{Head, Ty, counted};

#[derive(Clone, Copy)]
pub struct Entry {
    pub category: Category,
    /// `None` for a belief, whose type is not known yet.
    pub fields: Option<usize>,
    file: FileId,
}

#[derive(Default)]
pub struct Glossary {
    entries: Option<FxHashMap<String, Vec<Entry>>>,
    /// The beliefs that claims mention, each with its number of fields.
    mentions: Vec<(Span, String, usize)>,
}

/// A belief's token, as the fields of a claim.
pub fn fields_of(ty: &Ty) -> Vec<Ty> {
    match ty {
        Ty::Unit => Vec::new(),
        _ if ty.head() == Some(Head::Tuple) => ty.parts().to_vec(),
        _ => vec![ty.clone()],
    }
}

fn entry(node: &Node) -> Option<(String, Entry)> {
    let (category, named) = match node.kind() {
        Kind::Belief => (Category::Fact, node.clone()),
        Kind::Goal | Kind::Subgoal => (Category::Goal, node.clone()),
        Kind::Message | Kind::Performative => (Category::Act, node.clone()),
        Kind::Achieve => (Category::Goal, node.child(Kind::Phrase)?),
        Kind::Cue if node.has_token("for") => (Category::Goal, node.child(Kind::Phrase)?),
        Kind::Cue if node.has_token("add") || node.has_token("remove") => return None,
        Kind::Cue | Kind::Send | Kind::Hear | Kind::Unit => (Category::Act, node.child(Kind::Phrase)?),
        _ => return None,
    };
    let fields = named.listed(Kind::Args).len() + named.listed(Kind::Params).len();
    let fields = (category != Category::Fact).then_some(fields);
    Some((named.child(Kind::Name)?.word().into(), Entry { category, fields, file: node.span().file }))
}

impl Compiler {
    fn glossary(&mut self) -> &FxHashMap<String, Vec<Entry>> {
        self.agents.glossary.entries.get_or_insert_with(|| {
            let mut entries = FxHashMap::<String, Vec<Entry>>::default();
            let nodes = self.modules.iter().flat_map(|module| module.root.descendants());
            nodes
                .filter_map(|node| entry(&node))
                .for_each(|(name, entry)| entries.entry(name).or_default().push(entry));
            entries
        })
    }

    /// What the name can be, each with whether the file declares it or uses one that does.
    pub fn meanings(&mut self, name: &str, file: FileId) -> Vec<(Entry, bool)> {
        let entries = self.glossary().get(name).cloned().unwrap_or_default();
        entries.into_iter().map(|entry| (entry, self.sees(file, entry.file))).collect()
    }

    pub fn nearest_word(&mut self, wrong: &str) -> Option<String> {
        let mut known: Vec<String> = self.glossary().keys().cloned().collect();
        known.sort();
        self.suggestion(wrong, known.iter().map(String::as_str))
    }

    pub fn mention_belief(&mut self, at: Span, name: &str, fields: usize) {
        self.agents.glossary.mentions.push((at, name.into(), fields));
    }

    /// Once every belief has its type.
    pub(super) fn check_mentions(&mut self) {
        for (span, name, fields) in std::mem::take(&mut self.agents.glossary.mentions) {
            let beliefs = self
                .agents
                .shared
                .iter()
                .filter(|(own, .., place)| *own == name && self.agents.beliefs.contains(place));
            let types: Vec<&Ty> = beliefs.map(|(_, _, ty, _)| ty).collect();
            if let Some(first) = types.first()
                && types.iter().all(|ty| !ty.has_error() && fields_of(ty).len() != fields)
            {
                let message =
                    format!("`{name}` has {}, not {fields}", counted(fields_of(first).len(), "field"));
                self.error_with_help(span, message, "in a claim, `_` stands for any value".to_owned());
            }
        }
    }
}
