//! The state of a running model. Instances are numbered as they are created, and garbage is collected now
//! and then rather than at each step; neither can be seen from inside the model.

use std::ops::ControlFlow;

use colloquy_model::kernel::{
    Cell, Contents, Effect, Firing, Instance, Marking, Model, Names, PlaceId, PlaceKind, Step, Tokens,
    TransitionId, Value, find_steps, garbage,
};
use rustc_hash::FxHashMap;

use crate::stock::Stock;
use crate::{Set, Time};

pub struct World<'a> {
    pub model: &'a Model,
    pub names: Names<'a>,
    /// `None` if delays are not to be kept.
    pub now: Option<Time>,
    cells: FxHashMap<Cell, Stock>,
    pub(crate) instances: Set<Instance>,
    created: u64,
    /// The number of instances at which garbage is next collected.
    collect_at: usize,
}

/// Tokens of one cell: all of them, or those with a key.
pub(crate) type Watched = (Cell, Option<Value>);

/// One search for steps, with a record of what it depended on.
pub(crate) struct Attempt<'w, 'a> {
    world: &'w World<'a>,
    random: Option<&'w mut fastrand::Rng>,
    created: u64,
    /// Each with whether there were no such tokens.
    pub seen: Vec<(Watched, bool)>,
    /// The earliest time at which a delay that was not over will be.
    pub due: Option<Time>,
}

impl<'a> World<'a> {
    pub fn new(model: &'a Model, initial: &Marking) -> Self {
        let (names, instances) = (Names::new(model, initial), initial.instances().cloned().collect());
        let mut world = Self {
            model,
            names,
            now: Some(0),
            cells: FxHashMap::default(),
            instances,
            created: 0,
            collect_at: 0,
        };
        for (cell, contents) in &initial.cells {
            contents.0.iter().for_each(|(token, copies)| world.put(cell, token, *copies));
        }
        world
    }

    pub(crate) fn attempt<'w>(&'w self, random: Option<&'w mut fastrand::Rng>) -> Attempt<'w, 'a> {
        Attempt { world: self, random, created: self.created, seen: Vec::new(), due: None }
    }

    /// The first step of this transition that is wanted, with its binding.
    pub fn find(
        &self,
        instance: &Instance,
        transition: TransitionId,
        mut wanted: impl FnMut(&Step) -> bool,
    ) -> Option<Step> {
        let firing = Firing::of_transition(self.model, transition, instance).recording();
        self.instances.contains(instance).then(|| self.attempt(None).first(firing, &mut wanted))?
    }

    pub(crate) fn kinds(&self, (cell, key): &Watched) -> usize {
        self.cells.get(cell).map_or(0, |stock| stock.kinds(key.as_ref()))
    }

    pub fn contents(&self, cell: &Cell) -> Contents {
        self.cells.get(cell).map(Stock::contents).unwrap_or_default()
    }

    /// The one token of a variable or a fixed value.
    pub fn value(&self, cell: &Cell) -> Option<Value> {
        self.cells.get(cell)?.tokens().next().cloned()
    }

    pub fn marking(&mut self) -> Marking {
        self.collect();
        let marked = self.cells.iter().filter(|(_, stock)| stock.count() > 0);
        Marking { cells: marked.map(|(cell, stock)| (cell.clone(), stock.contents())).collect(), fault: None }
    }

    fn put(&mut self, cell: &Cell, token: &Value, times: u64) {
        let kind = self.model[cell.place].kind;
        let arrival = self.now.filter(|_| matches!(kind, PlaceKind::Control { timed: true, .. }));
        self.cells.entry(cell.clone()).or_insert_with(|| Stock::new(kind)).put(token, times, arrival);
    }

    /// Carries out a step, and tells `changed` of each token that comes or goes.
    pub fn apply(&mut self, step: &Step, mut changed: impl FnMut(&Cell, &Value)) {
        let mut ended = Vec::new();
        for instance in step.created() {
            self.created = self.created.max(instance.number());
            self.instances.insert(instance.clone());
            self.names.introduce(instance);
        }
        for effect in &step.effects {
            match effect {
                Effect::Put(cell, token, times) => {
                    self.put(cell, token, (*times).into());
                    changed(cell, token);
                }
                Effect::Take(cell, token, times) => {
                    self.cells
                        .get_mut(cell)
                        .expect("only what is there is taken")
                        .take(token, (*times).into());
                    ended.extend((cell.place == PlaceId::EXISTS).then(|| cell.owner.clone()));
                    changed(cell, token);
                }
                Effect::Clear(cell) => self
                    .clear(cell, &mut ended)
                    .iter()
                    .flat_map(Stock::tokens)
                    .for_each(|token| changed(cell, token)),
            }
        }
        self.remove(ended);
        if self.instances.len() >= self.collect_at {
            self.collect();
        }
    }

    /// A call that nobody waits for any more is `ended`.
    fn clear(&mut self, cell: &Cell, ended: &mut Vec<Instance>) -> Option<Stock> {
        let stock = self.cells.remove(cell)?;
        for token in stock.tokens().filter(|_| self.model[cell.place].kind == PlaceKind::Calling) {
            token.key().for_each_ref(&mut |callee| ended.push(callee.clone()));
        }
        Some(stock)
    }

    fn remove(&mut self, mut ended: Vec<Instance>) {
        while let Some(instance) = ended.pop() {
            self.instances.swap_remove(&instance);
            self.names.forget(&instance);
            for place in self.model[instance.net()].places.iter().chain(&[PlaceId::EXISTS, PlaceId::RESULT]) {
                self.clear(&instance.cell(*place), &mut ended);
            }
        }
    }

    fn collect(&mut self) {
        if self.model.makes_garbage {
            let marked = self.cells.iter().filter(|(_, stock)| stock.count() > 0);
            self.remove(
                garbage(self.model, marked.map(|(cell, stock)| (cell, stock.tokens()))).into_iter().collect(),
            );
        }
        self.collect_at = 2 * self.instances.len() + 1000;
    }
}

impl Attempt<'_, '_> {
    pub fn first(&mut self, firing: Firing, wanted: &mut dyn FnMut(&Step) -> bool) -> Option<Step> {
        let mut found = None;
        find_steps(self.world.model, self, firing, &mut |step| {
            found = Some(step).filter(&mut *wanted);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}

impl Tokens for Attempt<'_, '_> {
    fn kinds(&mut self, cell: &Cell, key: Option<&Value>) -> usize {
        let watched = (cell.clone(), key.cloned());
        let kinds = self.world.kinds(&watched);
        self.seen
            .extend((self.world.model[cell.place].kind != PlaceKind::Fixed).then_some((watched, kinds == 0)));
        kinds
    }

    fn token(&self, cell: &Cell, key: Option<&Value>, index: usize) -> (Value, u64) {
        self.world.cells[cell].token(key, index)
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        if self.kinds(cell, None) == 0 { 0 } else { self.world.cells[cell].count() }
    }

    fn first_of(&mut self, alternatives: usize) -> usize {
        self.random.as_mut().map_or(0, |random| random.u64(..alternatives as u64) as usize)
    }

    fn unused(&mut self, offered: &Instance) -> Option<Instance> {
        self.created += 1;
        Some(offered.renumbered(self.created))
    }

    fn has_waited(&mut self, cell: &Cell, token: &Value, delay: i64) -> bool {
        let Some((now, arrival)) = self.world.now.zip(self.world.cells[cell].arrival(token)) else {
            return true;
        };
        let due = arrival.saturating_add(delay);
        if due > now {
            self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        }
        due <= now
    }
}
