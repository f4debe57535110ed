//! Unfolds only the colours that a place could come to hold, and the bindings whose inputs are all such colours.

use std::collections::BTreeSet;

use colloquy_model::pt::{ArcKind, Family, Folding, Net, PlaceId, Tokens};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::sorts::Declarations;
use super::terms::{Bag, Guard};
use super::{Place, Transition};
use crate::builder::Namer;
use crate::pnml::labels::display_name;
use crate::xml::Element;
use crate::{Permit, Result, fail};

/// Of places, transitions and arcs together.
const MOST_NODES: usize = 20_000_000;
const MOST_TRIES: u64 = 2_000_000_000;

enum Test<'t> {
    Guard(&'t Guard),
    Input(usize, &'t Bag),
}

/// A transition's variables in the order in which they are tried, and what can be tested once so many are bound.
struct Plan<'t> {
    variables: Vec<usize>,
    tests: Vec<Vec<Test<'t>>>,
}

struct Unfolder<'u> {
    sizes: Vec<u64>,
    possible: Vec<FxHashSet<u64>>,
    binding: Vec<u64>,
    tries: u64,
    may_go_on: Permit<'u>,
}

type Visit<'v> = &'v mut dyn FnMut(&[u64]) -> Result<(), String>;

fn too_large() -> String {
    "its unfolding is larger than the limit of 5 million places, 20 million nodes and arcs, or two billion bindings tried".into()
}

impl<'t> Plan<'t> {
    fn of(transition: &'t Transition, sizes: &[u64]) -> Self {
        let guards = transition.guard.conjuncts().into_iter().map(|own| (own.variables(), Test::Guard(own)));
        let inputs = transition.inputs.iter().flat_map(|(place, bag)| {
            bag.summands().into_iter().map(|own| (own.variables(), Test::Input(*place, own)))
        });
        let (mut left, mut variables, mut placed) =
            (Vec::from_iter(guards.chain(inputs)), IndexSet::new(), Vec::new());
        // Next comes the test that needs the fewest further bindings.
        let cost = |own: &[usize], bound: &IndexSet<usize>| {
            own.iter()
                .filter(|at| !bound.contains(*at))
                .fold(1, |all: u64, at| all.saturating_mul(sizes[*at]))
        };
        while let Some(next) = (0..left.len()).min_by_key(|at| cost(&left[*at].0, &variables)) {
            let (own, test) = left.swap_remove(next);
            variables.extend(own);
            placed.push((variables.len(), test));
        }
        variables.extend(transition.outputs.iter().flat_map(|(_, bag)| bag.variables()));
        let mut tests = Vec::from_iter((0..=variables.len()).map(|_| Vec::new()));
        placed.into_iter().for_each(|(count, test)| tests[count].push(test));
        Self { variables: variables.into_iter().collect(), tests }
    }
}

impl Unfolder<'_> {
    fn passes(&self, test: &Test) -> bool {
        match test {
            Test::Guard(guard) => guard.holds(&self.binding),
            Test::Input(place, Bag::One(colour)) => {
                self.possible[*place].contains(&colour.value(&self.binding))
            }
            Test::Input(place, bag) => {
                bag.value(&self.binding).iter().all(|(colour, _)| self.possible[*place].contains(colour))
            }
        }
    }

    fn bind(&mut self, plan: &Plan, bound: usize, visit: Visit) -> Result<(), String> {
        self.tries += 1;
        if self.tries.is_multiple_of(1 << 13) {
            (self.may_go_on)().and((self.tries < MOST_TRIES).then_some(()).ok_or_else(too_large))?;
        }
        match plan.variables.get(bound) {
            _ if !plan.tests[bound].iter().all(|test| self.passes(test)) => Ok(()),
            None => visit(&self.binding),
            Some(&variable) => (0..self.sizes[variable]).try_for_each(|colour| {
                self.binding[variable] = colour;
                self.bind(plan, bound + 1, visit)
            }),
        }
    }

    fn spread(&mut self, transitions: &[Transition], plans: &[Plan]) -> Result<()> {
        let mut waiting = BTreeSet::from_iter(0..transitions.len());
        while let Some(at) = waiting.pop_first() {
            let (own, mut made) = (&transitions[at], FxHashSet::default());
            let room = MOST_NODES.saturating_sub(self.possible.iter().map(FxHashSet::len).sum());
            let mut note = |binding: &[u64]| {
                made.extend(own.outputs.iter().flat_map(|(place, bag)| {
                    bag.value(binding).into_iter().map(|(colour, _)| (*place, colour))
                }));
                (made.len() < room).then_some(()).ok_or_else(too_large)
            };
            self.bind(&plans[at], 0, &mut note).map_err(|why| own.element.problem(why))?;
            let grown = FxHashSet::from_iter(
                made.into_iter()
                    .filter(|(place, colour)| self.possible[*place].insert(*colour))
                    .map(|(place, _)| place),
            );
            waiting.extend(
                (0..transitions.len()).filter(|other| {
                    transitions[*other].inputs.iter().any(|(place, _)| grown.contains(place))
                }),
            );
        }
        Ok(())
    }
}

fn family(element: &Element, members: std::ops::Range<usize>) -> Family {
    let name = element.attribute("id").unwrap_or("");
    Family {
        name: name.into(),
        label: display_name(element).filter(|own| *own != name).map(String::from),
        members,
    }
}

pub fn unfold(
    known: &Declarations,
    places: &[Place],
    transitions: &[Transition],
    may_go_on: Permit,
) -> Result<Net> {
    let sizes = Vec::from_iter(known.variables.values().map(|(_, sort)| known.size(sort)));
    let (plans, initial) = (
        Vec::from_iter(transitions.iter().map(|own| Plan::of(own, &sizes))),
        places
            .iter()
            .map(|own| may_go_on().map(|()| own.initial.value(&[])).map_err(|why| own.element.problem(why)))
            .collect::<Result<Vec<_>>>()?,
    );
    let possible = initial.iter().map(|own| own.iter().map(|(colour, _)| *colour).collect()).collect();
    let mut unfolder = Unfolder { binding: vec![0; sizes.len()], sizes, possible, tries: 0, may_go_on };
    unfolder.spread(transitions, &plans)?;
    // A place costs about as much as a transition with its arcs.
    if let Some(place) = places
        .first()
        .filter(|_| unfolder.possible.iter().map(FxHashSet::len).sum::<usize>() > MOST_NODES / 4)
    {
        return fail(place.element.line, too_large());
    }
    let (mut net, mut folding, mut namer) = (Net::default(), Folding::default(), Namer::default());
    let colours = Vec::from_iter(
        unfolder.possible.iter().map(|own| Vec::from_iter(BTreeSet::from_iter(own.iter().copied()))),
    );
    // No member may have the name of another family.
    places
        .iter()
        .map(|own| own.element)
        .chain(transitions.iter().map(|own| own.element))
        .for_each(|own| _ = namer.fresh(family(own, 0..0).name));
    let mut contested = Vec::new();
    let mut name = |wanted: String| {
        let given = namer.fresh(wanted.clone());
        contested.extend((given != wanted).then_some(wanted));
        given
    };
    for ((place, colours), initial) in places.iter().zip(&colours).zip(initial) {
        let own = family(place.element, net.places.len()..net.places.len() + colours.len());
        for colour in colours {
            if net.places.len().is_multiple_of(1 << 13) {
                may_go_on().map_err(|why| place.element.problem(why))?;
            }
            let is_plain = known.size(&place.sort) == 1;
            net.add_place(
                if is_plain {
                    own.name.clone()
                } else {
                    name(format!("{}_{}", own.name, known.name(&place.sort, *colour)))
                },
                0,
            );
        }
        for (colour, count) in initial {
            let tokens =
                &mut net.places[own.members.start + colours.partition_point(|other| *other < colour)].initial;
            let Ok(sum) = count.saturating_add((*tokens).into()).try_into() else {
                return fail(
                    place.element.line,
                    format!("this place starts with more than {} tokens of one colour", Tokens::MAX),
                );
            };
            *tokens = sum;
        }
        may_go_on().map_err(|why| place.element.problem(why))?;
        folding.places.push(own);
    }
    let mut nodes = net.places.len();
    for (transition, plan) in transitions.iter().zip(&plans) {
        let (mut own, variables) = (
            family(transition.element, net.transitions.len()..0),
            BTreeSet::from_iter(plan.variables.iter().copied()),
        );
        let mut add = |binding: &[u64]| {
            let suffix = String::from_iter(
                variables.iter().map(|at| format!("_{}", known.name(&known.variables[*at].1, binding[*at]))),
            );
            let id = net.add_transition(if suffix.is_empty() {
                own.name.clone()
            } else {
                name(own.name.clone() + &suffix)
            });
            for (kind, arcs) in [(ArcKind::Take, &transition.inputs), (ArcKind::Put, &transition.outputs)] {
                for (place, (colour, count)) in arcs
                    .iter()
                    .flat_map(|(place, bag)| bag.value(binding).into_iter().map(move |entry| (*place, entry)))
                {
                    let place = PlaceId::new(
                        folding.places[place].members.start
                            + colours[place].partition_point(|other| *other < colour),
                    );
                    let connected = Tokens::try_from(count)
                        .ok()
                        .and_then(|weight| net.transitions[id.index()].connect(kind, place, weight).ok());
                    connected.ok_or_else(|| format!("one of its arcs weighs more than {}", Tokens::MAX))?;
                    nodes += 1;
                }
            }
            nodes += 4;
            (nodes < MOST_NODES).then_some(()).ok_or_else(too_large)
        };
        unfolder.bind(plan, 0, &mut add).map_err(|why| transition.element.problem(why))?;
        own.members.end = net.transitions.len();
        folding.transitions.push(own);
    }
    Ok(Net { folding: Some(Folding { contested, ..folding }), ..net })
}
