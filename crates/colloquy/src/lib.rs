//! Loads a model, then checks, analyses, runs, replays or exports it.
//!
//! ```
//! use colloquy::{CheckOptions, LoadOptions, Model, Verdict};
//!
//! let net = "pl ready (1)  tr go ready -> done";
//! let model = Model::from_bytes("once.net", net.as_bytes(), &LoadOptions::default())?;
//! let report = model.check(&CheckOptions::default())?;
//! assert_eq!(report.results[0].verdict, Verdict::Violated);
//! # Ok::<(), colloquy::Error>(())
//! ```

mod conversation;
mod convert;
mod drawing;
mod error;
mod guard;
mod input;
mod lts;
mod model;
mod monitoring;
mod net;
mod options;
mod report;
mod running;
mod source;
#[doc(hidden)]
pub mod workbench;

pub use colloquy_model::event::{Event, EventKind};
pub use colloquy_verify::Progress;
pub use conversation::compat;
pub use convert::{MessageFormat, convert};
pub use drawing::draw_trace;
pub use error::Error;
pub use guard::GuardOptions;
pub use model::Model;
pub use monitoring::{Notice, RuleSummary, Summary};
pub use options::{
    AnalyzeOptions, CheckOptions, DateOrder, DrawOptions, Engine, ExportOptions, Limits, LoadOptions,
    MonitorOptions, PlanOptions, View,
};
pub use report::{
    AgentStatistics, AnalysisReport, Assumption, Change, CheckReport, CheckResult, CompatReport, Conformance,
    Count, Export, Invariant, Listing, Mix, Outcome, Plan, Pump, Replay, ReplayedStep, RunReport, Search,
    StopReason, Structure, Verdict,
};
pub use running::{Nats, RunOptions, Running, System, Timing, devs};
pub use source::format;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct ManualPage;
