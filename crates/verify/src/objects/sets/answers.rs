//! Verdicts and figures, from all the reachable states.

use colloquy_logic::{Ctl, Question};
use colloquy_model::event::Trace;
use colloquy_model::kernel::{PlaceId, PlaceKind, TransitionId};
use colloquy_model::pt::Condition;
use num_bigint::BigUint;

use super::Whole;
use super::rules::between;
use crate::objects::check::{Setup, Verdict};
use crate::objects::query::Query;
use crate::objects::registry::{FAULT_SLOT, Waiter};
use crate::objects::system::{Atom, Quantity, Step};
use crate::objects::waiting::Waiting;
use crate::symbolic::{EMPTY, Set};
use crate::{Answer, Bound, Census, Limit};

pub struct Survey {
    pub census: Census,
    pub bounds: Vec<Option<Bound>>,
    pub sizes: [BigUint; 3],
}

impl Whole<'_, '_> {
    fn marked(&mut self, slot: u32) -> Result<Set, Limit> {
        let guards = self.rules.slots.get_index_of(&slot).map(|place| [between(place, 1, u32::MAX)]);
        self.space.passing(self.space.reachable, guards.into_iter())
    }

    /// Each that waits anywhere, with the states in which it does.
    fn waiting(&mut self, concern: Waiting) -> Result<Vec<(Waiter, Set)>, Limit> {
        let (all, space) =
            (self.rules.waiting.iter().filter(|((own, _), _)| *own == concern), &mut self.space);
        all.map(|((_, waiter), guards)| Ok((waiter.clone(), space.passing(space.reachable, guards.iter())?)))
            .collect()
    }

    fn of_atom(&mut self, atom: &Atom) -> Result<Option<Set>, Limit> {
        let (system, dead) = (&self.lessons.system, Ctl::Atom(Condition::Deadlock));
        Ok(Some(match *atom {
            Atom::Holds(routine) => {
                return Ok(self.results(routine)?.map(|all| all.get(&1).copied().unwrap_or(EMPTY)));
            }
            Atom::Faults(_) => return Ok(None),
            Atom::Dead => self.space.satisfying(&dead)?,
            Atom::Faulted => self.marked(FAULT_SLOT)?,
            Atom::Marked(place) => {
                let slot = system.registry().slot(&system.model.root().cell(place));
                self.marked(slot)?
            }
            Atom::Stranded(concern) => {
                let guards = self
                    .rules
                    .waiting
                    .iter()
                    .filter(|((own, _), _)| *own == concern)
                    .flat_map(|(_, guards)| guards);
                self.space.satisfying(&dead).and_then(|dead| self.space.passing(dead, guards))?
            }
        }))
    }

    /// A verdict whose trace leads into the set, with the marking there in the net's terms.
    fn shown(
        &mut self,
        setup: Setup,
        set: Set,
        answer: impl FnOnce(Option<Trace<Step>>) -> Answer<Step>,
    ) -> Result<(Verdict, Vec<u32>), Limit> {
        let (rules, system) = (self.rules, &self.lessons.system);
        let (run, mut marking) = (self.space.run_into(set)?, rules.net.initial.clone());
        let step = |step: usize| {
            rules.net.fire(step, 1, &mut marking);
            let registry = system.registry();
            let (instance, transition) = registry.groups[rules.labels[step] as usize].clone();
            Step { instance, transition, target: registry.marking(rules.state(&marking).into_iter()) }
        };
        let trace = run.map(|run| Trace::finite(run.into_iter().map(step).collect()));
        Ok((Verdict::replayed(setup, answer(trace.clone()), trace).ok_or(Limit::Unconfirmed)?, marking))
    }

    /// The steps of the groups that pass the test.
    fn steps_of(
        &self,
        test: impl Fn(&(colloquy_model::kernel::Instance, TransitionId)) -> bool,
    ) -> Vec<usize> {
        let passes = Vec::from_iter(self.lessons.system.registry().groups.iter().map(test));
        (0..self.rules.labels.len()).filter(|step| passes[self.rules.labels[*step] as usize]).collect()
    }

    /// Nobody waits in a dead state, but some may do so for ever while others go on.
    fn starvation(&mut self, setup: Setup, concern: Waiting) -> Result<Verdict, Limit> {
        let (everywhere, model) = (self.space.reachable, setup.model);
        let dead = self.space.satisfying(&Ctl::Atom(Condition::Deadlock))?;
        let (mut stuck, mut any) = (Vec::new(), EMPTY);
        if self.space.until(everywhere, dead)? != everywhere {
            for (waiter, waits) in self.waiting(concern)? {
                let own = self.steps_of(|(instance, transition)| {
                    Waiter::Party(model.party(instance, *transition)) == waiter
                });
                let (moves, rests) = (self.space.enabling(own.into_iter())?, self.space.outside(waits)?);
                let freed =
                    self.space.union(moves, rests).and_then(|free| self.space.until(everywhere, free))?;
                let set = self.space.outside(freed)?;
                any = self.space.union(any, set)?;
                stuck.push((waiter, set));
            }
        }
        let frontier = self.space.passing(any, self.rules.frontier.iter())?;
        let certain = self.space.until(any, frontier).and_then(|cut_off| self.space.minus(any, cut_off))?;
        if any != EMPTY && certain == EMPTY {
            return Ok(Verdict::unknown(Limit::ChannelBound));
        }
        let (verdict, last) = self.shown(setup, certain, |trace| Answer::verdict(any == EMPTY, trace))?;
        stuck.retain(|(_, set)| self.space.has(*set, &last));
        Ok(Verdict { stuck: stuck.into_iter().map(|(waiter, _)| waiter).collect(), ..verdict })
    }

    /// `None` where only an enumeration can tell: a condition goes wrong, or a run breaks the formula but may be unfair.
    pub fn verdict(&mut self, setup: Setup, query: &Query) -> Result<Option<Verdict>, Limit> {
        let (question, mut atoms) = (query.question(), Vec::new());
        question.map(|atom| atoms.push(*atom), |_| ());
        let sets = atoms.iter().map(|atom| self.of_atom(atom)).collect::<Result<Option<Vec<_>>, _>>()?;
        let Some(mut sets) = sets.map(Vec::into_iter) else { return Ok(None) };
        let name = |_: &Atom| self.space.name(sets.next().expect("each atom has its set"));
        let formula = match question.map(name, Clone::clone) {
            Question::Ctl(formula) => formula,
            Question::Ltl(formula) => {
                let holds = self.space.holds_on_all_runs(&formula)?;
                return Ok(Verdict::replayed(setup, Answer::<Step>::Holds(None), None).filter(|_| holds));
            }
            Question::Bound(quantity) => {
                let Quantity::Result(routine) = quantity else { return Ok(None) };
                let Some((most, set)) = self.results(routine)?.and_then(|all| all.into_iter().max()) else {
                    return Ok(None);
                };
                return Ok(Some(
                    self.shown(setup, set, |trace| Answer::Bound(Bound::Finite(most), trace))?.0,
                ));
            }
        };
        let holds = self.space.holds(&formula)?;
        let witnesses = match if let Ctl::Not(inner) = &formula { inner } else { &formula } {
            Ctl::ExistsUntil(hold, goal) if **hold == Ctl::Bool(true) => self.space.satisfying(goal)?,
            _ => EMPTY,
        };
        let (mut verdict, _) = self.shown(setup, witnesses, |trace| Answer::verdict(holds, trace))?;
        match query.waiting() {
            Some(concern) if holds => verdict = self.starvation(setup, concern)?,
            Some(concern) => verdict.note_waiters(setup.model, concern),
            None => {}
        }
        let is_cut = !self.rules.frontier.is_empty() && !query.survives_the_bound(holds);
        Ok(Some(if is_cut { Verdict::unknown(Limit::ChannelBound) } else { verdict }))
    }

    /// The most tokens that any instance has in each of the places, and then the most in all places together.
    fn bounds(&self, places: &[PlaceId], values: &[Vec<u32>]) -> Vec<Option<Bound>> {
        let (registry, slots) = (self.lessons.system.registry(), &self.rules.slots);
        let model = self.lessons.system.model;
        let count = |slot: u32, value: u32| {
            let is_counted = slot != FAULT_SLOT
                && matches!(model[registry.cell(slot).place].kind, PlaceKind::Bag | PlaceKind::Queue);
            if is_counted { registry.contents(slot, value).count() as i64 } else { 0 }
        };
        let all_slots = || 1..=registry.slots.len() as u32;
        let most_in = |slot: u32| {
            let had = slots.get_index_of(&slot).map_or(&[0][..], |place| &values[place]);
            had.iter().map(move |value| count(slot, *value))
        };
        let each = places.iter().map(|place| {
            all_slots()
                .filter(|slot| registry.cell(*slot).place == *place)
                .flat_map(most_in)
                .max()
                .unwrap_or(0)
        });
        let fixed: i64 = all_slots().filter(|slot| !slots.contains(slot)).map(|slot| count(slot, 0)).sum();
        let all = fixed + self.space.heaviest(|place, value| count(slots[place], value));
        each.chain([all]).map(|most| Some(Bound::Finite(most))).collect()
    }

    /// Without `places`, only counts.
    pub fn survey(
        &mut self,
        transitions: &[TransitionId],
        places: Option<&[PlaceId]>,
    ) -> Result<Survey, Limit> {
        let (figures, mut census, mut bounds) = (self.space.figures()?, Census::default(), Vec::new());
        if let Some(places) = places {
            let families =
                Vec::from_iter(transitions.iter().map(|wanted| self.steps_of(|(_, own)| own == wanted)));
            // Each step was learned in a reachable state, so each value that one leads to does occur.
            let mut values = vec![vec![0]; self.rules.slots.len()];
            for touch in self.rules.net.steps.iter().flatten().filter(|own| own.gain != 0) {
                values[touch.place].push((i64::from(touch.least) + touch.gain) as u32);
            }
            (census, bounds) = (self.space.census(&figures, &families), self.bounds(places, &values));
        }
        Ok(Survey { census, bounds, sizes: figures.sizes() })
    }
}
