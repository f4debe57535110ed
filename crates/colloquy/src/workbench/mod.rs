//! For the command, the studio and the language server, which have the same version as this crate. None of it is a promise.

mod draft;
mod ledger;
mod minds;
mod net;
mod protocol;
mod scene;
mod system;
mod tour;

use std::path::Path;

pub use colloquy_compiler::{Source, standard_modules};
use colloquy_diagram::Format;
pub use colloquy_verify::time_to_fill;
pub use draft::Draft;
pub use scene::Scene;
pub use tour::{Row, Subject, Tour, rows};

pub use crate::input::is_source;
use crate::model::Loaded;
pub use crate::options::with_deep_stack;
use crate::{DrawOptions, Error, Event, Limits, Model, MonitorOptions, Notice, Summary, View};

/// The events of a trace file's lines, and the one from which they repeat.
pub fn read_trace(path: &Path, bytes: &[u8]) -> Result<(Vec<Event>, Option<usize>), Error> {
    let trace =
        colloquy_formats::trace::read_so_far(bytes).map_err(|problem| Error::at_line(path, problem))?;
    let trace = trace.map(|(_, event)| event);
    Ok((trace.steps, trace.loop_from))
}

/// Those that have something to show, or may have if the model is small.
pub fn views(model: &Model) -> Vec<View> {
    let Loaded::Source(source) = &model.0 else { return vec![View::System, View::States] };
    let has_flows = source.conversations.iter().any(|own| own.protocol.flows().next().is_some());
    let has = |view: &View| match view {
        View::Roles => has_flows,
        View::States => source.program().is_ok() || source.only_protocol().is_ok_and(|only| only.is_some()),
        _ => {
            let options = DrawOptions { view: Some(*view), ..DrawOptions::default() };
            model
                .whole_pictures(Format::Svg, &options, &Limits::default().budget())
                .is_ok_and(|all| !all.is_empty())
        }
    };
    use View::{Agents, Classes, Commitments, Hierarchy, Plans, Protocols, Roles, States, System, Tiers};
    [Protocols, Roles, Commitments, Hierarchy, Classes, Agents, Plans, Tiers, System, States]
        .into_iter()
        .filter(has)
        .collect()
}

/// What can be played: the system or the net, as `None`, and each protocol that has steps.
pub fn playable(model: &Model) -> Vec<Option<String>> {
    let Loaded::Source(source) = &model.0 else { return vec![None] };
    let has_steps = |own: &&colloquy_compiler::Conversation| {
        own.protocol.flows().next().is_some() || own.meaning.actions.iter().any(|action| action.is_free)
    };
    let protocols = source
        .protocols()
        .unwrap_or_default()
        .into_iter()
        .filter(has_steps)
        .map(|own| Some(own.protocol.name.clone()));
    source.program.iter().map(|_| None).chain(protocols).collect()
}

/// As [`Model::monitor`], with an onlooker who sees each event and its line.
pub fn monitor(
    model: &Model,
    (log, options): (&Path, &MonitorOptions),
    listener: &mut (dyn FnMut(Option<Notice>) -> std::io::Result<()> + Send),
    onlooker: &mut (dyn FnMut(u64, Event) + Send),
) -> Result<Summary, Error> {
    with_deep_stack(|| model.source()?.monitor(log, options, listener, Some(onlooker)))
}
