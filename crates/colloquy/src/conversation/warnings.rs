//! What is odd about a protocol whose checks all hold.

use colloquy_model::diagnostic::{Diagnostic, FileId, Span};
use colloquy_model::protocol::{Flow, Protocol};
use colloquy_verify::conversation::Sightings;
use indexmap::IndexMap;

use crate::source::SourceFile;

/// Each statement that is a step, with its text and whether any copy of it has happened.
pub fn steps(protocol: &Protocol, sightings: &Sightings) -> IndexMap<Span, (String, bool)> {
    let mut steps = IndexMap::new();
    let mut note = |part: &Flow| {
        let late =
            part.message(protocol).into_iter().flat_map(|message| &message.late).map(|(_, action, _)| action);
        for site in part.actions(protocol).into_iter().chain(late).map(|action| action.site) {
            let own = &protocol[site];
            if !own.is_implied {
                steps.entry(own.span).or_insert((own.text.clone(), false)).1 |=
                    sightings.fired.contains(&site);
            }
        }
    };
    protocol.flows().for_each(|flow| protocol.walk(flow, &mut note));
    steps
}

impl SourceFile {
    pub(super) fn warnings_of(&self, protocol: &Protocol, sightings: &Sightings) -> Vec<String> {
        let is_whole = !sightings.reached_bound && !sightings.reached_depth;
        let within = if is_whole { "" } else { " within the bounds of the search" };
        let dead = steps(protocol, sightings)
            .into_iter()
            .filter(|(span, (_, fires))| !fires && span.file == FileId(0));
        let mut warnings: Vec<Diagnostic> = dead
            .map(|(span, _)| Diagnostic::warning(span, format!("this can never happen{within}")))
            .collect();
        let mut untold =
            Vec::from_iter(sightings.untold().filter(|_| !protocol.may_end && protocol.expires.is_none()));
        untold.sort();
        untold.dedup_by_key(|(role, _)| *role);
        for (id, site) in untold {
            let creates = |part: &Flow| {
                part.message(protocol).is_some_and(|own| own.creates_receiver && own.to().role == id)
            };
            if !protocol[id].is_optional && !protocol.flows().any(|flow| protocol.any(flow, creates)) {
                let message = format!(
                    "{} is not always told that the protocol has ended, and may wait here for ever",
                    protocol[id].name
                );
                let help = "have the role that it waits for send it a last message (`all` includes dropped members); or, if that is meant, say `optional`, `may end` or `expires`";
                warnings.push(Diagnostic::warning(protocol[site].span, message).help(help.to_owned()));
            }
        }
        for site in &sightings.only_timeouts {
            let help = "nobody else can move then; if silence is meant, say `wait`".to_owned();
            warnings.push(
                Diagnostic::warning(protocol[*site].span, "in some runs, only the timeout ends this wait")
                    .help(help),
            );
        }
        for Diagnostic { span, .. } in &mut warnings {
            let text = &self.sources[span.file.index()].text[span.start as usize..span.end as usize];
            span.end = span.start + text.lines().next().map_or(0, |line| line.trim_end().len() as u32);
        }
        warnings.sort();
        warnings.dedup();
        crate::source::drawn(&warnings, &self.sources)
    }
}
