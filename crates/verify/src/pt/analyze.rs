//! `analyze` for a net: INA's report.

use colloquy_model::pt::{Net, PlaceId, Sum};

use super::coverability::{Coverability, Pump};
use super::system::NetSystem;
use crate::explicit::Survey;
use crate::structural::Bounds;
use crate::{Bound, Budget, Census, Limit};

/// `None` is a figure that was not established, or not asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    pub census: Census,
    pub bounded: Option<bool>,
    pub safe: Option<bool>,
    pub place_bounds: Vec<Option<Bound>>,
    pub marking_bound: Option<Bound>,
    /// The places whose tokens never change.
    pub stable_places: Option<Vec<PlaceId>>,
    pub pump: Option<Pump>,
}

pub fn analyze(net: &Net, count_only: bool, budget: &Budget) -> Analysis {
    let bounds = Bounds::of(net, budget);
    let system = NetSystem::new(net, &bounds);
    // A place that holds one token at most need not be watched: it gets one if a transition that fills it fires.
    let is_safe = |place: PlaceId| bounds.places[place.index()].is_some_and(|bound| bound <= 1);
    let watched: Vec<PlaceId> = net.place_ids().filter(|place| !is_safe(*place)).collect();
    let sums = watched.iter().map(|place| Sum::of([*place])).chain([Sum::of(net.place_ids())]);
    let sums: Vec<Sum> = sums.filter(|_| !count_only).collect();
    let mut survey =
        match Survey::new(&system, sums.iter().map(|sum| system.linear(sum)).collect(), count_only, budget) {
            Ok(survey) => survey,
            Err(limit) => {
                return Analysis {
                    census: Census { limit: Some(limit), ..Census::default() },
                    ..Analysis::default()
                };
            }
        };
    let mut tree = Coverability::new(net);
    let may_grow = !bounds.cover_all();
    let unbounded = crate::checkpoints()
        .take_while(|states| survey.run_until(*states))
        .any(|states| may_grow && tree.keep_pace(states, budget))
        // A small limit can end the search before its first checkpoint.
        || may_grow && !survey.is_complete() && tree.keep_pace(0, budget);
    if unbounded {
        survey.stop(Limit::Unbounded);
        if !count_only {
            tree.finish(budget);
        }
    }

    let mut census = survey.census();
    let exact =
        |index: usize| survey.maximum(index).filter(|(_, exact)| *exact).map(|(most, _)| Bound::Finite(most));
    let bound = |(index, sum)| exact(index).or_else(|| unbounded.then(|| tree.bound(sum))?);
    let mut measured: Vec<Option<Bound>> = sums.iter().enumerate().map(bound).collect();
    let marking_bound = measured.pop().flatten();
    if unbounded {
        census.limit = None;
        census.fires = census.fires.or_else(|| tree.fires().filter(|_| !count_only));
        if census.fires.as_ref().is_some_and(|fires| fires.contains(&false)) {
            census.live = Some(false);
        }
    }
    let mut place_bounds = if count_only { Vec::new() } else { safe_bounds(net, census.fires.as_deref()) };
    watched.iter().zip(&measured).for_each(|(place, bound)| place_bounds[place.index()] = *bound);
    let seen_unsafe =
        (0..measured.len()).any(|place| survey.maximum(place).is_some_and(|(most, _)| most > 1));
    let complete = census.explored.complete;
    Analysis {
        bounded: (unbounded || complete || !may_grow).then_some(!unbounded),
        safe: match unbounded || seen_unsafe {
            true => Some(false),
            false => (watched.is_empty() || complete && !count_only).then_some(true),
        },
        stable_places: census.fires.as_deref().map(|fires| stable_places(net, fires)),
        census,
        place_bounds,
        marking_bound,
        pump: tree.pump,
    }
}

/// The bounds that the places have if they are safe.
fn safe_bounds(net: &Net, fires: Option<&[bool]>) -> Vec<Option<Bound>> {
    let mut marked: Vec<bool> = net.places.iter().map(|place| place.initial > 0).collect();
    for (transition, _) in net.transitions.iter().zip(fires.unwrap_or_default()).filter(|(_, fires)| **fires)
    {
        transition.links().iter().for_each(|link| marked[link.place.index()] |= link.put > 0);
    }
    marked
        .into_iter()
        .map(|marked| (marked || fires.is_some()).then_some(Bound::Finite(marked.into())))
        .collect()
}

pub fn stable_places(net: &Net, fires: &[bool]) -> Vec<PlaceId> {
    let mut stable = vec![true; net.places.len()];
    for link in net.transitions.iter().zip(fires).filter(|(_, fires)| **fires).flat_map(|(t, _)| t.links()) {
        stable[link.place.index()] &=
            if link.reset { link.put == net[link.place].initial } else { link.gain() == 0 };
    }
    net.place_ids().filter(|place| stable[place.index()]).collect()
}
