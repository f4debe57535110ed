//! The DLTL automaton against the definition, on random formulas and looping words.

use std::collections::BTreeSet;

use colloquy_logic::{Dltl, Formula, Obligations, Program};
use fastrand::Rng;

/// A valuation and an action at each position; after the last, it goes on at `again`.
struct Word {
    letters: Vec<(u128, u32)>,
    again: usize,
}

fn program(rng: &mut Rng, depth: u8) -> Program {
    match rng.u8(..if depth == 0 { 1 } else { 5 }) {
        0 | 1 => Program::Kind(rng.u32(..2)),
        2 => Program::Then(vec![program(rng, depth - 1), program(rng, depth - 1)]),
        3 => Program::Or(vec![program(rng, depth - 1), program(rng, depth - 1)]),
        _ => Program::Star(program(rng, depth - 1).into()),
    }
}

fn formula(rng: &mut Rng, depth: u8) -> Formula<u32> {
    let part = |rng: &mut Rng| formula(rng, depth - 1);
    match rng.u8(..if depth == 0 { 2 } else { 10 }) {
        0 => Formula::Atom(rng.u32(..2)),
        1 => {
            if rng.bool() {
                Formula::Bool(true)
            } else {
                !Formula::Atom(0)
            }
        }
        2 => !part(rng),
        3 => Formula::apply(["&&", "||", "U"][rng.usize(..3)], vec![part(rng), part(rng)]),
        4 | 5 => Formula::apply(["G", "F", "X"][rng.usize(..3)], vec![part(rng)]),
        _ => Formula::Along(part(rng).into(), program(rng, 3), part(rng).into()),
    }
}

impl Word {
    fn next(&self, position: usize) -> usize {
        if position + 1 == self.letters.len() { self.again } else { position + 1 }
    }

    /// Where the words of the program lead, by steps from positions at which `hold` is true.
    fn after(&self, program: &Program, from: BTreeSet<usize>, hold: &Formula<u32>) -> BTreeSet<usize> {
        match program {
            Program::Kind(_) | Program::Step => {
                let fits = |at: &usize| {
                    [Program::Step, Program::Kind(self.letters[*at].1)].contains(program)
                        && self.satisfies(hold, *at)
                };
                from.into_iter().filter(fits).map(|at| self.next(at)).collect()
            }
            Program::Then(parts) => parts.iter().fold(from, |from, part| self.after(part, from, hold)),
            Program::Or(parts) => {
                parts.iter().flat_map(|part| self.after(part, from.clone(), hold)).collect()
            }
            Program::Star(body) => {
                (0..self.letters.len()).fold(from, |from, _| &self.after(body, from.clone(), hold) | &from)
            }
        }
    }

    fn satisfies(&self, formula: &Formula<u32>, at: usize) -> bool {
        let until = |hold, program: &Program, goal: &Formula<u32>| {
            self.after(program, [at].into(), hold).into_iter().any(|end| self.satisfies(goal, end))
        };
        let (always, any) = (&Formula::Bool(true), &Program::Star(Program::Step.into()));
        match formula {
            Formula::Bool(holds) => *holds,
            Formula::Atom(atom) => self.letters[at].0 >> atom & 1 == 1,
            Formula::Not(inner) => !self.satisfies(inner, at),
            Formula::And(parts) => parts.iter().all(|part| self.satisfies(part, at)),
            Formula::Or(parts) => parts.iter().any(|part| self.satisfies(part, at)),
            Formula::Next(goal) => self.satisfies(goal, self.next(at)),
            Formula::Finally(goal) => until(always, any, goal),
            Formula::Globally(hold) => !until(always, any, &!(**hold).clone()),
            Formula::Until(hold, goal) => until(hold, any, goal),
            Formula::Along(hold, program, goal) => until(hold, program, goal),
            Formula::All(_) | Formula::Exists(_) => unreachable!(),
        }
    }

    /// The states that follow in one step or more. Unless `is_told`, the automaton guesses the valuations.
    fn reached(
        &self,
        automaton: &mut Dltl,
        from: (usize, Obligations),
        is_told: bool,
    ) -> BTreeSet<(usize, Obligations)> {
        let (mut found, mut waiting) = (BTreeSet::new(), vec![from]);
        while let Some((at, state)) = waiting.pop() {
            let (valuation, action) = self.letters[at];
            let ways = automaton.step(&state, is_told.then_some(valuation), 1 << action).unwrap().iter();
            let ways =
                ways.filter(|way| way.true_atoms & !valuation == 0 && way.false_atoms & valuation == 0);
            waiting.extend(
                ways.map(|way| (self.next(at), way.next.clone())).filter(|next| found.insert(next.clone())),
            );
        }
        found
    }
}

#[test]
fn the_automaton_accepts_the_words_that_satisfy_the_formula() {
    let mut satisfied = 0;
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let letters: Vec<_> = (0..rng.usize(1..5)).map(|_| (rng.u128(..4), rng.u32(..2))).collect();
        let (word, formula) = (Word { again: rng.usize(..letters.len()), letters }, formula(rng, 3));
        let mut automaton = Dltl::new(&formula).unwrap();
        let (start, is_told) = ((0, automaton.start.clone()), rng.bool());
        let mut accepting = word
            .reached(&mut automaton, start, is_told)
            .into_iter()
            .filter(|(_, state)| Dltl::is_accepting(state));
        let accepts =
            accepting.any(|state| word.reached(&mut automaton, state.clone(), is_told).contains(&state));
        assert_eq!(accepts, word.satisfies(&formula, 0), "seed {seed}: {formula:?}");
        satisfied += usize::from(accepts);
    }
    assert!((1000..2000).contains(&satisfied), "{satisfied}");
}
