//! Drives a run: between its rounds, this calls the host, journals, talks to other processes and moves the clock.

mod bridge;
mod calls;
pub mod devs;
mod gateway;
mod journal;
mod options;
mod outcome;
mod roles;
mod room;
mod setup;
mod system;
mod trace;
mod waits;

use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use calls::Calls;
use colloquy_compiler::Program;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::event::{Event, EventKind};
use colloquy_model::kernel::{Cell, Effect, Fault, Instance, Selector, SortId, Value};
use colloquy_runtime::{Fired, Observer, Run, Time, earliest};
use gateway::Gateway;
use journal::Journal;
use options::nanoseconds;
pub use options::{Nats, RunOptions, Timing};
use outcome::Account;
pub use room::Room;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use system::System;
use trace::Tracer;
pub use trace::{Extent, TraceFile};

use crate::source::narrator::Narrator;
use crate::source::story::Story;
use crate::{Error, Outcome, RunReport};

/// How often a run that waits looks for Ctrl-C, and one that works looks at the memory.
const GLANCE: Duration = Duration::from_millis(50);

/// The steps of a round while messages from outside wait for their turn.
const SHORT_ROUND: u64 = 500;

/// What comes from other threads.
enum Arrival {
    Answer(Instance, Result<serde_json::Value, String>),
    Outside(gateway::News),
}

/// A run that its caller drives. The system's own places are its ports: tokens can be put there and taken from there.
pub struct Running<'a> {
    system: &'a System,
    compiled: &'a system::Compiled,
    program: &'a Program,
    options: RunOptions,
    run: Run<'a>,
    account: Account,
    tracer: Option<Tracer<'a>>,
    journal: Option<Journal>,
    gateway: Gateway,
    calls: Calls,
    inbox: (Sender<Arrival>, Receiver<Arrival>),
    /// The latest is first.
    crashes: Vec<(Time, Instance)>,
    /// The agents that the system starts with, by name, once that is needed.
    agents: std::cell::OnceCell<FxHashMap<String, Instance>>,
    /// Whether something waits for the next commit.
    is_urgent: bool,
    /// Set once no further step may be taken.
    ending: Option<Outcome>,
    /// Of the latest step.
    time: Time,
    room: Room,
}

fn observing<T>(tracer: &mut Option<Tracer>, work: impl FnOnce(Observer) -> T) -> T {
    match tracer {
        Some(tracer) => work(Some(&mut |fired: Fired| tracer.tell(fired))),
        None => work(None),
    }
}

impl<'a> Running<'a> {
    fn narrator(&self) -> Narrator<'_> {
        Narrator { file: &self.compiled.file, model: &self.program.model, names: &self.run.world.names }
    }

    fn agents(&self) -> &FxHashMap<String, Instance> {
        let world = &self.run.world;
        self.agents.get_or_init(|| {
            let agents = world.instances().filter(|own| own.is_initial() && self.is_agent(own));
            agents.map(|agent| (world.names.instance(&agent).into(), agent)).collect()
        })
    }

    fn is_agent(&self, instance: &Instance) -> bool {
        self.program.model[instance.net()].is_agent
    }

    fn agent(&self, name: &str) -> Option<Instance> {
        let created = || {
            self.run
                .world
                .instances()
                .find(|own| self.is_agent(own) && self.run.world.names.instance(own) == name)
        };
        self.agents().get(name).cloned().or_else(created)
    }

    fn fire(&mut self, port: (&Instance, Selector), arguments: Vec<Value>) -> Option<Result<Value, Fault>> {
        observing(&mut self.tracer, |observer| self.run.fire(port, arguments, observer))
    }

    /// Neither the agent, nor its planner, nor a plan takes another step.
    fn halt(&mut self, agent: &Instance) {
        let (world, mut actors) = (&self.run.world, vec![agent.clone()]);
        if let Some(society) = &self.program.society
            && let Some(Value::Ref(planner)) = world.value(&agent.cell(society.planner))
        {
            let tokens = world.model[planner.net()]
                .places
                .iter()
                .flat_map(|place| world.contents(&planner.cell(*place)).0);
            for (token, _) in tokens {
                token.for_each_ref(&mut |own| {
                    actors.extend(society.plans.contains(&own.net()).then(|| own.clone()))
                });
            }
            actors.push(planner);
        }
        actors.iter().for_each(|actor| self.run.halt(actor));
    }

    fn crash(&mut self, agent: &Instance) {
        let Some(society) = &self.program.society else { return };
        self.halt(agent);
        self.fire((agent, society.port("crash_")), Vec::new());
        if let Some(tracer) = &mut self.tracer {
            let mut event = Event::default();
            (event.kind, event.time) = (EventKind::Crash, Some(trace::seconds(self.run.now())));
            event.agent = Some(self.run.world.names.instance(agent).into());
            tracer.file.write(&event);
        }
    }

    fn violation(&mut self, count: u64, text: String) {
        if self.options.timing == Timing::Real {
            self.system.tell(&text);
        }
        self.account.add(count, text);
    }

    /// A step that goes wrong ends its agent. Outside any agent, it ends the run.
    fn contain(&mut self, instance: &Instance, fault: &Fault) {
        let narrator = self.narrator();
        let (agent, text) =
            (narrator.agent_of(instance, &|cell| self.run.world.value(cell)), narrator.fault(fault));
        self.account.has_failed = true;
        match agent {
            Some(agent) => {
                self.violation(1, format!("{} has failed: {text}", self.run.world.names.instance(&agent)));
                self.crash(&agent);
            }
            None => {
                self.violation(1, text);
                (self.account.is_broken, self.ending) = (true, Some(Outcome::Error));
            }
        }
    }

    fn digest(&mut self) {
        loop {
            let news = self.run.news();
            self.calls.held.extend(news.requests);
            for note in &news.notes {
                let Some(society) = self.program.society.as_ref().filter(|_| !self.export(&note.0)) else {
                    continue;
                };
                // An agent that has crashed has been reported once, or was stopped on purpose.
                if matches!(&note.0, Value::Variant(kind, fields) if *kind == society.variants["Deserted_"] && fields[0].instance().is_some_and(|agent| self.run.world.is_halted(agent)))
                {
                    continue;
                }
                let mut story = Story::new(society);
                story.heed(&self.narrator(), note);
                story.findings.into_iter().for_each(|(_, text)| self.violation(story.violations, text));
            }
            if news.faults.is_empty() {
                break;
            }
            news.faults.iter().for_each(|(instance, fault)| self.contain(instance, fault));
        }
    }

    fn collect(&mut self) {
        let (pinned, mut freed) = (self.pinned(), Vec::new());
        let waiting = self.calls.held.iter().chain(&self.calls.ready).map(|request| &request.actor);
        let callers = waiting.chain(self.calls.under_way.iter().map(|(actor, _)| actor)).cloned();
        let model = &self.program.model;
        self.run.collect(pinned.into_iter().chain(callers), |instance, tally| {
            freed.extend(
                (model[instance.net()].is_agent || self.gateway.knows(instance))
                    .then(|| (instance.clone(), tally)),
            );
        });
        for (instance, tally) in freed {
            self.account.depart(self.run.world.names.instance(&instance).into(), tally);
            self.forget(&instance);
        }
    }

    /// Commits if it is time, and then lets out what has waited for that.
    fn publish(&mut self, is_idle: bool) -> Result<(), Error> {
        let is_urgent = self.is_urgent || !self.calls.held.is_empty() || self.gateway.is_holding();
        let is_due = |journal: &Journal| {
            (is_urgent || self.run.has_changes()) && (is_idle || journal.is_due(is_urgent))
        };
        if !self.journal.as_ref().is_none_or(is_due) {
            return Ok(());
        }
        if let Some(tracer) = self.tracer.as_mut().filter(|_| self.options.timing == Timing::Real) {
            self.account.trace = tracer.file.flush()?;
        }
        if let Some(journal) = &mut self.journal {
            self.account.steps += self.run.take_steps();
            journal.commit(
                &mut self.run,
                self.compiled.witness.as_deref(),
                &self.account,
                self.gateway.image(),
            )?;
        }
        self.is_urgent = false;
        self.calls.ready.extend(self.calls.held.drain(..));
        self.start_calls();
        self.release();
        Ok(())
    }

    fn receive(&mut self, patience: Duration) -> Result<(), Error> {
        let first = if patience.is_zero() { None } else { self.inbox.1.recv_timeout(patience).ok() };
        for arrival in first.into_iter().chain(self.inbox.1.try_iter()).collect::<Vec<_>>() {
            match arrival {
                Arrival::Answer(actor, result) => self.answer(&actor, result),
                Arrival::Outside(news) => self.hear(news)?,
            }
        }
        Ok(())
    }

    fn steps(&self) -> u64 {
        self.account.steps + self.run.steps()
    }

    fn work(&mut self) {
        let (before, most) = (self.steps(), self.options.max_steps.unwrap_or(u64::MAX));
        if before >= most {
            self.ending = Some(Outcome::Stopped);
            return;
        }
        let steps = (most - before).min(if self.gateway.has_arrivals() { SHORT_ROUND } else { u64::MAX });
        observing(&mut self.tracer, |observer| self.run.round(steps, observer));
        if self.steps() > before {
            self.time = self.run.now();
        }
        if self.room.is_filled() {
            self.account.add(0, Room::FILLED.into());
            self.ending = Some(Outcome::Stopped);
        }
    }

    fn next_event(&mut self) -> Option<Time> {
        earliest(self.run.next_alarm(), self.crashes.last().map(|(time, _)| *time))
    }

    /// Runs until the time has come, or nothing more can happen. Whether the latter is so.
    fn drive(&mut self, until: Option<Time>) -> Result<bool, Error> {
        let is_real = self.options.timing == Timing::Real;
        while self.ending.is_none() {
            self.receive(Duration::ZERO)?;
            let now = self.run.now();
            while let Some((_, agent)) = self.crashes.pop_if(|(time, _)| *time <= now) {
                self.crash(&agent);
            }
            if self.run.is_busy() && !self.gateway.is_congested() {
                self.work();
            }
            self.digest();
            if self.run.is_littered() {
                self.collect();
            }
            self.admit();
            let is_idle = !self.run.is_busy() || self.gateway.is_congested();
            self.publish(is_idle)?;
            let (is_idle, next) =
                (is_idle && (!self.run.is_busy() || self.gateway.is_congested()), self.next_event());
            if self.is_settled(is_idle && next.is_none() && self.calls.is_empty()) {
                return Ok(true);
            }
            let (now, horizon) = (self.run.now(), earliest(next, until));
            match horizon {
                _ if self.options.progress.is_interrupted() => self.ending = Some(Outcome::Stopped),
                _ if is_real && until.is_some_and(|until| now >= until) => break,
                _ if !is_idle => {}
                _ if is_real => self
                    .receive(horizon.map_or(GLANCE, |time| {
                        Duration::from_nanos((time - now).max(0) as u64).min(GLANCE)
                    }))?,
                _ if horizon == next => self.run.set_time(next),
                _ => break,
            }
        }
        Ok(false)
    }

    /// Since the run first started.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.run.now() as u64)
    }

    /// When a step may next be taken, if nothing comes from outside.
    pub fn next_time(&mut self) -> Option<Duration> {
        let next = if self.run.is_busy() { Some(self.run.now()) } else { self.next_event() };
        next.filter(|_| self.ending.is_none()).map(|time| Duration::from_nanos(time as u64))
    }

    /// Takes every step up to this time. In real time it returns sooner if nothing more can happen.
    pub fn advance(&mut self, until: Duration) -> Result<(), Error> {
        let until = nanoseconds(until).max(self.run.now());
        self.drive(Some(until))?;
        if self.options.timing != Timing::Real {
            self.run.set_time(Some(until));
        }
        Ok(())
    }

    fn port(&self, name: &str) -> Result<(Cell, SortId), Error> {
        let (model, places) = (&self.program.model, &self.program.interface.places);
        let (place, sort) = places.iter().find(|(place, _)| model[*place].name == name).ok_or_else(|| {
            Error::new(unknown_name(
                "place of the system",
                name,
                places.iter().map(|(place, _)| model[*place].name.as_str()),
            ))
        })?;
        Ok((model.root().cell(*place), *sort))
    }

    /// Adds a token to a place or a queue of the system.
    pub fn put(&mut self, place: &str, token: impl Serialize) -> Result<(), Error> {
        let ((cell, sort), json) =
            (self.port(place)?, serde_json::to_value(token).map_err(|error| error.to_string()));
        let token = json
            .and_then(|json| self.program.interface.sorts.read(sort, &json, &mut |name| self.agent(name)));
        let token =
            token.map_err(|why| Error::new(format_args!("`{place}` cannot take this token: {why}")))?;
        self.run.change(vec![Effect::Put(cell, token, 1)]);
        Ok(())
    }

    /// Empties a place or a queue of the system. After an error it is as it was.
    pub fn take<Token: DeserializeOwned>(&mut self, place: &str) -> Result<Vec<Token>, Error> {
        let ((cell, sort), world) = (self.port(place)?, &self.run.world);
        let read = |token: &Value| {
            serde_json::from_value(self.program.interface.sorts.write(sort, token, &world.names))
        };
        let tokens: Result<Vec<Token>, _> =
            world.contents(&cell).listed(None).parts().iter().map(read).collect();
        let tokens =
            tokens.map_err(|error| Error::new(format_args!("a token of `{place}` does not fit: {error}")))?;
        self.run.change(vec![Effect::Clear(cell)]);
        Ok(tokens)
    }

    /// Runs to the end, or to a limit of its options.
    pub fn finish(mut self) -> Result<RunReport, Error> {
        let is_quiet = self.drive(self.options.until.map(nanoseconds))?;
        self.close(is_quiet)
    }

    /// Ends the run where it is. Those who wait are in no deadlock, since more could have been put in.
    pub fn stop(mut self) -> Result<RunReport, Error> {
        let is_quiet = self.next_time().is_none() && self.ending.is_none() && self.calls.is_empty();
        let is_quiet = self.is_settled(is_quiet) && self.stuck().is_empty();
        self.close(is_quiet)
    }
}
