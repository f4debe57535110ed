//! Reports as text for people.

mod analysis;
mod check;
mod monitor;
mod protocol;
mod replay;

use colloquy::{Event, EventKind, Model, Pump, Search};

pub use analysis::analysis;
pub use check::check;
pub use monitor::{notice, plan, summary, totals};
pub use protocol::compat;
pub use replay::{replay, run};

/// Adds a line to a report.
macro_rules! say {
    ($text:expr, $($format:tt)*) => {{
        $text.push_str(&format!($($format)*));
        $text.push('\n');
    }};
}
use say;

fn counted(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

fn step(event: &Event, model: &Model) -> String {
    if let (Some(from), Some(to)) = (&event.from, &event.to) {
        let (label, source) = (event.label(), event.source.as_deref().unwrap_or_default());
        return match event.kind {
            EventKind::Receive => format!("{to} takes {label} from {from}  ({source})"),
            EventKind::Loss => format!("{label} is lost"),
            _ => format!("{from} -> {to}: {label}  ({source})"),
        };
    }
    if let Some(agent) = event.agent.as_ref().filter(|_| event.kind == EventKind::Crash) {
        return format!("{agent} crashes");
    }
    let name = event.transition.as_deref().unwrap_or_default();
    let mut text = model.label(name).map_or_else(|| name.to_owned(), |label| format!("{name} ({label})"));
    if event.kind == EventKind::Timeout {
        text = "time is up".into();
    }
    if let Some(object) = &event.object {
        text = format!("{object}: {text}");
    }
    let value = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let binding: Vec<String> =
        event.binding.iter().flatten().map(|(name, bound)| format!("{name} = {}", value(bound))).collect();
    if event.agent.is_some() || !event.changes.is_empty() {
        // An agent's bindings are mostly those of its planner.
        event.changes.iter().for_each(|change| text += &format!("; {change}"));
    } else if !binding.is_empty() {
        text += &format!(" with {}", binding.join(", "));
    }
    let time = event.time.filter(|time| *time > 0.0).map(|time| format!("at {time}s"));
    let remarks: Vec<String> = event.source.iter().cloned().chain(time).collect();
    if remarks.is_empty() { text } else { format!("{text}  ({})", remarks.join(", ")) }
}

/// `is_total` if it sums up the searches of a system, its protocols, or several channel models.
fn coverage(search: &Search, is_total: bool) -> String {
    let states =
        counted(&search.states, "state") + if is_total { " in all the searches together" } else { "" };
    match search.depth.checked_sub(1).filter(|steps| *steps > 0) {
        _ if search.complete && is_total => format!("Searched each state space whole: {states}."),
        _ if search.complete => format!("Searched the whole state space: {states}."),
        Some(depth) => {
            format!("Found {states}, and examined all within {} of the start.", counted(depth, "step"))
        }
        None if !matches!(&*search.states.to_string(), "0" | "1") => format!("Found {states}."),
        None => "The search did not get past the initial state.".into(),
    }
}

fn unboundedness(pump: &Pump) -> String {
    let start = if pump.prefix.is_empty() {
        "from the start".into()
    } else {
        format!("after {}", pump.prefix.join(", "))
    };
    format!(
        "The net is unbounded: {start}, repeating {} adds tokens to {}.",
        pump.cycle.join(", "),
        pump.places.join(", ")
    )
}
