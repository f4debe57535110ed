//! A system or protocols, from a `.cq` file and the modules that it uses.

mod analyze;
mod check;
mod labels;
pub mod narrator;
mod refinement;
pub mod replay;
mod skeleton;
mod standstill;
pub mod story;
mod verdict;

use std::path::{Component, Path, PathBuf};

use colloquy_compiler::{Compiled, Conversation, Faults, Options, Program, Source, Variation, Versions};
use colloquy_model::diagnostic::{Diagnostic, FileId, Span};
use colloquy_model::pt::Net;
use colloquy_verify::Budget;

use crate::error::draw;
use crate::options::with_deep_stack;
use crate::{Assumption, Error, LoadOptions, input};

/// A million lines or so.
const MAX_SOURCE_BYTES: usize = 32 << 20;
const MOST_DIAGNOSTICS: usize = 100;

pub struct SourceFile {
    pub path: PathBuf,
    pub options: LoadOptions,
    pub sources: Vec<Source>,
    /// For each source, where its lines after the first start.
    line_starts: Vec<Vec<u32>>,
    pub program: Option<Program>,
    pub conversations: Vec<Conversation>,
    pub versions: Vec<Versions>,
    /// What the protocols' expressions are compiled to.
    pub definitions: colloquy_model::kernel::Model,
    pub warnings: Vec<String>,
}

pub fn source(path: &Path, bytes: &[u8]) -> Result<Source, Error> {
    if bytes.len() > MAX_SOURCE_BYTES {
        return Err(Error::in_file(path, "the file is larger than the limit of 32 MiB for source"));
    }
    let text = colloquy_formats::decode(bytes).map_err(|problem| Error::at_line(path, problem))?;
    // Lines are counted by `\n`.
    let text = if text.contains('\n') { text.into() } else { text.replace('\r', "\n") };
    Ok(Source { name: path.display().to_string(), text })
}

pub fn read_source(path: &Path) -> Result<Source, Error> {
    match input::standard_module(path) {
        Some(names) => colloquy_compiler::standard(&names).map_err(Error::new),
        None => source(path, &input::read(path)?),
    }
}

/// `use a::b` is the file `a/b.cq` beside the one that says so.
fn load_module(user: &Source, names: &[String], open: &[Source]) -> Result<Source, String> {
    let relative = PathBuf::from(names.join("/") + ".cq");
    if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err("a module lies in the folder of the file that uses it, or below".into());
    }
    let path = Path::new(&user.name).with_file_name(relative);
    let known = open.iter().find(|own| Path::new(&own.name) == path);
    let loaded = known
        .map_or_else(|| input::read(&path).and_then(|bytes| source(&path, &bytes)), |own| Ok(own.clone()));
    loaded.map_err(|error| error.to_string().trim_start_matches("error: ").to_owned())
}

/// Compiles with these texts in place of the files of their names.
pub fn compiled(root: Source, open: &[Source], options: &LoadOptions, more: Options) -> Compiled {
    let channels = options
        .channels
        .as_deref()
        .filter(|text| options.protocol.is_none() && !text.eq_ignore_ascii_case("all"));
    let (system, semantics) = (options.system.as_deref(), options.semantics.as_deref());
    let wanted = Options { system, semantics, settings: &options.settings, channels, ..more };
    with_deep_stack(|| {
        colloquy_compiler::compile(root, &mut |user, names| load_module(user, names, open), wanted)
    })
}

pub fn drawn(diagnostics: &[Diagnostic], sources: &[Source]) -> Vec<String> {
    let one = |diagnostic: &Diagnostic| {
        let source = &sources[diagnostic.span.file.index()];
        draw(diagnostic, &source.name, &source.text)
    };
    let more =
        diagnostics.len().checked_sub(MOST_DIAGNOSTICS + 1).map(|more| format!("and {} more", more + 1));
    diagnostics.iter().take(MOST_DIAGNOSTICS).map(one).chain(more).collect()
}

/// The tidy form of a `.cq` file, or `None` if it is tidy already.
pub fn format(path: impl AsRef<Path>) -> Result<Option<String>, Error> {
    let path = path.as_ref();
    if input::extension(path) != "cq" {
        return Err(Error::in_file(path, "only .cq files can be formatted"));
    }
    let source = source(path, &input::read(path)?)?;
    with_deep_stack(|| match colloquy_syntax::format(&source.text) {
        Ok(tidy) => Ok(Some(tidy).filter(|tidy| *tidy != source.text)),
        Err(errors) => Err(Error::drawn(drawn(&errors, std::slice::from_ref(&source)).into_iter())),
    })
}

impl SourceFile {
    pub fn read(path: &Path, bytes: &[u8], options: &LoadOptions) -> Result<Self, Error> {
        Self::compile(path, source(path, bytes)?, options, Options::default())
    }

    pub fn load(path: &Path, options: &LoadOptions) -> Result<Self, Error> {
        Self::compile(path, read_source(path)?, options, Options::default())
    }

    pub fn to_run(path: &Path, bytes: Option<&[u8]>, options: &LoadOptions) -> Result<Self, Error> {
        let root = bytes.map_or_else(|| read_source(path), |bytes| source(path, bytes))?;
        Self::compile(
            path,
            root,
            options,
            Options { variation: Variation::Run(Faults::AsDeclared), ..Options::default() },
        )
    }

    /// What the model says, whatever its comments and spacing, together with `more`.
    pub fn fingerprint(&self, more: &[&str]) -> u32 {
        let own = self.sources.iter().filter(|source| !source.is_standard() || self.sources.len() == 1);
        let words = own.flat_map(|source| colloquy_syntax::words(&source.text)).chain(more.iter().copied());
        crc32fast::hash(words.collect::<Vec<_>>().join(" ").as_bytes())
    }

    /// Unlike `fingerprint`, it leaves out what the compiler sets in the library, which a release may change.
    pub fn run_fingerprint(&self) -> u32 {
        let own = self.sources.iter().filter(|source| source.is_file());
        let LoadOptions { channels, semantics, settings, .. } = &self.options;
        let mut settings: Vec<String> =
            settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        settings.sort();
        let more = [channels, semantics].into_iter().flatten().chain(&settings).map(String::as_str);
        let words: Vec<&str> =
            own.flat_map(|source| colloquy_syntax::words(&source.text)).chain(more).collect();
        crc32fast::hash(words.join(" ").as_bytes())
    }

    /// The new file, with the protocols of the old one beside its own.
    pub fn beside(old: &Path, new: &Path, options: &LoadOptions) -> Result<Self, Error> {
        let earlier = read_source(old)?;
        Self::compile(
            new,
            read_source(new)?,
            options,
            Options { earlier: Some(&earlier), ..Options::default() },
        )
    }

    fn compile(path: &Path, root: Source, options: &LoadOptions, more: Options) -> Result<Self, Error> {
        Self::of(path, compiled(root, &[], options, more), options)
    }

    pub fn of(path: &Path, compiled: Compiled, options: &LoadOptions) -> Result<Self, Error> {
        if options.capacity.is_some() || options.fair {
            return Err(Error::in_file(path, "--capacity and --fair apply only to net files"));
        }
        let Compiled { sources, diagnostics, program, conversations, versions, definitions } = compiled;
        let warnings = drawn(&diagnostics, &sources);
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Error::drawn(warnings.into_iter()));
        }
        if options.semantics.is_some() && program.is_none() {
            return Err(Error::in_file(path, "--semantics applies only to a system of agents"));
        }
        let starts = |source: &Source| source.text.match_indices('\n').map(|(at, _)| at as u32 + 1).collect();
        Ok(Self {
            path: path.into(),
            options: options.clone(),
            line_starts: sources.iter().map(starts).collect(),
            sources,
            program,
            conversations,
            versions,
            definitions,
            warnings,
        })
    }

    /// The same file, compiled with something more.
    pub fn varied(&self, more: Options) -> Result<Self, Error> {
        Self::of(
            &self.path,
            compiled(self.sources[0].clone(), &self.sources, &self.options, more),
            &self.options,
        )
    }

    pub fn program(&self) -> Result<&Program, Error> {
        if let Some(Program { systems, .. }) = &self.program
            && systems.len() > 1
            && self.options.system.is_none()
        {
            return Err(Error::in_file(
                &self.path,
                format_args!(
                    "this file has several systems; choose one with --system: {}",
                    systems.join(", ")
                ),
            ));
        }
        self.program.as_ref().ok_or_else(|| {
            let message = match self.conversations.is_empty() {
                true => {
                    "the file has no errors, but no system either; add `system Name { ... }` or a protocol"
                }
                false => "this needs a system, and the file has only protocols",
            };
            Error::in_file(&self.path, message)
        })
    }

    /// `file:line`, without the file's folder, so that a trace reads the same from anywhere.
    pub fn location(&self, span: Span) -> String {
        let name = Path::new(&self.sources[span.file.index()].name).file_name().unwrap_or_default();
        format!("{}:{}", name.display(), self.line(span.file, span.start))
    }

    pub fn line(&self, file: FileId, offset: u32) -> usize {
        1 + self.line_starts[file.index()].partition_point(|start| *start <= offset)
    }

    /// What every verdict on the system rests on.
    fn assumptions(&self, program: &Program, reached_bound: bool) -> Vec<Assumption> {
        let channels = program.society.as_ref().filter(|_| program.has_agents).map(|society| Assumption {
            kind: "channels",
            text: format!(
                "messages travel on {} channels{}",
                society.channels,
                if society.protocols.is_empty() { "" } else { ", and each conversation has its own" }
            ),
        });
        let bound = reached_bound.then(|| crate::conversation::channel_bound(self.channel_bound()));
        let delays = program
            .usage
            .has_delays
            .then(|| Assumption { kind: "untimed", text: "a delay may end at any moment".into() });
        let stand_in = |(name, values): &(String, String)| Assumption {
            kind: "extern",
            text: format!("`{name}` returns any of `{values}`"),
        };
        let of_roles = program.society.iter().flat_map(|society| society.assumes.clone());
        [channels, bound, delays]
            .into_iter()
            .flatten()
            .chain(of_roles.map(|(kind, text)| Assumption { kind, text }))
            .chain(program.usage.externs.iter().map(stand_in))
            .collect()
    }

    pub fn unfolded(&self, budget: &Budget) -> Result<Net, Error> {
        let Program { model, initial, .. } = self.program()?;
        let unfolded = colloquy_verify::objects::unfolded(model, initial, budget);
        unfolded.map_err(|why| {
            Error::in_file(&self.path, format_args!("the system cannot be unfolded to a P/T net: {why}"))
        })
    }
}
