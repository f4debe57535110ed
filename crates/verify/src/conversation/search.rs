//! The breadth-first search over shapes and their numbers, and the judging of its final components.
//!
//! In a final component, whoever is never served is stuck for good. Crashes and losses do not count as ways out.

use std::ops::Range;

use colloquy_model::protocol::{Move, Participant, Run, Stage, State};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::assessment::{Assessment, Party, all_moves};
use super::reduction::{Chooser, Edge};
use super::shapes::{Shapes, Sorted, Symmetry, members, with_twins, without_twins};
use super::{Check, Checked, Halt, Method, Setup, Sightings, Verdict, witness};
use crate::explicit::components::all_final_components;
use crate::{Budget, Census, Explored, Limit};

/// Where a search ends if the user has set no limit, and how far it then goes on after a violation.
const MOST_SHAPES: usize = 2_000_000;
const SHAPES_AFTER_VIOLATION: usize = 30_000;
const STATES_AFTER_VIOLATION: usize = 3_000_000;
/// After so many rounds of looking for steps that are put off for ever, whole components are expanded at once.
const PATIENT_ROUNDS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    shape: u32,
    /// For each class, if members are counted.
    counts: SmallVec<[u16; 8]>,
}

/// An edge of a shape. Its target depends on whether the member who takes part is the last of its class.
struct Link {
    edge: Edge,
    class: Option<usize>,
    targets: [Option<Sorted>; 2],
}

#[derive(Default)]
struct Known {
    assessment: Option<Assessment>,
    /// The chosen links and all links, kept where shapes are met again.
    links: [Option<Vec<Link>>; 2],
    is_unreduced: bool,
}

pub struct Search<'a> {
    setup: Setup<'a>,
    method: Method,
    checks: &'a [Check],
    budget: &'a Budget,
    stage: Stage<'a>,
    shapes: Shapes,
    known: Vec<Known>,
    nodes: IndexSet<Node, FxBuildHasher>,
    parents: Vec<u32>,
    /// For each node that has been expanded, its part of `targets`, and whether that has all its steps.
    expanded: Vec<(Range<u32>, bool)>,
    targets: Vec<u32>,
    arcs: u64,
    /// For each check, a node that violates it, and who is not served from there on.
    found: [Option<(u32, Vec<Party>)>; 5],
    /// The checks that a final component at the frontier leaves open.
    open: [bool; 5],
    /// The numbers of shapes and of nodes at the first violation.
    first_violation: Option<(usize, usize)>,
    sightings: Sightings,
}

impl<'a> Search<'a> {
    pub(super) fn new(setup: Setup<'a>, method: Method, checks: &'a [Check], budget: &'a Budget) -> Self {
        Self {
            setup,
            method,
            checks,
            budget,
            stage: Stage::new(setup.protocol, setup.model, setup.options(method.is_timed)),
            shapes: Shapes::new(method.symmetry),
            known: Vec::new(),
            nodes: IndexSet::default(),
            parents: Vec::new(),
            expanded: Vec::new(),
            targets: Vec::new(),
            arcs: 0,
            found: Default::default(),
            open: [false; 5],
            first_violation: None,
            sightings: Sightings::default(),
        }
    }

    fn is_counting(&self) -> bool {
        self.method.symmetry == Symmetry::Counting
    }

    fn is_sound(&mut self) -> Result<(), Limit> {
        self.stage.end_question().ok_or(Limit::Size)
    }

    fn uncounted(&self) -> Halt {
        Halt::Retry(Method { symmetry: Symmetry::Sorting, ..self.method })
    }

    /// The first node, and the real members in each of its classes.
    fn start(&mut self) -> Result<(Node, Vec<Vec<Participant>>), Limit> {
        let (protocol, is_counting) = (self.setup.protocol, self.is_counting());
        let mut state = self.stage.start(if is_counting { 1 } else { u32::MAX }).ok_or(Limit::Size)?;
        state.run = if self.method.follows { state.run } else { Run::Untracked };
        let (present, everyone) = (members(&state), protocol.participants(u32::MAX));
        let Sorted { shape, classes } = self.shapes.sorted(&mut self.stage, state);
        let mut real = vec![Vec::new(); present.len()];
        for (member, class) in present.into_iter().zip(classes) {
            real[class] = everyone
                .iter()
                .copied()
                .filter(|who| *who == member || is_counting && who.role == member.role)
                .collect();
        }
        let counts = real.iter().filter(|_| is_counting).map(|class| class.len() as u16).collect();
        Ok((Node { shape, counts }, real))
    }

    fn links(&mut self, shape: u32, is_full: bool) -> Result<Vec<Link>, Halt> {
        self.known.resize_with(self.shapes.all.len(), Known::default);
        if let Some(links) = self.known[shape as usize].links[usize::from(is_full)].take() {
            return Ok(links);
        }
        let (has_twins, own) = (self.is_counting(), self.shapes.all[shape as usize].clone());
        let state = if has_twins { with_twins(&mut self.stage, &own).ok_or(self.uncounted())? } else { own };
        let (moves, known) = (all_moves(&mut self.stage, &state), &mut self.known[shape as usize]);
        if known.assessment.is_none() {
            let assessment =
                Assessment::of(&mut self.stage, &state, &moves, self.method.symmetry != Symmetry::None);
            self.sightings.note_state(&self.stage, &state, &moves, assessment.is_finished);
            self.sightings.lost_track |= self.method.follows && state.run == Run::Untracked;
            known.assessment = Some(assessment);
        }
        let mut chooser = Chooser { stage: &mut self.stage, state: &state, moves: &moves, has_twins };
        let ample = (self.method.reduces_order && !is_full).then(|| chooser.ample()).flatten();
        known.is_unreduced |= ample.is_none() && !is_full;
        let (edges, all) = (ample.unwrap_or_else(|| chooser.all()), members(&state));
        edges
            .iter()
            .flat_map(|edge| &edge.steps)
            .for_each(|step| self.sightings.note_step(&self.stage, step));
        self.is_sound()?;
        if self.method.symmetry != Symmetry::None && self.stage.terms.threads_have_raced {
            return Err(Halt::Retry(Method { symmetry: Symmetry::None, ..self.method }));
        }
        if has_twins && self.stage.terms.threads_have_branched {
            return Err(self.uncounted());
        }
        // A reduced search lets some participants run ahead, and would lose track sooner than it need.
        // And which of two equal letters a receive is taken for can depend on whether the second has been sent.
        let has_twice = |edge: &Edge| {
            let mut seen = FxHashSet::default();
            !edge.result.letters.iter().all(|letter| seen.insert(letter.receipt()))
        };
        let can_confuse = self.setup.can_reorder() || self.setup.channels.duplicating;
        let is_ambiguous = self.method.follows && can_confuse && edges.iter().any(has_twice);
        if (self.sightings.lost_track || is_ambiguous) && self.method.reduces_order {
            return Err(Halt::Retry(Method { reduces_order: false, ..self.method }));
        }
        let link = |edge: Edge| {
            let member =
                edge.steps.iter().flat_map(|step| step.event.participants()).find(|who| who.is_member());
            let class = member
                .filter(|_| has_twins)
                .and_then(|member| all.binary_search(&member).ok())
                .map(|at| at / 2);
            Link { edge, class, targets: [None, None] }
        };
        Ok(edges.into_iter().map(link).collect())
    }

    /// Where the link leads, and the class there of each member of the shape. If the class that takes part has
    /// several members, the rest of them come right after the one that has moved.
    fn follow<'l>(
        &mut self,
        node: &Node,
        link: &'l mut Link,
    ) -> Result<(Node, &'l Sorted, Option<usize>), Halt> {
        let split = link.class.filter(|class| node.counts[*class] > 1);
        let target = &mut link.targets[usize::from(split.is_some())];
        if target.is_none() {
            let mut state: State = link.edge.result.clone();
            if self.is_counting() {
                let kept = split.map(|class| members(&state)[2 * class + 1]);
                state = without_twins(&mut self.stage, &state, kept).ok_or(self.uncounted())?;
            }
            let sorted = self.shapes.sorted(&mut self.stage, state);
            *target = self.is_sound().map(|()| Some(sorted))?;
        }
        let (sorted, mut counts) = (target.as_ref().expect("it has just been filled"), SmallVec::new());
        let mut classes = sorted.classes.iter();
        for (class, &count) in node.counts.iter().enumerate() {
            let parts: &[u16] = if split == Some(class) { &[1, count - 1] } else { &[count] };
            for (part, &to) in parts.iter().zip(&mut classes) {
                counts.resize(counts.len().max(to + 1), 0);
                counts[to] += part;
            }
        }
        Ok((Node { shape: sorted.shape, counts }, sorted, split))
    }

    fn keep(&mut self, shape: u32, is_full: bool, links: Vec<Link>) {
        self.known[shape as usize].links[usize::from(is_full)] = self.is_counting().then_some(links);
    }

    fn assessment(&self, node: u32) -> &Assessment {
        self.known[self.nodes[node as usize].shape as usize]
            .assessment
            .as_ref()
            .expect("the node has been expanded")
    }

    fn expand(&mut self, id: usize, is_full: bool) -> Result<(), Halt> {
        let (node, first) = (self.nodes[id].clone(), self.targets.len() as u32);
        let mut links = self.links(node.shape, is_full)?;
        for link in &mut links {
            let next = self.follow(&node, link)?.0;
            let (target, is_new) = self.nodes.insert_full(next);
            self.parents.extend(is_new.then_some(id as u32));
            self.targets.extend((!link.edge.is_accident()).then_some(target as u32));
        }
        self.arcs += links.len() as u64;
        self.keep(node.shape, is_full, links);
        self.expanded.resize(self.expanded.len().max(id + 1), (0..0, false));
        self.expanded[id] =
            (first..self.targets.len() as u32, is_full || self.known[node.shape as usize].is_unreduced);
        for check in self
            .checks
            .iter()
            .filter(|check| self.assessment(id as u32).violates[**check as usize])
            .collect::<Vec<_>>()
        {
            self.found[*check as usize].get_or_insert((id as u32, Vec::new()));
            self.first_violation.get_or_insert((self.shapes.all.len(), self.nodes.len()));
        }
        Ok(())
    }

    fn is_decided(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| self.found[*check as usize].is_some())
    }

    fn explore(&mut self) -> Result<(), Halt> {
        let mut next_look = 0;
        while self.expanded.len() < self.nodes.len() && !self.is_decided() {
            let (shapes, nodes) = (self.shapes.all.len(), self.nodes.len());
            if self.found[Check::Faithful as usize].is_some() {
                return Err(Limit::Violation.into());
            }
            if self.budget.max_states.is_some_and(|most| nodes as u64 > most) {
                return Err(Limit::States.into());
            }
            let work = shapes * 64 + self.stage.terms.count() + self.expanded.len();
            if work >= next_look {
                next_look = work + (1 << 14);
                self.budget.report(nodes);
                self.budget.poll()?;
                // The tables double as they grow.
                self.budget.afford(nodes * 64 + shapes * 512 + self.stage.terms.count() * 256)?;
                match self.first_violation.filter(|_| !self.budget.has_horizon()) {
                    Some((before, _)) if shapes > before + SHAPES_AFTER_VIOLATION => {
                        return Err(Limit::Violation.into());
                    }
                    Some((_, before)) if nodes > before + STATES_AFTER_VIOLATION => {
                        return Err(Limit::Violation.into());
                    }
                    _ if shapes > MOST_SHAPES && !self.budget.has_horizon() => {
                        return Err(Limit::Unbounded.into());
                    }
                    _ => {}
                }
            }
            self.expand(self.expanded.len(), false)?;
        }
        Ok(())
    }

    fn final_components(&self) -> Result<Vec<Vec<u32>>, Limit> {
        let successors = |node: usize| {
            &self.targets[self.expanded[node].0.start as usize..self.expanded[node].0.end as usize]
        };
        let mut all = Vec::new();
        all_final_components(self.nodes.len(), successors, self.budget, |component| {
            all.push(component.to_vec());
            true
        })?;
        Ok(all)
    }

    /// Expands more until no final component puts a step off for ever, or seems unable to finish by doing so.
    fn complete(&mut self) -> Result<Vec<Vec<u32>>, Halt> {
        for round in 0.. {
            self.explore()?;
            let components = if self.is_decided() { Vec::new() } else { self.final_components()? };
            let mut reduced = Vec::new();
            for component in &components {
                let partial: Vec<u32> =
                    component.iter().copied().filter(|node| !self.expanded[*node as usize].1).collect();
                let is_undecided = self.checks.contains(&Check::CanFinish)
                    && self.found[Check::CanFinish as usize].is_none();
                let is_suspect =
                    is_undecided && !component.iter().any(|node| self.assessment(*node).is_finished);
                match (partial.len() == component.len(), round < PATIENT_ROUNDS) {
                    (true, true) => reduced.extend(partial.iter().min()),
                    (is_ignoring, _) if is_ignoring || is_suspect => reduced.extend(partial),
                    _ => {}
                }
            }
            if reduced.is_empty() {
                return Ok(components);
            }
            reduced.into_iter().try_for_each(|node| self.expand(node as usize, true))?;
        }
        unreachable!("each round expands a node")
    }

    fn judge(&mut self, component: &[u32]) -> Result<(), Halt> {
        let all: Vec<&Assessment> = component.iter().map(|node| self.assessment(*node)).collect();
        if all[0].violates[Check::NoErrors as usize] {
            return Ok(());
        }
        let mut starved = all[0].unserved.clone();
        starved.retain(|party| all.iter().all(|own| own.unserved.contains(party)));
        let (is_frontier, can_finish) =
            (all.iter().any(|own| own.is_frontier), all.iter().any(|own| own.is_finished));
        // What such a role would go on to do has never been seen.
        let is_cut_off = starved.iter().any(|party| matches!(party, Party::HeldBack(_)));
        let node = *component.iter().min().expect("a component has a node");
        let is_exact = self.method.symmetry == Symmetry::None || self.expanded[node as usize].0.is_empty();
        for &check in self.checks {
            let is_suspect = match check {
                Check::NoDeadlock => starved.iter().any(|party| matches!(party, Party::Agent(_))),
                Check::NoOrphans => starved.iter().any(|party| matches!(party, Party::Letter(_))),
                Check::CanFinish => !can_finish,
                Check::Faithful | Check::NoErrors => false,
            };
            match &mut self.found[check as usize] {
                found if found.is_some() || !is_suspect && !is_cut_off => {}
                _ if is_frontier => self.open[check as usize] = true,
                found if is_exact || check == Check::CanFinish => {
                    let is_named = self.method.symmetry == Symmetry::None || !is_exact;
                    *found = Some((node, if is_named { starved.clone() } else { Vec::new() }));
                }
                _ => return Err(Halt::Retry(Method { symmetry: Symmetry::None, ..self.method })),
            }
        }
        Ok(())
    }

    /// The steps to a node, with the real members in the places of those who stand for them.
    fn path(&mut self, last: u32) -> Result<Vec<Move>, Halt> {
        let mut ids: Vec<u32> =
            std::iter::successors(Some(last), |id| (*id > 0).then(|| self.parents[*id as usize])).collect();
        let (mut node, mut real) = self.start()?;
        let mut steps = Vec::new();
        ids.pop();
        for id in ids.into_iter().rev() {
            let mut taken = None;
            for is_full in [false, true] {
                let mut links = if taken.is_none() { self.links(node.shape, is_full)? } else { continue };
                for link in &mut links {
                    let (next, sorted, split) = self.follow(&node, link)?;
                    if taken.is_none() && next == self.nodes[id as usize] {
                        taken = Some((
                            next,
                            sorted.classes.clone(),
                            split,
                            link.edge.steps.clone(),
                            members(&link.edge.result),
                        ));
                    }
                }
                self.keep(node.shape, is_full, links);
            }
            let (next, classes, split, own, stand_ins) = taken.ok_or(Limit::Size)?;
            let stride = 1 + usize::from(self.is_counting());
            let rename = |who: Participant| {
                stand_ins.binary_search(&who).map_or(who, |position| real[position / stride][0])
            };
            steps.extend(own.iter().map(|step| step.renamed(&rename)));
            if let Some(class) = split {
                let rest = real[class].split_off(1);
                real.insert(class + 1, rest);
            }
            let mut merged = vec![Vec::new(); classes.iter().max().map_or(0, |last| last + 1)];
            real.into_iter().zip(classes).for_each(|(part, class)| merged[class].extend(part));
            merged.iter_mut().for_each(|class| class.sort());
            (node, real) = (next, merged);
        }
        Ok(steps)
    }

    fn run(&mut self) -> Result<(), Halt> {
        let (first, _) = self.start()?;
        self.nodes.insert(first);
        self.parents.push(0);
        self.complete()?.iter().try_for_each(|component| self.judge(component))
    }

    fn explored(&self, is_complete: bool) -> Explored {
        let last = self.expanded.len().min(self.nodes.len().saturating_sub(1)) as u32;
        let depth =
            std::iter::successors(Some(last), |id| (*id > 0).then(|| self.parents[*id as usize])).count() - 1;
        Explored {
            states: self.nodes.len() as u64,
            depth,
            complete: is_complete && self.expanded.len() == self.nodes.len(),
        }
    }

    /// An error is the plainer method with which to start again.
    pub(super) fn verdicts(mut self, is_after_violation: bool) -> Result<Checked, Method> {
        self.first_violation = is_after_violation.then_some((0, 0));
        let settled = |outcome: Result<Verdict, Halt>| match outcome {
            Err(Halt::Retry(plainer)) => Err(plainer),
            Err(Halt::Limit(limit)) => Ok(Verdict::Unknown(limit)),
            Ok(verdict) => Ok(verdict),
        };
        let (otherwise, mut verdicts) = (settled(self.run().map(|()| Verdict::Holds))?, Vec::new());
        let mut theatre = None;
        for &check in self.checks {
            verdicts.push(match (self.found[check as usize].take(), &otherwise) {
                (Some((node, starved)), _) => {
                    let witness = self.path(node).and_then(|steps| {
                        witness::confirm(&mut theatre, self.setup, self.method, check, steps, &starved)
                    });
                    settled(witness.map(Verdict::Violated))?
                }
                (None, Verdict::Holds) if self.open[check as usize] => Verdict::Unknown(Limit::ChannelBound),
                (None, _) => otherwise.clone(),
            });
        }
        Ok(Checked {
            verdicts,
            explored: self.explored(matches!(otherwise, Verdict::Holds)),
            sightings: self.sightings,
        })
    }

    pub(super) fn census(mut self) -> (Census, Sightings) {
        let limit = if let Err(Halt::Limit(limit)) = self.run() { Some(limit) } else { None };
        let is_dead =
            |node: &usize| self.expanded[*node].0.is_empty() && !self.assessment(*node as u32).is_frontier;
        let dead_states = limit.is_none().then(|| (0..self.nodes.len()).filter(is_dead).count() as u64);
        let (explored, arcs) = (self.explored(limit.is_none()), limit.is_none().then_some(self.arcs));
        (Census { explored, limit, arcs, dead_states, ..Census::default() }, self.sightings)
    }
}
