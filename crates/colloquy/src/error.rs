//! Bad input, worded for the user. Diagnostics are drawn here and nowhere else.

use std::fmt;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use colloquy_formats::Problem;
use colloquy_model::diagnostic::{Diagnostic, Severity};

use crate::StopReason;

/// Input that cannot be used. Its text names the file, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    text: String,
    limit: Option<StopReason>,
    pub(crate) line: Option<usize>,
}

impl Error {
    /// For a host's own [`Component`](crate::devs::Component).
    pub fn new(message: impl fmt::Display) -> Self {
        Self { text: format!("error: {message}"), limit: None, line: None }
    }

    pub(crate) fn because(self, limit: Option<StopReason>) -> Self {
        Self { limit, ..self }
    }

    /// Set if the input may be sound, but a limit ended the reading of it.
    pub fn limit(&self) -> Option<StopReason> {
        self.limit
    }

    pub(crate) fn in_file(path: &Path, message: impl fmt::Display) -> Self {
        Self::new(format_args!("{}: {message}", path.display()))
    }

    pub(crate) fn at_line(path: &Path, problem: Problem) -> Self {
        Self { line: Some(problem.line), ..Self::new(located(path, &problem)) }
    }

    pub(crate) fn drawn(diagnostics: impl Iterator<Item = String>) -> Self {
        Self { text: diagnostics.collect::<Vec<_>>().join("\n\n"), limit: None, line: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for Error {}

pub fn located(path: &Path, problem: &Problem) -> String {
    format!("{}:{}: {}", path.display(), problem.line, problem.message)
}

/// The diagnostic with its source line.
pub fn draw(diagnostic: &Diagnostic, name: &str, text: &str) -> String {
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let span = diagnostic.span.start as usize..diagnostic.span.end as usize;
    let snippet = Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(span));
    let group = level.primary_title(&diagnostic.message).element(snippet);
    let help = diagnostic.help.as_ref().map(|help| Level::HELP.message(help));
    Renderer::plain().render(&[group.elements(help)])
}
