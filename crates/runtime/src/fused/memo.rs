//! One thread's memory of what the oracle has answered.

use std::hash::BuildHasher;

use colloquy_model::kernel::{Oracle, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// With more answers than this, it starts anew.
const MOST: usize = 1 << 14;

/// By the hash of a question and its arguments.
#[derive(Default)]
pub struct Memo(FxHashMap<u64, (u32, Box<[Value]>, Value)>);

impl Memo {
    #[inline]
    pub fn ask(&mut self, oracle: &dyn Oracle, question: u32, arguments: &[&Value]) -> Option<Value> {
        let hash = FxBuildHasher.hash_one((question, arguments));
        if let Some((asked, known, answer)) = self.0.get(&hash)
            && *asked == question
            && known.iter().eq(arguments.iter().copied())
        {
            return Some(answer.clone());
        }
        let arguments: Box<[Value]> = arguments.iter().copied().cloned().collect();
        let answer = oracle.answer(question, &arguments).ok()?;
        if self.0.len() == MOST {
            self.0.clear();
        }
        self.0.insert(hash, (question, arguments, answer.clone()));
        Some(answer)
    }
}
