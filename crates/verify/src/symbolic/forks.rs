//! Steps as a graph of local changes, level by level. Steps that begin alike, or end alike, share that part.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::pt::lean::Touch;

pub type ForkId = u32;
/// The step is complete, and the levels below stay as they are.
const DONE: ForkId = u32::MAX;
pub const NO_STEP: ForkId = u32::MAX - 1;

/// The place of each touch is a level.
#[derive(PartialEq, Eq, Hash)]
pub struct Fork {
    pub level: usize,
    /// Those that need one value come last, in its order.
    pub branches: SmallVec<[(Touch, ForkId); 1]>,
    /// The steps that leave this level alone.
    pub deeper: ForkId,
}

#[derive(Default)]
pub struct Forks(pub IndexSet<Fork, FxBuildHasher>);

impl Fork {
    pub fn allowing(&self, value: u32) -> impl Iterator<Item = &(Touch, ForkId)> {
        let before = |needed| self.branches.partition_point(|(own, _)| own.only_value() < Some(needed));
        let allows = move |(own, _): &&(Touch, ForkId)| own.allows(value);
        self.branches[..before(0)]
            .iter()
            .filter(allows)
            .chain(self.branches[before(value)..].iter().take_while(allows))
    }
}

impl Forks {
    /// The steps are in ascending order, and so are the touches of each. They have their first `shared` touches in common.
    ///
    /// Steps of a net that merely need a token on the same place are kept apart, which lets each build on the last.
    pub fn add(&mut self, steps: &[Vec<Touch>], shared: usize) -> ForkId {
        let (ended, longer) = steps.split_at(steps.partition_point(|own| own.len() == shared));
        let last = if ended.is_empty() { NO_STEP } else { DONE };
        longer.chunk_by(|left, right| left[shared].place == right[shared].place).rfold(
            last,
            |deeper, here| {
                let alike = here.chunk_by(|left, right| {
                    left[shared] == right[shared] && (shared > 0 || left[0].only_value().is_some())
                });
                let mut branches = SmallVec::<[_; 1]>::from_iter(
                    alike.map(|own| (own[0][shared], self.add(own, shared + 1))),
                );
                branches.sort_by_key(|(own, _)| own.only_value());
                self.0.insert_full(Fork { level: here[0][shared].place, branches, deeper }).0 as ForkId
            },
        )
    }
}

impl std::ops::Index<ForkId> for Forks {
    type Output = Fork;

    fn index(&self, fork: ForkId) -> &Fork {
        &self.0[fork as usize]
    }
}
