//! The model's files: what is on disk, what has been typed since, and what the compiler makes of it.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use colloquy::workbench::{self, Draft, Source};
use colloquy::{Error, LoadOptions};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::Saver;
use crate::colouring::coloured;

/// A larger file is not shown.
const MAX_SHOWN_BYTES: usize = 2 << 20;
const MOST_DIAGNOSTICS: usize = 100;
const FOREIGN: &str = "this is not one of the model's own files";

/// What has been typed, and the revision of the file that it started from.
#[derive(Clone, Deserialize)]
pub struct Edit {
    file: String,
    text: String,
    base: String,
}

/// A file's time and length.
type Stamp = Option<(SystemTime, u64)>;

pub struct Files {
    options: LoadOptions,
    /// By name, each as it was last read.
    saved: IndexMap<String, (Stamp, String)>,
    edits: IndexMap<String, Edit>,
    /// Of the main file's folder, where a missing module may turn up.
    folder: Stamp,
    pub draft: Arc<Draft>,
    /// It grows with each change.
    pub version: u64,
}

fn stamp(name: &str) -> Stamp {
    std::fs::metadata(name).ok().and_then(|own| Some((own.modified().ok()?, own.len())))
}

/// A text area has no other line ends.
fn plain(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn revision(text: &str) -> String {
    format!("{:x}", rustc_hash::FxBuildHasher.hash_one(text))
}

fn diagnostics(draft: &Draft) -> Vec<Json> {
    let each = draft.diagnostics.iter().take(MOST_DIAGNOSTICS).map(|own| {
        let Source { name, text } = &draft.sources[own.span.file.index()];
        let line = 1 + text.bytes().take(own.span.start as usize).filter(|byte| *byte == b'\n').count();
        json!({"file": name, "line": line, "is_error": own.is_error(), "message": own.message, "help": own.help})
    });
    each.collect()
}

/// The main file, and the modules that are not `std`'s.
pub fn own_sources(draft: &Draft) -> impl Iterator<Item = (usize, &Source)> {
    draft.sources.iter().enumerate().filter(|(at, source)| *at == 0 || source.is_file())
}

/// What the page needs of a model. `about` adds what is known of each file.
pub fn described(draft: &Draft, about: impl Fn(&str) -> Json) -> Json {
    let file = |(at, source): (usize, &Source)| {
        let mut own = about(&source.name);
        own["name"] = json!(source.name);
        own["lines"] = json!((source.text.len() <= MAX_SHOWN_BYTES).then(|| coloured(draft, at)));
        own
    };
    let mut all = json!({"diagnostics": diagnostics(draft), "compiles": draft.model.is_ok()});
    // The macro would copy every piece of every line.
    all["files"] = own_sources(draft).map(file).collect();
    all
}

impl Files {
    pub fn open(path: &Path, options: LoadOptions) -> Result<Self, Error> {
        let (before, root) = (stamp(&path.display().to_string()), Draft::read(path)?);
        let saved = IndexMap::from([(root.name.clone(), (before, root.text.clone()))]);
        let draft = Arc::new(Draft::new(root.clone(), &[], &options));
        let mut files = Self { options, saved, edits: IndexMap::new(), folder: None, draft, version: 0 };
        files.take_up_modules();
        Ok(files)
    }

    /// Their stamps are left open, so that a change since the compiler read them is noticed.
    fn take_up_modules(&mut self) {
        for (_, source) in own_sources(&self.draft) {
            self.saved.entry(source.name.clone()).or_insert_with(|| (None, source.text.clone()));
        }
    }

    fn compile(&mut self) {
        let source = |(name, (_, text)): (&String, &(Stamp, String))| Source {
            name: name.clone(),
            text: self.edits.get(name).map_or(text, |own| &own.text).clone(),
        };
        let open = Vec::from_iter(self.saved.iter().map(source));
        (self.draft, self.version) =
            (Arc::new(Draft::new(open[0].clone(), &open, &self.options)), self.version + 1);
        self.take_up_modules();
    }

    /// Takes up what other editors have saved. A file that cannot be read just now stays as it was.
    pub fn refresh(&mut self) {
        self.take_up_changes();
    }

    /// Gives the files that cannot be read.
    fn take_up_changes(&mut self) -> IndexMap<String, Error> {
        let mut unread = IndexMap::new();
        let folder = stamp(&Path::new(&self.draft.sources[0].name).with_file_name(".").to_string_lossy());
        let mut has_changed =
            std::mem::replace(&mut self.folder, folder) != folder && self.draft.model.is_err();
        for (name, (known, text)) in &mut self.saved {
            let now = stamp(name);
            match (known.is_none() || now != *known).then(|| Draft::read(Path::new(name))) {
                Some(Ok(source)) => {
                    has_changed |= source.text != *text;
                    (*known, *text) = (now, source.text);
                }
                Some(Err(error)) => unread.extend([(name.clone(), error)]),
                None => {}
            }
        }
        if has_changed {
            self.edits.retain(|name, edit| edit.text != plain(&self.saved[name].1));
            self.compile();
        }
        unread
    }

    /// A verdict must be about the files as they are, whatever their stamps say.
    pub fn reread(&mut self) -> Result<(), Error> {
        self.saved.values_mut().for_each(|(known, _)| *known = None);
        let mut unread = self.take_up_changes();
        let mut unedited = own_sources(&self.draft).filter(|(_, own)| !self.edits.contains_key(&own.name));
        unedited.find_map(|(_, own)| unread.swap_remove(&own.name)).map_or(Ok(()), Err)
    }

    pub fn unsaved(&self) -> Vec<String> {
        self.edits.keys().cloned().collect()
    }

    fn is_editable(&self, name: &str) -> bool {
        self.saved.contains_key(name) && !name.starts_with("std::")
    }

    pub fn edit(&mut self, edit: Edit) -> Result<(), String> {
        self.is_editable(&edit.file).then_some(()).ok_or(FOREIGN)?;
        match edit.text == plain(&self.saved[&edit.file].1) {
            true => self.edits.shift_remove(&edit.file),
            false => self.edits.insert(edit.file.clone(), edit),
        };
        self.compile();
        Ok(())
    }

    pub fn discard(&mut self, file: &str) -> Result<(), String> {
        let text = plain(&self.saved.get(file).ok_or(FOREIGN)?.1);
        self.edit(Edit { file: file.into(), text, base: String::new() })
    }

    /// The file keeps its line ends and its byte order mark.
    pub fn save(&mut self, edit: Edit, save: &Saver) -> Result<(), String> {
        self.edit(edit.clone())?;
        let path = Path::new(&edit.file);
        let now = Draft::read(path).map_err(|error| error.to_string())?.text;
        if revision(&now) != edit.base {
            return Err("the file has been changed elsewhere".into());
        }
        let old = std::fs::read_to_string(path).map_err(|_| "only a file in UTF-8 can be saved here")?;
        let text = if old.contains("\r\n") { edit.text.replace('\n', "\r\n") } else { edit.text };
        save(path, &if old.starts_with('\u{feff}') { format!("\u{feff}{text}") } else { text.clone() })?;
        self.saved.insert(edit.file.clone(), (None, text));
        self.discard(&edit.file)
    }

    pub fn description(&self) -> Json {
        let mut all = described(&self.draft, |name| {
            let (saved, edit) = (revision(&self.saved[name].1), self.edits.get(name));
            let base = edit.map_or(&saved, |own| &own.base);
            json!({"is_editable": self.is_editable(name), "is_unsaved": edit.is_some(), "is_outdated": *base != saved, "base": base})
        });
        all["version"] = self.version.into();
        all
    }
}

/// What there is to draw and to play. It takes longer than the diagnostics, so it is asked for apart.
pub fn offers(draft: &Draft) -> Result<Json, String> {
    let model = draft.model.as_ref().map_err(|_| "the model has errors")?;
    let can_run = workbench::is_source(Path::new(&draft.sources[0].name));
    Ok(json!({"views": workbench::views(model), "playable": workbench::playable(model), "can_run": can_run}))
}
