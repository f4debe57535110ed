//! One thread's memory of what the oracle has answered.

use std::hash::{Hash, Hasher};

use colloquy_model::kernel::{Oracle, Value};
use rustc_hash::{FxHashMap, FxHasher};

/// With more answers than this, it starts anew.
const MOST: usize = 1 << 14;

pub const MAX_ARGUMENTS: usize = 4;

#[derive(Default)]
pub struct Memo {
    /// By the hash of a question and its arguments. Of two with one hash, it keeps the later.
    answers: FxHashMap<u64, Answer>,
}

struct Answer {
    question: u32,
    arguments: [Value; MAX_ARGUMENTS],
    value: Value,
}

impl Memo {
    /// Binds the answer. It first tries for an answer that serves for any last argument of this kind.
    #[inline(always)]
    pub fn ask<'a>(
        &mut self,
        oracle: &'a dyn Oracle,
        question: u32,
        arguments: &mut [&'a Value],
        answer: &mut Value,
    ) -> Option<()> {
        let last = arguments.len() - 1;
        if !arguments[last].parts().is_empty()
            && let Some(wildcard) = oracle.wildcard(arguments[last])
        {
            let exact = std::mem::replace(&mut arguments[last], wildcard);
            if self.recall(oracle, question, arguments, answer).is_some() && !matches!(answer, Value::Unbound)
            {
                return Some(());
            }
            arguments[last] = exact;
        }
        self.recall(oracle, question, arguments, answer)
    }

    #[inline(always)]
    fn recall(
        &mut self,
        oracle: &dyn Oracle,
        question: u32,
        arguments: &[&Value],
        answer: &mut Value,
    ) -> Option<()> {
        let mut hasher = FxHasher::default();
        hasher.write_u32(question);
        for argument in arguments {
            (std::mem::discriminant(*argument), argument.digest()).hash(&mut hasher);
        }
        match self.answers.get(&hasher.finish()) {
            Some(known)
                if known.question == question
                    && known.arguments.iter().zip(arguments).all(|(known, argument)| known == *argument) =>
            {
                answer.bind(known.value.clone())
            }
            _ => answer.bind(self.learn(oracle, question, arguments, hasher.finish())?),
        };
        Some(())
    }

    #[cold]
    fn learn(&mut self, oracle: &dyn Oracle, question: u32, asked: &[&Value], hash: u64) -> Option<Value> {
        let arguments =
            std::array::from_fn(|at| asked.get(at).map_or(Value::Unbound, |own| Value::clone(own)));
        let value = oracle.answer(question, &arguments[..asked.len()]).ok()?;
        if self.answers.len() == MOST {
            self.answers.clear();
        }
        self.answers.insert(hash, Answer { question, arguments, value: value.clone() });
        Some(value)
    }
}
