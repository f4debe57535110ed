//! What bears on each act, so that a message need not visit every rule.

use super::{Calc, Direction, Expectation, Meaning, Operator, Rule};

#[derive(Clone, Debug, Default)]
pub struct Bearing {
    pub actions: Vec<usize>,
    /// Those that have a pattern for it.
    pub rules: Vec<usize>,
    /// Those of them that a message can break, or not suit, as it comes.
    pub vetoes: Vec<usize>,
}

/// Whether it gives a truth value, whatever the kinds of its variables are.
fn suits_anything(condition: &Calc) -> bool {
    match condition {
        Calc::Not(inner) => suits_anything(inner),
        Calc::Apply(Operator::And | Operator::Or, sides) => sides.iter().all(suits_anything),
        Calc::Apply(Operator::Equal, sides) => {
            sides.iter().all(|side| matches!(side, Calc::Constant(_) | Calc::Variable(_)))
        }
        _ => false,
    }
}

/// Whether only the end of a conversation can tell that it is broken.
fn is_patient(rule: &Rule) -> bool {
    let can_wait = |own: &Expectation| {
        own.direction == Direction::Later
            && !own.is_negative
            && own.within.is_none()
            && own.deadlines.is_empty()
    };
    !rule.head.is_empty() && rule.head.iter().all(can_wait) && rule.guards().all(suits_anything)
}

impl Bearing {
    pub fn on(meaning: &Meaning, act: usize) -> Self {
        let actions = (0..meaning.actions.len()).filter(|at| meaning.actions[*at].act == act).collect();
        let mentions = |at: &usize| meaning.rules[*at].patterns().any(|own| own.act == act);
        let rules = Vec::from_iter((0..meaning.rules.len()).filter(mentions));
        let vetoes = rules.iter().copied().filter(|at| !is_patient(&meaning.rules[*at])).collect();
        Self { actions, rules, vetoes }
    }
}
