//! The token game of a system.

use std::ops::ControlFlow;

use colloquy_compiler::{Form, Program};
use colloquy_model::diagnostic::Span;
use colloquy_model::kernel::{
    Atom, Cell, Firing, Foundation, Marking, Party, RoutineId, Step, Tokens, Value, evaluate, find_steps,
};
use colloquy_verify::objects::Waiting;

use super::scene::{MOST_SHOWN, Scene, Standing, Status, Wait};
use super::tour::Walker;
use crate::source::SourceFile;
use crate::source::narrator::Narrator;
use crate::source::replay::Player;
use crate::source::story::Story;
use crate::{Error, Event, EventKind};

/// A whole marking is kept after every so many steps.
const STRIDE: usize = 512;

pub struct SystemWalker<'m> {
    file: &'m SourceFile,
    program: &'m Program,
    formulas: &'m [String],
    player: Player<'m>,
    steps: Vec<Step>,
    /// For each move, the steps up to its end. A send is a move without any.
    ends: Vec<usize>,
    markings: Vec<Marking>,
}

/// A marking in which no delay has passed yet.
struct Instant<'m>(&'m Marking);

impl Tokens for Instant<'_> {
    fn kinds(&mut self, cell: &Cell, key: Option<&Value>) -> usize {
        self.0.kinds(cell, key)
    }

    fn token(&self, cell: &Cell, key: Option<&Value>, index: usize) -> (Value, u64) {
        self.0.token(cell, key, index)
    }

    fn count(&mut self, cell: &Cell) -> u64 {
        self.0.count(cell)
    }

    fn has_waited(&mut self, _: &Cell, _: &Value, _: i64) -> bool {
        false
    }
}

impl<'m> SystemWalker<'m> {
    pub fn new(file: &'m SourceFile, formulas: &'m [String]) -> Result<Self, Error> {
        let program = file.program()?;
        let player = Player::new(file.world(&program.model)?);
        Ok(Self {
            file,
            program,
            formulas,
            player,
            steps: Vec::new(),
            ends: vec![0],
            markings: vec![program.initial.clone()],
        })
    }

    fn narrator(&self) -> Narrator<'_> {
        Narrator { file: self.file, model: &self.program.model, names: &self.player.run.world.names }
    }

    fn marking(&self, steps: usize) -> Marking {
        let kept = (steps / STRIDE).min(self.markings.len() - 1);
        let (model, mut marking) = (&self.program.model, self.markings[kept].clone());
        let Some((last, earlier)) = self.steps[kept * STRIDE..steps].split_last() else { return marking };
        // Garbage changes nothing, so it is enough that the last step removes it.
        earlier.iter().flat_map(|step| &step.effects).for_each(|effect| marking.apply(model, effect.clone()));
        marking.after(model, last)
    }

    /// As it is written.
    fn text(&self, routine: RoutineId) -> Option<String> {
        let spans = &self.program.model[routine].spans;
        let whole =
            spans.iter().max_by_key(|span| (span.file == spans[spans.len() - 1].file, span.end - span.start));
        let &Span { file, start, end } = whole?;
        self.file.sources[file.index()].text.get(start as usize..end as usize).map(String::from)
    }

    fn statuses(&self, marking: &Marking) -> Vec<Status> {
        let (Program { model, society, properties, formulas, .. }, narrator) =
            (self.program, self.narrator());
        let result = |routine: &RoutineId| {
            evaluate(model, &mut &*marking, Firing::of_routine(model, *routine, &model.root()))
        };
        let is_dead = marking.steps(model).is_empty();
        let judge = |atom: &Atom| match atom {
            Atom::Holds(routine) => (result(routine) == Ok(Value::Bool(true)), self.text(*routine)),
            Atom::Dead => (is_dead, Some("deadlock".into())),
        };
        let measure = |routine: &RoutineId| {
            result(routine).map_or_else(|fault| fault.message, |value| narrator.names.show(&value))
        };
        let stranded = |concern: Waiting| match (society, concern.waiters(model, marking)) {
            _ if !is_dead => Vec::new(),
            (Some(society), waiters) => narrator.waiters(society, marking, &waiters),
            (None, _) => narrator.waiting(marking, None),
        };
        let duties = |reported, port, text: &str| {
            let is_reported = marking.cells.contains_key(&model.root().cell(reported));
            stranded(Waiting::Duties(port)).into_iter().chain(is_reported.then(|| text.to_owned()))
        };
        let status = |own: &colloquy_compiler::Property| match (&own.form, own.name.as_str(), society) {
            (Form::Formula(question), name, _) => Status::of_question(name, question, judge, measure),
            (Form::BuiltIn, name @ "no_deadlock", _) => Status::unless(
                name,
                stranded(Waiting::Parties).into_iter().filter(|_| marking.fault.is_none()),
            ),
            (Form::BuiltIn, name @ "no_orphans", Some(own)) => {
                Status::unless(name, duties(own.misunderstood, own.unread, "a message was not understood"))
            }
            (Form::BuiltIn, name @ "conforms", Some(own)) => {
                Status::unless(name, duties(own.breached, own.unmet, "an agent has left its role"))
            }
            (Form::BuiltIn, name, _) => {
                Status::unless(name, marking.fault.iter().map(|fault| narrator.fault(fault)))
            }
            (_, name, _) => Status { standing: Standing::Open, ..Status::unless(name, []) },
        };
        let more = self
            .formulas
            .iter()
            .zip(formulas)
            .map(|(text, question)| Status::of_question(text, question, judge, measure));
        properties.iter().map(status).chain(more).collect()
    }

    fn waits(&self, marking: &Marking) -> Vec<Wait> {
        let (model, narrator, lookup) =
            (&self.program.model, self.narrator(), &|cell: &_| marking.value(cell).cloned());
        let wait = |(Party { instance, .. }, span)| {
            let (actor, net) = (model.principal(&instance), &model[instance.net()]);
            let who = narrator
                .names
                .instance(&narrator.agent_of(&instance, lookup).unwrap_or(actor.clone()))
                .into_owned();
            let (class, member) = net.name.split_once('.').unwrap_or((&net.name, ""));
            let callee =
                (net.is_method && self.program.society.is_none() && class != model[actor.net()].name)
                    .then(|| class.to_owned());
            let whom =
                narrator.awaited(&instance, lookup, &|_| false).unwrap_or(callee.into_iter().collect());
            let within = if member.is_empty() { String::new() } else { format!(" in `{member}`") };
            let doing =
                if whom.is_empty() { "waits".into() } else { format!("waits for {}", whom.join(", ")) };
            Wait { text: format!("{who} {doing}{within} ({})", self.file.location(span)), who, whom }
        };
        let pending = marking.instances().flat_map(|instance| model.pending(&mut &*marking, instance));
        let can_move = |party: &Party| {
            let mut own = model[party.instance.net()]
                .transitions
                .iter()
                .filter(|own| model.party(&party.instance, **own) == *party);
            own.any(|transition| {
                let (firing, mut has_step) =
                    (Firing::of_transition(model, *transition, &party.instance), false);
                find_steps(model, &mut Instant(marking), firing, &mut |_| {
                    has_step = true;
                    ControlFlow::Break(())
                });
                has_step
            })
        };
        pending
            .filter(|(party, _)| party.thread.is_some() && !can_move(party))
            .take(MOST_SHOWN)
            .map(wait)
            .collect()
    }
}

impl Walker for SystemWalker<'_> {
    fn take(&mut self, next: &[Event]) -> Result<usize, String> {
        // A step comes after the messages that it takes.
        let at = next.iter().position(|event| event.kind != EventKind::Receive).unwrap_or(next.len() - 1);
        let step = match (next[at].kind, &self.program.society) {
            (EventKind::Crash, Some(society)) => Some(self.player.crash(society, &next[at])?),
            (EventKind::Fire, _) => Some(self.player.find(&next[at])?.1)
                .inspect(|step| _ = self.player.apply(step, Default::default())),
            _ => None,
        };
        self.steps.extend(step);
        self.markings.extend(
            (self.steps.len() == self.markings.len() * STRIDE).then(|| self.marking(self.steps.len())),
        );
        self.ends.push(self.steps.len());
        Ok(at + 1)
    }

    fn choices(&mut self) -> Vec<Vec<Event>> {
        let (marking, model, mut all) = (self.marking(self.steps.len()), &self.program.model, Vec::new());
        self.player.run.set_time(None);
        for instance in marking.instances().filter(|_| marking.fault.is_none()) {
            for &transition in &model[instance.net()].transitions {
                self.player.run.find(instance, transition, |names, step| {
                    let narrator = Narrator { file: self.file, model, names };
                    let fire = narrator.event(instance, transition, step);
                    all.push(match &self.program.society {
                        Some(society) => {
                            Story::new(society)
                                .events(&narrator, instance, step, fire, &|cell| marking.value(cell).cloned())
                        }
                        None => vec![fire],
                    });
                    all.len() > 10 * MOST_SHOWN
                });
            }
        }
        all
    }

    fn scene(&mut self, moves: usize) -> Scene {
        let (marking, narrator) = (self.marking(self.ends[moves]), self.narrator());
        let agents =
            marking.instances().filter(|own| self.program.model[own.net()].is_agent).take(MOST_SHOWN);
        let mind = |agent| {
            Some((
                narrator.names.instance(agent).into_owned(),
                narrator.mind(self.program.society.as_ref()?, &marking, agent),
            ))
        };
        Scene {
            state: narrator.data(&marking).into_iter().take(MOST_SHOWN).collect(),
            agents: agents.filter_map(mind).collect(),
            waits: self.waits(&marking),
            properties: self.statuses(&marking),
            ..Scene::default()
        }
    }
}
