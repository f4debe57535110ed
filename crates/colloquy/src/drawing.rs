//! `draw`: which pictures each view of each kind of model has.

use std::path::Path;

use colloquy_diagram::{Format, Graph, Head, Picture, Sequence, Shape, Sketcher};
use colloquy_model::diagnostic::{FileId, Span};
use colloquy_syntax::parse_file;
use colloquy_verify::Budget;

use crate::model::Loaded;
use crate::net::NetFile;
use crate::source::SourceFile;
use crate::{DrawOptions, Error, Model, StopReason, View, input};

const MOST_EVENTS: usize = 20_000;
const MOST_STATES: u64 = 150;
const MOST_PARTS: usize = 50;
/// The layout of more would take minutes.
const MOST_EDGES: usize = 1500;

pub fn format_of(output: &Path) -> Result<Format, Error> {
    Format::from_extension(&input::extension(output)).ok_or_else(|| {
        Error::in_file(
            output,
            "unknown kind of picture; expected .svg, .png, .dot, .mmd (Mermaid) or .puml (PlantUML)",
        )
    })
}

/// A trace file as a sequence diagram, of the kind that `output`'s extension names. Nothing is written.
pub fn draw_trace(trace: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Vec<u8>, Error> {
    let (path, format) = (trace.as_ref(), format_of(output.as_ref())?);
    let trace = colloquy_formats::trace::read(&input::read(path)?)
        .map_err(|problem| Error::at_line(path, problem))?;
    if trace.steps.is_empty() || trace.steps.len() > MOST_EVENTS {
        return Err(Error::in_file(path, format_args!("a picture needs between 1 and {MOST_EVENTS} events")));
    }
    let (title, trace) =
        (path.file_stem().unwrap_or_default().to_string_lossy(), trace.map(|(_, event)| event));
    let sequence = Sequence::of_trace(&title, &trace.steps, |_| true).looping_from(trace.loop_from);
    format.write(&[Picture::Sequence(sequence)]).map_err(|why| Error::in_file(output.as_ref(), why))
}

impl NetFile {
    /// A coloured net is drawn as it was written, not as it is unfolded.
    fn graph(&self) -> Graph {
        let folded = self.source.iter().flatten().flat_map(|text| {
            Sketcher { roots: vec![parse_file(text, FileId(0)).root], locate: &|_| None }.systems(None)
        });
        let graph = folded.last().unwrap_or_else(|| Graph::of_net(&self.net));
        Graph { title: self.net.name.clone(), ..graph }.positioned(|name| self.positions.get(name).copied())
    }
}

impl SourceFile {
    fn pictures(&self, view: View, options: &DrawOptions, budget: &Budget) -> Result<Vec<Picture>, Error> {
        let locate = |span: Span| {
            (span.file == FileId(0))
                .then(|| (self.line(span.file, span.start), self.line(span.file, span.end)))
        };
        let roots = self
            .sources
            .iter()
            .enumerate()
            .map(|(at, source)| parse_file(&source.text, FileId::new(at)).root);
        let sketcher = std::cell::LazyCell::new(|| Sketcher { roots: roots.collect(), locate: &locate });
        let graphs = match view {
            View::Protocols => {
                let each = self
                    .protocols()?
                    .into_iter()
                    .map(|own| Sequence::of_protocol(&own.protocol, &own.meaning, &locate));
                return Ok(each.map(Picture::Sequence).collect());
            }
            View::Roles => {
                let machines = self.roles(options.role.as_ref(), budget)?;
                return Ok(Vec::from_iter((!machines.is_empty()).then_some(Picture::Machines(machines))));
            }
            View::Commitments => self
                .protocols()?
                .into_iter()
                .flat_map(|own| Graph::of_commitments(&own.meaning, &locate))
                .collect(),
            View::Hierarchy => sketcher.hierarchies(),
            View::Classes => sketcher.classes(),
            View::Agents => sketcher.agents(),
            View::Plans => sketcher.plans(),
            View::Tiers => sketcher.stacks(),
            View::System | View::States => sketcher.systems(self.options.system.as_deref()),
        };
        Ok(graphs.into_iter().map(Picture::Graph).collect())
    }

    /// What is drawn where no view is asked for.
    fn sheet(&self, format: Format) -> &[View] {
        match (&self.options.protocol, &self.options.system) {
            (Some(_), _) if format == Format::Dot => &[View::Roles],
            _ if !format.has_graphs() => &[View::Protocols],
            (Some(_), _) => &[View::Protocols],
            (_, Some(_)) => &[View::System],
            _ if format == Format::Dot => &[View::Roles, View::Hierarchy, View::System],
            _ => &[View::Protocols, View::Hierarchy, View::System],
        }
    }
}

impl Model {
    fn state_graph(&self, budget: &Budget) -> Result<Graph, Error> {
        let whole = self.transition_system(&Budget { max_states: Some(MOST_STATES), ..budget.clone() }).map_err(|error| match error.limit() {
            Some(StopReason::StateLimit) => Error::new(format_args!("it has more than {MOST_STATES} states, too many to draw; `export` writes them as .dot or .aut")),
            _ => error,
        })?;
        let mut graph = Graph::new(if whole.is_cut { "states, up to the channel bound" } else { "states" });
        for (number, state) in whole.states.iter().enumerate() {
            let name = if number == 0 { "start".into() } else { number.to_string() };
            let rows = (number == 0 || state.text.is_empty()).then_some(&name).into_iter().chain(&state.text);
            graph.add(if state.arcs.is_empty() { Shape::FinalState } else { Shape::State }, rows);
        }
        for (source, state) in whole.states.iter().enumerate() {
            for (label, target) in &state.arcs {
                graph.connect(
                    source,
                    *target,
                    if label.is_some() { Head::Arrow } else { Head::Use },
                    label.as_deref().unwrap_or(""),
                );
            }
        }
        Ok(graph)
    }

    /// Before large nets are cut into parts. None at all if the model has nothing of the kind.
    pub(crate) fn whole_pictures(
        &self,
        format: Format,
        options: &DrawOptions,
        budget: &Budget,
    ) -> Result<Vec<Picture>, Error> {
        Ok(match (&self.0, options.view.or(options.role.as_ref().map(|_| View::Roles))) {
            (_, Some(View::States)) => vec![Picture::Graph(self.state_graph(budget)?)],
            (Loaded::Net(net), None | Some(View::System)) => vec![Picture::Graph(net.graph())],
            (Loaded::Net(_), _) => Vec::new(),
            (Loaded::Source(source), Some(view)) => source.pictures(view, options, budget)?,
            (Loaded::Source(source), None) => {
                let each = source.sheet(format).iter().map(|view| source.pictures(*view, options, budget));
                each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect()
            }
        })
    }

    pub(crate) fn pictures(
        &self,
        format: Format,
        options: &DrawOptions,
        budget: &Budget,
    ) -> Result<Vec<Picture>, Error> {
        // Graphviz has layouts for a net of any size.
        let is_cut = options.view != Some(View::States) && (format != Format::Dot || options.part.is_some());
        let parts = |picture| match picture {
            Picture::Graph(graph) if is_cut => graph.by_parts().into_iter().map(Picture::Graph).collect(),
            other => vec![other],
        };
        let mut all =
            Vec::from_iter(self.whole_pictures(format, options, budget)?.into_iter().flat_map(parts));
        let (count, is_net) = (all.len(), matches!(self.0, Loaded::Net(_)));
        match options.part {
            _ if count == 0 => {
                return Err(Error::new("the file has nothing of that kind to draw; try another --view"));
            }
            Some(part) if (1..=count).contains(&part) => all = vec![all.swap_remove(part - 1)],
            None if count <= MOST_PARTS || !is_net => {}
            _ => {
                return Err(Error::new(format_args!(
                    "the picture has the parts 1 to {count}; choose one with --part"
                )));
            }
        }
        let is_dense = |picture: &Picture| matches!(picture, Picture::Graph(own) if own.edges.len() > MOST_EDGES && !own.has_saved_layout());
        match format != Format::Dot && all.iter().any(is_dense) {
            true => Err(Error::new(format_args!(
                "a picture would have more than {MOST_EDGES} edges; write it as .dot"
            ))),
            false => Ok(all),
        }
    }
}
