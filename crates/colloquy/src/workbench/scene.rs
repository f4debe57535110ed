//! What holds at one point of a run.

use colloquy_logic::{Ctl, Question};
use indexmap::IndexMap;
use serde::Serialize;

/// A scene shows no more agents, waits or places than this.
pub const MOST_SHOWN: usize = 300;

#[derive(Default, Serialize)]
pub struct Scene {
    /// What each place, variable and channel holds.
    pub state: IndexMap<String, String>,
    /// For a net, the tokens on each marked place and the enabled transitions, by their names.
    pub tokens: IndexMap<String, u32>,
    pub enabled: Vec<String>,
    /// For each agent, lists such as its beliefs, by their headings.
    pub agents: IndexMap<String, IndexMap<&'static str, Vec<String>>>,
    pub waits: Vec<Wait>,
    pub properties: Vec<Status>,
    /// Why the trace could not be followed this far.
    pub refusal: Option<String>,
}

#[derive(Serialize)]
pub struct Wait {
    pub who: String,
    pub whom: Vec<String>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Fine,
    Violated,
    Reached,
    NotYet,
    /// One state cannot tell.
    Open,
}

#[derive(Serialize)]
pub struct Status {
    pub name: String,
    pub standing: Standing,
    pub details: Vec<String>,
}

impl Status {
    /// It is violated if there is something to say.
    pub fn unless(name: &str, faults: impl IntoIterator<Item = String>) -> Self {
        let details = Vec::from_iter(faults.into_iter().take(MOST_SHOWN));
        Self {
            name: name.into(),
            standing: if details.is_empty() { Standing::Fine } else { Standing::Violated },
            details,
        }
    }

    /// `judge` gives an atom's value here, and its text if it has one.
    pub fn of_question<Atom: Clone, Quantity>(
        name: &str,
        question: &Question<Atom, Quantity>,
        judge: impl Fn(&Atom) -> (bool, Option<String>),
        measure: impl FnOnce(&Quantity) -> String,
    ) -> Self {
        let mut details = indexmap::IndexSet::new();
        let value = |atom: &Atom| {
            let (holds, text) = judge(atom);
            details.extend(text.map(|text| format!("{text}: {holds}")));
            holds
        };
        let holds = |goal: &Ctl<bool>| goal.evaluate(1, &mut |holds| u64::from(*holds)) == 1;
        let standing =
            match &question.map(value, measure) {
                Question::Bound(value) => (details.insert(format!("here {value}")), Standing::Open).1,
                Question::Ctl(Ctl::Not(inner)) if let Some(goal) = inner.reachability_goal() => {
                    if holds(goal) { Standing::Violated } else { Standing::Fine }
                }
                Question::Ctl(formula) if let Some(goal) = formula.reachability_goal() => {
                    if holds(goal) {
                        Standing::Reached
                    } else {
                        Standing::NotYet
                    }
                }
                _ => Standing::Open,
            };
        Self { name: name.into(), standing, details: details.into_iter().take(12).collect() }
    }
}
