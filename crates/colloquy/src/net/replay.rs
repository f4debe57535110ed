//! `replay` on a net file.

use std::path::Path;

use colloquy_formats::Problem;
use colloquy_model::event::{Event, EventKind, Trace};
use colloquy_model::pt::{Link, Names, Tokens, TransitionId};

use super::{NetFile, shown};
use crate::error::located;
use crate::report::JSON_VERSION;
use crate::{Change, Error, Replay, ReplayedStep};

impl NetFile {
    pub fn replay(&self, path: &Path, trace: Trace<(usize, Event)>) -> Result<Replay, Error> {
        let names = Names::of_transitions(&self.net);
        let resolve = |(line, event): &(usize, Event)| {
            let found = match (event.kind, &event.transition) {
                (EventKind::Fire, Some(name)) => names.find(name),
                _ => Err("a net's trace has only events with \"kind\": \"fire\" and a \"transition\"".into()),
            };
            found.map_err(|message| Error::at_line(path, Problem { line: *line, message }))
        };
        let transitions = trace.steps.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;

        let mut marking = self.net.initial_marking();
        let (initial, mut steps, mut refusal, mut loop_start) =
            (super::marked(&self.net, &marking), Vec::new(), None, None);
        for (transition, (line, event)) in transitions.into_iter().zip(trace.steps) {
            if trace.loop_from == Some(steps.len()) {
                loop_start = Some((line, marking.clone()));
            }
            match self.step(transition, &mut marking) {
                Ok(changes) => steps.push(ReplayedStep { event, changes }),
                Err(why) => {
                    let message = format!("`{}` cannot fire: {why}", self.net[transition].name);
                    refusal = Some(located(path, &Problem { line, message }));
                    break;
                }
            }
        }
        if let Some((line, _)) = loop_start.filter(|(_, start)| refusal.is_none() && *start != marking) {
            let message = "the loop that starts here does not return to this marking".into();
            refusal = Some(located(path, &Problem { line, message }));
        }
        let (last, dead) = (super::marked(&self.net, &marking), self.net.is_dead(&marking));
        Ok(Replay {
            version: JSON_VERSION,
            initial,
            steps,
            last,
            dead,
            loop_from: trace.loop_from,
            error: None,
            refusal,
        })
    }

    pub fn step(&self, transition: TransitionId, marking: &mut [Tokens]) -> Result<Vec<Change>, String> {
        let mut changes = Vec::new();
        for link in self.net[transition].links() {
            let (place, before) = (&self.net[link.place], marking[link.place.index()]);
            let place = shown(&place.name, &place.label);
            if let Some(objection) = self.objection(link, before) {
                return Err(format!("`{place}` {objection}"));
            }
            if link.after(before) != u64::from(before) {
                changes.push(Change {
                    place,
                    before: before.to_string(),
                    after: link.after(before).to_string(),
                });
            }
        }
        self.net.fire(transition, marking).expect("no place objects");
        Ok(changes)
    }

    fn objection(&self, link: &Link, tokens: Tokens) -> Option<String> {
        if tokens < link.needs() {
            Some(format!("holds {tokens} of the {} needed", link.needs()))
        } else if link.inhibit.is_some_and(|limit| tokens >= limit) {
            Some(format!("holds {tokens}, which inhibits it"))
        } else if !self.net.allows(link, tokens) || link.after(tokens) > u64::from(Tokens::MAX) {
            Some("would pass its capacity".into())
        } else {
            None
        }
    }
}
