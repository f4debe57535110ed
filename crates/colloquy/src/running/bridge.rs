//! A run whose functions and `external` agents are in the Python package, which is on this process's standard streams.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::gateway::{News, Remark};
use super::{Arrival, RunOptions, System};
use crate::options::with_deep_stack;
use crate::{Error, RunReport};

#[derive(Deserialize)]
struct Offer {
    functions: Vec<String>,
    agents: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Answer { call: u64, outcome: Result<Json, String> },
    Remark(Remark),
}

/// The calls that wait for their answers. `None` once Python has gone.
type Callers = Arc<Mutex<Option<FxHashMap<u64, Sender<Result<Json, String>>>>>>;

fn tell(line: Json) {
    let _then_its_input_ends_too = writeln!(std::io::stdout().lock(), "{line}");
}

impl System {
    /// For the Python package alone.
    #[doc(hidden)]
    pub fn bridge(mut self, offer: &str, options: &RunOptions) -> Result<RunReport, Error> {
        let Offer { functions, agents } = serde_json::from_str(offer).map_err(Error::new)?;
        let (callers, count): (Callers, _) =
            (Arc::new(Mutex::new(Some(FxHashMap::default()))), Arc::new(AtomicU64::new(0)));
        for name in functions {
            let (callers, count, function) = (callers.clone(), count.clone(), name.clone());
            self.bind(&name, move |arguments: Option<Vec<Json>>| {
                let (number, (caller, answer)) = (count.fetch_add(1, Ordering::Relaxed), channel());
                callers
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .as_mut()
                    .ok_or("Python has gone")?
                    .insert(number, caller);
                tell(
                    json!({"call": number, "function": function, "arguments": arguments.unwrap_or_default()}),
                );
                Ok(answer.recv()??)
            })?;
        }
        self.on_notice(|notice| tell(json!({"notice": notice})));
        with_deep_stack(|| {
            let mut running = self.start(options)?;
            tell(json!({"agents": running.welcome(&agents, tell)?}));
            let (inbox, progress) = (running.inbox.0.clone(), options.progress.clone());
            std::thread::spawn(move || {
                let callers = || callers.lock().unwrap_or_else(PoisonError::into_inner);
                for line in std::io::stdin().lines().map_while(Result::ok) {
                    match serde_json::from_str(&line) {
                        Ok(Line::Answer { call, outcome }) => {
                            _ = callers()
                                .as_mut()
                                .and_then(|all| all.remove(&call))
                                .map(|caller| caller.send(outcome))
                        }
                        Ok(Line::Remark(remark)) => _ = inbox.send(Arrival::Outside(News::Guest(remark))),
                        Err(error) => {
                            tell(
                                json!({"notice": format!("error: Python has sent what cannot be read: {error}")}),
                            );
                            break;
                        }
                    }
                }
                progress.interrupt();
                callers().take();
            });
            running.finish()
        })
    }
}
