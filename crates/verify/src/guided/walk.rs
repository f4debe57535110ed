//! Random walks. Each has a habit of its own, since a walk that treats all steps alike stays near the start.

use colloquy_model::pt::{Condition, Sum, Tokens};
use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::Budget;
use crate::pt::lean::{Goal, Lean};

const NOWHERE: usize = usize::MAX;

/// A run to each goal that was met, and to the greatest value of each sum.
pub struct Sightings {
    pub goals: Vec<Option<Vec<usize>>>,
    pub maxima: Vec<(i64, Vec<usize>)>,
}

#[derive(Clone)]
struct Walker<'a> {
    net: &'a Lean,
    marking: Vec<Tokens>,
    /// For each step, its guards that fail, and its position among those that are enabled.
    failing: Vec<u32>,
    positions: Vec<usize>,
    enabled: Vec<usize>,
}

impl<'a> Walker<'a> {
    fn new(net: &'a Lean) -> Self {
        let failing = net
            .steps
            .iter()
            .map(|own| own.iter().filter(|touch| !touch.allows(net.initial[touch.place])).count() as u32);
        let (enabled, mut positions) =
            (Vec::from_iter(net.enabled(&net.initial)), vec![NOWHERE; net.steps.len()]);
        enabled.iter().enumerate().for_each(|(at, step)| positions[*step] = at);
        Self { net, marking: net.initial.clone(), failing: failing.collect(), positions, enabled }
    }

    fn fire(&mut self, step: usize) -> Option<()> {
        for touch in self.net.steps[step].iter().filter(|touch| touch.gain != 0) {
            let before = self.marking[touch.place];
            let after = Tokens::try_from(i64::from(before) + touch.gain).ok()?;
            self.marking[touch.place] = after;
            for &(other, guard) in self.net.neighbours[touch.place]
                .iter()
                .filter(|(_, own)| own.allows(before) != own.allows(after))
            {
                self.failing[other] =
                    if guard.allows(after) { self.failing[other] - 1 } else { self.failing[other] + 1 };
                let at = std::mem::replace(&mut self.positions[other], NOWHERE);
                if self.failing[other] == 0 {
                    self.positions[other] = self.enabled.len();
                    self.enabled.push(other);
                } else if at != NOWHERE {
                    self.enabled.swap_remove(at);
                    self.enabled.get(at).into_iter().for_each(|moved| self.positions[*moved] = at);
                }
            }
        }
        Some(())
    }

    fn meets(&self, goal: &Goal) -> bool {
        goal.evaluate(1, &mut |atom| {
            u64::from(match atom {
                Condition::NotNegative(sum) => sum.value(&self.marking) >= 0,
                Condition::Fireable(steps) => steps.iter().any(|step| self.failing[step.index()] == 0),
                Condition::Deadlock => self.enabled.is_empty(),
            })
        }) == 1
    }

    /// The best of a few that are drawn, by what the marking after each costs.
    fn greedy(&mut self, random: &mut Rng, cost: impl Fn(&[Tokens]) -> i64) -> Option<usize> {
        let drawn =
            (0..4.min(self.enabled.len() + 1)).map(|_| self.enabled[random.usize(..self.enabled.len())]);
        let costs = drawn.map(|step| {
            self.net.fire(step, 1, &mut self.marking)?;
            let cost = cost(&self.marking);
            self.net.fire(step, -1, &mut self.marking).map(|()| (cost, step))
        });
        Some(costs.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|(cost, _)| *cost)?.1)
    }
}

/// Walks until the budget ends, or all goals are met and there are no sums.
pub fn walk(net: &Lean, goals: &[&Goal], sums: &[&Sum], random: &mut Rng, budget: &Budget) -> Sightings {
    let (start, maxima) =
        (Walker::new(net), sums.iter().map(|sum| (sum.value(&net.initial), Vec::new())).collect());
    let (mut seen, mut open) =
        (Sightings { goals: vec![None; goals.len()], maxima }, Vec::from_iter(0..goals.len()));
    for round in 0u32.. {
        if open.is_empty() && sums.is_empty()
            || budget.poll().is_err()
            || start.enabled.is_empty() && round > 0
        {
            break;
        }
        let (mut walker, mut path, mut peaks) = (start.clone(), Vec::<usize>::new(), vec![0; sums.len()]);
        let (habit, salt, draws, repeats) =
            (random.u8(..6), random.u64(..), 1 << random.u8(1..6), random.u8(..3) == 0);
        let (aim, length) =
            (random.usize(..open.len() + sums.len()), 64usize << (2 * (round + 1).trailing_zeros()).min(15));
        let aim = open.get(aim).map(|at| goals[*at]).ok_or(aim.wrapping_sub(open.len()));
        loop {
            open.retain(|at| !walker.meets(goals[*at]) || seen.goals[*at].replace(path.clone()).is_some());
            for (at, value) in sums.iter().map(|sum| sum.value(&walker.marking)).enumerate() {
                if value > seen.maxima[at].0 {
                    (seen.maxima[at].0, peaks[at]) = (value, path.len());
                }
            }
            let is_over =
                open.is_empty() && sums.is_empty() || path.len() % 64 == 63 && budget.poll().is_err();
            if is_over || walker.enabled.is_empty() || path.len() >= length {
                break;
            }
            let (count, rank) =
                (walker.enabled.len(), |step: &usize| Rng::with_seed(salt ^ *step as u64).u32(..));
            let step = match (habit, aim) {
                _ if repeats
                    && let Some(last) =
                        path.last().filter(|last| walker.failing[**last] == 0 && random.u8(..) > 1) =>
                {
                    Some(*last)
                }
                (0, _) => Some(walker.enabled[random.usize(..count)]),
                // The latest to be enabled follows one thread of the net to its end.
                (1, _) => Some(walker.enabled[(0..draws).map(|_| random.usize(..count)).max().unwrap_or(0)]),
                (2, Ok(goal)) => walker.greedy(random, |marking| net.distance(goal, true, marking) as i64),
                (2, Err(at)) => walker.greedy(random, |marking| -sums[at].value(marking)),
                _ => (0..draws).map(|_| walker.enabled[random.usize(..count)]).max_by_key(rank),
            };
            let Some(step) = step.filter(|step| walker.fire(*step).is_some()) else { break };
            path.push(step);
        }
        peaks
            .iter()
            .enumerate()
            .filter(|(_, peak)| **peak > 0)
            .for_each(|(at, peak)| seen.maxima[at].1 = path[..*peak].into());
    }
    seen
}

/// Leaves out each stretch of a run that ends where it began. Should two markings have one hash, the run fails to replay.
pub fn without_loops(net: &Lean, run: &[usize]) -> Vec<usize> {
    let change = |step: usize| {
        net.steps[step]
            .iter()
            .map(|own| Rng::with_seed(own.place as u64).u64(..).wrapping_mul(own.gain as u64))
    };
    let hashes = run.iter().scan(0, |hash: &mut u64, step| {
        Some(std::mem::replace(hash, change(*step).fold(*hash, u64::wrapping_add)))
    });
    let hashes: Vec<u64> = hashes.collect();
    let last = FxHashMap::<u64, usize>::from_iter(hashes.iter().copied().zip(0..));
    let visits = std::iter::successors(hashes.first().map(|first| last[first]), |at| {
        hashes.get(at + 1).map(|next| last[next])
    });
    visits.map(|at| run[at]).collect()
}
