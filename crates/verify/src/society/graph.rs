//! Builds the graph: the flow's moves and the free actions, with each role's view and the observer.

mod steps;
mod world;

use colloquy_model::meaning::{Meaning, Record};
use colloquy_model::protocol::{Event, Kind, Mishap, Move, Order, Participant, Run, Stage};
use colloquy_monitor::{Duty, Findings, Observer, Social, Subject};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use self::world::World;
use super::Said;
use crate::conversation::Setup;
use crate::explicit::components::all_final_components;
use crate::{Budget, Explored, Limit};

/// Where a search ends if the user has set no limit.
const MOST_NODES: usize = 2_000_000;
const MOST_OBSERVERS: usize = 50_000;
const MOST_DEPTH: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A move of the flow, or any crash. A send's first statement names its fields.
    Flow(Move),
    /// A free action, by its position in [`Graph::said`].
    Send(u32, Option<Mishap>),
    Take(u32),
    /// The flow ends where it could have gone on; or, beside a loop, one of its roles or threads does.
    Stop,
}

#[derive(Clone, Copy)]
pub(super) struct Arc {
    pub step: u32,
    pub target: u32,
    /// Whether the observer finds no fault with it that the right timing would not excuse.
    pub is_proper: bool,
}

type Breaches = Vec<(Subject, String)>;

pub struct Graph<'a> {
    pub(super) meaning: &'a Meaning,
    setup: Setup<'a>,
    stage: Stage<'a>,
    worlds: IndexSet<World, FxBuildHasher>,
    observers: IndexMap<Observer, Vec<Duty>, FxBuildHasher>,
    views: IndexSet<Social, FxBuildHasher>,
    observed: FxHashMap<(u32, u32), (u32, Breaches)>,
    learned: FxHashMap<(u32, u32), u32>,
    /// What each receipt means. Its sender names the fields, and the compiler sees to it that an action's keep their places.
    receipts: FxHashMap<Event, u32>,
    has_stops: bool,
    /// Without a loop, a role or a thread that ends can wait until the whole flow does.
    has_partial_stops: bool,
    /// The free actions come first.
    pub said: IndexSet<Said, FxBuildHasher>,
    free: usize,
    /// Each with what it says, if it is a send.
    pub steps: IndexMap<Step, Option<u32>, FxBuildHasher>,
    pub(super) arcs: Vec<Vec<Arc>>,
    parents: Vec<(u32, u32)>,
    pub(super) is_finished: Vec<bool>,
    /// The first node and step at which each subject is violated.
    pub(super) breaches: FxHashMap<Subject, (u32, u32, String)>,
    pub triggered: FxHashSet<Subject>,
    /// Those with a condition that a value did not suit, and that was taken to be false.
    pub(super) mismatched: FxHashSet<Subject>,
    /// The nodes at which steps were left out for the channel bound, each with whether those would change anything.
    pub(super) cut: FxHashMap<u32, bool>,
    /// Those nodes again, with each role of the flow whose step was left out.
    held: FxHashSet<(u32, Participant)>,
    /// Whether the bound can keep a role from a step for good, whatever the others go on to do.
    pub(super) is_jammed: bool,
    /// The rules that relate a send to others, and tell it from one that is the same to the roles.
    pub(super) ambiguous: FxHashSet<Subject>,
    pub went_wrong: bool,
    /// Set if the graph is not whole.
    pub limit: Option<Limit>,
}

impl<'a> Graph<'a> {
    /// Of the steps that agents take.
    pub fn build(setup: Setup<'a>, meaning: &'a Meaning, budget: &Budget) -> Self {
        Self::new(setup, meaning, false, budget)
    }

    /// For verdicts, to which stopping is a way to go.
    pub fn with_stops(setup: Setup<'a>, meaning: &'a Meaning, budget: &Budget) -> Self {
        Self::new(setup, meaning, true, budget)
    }

    /// The facts of which it has kept more than a monitor would.
    pub fn outgrown_memories(&self) -> impl Iterator<Item = &(usize, usize)> {
        let all = self.meaning.memories.iter();
        all.filter(|(fact, most)| self.observers.keys().any(|own| own.social.has_more(*fact, *most)))
    }

    fn new(setup: Setup<'a>, meaning: &'a Meaning, has_stops: bool, budget: &Budget) -> Self {
        let said: IndexSet<_, _> = Said::free(meaning).into_iter().collect();
        let mut graph = Self {
            meaning,
            setup,
            stage: Stage::new(setup.protocol, setup.model, setup.options(setup.has_rival_timers())),
            worlds: IndexSet::default(),
            observers: IndexMap::default(),
            views: IndexSet::default(),
            observed: FxHashMap::default(),
            learned: FxHashMap::default(),
            receipts: FxHashMap::default(),
            has_stops,
            has_partial_stops: has_stops && setup.protocol.has_loop(),
            free: said.len(),
            said,
            steps: IndexMap::default(),
            arcs: Vec::new(),
            parents: vec![(0, 0)],
            is_finished: Vec::new(),
            breaches: FxHashMap::default(),
            triggered: FxHashSet::default(),
            mismatched: FxHashSet::default(),
            cut: FxHashMap::default(),
            held: FxHashSet::default(),
            is_jammed: false,
            ambiguous: FxHashSet::default(),
            went_wrong: false,
            limit: None,
        };
        graph.limit = graph.explore(budget).err();
        graph
    }

    fn explore(&mut self, budget: &Budget) -> Result<(), Limit> {
        let (protocol, observer) =
            (self.setup.protocol, Observer::new(self.meaning, &Record::default(), &mut Findings::default()));
        let mut flow =
            protocol.flows().next().map(|_| self.stage.start(u32::MAX).ok_or(Limit::Size)).transpose()?;
        flow.iter_mut().for_each(|state| state.run = Run::Untracked);
        let has_views = self.free > 0 && self.setup.channels.order != Order::Sync;
        self.views.insert(observer.social.clone());
        let (views, observer) =
            (vec![0; if has_views { protocol.roles.len() } else { 0 }], self.intern(observer));
        self.worlds.insert(World { flow, views, letters: Vec::new(), crashed: Vec::new(), observer });
        while self.arcs.len() < self.worlds.len() {
            if budget.max_states.is_some_and(|most| self.worlds.len() as u64 > most) {
                return Err(Limit::States);
            }
            if self.arcs.len().is_multiple_of(256) {
                budget.report(self.worlds.len());
                budget.poll().and(budget.afford(self.worlds.len() * 128))?;
                let is_huge = self.worlds.len() > MOST_NODES
                    || self.observers.len() > MOST_OBSERVERS
                    || self.explored().depth > MOST_DEPTH;
                (budget.has_horizon() || !is_huge).then_some(()).ok_or(Limit::Unbounded)?;
            }
            self.expand()?;
        }
        self.is_jammed = self.cut.keys().any(|node| self.is_blocked(*node)) || self.holds_back(budget)?;
        Ok(())
    }

    fn holds_back(&self, budget: &Budget) -> Result<bool, Limit> {
        let roles = FxHashSet::from_iter(self.held.iter().map(|(_, who)| *who));
        if roles.is_empty() {
            return Ok(false);
        }
        let targets = self.targets(|step| !self.is_accident(step) && *self.step(step) != Step::Stop);
        let frees_all = |nodes: &[u32]| {
            roles.iter().all(|who| nodes.iter().any(|node| !self.held.contains(&(*node, *who))))
        };
        Ok(!all_final_components(targets.len(), |node| &targets[node], budget, frees_all)?)
    }

    /// For each node, where these steps lead.
    pub(super) fn targets(&self, is_followed: impl Fn(u32) -> bool) -> Vec<Vec<u32>> {
        let followed =
            |arcs: &Vec<Arc>| arcs.iter().filter(|arc| is_followed(arc.step)).map(|arc| arc.target).collect();
        self.arcs.iter().map(followed).collect()
    }

    fn intern(&mut self, observer: Observer) -> u32 {
        let entry = self.observers.entry(observer);
        let index = entry.index();
        entry.or_insert_with_key(|observer| observer.duties(self.meaning));
        index as u32
    }

    pub(super) fn record(&self, said: &Said) -> (usize, Record) {
        let [from, to] = said.ends.map(|end| self.setup.protocol.name_of(end).into());
        let (act, fields) = (self.meaning.acts[said.act].as_str().into(), said.fields.clone());
        (said.act, Record { act, from, to, fields, ..Record::default() })
    }

    fn observe(&mut self, observer: u32, said: u32) -> (u32, Vec<(Subject, String)>) {
        if let Some(known) = self.observed.get(&(observer, said)) {
            return known.clone();
        }
        let ((act, record), mut findings) = (self.record(&self.said[said as usize]), Findings::default());
        let mut next = self.observer(observer).clone();
        next.hear(self.meaning, act, &record, &mut findings);
        self.triggered.extend(findings.triggered);
        self.mismatched.extend(findings.mismatches);
        let outcome = (
            self.intern(next),
            findings.violations.into_iter().map(|own| (own.subject, own.message)).collect(),
        );
        self.observed.entry((observer, said)).or_insert(outcome).clone()
    }

    /// Whether what the bound has left out could lead out of a final component.
    pub(super) fn may_be_left(&self, component: &[u32]) -> bool {
        let known = |node: &u32| (self.worlds[*node as usize].observer, &self.worlds[*node as usize].views);
        let is_steady = component.iter().all(|node| known(node) == known(&component[0]));
        component.iter().filter_map(|node| self.cut.get(node)).any(|matters| *matters || !is_steady)
    }

    fn expand(&mut self) -> Result<(), Limit> {
        let (node, mut found, mut arcs) = (self.arcs.len() as u32, Vec::new(), Vec::new());
        let world = self.worlds[node as usize].clone();
        self.flow_steps(&world, &mut found);
        self.free_steps(&world, &mut found);
        (!self.stage.terms.is_overwhelmed).then_some(()).ok_or(Limit::Size)?;
        for (step, said, mut next) in found {
            let (step, mut faults) = (self.steps.insert_full(step, said).0 as u32, Vec::new());
            if let Some(said) = said {
                (next.observer, faults) = self.observe(next.observer, said);
            }
            let (target, is_new) = self.worlds.insert_full(next);
            let is_excusable = |(subject, _): &(Subject, String)| matches!(subject, Subject::Rule(index) if self.meaning.rules[*index].dependence_on_time().1);
            self.parents.extend(is_new.then_some((node, step)));
            arcs.push(Arc { step, target: target as u32, is_proper: faults.iter().all(is_excusable) });
            faults.into_iter().for_each(|(subject, message)| {
                _ = self.breaches.entry(subject).or_insert((node, step, message))
            });
        }
        self.arcs.push(arcs);
        self.is_finished.push(world.flow.is_none_or(|state| self.stage.is_finished(&state)));
        Ok(())
    }

    fn observer(&self, observer: u32) -> &Observer {
        self.observers.get_index(observer as usize).expect("observers are interned").0
    }

    pub(super) fn observer_at(&self, node: u32) -> &Observer {
        self.observer(self.worlds[node as usize].observer)
    }

    pub(super) fn duties(&self, node: u32) -> &[Duty] {
        &self.observers[self.worlds[node as usize].observer as usize]
    }

    pub fn reached_bound(&self) -> bool {
        !self.cut.is_empty()
    }

    pub(super) fn is_accident(&self, step: u32) -> bool {
        match self.step(step) {
            Step::Flow(own) => own.is_accident(),
            Step::Send(_, mishap) => mishap.is_some(),
            Step::Take(_) | Step::Stop => false,
        }
    }

    /// What is owed must be able to come without an accident, and without an `interrupt`, which no role owes.
    pub(super) fn is_counted_on(&self, step: u32) -> bool {
        let interrupts =
            |own: &Move| own.event.kind == Kind::Send && self.setup.protocol.is_interruption(&own.sites);
        !self.is_accident(step) && !matches!(self.step(step), Step::Flow(own) if interrupts(own))
    }

    /// For each node, its steps with their targets.
    pub fn arcs(&self) -> impl Iterator<Item = impl Iterator<Item = (u32, usize)>> {
        self.arcs.iter().map(|arcs| arcs.iter().map(|arc| (arc.step, arc.target as usize)))
    }

    pub fn step(&self, step: u32) -> &Step {
        self.steps.get_index(step as usize).expect("steps are interned").0
    }

    /// What the step says, if it is a send.
    pub fn saying(&self, step: u32) -> Option<&Said> {
        self.steps[step as usize].map(|said| &self.said[said as usize])
    }

    pub(super) fn path(&self, node: u32) -> Vec<u32> {
        let nodes = std::iter::successors(Some(node), |node| Some(self.parents[*node as usize].0))
            .take_while(|node| *node > 0);
        let mut steps: Vec<u32> = nodes.map(|node| self.parents[node as usize].1).collect();
        steps.reverse();
        steps
    }

    pub fn explored(&self) -> Explored {
        let depth = self.path(self.arcs.len().min(self.worlds.len() - 1) as u32).len();
        Explored { states: self.worlds.len() as u64, depth, complete: self.limit.is_none() }
    }
}
