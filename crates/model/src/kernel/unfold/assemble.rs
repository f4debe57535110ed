//! Turns the ways through the firings into places, transitions and arcs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{CUT_SHORT, Ending, Unfolder, Unfolding, Way};
use crate::kernel::{Instance, Marking, Names, Op, PlaceId, PlaceKind, Step, TransitionId, Value};
use crate::pt::{self, ArcKind};

impl Unfolder<'_> {
    pub(super) fn assemble(
        &self,
        initial: &Marking,
        ways: &[(&Instance, TransitionId, Way)],
        names: &Names,
    ) -> Result<Unfolding, String> {
        let mut net = Assembly {
            net: pt::Net { name: self.model[self.model.system].name.clone(), ..Default::default() },
            ..Default::default()
        };
        let stops = self.model.routines.iter().flat_map(|routine| &routine.code).any(|op| *op == Op::End);
        let meanings: Vec<pt::Sum> = self
            .places
            .iter()
            .map(|(cell, token)| {
                let is_constant = self.model[cell.place].kind == PlaceKind::Fixed
                    || cell.place == PlaceId::EXISTS
                    || cell.place == PlaceId::ACTIVE && !stops;
                // A queue may have several runs of one token.
                let runs = initial.cells.get(cell).into_iter().flat_map(|contents| &contents.0);
                let copies: u64 = runs.filter(|(other, _)| other == token).map(|(_, copies)| copies).sum();
                let name = if *token == Value::Unit {
                    names.cell(cell)
                } else {
                    format!("{}={}", names.cell(cell), names.show(token))
                };
                let copies =
                    u32::try_from(copies).map_err(|_| format!("`{name}` starts with too many tokens"))?;
                Ok(match is_constant && cell.owner.is_initial() {
                    true => pt::Sum::constant(copies.into()),
                    false => pt::Sum::of([net.place(name, copies)]),
                })
            })
            .collect::<Result<_, String>>()?;
        let ids = Vec::from_iter(meanings.iter().map(|sum| sum.terms.first().map(|(place, _)| *place)));
        let has_faults = ways.iter().any(|(_, _, (_, ending, _))| matches!(ending, Ending::Fault(_)));
        let sound = has_faults.then(|| net.place("no_error".into(), 1));
        let (mut faults, mut escapes, mut origins) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (at, (instance, transition, (path, ending, binding))) in ways.iter().enumerate() {
            (at % 256 < 255 || (self.permit)()).then_some(()).ok_or(CUT_SHORT)?;
            let done = matches!(ending, Ending::Done(_));
            let mut arcs: Vec<(ArcKind, Option<pt::PlaceId>, u32)> = vec![(ArcKind::Read, sound, 1)];
            for (place, (least, below)) in &path.ranges {
                arcs.push((ArcKind::Read, ids[*place], *least));
                arcs.extend((*below < u32::MAX).then_some((ArcKind::Inhibit, ids[*place], *below)));
            }
            arcs.extend(
                path.taken.iter().filter(|_| done).map(|(place, times)| (ArcKind::Take, ids[*place], *times)),
            );
            let cleared = path.cleared.iter().filter(|_| done).flat_map(|cell| self.tokens(cell));
            arcs.extend(cleared.map(|place| (ArcKind::Reset, ids[*place], 1)));
            match ending {
                Ending::Done(puts) => arcs.extend(puts.iter().map(|(cell, token, times)| {
                    (
                        ArcKind::Put,
                        self.places.get_index_of(&(cell.clone(), token.clone())).and_then(|place| ids[place]),
                        *times,
                    )
                })),
                Ending::Fault(fault) => {
                    let place = *faults
                        .entry(fault.clone())
                        .or_insert_with(|| net.place(format!("error: {}", fault.message), 0));
                    arcs.extend([(ArcKind::Take, sound, 1), (ArcKind::Put, Some(place), 1)]);
                }
                Ending::Escape(reason) => escapes.push(reason.to_string()),
            }
            // A constant place is always marked, so a way that needs it empty never occurs.
            if arcs.iter().any(|(kind, place, _)| *kind == ArcKind::Inhibit && place.is_none()) {
                escapes.truncate(escapes.len() - usize::from(matches!(ending, Ending::Escape(_))));
                continue;
            }
            let step = Step {
                backlog: 0,
                notes: Vec::new(),
                effects: Vec::new(),
                binding: binding.clone(),
                outcome: Ok(Value::Unit),
            };
            net.transition(self.title(instance, *transition, &step, names), &arcs)?;
            origins.push((Instance::clone(instance), *transition));
        }
        Ok(Unfolding {
            net: net.net,
            escapes,
            origins,
            instances: Vec::new(),
            faults,
            conditions: BTreeMap::new(),
            queues: initial
                .cells
                .iter()
                .filter(|(cell, _)| self.model[cell.place].kind == PlaceKind::Queue)
                .map(|(cell, contents)| (cell.clone(), contents.clone()))
                .collect(),
            tokens: self.places.iter().cloned().zip(meanings).collect(),
        })
    }

    fn title(&self, instance: &Instance, transition: TransitionId, step: &Step, names: &Names) -> String {
        let whole = &self.model[transition].name;
        let own = whole.strip_prefix(&format!("{}.", self.model[instance.net()].name)).unwrap_or(whole);
        let name = if *instance == self.model.root() {
            own.into()
        } else {
            format!("{}.{own}", names.instance(instance))
        };
        let values: Vec<String> =
            step.binding.iter().map(|(name, value)| format!("{name}={}", names.show(value))).collect();
        if values.is_empty() { name } else { format!("{name}({})", values.join(", ")) }
    }
}

/// Adds nodes under unique names.
#[derive(Default)]
struct Assembly {
    net: pt::Net,
    uses: FxHashMap<String, u32>,
}

impl Assembly {
    fn unique(&mut self, name: String) -> String {
        match *self.uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name,
            uses => format!("{name}~{uses}"),
        }
    }

    fn place(&mut self, name: String, initial: u32) -> pt::PlaceId {
        let name = self.unique(name);
        self.net.add_place(name, initial)
    }

    /// Read arcs become self-loops, which every tool understands.
    fn transition(
        &mut self,
        name: String,
        arcs: &[(ArcKind, Option<pt::PlaceId>, u32)],
    ) -> Result<(), String> {
        let too_heavy = |_| format!("an arc of `{name}` is too heavy");
        let mut draft = pt::Transition::default();
        for (kind, place, weight) in
            arcs.iter().filter_map(|(kind, place, weight)| Some((*kind, (*place)?, *weight)))
        {
            draft.connect(kind, place, weight).map_err(too_heavy)?;
        }
        let unique = self.unique(name.clone());
        let id = self.net.add_transition(unique);
        for link in draft.links() {
            let kept = if link.reset { 0 } else { link.needs() - link.take };
            let plain = pt::Link { read: 0, take: link.needs(), ..*link };
            for (kind, weight) in plain.arcs().chain((kept > 0).then_some((ArcKind::Put, kept))) {
                self.net.transitions[id.index()].connect(kind, link.place, weight).map_err(too_heavy)?;
            }
        }
        Ok(())
    }
}
