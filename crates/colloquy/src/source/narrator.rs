//! Tells of steps and states in the modeller's words.

use colloquy_compiler::Society;
use colloquy_model::event::Event;
use colloquy_model::kernel::{
    Fault, Instance, Marking, Model, Names, Party, PlaceId, PlaceKind, Step, TransitionId,
};
use colloquy_verify::objects::Growth;
use indexmap::IndexMap;

use super::SourceFile;

pub const MOST_LISTED: usize = 20;

pub struct Narrator<'a> {
    pub file: &'a SourceFile,
    pub model: &'a Model,
    pub names: &'a Names<'a>,
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn first_few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LISTED {
        let more = lines.len() - MOST_LISTED;
        lines.splice(MOST_LISTED.., [format!("and {more} more")]);
    }
    lines
}

impl Narrator<'_> {
    /// To be called before the step is applied, while what it ends still has its name.
    pub fn event(&self, instance: &Instance, transition: TransitionId, step: &Step) -> Event {
        let mut event = Event::fire(&self.model[transition].name);
        event.object = (*instance != self.model.root()).then(|| self.names.instance(instance).into_owned());
        event.binding = Some(self.names.binding(step));
        event.source = Some(self.file.location(self.model[transition].span));
        event
    }

    pub fn fault(&self, fault: &Fault) -> String {
        format!("{}: {}", self.file.location(fault.span), fault.message)
    }

    /// Whether the place is one of the user's, and not part of what agents are made of.
    pub fn is_own(&self, place: PlaceId) -> bool {
        self.society().is_none_or(|society| !society.machinery.contains(&place))
    }

    pub fn society(&self) -> Option<&Society> {
        self.file.program.as_ref()?.society.as_ref()
    }

    /// Whether it is one of the user's that can change.
    pub fn is_shown(&self, place: PlaceId) -> bool {
        self.model[place].kind.is_data() && self.model[place].kind != PlaceKind::Fixed && self.is_own(place)
    }

    /// The variables and marked places.
    pub fn data(&self, marking: &Marking) -> IndexMap<String, String> {
        let kinds =
            marking.cells.iter().map(|(cell, contents)| (cell, self.model[cell.place].kind, contents));
        let shown = kinds.filter(|(cell, ..)| self.is_shown(cell.place));
        shown
            .map(|(cell, kind, contents)| (self.names.cell(cell), self.names.contents(kind, &contents.0)))
            .collect()
    }

    pub fn state(&self, marking: &Marking) -> Option<String> {
        let entries: Vec<String> =
            self.data(marking).iter().map(|(place, held)| format!("{place}: {}", shortened(held))).collect();
        (!entries.is_empty()).then(|| format!("the state is then {}", first_few(entries).join(", ")))
    }

    /// Who has work pending, and where. With `only`, just those parties.
    pub fn waiting(&self, marking: &Marking, only: Option<&[Party]>) -> Vec<String> {
        let instances: Vec<&Instance> = marking.instances().collect();
        let pending = instances.into_iter().flat_map(|instance| self.model.pending(&mut &*marking, instance));
        let line = |(Party { instance, thread }, span)| {
            let (name, at, principal) =
                (self.names.instance(&instance), self.file.location(span), self.model.principal(&instance));
            let caller = if *principal == instance {
                String::new()
            } else {
                format!(", called for {},", self.names.instance(principal))
            };
            match thread {
                Some(_) => format!("{name}{caller} waits for ever at {at}"),
                None if marking.cells.contains_key(&instance.cell(PlaceId::RESULT)) => {
                    format!(
                        "{name}{caller} has returned, but the rest of the step at {at} can never be carried out"
                    )
                }
                None if *principal != instance => format!("{name}{caller} can never return ({at})"),
                None => format!(
                    "no transition of {name} can fire again ({at}); if that is a proper end, say so with `rest when`"
                ),
            }
        };
        first_few(
            pending.filter(|(party, _)| only.is_none_or(|only| only.contains(party))).map(line).collect(),
        )
    }

    pub fn growth(&self, growth: &Growth) -> String {
        match growth {
            Growth::Step(fault) => self.fault(fault),
            Growth::Instances(instance) => {
                let net = &self.model[instance.net()];
                format!(
                    "there are ever more {} of `{}` ({})",
                    if net.is_method { "calls" } else { "objects" },
                    net.name,
                    self.file.location(net.span)
                )
            }
            Growth::Place(cell, contents) => {
                let place = &self.model[cell.place];
                let held = match contents.count() {
                    1 => shortened(&self.names.contents(place.kind, &contents.0)),
                    count => format!("{count} tokens"),
                };
                let what = match place.kind.is_data() {
                    true => format!("`{}`", self.names.cell(cell)),
                    false => format!(
                        "what waits in {}, with its local variables,",
                        self.names.instance(&cell.owner)
                    ),
                };
                format!("{what} keeps growing ({}): it has reached {held}", self.file.location(place.span))
            }
        }
    }
}
