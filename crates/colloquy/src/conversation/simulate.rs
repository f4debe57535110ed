//! `run --simulate` on a protocol: each role does whatever its part allows, at random.

use colloquy_compiler::Conversation;
use colloquy_model::protocol::{Move, Run};

use super::narrator::Narrator;
use crate::report::JSON_VERSION;
use crate::running::{Extent, Room, TraceFile};
use crate::source::SourceFile;
use crate::{Error, Outcome, RunOptions, RunReport};

impl SourceFile {
    pub fn simulate_protocol(
        &self,
        conversation: &Conversation,
        options: &RunOptions,
    ) -> Result<RunReport, Error> {
        let (protocol, mut random) = (&conversation.protocol, fastrand::Rng::with_seed(options.seed));
        if protocol.flows().next().is_none() || options.until.is_some() {
            return Err(Error::in_file(
                &self.path,
                "only a flow can be run, and it keeps no time; for free actions, use `plan`",
            ));
        }
        let mut narrator = Narrator::new(self, self.setup(protocol, false)?);
        let mut state = narrator.start()?;
        let mut trace =
            options.trace.as_deref().map(|path| TraceFile::open(path, Extent::default())).transpose()?;
        let (mut firings, mut notes, mut room) = (0, Vec::new(), Room::new(options));
        let outcome = loop {
            if room.is_filled() {
                notes.push(Room::FILLED.into());
                break Outcome::Stopped;
            }
            let cast = state.cast().into_iter();
            let moves =
                narrator.stage.bounded(|stage| Vec::from_iter(cast.map(|who| stage.moves(&state, who))));
            let Some(moves) = moves else {
                trace.as_mut().map(TraceFile::finish).transpose()?;
                return Err(narrator.too_large());
            };
            let is_cut_off = moves.iter().any(|own| own.is_at_bound || own.is_too_deep);
            let steps: Vec<Move> = moves.into_iter().flat_map(|own| own.all).collect();
            let Some(step) = random
                .choice(steps)
                .filter(|_| options.max_steps != Some(firings) && !options.progress.is_interrupted())
            else {
                let is_stopped =
                    is_cut_off || options.max_steps == Some(firings) || options.progress.is_interrupted();
                let is_stuck = !state.letters.is_empty()
                    || state.cast().into_iter().any(|who| narrator.stage.is_pending(&state, who));
                break if is_stopped {
                    Outcome::Stopped
                } else if is_stuck {
                    Outcome::Deadlock
                } else {
                    Outcome::Finished
                };
            };
            for event in narrator.take(&step) {
                trace.iter_mut().for_each(|trace| trace.write(&event));
            }
            (state, firings) = (narrator.stage.after(&state, &step), firings + 1);
            notes.extend(
                step.with_partner()
                    .filter_map(|part| part.fault.as_ref())
                    .map(|fault| format!("{}: {}", self.location(fault.span), fault.message)),
            );
            notes.extend(
                (state.run == Run::Broken).then(|| "no run of the protocol has the last step".into()),
            );
            if !notes.is_empty() {
                break Outcome::Error;
            }
        };
        trace.as_mut().map(TraceFile::finish).transpose()?;
        let (violations, messages) =
            (u64::from(matches!(outcome, Outcome::Deadlock | Outcome::Error)), narrator.messages as u64);
        Ok(RunReport {
            agents: Default::default(),
            waiting: Vec::new(),
            refused: 0,
            version: JSON_VERSION,
            messages,
            firings,
            violations,
            outcome,
            out_of_memory: room.was_filled,
            time: 0.0,
            last: narrator.everything(&state),
            notes,
        })
    }
}
