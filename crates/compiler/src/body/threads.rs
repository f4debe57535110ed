//! Cuts a body into steps, which is how statements become places and transitions.
//!
//! Lowering only marks where a step ends. Afterwards each mark becomes a control place, whose token holds
//! the variables that are still needed, and a transition that takes that token and goes on.

use std::sync::Arc;

use colloquy_model::kernel::{
    CellRef, Expr, Op, Pattern, Pc, PlaceId, PlaceKind, Reg, RoutineId, ThreadId, Transition, TransitionId,
};
use colloquy_syntax::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, HERE, Mode, Typed, liveness};
use crate::classes::Behaviour;
use crate::types::Ty;

#[derive(Default)]
pub struct Threads {
    pub current: ThreadId,
    /// Whether the body is a process or a transition of an object.
    pub may_stop: bool,
    pub marks: FxHashMap<Pc, (Mark, ThreadId)>,
    /// Code from here to the step's end only hands a result on, so no step need end just before it.
    pub endings: FxHashSet<Pc>,
    /// For each `par` branch being lowered: the locals outside it, and those of them that it assigns.
    branches: Vec<(usize, Vec<(Reg, String)>)>,
    places: Vec<PlaceId>,
}

#[derive(Clone)]
pub enum Mark {
    /// Others may move here.
    Step,
    /// A delay is counted from here.
    Hold,
    /// Waits for the call in this register.
    Call(Reg),
    /// Starts these threads, and waits for them all.
    Fork(Vec<ThreadId>),
}

/// What the transitions of one body share.
#[derive(Clone, Copy)]
pub struct Cutting<'a> {
    pub name: &'a str,
    pub routine: RoutineId,
    pub declared: bool,
    pub fair: bool,
}

struct Cutter<'a, 'b, 'c> {
    body: &'a mut Body<'b>,
    cutting: &'a Cutting<'c>,
    live: Vec<Arc<[Reg]>>,
    timed: bool,
    /// The place that leads to each position, with the registers in its token.
    stations: FxHashMap<Pc, (PlaceId, Vec<Reg>)>,
    transitions: Vec<TransitionId>,
}

fn own(place: PlaceId) -> CellRef {
    CellRef { owner: HERE, place }
}

fn put(place: PlaceId, regs: &[Reg]) -> Op {
    Op::Put {
        cell: own(place),
        value: Expr::tuple(regs.iter().copied().map(Expr::Reg).collect()),
        times: Expr::ONE,
    }
}

fn take(place: PlaceId, regs: &[Reg]) -> Op {
    Op::Take {
        cell: own(place),
        pattern: Pattern::tuple(regs.iter().copied().map(Pattern::Bind).collect()),
        times: Expr::ONE,
    }
}

impl Body<'_> {
    /// An operation that does nothing, and can be marked later.
    pub(super) fn gap(&mut self) -> Pc {
        self.emit(Op::Jump(self.here() + 1))
    }

    pub(super) fn mark_at(&mut self, at: Pc, mark: Mark) {
        self.threads.marks.insert(at, (mark, self.threads.current));
    }

    pub(super) fn mark(&mut self, mark: Mark) {
        let at = self.gap();
        self.mark_at(at, mark);
    }

    /// In a statement body, ends the step if it has touched shared state.
    pub(super) fn end_step_if(&mut self, touched: bool) {
        if self.mode == Mode::Thread && touched {
            self.mark(Mark::Step);
        }
    }

    pub(super) fn note_assignment(&mut self, local: usize, reg: Reg) {
        for (_, assigned) in self.threads.branches.iter_mut().filter(|(outside, _)| local < *outside) {
            assigned.push((reg, self.locals[local].name.clone()));
        }
    }

    /// Each branch starts with a copy of the variables, and hands back those that it assigns.
    pub(super) fn par(&mut self, node: &Node) -> Typed {
        self.require(node, Mode::Thread, "run branches side by side");
        let (fork, parent, loops) =
            (self.emit(Op::Fork(Vec::new())), self.threads.current, std::mem::take(&mut self.loops));
        let (mut threads, mut joins, mut all_assigned, mut ty) =
            (Vec::new(), Vec::new(), Vec::new(), Ty::Unit);
        for branch in node.children() {
            self.land(fork);
            self.threads.current = self.compiler.new_thread();
            threads.push(self.threads.current);
            self.threads.branches.push((self.locals.len(), Vec::new()));
            if self.block(&branch, super::Position::Statement).ty == Ty::Never {
                ty = Ty::Never;
            }
            let mut assigned = self.threads.branches.pop().unwrap_or_default().1;
            assigned.sort();
            assigned.dedup();
            if let Some((_, name)) = assigned.iter().find(|variable| all_assigned.contains(*variable)) {
                let help = "give each branch a variable of its own, or use one of the object's".to_owned();
                self.error_with_help(&branch, format!("two branches of this `par` assign `{name}`"), help);
            }
            let (regs, done): (Vec<Reg>, _) = (
                assigned.iter().map(|(reg, _)| *reg).collect(),
                self.hidden_place("done", PlaceKind::Internal),
            );
            self.threads.endings.insert(self.here());
            self.emit(put(done, &regs));
            self.emit(Op::Done);
            joins.push(take(done, &regs));
            all_assigned.extend(assigned);
        }
        (self.threads.current, self.loops, self.span) = (parent, loops, node.span());
        self.mark_at(fork, Mark::Fork(threads));
        self.land(fork);
        joins.into_iter().for_each(|join| _ = self.emit(join));
        self.mark(Mark::Step);
        if ty == Ty::Never { Typed::void(ty) } else { Typed::unit() }
    }

    fn hidden_place(&mut self, name: &str, kind: PlaceKind) -> PlaceId {
        let place = self.compiler.add_place(name.into(), kind, false, self.span);
        self.threads.places.push(place);
        place
    }

    /// Also gives the registers that a statement body's first token must hold.
    pub(super) fn cut(&mut self, cutting: &Cutting) -> (Behaviour, Vec<Reg>) {
        let (thread, start) = (self.threads.current, (!cutting.declared).then_some(PlaceId::RESULT));
        if self.has_errors {
            return (Behaviour { start, ..Behaviour::default() }, Vec::new());
        }
        let (live, timed) =
            (liveness::of(&self.routine.code), self.routine.code.iter().any(|op| matches!(op, Op::After(_))));
        let mut marks: Vec<_> = self.threads.marks.iter().map(|(at, mark)| (*at, mark.clone())).collect();
        marks.sort_by_key(|(at, _)| *at);
        let mut cutter = Cutter {
            body: self,
            cutting,
            live,
            timed,
            stations: FxHashMap::default(),
            transitions: Vec::new(),
        };
        let first = if cutting.declared {
            cutter.add_transition(cutting.name.into(), 0, thread);
            None
        } else {
            Some(cutter.control(cutter.destination(0), thread))
        };
        // The jumps are replaced only at the end, since finding a destination follows them.
        let exits: Vec<_> = marks
            .into_iter()
            .filter_map(|(at, (mark, thread))| Some((at, cutter.exit(at, mark, thread)?)))
            .collect();
        let transitions = cutter.transitions;
        exits.into_iter().for_each(|(at, exit)| self.routine.code[at as usize] = Op::Jump(exit));
        let (start, regs) = first.unzip();
        for (place, number) in self.threads.places.iter().zip(1..) {
            let name = &mut self.compiler.model[*place].name;
            *name = format!("{}.{name}{number}", cutting.name.rsplit('.').next().unwrap_or_default());
        }
        (
            Behaviour { name: None, transitions, places: std::mem::take(&mut self.threads.places), start },
            regs.unwrap_or_default(),
        )
    }
}

impl Cutter<'_, '_, '_> {
    /// The first operation from here on that does something, so that equal positions share a place.
    fn destination(&self, mut at: Pc) -> Pc {
        let (code, threads) = (&self.body.routine.code, &self.body.threads);
        // An empty loop is a circle of jumps.
        for _ in 0..code.len() {
            match (&code[at as usize], threads.marks.get(&at)) {
                (Op::Jump(next), None | Some((Mark::Step, _))) if !threads.endings.contains(&at) => {
                    at = *next
                }
                _ => break,
            }
        }
        at
    }

    fn add_transition(&mut self, name: String, entry: Pc, thread: ThreadId) {
        let (Cutting { routine, declared, fair, .. }, span) = (*self.cutting, self.body.span);
        let transitions = &mut self.body.compiler.model.transitions;
        self.transitions.push(TransitionId::new(transitions.len()));
        transitions.push(Transition { name, routine, entry, thread, declared, fair, span });
    }

    fn control(&mut self, target: Pc, thread: ThreadId) -> (PlaceId, Vec<Reg>) {
        let kind = PlaceKind::Control { thread, timed: self.timed };
        self.station(target, thread, ("at", kind), None)
    }

    /// The place at which control waits to go on at `target`, and the transition that goes on.
    fn station(
        &mut self,
        target: Pc,
        thread: ThreadId,
        (name, kind): (&str, PlaceKind),
        first: Option<Reg>,
    ) -> (PlaceId, Vec<Reg>) {
        if let Some(known) = self.stations.get(&target) {
            return known.clone();
        }
        self.body.span = self.body.routine.spans[target as usize];
        let others =
            self.live[target as usize].iter().copied().filter(|reg| *reg != HERE && Some(*reg) != first);
        let (regs, place): (Vec<Reg>, _) =
            (first.into_iter().chain(others).collect(), self.body.hidden_place(name, kind));
        self.body.compiler.model[place].midway = self.cutting.declared;
        let entry = self.body.emit(take(place, &regs));
        self.body.ask_planner();
        self.body.emit(Op::Jump(target));
        self.add_transition(format!("{}.{}", self.cutting.name, self.transitions.len() + 1), entry, thread);
        self.stations.insert(target, (place, regs.clone()));
        (place, regs)
    }

    /// Whether the operation at this position touches only local names, and cannot wait.
    fn is_local(&self, at: Pc) -> bool {
        let threads = &self.body.threads;
        let is_simple = matches!(
            self.body.routine.code[at as usize],
            Op::Jump(_)
                | Op::Append { .. }
                | Op::Match { otherwise: Some(_), .. }
                | Op::Match { pattern: Pattern::Bind(_), .. }
        );
        is_simple
            && !threads.endings.contains(&at)
            && matches!(threads.marks.get(&at), None | Some((Mark::Step, _)))
    }

    /// A copy of the local code from here on, which ends the step wherever that ends. A plan is interrupted by
    /// events, so it would otherwise have a state for each half-done computation.
    fn run_ahead(&mut self, at: Pc, thread: ThreadId, copies: &mut FxHashMap<Pc, Pc>) -> Pc {
        if let Some(copy) = copies.get(&at).copied().or(self.body.threads.endings.contains(&at).then_some(at))
        {
            return copy;
        }
        if !self.is_local(at) {
            let station = self.control(at, thread);
            return *copies.entry(at).or_insert(self.leave_for(&[station]));
        }
        self.body.span = self.body.routine.spans[at as usize];
        let (mut op, copy) = (self.body.routine.code[at as usize].clone(), self.body.gap());
        copies.insert(at, copy);
        self.body.gap();
        if let Op::Jump(target) | Op::Match { otherwise: Some(target), .. } = &mut op {
            *target = self.run_ahead(*target, thread, copies);
        }
        let next = if matches!(op, Op::Jump(_)) { copy } else { self.run_ahead(at + 1, thread, copies) };
        self.body.routine.code[copy as usize..][..2].clone_from_slice(&[op, Op::Jump(next)]);
        copy
    }

    fn leave_for(&mut self, stations: &[(PlaceId, Vec<Reg>)]) -> Pc {
        let exit = self.body.here();
        stations.iter().for_each(|(place, regs)| _ = self.body.emit(put(*place, regs)));
        self.body.emit(Op::Done);
        exit
    }

    /// Code that ends the step at a mark; `None` if the step may as well go on.
    fn exit(&mut self, at: Pc, mark: Mark, thread: ThreadId) -> Option<Pc> {
        let stations = match (mark, self.body.routine.code[at as usize].clone()) {
            (Mark::Step, _) if self.body.threads.endings.contains(&self.destination(at)) => return None,
            (Mark::Step, _) if self.body.plan.is_some() => {
                return Some(self.run_ahead(at, thread, &mut FxHashMap::default()));
            }
            (Mark::Step, _) => vec![self.control(self.destination(at), thread)],
            (Mark::Hold, _) => vec![self.control(at + 1, thread)],
            (Mark::Call(callee), _) => {
                vec![self.station(at + 1, thread, ("calls", PlaceKind::Calling), Some(callee))]
            }
            (Mark::Fork(threads), Op::Fork(targets)) => {
                let mut stations: Vec<_> = targets
                    .iter()
                    .zip(threads)
                    .map(|(start, thread)| self.control(self.destination(*start), thread))
                    .collect();
                stations.push(self.station(
                    targets[targets.len() - 1],
                    thread,
                    ("joins", PlaceKind::Internal),
                    None,
                ));
                stations
            }
            (Mark::Fork(_), _) => unreachable!("a `par` starts with a fork"),
        };
        Some(self.leave_for(&stations))
    }
}
