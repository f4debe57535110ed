//! The run that the page steps through. It borrows from its model, so it lives on a thread of its own.

use std::sync::{Arc, mpsc};

use colloquy::workbench::{self, Draft, Subject, Tour};
use colloquy::{CheckResult, Event, EventKind};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::runs::Feed;

/// What the address says of a tour.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Key {
    pub origin: Origin,
    /// The position of a check's result, or a seed.
    #[serde(default)]
    pub number: u64,
    #[serde(default)]
    pub protocol: Option<String>,
    /// The step from which the player has gone another way, and the choices since.
    #[serde(default)]
    cut: Option<usize>,
    #[serde(default)]
    moves: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Game,
    Check,
    Simulation,
    Live,
    Trace,
}

/// Where a tour's events come from.
#[derive(Default)]
pub struct Script {
    pub subject: Subject,
    pub events: Vec<Event>,
    pub loop_from: Option<usize>,
    pub notes: Vec<String>,
    /// The check that it is a counterexample to.
    pub breaks: Option<String>,
    pub feed: Option<Feed>,
}

type Job = Box<dyn FnOnce(&mut Tour, &mut Script) + Send>;

pub struct Guide {
    key: Key,
    pub draft: Arc<Draft>,
    jobs: mpsc::Sender<Job>,
}

impl Script {
    pub fn of_result(result: &CheckResult, formulas: &[String]) -> Self {
        Self {
            subject: Subject {
                protocol: result.protocol.clone(),
                channels: result.channels.clone(),
                formulas: formulas.into(),
            },
            events: result.trace.clone().unwrap_or_default(),
            loop_from: result.loop_from,
            notes: result.notes.clone(),
            breaks: (result.verdict == colloquy::Verdict::Violated).then(|| result.name.clone()),
            feed: None,
        }
    }

    /// A trace names its protocol, if it is one's.
    pub fn of_feed(mut feed: Feed, playable: &[Option<String>]) -> Result<Self, String> {
        let (events, loop_from) = feed.more()?;
        let named = events
            .first()
            .map(|event| &event.conversation)
            .filter(|own| own.is_some() && playable.contains(own));
        let subject =
            Subject { protocol: named.or(playable.first()).cloned().flatten(), ..Subject::default() };
        Ok(Self { subject, events, loop_from, feed: Some(feed), ..Self::default() })
    }

    /// Its rows after the first `known`.
    pub fn overview(&mut self, tour: &mut Tour, known: usize) -> Result<Json, String> {
        let ending = self.feed.as_ref().map(Feed::ending);
        tour.events.extend(
            self.feed.as_mut().map(Feed::more).transpose()?.into_iter().flat_map(|(events, _)| events),
        );
        let mut rows = workbench::rows(&tour.events);
        Ok(json!({
            "rows": rows.split_off(known.min(rows.len())), "steps": tour.events.len(), "loop_from": self.loop_from,
            "is_growing": ending == Some(None), "notes": ending.flatten().unwrap_or(self.notes.clone()), "breaks": self.breaks,
            "protocol": self.subject.protocol,
        }))
    }
}

/// Who moves, and what they do.
fn choice(events: &[Event]) -> Json {
    let own = events.iter().find(|event| event.kind == EventKind::Fire).unwrap_or(&events[0]);
    let part = |event: &Event| {
        let ([from, to], label) =
            ([&event.from, &event.to].map(|own| own.as_deref().unwrap_or_default()), event.label());
        match event.kind {
            EventKind::Send => {
                format!("sends {label} to {to}{}", if event.duplicated { ", twice" } else { "" })
            }
            EventKind::Receive if std::ptr::eq(event, own) || own.kind == EventKind::Fire => {
                format!("takes {label} from {from}")
            }
            EventKind::Receive => "it is taken".into(),
            EventKind::Loss => "it is lost".into(),
            EventKind::Timeout => "time is up".into(),
            _ if event.agent.is_some() && (events.len() > 1 || !event.changes.is_empty()) => {
                event.changes.join("; ")
            }
            _ if event.agent.is_some() => {
                [event.transition.clone(), event.source.clone()].map(Option::unwrap_or_default).join(", at ")
            }
            _ => [label, event.about.join(", ")].join(" ").trim_end().into(),
        }
    };
    let actor = if own.kind == EventKind::Receive { &own.to } else { &own.from };
    let who = [&own.agent, &own.object, actor].into_iter().flatten().next();
    json!({"who": who, "text": Vec::from_iter(events.iter().map(part).filter(|own| !own.is_empty())).join("; "), "transition": own.transition})
}

pub fn choices(tour: &mut Tour) -> Json {
    tour.choices().iter().map(|events| choice(events)).collect()
}

impl Guide {
    pub fn start(draft: Arc<Draft>, key: &Key, mut script: Script) -> Result<Self, String> {
        let ((jobs, waiting), (ready, outcome), own, cut) =
            (mpsc::channel::<Job>(), mpsc::channel(), draft.clone(), key.cut);
        std::thread::spawn(move || {
            let has_failed = ready.clone();
            let served = workbench::with_deep_stack(move || {
                Tour::with(own.model.as_ref().map_err(Clone::clone)?, &script.subject.clone(), |mut tour| {
                    tour.events = std::mem::take(&mut script.events);
                    if let Some(step) = cut {
                        tour.cut(step);
                        script = Script { subject: script.subject.clone(), ..Script::default() };
                    }
                    let _nobody_waits = ready.send(Ok(()));
                    waiting.into_iter().for_each(|job| job(&mut tour, &mut script));
                })
            });
            let _nobody_waits = has_failed.send(served);
        });
        outcome.recv().map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
        Ok(Self { key: Key { moves: Vec::new(), ..key.clone() }, draft, jobs })
    }

    /// Whether further moves alone lead from its tour to that one.
    pub fn leads_to(&self, key: &Key) -> bool {
        key.moves.starts_with(&self.key.moves)
            && self.key == Key { moves: self.key.moves.clone(), ..key.clone() }
    }

    pub fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Tour, &mut Script) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (sender, answer) = mpsc::channel();
        let _the_answer_tells =
            self.jobs.send(Box::new(move |tour, script| _ = sender.send(job(tour, script))));
        answer.recv().map_err(|_| "this has met a bug in Colloquy")?
    }

    pub fn go_to(&mut self, key: &Key) -> Result<(), String> {
        for &choice in &key.moves[self.key.moves.len()..] {
            self.ask(move |tour, _| {
                let events = tour
                    .choices()
                    .into_iter()
                    .nth(choice)
                    .ok_or("the model has changed, so that these moves cannot be made; start again")?;
                tour.events.extend(events);
                Ok(())
            })?;
            self.key.moves.push(choice);
        }
        Ok(())
    }
}
