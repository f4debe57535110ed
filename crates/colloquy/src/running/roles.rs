//! Makes the states of roles last beyond the process.
//!
//! A state has the number of a position, and positions are numbered as they are met. So the first question that led to
//! each is kept. Another process asks those again, and learns what it calls each position.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use colloquy_model::kernel::{Fault, Model, Oracle, Value};
use colloquy_model::protocol::Playbook;
use rustc_hash::{FxHashMap, FxHashSet};

/// A question, its arguments, and the state that it gave.
pub type Origin = (String, Vec<Value>, Value);

#[derive(Debug)]
pub struct Witness {
    playbook: Arc<dyn Oracle>,
    origins: Mutex<(FxHashSet<[Value; 2]>, Vec<Origin>)>,
}

/// For each old position, the new one, and for each of its groups the old groups that it is made of.
#[derive(Default)]
pub struct Translation(FxHashMap<[Value; 2], (Value, Vec<Vec<usize>>)>);

/// Its protocol and position, and its groups of agents.
fn opened(state: &Value) -> Option<([Value; 2], &[Value])> {
    let [protocol, position, groups] = state.parts() else { return None };
    Some(([protocol.clone(), position.clone()], groups.parts()))
}

fn state_in<'v>(question: &str, answer: &'v Value) -> Option<&'v Value> {
    match question {
        "role_says_" | "role_hears_" => answer.parts().first(),
        "role_start_" | "role_times_out_" | "role_decides_" => Some(answer),
        _ => None,
    }
}

impl Witness {
    pub fn install(model: &mut Model) -> Option<Arc<Self>> {
        let witness = Arc::new(Self { playbook: model.oracle.take()?, origins: Mutex::default() });
        model.oracle = Some(witness.clone());
        Some(witness)
    }

    fn origins(&self) -> MutexGuard<'_, (FxHashSet<[Value; 2]>, Vec<Origin>)> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn origins_from(&self, first: usize) -> Vec<Origin> {
        self.origins().1[first..].to_vec()
    }

    pub fn ask(&self, question: &str, arguments: &[Value]) -> Option<Value> {
        self.answer(Playbook::QUESTIONS.iter().position(|own| *own == question)? as u32, arguments).ok()
    }
}

impl Oracle for Witness {
    fn wildcard(&self, argument: &Value) -> Option<&Value> {
        self.playbook.wildcard(argument)
    }
    fn answer(&self, question: u32, arguments: &[Value]) -> Result<Value, Fault> {
        let (answer, name) =
            (self.playbook.answer(question, arguments)?, Playbook::QUESTIONS[question as usize]);
        if let Some((state, (position, _))) =
            state_in(name, &answer).and_then(|state| Some((state, opened(state)?)))
        {
            let (known, origins) = &mut *self.origins();
            origins.extend(known.insert(position).then(|| (name.into(), arguments.into(), state.clone())));
        }
        Ok(answer)
    }
}

impl Translation {
    /// `None` if the role does not allow now what it did then.
    pub fn learn(&mut self, witness: &Witness, (question, mut arguments, old): Origin) -> Option<()> {
        if question != "role_start_" {
            *arguments.first_mut()? = self.state(arguments.first()?)?;
        }
        let answer = witness.ask(&question, &arguments)?;
        let ((position, old), ([_, number], new)) = (opened(&old)?, opened(state_in(&question, &answer)?)?);
        let within = |group: &Value| {
            (0..old.len())
                .filter(|at| old[*at].parts().iter().all(|agent| group.parts().contains(agent)))
                .collect()
        };
        let groups: Vec<Vec<usize>> = new.iter().map(within).collect();
        (groups.concat().len() == old.len()).then(|| _ = self.0.insert(position, (number, groups)))
    }

    pub fn state(&self, old: &Value) -> Option<Value> {
        let Some((position, groups)) = opened(old) else { return Some(old.clone()) };
        let (number, made_of) = self.0.get(&position)?;
        let group = |parts: &Vec<usize>| {
            Value::set(parts.iter().flat_map(|at| groups[*at].parts()).cloned().collect())
        };
        Some(Value::tuple(vec![
            position[0].clone(),
            number.clone(),
            Value::List(made_of.iter().map(group).collect()),
        ]))
    }
}
