//! Trace refinement: whether every sequence of labels of one system is one of the other's.
//!
//! The search pairs each state of the first with the set of states in which the same labels can leave the second. A
//! pair is skipped if its state has been seen with a subset, which fails at least as soon.

use std::rc::Rc;

use colloquy_model::event::Trace;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Lts, Source, may_grow};
use crate::{Answer, Budget, Explored, Limit};

pub struct Refinement {
    /// A step is a state of the first system, and a position among its moves. Only the last cannot be matched.
    pub answer: Answer<(usize, usize)>,
    pub explored: Explored,
    /// Whether the first system has a step that was left out.
    pub reached_bound: bool,
    /// Whether it has any label at all.
    pub is_visible: bool,
}

/// Where the second system can be, and whether a step that was left out could have led elsewhere.
#[derive(PartialEq, Eq, Hash)]
struct Whereabouts {
    states: Vec<usize>,
    is_partial: bool,
}

struct Pair {
    state: usize,
    whereabouts: usize,
    /// The pair before, and the position of the move from there.
    link: (usize, usize),
    depth: usize,
}

struct Search<'a, A: Source, B: Source> {
    first: &'a mut Lts<A>,
    second: &'a mut Lts<B>,
    budget: &'a Budget,
    whereabouts: IndexSet<Whereabouts, FxBuildHasher>,
    followed: FxHashMap<(usize, Rc<str>), usize>,
    pairs: Vec<Pair>,
    seen: FxHashMap<usize, Vec<usize>>,
    found: Refinement,
}

impl<A: Source, B: Source> Search<'_, A, B> {
    fn after_silence(
        &mut self,
        mut states: IndexSet<usize, FxBuildHasher>,
        mut is_partial: bool,
    ) -> Result<usize, Limit> {
        let mut next = 0;
        while let Some(&state) = states.get_index(next) {
            let moves = self.second.moves(state, self.budget)?;
            states.extend(moves.steps.iter().filter(|(label, _)| label.is_none()).map(|(_, target)| *target));
            (next, is_partial) = (next + 1, is_partial || moves.is_cut);
        }
        states.sort_unstable();
        Ok(self.whereabouts.insert_full(Whereabouts { states: Vec::from_iter(states), is_partial }).0)
    }

    fn after_label(&mut self, from: usize, label: &Rc<str>) -> Result<usize, Limit> {
        if let Some(known) = self.followed.get(&(from, label.clone())) {
            return Ok(*known);
        }
        self.budget.afford(0)?;
        let mut targets = IndexSet::default();
        for state in &self.whereabouts[from].states {
            let moves = self.second.moves(*state, self.budget)?;
            targets.extend(
                moves.steps.iter().filter(|(own, _)| own.as_ref() == Some(label)).map(|(_, target)| *target),
            );
        }
        let reached = self.after_silence(targets, self.whereabouts[from].is_partial)?;
        self.followed.insert((from, label.clone()), reached);
        Ok(reached)
    }

    fn visit(&mut self, pair: Pair) {
        let (new, seen) = (&self.whereabouts[pair.whereabouts], self.seen.entry(pair.state).or_default());
        let covers = |old: &usize| {
            let own = &self.whereabouts[*old];
            *old == pair.whereabouts
                || own.is_partial <= new.is_partial
                    && own.states.iter().all(|state| new.states.binary_search(state).is_ok())
        };
        if !seen.iter().any(covers) {
            seen.push(pair.whereabouts);
            self.pairs.push(pair);
        }
    }

    fn trace(&self, last: (usize, usize)) -> Trace<(usize, usize)> {
        let links =
            std::iter::successors(Some(last), |(pair, _)| (*pair > 0).then(|| self.pairs[*pair].link));
        let mut steps: Vec<_> = links.map(|(pair, position)| (self.pairs[pair].state, position)).collect();
        steps.reverse();
        Trace::finite(steps)
    }

    fn run(&mut self) -> Result<Answer<(usize, usize)>, Limit> {
        let whereabouts = self.after_silence(IndexSet::from_iter([0]), false)?;
        self.visit(Pair { state: 0, whereabouts, link: (0, 0), depth: 0 });
        let (mut next, mut answer) = (0, Answer::Holds(None));
        while let Some(&Pair { state, whereabouts: before, depth, .. }) = self.pairs.get(next) {
            may_grow(self.budget, self.pairs.len())?;
            let moves = self.first.moves(state, self.budget)?;
            self.found.reached_bound |= moves.is_cut;
            self.found.explored.depth = depth;
            for (position, (label, state)) in moves.steps.iter().enumerate() {
                let whereabouts =
                    label.as_ref().map_or(Ok(before), |label| self.after_label(before, label))?;
                self.found.is_visible |= label.is_some();
                match &self.whereabouts[whereabouts] {
                    own if !own.states.is_empty() => self.visit(Pair {
                        state: *state,
                        whereabouts,
                        link: (next, position),
                        depth: depth + 1,
                    }),
                    own if own.is_partial => answer = Answer::unknown(Limit::ChannelBound),
                    _ => return Ok(Answer::Violated(Some(self.trace((next, position))))),
                }
            }
            next += 1;
        }
        self.found.explored.complete = true;
        Ok(answer)
    }
}

pub fn refines<A: Source, B: Source>(first: &mut Lts<A>, second: &mut Lts<B>, budget: &Budget) -> Refinement {
    let (whereabouts, followed, pairs, seen, explored) = Default::default();
    let found = Refinement { answer: Answer::Holds(None), explored, reached_bound: false, is_visible: false };
    let mut search = Search { first, second, budget, whereabouts, followed, pairs, seen, found };
    search.found.answer = search.run().unwrap_or_else(Answer::unknown);
    search.found.explored.states = search.pairs.len() as u64;
    search.found
}
