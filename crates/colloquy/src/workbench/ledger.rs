//! A protocol's facts, commitments and rules at a point of a run, as a monitor of its sends would have them.

use colloquy_compiler::Conversation;
use colloquy_formats::log::{self, Item};
use colloquy_monitor::{Report, Subject, Watch};
use indexmap::IndexMap;

use super::scene::{Scene, Status};
use crate::monitoring::log_options;
use crate::source::SourceFile;
use crate::{Event, EventKind};

pub struct Ledger<'m> {
    file: &'m SourceFile,
    conversation: &'m Conversation,
    watch: Watch<'m>,
    /// How many events the watch has got through.
    seen: usize,
    /// The agents in each conversation.
    casts: IndexMap<String, indexmap::IndexSet<String>>,
}

impl<'m> Ledger<'m> {
    /// `None` if the protocol gives its messages no meaning.
    pub fn new(
        file: &'m SourceFile,
        conversation @ Conversation { protocol, meaning, .. }: &'m Conversation,
    ) -> Option<Self> {
        let watch = || Watch::new(protocol, &file.definitions, meaning, protocol.channels);
        (!meaning.actions.is_empty() || !meaning.rules.is_empty()).then(|| Self {
            file,
            conversation,
            watch: watch(),
            seen: 0,
            casts: IndexMap::new(),
        })
    }

    fn read(&mut self, events: &[Event]) {
        let Conversation { protocol, meaning, .. } = self.conversation;
        let is_own = |event: &&Event| {
            event.kind == EventKind::Send
                && event
                    .conversation
                    .as_ref()
                    .is_some_and(|own| own.split('#').next() == Some(&protocol.name))
        };
        let mut lines = String::new();
        for event in events.iter().filter(is_own) {
            self.casts
                .entry(event.conversation.clone().unwrap_or_default())
                .or_default()
                .extend(event.from.iter().chain(&event.to).cloned());
            lines += &(colloquy_formats::trace::line(event, 1, None) + "\n");
        }
        let columns = log::Columns::default();
        let options = log::Options { needs_time: false, ..log_options(meaning, &columns, None) };
        let _there_may_be_no_events = log::read(&mut lines.as_bytes(), &options, &mut |item| {
            if let Item::Event(record) = item {
                self.watch.observe(record);
            }
            Ok(())
        });
    }

    pub fn add_to(&mut self, scene: &mut Scene, events: &[Event]) {
        if let Some(fresh) =
            (events.len() < self.seen).then(|| Self::new(self.file, self.conversation)).flatten()
        {
            *self = fresh;
        }
        self.read(&events[self.seen..]);
        self.seen = events.len();
        for (name, [facts, commitments]) in self.watch.states() {
            scene.state.extend((!facts.is_empty()).then(|| (format!("facts of {name}"), facts.join(", "))));
            let is_in = |agent: &str| {
                self.casts.get(name.as_str()).is_some_and(|cast| cast.contains(agent))
                    || name == self.conversation.protocol.name
            };
            for (_, sections) in scene.agents.iter_mut().filter(|(agent, _)| is_in(agent)) {
                sections.entry("commitments").or_default().extend(commitments.iter().cloned());
            }
        }
        let meaning = &self.conversation.meaning;
        for subject in Subject::all(meaning)
            .into_iter()
            .filter(|own| !own.is_advice(meaning) && *own != Subject::Permission)
        {
            let fault = |report: &Report| match report {
                Report::Violation { violation, .. } if violation.subject == subject => {
                    Some(violation.message.clone())
                }
                _ => None,
            };
            scene
                .properties
                .push(Status::unless(subject.name(meaning), self.watch.reports.iter().filter_map(fault)));
        }
    }
}
