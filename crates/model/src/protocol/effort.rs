//! Bounds on the work for one question, so that what cannot be answered is given up within seconds.

use super::Terms;

/// For one walk over a term: ten times what a step among ten thousand members takes.
const MOST_VISITS: usize = 3_000_000;

/// For a question of many walks, in bytes made or looked through. So it takes seconds, and less memory than that.
const MOST_WORK: usize = 1 << 30;

/// The work of looking at one node.
pub(super) const VISIT: usize = 100;

#[derive(Default)]
pub(super) struct Effort {
    visits: usize,
    /// What is left, once [`Terms::start_question`] has set a bound.
    work: Option<usize>,
}

impl Effort {
    pub fn start_walk(&mut self) {
        self.visits = 0;
    }

    pub fn note_new_term(&mut self) {
        self.visits += 10;
    }
}

impl Terms<'_> {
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

    /// Whether a question has been given up since the last call. What it has left in the memos is as worthless as its answer.
    pub fn recovers(&mut self) -> bool {
        if self.is_overwhelmed {
            (self.uses, self.recast, self.unfolded, self.tidied) = Default::default();
            (self.doomed, self.specialised, self.substituted) = Default::default();
        }
        std::mem::take(&mut self.is_overwhelmed)
    }

    pub(super) fn start_question(&mut self) {
        self.effort.work = Some(MOST_WORK);
    }
}
