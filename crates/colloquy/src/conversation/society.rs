//! `check` of what a protocol's messages mean, and `plan`.

use std::path::Path;

use colloquy_compiler::Conversation;
use colloquy_formats::Problem;
use colloquy_formats::log::{self, Item};
use colloquy_formats::lts::State;
use colloquy_logic::{Claim, Ctl, Formula};
use colloquy_model::event::{Event, EventKind, Trace};
use colloquy_model::meaning::{Action, Datum, Meaning, Pattern, Record, folded, is_called};
use colloquy_model::protocol::{Channels, Mishap, Order, Protocol};
use colloquy_monitor::Subject;
use colloquy_verify::conversation::Setup;
use colloquy_verify::society::{Graph, Letters, Said, Step, satisfy};
use colloquy_verify::{Answer, Budget, Limit};

use super::narrator::Narrator;
use crate::lts::{TransitionSystem, too_large};
use crate::monitoring::{columns, log_options};
use crate::report::JSON_VERSION;
use crate::source::SourceFile;
use crate::{Assumption, CheckReport, CheckResult, Error, Plan, PlanOptions, StopReason, input};

/// Rules alone have no runs to be checked on.
fn subjects(Conversation { protocol, meaning, .. }: &Conversation) -> Vec<Subject> {
    let mut all = Subject::all(meaning);
    let has_requirements =
        meaning.actions.iter().flat_map(|action| &action.requires).any(|own| own.rule.is_none());
    all.retain(|subject| {
        (*subject != Subject::Permission || has_requirements) && !subject.is_advice(meaning)
    });
    // Only a log has what wires alone give.
    let is_sent = |pattern: &Pattern| {
        let has = |action: &Action| {
            action.act == pattern.act && pattern.fields.iter().all(|(field, _)| action.fields.contains(field))
        };
        meaning.wiring.is_empty() || protocol.flows().next().is_some() || meaning.actions.iter().any(has)
    };
    all.retain(
        |subject| !matches!(subject, Subject::Rule(index) if !meaning.rules[*index].body.iter().all(is_sent)),
    );
    all.retain(|_| protocol.flows().next().is_some() || !meaning.actions.is_empty());
    all
}

pub fn names(conversation: &Conversation) -> impl Iterator<Item = &str> {
    let subjects = subjects(conversation).into_iter().map(|subject| subject.name(&conversation.meaning));
    subjects.chain(conversation.theory.properties.iter().map(|(name, ..)| name.as_str()))
}

impl Narrator<'_> {
    /// The events of one of the graph's steps.
    pub fn tell(&mut self, graph: &Graph, meaning: &Meaning, step: u32) -> Vec<Event> {
        let (said, mishap) = match graph.step(step) {
            Step::Flow(own) => return self.take(own),
            Step::Send(said, mishap) => (said, *mishap),
            Step::Take(said) => (said, None),
            Step::Stop => return Vec::new(),
        };
        let mut event = self.file.said(self.protocol, meaning, &graph.said[*said as usize]);
        event.kind =
            if matches!(graph.step(step), Step::Take(_)) { EventKind::Receive } else { EventKind::Send };
        event.duplicated = mishap == Some(Mishap::Duplicated);
        let mut events = vec![event; 1 + usize::from(mishap == Some(Mishap::Lost))];
        events.iter_mut().skip(1).for_each(|loss| loss.kind = EventKind::Loss);
        events
    }
}

impl SourceFile {
    fn said(&self, protocol: &Protocol, meaning: &Meaning, said: &Said) -> Event {
        let (mut event, [from, to]) = (Event::default(), said.ends.map(|end| Some(protocol.name_of(end))));
        let fields = meaning.fields.iter().zip(&said.fields).filter(|(_, value)| **value != Datum::Absent);
        (event.from, event.to, event.act) = (from, to, Some(meaning.acts[said.act].clone()));
        (event.content, event.conversation) = (
            Some(fields.map(|(name, value)| (name.clone(), value.json())).collect()),
            Some(protocol.name.clone()),
        );
        event.source = said.action(meaning).map(|(action, _)| self.location(action.span));
        event
    }

    fn told(&self, graph: &Graph, setup: Setup, meaning: &Meaning, trace: Trace<u32>) -> Trace<Event> {
        let (mut narrator, mut told) = (Narrator::new(self, setup), Trace::finite(Vec::new()));
        for (position, step) in trace.steps.iter().enumerate() {
            told.loop_from =
                told.loop_from.or((trace.loop_from == Some(position)).then_some(told.steps.len()));
            told.steps.extend(narrator.tell(graph, meaning, *step));
        }
        Trace { loop_from: told.loop_from.or(trace.loop_from.map(|_| told.steps.len())), ..told }
    }

    /// Only a send has a label.
    pub fn protocol_transition_system(
        &self,
        conversation: &Conversation,
        budget: &Budget,
    ) -> Result<TransitionSystem, Error> {
        let Conversation { protocol, meaning, .. } = conversation;
        let graph =
            Graph::build(self.setup(protocol, false)?, meaning, &colloquy_verify::lts::bounded(budget));
        graph.limit.map_or(Ok(()), |limit| Err(too_large(limit)))?;
        let label = |said: &Said| {
            let [from, to] = said.ends.map(|end| protocol.name_of(end));
            format!("{from} -> {to}: {}", self.said(protocol, meaning, said).label())
        };
        let arc = |(step, target)| (graph.saying(step).map(label), target);
        let states = graph.arcs().map(|arcs| State { text: Vec::new(), arcs: arcs.map(arc).collect() });
        Ok(TransitionSystem { states: states.collect(), is_cut: graph.reached_bound() })
    }

    /// A claim about logic alone.
    fn decide(
        &self,
        conversation: &Conversation,
        claim: Claim,
        formula: &Formula<u32>,
        budget: &Budget,
    ) -> Answer<Event> {
        let Conversation { protocol, meaning, theory, .. } = conversation;
        let (alphabet, letters) =
            (Said::free(meaning), Letters { atoms: &theory.atoms, kinds: &theory.kinds });
        let wanted = if claim == Claim::Valid { !formula.clone() } else { formula.clone() };
        let with_laws =
            Formula::And(theory.laws.iter().map(|(law, _)| law.clone()).chain([wanted]).collect());
        satisfy(&with_laws, letters, &alphabet, budget).map_or_else(Answer::unknown, |found| {
            let found =
                found.map(|trace| trace.map(|said| self.said(protocol, meaning, &alphabet[said as usize])));
            Answer::verdict(found.is_some() == (claim == Claim::Satisfiable), found)
        })
    }

    pub(super) fn check_meaning(
        &self,
        conversation: &Conversation,
        setup: Setup,
        only: Option<&str>,
        budget: &Budget,
        report: &mut CheckReport,
    ) {
        let Conversation { protocol, meaning, theory, .. } = conversation;
        let (is_wanted, letters) = (
            |name: &str| only.is_none_or(|only| only == name),
            Letters { atoms: &theory.atoms, kinds: &theory.kinds },
        );
        let subjects: Vec<Subject> =
            subjects(conversation).into_iter().filter(|subject| is_wanted(subject.name(meaning))).collect();
        let properties: Vec<_> = theory.properties.iter().filter(|(name, ..)| is_wanted(name)).collect();
        let needs_graph =
            !subjects.is_empty() || properties.iter().any(|(_, claim, _)| *claim == Claim::Holds);
        let graph = needs_graph.then(|| Graph::with_stops(setup, meaning, budget));
        let mut add = |name: &str, answer: Answer<Event>, notes, assumes| {
            let diagram = answer.trace().filter(|trace| !trace.steps.is_empty());
            let diagram = diagram
                .map(|trace| colloquy_diagram::Sequence::of_trace("", &trace.steps, |_| true).terminal());
            let (protocol, channels) = (Some(protocol.name.clone()), Some(setup.channels.to_string()));
            let expected_to_fail = conversation.expected_to_fail.iter().any(|own| own == name);
            report.results.push(CheckResult {
                protocol,
                channels,
                expected_to_fail,
                diagram,
                notes,
                assumes,
                ..CheckResult::new(name.into(), answer)
            });
        };
        let mut assumes: Vec<Assumption> =
            conversation.assumes.iter().cloned().map(|(kind, text)| Assumption { kind, text }).collect();
        let checked: Vec<&str> = names(conversation).collect();
        let rules = (0..meaning.rules.len()).map(Subject::Rule).filter(|own| !own.is_advice(meaning));
        let left: Vec<&str> =
            rules.map(|own| own.name(meaning)).filter(|own| !checked.contains(own)).collect();
        let own = meaning.rules.iter().filter(|rule| !rule.is_standard && left.contains(&rule.name.as_str()));
        let unchecked = Vec::from_iter(own.map(|rule| {
            format!(
                "warning: the rule `{}` is not checked, since it is about wires; use `monitor` or `guard`",
                rule.name
            )
        }));
        assumes.extend((!left.is_empty()).then(|| Assumption {
            kind: "wires",
            text: format!(
                "rules on acts that only wires give are left to `monitor` and `guard`: {}",
                left.join(", ")
            ),
        }));
        assumes.extend(self.is_played(&protocol.name).then(|| Assumption {
            kind: "alone",
            text: "its meaning is checked without the system's agents, channels and crashes".into(),
        }));
        if let Some(graph) = &graph {
            assumes.extend(graph.reached_bound().then(|| super::check::channel_bound(setup.bound)));
            assumes.extend(graph.went_wrong.then(super::check::errors));
            assumes.extend(graph.outgrown_memories().map(|(fact, most)| Assumption {
                kind: "memory",
                text: format!(
                    "no `{}` is forgotten, though a monitor keeps only the last {most}",
                    meaning.facts[*fact]
                ),
            }));
            assumes.extend(
                meaning
                    .has_deadlines()
                    .then(|| Assumption { kind: "untimed", text: "no commitment's deadline passes".into() }),
            );
            for (subject, (answer, notes)) in subjects.iter().zip(graph.judge(&subjects, budget)) {
                let spans =
                    matches!(subject, Subject::Rule(index) if meaning.rules[*index].spans_conversations);
                let single = spans.then(|| Assumption {
                    kind: "concurrency",
                    text: format!(
                        "`{}` is tried within one conversation; `monitor` judges it across them",
                        subject.name(meaning)
                    ),
                });
                add(
                    subject.name(meaning),
                    answer.map_trace(|trace| self.told(graph, setup, meaning, trace)),
                    notes,
                    assumes.iter().cloned().chain(single).collect(),
                );
                let is_idle = matches!(subject, Subject::Rule(index) if !meaning.rules[*index].head.is_empty())
                    && !graph.triggered.contains(subject);
                report.warnings.extend((is_idle && graph.limit.is_none()).then(|| {
                    format!("warning: the rule `{}` can never be triggered", subject.name(meaning))
                }));
            }
        }
        let premises: Vec<Formula<u32>> =
            theory.laws.iter().filter(|(_, is_enacted)| !is_enacted).map(|(law, _)| law.clone()).collect();
        let never = Formula::Bool(false);
        let rules_all_out = |graph: &Graph| {
            !premises.is_empty()
                && graph.check_linear(&never, &premises, letters, budget).truth() == Some(true)
        };
        report.warnings.extend(unchecked);
        let has_claims = properties.iter().any(|(_, claim, _)| *claim != Claim::Holds);
        if graph.as_ref().is_some_and(rules_all_out)
            || has_claims && self.decide(conversation, Claim::Valid, &never, budget).truth() == Some(true)
        {
            report.warnings.push(format!(
                "warning: no run of `{}` obeys all its laws, so they prove anything",
                protocol.name
            ));
        }
        for (name, claim, formula) in properties {
            let mut assumes = assumes.clone();
            let answer = match (graph.as_ref().filter(|_| *claim == Claim::Holds), Ctl::from_formula(formula))
            {
                (None, _) => self.decide(conversation, *claim, formula, budget),
                (Some(graph), _) if graph.is_doubtful() => Answer::unknown(Limit::Mismatch),
                (Some(graph), branching) => {
                    let is_premised = branching.is_none() && !premises.is_empty();
                    assumes.extend(
                        is_premised
                            .then(|| Assumption { kind: "laws", text: "the agents obey the laws".into() }),
                    );
                    let answer = branching.map_or_else(
                        || graph.check_linear(formula, &premises, letters, budget),
                        |own| graph.check_branching(&own, letters),
                    );
                    answer.map_trace(|trace| self.told(graph, setup, meaning, trace))
                }
            };
            add(name, answer, Vec::new(), assumes);
        }
        graph.into_iter().for_each(|graph| report.search.add(graph.explored()));
    }

    fn history(meaning: &Meaning, path: &Path, options: &PlanOptions) -> Result<Vec<Record>, Error> {
        let (columns, mut records) = (columns(&options.map, meaning)?, Vec::<Record>::new());
        let wanted = log::Options {
            needs_time: false,
            uses_time: false,
            ..log_options(meaning, &columns, options.dates)
        };
        let read = log::read(&mut &input::read(path)?[..], &wanted, &mut |item| match item {
            Item::Broken(problem) => Err(problem),
            Item::Event(record)
                if records.first().is_some_and(|first| first.conversation != record.conversation) =>
            {
                Err(Problem {
                    line: record.line as usize,
                    message: "a plan goes on from one conversation, and this is a second".into(),
                })
            }
            Item::Event(record) => {
                records.push(record.clone());
                Ok(())
            }
            Item::End(_) | Item::Warning(_) | Item::Refused(_) => Ok(()),
        });
        read.map(|()| records).map_err(|problem| Error::at_line(path, problem))
    }

    pub fn plan(&self, options: &PlanOptions, budget: &Budget) -> Result<Plan, Error> {
        let (conversation, no_log) = (self.monitored()?, Path::new(""));
        let (protocol, mut meaning, log) = (
            &conversation.protocol,
            conversation.meaning.clone(),
            options.after.as_deref().unwrap_or(no_log),
        );
        let history =
            if options.after.is_some() { Self::history(&meaning, log, options)? } else { Vec::new() };
        let is_act =
            |record: &Record, act: usize| folded(&record.act) == folded(&conversation.meaning.acts[act]);
        // What the log has said takes the place of the values that `check` would try.
        for action in &mut meaning.actions {
            for (position, field) in action.fields.iter().enumerate() {
                if action.extents[position].size() == Some(action.domains[position].len() as u64) {
                    continue;
                }
                let said: std::collections::BTreeSet<Datum> = history
                    .iter()
                    .map(|record| record.fields[*field].clone())
                    .filter(|value| *value != Datum::Absent)
                    .collect();
                action.domains[position] = if said.is_empty() {
                    action.domains[position].clone()
                } else {
                    said.into_iter().collect()
                };
            }
        }
        // A plan is about the public order of messages, so free actions need no queues.
        let order = if protocol.flows().next().is_some() {
            self.setup(protocol, false)?.channels.order
        } else {
            Order::Sync
        };
        let graph = Graph::build(
            Setup { channels: Channels { order, ..Channels::default() }, ..self.setup(protocol, false)? },
            &meaning,
            budget,
        );
        let mut position = graph.start();
        for record in &history {
            let is_end = |agent: &str, end| {
                agent == protocol.name_of(end) || !meaning.roles.iter().any(|role| is_called(agent, role))
            };
            let fits = |said: &Said| {
                is_act(record, said.act)
                    && is_end(&record.from, said.ends[0])
                    && is_end(&record.to, said.ends[1])
            };
            let agrees = |said: &Said| {
                said.fields
                    .iter()
                    .zip(&record.fields)
                    .all(|(own, given)| own == given || [own, given].contains(&&Datum::Absent))
            };
            position = graph.after(&position, |said| fits(said) && agrees(said));
            if position.is_empty() && graph.limit.is_none() {
                let message =
                    format!("`{}` is not allowed here, or has a value that `check` does not try", record.act);
                return Err(Error::at_line(log, Problem { line: record.line as usize, message }));
            }
        }
        let (mut runs, limit) =
            graph.plan(position, options.runs.saturating_add(usize::from(history.is_empty())), budget);
        runs.retain(|run| !run.is_empty() || !history.is_empty());
        runs.truncate(options.runs);
        let events = |run: Vec<u32>| {
            run.into_iter().map(|said| self.said(protocol, &meaning, &graph.said[said as usize])).collect()
        };
        Ok(Plan {
            version: JSON_VERSION,
            runs: runs.into_iter().map(events).collect(),
            reason: limit.map(StopReason::of),
        })
    }
}
