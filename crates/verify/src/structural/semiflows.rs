//! The minimal non-negative combinations of vectors that sum to zero (Farkas' algorithm, sparse).
//!
//! Coordinates are eliminated one at a time, the cheapest first. Whatever is returned does sum to
//! zero, even if the work runs out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use num_integer::Integer;

use super::Listing;
use crate::Budget;

/// Non-zero entries, in ascending order of position.
pub type Sparse = Vec<(u32, i64)>;

/// Entries kept at once: about 64 MB.
const MOST_ENTRIES: usize = 4_000_000;

/// A combination of the input vectors. An empty one has been removed.
#[derive(Default)]
struct Row {
    weights: Sparse,
    sum: Sparse,
}

#[derive(Clone, Default)]
struct Column {
    rows: Vec<usize>,
    positive: i64,
    negative: i64,
}

#[derive(Default)]
struct Tableau {
    rows: Vec<Row>,
    columns: Vec<Column>,
    cheapest: BinaryHeap<Reverse<(i64, u32)>>,
    /// The rows by the first vector that they use.
    starting_with: Vec<Vec<usize>>,
    in_union: Vec<bool>,
    entries: usize,
    work: u64,
}

/// Only combinations that `wanted` accepts are followed up.
pub fn semiflows(
    vectors: impl ExactSizeIterator<Item = Option<Sparse>>,
    dimension: usize,
    work: u64,
    budget: &Budget,
    wanted: impl Fn(&Sparse) -> bool,
) -> Listing<Sparse> {
    let mut tableau = Tableau {
        columns: vec![Column::default(); dimension],
        starting_with: vec![Vec::new(); vectors.len()],
        in_union: vec![false; vectors.len()],
        ..Tableau::default()
    };
    let rows = vectors.zip(0..).filter_map(|(sum, index)| Some(Row { weights: vec![(index, 1)], sum: sum? }));
    rows.filter(|row| wanted(&row.weights)).for_each(|row| tableau.add(row));
    let mut complete = true;
    while let Some(Reverse((cost, column))) = tableau.cheapest.pop() {
        let entry = &tableau.columns[column as usize];
        if entry.positive + entry.negative > 0 && cost == entry.cost() {
            let go_on = |tableau: &Tableau| {
                tableau.work < work && tableau.entries < MOST_ENTRIES && budget.poll().is_ok()
            };
            complete &= tableau.eliminate(column, go_on, &wanted);
        }
    }
    let mut items: Vec<Sparse> =
        tableau.rows.into_iter().map(|row| row.weights).filter(|row| !row.is_empty()).collect();
    items.sort();
    Listing { items, complete }
}

impl Column {
    /// By how many rows eliminating the column can grow the tableau.
    fn cost(&self) -> i64 {
        self.positive * self.negative - self.positive - self.negative
    }
}

impl Tableau {
    fn count(&mut self, row: &Row, step: i64) {
        self.work += 8 * row.sum.len() as u64;
        for &(position, value) in &row.sum {
            let column = &mut self.columns[position as usize];
            *(if value > 0 { &mut column.positive } else { &mut column.negative }) += step;
            self.cheapest.push(Reverse((column.cost(), position)));
        }
    }

    fn add(&mut self, row: Row) {
        self.count(&row, 1);
        self.entries += row.weights.len() + row.sum.len();
        row.sum.iter().for_each(|(position, _)| self.columns[*position as usize].rows.push(self.rows.len()));
        self.starting_with[row.weights[0].0 as usize].push(self.rows.len());
        self.rows.push(row);
    }

    /// False if some combinations were left out.
    fn eliminate(
        &mut self,
        column: u32,
        go_on: impl Fn(&Self) -> bool,
        wanted: &impl Fn(&Sparse) -> bool,
    ) -> bool {
        let entry = |row: usize| {
            let sum = &self.rows[row].sum;
            sum.binary_search_by_key(&column, |(position, _)| *position).ok().map(|at| (row, sum[at].1))
        };
        let (positive, negative): (Vec<_>, Vec<_>) = self.columns[column as usize]
            .rows
            .iter()
            .filter_map(|row| entry(*row))
            .partition(|(_, value)| *value > 0);
        let (mut fresh, mut complete) = (Vec::new(), true);
        for ((up, surplus), (down, deficit)) in
            positive.iter().flat_map(|up| negative.iter().map(move |down| (up, down)))
        {
            if !go_on(self) {
                complete = false;
                break;
            }
            self.work += (self.rows[*up].weights.len() + self.rows[*down].weights.len()) as u64 * 4 + 32;
            match combine(&self.rows[*up], -deficit, &self.rows[*down], *surplus) {
                Some(row) if wanted(&row.weights) && self.is_minimal(&row, [*up, *down]) => {
                    self.entries += row.weights.len() + row.sum.len();
                    fresh.push(row);
                }
                Some(_) => {}
                None => complete = false,
            }
        }
        for (index, _) in positive.iter().chain(&negative) {
            let row = std::mem::take(&mut self.rows[*index]);
            self.count(&row, -1);
            self.entries -= row.weights.len() + row.sum.len();
        }
        for row in fresh {
            self.entries -= row.weights.len() + row.sum.len();
            self.add(row);
        }
        complete
    }

    /// A combination is minimal exactly if no row but its two parents lies within its support.
    fn is_minimal(&mut self, row: &Row, parents: [usize; 2]) -> bool {
        row.weights.iter().for_each(|(vector, _)| self.in_union[*vector as usize] = true);
        let minimal = row.weights.iter().all(|(first, _)| {
            let candidates = &mut self.starting_with[*first as usize];
            candidates.retain(|other| !self.rows[*other].weights.is_empty());
            self.work += 4 * candidates.len() as u64;
            let is_within =
                |other: &Row| other.weights.iter().all(|(vector, _)| self.in_union[*vector as usize]);
            candidates.iter().all(|other| parents.contains(other) || !is_within(&self.rows[*other]))
        });
        row.weights.iter().for_each(|(vector, _)| self.in_union[*vector as usize] = false);
        minimal
    }
}

/// `None` if the numbers grow too large.
fn combine(left: &Row, left_factor: i64, right: &Row, right_factor: i64) -> Option<Row> {
    let mix = |first: &Sparse, second: &Sparse| {
        let scaled = |vector: &Sparse, factor: i64| -> Option<Sparse> {
            let entry = |(position, value): &(u32, i64)| Some((*position, value.checked_mul(factor)?));
            vector.iter().map(|old| entry(old).filter(|(_, value)| value.unsigned_abs() < 1 << 61)).collect()
        };
        let mut both = scaled(first, left_factor)?;
        both.extend(scaled(second, right_factor)?);
        both.sort_by_key(|(position, _)| *position);
        let sums = both
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|(_, value)| value).sum()));
        Some(sums.filter(|(_, value)| *value != 0).collect::<Sparse>())
    };
    let mut row = Row { weights: mix(&left.weights, &right.weights)?, sum: mix(&left.sum, &right.sum)? };
    let divisor = row.weights.iter().fold(0i64, |divisor, (_, weight)| divisor.gcd(weight));
    if divisor > 1 {
        row.weights.iter_mut().chain(&mut row.sum).for_each(|(_, value)| *value /= divisor);
    }
    Some(row)
}
