//! All that a watch needs to go on where it was. Its serialised form is part of the checkpoint format.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Conversation, Past, Totals, Watch};
use crate::flow::Label;
use crate::{Alarm, Observer};

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    totals: Totals,
    /// Each with messages that lead to its place in the flow.
    open: Vec<(CompactString, Conversation, Vec<Label>)>,
    spanning: Observer,
    past: Past,
}

impl Watch<'_> {
    pub fn snapshot(&self) -> Snapshot {
        let saved = |name: CompactString| {
            let own = Conversation::clone(&self.open[&name]);
            let path = self
                .follower
                .as_ref()
                .zip(own.thread.as_ref())
                .map(|(follower, thread)| follower.path(thread));
            (name, own, path.unwrap_or_default())
        };
        let open = self.open_names().into_iter().map(saved).collect();
        Snapshot {
            totals: self.totals.clone(),
            open,
            spanning: self.spanning.clone(),
            past: self.past.clone(),
        }
    }

    /// The snapshot must be of the same protocol.
    pub fn restore(&mut self, snapshot: Snapshot) {
        (self.totals, self.spanning, self.past) = (snapshot.totals, snapshot.spanning, snapshot.past);
        self.has_resumed = true;
        self.spanning
            .alarms(self.meaning)
            .into_iter()
            .for_each(|(time, alarm)| self.timers.add(time, None, alarm));
        for (name, mut own, path) in snapshot.open {
            if let Some((follower, thread)) = self.follower.as_mut().zip(own.thread.as_mut())
                && let Err(reason) = follower.retrace(thread, &path)
            {
                self.give_up(&name, own.last_line, reason);
                continue;
            }
            let idleness = own
                .last_time
                .zip(self.expires)
                .map(|(last, idle)| (last.saturating_add(idle), Alarm::Idleness));
            for (time, alarm) in own.observer.alarms(self.meaning).into_iter().chain(idleness) {
                self.timers.add(time, Some(name.clone()), alarm);
            }
            self.open.insert(Conversation { name, ..own });
        }
    }
}
