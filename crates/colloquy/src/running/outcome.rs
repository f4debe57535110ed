//! What a run has to report.

use colloquy_runtime::Tally;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Running;
use super::trace::{Extent, seconds};
use crate::report::JSON_VERSION;
use crate::{AgentStatistics, Error, Outcome, RunReport};

const MOST_NOTES: usize = 20;

/// The figures of so many agents are kept after nothing refers to them.
const MOST_DEPARTED: usize = 1000;

/// It is part of the journal.
#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    /// Those that the runtime no longer counts.
    pub steps: u64,
    violations: u64,
    pub refused: u64,
    notes: Vec<String>,
    /// Whether a step has gone wrong, and whether that was outside any agent.
    pub has_failed: bool,
    pub is_broken: bool,
    departed: Vec<(String, Tally)>,
    sent_by_departed: u64,
    pub trace: Extent,
}

impl Account {
    pub fn add(&mut self, violations: u64, note: String) {
        self.violations += violations;
        self.notes.extend((self.notes.len() < MOST_NOTES).then_some(note));
    }

    pub fn depart(&mut self, name: String, tally: Tally) {
        self.sent_by_departed += tally[0];
        self.departed.extend(
            (self.departed.len() < MOST_DEPARTED && tally != Tally::default()).then_some((name, tally)),
        );
    }
}

impl Running<'_> {
    /// `is_quiet` says that nothing more can happen.
    pub(super) fn close(mut self, is_quiet: bool) -> Result<RunReport, Error> {
        self.digest();
        self.collect();
        // A call that has not begun is made by whoever goes on from the journal.
        self.calls.held.clear();
        self.calls.ready.clear();
        self.is_urgent = true;
        self.publish(true)?;
        self.disconnect()?;
        self.tracer.as_mut().map(|tracer| tracer.file.finish()).transpose()?;
        let stuck = if is_quiet { self.stuck() } else { Vec::new() };
        let outcome = match self.ending {
            _ if self.account.has_failed => Outcome::Error,
            _ if !is_quiet => Outcome::Stopped,
            _ if stuck.is_empty() => Outcome::Finished,
            _ => Outcome::Deadlock,
        };
        let (world, narrator, account) = (&self.run.world, self.narrator(), &self.account);
        let (mut agents, mut last, mut messages) =
            (IndexMap::new(), IndexMap::new(), account.sent_by_departed);
        let living =
            world.instances().filter(|own| self.is_agent(own) && world.tally(own) != Tally::default());
        let living = living.map(|agent| (world.names.instance(&agent).into(), world.tally(&agent)));
        for (name, [sent, received, plans, failed_plans]) in
            living.inspect(|(_, tally)| messages += tally[0]).chain(account.departed.clone())
        {
            agents.insert(name, AgentStatistics { sent, received, plans, failed_plans });
        }
        world.cells(
            |place| narrator.is_shown(place),
            |cell, contents| {
                _ = last.insert(
                    world.names.cell(&cell),
                    world.names.contents(world.model[cell.place].kind, &contents.0),
                )
            },
        );
        Ok(RunReport {
            version: JSON_VERSION,
            firings: self.steps(),
            violations: account.violations + u64::from(outcome == Outcome::Deadlock),
            time: seconds(self.time),
            waiting: if is_quiet || account.is_broken { Vec::new() } else { self.waits() },
            refused: account.refused,
            notes: [account.notes.clone(), stuck].concat(),
            messages,
            outcome,
            out_of_memory: self.room.was_filled,
            last,
            agents,
        })
    }
}
