//! What the checker, the runtime and the narrator need to know of a system's agents.

use std::sync::Arc;

use colloquy_model::kernel::{NetId, PlaceId, Selector, VariantId};
use colloquy_model::protocol::{Channels, Playbook, Script};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Category;
use crate::Compiler;

/// The checks that a system of agents gets as well.
pub const AGENT_CHECKS: [&str; 2] = ["no_orphans", "conforms"];

/// The names are those of `std::agents`.
pub struct Society {
    pub channels: Channels,
    pub has_semantics: bool,
    pub beliefs: FxHashSet<PlaceId>,
    /// The places of `std::agents` and of the planners.
    pub machinery: FxHashSet<PlaceId>,
    /// The planners that are nets of places, and run no plans.
    pub net_planners: Vec<NetId>,
    /// By the number in a `Talk`: its protocol's name, and the names of each act's fields.
    pub protocols: Vec<(String, FxHashMap<VariantId, Vec<String>>)>,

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

impl Compiler {
    /// Also gives the model what its agents need: their roles, and the place for what has just been sent.
    pub fn society(&mut self) -> Option<Society> {
        let (mut scripts, mut protocols) = self.agents.is_loaded().then(|| (Vec::new(), Vec::new()))?;
        for played in 0..self.agents.played.len() {
            let (own, mut acts, mut fields) = (&self.agents.played[played], Vec::new(), FxHashMap::default());
            let (protocol, utterances) = (own.protocol.clone(), own.utterances.clone());
            for utterance in utterances {
                let variant = self.word(Category::Act, &utterance.name, utterance.types.len());
                acts.push((utterance.act, utterance.types.len(), variant));
                fields.entry(variant).or_insert(utterance.fields);
            }
            protocols.push((protocol.name.clone(), fields));
            scripts.push(Script { protocol, acts });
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
        self.model.oracle = Some(Arc::new(Playbook::new(scripts, self.model.clone())));
        let assumes = [self.simplifications(), self.assumed_of_minds()].concat();
        let tier = |name| self.library_item("Tier").map(|_| self.library_place("Tier", name));
        let port = |name| self.library_port("Agent", name).selector;

        Some(Society {
            assumes,
            tier_owner: tier("owner"),
            tier_above: tier("above_"),
            channels: self.agents.channels,
            has_semantics: self.agents.semantics.is_some(),
            beliefs: self.agents.beliefs.clone(),
            machinery,
            net_planners,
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
