//! A loaded model of any kind, and what can be done with it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use colloquy_formats::NetFormat;
use colloquy_model::diagnostic::unknown_name;
use colloquy_model::pt::Net;
use colloquy_verify::Budget;

use crate::lts::TransitionSystem;
use crate::net::NetFile;
use crate::options::with_deep_stack;
use crate::source::SourceFile;
use crate::{
    AnalysisReport, AnalyzeOptions, CheckOptions, CheckReport, DrawOptions, Error, Export, ExportOptions,
    Limits, LoadOptions, MonitorOptions, Notice, Plan, PlanOptions, Replay, Summary, input,
};

/// A system written in Colloquy, or a Petri net from PNML, Tina's `.net`, LoLA's `.lola` or INA's `.pnt`.
pub struct Model(pub(crate) Loaded);

pub(crate) enum Loaded {
    Net(Box<NetFile>),
    Source(Arc<SourceFile>),
}

impl Model {
    /// Reads a file, or a module such as `std::fipa`. A file's extension gives its format.
    pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self, Error> {
        if input::is_source(path.as_ref()) {
            return Ok(Self(Loaded::Source(SourceFile::load(path.as_ref(), options)?.into())));
        }
        Self::from_bytes(&path, &input::read(path.as_ref())?, options)
    }

    /// Reads the contents of a file. The path gives the format, names it in messages, and anchors `use`.
    pub fn from_bytes(path: impl AsRef<Path>, bytes: &[u8], options: &LoadOptions) -> Result<Self, Error> {
        let (path, extension) = (path.as_ref(), input::extension(path.as_ref()));
        Ok(Self(match NetFormat::from_extension(&extension) {
            Some(_)
                if options.protocol.is_some()
                    || options.channels.is_some()
                    || options.channel_bound.is_some() =>
            {
                return Err(Error::in_file(
                    path,
                    "--protocol, --channels and --channel-bound apply only to protocols",
                ));
            }
            Some(format) => Loaded::Net(NetFile::read(path, format, bytes, options)?.into()),
            None if extension == "cq" => Loaded::Source(SourceFile::read(path, bytes, options)?.into()),
            None => {
                return Err(Error::in_file(
                    path,
                    "unknown kind of file; expected .cq, .pnml, .xml, .tapn, .net, .lola or .pnt",
                ));
            }
        }))
    }

    /// What the user should know about how the file was read.
    pub fn warnings(&self) -> Vec<String> {
        match &self.0 {
            Loaded::Net(net) => net.warnings(),
            Loaded::Source(source) => source.warnings.clone(),
        }
    }

    /// What an editor shows for a transition, where that is not its name.
    pub fn label(&self, transition: &str) -> Option<&str> {
        if let Loaded::Net(net) = &self.0 { net.label(transition) } else { None }
    }

    pub fn check(&self, options: &CheckOptions) -> Result<CheckReport, Error> {
        options.limits.run(|budget| match &self.0 {
            Loaded::Net(net) => net.check(options, budget),
            Loaded::Source(source) => source.check(options, budget),
        })?
    }

    pub fn analyze(&self, options: &AnalyzeOptions) -> Result<AnalysisReport, Error> {
        options.limits.run(|budget| match &self.0 {
            Loaded::Net(net) => net.analyze(options, budget),
            Loaded::Source(source) => match source.only_protocol()? {
                Some(_) if options.structure => {
                    Err(Error::new("--structure applies only to nets and systems"))
                }
                Some(conversation) => source.analyze_protocol(conversation, budget),
                None => source.analyze(options, budget),
            },
        })?
    }

    /// Takes the steps of a trace file, for as long as the model allows them.
    pub fn replay(&self, trace: impl AsRef<Path>) -> Result<Replay, Error> {
        let path = trace.as_ref();
        let trace = colloquy_formats::trace::read(&input::read(path)?)
            .map_err(|problem| Error::at_line(path, problem))?;
        match &self.0 {
            Loaded::Net(net) => net.replay(path, trace),
            Loaded::Source(source) => with_deep_stack(|| {
                // A trace names its protocol, so a file may have several.
                let named = trace.steps.first().and_then(|(_, event)| event.conversation.as_ref());
                match source.protocols()?.into_iter().find(|own| Some(&own.protocol.name) == named) {
                    Some(conversation) => source.replay_protocol(conversation, path, trace),
                    None if let Some(only) = source.only_protocol()? => {
                        source.replay_protocol(only, path, trace)
                    }
                    None => source.replay(path, trace),
                }
            }),
        }
    }

    pub(crate) fn source(&self) -> Result<&Arc<SourceFile>, Error> {
        if let Loaded::Source(source) = &self.0 {
            Ok(source)
        } else {
            Err(Error::new("this needs a protocol, in a .cq file"))
        }
    }

    /// Judges a log; `-` is standard input. The listener gets each notice as it arises, and `None` whenever all
    /// that it has had must be written out.
    pub fn monitor(
        &self,
        log: impl AsRef<Path>,
        options: &MonitorOptions,
        listener: &mut (dyn FnMut(Option<Notice>) -> std::io::Result<()> + Send),
    ) -> Result<Summary, Error> {
        let (source, log) = (self.source()?, log.as_ref());
        with_deep_stack(|| source.monitor(log, options, listener, None))
    }

    /// Stands between a client and a server until the server's process ends, or the progress is interrupted.
    pub fn guard(
        &self,
        options: &crate::GuardOptions,
        listener: &mut (dyn FnMut(Notice) + Send),
    ) -> Result<Summary, Error> {
        let source = self.source()?;
        with_deep_stack(|| source.guard(options, listener))
    }

    /// For the Python package alone.
    #[doc(hidden)]
    pub fn rehearse(&self, role: &str) -> Result<(), Error> {
        let source = self.source()?;
        with_deep_stack(|| source.rehearse(role))
    }

    /// Runs of a protocol that break nothing and leave nothing owed.
    pub fn plan(&self, options: &PlanOptions) -> Result<Plan, Error> {
        options.limits.run(|budget| self.source()?.plan(options, budget))?
    }

    /// A picture of the kind that the path's extension names. Nothing is written.
    pub fn draw(&self, path: impl AsRef<Path>, options: &DrawOptions) -> Result<Vec<u8>, Error> {
        let (path, format) = (path.as_ref(), crate::drawing::format_of(path.as_ref())?);
        Limits::default().run(|budget| {
            format.write(&self.pictures(format, options, budget)?).map_err(|why| Error::in_file(path, why))
        })?
    }

    pub(crate) fn transition_system(&self, budget: &Budget) -> Result<TransitionSystem, Error> {
        match &self.0 {
            Loaded::Net(net) => crate::net::transition_system(&net.net, budget),
            Loaded::Source(source) => match source.only_protocol()? {
                Some(conversation) => source.protocol_transition_system(conversation, budget),
                None => source.transition_system(budget),
            },
        }
    }

    /// The model as a file of the kind that the path's extension names. Nothing is written.
    pub fn export(&self, path: impl AsRef<Path>, options: &ExportOptions) -> Result<Export, Error> {
        let path = path.as_ref();
        options.limits.run(|budget| {
            if let (Loaded::Net(net), "cq", false) = (&self.0, &*input::extension(path), options.skeleton) {
                return net.as_source(path).map(|text| Export { text, warnings: Vec::new() });
            }
            let Some(write) = crate::lts::writer(path) else {
                return Ok(Export {
                    text: crate::net::export(&*self.net(options, budget)?, path)?,
                    warnings: Vec::new(),
                });
            };
            let whole = match options.skeleton {
                true => crate::net::transition_system(&*self.net(options, budget)?, budget)?,
                false => self.transition_system(budget)?,
            };
            let warning = "warning: the steps that would pass the channel bound are left out";
            Ok(Export {
                text: write(&whole.states),
                warnings: Vec::from_iter(whole.is_cut.then(|| warning.into())),
            })
        })?
    }

    fn net(&self, options: &ExportOptions, budget: &Budget) -> Result<Cow<'_, Net>, Error> {
        match &self.0 {
            Loaded::Net(_) if options.skeleton => {
                Err(Error::new("only an agent in a .cq file has a skeleton"))
            }
            Loaded::Net(net) => Ok(Cow::Borrowed(&net.net)),
            Loaded::Source(source) if options.skeleton => {
                source.skeleton(options.agent.as_deref()).map(Cow::Owned)
            }
            Loaded::Source(source) => source.unfolded(budget).map(Cow::Owned),
        }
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
