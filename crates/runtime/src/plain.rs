//! Steps by the kernel's own firing rule.

use std::ops::ControlFlow;

use colloquy_model::kernel::{
    Cell, Choice, Effect, Firing, Instance, Op, PlaceId, PlaceKind, Step, Tokens, Value, find_steps,
};

use crate::host::{Answer, Question};
use crate::object::{Address, Object, Watched, address};
use crate::settings::Meaning;
use crate::shift::{Clock, Conflict, Handle, Shift};
use crate::stock::Stock;
use crate::{Time, earliest};

/// What the searches that found no step have depended on.
#[derive(Default)]
pub struct Obstacles {
    pub seen: Vec<(Address, Watched)>,
    pub due: Option<Time>,
    pub is_mailbox_full: bool,
}

pub enum Found {
    Step(Step),
    Nothing,
    /// The host must answer first.
    Question(Question),
}

struct Attempt<'s, 'r> {
    shift: &'s mut Shift<'r>,
    obstacles: &'s mut Obstacles,
    answers: &'s [(Question, Answer)],
    question: Option<Question>,
    has_conflict: bool,
}

impl Attempt<'_, '_> {
    fn stock(&self, cell: &Cell) -> &Stock {
        let object = self.shift.handle(address(&cell.owner)).map(|handle| &self.shift.held[handle].1);
        let at = self.shift.world.layouts[cell.owner.net().index()].cell(cell.place);
        object.zip(at).and_then(|(object, at)| object.cells.get(at)).unwrap_or(&Stock::Empty)
    }
}

impl Tokens for Attempt<'_, '_> {
    fn kinds(&mut self, cell: &Cell, key: Option<&Value>) -> usize {
        let (at, layout) = (address(&cell.owner), &self.shift.world.layouts[cell.owner.net().index()]);
        self.has_conflict = self.has_conflict || self.shift.hold(at).is_err();
        let changing = layout.cell(cell.place).filter(|own| layout.places[*own].1 != PlaceKind::Fixed);
        self.obstacles.seen.extend(changing.map(|own| (at, (own, key.cloned()))));
        self.stock(cell).kinds(key)
    }

    fn token(&self, cell: &Cell, key: Option<&Value>, index: usize) -> (Value, u64) {
        let (token, copies) = self.stock(cell).token(key, index).expect("the position is below `kinds`");
        (token.clone(), copies)
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        if self.kinds(cell, None) == 0 { 0 } else { self.stock(cell).count() }
    }

    fn first_of(&mut self, alternatives: usize) -> usize {
        self.shift.worker.random.u64(..alternatives as u64) as usize
    }

    fn choose(&mut self, firing: &Firing, items: &[Value]) -> Choice {
        let (model, settings) = (self.shift.world.model, self.shift.settings);
        match firing.in_earnest() {
            _ if self.question.is_some() || self.has_conflict => Choice::Nothing,
            Some((function, at, variables))
                if let Some(count) =
                    settings.hosted.get(&function).filter(|_| is_result(&model[function].code, at)) =>
            {
                let name = model[function].names[*count].as_ref();
                let earlier = firing.binding.iter().flatten().filter(|(own, _)| Some(own) == name).count();
                let question = Question { function, arguments: variables[..*count].to_vec(), earlier };
                match self.answers.iter().find(|(own, _)| *own == question) {
                    Some((_, answer)) => answer.clone().map_or_else(Choice::Fault, Choice::Only),
                    None => {
                        self.question = Some(question);
                        Choice::Nothing
                    }
                }
            }
            Some((routine, ..))
                if let Some((_, share)) = settings.loss.filter(|(own, _)| *own == routine) =>
            {
                // The first is no copy at all.
                Choice::From(if self.shift.worker.random.f64() < share {
                    0
                } else {
                    1 + self.first_of(items.len() - 1)
                })
            }
            _ => Choice::From(if items.len() > 1 { self.first_of(items.len()) } else { 0 }),
        }
    }

    fn unused(&mut self, firing: &Firing, offered: &Instance) -> Option<Instance> {
        let is_like = |(cell, ..): &&(Cell, Value, u32)| {
            cell.place == PlaceId::EXISTS && cell.owner.net() == offered.net()
        };
        let number = self.shift.reserve(offered.net(), firing.puts.iter().filter(is_like).count());
        self.has_conflict |= number.is_err();
        // After a conflict nothing more is locked, and the step is thrown away.
        Some(
            offered.renumbered(
                number.unwrap_or((firing.puts.len() as u64 + 1) << Instance::ADDRESS_BITS | NOWHERE),
            ),
        )
    }

    fn has_waited(&mut self, cell: &Cell, token: &Value, delay: i64) -> bool {
        let arrival = self.stock(cell).arrivals(token).next();
        let Some(arrival) = arrival.filter(|_| !matches!(self.shift.clock, Clock::Ignored)) else {
            return true;
        };
        let due = Some(arrival.saturating_add(delay)).filter(|due| *due > self.shift.now());
        self.obstacles.due = earliest(self.obstacles.due, due);
        due.is_none()
    }
}

/// An address that no object has.
const NOWHERE: u64 = (1 << Instance::ADDRESS_BITS) - 1;

/// Whether this is where an `extern fn` picks what stands in for its result.
pub fn is_result(code: &[Op], at: u32) -> bool {
    code.iter().rposition(|op| matches!(op, Op::Pick { .. })) == Some(at as usize)
}

impl Shift<'_> {
    fn meaning(&self, note: &Value) -> Option<Meaning> {
        if let Value::Variant(id, _) = note { self.settings.notes.get(id).copied() } else { None }
    }

    /// The first step that is wanted and that no full mailbox or slow message stands in the way of.
    pub fn search(
        &mut self,
        firing: Firing,
        answers: &[(Question, Answer)],
        obstacles: &mut Obstacles,
        wanted: &mut dyn FnMut(&Step) -> bool,
    ) -> Result<Found, Conflict> {
        self.worker.attempts += 1;
        let (model, settings, in_flight) =
            (self.world.model, self.settings, std::mem::take(&mut self.worker.in_flight));
        let now = if in_flight.is_empty() { 0 } else { self.now() };
        let (mut found, mut is_full, mut soonest) = (None, false, None);
        let arrival = |(note, _): &(Value, _)| match note {
            Value::Variant(id, fields) if settings.notes.get(id) == Some(&Meaning::Taken) => {
                in_flight.get(&fields[0])?.front().copied().filter(|arrival| *arrival > now)
            }
            _ => None,
        };
        let mut attempt = Attempt { shift: self, obstacles, answers, question: None, has_conflict: false };
        find_steps(model, &mut attempt, firing, &mut |step| {
            let (overflows, due) = (
                settings.mailbox.is_some_and(|most| step.backlog > most),
                step.notes.iter().filter_map(arrival).max(),
            );
            (is_full, soonest) = (is_full || overflows, earliest(soonest, due));
            found = Some(step).filter(|step| !overflows && due.is_none() && wanted(step));
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let Attempt { question, has_conflict, .. } = attempt;
        (obstacles.is_mailbox_full, obstacles.due) =
            (obstacles.is_mailbox_full || is_full, earliest(obstacles.due, soonest));
        self.worker.in_flight = in_flight;
        match (question, found) {
            _ if has_conflict => Err(Conflict),
            (Some(question), _) => Ok(Found::Question(question)),
            (None, found) => Ok(found.map_or(Found::Nothing, Found::Step)),
        }
    }

    /// The agent whose figure a note adds to, and which figure.
    fn tallied(&self, note: &Value) -> Option<(Address, usize)> {
        let (figure, path) = self.meaning(note)?.tallied()?;
        let agent = path.iter().try_fold(note, |value, at| value.parts().get(*at))?.instance()?;
        (note.parts().get(Meaning::HAS_SUCCEEDED) != Some(&Value::Bool(true)))
            .then(|| (address(agent), figure))
    }

    /// Adds the calls that a place waits for, and those that they wait for.
    fn callees(&mut self, handle: Handle, cell: usize, found: &mut Vec<Handle>) -> Result<(), Conflict> {
        let tokens = self.held[handle].1.cells.get(cell).into_iter().flat_map(Stock::runs);
        for callee in tokens.filter_map(|(token, _)| token.key().instance().map(address)).collect::<Vec<_>>()
        {
            let callee = self.hold(callee)?;
            found.push(callee);
            for (cell, (_, kind)) in self.layout(callee).places.iter().enumerate() {
                if *kind == PlaceKind::Calling {
                    self.callees(callee, cell, found)?;
                }
            }
        }
        Ok(())
    }

    /// Carries out a step that has not gone wrong. After a conflict nothing has changed.
    pub fn commit(&mut self, step: Step) -> Result<(), Conflict> {
        let (world, mut cells, mut ended) = (self.world, Vec::with_capacity(step.effects.len()), Vec::new());
        for effect in &step.effects {
            let (Effect::Take(cell, ..) | Effect::Clear(cell) | Effect::Put(cell, ..)) = effect;
            let handle = self.hold(address(&cell.owner))?;
            let at =
                world.layouts[cell.owner.net().index()].cell(cell.place).expect("a net lists its places");
            match effect {
                Effect::Clear(_) if world.model[cell.place].kind == PlaceKind::Calling => {
                    self.callees(handle, at, &mut ended)?
                }
                Effect::Take(..) if cell.place == PlaceId::EXISTS => ended.push(handle),
                _ => {}
            }
            cells.push((handle, at));
        }
        let tallies: Vec<_> = step.notes.iter().filter_map(|(note, _)| self.tallied(note)).collect();
        let principals = step.created().map(|instance| address(world.model.principal(instance)));
        for at in tallies.iter().map(|(agent, _)| *agent).chain(principals) {
            self.hold(at)?;
        }
        step.created().try_for_each(|instance| self.create(instance))?;
        for (effect, (handle, cell)) in step.effects.into_iter().zip(cells) {
            match effect {
                Effect::Put(_, token, times) => self.put(handle, cell, token, times.into()),
                Effect::Take(_, token, times) => self.take(handle, cell, &token, times.into()),
                Effect::Clear(_) => self.clear(handle, cell),
            }
        }
        for handle in ended {
            (0..self.object(handle).cells.len()).for_each(|cell| self.clear(handle, cell));
        }
        for (agent, figure) in tallies {
            let handle = self.hold(agent)?;
            self.object(handle).tally[figure] += 1;
            self.touch(handle);
        }
        self.heed(step.notes);
        self.unreserve();
        Ok(())
    }

    fn create(&mut self, instance: &Instance) -> Result<(), Conflict> {
        let (world, handle) = (self.world, self.hold(address(instance))?);
        *self.object(handle) = Object::new(instance.clone(), &world.layouts[instance.net().index()]);
        world.serials[instance.net().index()]
            .fetch_max(instance.number() >> Instance::ADDRESS_BITS, std::sync::atomic::Ordering::Relaxed);
        let (net, calls) = (instance.net(), self.object(0).actor.calls.len());
        if self.actor.is_some() && self.settings.joins(net, &world.layouts[net.index()], calls) {
            self.object(handle).actor.leader = self.actor;
            self.object(0).actor.calls.push(address(instance));
        }
        self.welcome(handle);
        if world.model[net].is_method {
            let own = address(world.model.principal(instance));
            let at = self.hold(own).map(|handle| self.object(handle).actor.leader.unwrap_or(own))?;
            let principal = self.hold(at)?;
            self.object(principal).actor.calls.push(address(instance));
            if self.actor != Some(at) {
                self.worker.wake(world, at);
            }
        }
        Ok(())
    }

    fn heed(&mut self, notes: Vec<(Value, colloquy_model::diagnostic::Span)>) {
        let mut latest = Value::Unit;
        for (note, span) in notes {
            match (self.meaning(&note), &self.settings.delay) {
                (Some(Meaning::Reported), _) => self.report(note, span),
                (Some(meaning @ (Meaning::Sent | Meaning::Doubled)), Some(delay)) => {
                    latest = if meaning == Meaning::Sent { note.parts()[0].clone() } else { latest };
                    let arrival = self.now().saturating_add(self.worker.random.i64(delay.clone()));
                    self.worker.in_flight.entry(latest.clone()).or_default().push_back(arrival);
                }
                (Some(meaning @ (Meaning::Lost | Meaning::Taken)), Some(_)) => {
                    let message = note.parts().first().unwrap_or(&latest);
                    let Some(arrivals) = self.worker.in_flight.get_mut(message) else { continue };
                    _ = if meaning == Meaning::Lost { arrivals.pop_back() } else { arrivals.pop_front() };
                    if arrivals.is_empty() {
                        self.worker.in_flight.remove(message);
                    }
                }
                _ => {}
            }
        }
    }
}
