//! A net as guards and gains, for the techniques that reason about its arcs. A net with reset arcs has no such form.

use colloquy_logic::Ctl;
use colloquy_model::pt::{Condition, Net, PlaceId, Sum, Tokens, TransitionId};

/// A formula about one marking.
pub type Goal = Ctl<Condition>;

/// A step needs from `least` to `most` tokens on the place. Its gain never takes it below none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Touch {
    pub place: usize,
    pub least: Tokens,
    pub most: Tokens,
    pub gain: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Lean {
    pub initial: Vec<Tokens>,
    /// For each transition, its places in ascending order.
    pub steps: Vec<Vec<Touch>>,
    /// For each place, the steps that touch it.
    pub neighbours: Vec<Vec<(usize, Touch)>>,
}

impl Touch {
    pub fn allows(&self, tokens: Tokens) -> bool {
        (self.least..=self.most).contains(&tokens)
    }

    pub fn only_value(&self) -> Option<Tokens> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn is_capped(&self) -> bool {
        self.most < Tokens::MAX
    }

    pub fn is_guard(&self) -> bool {
        self.least > 0 || self.is_capped()
    }
}

pub fn at_least(terms: Vec<(PlaceId, i64)>, least: i64) -> Goal {
    Ctl::Atom(Condition::NotNegative(Sum { terms, constant: -least }))
}

impl Lean {
    pub fn new(initial: Vec<Tokens>, steps: Vec<Vec<Touch>>) -> Self {
        let mut neighbours = vec![Vec::new(); initial.len()];
        for (step, touches) in steps.iter().enumerate() {
            touches.iter().for_each(|touch| neighbours[touch.place].push((step, *touch)));
        }
        Self { initial, steps, neighbours }
    }

    pub fn of(net: &Net) -> Option<Self> {
        let touch = |link: &colloquy_model::pt::Link| {
            let by_capacity = net[link.place]
                .capacity
                .filter(|_| link.gain() > 0)
                .map(|most| i64::from(most) - link.gain());
            let most = by_capacity.into_iter().chain(link.inhibit.map(|limit| i64::from(limit) - 1)).min();
            let (least, most) = most
                .map_or(Ok(Tokens::MAX), Tokens::try_from)
                .map_or((link.needs().max(1), 0), |most| (link.needs(), most));
            (!link.reset).then_some(Touch { place: link.place.index(), least, most, gain: link.gain() })
        };
        let steps = net
            .transitions
            .iter()
            .map(|own| own.links().iter().map(touch).collect())
            .collect::<Option<_>>()?;
        Some(Self::new(net.initial_marking(), steps))
    }

    pub fn is_enabled(&self, step: usize, marking: &[Tokens]) -> bool {
        self.steps[step].iter().all(|touch| touch.allows(marking[touch.place]))
    }

    pub fn enabled<'a>(&'a self, marking: &'a [Tokens]) -> impl Iterator<Item = usize> + 'a {
        (0..self.steps.len()).filter(|step| self.is_enabled(*step, marking))
    }

    /// `None`, with the marking spoilt, if a place overflows. With `sign` -1 it takes the step back.
    pub fn fire(&self, step: usize, sign: i64, marking: &mut [Tokens]) -> Option<()> {
        for touch in &self.steps[step] {
            marking[touch.place] = (i64::from(marking[touch.place]) + sign * touch.gain).try_into().ok()?;
        }
        Some(())
    }

    pub fn holds(&self, goal: &Goal, marking: &[Tokens]) -> bool {
        goal.evaluate(1, &mut |atom| {
            u64::from(match atom {
                Condition::NotNegative(sum) => sum.value(marking) >= 0,
                Condition::Fireable(steps) => steps.iter().any(|step| self.is_enabled(step.index(), marking)),
                Condition::Deadlock => self.enabled(marking).next().is_none(),
            })
        }) == 1
    }

    /// A guess at how many tokens must move for the goal to have the wanted value. It is 0 only if it has.
    pub fn distance(&self, goal: &Goal, wanted: bool, marking: &[Tokens]) -> u64 {
        let missing = |step: usize| {
            let gap = |own: &Touch| {
                own.least.saturating_sub(marking[own.place]).max(marking[own.place].saturating_sub(own.most))
            };
            self.steps[step].iter().map(|touch| u64::from(gap(touch))).sum::<u64>()
        };
        let of_steps = |steps: &mut dyn Iterator<Item = usize>, wanted| match wanted {
            true => steps.map(missing).min().unwrap_or(1),
            false => steps.filter(|step| self.is_enabled(*step, marking)).count() as u64,
        };
        let parts = goal.parts().map(|part| self.distance(part, wanted, marking));
        match goal {
            Ctl::Bool(value) => u64::from(*value != wanted),
            Ctl::Not(inner) => self.distance(inner, !wanted, marking),
            Ctl::Atom(Condition::NotNegative(sum)) => {
                if wanted { -sum.value(marking) } else { sum.value(marking) + 1 }.max(0) as u64
            }
            Ctl::Atom(Condition::Fireable(steps)) => {
                of_steps(&mut steps.iter().map(|step| step.index()), wanted)
            }
            Ctl::Atom(Condition::Deadlock) => of_steps(&mut (0..self.steps.len()), !wanted),
            _ if matches!(goal, Ctl::And(_)) == wanted => parts.fold(0, u64::saturating_add),
            _ => parts.min().unwrap_or(1),
        }
    }

    /// The same goal, in terms of places alone.
    pub fn over_places(&self, goal: &Goal) -> Goal {
        let guards = |step: TransitionId| {
            let bounds = |own: &Touch| {
                let lower =
                    (own.least > 0).then(|| at_least(vec![(PlaceId::new(own.place), 1)], own.least.into()));
                lower.into_iter().chain(
                    own.is_capped()
                        .then(|| at_least(vec![(PlaceId::new(own.place), -1)], -i64::from(own.most))),
                )
            };
            Ctl::And(self.steps[step.index()].iter().flat_map(bounds).collect())
        };
        match goal {
            Ctl::Atom(Condition::Fireable(steps)) => Ctl::Or(steps.iter().copied().map(guards).collect()),
            Ctl::Atom(Condition::Deadlock) => {
                !Ctl::Or((0..self.steps.len()).map(TransitionId::new).map(guards).collect())
            }
            _ => goal.with_parts(|part| self.over_places(part)),
        }
    }
}
