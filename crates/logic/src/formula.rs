//! Formulas as they are written, before they are known to be CTL or LTL.

use crate::{Ctl, Ltl};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula<Atom> {
    Bool(bool),
    Atom(Atom),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    Next(Box<Self>),
    Finally(Box<Self>),
    Globally(Box<Self>),
    Until(Box<Self>, Box<Self>),
    /// DLTL's until: the goal holds after a word of the program, and the first formula on the way.
    Along(Box<Self>, crate::Program, Box<Self>),
    /// On every path.
    All(Box<Self>),
    /// On some path.
    Exists(Box<Self>),
}

/// What `check` can be asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question<Atom, Quantity> {
    Ctl(Ctl<Atom>),
    /// On every fair run.
    Ltl(Ltl<Atom>),
    /// The greatest value in any reachable state.
    Bound(Quantity),
}

impl<Atom> std::ops::Not for Formula<Atom> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }
}

impl<Atom> Formula<Atom> {
    pub fn until(self, goal: Self) -> Self {
        Self::Until(Box::new(self), Box::new(goal))
    }

    /// INA's `B`: `later` does not come to hold unless `self` has held strictly earlier.
    pub fn before(self, later: Self) -> Self {
        !(!self).until(later)
    }

    pub fn implies(self, consequence: Self) -> Self {
        Self::Or(vec![!self, consequence])
    }
}

impl<Atom: Clone> Formula<Atom> {
    /// Applies an operator as the language spells it.
    ///
    /// # Panics
    /// If there is no such operator, or it has too few operands.
    pub fn apply(operator: &str, mut operands: Vec<Self>) -> Self {
        match operator {
            "&&" => return Self::And(operands),
            "||" => return Self::Or(operands),
            _ => {}
        }
        let last = operands.pop().expect("an operator has an operand");
        match (operator, operands.pop()) {
            ("->", Some(premise)) => Self::And([operands, vec![premise]].concat()).implies(last),
            ("U", Some(first)) => first.until(last),
            ("B", Some(first)) => first.before(last),
            ("R", Some(first)) => !(!first).until(!last),
            ("W", Some(first)) => !(!last.clone()).until(Self::And(vec![!first, !last])),
            (prefixes, _) => prefixes.chars().rev().fold(last, |inner, letter| match letter {
                '!' => !inner,
                'A' => Self::All(inner.into()),
                'E' => Self::Exists(inner.into()),
                'X' => Self::Next(inner.into()),
                'F' => Self::Finally(inner.into()),
                'G' => Self::Globally(inner.into()),
                _ => panic!("`{operator}` is not an operator"),
            }),
        }
    }
}

impl<Atom: Clone + PartialEq, Quantity> Question<Atom, Quantity> {
    /// CTL if the formula is that, and otherwise LTL.
    pub fn of(formula: &Formula<Atom>) -> Result<Self, &'static str> {
        Ctl::from_formula(formula).map_or_else(|| Self::linear(formula), |formula| Ok(Self::Ctl(formula)))
    }

    /// Reads a formula as LTL, with or without an `A` in front.
    pub fn linear(formula: &Formula<Atom>) -> Result<Self, &'static str> {
        let path = if let Formula::All(path) = formula { path } else { formula };
        // An invariant fails on a finite run, and every finite run begins a fair one.
        if let Formula::Globally(inner) = path
            && let Some(invariant) = Ctl::from_formula(inner).filter(Ctl::is_propositional)
        {
            return Ok(Self::Ctl(!Ctl::reachable(!invariant)));
        }
        Ltl::from_formula(path).map(Self::Ltl)
    }
}

impl<Atom, Quantity> Question<Atom, Quantity> {
    /// What it measures, or else what its atoms do.
    pub fn leaves(&self, of_atom: impl Fn(&Atom) -> Option<Quantity>) -> Vec<Quantity>
    where
        Quantity: Clone,
    {
        let mut found = Vec::new();
        if let Question::Bound(quantity) = self.map(|atom| found.extend(of_atom(atom)), Clone::clone) {
            found.push(quantity);
        }
        found
    }

    pub fn map<A, Q>(
        &self,
        mut atom: impl FnMut(&Atom) -> A,
        quantity: impl FnOnce(&Quantity) -> Q,
    ) -> Question<A, Q> {
        match self {
            Self::Ctl(formula) => Question::Ctl(formula.map(&mut atom)),
            Self::Ltl(formula) => Question::Ltl(formula.map(&mut atom)),
            Self::Bound(measured) => Question::Bound(quantity(measured)),
        }
    }
}

/// What is claimed of a formula about a protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Of the protocol's runs.
    Holds,
    /// Of every endless sequence of its actions that obeys its laws, whatever the facts.
    Valid,
    /// Of some such sequence.
    Satisfiable,
}
