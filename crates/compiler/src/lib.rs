//! Names, types and lowering: from `.cq` source to a kernel model.
//!
//! Checking and lowering are one pass. Whatever is wrong gets the type `Error`, which fits everywhere, so
//! that each mistake is reported once and the rest of the file is still checked.

mod agents;
mod body;
mod classes;
mod externs;
mod interface;
mod items;
mod modules;
mod nets;
mod properties;
mod protocol;
mod refinement;
mod types;
mod usage;

use colloquy_logic::Question;
use colloquy_model::diagnostic::{Diagnostic, FileId, Span};
use colloquy_model::kernel::{
    Atom, Expr, Marking, Model, Op, PlaceId, Routine, RoutineId, Selector, ThreadId, Value,
};
use indexmap::IndexSet;

pub use agents::{AGENT_CHECKS, Said, Script, Society};
pub use interface::{Extern, Interface};
pub use modules::{Loader, Source, standard, standard_modules};
pub use protocol::{Conversation, PROTOCOL_CHECKS, Theory, Versions};
pub use usage::Usage;

/// What is added to a system for the sake of one check.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Variation<'a> {
    #[default]
    Plain,
    /// Any one message of a run is watched for its effect.
    Effects,
    /// It is to be run, so it has no properties, and its first marking is left to the runtime.
    Run(Faults),
    /// It has one side of the property, which is a refinement.
    Side { property: &'a str, is_right: bool },
}

/// What the channels of a run do to messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Faults {
    AsDeclared,
    None,
    AlsoLoss,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub variation: Variation<'a>,
    /// A semantics for a system of agents, in place of its own.
    pub semantics: Option<&'a str>,
    /// Which system to build, if not the first.
    pub system: Option<&'a str>,
    /// Constants to replace, each with the text of its new value.
    pub settings: &'a [(String, String)],
    /// Formulas to compile beside the file's properties.
    pub formulas: &'a [String],
    /// A channel model for a system of agents, in place of its own.
    pub channels: Option<&'a str>,
    /// An earlier version of the file, whose protocols are to be set beside those of the same name.
    pub earlier: Option<&'a Source>,
}

pub struct Compiled {
    /// By `FileId`.
    pub sources: Vec<Source>,
    /// In the order of the sources.
    pub diagnostics: Vec<Diagnostic>,
    /// `None` if there are errors, or the file has no system.
    pub program: Option<Program>,
    /// The protocols that the main file declares.
    pub conversations: Vec<Conversation>,
    /// With `Options::earlier`, the protocols that both versions declare.
    pub versions: Vec<Versions>,
    /// The routines and variants that the protocols refer to.
    pub definitions: Model,
}

pub struct Program {
    /// The names of all the file's systems.
    pub systems: Vec<String>,
    pub model: Model,
    pub initial: Marking,
    pub usage: Usage,
    pub interface: Interface,
    /// `None` if there are no agents.
    pub society: Option<Society>,
    pub properties: Vec<Property>,
    /// With `Variation::Side`, the system's place that holds the agent or the stack.
    pub subject: Option<PlaceId>,
    pub has_agents: bool,
    /// One for each of `Options::formulas`.
    pub formulas: Vec<Question<Atom, RoutineId>>,
}

#[derive(Clone)]
pub struct Property {
    pub name: String,
    pub form: Form,
    pub expected_to_fail: bool,
}

#[derive(Clone)]
pub enum Form {
    /// The checker knows it by its name.
    BuiltIn,
    Formula(Question<Atom, RoutineId>),
    /// It is a formula with `Variation::Effects`.
    Effects,
    /// Its two sides, as they are written.
    Refinement([String; 2]),
}

impl Property {
    pub fn question(&self) -> Option<&Question<Atom, RoutineId>> {
        if let Form::Formula(question) = &self.form { Some(question) } else { None }
    }
}

/// The checks that every system gets.
pub const BUILT_IN_CHECKS: [&str; 2] = ["no_deadlock", "no_errors"];

/// The checks of a system that has a semantics. The second is made only on request.
pub const SINCERE: &str = "sincere";
pub const EFFECTIVE: &str = "effective";

pub fn compile(root: Source, loader: Loader, options: Options) -> Compiled {
    let mut compiler = Compiler {
        model: Model::empty(),
        has_two_versions: options.earlier.is_some(),
        ..Compiler::default()
    };
    compiler.declare_option();
    let formulas = options.formulas.iter().map(|text| colloquy_syntax::parse_formula(text, FileId(0)).root);
    let more: Vec<&str> = formulas
        .flat_map(|formula| agents::library::needed_by(&formula))
        .chain(options.semantics.map(|_| agents::semantics::STANDARD_SEMANTICS))
        .collect();
    compiler.load_modules([root].into_iter().chain(options.earlier.cloned()), &more, loader);
    compiler.apply_settings(options.settings);
    compiler.configure_agents(options);
    compiler.choose_subject(options);
    compiler.check_items();
    compiler.build_nets();
    let conversations = compiler.conversations();
    let versions = if compiler.has_two_versions { compiler.versions() } else { Vec::new() };
    let is_needed = !conversations.is_empty() && !compiler.has_errors();
    let definitions = if is_needed { compiler.model.clone() } else { Model::empty() };
    let program = compiler.program(options);
    compiler.diagnostics.sort();
    compiler.diagnostics.dedup();
    Compiled {
        sources: compiler.sources,
        diagnostics: compiler.diagnostics,
        program,
        conversations,
        versions,
        definitions,
    }
}

#[derive(Default)]
struct Compiler {
    /// Whether an earlier version of the main file is loaded too.
    has_two_versions: bool,
    sources: Vec<Source>,
    diagnostics: Vec<Diagnostic>,
    model: Model,
    modules: Vec<modules::Module>,
    items: items::Items,
    classes: Vec<classes::Class>,
    agents: agents::Agents,
    subject: Option<refinement::Subject>,
    selectors: IndexSet<String>,
    sorted: interface::Sorted,
    threads: u32,
    port_uses: body::PortUses,
    /// How many declarations are waiting for others.
    depth: usize,
}

/// What a routine does until its body is compiled, and for good if that has errors.
const UNFINISHED: &str = "this depends on itself";

impl Compiler {
    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(span, message));
    }

    fn error_with_help(&mut self, span: Span, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.diagnostics.push(Diagnostic::error(span, message).help(help));
    }

    fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn add_source(&mut self, source: Source) -> FileId {
        self.sources.push(source);
        FileId::new(self.sources.len() - 1)
    }

    fn reserve_routine(&mut self, span: Span) -> RoutineId {
        let code = vec![Op::Fail(Expr::Const(Value::text(UNFINISHED)))];
        self.model.routines.push(Routine { code, spans: vec![span], ..Routine::default() });
        RoutineId::new(self.model.routines.len() - 1)
    }

    fn selector(&mut self, name: &str) -> Selector {
        Selector::new(
            self.selectors.get_index_of(name).unwrap_or_else(|| self.selectors.insert_full(name.into()).0),
        )
    }

    fn new_thread(&mut self) -> ThreadId {
        self.threads += 1;
        ThreadId(self.threads)
    }
}
