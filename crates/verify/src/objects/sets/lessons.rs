//! What each group has been seen to do, as a decision tree over the slots that it has looked at.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::{self, Cell, Instance, PlaceId, Tokens, Value};
use fastrand::Rng;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::heap::{Basis, Heap};
use crate::layout::Layout;
use crate::objects::registry::{FAULT_SLOT, Registry, Waiter};
use crate::objects::system::{ObjectSystem, Scratch};
use crate::objects::waiting::Waiting;
use crate::objects::walk::Walk;
use crate::system::{Blocked, Label, System};
use crate::{Budget, Limit};

/// From a state that has taught something, a random walk goes on until so many in a row have not.
const IDLE_STEPS: usize = 12;

/// By slot. Those beyond its end are 0.
pub type State = Vec<u32>;
/// Slots with their new values.
pub type Writes = Vec<(u32, u32)>;

#[derive(Clone)]
pub enum Subject {
    Group(Label),
    Waiters(Waiting, Instance),
}

#[derive(Default)]
pub struct Leaf {
    pub successors: Vec<Writes>,
    /// A step was left out, since its channel was at the bound.
    pub is_frontier: bool,
    pub waiters: Vec<Waiter>,
    basis: Basis,
}

#[derive(Default)]
pub enum Tree {
    #[default]
    Unknown,
    /// A slot, and what follows each value that it has had here, in ascending order.
    Branch(u32, Vec<(u32, Tree)>),
    Leaf(Rc<Leaf>),
}

pub struct Lessons<'a> {
    pub system: ObjectSystem<'a>,
    pub scratch: Scratch,
    pub trees: Vec<(Subject, Tree)>,
    pub random: Rng,
    layout: Layout,
    concerns: Vec<Waiting>,
    instances: usize,
    heap: Heap,
    unvisited: Vec<State>,
}

pub fn value(state: &[u32], slot: u32) -> u32 {
    state.get(slot as usize).copied().unwrap_or(0)
}

pub fn after(state: &[u32], writes: &Writes) -> State {
    let mut next = state.to_vec();
    for (slot, value) in writes {
        next.resize(next.len().max(*slot as usize + 1), 0);
        next[*slot as usize] = *value;
    }
    next
}

/// A state as the kernel reads it, which notes the slots that are asked for.
struct Traced<'t> {
    registry: &'t mut Registry,
    state: &'t [u32],
    touched: &'t mut IndexSet<u32>,
}

impl Traced<'_> {
    fn contents(&mut self, cell: &Cell) -> &kernel::Contents {
        let slot = self.registry.slot(cell);
        self.touched.insert(slot);
        self.registry.contents(slot, value(self.state, slot))
    }
}

impl Tokens for Traced<'_> {
    fn kinds(&mut self, cell: &Cell, _: Option<&Value>) -> usize {
        self.contents(cell).0.len()
    }

    fn token(&self, cell: &Cell, _: Option<&Value>, index: usize) -> (Value, u64) {
        let slot = self.registry.slots.get_index_of(cell).expect("its kinds have been asked for") as u32 + 1;
        self.registry.contents(slot, value(self.state, slot)).0[index].clone()
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        self.contents(cell).count()
    }
}

impl Tree {
    fn find(&self, state: &[u32]) -> Option<&Rc<Leaf>> {
        match self {
            Self::Unknown => None,
            Self::Leaf(leaf) => Some(leaf),
            Self::Branch(slot, children) => {
                children[children.binary_search_by_key(&value(state, *slot), |own| own.0).ok()?].1.find(state)
            }
        }
    }

    /// Puts the leaf where the state leads, below tests of those slots that the way there has not tested.
    fn plant(&mut self, state: &[u32], mut slots: IndexSet<u32>, leaf: Rc<Leaf>) {
        let Self::Branch(slot, children) = self else {
            let test = |below, slot| Self::Branch(slot, vec![(value(state, slot), below)]);
            return *self = slots.into_iter().rfold(Self::Leaf(leaf), test);
        };
        let own = value(state, *slot);
        let at = children.binary_search_by_key(&own, |child| child.0).unwrap_or_else(|at| {
            children.insert(at, (own, Self::Unknown));
            at
        });
        slots.shift_remove(slot);
        children[at].1.plant(state, slots, leaf);
    }
}

impl<'a> Lessons<'a> {
    pub fn new(system: ObjectSystem<'a>, concerns: Vec<Waiting>) -> Self {
        Self {
            layout: Layout::new(system.slots(), &[]),
            system,
            scratch: Scratch::default(),
            trees: Vec::new(),
            random: Rng::with_seed(0),
            concerns,
            instances: 0,
            heap: Heap::default(),
            unvisited: vec![State::new()],
        }
    }

    /// Gives each instance that has been met since the last time its trees.
    fn catch_up(&mut self) {
        self.system.catch_up(&self.layout, &mut self.scratch);
        let registry = self.system.registry();
        let fresh = |known: &&crate::objects::system::Known| {
            registry.instances.get_index_of(&known.instance) >= Some(self.instances)
        };
        for known in self
            .scratch
            .instances
            .iter()
            .take_while(|_| self.instances < self.scratch.instances.len())
            .filter(fresh)
        {
            let groups = known.groups.iter().map(|(label, _)| Subject::Group(*label));
            let waiters =
                self.concerns.iter().map(|concern| Subject::Waiters(*concern, known.instance.clone()));
            self.trees.extend(groups.chain(waiters).map(|subject| (subject, Tree::Unknown)));
        }
        self.instances = self.scratch.instances.len();
    }

    fn exists(&self, instance: &Instance, state: &[u32], touched: &mut IndexSet<u32>) -> bool {
        instance.is_initial()
            || Traced { registry: &mut self.system.registry(), state, touched }
                .count(&instance.cell(PlaceId::EXISTS))
                > 0
    }

    fn waiters(
        &self,
        concern: Waiting,
        instance: &Instance,
        state: &[u32],
        touched: &mut IndexSet<u32>,
    ) -> Leaf {
        let waiters = self.exists(instance, state, touched).then(|| {
            concern.of(
                self.system.model,
                &mut Traced { registry: &mut self.system.registry(), state, touched },
                instance,
            )
        });
        Leaf { waiters: waiters.unwrap_or_default(), ..Leaf::default() }
    }

    /// The group's successors, packed, with their garbage.
    fn fire(&mut self, label: Label, instance: &Instance, state: &[u32]) -> Result<Vec<u64>, Blocked> {
        let fits =
            |(slot, own): &(usize, u32)| *own <= self.layout.fields.get(*slot).map_or(0, |field| field.mask);
        if let Some((slot, value)) = state.iter().copied().enumerate().find(|entry| !fits(entry)) {
            return Err(Blocked::Narrow { slot, value });
        }
        let (mut packed, mut successors) = (vec![0; self.layout.words], Vec::new());
        self.layout.pack(state.iter().copied(), &mut packed);
        let Scratch { cache, buffers, instances, .. } = &mut self.scratch;
        let known = &instances[instances.partition_point(|known| known.instance < *instance)];
        let (_, edges) =
            known.groups.iter().find(|(own, _)| *own == label).expect("each group has its instance");
        buffers.touched.clear();
        buffers.keeps_garbage = true;
        let mut walk = Walk::<true> { system: &self.system, cache, state: &packed, buffers };
        let start: SmallVec<[u64; 8]> = walk.start();
        walk.fire(*edges, &start, &mut successors).map(|()| successors)
    }

    fn steps(&mut self, label: Label, state: &[u32], touched: &mut IndexSet<u32>) -> Result<Leaf, Limit> {
        let instance = self.system.registry().groups[label as usize].0.clone();
        if !self.exists(&instance, state, touched) {
            return Ok(Leaf::default());
        }
        let was_bound_reached = self.system.reached_bound.swap(false, Relaxed);
        let packed = loop {
            match self.fire(label, &instance, state) {
                Err(Blocked::Narrow { slot, value }) => {
                    self.layout = self.layout.widened(&[(slot, value)], false)
                }
                Err(Blocked::Limit(limit)) => break Err(limit),
                Ok(packed) => break Ok(packed),
            }
            self.catch_up();
        };
        let (is_frontier, packed) = (self.system.reached_bound.fetch_or(was_bound_reached, Relaxed), packed?);
        touched.extend(
            self.scratch
                .buffers
                .touched
                .iter()
                .chain(self.system.signal.iter().filter(|_| !packed.is_empty())),
        );
        let (mut successors, mut basis) = (Vec::new(), Basis::new());
        for next in packed.chunks_exact(self.layout.words) {
            let values = touched
                .iter()
                .chain([&FAULT_SLOT])
                .map(|slot| (*slot, self.scratch.cache.field(*slot).get(next)));
            let mut writes = Writes::from_iter(values.filter(|(slot, own)| *own != value(state, *slot)));
            if self.system.model.makes_garbage {
                self.heap.collect(&self.system, state, &mut writes, touched, &mut basis);
            }
            successors.push(writes);
        }
        Ok(Leaf { successors, is_frontier, waiters: Vec::new(), basis })
    }

    fn learn(&mut self, tree: usize, state: &State) -> Result<(), Limit> {
        let mut touched = IndexSet::new();
        let leaf = Rc::new(match self.trees[tree].0.clone() {
            Subject::Group(label) => self.steps(label, state, &mut touched)?,
            Subject::Waiters(concern, instance) => self.waiters(concern, &instance, state, &mut touched),
        });
        touched.shift_remove(&FAULT_SLOT);
        self.unvisited.extend(leaf.successors.iter().map(|writes| after(state, writes)));
        self.trees[tree].1.plant(state, touched, leaf);
        Ok(())
    }

    /// A leaf that has found garbage is outdated once another slot has been seen to keep it.
    pub fn is_current(&self, leaf: &Leaf) -> bool {
        self.heap.upholds(&leaf.basis)
    }

    /// Says whether the state has taught something, and gives one of its successors.
    fn visit(&mut self, state: &State) -> Result<(bool, Option<State>), Limit> {
        let (mut has_taught, mut moves, mut tree) = (false, Vec::new(), 0);
        self.catch_up();
        while tree < self.trees.len() && value(state, FAULT_SLOT) == 0 {
            match self.trees[tree].1.find(state).filter(|leaf| self.is_current(leaf)) {
                Some(leaf) => moves.extend((!leaf.successors.is_empty()).then(|| leaf.clone())),
                None => has_taught = self.learn(tree, state).map(|()| true)?,
            }
            tree += 1;
        }
        let writes = self.random.choice(&moves).and_then(|leaf| self.random.choice(&leaf.successors));
        Ok((has_taught, writes.map(|writes| after(state, writes))))
    }

    /// Visits the states that new leaves lead to, and so on, and says whether any has taught something.
    fn follow_up(&mut self, budget: &Budget) -> Result<bool, Limit> {
        let mut has_learned = false;
        for visits in 0u64.. {
            budget.poll().and_then(|()| if visits % 256 == 255 { budget.afford(0) } else { Ok(()) })?;
            let (mut next, mut idle) = (self.unvisited.pop(), 0);
            if next.is_none() {
                break;
            }
            while let Some(state) = next.filter(|_| idle < IDLE_STEPS && budget.poll().is_ok()) {
                let (has_taught, further) = self.visit(&state)?;
                (next, idle) = (further, if has_taught { 0 } else { idle + 1 });
                has_learned |= has_taught;
            }
        }
        Ok(has_learned)
    }

    pub fn study_from(&mut self, state: State, budget: &Budget) -> Result<bool, Limit> {
        self.unvisited.push(state);
        self.follow_up(budget)
    }

    /// Ends with each instance that a leaf creates having its trees.
    pub fn study(&mut self, budget: &Budget) -> Result<(), Limit> {
        self.follow_up(budget).map(|_| self.catch_up())
    }
}
