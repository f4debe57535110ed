//! A source file as the page shows it.

use std::path::Path;

use colloquy::workbench::{self, Draft, Source};
use colloquy_syntax::Colour;

/// What one byte of the text looks like.
#[derive(Clone, Copy, Default, PartialEq)]
struct Mark {
    colour: Option<Colour>,
    /// Under a diagnostic, whether that is an error.
    is_error: Option<bool>,
}

impl Mark {
    fn classes(self) -> String {
        let colour = match self.colour {
            Some(Colour::Keyword) => "keyword",
            Some(Colour::Comment) => "comment",
            Some(Colour::Text | Colour::Number) => "literal",
            Some(Colour::Type) => "type",
            Some(Colour::Act) => "act",
            Some(Colour::Name) | None => "",
        };
        [colour, self.is_error.map_or("", |is_error| if is_error { " wrong" } else { " odd" })].concat()
    }
}

/// Each line as pieces of text, each with its classes.
pub fn coloured(draft: &Draft, file: usize) -> Vec<Vec<(&str, String)>> {
    let Source { name, text } = &draft.sources[file];
    let mut marks = vec![Mark::default(); text.len()];
    let root = workbench::is_source(Path::new(name))
        .then(|| colloquy_syntax::parse_file(text, Default::default()).root);
    for (range, colour) in root.iter().flat_map(colloquy_syntax::colours) {
        marks[range].fill(Mark { colour: Some(colour).filter(|own| *own != Colour::Name), is_error: None });
    }
    for own in draft.diagnostics.iter().filter(|own| own.span.file.index() == file) {
        let marked = marks.iter_mut().take(own.span.end as usize).skip(own.span.start as usize);
        marked.for_each(|mark| mark.is_error = Some(own.is_error()));
    }
    let mut start = 0;
    let line = |line: &str| {
        let (mut next, own) = (start, &marks[start..][..line.trim_end_matches('\r').len()]);
        start += line.len() + 1;
        let piece = |same: &[Mark]| {
            next += same.len();
            (text.get(next - same.len()..next).unwrap_or_default(), same[0].classes())
        };
        own.chunk_by(Mark::eq).map(piece).collect()
    };
    text.split('\n').map(line).collect()
}
