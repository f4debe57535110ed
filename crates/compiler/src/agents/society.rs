//! What the checker, the runtime and the narrator need to know of a system's agents.

use std::sync::Arc;

use colloquy_model::kernel::{Case, NetId, PlaceId, RoutineId, Selector, VariantId};
use colloquy_model::protocol::{self, Channels, Playbook};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Category;
use crate::Compiler;
use crate::types::Head;

/// The checks that a system of agents gets as well.
pub const AGENT_CHECKS: [&str; 2] = ["no_orphans", "conforms"];

/// A protocol that agents play.
#[derive(Clone)]
pub struct Script {
    pub name: String,
    /// Each with whether it is a set.
    pub roles: Vec<(String, bool)>,
    /// In the order in which they are written.
    pub said: Vec<Said>,
}

/// A message of a protocol, between two of its roles.
#[derive(Clone)]
pub struct Said {
    pub act: Case,
    pub from: usize,
    pub to: usize,
}

/// The names are those of `std::agents`.
pub struct Society {
    pub channels: Channels,
    pub has_semantics: bool,
    pub beliefs: FxHashSet<PlaceId>,
    /// The places of `std::agents` and of the planners.
    pub machinery: FxHashSet<PlaceId>,
    /// The planners that are nets of places, and run no plans.
    pub net_planners: Vec<NetId>,
    pub plans: Vec<NetId>,
    /// By the number in a `Talk`.
    pub protocols: Vec<Script>,
    /// The variants of messages' contents.
    pub acts: Vec<VariantId>,
    pub not_understood: VariantId,
    /// By name, the ports and places of the classes that a run deals with, and the variants that a run needs.
    ports: FxHashMap<String, Selector>,
    places: FxHashMap<String, PlaceId>,
    pub variants: FxHashMap<String, VariantId>,
    /// Picks how many copies of a message arrive.
    pub fate: RoutineId,

    /// The kind and the text of each simplification that a verdict rests on.
    pub assumes: Vec<(&'static str, String)>,
    pub talk_protocol: PlaceId,
    pub planner: PlaceId,
    /// `None` if there are no tiers.
    pub tier_owner: Option<PlaceId>,
    pub tier_above: Option<PlaceId>,
    pub breached: PlaceId,
    pub misunderstood: PlaceId,
    pub unread: Selector,
    pub unmet: Selector,
    pub could_say: Selector,
    pub is_stalled: Selector,
    pub accept: Selector,
    pub transmit: Selector,
    pub refuse: Selector,
}

impl Society {
    pub fn port(&self, name: &str) -> Selector {
        self.ports[name]
    }

    pub fn place(&self, name: &str) -> PlaceId {
        self.places[name]
    }
}

impl Compiler {
    /// Also gives the model what its agents need: their roles, and the place for what has just been sent.
    pub fn society(&mut self) -> Option<Society> {
        let (mut scripts, mut protocols) = self.agents.is_loaded().then(|| (Vec::new(), Vec::new()))?;
        for played in 0..self.agents.played.len() {
            let (own, mut acts, mut said) = (&self.agents.played[played], Vec::new(), Vec::new());
            let (protocol, utterances) = (own.protocol.clone(), own.utterances.clone());
            for utterance in utterances {
                let variant = self.word(Category::Act, &utterance.name, utterance.types.len());
                acts.push((utterance.act, utterance.types.len(), variant));
                let fields: Vec<_> = utterance.fields.into_iter().zip(utterance.types).collect();
                said.push(Said {
                    act: self.case(variant, &fields),
                    from: utterance.from.index(),
                    to: utterance.to.index(),
                });
            }
            let roles = protocol.roles.iter().map(|role| (role.name.clone(), role.size.is_some())).collect();
            protocols.push(Script { name: protocol.name.clone(), roles, said });
            scripts.push(protocol::Script { protocol, acts });
        }
        let places = (0..self.model.places.len()).map(PlaceId::new);
        let mut machinery: FxHashSet<PlaceId> =
            places.filter(|place| self.is_library(self.model[*place].span.file)).collect();
        let mut net_planners = Vec::new();
        for planner in self.classes_below(self.library_class("Planner")) {
            machinery.extend(&self.model[self.classes[planner].net].places);
            net_planners.extend((!self.runs_plans(planner)).then(|| self.classes[planner].net));
        }
        self.model.signal = self.agents.is_watched.then(|| self.library_place("Platform", "spoken"));
        self.model.oracle = Some(Arc::new(Playbook::new(scripts, self.model.clone(), !self.agents.is_open)));
        let template = self.library_place("Plan", "template");
        let plans = (0..self.model.nets.len())
            .map(NetId::new)
            .filter(|net| self.model[*net].places.contains(&template))
            .collect();
        let assumes = [self.simplifications(), self.assumed_of_minds()].concat();
        self.model.chores = Some(self.selector("lacks_plan_"));
        let tier = |name| self.library_item("Tier").map(|_| self.library_place("Tier", name));
        let port = |name| self.library_port("Agent", name).selector;

        let classes =
            ["Agent", "Mind", "Platform", "Talk"].map(|name| &self.classes[self.library_class(name)]);
        let ports = classes
            .iter()
            .flat_map(|class| &class.operations)
            .map(|(name, own)| (name.clone(), own.selector));
        let places =
            classes.iter().flat_map(|class| &class.fields).map(|(name, own)| (name.clone(), own.place));
        let variants = ["Note_", "Message", "Stand_"].into_iter().flat_map(|name| {
            match self.library_type(name).head() {
                Some(Head::Data(data)) => self.items.data[data].variants.clone().map(VariantId),
                _ => unreachable!("`{name}` is an enum or a record"),
            }
        });
        let acts = self
            .agents
            .words
            .iter()
            .filter(|((category, ..), _)| *category == Category::Act)
            .map(|(_, id)| *id);
        Some(Society {
            ports: ports.collect(),
            places: places.collect(),
            variants: variants.map(|id| (self.model[id].name.clone(), id)).collect(),
            acts: acts.chain([self.library_variant("not_understood")]).collect(),
            not_understood: self.library_variant("not_understood"),
            fate: self.library_port("Agent", "fate_").routine?,
            assumes,
            tier_owner: tier("owner"),
            tier_above: tier("above_"),
            channels: self.agents.channels,
            has_semantics: self.agents.semantics.is_some(),
            beliefs: self.agents.beliefs.clone(),
            machinery,
            net_planners,
            plans,
            protocols,
            talk_protocol: self.library_place("Talk", "protocol"),
            planner: self.library_place("Mind", "planner"),
            breached: self.library_place("Platform", "breached"),
            misunderstood: self.library_place("Platform", "misunderstood"),
            unread: port("unread_"),
            unmet: port("unmet_"),
            could_say: port("could_say_"),
            is_stalled: self.library_port("Executive", "is_stalled").selector,
            accept: port("accept"),
            transmit: port("transmit"),
            refuse: port("refuse"),
        })
    }
}
