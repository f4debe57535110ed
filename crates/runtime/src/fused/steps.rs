//! The firing rule on symbolic values. It follows `Firing`, and leaves to that whatever is rare or goes wrong.

use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{
    Builtin, CellRef, Expr, Op, Pattern, Pc, PlaceKind, Reg, RoutineId, Target, TransitionId, Value,
    with_stack,
};

use super::cells::{Cursor, Found, Spot, Token};
use super::code::{Compute, Kind, Test};
use super::machine::Stop;
use super::recorder::{Recorded, Recorder, ThingId};
use super::terms::Node;
use crate::object::Layout;
use crate::plain::is_result;
use crate::settings::Meaning;
use crate::turn::LEAD;

const MAX_WEIGHT: i64 = 8;
const MAX_FRAMES: usize = 200;
const MAX_CHOICES: usize = 1000;

/// Among more alternatives than this, the random choice is computed rather than made a fork of the path.
const MAX_DICE: usize = 4;

#[derive(Clone)]
struct Frame {
    routine: RoutineId,
    pc: Pc,
    regs: Vec<Node>,
}

/// A step so far.
#[derive(Clone)]
pub struct Draft {
    pub of: (ThingId, TransitionId),
    frame: Frame,
    callers: Vec<Frame>,
    /// `None` clears the cell.
    removed: Vec<(Spot, Option<Token>)>,
    puts: Vec<(Spot, Node)>,
    pub notes: Vec<(Node, Span)>,
    pub tallies: Vec<(ThingId, usize)>,
    pub born: Vec<ThingId>,
    pub is_ahead: bool,
    is_tested: bool,
    is_hasty: bool,
    choices: usize,
}

type Finished = Recorded<Option<Draft>>;

impl Draft {
    /// What it has taken from a cell; `None` if it has cleared that.
    fn gone(&self, spot: Spot) -> Option<Vec<Token>> {
        self.removed.iter().filter(|(own, _)| *own == spot).map(|(_, token)| *token).collect()
    }

    fn pending(&mut self, spot: Spot) -> Option<&mut Node> {
        self.puts.iter_mut().rev().find(|(own, _)| *own == spot).map(|(_, value)| value)
    }

    fn at(&self, pc: Pc) -> Self {
        let mut draft = self.clone();
        (draft.frame.pc, draft.choices) = (pc, self.choices + 1);
        draft
    }

    fn onward(&self) -> Self {
        self.at(self.frame.pc + 1)
    }

    fn set(&mut self, reg: &Reg, value: Node) {
        self.frame.regs[reg.index()] = value;
    }
}

impl Recorder<'_, '_> {
    fn frame(&mut self, routine: RoutineId, pc: Pc, mut regs: Vec<Node>) -> Frame {
        regs.resize(self.model[routine].names.len(), self.constant(Value::Unbound));
        Frame { routine, pc, regs }
    }

    pub fn draft(&mut self, thing: ThingId, transition: TransitionId) -> Draft {
        let frame = self.frame(
            self.model[transition].routine,
            self.model[transition].entry,
            vec![self.things[thing].node],
        );
        let (callers, removed, puts, notes, tallies, born, is_ahead, is_tested, is_hasty, choices) =
            Default::default();
        Draft {
            of: (thing, transition),
            frame,
            callers,
            removed,
            puts,
            notes,
            tallies,
            born,
            is_ahead,
            is_tested,
            is_hasty,
            choices,
        }
    }

    /// Makes the step's effects part of what the turn knows.
    pub fn take_step(&mut self, step: Draft) {
        let mut removed = step.removed.clone();
        // Later positions go first, so that the earlier ones stay right.
        removed.sort_by_key(|(_, token)| match token {
            Some(Token::Old(_)) => 0,
            Some(Token::New(at)) => usize::MAX - 1 - at,
            None => usize::MAX,
        });
        for (spot, token) in removed {
            let holdings = self.holdings(spot);
            match token {
                Some(Token::Old(node)) => holdings.taken.push(node),
                Some(Token::New(at)) => _ = holdings.added.remove(at),
                None => {
                    (holdings.is_cleared, holdings.taken, holdings.added) = (true, Vec::new(), Vec::new())
                }
            }
        }
        step.puts.iter().for_each(|(spot, token)| self.holdings(*spot).added.push(*token));
        for &thing in &step.born {
            let net = self.things[thing].net;
            let is_call = self.model[net].is_method
                || self.shift.settings.joins(net, self.layout(thing), self.calls.len());
            self.calls.extend(is_call.then_some(thing));
        }
        self.taken.push(step);
    }

    fn place(&mut self, draft: &Draft, cell: &CellRef) -> Recorded<Spot> {
        self.spot(draft.frame.regs[cell.owner.index()], cell.place)
    }

    fn weight(&mut self, draft: &Draft, times: &Expr, least: i64) -> Recorded<usize> {
        let times = self.evaluate(&draft.frame.regs, times).and_then(|times| self.number(times))?;
        if (least..=MAX_WEIGHT).contains(&times) { Ok(times as usize) } else { Err(Stop::Plain) }
    }

    /// The first way in which the step can finish.
    pub fn resume(&mut self, draft: Draft) -> Finished {
        with_stack(|| self.go_on(draft))
    }

    fn go_on(&mut self, mut draft: Draft) -> Finished {
        loop {
            self.count_operation()?;
            let (model, &Frame { routine, pc, .. }) = (self.model, &draft.frame);
            let mut next = pc + 1;
            match &model[routine].code[pc as usize] {
                Op::Match { pattern, value, otherwise } => {
                    let value = self.evaluate(&draft.frame.regs, value)?;
                    if !self.matches(&mut draft.frame.regs, pattern, value)? {
                        let Some(otherwise) = otherwise else { return Ok(None) };
                        next = *otherwise;
                    }
                }
                Op::Append { to, value } => {
                    let operands = [draft.frame.regs[to.index()], self.evaluate(&draft.frame.regs, value)?];
                    draft.set(to, self.apply(Builtin::Push, &operands)?);
                }
                Op::Jump(target) => next = *target,
                Op::Fork(targets) => {
                    return self.one_of(targets.iter().map(|target| draft.at(*target)).collect());
                }
                Op::Pick { pattern, from } => return self.pick(draft, pattern, from),
                Op::Take { cell, pattern, times } => {
                    let (spot, times) = (self.place(&draft, cell)?, self.weight(&draft, times, 1)?);
                    return self.offer(draft, spot, pattern, times);
                }
                Op::Read { cell, pattern } => {
                    return self.place(&draft, cell).and_then(|spot| self.offer(draft, spot, pattern, 0));
                }
                Op::Put { cell, value, times } => {
                    let put = (self.place(&draft, cell)?, self.evaluate(&draft.frame.regs, value)?);
                    draft.puts.extend(std::iter::repeat_n(put, self.weight(&draft, times, 0)?));
                }
                Op::Clear(cell) => self.place(&draft, cell).and_then(|spot| self.clear(&mut draft, spot))?,
                Op::Count { cell, to } => {
                    let spot = self.place(&draft, cell)?;
                    draft.set(to, self.count(spot)?);
                }
                Op::Remaining { cell, pattern, to } => {
                    let left = self
                        .place(&draft, cell)
                        .and_then(|spot| self.remaining(&mut draft, spot, pattern))?;
                    draft.set(to, left);
                }
                Op::Get { cell, to } => {
                    let spot = self.place(&draft, cell)?;
                    let value = match draft.pending(spot) {
                        Some(pending) => *pending,
                        None => self.only(spot, &[]).map(|token| self.token(spot, token))?,
                    };
                    draft.set(to, value);
                }
                Op::Set { cell, value } => {
                    let (spot, value) = (self.place(&draft, cell)?, self.evaluate(&draft.frame.regs, value)?);
                    if let Some(pending) = draft.pending(spot) {
                        *pending = value;
                    } else {
                        let old = self.only(spot, &draft.gone(spot).ok_or(Stop::Plain)?)?;
                        draft.removed.push((spot, Some(old)));
                        draft.puts.push((spot, value));
                    }
                }
                Op::Test { to, end } => {
                    let holds = self
                        .resume(Draft { removed: Vec::new(), is_tested: true, ..draft.onward() })?
                        .is_some();
                    draft.set(to, self.truth(holds));
                    next = *end;
                }
                Op::New { net, to } => {
                    let outermost = draft.callers.first().unwrap_or(&draft.frame);
                    let thing = self.new_thing(*net, (outermost.routine, outermost.pc));
                    draft.set(to, self.things[thing].node);
                    draft.puts.push(((thing, Layout::EXISTS), self.constant(Value::Unit)));
                    draft.born.push(thing);
                }
                Op::End => self.end(&mut draft)?,
                Op::After(delay) if draft.is_hasty || !self.has_waited(&draft, delay)? => return Ok(None),
                Op::After(_) => {}
                Op::Call { target, arguments, to } => {
                    let arguments =
                        arguments.iter().map(|argument| self.evaluate(&draft.frame.regs, argument));
                    let arguments: Vec<Node> = arguments.collect::<Recorded<_>>()?;
                    if let Target::Oracle(question) = target {
                        let operands = self.sources(&arguments)?;
                        draft.set(to, self.compute(Compute::Ask(*question, operands))?);
                    } else {
                        let callee =
                            self.callee(target, &arguments)?.filter(|_| draft.callers.len() < MAX_FRAMES);
                        let frame = self.frame(callee.ok_or(Stop::Plain)?, 0, arguments);
                        draft.callers.push(std::mem::replace(&mut draft.frame, frame));
                        continue;
                    }
                }
                Op::Enter { transition, instance } => {
                    let thing = self.thing(draft.frame.regs[instance.index()])?;
                    let named = model[self.things[thing].net].named_transitions.get(transition);
                    let entered = self.draft(thing, *named.ok_or(Stop::Plain)?);
                    draft = Draft {
                        is_hasty: true,
                        is_tested: true,
                        removed: draft.removed,
                        choices: draft.choices,
                        ..entered
                    };
                    continue;
                }
                Op::Note(_) | Op::Backlog(_) if draft.is_tested => {}
                Op::Note(note) => {
                    self.evaluate(&draft.frame.regs, note).and_then(|note| self.note(&mut draft, note))?
                }
                Op::Backlog(waiting) => draft.is_ahead |= self.is_ahead(&draft, waiting)?,
                Op::Return(value) => {
                    let value = self.evaluate(&draft.frame.regs, value)?;
                    let Some(caller) = draft.callers.pop() else { return Ok(Some(draft)) };
                    let Op::Call { to, .. } = &model[caller.routine].code[caller.pc as usize] else {
                        unreachable!("a caller stands at its call")
                    };
                    (next, draft.frame) = (caller.pc + 1, caller);
                    draft.set(to, value);
                }
                Op::Fail(_) => return Err(Stop::Plain),
                Op::Done => return Ok(Some(draft)),
            }
            draft.frame.pc = next;
        }
    }

    fn callee(&mut self, target: &Target, arguments: &[Node]) -> Recorded<Option<RoutineId>> {
        let Target::Virtual(selector) = target else {
            return Ok(if let Target::Direct(routine) = target { Some(*routine) } else { None });
        };
        let net = match self.value(arguments[0]).and_then(Value::instance) {
            Some(known) => known.net(),
            None => self.thing(arguments[0]).map(|thing| self.things[thing].net)?,
        };
        Ok(self.model[net].routines.get(selector).copied())
    }

    /// Whether the order in which alternatives are tried can decide what happens.
    fn is_deciding(&self, draft: &Draft) -> bool {
        !draft.is_tested && self.fuel.is_none()
    }

    fn one_of(&mut self, mut drafts: Vec<Draft>) -> Finished {
        // A wait for a message or a delay prefers the message.
        let is_delay = |draft: &Draft| {
            let code = &self.model[draft.frame.routine].code[draft.frame.pc as usize..];
            matches!(code.iter().find(|op| !matches!(op, Op::Match { .. } | Op::Jump(_))), Some(Op::After(_)))
        };
        if drafts.len() > 1 && self.is_deciding(&drafts[0]) && !drafts.iter().any(is_delay) {
            let roll = (drafts[0].of.0, drafts[0].of.1, drafts[0].choices);
            for draft in std::mem::take(&mut drafts) {
                drafts.extend(self.may_finish(draft.clone(), 0)?.then_some(draft));
            }
            if drafts.len() > 1 {
                let first = match self.rolls.get(&roll) {
                    Some(first) => *first,
                    None => self.guard(Test::Dice(drafts.len()))? as usize,
                };
                self.rolls.insert(roll, first);
                let count = drafts.len();
                drafts.rotate_left(first % count);
            }
        }
        drafts.into_iter().map(|draft| self.resume(draft)).find_map(Result::transpose).transpose()
    }

    /// The step after its pattern has met a value, if they match.
    fn given(&mut self, draft: &Draft, pattern: &Pattern, value: Node) -> Finished {
        let mut draft =
            Some(draft.onward()).filter(|draft| draft.choices < MAX_CHOICES).ok_or(Stop::Plain)?;
        Ok(self.matches(&mut draft.frame.regs, pattern, value)?.then_some(draft))
    }

    fn pick(&mut self, draft: Draft, pattern: &Pattern, from: &Expr) -> Finished {
        let Frame { routine, pc, .. } = draft.frame;
        if !draft.is_tested
            && self.shift.settings.hosted.contains_key(&routine)
            && is_result(&self.model[routine].code, pc)
        {
            return Err(Stop::Plain);
        }
        let (from, is_deciding) = (self.evaluate(&draft.frame.regs, from)?, self.is_deciding(&draft));
        if let Some(items) = self.parts(from)?.filter(|items| items.len() <= MAX_DICE || !is_deciding) {
            let drafts = items.into_iter().filter_map(|item| self.given(&draft, pattern, item).transpose());
            let drafts = drafts.collect::<Recorded<_>>()?;
            return self.one_of(drafts);
        }
        let length = self.apply(Builtin::Len, &[from])?;
        let offset = if is_deciding { Some(self.compute(Compute::Random)?) } else { None };
        for position in 0.. {
            let mut index = self.constant(Value::Int(position));
            if !self.less(index, length)? {
                break;
            }
            if let Some(offset) = offset {
                index = self.apply(Builtin::Add, &[index, offset])?;
                index = self.apply(Builtin::Remainder, &[index, length])?;
            }
            let item = self.apply(Builtin::Nth, &[from, index])?;
            if let Some(step) =
                self.given(&draft, pattern, item)?.map(|draft| self.resume(draft)).transpose()?.flatten()
            {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn cursor(&mut self, draft: &Draft, spot: Spot, pattern: &Pattern) -> Recorded<Cursor> {
        let is_keyed = self.kind(spot) != PlaceKind::Queue
            && (self.kind(spot).is_data() || self.survey(spot)? == Found::Several);
        let key = if is_keyed { self.key(&draft.frame.regs, pattern)? } else { None };
        self.note_seen(spot, key);
        Ok(Cursor::new(spot, key))
    }

    /// The token of a variable.
    fn only(&mut self, spot: Spot, gone: &[Token]) -> Recorded<Token> {
        self.note_seen(spot, None);
        self.next(&mut Cursor::new(spot, None), gone, false)?.ok_or(Stop::Plain)
    }

    /// A read is a take of no copies.
    fn offer(&mut self, draft: Draft, spot: Spot, pattern: &Pattern, times: usize) -> Finished {
        let Some(gone) = (if times == 0 { Some(Vec::new()) } else { draft.gone(spot) }) else {
            return Ok(None);
        };
        let (mut cursor, is_queue) =
            (self.cursor(&draft, spot, pattern)?, self.kind(spot) == PlaceKind::Queue);
        while let Some(token) = self.next(&mut cursor, &gone, false)? {
            let value = self.token(spot, token);
            if let Some(mut draft) = self.given(&draft, pattern, value)? {
                draft.removed.extend((times > 0).then_some((spot, Some(token))));
                let is_enough = (1..times).try_fold(true, |all, _| {
                    Ok::<_, Stop>(all && self.take_another(&mut draft, spot, value)?)
                })?;
                if is_enough && let Some(step) = self.resume(draft)? {
                    return Ok(Some(step));
                }
            }
            if is_queue {
                break;
            }
        }
        Ok(None)
    }

    /// Whether there is one more copy of the value for the step to take.
    fn take_another(&mut self, draft: &mut Draft, spot: Spot, value: Node) -> Recorded<bool> {
        let (mut cursor, gone) = (Cursor::new(spot, None), draft.gone(spot).unwrap_or_default());
        while let Some(token) = self.next(&mut cursor, &gone, false)? {
            let found = self.token(spot, token);
            if self.equal(found, value)? {
                draft.removed.push((spot, Some(token)));
                return Ok(true);
            }
            if self.kind(spot) == PlaceKind::Queue {
                break;
            }
        }
        Ok(false)
    }

    fn remaining(&mut self, draft: &mut Draft, spot: Spot, pattern: &Pattern) -> Recorded<Node> {
        let (mut kept, mut withdrawn) = (Vec::new(), Vec::new());
        for put in std::mem::take(&mut draft.puts) {
            match put.0 == spot && self.matches(&mut draft.frame.regs, pattern, put.1)? {
                true => withdrawn.push(put.1),
                false => draft.puts.push(put),
            }
        }
        if let Some(mut gone) = draft.gone(spot) {
            let mut cursor = self.cursor(draft, spot, pattern)?;
            while let Some(token) = self.next(&mut cursor, &gone, true)? {
                let value = self.token(spot, token);
                gone.push(token);
                kept.extend(self.matches(&mut draft.frame.regs, pattern, value)?.then_some(value));
            }
        }
        let lists = [kept, withdrawn].map(|tokens| self.compound(Kind::List, tokens));
        Ok(self.compound(Kind::Tuple, lists.into()))
    }

    fn clear(&mut self, draft: &mut Draft, spot: Spot) -> Recorded<()> {
        // A call that is given up ends with all that it has called.
        if self.kind(spot) == PlaceKind::Calling
            && let Some(gone) = draft.gone(spot)
            && self.next(&mut Cursor::new(spot, None), &gone, false)?.is_some()
        {
            return Err(Stop::Plain);
        }
        draft.removed.push((spot, None));
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) -> Recorded<()> {
        let (thing, model) = (draft.of.0, self.model);
        let net = &model[self.things[thing].net];
        for place in net.places.iter().filter(|place| net.is_method || !model[**place].kind.is_data()) {
            let spot = self.spot(self.things[thing].node, *place)?;
            self.clear(draft, spot)?;
            draft.puts.retain(|(own, _)| *own != spot);
        }
        Ok(())
    }

    fn has_waited(&mut self, draft: &Draft, delay: &Expr) -> Recorded<bool> {
        let token = match draft.removed.first() {
            Some((_, Some(Token::New(_)))) => None,
            // Only the arrival of a token's oldest copy can be looked up.
            Some(&(spot, Some(Token::Old(token)))) if self.holdings(spot).taken.is_empty() => {
                Some((self.things[spot.0].handle.ok_or(Stop::Plain)?, spot.1, self.source(token)?).into())
            }
            _ => return Err(Stop::Plain),
        };
        let delay = self.evaluate(&draft.frame.regs, delay).and_then(|delay| self.source(delay))?;
        let due = self.compute(Compute::Due { delay, token })?;
        let test = Test::IsOver(self.source(due)?);
        let is_over = self.guard(test)? == 1;
        self.delays.extend((!is_over).then_some(due));
        Ok(is_over)
    }

    fn is_ahead(&mut self, draft: &Draft, waiting: &Expr) -> Recorded<bool> {
        let waiting = self.evaluate(&draft.frame.regs, waiting)?;
        let mut is_above = |limit: u32| {
            let limit = self.constant(Value::Int(limit.into()));
            self.less(limit, waiting)
        };
        let (is_ahead, most) = (is_above(LEAD)?, self.shift.settings.mailbox);
        let most = most.map(|most| self.constant(Value::Int(most.into())));
        if most.map(|most| self.less(most, waiting)).transpose()? == Some(true) {
            Err(Stop::Plain)
        } else {
            Ok(is_ahead)
        }
    }

    fn note(&mut self, draft: &mut Draft, note: Node) -> Recorded<()> {
        let Kind::Variant(id) = self.open(note)?.0 else { return Ok(()) };
        let meaning = self.shift.settings.notes.get(&id).copied();
        if meaning == Some(Meaning::Reported) {
            let outermost = draft.callers.first().unwrap_or(&draft.frame);
            draft.notes.push((note, self.model[outermost.routine].spans[outermost.pc as usize]));
        }
        let Some((figure, path)) = meaning.and_then(Meaning::tallied) else { return Ok(()) };
        if meaning == Some(Meaning::Ended) {
            let has_succeeded = self.part(note, Meaning::HAS_SUCCEEDED)?;
            if self.open(has_succeeded)?.0 == Kind::Bool(true) {
                return Ok(());
            }
        }
        let agent = path.iter().try_fold(note, |whole, at| self.part(whole, *at))?;
        draft.tallies.push((self.thing(agent)?, figure));
        Ok(())
    }
}
