//! `analyze` by the explicit search or by decision diagrams, whichever ends first.

use std::sync::atomic::Ordering::Relaxed;

use colloquy_model::pt::{Net, PlaceId, Sum};
use num_bigint::BigUint;

use super::{Engine, FIRST_STATES, is_final, own_budget, side_by_side, take_turns, up_to};
use crate::pt::lean::Lean;
use crate::pt::{self, Analysis};
use crate::symbolic::{Race, Space};
use crate::{Bound, Budget, Limit};

/// For a coloured net, `fires` and liveness are about its transitions, not about each of their bindings.
#[derive(Default)]
pub struct Overview {
    pub analysis: Analysis,
    /// The states, the arcs and the dead states, if decision diagrams have counted them.
    pub sizes: Option<[BigUint; 3]>,
}

fn families(net: &Net) -> Vec<Vec<usize>> {
    match &net.folding {
        Some(folding) => folding.transitions.iter().map(|own| own.members.clone().collect()).collect(),
        None => (0..net.transitions.len()).map(|step| vec![step]).collect(),
    }
}

fn by_family(net: &Net, fires: &[bool]) -> Vec<bool> {
    families(net).iter().map(|own| own.iter().any(|step| fires[*step])).collect()
}

fn enumerated(net: &Net, count_only: bool, budget: &Budget) -> Overview {
    let mut analysis = pt::analyze(net, count_only, budget);
    let census = &mut analysis.census;
    if net.folding.is_some() {
        census.fires = census.fires.take().map(|fires| by_family(net, &fires));
        let (is_stuck, all_fire) = (
            census.dead_states.is_some_and(|count| count > 0),
            census.fires.as_ref().map(|own| !own.contains(&false)),
        );
        census.live_ignoring_dead = census.live_ignoring_dead.filter(|is_live| *is_live || is_stuck);
        census.live = if all_fire == Some(false) { all_fire } else { census.live_ignoring_dead };
    }
    Overview { analysis, sizes: None }
}

fn survey(net: &Net, space: &mut Space, count_only: bool, budget: &Budget) -> Result<Overview, Limit> {
    space.allow(budget);
    let (figures, mut analysis) = (space.figures()?, Analysis { bounded: Some(true), ..Analysis::default() });
    if !count_only {
        analysis.safe = Some(figures.place_bounds.iter().all(|bound| *bound <= 1));
        analysis.place_bounds =
            figures.place_bounds.iter().map(|bound| Some(Bound::Finite((*bound).into()))).collect();
        analysis.marking_bound =
            Some(Bound::Finite(space.maximum(&Sum::of((0..net.places.len()).map(PlaceId::new)))));
        analysis.stable_places = Some(pt::stable_places(net, &figures.fires));
        analysis.census = space.census(&figures, &families(net));
    }
    Ok(Overview { analysis, sizes: Some(figures.sizes()) })
}

pub fn analyze(net: &Net, count_only: bool, engine: Engine, budget: &Budget) -> Overview {
    let is_auto = engine.within(budget) == Engine::Auto;
    let Some(lean) = Lean::of(net).filter(|_| is_auto || engine == Engine::Symbolic) else {
        return enumerated(net, count_only, budget);
    };
    let own = own_budget(is_auto, budget);
    let is_whole = |Overview { analysis, sizes }: &Overview| {
        let is_counted =
            analysis.census.limit.is_none() && (analysis.census.explored.complete || sizes.is_some());
        analysis.pump.is_some() || is_counted && (count_only || analysis.census.live_ignoring_dead.is_some())
    };
    let (mut explicit, mut symbolic, mut race) = (Overview::default(), Err(Limit::Time), Race::new(&lean));
    // Each says whether it is worth calling again.
    let mut enumerate = |budget: &Budget| {
        if explicit.analysis.census.explored.states == 0
            || explicit.analysis.census.limit.is_some_and(|limit| !is_final(limit))
        {
            explicit = enumerated(net, count_only, budget);
            own.is_needless.fetch_or(is_whole(&explicit), Relaxed);
        }
        explicit.analysis.census.limit.is_some_and(|limit| !is_final(limit))
    };
    let mut saturate = |time| {
        if matches!(symbolic, Err(Limit::Time)) {
            symbolic = race.run(time, &own).and_then(|mut space| survey(net, &mut space, count_only, &own));
            own.is_needless.fetch_or(symbolic.as_ref().is_ok_and(is_whole), Relaxed);
        }
        matches!(symbolic, Err(Limit::Time))
    };
    is_auto.then(|| enumerate(&up_to(5 * FIRST_STATES, &own)));
    match is_auto {
        _ if own.poll().is_err() => {}
        false => take_turns(&own, saturate),
        true if rayon::current_num_threads() > 1 => {
            _ = side_by_side(|| enumerate(&own), || take_turns(&own, saturate))
        }
        true => take_turns(&own, |time| {
            saturate(time * 2 / 3) | (own.poll().is_ok() && enumerate(&own.slice(time / 3)))
        }),
    }
    match symbolic {
        Ok(found) if !is_whole(&explicit) => found,
        Err(limit) if !is_whole(&explicit) => {
            explicit.analysis.census.limit =
                budget.poll().err().or(explicit.analysis.census.limit).or(Some(limit));
            explicit
        }
        _ => explicit,
    }
}
