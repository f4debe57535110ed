//! Pictures. A protocol or a trace becomes a [`Sequence`], and a role a [`Machine`]; each writer knows only those.
//!
//! Users' text is escaped by every writer, so that it is never read as markup.

mod machine;
mod mermaid;
mod plantuml;
mod protocol;
mod sequence;
mod svg;
mod terminal;
mod trace;

pub use machine::Machine;
pub use sequence::Sequence;

pub enum Picture {
    Sequence(Sequence),
    Machines(Vec<Machine>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Svg,
    Mermaid,
    PlantUml,
}

impl Format {
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "svg" => Some(Self::Svg),
            "mmd" | "mermaid" => Some(Self::Mermaid),
            "puml" | "plantuml" => Some(Self::PlantUml),
            _ => None,
        }
    }

    /// `None` if a file of this kind cannot hold so many.
    pub fn write(self, pictures: &[Picture]) -> Option<String> {
        match (self, pictures) {
            (Self::Svg, _) => Some(svg::sheet(pictures)),
            (Self::PlantUml, _) => Some(pictures.iter().map(plantuml::write).collect()),
            (Self::Mermaid, [picture]) => Some(mermaid::write(picture)),
            (Self::Mermaid, _) => None,
        }
    }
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
