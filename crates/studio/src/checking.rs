//! A check that runs while the page goes on.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use colloquy::workbench::Draft;
use colloquy::{CheckOptions, CheckReport, CheckResult, Error, Progress};
use serde_json::{Value as Json, json};

pub struct Check {
    pub draft: Arc<Draft>,
    pub formulas: Vec<String>,
    /// Of the files.
    pub version: u64,
    pub progress: Arc<Progress>,
    started: Instant,
    pub outcome: OnceLock<Result<CheckReport, String>>,
}

/// The verdicts, without their traces.
pub fn verdicts(report: &CheckReport) -> Json {
    let result = |own: &CheckResult| {
        json!({
            "name": own.name, "protocol": own.protocol, "channels": own.channels, "verdict": own.verdict,
            "is_failure": own.is_failure(), "expected_to_fail": own.expected_to_fail, "value": own.value,
            "reason": own.reason.map(|reason| reason.to_string()), "technique": own.technique, "notes": own.notes,
            "assumes": Vec::from_iter(own.assumes.iter().map(|assumption| &assumption.text)),
            "steps": own.trace.as_ref().map(Vec::len),
        })
    };
    json!({"results": Vec::from_iter(report.results.iter().map(result)), "search": report.search, "warnings": report.warnings})
}

impl Check {
    /// `reading` is how the draft's files were last read.
    pub fn start(
        draft: Arc<Draft>,
        version: u64,
        formulas: Vec<String>,
        reading: Result<(), Error>,
    ) -> Arc<Self> {
        let mut options = CheckOptions::default();
        options.formulas = formulas.clone();
        let check = Arc::new(Self {
            draft,
            formulas,
            version,
            progress: options.limits.progress.clone(),
            started: Instant::now(),
            outcome: OnceLock::new(),
        });
        let own = check.clone();
        std::thread::spawn(move || {
            let work = || reading.and(own.draft.model.as_ref().map_err(Clone::clone))?.check(&options);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            own.outcome.get_or_init(|| {
                outcome.map_or(Err("the check has met a bug in Colloquy".into()), |own| {
                    own.map_err(|error| error.to_string())
                })
            });
        });
        check
    }

    pub fn state(&self) -> Json {
        let seconds = self.started.elapsed().as_secs_f64();
        let mut state = match self.outcome.get() {
            None => {
                json!({"progress": {"states": self.progress.states(), "bytes": self.progress.memory(), "seconds": seconds}})
            }
            Some(Ok(report)) => verdicts(report),
            Some(Err(error)) => json!({"error": error}),
        };
        (state["version"], state["formulas"]) = (json!(self.version), json!(self.formulas));
        state
    }
}
