//! The state of a running model. Each object has a lock of its own. Garbage is collected now and then rather than
//! at each step, which cannot be seen from inside the model.

use std::sync::atomic::{AtomicBool, AtomicU64};

use colloquy_model::kernel::{
    Cell, Contents, Effect, Fault, Foundation, Instance, Marking, Model, Names, NetId, PlaceId, Tokens,
    Value, found,
};
use spin::mutex::{SpinMutex, SpinMutexGuard};

use crate::object::{Address, Layout, Object, Tally, address};
use crate::stock::Stock;

#[derive(Default)]
pub(crate) struct Slot {
    /// No step waits for it, so to unlock it is a plain store, with nobody to wake.
    pub object: SpinMutex<Object>,
    /// Whether it has a turn coming.
    pub is_queued: AtomicBool,
}

pub struct World<'a> {
    pub model: &'a Model,
    pub names: Names<'a>,
    pub(crate) layouts: Vec<Layout>,
    pub(crate) slots: Vec<Slot>,
    /// By net, how many instances have been numbered.
    pub(crate) serials: Vec<AtomicU64>,
}

impl Slot {
    pub fn lock(&self) -> SpinMutexGuard<'_, Object> {
        self.object.lock()
    }

    pub fn own(&mut self) -> &mut Object {
        self.object.get_mut()
    }
}

impl<'a> World<'a> {
    pub(crate) fn empty(model: &'a Model) -> Self {
        let layouts = (0..model.nets.len()).map(|net| Layout::of(model, NetId::new(net))).collect();
        Self { model, names: Names::plain(model), layouts, slots: Vec::new(), serials: Vec::new() }
    }

    /// The system as it starts.
    pub fn new(model: &'a Model) -> Result<Self, Fault> {
        let mut world = Self::empty(model);
        found(model, &mut world)?;
        world.name_all();
        Ok(world)
    }

    pub(crate) fn name_all(&mut self) {
        let initial: Vec<Instance> = self.instances().filter(Instance::is_initial).collect();
        self.names = Names::of(self.model, &initial, &|cell| self.value(cell));
        self.serials =
            (0..self.layouts.len()).map(|net| self.names.introduced(NetId::new(net)).into()).collect();
    }

    pub(crate) fn object(&mut self, at: Address) -> &mut Object {
        self.slots[at as usize].own()
    }

    /// Garbage may be among them.
    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        let existing = |slot: &Slot| {
            let object = slot.lock();
            object.instance().filter(|_| !object.cells[Layout::EXISTS].is_empty()).cloned()
        };
        self.slots.iter().filter_map(existing)
    }

    fn look<T>(&self, cell: &Cell, at: impl FnOnce(&Stock) -> T) -> T {
        let object = self.slots.get(address(&cell.owner) as usize).map(Slot::lock);
        let object = object.as_ref().filter(|object| object.instance() == Some(&cell.owner));
        let found = object.zip(self.layouts[cell.owner.net().index()].cell(cell.place));
        at(found.map_or(&Stock::Empty, |(object, cell)| &object.cells[cell]))
    }

    pub fn contents(&self, cell: &Cell) -> Contents {
        self.look(cell, Stock::contents)
    }

    /// The one token of a variable or a fixed value.
    pub fn value(&self, cell: &Cell) -> Option<Value> {
        self.look(cell, |stock| stock.first().cloned())
    }

    pub fn tally(&self, agent: &Instance) -> Tally {
        self.slots[address(agent) as usize].lock().tally
    }

    /// Whether it has been stopped from outside.
    pub fn is_halted(&self, actor: &Instance) -> bool {
        self.slots[address(actor) as usize].lock().actor.is_halted
    }

    pub fn is_held_back(&self, actor: &Instance) -> bool {
        let leader = self.slots[address(actor) as usize].lock().actor.leader;
        self.slots[leader.unwrap_or(address(actor)) as usize].lock().actor.is_held_back
    }

    /// The marked cells of the places that are wanted.
    pub fn cells(&self, wanted: impl Fn(PlaceId) -> bool, mut visit: impl FnMut(Cell, Contents)) {
        let wanted: Vec<bool> =
            (0..self.model.places.len()).map(|place| wanted(PlaceId::new(place))).collect();
        for instance in self.instances() {
            let object = self.slots[address(&instance) as usize].lock();
            for ((place, _), stock) in self.layouts[instance.net().index()].places.iter().zip(&object.cells) {
                if wanted[place.index()] && !stock.is_empty() {
                    visit(instance.cell(*place), stock.contents());
                }
            }
        }
    }

    pub fn marking(&self) -> Marking {
        let mut marking = Marking::default();
        self.cells(|_| true, |cell, contents| _ = marking.cells.insert(cell, contents));
        marking
    }

    /// By address, whether the object can still matter. The `pinned` do.
    pub(crate) fn reachable(&mut self, pinned: impl Iterator<Item = Instance>) -> Vec<bool> {
        let (model, layouts) = (self.model, &self.layouts);
        let is_anchor = |object: &Object| {
            object.instance().is_some_and(|own| {
                own.is_initial()
                    || !model[own.net()].is_method && object.has_control(&layouts[own.net().index()])
            })
        };
        let anchors =
            self.slots.iter_mut().zip(0..).filter_map(|(slot, at)| is_anchor(slot.own()).then_some(at));
        let mut open: Vec<Address> = anchors.chain(pinned.map(|instance| address(&instance))).collect();
        let mut reached = vec![false; self.slots.len()];
        while let Some(at) = open.pop() {
            if std::mem::replace(&mut reached[at as usize], true) {
                continue;
            }
            let object = self.slots[at as usize].own();
            let tokens = object.cells.iter().flat_map(Stock::runs).map(|(token, _)| token);
            for value in tokens.chain(object.actor.calling.iter().flat_map(|calling| calling.values())) {
                value
                    .for_each_ref(&mut |target| open.extend((!target.is_initial()).then(|| address(target))));
            }
        }
        reached
    }
}

impl Foundation for World<'_> {
    fn apply(&mut self, _: &Model, effect: Effect) {
        let (Effect::Take(cell, ..) | Effect::Clear(cell) | Effect::Put(cell, ..)) = &effect;
        let (layout, at) = (&self.layouts[cell.owner.net().index()], address(&cell.owner) as usize);
        if at == self.slots.len() {
            self.slots
                .push(Slot { object: Object::new(cell.owner.clone(), layout).into(), ..Slot::default() });
        }
        let cell = layout.cell(cell.place).expect("a net lists its places");
        let stock = &mut self.slots[at].own().cells[cell];
        match effect {
            Effect::Take(_, token, times) => stock.take(&token, times.into()),
            Effect::Clear(_) => *stock = Stock::Empty,
            Effect::Put(_, token, times) => stock.put(layout.places[cell].1, token, times.into(), 0),
        }
    }

    fn copies(&mut self, cell: &Cell, key: Option<&Value>) -> Vec<Value> {
        self.look(cell, |stock| {
            let runs = (0..).map_while(|position| stock.token(key, position));
            runs.flat_map(|(token, copies)| std::iter::repeat_n(token, copies as usize)).cloned().collect()
        })
    }
}

/// For questions about a run that stands still.
impl Tokens for &World<'_> {
    fn kinds(&mut self, cell: &Cell, key: Option<&Value>) -> usize {
        self.look(cell, |stock| stock.kinds(key))
    }

    fn token(&self, cell: &Cell, key: Option<&Value>, index: usize) -> (Value, u64) {
        let found =
            self.look(cell, |stock| stock.token(key, index).map(|(token, copies)| (token.clone(), copies)));
        found.expect("the position is below `kinds`")
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        self.look(cell, Stock::count)
    }
}

/// Freeing a large world takes a while, and nobody needs to wait for that.
impl Drop for World<'_> {
    fn drop(&mut self) {
        if self.slots.len() > 100_000 {
            let slots = std::mem::take(&mut self.slots);
            let _or_else_it_is_freed_here = std::thread::Builder::new().spawn(move || drop(slots));
        }
    }
}
