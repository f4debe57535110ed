//! Trace files: one event a line, as JSON.
//!
//! The first event carries the format's `version` (1 if absent), and the first event of a cycle has
//! `"loop": true`. A trace with no steps is its version alone. Fields that are not known are left alone.

use colloquy_model::event::{Event, Trace};
use serde_json::Value;

use crate::{Result, decode, fail, not_json};

pub(crate) const VERSION: u64 = 1;

/// The whole text of a trace that has no events.
pub fn no_steps() -> String {
    format!("{}\n", serde_json::json!({"version": VERSION}))
}

/// The events, each with its line.
pub fn read(bytes: &[u8]) -> Result<Trace<(usize, Event)>> {
    let text = decode(bytes)?;
    if text.trim().is_empty() { fail(1, "the trace is empty") } else { events(&text) }
}

/// The same, of a file that a run is writing.
pub fn read_so_far(bytes: &[u8]) -> Result<Trace<(usize, Event)>> {
    events(&decode(bytes)?)
}

fn events(text: &str) -> Result<Trace<(usize, Event)>> {
    let mut trace = Trace::finite(Vec::new());
    for (text, line) in text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty()) {
        let fields = match serde_json::from_str(text) {
            Ok(Value::Object(fields)) if !fields.contains_key("results") => fields,
            Ok(_) => return fail(line, "expected one event on each line, as `check --trace` writes them"),
            Err(error) => return fail(line, not_json(text.as_bytes(), error.column())),
        };
        if let Some(version) = fields.get("version").filter(|version| **version != VERSION) {
            return fail(
                line,
                format!("the trace has version {version}; this release reads version {VERSION}"),
            );
        }
        if fields.len() == 1 && fields.contains_key("version") {
            continue;
        }
        if fields.get("loop") == Some(&Value::Bool(true)) {
            trace.loop_from = Some(trace.steps.len());
        }
        match serde_json::from_value(Value::Object(fields)) {
            Ok(event) => trace.steps.push((line, event)),
            Err(error) => return fail(line, format!("not an event: {error}")),
        }
    }
    Ok(trace)
}

/// The line for the event at `index`, without its line break.
pub fn line(event: &Event, index: usize, loop_from: Option<usize>) -> String {
    let mut fields = serde_json::json!(event);
    if index == 0 {
        fields["version"] = VERSION.into();
    }
    if loop_from == Some(index) {
        fields["loop"] = true.into();
    }
    fields.to_string()
}
