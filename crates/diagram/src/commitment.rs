//! The life of each commitment: its states, and the actions that move it from one to another.

use colloquy_model::meaning::{Condition, Meaning, Operation};
use indexmap::IndexMap;

use crate::{Graph, Head, Locator, Shape};

const NONE: &str = "not made";
const ASKED: &str = "asked for";
const CONDITIONAL: &str = "conditional";
const OWED: &str = "owed";

/// The acts that bring about a fact or a commitment that the condition speaks of.
fn causes<'m>(meaning: &'m Meaning, condition: &Condition) -> Vec<&'m str> {
    let (operation, id) = match condition {
        Condition::Fact(fluent) => (Operation::Initiate, fluent.id),
        Condition::Commitment(fluent, _) => (Operation::Commit, fluent.id),
        Condition::Not(_) => return Vec::new(),
        _ => return condition.parts().iter().flat_map(|part| causes(meaning, part)).collect(),
    };
    let actions = meaning.actions.iter().filter(|own| {
        own.effects.iter().any(|effect| (effect.operation, effect.fluent.id) == (operation, id))
    });
    actions.map(|action| meaning.acts[action.act].as_str()).collect()
}

/// From a state to a state, with what causes it.
fn moves(meaning: &Meaning, id: usize) -> Vec<(&'static str, &'static str, String)> {
    let (own, mut all) = (&meaning.commitments[id], Vec::new());
    let open = if own.condition.is_some() { &[CONDITIONAL, OWED][..] } else { &[OWED] };
    let acted = meaning
        .actions
        .iter()
        .flat_map(|action| action.effects.iter().map(|effect| (effect, meaning.acts[action.act].as_str())));
    let effects = Vec::from_iter(
        meaning
            .initially
            .iter()
            .map(|effect| (effect, "initially"))
            .chain(acted)
            .filter(|(effect, _)| effect.fluent.id == id),
    );
    let is_asked = effects.iter().any(|(effect, _)| effect.operation == Operation::Precommit);
    for (effect, act) in effects {
        let mut from_open = |to: Option<&'static str>, label: String| {
            all.extend(open.iter().map(|from| (*from, to.unwrap_or(from), label.clone())))
        };
        match effect.operation {
            Operation::Initiate | Operation::Terminate => {}
            Operation::Discharge => from_open(Some("discharged"), act.into()),
            Operation::Cancel => from_open(Some("cancelled"), act.into()),
            Operation::Release => from_open(Some("released"), act.into()),
            Operation::Assign(role) => {
                from_open(None, format!("{act}: owed to {}", meaning.roles[role.index()]))
            }
            Operation::Delegate(role) => {
                from_open(None, format!("{act}: owed by {}", meaning.roles[role.index()]))
            }
            Operation::Precommit => all.push((NONE, ASKED, act.into())),
            Operation::Commit => all.extend(
                [NONE, ASKED]
                    .into_iter()
                    .take(1 + usize::from(is_asked))
                    .map(|from| (from, open[0], act.into())),
            ),
        }
    }
    let by = |text: &str, condition| match causes(meaning, condition).join(", ") {
        none if none.is_empty() => text.to_owned(),
        acts => format!("{text}, by {acts}"),
    };
    all.extend(own.condition.iter().map(|condition| (CONDITIONAL, OWED, by(&own.texts[1], condition))));
    all.extend(open.iter().map(|from| (*from, "discharged", by(&own.texts[0], &own.promise))));
    for (deadline, (from, to)) in own.deadlines.iter().zip([(OWED, "violated"), (CONDITIONAL, "expired")]) {
        all.extend(deadline.map(|time| (from, to, format!("after {}s", time as f64 / 1e9))));
    }
    all
}

impl Graph {
    pub fn of_commitments(meaning: &Meaning, locate: Locator) -> Vec<Self> {
        let graph = |(id, own): (usize, &colloquy_model::meaning::Commitment)| {
            let ([debtor, creditor], [promise, condition]) =
                ([own.debtor, own.creditor].map(|role| &meaning.roles[role.index()]), &own.texts);
            let joint = if own.condition.is_some() { " if " } else { "" };
            let (mut graph, mut states) =
                (Self::new(format!("{debtor} to {creditor}: {promise}{joint}{condition}")), IndexMap::new());
            for (from, to, label) in moves(meaning, id) {
                let [from, to] = [from, to].map(|state| {
                    let shape = if [NONE, ASKED, CONDITIONAL, OWED].contains(&state) {
                        Shape::State
                    } else {
                        Shape::FinalState
                    };
                    *states.entry(state).or_insert_with(|| graph.add(shape, [state]))
                });
                graph.connect(from, to, Head::Arrow, &label);
            }
            let commits = |effect: &colloquy_model::meaning::Effect| {
                (effect.operation, effect.fluent.id) == (Operation::Commit, id)
            };
            let lines = meaning
                .actions
                .iter()
                .find(|action| action.effects.iter().any(commits))
                .and_then(|action| locate(action.span));
            graph.nodes.iter_mut().for_each(|node| node.lines = lines);
            states.get("violated").into_iter().for_each(|state| graph.mark_as_fault(*state));
            graph
        };
        meaning.commitments.iter().enumerate().map(graph).collect()
    }
}
