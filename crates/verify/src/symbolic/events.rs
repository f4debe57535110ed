//! Steps as chains of local changes, and what they make of sets. Level 0 is the top.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::forest::{EMPTY, Edge, Forest, OTHERS, Set, UNION, UNIT};
use crate::Limit;
use crate::pt::lean::Touch;

/// As a set to stay within, all markings.
pub const ANYWHERE: Set = Set::MAX;
const NO_MORE: u32 = u32::MAX;

/// A place that holds more than this is taken to be unbounded.
const MOST_VALUES: usize = 1 << 20;

/// Some steps, by their top levels. Their operations are cached under numbers from `code` on.
pub struct Events {
    /// Each has a level as its place, and the link after it. Steps that end alike share their links.
    links: IndexSet<(Touch, u32), FxBuildHasher>,
    by_level: Vec<Vec<u32>>,
    /// Whether some step touches no place at all.
    pub has_idle: bool,
    /// No step starts at this level or below.
    depth: usize,
    code: u32,
}

/// What is known of a saturation that has run out of time.
#[derive(Default)]
pub struct Wreck(pub Vec<Vec<Edge>>);

impl Events {
    /// `codes` counts the numbers that have been given out.
    pub fn new(steps: impl Iterator<Item = Vec<Touch>>, levels: usize, codes: &mut u32) -> Self {
        let mut own = Self {
            links: IndexSet::default(),
            by_level: vec![Vec::new(); levels],
            has_idle: false,
            depth: 0,
            code: OTHERS + *codes,
        };
        for mut touches in steps {
            touches.retain(|touch| touch.is_guard() || touch.gain != 0);
            touches.sort();
            let first =
                touches.iter().rfold(NO_MORE, |next, touch| own.links.insert_full((*touch, next)).0 as u32);
            match touches.first() {
                Some(top) => {
                    own.by_level[top.place].push(first);
                    own.depth = own.depth.max(top.place + 1);
                }
                None => own.has_idle = true,
            }
        }
        *codes += 2 + 2 * own.links.len() as u32;
        own
    }

    fn shifted(touch: &Touch, value: u32) -> Result<u32, Limit> {
        (i64::from(value) + touch.gain).try_into().map_err(|_| Limit::Tokens)
    }

    fn inside(forest: &Forest, within: Set, value: u32) -> Set {
        if within == ANYWHERE { within } else { forest.child(within, value) }
    }

    /// The rest of one step. With `SATURATES`, the set must be saturated, and so is the result.
    fn fire<const SATURATES: bool>(
        &self,
        forest: &mut Forest,
        link: u32,
        level: usize,
        [set, within]: [Set; 2],
        wreck: &mut Wreck,
    ) -> Result<Set, Limit> {
        if link == NO_MORE || within == EMPTY {
            return match within {
                ANYWHERE => Ok(set),
                _ if SATURATES => self.saturate(forest, level, [set, within], wreck),
                _ => forest.apply::<{ super::forest::MEET }>(set, within),
            };
        }
        let key = [self.code + 2 + 2 * link + u32::from(SATURATES), set, within];
        if let Some(known) = forest.recall(key) {
            return Ok(known);
        }
        let (first, (touch, next)) = (forest.drafts.len(), self.links[link as usize]);
        for at in forest.span(set) {
            let (value, child) = forest.edge(at);
            let (value, link) = match touch.place == level {
                false => (value, link),
                true if touch.allows(value) => (Self::shifted(&touch, value)?, next),
                true => continue,
            };
            let child = self.fire::<SATURATES>(
                forest,
                link,
                level + 1,
                [child, Self::inside(forest, within, value)],
                wreck,
            )?;
            forest.draft(value, child);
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
        if self.by_level[level].is_empty() || forest.drafts.len() == first {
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
            forest.tick(self.by_level[level].len())?;
            for (touch, next) in self.by_level[level]
                .iter()
                .map(|link| &self.links[*link as usize])
                .filter(|(own, _)| own.allows(value))
            {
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
    pub fn image(&self, forest: &mut Forest, level: usize, [set, within]: [Set; 2]) -> Result<Set, Limit> {
        if level >= self.depth || within == EMPTY || set == EMPTY {
            return Ok(EMPTY);
        }
        let (key, first) = ([self.code + 1, set, within], forest.drafts.len());
        if let Some(known) = forest.recall(key) {
            return Ok(known);
        }
        for at in forest.span(set) {
            let (value, child) = forest.edge(at);
            let child = self.image(forest, level + 1, [child, Self::inside(forest, within, value)])?;
            forest.draft(value, child);
        }
        let mut result = forest.node(first)?;
        for link in &self.by_level[level] {
            let more = self.fire::<false>(forest, *link, level, [set, within], &mut Wreck::default())?;
            result = forest.apply::<UNION>(result, more)?;
        }
        forest.remember(key, result)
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
