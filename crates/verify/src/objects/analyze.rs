//! `analyze` for a high-level model, by enumeration or by decision diagrams, whichever ends first.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use colloquy_model::kernel::{PlaceId, TransitionId};
use num_bigint::BigUint;

use super::check::{Setup, outgrows};
use super::registry::Growth;
use super::sets::Sets;
use super::share::Share;
use super::system::{ObjectSystem, Quantity};
use crate::explicit::Survey;
use crate::portfolio::{Engine, is_final};
use crate::{Bound, Budget, Census, Limit};

const HEAD_START: Duration = Duration::from_millis(300);
const PARTS: u32 = 4;

#[derive(Default)]
pub struct Analysis {
    pub census: Census,
    /// For each place asked for, and then for all together.
    pub bounds: Vec<Option<Bound>>,
    /// The states, the arcs and the dead states, if decision diagrams have counted them.
    pub sizes: Option<[BigUint; 3]>,
    pub growth: Option<Growth>,
    pub reached_bound: bool,
}

impl Analysis {
    fn of(system: &ObjectSystem, census: Census, bounds: Vec<Option<Bound>>) -> Self {
        Self {
            census,
            bounds,
            sizes: None,
            growth: system.registry().growth(),
            reached_bound: system.reached_bound.load(Relaxed),
        }
    }
}

fn enumerate(
    setup: Setup,
    transitions: &[TransitionId],
    places: Option<&[PlaceId]>,
    budget: &Budget,
    mut is_needless: impl FnMut() -> bool,
) -> Analysis {
    let mut system = ObjectSystem::new(setup.model, setup.initial, setup.channel_bound, budget);
    system.reported = transitions.iter().copied().collect();
    let each = places.into_iter().flatten().map(|place| Quantity::Tokens(*place));
    let quantities: Vec<_> = each.chain(places.map(|_| Quantity::AllTokens)).collect();
    let mut bounds = vec![None; quantities.len()];
    let census = match Survey::new(&system, quantities, places.is_none(), budget) {
        Ok(mut survey) => {
            if outgrows(&system, |states| survey.run_until(*states) && !is_needless()) {
                survey.stop(Limit::Unbounded);
            }
            for (index, bound) in bounds.iter_mut().enumerate() {
                *bound =
                    survey.maximum(index).filter(|(_, exact)| *exact).map(|(most, _)| Bound::Finite(most));
            }
            survey.census()
        }
        Err(limit) => Census { limit: Some(limit), ..Census::default() },
    };
    Analysis::of(&system, census, bounds)
}

/// `transitions` are those that the system can ever have. Without `places`, only counts. Nothing is reduced.
pub fn analyze(
    setup: Setup,
    transitions: &[TransitionId],
    places: Option<&[PlaceId]>,
    budget: &Budget,
) -> Analysis {
    let engine = setup.engine.within(budget);
    let mut sets = Sets::new(setup.model, setup.initial, setup.channel_bound, Vec::new(), budget);
    let (mut found, survey) = (Err(Limit::Time), |sets: &mut Sets, budget: &Budget| {
        sets.with_all(budget, |mut whole| whole.survey(transitions, places))
    });
    let is_open = |found: &Result<super::sets::Survey, Limit>| {
        found.as_ref().map_or_else(
            |limit| !is_final(*limit),
            |own| own.census.limit.is_some_and(|limit| !is_final(limit)),
        )
    };
    let mut share = Share::new(HEAD_START, PARTS);
    let enumerated = (engine != Engine::Symbolic).then(|| {
        enumerate(setup, transitions, places, budget, || {
            if engine == Engine::Auto && is_open(&found) {
                share.take_turn(budget, |turn| found = survey(&mut sets, turn));
            }
            found.is_ok()
        })
    });
    let has_no_room = enumerated.as_ref().is_none_or(|own| own.census.limit == Some(Limit::Memory));
    if engine != Engine::Explicit && is_open(&found) && (has_no_room || found.is_ok()) {
        found = survey(&mut sets, budget).or_else(|limit| found.map_err(|_| limit));
    }
    match (found, enumerated) {
        (Ok(own), _) => {
            Analysis { sizes: Some(own.sizes), ..Analysis::of(sets.system(), own.census, own.bounds) }
        }
        (Err(_), Some(enumerated)) => enumerated,
        (Err(limit), None) => {
            // Without checkpoints, only what has ended the search is known to grow.
            let growth = sets.system().registry().culprit.clone();
            Analysis {
                growth,
                ..Analysis::of(sets.system(), Census { limit: Some(limit), ..Census::default() }, Vec::new())
            }
        }
    }
}
