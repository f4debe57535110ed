//! Reads a log a few events ahead, so that their conversations can be fetched from memory together.

use std::io::Read;

use colloquy_formats::Problem;
use colloquy_formats::log::{self, Item, Sink};
use colloquy_model::meaning::Record;

/// Their conversations still fit the nearest cache.
const BATCH: usize = 16;

/// The sink gets what [`log::read`] would give it, but `announce` sees each event first. Only for input that never
/// makes its reader wait, since the events that are held would wait too.
pub fn read(
    input: &mut dyn Read,
    options: &log::Options,
    announce: impl Fn(&[Record]),
    sink: Sink,
) -> Result<(), Problem> {
    let mut batch = Vec::with_capacity(BATCH);
    let release = |batch: &mut Vec<Record>, sink: Sink| {
        announce(batch);
        let outcome = batch.iter().try_for_each(|record| sink(Item::Event(record)));
        batch.clear();
        outcome
    };
    let outcome = log::read(input, options, &mut |item| match item {
        Item::Event(record) => {
            batch.push(record.clone());
            if batch.len() == BATCH { release(&mut batch, sink) } else { Ok(()) }
        }
        other => release(&mut batch, sink).and_then(|()| sink(other)),
    });
    release(&mut batch, sink).and(outcome)
}
