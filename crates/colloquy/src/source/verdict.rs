//! A verdict on a system, with its trace and all that it assumes.

use colloquy_compiler::{Program, Society};
use colloquy_diagram::Sequence;
use colloquy_logic::Question;
use colloquy_model::event::{Event, EventKind, Trace};
use colloquy_model::kernel::{Marking, Names, Party};
use colloquy_verify::objects::{Checked, Growth, Query, Run, Verdict, Waiter};
use colloquy_verify::{Answer, Budget, Limit};

use super::SourceFile;
use super::check::Named;
use super::narrator::Narrator;
use super::story::{FINDINGS, Story};
use crate::report::drop_trace_beyond;
use crate::{Assumption, CheckResult};

pub(super) fn diagram(events: &[Event]) -> Option<String> {
    let sequence = Sequence::of_trace("", events, |_| true);
    (!sequence.items.is_empty()).then(|| sequence.terminal())
}

/// Marks each message that is left for an agent who is stuck.
fn mark_orphans(events: &mut [Event], stuck: &[String]) {
    let taken =
        events.iter().filter(|event| event.kind == EventKind::Receive).filter_map(|event| event.id.clone());
    let taken = rustc_hash::FxHashSet::from_iter(taken);
    for send in events.iter_mut().filter(|event| event.kind == EventKind::Send) {
        send.orphaned = send.id.as_ref().is_some_and(|id| !taken.contains(id))
            && send.to.as_ref().is_some_and(|to| stuck.contains(to));
    }
}

impl SourceFile {
    fn told_of_objects(&self, program: &Program, names: &mut Names, trace: Trace<Run>) -> Trace<Event> {
        trace.map(|(instance, transition, step)| {
            let event =
                Narrator { file: self, model: &program.model, names }.event(&instance, transition, &step);
            step.created().for_each(|created| names.introduce(created));
            event
        })
    }

    /// Also gives sentences about what has gone wrong on the way.
    fn told_of_agents(
        &self,
        (program, society): (&Program, &Society),
        names: &mut Names,
        (trace, stuck): (Trace<Run>, &[Waiter]),
        check: &str,
    ) -> (Trace<Event>, Vec<String>) {
        let (model, mut states) = (&program.model, vec![program.initial.clone()]);
        trace.steps.iter().for_each(|(.., step)| states.push(states[states.len() - 1].after(model, step)));
        let lost = Narrator { file: self, model, names }.lost_token(society, &states, &trace.steps, stuck);
        let (mut story, mut told) = (Story::new(society), Trace::finite(Vec::new()));
        for (at, (instance, transition, step)) in trace.steps.iter().enumerate() {
            let (narrator, first) = (Narrator { file: self, model, names }, told.steps.len());
            let fire = narrator.event(instance, *transition, step);
            told.steps.extend(
                story.events(&narrator, instance, step, fire, &|cell| states[at].value(cell).cloned()),
            );
            told.loop_from = told.loop_from.or((trace.loop_from == Some(at)).then_some(first));
            let fires = told.steps[first..].iter_mut().filter(|event| event.kind == EventKind::Fire);
            fires
                .zip(lost.iter().filter(|(culprit, ..)| *culprit == at))
                .for_each(|(fire, (_, word, _))| fire.changes.push(word.clone()));
            step.created().for_each(|created| names.introduce(created));
        }
        told.loop_from = trace.loop_from.map(|_| told.loop_from.unwrap_or(told.steps.len()));
        let (narrator, last) = (Narrator { file: self, model, names }, &states[states.len() - 1]);
        let waiting =
            stuck.iter().filter_map(|(Waiter::Duty(instance, _) | Waiter::Party(Party { instance, .. }))| {
                narrator.agent_of(instance, &|cell| last.value(cell).cloned())
            });
        mark_orphans(
            &mut told.steps,
            &Vec::from_iter(waiting.map(|agent| names.instance(&agent).into_owned())),
        );
        let is_relevant = |about: &str| about == check || !FINDINGS.contains(&check);
        let findings =
            story.findings.into_iter().filter(|(about, _)| is_relevant(about)).map(|(_, text)| text);
        (told, findings.chain(lost.map(|(.., sentence)| sentence)).collect())
    }

    pub(super) fn told_of_system(
        &self,
        program: &Program,
        names: &mut Names,
        trace: (Trace<Run>, &[Waiter]),
        check: &str,
    ) -> (Trace<Event>, Vec<String>) {
        match &program.society {
            None => (self.told_of_objects(program, names, trace.0), Vec::new()),
            Some(society) => self.told_of_agents((program, society), names, trace, check),
        }
    }

    fn ending(
        &self,
        program: &Program,
        narrator: &Narrator,
        last: &Marking,
        stuck: &[Waiter],
    ) -> Vec<String> {
        let waiting = match &program.society {
            Some(society) => narrator.waiters(society, last, stuck),
            None => {
                let parties = stuck.iter().filter_map(|waiter| {
                    if let Waiter::Party(party) = waiter { Some(party.clone()) } else { None }
                });
                narrator.waiting(last, Some(&parties.collect::<Vec<_>>()))
            }
        };
        last.fault
            .iter()
            .map(|fault| narrator.fault(fault))
            .chain(waiting)
            .chain(narrator.state(last))
            .collect()
    }

    fn assumed(
        &self,
        program: &Program,
        narrator: &Narrator,
        check: &Named,
        checked: &Checked,
    ) -> Vec<Assumption> {
        let fairness = matches!(check.query, Query::Property(Question::Ltl(_))).then(|| Assumption {
            kind: "fairness",
            text: "a transition or thread that stays enabled moves at some time, unless it is `unfair`"
                .into(),
        });
        let partners = (check.name == "conforms" && matches!(check.query, Query::Duties { .. })).then(|| Assumption {
            kind: "partners",
            text: "each agent is judged beside those in this system; an `external` one does all that its role allows".into(),
        });
        let errors =
            checked.error.as_ref().filter(|_| !matches!(check.query, Query::NoErrors)).map(|fault| {
                Assumption {
                    kind: "errors",
                    text: format!("a run ends where it goes wrong, as at {}", narrator.fault(fault)),
                }
            });
        self.assumptions(program, checked.reached_bound)
            .into_iter()
            .chain([fairness, partners, errors].into_iter().flatten())
            .collect()
    }

    pub(super) fn result(
        &self,
        program: &Program,
        check: Named,
        mut verdict: Verdict,
        checked: &Checked,
        budget: &Budget,
    ) -> CheckResult {
        let (model, mut names) = (&program.model, Names::new(&program.model, &program.initial));
        let mut notes = Vec::from_iter(drop_trace_beyond(&mut verdict.answer, budget));
        let answer = verdict.answer.map_trace(|trace| {
            let (told, findings) =
                self.told_of_system(program, &mut names, (trace, &verdict.stuck), &check.name);
            notes.extend(findings);
            told
        });
        let narrator = Narrator { file: self, model, names: &names };
        notes.extend(
            verdict
                .fault
                .iter()
                .map(|fault| format!("the property itself goes wrong: {}", narrator.fault(fault))),
        );
        let ends =
            answer.trace().is_none_or(|trace| trace.loop_from.is_none_or(|from| from == trace.steps.len()));
        notes.extend(
            verdict
                .last
                .iter()
                .filter(|_| ends)
                .flat_map(|last| self.ending(program, &narrator, last, &verdict.stuck)),
        );
        if matches!(answer, Answer::Unknown { .. }) {
            notes.extend(checked.growth.iter().filter_map(|growth| match (growth, &program.society) {
                (Growth::Place(cell, _), Some(society)) if society.machinery.contains(&cell.place) => {
                    matches!(answer, Answer::Unknown { limit: Limit::Unbounded, .. }).then(|| {
                        format!("the messages or intentions of {} keep growing", names.instance(&cell.owner))
                    })
                }
                _ => Some(narrator.growth(growth)),
            }));
        }
        CheckResult {
            technique: (!matches!(answer, Answer::Unknown { .. })).then(|| verdict.technique.name()),
            assumes: self.assumed(program, &narrator, &check, checked),
            diagram: answer.trace().filter(|_| program.has_agents).and_then(|trace| diagram(&trace.steps)),
            notes,
            ..CheckResult::new(check.name, answer)
        }
    }
}
