//! One thread's memory of what the oracle has answered.

use std::hash::Hasher;

use colloquy_model::kernel::{Oracle, Value};
use rustc_hash::{FxHashMap, FxHasher};

/// With more answers than this, it starts anew.
const MOST: usize = 1 << 14;

const MAX_ARGUMENTS: usize = 4;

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

impl Answer {
    #[inline(always)]
    fn is_for<const N: usize>(&self, question: u32, arguments: [&Value; N]) -> bool {
        let mut is_same = self.question == question;
        for (known, argument) in self.arguments.iter().zip(arguments) {
            is_same &= known == argument;
        }
        is_same
    }
}

impl Memo {
    /// Binds the answer. It first tries for an answer that serves for any last argument of this kind.
    #[inline(always)]
    pub fn ask<'a, const N: usize>(
        &mut self,
        oracle: &'a dyn Oracle,
        question: u32,
        arguments: [&'a Value; N],
        answer: &mut Value,
    ) -> Option<()> {
        if arguments[N - 1].items().is_some_and(|items| items.count() > 0)
            && let Some(wildcard) = oracle.wildcard(arguments[N - 1])
        {
            let mut general = arguments;
            general[N - 1] = wildcard;
            if self.recall(oracle, question, general, answer).is_some() && !matches!(answer, Value::Unbound) {
                return Some(());
            }
        }
        self.recall(oracle, question, arguments, answer)
    }

    #[inline(always)]
    fn recall<const N: usize>(
        &mut self,
        oracle: &dyn Oracle,
        question: u32,
        arguments: [&Value; N],
        answer: &mut Value,
    ) -> Option<()> {
        let mut hasher = FxHasher::default();
        hasher.write_u32(question);
        for argument in arguments {
            hasher.write_u64(argument.digest());
        }
        match self.answers.get(&hasher.finish()) {
            Some(known) if known.is_for(question, arguments) => answer.bind(known.value.clone()),
            _ => answer.bind(self.learn(oracle, question, &arguments, hasher.finish())?),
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
