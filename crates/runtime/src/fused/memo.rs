//! One thread's memory of what the oracle has answered.

use std::hash::{Hash, Hasher};

use colloquy_model::kernel::{Oracle, Value};
use rustc_hash::{FxHashMap, FxHasher};

/// With more answers than this, it starts anew.
const MOST: usize = 1 << 14;

#[derive(Default)]
pub struct Memo {
    /// By the hash of a question and its arguments.
    positions: FxHashMap<u64, usize>,
    answers: Vec<(u32, Box<[Value]>, Value)>,
}

impl Memo {
    /// It first tries for an answer that serves for any last argument of this kind.
    #[inline]
    pub fn ask<'a>(
        &mut self,
        oracle: &'a dyn Oracle,
        question: u32,
        arguments: &mut [&'a Value],
    ) -> Option<&Value> {
        let last = arguments.len() - 1;
        if let Some(wildcard) = oracle.wildcard(arguments[last]) {
            let exact = std::mem::replace(&mut arguments[last], wildcard);
            if let Some(at) = self.position(oracle, question, arguments)
                && !matches!(self.answers[at].2, Value::Unbound)
            {
                return Some(&self.answers[at].2);
            }
            arguments[last] = exact;
        }
        self.position(oracle, question, arguments).map(|at| &self.answers[at].2)
    }

    #[inline(always)]
    fn position(&mut self, oracle: &dyn Oracle, question: u32, arguments: &[&Value]) -> Option<usize> {
        let mut hasher = FxHasher::default();
        hasher.write_u32(question);
        for argument in arguments {
            (std::mem::discriminant(*argument), argument.digest()).hash(&mut hasher);
        }
        let is_meant = |(asked, known, _): &(u32, Box<[Value]>, Value)| {
            *asked == question && known.iter().zip(arguments).all(|(known, argument)| known == *argument)
        };
        match self.positions.get(&hasher.finish()) {
            Some(at) if is_meant(&self.answers[*at]) => Some(*at),
            _ => self.learn(oracle, question, arguments, hasher.finish()),
        }
    }

    #[cold]
    fn learn(
        &mut self,
        oracle: &dyn Oracle,
        question: u32,
        arguments: &[&Value],
        hash: u64,
    ) -> Option<usize> {
        let arguments: Box<[Value]> = arguments.iter().copied().cloned().collect();
        let answer = oracle.answer(question, &arguments).ok()?;
        if self.answers.len() == MOST {
            *self = Self::default();
        }
        self.positions.insert(hash, self.answers.len());
        self.answers.push((question, arguments, answer));
        Some(self.answers.len() - 1)
    }
}
