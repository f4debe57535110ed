//! Agents. Each is a class that rests on `std::agents`, and each of its plans is a net like a method's.
//!
//! What an agent does with its goals, plans and messages is the business of its planner, which is library code. The
//! compiler only writes the ports through which a planner finds them.

mod glossary;
pub mod library;
mod lineage;
mod nets;
mod roles;
pub mod semantics;
mod society;
mod vocabulary;

use colloquy_model::diagnostic::{FileId, Span};
use colloquy_model::kernel::{PlaceId, PlaceKind, RoutineId, VariantId};
use colloquy_model::protocol::Channels;
use colloquy_syntax::{Kind, Node};
pub use glossary::fields_of;
pub use lineage::Member;
pub use roles::Role;
use rustc_hash::{FxHashMap, FxHashSet};
pub use society::{AGENT_CHECKS, Said, Script, Society};
pub use vocabulary::Category;

use crate::Compiler;
use crate::types::Ty;

#[derive(Default)]
pub struct Agents {
    /// The modules of the library that are loaded. Without agents, claims or tiers there are none.
    pub files: Vec<FileId>,
    glossary: glossary::Glossary,
    /// What `in_agents` has found.
    nodes: std::cell::RefCell<FxHashMap<Kind, Vec<Node>>>,
    /// The system that is built, and its semantics.
    pub semantics: Option<(Span, usize)>,
    channels: Channels,
    /// Whether a property says `sends`.
    is_watched: bool,
    /// Whether the system is built for a run.
    pub is_open: bool,
    pub played: Vec<roles::Played>,
    pub words: FxHashMap<(Category, String, usize), VariantId>,
    /// Classes that declare the same belief or variable share its place, so that an heir of both has one.
    pub shared: Vec<(String, PlaceKind, Ty, PlaceId)>,
    pub beliefs: FxHashSet<PlaceId>,
    /// For each `goal`, the place that keeps it and the types of its arguments.
    pub goals: FxHashMap<Span, (PlaceId, Vec<Ty>)>,
    /// For each plan and unit, the routine that tests whether it applies, and the one that starts it. For each
    /// refinement, its routine.
    pub routines: FxHashMap<Span, Vec<RoutineId>>,
}

impl Agents {
    pub fn is_loaded(&self) -> bool {
        !self.files.is_empty()
    }
}

impl Compiler {
    pub fn is_tier(&self, class: usize) -> bool {
        self.classes[class].node.kind() == Kind::Tier
    }
    pub fn is_agent(&self, class: usize) -> bool {
        self.classes[class].node.kind() == Kind::Agent
    }

    /// Every node of this kind, in any agent.
    pub fn in_agents(&self, kind: Kind) -> Vec<Node> {
        let agents = self.classes.iter().filter(|class| class.node.kind() == Kind::Agent);
        let find =
            || agents.flat_map(|class| class.node.descendants()).filter(|node| node.kind() == kind).collect();
        self.agents.nodes.borrow_mut().entry(kind).or_insert_with(find).clone()
    }
}
