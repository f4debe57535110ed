//! `property p: A refines B`.

use std::cell::Cell;

use colloquy_compiler::{Options, Program, Variation};
use colloquy_model::event::Trace;
use colloquy_model::kernel::{Instance, Marking, Names, Value};
use colloquy_verify::lts::{Lts, Markings, refines};
use colloquy_verify::objects::Run;
use colloquy_verify::{Answer, Budget, Explored};

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::SourceFile;
use super::labels::{Crossing, INPUT, OUTPUT};
use super::narrator::Narrator;
use crate::report::drop_trace_beyond;
use crate::{Assumption, CheckResult, Error};

/// One of the two systems, with the agent or the stack that is compared.
struct Side<'a> {
    file: &'a SourceFile,
    program: &'a Program,
    start: Marking,
    /// The subject if it is an agent, or else the agent of its stack.
    agent: Option<Instance>,
    /// The tiers of the subject, or of its stack.
    tiers: Vec<Instance>,
    names: Names<'a>,
    /// Whether a label has had an object that was created while running.
    has_strangers: Cell<bool>,
}

/// Follows the words of a label. After it comes what tells apart labels that read the same.
const END_OF_WORDS: char = '\0';

/// The initial marking without the objects that can never meet the subject, whose steps would only multiply its states.
fn surroundings(Program { model, initial, has_agents, .. }: &Program, subject: &Instance) -> Marking {
    if *has_agents || !model[model.system].transitions.is_empty() {
        return initial.clone();
    }
    let (root, mut neighbours) = (model.root(), FxHashMap::<Instance, Vec<Instance>>::default());
    for (cell, contents) in initial.cells.iter().filter(|(cell, _)| cell.owner != root) {
        for (token, _) in &contents.0 {
            token.for_each_ref(&mut |target| {
                neighbours.entry(cell.owner.clone()).or_default().push(target.clone());
                neighbours.entry(target.clone()).or_default().push(cell.owner.clone());
            });
        }
    }
    // Through the system's ports and variables, an object can meet any other.
    if neighbours.contains_key(&root) {
        return initial.clone();
    }
    let (mut kept, mut next) = (IndexSet::from([root, subject.clone()]), 1);
    while let Some(instance) = kept.get_index(next) {
        kept.extend(neighbours.remove(instance).into_iter().flatten());
        next += 1;
    }
    let mut marking = initial.clone();
    marking.cells.retain(|cell, _| kept.contains(&cell.owner));
    marking
}

impl<'a> Side<'a> {
    fn of(file: &'a SourceFile) -> Result<Self, Error> {
        let program @ Program { model, initial, society, .. } = file.program()?;
        let held = |owner: &Instance, place: Option<_>| initial.value(&owner.cell(place?));
        let subject = held(&model.root(), program.subject)
            .and_then(Value::instance)
            .expect("a side is an agent or a tier")
            .clone();
        let (owner, above) =
            society.as_ref().map_or((None, None), |society| (society.tier_owner, society.tier_above));
        let top = |tier: &Instance| {
            let next =
                |tier: &Instance| held(tier, above)?.parts().first().and_then(Value::instance).cloned();
            std::iter::successors(Some(tier.clone()), next).last()
        };
        let is_own = |tier: &&Instance| {
            held(tier, owner)
                .is_some_and(|owner| owner.instance() == Some(&subject) || top(tier) == top(&subject))
        };
        let (tiers, mut names) =
            (initial.instances().filter(is_own).cloned().collect(), Names::new(model, initial));
        let agent = match held(&subject, owner) {
            Some(owner) => owner.instance().cloned(),
            None => Some(subject.clone()),
        };
        names.rename(agent.as_ref().unwrap_or(&subject), "self");
        let start = surroundings(program, &subject);
        Ok(Self { file, program, start, agent, tiers, names, has_strangers: Cell::new(false) })
    }

    fn label(&self, words: String, parts: &[&Value], is_in_conversation: bool) -> String {
        for part in parts {
            part.for_each_ref(&mut |object| {
                self.has_strangers.update(|has| has || !self.names.is_named(object))
            });
        }
        let signatures: Vec<String> = parts.iter().map(|part| self.names.signature(part)).collect();
        format!("{words}{END_OF_WORDS}{is_in_conversation} {}", signatures.join(" "))
    }

    /// A message that goes to the subject counts as its input when it is sent.
    fn labels(&self, run: &Run) -> Vec<String> {
        let narrator = Narrator { file: self.file, model: &self.program.model, names: &self.names };
        let (is_subject, show) =
            (|agent: &Value| agent.instance() == self.agent.as_ref(), |value: &Value| self.names.show(value));
        let label = |crossing| match crossing {
            Crossing::Message(sent) if is_subject(sent.from) => {
                let words = format!("{OUTPUT}{} to {}", show(sent.content), narrator.listed(sent.to));
                Some(self.label(words, &[sent.content, &sent.to[0]], sent.talk.is_some()))
            }
            Crossing::Message(sent) if sent.to.iter().any(is_subject) => {
                let words = format!("{INPUT}{} from {}", show(sent.content), show(sent.from));
                Some(self.label(words, &[sent.content, sent.from], sent.talk.is_some()))
            }
            // An agent's percepts are the same with any stack, or with none.
            Crossing::Stack(tier, INPUT, _) if self.is_gate(tier) => None,
            Crossing::Stack(tier, sign @ (INPUT | OUTPUT), what)
                if tier.instance().is_some_and(|tier| self.tiers.contains(tier)) =>
            {
                Some(self.label(format!("{sign}{}", show(what)), &[what], false))
            }
            _ => None,
        };
        run.2.notes.iter().filter_map(|(note, _)| narrator.crossing(note)).filter_map(label).collect()
    }

    /// Whether it is the tier that joins a stack to its agent.
    fn is_gate(&self, tier: &Value) -> bool {
        tier.instance().is_some_and(|tier| self.program.model[tier.net()].name == "Gate_")
    }

    /// An error on the left is a label that nothing matches; one on the right just ends a run.
    fn lts(&'a self, is_left: bool) -> Lts<Markings<'a>> {
        let labeller = move |_: &Marking, run: &Run| match &run.2.outcome {
            Err(fault) if is_left => {
                vec![format!("an error at {}: {}", self.file.location(fault.span), fault.message)]
            }
            _ => self.labels(run),
        };
        Lts::new(Markings::new(
            &self.program.model,
            &self.start,
            self.file.channel_bound(),
            Box::new(labeller),
        ))
    }
}

fn difference([left, right]: &[String; 2], labels: &[String]) -> Vec<String> {
    let Some((last, before)) = labels.split_last() else { return Vec::new() };
    let start =
        if before.is_empty() { "at the start".into() } else { format!("after `{}`", before.join("`, `")) };
    vec![match last.starts_with(INPUT) || last.starts_with(OUTPUT) {
        true => format!("{start}, `{left}` can go on with `{last}`, and `{right}` cannot"),
        false => format!("{start}, the system with `{left}` meets {last}"),
    }]
}

impl SourceFile {
    pub(super) fn refinement(
        &self,
        property: &str,
        written: &[String; 2],
        budget: &Budget,
    ) -> Result<(CheckResult, Explored), Error> {
        let side = |is_right| {
            self.varied(Options { variation: Variation::Side { property, is_right }, ..Options::default() })
        };
        let files = [side(false)?, side(true)?];
        let [left, right] = [Side::of(&files[0])?, Side::of(&files[1])?];
        let mut lts = left.lts(true);
        let mut found = refines(&mut lts, &mut right.lts(false), budget);
        let mut notes = Vec::from_iter(drop_trace_beyond(&mut found.answer, budget));
        let answer = found.answer.map_trace(|trace| {
            let label = |(state, position): &(usize, usize)| {
                lts.moves(*state, budget).ok()?.steps[*position]
                    .0
                    .as_deref()?
                    .split(END_OF_WORDS)
                    .next()
                    .map(String::from)
            };
            notes.extend(difference(written, &trace.steps.iter().filter_map(label).collect::<Vec<_>>()));
            let runs = trace
                .steps
                .iter()
                .filter_map(|(state, position)| lts.source.run(&lts.states[*state], *position));
            let (program, mut names) = (left.program, Names::new(&left.program.model, &left.program.initial));
            left.file.told_of_system(program, &mut names, (Trace::finite(runs.collect()), &[]), property).0
        });
        let mut assumes = left.file.assumptions(left.program, found.reached_bound);
        let more = right.file.assumptions(right.program, false);
        assumes.extend(more.into_iter().filter(|own| !assumes.contains(own)).collect::<Vec<_>>());
        let text =
            "a refinement compares inputs and outputs, each side beside the rest of this system".into();
        assumes.push(Assumption { kind: "partners", text });
        if left.has_strangers.get() {
            let text =
                "objects and agents that are created while running are told apart only by their class".into();
            assumes.push(Assumption { kind: "strangers", text });
        }
        if !found.is_visible && matches!(answer, Answer::Holds(_)) {
            let text = format!("`{}` never has an input or an output, so it refines anything", written[0]);
            assumes.push(Assumption { kind: "vacuous", text });
        }
        let diagram = answer.trace().and_then(|trace| super::verdict::diagram(&trace.steps));
        Ok((
            CheckResult { assumes, notes, diagram, ..CheckResult::new(property.into(), answer) },
            found.explored,
        ))
    }
}
