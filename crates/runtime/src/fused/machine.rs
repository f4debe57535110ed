//! Carries out specialised code. Nothing changes before the ending, so a path can be left at any point.

use colloquy_model::kernel::{Builtin, Instance, NetId, Pc, PlaceKind, RoutineId, Spares, Value};
use smallvec::SmallVec;

use super::code::{Compute, Ending, Fetch, Kind, MAX_LINE, Outline, Root, Source, Test, Write};
use super::memo::Memo;
use crate::Time;
use crate::object::{Address, CellId, Object, address};
use crate::shift::{Conflict, Handle, Shift};
use crate::turn::Outcome;

pub const NO_CALL: u64 = u64::MAX;

/// Why a path is left.
pub enum Stop {
    Conflict,
    /// Only the plain rule can take this turn, perhaps because it goes wrong.
    Plain,
    /// A computation has gone wrong while it was being recorded.
    Unlucky,
    /// An attempt that was allowed only a little work needs more.
    Tired,
}

impl From<Conflict> for Stop {
    fn from(_: Conflict) -> Self {
        Self::Conflict
    }
}

/// Those of the turn in hand. The slots beyond them are `Unbound`.
pub struct Results {
    slots: Box<[Value]>,
    pub count: usize,
}

impl Default for Results {
    fn default() -> Self {
        Self { slots: vec![Value::Unbound; MAX_LINE].into(), count: 0 }
    }
}

impl Results {
    /// It is made only once it has its slot.
    #[inline(always)]
    fn keep(&mut self, result: impl FnOnce() -> Value) {
        self.slots[self.count].bind(result());
        self.count += 1;
    }

    #[inline]
    pub fn clear(&mut self, spares: &mut Spares) {
        for slot in &mut self.slots[..std::mem::take(&mut self.count)] {
            spares.recycle(std::mem::take(slot));
        }
    }
}

#[derive(Default)]
pub struct Machine {
    pub results: Results,
    values: Vec<Value>,
    memo: Memo,
}

fn number(value: &Value) -> i64 {
    if let Value::Int(number) | Value::Duration(number) = value { *number } else { 0 }
}

#[inline(always)]
fn held(shift: &mut Shift, at: Address) -> Result<u64, Stop> {
    let handle = shift.hold(at)?;
    Ok((handle as u64) << 32 | u64::from(shift.object(handle).instance().ok_or(Stop::Plain)?.net().0))
}

#[inline(always)]
fn read<'v>(results: &'v [Value], shift: &'v Shift, source: &'v Source) -> &'v Value {
    let root = if let Root::Token(handle, cell) = &source.root {
        shift.held[*handle as usize].1.cells[*cell as usize].first().expect("a guard has seen it")
    } else if let Root::Result(at) | Root::Spent(at) = &source.root {
        &results[*at as usize]
    } else {
        return whole(shift, &source.root);
    };
    source
        .path
        .steps()
        .iter()
        .fold(root, |whole, at| whole.items().expect("a guard has seen it").slot((*at).into()))
}

#[inline(always)]
fn whole<'v>(shift: &'v Shift, root: &'v Root) -> &'v Value {
    match root {
        Root::Const(value) => value,
        Root::Object(handle) => &shift.held[*handle as usize].1.me,
        _ => unreachable!("this may have a path"),
    }
}

#[inline(always)]
fn get(results: &mut Results, shift: &Shift, source: &Source) -> Value {
    match source.root {
        Root::Spent(at) => std::mem::take(&mut results.slots[at as usize]),
        _ => read(&results.slots, shift, source).clone(),
    }
}

impl Machine {
    #[inline(always)]
    fn read<'v>(&'v self, shift: &'v Shift, source: &'v Source) -> &'v Value {
        read(&self.results.slots, shift, source)
    }

    /// `N` is the number of operands, or 0 if that is not known when compiling.
    #[inline(never)]
    fn build<const N: usize>(
        &mut self,
        shift: &mut Shift,
        kind: Kind,
        operands: &[Source],
    ) -> Result<(), Stop> {
        let operands = if N == 0 { operands } else { &operands[..N] };
        let mut items = shift.worker.spares.take(operands.len());
        items.fill(operands, |operand| get(&mut self.results, shift, operand));
        if items.is_too_large() {
            return Err(Stop::Plain);
        }
        self.results.keep(move || kind.with(items));
        Ok(())
    }

    #[inline(always)]
    pub fn test(&mut self, shift: &mut Shift, test: &Test) -> Result<u64, Stop> {
        Ok(match test {
            Test::Outline(source) => Outline::of(self.read(shift, source)),
            Test::Equal(left, right) => (self.read(shift, left) == self.read(shift, right)).into(),
            Test::Less(left, right) => match (self.read(shift, left), self.read(shift, right)) {
                (Value::Int(left), Value::Int(right)) => (left < right).into(),
                (left, right) => (left < right).into(),
            },
            Test::Admits(source, shape) => shape.admits(self.read(shift, source)).into(),
            Test::Number(source) => number(self.read(shift, source)) as u64,
            Test::Stocked(handle, cell) => shift.held[*handle].1.cells[*cell].plurality(),
            Test::Fetch(fetch) => self.fetch(shift, fetch),
            Test::Hold(source) => {
                let at = address(self.read(shift, source).instance().ok_or(Stop::Plain)?);
                held(shift, at)?
            }
            Test::Call(position) => match shift.held[0].1.actor.calls.get(*position) {
                Some(at) => held(shift, *at)?,
                None => NO_CALL,
            },
            Test::Dice(sides) => shift.worker.random.u64(..*sides as u64),
            Test::IsOver(due) => (number(self.read(shift, due)) <= shift.now()).into(),
        })
    }

    #[inline(never)]
    fn fetch(&mut self, shift: &Shift, Fetch { handle, cell, key, position, offset, most }: &Fetch) -> u64 {
        let (stock, key) =
            (&shift.held[*handle].1.cells[*cell], key.as_ref().map(|key| self.read(shift, key)));
        let found = if shift.layout(*handle).places[*cell].1 == PlaceKind::Queue {
            stock
                .runs()
                .flat_map(|(token, copies)| std::iter::repeat_n((token, 1), copies as usize))
                .nth(*position)
        } else if let Some(offset) = offset {
            let (kinds, offset) = (stock.kinds(key), number(self.read(shift, offset)) as usize);
            (*position < kinds).then(|| stock.token(key, (position + offset) % kinds)).flatten()
        } else {
            stock.token(key, *position)
        };
        let (token, copies) = found.unwrap_or((&Value::Unbound, 0));
        self.results.keep(|| token.clone());
        copies.min(*most)
    }

    #[inline(always)]
    pub fn compute(&mut self, shift: &mut Shift, compute: &Compute) -> Result<(), Stop> {
        let number = match compute {
            Compute::Build(kind, operands) => {
                return match operands.len() {
                    1 => self.build::<1>(shift, *kind, operands),
                    2 => self.build::<2>(shift, *kind, operands),
                    _ => self.build::<0>(shift, *kind, operands),
                };
            }
            Compute::Apply(builtin, operands) => return self.apply(shift, *builtin, operands),
            Compute::Ask(question, operands) => {
                return match &operands[..] {
                    [a] => self.ask(shift, *question, [a]),
                    [a, b] => self.ask(shift, *question, [a, b]),
                    [a, b, c] => self.ask(shift, *question, [a, b, c]),
                    [a, b, c, d] => self.ask(shift, *question, [a, b, c, d]),
                    _ => Err(Stop::Plain),
                };
            }
            Compute::New(net, site) => return self.create(shift, *net, *site),
            Compute::Count(handle, cell) => shift.held[*handle].1.cells[*cell].count() as i64,
            Compute::Random => shift.worker.random.u32(..).into(),
            Compute::Due { delay, token } => self.due(shift, delay, token.as_deref()).ok_or(Stop::Plain)?,
        };
        self.results.keep(move || Value::Int(number));
        Ok(())
    }

    #[inline(never)]
    fn due(
        &self,
        shift: &mut Shift,
        delay: &Source,
        token: Option<&(Handle, CellId, Source)>,
    ) -> Option<Time> {
        let arrival = match token {
            Some((handle, cell, token)) => {
                shift.held[*handle].1.cells[*cell].arrivals(self.read(shift, token)).next()?
            }
            None => shift.now(),
        };
        let delay = number(self.read(shift, delay));
        (delay >= 0).then(|| arrival.saturating_add(delay))
    }

    #[inline(never)]
    fn create(&mut self, shift: &mut Shift, net: NetId, site: (RoutineId, Pc)) -> Result<(), Stop> {
        let (world, number) = (shift.world, shift.reserve(net, 0)?);
        let actor = shift.held[0].1.instance().ok_or(Stop::Plain)?;
        let owner = if world.model[net].is_method { actor } else { actor.founder() };
        let instance = Instance::created(net, owner, site, number);
        let handle = shift.hold(address(&instance))?;
        *shift.object(handle) = Object::new(instance, &world.layouts[net.index()]);
        self.results.keep(|| Value::Unit);
        Ok(())
    }

    #[inline(never)]
    fn apply(&mut self, shift: &Shift, builtin: Builtin, operands: &[Source]) -> Result<(), Stop> {
        let result = match (builtin, operands) {
            (Builtin::Add | Builtin::Subtract | Builtin::Multiply, [left, right])
                if let (Value::Int(left), Value::Int(right)) =
                    (self.read(shift, left), self.read(shift, right)) =>
            {
                let result = match builtin {
                    Builtin::Add => left.checked_add(*right),
                    Builtin::Subtract => left.checked_sub(*right),
                    _ => left.checked_mul(*right),
                };
                return result.map(|number| self.results.keep(move || Value::Int(number))).ok_or(Stop::Plain);
            }
            (_, [only]) => builtin.apply(std::slice::from_ref(self.read(shift, only))),
            (_, [left, right]) => {
                builtin.apply(&[get(&mut self.results, shift, left), get(&mut self.results, shift, right)])
            }
            _ => {
                let values = operands.iter().map(|own| get(&mut self.results, shift, own));
                builtin.apply(&values.collect::<SmallVec<[Value; 4]>>())
            }
        };
        result.map(|value| self.results.keep(move || value)).map_err(|_| Stop::Plain)
    }

    #[inline(never)]
    fn ask<const N: usize>(
        &mut self,
        shift: &Shift,
        question: u32,
        operands: [&Source; N],
    ) -> Result<(), Stop> {
        let oracle = shift.world.model.oracle.as_deref().ok_or(Stop::Plain)?;
        let (earlier, later) = self.results.slots.split_at_mut(self.results.count);
        let mut arguments = [&Value::Unbound; N];
        for at in 0..N {
            arguments[at] = read(earlier, shift, operands[at]);
        }
        self.memo.ask(oracle, question, arguments, &mut later[0]).ok_or(Stop::Plain)?;
        self.results.count += 1;
        Ok(())
    }

    pub fn end(&mut self, shift: &mut Shift, ending: &Ending) -> Outcome {
        self.values.resize_with(ending.values.len(), Value::default);
        for (slot, source) in self.values.iter_mut().zip(&ending.values) {
            slot.bind(get(&mut self.results, shift, source));
        }
        let mut values = self.values.drain(..);
        let mut next = || values.next().expect("there is one for each use");
        if let Some(calls) = &ending.calls {
            shift.object(0).actor.calls.clear();
            for &handle in calls {
                let at = shift.held[handle].0;
                shift.object(handle).actor.leader = shift.actor;
                shift.object(0).actor.calls.push(at);
            }
        }
        ending.born.iter().for_each(|handle| shift.welcome(*handle));
        for &(write, handle, cell) in &ending.writes {
            match write {
                Write::Clear => shift.clear(handle, cell),
                Write::Take => {
                    let token = next();
                    shift.take(handle, cell, &token, 1);
                    shift.worker.spares.recycle(token);
                }
                Write::Replace => shift.replace(handle, cell, next()),
                Write::Put => shift.put(handle, cell, next(), 1),
            }
        }
        ending.notes.iter().for_each(|span| shift.report(next(), *span));
        if ending.outcome == Outcome::Asleep {
            shift.fall_asleep((0..ending.delays).map(|_| number(&next())).min());
            shift.object(0).actor.is_held_back = false;
        }
        for (handle, bits, cells) in &ending.watches {
            let is_enough = shift.watch_all(*handle, *bits);
            for (cell, has_key) in cells {
                let key = has_key.then(&mut next);
                if !is_enough {
                    shift.watch(*handle, (*cell, key));
                }
            }
        }
        for (handle, figure) in &ending.tallies {
            shift.object(*handle).tally[*figure] += 1;
            shift.touch(*handle);
        }

        shift.worker.steps += ending.steps;
        shift.worker.fused_steps += ending.steps;
        ending.outcome
    }
}
