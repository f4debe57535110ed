//! A system that is loaded to be run.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use colloquy_compiler::{Faults, Options, Variation};
use colloquy_model::diagnostic::unknown_name;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::calls::Function;
use super::roles::Witness;
use super::{RunOptions, Running, Timing};
use crate::options::with_deep_stack;
use crate::source::SourceFile;
use crate::{Error, LoadOptions, RunReport, input};

/// A system from a `.cq` file, with the functions that its `extern fn`s are bound to.
///
/// ```
/// use colloquy::{LoadOptions, RunOptions, System};
///
/// let source = "extern fn double(n: Int) -> Int in check {0}
///               system Main { var result = 0; process { result = double(21) } }";
/// let mut system = System::from_bytes("main.cq", source.as_bytes(), &LoadOptions::default())?;
/// system.bind("double", |(n,): (i64,)| Ok(2 * n))?;
/// assert_eq!(system.run(&RunOptions::default())?.last["result"], "42");
/// # Ok::<(), colloquy::Error>(())
/// ```
pub struct System {
    declared: Compiled,
    /// With channels that have no faults, and with ones that lose messages.
    varied: [OnceLock<Result<Compiled, Error>>; 2],
    pub(super) functions: Vec<(String, Function)>,
    listener: Option<Listener>,
}

type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(super) struct Compiled {
    pub file: SourceFile,
    pub witness: Option<Arc<Witness>>,
}

impl Compiled {
    fn new(mut file: SourceFile) -> Self {
        let witness = file.program.as_mut().and_then(|program| Witness::install(&mut program.model));
        Self { file, witness }
    }
}

impl System {
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self, Error> {
        Self::new(path.as_ref(), None, options)
    }

    /// Reads the contents of a file. The path names it in messages, and anchors `use`.
    pub fn from_bytes(path: impl AsRef<Path>, bytes: &[u8], options: &LoadOptions) -> Result<Self, Error> {
        Self::new(path.as_ref(), Some(bytes), options)
    }

    fn new(path: &Path, bytes: Option<&[u8]>, options: &LoadOptions) -> Result<Self, Error> {
        if !input::is_source(path) {
            return Err(Error::new("only a system in a .cq file can be run"));
        }
        let declared = Compiled::new(SourceFile::to_run(path, bytes, options)?);
        Ok(Self { declared, varied: Default::default(), functions: Vec::new(), listener: None })
    }

    /// What the user should know about how the file was read.
    pub fn warnings(&self) -> Vec<String> {
        self.declared.file.warnings.clone()
    }

    /// Has an `extern fn` answered by a function, which gets its arguments as a tuple. An error fails the step.
    ///
    /// In real time each call has a thread of its own, and only its agent waits for it.
    pub fn bind<Arguments: DeserializeOwned, Answer: Serialize>(
        &mut self,
        name: &str,
        function: impl Fn(Arguments) -> Result<Answer, Box<dyn std::error::Error>> + Send + Sync + 'static,
    ) -> Result<&mut Self, Error> {
        let known = self.declared.file.program()?.interface.externs.iter().map(|own| own.name.as_str());
        if known.clone().all(|own| own != name) {
            return Err(Error::new(unknown_name("`extern fn`", name, known)));
        }
        let untyped = move |arguments: Vec<Json>| {
            let arguments = if arguments.is_empty() { Json::Null } else { arguments.into() };
            let arguments = serde_json::from_value(arguments)
                .map_err(|error| format!("its arguments do not fit: {error}"))?;
            serde_json::to_value(function(arguments).map_err(|error| error.to_string())?)
                .map_err(|error| error.to_string())
        };
        self.functions.retain(|(own, _)| own != name);
        self.functions.push((name.into(), Arc::new(untyped)));
        Ok(self)
    }

    /// The listener is told of violations, failures, refused messages and lost connections as they happen.
    pub fn on_notice(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> &mut Self {
        self.listener = Some(Box::new(listener));
        self
    }

    pub(super) fn tell(&self, notice: &str) {
        self.listener.iter().for_each(|listener| listener(notice));
    }

    /// Faults that a system declares are for `check` and for simulation. A real channel has its own.
    pub(super) fn compiled(&self, options: &RunOptions) -> Result<&Compiled, Error> {
        let file = &self.declared.file;
        let channels = file.program()?.society.as_ref().map(|society| society.channels).unwrap_or_default();
        let (at, faults) = match options.timing {
            Timing::Simulated if options.loss.is_some() && !channels.lossy => (1, Faults::AlsoLoss),
            Timing::Real | Timing::Virtual if channels.lossy || channels.duplicating => (0, Faults::None),
            _ => return Ok(&self.declared),
        };
        let compile = || {
            file.varied(Options { variation: Variation::Run(faults), ..Options::default() })
                .map(Compiled::new)
        };
        self.varied[at].get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    /// Sets a run up, to be driven by the caller.
    pub fn start(&self, options: &RunOptions) -> Result<Running<'_>, Error> {
        options.validate()?;
        Running::new(self, options)
    }

    /// Runs to the end. A file that has only a protocol can be simulated.
    pub fn run(&self, options: &RunOptions) -> Result<RunReport, Error> {
        let file = &self.declared.file;
        with_deep_stack(|| match file.only_protocol()? {
            None => self.start(options)?.finish(),
            Some(_) if options.timing == Timing::Real => Err(Error::in_file(
                &file.path,
                "a protocol has no agents to run; add a system, or use --simulate",
            )),
            Some(_) if options.loss.is_some() || options.delay.is_some() || !options.crashes.is_empty() => {
                Err(Error::in_file(
                    &file.path,
                    "--loss, --delay and --crash apply only to a system; use --channels lossy",
                ))
            }
            Some(conversation) => {
                options.validate().and_then(|()| file.simulate_protocol(conversation, options))
            }
        })
    }
}
