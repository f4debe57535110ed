//! A trace as a sequence diagram. An arrow stands where its message is sent.

use colloquy_model::event::{Event, EventKind};
use indexmap::IndexSet;

use crate::sequence::{Connector, Item, Lane, Margin, Sequence, Style};

fn agents(event: &Event) -> impl Iterator<Item = &str> {
    let actor = if event.agent.is_some() { &event.agent } else { &event.object };
    [&event.from, &event.to, actor].into_iter().flatten().chain(&event.about).map(String::as_str)
}

impl Sequence {
    /// Puts a frame round a trace's steps from this one on.
    pub fn looping_from(mut self, step: Option<usize>) -> Self {
        let is_before = |item: &Item| matches!(item, Item::Arrow { margin, .. } | Item::Note { margin, .. } if margin.number.parse().ok() <= step);
        let cycle = step.map(|_| self.items.split_off(self.items.partition_point(is_before)));
        self.items.extend(cycle.map(|items| Item::Block {
            connector: Connector::Loop,
            branches: vec![("for ever".into(), items)],
        }));
        self
    }
    /// Leaves out the steps of the agents that `is_shown` refuses.
    pub fn of_trace(title: &str, events: &[Event], is_shown: impl Fn(&str) -> bool) -> Self {
        // Most steps of an agent's planner mean nothing to its author.
        let has_minds = events.iter().any(|event| event.agent.is_some());
        let is_telling =
            |event: &Event| !has_minds || event.kind != EventKind::Fire || !event.changes.is_empty();
        let shown = || {
            events.iter().enumerate().filter(|(_, event)| is_telling(event) && agents(event).all(&is_shown))
        };
        let mut lanes: IndexSet<&str> = shown().flat_map(|(_, event)| agents(event)).collect();
        // Members stand together, in the order of their numbers.
        let roles: IndexSet<&str> = lanes.iter().filter_map(|name| name.split('[').next()).collect();
        lanes.sort_by_cached_key(|name| {
            (name.split('[').next().and_then(|role| roles.get_index_of(role)), name.len(), *name)
        });
        let mut items = Vec::new();
        for (index, event) in shown() {
            let lane =
                |name: &Option<String>| lanes.get_index_of(name.as_deref().unwrap_or_default()).unwrap_or(0);
            let is_with = |other: Option<&Event>, kind| {
                other.is_some_and(|other| other.kind == kind && other.id == event.id)
            };
            let source = event.source.clone().filter(|source| !has_minds || !source.starts_with("std::"));
            let margin =
                Margin { number: (index + 1).to_string(), source: source.unwrap_or_default(), lines: None };
            let about =
                if event.about.is_empty() { String::new() } else { format!(": {}", event.about.join(", ")) };
            let (who, text) = match event.kind {
                EventKind::Send => {
                    let is_lost = is_with(events.get(index + 1), EventKind::Loss);
                    let remark = [(is_lost, ", lost"), (event.duplicated, ", twice")]
                        .map(|(holds, text)| if holds { text } else { "" });
                    let style =
                        if is_lost || event.orphaned { Style::Undelivered } else { Style::Asynchronous };
                    let (from, to, label) =
                        (lane(&event.from), lane(&event.to), event.label() + &remark.concat());
                    items.push(Item::Arrow { from, to, label, style, creates: false, margin });
                    continue;
                }
                EventKind::Loss
                    if is_with(index.checked_sub(1).map(|before| &events[before]), EventKind::Send) =>
                {
                    continue;
                }
                EventKind::Loss => (&event.to, format!("never gets {}", event.label())),
                EventKind::Receive => {
                    let from = event
                        .from
                        .as_ref()
                        .filter(|from| from.contains('['))
                        .map(|from| format!(" from {from}"));
                    (
                        &event.to,
                        format!(
                            "takes {}{}",
                            event.act.as_deref().unwrap_or_default(),
                            from.unwrap_or_default()
                        ),
                    )
                }
                EventKind::Fire if has_minds => {
                    let lane = lane(if event.agent.is_some() { &event.agent } else { &event.object });
                    items.extend(event.changes.iter().map(|text| Item::Note {
                        lane,
                        text: text.clone(),
                        margin: margin.clone(),
                    }));
                    continue;
                }
                EventKind::Crash => (&event.agent, "crashes".into()),
                EventKind::Timeout => (&event.object, "time is up".into()),
                _ => (&event.object, event.label() + &about),
            };
            items.push(Item::Note { lane: lane(who), text, margin });
        }
        let titles = lanes.iter().copied().chain(lanes.is_empty().then_some(title));
        let lanes = titles.map(|name| Lane { title: name.into(), is_agent: true, is_set: false }).collect();
        Self { title: title.into(), lanes, items }
    }
}
