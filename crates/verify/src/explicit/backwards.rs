//! Walks towards the initial state without a stored graph or parent pointers.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::space::{Bench, Benches, Space};
use super::store::StateId;
use crate::Limit;
use crate::system::System;

/// A shortest path to each target. Among equals, the choice does not depend on the states' numbers.
pub fn shortest_paths<S: System>(space: &Space<S>, levels: &[u32], targets: &[StateId]) -> Vec<Vec<S::Step>> {
    let mut paths: Vec<Vec<StateId>> = targets.iter().map(|target| vec![*target]).collect();
    let Some(deepest) = targets.iter().max() else { return Vec::new() };
    let (backwards, benches) = (space.system.plan_backwards(&space.layout), Benches::new());
    let depth = levels.partition_point(|start| start <= deepest) - 1;
    for level in levels[..=depth].windows(2).rev().map(|pair| pair[0]..pair[1]) {
        let mut waiting: Vec<_> = paths.iter_mut().filter(|path| path[path.len() - 1] >= level.end).collect();
        let children: Vec<StateId> = waiting.iter().map(|path| path[path.len() - 1]).collect();
        let parents = match &backwards {
            Some(plan) => {
                let bench = &mut benches.mine();
                children.iter().map(|child| step_back(space, plan, *child, &level, bench)).collect()
            }
            None => scan(space, &children, &level, &benches),
        };
        for (path, parent) in waiting.iter_mut().zip::<Vec<_>>(parents) {
            path.push(parent.expect("each state was found from the level before it"));
        }
    }
    paths.iter_mut().for_each(|path| path.reverse());
    paths.iter().map(|path| space.steps(path)).collect()
}

fn step_back<S: System>(
    space: &Space<S>,
    plan: &S::Plan,
    child: StateId,
    level: &Range<u32>,
    bench: &mut Bench<S>,
) -> Option<StateId> {
    space.revisit(plan, [child], bench);
    let mut parent = None;
    space.store.find(&bench.batch.successors, &mut bench.lookups, |id| {
        parent = id.filter(|id| level.contains(id)).or(parent);
    });
    parent
}

/// Finds parents by expanding the whole level again.
fn scan<S: System>(
    space: &Space<S>,
    children: &[StateId],
    level: &Range<u32>,
    benches: &Benches<S>,
) -> Vec<Option<StateId>> {
    let states: Vec<Vec<u64>> = children.iter().map(|child| space.store.state(*child)).collect();
    let wanted: FxHashMap<&[u64], StateId> =
        states.iter().map(Vec::as_slice).zip(children.iter().copied()).collect();
    let size = space.batch_size();
    let arcs_in = |first: u32| {
        let bench = &mut benches.mine();
        space.revisit(&space.plan, first..level.end.min(first + size as u32), bench);
        let batch = &bench.batch;
        let steps = (0..batch.ends.len()).flat_map(|index| batch.steps(index).map(move |step| (index, step)));
        let arcs = steps
            .filter_map(|(index, step)| Some((first + index as u32, *wanted.get(batch.successor(step))?)));
        arcs.collect::<Vec<_>>()
    };
    let arcs: Vec<(StateId, StateId)> =
        level.clone().into_par_iter().step_by(size).flat_map_iter(arcs_in).collect();
    let parent = |child: &StateId| {
        let parents = arcs.iter().filter(|(_, target)| target == child).map(|(source, _)| *source);
        parents.reduce(|left, right| space.least(left, right))
    };
    children.iter().map(parent).collect()
}

/// Whether every state of a complete space can return to the initial one; `None` if the system cannot
/// step backwards.
pub fn is_reversible<S: System>(space: &Space<S>) -> Result<Option<bool>, Limit> {
    let Some(plan) = space.system.plan_backwards(&space.layout) else { return Ok(None) };
    space.budget.afford(space.store.len() * 2)?;
    let marks: Vec<AtomicU64> = (0..space.store.len().div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
    let is_new = |id: &StateId| {
        let (word, bit) = (&marks[*id as usize / 64], 1 << (id % 64));
        word.load(Relaxed) & bit == 0 && word.fetch_or(bit, Relaxed) & bit == 0
    };
    let benches = Benches::new();
    let parents = |children: &[StateId]| {
        let (bench, mut found) = (&mut *benches.mine(), Vec::new());
        for children in children.chunks(space.batch_size()) {
            space.revisit(&plan, children.iter().copied(), bench);
            space
                .store
                .find(&bench.batch.successors, &mut bench.lookups, |id| found.extend(id.filter(is_new)));
        }
        space.budget.poll().map(|()| found)
    };
    let (mut frontier, mut reached): (Vec<StateId>, _) = ([0].into_iter().filter(is_new).collect(), 0);
    while !frontier.is_empty() {
        reached += frontier.len();
        frontier = frontier.par_chunks(512).map(parents).collect::<Result<Vec<_>, _>>()?.concat();
    }
    Ok(Some(reached == space.store.len()))
}
