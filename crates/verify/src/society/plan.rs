//! Lists complete runs: those that break nothing and leave nothing owed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};

use super::{Graph, Said};
use crate::{Budget, Limit};

const MOST_PATHS: usize = 1_000_000;

/// Where the messages so far may have led.
pub type Position = BTreeSet<u32>;

impl Graph<'_> {
    fn proper_arcs(&self, node: u32) -> impl Iterator<Item = (Option<u32>, u32)> + '_ {
        let arcs = self
            .arcs
            .get(node as usize)
            .into_iter()
            .flatten()
            .filter(|arc| arc.is_proper && !self.is_accident(arc.step));
        arcs.map(|arc| (self.steps[arc.step as usize], arc.target))
    }

    fn closed(&self, mut position: Position) -> Position {
        let mut waiting = Vec::from_iter(position.iter().copied());
        while let Some(node) = waiting.pop() {
            waiting.extend(
                self.proper_arcs(node)
                    .filter(|(said, target)| said.is_none() && position.insert(*target))
                    .map(|(_, target)| target),
            );
        }
        position
    }

    pub fn start(&self) -> Position {
        self.closed([0].into())
    }

    /// Empty if no such message can come next. One that breaks a rule still leads somewhere.
    pub fn after(&self, position: &Position, is_meant: impl Fn(&Said) -> bool) -> Position {
        let arcs = position.iter().filter_map(|node| self.arcs.get(*node as usize)).flatten();
        self.closed(
            arcs.filter(|arc| self.saying(arc.step).is_some_and(&is_meant) && !self.is_accident(arc.step))
                .map(|arc| arc.target)
                .collect(),
        )
    }

    /// For each node, the fewest messages to a complete run.
    fn distances(&self) -> Vec<usize> {
        let nodes = self.explored().states as usize;
        let (mut before, mut distances) = (vec![Vec::new(); nodes], vec![usize::MAX; nodes]);
        for node in 0..self.arcs.len() as u32 {
            self.proper_arcs(node).for_each(|(said, target)| {
                before[target as usize].push((usize::from(said.is_some()), node as usize))
            });
        }
        let ends = (0..self.arcs.len())
            .filter(|node| self.is_finished[*node] && self.duties(*node as u32).is_empty());
        let mut waiting: VecDeque<(usize, usize)> = ends.map(|node| (0, node)).collect();
        while let Some((distance, node)) = waiting.pop_front() {
            if distance < distances[node] {
                distances[node] = distance;
                for &(cost, source) in &before[node] {
                    if cost == 0 {
                        waiting.push_front((distance, source))
                    } else {
                        waiting.push_back((distance + 1, source))
                    }
                }
            }
        }
        distances
    }

    /// Up to `wanted` runs, shortest first, as positions in `said`. No run comes back to where it has been.
    pub fn plan(&self, start: Position, wanted: usize, budget: &Budget) -> (Vec<Vec<u32>>, Option<Limit>) {
        let (distances, mut runs) = (self.distances(), Vec::new());
        let distance = |position: &Position| {
            position.iter().map(|node| distances[*node as usize]).min().filter(|least| *least < usize::MAX)
        };
        let mut waiting =
            BinaryHeap::from_iter(distance(&start).map(|least| Reverse((least, Vec::new(), vec![start]))));
        while let Some(Reverse((least, run, visited))) = waiting.pop().filter(|_| runs.len() < wanted) {
            if let Err(limit) =
                budget.poll().and((waiting.len() < MOST_PATHS).then_some(()).ok_or(Limit::Size))
            {
                return (runs, Some(limit));
            }
            let mut next = BTreeMap::<u32, Position>::new();
            for (said, target) in visited[run.len()].iter().flat_map(|node| self.proper_arcs(*node)) {
                said.map(|said| next.entry(said).or_default().insert(target));
            }
            for (said, position) in next.into_iter().map(|(said, position)| (said, self.closed(position))) {
                let longer = distance(&position).filter(|_| !visited.contains(&position));
                waiting.extend(longer.map(|left| {
                    Reverse((
                        run.len() + 1 + left,
                        [&run[..], &[said]].concat(),
                        [&visited[..], &[position]].concat(),
                    ))
                }));
            }
            runs.extend((least == run.len()).then_some(run));
        }
        (runs, self.limit)
    }
}
