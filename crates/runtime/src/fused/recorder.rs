//! Takes one turn on symbolic values, and writes down what is left to do.
//!
//! It looks at the world only through guards, which the machine answers as they are written down.

use colloquy_model::kernel::{Model, NetId, Pc, RoutineId, TransitionId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cells::{Holdings, Spot};
use super::code::{Compute, Ending, Instruction, MAX_LINE, Root, Test};
use super::machine::{Machine, NO_CALL, Stop};
use super::steps::Draft;
use super::terms::{Node, Term};
use crate::object::Layout;
use crate::shift::{Handle, Shift};
use crate::turn::Outcome;

const MAX_OPERATIONS: usize = 200_000;
const MAX_CALLS: usize = 6;

/// The instructions that may be spent on showing that a transition which has fired cannot fire again.
const SECOND_LOOK: usize = 3;

pub type Recorded<T> = Result<T, Stop>;

/// An object that the turn has met or made. The first is the actor.
pub struct Thing {
    pub net: NetId,
    pub node: Node,
    /// One that the turn makes has none until it must really exist.
    pub handle: Option<Handle>,
    /// Where the turn makes it.
    pub site: Option<(RoutineId, Pc)>,
    pub cells: Vec<Holdings>,
}

pub type ThingId = usize;

pub struct Recorder<'s, 'r> {
    pub model: &'r Model,
    pub shift: &'s mut Shift<'r>,
    machine: &'s mut Machine,
    pub line: Vec<Instruction>,
    pub terms: Vec<Term>,
    pub unequal: FxHashSet<(Node, Node)>,
    /// The terms that have parts, and that the machine has without building them again.
    pub at_hand: Vec<Node>,
    /// The computations that would give the same again, by their positions in the line.
    computed: Vec<(usize, Node)>,
    pub things: Vec<Thing>,
    /// How many more instructions the attempt in hand may have, if it is only a look ahead.
    pub fuel: Option<usize>,
    operations: usize,
    /// So that a transition which is tried again makes the same random choices.
    pub rolls: FxHashMap<(ThingId, TransitionId, usize), usize>,
    /// What has been looked at since the latest step, each with its key, and the delays that were not over.
    pub seen: Vec<(Spot, Option<Node>)>,
    pub delays: Vec<Node>,
    pub calls: Vec<ThingId>,
    /// The steps so far, with what they leave to be done at the end.
    pub taken: Vec<Draft>,
}

impl<'s, 'r> Recorder<'s, 'r> {
    pub fn new(shift: &'s mut Shift<'r>, machine: &'s mut Machine) -> Self {
        let (line, terms, unequal, at_hand, computed, things, rolls, seen, delays, calls, taken) =
            Default::default();
        let (model, net) = (shift.world.model, shift.object(0).net());
        let mut recorder = Self {
            model,
            shift,
            machine,
            line,
            terms,
            unequal,
            at_hand,
            computed,
            things,
            fuel: None,
            operations: 0,
            rolls,
            seen,
            delays,
            calls,
            taken,
        };
        let actor = recorder.unknown(Root::Object(0).into());
        recorder.meet(actor, net, Some(0), None);
        recorder
    }

    pub fn layout(&self, thing: ThingId) -> &'r Layout {
        &self.shift.world.layouts[self.things[thing].net.index()]
    }

    pub fn count_operation(&mut self) -> Recorded<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS { Err(Stop::Plain) } else { Ok(()) }
    }

    fn make_room(&mut self) -> Recorded<()> {
        self.fuel = self.fuel.map(|fuel| fuel.checked_sub(1).ok_or(Stop::Tired)).transpose()?;
        if self.line.len() >= MAX_LINE { Err(Stop::Plain) } else { Ok(()) }
    }

    pub fn guard(&mut self, test: Test) -> Recorded<u64> {
        if matches!(test, Test::Admits(..) | Test::Less(..) | Test::Equal(..)) {
            for earlier in &self.line {
                if let Instruction::Guard { test: own, expected, .. } = earlier
                    && *own == test
                {
                    return Ok(*expected);
                }
            }
        }
        self.make_room()?;
        let expected = self.machine.test(self.shift, &test)?;
        self.line.push(Instruction::Guard { test, expected, fork: 0 });
        Ok(expected)
    }

    pub fn compute(&mut self, compute: Compute) -> Recorded<Node> {
        let is_same = |at: usize| matches!(&self.line[at], Instruction::Compute(own) if *own == compute);
        if let Some((_, earlier)) = self.computed.iter().find(|(at, _)| is_same(*at)) {
            return Ok(*earlier);
        }
        self.make_room()?;
        // If it fails now, it need not fail for all who come this way, so the line is not kept.
        self.machine.compute(self.shift, &compute).map_err(|stop| match stop {
            Stop::Plain => Stop::Unlucky,
            other => other,
        })?;
        let (result, is_pure) = (
            self.latest_result(),
            matches!(compute, Compute::Build(..) | Compute::Apply(..) | Compute::Ask(..)),
        );
        self.computed.extend(is_pure.then_some((self.line.len(), result)));
        self.line.push(Instruction::Compute(compute));
        Ok(result)
    }

    pub fn latest_result(&mut self) -> Node {
        self.unknown(Root::Result(self.machine.results.count as u32 - 1).into())
    }

    /// Whether the attempt may succeed, as far as so many instructions show.
    pub fn may_finish(&mut self, draft: Draft, fuel: usize) -> Recorded<bool> {
        let outer = self.fuel.replace(fuel);
        let outcome = self.resume(draft);
        self.fuel = outer;
        match outcome {
            Err(Stop::Tired | Stop::Plain) => Ok(true),
            outcome => outcome.map(|step| step.is_some()),
        }
    }

    fn find_calls(&mut self) -> Recorded<()> {
        for position in 0..MAX_CALLS {
            let found = self.guard(Test::Call(position))?;
            if found == NO_CALL {
                return Ok(());
            }
            let node = self.unknown(Root::Object((found >> 32) as u16).into());
            let call = self.held(node, found);
            self.calls.push(call);
        }
        Err(Stop::Plain)
    }

    /// Fires the first of a thing's transitions that can fire and has not yet.
    fn advance(&mut self, thing: ThingId, is_busy: &mut bool) -> Recorded<bool> {
        for (transition, _) in &self.layout(thing).transitions {
            let draft = self.draft(thing, *transition);
            if self.taken.iter().any(|step| step.of == (thing, *transition)) {
                *is_busy = *is_busy || self.may_finish(draft, SECOND_LOOK)?;
            } else if let Some(step) = self.resume(draft)? {
                self.take_step(step);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each transition fires at most once. Calls go first, and while one is busy the actor's own transitions wait.
    pub fn turn(&mut self, only_own: bool) -> Recorded<Ending> {
        self.find_calls()?;
        let (calls, mut is_call_busy, mut is_busy) = (self.calls.clone(), false, only_own);
        'passes: loop {
            self.seen.clear();
            self.delays.clear();
            for position in 0..if only_own { 0 } else { self.calls.len() } {
                if self.advance(self.calls[position], &mut is_call_busy)? {
                    continue 'passes;
                }
            }
            if is_call_busy || !self.advance(0, &mut is_busy)? {
                break;
            }
        }
        let is_ahead = self.taken.iter().any(|step| step.is_ahead);
        let busy = Outcome::Busy { has_neglected: is_call_busy, is_ahead };
        self.ending(if is_busy || is_call_busy { busy } else { Outcome::Asleep }, &calls)
    }
}
