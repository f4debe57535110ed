//! A model as an editor has it, with texts that may not be saved and may have errors.

use std::path::Path;

use colloquy_compiler::{Options, Source};
use colloquy_model::diagnostic::{Diagnostic, FileId, Span};

use crate::model::Loaded;
use crate::source::{self, SourceFile};
use crate::{Error, LoadOptions, Model, input};

pub struct Draft {
    /// By `FileId`; the first is the main file.
    pub sources: Vec<Source>,
    pub diagnostics: Vec<Diagnostic>,
    pub model: Result<Model, Error>,
}

/// An error that has no span, at its line or else at the first.
fn placed(error: &Error, text: &str) -> Diagnostic {
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(error.line.unwrap_or(1).saturating_sub(1)).map(str::len).sum();
    let end = start + lines.next().map_or(0, |line| line.trim_end().len());
    Diagnostic::error(
        Span { file: FileId(0), start: start as u32, end: end as u32 },
        error.to_string().trim_start_matches("error: "),
    )
}

impl Draft {
    /// A file, or a module of `std`, as text.
    pub fn read(path: &Path) -> Result<Source, Error> {
        source::read_source(path)
    }

    /// Each of the `open` texts takes the place of the file of its name.
    pub fn new(root: Source, open: &[Source], options: &LoadOptions) -> Self {
        let path = std::path::PathBuf::from(&root.name);
        let compiled = input::is_source(&path)
            .then(|| source::compiled(root.clone(), open, options, Options::default()));
        let (sources, mut diagnostics, model) = match compiled {
            Some(own) => {
                let (sources, diagnostics) = (own.sources.clone(), own.diagnostics.clone());
                (
                    sources,
                    diagnostics,
                    SourceFile::of(&path, own, options).map(|file| Model(Loaded::Source(file.into()))),
                )
            }
            None => (vec![root.clone()], Vec::new(), Model::from_bytes(&path, root.text.as_bytes(), options)),
        };
        let unexplained = model.as_ref().err().filter(|_| !diagnostics.iter().any(Diagnostic::is_error));
        diagnostics.extend(unexplained.map(|error| placed(error, &sources[0].text)));
        Self { sources, diagnostics, model }
    }
}
