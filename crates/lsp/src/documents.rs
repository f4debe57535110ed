//! The texts that the editor has open, and positions in them. A position counts UTF-16 units.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use colloquy::LoadOptions;
use colloquy::workbench::{Draft, Source};
use colloquy_model::diagnostic::{Diagnostic, Span};
use indexmap::IndexMap;
use line_index::{LineIndex, WideEncoding, WideLineCol};
use serde_json::{Value as Json, json};
use url::Url;

use crate::index::Index;

struct Document {
    uri: String,
    version: Json,
    text: String,
    /// It and its modules, as they were last compiled. Empty if that is due again.
    sources: Vec<Source>,
}

pub struct Documents {
    /// By the names of their sources.
    open: IndexMap<String, Document>,
    closed: Vec<String>,
    pub folders: Vec<PathBuf>,
    /// Copies of `std`, for editors that open only files.
    library: OnceCell<Option<tempfile::TempDir>>,
}

/// A request about a document, and perhaps about a position in it.
pub struct Question<'q> {
    pub documents: &'q Documents,
    pub params: &'q Json,
    pub index: Index,
    pub offset: u32,
}

fn path_of(uri: &Json) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok()?.to_file_path().ok()
}

/// To an editor, a bare carriage return ends a line too.
pub fn lines_of(text: &str) -> LineIndex {
    LineIndex::new(&Vec::from_iter(text.split("\r\n").map(|part| part.replace('\r', "\n"))).join("\r\n"))
}

/// A position beyond its line is at the line's end.
fn offset(text: &str, position: &Json) -> usize {
    let [line, col] =
        ["line", "character"].map(|key| position[key].as_u64().unwrap_or(0).min(u32::MAX.into()) as u32);
    let lines = lines_of(text);
    let Some(range) = lines.line(line) else { return text.len() };
    let column =
        lines.to_utf8(WideEncoding::Utf16, WideLineCol { line, col }).map_or(u32::MAX, |own| own.col);
    text.floor_char_boundary(
        usize::from(range.start()) + (column as usize).min(text[range].trim_end_matches(['\r', '\n']).len()),
    )
}

pub fn position(lines: &LineIndex, offset: u32) -> WideLineCol {
    let wide = lines.try_line_col(offset.into()).and_then(|own| lines.to_wide(WideEncoding::Utf16, own));
    wide.unwrap_or(WideLineCol { line: 0, col: 0 })
}

pub fn range(lines: &LineIndex, span: Span) -> Json {
    let [start, end] = [span.start, span.end]
        .map(|own| position(lines, own))
        .map(|own| json!({"line": own.line, "character": own.col}));
    json!({"start": start, "end": end})
}

/// A fault in another file is shown at the top of this one.
fn diagnostic(draft: &Draft, lines: &LineIndex, own: &Diagnostic) -> Json {
    let message =
        own.help.iter().fold(own.message.clone(), |message, help| format!("{message}\nhelp: {help}"));
    let (span, message) = match own.span.file.index() {
        0 => (own.span, message),
        file => (Span::default(), format!("in {}: {message}", draft.sources[file].name)),
    };
    json!({"range": range(lines, span), "severity": if own.is_error() { 1 } else { 2 }, "source": "colloquy", "message": message})
}

impl Documents {
    pub fn new(params: &Json) -> Self {
        let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|own| &own["uri"]);
        let folders = folders.chain([&params["rootUri"]]).filter_map(path_of).collect();
        Self { open: IndexMap::new(), closed: Vec::new(), folders, library: OnceCell::new() }
    }

    /// A text that has no file yet is source too.
    fn name_of(&self, uri: &Json) -> String {
        let Some(path) = path_of(uri) else {
            return format!("{}.cq", uri.as_str().unwrap_or_default().replace('/', "-"));
        };
        match self
            .library
            .get()
            .and_then(Option::as_ref)
            .filter(|folder| path.parent() == Some(folder.path()))
        {
            Some(_) => format!("std::{}", path.file_stem().unwrap_or_default().display()),
            None => path.display().to_string(),
        }
    }

    pub fn uri_of(&self, source: &Source) -> Option<String> {
        let copy = |module: &str| {
            let path = self
                .library
                .get_or_init(|| tempfile::tempdir().ok())
                .as_ref()?
                .path()
                .join(format!("{module}.cq"));
            std::fs::write(&path, &source.text).ok().map(|()| path)
        };
        self.open.get(&source.name).map(|own| own.uri.clone()).or_else(|| {
            let path = source.name.strip_prefix("std::").map_or(Some(PathBuf::from(&source.name)), copy)?;
            Url::from_file_path(path).ok().map(String::from)
        })
    }

    pub fn heed(&mut self, method: &str, params: &Json) {
        let (given, name) = (&params["textDocument"], self.name_of(&params["textDocument"]["uri"]));
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        match (method, self.open.get_mut(&name)) {
            ("textDocument/didOpen", _) => {
                let own = Document {
                    uri: text(&given["uri"]),
                    version: given["version"].clone(),
                    text: text(&given["text"]),
                    sources: Vec::new(),
                };
                self.open.insert(name.clone(), own);
            }
            ("textDocument/didChange", Some(own)) => {
                for change in params["contentChanges"].as_array().into_iter().flatten() {
                    let [start, end] = change.get("range").map_or([0, own.text.len()], |range| {
                        ["start", "end"].map(|key| offset(&own.text, &range[key]))
                    });
                    own.text.replace_range(start.min(end)..end, &text(&change["text"]));
                }
                own.version = given["version"].clone();
            }
            ("textDocument/didClose", Some(_)) => {
                self.closed.extend(self.open.shift_remove(&name).map(|own| own.uri))
            }
            // A module that was missing may be there now.
            ("textDocument/didSave" | "workspace/didChangeWatchedFiles", _) => self.forget_modules(),
            _ => return,
        }
        let affected =
            self.open.values_mut().filter(|own| own.sources.iter().any(|source| source.name == name));
        affected.for_each(|own| own.sources.clear());
    }

    pub fn forget_modules(&mut self) {
        self.open.values_mut().for_each(|own| own.sources.clear());
    }

    pub fn texts(&self) -> Vec<Source> {
        self.open.iter().map(|(name, own)| Source { name: name.clone(), text: own.text.clone() }).collect()
    }

    /// Gives the diagnostics of each document that has changed, or uses one that has.
    pub fn compile(&mut self) -> Vec<Json> {
        let (texts, mut all) = (
            self.texts(),
            Vec::from_iter(self.closed.drain(..).map(|uri| json!({"uri": uri, "diagnostics": []}))),
        );
        for (own, root) in self.open.values_mut().zip(&texts).filter(|(own, _)| own.sources.is_empty()) {
            let (draft, lines) =
                (Draft::new(root.clone(), &texts, &LoadOptions::default()), lines_of(&own.text));
            let shown = draft
                .diagnostics
                .iter()
                .filter(|own| !root.is_standard() && (own.is_error() || own.span.file.index() == 0));
            let diagnostics = Vec::from_iter(shown.take(200).map(|own| diagnostic(&draft, &lines, own)));
            all.push(json!({"uri": own.uri, "version": own.version, "diagnostics": diagnostics}));
            own.sources = draft.sources;
        }
        all
    }

    pub fn question<'q>(&'q self, params: &'q Json) -> Result<Question<'q>, String> {
        let own =
            self.open.get(&self.name_of(&params["textDocument"]["uri"])).ok_or("the document is not open")?;
        Ok(Question {
            documents: self,
            params,
            index: Index::of(own.sources.clone()),
            offset: offset(&own.text, &params["position"]) as u32,
        })
    }

    /// The files that may use this one. They lie in its folder, or above it within the workspace.
    pub fn users_of(&self, name: &str) -> Vec<Source> {
        let (path, texts) = (Path::new(name), self.texts());
        let is_near = |(at, folder): &(usize, &Path)| {
            *at == 0 || self.folders.iter().any(|own| folder.starts_with(own))
        };
        let folders = path
            .ancestors()
            .skip(1)
            .enumerate()
            .take_while(is_near)
            .filter_map(|(_, folder)| folder.read_dir().ok());
        let files = folders
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|own| own.extension().is_some_and(|own| own == "cq"));
        let unopened = files
            .filter(|own| texts.iter().all(|text| Path::new(&text.name) != own))
            .filter_map(|own| Draft::read(&own).ok());
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mentions =
            |own: &Source| own.text.lines().any(|line| line.contains("use") && line.contains(&*stem));
        Vec::from_iter(unopened)
            .into_iter()
            .chain(texts)
            .filter(|own| own.name != name && mentions(own))
            .collect()
    }
}
