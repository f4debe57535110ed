//! LTL, kept as the negation normal form of what a counterexample must satisfy.

use indexmap::IndexSet;

use crate::{Ctl, Formula};

/// The automaton keeps its sets in machine words.
const MAX_CONDITIONS: usize = 64;
const MAX_TEMPORAL: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Bool(bool),
    /// A condition's index, and the value that it must have.
    Literal(usize, bool),
    And(Vec<usize>),
    Or(Vec<usize>),
    Next(usize),
    Until(usize, usize),
    Release(usize, usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ltl<Atom> {
    /// The largest propositional parts. Bit `i` of a valuation is the value of condition `i`.
    pub conditions: Vec<Ctl<Atom>>,
    /// Operands come before their operators, and equal subformulas are one node.
    pub(crate) nodes: IndexSet<Node>,
    pub(crate) negation: usize,
}

impl<Atom: Clone + PartialEq> Ltl<Atom> {
    pub fn from_formula(formula: &Formula<Atom>) -> Result<Self, &'static str> {
        let mut ltl = Self { conditions: Vec::new(), nodes: IndexSet::new(), negation: 0 };
        ltl.negation = ltl.add(formula, false).ok_or(
            "this formula is neither CTL nor LTL: put `A` or `E` before every temporal operator, or before none",
        )?;
        let temporal = ltl
            .nodes
            .iter()
            .filter(|node| matches!(node, Node::Next(_) | Node::Until(..) | Node::Release(..)));
        if temporal.count() > MAX_TEMPORAL || ltl.conditions.len() > MAX_CONDITIONS {
            return Err("an LTL formula may have at most 120 temporal operators and 64 different conditions");
        }
        Ok(ltl)
    }

    /// Adds the formula, or with `positive` false its negation.
    fn add(&mut self, formula: &Formula<Atom>, positive: bool) -> Option<usize> {
        let node = match (formula, Ctl::from_formula(formula).filter(Ctl::is_propositional)) {
            (Formula::Not(inner), _) => return self.add(inner, !positive),
            (Formula::Bool(value), _) => Node::Bool(*value == positive),
            (_, Some(condition)) => {
                let index = self
                    .conditions
                    .iter()
                    .position(|known| *known == condition)
                    .unwrap_or(self.conditions.len());
                self.conditions.extend((index == self.conditions.len()).then_some(condition));
                Node::Literal(index, positive)
            }
            (Formula::And(parts) | Formula::Or(parts), _) => {
                let parts = parts.iter().map(|part| self.add(part, positive)).collect::<Option<_>>()?;
                if matches!(formula, Formula::And(_)) == positive {
                    Node::And(parts)
                } else {
                    Node::Or(parts)
                }
            }
            (Formula::Next(next), _) => Node::Next(self.add(next, positive)?),
            (Formula::Finally(goal), _) => self.until(&Formula::Bool(true), goal, positive, positive)?,
            (Formula::Globally(hold), _) => self.until(&Formula::Bool(false), hold, positive, !positive)?,
            (Formula::Until(hold, goal), _) => self.until(hold, goal, positive, positive)?,
            _ => return None,
        };
        Some(self.nodes.insert_full(node).0)
    }

    fn until(
        &mut self,
        left: &Formula<Atom>,
        right: &Formula<Atom>,
        positive: bool,
        strong: bool,
    ) -> Option<Node> {
        let (left, right) = (self.add(left, positive)?, self.add(right, positive)?);
        Some(if strong { Node::Until(left, right) } else { Node::Release(left, right) })
    }
}

impl<Atom> Ltl<Atom> {
    /// Whether it can tell a step that changes none of its conditions from no step.
    pub fn has_next(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Next(_)))
    }

    pub fn map<Other>(&self, convert: &mut impl FnMut(&Atom) -> Other) -> Ltl<Other> {
        let conditions = self.conditions.iter().map(|condition| condition.map(convert)).collect();
        Ltl { conditions, nodes: self.nodes.clone(), negation: self.negation }
    }
}
