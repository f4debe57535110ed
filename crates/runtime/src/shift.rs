//! One thread's access to the world: locking objects, changing their cells, and waking those who sleep on them.
//!
//! A step locks each object as it meets it, and changes nothing until it has them all. It never waits for a lock: it
//! lets go of everything and is tried again later. So steps are atomic, and threads cannot deadlock.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Instant;

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{Fault, Instance, NetId, Spares, Value};
use rustc_hash::FxHashMap;
use spin::mutex::SpinMutexGuard;

use crate::host::Request;
use crate::object::{Address, CellId, Layout, Object, Watched, bit};
use crate::stock::{Stock, is_timed};
use crate::world::World;
use crate::{Settings, Time};

pub enum Task {
    Turn(Address),
    /// Lets in those who wait for these tokens, one by one, for as long as there are some.
    Crowd(Box<(Address, Watched)>),
}

/// The step needs an object that another thread has, or an address when none is free.
pub struct Conflict;

#[derive(Clone, Copy)]
pub enum Clock {
    /// Any delay may have passed.
    Ignored,
    At(Time),
    /// It showed this time at that instant.
    Real(Time, Instant),
}

/// What one thread keeps between rounds.
#[derive(Default)]
pub struct Worker {
    /// Whether other threads are at work. Only then must it change shared counters and flags atomically.
    pub has_company: bool,
    pub ready: VecDeque<Task>,
    /// Actors that are filling a mailbox faster than it is read.
    pub ahead: VecDeque<Task>,
    /// Counts turns, however short the rounds are. Whenever it wraps, one of those ahead has a turn.
    pub beat: u8,
    pub free: Vec<Address>,
    pub lacks_addresses: bool,
    pub random: fastrand::Rng,
    pub alarms: Vec<(Time, Address)>,
    pub dirty: Vec<Address>,
    /// Each with its place among those of all threads.
    pub notes: Vec<(u64, Value, Span)>,
    pub faults: Vec<(Instance, Fault)>,
    pub requests: Vec<Request>,
    /// When each message that is on its way arrives.
    pub in_flight: FxHashMap<Value, VecDeque<Time>>,
    pub steps: u64,
    pub fused_steps: u64,
    pub attempts: u64,
    /// Objects and sleepers that have been added since garbage was last collected.
    pub litter: usize,
    pub spares: Spares,
}

pub struct Shift<'r> {
    pub world: &'r World<'r>,
    pub settings: &'r Settings,
    pub worker: &'r mut Worker,
    pub clock: Clock,
    pub stamps: &'r AtomicU64,
    /// In a turn, the first is its actor.
    pub held: Vec<(Address, SpinMutexGuard<'r, Object>)>,
    /// Whose turn it is.
    pub actor: Option<Address>,
    /// Taken from the free ones by the step in hand.
    pub reserved: Vec<Address>,
    pub now: Option<Time>,
}

/// A position in `Shift::held`.
pub type Handle = usize;

impl Clock {
    pub fn read(self) -> Time {
        match self {
            Self::Ignored => 0,
            Self::At(time) => time,
            Self::Real(time, then) => time + then.elapsed().as_nanos() as Time,
        }
    }
}

impl Worker {
    /// Notes whether an actor has a turn coming, and says whether it had.
    #[inline]
    pub fn mark(&self, world: &World, actor: Address, is_queued: bool) -> bool {
        let flag = &world.slots[actor as usize].is_queued;
        if self.has_company {
            return flag.swap(is_queued, AcqRel);
        }
        let was_queued = flag.load(Relaxed);
        flag.store(is_queued, Relaxed);
        was_queued
    }

    pub fn wake(&mut self, world: &World, actor: Address) {
        if !self.mark(world, actor, true) {
            self.ready.push_back(Task::Turn(actor));
        }
    }
}

impl<'r> Shift<'r> {
    /// The same throughout a turn.
    pub fn now(&mut self) -> Time {
        *self.now.get_or_insert_with(|| self.clock.read())
    }

    #[inline]
    pub fn handle(&self, at: Address) -> Option<Handle> {
        self.held.iter().position(|(own, _)| *own == at)
    }

    #[inline(always)]
    pub fn hold(&mut self, at: Address) -> Result<Handle, Conflict> {
        if let Some(handle) = self.handle(at) {
            return Ok(handle);
        }
        let guard = self.world.slots[at as usize].object.try_lock().ok_or(Conflict)?;
        self.held.push((at, guard));
        Ok(self.held.len() - 1)
    }

    #[inline]
    pub fn object(&mut self, handle: Handle) -> &mut Object {
        &mut self.held[handle].1
    }

    #[inline]
    pub fn layout(&self, handle: Handle) -> &'r Layout {
        &self.world.layouts[self.held[handle].1.net().index()]
    }

    /// The number of a new instance. `earlier` counts those of its net that the step has created before it.
    pub fn reserve(&mut self, net: NetId, earlier: usize) -> Result<u64, Conflict> {
        self.worker.lacks_addresses |= self.worker.free.is_empty();
        let (at, serials) = (self.worker.free.pop().ok_or(Conflict)?, &self.world.serials[net.index()]);
        self.reserved.push(at);
        let before = if self.settings.is_serial() {
            serials.load(Relaxed) + earlier as u64
        } else if self.worker.has_company {
            serials.fetch_add(1, Relaxed)
        } else {
            let before = serials.load(Relaxed);
            serials.store(before + 1, Relaxed);
            before
        };
        Ok((before + 1) << Instance::ADDRESS_BITS | u64::from(at))
    }

    /// Keeps the address of a new object, and has it scheduled.
    pub fn welcome(&mut self, handle: Handle) {
        let (at, net) = (self.held[handle].0, self.held[handle].1.net());
        self.reserved.retain(|reserved| *reserved != at);
        self.worker.litter += 1;
        let is_led = self.world.model[net].is_method || self.held[handle].1.actor.leader.is_some();
        if !is_led && !self.world.model[net].transitions.is_empty() {
            self.worker.wake(self.world, at);
        }
    }

    /// Gives back the addresses that no step has come to use.
    #[inline]
    pub fn unreserve(&mut self) {
        while let Some(at) = self.reserved.pop() {
            if let Some(handle) = self.handle(at) {
                *self.object(handle) = Object::default();
            }
            self.worker.free.push(at);
        }
    }

    #[inline]
    pub fn touch(&mut self, handle: Handle) {
        let (at, object) = &mut self.held[handle];
        if self.settings.is_journaled && !std::mem::replace(&mut object.is_dirty, true) {
            self.worker.dirty.push(*at);
        }
    }

    pub fn report(&mut self, note: Value, span: Span) {
        self.worker.notes.push((self.stamps.fetch_add(1, Relaxed), note, span));
    }

    /// Wakes those who have looked at a token that comes or goes.
    #[inline(always)]
    fn changed(&mut self, handle: Handle, cell: CellId, token: &Value) {
        self.touch(handle);
        let object = &mut *self.held[handle].1;
        if object.regular.1 & bit(cell) != 0 && self.actor != Some(object.regular.0) {
            object.regular.1 = 0;
            self.worker.wake(self.world, object.regular.0);
        }
        if object.sleepers.is_some() {
            self.stir(handle, cell, token);
        }
    }

    fn stir(&mut self, handle: Handle, cell: CellId, token: &Value) {
        let (at, object) = &mut self.held[handle];
        let Some(all) = &mut object.sleepers else { return };
        for watched in [(cell, None), (cell, Some(token.key().clone()))] {
            let Some(sleepers) = all.get_mut(&watched) else { continue };
            let others = sleepers.watchers.drain(..).filter(|(actor, _)| self.actor != Some(*actor));
            others.for_each(|(actor, _)| self.worker.wake(self.world, actor));
            if sleepers.crowd.is_empty() {
                all.remove(&watched);
            } else if !std::mem::replace(&mut sleepers.is_called, true) {
                self.worker.ready.push_back(Task::Crowd((*at, watched).into()));
            }
        }
    }

    #[inline(always)]
    pub fn put(&mut self, handle: Handle, cell: CellId, token: Value, times: u64) {
        let kind = self.layout(handle).places[cell].1;
        let arrival = if is_timed(kind) { self.now() } else { 0 };
        self.changed(handle, cell, &token);
        self.object(handle).cells[cell].put(kind, token, times, arrival);
    }

    pub fn take(&mut self, handle: Handle, cell: CellId, token: &Value, times: u64) {
        self.changed(handle, cell, token);
        self.object(handle).cells[cell].take(token, times);
    }

    /// As `clear` and then `put`, for a cell that is not timed.
    #[inline(always)]
    pub fn replace(&mut self, handle: Handle, cell: CellId, token: Value) {
        self.changed(handle, cell, &token);
        if let Stock::One(slot, _) = &mut self.object(handle).cells[cell] {
            let old = std::mem::replace(slot, token);
            self.changed(handle, cell, &old);
            self.worker.spares.recycle(old);
        } else {
            self.clear(handle, cell);
            self.put(handle, cell, token, 1);
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, handle: Handle, cell: CellId) {
        match std::mem::take(&mut self.object(handle).cells[cell]) {
            Stock::One(token, _) => {
                self.changed(handle, cell, &token);
                self.worker.spares.recycle(token);
            }
            several => self.changed_all(handle, cell, several),
        }
    }

    #[inline(never)]
    fn changed_all(&mut self, handle: Handle, cell: CellId, stock: Stock) {
        stock.runs().for_each(|(token, _)| self.changed(handle, cell, token));
    }

    /// Has the actor woken when one of the cells of a held object changes. Whether that was possible without keys.
    #[inline]
    pub fn watch_all(&mut self, handle: Handle, bits: u64) -> bool {
        let (actor, regular) = (self.held[0].0, &mut self.held[handle].1.regular);
        let is_free = regular.1 == 0 || regular.0 == actor;
        if is_free {
            *regular = (actor, bits);
        }
        is_free
    }

    pub fn watch(&mut self, handle: Handle, watched: Watched) {
        let (actor, sleep) = (self.held[0].0, self.held[0].1.actor.sleeps);
        let object = self.object(handle);
        let is_empty = object.cells[watched.0].token(watched.1.as_ref(), 0).is_none();
        let sleepers = object.sleepers.get_or_insert_default().entry(watched).or_default();
        let is_new = if is_empty { &mut sleepers.crowd } else { &mut sleepers.watchers }
            .insert(actor, sleep)
            .is_none();
        self.worker.litter += usize::from(is_new);
    }

    /// To be called before the watches of this sleep are set.
    #[inline]
    pub fn fall_asleep(&mut self, due: Option<Time>) {
        let (at, object) = &mut self.held[0];
        let actor = &mut object.actor;
        (actor.due, actor.neglect, actor.sleeps) = (due, 0, actor.sleeps.wrapping_add(1));
        if let Some(due) = due.filter(|due| actor.alarm.is_none_or(|alarm| *due < alarm)) {
            actor.alarm = Some(due);
            self.worker.alarms.push((due, *at));
        }
    }
}
