//! Runs: the summary of a new one, and the steps of a replayed one.

use colloquy::{AgentStatistics, Model, Outcome, Replay, RunReport};

use super::{counted, say, step};

const MOST_PLACES: usize = 40;

pub fn run(report: &RunReport, is_simulated: bool) -> String {
    let mut text = String::new();
    let outcome = match report.outcome {
        Outcome::Finished => "finished",
        Outcome::Deadlock => "deadlocked",
        Outcome::Error => "went wrong",
        _ => "was stopped",
    };
    let time = match is_simulated {
        true if report.time == 0.0 => String::new(),
        true => format!(" and {}s of virtual time", report.time),
        false => format!(" and {:.3}s", report.time),
    };
    say!(text, "The run {outcome} after {}{time}.", counted(report.firings, "step"));
    let figures = report.agents.iter().take(MOST_PLACES);
    for (agent, AgentStatistics { sent, received, plans, failed_plans, .. }) in figures {
        say!(
            text,
            "  {agent} sent {sent} and took {received}, with {} ({failed_plans} failed)",
            counted(plans, "plan")
        );
    }
    if report.refused > 0 {
        say!(text, "  it refused {} from outside", counted(report.refused, "message"));
    }
    report.notes.iter().chain(&report.waiting).for_each(|note| say!(text, "  {note}"));
    report.last.iter().take(MOST_PLACES).for_each(|(place, held)| say!(text, "  {place}: {held}"));
    if report.last.len() > MOST_PLACES {
        say!(text, "  ... {} more in --json", report.last.len() - MOST_PLACES);
    }
    text
}

fn marking<'a>(places: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let entries: Vec<String> = places.map(|(place, tokens)| format!("{place}: {tokens}")).collect();
    if entries.is_empty() { "no tokens".into() } else { entries.join(", ") }
}

pub fn replay(replay: &Replay, model: &Model) -> String {
    let mut text = String::new();
    say!(text, "start  {}", marking(replay.initial.iter()));
    for (index, replayed) in replay.steps.iter().enumerate() {
        if replay.loop_from == Some(index) {
            say!(text, "then, for ever:");
        }
        say!(text, "{:>5}. {}", index + 1, step(&replayed.event, model));
        for change in &replayed.changes {
            say!(text, "         {}: {} -> {}", change.place, change.before, change.after);
        }
    }
    say!(text, "end    {}", marking(replay.last.iter()));
    replay.error.iter().for_each(|error| say!(text, "The run goes wrong. {error}"));
    if replay.dead {
        say!(text, "Nothing can fire there.");
    }
    replay.refusal.iter().for_each(|refusal| say!(text, "The trace is not a run of this model. {refusal}"));
    text
}
