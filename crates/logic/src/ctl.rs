//! CTL over maximal paths, reduced to three temporal operators.
//!
//! A dead state has no successor: `EX f` is false there, and the path that ends in it counts for `AU`.

use crate::Formula;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ctl<Atom> {
    Bool(bool),
    Atom(Atom),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    ExistsNext(Box<Self>),
    ExistsUntil(Box<Self>, Box<Self>),
    AllUntil(Box<Self>, Box<Self>),
}

impl<Atom> std::ops::Not for Ctl<Atom> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            Self::Bool(value) => Self::Bool(!value),
            other => Self::Not(Box::new(other)),
        }
    }
}

impl<Atom: Clone> Ctl<Atom> {
    /// `None` unless each temporal operator stands directly under a path quantifier.
    pub fn from_formula(formula: &Formula<Atom>) -> Option<Self> {
        let each = |parts: &[Formula<Atom>]| parts.iter().map(Self::from_formula).collect::<Option<_>>();
        Some(match formula {
            Formula::Bool(value) => Self::Bool(*value),
            Formula::Atom(atom) => Self::Atom(atom.clone()),
            Formula::Not(inner) => !Self::from_formula(inner)?,
            Formula::And(parts) => Self::And(each(parts)?),
            Formula::Or(parts) => Self::Or(each(parts)?),
            Formula::All(path) => Self::quantified(true, path)?,
            Formula::Exists(path) => Self::quantified(false, path)?,
            Formula::Next(_)
            | Formula::Finally(_)
            | Formula::Globally(_)
            | Formula::Until(..)
            | Formula::Along(..) => {
                return None;
            }
        })
    }

    fn quantified(all: bool, path: &Formula<Atom>) -> Option<Self> {
        let until = |all, hold, goal| match all {
            true => Self::AllUntil(Box::new(hold), Box::new(goal)),
            false => Self::ExistsUntil(Box::new(hold), Box::new(goal)),
        };
        Some(match path {
            Formula::Next(next) if all => !Self::ExistsNext(Box::new(!Self::from_formula(next)?)),
            Formula::Next(next) => Self::ExistsNext(Box::new(Self::from_formula(next)?)),
            Formula::Finally(goal) => until(all, Self::Bool(true), Self::from_formula(goal)?),
            Formula::Globally(hold) => !until(!all, Self::Bool(true), !Self::from_formula(hold)?),
            Formula::Until(hold, goal) => until(all, Self::from_formula(hold)?, Self::from_formula(goal)?),
            // A negated `X` is left to LTL, since the two logics read it differently at a deadlock.
            Formula::Not(inner) if !matches!(**inner, Formula::Next(_)) => !Self::quantified(!all, inner)?,
            state => Self::from_formula(state)?,
        })
    }
}

impl<Atom> Ctl<Atom> {
    /// `EF goal`.
    pub fn reachable(goal: Self) -> Self {
        Self::ExistsUntil(Box::new(Self::Bool(true)), Box::new(goal))
    }

    /// The operands of the outermost operator.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let (first, second, many): (_, _, &[Self]) = match self {
            Self::Bool(_) | Self::Atom(_) => (None, None, &[]),
            Self::Not(inner) | Self::ExistsNext(inner) => (Some(&**inner), None, &[]),
            Self::ExistsUntil(hold, goal) | Self::AllUntil(hold, goal) => (Some(&**hold), Some(&**goal), &[]),
            Self::And(parts) | Self::Or(parts) => (None, None, parts),
        };
        first.into_iter().chain(second).chain(many)
    }

    /// The same operator on other operands.
    pub fn with_parts(&self, mut change: impl FnMut(&Self) -> Self) -> Self
    where
        Atom: Clone,
    {
        match self {
            Self::Bool(_) | Self::Atom(_) => self.clone(),
            Self::Not(inner) => !change(inner),
            Self::ExistsNext(inner) => Self::ExistsNext(change(inner).into()),
            Self::ExistsUntil(hold, goal) => Self::ExistsUntil(change(hold).into(), change(goal).into()),
            Self::AllUntil(hold, goal) => Self::AllUntil(change(hold).into(), change(goal).into()),
            Self::And(parts) => Self::And(parts.iter().map(change).collect()),
            Self::Or(parts) => Self::Or(parts.iter().map(change).collect()),
        }
    }

    /// Whether one state is enough to decide the formula.
    pub fn is_propositional(&self) -> bool {
        match self {
            Self::Bool(_) | Self::Atom(_) => true,
            Self::Not(inner) => inner.is_propositional(),
            Self::And(parts) | Self::Or(parts) => parts.iter().all(Self::is_propositional),
            Self::ExistsNext(_) | Self::ExistsUntil(..) | Self::AllUntil(..) => false,
        }
    }

    /// The propositional `goal` of a formula `EF goal`.
    pub fn reachability_goal(&self) -> Option<&Self> {
        match self {
            Self::ExistsUntil(hold, goal)
                if matches!(**hold, Self::Bool(true)) && goal.is_propositional() =>
            {
                Some(goal)
            }
            _ => None,
        }
    }

    /// For `EF goal` or its negation: the goal, and the formula's value once that is reached.
    pub fn witnessed_by(&self) -> Option<(&Self, bool)> {
        match self {
            Self::Not(inner) => inner.reachability_goal().map(|goal| (goal, false)),
            _ => self.reachability_goal().map(|goal| (goal, true)),
        }
    }

    /// Evaluates a propositional formula in up to 64 states at once, one for each bit of `wanted`.
    pub fn evaluate(&self, wanted: u64, atom: &mut impl FnMut(&Atom) -> u64) -> u64 {
        if wanted == 0 {
            return 0;
        }
        match self {
            Self::Bool(true) => wanted,
            Self::Bool(false) => 0,
            Self::Atom(inner) => wanted & atom(inner),
            Self::Not(inner) => wanted & !inner.evaluate(wanted, atom),
            Self::And(parts) => parts.iter().fold(wanted, |left, part| part.evaluate(left, atom)),
            Self::Or(parts) => {
                parts.iter().fold(0, |found, part| found | part.evaluate(wanted & !found, atom))
            }
            _ => unreachable!("only propositional formulas are evaluated state by state"),
        }
    }

    pub fn map<Other>(&self, convert: &mut impl FnMut(&Atom) -> Other) -> Ctl<Other> {
        self.substituted(&mut |atom| Ctl::Atom(convert(atom)))
    }

    /// With a formula in the place of each atom.
    pub fn substituted<Other>(&self, convert: &mut impl FnMut(&Atom) -> Ctl<Other>) -> Ctl<Other> {
        let mut boxed = |inner: &Self| Box::new(inner.substituted(convert));
        match self {
            Self::Bool(value) => Ctl::Bool(*value),
            Self::Not(inner) => Ctl::Not(boxed(inner)),
            Self::ExistsNext(inner) => Ctl::ExistsNext(boxed(inner)),
            Self::ExistsUntil(hold, goal) => Ctl::ExistsUntil(boxed(hold), boxed(goal)),
            Self::AllUntil(hold, goal) => Ctl::AllUntil(boxed(hold), boxed(goal)),
            Self::Atom(atom) => convert(atom),
            Self::And(parts) => Ctl::And(parts.iter().map(|part| part.substituted(convert)).collect()),
            Self::Or(parts) => Ctl::Or(parts.iter().map(|part| part.substituted(convert)).collect()),
        }
    }
}
