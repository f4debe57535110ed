//! `analyze` for a high-level model.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::kernel::{Marking, Model, PlaceId, TransitionId};

use super::check::outgrows;
use super::registry::Growth;
use super::system::{ObjectSystem, Quantity};
use crate::explicit::Survey;
use crate::{Bound, Budget, Census, Limit};

pub struct Analysis {
    pub census: Census,
    /// For each place asked for, and then for all together.
    pub bounds: Vec<Option<Bound>>,
    pub growth: Option<Growth>,
    pub reached_bound: bool,
}

/// `transitions` are those that the system can ever have. Without `places`, only counts.
pub fn analyze(
    model: &Model,
    initial: &Marking,
    transitions: &[TransitionId],
    places: Option<&[PlaceId]>,
    channel_bound: usize,
    budget: &Budget,
) -> Analysis {
    let mut system = ObjectSystem::new(model, initial, channel_bound, budget);
    system.reported = transitions.iter().copied().collect();
    let each = places.into_iter().flatten().map(|place| Quantity::Tokens(*place));
    let quantities: Vec<_> = each.chain(places.map(|_| Quantity::AllTokens)).collect();
    let mut bounds = vec![None; quantities.len()];
    let census = match Survey::new(&system, quantities, places.is_none(), budget) {
        Ok(mut survey) => {
            if outgrows(&system, |states| survey.run_until(*states)) {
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
    Analysis {
        census,
        bounds,
        growth: system.registry().growth(),
        reached_bound: system.reached_bound.load(Relaxed),
    }
}
