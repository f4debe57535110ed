//! What a caller can set. Start from `default()` and change fields: later releases add more.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use colloquy_verify::{Budget, Progress, address_space, portfolio, stack_bytes};

use crate::Error;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The deadline and the memory also end the reading of a large file.
    pub limits: Limits,
    /// The capacity of every place of a net file, in place of those that the file gives.
    pub capacity: Option<u32>,
    /// Makes every transition of a net file weakly fair, for LTL.
    pub fair: bool,
    /// New values for a source file's constants, by name.
    pub settings: Vec<(String, String)>,
    /// Which system to use, if a source file has several.
    pub system: Option<String>,
    /// What messages mean, in place of the system's own `semantics`: one of the file's, or of `std::acl`.
    pub semantics: Option<String>,
    /// Which protocol to use, if a source file has several.
    pub protocol: Option<String>,
    /// A channel model such as `mailbox` or `fifo,lossy`, in place of a protocol's or a system's own. A check also takes `all`.
    pub channels: Option<String>,
    /// The most messages from one agent to another that a search follows; 3 by default.
    pub channel_bound: Option<usize>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// All cores by default.
    pub threads: Option<usize>,
    pub deadline: Option<Instant>,
    pub max_states: Option<u64>,
    /// Bytes for the whole process; by default, 80% of what the machine has free.
    pub memory: Option<u64>,
    pub progress: Arc<Progress>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    pub limits: Limits,
    /// Formulas to check in place of the model's own checks.
    pub formulas: Vec<String>,
    /// Files of Model Checking Contest formulas, likewise.
    pub formula_files: Vec<PathBuf>,
    /// Keeps only the check with this name.
    pub property: Option<String>,
    /// Explores every state, with no symmetry or partial-order reduction.
    pub no_reduce: bool,
    pub engine: Engine,
}

/// How a net or a system is searched. Protocols are always enumerated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Every technique in turn.
    #[default]
    Auto,
    Explicit,
    /// Decision diagrams.
    Symbolic,
}

impl Engine {
    pub(crate) fn inner(self) -> portfolio::Engine {
        match self {
            Self::Auto => portfolio::Engine::Auto,
            Self::Explicit => portfolio::Engine::Explicit,
            Self::Symbolic => portfolio::Engine::Symbolic,
        }
    }

    pub(crate) fn for_net(self, net: &colloquy_model::pt::Net) -> Result<portfolio::Engine, Error> {
        match self == Self::Symbolic && net.links().any(|link| link.reset) {
            true => Err(Error::new("--engine symbolic cannot search a net that has reset arcs")),
            false => Ok(self.inner()),
        }
    }
}

impl CheckOptions {
    /// Every technique but the plain enumeration leaves out states.
    pub(crate) fn engine(&self) -> Engine {
        if self.no_reduce && self.engine == Engine::Auto { Engine::Explicit } else { self.engine }
    }
}

/// How to read a date such as 03/04/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MonitorOptions {
    /// `name=column`, separated by commas.
    pub map: String,
    pub dates: Option<DateOrder>,
    /// The log may go on, so what is still expected at its end is only pending.
    pub open: bool,
    /// Waits for more at the end of a file, and lets deadlines pass meanwhile.
    pub follow: bool,
    pub checkpoint: Option<PathBuf>,
    /// Events that are out of order by no more than this are put in order.
    pub skew: Option<Duration>,
    /// Reads the messages on this server. The log's path then only names it.
    pub nats: Option<crate::Nats>,
    /// With NATS, judges only one share of the conversations, such as the first of three: `(1, 3)`.
    pub share: Option<(u32, u32)>,
    /// Stops after this line, and tells what holds there.
    pub at: Option<u64>,
    pub progress: Arc<Progress>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    pub limits: Limits,
    /// How many runs to list.
    pub runs: usize,
    /// A log of the conversation so far, read with `map` and `dates` as by a monitor.
    pub after: Option<PathBuf>,
    pub map: String,
    pub dates: Option<DateOrder>,
}

/// What a picture shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum View {
    /// Agent UML diagrams.
    Protocols,
    /// Each role's automaton.
    Roles,
    /// The life cycle of each commitment.
    Commitments,
    /// Who inherits from whom.
    Hierarchy,
    /// Each class and tier as a net, with its methods.
    Classes,
    /// Each agent with its modules and sections.
    Agents,
    Plans,
    /// Each stack of tiers.
    Tiers,
    /// Each system as a net, or the net of a net file.
    System,
    /// The state graph, if it is small.
    States,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DrawOptions {
    /// By default, the protocols, the hierarchy and the systems.
    pub view: Option<View>,
    /// Draws only this part of a large net, counted from 1.
    pub part: Option<usize>,
    /// Draws this role's automaton alone.
    pub role: Option<String>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// For a transition system, which has at most a million states unless a limit is set.
    pub limits: Limits,
    /// One agent's planner without its colours, in place of the whole system.
    pub skeleton: bool,
    /// Whose skeleton; by default, the first agent's.
    pub agent: Option<String>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AnalyzeOptions {
    pub limits: Limits,
    /// Only the numbers of states, arcs and dead states.
    pub count_only: bool,
    /// Also invariants, structural boundedness, siphons and traps.
    pub structure: bool,
    pub engine: Engine,
}

/// It stays on the caller's thread, since a new one starts with a cold heap.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    let bytes = stack_bytes();
    stacker::maybe_grow(bytes - bytes / 16, bytes, work)
}

impl Limits {
    pub(crate) fn budget(&self) -> Budget {
        // Stacks, and vectors that have room to grow, take address space that is not resident.
        let capped = address_space().map(|bytes| bytes / 5 * 2);
        let memory = [self.memory, machine_memory(), capped].into_iter().flatten().min();
        Budget {
            deadline: self.deadline,
            max_states: self.max_states,
            memory,
            progress: self.progress.clone(),
            ..Budget::default()
        }
    }

    /// Does the work on a pool of threads of the right size.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce(&Budget) -> T + Send) -> Result<T, Error> {
        let budget = self.budget();
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0)).stack_size(stack_bytes());
        let pool = pool.build().map_err(|error| Error::new(format_args!("cannot start threads: {error}")))?;
        Ok(pool.install(|| work(&budget)))
    }
}

/// What the process can grow to before the kernel, or its container, would end it.
fn machine_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let own = sysinfo::get_current_pid().ok()?;
    let nothing = sysinfo::ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[own]), false, nothing);
    // A container's page cache counts as used but can be reclaimed, so only resident memory is taken off.
    let groups = system
        .process(own)
        .and_then(sysinfo::Process::cgroup_limits)
        .into_iter()
        .chain(system.cgroup_limits());
    let container = groups.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = container.chain([system.available_memory()]).filter(|bytes| *bytes > 0).min()?;
    Some(free / 5 * 4)
}
