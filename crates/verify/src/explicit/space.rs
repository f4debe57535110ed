//! The states found so far, with the means to take steps from them.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::store::{StateId, Store};
use super::table::Lookups;
use crate::layout::Layout;
use crate::system::{BATCH, Batch, Blocked, System};
use crate::{Budget, Limit};

pub struct Space<'a, S: System> {
    pub system: &'a S,
    pub budget: Budget,
    pub layout: Layout,
    pub plan: S::Plan,
    pub store: Store,
    /// The most steps per state that any batch has had.
    pub fan_out: usize,
    /// Slots rewritten by widening since it last widened many at once.
    repacked: usize,
}

/// One thread's place to expand states.
#[repr(align(128))]
pub struct Bench<S: System> {
    pub scratch: S::Scratch,
    pub batch: Batch,
    pub lookups: Lookups,
}

impl<S: System> Default for Bench<S> {
    fn default() -> Self {
        Self { scratch: S::Scratch::default(), batch: Batch::default(), lookups: Lookups::default() }
    }
}

/// A bench for each thread of the pool, so that caches outlive a parallel loop's tasks.
pub struct Benches<S: System>(Vec<Mutex<Bench<S>>>);

impl<S: System> Benches<S> {
    pub fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::default()).collect())
    }

    /// The caller must not start parallel work while it holds the bench.
    pub fn mine(&self) -> MutexGuard<'_, Bench<S>> {
        self.0[rayon::current_thread_index().unwrap_or(0)].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// After this much repacking, widening one slot at a time is no longer worth the memory it saves.
const PATIENCE: usize = 200_000_000;

impl<'a, S: System> Space<'a, S> {
    /// A space that holds the initial state, as number 0.
    pub fn new(system: &'a S, budget: &Budget) -> Result<Self, Limit> {
        let layout = Layout::new(system.slots(), &system.groups());
        let mut initial = vec![0; layout.words];
        layout.pack(system.initial(), &mut initial);
        let mut store = Store::new(&layout)?;
        store.insert_alone(&initial, &mut Lookups::default(), budget)?;
        let plan = system.plan(&layout);
        Ok(Self { system, budget: budget.clone(), layout, plan, store, fan_out: 1, repacked: 0 })
    }

    /// A power of two, so that batches line up with the words of a set of states.
    pub fn batch_size(&self) -> usize {
        1 << ((1 << 16) / (self.layout.words * self.fan_out)).clamp(1, BATCH).ilog2()
    }

    pub fn widen(&mut self, needs: &[(usize, u32)]) -> Result<(), Limit> {
        self.repacked += (self.store.len() + 200) * self.layout.fields.len();
        let broadly = self.repacked > PATIENCE;
        if broadly {
            self.repacked = 0;
        }
        let wider = self.layout.widened(needs, broadly);
        self.store.repack(&self.layout, &wider, &self.budget)?;
        self.plan = self.system.plan(&wider);
        self.layout = wider;
        Ok(())
    }

    pub fn expand(&self, ids: Range<usize>, bench: &mut Bench<S>) -> Result<(), Blocked> {
        bench.batch.reset(self.layout.words);
        self.store.read(ids, &mut bench.batch.states);
        self.system.expand(&self.plan, &mut bench.scratch, &mut bench.batch)
    }

    /// Expands states that the search has expanded before, or any states backwards.
    pub fn revisit(&self, plan: &S::Plan, ids: impl IntoIterator<Item = StateId>, bench: &mut Bench<S>) {
        bench.batch.reset(self.layout.words);
        for id in ids {
            self.store.read(id as usize..id as usize + 1, &mut bench.batch.states);
        }
        let expanded = self.system.expand(plan, &mut bench.scratch, &mut bench.batch);
        expanded.expect("what has been expanded once fits the layout");
    }

    /// The steps along a path of states.
    pub fn steps(&self, path: &[StateId]) -> Vec<S::Step> {
        let mut bench = Bench::default();
        let step = |pair: &[StateId]| {
            self.revisit(&self.plan, [pair[0]], &mut bench);
            let (batch, target) = (&bench.batch, self.store.state(pair[1]));
            let step = batch.steps(0).find(|step| batch.successor(*step) == target);
            self.system.step(
                &self.plan,
                batch.labels[step.expect("the states of a path are neighbours")],
                &target,
            )
        };
        path.windows(2).map(step).collect()
    }

    /// Of two states, the one that comes first whatever their numbers are.
    pub fn least(&self, left: StateId, right: StateId) -> StateId {
        let order = self.layout.compare(&self.store.state(left), &self.store.state(right));
        if order.is_le() { left } else { right }
    }
}
