//! `run --simulate`.

use std::io::Write;

use colloquy_compiler::Program;
use colloquy_runtime::Simulation;
use colloquy_verify::Budget;
use colloquy_verify::objects::Waiting;
use indexmap::IndexSet;

use super::SourceFile;
use super::narrator::Narrator;
use super::story::Story;
use crate::report::JSON_VERSION;
use crate::{Error, Limits, Outcome, RunOptions, RunReport};

/// Steps between looks at the memory.
const MEMORY_CHECK: u64 = 1 << 14;

impl SourceFile {
    pub fn simulate(
        &self,
        options: &RunOptions,
        mut trace: Option<&mut (dyn Write + Send)>,
    ) -> Result<RunReport, Error> {
        let Program { model, initial, society, .. } = self.program()?;
        let (mut story, mut lines) = (society.as_ref().map(Story::new), 0);
        let budget: Budget = Limits { progress: options.progress.clone(), ..Limits::default() }.budget();
        let mut simulation = Simulation::new(model, initial, options.seed);
        let (mut firings, mut time, mut notes) = (0, 0.0, Vec::new());
        let mut outcome = loop {
            let Some((instance, transition, step)) = simulation.choose(trace.is_some()) else {
                break Outcome::Finished;
            };
            let now = std::time::Duration::from_nanos(simulation.world.now.unwrap_or(0) as u64);
            if options.max_steps == Some(firings)
                || options.until.is_some_and(|until| now > until)
                || budget.poll().is_err()
            {
                break Outcome::Stopped;
            }
            let narrator = Narrator { file: self, model, names: &simulation.world.names };
            time = now.as_secs_f64();
            if let Some(trace) = &mut trace {
                let fire = narrator.event(&instance, transition, &step);
                let events = match &mut story {
                    Some(story) => {
                        story.events(&narrator, &instance, &step, fire, &|cell| simulation.world.value(cell))
                    }
                    None => vec![fire],
                };
                for mut event in events {
                    event.time = Some(time);
                    let written = writeln!(trace, "{}", colloquy_formats::trace::line(&event, lines, None));
                    written.map_err(|error| Error::new(format_args!("cannot write the trace: {error}")))?;
                    lines += 1;
                }
            } else if let Some(story) = &mut story {
                story.follow(&narrator, &step);
            }
            firings += 1;
            if let Err(fault) = &step.outcome {
                notes.push(narrator.fault(fault));
                break Outcome::Error;
            }
            simulation.apply(&step);
            // Showing the last state takes about as much again.
            if firings.is_multiple_of(MEMORY_CHECK)
                && budget.afford(options.progress.memory() as usize).is_err()
            {
                notes.push("the model has filled the memory".into());
                break Outcome::Stopped;
            }
        };
        let last = simulation.world.marking();
        let narrator = Narrator { file: self, model, names: &simulation.world.names };
        if outcome == Outcome::Finished {
            notes = society.as_ref().map_or_else(
                || narrator.waiting(&last, None),
                |society| {
                    let all =
                        [Waiting::Parties, Waiting::Duties(society.unread), Waiting::Duties(society.unmet)];
                    let waiters: IndexSet<_> =
                        all.into_iter().flat_map(|waiting| waiting.waiters(model, &last)).collect();
                    narrator.waiters(society, &last, &Vec::from_iter(waiters))
                },
            );
            outcome = if notes.is_empty() { outcome } else { Outcome::Deadlock };
        }
        let (messages, breaches) = story.as_ref().map_or((0, 0), |story| (story.messages, story.violations));
        let (findings, agents) = story.map(|story| (story.findings, story.statistics)).unwrap_or_default();
        let violations = breaches + u64::from(matches!(outcome, Outcome::Deadlock | Outcome::Error));
        Ok(RunReport {
            version: JSON_VERSION,
            messages,
            firings,
            violations,
            outcome,
            time,
            last: narrator.data(&last),
            agents,
            notes: findings.into_iter().map(|(_, text)| text).chain(notes).collect(),
        })
    }
}
