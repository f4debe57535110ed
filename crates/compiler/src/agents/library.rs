//! The modules of `std` that the compiler itself relies on: when they are loaded, and the constants that it sets.

use colloquy_model::diagnostic::{FileId, Span};
use colloquy_model::kernel::{PlaceId, VariantId};
use colloquy_model::protocol::{Channels, Order};
use colloquy_syntax::{Kind, Node};

use crate::classes::Operation;
use crate::items::Item;
use crate::types::{Head, Ty};
use crate::{Compiler, Faults, Options, Source, Variation};

pub const AGENTS: &str = "std::agents";
pub const USUAL_PLANNER: &str = "std::bdi";
pub const ATTITUDES: &str = "std::attitudes";
pub const COMPLIANCE: &str = "std::compliance";
pub const TIERS: &str = "std::tiers";
pub const LIBRARY: [&str; 4] = [AGENTS, ATTITUDES, COMPLIANCE, TIERS];

const NOTATIONS: [(&str, &[&str]); 11] = [
    ("Believes_", &["", " believes ", ""]),
    ("Knows_", &["", " knows ", ""]),
    ("Suspects_", &["", " suspects ", ""]),
    ("Intends_", &["", " intends ", ""]),
    ("Wants_", &["", " wants ", ""]),
    ("Sends_", &["", " sends ", " to ", ""]),
    ("Done_", &["done(", ")"]),
    ("Not_", &["!", ""]),
    ("And_", &["(", " && ", ")"]),
    ("Or_", &["(", " || ", ")"]),
    ("Anything_", &["_"]),
];

pub fn has_agents(root: &Node) -> bool {
    root.contains_any(&[Kind::Agent, Kind::External])
}

/// The name, if the node is one with or without arguments.
pub fn heading(node: &Node) -> Option<String> {
    if node.kind() == Kind::Call { node.part(0).simple_name() } else { node.simple_name() }
}

/// Whether it is about a belief, a goal or a message as any agent has them.
pub fn is_plain_attitude(node: &Node) -> bool {
    let operand = node.part(1).unwrapped();
    matches!(node.word(), "believes" | "intends" | "sends")
        && heading(&operand).is_some()
        && !operand.contains(Kind::Attitude)
}

/// The modules that a file or a formula needs without naming them.
pub fn needed_by(root: &Node) -> Vec<&'static str> {
    let is_nested = |node: Node| node.kind() == Kind::Attitude && !is_plain_attitude(&node);
    let has_claims = root.contains_any(&[Kind::That, Kind::Semantics, Kind::Adheres])
        || root.contains(Kind::Attitude) && root.descendants().any(is_nested);
    let needs =
        [(has_agents(root), USUAL_PLANNER), (has_claims, COMPLIANCE), (root.contains(Kind::Tier), TIERS)];
    needs.into_iter().filter_map(|(is_needed, module)| is_needed.then_some(module)).collect()
}

impl Compiler {
    pub fn loaded(&self, module: &str) -> Option<FileId> {
        self.sources.iter().position(|source| source.name == module).map(FileId::new)
    }

    pub fn is_library(&self, file: FileId) -> bool {
        self.agents.files.contains(&file)
    }

    /// Whether agents have attitudes beyond their beliefs and goals.
    pub fn has_attitudes(&self) -> bool {
        self.library_item("Thinker_").is_some()
    }

    /// The library's class that is grafted onto each agent.
    pub fn mind(&self) -> &'static str {
        if self.has_attitudes() { "Thinker_" } else { "Mind" }
    }

    /// The library's class that is grafted onto each system.
    pub fn platform(&self) -> &'static str {
        if self.has_attitudes() { "Forum_" } else { "Platform" }
    }

    pub fn library_item(&self, name: &str) -> Option<Item> {
        self.agents.files.iter().find_map(|file| self.modules[file.index()].names.get(name).copied())
    }

    pub fn library_class(&self, name: &str) -> usize {
        let Some(Item::Class(class)) = self.library_item(name) else { unreachable!("`{name}` is a class") };
        class
    }

    pub fn library_type(&self, name: &str) -> Ty {
        match self.library_item(name) {
            Some(Item::Class(class)) => Ty::of(Head::Object(class), []),
            Some(Item::Data(data)) => Ty::of(Head::Data(data), []),
            _ => unreachable!("`{name}` is a type"),
        }
    }

    pub fn library_variant(&self, name: &str) -> VariantId {
        match self.library_item(name) {
            Some(Item::Variant(data, index)) => {
                VariantId(self.items.data[data].variants.start + index as u32)
            }
            Some(Item::Data(data)) => VariantId(self.items.data[data].variants.start),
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
        name.ends_with('_') && self.is_library(declared_in) && !self.is_library(used_in)
    }

    /// The system that is to be built, as it is written.
    pub fn chosen_system(&self, options: Options) -> Option<Node> {
        self.modules[0].root.children().find(|item| {
            item.kind() == Kind::System && options.system.is_none_or(|wanted| wanted == item.part(0).word())
        })
    }

    fn system_channels(&mut self, options: Options) -> Channels {
        let members = self.chosen_system(options).map(|system| system.listed(Kind::Members));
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
        if !self.agents.is_loaded() {
            return;
        }
        self.agents.channels = self.system_channels(options);
        match options.variation {
            Variation::Run(Faults::None) => {
                (self.agents.channels.lossy, self.agents.channels.duplicating) = (false, false)
            }
            Variation::Run(Faults::AlsoLoss) => self.agents.channels.lossy = true,
            _ => {}
        }
        let Channels { order, lossy, duplicating } = self.agents.channels;
        let properties = self.modules[0].root.descendants().filter(|node| node.kind() == Kind::Property);
        let mut parts = properties.flat_map(|property| property.descendants());
        self.agents.is_watched = parts.any(|node| node.kind() == Kind::Attitude && node.has_token("sends"))
            || options.formulas.iter().any(|formula| formula.contains("sends"));
        let is_open = matches!(options.variation, Variation::Run(_));
        self.agents.is_watched &= !is_open;
        self.agents.is_open = is_open;
        let is_noticed = self.in_agents(Kind::Cue).iter().any(|cue| cue.child(Kind::That).is_some());
        let has_tiers = self.loaded(TIERS).is_some();
        self.model.orders_agents |= is_noticed || has_tiers;
        let flags = [
            ("LOSSY_", lossy),
            ("DUPLICATING_", duplicating),
            ("WATCHED_", self.agents.is_watched),
            ("OBSERVED_", options.variation == Variation::Effects),
            ("SCREENED_", has_tiers),
            ("NOTICED_", is_noticed),
            ("OPEN_", is_open),
        ];
        let order = Channels { order, ..Channels::default() }.to_string();
        for (name, text) in
            flags.map(|(name, holds)| (name, holds.to_string())).into_iter().chain([("ORDER_", order)])
        {
            if let Some(constant) = self.library_item(name) {
                let file = self.add_source(Source { name: name.into(), text });
                self.replace_constant(constant, file);
            }
        }
        if self.has_attitudes() {
            self.model.notations =
                NOTATIONS.map(|(name, texts)| (self.library_variant(name), texts)).into_iter().collect();
            self.choose_semantics(options);
        }
    }
}
