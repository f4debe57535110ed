//! `replay` on a system.

use std::path::Path;

use colloquy_compiler::{Program, Society};
use colloquy_formats::Problem;
use colloquy_model::diagnostic::{Diagnostic, unknown_name};
use colloquy_model::event::{Event, EventKind, Trace};
use colloquy_model::kernel::{Cell, Effect, Fault, Instance, Model, Step};
use colloquy_runtime::{Fired, Run, Settings, World};
use indexmap::{IndexMap, IndexSet};

use super::SourceFile;
use super::narrator::Narrator;
use super::story::Story;
use crate::error::located;
use crate::report::JSON_VERSION;
use crate::{Change, Error, Replay, ReplayedStep};

pub struct Player<'a> {
    pub run: Run<'a>,
    /// Of the latest step.
    now: Option<i64>,
    by_name: IndexMap<String, Instance>,
}

/// The first message in the trace that is not what its steps send or take at that point.
fn unfounded(stated: &[(usize, Event)], implied: &[Event]) -> Option<Problem> {
    let gist = |event: &Event| (event.kind, event.from.clone(), event.to.clone(), event.label());
    let mut implied = implied.iter().map(gist);
    let (line, event) = stated.iter().find(|(_, event)| implied.next() != Some(gist(event)))?;
    Some(Problem {
        line: *line,
        message: format!("no step has the message `{}` at this point", event.label()),
    })
}

impl SourceFile {
    pub fn world<'a>(&self, model: &'a Model) -> Result<World<'a>, Error> {
        let drawn =
            |fault: Fault| super::drawn(&[Diagnostic::error(fault.span, fault.message)], &self.sources);
        World::new(model).map_err(|fault| Error::drawn(drawn(fault).into_iter()))
    }
    /// A counterexample to `effective` also says which message it is about.
    pub fn replay(&self, path: &Path, trace: Trace<(usize, Event)>) -> Result<Replay, Error> {
        if self.program()?.society.as_ref().is_none_or(|society| !society.has_semantics) {
            return self.follow(path, trace);
        }
        let plain = self.follow(path, trace.clone())?;
        let observed = plain.refusal.is_some().then(|| self.observed()?.follow(path, trace)).transpose()?;
        Ok(observed.filter(|observed| observed.steps.len() > plain.steps.len()).unwrap_or(plain))
    }

    fn follow(&self, path: &Path, trace: Trace<(usize, Event)>) -> Result<Replay, Error> {
        let Program { model, initial, society, .. } = self.program()?;
        let known: IndexSet<&str> =
            model.transitions.iter().map(|transition| transition.name.as_str()).collect();
        for (line, event) in &trace.steps {
            let message = match (event.kind, event.transition.as_deref()) {
                (EventKind::Fire, Some(name)) if known.contains(name) => continue,
                (EventKind::Fire, Some(name)) => unknown_name("transition", name, known),
                (EventKind::Send | EventKind::Receive | EventKind::Loss | EventKind::Crash, _)
                    if society.is_some() =>
                {
                    continue;
                }
                _ => {
                    "this system's trace has only events with \"kind\": \"fire\" and a \"transition\"".into()
                }
            };
            return Err(Error::at_line(path, Problem { line: *line, message }));
        }
        let world = self.world(model)?;
        let first = Narrator { file: self, model, names: &world.names }.data(initial);
        let (mut player, mut steps, mut refusal, mut fault) = (Player::new(world), Vec::new(), None, None);
        let (mut story, mut stated, mut implied) = (society.as_ref().map(Story::new), Vec::new(), Vec::new());
        for (line, event) in trace.steps {
            if event.kind != EventKind::Fire {
                if let Some(society) = society.as_ref().filter(|_| event.kind == EventKind::Crash) {
                    if let Err(message) = player.crash(society, &event) {
                        refusal = Some(located(path, &Problem { line, message }));
                        break;
                    }
                    fault = None;
                } else {
                    stated.push((line, event.clone()));
                }
                steps.push(ReplayedStep { changes: Vec::new(), event });
                continue;
            }
            match if fault.is_some() { Err("nothing follows an error".into()) } else { player.find(&event) } {
                Ok((instance, step)) => {
                    let (narrator, world) =
                        (Narrator { file: self, model, names: &player.run.world.names }, &player.run.world);
                    let told = story.as_mut().map(|story| {
                        story.events(&narrator, &instance, &step, event.clone(), &|cell| world.value(cell))
                    });
                    implied.extend(told.into_iter().flatten().filter(|own| own.kind != EventKind::Fire));
                    let shown = step
                        .effects
                        .iter()
                        .map(|(Effect::Take(cell, ..) | Effect::Clear(cell) | Effect::Put(cell, ..))| cell);
                    let shown = shown
                        .filter(|cell| model[cell.place].kind.is_data() && narrator.is_own(cell.place))
                        .collect();
                    steps.push(ReplayedStep { changes: player.apply(&step, shown), event });
                    fault = step.outcome.err();
                }
                Err(message) => {
                    refusal = Some(located(path, &Problem { line, message }));
                    break;
                }
            }
        }
        let refusal = refusal.or_else(|| unfounded(&stated, &implied).map(|problem| located(path, &problem)));
        player.run.collect(std::iter::empty(), |_, _| {});
        let last = player.run.world.marking();
        let narrator = Narrator { file: self, model, names: &player.run.world.names };
        let (dead, error) = (last.steps(model).is_empty(), fault.map(|fault| narrator.fault(&fault)));
        Ok(Replay {
            version: JSON_VERSION,
            initial: first,
            steps,
            last: narrator.data(&last),
            dead,
            loop_from: trace.loop_from,
            error,
            refusal,
        })
    }
}

impl<'a> Player<'a> {
    pub fn new(world: World<'a>) -> Self {
        let by_name = world
            .instances()
            .map(|instance| (world.names.instance(&instance).into_owned(), instance))
            .collect();
        Self { run: Run::new(world, Settings::default(), 0), now: Some(0), by_name }
    }

    /// Stops the event's agent, and gives the step that this takes.
    pub fn crash(&mut self, society: &Society, event: &Event) -> Result<Step, String> {
        let (agent, mut taken) = (event.agent.as_ref().and_then(|name| self.by_name.get(name)), None);
        let mut keep = |fired: Fired| taken = Some(fired.step.clone());
        agent.and_then(|agent| self.run.fire((agent, society.port("crash_")), Vec::new(), Some(&mut keep)));
        taken.ok_or_else(|| "there is no such agent".into())
    }

    /// A trace without times, as `check` writes it, lets every delay end at once.
    pub fn find(&mut self, event: &Event) -> Result<(Instance, Step), String> {
        let (model, run, name) =
            (self.run.world.model, &mut self.run, event.transition.as_deref().unwrap_or_default());
        let object = event.object.as_ref().unwrap_or(&model[model.system].name);
        let instance =
            self.by_name.get(object).ok_or_else(|| format!("there is no `{object}` at this point"))?;
        let mut transitions = model[instance.net()].transitions.iter();
        let transition = *transitions
            .find(|own| model[**own].name == name)
            .ok_or_else(|| format!("`{object}` has no transition `{name}`"))?;
        let now = event.time.map(|seconds| (seconds * 1e9).round() as i64);
        if now.zip(self.now).is_some_and(|(now, before)| now < before) {
            return Err("the time goes back".into());
        }
        // Seconds in a float cannot hold every nanosecond of a long run.
        run.set_time(now.map(|now| now.saturating_add(now >> 48)));
        let found = run.find(instance, transition, |names, step| {
            names.binding(step) == event.binding.clone().unwrap_or_default()
        });
        let other = found.is_none() && run.find(instance, transition, |_, _| true).is_some();
        run.set_time(now);
        self.now = now;
        found.map(|step| (instance.clone(), step)).ok_or_else(|| {
            format!("`{name}` cannot fire{}", if other { " with this binding" } else { " at this point" })
        })
    }

    /// Gives what it does to these cells.
    pub fn apply(&mut self, step: &Step, cells: IndexSet<&Cell>) -> Vec<Change> {
        let (model, world) = (self.run.world.model, &self.run.world);
        let show = |world: &World, cell: &Cell| {
            (world.names.cell(cell), world.names.contents(model[cell.place].kind, &world.contents(cell).0))
        };
        let before: Vec<_> = cells.iter().map(|cell| show(world, cell).1).collect();
        self.run.apply(step.clone());
        let world = &self.run.world;
        self.by_name.extend(
            step.created().map(|instance| (world.names.instance(instance).into_owned(), instance.clone())),
        );
        let changes = cells
            .iter()
            .map(|cell| show(world, cell))
            .zip(before)
            .map(|((place, after), before)| Change { place, before, after });
        changes.filter(|change| change.before != change.after).collect()
    }
}
