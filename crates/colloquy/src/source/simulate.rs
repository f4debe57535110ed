//! `run --simulate`.

use std::io::Write;

use colloquy_compiler::Program;
use colloquy_runtime::Simulation;
use colloquy_verify::Budget;

use super::SourceFile;
use super::narrator::Narrator;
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
        let Program { model, initial, .. } = self.program()?;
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
                let mut event = narrator.event(&instance, transition, &step);
                event.time = Some(time);
                let written =
                    writeln!(trace, "{}", colloquy_formats::trace::line(&event, firings as usize, None));
                written.map_err(|error| Error::new(format_args!("cannot write the trace: {error}")))?;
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
            notes = narrator.waiting(&last, None);
            outcome = if notes.is_empty() { outcome } else { Outcome::Deadlock };
        }
        let violations = u64::from(matches!(outcome, Outcome::Deadlock | Outcome::Error));
        Ok(RunReport {
            version: JSON_VERSION,
            messages: 0,
            firings,
            violations,
            outcome,
            time,
            last: narrator.data(&last),
            notes,
        })
    }
}
