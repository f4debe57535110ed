//! An actor's turn. It takes some steps, or finds that it has none and sleeps on the tokens that it has looked at.
//!
//! Those that found no token sleep as one crowd, which is let in member by member only while such a token is there.
//! So freeing a lock does not wake all who want it.

use colloquy_model::kernel::{Firing, Instance, Step, TransitionId};

use crate::fused::Recipes;
use crate::host::{Calling, Request};
use crate::object::{Address, Watched, bit};
use crate::plain::{Found, Obstacles};
use crate::shift::{Conflict, Shift, Task};
use crate::world::World;
use crate::{Pace, Time};

/// A sender with more messages than this waiting lets others go first.
pub const LEAD: u32 = 2;

/// After so many turns of its calls alone, an actor's own transitions get one.
const PATIENCE: u16 = 32;

/// A step that is about to be carried out, or that has gone wrong.
pub struct Fired<'s> {
    pub world: &'s World<'s>,
    pub instance: &'s Instance,
    /// `None` if the step comes from outside.
    pub transition: Option<TransitionId>,
    pub step: &'s Step,
    pub now: Time,
}

pub type Observer<'o, 'f> = Option<&'o mut (dyn FnMut(Fired) + 'f)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Asleep,
    /// It may have further steps.
    Busy {
        has_neglected: bool,
        is_ahead: bool,
    },
}

enum Tried {
    Moved {
        is_ahead: bool,
    },
    Disabled,
    /// It waits for the host, or has gone wrong.
    Suspended,
}

impl Shift<'_> {
    /// Whether it came to no conflict.
    pub fn serve(&mut self, task: Task, recipes: &mut Recipes, observer: &mut Observer) -> bool {
        let outcome = match &task {
            Task::Turn(actor) => {
                self.worker.mark(self.world, *actor, false);
                Ok(Some(*actor))
            }
            Task::Crowd(crowd) => self.next_in(crowd.0, &crowd.1),
        };
        self.held.clear();
        let is_settled = match outcome {
            Ok(Some(actor)) => self.give_turn(actor, recipes, observer),
            Ok(None) => return true,
            Err(Conflict) => false,
        };
        self.worker.ready.extend(matches!(task, Task::Crowd(_)).then_some(task));
        is_settled
    }

    fn next_in(&mut self, at: Address, watched: &Watched) -> Result<Option<Address>, Conflict> {
        let handle = self.hold(at)?;
        let object = &mut *self.held[handle].1;
        let Some(sleepers) = object.sleepers.as_mut().and_then(|all| all.get_mut(watched)) else {
            return Ok(None);
        };
        sleepers.is_called =
            !sleepers.crowd.is_empty() && object.cells[watched.0].token(watched.1.as_ref(), 0).is_some();
        let position =
            sleepers.is_called.then(|| self.worker.random.u64(..sleepers.crowd.len() as u64) as usize);
        Ok(position.and_then(|at| sleepers.crowd.swap_remove_index(at)).map(|(actor, _)| actor))
    }

    fn give_turn(&mut self, actor: Address, recipes: &mut Recipes, observer: &mut Observer) -> bool {
        (self.actor, self.now) = (Some(actor), None);
        let outcome = self.turn(actor, recipes, observer);
        self.unreserve();
        self.held.clear();
        self.actor = None;
        match outcome {
            Ok(Outcome::Asleep) => {}
            Ok(Outcome::Busy { is_ahead: true, .. }) if self.settings.pace != Pace::Random => {
                let is_new = !self.worker.mark(self.world, actor, true);
                self.worker.ahead.extend(is_new.then_some(Task::Turn(actor)));
            }
            _ => self.worker.wake(self.world, actor),
        }
        outcome.is_ok()
    }

    fn turn(
        &mut self,
        at: Address,
        recipes: &mut Recipes,
        observer: &mut Observer,
    ) -> Result<Outcome, Conflict> {
        self.hold(at)?;
        let object = &*self.held[0].1;
        let is_actor = object.instance().is_some_and(|own| !self.world.model[own.net()].is_method);
        if !is_actor
            || object.actor.leader.is_some()
            || object.actor.is_halted
            || object.actor.calling.as_ref().is_some_and(|own| own.open.is_some())
        {
            return Ok(Outcome::Asleep);
        }
        let (only_own, steps) = (object.actor.neglect >= PATIENCE, self.worker.steps);
        let can_fuse = self.settings.pace == Pace::Fused && object.actor.calling.is_none();
        let outcome = match if can_fuse { recipes.turn(self, only_own)? } else { None } {
            Some(outcome) => outcome,
            None => self.plain_turn(only_own, observer)?,
        };
        let (has_moved, neglect) = (self.worker.steps > steps, &mut self.held[0].1.actor.neglect);
        *neglect = match outcome {
            // For as long as they have something to do, they get every other turn.
            _ if only_own && has_moved => PATIENCE - 1,
            Outcome::Busy { has_neglected: true, .. } if !only_own => *neglect + 1,
            _ => 0,
        };
        Ok(outcome)
    }

    /// The transitions whose first token is there, and how many of them belong to calls, which come first.
    fn candidates(
        &mut self,
        obstacles: &mut Obstacles,
    ) -> Result<(Vec<(Address, TransitionId)>, usize), Conflict> {
        let (mut found, mut of_calls, mut calls) = (Vec::new(), 0, Vec::new());
        for at in self.object(0).actor.calls.clone().into_iter().chain(self.actor) {
            let handle = self.hold(at)?;
            let (layout, object) = (self.layout(handle), &self.held[handle].1);
            if handle > 0 && !object.has_control(layout) {
                continue;
            }
            of_calls = found.len();
            calls.extend((handle > 0).then_some(at));
            for (transition, gate) in &layout.transitions {
                match gate.filter(|gate| object.cells[*gate].is_empty()) {
                    Some(gate) if layout.places[gate].1.is_data() => obstacles.seen.push((at, (gate, None))),
                    // Only the actor itself moves its control.
                    Some(_) => {}
                    None => found.push((at, *transition)),
                }
            }
        }
        self.object(0).actor.calls = calls;
        Ok((found, of_calls))
    }

    fn plain_turn(&mut self, only_own: bool, observer: &mut Observer) -> Result<Outcome, Conflict> {
        let (mut obstacles, is_random) = (Obstacles::default(), self.settings.pace == Pace::Random);
        let resumed = self.object(0).actor.calling.as_ref().map(|calling| (calling.at, calling.transition));
        if let Some(step) = resumed {
            match self.try_step(step, &mut obstacles, observer)? {
                Tried::Moved { is_ahead } => {
                    return Ok(Outcome::Busy { has_neglected: !is_random, is_ahead });
                }
                Tried::Suspended => return Ok(Outcome::Asleep),
                Tried::Disabled => {}
            }
        }
        let (mut candidates, of_calls) = self.candidates(&mut obstacles)?;
        let (mut has_moved, mut is_ahead) = (only_own, false);
        for position in if only_own { of_calls } else { 0 }..candidates.len() {
            if has_moved && (is_random || position == of_calls && !only_own) {
                return Ok(Outcome::Busy { has_neglected: !is_random, is_ahead });
            }
            if is_random {
                let other = self.worker.random.u64(position as u64..candidates.len() as u64);
                candidates.swap(position, other as usize);
            }
            if Some(candidates[position]) != resumed {
                match self.try_step(candidates[position], &mut obstacles, observer)? {
                    Tried::Moved { is_ahead: own } => (has_moved, is_ahead) = (true, is_ahead || own),
                    Tried::Suspended => return Ok(Outcome::Asleep),
                    Tried::Disabled => {}
                }
            }
        }
        self.object(0).actor.is_held_back = obstacles.is_mailbox_full;
        if has_moved {
            return Ok(Outcome::Busy { has_neglected: false, is_ahead });
        }
        self.sleep(obstacles).map(|()| Outcome::Asleep)
    }

    fn sleep(&mut self, mut obstacles: Obstacles) -> Result<(), Conflict> {
        self.fall_asleep(obstacles.due);
        obstacles.seen.sort_by_key(|(at, _)| *at);
        for seen in obstacles.seen.chunk_by(|first, second| first.0 == second.0) {
            let handle = self.hold(seen[0].0)?;
            let bits = seen.iter().fold(0, |bits, (_, (cell, _))| bits | bit(*cell));
            // What a step that was given up has created is gone.
            if self.object(handle).instance().is_some() && !self.watch_all(handle, bits) {
                seen.iter().for_each(|(_, watched)| self.watch(handle, watched.clone()));
            }
        }
        Ok(())
    }

    fn try_step(
        &mut self,
        (at, transition): (Address, TransitionId),
        obstacles: &mut Obstacles,
        observer: &mut Observer,
    ) -> Result<Tried, Conflict> {
        let (model, handle) = (self.world.model, self.hold(at)?);
        let Some(instance) = self.object(handle).instance().cloned() else { return Ok(Tried::Disabled) };
        let calling = self.object(0).actor.calling.as_ref();
        let (seed, answers) = calling.map(|calling| (calling.seed, calling.answers.clone())).unzip();
        let (seed, answers) =
            (seed.unwrap_or_else(|| self.worker.random.u64(..)), answers.unwrap_or_default());
        let firing = Firing::of_transition(model, transition, &instance);
        let is_recorded = observer.is_some() || !self.settings.hosted.is_empty();
        let outer = std::mem::replace(&mut self.worker.random, fastrand::Rng::with_seed(seed));
        let found = self.search(
            if is_recorded { firing.recording() } else { firing.noting() },
            &answers,
            obstacles,
            &mut |_| true,
        );
        self.worker.random = outer;
        let tried = match found? {
            Found::Nothing => Tried::Disabled,
            Found::Step(step) => self.carry_out(&instance, Some(transition), step, observer)?,
            Found::Question(question) => {
                let open = Some(question.clone());
                self.object(0).actor.calling = Some(Calling { at, transition, seed, answers, open }.into());
                self.worker.requests.push(Request { actor: model.principal(&instance).clone(), question });
                self.touch(0);
                return Ok(Tried::Suspended);
            }
        };
        self.unreserve();
        if self.object(0).actor.calling.take().is_some() {
            self.touch(0);
        }
        Ok(tried)
    }

    /// An observer may look at any object, so it is only for a run on one thread.
    pub fn show(
        &mut self,
        fired: (&Instance, Option<TransitionId>, &Step),
        observer: &mut Observer,
    ) -> Result<(), Conflict> {
        let Some(observer) = observer else { return Ok(()) };
        self.held.clear();
        observer(Fired {
            world: self.world,
            instance: fired.0,
            transition: fired.1,
            step: fired.2,
            now: self.now(),
        });
        self.actor.into_iter().try_for_each(|actor| self.hold(actor).map(drop))
    }

    fn carry_out(
        &mut self,
        instance: &Instance,
        transition: Option<TransitionId>,
        step: Step,
        observer: &mut Observer,
    ) -> Result<Tried, Conflict> {
        self.show((instance, transition, &step), observer)?;
        let tried = if let Err(fault) = step.outcome {
            self.worker.faults.push((instance.clone(), fault));
            self.object(0).actor.is_halted = true;
            self.touch(0);
            Tried::Suspended
        } else {
            let is_ahead = step.backlog > LEAD;
            self.commit(step).map(|()| Tried::Moved { is_ahead })?
        };
        self.worker.steps += 1;
        Ok(tried)
    }
}
