//! Runs a property's routine on all states at once. Those that come to the same node of the cache go on together.

use colloquy_model::kernel::{Firing, RoutineId, Value};
use indexmap::IndexMap;

use super::Whole;
use super::lessons::Writes;
use super::rules::between;
use crate::Limit;
use crate::objects::cache::{Action, Edges, NodeId};
use crate::objects::learner::Learner;
use crate::objects::system::Scratch;
use crate::objects::walk::Walk;
use crate::symbolic::{EMPTY, Set};

#[derive(Default)]
struct Endings {
    /// By result, the states in which some way through the routine gives it.
    done: IndexMap<i64, Set>,
    faulty: Set,
}

/// A node, and the slots that the routine has changed on its way there.
type Position = (NodeId, Writes);
/// `None` where it is not known yet.
type Sequel = Option<Vec<Position>>;

impl Whole<'_, '_> {
    fn learner(&mut self) -> Learner<'_> {
        Learner::new(&mut self.lessons.scratch.cache, &self.lessons.system)
    }

    fn join<K: std::hash::Hash + Eq>(
        &mut self,
        sets: &mut IndexMap<K, Set>,
        key: K,
        more: Set,
    ) -> Result<(), Limit> {
        if more != EMPTY {
            let known = sets.entry(key).or_insert(EMPTY);
            *known = self.space.union(*known, more)?;
        }
        Ok(())
    }

    /// What follows the node for one value of its slot; `None` if that takes a test of more slots.
    fn following(&mut self, (id, changes): &Position, value: u32) -> Result<Option<Vec<Position>>, Limit> {
        let Scratch { cache, buffers, .. } = &mut self.lessons.scratch;
        let edges = Walk::<false> { system: &self.lessons.system, cache, state: &[], buffers }
            .edges(*id, value, false)?;
        let node = &cache.nodes[*id as usize];
        let changed = |edge: Edges| matches!(node.action, Action::Change).then_some((node.slot, edge.value));
        let position = |edge: Edges| (edge.next, changes.iter().copied().chain(changed(edge)).collect());
        Ok((edges != Edges::UNDECIDED).then(|| cache.each(edges).map(position).collect()))
    }

    /// The set's parts, by what follows the node in them.
    fn split(&mut self, position: &Position, set: Set) -> Result<Vec<(Sequel, Set)>, Limit> {
        let node = &self.lessons.scratch.cache.nodes[position.0 as usize];
        let latest =
            position.1.iter().rfind(|(slot, _)| *slot == node.slot && matches!(node.action, Action::Change));
        let Some(place) = self.rules.slots.get_index_of(&node.slot).filter(|_| latest.is_none()) else {
            return Ok(vec![(self.following(position, latest.map_or(0, |own| own.1))?, set)]);
        };
        let mut parts = IndexMap::<_, Vec<_>>::new();
        for value in self.space.values(set, place)? {
            parts.entry(self.following(position, value)?).or_default().push([between(place, value, value)]);
        }
        parts.into_iter().map(|(next, values)| Ok((next, self.space.passing(set, values.iter())?))).collect()
    }

    fn endings(&mut self, start: Edges, within: Set) -> Result<Endings, Limit> {
        let starts = self.lessons.scratch.cache.each(start).map(|edge| ((edge.next, Writes::new()), within));
        let (mut endings, mut layer) = (Endings::default(), IndexMap::<Position, Set>::from_iter(starts));
        while !layer.is_empty() {
            for (position, set) in std::mem::take(&mut layer) {
                self.budget.poll()?;
                let action = self.lessons.scratch.cache.nodes[position.0 as usize].action;
                let parts = match action {
                    Action::Done(result) => self.join(&mut endings.done, result, set).map(|()| Vec::new())?,
                    Action::Frontier => self.join(&mut endings.done, 0, set).map(|()| Vec::new())?,
                    Action::Fault(_) => self
                        .space
                        .union(endings.faulty, set)
                        .map(|all| endings.faulty = all)
                        .map(|()| Vec::new())?,
                    _ => self.split(&position, set)?,
                };
                for (next, part) in parts {
                    if let Some(next) = next {
                        next.into_iter().try_for_each(|next| self.join(&mut layer, next, part))?;
                    } else if let Action::Test(inner) = action {
                        let (passed, faulty) = self.endings(inner, part).and_then(|own| self.judged(&own))?;
                        let failed =
                            self.space.minus(part, passed).and_then(|rest| self.space.minus(rest, faulty))?;
                        endings.faulty = self.space.union(endings.faulty, faulty)?;
                        for (holds, set) in
                            [(true, passed), (false, failed)].into_iter().filter(|(_, set)| *set != EMPTY)
                        {
                            let edges = self.learner().answer(position.0, Value::Bool(holds));
                            for edge in Vec::from_iter(self.lessons.scratch.cache.each(edges)) {
                                self.join(&mut layer, (edge.next, position.1.clone()), set)?;
                            }
                        }
                    }
                }
            }
        }
        Ok(endings)
    }

    /// Where it can finish, and where it cannot but goes wrong.
    fn judged(&mut self, endings: &Endings) -> Result<(Set, Set), Limit> {
        let done = endings.done.values().try_fold(EMPTY, |all, set| self.space.union(all, *set))?;
        Ok((done, self.space.minus(endings.faulty, done)?))
    }

    /// The states by the routine's result. `None` if it goes wrong in one, or has two results there.
    pub(super) fn results(&mut self, routine: RoutineId) -> Result<Option<IndexMap<i64, Set>>, Limit> {
        let model = self.lessons.system.model;
        let start = self.learner().resolve(Firing::of_routine(model, routine, &model.root()));
        let (endings, mut earlier) = (self.endings(start, self.space.reachable)?, EMPTY);
        for set in endings.done.values() {
            if self.space.meet(earlier, *set)? != EMPTY {
                return Ok(None);
            }
            earlier = self.space.union(earlier, *set)?;
        }
        Ok((self.judged(&endings)?.1 == EMPTY).then_some(endings.done))
    }
}
