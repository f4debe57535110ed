//! Unfolds a model into a P/T net with the same state graph.
//!
//! Each token that a cell could ever hold becomes a place, and each way for a firing to finish becomes a
//! transition. "Could hold" is found by a fixpoint that ignores which tokens occur together, so no state
//! is visited, and some places and transitions may turn out dead.

mod assemble;
mod conditions;

use std::collections::BTreeMap;

pub use conditions::{Decisions, Next, Term};
use indexmap::{IndexMap, IndexSet};

use super::{
    Cell, Contents, Fault, Firing, Instance, Marking, Model, Names, Need, PlaceId, PlaceKind, RoutineId,
    TransitionId, Value,
};
use crate::pt;

/// Needs answered, over all rounds: a few seconds.
const MAX_WORK: u64 = 6_000_000;
const MAX_TRANSITIONS: usize = 1_000_000;
/// In a range, the next number stands for no limit.
const MOST_TAKEN: u32 = u32::MAX - 1;
const CUT_SHORT: &str = "time or memory has run out";

pub struct Unfolding {
    pub net: pt::Net,
    /// The net's last transitions stand for what it cannot express, each for the reason given. The rest of
    /// the net is a true unfolding only if none of these is ever enabled.
    pub escapes: Vec<String>,
    /// For each of the net's transitions, whose step it is.
    pub origins: Vec<(Instance, TransitionId)>,
    /// All that could come to exist.
    pub instances: Vec<Instance>,
    /// A place for each way to go wrong.
    pub faults: BTreeMap<Fault, pt::PlaceId>,
    /// The routines that were asked for, as far as a net can express them.
    pub conditions: BTreeMap<RoutineId, Decisions>,
    /// Each token that a cell could hold, with its number of copies.
    tokens: Vec<((Cell, Value), pt::Sum)>,
    /// As they start. A net has no order, and can do nothing to a queue but empty it.
    queues: Vec<(Cell, Contents)>,
}

/// What a way through a firing asks of the unfolded places, and does to them.
#[derive(Clone, Default)]
struct Path {
    /// At least the first number of tokens, and fewer than the second.
    ranges: BTreeMap<usize, (u32, u32)>,
    taken: BTreeMap<usize, u32>,
    cleared: Vec<Cell>,
}

enum Ending {
    Done(Vec<(Cell, Value, u32)>),
    Fault(Fault),
    Escape(&'static str),
}

type Way = (Path, Ending, Vec<(std::sync::Arc<str>, Value)>);

struct Unfolder<'a> {
    model: &'a Model,
    places: IndexSet<(Cell, Value)>,
    by_cell: IndexMap<Cell, Vec<usize>>,
    calls: u64,
    /// Whether the transition at hand is a step of a thread, which has one call under way at most.
    sequential: bool,
    work: u64,
    permit: &'a dyn Fn() -> bool,
    /// The work at which the permit is next asked.
    next_look: u64,
}

/// `calls` is how many calls from one site may be under way at once, side by side or nested. It gives up once `permit` is false.
pub fn unfold(
    model: &Model,
    initial: &Marking,
    calls: u64,
    routines: &[RoutineId],
    permit: &dyn Fn() -> bool,
) -> Result<Unfolding, String> {
    let mut unfolder = Unfolder {
        model,
        places: IndexSet::new(),
        by_cell: IndexMap::new(),
        calls,
        sequential: false,
        work: 0,
        permit,
        next_look: 0,
    };
    for (cell, contents) in &initial.cells {
        contents.0.iter().for_each(|(token, _)| _ = unfolder.place(cell, token));
    }
    let mut names = Names::new(model, initial);
    loop {
        let (known, mut ways) = (unfolder.places.len(), Vec::new());
        let instances = unfolder
            .by_cell
            .keys()
            .filter(|cell| cell.place == PlaceId::EXISTS)
            .map(|cell| cell.owner.clone());
        let instances: Vec<Instance> = instances.collect();
        for instance in &instances {
            for &transition in &model[instance.net()].transitions {
                ways.extend(
                    unfolder.ways_of(instance, transition).into_iter().map(|way| (instance, transition, way)),
                );
                if !unfolder.may_go_on() || ways.len() > MAX_TRANSITIONS {
                    permit().then_some(()).ok_or(CUT_SHORT)?;
                    let largest = unfolder.by_cell.iter().max_by_key(|(_, tokens)| tokens.len());
                    let (cell, count) =
                        largest.map_or((String::new(), 0), |(cell, tokens)| (names.cell(cell), tokens.len()));
                    return Err(format!(
                        "the net would be too large: `{cell}` alone has {count} or more possible values"
                    ));
                }
            }
        }
        if unfolder.places.len() == known {
            instances
                .iter()
                .filter(|instance| !instance.is_initial())
                .for_each(|instance| names.introduce(instance));
            ways.sort_by_key(|(_, _, (_, ending, _))| matches!(ending, Ending::Escape(_)));
            let mut unfolding = unfolder.assemble(initial, &ways, &names)?;
            let meanings = Vec::from_iter(unfolding.tokens.iter().map(|(_, copies)| copies.clone()));
            let decisions = |routine: &RoutineId| Some((*routine, unfolder.decisions(*routine, &meanings)?));
            unfolding.conditions = routines.iter().filter_map(decisions).collect();
            permit().then_some(()).ok_or(CUT_SHORT)?;
            return Ok(Unfolding { instances, ..unfolding });
        }
    }
}

impl Path {
    fn range(&self, place: usize) -> (u32, u32) {
        self.ranges.get(&place).copied().unwrap_or((0, u32::MAX))
    }

    fn narrowed(&self, place: usize, (least, below): (u32, u32)) -> Option<Self> {
        let old = self.range(place);
        let new = (old.0.max(least), old.1.min(below));
        (new.0 < new.1).then(|| {
            let mut path = self.clone();
            path.ranges.insert(place, new);
            path
        })
    }

    /// Splits the path into cases that exclude each other, each with the first of `ways` that it implies.
    fn cases<'w>(self, ways: &'w [Way], work: &mut u64) -> Vec<(Path, Option<&'w Ending>)> {
        let (mut open, mut cases) = (vec![(self, 0)], Vec::new());
        while let Some((path, index)) = open.pop().filter(|_| *work <= MAX_WORK) {
            *work += 1 + path.ranges.len() as u64 / 8;
            let Some((way, ending, _)) = ways.get(index) else {
                cases.push((path, None));
                continue;
            };
            let mut inside = Some(path);
            for (&place, &(least, below)) in &way.ranges {
                let Some(path) = inside else { break };
                let outside = [(0, least), (below, u32::MAX)]
                    .into_iter()
                    .filter_map(|range| path.narrowed(place, range));
                open.extend(outside.map(|path| (path, index + 1)));
                inside = path.narrowed(place, (least, below));
            }
            cases.extend(inside.map(|path| (path, Some(ending))));
        }
        cases
    }
}

impl Unfolder<'_> {
    /// Once false it stays so, and the ways found since are incomplete.
    fn may_go_on(&mut self) -> bool {
        if self.work >= self.next_look {
            self.next_look = self.work + 1024;
            self.work += if (self.permit)() { 0 } else { MAX_WORK + 1 };
        }
        self.work <= MAX_WORK
    }

    fn place(&mut self, cell: &Cell, token: &Value) -> usize {
        let (place, is_new) = self.places.insert_full((cell.clone(), token.clone()));
        if is_new {
            self.by_cell.entry(cell.clone()).or_default().push(place);
        }
        place
    }

    fn tokens(&self, cell: &Cell) -> &[usize] {
        self.by_cell.get(cell).map_or(&[], Vec::as_slice)
    }

    fn ways_of(&mut self, instance: &Instance, transition: TransitionId) -> Vec<Way> {
        self.sequential = !self.model[transition].declared;
        let ways =
            self.ways(Firing::of_transition(self.model, transition, instance).recording(), Path::default());
        for (_, ending, _) in &ways {
            let Ending::Done(puts) = ending else { continue };
            puts.iter().for_each(|(cell, token, _)| _ = self.place(cell, token));
        }
        ways
    }

    fn ways(&mut self, firing: Firing, path: Path) -> Vec<Way> {
        let (mut open, mut ways) = (vec![(firing, path)], Vec::new());
        while let Some((mut firing, path)) = open.pop().filter(|_| self.may_go_on()) {
            let need = firing.run(self.model);
            for (path, answer) in self.answers(need, path, &firing).into_iter().rev() {
                self.work += 1;
                let mut firing = firing.clone();
                match answer {
                    Ok(answer) => {
                        firing.give(self.model, &answer);
                        open.push((firing, path));
                    }
                    Err(ending) => ways.push((path, ending, firing.binding.unwrap_or_default())),
                }
            }
        }
        ways
    }

    fn answers(&mut self, need: Need, mut path: Path, firing: &Firing) -> Vec<(Path, Result<Value, Ending>)> {
        let is_queue = |cell: &Cell| self.model[cell.place].kind == PlaceKind::Queue;
        let answer = match need {
            Need::Take { cell, .. } | Need::Read { cell, .. } if is_queue(&cell) => {
                Err(Ending::Escape("it uses a queue"))
            }
            Need::Done(_) if firing.backlog > 0 || firing.puts.iter().any(|(cell, ..)| is_queue(cell)) => {
                Err(Ending::Escape("it uses a queue"))
            }
            Need::Take { cell, key, times } => return self.offer_tokens(&path, &cell, key, times),
            Need::Read { cell, key } => return self.offer_tokens(&path, &cell, key, 0),
            Need::Choose(items) => {
                return items.iter().map(|item| (path.clone(), Ok(item.clone()))).collect();
            }
            Need::Test(inner) => return self.test(*inner, path),
            Need::Fresh(offered) if self.model[offered.net()].is_method => return self.call(path, offered),
            Need::Clear(cell) if self.model[cell.place].kind == PlaceKind::Calling => {
                let left = |place: usize| path.taken.get(&place).map_or(1, |taken| taken + 1);
                let waiting = self
                    .tokens(&cell)
                    .iter()
                    .filter_map(|place| path.narrowed(*place, (left(*place), u32::MAX)));
                let escapes =
                    waiting.map(|path| (path, Err(Ending::Escape("it ends a call that is under way"))));
                return escapes.chain([(path.clone(), Ok(Value::Unit))]).collect();
            }
            Need::Disabled => return Vec::new(),
            Need::Fresh(_) => Err(Ending::Escape("it creates objects while it runs")),
            Need::Remaining { .. } => Err(Ending::Escape("it drains a place")),
            Need::Count(_) => Err(Ending::Escape("it counts the tokens in a place")),
            Need::Clear(cell) => {
                path.cleared.push(cell);
                Ok(Value::Unit)
            }
            Need::Wait(_) => Ok(Value::Unit),
            Need::Done(_) => Err(Ending::Done(firing.puts.clone())),
            Need::Fault(fault) if fault.exhausted => Err(Ending::Escape("a step passes the kernel's limits")),
            Need::Fault(fault) => Err(Ending::Fault(fault)),
        };
        vec![(path, answer)]
    }

    fn offer_tokens(
        &mut self,
        path: &Path,
        cell: &Cell,
        key: Option<Value>,
        times: u32,
    ) -> Vec<(Path, Result<Value, Ending>)> {
        self.work += self.tokens(cell).len() as u64 / 16;
        let mut places = self.tokens(cell);
        // A variable has one value, so a second look finds what the first one did.
        if matches!(self.model[cell.place].kind, PlaceKind::Var | PlaceKind::Fixed)
            && let Some(seen) = places.iter().find(|place| path.range(**place).0 > 0)
        {
            places = std::slice::from_ref(seen);
        }
        let offer = |&place: &usize| {
            let token = Some(&self.places[place].1)
                .filter(|token| key.as_ref().is_none_or(|key| key == token.key()))?;
            let taken = path.taken.get(&place).map_or(times, |earlier| earlier.saturating_add(times));
            let mut path =
                path.narrowed(place, (if times == 0 { 1 } else { taken.min(MOST_TAKEN) }, u32::MAX))?;
            path.taken.insert(place, taken);
            let answer = match taken > MOST_TAKEN {
                true => Err(Ending::Escape("a step takes more tokens than an arc can")),
                false => Ok(token.clone()),
            };
            (times == 0 || !path.cleared.contains(cell)).then_some((path, answer))
        };
        places.iter().filter_map(offer).collect()
    }

    fn test(&mut self, inner: Firing, path: Path) -> Vec<(Path, Result<Value, Ending>)> {
        let mut ways = self.ways(inner, Path { ranges: path.ranges.clone(), ..Path::default() });
        ways.sort_by_key(|(_, ending, _)| match ending {
            Ending::Done(_) => (0, None),
            Ending::Escape(_) => (1, None),
            Ending::Fault(fault) => (2, Some(fault.clone())),
        });
        let answer = |ending: Option<&Ending>| match ending {
            None | Some(Ending::Done(_)) => Ok(Value::Bool(ending.is_some())),
            Some(Ending::Fault(fault)) => Err(Ending::Fault(fault.clone())),
            Some(Ending::Escape(reason)) => Err(Ending::Escape(reason)),
        };
        path.cases(&ways, &mut self.work).into_iter().map(|(path, ending)| (path, answer(ending))).collect()
    }

    fn call(&mut self, path: Path, offered: Instance) -> Vec<(Path, Result<Value, Ending>)> {
        let nested = offered.lineage().filter(|caller| caller.net() == offered.net()).count() as u64;
        if offered.number() >= self.calls || nested > self.calls {
            return vec![(path, Err(Ending::Escape(Unfolding::TOO_MANY_CALLS)))];
        }
        let exists = self.tokens(&offered.cell(PlaceId::EXISTS)).first().filter(|_| !self.sequential);
        let Some(&exists) = exists else { return vec![(path, Ok(Value::Ref(offered)))] };
        let still_there = path.taken.get(&exists).map_or(1, |taken| taken + 1);
        let free = path.narrowed(exists, (0, still_there)).map(|path| (path, Ok(Value::Ref(offered))));
        free.into_iter()
            .chain(path.narrowed(exists, (still_there, u32::MAX)).map(|path| (path, Ok(Value::Unit))))
            .collect()
    }
}

impl Unfolding {
    /// The one escape that a greater `calls` may remove.
    pub const TOO_MANY_CALLS: &str = "too many calls of one method can be under way at once";

    /// That one of the escapes is enabled.
    pub fn escape(&self) -> pt::Condition {
        let first = self.net.transitions.len() - self.escapes.len();
        pt::Condition::Fireable(self.net.transition_ids().skip(first).collect())
    }

    /// The model's state that a marking of the net stands for.
    pub fn marking(&self, model: &Model, tokens: &[pt::Tokens]) -> Marking {
        let fault = self.faults.iter().find(|(_, place)| tokens[place.index()] > 0);
        let mut marking = Marking { fault: fault.map(|(fault, _)| fault.clone()), ..Marking::default() };
        for ((cell, token), copies) in &self.tokens {
            if let copies @ 1.. = copies.value(tokens) as u32 {
                marking.cells.entry(cell.clone()).or_default().put(model[cell.place].kind, token, copies);
            }
        }
        for (cell, first) in &self.queues {
            marking.cells.get_mut(cell).into_iter().for_each(|contents| contents.clone_from(first));
        }
        marking
    }
}
