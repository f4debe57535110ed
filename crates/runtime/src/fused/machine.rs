//! Carries out specialised code. Nothing changes before the ending, so a path can be left at any point.

use colloquy_model::kernel::{Builtin, Instance, Items, PlaceKind, Spares, Value};
use smallvec::SmallVec;

use super::code::{Compute, Ending, Fetch, Instruction, MAX_LINE, Outline, Root, Source, Test, Write};
use super::memo::{MAX_ARGUMENTS, Memo};
use crate::object::{Address, Object, address};
use crate::shift::{Conflict, Shift};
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

    #[inline(never)]
    fn items(&mut self, shift: &mut Shift, operands: &[Source]) -> Result<Items, Stop> {
        let mut items = shift.worker.spares.take(operands.len());
        items.fill(operands, |operand| get(&mut self.results, shift, operand));
        if items.is_too_large() { Err(Stop::Plain) } else { Ok(items) }
    }

    /// How many of these instructions, from the first on, are guards of the commonest kinds that come out as expected.
    /// A loop of their own spares them jumps that are hard to predict.
    #[inline(always)]
    pub fn skim(&self, shift: &Shift, code: &[Instruction]) -> usize {
        for (at, instruction) in code.iter().enumerate() {
            let is_expected = if let Instruction::Guard { test: Test::Outline(source), expected, .. } =
                instruction
            {
                Outline::of(self.read(shift, source)) == *expected
            } else if let Instruction::Guard { test: Test::Stocked(handle, cell), expected, .. } = instruction
            {
                shift.held[*handle].1.cells[*cell].plurality() == *expected
            } else {
                false
            };
            if !is_expected {
                return at;
            }
        }
        code.len()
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
        let token = token.clone();
        self.results.keep(|| token);
        copies.min(*most)
    }

    #[inline]
    pub fn compute(&mut self, shift: &mut Shift, compute: &Compute) -> Result<(), Stop> {
        let result = match compute {
            Compute::Apply(builtin, operands) => return self.apply(shift, *builtin, operands),
            Compute::Ask(question, operands) => return self.ask(shift, *question, operands),
            Compute::Count(handle, cell) => Value::Int(shift.held[*handle].1.cells[*cell].count() as i64),
            Compute::Random => Value::Int(shift.worker.random.u32(..).into()),
            Compute::Due { delay, token } => {
                let arrival = match token.as_deref() {
                    Some((handle, cell, token)) => {
                        shift.held[*handle].1.cells[*cell].arrivals(self.read(shift, token)).next()
                    }
                    None => Some(shift.now()),
                };
                let delay = Some(number(self.read(shift, delay))).filter(|delay| *delay >= 0);
                Value::Int(
                    arrival
                        .zip(delay)
                        .map(|(arrival, delay)| arrival.saturating_add(delay))
                        .ok_or(Stop::Plain)?,
                )
            }
            Compute::New(net, site) => {
                let (world, number) = (shift.world, shift.reserve(*net, 0)?);
                let actor = shift.held[0].1.instance().ok_or(Stop::Plain)?;
                let owner = if world.model[*net].is_method { actor } else { actor.founder() };
                let instance = Instance::created(*net, owner, *site, number);
                let handle = shift.hold(address(&instance))?;
                *shift.object(handle) = Object::new(instance, &world.layouts[net.index()]);
                Value::Unit
            }
        };
        self.results.keep(move || result);
        Ok(())
    }

    #[inline(always)]
    fn apply(&mut self, shift: &mut Shift, builtin: Builtin, operands: &[Source]) -> Result<(), Stop> {
        let result = match (builtin, operands) {
            (Builtin::Variant(id), _) => {
                return self
                    .items(shift, operands)
                    .map(|own| self.results.keep(move || Value::Variant(id, own)));
            }
            (Builtin::List, _) => {
                return self.items(shift, operands).map(|own| self.results.keep(move || Value::List(own)));
            }
            (Builtin::Tuple, [_, _, ..]) => {
                return self.items(shift, operands).map(|own| self.results.keep(move || Value::Tuple(own)));
            }
            (Builtin::Set, [_]) => {
                return self.items(shift, operands).map(|own| self.results.keep(move || Value::Set(own)));
            }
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

    fn ask(&mut self, shift: &Shift, question: u32, operands: &[Source]) -> Result<(), Stop> {
        let (oracle, mut all) =
            (shift.world.model.oracle.as_deref().ok_or(Stop::Plain)?, [&Value::Unbound; MAX_ARGUMENTS]);
        let (earlier, later) = self.results.slots.split_at_mut(self.results.count);
        for (argument, operand) in all.iter_mut().zip(operands) {
            *argument = read(earlier, shift, operand);
        }
        self.memo.ask(oracle, question, &mut all[..operands.len()], &mut later[0]).ok_or(Stop::Plain)?;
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
