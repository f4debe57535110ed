//! What a formula can say about one marking.

use super::{Net, PlaceId, Tokens, TransitionId};

/// A weighted sum of places and a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub terms: Vec<(PlaceId, i64)>,
    pub constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    NotNegative(Sum),
    /// One of the transitions is enabled.
    Fireable(Vec<TransitionId>),
    Deadlock,
}

impl Sum {
    pub fn constant(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    pub fn of(places: impl IntoIterator<Item = PlaceId>) -> Self {
        Self { terms: places.into_iter().map(|place| (place, 1)).collect(), constant: 0 }
    }

    /// `self + factor * other`, or `None` if some marking could take it past 64 bits.
    pub fn plus(mut self, factor: i64, other: &Sum) -> Option<Sum> {
        for (place, weight) in &other.terms {
            self.terms.push((*place, weight.checked_mul(factor)?));
        }
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        let weights: i128 = self.terms.iter().map(|(_, weight)| i128::from(*weight).abs()).sum();
        (weights < 1 << 30 && self.constant.unsigned_abs() < 1 << 62).then_some(self)
    }

    pub fn value(&self, marking: &[Tokens]) -> i64 {
        let terms = self.terms.iter().map(|(place, weight)| weight * i64::from(marking[place.index()]));
        self.constant + terms.sum::<i64>()
    }
}

impl Condition {
    /// `left <= right`, or `None` if the numbers are too large.
    pub fn at_most(left: &Sum, right: &Sum) -> Option<Self> {
        right.clone().plus(-1, left).map(Self::NotNegative)
    }

    pub fn marked(place: PlaceId) -> Self {
        Self::NotNegative(Sum { terms: vec![(place, 1)], constant: -1 })
    }

    pub fn holds(&self, net: &Net, marking: &[Tokens]) -> bool {
        match self {
            Self::NotNegative(sum) => sum.value(marking) >= 0,
            Self::Fireable(transitions) => transitions.iter().any(|t| net.is_enabled(*t, marking)),
            Self::Deadlock => net.is_dead(marking),
        }
    }
}
