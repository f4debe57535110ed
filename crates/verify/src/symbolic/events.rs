//! What steps make of sets. Level 0 is the top.

use rustc_hash::FxHashMap;

use super::forest::{EMPTY, Edge, Forest, MEET, OTHERS, Set, UNION, UNIT};
use super::forks::{ForkId, Forks, NO_STEP};
use crate::Limit;
use crate::pt::lean::Touch;

/// As a set to stay within, all markings.
pub const ANYWHERE: Set = Set::MAX;

/// A place that holds more than this is taken to be unbounded.
const MOST_VALUES: usize = 1 << 20;

/// Some steps. Their operations are cached under numbers from `code` on.
pub struct Events {
    forks: Forks,
    /// It leads to all of them.
    first: ForkId,
    /// For each level, the steps that start there.
    tops: Vec<ForkId>,
    /// Whether some step touches no place at all.
    pub has_idle: bool,
    code: u32,
}

/// What is known of a saturation that has run out of time.
#[derive(Default)]
pub struct Wreck(pub Vec<Vec<Edge>>);

impl Events {
    /// `codes` counts the numbers that have been given out.
    pub fn new(steps: impl Iterator<Item = Vec<Touch>>, levels: usize, codes: &mut u32) -> Self {
        let (mut steps, mut forks, mut tops) =
            (Vec::from_iter(steps), Forks::default(), vec![NO_STEP; levels]);
        for touches in &mut steps {
            touches.retain(|touch| touch.is_guard() || touch.gain != 0);
            touches.sort();
        }
        steps.sort();
        let idle = steps.partition_point(Vec::is_empty);
        let (first, code) = (forks.add(&steps[idle..], 0), OTHERS + *codes);
        let each = std::iter::successors(Some(first), |own| (*own != NO_STEP).then(|| forks[*own].deeper));
        each.take_while(|own| *own != NO_STEP).for_each(|own| tops[forks[own].level] = own);
        *codes += 1 + 2 * forks.0.len() as u32;
        Self { forks, first, tops, has_idle: idle > 0, code }
    }

    fn shifted(touch: &Touch, value: u32) -> Result<u32, Limit> {
        (i64::from(value) + touch.gain).try_into().map_err(|_| Limit::Tokens)
    }

    fn inside(forest: &Forest, within: Set, value: u32) -> Set {
        if within == ANYWHERE { within } else { forest.child(within, value) }
    }

    /// The rest of some steps. With `SATURATES`, the set must be saturated, and so is the result.
    fn fire<const SATURATES: bool>(
        &self,
        forest: &mut Forest,
        id: ForkId,
        level: usize,
        [set, within]: [Set; 2],
        wreck: &mut Wreck,
    ) -> Result<Set, Limit> {
        if id >= NO_STEP || within == EMPTY {
            return match within {
                _ if id == NO_STEP => Ok(EMPTY),
                ANYWHERE => Ok(set),
                _ if SATURATES => self.saturate(forest, level, [set, within], wreck),
                _ => forest.apply::<MEET>(set, within),
            };
        }
        let key = [self.code + 1 + 2 * id + u32::from(SATURATES), set, within];
        if let Some(known) = forest.recall(key) {
            return Ok(known);
        }
        let (first, fork) = (forest.drafts.len(), &self.forks[id]);
        let mut go_on = |forest: &mut Forest, next: ForkId, (value, child): Edge| {
            let within = Self::inside(forest, within, value);
            self.fire::<SATURATES>(forest, next, level + 1, [child, within], wreck)
                .map(|child| forest.draft(value, child))
        };
        match (fork.level == level, &fork.branches[..], fork.deeper) {
            (false, ..) => forest.span(set).try_for_each(|at| go_on(forest, id, forest.edge(at)))?,
            (true, [(touch, next)], NO_STEP) => {
                for at in forest.span_of(set, touch.least, touch.most) {
                    let (value, child) = forest.edge(at);
                    go_on(forest, *next, (Self::shifted(touch, value)?, child))?;
                }
            }
            _ => {
                for at in forest.span(set) {
                    let (value, child) = forest.edge(at);
                    go_on(forest, fork.deeper, (value, child))?;
                    for (touch, next) in fork.allowing(value) {
                        go_on(forest, *next, (Self::shifted(touch, value)?, child))?;
                    }
                }
                forest.tidy_drafts(first)?;
            }
        }
        let result =
            if SATURATES { self.close(forest, level, first, within, wreck)? } else { forest.node(first)? };
        forest.remember(key, result)
    }

    /// Fires the steps of this level on the drafts, whose children are saturated, until nothing more comes of it.
    fn close(
        &self,
        forest: &mut Forest,
        level: usize,
        first: usize,
        within: Set,
        wreck: &mut Wreck,
    ) -> Result<Set, Limit> {
        if self.tops[level] == NO_STEP || forest.drafts.len() == first {
            return forest.node(first);
        }
        let mut edges = forest.drafts.split_off(first);
        if let Err(limit) = self.fixpoint(forest, level, &mut edges, within, wreck) {
            wreck.0.push(edges);
            return Err(limit);
        }
        forest.drafts.extend(edges);
        forest.node(first)
    }

    fn fixpoint(
        &self,
        forest: &mut Forest,
        level: usize,
        edges: &mut Vec<Edge>,
        within: Set,
        wreck: &mut Wreck,
    ) -> Result<(), Limit> {
        let mut waiting = std::collections::VecDeque::from_iter(edges.iter().map(|edge| edge.0));
        let mut is_waiting: smallvec::SmallVec<[bool; 16]> = smallvec::smallvec![true; edges.len()];
        let find = |edges: &[Edge], value| edges.binary_search_by_key(&value, |edge| edge.0);
        while let Some(value) = waiting.pop_front() {
            find(edges, value).into_iter().for_each(|at| is_waiting[at] = false);
            for (touch, next) in self.forks[self.tops[level]].allowing(value) {
                forest.tick(1)?;
                let (source, target) =
                    (find(edges, value).map_or(EMPTY, |at| edges[at].1), Self::shifted(touch, value)?);
                let more = self.fire::<true>(
                    forest,
                    *next,
                    level + 1,
                    [source, Self::inside(forest, within, target)],
                    wreck,
                )?;
                let at = match find(edges, target) {
                    _ if more == EMPTY => continue,
                    Ok(at) => at,
                    Err(_) if edges.len() >= MOST_VALUES => return Err(Limit::Unbounded),
                    Err(at) => {
                        edges.insert(at, (target, EMPTY));
                        is_waiting.insert(at, false);
                        at
                    }
                };
                let both = forest.apply::<UNION>(edges[at].1, more)?;
                if std::mem::replace(&mut edges[at].1, both) != both
                    && !std::mem::replace(&mut is_waiting[at], true)
                {
                    waiting.push_back(target);
                }
            }
        }
        Ok(())
    }

    /// All that the steps lead to without leaving `within`, from the part of the set that lies there.
    pub fn saturate(
        &self,
        forest: &mut Forest,
        level: usize,
        [set, within]: [Set; 2],
        wreck: &mut Wreck,
    ) -> Result<Set, Limit> {
        if set == EMPTY || within == EMPTY || set == UNIT || set == within {
            return Ok(if within == EMPTY { EMPTY } else { set });
        }
        let (key, first) = ([self.code, set, within], forest.drafts.len());
        if let Some(known) = forest.recall(key) {
            return Ok(known);
        }
        for at in forest.span(set) {
            let (value, child) = forest.edge(at);
            let child =
                self.saturate(forest, level + 1, [child, Self::inside(forest, within, value)], wreck)?;
            forest.draft(value, child);
        }
        let result = self.close(forest, level, first, within, wreck)?;
        forest.remember(key, result)
    }

    /// What one step leads to, within a set. An idle step is left to the caller.
    pub fn image(&self, forest: &mut Forest, sets: [Set; 2]) -> Result<Set, Limit> {
        if sets[0] == EMPTY {
            Ok(EMPTY)
        } else {
            self.fire::<false>(forest, self.first, 0, sets, &mut Wreck::default())
        }
    }
}

impl Wreck {
    /// At least so many markings are reachable.
    pub fn found(&self, forest: &Forest) -> f64 {
        fn count(forest: &Forest, edges: &[Edge], known: &mut FxHashMap<Set, f64>) -> f64 {
            let of = |(_, child): &Edge| {
                known.get(child).copied().unwrap_or_else(|| {
                    let own = count(forest, forest.edges(*child), known);
                    *known.entry(*child).or_insert(own)
                })
            };
            edges.iter().map(of).sum()
        }
        let known = &mut FxHashMap::from_iter([(EMPTY, 0.0), (UNIT, 1.0)]);
        self.0.iter().map(|edges| count(forest, edges, known)).fold(0.0, f64::max)
    }
}
