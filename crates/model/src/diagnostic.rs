//! Problems in source text, as data. They are drawn in one place, by the library.

crate::index_type!(
    /// One of the texts that make up a model: a file, a `std` module or a command-line argument.
    FileId
);

/// A range of bytes in a source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Diagnostic {
    pub span: Span,
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { span, severity: Severity::Error, message: message.into(), help: None }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Asks "did you mean" of the known name nearest to a wrong one, if any is near.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let folded = wrong.to_lowercase();
    let length = wrong.chars().count();
    let tolerance = length.div_ceil(3).clamp(1, 8);
    known
        .into_iter()
        .filter(|name| length <= 256 && *name != wrong && name.chars().count().abs_diff(length) <= tolerance)
        .map(|name| (strsim::osa_distance(&folded, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, name)| format!("did you mean `{name}`?"))
}

/// A message about an unknown name, followed by the nearest known one.
pub fn unknown_name<'a>(kind: &str, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match suggest(wrong, known) {
        Some(hint) => format!("there is no {kind} `{wrong}`; {hint}"),
        None => format!("there is no {kind} `{wrong}`"),
    }
}
