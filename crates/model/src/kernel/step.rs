//! Finds the steps of a firing by trying each answer to each of its needs.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Cell, Fault, Firing, Instance, Model, Need, PlaceId, PlaceKind, Selector, Value};
use crate::diagnostic::Span;

/// The marking before the step, however it is stored.
pub trait Tokens {
    /// How many different tokens a bag has, or a queue has runs of equal ones. With a key, the count
    /// may leave out the tokens of a bag that lack it.
    fn kinds(&mut self, cell: &Cell, key: Option<&Value>) -> usize;

    /// One of those, and its number of copies.
    fn token(&self, cell: &Cell, key: Option<&Value>, index: usize) -> (Value, u64);

    fn count(&mut self, cell: &Cell) -> u64;

    /// Which of several alternatives to try first.
    fn first_of(&mut self, _alternatives: usize) -> usize {
        0
    }

    /// How to answer a `pick` or a `choice`.
    fn choose(&mut self, _firing: &Firing, items: &[Value]) -> Choice {
        Choice::From(if items.len() > 1 { self.first_of(items.len()) } else { 0 })
    }

    /// An identifier for a new instance that is sure to be unused, if the lowest free one is not wanted.
    fn unused(&mut self, _firing: &Firing, _offered: &Instance) -> Option<Instance> {
        None
    }

    /// Without a clock, any delay may have passed.
    fn has_waited(&mut self, _cell: &Cell, _token: &Value, _nanoseconds: i64) -> bool {
        true
    }
}

pub enum Choice {
    /// Each item in turn, starting with this one.
    From(usize),
    /// This value, in place of the items.
    Only(Value),
    Nothing,
    /// The step goes wrong, for this reason.
    Fault(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Take(Cell, Value, u32),
    Clear(Cell),
    Put(Cell, Value, u32),
}

#[derive(Clone, Debug)]
pub struct Step {
    /// A step that faults has none.
    pub effects: Vec<Effect>,
    pub binding: Vec<(Arc<str>, Value)>,
    pub notes: Vec<(Value, Span)>,
    /// The most messages that it leaves waiting in one channel.
    pub backlog: u32,
    pub outcome: Result<Value, Fault>,
}

impl Step {
    pub fn created(&self) -> impl Iterator<Item = &Instance> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Put(cell, ..) if cell.place == PlaceId::EXISTS => Some(&cell.owner),
            _ => None,
        })
    }
}

/// Every way in which a port of the instance could bind its one parameter.
pub fn answers(model: &Model, tokens: &mut impl Tokens, instance: &Instance, port: Selector) -> Vec<Value> {
    let mut answers = Vec::new();
    if let Some(routine) = model[instance.net()].routines.get(&port) {
        find_steps(model, tokens, Firing::of_routine(model, *routine, instance), &mut |step| {
            answers.extend(step.outcome);
            ControlFlow::Continue(())
        });
    }
    answers
}

/// For a search that goes a level deeper at each choice, and may be on a host program's small stack.
pub fn with_stack<T>(deeper: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 16 << 20, deeper)
}

type Visit<'a> = &'a mut dyn FnMut(Step) -> ControlFlow<()>;

/// Visits each step until `visit` breaks.
pub fn find_steps(model: &Model, tokens: &mut impl Tokens, firing: Firing, visit: Visit) {
    _ = with_stack(|| Search { model, tokens, removed: Vec::new() }.resume(firing, visit));
}

/// The result of a firing that makes no choice, such as a condition.
pub fn evaluate(model: &Model, tokens: &mut impl Tokens, firing: Firing) -> Result<Value, Fault> {
    let mut result = Ok(Value::Bool(false));
    find_steps(model, tokens, firing, &mut |step| {
        result = step.outcome;
        ControlFlow::Break(())
    });
    result
}

struct Search<'a, T> {
    model: &'a Model,
    tokens: &'a mut T,
    /// What the step has taken and cleared so far.
    removed: Vec<Effect>,
}

impl<T: Tokens> Search<'_, T> {
    fn resume(&mut self, mut firing: Firing, visit: Visit) -> ControlFlow<()> {
        let outcome = loop {
            let answer = match firing.run(self.model) {
                Need::Take { cell, key, times } => {
                    return self.offer_tokens(firing, &cell, key.as_ref(), times, visit);
                }
                Need::Read { cell, key } => return self.offer_tokens(firing, &cell, key.as_ref(), 0, visit),
                Need::Choose(items) => match self.tokens.choose(&firing, &items) {
                    Choice::From(first) => {
                        let item = |_: &Self, index: usize| Some((items[index].clone(), None));
                        return self.each(firing, (first, items.len()), visit, item);
                    }
                    Choice::Only(answer) => answer,
                    Choice::Nothing => return ControlFlow::Continue(()),
                    Choice::Fault(message) => {
                        break Err(Fault { message, span: firing.span(self.model), exhausted: false });
                    }
                },
                Need::Clear(cell) => {
                    return self.answer(firing, &Value::Unit, Some(Effect::Clear(cell)), visit);
                }
                Need::Count(cell) => Value::Int(self.tokens.count(&cell) as i64),
                Need::Remaining { cell, key } => self.remaining(&cell, key.as_ref()),
                Need::Fresh(offered) => self
                    .tokens
                    .unused(&firing, &offered)
                    .or_else(|| self.if_free(offered))
                    .map_or(Value::Unit, Value::Ref),
                Need::Test(inner) => match self.can_finish(*inner) {
                    Ok(holds) => Value::Bool(holds),
                    Err(fault) => break Err(fault),
                },
                Need::Wait(delay) => match self.removed.first() {
                    Some(Effect::Take(cell, token, _)) if !self.tokens.has_waited(cell, token, delay) => {
                        return ControlFlow::Continue(());
                    }
                    _ => Value::Unit,
                },
                Need::Disabled => return ControlFlow::Continue(()),
                Need::Done(result) => break Ok(result),
                Need::Fault(fault) => break Err(fault),
            };
            firing.give(self.model, &answer);
        };
        let puts = firing.puts.into_iter().map(|(cell, value, times)| Effect::Put(cell, value, times));
        let effects = self.removed.iter().cloned().chain(puts).filter(|_| outcome.is_ok()).collect();
        let notes = firing.notes.filter(|_| outcome.is_ok()).unwrap_or_default();
        visit(Step {
            effects,
            binding: firing.binding.unwrap_or_default(),
            notes,
            backlog: firing.backlog,
            outcome,
        })
    }

    fn answer(
        &mut self,
        mut firing: Firing,
        answer: &Value,
        effect: Option<Effect>,
        visit: Visit,
    ) -> ControlFlow<()> {
        firing.give(self.model, answer);
        let before = self.removed.len();
        self.removed.extend(effect);
        let flow = with_stack(|| self.resume(firing, visit));
        self.removed.truncate(before);
        flow
    }

    fn each(
        &mut self,
        firing: Firing,
        (first, count): (usize, usize),
        visit: Visit,
        alternative: impl Fn(&Self, usize) -> Option<(Value, Option<Effect>)>,
    ) -> ControlFlow<()> {
        for (turn, firing) in std::iter::repeat_n(firing, count).enumerate() {
            if let Some((answer, effect)) = alternative(self, (first + turn) % count) {
                self.answer(firing, &answer, effect, visit)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// The copies of a token, or of all tokens, that the step has removed.
    fn gone(&self, cell: &Cell, token: Option<&Value>) -> u64 {
        self.removed.iter().fold(0, |gone: u64, effect| match effect {
            Effect::Take(from, taken, times) if from == cell && token.is_none_or(|token| token == taken) => {
                gone.saturating_add((*times).into())
            }
            Effect::Clear(cleared) if cleared == cell => u64::MAX,
            _ => gone,
        })
    }

    fn remaining(&mut self, cell: &Cell, key: Option<&Value>) -> Value {
        let tokens = (0..self.tokens.kinds(cell, key)).map(|index| self.tokens.token(cell, key, index));
        let left = |(token, copies): (Value, u64)| {
            let copies = copies.saturating_sub(self.gone(cell, Some(&token)));
            std::iter::repeat_n(token, copies as usize)
        };
        Value::List(tokens.flat_map(left).collect())
    }

    /// A read is a take of no copies.
    fn offer_tokens(
        &mut self,
        firing: Firing,
        cell: &Cell,
        key: Option<&Value>,
        times: u32,
        visit: Visit,
    ) -> ControlFlow<()> {
        let offer = |token: Value, left: u64| {
            (left >= times.max(1).into())
                .then(|| (token.clone(), (times > 0).then(|| Effect::Take(cell.clone(), token, times))))
        };
        let gone =
            |search: &Self, token: Option<&Value>| if times == 0 { 0 } else { search.gone(cell, token) };
        if self.model[cell.place].kind == PlaceKind::Queue {
            let (mut passed, gone) = (0, gone(self, None));
            let mut runs =
                (0..self.tokens.kinds(cell, None)).map(|index| self.tokens.token(cell, None, index));
            let head = runs.find(|(_, copies)| {
                passed += copies;
                passed > gone
            });
            return self.each(firing, (0, 1), visit, |_, _| offer(head.clone()?.0, passed - gone));
        }
        let kinds = self.tokens.kinds(cell, key);
        let first = if kinds > 1 { self.tokens.first_of(kinds) } else { 0 };
        self.each(firing, (first, kinds), visit, |search, index| {
            let (token, copies) = search.tokens.token(cell, key, index);
            let left = copies.saturating_sub(gone(search, Some(&token)));
            offer(token, left)
        })
    }

    /// A call that this step has just finished frees its identifier at once.
    fn if_free(&mut self, offered: Instance) -> Option<Instance> {
        let exists = offered.cell(PlaceId::EXISTS);
        (self.tokens.count(&exists) <= self.gone(&exists, None)).then_some(offered)
    }

    /// A fault counts only if there is no way to finish, so that the order of trying does not matter.
    fn can_finish(&mut self, inner: Firing) -> Result<bool, Fault> {
        let mut result = Ok(false);
        find_steps(self.model, self.tokens, inner, &mut |step| {
            result = match (step.outcome, result.clone()) {
                (Err(fault), Err(earlier)) => Err(fault.min(earlier)),
                (outcome, _) => outcome.map(|_| true),
            };
            if result.is_ok() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        result
    }
}
