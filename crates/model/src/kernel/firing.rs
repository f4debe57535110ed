//! The firing rule: a transition's program, run until it needs something from the marking.
//!
//! A `Firing` is a value. Its owner calls [`Firing::run`], answers the [`Need`] with [`Firing::give`], and
//! clones it where there are several answers. Two equal firings behave alike, which is what lets the
//! checker cache them.

use std::sync::Arc;

use super::builtin::Failure;
use super::frame::{Frame, Outcome};
use super::{
    Cell, CellRef, Expr, Instance, Items, Model, Names, Op, Pattern, Pc, PlaceId, PlaceKind, Reg, RoutineId,
    Target, TransitionId, Value,
};
use crate::diagnostic::Span;

/// Operations between two needs, needs in one step, nested functions, and nested method calls.
const MAX_OPERATIONS: u32 = 20_000_000;
const MAX_NEEDS: u32 = 4000;
const MAX_FRAMES: usize = 100_000;
const MAX_CALL_DEPTH: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fault {
    pub message: String,
    pub span: Span,
    /// The model may be right, but it has passed one of the kernel's limits.
    pub exhausted: bool,
}

#[derive(Clone, Debug)]
pub enum Need {
    /// A token of which `times` are left. Only tokens with the `key`, if there is one, can match.
    Take {
        cell: Cell,
        key: Option<Value>,
        times: u32,
    },
    Read {
        cell: Cell,
        key: Option<Value>,
    },
    /// The number of tokens.
    Count(Cell),
    /// A list of the tokens that are left, each copy on its own. It may leave out those that lack the key.
    Remaining {
        cell: Cell,
        key: Option<Value>,
    },
    /// Anything, once the cell is emptied.
    Clear(Cell),
    /// Any one of the values.
    Choose(Items),
    /// Whether the other firing can finish.
    Test(Box<Firing>),
    /// A reference to a new instance, preferably this one; or `()` to be offered the next.
    Fresh(Instance),
    /// Anything, once the first token taken has waited this many nanoseconds.
    Wait(i64),
    /// The step is complete, with its [`Firing::puts`]; a function or a condition has this result.
    Done(Value),
    Disabled,
    Fault(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Firing {
    instance: Instance,
    pub(super) frame: Frame,
    callers: Vec<Frame>,
    /// How far an operation that has several needs has come.
    progress: u32,
    needs: u32,
    /// Set when an answer did not fit.
    stopped: Option<Option<Fault>>,
    /// Whether a delay disables it, as it does when a transition is only asked whether it can fire now.
    is_hasty: bool,
    /// Whether it is only asked if it can finish, so that what it would put does not matter.
    is_tested: bool,
    pub puts: Vec<(Cell, Value, u32)>,
    /// The most messages that it leaves waiting in one channel.
    pub backlog: u32,
    /// Its notes, if they are being kept, each with the statement of the transition that led to it.
    pub notes: Option<Vec<(Value, Span)>>,
    /// The choices made, if they are being recorded.
    pub binding: Option<Vec<(Arc<str>, Value)>>,
}

impl Firing {
    pub fn of_transition(model: &Model, transition: TransitionId, instance: &Instance) -> Self {
        let mut firing = Self::of_routine(model, model[transition].routine, instance);
        firing.frame.pc = model[transition].entry;
        firing
    }

    pub fn of_routine(model: &Model, routine: RoutineId, instance: &Instance) -> Self {
        Self::of_call(model, routine, instance.clone(), vec![Value::Ref(instance.clone())])
    }

    pub fn of_call(model: &Model, routine: RoutineId, instance: Instance, arguments: Vec<Value>) -> Self {
        Self {
            instance,
            frame: Frame::new(model, routine, arguments),
            callers: Vec::new(),
            progress: 0,
            needs: 0,
            stopped: None,
            is_hasty: false,
            is_tested: false,
            puts: Vec::new(),
            backlog: 0,
            notes: None,
            binding: None,
        }
    }

    pub fn recording(self) -> Self {
        Self { binding: Some(Vec::new()), ..self.noting() }
    }

    pub fn noting(self) -> Self {
        Self { notes: Some(Vec::new()), ..self }
    }

    /// The routine that is running, with its variables, unless the firing is only being tested.
    pub fn in_earnest(&self) -> Option<(RoutineId, Pc, &[Value])> {
        (!self.is_tested).then_some((self.frame.routine, self.frame.pc, &self.frame.regs))
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.callers.is_empty()
    }

    /// Lifts the limit on needs, for the one long step that creates the initial marking.
    pub(super) fn refresh(&mut self) {
        self.needs = 0;
    }

    /// Forgets the variables that will not be read again, so that more firings are equal.
    pub fn forget_dead(&mut self, model: &Model) {
        for frame in self.callers.iter_mut().chain([&mut self.frame]) {
            let live = &model[frame.routine].live[frame.pc as usize];
            let dead =
                frame.regs.iter_mut().zip(0..).filter(|(_, reg)| live.binary_search(&Reg(*reg)).is_err());
            dead.for_each(|(value, _)| *value = Value::Unbound);
        }
    }

    /// Runs up to the next need. Until that is answered, running again gives the same one.
    pub fn run(&mut self, model: &Model) -> Need {
        if let Some(stopped) = &self.stopped {
            return stopped.clone().map_or(Need::Disabled, Need::Fault);
        }
        for _ in 0..MAX_OPERATIONS {
            if self.needs > MAX_NEEDS {
                return self.exhausted(model, format!("one step uses places more than {MAX_NEEDS} times"));
            }
            match self.operate(model) {
                Ok(None) => {}
                Ok(Some(need)) => return need,
                Err(failure) => return Need::Fault(self.fault(model, failure)),
            }
        }
        self.exhausted(model, format!("one step takes over {MAX_OPERATIONS} operations; a loop that touches no shared state is a single step"))
    }

    pub(super) fn span(&self, model: &Model) -> Span {
        model[self.frame.routine].spans[self.frame.pc as usize]
    }

    fn exhausted(&self, model: &Model, message: String) -> Need {
        Need::Fault(Fault { message, span: self.span(model), exhausted: true })
    }

    fn fault(&self, model: &Model, failure: Failure) -> Fault {
        let (message, exhausted) = match failure {
            Failure::Error(message) => (message, false),
            Failure::TooLarge => {
                (format!("a value has over {} parts or {} levels", Value::MAX_SIZE, Value::MAX_DEPTH), true)
            }
        };
        // An operation with no span of its own is blamed on the statement that led to it.
        let span = match self.callers.first().filter(|_| self.span(model) == Span::default()) {
            Some(outermost) => model[outermost.routine].spans[outermost.pc as usize],
            None => self.span(model),
        };
        Fault { message, span, exhausted }
    }

    fn pending(&mut self, cell: &Cell) -> Option<&mut Value> {
        self.puts.iter_mut().rev().find(|(target, ..)| target == cell).map(|(_, value, _)| value)
    }

    /// Carries out one operation, unless it has a need.
    pub(super) fn operate(&mut self, model: &Model) -> Outcome<Option<Need>> {
        let frame = &mut self.frame;
        let mut next = frame.pc + 1;
        let need = match &model[frame.routine].code[frame.pc as usize] {
            Op::Match { pattern, value, otherwise } => {
                let value = frame.evaluate(model, value)?;
                let matched = frame.matches(model, pattern, &value)?;
                next = if matched { next } else { otherwise.unwrap_or(next) };
                (!matched && otherwise.is_none()).then_some(Need::Disabled)
            }
            Op::Append { to, value } => {
                let value = frame.evaluate(model, value)?;
                frame.regs[to.index()].append(value).ok_or(Failure::TooLarge)?;
                None
            }
            Op::Jump(target) => {
                next = *target;
                None
            }
            Op::Fork(targets) => Some(Need::Choose((1..=targets.len() as i64).map(Value::Int).collect())),
            Op::Pick { from, .. } => frame.evaluate(model, from)?.items().cloned().map(Need::Choose),
            Op::Take { cell, pattern, times } => Some(Need::Take {
                cell: frame.cell(cell),
                key: frame.key(model, pattern),
                times: frame.times(model, times, 1)?,
            }),
            Op::Read { cell, pattern } => {
                Some(Need::Read { cell: frame.cell(cell), key: frame.key(model, pattern) })
            }
            Op::Put { cell, value, times } => {
                let put = (frame.cell(cell), frame.evaluate(model, value)?, frame.times(model, times, 0)?);
                self.puts.extend((put.2 > 0).then_some(put));
                None
            }
            Op::Clear(cell) => Some(Need::Clear(frame.cell(cell))),
            Op::Count { cell, .. } => Some(Need::Count(frame.cell(cell))),
            Op::Remaining { cell, pattern, .. } => {
                Some(Need::Remaining { cell: frame.cell(cell), key: frame.key(model, pattern) })
            }
            Op::Note(note) => {
                if let Some(notes) = &mut self.notes {
                    let outermost = self.callers.first().unwrap_or(frame);
                    notes.push((
                        frame.evaluate(model, note)?,
                        model[outermost.routine].spans[outermost.pc as usize],
                    ));
                }
                None
            }
            Op::Backlog(waiting) => {
                self.backlog = self.backlog.max(frame.times(model, waiting, 0)?);
                None
            }
            Op::Get { cell, to } => {
                let cell = frame.cell(cell);
                let stored = self.pending(&cell).cloned().map(|value| self.frame.regs[to.index()] = value);
                stored.is_none().then_some(Need::Read { cell, key: None })
            }
            Op::Set { cell, value } => {
                let (cell, value) = (frame.cell(cell), frame.evaluate(model, value)?);
                let stored = self.pending(&cell).map(|pending| *pending = value);
                stored.is_none().then_some(Need::Take { cell, key: None, times: 1 })
            }
            Op::Test { .. } => {
                let mut inner = Self {
                    binding: None,
                    notes: None,
                    is_tested: true,
                    needs: self.needs + 1,
                    ..self.clone()
                };
                inner.frame.pc = next;
                Some(Need::Test(Box::new(inner)))
            }
            Op::New { net, .. } => Some(self.offer(model, *net)),
            Op::End => self.next_to_clear(model).map(Need::Clear),
            Op::After(_) if self.is_hasty => Some(Need::Disabled),
            Op::After(delay) => match frame.evaluate(model, delay)? {
                Value::Duration(nanoseconds @ 0..) => Some(Need::Wait(nanoseconds)),
                _ => return Err(Failure::Error("a delay cannot be negative".into())),
            },
            Op::Call { target, arguments, .. } => return self.call(model, *target, arguments),
            Op::Enter { transition, instance } => {
                let instance = frame.cell(&CellRef { owner: *instance, place: PlaceId::EXISTS }).owner;
                // An heir may have replaced it with a process.
                let Some(&transition) = model[instance.net()].named_transitions.get(transition) else {
                    return Ok(Some(Need::Disabled));
                };
                let entered = Self::of_transition(model, transition, &instance);
                *self = Self { needs: self.needs + 1, is_hasty: true, is_tested: true, ..entered };
                return Ok(None);
            }
            Op::Return(value) => {
                let value = frame.evaluate(model, value)?;
                let Some(caller) = self.callers.pop() else { return Ok(Some(Need::Done(value))) };
                self.frame = caller;
                self.accept(model, &value)?;
                return Ok(None);
            }
            Op::Fail(message) => {
                return Err(Failure::Error(Names::plain(model).text(&frame.evaluate(model, message)?)));
            }
            Op::Done => {
                self.puts.retain(|_| !self.is_tested);
                Some(Need::Done(Value::Unit))
            }
        };
        if need.is_none() {
            self.frame.pc = next;
        }
        Ok(need)
    }

    fn call(&mut self, model: &Model, target: Target, arguments: &[Expr]) -> Outcome<Option<Need>> {
        if self.callers.len() >= MAX_FRAMES {
            return Ok(Some(
                self.exhausted(model, format!("functions and ports are nested more than {MAX_FRAMES} deep")),
            ));
        }
        let arguments = arguments
            .iter()
            .map(|argument| self.frame.evaluate(model, argument))
            .collect::<Outcome<Vec<_>>>()?;
        let routine = match (target, arguments.first()) {
            (Target::Direct(routine), _) => routine,
            (Target::Virtual(selector), Some(Value::Ref(receiver))) => {
                let net = &model[receiver.net()];
                *net.routines
                    .get(&selector)
                    .ok_or_else(|| Failure::Error(format!("`{}` has no such port", net.name)))?
            }
            (Target::Oracle(question), _) => {
                let oracle =
                    model.oracle.as_ref().ok_or_else(|| Failure::Error("no role is played here".into()))?;
                return match oracle.answer(question, &arguments) {
                    Ok(answer) => self.accept(model, &answer).map(|_| None),
                    Err(fault) => Ok(Some(Need::Fault(fault))),
                };
            }
            _ => unreachable!("a port or a method has a receiver"),
        };
        self.callers.push(std::mem::replace(&mut self.frame, Frame::new(model, routine, arguments)));
        Ok(None)
    }

    /// The lowest identifier that has been neither refused nor used in this step.
    fn offer(&mut self, model: &Model, net: super::NetId) -> Need {
        if self.instance.lineage().count() > MAX_CALL_DEPTH {
            return self.exhausted(model, format!("method calls are nested more than {MAX_CALL_DEPTH} deep"));
        }
        // Objects belong to an initial one, so that a chain of successors does not need ever longer names.
        let owner = self.instance.lineage().find(|owner| model[net].is_method || owner.is_initial());
        let (owner, outermost) = (
            owner.expect("a lineage ends in an initial object").clone(),
            self.callers.first().unwrap_or(&self.frame),
        );
        let site = (outermost.routine, outermost.pc);
        loop {
            let instance = Instance::created(net, &owner, site, self.progress.into());
            if self.pending(&instance.cell(PlaceId::EXISTS)).is_none() {
                return Need::Fresh(instance);
            }
            self.progress += 1;
        }
    }

    /// An object that ends keeps its data for those that refer to it; a call keeps nothing.
    fn next_to_clear(&mut self, model: &Model) -> Option<Cell> {
        let net = &model[self.instance.net()];
        let ends = |place: &PlaceId| net.is_method || !model[*place].kind.is_data();
        let next = net.places.iter().filter(|place| ends(place)).nth(self.progress as usize);
        if next.is_none() {
            self.progress = 0;
            self.puts.retain(|(cell, ..)| cell.owner != self.instance || !ends(&cell.place));
        }
        next.map(|place| self.instance.cell(*place))
    }

    /// Answers the need that `run` returned. If the answer does not fit, the next `run` says so.
    pub fn give(&mut self, model: &Model, answer: &Value) {
        self.needs += 1;
        self.stopped = match self.accept(model, answer) {
            Ok(fits) => (!fits).then_some(None),
            Err(failure) => Some(Some(self.fault(model, failure))),
        };
    }

    pub(super) fn accept(&mut self, model: &Model, answer: &Value) -> Outcome<bool> {
        let frame = &mut self.frame;
        let mut next = frame.pc + 1;
        match &model[frame.routine].code[frame.pc as usize] {
            Op::Fork(targets) => {
                let Value::Int(branch) = answer else { unreachable!("a branch is chosen by its number") };
                next = targets[*branch as usize - 1];
                self.record("choice".into(), answer);
            }
            op @ (Op::Pick { pattern, .. } | Op::Take { pattern, .. } | Op::Read { pattern, .. }) => {
                if !frame.matches(model, pattern, answer)? {
                    return Ok(false);
                }
                let place = if let Op::Take { cell, .. } | Op::Read { cell, .. } = op {
                    Some(cell.place)
                } else {
                    None
                };
                self.record_match(model, pattern, place, answer);
            }
            Op::Count { to, .. } | Op::Get { to, .. } | Op::Call { to, .. } => {
                frame.regs[to.index()] = answer.clone()
            }
            Op::Remaining { cell, pattern, to } => {
                let (cell, mut kept, mut withdrawn) = (frame.cell(cell), Vec::new(), Vec::new());
                for put in std::mem::take(&mut self.puts) {
                    match put.0 == cell && frame.matches(model, pattern, &put.1)? {
                        true => withdrawn.extend(std::iter::repeat_n(put.1, put.2 as usize)),
                        false => self.puts.push(put),
                    }
                }
                for token in answer.parts() {
                    kept.extend(frame.matches(model, pattern, token)?.then(|| token.clone()));
                }
                frame.regs[to.index()] = Value::tuple(
                    [kept, withdrawn].map(|tokens| Value::List(tokens.into_iter().collect())).into(),
                );
            }
            Op::Set { cell, value } => self.puts.push((frame.cell(cell), frame.evaluate(model, value)?, 1)),
            Op::Test { to, end } => (frame.regs[to.index()], next) = (answer.clone(), *end),
            Op::New { to, .. } if let Value::Ref(instance) = answer => {
                frame.regs[to.index()] = answer.clone();
                self.puts.push((instance.cell(PlaceId::EXISTS), Value::Unit, 1));
                self.progress = 0;
            }
            Op::New { .. } | Op::End => (self.progress, next) = (self.progress + 1, frame.pc),
            _ => {}
        }
        self.frame.pc = next;
        Ok(true)
    }

    fn record(&mut self, name: Arc<str>, value: &Value) {
        self.binding.iter_mut().for_each(|binding| binding.push((name.clone(), value.clone())));
    }

    /// Records enough to tell this match from any other: its variables, or the token if they do not fix it.
    fn record_match(&mut self, model: &Model, pattern: &Pattern, place: Option<PlaceId>, token: &Value) {
        let kind = place.map_or(PlaceKind::Bag, |place| model[place].kind);
        let has_one_token = matches!(kind, PlaceKind::Internal | PlaceKind::Control { .. })
            && place.is_some_and(|place| !model[place].midway);
        if self.binding.is_none() || has_one_token {
            return;
        }
        let mut is_fixed = true;
        pattern.for_each_leaf(&mut |leaf| match leaf {
            Pattern::Bind(reg) | Pattern::Unify(reg)
                if let Some(name) = &model[self.frame.routine].names[reg.index()] =>
            {
                self.record(name.clone(), &self.frame.regs[reg.index()].clone());
            }
            Pattern::Equal(_) => {}
            _ => is_fixed = false,
        });
        match place {
            _ if is_fixed || *token == Value::Unit => {}
            Some(place) if kind.is_data() => self.record(model[place].name.as_str().into(), token),
            Some(_) if kind == PlaceKind::Calling => self.record("call".into(), token.key()),
            Some(_) => self.record("held".into(), token),
            None => self.record("pick".into(), token),
        }
    }
}
