//! A high-level model as a labelled transition system, by the kernel's own firing rule.

use std::rc::Rc;

use colloquy_model::kernel::{Cell, Contents, Fault, Marking, Model, Step};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Moves, Source};
use crate::Limit;
use crate::objects::Run;

/// A marking, and the labels of the step before it that are still to come.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    cells: Box<[u32]>,
    fault: Option<Box<Fault>>,
    labels: Vec<Rc<str>>,
}

/// Gives each step, with the marking before it, any number of labels.
type Labeller<'a> = Box<dyn Fn(&Marking, &Run) -> Vec<String> + 'a>;

pub struct Markings<'a> {
    model: &'a Model,
    initial: &'a Marking,
    channel_bound: usize,
    labeller: Labeller<'a>,
    cells: IndexSet<(Cell, Contents), FxBuildHasher>,
}

impl<'a> Markings<'a> {
    pub fn new(model: &'a Model, initial: &'a Marking, channel_bound: usize, labeller: Labeller<'a>) -> Self {
        Self { model, initial, channel_bound, labeller, cells: IndexSet::default() }
    }

    fn point(&mut self, marking: Marking, labels: Vec<Rc<str>>) -> Point {
        let cells = marking.cells.into_iter().map(|cell| self.cells.insert_full(cell).0 as u32).collect();
        Point { cells, fault: marking.fault.map(Box::new), labels }
    }

    pub fn marking(&self, point: &Point) -> Marking {
        let cells = point.cells.iter().map(|cell| self.cells[*cell as usize].clone()).collect();
        Marking { cells, fault: point.fault.as_deref().cloned() }
    }

    fn is_within_bound(&self, step: &Step) -> bool {
        step.backlog as usize <= self.channel_bound
    }

    /// The step behind a move, unless that only gives a further label of the step before.
    pub fn run(&self, point: &Point, position: usize) -> Option<Run> {
        let steps = self.marking(point).steps(self.model).into_iter();
        steps.filter(|(.., step)| point.labels.is_empty() && self.is_within_bound(step)).nth(position)
    }
}

impl Source for Markings<'_> {
    type State = Point;

    fn initial(&mut self) -> Point {
        self.point(self.initial.clone(), Vec::new())
    }

    fn moves(&mut self, point: &Point) -> Result<Moves<Point>, Limit> {
        if let Some((first, rest)) = point.labels.split_first() {
            let next = Point { labels: rest.to_vec(), ..point.clone() };
            return Ok(Moves { steps: vec![(Some(first.clone()), next)], is_cut: false });
        }
        let (marking, mut moves) = (self.marking(point), Moves { steps: Vec::new(), is_cut: false });
        for run in marking.steps(self.model) {
            if run.2.outcome.as_ref().is_err_and(|fault| fault.exhausted) {
                return Err(Limit::Size);
            }
            if !self.is_within_bound(&run.2) {
                moves.is_cut = true;
                continue;
            }
            let mut labels = (self.labeller)(&marking, &run).into_iter().map(Rc::from);
            moves
                .steps
                .push((labels.next(), self.point(marking.after(self.model, &run.2), labels.collect())));
        }
        Ok(moves)
    }
}
