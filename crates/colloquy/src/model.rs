//! A loaded model of any kind, and what can be done with it.

use std::path::Path;

use colloquy_formats::NetFormat;
use colloquy_model::diagnostic::unknown_name;

use crate::net::NetFile;
use crate::{AnalysisReport, AnalyzeOptions, CheckOptions, CheckReport, Error, LoadOptions, Replay, input};

/// A Petri net read from PNML, Tina's `.net`, LoLA's `.lola` or INA's `.pnt`.
pub struct Model {
    net: NetFile,
}

impl Model {
    /// Reads a file. Its extension gives its format.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self, Error> {
        Self::from_bytes(&path, &input::read(path.as_ref())?, options)
    }

    /// Reads the contents of a file. The path gives the format, and names it in messages.
    pub fn from_bytes(path: impl AsRef<Path>, bytes: &[u8], options: &LoadOptions) -> Result<Self, Error> {
        let path = path.as_ref();
        match NetFormat::from_extension(&input::extension(path)) {
            Some(format) => Ok(Self { net: NetFile::read(path, format, bytes, options)? }),
            None => Err(Error::in_file(
                path,
                "unknown kind of file; expected .pnml, .xml, .tapn, .net, .lola or .pnt",
            )),
        }
    }

    /// What the user should know about how the file was read.
    pub fn warnings(&self) -> Vec<String> {
        self.net.warnings()
    }

    /// What an editor shows for a transition, where that is not its name.
    pub fn label(&self, transition: &str) -> Option<&str> {
        self.net.label(transition)
    }

    pub fn check(&self, options: &CheckOptions) -> Result<CheckReport, Error> {
        options.limits.run(|budget| self.net.check(options, budget))?
    }

    pub fn analyze(&self, options: &AnalyzeOptions) -> Result<AnalysisReport, Error> {
        options.limits.run(|budget| self.net.analyze(options, budget))
    }

    /// Takes the steps of a trace file, for as long as the model allows them.
    pub fn replay(&self, trace: impl AsRef<Path>) -> Result<Replay, Error> {
        let path = trace.as_ref();
        let trace = colloquy_formats::trace::read(&input::read(path)?)
            .map_err(|problem| Error::at_line(path, problem))?;
        self.net.replay(path, trace)
    }

    /// The model as a file of the kind that the path's extension names. Nothing is written.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<String, Error> {
        crate::net::export(&self.net.net, path.as_ref())
    }
}

/// Keeps only the checks that `--property` names.
pub(crate) fn select<T>(
    checks: &mut Vec<T>,
    name_of: impl Fn(&T) -> &str,
    wanted: Option<&str>,
) -> Result<(), Error> {
    if let Some(wanted) = wanted {
        if !checks.iter().any(|check| name_of(check) == wanted) {
            return Err(Error::new(unknown_name("property", wanted, checks.iter().map(&name_of))));
        }
        checks.retain(|check| name_of(check) == wanted);
    }
    Ok(())
}
