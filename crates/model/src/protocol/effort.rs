//! Bounds on the work for one question, so that what cannot be answered is given up within seconds.

use super::Terms;

/// For one walk over a term: ten times what a step among ten thousand members takes.
const MOST_VISITS: usize = 3_000_000;

/// For a question of many walks, in bytes made or looked through. So it takes seconds, and at most half as much memory.
const MOST_WORK: usize = 1 << 30;

/// The work of looking at one node.
pub(super) const VISIT: usize = 100;

/// A byte that is made and kept counts so many times.
pub(super) const KEPT: usize = 2;

#[derive(Default)]
pub(super) struct Effort {
    visits: usize,
    /// What is left, if there is a bound.
    work: Option<usize>,
}

impl Effort {
    pub fn note_new_term(&mut self) {
        self.visits += 10;
    }
}

impl Terms<'_> {
    pub(super) fn start_walk(&mut self) {
        self.effort.visits = 0;
        if self.effort.work.is_some() {
            self.memos.uses.thin_out();
        }
    }

    /// False if the walk at hand is to be given up.
    pub(super) fn spend(&mut self, visits: usize) -> bool {
        self.effort.visits += visits;
        self.is_overwhelmed |= self.effort.visits > MOST_VISITS;
        self.toil(VISIT * visits) && self.effort.visits <= MOST_VISITS
    }

    /// False if the whole question is to be given up. Any result will do then.
    pub(super) fn toil(&mut self, work: usize) -> bool {
        self.effort.work = self.effort.work.map(|left| left.saturating_sub(work));
        self.is_overwhelmed |= self.effort.work == Some(0);
        self.effort.work != Some(0)
    }

    /// Bounds the work from here to [`Self::end_question`].
    pub fn start_question(&mut self) {
        self.effort.work = Some(MOST_WORK);
    }

    /// `None` if anything has been given up since the last call. What it has left in the memos is as worthless as its answer.
    pub fn end_question(&mut self) -> Option<()> {
        self.effort.work = None;
        if !std::mem::take(&mut self.is_overwhelmed) {
            return Some(());
        }
        self.memos = Default::default();
        None
    }
}
