//! Which semantics a system has, and what a verdict under it leaves out.

use colloquy_model::diagnostic::{Diagnostic, Span, unknown_name};
use colloquy_model::kernel::Value;
use colloquy_syntax::{Kind, Node};
use indexmap::{IndexMap, IndexSet};

use crate::classes::class_of;
use crate::items::Item;
use crate::types::counted;
use crate::{Compiler, Options, Source};

/// Has the semantics that `--semantics` can name without a `use`.
pub const STANDARD_SEMANTICS: &str = "std::acl";

impl Compiler {
    fn is_semantics(&self, class: usize) -> bool {
        self.classes[class].node.kind() == Kind::Semantics
    }

    /// A file's own come first.
    fn semantics_called(&mut self, wanted: &str) -> Option<usize> {
        let all: Vec<usize> = (0..self.classes.len()).filter(|class| self.is_semantics(*class)).collect();
        let names = || all.iter().map(|class| self.classes[*class].name.as_str());
        let found = names()
            .position(|name| name == wanted)
            .or(names().position(|name| name.eq_ignore_ascii_case(wanted)));
        if found.is_none() {
            let message = unknown_name("semantics", wanted, names());
            let file = self.add_source(Source { name: "--semantics".into(), text: wanted.into() });
            self.error(Span { file, start: 0, end: wanted.len() as u32 }, message);
        }
        found.map(|position| all[position])
    }

    pub(super) fn stated_semantics(&mut self, member: &Node) -> Option<usize> {
        let ty = self.type_of(&member.part(0), &[]);
        let class = class_of(&ty).filter(|class| self.is_semantics(*class));
        if class.is_none() && !ty.has_error() {
            self.error(member.part(0).span(), format!("`{}` is not a semantics", member.part(0).text()));
        }
        class
    }

    pub(super) fn choose_semantics(&mut self, options: Options) {
        let Some(system) = self.chosen_system(options) else { return };
        let class = match options.semantics {
            Some(wanted) => self.semantics_called(wanted),
            None => {
                let stated =
                    system.listed(Kind::Members).into_iter().find(|member| member.kind() == Kind::Adheres);
                stated.and_then(|member| self.stated_semantics(&member))
            }
        };
        self.agents.semantics = class.map(|class| (system.span(), class));
    }

    /// Reports a `means` that leads back to its own act.
    pub fn check_derivations(&mut self, semantics: usize) {
        let mut defined = IndexMap::<(String, usize), Vec<Node>>::new();
        for own in self.performatives(semantics) {
            let clauses =
                own.descendants().filter(|node| node.kind() == Kind::Clause && node.word() == "means");
            let ways = clauses.flat_map(|clause| clause.children().collect::<Vec<_>>()).collect();
            defined.entry((own.part(0).word().into(), own.listed(Kind::Params).len())).or_insert(ways);
        }
        let named = |way: &Node| {
            let name = way.simple_name().or_else(|| way.children().next()?.simple_name())?;
            defined.get_index_of(&(name, way.listed(Kind::Args).len()))
        };
        for (at, ((name, _), ways)) in defined.iter().enumerate() {
            let leads_back = |way: &&Node| {
                let (mut reached, mut next) = (IndexSet::<usize>::from_iter(named(way)), 0);
                while let Some(&other) = reached.get_index(next) {
                    reached.extend(defined[other].iter().filter_map(named));
                    next += 1;
                }
                reached.contains(&at)
            };
            if let Some(way) = ways.iter().find(leads_back) {
                return self.error(way.span(), format!("this makes `{name}` mean itself"));
            }
        }
    }

    /// The sends of which the semantics says nothing, each with a warning if it has that name with other fields.
    fn unjudged(&mut self, semantics: usize) -> IndexSet<String> {
        let defined: Vec<(String, usize)> = self
            .performatives(semantics)
            .iter()
            .map(|own| (own.part(0).word().into(), own.listed(Kind::Params).len()))
            .collect();
        let mut acts = IndexSet::new();
        for phrase in self.in_agents(Kind::Send).iter().filter_map(|send| send.child(Kind::Phrase)) {
            let act = (phrase.part(0).word().to_owned(), phrase.listed(Kind::Args).len());
            if defined.contains(&act) {
                continue;
            }
            if let Some((name, fields)) = defined.iter().find(|(name, _)| *name == act.0) {
                let (semantics, fields) = (&self.classes[semantics].name, counted(*fields, "field"));
                let message =
                    format!("in `{semantics}`, `{name}` has {fields}, so this message is not judged");
                self.diagnostics.push(Diagnostic::warning(phrase.span(), message));
            }
            acts.insert(act.0);
        }
        acts
    }

    fn performatives(&mut self, semantics: usize) -> Vec<Node> {
        let members = self.lineage_nodes(semantics).into_iter().flat_map(|node| node.listed(Kind::Members));
        members.filter(|member| member.kind() == Kind::Performative).collect()
    }

    /// The performatives with a statement that some message may not get past.
    fn partial(&mut self, semantics: usize) -> IndexSet<String> {
        let may_wait = |node: Node| match node.kind() {
            Kind::When | Kind::Not | Kind::Pick => true,
            Kind::Let => node.part(0).simple_name().is_none(),
            _ => false,
        };
        let all = self.performatives(semantics).into_iter();
        all.filter(|own| own.descendants().any(may_wait)).map(|own| own.part(0).word().into()).collect()
    }

    pub(super) fn assumed_of_minds(&mut self) -> Vec<(&'static str, String)> {
        let mut all = Vec::new();
        if let Some(Item::Const(depth)) = self.library_item("ATTITUDE_DEPTH")
            && let Some((Value::Int(depth), _)) = self.constant(depth)
        {
            if depth < 1 {
                self.error(Span::default(), format!("`ATTITUDE_DEPTH` must be at least 1, not {depth}"));
            }
            all.push(("attitudes", format!("a mind keeps attitudes that are nested at most {depth} deep")));
        }
        if let Some((_, semantics)) = self.agents.semantics {
            let acts = Vec::from_iter(self.unjudged(semantics)).join("`, `");
            let rest = if acts.is_empty() { acts } else { format!(", which says nothing of `{acts}`") };
            all.push((
                "semantics",
                format!("messages have the meanings of `{}`{rest}", self.classes[semantics].name),
            ));
            let partial = Vec::from_iter(self.partial(semantics)).join("`, `");
            all.extend((!partial.is_empty()).then(|| {
                (
                    "semantics",
                    format!(
                        "a message is not judged where its performative cannot be carried out: `{partial}`"
                    ),
                )
            }));
            if self.agents.played.iter().any(|played| played.has_external) {
                all.push((
                    "semantics",
                    "an `external` agent has whatever attitudes a message needs of it".into(),
                ));
            }
        }
        all
    }
}
