//! A run that can be looked at after any of its steps, and be taken further by hand.

use colloquy_diagram::{Item, Sequence, Style};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::net::NetWalker;
use super::protocol::ProtocolWalker;
use super::scene::Scene;
use super::system::SystemWalker;
use crate::model::Loaded;
use crate::{Error, Event, Model};

/// Whose run it is.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// `None` for the system or the net.
    pub protocol: Option<String>,
    pub channels: Option<String>,
    /// To be judged beside the model's own properties.
    pub formulas: Vec<String>,
}

/// One kind of model, with the moves that it has made.
pub trait Walker {
    /// Makes the move that the events begin with, and says how many of them it accounts for.
    fn take(&mut self, next: &[Event]) -> Result<usize, String>;
    /// The events of each move that could be the next.
    fn choices(&mut self) -> Vec<Vec<Event>>;
    fn scene(&mut self, moves: usize) -> Scene;
}

pub struct Tour<'m> {
    walker: Box<dyn Walker + 'm>,
    ledgers: Vec<Ledger<'m>>,
    pub events: Vec<Event>,
    /// For each move that has been made, the events up to its end.
    ends: Vec<usize>,
    refusal: Option<String>,
}

/// A line of the swimlanes.
#[derive(Clone, Serialize)]
pub struct Row {
    /// The events up to this one.
    pub step: usize,
    pub lane: String,
    /// For a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_fault: bool,
}

pub fn rows(events: &[Event]) -> Vec<Row> {
    let Sequence { lanes, items, .. } = Sequence::of_trace("", events, |_| true);
    // All calls of one method share a lane.
    let lane = |at: usize| {
        lanes[at]
            .title
            .split_once('#')
            .filter(|(method, _)| method.contains('.'))
            .map_or(lanes[at].title.clone(), |(method, _)| method.into())
    };
    let row = |item| {
        let (from, to, text, margin, is_fault) = match item {
            Item::Arrow { from, to, label, style, margin, .. } => {
                (from, Some(lane(to)), label, margin, style == Style::Undelivered)
            }
            Item::Note { lane, text, margin } => (lane, None, text, margin, false),
            _ => return None,
        };
        Some(Row {
            step: margin.number.parse().ok()?,
            lane: lane(from),
            to,
            text,
            source: margin.source,
            is_fault,
        })
    };
    items.into_iter().filter_map(row).collect()
}

impl<'m> Tour<'m> {
    /// Does the work with a tour that has no events yet.
    pub fn with<T>(model: &Model, subject: &Subject, work: impl FnOnce(Tour) -> T) -> Result<T, Error> {
        let source = match &model.0 {
            Loaded::Net(net) => {
                return Ok(work(Tour::new(Box::new(NetWalker::new(net, &subject.formulas)), Vec::new())));
            }
            Loaded::Source(source) => &**source,
        };
        let ledgers = |wanted: Option<&String>| {
            let all = source
                .conversations
                .iter()
                .filter(move |own| wanted.is_none_or(|wanted| *wanted == own.protocol.name));
            Vec::from_iter(all.filter_map(|own| Ledger::new(source, own)))
        };
        if let Some(conversation) =
            source.conversations.iter().find(|own| Some(&own.protocol.name) == subject.protocol.as_ref())
        {
            let walker = ProtocolWalker::new(source, conversation, subject.channels.as_deref())?;
            return Ok(work(Tour::new(Box::new(walker), ledgers(subject.protocol.as_ref()))));
        }
        let more = colloquy_compiler::Options { formulas: &subject.formulas, ..Default::default() };
        let extended = (!subject.formulas.is_empty()).then(|| source.varied(more)).transpose()?;
        let walker = SystemWalker::new(extended.as_ref().unwrap_or(source), &subject.formulas)?;
        Ok(work(Tour::new(Box::new(walker), ledgers(None))))
    }

    fn new(walker: Box<dyn Walker + 'm>, ledgers: Vec<Ledger<'m>>) -> Self {
        Self { walker, ledgers, events: Vec::new(), ends: Vec::new(), refusal: None }
    }

    fn followed(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Moves are made only once somebody looks that far.
    fn follow(&mut self, step: usize) {
        while self.followed() < step.min(self.events.len()) && self.refusal.is_none() {
            match self.walker.take(&self.events[self.followed()..]) {
                Ok(count) => self.ends.push(self.followed() + count),
                Err(why) => {
                    self.refusal = Some(format!("step {} cannot be followed: {why}", self.followed() + 1))
                }
            }
        }
    }

    /// Drops what comes after the move that has this step. No later one may have been looked at.
    pub fn cut(&mut self, step: usize) {
        self.follow(step);
        self.events.truncate(self.followed());
    }

    pub fn choices(&mut self) -> Vec<Vec<Event>> {
        self.follow(usize::MAX);
        if self.refusal.is_some() { Vec::new() } else { self.walker.choices() }
    }

    /// After so many events, and the rest of the move that the last is part of.
    pub fn scene(&mut self, step: usize) -> Scene {
        self.follow(step);
        let moves = if step == 0 {
            0
        } else {
            (self.ends.partition_point(|end| *end < step) + 1).min(self.ends.len())
        };
        let mut scene = self.walker.scene(moves);
        self.ledgers
            .iter_mut()
            .for_each(|ledger| ledger.add_to(&mut scene, &self.events[..step.min(self.events.len())]));
        Scene { refusal: self.refusal.clone().filter(|_| step > self.followed()), ..scene }
    }
}
