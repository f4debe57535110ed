//! Sets a run up, from the system's start or from its journal.

use colloquy_compiler::Program;
use colloquy_model::diagnostic::unknown_name;
use colloquy_runtime::{Meaning, Pace, Run, Settings};

use super::calls::Calls;
use super::gateway::{EXPORTS, Gateway, Ledger};
use super::journal::{Journal, Resumed};
use super::options::nanoseconds;
use super::outcome::Account;
use super::trace::{TraceFile, Tracer};
use super::{RunOptions, Running, System, Timing};
use crate::source::story::BREACHES;
use crate::{Error, Outcome};

const MAILBOX: u32 = 1000;

const NOTES: [(&str, Meaning); 6] = [
    ("Sent_", Meaning::Sent),
    ("Taken_", Meaning::Taken),
    ("Adopted_", Meaning::Adopted),
    ("Ended_", Meaning::Ended),
    ("Lost_", Meaning::Lost),
    ("Doubled_", Meaning::Doubled),
];

fn settings(system: &System, program: &Program, options: &RunOptions) -> Settings {
    let mut bound = program.interface.externs.iter().collect::<Vec<_>>();
    bound.retain(|own| system.functions.iter().any(|(name, _)| *name == own.name));
    let mut settings = Settings {
        seed: options.seed,
        pace: match options.timing {
            Timing::Simulated => Pace::Random,
            _ if options.trace.is_some() => Pace::Turns,
            _ => Pace::Fused,
        },
        is_real_time: options.timing == Timing::Real,
        threads: options
            .threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
        mailbox: Some(options.mailbox.unwrap_or(MAILBOX)),
        hosted: bound.iter().map(|own| (own.routine, own.params.len())).collect(),
        delay: options.delay.as_ref().map(|delay| nanoseconds(*delay.start())..=nanoseconds(*delay.end())),
        is_journaled: options.state.is_some(),
        ..Settings::default()
    };
    if let Some(society) = &program.society {
        // A plan that waits for the host must not hold up its planner.
        settings.helpers = society.plans.iter().copied().filter(|_| bound.is_empty()).collect();
        let reported = BREACHES.into_iter().chain(EXPORTS).map(|name| (name, Meaning::Reported));
        settings.notes = NOTES
            .into_iter()
            .chain(reported)
            .map(|(name, meaning)| (society.variants[name], meaning))
            .collect();
        (settings.orderly, settings.loss) =
            (society.machinery.clone(), options.loss.map(|share| (society.fate, share)));
    }
    settings
}

impl<'a> Running<'a> {
    pub(super) fn new(system: &'a System, options: &RunOptions) -> Result<Self, Error> {
        let compiled = system.compiled(options)?;
        let (file, program) = (&compiled.file, compiled.file.program()?);
        let is_about_agents = options.loss.is_some()
            || options.delay.is_some()
            || options.nats.is_some()
            || options.fipa.is_some();
        if is_about_agents && program.society.is_none() {
            return Err(Error::in_file(
                &file.path,
                "--loss, --delay, --nats and --fipa need a system of agents",
            ));
        }
        if options.state.as_deref().is_some_and(Journal::is_emptied) {
            system.tell("warning: the journal's file is empty, so the run starts anew");
        }
        let (journal, resumed) = options
            .state
            .as_ref()
            .map(|folder| Journal::open(folder, compiled, options))
            .transpose()?
            .unzip();
        let Resumed { world, now, account, ledger } = match resumed.flatten() {
            Some(resumed) => resumed,
            None => Resumed {
                world: file.world(&program.model)?,
                now: 0,
                account: Account::default(),
                ledger: Ledger::default(),
            },
        };
        let mut running = Self {
            run: Run::new(world, settings(system, program, options), now),
            options: options.clone(),
            tracer: None,
            gateway: Gateway::new(ledger),
            calls: Calls::default(),
            inbox: std::sync::mpsc::channel(),
            crashes: Vec::new(),
            agents: Default::default(),
            is_urgent: true,
            ending: account.is_broken.then_some(Outcome::Error),
            time: now,
            room: super::Room::new(options),
            system,
            compiled,
            program,
            account,
            journal,
        };
        for (name, time) in &options.crashes {
            let agents = running.named_agents(name)?;
            running.crashes.extend(agents.into_iter().map(|agent| (nanoseconds(*time), agent)));
        }
        running.crashes.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        running.connect()?;
        let trace =
            options.trace.as_ref().map(|path| TraceFile::open(path, running.account.trace)).transpose()?;
        match &trace {
            Some(own) if own.is_empty() && running.account.steps > 0 => {
                system.tell("warning: the trace lacks the steps before this start, so it cannot be replayed");
            }
            None if !running.account.trace.is_empty() => {
                system.tell(
                    "warning: the journal's run has had --trace; that file will lack the steps from here on",
                );
            }
            _ => {}
        }
        running.tracer = trace.map(|trace| Tracer::new(file, trace));
        for (name, values) in program.usage.externs.iter().filter(|_| options.timing == Timing::Real) {
            if system.functions.iter().all(|(own, _)| own != name) {
                system.tell(&format!(
                    "warning: `{name}` is bound to no function, so it returns any of `{values}`"
                ));
            }
        }
        running.publish(true)?;
        Ok(running)
    }

    /// One agent, or all that are in a set or a list of the system.
    pub(super) fn named_agents(&self, name: &str) -> Result<Vec<colloquy_model::kernel::Instance>, Error> {
        let mut found: Vec<_> = self
            .agents()
            .iter()
            .filter(|(own, _)| is_within(own, name))
            .map(|(_, agent)| agent.clone())
            .collect();
        found.sort();
        if found.is_empty() {
            let mut known: Vec<&str> = self.agents().keys().filter_map(|own| own.split('[').next()).collect();
            known.sort();
            known.dedup();
            return Err(Error::new(unknown_name("agent", name, known)));
        }
        Ok(found)
    }
}

/// Whether an agent has this name, is in the collection that has it, or was created where that is hosted.
pub fn is_within(agent: &str, name: &str) -> bool {
    agent.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
}
