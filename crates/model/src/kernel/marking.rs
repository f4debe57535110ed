//! The state of a model, stored plainly.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::{
    Cell, Effect, Fault, Firing, Foundation, Instance, Model, PlaceId, PlaceKind, Selector, Step, Tokens,
    TransitionId, Value, find_steps, found,
};

/// The tokens in a cell, each with its number of copies: ascending in a bag, oldest first in a queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Contents(pub Vec<(Value, u64)>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Marking {
    /// None is empty.
    pub cells: BTreeMap<Cell, Contents>,
    /// A step went wrong here. Nothing follows such a state.
    pub fault: Option<Fault>,
}

impl Contents {
    pub fn count(&self) -> u64 {
        self.0.iter().map(|(_, copies)| copies).sum()
    }

    pub fn renamed(&self, kind: PlaceKind, rename: &impl Fn(&Instance) -> Instance) -> Self {
        let mut tokens: Vec<_> =
            self.0.iter().map(|(token, copies)| (token.renamed(rename), *copies)).collect();
        if kind != PlaceKind::Queue {
            tokens.sort();
        }
        Self(tokens)
    }

    /// Each copy on its own.
    pub fn listed(&self, key: Option<&Value>) -> Value {
        let copies = |(token, copies): &(Value, u64)| std::iter::repeat_n(token.clone(), *copies as usize);
        Value::List(
            self.0
                .iter()
                .filter(|(token, _)| key.is_none_or(|key| key == token.key()))
                .flat_map(copies)
                .collect(),
        )
    }

    pub fn put(&mut self, kind: PlaceKind, token: &Value, times: u32) {
        let position = match self.0.last() {
            Some((last, _)) if kind == PlaceKind::Queue && last == token => Ok(self.0.len() - 1),
            _ if kind == PlaceKind::Queue => Err(self.0.len()),
            _ => self.0.binary_search_by(|(other, _)| other.cmp(token)),
        };
        match position {
            Ok(at) => self.0[at].1 += u64::from(times),
            Err(at) => self.0.insert(at, (token.clone(), times.into())),
        }
    }

    /// Removes the first copies of a token that is there.
    pub fn take(&mut self, token: &Value, times: u32) {
        let at = self.0.iter().position(|(other, _)| other == token).expect("only what is there is taken");
        self.0[at].1 -= u64::from(times);
        if self.0[at].1 == 0 {
            self.0.remove(at);
        }
    }
}

impl Tokens for &Marking {
    fn kinds(&mut self, cell: &Cell, _: Option<&Value>) -> usize {
        self.cells.get(cell).map_or(0, |contents| contents.0.len())
    }

    fn token(&self, cell: &Cell, _: Option<&Value>, index: usize) -> (Value, u64) {
        self.cells[cell].0[index].clone()
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        self.cells.get(cell).map_or(0, Contents::count)
    }
}

impl Foundation for Marking {
    fn apply(&mut self, model: &Model, effect: Effect) {
        self.change(model, &effect);
    }

    fn copies(&mut self, cell: &Cell, key: Option<&Value>) -> Vec<Value> {
        self.cells.get(cell).map_or(Vec::new(), |contents| contents.listed(key).parts().to_vec())
    }
}

impl Marking {
    pub fn initial(model: &Model) -> Result<Self, Fault> {
        let mut marking = Self::default();
        found(model, &mut marking).map(|()| marking)
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.cells.keys().filter(|cell| cell.place == PlaceId::EXISTS).map(|cell| &cell.owner)
    }

    pub fn renamed(&self, model: &Model, rename: &impl Fn(&Instance) -> Instance) -> Self {
        let renamed = |(cell, contents): (&Cell, &Contents)| {
            (cell.owner.renamed(rename).cell(cell.place), contents.renamed(model[cell.place].kind, rename))
        };
        Self { cells: self.cells.iter().map(renamed).collect(), fault: self.fault.clone() }
    }

    /// The one token of a variable or a fixed value.
    pub fn value(&self, cell: &Cell) -> Option<&Value> {
        self.cells.get(cell).map(|contents| &contents.0[0].0)
    }

    pub fn answers(&self, model: &Model, instance: &Instance, port: Selector) -> Vec<Value> {
        super::answers(model, &mut &*self, instance, port)
    }

    /// The steps of one transition of one instance, with their bindings.
    pub fn steps_of(&self, model: &Model, instance: &Instance, transition: TransitionId) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.fault.is_none() {
            find_steps(
                model,
                &mut &*self,
                Firing::of_transition(model, transition, instance).recording(),
                &mut |step| {
                    steps.push(step);
                    ControlFlow::Continue(())
                },
            );
        }
        steps
    }

    pub fn steps(&self, model: &Model) -> Vec<(Instance, TransitionId, Step)> {
        let mut steps = Vec::new();
        for instance in self.instances() {
            for &transition in &model[instance.net()].transitions {
                let found = self.steps_of(model, instance, transition).into_iter();
                steps.extend(found.map(|step| (instance.clone(), transition, step)));
            }
        }
        steps
    }

    pub fn after(&self, model: &Model, step: &Step) -> Self {
        let mut next = Self { cells: self.cells.clone(), fault: step.outcome.clone().err() };
        if let Some(signal) = model.signal {
            next.cells.remove(&model.root().cell(signal));
        }
        step.effects.iter().for_each(|effect| next.change(model, effect));
        let tokens =
            next.cells.iter().map(|(cell, contents)| (cell, contents.0.iter().map(|(token, _)| token)));
        let garbage = garbage(model, tokens);
        next.cells.retain(|cell, _| !garbage.contains(&cell.owner));
        next
    }

    fn change(&mut self, model: &Model, effect: &Effect) {
        let (Effect::Take(cell, ..) | Effect::Clear(cell) | Effect::Put(cell, ..)) = effect;
        let contents = self.cells.entry(cell.clone()).or_default();
        match effect {
            Effect::Take(_, token, times) => contents.take(token, *times),
            Effect::Clear(_) => contents.0.clear(),
            Effect::Put(_, token, times) => contents.put(model[cell.place].kind, token, *times),
        }
        if contents.0.is_empty() {
            self.cells.remove(cell);
        }
    }
}

impl Model {
    /// Whether a token in this cell keeps its instance in existence: initial objects stay, and so do
    /// those that can still act. A call lasts only as long as its caller waits for it.
    pub fn is_anchor(&self, cell: &Cell) -> bool {
        let acts = cell.place != PlaceId::EXISTS && !self[cell.place].kind.is_data();
        cell.owner.is_initial() || acts && !self[cell.owner.net()].is_method
    }
}

/// The instances that can never matter again, given the cells that hold tokens.
pub fn garbage<'a, T: Iterator<Item = &'a Value>>(
    model: &Model,
    cells: impl Iterator<Item = (&'a Cell, T)>,
) -> BTreeSet<Instance> {
    let (mut unreached, mut reached) = (BTreeMap::<&Instance, Vec<Instance>>::new(), Vec::new());
    for (cell, tokens) in cells {
        let refers_to = unreached.entry(&cell.owner).or_default();
        tokens.for_each(|token| token.for_each_ref(&mut |target| refers_to.push(target.clone())));
        reached.extend(model.is_anchor(cell).then(|| cell.owner.clone()));
    }
    while let Some(instance) = reached.pop() {
        reached.extend(unreached.remove(&instance).into_iter().flatten());
    }
    unreached.into_keys().cloned().collect()
}
