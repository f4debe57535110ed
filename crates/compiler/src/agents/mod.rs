//! Agents. Each is a class that rests on `std::agents`, and each of its plans is a net like a method's.
//!
//! What an agent does with its goals, plans and messages is the business of its planner, which is library code. The
//! compiler only writes the ports through which a planner finds them.

mod lineage;
mod nets;
mod roles;
mod society;
mod vocabulary;

use colloquy_model::diagnostic::{FileId, Span};
use colloquy_model::kernel::{PlaceId, PlaceKind, RoutineId, VariantId};
use colloquy_model::protocol::{Channels, Order};
use colloquy_syntax::{Kind, Node};
pub use lineage::Member;
pub use roles::Role;
use rustc_hash::{FxHashMap, FxHashSet};
pub use society::{AGENT_CHECKS, Society};
pub use vocabulary::Category;

use crate::classes::Operation;
use crate::items::Item;
use crate::types::{Head, Ty};
use crate::{Compiler, Options, Source};

pub const LIBRARY: &str = "std::agents";
pub const USUAL_PLANNER: &str = "std::bdi";

#[derive(Default)]
pub struct Agents {
    /// `std::agents`, if there are any agents.
    pub library: Option<FileId>,
    channels: Channels,
    /// Whether a property says `sends`.
    is_watched: bool,
    pub played: Vec<roles::Played>,
    words: FxHashMap<(Category, String, usize), VariantId>,
    /// Classes that declare the same belief or variable share its place, so that an heir of both has one.
    pub shared: Vec<(String, PlaceKind, Ty, PlaceId)>,
    pub beliefs: FxHashSet<PlaceId>,
    /// For each `goal`, the place that keeps it and the types of its arguments.
    pub goals: FxHashMap<Span, (PlaceId, Vec<Ty>)>,
    /// For each plan and unit, the routine that tests whether it applies, and the one that starts it. For each
    /// refinement, its routine.
    pub routines: FxHashMap<Span, Vec<RoutineId>>,
}

pub fn needs_library(root: &Node) -> bool {
    root.contains(Kind::Agent) || root.contains(Kind::External)
}

impl Compiler {
    pub fn is_agent(&self, class: usize) -> bool {
        self.classes[class].node.kind() == Kind::Agent
    }

    /// Every node of this kind, in any agent.
    pub fn in_agents(&self, kind: Kind) -> Vec<Node> {
        let agents = self.classes.iter().filter(|class| class.node.kind() == Kind::Agent);
        agents.flat_map(|class| class.node.descendants()).filter(|node| node.kind() == kind).collect()
    }

    fn standard_item(&self, module: &str, name: &str) -> Item {
        let file =
            self.sources.iter().position(|source| source.name == module).expect("agents bring their library");
        self.modules[file].names[name]
    }

    pub fn library_class(&self, name: &str) -> usize {
        let Item::Class(class) = self.standard_item(LIBRARY, name) else {
            unreachable!("`{name}` is a class")
        };
        class
    }

    pub fn library_type(&self, name: &str) -> Ty {
        match self.standard_item(LIBRARY, name) {
            Item::Class(class) => Ty::of(Head::Object(class), []),
            Item::Data(data) => Ty::of(Head::Data(data), []),
            _ => unreachable!("`{name}` is a type"),
        }
    }

    pub fn library_variant(&self, name: &str) -> VariantId {
        match self.standard_item(LIBRARY, name) {
            Item::Variant(data, index) => VariantId(self.items.data[data].variants.start + index as u32),
            Item::Data(data) => VariantId(self.items.data[data].variants.start),
            _ => unreachable!("`{name}` is a variant"),
        }
    }

    pub fn library_port(&self, class: &str, name: &str) -> &Operation {
        &self.classes[self.library_class(class)].operations[name]
    }

    pub fn library_place(&self, class: &str, name: &str) -> PlaceId {
        self.classes[self.library_class(class)].fields[name].place
    }

    /// Whether the name is one of the library's own, and is written somewhere else.
    pub fn is_internal(&self, name: &str, declared_in: FileId, used_in: FileId) -> bool {
        name.ends_with('_') && Some(declared_in) == self.agents.library && used_in != declared_in
    }

    fn system_channels(&mut self, options: Options) -> Channels {
        let is_chosen = |item: &Node| {
            item.kind() == Kind::System && options.system.is_none_or(|wanted| wanted == item.part(0).word())
        };
        let members =
            self.modules[0].root.children().find(is_chosen).map(|system| system.listed(Kind::Members));
        let stated = members.into_iter().flatten().find(|member| member.kind() == Kind::Channels);
        let (text, span) = match (options.channels, stated) {
            (Some(text), _) => {
                let file = self.add_source(Source { name: "--channels".into(), text: text.into() });
                (text.to_owned(), Span { file, start: 0, end: text.len() as u32 })
            }
            (None, Some(node)) => (
                node.children().map(|name| name.word().to_owned()).collect::<Vec<_>>().join(","),
                node.span(),
            ),
            (None, None) => return Channels::default(),
        };
        let queued = |channels: Channels| match channels.order {
            Order::Sync => {
                Err("a system's agents never wait to send; `sync` applies only to protocols".to_owned())
            }
            _ => Ok(channels),
        };
        text.parse().and_then(queued).map_err(|message| self.error(span, message)).unwrap_or_default()
    }

    /// Sets the library's constants.
    pub fn configure_agents(&mut self, options: Options) {
        if self.agents.library.is_none() {
            return;
        }
        self.agents.channels = self.system_channels(options);
        let Channels { order, lossy, duplicating } = self.agents.channels;
        let is_watched = self.modules[0]
            .root
            .descendants()
            .any(|node| node.kind() == Kind::Attitude && node.has_token("sends"))
            || options.formulas.iter().any(|formula| formula.contains("sends"));
        self.agents.is_watched = is_watched;
        let order = Channels { order, ..Channels::default() }.to_string();
        let flags = [("LOSSY_", lossy), ("DUPLICATING_", duplicating), ("WATCHED_", is_watched)];
        for (name, text) in
            flags.map(|(name, holds)| (name, holds.to_string())).into_iter().chain([("ORDER_", order)])
        {
            let (constant, file) =
                (self.standard_item(LIBRARY, name), self.add_source(Source { name: name.into(), text }));
            self.replace_constant(constant, file);
        }
    }
}
