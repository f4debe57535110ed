//! What `analyze` says of a coloured net's own places. Each counts its tokens of all colours together.

use colloquy_logic::{Ctl, Question};
use colloquy_model::pt::{Condition, Family, Folding, Net, PlaceId, Sum, TransitionId};
use colloquy_verify::Budget;
use colloquy_verify::portfolio::{self, Engine};

fn holds_several(place: &Family) -> Ctl<Condition> {
    Ctl::Atom(Condition::NotNegative(Sum {
        constant: -2,
        ..Sum::of(place.members.clone().map(PlaceId::new))
    }))
}

fn can_change(net: &Net, place: &Family) -> Ctl<Condition> {
    let changes = |id: &TransitionId| {
        let own = net[*id].links().iter().filter(|link| place.members.contains(&link.place.index()));
        own.map(|link| link.gain()).sum::<i64>() != 0
    };
    Ctl::Atom(Condition::Fireable(net.transition_ids().filter(changes).collect()))
}

/// Whether it is safe, and its stable places.
pub fn survey(
    net: &Net,
    folding: &Folding,
    engine: Engine,
    budget: &Budget,
) -> (Option<bool>, Option<Vec<String>>) {
    let unsafety = Ctl::Or(folding.places.iter().map(holds_several).collect());
    let goals = [unsafety].into_iter().chain(folding.places.iter().map(|place| can_change(net, place)));
    let questions = Vec::from_iter(goals.map(|goal| Question::Ctl(Ctl::reachable(goal))));
    let answers = portfolio::check(net, &questions, engine, budget).0.answers;
    let changing: Option<Vec<bool>> = answers[1..].iter().map(|answer| answer.truth()).collect();
    let stable = changing.map(|all| {
        folding
            .places
            .iter()
            .zip(all)
            .filter(|(_, changes)| !changes)
            .map(|(place, _)| place.name.clone())
            .collect()
    });
    (answers[0].truth().map(|is_unsafe| !is_unsafe), stable)
}
