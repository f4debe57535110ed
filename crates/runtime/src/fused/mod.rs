//! Specialises the nets that an actor runs, such as a BDI interpreter with its plans, and fuses their steps.
//!
//! A turn that comes often is run once on symbolic values (`Recorder`). What the path fixes is worked out then: calls
//! of ports, patterns, and every value, token and instance that does not outlive the turn. What is left is a straight
//! line of guards and computations, with all its writes at the end. The lines of one net form a tree, since the
//! recorder's next instruction depends only on how the guards before it came out.
//!
//! Each line is a sequence of steps of the plain rule, and that rule takes whatever the tree has no line for.

mod builtins;
mod cells;
mod code;
mod ending;
mod machine;
mod memo;
mod recorder;
mod steps;
mod terms;

use code::Instruction;
use machine::{Machine, Stop};
use recorder::Recorder;

use crate::shift::{Conflict, Shift};
use crate::turn::Outcome;

/// The most instructions in one tree.
const MAX_TREE: usize = 100_000;

/// Of a line that ends in the plain rule, only so many new instructions are kept.
const MAX_FUTILE: usize = 100;

#[derive(Default)]
pub struct Recipes {
    /// Two for each net: for any turn, and for one of an actor's own transitions alone.
    trees: Vec<Tree>,
    machine: Machine,
}

#[derive(Default)]
struct Tree {
    code: Vec<Instruction>,
    forks: Vec<Fork>,
    /// How often it was asked for while it was empty.
    misses: usize,
}

#[derive(Default)]
struct Fork {
    /// Where the path goes on for each other number.
    ways: Vec<(u64, usize)>,
    misses: usize,
}

impl Recipes {
    /// `None` if the plain rule must take the turn.
    pub fn turn(&mut self, shift: &mut Shift, only_own: bool) -> Result<Option<Outcome>, Conflict> {
        let at = 2 * shift.object(0).net().index() + usize::from(only_own);
        if at >= self.trees.len() {
            self.trees.resize_with(at + 1, Tree::default);
        }
        let (tree, machine, random) = (&mut self.trees[at], &mut self.machine, shift.worker.random.clone());
        let outcome = match tree.follow(shift, machine) {
            Ok(None) => {
                shift.unreserve();
                shift.held.truncate(1);
                machine.results.clear(&mut shift.worker.spares);
                shift.worker.random = random;
                tree.grow(shift, machine, only_own).map(Some)
            }
            outcome => outcome,
        };
        machine.results.clear(&mut shift.worker.spares);
        shift.unreserve();
        match outcome {
            Err(Stop::Conflict) => Err(Conflict),
            outcome => Ok(outcome.unwrap_or(None)),
        }
    }
}

impl Tree {
    /// `None` if it has no line for this turn, and it is time to record one.
    #[inline(never)]
    fn follow(&mut self, shift: &mut Shift, machine: &mut Machine) -> Result<Option<Outcome>, Stop> {
        let (mut rest, size) = (self.code.iter(), self.code.len());
        let misses = loop {
            match rest.next() {
                Some(Instruction::Guard { test, expected, fork }) => {
                    let found = machine.test(shift, test)?;
                    if found != *expected {
                        let Fork { ways, misses } = &mut self.forks[*fork as usize];
                        let Some((_, way)) = ways.iter().find(|(own, _)| *own == found) else { break misses };
                        rest = self.code[*way..].iter();
                    }
                }
                Some(Instruction::Compute(compute)) => machine.compute(shift, compute)?,
                Some(Instruction::End(Some(ending))) => return Ok(Some(machine.end(shift, ending))),
                Some(Instruction::End(None)) => return Err(Stop::Plain),
                None => break &mut self.misses,
            }
        };
        *misses += 1;
        // The larger the tree, the more often a turn must come to earn a line.
        if size < MAX_TREE && *misses > 1 + size / 4096 {
            *misses = 0;
            Ok(None)
        } else {
            Err(Stop::Plain)
        }
    }

    fn grow(&mut self, shift: &mut Shift, machine: &mut Machine, only_own: bool) -> Result<Outcome, Stop> {
        let mut recorder = Recorder::new(shift, machine);
        let (ending, mut line) = (recorder.turn(only_own), recorder.line);
        let outcome = match ending {
            Err(stop @ (Stop::Conflict | Stop::Unlucky)) => return Err(stop),
            Err(_) => {
                line.push(Instruction::End(None));
                Err(Stop::Plain)
            }
            Ok(ending) => {
                let outcome = machine.end(shift, &ending);
                line.push(Instruction::End(Some(ending.into())));
                code::spend(&mut line);
                Ok(outcome)
            }
        };
        self.graft(line);
        outcome
    }

    /// Adds the part of a line that the tree lacks.
    fn graft(&mut self, mut line: Vec<Instruction>) {
        let (mut at, mut shared, start) = (0, 0, self.code.len());
        while at < start {
            match (&self.code[at], &line[shared]) {
                (Instruction::Compute(_), Instruction::Compute(_)) => at += 1,
                (
                    Instruction::Guard { test, expected, fork },
                    Instruction::Guard { test: own, expected: found, .. },
                ) => {
                    debug_assert_eq!(test, own, "the guards so far decide what is recorded next");
                    let ways = &mut self.forks[*fork as usize].ways;
                    match ways.iter().find(|(number, _)| number == found) {
                        _ if found == expected => at += 1,
                        Some((_, way)) => at = *way,
                        None => {
                            ways.push((*found, start));
                            shared += 1;
                            break;
                        }
                    }
                }
                _ => return,
            }
            shared += 1;
        }
        if matches!(line.last(), Some(Instruction::End(None))) {
            line.drain((shared + MAX_FUTILE).min(line.len() - 1)..line.len() - 1);
        }
        for mut instruction in line.into_iter().skip(shared) {
            if let Instruction::Guard { fork, .. } = &mut instruction {
                *fork = self.forks.len() as u32;
                self.forks.push(Fork::default());
            }
            self.code.push(instruction);
        }
    }
}
