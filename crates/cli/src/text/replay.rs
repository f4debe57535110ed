//! A replayed trace, with what each step changed.

use colloquy::{Model, Replay};

use super::{say, step};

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
    if replay.dead {
        say!(text, "Nothing can fire there.");
    }
    replay.refusal.iter().for_each(|refusal| say!(text, "The trace is not a run of this model. {refusal}"));
    text
}
