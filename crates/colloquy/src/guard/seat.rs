//! The judge as the proxies' threads share it: it owns its model, and wakes the guard's thread when it has news.

use std::sync::Arc;
use std::thread::Thread;

use colloquy_transport::proxy::{self, Passage, Ruling, Sight};

use super::GuardOptions;
use super::judge::Judge;
use crate::source::SourceFile;
use crate::{Error, Notice, Summary};

self_cell::self_cell!(
    struct WithModel {
        owner: Arc<SourceFile>,
        #[not_covariant]
        dependent: Judge,
    }
);

pub struct Seat {
    /// `None` once the guard has stopped.
    judge: Option<WithModel>,
    guard: Thread,
    /// Set when the server's process has ended; with the reason, if it should not have.
    pub ending: Option<Option<String>>,
}

impl Seat {
    pub fn new(file: &Arc<SourceFile>, options: &GuardOptions) -> Result<Self, Error> {
        let judge = WithModel::try_new(file.clone(), |file| Judge::new(file, options))?;
        Ok(Self { judge: Some(judge), guard: std::thread::current(), ending: None })
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Judge) -> T) -> Option<T> {
        self.judge.as_mut().map(|own| own.with_dependent_mut(|_, judge| work(judge)))
    }

    /// Lets time pass, and tells the listener what is new.
    pub fn report(&mut self, listener: &mut dyn FnMut(Notice)) {
        self.with(|judge| {
            judge.idle();
            judge.notices.drain(..).for_each(listener);
        });
    }

    pub fn vacate(&mut self, listener: &mut dyn FnMut(Notice)) -> Result<Summary, Error> {
        let summary = self.with(|judge| (judge.finish(), judge.notices.drain(..).for_each(listener)).0);
        self.judge = None;
        summary.expect("a guard stops once")
    }
}

impl proxy::Judge for Seat {
    fn rule(&mut self, passage: Passage) -> Ruling {
        if let Sight::Ended(why) = &passage.sight {
            self.ending.get_or_insert(why.clone());
        }
        self.with(|judge| judge.hear(&passage)).unwrap_or(Ruling::Drop)
    }

    fn book(&mut self) {
        if self.with(|judge| (judge.book(), !judge.notices.is_empty()).1) == Some(true) {
            self.guard.unpark();
        }
    }
}
