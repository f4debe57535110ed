//! LTL, on the fly: a depth-first search of the product of the system and the formula's automaton.
//!
//! Couvreur's algorithm merges strongly connected components as cycles close. Each keeps the debts
//! that all its edges share: untils that are put off, and fairness classes that are enabled but not
//! taken. A component without debts holds a fair counterexample.

mod lasso;
mod product;
mod shorter;

use colloquy_logic::Ltl;
use rustc_hash::FxHashMap;

use self::lasso::Lasso;
use self::product::{Debts, Moves, Pair, Product};
use crate::layout::Layout;
use crate::system::{Label, System};
use crate::{Answer, Budget, Limit};

const DONE: u32 = u32::MAX;

/// Given a state and its steps, some of them that are enough for the formula, as long as none is put off for ever.
pub type Reducer<'a> = &'a mut dyn FnMut(&Layout, &[u64], &[Label]) -> Option<Vec<usize>>;

struct Root {
    /// Its position on the stack.
    position: u32,
    /// Of the edge by which it was entered.
    entry: Debts,
    /// Of the edges inside its component, if it has any.
    inside: Option<Debts>,
}

/// The verdict, and the number of the system's states that were found.
pub fn check<'a, S: System>(
    system: &'a S,
    formula: &'a Ltl<S::Atom>,
    reducer: Option<Reducer<'a>>,
    budget: &Budget,
    cap: Option<u64>,
) -> (Answer<S::Step>, u64) {
    let mut product = match Product::new(system, formula, reducer, budget, cap) {
        Ok(product) => product,
        Err(limit) => return (Answer::unknown(limit), 0),
    };
    let (found, states) = (search(&mut product), product.states());
    let answer = match found {
        Ok(Some(lasso)) => {
            // Running out of memory while looking for another may leave the states unreadable.
            let first = lasso.trace(&product);
            let better = shorter::than(&lasso, &mut product);
            Answer::Violated(Some(better.map_or(first, |own| own.trace(&product))))
        }
        Ok(None) => Answer::Holds(None),
        Err(limit) => Answer::unknown(limit),
    };
    (answer, states)
}

fn search<S: System>(product: &mut Product<S>) -> Result<Option<Lasso>, Limit> {
    let mut positions: FxHashMap<Pair, u32> = FxHashMap::from_iter([((0, 0), 0)]);
    let mut stack: Vec<Pair> = vec![(0, 0)];
    let mut roots = vec![Root { position: 0, entry: Debts::default(), inside: None }];
    let mut path: Vec<(u32, Moves)> = vec![(0, product.moves((0, 0))?)];
    while let Some((position, moves)) = path.last_mut() {
        let Some(edge) = product.next(moves) else {
            if roots.pop_if(|root| root.position == *position).is_some() {
                stack.drain(*position as usize..).for_each(|pair| _ = positions.insert(pair, DONE));
            }
            path.pop();
            continue;
        };
        match positions.get(&edge.target).copied() {
            Some(DONE) => {}
            Some(earlier) => {
                let mut debts = product.debts(&edge);
                while let Some(root) = roots.pop_if(|root| root.position > earlier) {
                    [Some(root.entry), root.inside]
                        .iter()
                        .flatten()
                        .for_each(|other| debts.keep_shared(other));
                }
                let root = roots.last_mut().expect("the stack starts with a root");
                root.inside.iter().for_each(|other| debts.keep_shared(other));
                if debts.is_empty() {
                    let component = root.position..DONE;
                    return lasso::through(product, &positions, |own| component.contains(&own)).map(Some);
                }
                root.inside = Some(debts);
            }
            None => {
                if positions.len().is_multiple_of(4096) {
                    // A table or a stack that doubles holds its old and its new entries at once. A table that is just
                    // full doubles even for a key that it has.
                    let grows = positions.len() + 4096 >= positions.capacity();
                    let stacks = size_of_val(&*stack) + size_of_val(&*roots) + size_of_val(&*path);
                    product.afford(stacks + if grows { positions.len() * 32 } else { 0 })?;
                }
                let position = u32::try_from(stack.len()).map_err(|_| Limit::Memory)?;
                positions.insert(edge.target, position);
                stack.push(edge.target);
                roots.push(Root { position, entry: product.debts(&edge), inside: None });
                path.push((position, product.moves(edge.target)?));
            }
        }
    }
    Ok(None)
}
