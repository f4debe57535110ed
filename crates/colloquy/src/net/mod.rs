//! A place/transition net from a file.

mod analyze;
mod check;
mod coloured;
pub mod formula;
mod lts;
mod replay;

use std::path::Path;

use colloquy_formats::{NetFormat, Positions};
use colloquy_model::pt::{Fairness, Net, Tokens};
use colloquy_verify::structural::Bounds;
use indexmap::IndexMap;

pub use analyze::structure;
pub use lts::transition_system;

use crate::error::located;
use crate::{Assumption, Error, LoadOptions, Pump, StopReason, input};

pub struct NetFile {
    pub net: Net,
    arcs: usize,
    /// A coloured net as a system in the language.
    pub source: Option<Result<String, String>>,
    /// Where an editor has put the nodes, by their names.
    pub positions: Positions,
    /// What every verdict on this net rests on.
    assumes: Vec<Assumption>,
}

const IGNORED: &str = "ignored";

impl NetFile {
    pub fn read(path: &Path, format: NetFormat, bytes: &[u8], options: &LoadOptions) -> Result<Self, Error> {
        if !options.settings.is_empty() || options.system.is_some() || options.semantics.is_some() {
            return Err(Error::in_file(path, "--set, --system and --semantics apply only to .cq files"));
        }
        let (budget, stopped) =
            (std::cell::LazyCell::new(|| options.limits.budget()), std::cell::Cell::new(None));
        let may_go_on = || {
            stopped.set(budget.allows().err().map(StopReason::of));
            stopped.get().map_or(Ok(()), |reason| Err(format!("{reason} while the file was being read")))
        };
        let read = format
            .read_while(bytes, &may_go_on)
            .map_err(|problem| Error::at_line(path, problem).because(stopped.get()))?;
        let ignored =
            read.ignored.iter().map(|problem| Assumption { kind: IGNORED, text: located(path, problem) });
        let mut file = Self {
            assumes: ignored.collect(),
            arcs: read.arcs,
            net: read.net,
            source: read.source,
            positions: read.positions,
        };
        if let Some(capacity) = options.capacity {
            file.net.places.iter_mut().for_each(|place| place.capacity = Some(capacity));
            if let Some(place) = file.net.overloaded_place() {
                let (name, tokens) = (&place.name, place.initial);
                let message =
                    format!("place `{name}` starts with {tokens} tokens, above --capacity {capacity}");
                return Err(Error::in_file(path, message));
            }
            file.assumes
                .push(Assumption { kind: "capacity", text: format!("every place has capacity {capacity}") });
        }
        for transition in file.net.transitions.iter_mut().filter(|_| options.fair) {
            transition.fairness = transition.fairness.max(Fairness::Weak);
        }
        Ok(file)
    }

    pub fn warnings(&self) -> Vec<String> {
        let ignored = self.assumes.iter().filter(|assumption| assumption.kind == IGNORED);
        ignored.map(|assumption| format!("warning: {}", assumption.text)).collect()
    }

    pub fn as_source(&self, path: &Path) -> Result<String, Error> {
        let has_capacity = self.net.places.iter().any(|place| place.capacity.is_some());
        let folded = self.source.clone().filter(|_| !has_capacity);
        folded
            .unwrap_or_else(|| Ok(colloquy_formats::write_source(&self.net)))
            .map_err(|why| Error::in_file(path, why))
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.net.transitions.iter().find(|transition| transition.name == name)?.label.as_deref()
    }

    fn pump(&self, pump: &colloquy_verify::pt::Pump) -> Pump {
        let net = &self.net;
        Pump {
            prefix: pump.prefix.iter().map(|transition| net[*transition].name.clone()).collect(),
            cycle: pump.cycle.iter().map(|transition| net[*transition].name.clone()).collect(),
            places: pump.places.iter().map(|place| net[*place].name.clone()).collect(),
        }
    }
}

/// The marked places, as an editor shows them.
pub fn marked(net: &Net, marking: &[Tokens]) -> IndexMap<String, String> {
    let marked = net.places.iter().zip(marking).filter(|(_, tokens)| **tokens > 0);
    marked.map(|(place, tokens)| (shown(&place.name, &place.label), tokens.to_string())).collect()
}

fn shown(name: &str, label: &Option<String>) -> String {
    label.as_ref().map_or_else(|| name.to_owned(), |label| format!("{name} ({label})"))
}

pub fn export(net: &Net, path: &Path) -> Result<String, Error> {
    let extension = input::extension(path);
    let text = match NetFormat::from_extension(&extension) {
        Some(format) if extension != "tapn" => format.write(net),
        _ if extension == "pml" => {
            colloquy_formats::write_promela(net, &Bounds::of(net, &Default::default()).places)
        }
        _ => {
            Err("unknown kind of file; expected .pnml, .net, .lola, .pml, .aut, .dot or, for a net file, .cq"
                .into())
        }
    };
    text.map_err(|message| Error::in_file(path, message))
}
