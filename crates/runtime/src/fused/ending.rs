//! Works out what a recorded turn leaves behind. Only that is built: a plan that starts and ends within the turn, or a
//! variable that ends as it began, costs nothing.

use super::cells::{Found, Spot};
use super::code::{Ending, Write};
use super::machine::Stop;
use super::recorder::{Recorded, Recorder, ThingId};
use super::terms::Node;
use crate::object::{CellId, Layout, bit};
use crate::shift::Handle;
use crate::stock::is_timed;
use crate::turn::Outcome;

impl Recorder<'_, '_> {
    fn handle(&mut self, thing: ThingId) -> Recorded<Handle> {
        self.source(self.things[thing].node)?;
        self.things[thing].handle.ok_or(Stop::Plain)
    }

    /// As far as the turn knows.
    fn may_move(&self, thing: ThingId) -> bool {
        let cells = &self.things[thing].cells;
        self.layout(thing)
            .controls
            .iter()
            .any(|cell| !cells[*cell].is_renewed() || !cells[*cell].added.is_empty())
    }

    fn changes(&mut self, spot: Spot) -> Vec<(Write, Option<Node>)> {
        let (is_timed, holdings) = (is_timed(self.kind(spot)), self.holdings(spot));
        let (found, added) = (holdings.found, holdings.added.clone());
        let removals = match holdings.is_renewed() {
            true => Vec::from_iter((found != Found::Nothing).then_some((Write::Clear, None))),
            false => holdings.taken.iter().map(|token| (Write::Take, Some(*token))).collect(),
        };
        match (found, &added[..]) {
            (Found::One(old), &[new]) if !removals.is_empty() && !is_timed => {
                let has_changed = self.evidently_equal(old, new) != Some(true);
                Vec::from_iter(has_changed.then_some((Write::Replace, Some(new))))
            }
            _ => {
                removals.into_iter().chain(added.into_iter().map(|token| (Write::Put, Some(token)))).collect()
            }
        }
    }

    fn write(&mut self, thing: ThingId, ending: &mut Ending) -> Recorded<()> {
        let (handle, exists) = (self.handle(thing)?, self.holdings((thing, Layout::EXISTS)));
        // A call whose result has been taken keeps nothing.
        let has_ended = exists.added.is_empty() && exists.is_renewed();
        for cell in 0..self.things[thing].cells.len() {
            let holdings = self.holdings((thing, cell));
            if has_ended {
                holdings.is_cleared = true;
                holdings.added.clear();
            }
            for (write, token) in self.changes((thing, cell)) {
                ending.writes.push((write, handle, cell));
                ending.values.extend(token.map(|token| self.source(token)).transpose()?);
            }
        }
        Ok(())
    }

    fn watch(&mut self, ending: &mut Ending) -> Recorded<()> {
        let delays = self.delays.clone();
        ending.delays = delays.len();
        ending.values.extend(self.sources(&delays)?);
        for thing in 0..self.things.len() {
            let (mut cells, seen) = (Vec::<(CellId, Option<Node>)>::new(), self.seen.clone());
            // Only the actor itself moves its control.
            let is_watched = |spot: Spot| spot.0 == thing && self.kind(spot).is_data();
            for ((_, cell), key) in seen.into_iter().filter(|(spot, _)| is_watched(*spot)) {
                let watched = (cell, key.filter(|key| !self.is_unbuilt(*key)));
                cells.extend((!cells.contains(&watched)).then_some(watched));
            }
            let is_real = self.things[thing].site.is_none()
                || self.things[thing].handle.is_some_and(|own| ending.born.contains(&own));
            if let Some(handle) = self.things[thing].handle.filter(|_| is_real && !cells.is_empty()) {
                ending
                    .values
                    .extend(self.sources(&Vec::from_iter(cells.iter().filter_map(|(_, key)| *key)))?);
                let bits = cells.iter().fold(0, |bits, (cell, _)| bits | bit(*cell));
                ending.watches.push((
                    handle,
                    bits,
                    cells.iter().map(|(cell, key)| (*cell, key.is_some())).collect(),
                ));
            }
        }
        Ok(())
    }

    /// `calls` are those that the actor had when the turn began.
    pub fn ending(&mut self, outcome: Outcome, calls: &[ThingId]) -> Recorded<Ending> {
        let (values, born, writes, notes, watches, tallies) = Default::default();
        let steps = std::mem::take(&mut self.taken);
        let mut ending = Ending {
            values,
            born,
            writes,
            notes,
            delays: 0,
            watches,
            tallies,
            calls: None,
            steps: steps.len() as u64,
            outcome,
        };
        let born: Vec<ThingId> = steps.iter().flat_map(|step| step.born.clone()).collect();
        let notes: Vec<Node> = steps.iter().flat_map(|step| &step.notes).map(|(note, _)| *note).collect();
        let notes = self.sources(&notes)?;
        for (thing, figure) in steps.iter().flat_map(|step| &step.tallies) {
            ending.tallies.push((self.handle(*thing)?, *figure));
        }
        let moving = born
            .iter()
            .filter(|thing| !self.model[self.things[**thing].net].is_method && self.may_move(**thing));
        moving.copied().collect::<Vec<_>>().into_iter().try_for_each(|thing| self.handle(thing).map(drop))?;
        // Writing one thing's tokens can make another real.
        let mut open: Vec<ThingId> = (0..self.things.len())
            .filter(|own| self.things[*own].site.is_none() || born.contains(own))
            .collect();
        while let Some(at) = open.iter().position(|thing| self.things[*thing].handle.is_some()) {
            self.write(open.remove(at), &mut ending)?;
        }
        ending.born = born.iter().filter_map(|thing| self.things[*thing].handle).collect();
        ending.values.extend(notes);
        ending.notes = steps.iter().flat_map(|step| &step.notes).map(|(_, span)| *span).collect();
        if outcome == Outcome::Asleep {
            self.watch(&mut ending)?;
        }
        let left: Vec<ThingId> = self
            .calls
            .iter()
            .copied()
            .filter(|call| self.things[*call].handle.is_some() && self.may_move(*call))
            .collect();
        ending.calls =
            (left != calls).then(|| left.iter().filter_map(|call| self.things[*call].handle).collect());
        Ok(ending)
    }
}
