//! Rewrites CTL by what is known of its parts.

use colloquy_logic::Ctl;

use crate::pt::lean::{Goal, Lean};

fn eventually(formula: &Goal) -> Option<&Goal> {
    if let Ctl::ExistsUntil(hold, goal) = formula
        && **hold == Ctl::Bool(true)
    {
        Some(goal)
    } else {
        None
    }
}

/// Its operands are as simple as they get.
fn folded(formula: Goal) -> Goal {
    let is_or = matches!(formula, Ctl::Or(_));
    match formula {
        Ctl::And(mut parts) | Ctl::Or(mut parts) => {
            parts.retain(|part| *part != Ctl::Bool(!is_or));
            match parts.len() {
                _ if parts.contains(&Ctl::Bool(is_or)) => Ctl::Bool(is_or),
                0 => Ctl::Bool(!is_or),
                1 => parts.remove(0),
                _ => {
                    if is_or {
                        Ctl::Or(parts)
                    } else {
                        Ctl::And(parts)
                    }
                }
            }
        }
        Ctl::ExistsNext(inner) if *inner == Ctl::Bool(false) => *inner,
        Ctl::ExistsUntil(hold, goal) | Ctl::AllUntil(hold, goal)
            if matches!(*goal, Ctl::Bool(_)) || *hold == Ctl::Bool(false) || eventually(&goal).is_some() =>
        {
            *goal
        }
        Ctl::ExistsUntil(hold, goal) if *hold == Ctl::Bool(true) => match *goal {
            Ctl::ExistsUntil(_, inner) | Ctl::AllUntil(_, inner) => folded(Ctl::reachable(*inner)),
            Ctl::Or(parts) if !parts.iter().all(Ctl::is_propositional) => {
                Ctl::Or(parts.into_iter().map(|part| folded(Ctl::reachable(part))).collect())
            }
            other => Ctl::reachable(other),
        },
        other => other,
    }
}

/// `constant` gives the value of a formula that has the same one in all reachable markings.
pub fn simplified(formula: &Goal, constant: &impl Fn(&Goal) -> Option<bool>) -> Goal {
    let known = |own: Goal| constant(&own).map_or(own, Ctl::Bool);
    constant(formula)
        .map_or_else(|| known(folded(formula.with_parts(|part| simplified(part, constant)))), Ctl::Bool)
}

/// A formula with the same value in the initial marking. `is_reached` knows some goals that a run has met.
pub fn at_the_start(net: &Lean, formula: &Goal, is_reached: &impl Fn(&Goal) -> bool) -> Goal {
    let here = |own: &Goal| at_the_start(net, own, is_reached);
    match formula {
        _ if formula.is_propositional() => Ctl::Bool(net.holds(formula, &net.initial)),
        _ if formula.reachability_goal().is_some_and(is_reached) => Ctl::Bool(true),
        Ctl::ExistsUntil(hold, goal) | Ctl::AllUntil(hold, goal) => match (here(hold), here(goal)) {
            (_, goal @ Ctl::Bool(true)) | (Ctl::Bool(false), goal) => goal,
            _ => formula.clone(),
        },
        Ctl::ExistsNext(_) => formula.clone(),
        _ => folded(formula.with_parts(here)),
    }
}

/// The goals whose fate would help to decide the formula. `is_top` holds above all temporal operators.
pub fn goals_of(formula: &Goal, is_top: bool, found: &mut impl FnMut(Goal, bool)) {
    match formula {
        Ctl::Bool(_) => {}
        _ if is_top && let Some(goal) = formula.reachability_goal() => found(goal.clone(), true),
        _ if formula.is_propositional() => {
            found(formula.clone(), false);
            found(!formula.clone(), false);
            formula.parts().for_each(|part| goals_of(part, false, found));
        }
        Ctl::Not(_) | Ctl::And(_) | Ctl::Or(_) => {
            formula.parts().for_each(|part| goals_of(part, is_top, found))
        }
        _ => formula.parts().for_each(|part| goals_of(part, false, found)),
    }
}
