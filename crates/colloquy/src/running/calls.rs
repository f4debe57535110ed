//! Calls the host's functions for the agents that wait for them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use colloquy_compiler::Extern;
use colloquy_model::kernel::{Instance, Value};
use colloquy_runtime::Request;
use serde_json::Value as Json;

use super::{Arrival, Running, Timing};

/// Further calls wait for one of these to return.
const MOST_AT_ONCE: usize = 512;

pub type Function = Arc<dyn Fn(Vec<Json>) -> Result<Json, String> + Send + Sync>;

#[derive(Default)]
pub struct Calls {
    /// Those that the journal does not yet have the way to.
    pub held: Vec<Request>,
    pub ready: VecDeque<Request>,
    /// Each caller, with the position of its function.
    pub under_way: Vec<(Instance, usize)>,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.ready.is_empty() && self.under_way.is_empty()
    }
}

impl Running<'_> {
    pub(super) fn start_calls(&mut self) {
        while self.calls.under_way.len() < MOST_AT_ONCE
            && let Some(Request { actor, question }) = self.calls.ready.pop_front()
        {
            let interface = &self.program.interface;
            let at = interface
                .externs
                .iter()
                .position(|own| own.routine == question.function)
                .expect("it is hosted");
            let Extern { name, params, .. } = &interface.externs[at];
            let (_, function) =
                self.system.functions.iter().find(|(own, _)| own == name).cloned().expect("it is hosted");
            let written =
                |(sort, argument): (_, &Value)| interface.sorts.write(sort, argument, &self.run.world.names);
            let arguments: Vec<Json> = params.iter().copied().zip(&question.arguments).map(written).collect();
            let call = move || {
                catch_unwind(AssertUnwindSafe(|| function(arguments))).unwrap_or(Err("it panicked".into()))
            };
            self.calls.under_way.push((actor.clone(), at));
            if self.options.timing != Timing::Real {
                self.answer(&actor, call());
                continue;
            }
            let (inbox, caller) = (self.inbox.0.clone(), actor.clone());
            if let Err(error) =
                std::thread::Builder::new().spawn(move || inbox.send(Arrival::Answer(caller, call())).ok())
            {
                self.answer(&actor, Err(format!("there is no thread for it: {error}")));
            }
        }
    }

    pub(super) fn answer(&mut self, actor: &Instance, result: Result<Json, String>) {
        let Some(call) = self.calls.under_way.iter().position(|(own, _)| own == actor) else { return };
        let (interface, at) = (&self.program.interface, self.calls.under_way.swap_remove(call).1);
        let Extern { name, result: sort, .. } = &interface.externs[at];
        let answer = result.and_then(|json| interface.sorts.read(*sort, &json, &mut |name| self.agent(name)));
        self.run.answer(actor, answer.map_err(|why| format!("`{name}` has failed: {why}")));
        self.is_urgent = true;
    }
}
