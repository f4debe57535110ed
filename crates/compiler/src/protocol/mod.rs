//! Lowers protocols to flows. Templates are filled in and calls inlined, so a flow stands on its own.

mod calls;
mod cast;
mod control;
mod data;
mod guarded;
mod knowledge;
mod lineage;
mod meaning;
mod messages;
mod samples;
mod spawning;
mod versions;

use colloquy_model::diagnostic::FileId;
use colloquy_model::kernel::{Sort, Value};
use colloquy_model::protocol::{
    ActId, Flow, GuardedId, Label, Participant, Protocol, RoleId, Site, SiteId, VarId, Variable,
};
use colloquy_syntax::{Kind, Node};
use indexmap::IndexSet;
pub use meaning::Theory;
use rustc_hash::FxHashMap;
pub use versions::Versions;

use crate::Compiler;
use crate::types::Ty;
use knowledge::{Entry, Knowledge};

pub const PROTOCOL_CHECKS: [&str; 5] = ["no_deadlock", "no_orphans", "faithful", "can_finish", "no_errors"];

/// Calls and `for` copy statements, and may do so again and again.
const MAX_SITES: usize = 20_000;

/// A protocol that is ready to be checked on its own.
#[derive(Clone, Default)]
pub struct Conversation {
    pub protocol: Protocol,
    /// The kind and the text of each simplification that a verdict rests on.
    pub assumes: Vec<(&'static str, String)>,
    pub expected_to_fail: Vec<String>,
    /// Whether it works anything out, or asserts it.
    pub can_go_wrong: bool,
    pub meaning: colloquy_model::meaning::Meaning,
    pub theory: Theory,
    /// For each sending, the outermost sorts of its fields.
    pub field_sorts: FxHashMap<SiteId, Vec<Sort>>,
}

/// One statement's message, as the agents who play its roles see it.
#[derive(Clone)]
pub struct Utterance {
    pub name: String,
    pub act: ActId,
    pub from: RoleId,
    pub to: RoleId,
    pub fields: Vec<String>,
    pub types: Vec<Ty>,
}

/// Each act parameter, and the acts that it stands for.
type Acts = Vec<(String, Vec<String>)>;

/// The key of the conversation around it, and the text of its call.
type Spawn = (i64, String);

/// One use of a protocol's text.
#[derive(Clone)]
struct Frame {
    node: Node,
    names: Vec<(String, Entry)>,
    generics: Vec<String>,
    types: Vec<Ty>,
    acts: Acts,
    /// The name of each loop, and where `break` and `continue` land.
    loops: Vec<(Option<String>, Label, Label)>,
    /// `None` in a thread that cannot end the protocol.
    end: Option<Label>,
    result: Option<(VarId, Ty, Participant)>,
}

struct Lowering<'c> {
    compiler: &'c mut Compiler,
    made: Conversation,
    frame: Frame,
    knowledge: Knowledge,
    acts: FxHashMap<String, ActId>,
    labels: u32,
    /// The variables that the blocks at hand declare.
    declared: Vec<VarId>,
    /// The placeholders of the `each` blocks around.
    bound: Vec<Participant>,
    placeholders: u32,
    /// The guarded blocks around, each with its `late` handlers.
    guarded: Vec<(GuardedId, guarded::Handlers)>,
    procedures: Vec<calls::Instance>,
    depth: usize,
    /// For each spawned conversation around, the name after its `per`, and its key.
    spawned: Vec<(String, i64)>,
    /// Each `spawn` with `per` so far, and the role whose own machine has it.
    spawns: Vec<(Spawn, Option<RoleId>)>,
    /// What each key is for: a spawn, how many like it come before, and which of its conversations.
    keys: IndexSet<(Spawn, usize, u32)>,
    /// The name in each `key` field so far.
    keyed: Vec<String>,
    /// The role whose own machine is being lowered.
    machine: Option<Participant>,
    /// The roles that have had a message so far, and whether it created them.
    met: Vec<(RoleId, bool)>,
    stopped: Vec<Participant>,
    /// Those whom a block of the statement at hand may have stopped.
    stopping: Vec<Participant>,
    /// How often counted loops repeat the statement at hand, and all statements so far.
    copies: usize,
    unrolled: usize,
    /// The protocol at hand, those that it calls and those that extend it. Their literals are tried as values.
    texts: Vec<Node>,
    /// Whether a message may be read by another text than the one that sends it.
    has_separate_ends: bool,
    utterances: Vec<Utterance>,
}

impl Compiler {
    fn protocols_of(&self, file: FileId) -> Vec<Node> {
        self.items.protocols.iter().filter(|node| node.span().file == file).cloned().collect()
    }

    /// `None` if it has errors.
    pub fn for_agents(&mut self, item: usize) -> Option<(Conversation, Vec<Utterance>)> {
        let node = self.items.protocols[item].clone();
        let mut lowering = Lowering::new(self, &node);
        // An agent can tell values apart that the protocol never looks at.
        lowering.has_separate_ends = true;
        lowering.inherited(&node);
        let Lowering { made, utterances, .. } = lowering;
        let protocol = &made.protocol;
        if protocol.flows().next().is_none() && !self.has_errors() {
            self.error(
                node.part(0).span(),
                format!("agents cannot play `{}`, since it has no flow of messages", protocol.name),
            );
        }
        let has_flow = protocol.flows().next().is_some();
        has_flow.then_some((made, utterances))
    }

    pub fn conversations(&mut self) -> Vec<Conversation> {
        let nodes = self.protocols_of(FileId(0));
        let lower = |node: Node| {
            let mut lowering = Lowering::new(self, &node);
            let lineage = lowering.inherited(&node);
            lowering.meaning(&lineage);
            lowering.made
        };
        nodes.into_iter().map(lower).collect()
    }
}

impl Frame {
    fn of(node: &Node) -> Self {
        let generics = node.listed(Kind::Generics).into_iter().filter(|generic| generic.kind() == Kind::Name);
        let generics: Vec<String> = generics.map(|name| name.word().to_owned()).collect();
        let (names, acts, loops) = Default::default();
        Self {
            node: node.clone(),
            types: vec![Ty::Term; generics.len()],
            generics,
            names,
            acts,
            loops,
            end: None,
            result: None,
        }
    }
}

/// A statement's text up to its first block, on one line.
fn heading(node: &Node) -> String {
    let end = node.child(Kind::Block).map_or(node.span().end, |block| block.span().start);
    let text = node.text();
    text[..(end - node.span().start) as usize].split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_heading(statement: &Node) -> bool {
    matches!(
        statement.kind(),
        Kind::Roles | Kind::Channels | Kind::CheckWith | Kind::Expires | Kind::Property
    ) || meaning::is_declaration(statement)
}

impl<'c> Lowering<'c> {
    fn new(compiler: &'c mut Compiler, node: &Node) -> Self {
        let protocol =
            Protocol { name: node.part(0).word().into(), span: node.part(0).span(), ..Protocol::default() };
        Self {
            compiler,
            made: Conversation { protocol, ..Conversation::default() },
            frame: Frame::of(node),
            knowledge: Knowledge::default(),
            acts: FxHashMap::default(),
            labels: 0,
            declared: Vec::new(),
            bound: Vec::new(),
            placeholders: 0,
            guarded: Vec::new(),
            procedures: Vec::new(),
            depth: 0,
            spawned: Vec::new(),
            spawns: Vec::new(),
            keys: IndexSet::new(),
            keyed: Vec::new(),
            machine: None,
            met: Vec::new(),
            stopped: Vec::new(),
            stopping: Vec::new(),
            copies: 1,
            unrolled: 0,
            texts: Vec::new(),
            has_separate_ends: false,
            utterances: Vec::new(),
        }
    }

    /// Lowers a protocol on its own: nobody says who plays its roles, or what its parameters are.
    fn whole(&mut self, node: &Node) {
        (self.frame, self.met, self.spawns, self.keys) =
            (Frame::of(node), Vec::new(), Vec::new(), IndexSet::new());
        if node.contains(Kind::Error) {
            return;
        }
        let statements = node.listed(Kind::Block);
        let reached = self.reached_from(node);
        self.texts.extend(reached.into_iter().chain([node.clone()]));
        self.declare_roles(&statements);
        statements.iter().for_each(|statement| self.setting(statement));
        let machines: Vec<&Node> = statements
            .iter()
            .filter(|own| own.kind() == Kind::Roles && own.child(Kind::Block).is_some())
            .collect();
        if machines.is_empty()
            && statements.iter().all(is_heading)
            && statements.iter().any(meaning::is_declaration)
        {
            return;
        }
        if machines.is_empty() {
            let flow = self.nested(|lowering, flows| lowering.unbound(node, flows));
            return self.made.protocol.flow = flow;
        }
        self.has_separate_ends = true;
        if let Some(stray) = statements.iter().find(|statement| !is_heading(statement)) {
            self.fail::<()>(
                stray,
                "a protocol is given either role by role or as one flow",
                "move this into a role",
            );
        }
        machines.into_iter().for_each(|roles| _ = self.machine(roles));
    }

    fn error<T>(&mut self, node: &Node, message: impl Into<String>) -> Option<T> {
        self.compiler.error(node.span(), message);
        None
    }

    fn fail<T>(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.compiler.error_with_help(node.span(), message, help.into());
        None
    }

    fn assume(&mut self, kind: &'static str, text: String) {
        if !self.made.assumes.iter().any(|(_, other)| *other == text) {
            self.made.assumes.push((kind, text));
        }
    }

    fn site(&mut self, node: &Node) -> SiteId {
        self.site_with(node, heading(node))
    }

    fn site_with(&mut self, node: &Node, text: String) -> SiteId {
        self.made.protocol.sites.push(Site { span: node.span(), text, ..Site::default() });
        SiteId::new(self.made.protocol.sites.len() - 1)
    }

    /// An act that is equal to no other.
    fn new_act(&mut self, text: String) -> ActId {
        self.made.protocol.acts.push(text);
        ActId::new(self.made.protocol.acts.len() - 1)
    }

    fn variable(&mut self, name: &str, initial: Value) -> VarId {
        self.made.protocol.variables.push(Variable::new(name, initial));
        VarId::new(self.made.protocol.variables.len() - 1)
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    fn type_of(&mut self, node: &Node) -> Option<Ty> {
        let ty = self.compiler.type_of(node, &self.frame.generics).substitute(&self.frame.types);
        (!ty.has_error()).then_some(ty)
    }

    /// The flow that `lower` adds to an empty list. The names that it binds stay in scope.
    fn open(&mut self, lower: impl FnOnce(&mut Self, &mut Vec<Flow>) -> Option<()>) -> Option<Flow> {
        let (mut flows, outer) = (Vec::new(), self.declared.len());
        let outcome = lower(self, &mut flows);
        let scoped = |flow, var| Flow::Scope(var, Box::new(flow));
        let flow = self.declared.split_off(outer).into_iter().fold(Flow::Seq(flows), scoped);
        outcome.map(|()| flow)
    }

    /// Like `open`, but its names end with it.
    fn nested(&mut self, lower: impl FnOnce(&mut Self, &mut Vec<Flow>) -> Option<()>) -> Option<Flow> {
        let (names, facts, stopped) =
            (self.frame.names.len(), self.knowledge.facts.len(), self.stopped.len());
        let flow = self.open(lower);
        self.frame.names.truncate(names);
        self.knowledge.facts.truncate(facts);
        let stopped = self.stopped.split_off(stopped.min(self.stopped.len()));
        let goes_on =
            !stopped.is_empty() && flow.as_ref().is_some_and(|flow| flow.can_end(&self.made.protocol));
        self.stopping.extend(stopped.into_iter().filter(|who| goes_on && !who.is_member()));
        flow
    }

    fn block(&mut self, block: &Node) -> Option<Flow> {
        self.nested(|lowering, flows| lowering.statements(block.children(), flows))
    }

    fn optional_block(&mut self, block: Option<&Node>) -> Option<Flow> {
        block.map_or(Some(Flow::default()), |block| self.block(block))
    }

    /// A statement with an error is left out, and the others are still checked.
    fn statements(&mut self, statements: impl Iterator<Item = Node>, flows: &mut Vec<Flow>) -> Option<()> {
        let mut has_left = false;
        for statement in statements {
            self.unrolled = self.unrolled.saturating_add(self.copies);
            if self.made.protocol.sites.len().max(self.unrolled) > MAX_SITES {
                let name = self.frame.node.part(0);
                return self.error(
                    &name,
                    format!("with its calls and counted rounds written out, this has more than {MAX_SITES} statements"),
                );
            }
            if std::mem::take(&mut has_left) {
                let warning = colloquy_model::diagnostic::Diagnostic::warning(
                    statement.span(),
                    "this is never reached",
                );
                self.compiler.diagnostics.push(warning);
            }
            let stopping = self.stopping.len();
            self.statement(&statement, flows);
            self.stopped.extend(self.stopping.split_off(stopping));
            has_left = matches!(flows.last(), Some(Flow::Jump(..)));
        }
        Some(())
    }

    fn statement(&mut self, node: &Node, flows: &mut Vec<Flow>) -> Option<()> {
        let flow = match node.kind() {
            Kind::Message => return self.arrow(node, flows),
            Kind::If => return self.conditional(node, flows),
            Kind::Let => return self.let_(node, flows),
            Kind::Var => return self.var(node, flows),
            Kind::GroupVar => return self.group_var(node),
            Kind::Assign => return self.assignment(node, flows),
            Kind::Pick => return self.pick(node, flows),
            Kind::Assert => return self.assertion(node, flows),
            Kind::Fail => return self.failure(node, flows),
            Kind::Return => return self.result(node, flows),
            Kind::Do => return self.call(node, flows).map(drop),
            Kind::PickGroup => self.pick_group(node)?,
            Kind::Choice => self.choice(node)?,
            Kind::Some => Flow::Some(self.site(node), self.branches(node)?),
            Kind::Par => self.parallel(node)?,
            Kind::Each => self.each(node)?,
            Kind::Loop | Kind::While | Kind::Repeat => self.repetition(node)?,
            Kind::For => self.for_(node)?,
            Kind::Break | Kind::Continue | Kind::Finish => self.jump(node)?,
            Kind::Within | Kind::Try => self.guarded(node)?,
            Kind::Wait => self.wait(node)?,
            Kind::Spawn => self.spawn(node)?,
            Kind::Drop | Kind::Stop => self.departure(node)?,
            Kind::Late => {
                return self
                    .error(node, "`late` belongs in the `else` of `within` or `try`, or in an `interrupt`");
            }
            _ => return self.error(node, format!("`{}` belongs at the top of the protocol", node.word())),
        };
        flows.push(flow);
        Some(())
    }
}
