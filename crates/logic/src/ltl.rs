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

impl<Atom: Clone> Ltl<Atom> {
    /// With other conditions, of which the constant ones are worked out. `initially` has their first values.
    pub fn simplified(&self, conditions: Vec<Ctl<Atom>>, initially: &[bool]) -> Self {
        let (mut nodes, mut new) =
            (IndexSet::from([Node::Bool(false), Node::Bool(true)]), Vec::<usize>::new());
        let junction = |nodes: &mut IndexSet<Node>, is_and: bool, mut parts: Vec<usize>| {
            parts.retain(|part| *part != usize::from(is_and));
            match parts[..] {
                _ if parts.contains(&usize::from(!is_and)) => usize::from(!is_and),
                [] => usize::from(is_and),
                [only] => only,
                _ => nodes.insert_full(if is_and { Node::And(parts) } else { Node::Or(parts) }).0,
            }
        };
        // Each node as it is anywhere, and as it is at the start of a run.
        let mut first = Vec::<usize>::new();
        for node in &self.nodes {
            let each = |parts: &[usize], own: &[usize]| parts.iter().map(|part| own[*part]).collect();
            let anywhere = match *node {
                Node::Bool(value) => usize::from(value),
                Node::Literal(at, wanted) if let Ctl::Bool(value) = conditions[at] => {
                    usize::from(value == wanted)
                }
                Node::Literal(..) => nodes.insert_full(node.clone()).0,
                Node::And(ref parts) | Node::Or(ref parts) => {
                    junction(&mut nodes, matches!(node, Node::And(_)), each(parts, &new))
                }
                Node::Next(goal) | Node::Until(_, goal) | Node::Release(_, goal) if new[goal] < 2 => {
                    new[goal]
                }
                Node::Until(hold, goal) if new[hold] == 0 => new[goal],
                Node::Release(release, hold) if new[release] == 1 => new[hold],
                Node::Next(next) => nodes.insert_full(Node::Next(new[next])).0,
                Node::Until(hold, goal) => nodes.insert_full(Node::Until(new[hold], new[goal])).0,
                Node::Release(release, hold) => nodes.insert_full(Node::Release(new[release], new[hold])).0,
            };
            first.push(match *node {
                Node::Literal(at, wanted) => usize::from(initially[at] == wanted),
                Node::And(ref parts) | Node::Or(ref parts) => {
                    junction(&mut nodes, matches!(node, Node::And(_)), each(parts, &first))
                }
                Node::Until(hold, goal) if first[goal] == 1 || first[hold] == 0 => first[goal],
                Node::Release(release, hold) if first[hold] == 0 || first[release] == 1 => first[hold],
                _ => anywhere,
            });
            new.push(anywhere);
        }
        let (mut own, mut is_used) =
            (Self { conditions, negation: first[self.negation], nodes }, vec![false; initially.len()]);
        let mut reached = IndexSet::from([own.negation]);
        for next in 0.. {
            match reached.get_index(next).map(|at| &own.nodes[*at]) {
                None => break,
                Some(Node::Literal(at, _)) => is_used[*at] = true,
                Some(Node::And(parts) | Node::Or(parts)) => reached.extend(parts),
                Some(Node::Until(left, right) | Node::Release(left, right)) => reached.extend([left, right]),
                Some(Node::Next(inner)) => _ = reached.insert(*inner),
                Some(Node::Bool(_)) => {}
            }
        }
        own.conditions
            .iter_mut()
            .zip(is_used)
            .filter(|(_, is_used)| !is_used)
            .for_each(|(unused, _)| *unused = Ctl::Bool(false));
        own
    }
}

impl<Atom> Ltl<Atom> {
    /// Whether it is plainly true of every run.
    pub fn is_valid(&self) -> bool {
        self.nodes[self.negation] == Node::Bool(false)
    }
    /// Whether it can tell a step that changes none of its conditions from no step.
    pub fn has_next(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Next(_)))
    }

    pub fn map<Other>(&self, convert: &mut impl FnMut(&Atom) -> Other) -> Ltl<Other> {
        self.substituted(&mut |atom| Ctl::Atom(convert(atom)))
    }

    /// With a propositional formula in the place of each atom.
    pub fn substituted<Other>(&self, convert: &mut impl FnMut(&Atom) -> Ctl<Other>) -> Ltl<Other> {
        let conditions = self.conditions.iter().map(|condition| condition.substituted(convert)).collect();
        Ltl { conditions, nodes: self.nodes.clone(), negation: self.negation }
    }
}
