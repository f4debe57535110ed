//! Pictures. A protocol or a trace becomes a [`Sequence`], a role a [`Machine`], and all else a [`Graph`]; each writer
//! knows only those.
//!
//! Users' text is escaped by every writer, so that it is never read as markup.

mod commitment;
mod dot;
mod graph;
mod machine;
mod mermaid;
mod net;
mod parts;
mod plantuml;
mod png;
mod protocol;
mod sequence;
mod source;
mod svg;
mod terminal;
mod trace;

use colloquy_model::diagnostic::Span;
pub use graph::{Graph, Head, Shape};
pub use machine::Machine;
pub use sequence::{Item, Sequence, Style};
pub use source::Sketcher;

/// The first and the last line of what a shape stands for, in the main file.
pub type Lines = Option<(usize, usize)>;
pub type Locator<'a> = &'a dyn Fn(Span) -> Lines;

pub enum Picture {
    Sequence(Sequence),
    Machines(Vec<Machine>),
    Graph(Graph),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Svg,
    Png,
    Dot,
    Mermaid,
    PlantUml,
}

impl Format {
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "svg" => Some(Self::Svg),
            "png" => Some(Self::Png),
            "dot" | "gv" => Some(Self::Dot),
            "mmd" | "mermaid" => Some(Self::Mermaid),
            "puml" | "plantuml" => Some(Self::PlantUml),
            _ => None,
        }
    }

    pub fn has_graphs(self) -> bool {
        !matches!(self, Self::Mermaid | Self::PlantUml)
    }

    /// The error says why a file of this kind cannot hold them.
    pub fn write(self, pictures: &[Picture]) -> Result<Vec<u8>, String> {
        let only_for_protocols =
            "Mermaid and PlantUML are for protocols, roles and traces; use .svg, .png or .dot";
        let text = match (self, pictures) {
            (Self::Svg, _) => Ok(svg::sheet(pictures)),
            (Self::Png, _) => return png::render(&svg::sheet(pictures)),
            (Self::Dot, _) => dot::write(pictures)
                .ok_or("DOT has no sequence diagrams; use another format, or --view roles"),
            (Self::PlantUml, _) => {
                pictures.iter().map(plantuml::write).collect::<Option<_>>().ok_or(only_for_protocols)
            }
            (Self::Mermaid, [picture]) => mermaid::write(picture).ok_or(only_for_protocols),
            (Self::Mermaid, [Picture::Graph(_), ..]) => Err(only_for_protocols),
            (Self::Mermaid, _) => Err("a Mermaid file holds one protocol; choose it with --protocol"),
        };
        Ok(text?.into())
    }
}

/// On one line, and no longer than so many characters.
fn shortened(text: &str, most: usize) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text.char_indices().nth(most).map_or(text.clone(), |(end, _)| format!("{}…", text[..end].trim_end()))
}

/// Replaces each character that a text format might take for markup.
fn escaped(text: &str, code: impl Fn(u32) -> String) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " (),.=?".contains(character);
    let mut previous = ' ';
    let each = text.chars().map(|character| {
        let is_joint = character == '_' && previous.is_alphanumeric();
        previous = character;
        if is_plain(character) || is_joint { character.to_string() } else { code(character.into()) }
    });
    each.collect()
}
